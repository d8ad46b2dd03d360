/* Every place where opyard is meant to differ from TensorFlow: see the table at the end. It is
 * consulted only after a mismatch, and each row still checks opyard's answer. */
#include <math.h>
#include <string.h>

#include "reference.h"
#include "rewrites.h"

static bool refuses_what_crashes(const trial *t) {
  return t->theirs.crashed && t->ours.code != TF_OK &&
         (t->execution ? t->execution->ours.code != TF_OK : t->ours.code == TF_INVALID_ARGUMENT);
}

/* Whether `precise` has every rank and dimension that `vague` has. */
static bool refines(const outcome *precise, const outcome *vague) {
  for (int i = 0; i < vague->output_count; i++) {
    shape known = precise->outputs[i].shape, partial = vague->outputs[i].shape;
    for (int j = 0; j < partial.rank; j++) {
      if (partial.dims[j] == UNKNOWN) partial.dims[j] = known.dims[j];
    }
    if (partial.rank != UNKNOWN && !shape_equals(known, partial)) return false;
  }
  return precise->output_count == vague->output_count;
}

static bool fits_the_result(const trial *t, const outcome *inferred) {
  return t->execution->ours.code == TF_OK && inferred->code == TF_OK &&
         refines(&t->execution->ours, inferred);
}

bool claims_too_much(const trial *t) {
  /* What it declares is a promise of the graph's author, about a value that may be fed. */
  if (strcmp(t->call->op, "PlaceholderWithDefault") == 0) return false;
  return t->execution && t->execution->ours.code == TF_OK && t->ours.code == TF_OK &&
         !fits_the_result(t, &t->ours);
}

static bool infers_more(const trial *t) {
  return t->execution && t->ours.code == TF_OK && t->theirs.code == TF_OK &&
         refines(&t->ours, &t->theirs) &&
         (t->execution->ours.code != TF_OK || fits_the_result(t, &t->ours));
}

static bool infers_rightly(const trial *t) {
  return t->execution && fits_the_result(t, &t->ours) && !fits_the_result(t, &t->theirs);
}

static bool refuses_sooner(const trial *t) {
  return t->execution && t->ours.code != TF_OK && t->theirs.code == TF_OK &&
         t->execution->ours.code != TF_OK;
}

static bool has_no_true_shape(const trial *t) {
  return t->execution && t->execution->ours.code != TF_OK && t->ours.code == TF_OK &&
         (t->theirs.code == TF_OK || t->theirs.crashed);
}

static bool knows_no_split_axis(const trial *t) {
  return t->execution && !t->call->inputs[2].data && t->ours.code == TF_OK &&
         (t->execution->ours.code != TF_OK || fits_the_result(t, &t->ours));
}

static bool may_give_a_scalar(const trial *t) {
  const attr *is_strict = call_attr(t->call, "incompatible_shape_error");
  return t->execution && is_strict && !is_strict->number && t->ours.code == TF_OK &&
         t->ours.outputs[0].shape.rank == UNKNOWN;
}

static bool may_have_either_rank(const trial *t) {
  if (!t->execution || t->call->inputs[0].shape.rank != UNKNOWN || t->theirs.code != TF_OK)
    return false;
  outcome vague = t->theirs;
  vague.outputs[0].shape.rank = UNKNOWN;
  return !judge(t, t->call, &t->ours, &vague).what;
}

static bool refuses_later(const trial *t) {
  return t->execution && t->execution->ours.code == t->theirs.code &&
         strstr(t->theirs.message, "out of range for an int32");
}

static bool has_inferred_shape(const trial *t) {
  if (t->execution || t->ours.code != TF_OK) return false;
  call question = shape_question(t->draft, false);
  outcome inferred = reference_evaluate(&question);
  return inferred.code == TF_OK &&
         shape_equals(inferred.outputs[0].shape, t->ours.outputs[0].shape);
}

static bool slices_at_high_rank(const trial *t) {
  return t->theirs.code == TF_UNIMPLEMENTED && has_inferred_shape(t);
}

static bool refuses_wide_index(const trial *t) {
  const array *indices = &t->call->inputs[t->call->input_count - 1];
  if (t->ours.code != TF_INVALID_ARGUMENT || indices->dtype != TF_INT64 || !indices->data)
    return false;
  for (int64_t i = shape_count(indices->shape); i-- > 0;) {
    if (array_int(indices, i) != (int32_t)array_int(indices, i)) return true;
  }
  return false;
}

static bool agrees_with_libm(const trial *t) {
  if (t->execution || t->ours.code != TF_OK || t->theirs.code != TF_OK ||
      t->draft->dtype != TF_DOUBLE)
    return false;
  outcome exact = t->theirs;
  array x = array_broadcast(&t->call->inputs[0], exact.outputs[0].shape);
  array y = array_broadcast(&t->call->inputs[1], exact.outputs[0].shape);
  for (int64_t i = shape_count(x.shape); i-- > 0;)
    array_set_real(&x, i, pow(array_real(&x, i), array_real(&y, i)));
  exact.outputs[0] = x;
  return !judge(t, t->call, &t->ours, &exact).what;
}

