/* Whether opyard's outcome of a call is as good as TensorFlow's, and the parts of that judgement
 * that a subject's own comparison or known differences are made of. */
#ifndef OPYARD_TESTS_COMPARE_OPS_JUDGE_H
#define OPYARD_TESTS_COMPARE_OPS_JUDGE_H

#include "subjects.h"

/* Holds `ours` against `theirs`, which is TensorFlow's outcome of `request`. */
mismatch judge(const trial *t, const call *request, const outcome *ours, const outcome *theirs);

/* Holds two arrays of one dtype and shape to the subject's tolerance. `output` is for the report.
 */
mismatch judge_values(const trial *t, int output, const array *ours, const array *theirs);

/* differences.c: whether a mismatch is one of those that are meant, and opyard's answer right. */
bool is_known_difference(const trial *t);
void print_known_differences(void);

/* Of a question about shapes: whether opyard's real run succeeded, with such shapes. */
bool fits_the_result(const trial *t, const outcome *inferred);
/* Of a run: whether opyard's first output has the shape that TensorFlow infers. */
bool has_inferred_shape(const trial *t);
/* The same for an empty first input, where that output must be all zeros. */
bool gives_zeros_for_nothing(const trial *t);
/* Whether opyard refused a last input of int64 that does not fit 32 bits. */
bool refuses_wide_index(const trial *t);

/* Whether opyard inferred a shape that its own result does not have. Graph passes rely on inferred
 * shapes, so this is wrong even where TensorFlow does the same. */
bool claims_too_much(const trial *t);

#endif
