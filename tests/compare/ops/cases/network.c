#include <math.h>
#include <string.h>

#include "../rewrites.h"

/* One side of a matrix, or a number of channels. */
static int64_t draw_side(const draft *d, int medium, int large) {
  if (d->size == LEAST || chance(10)) return 1;
  if (d->size == EMPTY && chance(35)) return 0;
  if (d->size < MEDIUM) return pick(1, 5);
  int side = d->size == MEDIUM ? pick(2, medium) : pick(large / 4, large);
  return chance(25) ? (side + 7) / 8 * 8 : side;
}

static value_style operand_values(const draft *d) {
  return types[d->dtype].kind == REAL || chance(70) ? TERMS : ANY_VALUES;
}

static void add_matrices(draft *d, shape batch, int64_t rows, int64_t columns, bool transposed) {
  batch = shape_insert(batch, batch.rank, transposed ? columns : rows);
  add_data(d, shape_insert(batch, batch.rank, transposed ? rows : columns), operand_values(d));
}

static void draft_matmul(draft *d) {
  int64_t m = draw_side(d, 70, 200), k = draw_side(d, 70, 400), n = draw_side(d, 70, 200);
  if (d->size == LARGE && chance(40)) { /* one side short, and another long */
    int64_t sides[] = {pick(1, 4), pick(30, 150), pick(1000, 3000)};
    shuffle(sides, COUNT(sides));
    m = sides[0], k = sides[1], n = sides[2];
  }
  add_matrices(d, (shape){0}, m, k, draw_flag(d, "transpose_a", false));
  add_matrices(d, (shape){0}, k, n, draw_flag(d, "transpose_b", false));
  draw_flag(d, "grad_a", false);
  draw_flag(d, "grad_b", false);
  d->terms = (double)k;
}

static shape draw_batch(const draft *d) {
  shape batch = {.rank = d->size == HIGH_RANK ? pick(3, 6) : pick(0, 2)};
  for (int i = 0; i < batch.rank; i++) batch.dims[i] = pick(d->size != EMPTY, 3);
  return batch;
}

static void draft_batch_matmul(draft *d) {
  int64_t m = draw_side(d, 40, 100), k = draw_side(d, 40, 100), n = draw_side(d, 40, 100);
  shape batch = draw_batch(d);
  if (d->size == LARGE && chance(40)) {
    batch = (shape){2, {pick(10, 40), pick(10, 40)}};
    m = m % 9 + 1, k = k % 9 + 1, n = n % 9 + 1;
  }
  add_matrices(d, chance(60) ? batch : draw_narrower(batch), m, k, draw_flag(d, "adj_x", false));
  add_matrices(d, chance(60) ? batch : draw_narrower(batch), k, n, draw_flag(d, "adj_y", false));
  draw_flag(d, "grad_x", false);
  draw_flag(d, "grad_y", false);
  d->terms = (double)k;
}

static void draft_einsum(draft *d) {
  static const char letters[] = "abcXz";
  int64_t labels[] = {0, 1, 2, 3, 4}, sides[COUNT(labels)];
  int label_count = d->size < MEDIUM ? COUNT(labels) : 4;
  bool used[COUNT(labels)] = {0}, has_batch = d->size < MEDIUM && chance(35), batch_used = false;
  shape batch = {pick(0, 2), {pick(1, 3), pick(1, 3)}};
  for (int i = 0; i < label_count; i++) sides[i] = draw_side(d, 12, 36);
  char equation[48] = "", *end = equation;
  int input_count = chance(25) ? 1 : 2;
  begin_list(d);
  for (int input = 0; input < input_count; input++) {
    shape size = {0};
    shuffle(labels, label_count);
    int count = pick(d->size < MEDIUM ? 0 : 2, 3);
    int batch_at = has_batch && chance(80) ? pick(0, count) : -1;
    if (input > 0) *end++ = ',';
    for (int i = 0; i <= count; i++) {
      if (i == batch_at) {
        shape own = chance(60) ? batch : draw_narrower(batch);
        for (int j = 0; j < own.rank; j++) size.dims[size.rank++] = own.dims[j];
        end = stpcpy(end, "...");
        batch_used = true;
      }
      if (i == count) break;
      int64_t label = labels[chance(10) ? 0 : i];
      *end++ = letters[label];
      size.dims[size.rank++] = sides[label];
      used[label] = true;
    }
    /* With an infinity, the result would depend on whether sums or products come first. */
    add_data(d, size, input_count == 1 ? operand_values(d) : FINITE);
  }
  end_list(d);
  end = stpcpy(end, "->");
  shuffle(labels, label_count);
  int batch_at = batch_used ? pick(0, label_count - 1) : -1;
  d->terms = 1;
  for (int i = 0; i < label_count; i++) {
    if (i == batch_at) end = stpcpy(end, "...");
    if (!used[labels[i]]) continue;
    int repeats = chance(35) ? 0 : d->size < MEDIUM && chance(8) ? 2 : 1;
    if (repeats == 0) d->terms *= (double)sides[labels[i]];
    while (repeats-- > 0) *end++ = letters[labels[i]];
  }
  set_string(d, "equation", equation);
}