/* Conv2D cannot stand in here: without elements, the two ops have different rules. */
static bool empty_depthwise(const trial *t) {
  const array *result = &t->ours.outputs[0];
  if (shape_count(t->call->inputs[0].shape) * shape_count(t->call->inputs[1].shape) != 0)
    return false;
  return t->theirs.code != TF_OK && has_inferred_shape(t) &&
         memcmp(result->data, array_new(result->dtype, result->shape).data, array_bytes(result)) ==
             0;
}

static bool refuses_unused_filter(const trial *t) {
  return !t->execution && t->theirs.code == TF_OK && shape_count(t->theirs.outputs[0].shape) == 0 &&
         t->ours.code == TF_INVALID_ARGUMENT && strstr(t->ours.message, "filter");
}

static bool refuses_overflowing_size(const trial *t) {
  return t->ours.code == TF_INVALID_ARGUMENT && strstr(t->ours.message, "does not fit int64");
}

static bool checks_arguments_first(const trial *t) {
  return t->ours.code == TF_INVALID_ARGUMENT &&
         (t->theirs.code == TF_RESOURCE_EXHAUSTED || strstr(t->theirs.message, "No attr named"));
}

static bool forbidden_padding(const trial *t) {
  return call_has_string(t->call, "padding", "EXPLICIT") && t->theirs.code == TF_INTERNAL &&
         t->ours.code == TF_INVALID_ARGUMENT;
}

static bool finds_another_fault_first(const trial *t) {
  return t->draft->will_be_spoiled && t->ours.code != TF_OK && t->theirs.code != TF_OK &&
         (t->execution ? strstr(t->ours.message, "padding") != NULL
                       : t->theirs.code == TF_UNIMPLEMENTED && t->ours.code == TF_INVALID_ARGUMENT);
}

static bool repeats_labels_at_high_rank(const trial *t) {
  return t->theirs.code == TF_UNIMPLEMENTED && t->ours.code == TF_OK && has_inferred_shape(t);
}

static bool malformed_equation(const trial *t) {
  static const char *const faults[] = {"period outside", "too many commas", "that no input has",
                                       "but was 0 before"};
  for (int i = 0; t->ours.code == TF_INVALID_ARGUMENT && i < COUNT(faults); i++) {
    if (strstr(t->ours.message, faults[i])) return true;
  }
  return false;
}

static bool unset_statistics(const trial *t) {
  const attr *training = call_attr(t->call, "is_training");
  bool is_empty = shape_count(t->call->inputs[0].shape) == 0;
  if (t->execution || t->ours.code != TF_OK || t->theirs.code != TF_OK) return false;
  if (!is_empty && (!training || training->number)) return false;
  outcome settled = t->theirs;
  for (int i = 3; i <= 4; i++) {
    settled.outputs[i] =
        is_empty ? array_new(TF_FLOAT, settled.outputs[i].shape) : t->call->inputs[i];
  }
  return !judge(t, t->call, &t->ours, &settled).what;
}

/* The sweep for values that are not finite checks where opyard's are. */
static bool pools_to_no_number(const trial *t) {
  if (t->execution || t->ours.code != TF_OK || t->theirs.code != TF_OK) return false;
  const array *ours = &t->ours.outputs[0], *theirs = &t->theirs.outputs[0];
  if (types[ours->dtype].kind != REAL || !shape_equals(ours->shape, theirs->shape)) return false;
  for (int64_t i = shape_count(ours->shape); i-- > 0;) {
    double value = array_real(ours, i), other = array_real(theirs, i);
    bool is_lowest = value == -INFINITY && other == -types[ours->dtype].max;
    if (value != other && !is_lowest && !isnan(value)) return false;
  }
  return true;
}

/* A row either rewrites the call, after which the later rows apply to the new one, or accepts the
 * outcome as it is. */
