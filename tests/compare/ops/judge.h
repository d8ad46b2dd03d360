/* Whether opyard's outcome of a call is as good as TensorFlow's. */
#ifndef OPYARD_TESTS_COMPARE_OPS_JUDGE_H
#define OPYARD_TESTS_COMPARE_OPS_JUDGE_H

#include "subjects.h"

typedef struct trial {
  const subject *subject;
  const draft *draft;
  const call *call;
  outcome ours, theirs;
  bool is_on_gpu;                /* where a denormal result counts as zero, even if it is EXACT */
  const struct trial *execution; /* for a question about shapes: the call's real run */
} trial;

typedef struct mismatch {
  const char *what; /* NULL if there is none */
  int output;
  int64_t element; /* -1 unless values differ */
} mismatch;

/* Holds `ours` against `theirs`, which is TensorFlow's outcome of `request`. */
mismatch judge(const trial *t, const call *request, const outcome *ours, const outcome *theirs);

/* differences.c: whether a mismatch is one of those that are meant, and opyard's answer right. */
bool is_known_difference(const trial *t);
void print_known_differences(void);

/* Whether opyard inferred a shape that its own result does not have. Graph passes rely on inferred
 * shapes, so this is wrong even where TensorFlow does the same. */
bool claims_too_much(const trial *t);

#endif