static shape per_axis(bool channels_first, int64_t batch, const int64_t plane[2], int64_t depth) {
  if (channels_first) return (shape){4, {batch, depth, plane[0], plane[1]}};
  return (shape){4, {batch, plane[0], plane[1], depth}};
}

/* What convolutions and pools share. */
typedef struct sliding {
  bool channels_first;
  int64_t window[2], strides[2], dilations[2];
} sliding;

static sliding draw_sliding(draft *d, bool dilates) {
  sliding s = {.channels_first = chance(20)};
  for (int i = 0; i < 2; i++) {
    bool square = i == 1 && chance(60);
    s.window[i] = square ? s.window[0] : ONE_OF(int, 1, 2, 3, 3, 3, 3, 4, 5, 7);
    s.strides[i] = square ? s.strides[0] : ONE_OF(int, 1, 1, 1, 2, 2, 3);
    s.dilations[i] = square ? s.dilations[0] : dilates ? ONE_OF(int, 1, 1, 1, 1, 2, 3) : 1;
  }
  if (s.channels_first || chance(30))
    set_string(d, "data_format", s.channels_first ? "NCHW" : "NHWC");
  return s;
}

/* Adds the images, the strides, the dilations and the padding. */
static void add_images(draft *d, const sliding *s, int64_t depth, value_style style) {
  const char *padding = chance(50) ? "SAME" : "VALID";
  if (chance(20) && (d->will_be_spoiled || strcmp(d->call.op, "AvgPool") != 0))
    padding = "EXPLICIT";
  int64_t plane[2], batch = d->size == EMPTY && chance(50) ? 0 : pick(1, 3);
  shape paddings = {.rank = 8};
  for (int i = 0; i < 2; i++) {
    int64_t reach = (s->window[i] - 1) * s->dilations[i];
    plane[i] = draw_side(d, 12,
                         depth <= 4     ? 80
                         : depth <= 100 ? 28
                                        : 6) +
               (chance(padding[0] == 'S' ? 50 : 90) ? reach : 0);
    for (int j = 0; j < 2; j++) {
      paddings.dims[(s->channels_first ? 4 : 2) + 2 * i + j] = pick(0, reach + chance(15));
    }
  }
  add_data(d, per_axis(s->channels_first, batch, plane, depth), style);
  set_list(d, "strides", ATTR_INTS, per_axis(s->channels_first, 1, s->strides, 1));
  if (s->dilations[0] > 1 || s->dilations[1] > 1) {
    set_list(d, "dilations", ATTR_INTS, per_axis(s->channels_first, 1, s->dilations, 1));
  }
  set_string(d, "padding", padding);
  if (padding[0] == 'E') set_list(d, "explicit_paddings", ATTR_INTS, paddings);
}

static void draft_conv(draft *d) {
  sliding s = draw_sliding(d, true);
  int64_t groups = ONE_OF(int, 1, 1, 1, 1, 2, 3);
  int64_t in = draw_side(d, 20, 36 / (int)groups), out = draw_side(d, 36, 48 / (int)groups);
  if (d->size == LARGE && chance(40)) in = chance(50) ? 3 : pick(110, 160);
  add_images(d, &s, in * groups, operand_values(d));
  add_data(d, (shape){4, {s.window[0], s.window[1], in, out * groups}}, TERMS);
  draw_flag(d, "use_cudnn_on_gpu", true);
  d->terms = (double)(s.window[0] * s.window[1] * in);
}

static void draft_depthwise(draft *d) {
  sliding s = draw_sliding(d, chance(40));
  if (chance(90)) s.strides[1] = s.strides[0];
  int64_t depth = draw_side(d, 40, 100);
  add_images(d, &s, depth, TERMS);
  add_data(d, (shape){4, {s.window[0], s.window[1], depth, ONE_OF(int, 1, 1, 1, 2, 3)}}, TERMS);
  d->terms = (double)(s.window[0] * s.window[1]);
}

static void draft_pool(draft *d) {
  sliding s = draw_sliding(d, false);
  add_images(d, &s, draw_side(d, 40, 100), types[d->dtype].kind == REAL ? TERMS : ANY_VALUES);
  set_list(d, "ksize", ATTR_INTS, per_axis(s.channels_first, 1, s.window, 1));
  d->terms = 4;
}

