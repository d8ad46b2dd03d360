/* Numbers to and from text, as TensorFlow spells them, whatever the host's locale. */
#ifndef OPYARD_OPS_STRING_NUMBERS_H
#define OPYARD_OPS_STRING_NUMBERS_H

#include "ops/string/strings.h"

/* Reads a float, a double, or an integer of 32 or 64 bits, which white space may surround. Integers
 * are decimal and must fit. Floats are as strtod takes them, and may round to infinity.
 * Errors: TF_INVALID_ARGUMENT, TF_RESOURCE_EXHAUSTED. */
TF_Code number_parse(TF_StringView spelling, TF_DataType dtype, void *out, TF_Status *status);

/* Element `index` of a tensor of floats. The parts of a complex number count as two elements. */
double number_real_at(const TF_Tensor *tensor, int64_t index);

/* The same for integers and bool. A negative one is sign-extended. */
uint64_t number_integer_at(const TF_Tensor *tensor, int64_t index);

static inline bool number_is_signed(TF_DataType dtype) {
  return dtype == TF_INT8 || dtype == TF_INT16 || dtype == TF_INT32 || dtype == TF_INT64;
}

/* Appends an element of a tensor of real numbers or bool, in a form that reads back as it was. */
void number_append(text *out, const TF_Tensor *tensor, int64_t index);

#endif
