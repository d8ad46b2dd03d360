/* The places where opyard is meant to differ from TensorFlow in any op, and how those and a
 * subject's own are consulted. */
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

bool fits_the_result(const trial *t, const outcome *inferred) {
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

bool has_inferred_shape(const trial *t) {
  if (t->execution || t->ours.code != TF_OK) return false;
  call question = shape_question(t->draft, false);
  outcome inferred = reference_evaluate(&question);
  return inferred.code == TF_OK &&
         shape_equals(inferred.outputs[0].shape, t->ours.outputs[0].shape);
}

bool gives_zeros_for_nothing(const trial *t) {
  return has_inferred_shape(t) && shape_count(t->call->inputs[0].shape) == 0 &&
         array_is_zeros(&t->ours.outputs[0]);
}

bool refuses_wide_index(const trial *t) {
  const array *indices = &t->call->inputs[t->call->input_count - 1];
  if (t->ours.code != TF_INVALID_ARGUMENT || indices->dtype != TF_INT64 || !indices->data)
    return false;
  for (int64_t i = shape_count(indices->shape); i-- > 0;) {
    if (array_int(indices, i) != (int32_t)array_int(indices, i)) return true;
  }
  return false;
}

static const difference before_own[] = {
    {"opyard infers more of the true shape", .accepts = infers_more},
    {"TensorFlow's shape function fails on a valid call, or contradicts its kernel",
     .accepts = infers_rightly},
    {"opyard's shape function refuses a call that fails when run", .accepts = refuses_sooner},
    {"both infer some shape for a call that fails when run", .accepts = has_no_true_shape},
    {"TensorFlow does not move every dtype", .rewrite = as_plain_dtype},
    {"TensorFlow broadcasts only up to a rank", .rewrite = as_flat_operands},
};
static const difference after_own = {"TensorFlow crashes on a call that opyard refuses",
                                     .accepts = refuses_what_crashes};

/* NULL after the last. */
static const difference *difference_at(const subject *op, int index) {
  if (index < COUNT(before_own)) return &before_own[index];
  index -= COUNT(before_own);
  int own = 0;
  while (op->differences && op->differences[own].reason) own++;
  return index < own ? &op->differences[index] : index == own ? &after_own : NULL;
}

static struct {
  const char *reason;
  long count;
} tallies[400];

static void count_difference(const char *reason) {
  int i = 0;
  while (i < COUNT(tallies) - 1 && tallies[i].reason && strcmp(tallies[i].reason, reason) != 0) i++;
  tallies[i].reason = reason;
  tallies[i].count++;
}

static bool is_explained_from(const trial *t, int first);

static bool agrees_once_rewritten(const trial *t, int index) {
  call request = *t->call;
  trial rewritten = *t;
  if (!difference_at(t->subject, index)->rewrite(t, &request, &rewritten.ours)) return false;
  rewritten.call = &request;
  rewritten.theirs = reference_evaluate(&request);
  return !judge(t, &request, &rewritten.ours, &rewritten.theirs).what ||
         is_explained_from(&rewritten, index + 1);
}

static bool is_explained_from(const trial *t, int first) {
  const difference *known;
  for (int i = first; (known = difference_at(t->subject, i)); i++) {
    if (known->rewrite ? agrees_once_rewritten(t, i) : known->accepts(t)) {
      count_difference(known->reason);
      return true;
    }
  }
  return false;
}

bool is_known_difference(const trial *t) { return is_explained_from(t, 0); }

void print_known_differences(void) {
  for (int i = 0; i < COUNT(tallies) && tallies[i].reason; i++)
    printf("%6ld times: %s\n", tallies[i].count, tallies[i].reason);
}