static void draft_max_pool(draft *d) {
  if (chance(88)) {
    draft_pool(d);
    return;
  }
  /* Across channels. */
  shape size = draw_shape(d, 4, 4), window = {4, {1, 1, 1, pick(2, 3)}};
  size.dims[3] *= window.dims[3];
  add_data(d, size, TERMS);
  set_list(d, "ksize", ATTR_INTS, window);
  if (chance(30)) window.dims[pick(1, 2)] = 2; /* a stride that the kernel ignores */
  set_list(d, "strides", ATTR_INTS, window);
  set_string(d, "padding", chance(50) ? "SAME" : "VALID");
}

static void draft_batch_norm(draft *d) {
  const char *format = ONE_OF(string_literal, "NHWC", "NHWC", "NHWC", "NCHW", "NDHWC", "NCDHW");
  int rank = (int)strlen(format);
  shape size = add_data(d, draw_shape(d, rank, rank), TERMS)->shape;
  shape channels = {1, {size.dims[strchr(format, 'C') - format]}};
  bool training = draw_flag(d, "is_training", true), averages = chance(40);
  for (int i = 0; i < 4; i++) {
    bool unused = i >= 2 && training && !averages && chance(70);
    array *input =
        add_input(d, draw_array(TF_FLOAT, unused ? (shape){1, {0}} : channels, FINITE), DATA);
    for (int64_t j = 0; i == 3 && j < input->shape.dims[0]; j++) {
      array_set_real(input, j, uniform(0.1, 2)); /* a variance */
    }
  }
  if (strcmp(format, "NHWC") != 0 || chance(30)) set_string(d, "data_format", format);
  if (averages) set_float(d, "exponential_avg_factor", uniform(0, 1));
  if (chance(60)) set_float(d, "epsilon", ONE_OF(double, 1e-3, 0.1));
  d->terms = training ? 200 : 20; /* a small variance magnifies the mean's error */
}

static bool may_have_either_rank(const trial *t) {
  if (!t->execution || t->call->inputs[0].shape.rank != UNKNOWN || t->theirs.code != TF_OK)
    return false;
  outcome vague = t->theirs;
  vague.outputs[0].shape.rank = UNKNOWN;
  return !judge(t, t->call, &t->ours, &vague).what;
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

static const subject rows[] = {
    {"MatMul", draft_matmul, ACCUMULATED, 3},
    {"BatchMatMulV2", draft_batch_matmul, ACCUMULATED, 3},
    {"Einsum", draft_einsum, ACCUMULATED, 4,
     DIFFERENCES(
         {"TensorFlow stops at a rank", .accepts = repeats_labels_at_high_rank},
         {"TensorFlow runs some equations that mean nothing", .accepts = malformed_equation})},
    {"Conv2D", draft_conv, ACCUMULATED, 4,
     DIFFERENCES({"TensorFlow's CPU lacks NCHW", .rewrite = as_channels_last},
                 {"TensorFlow does not check the filter of an empty result",
                  .accepts = refuses_unused_filter},
                 {"of two reasons to refuse, opyard gives the other",
                  .accepts = finds_another_fault_first})},
    {"DepthwiseConv2dNative", draft_depthwise, ACCUMULATED, 4,
     DIFFERENCES({"TensorFlow's CPU lacks NCHW", .rewrite = as_channels_last},
                 {"TensorFlow's CPU lacks dilations and unequal strides",
                  .rewrite = as_grouped_convolution},
                 {"TensorFlow refuses dilations before other faults", .rewrite = as_undilated},
                 {"TensorFlow refuses dilations and unequal strides of empty tensors",
                  .accepts = empty_depthwise},
                 {"of two reasons to refuse, opyard gives the other",
                  .accepts = finds_another_fault_first})},
    {"MaxPool", draft_max_pool, SELECTED, 3,
     DIFFERENCES({"TensorFlow's CPU lacks NCHW", .rewrite = as_channels_last},
                 {"TensorFlow makes a finite maximum of NaN and of minus infinity",
                  .accepts = pools_to_no_number},
                 {"of two reasons to refuse, opyard gives the other",
                  .accepts = finds_another_fault_first})},
    {"AvgPool", draft_pool, ACCUMULATED, 3,
     DIFFERENCES({"TensorFlow's CPU lacks NCHW", .rewrite = as_channels_last},
                 {"TensorFlow blames itself for a forbidden padding", .accepts = forbidden_padding},
                 {"of two reasons to refuse, opyard gives the other",
                  .accepts = finds_another_fault_first})},
    {"FusedBatchNormV3", draft_batch_norm, ACCUMULATED, 3,
     DIFFERENCES({"TensorFlow's shape function names a rank that its kernel does not demand",
                  .accepts = may_have_either_rank},
                 {"TensorFlow leaves saved statistics unset", .accepts = unset_statistics})},
};
SUBJECT_TABLE(rows);
