/* Chance seldom gives an op inputs that fit, so most of the time they follow a form.
 *
 * In one, a small letter or a digit is a size, * is any shape, = is that of the input before, R is
 * the first input's rank and N the number of outputs. P is a permutation, and D the first input's
 * dimensions. A number after # is a scalar's value. */
#ifndef OPYARD_TESTS_FUZZ_OP_FORMS_H
#define OPYARD_TESTS_FUZZ_OP_FORMS_H

#include "registry/op_def.h"

/* NULL if the input has none. */
const char *op_form_of(const op_def *def, const op_arg *input);

#endif