static struct {
  const char *reason;
  const char *ops; /* each between spaces; NULL for all */
  rewrite *rewrite;
  bool (*accepts)(const trial *t);
  long count;
} differences[] = {
    /* Inferred shapes. */
    {"opyard infers more of the true shape", .accepts = infers_more},
    {"TensorFlow's shape function fails on a valid call, or contradicts its kernel",
     .accepts = infers_rightly},
    {"opyard's shape function refuses a call that fails when run", .accepts = refuses_sooner},
    {"both infer some shape for a call that fails when run", .accepts = has_no_true_shape},
    {"opyard refuses an attribute past 32 bits only once it knows the rank", " OneHot GatherV2 ",
     .accepts = refuses_later},
    {"TensorFlow's shape function takes two unknown sizes to broadcast", " Equal NotEqual ",
     .accepts = may_give_a_scalar},
    {"TensorFlow's shape function names a rank that its kernel does not demand",
     " FusedBatchNormV3 ", .accepts = may_have_either_rank},

    /* Arrays and arithmetic. */
    {"TensorFlow does not move every dtype", .rewrite = as_plain_dtype},
    {"TensorFlow aborts on a negative axis", " Transpose ", .rewrite = as_positive_permutation},
    {"TensorFlow rounds every integer to zero", " Round ", .rewrite = as_identity},
    {"TensorFlow refuses -1 as the only size", " SplitV ", .rewrite = as_whole_split},
    {"TensorFlow's shape function takes an unknown axis for the last", " SplitV ",
     .accepts = knows_no_split_axis},
    {"TensorFlow's shape function refuses NCHW matrices", " BiasAdd ",
     .rewrite = as_matrix_of_channels},
    {"TensorFlow reads a 16-bit axis as a wider one", " ArgMax ", .rewrite = as_wider_index},
    {"TensorFlow cuts a 64-bit argument to 32 bits", " Transpose ConcatV2 ArgMax ArgMin TopKV2 ",
     .accepts = refuses_wide_index},
    {"TensorFlow overflows on a very negative count", " MatrixBandPart ",
     .rewrite = as_band_of_minus_one},
    {"opyard sorts even where it need not", " TopKV2 ", .rewrite = as_sorted},
    {"TensorFlow stops at a rank", " ArgMax ArgMin ", .rewrite = as_middle_axis},
    {"TensorFlow ties the last finite value with infinity", " ArgMax ArgMin ",
     .rewrite = as_less_extreme},
    {"TensorFlow broadcasts only up to a rank", .rewrite = as_flat_operands},
    {"TensorFlow loses digits of large powers of doubles", " Pow ", .accepts = agrees_with_libm},
    {"TensorFlow stops at a rank", " Slice Pad PadV2 ", .rewrite = as_one_axis},
    {"TensorFlow stops at a rank", " StridedSlice ", .accepts = slices_at_high_rank},
    {"TensorFlow lets a size overflow", " Tile Pad PadV2 ", .accepts = refuses_overflowing_size},
    {"of two reasons to refuse, opyard gives the other", " Bitcast BroadcastTo ",
     .accepts = checks_arguments_first},

    /* Networks. */
    {"TensorFlow's CPU lacks NCHW", " Conv2D DepthwiseConv2dNative MaxPool AvgPool ",
     .rewrite = as_channels_last},
    {"TensorFlow's CPU lacks dilations and unequal strides", " DepthwiseConv2dNative ",
     .rewrite = as_grouped_convolution},
    {"TensorFlow refuses dilations before other faults", " DepthwiseConv2dNative ",
     .rewrite = as_undilated},
    {"TensorFlow refuses dilations and unequal strides of empty tensors", " DepthwiseConv2dNative ",
     .accepts = empty_depthwise},
    {"TensorFlow does not check the filter of an empty result", " Conv2D ",
     .accepts = refuses_unused_filter},
    {"TensorFlow makes a finite maximum of NaN and of minus infinity", " MaxPool ",
     .accepts = pools_to_no_number},
    {"TensorFlow blames itself for a forbidden padding", " AvgPool ", .accepts = forbidden_padding},
    {"of two reasons to refuse, opyard gives the other",
     " Conv2D DepthwiseConv2dNative MaxPool AvgPool ", .accepts = finds_another_fault_first},
    {"TensorFlow stops at a rank", " Einsum ", .accepts = repeats_labels_at_high_rank},
    {"TensorFlow runs some equations that mean nothing", " Einsum ", .accepts = malformed_equation},
    {"TensorFlow leaves saved statistics unset", " FusedBatchNormV3 ", .accepts = unset_statistics},

    {"TensorFlow crashes on a call that opyard refuses", .accepts = refuses_what_crashes},
};

static bool is_explained_from(const trial *t, int first_row);

static bool agrees_once_rewritten(const trial *t, int row) {
  call request = *t->call;
  trial rewritten = *t;
  if (!differences[row].rewrite(t, &request, &rewritten.ours)) return false;
  rewritten.call = &request;
  rewritten.theirs = reference_evaluate(&request);
  return !judge(t, &request, &rewritten.ours, &rewritten.theirs).what ||
         is_explained_from(&rewritten, row + 1);
}

static bool is_explained_from(const trial *t, int first_row) {
  char op[sizeof t->call->op + 2];
  snprintf(op, sizeof op, " %s ", t->call->op);
  for (int i = first_row; i < COUNT(differences); i++) {
    if (differences[i].ops && !strstr(differences[i].ops, op)) continue;
    if (differences[i].rewrite ? agrees_once_rewritten(t, i) : differences[i].accepts(t)) {
      differences[i].count++;
      return true;
    }
  }
  return false;
}

bool is_known_difference(const trial *t) { return is_explained_from(t, 0); }

void print_known_differences(void) {
  for (int i = 0; i < COUNT(differences); i++) {
    if (differences[i].count == 0) continue;
    printf("%6ld times: %s (%s)\n", differences[i].count, differences[i].reason,
           differences[i].ops ? differences[i].ops : " any op ");
  }
}
