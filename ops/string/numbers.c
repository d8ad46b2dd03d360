#include "ops/string/numbers.h"

#include <float.h>
#include <locale.h>
#include <stdlib.h>

#include "core/half.h"
#include "ops/numbers.h"

static bool parse_integer(TF_StringView digits, TF_DataType dtype, void *out) {
  bool is_signed = number_is_signed(dtype);
  bool is_negative = is_signed && digits.len > 0 && digits.data[0] == '-';
  size_t start = is_negative || (digits.len > 0 && digits.data[0] == '+');
  uint64_t value = 0;
  for (size_t i = start; i < digits.len; i++) {
    unsigned digit = (unsigned)(digits.data[i] - '0');
    if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, digit, &value))
      return false;
  }
  uint64_t most = (UINT64_MAX >> (64 - 8 * dtype_size(dtype) + is_signed)) + is_negative;
  if (start == digits.len || value > most) return false;
  if (is_negative) value = -value;
  memcpy(out, &value, dtype_size(dtype)); /* the host is little-endian */
  return true;
}

/* Leaves the status alone if the text is merely no number. */
static TF_Code parse_real(TF_StringView spelling, TF_DataType dtype, void *out) {
  char small[64], *end;
  char *copy = spelling.len < sizeof small ? small : mem_alloc(spelling.len + 1);
  locale_t c_locale = copy ? newlocale(LC_ALL_MASK, "C", NULL) : NULL;
  TF_Code code = TF_RESOURCE_EXHAUSTED;
  if (c_locale) {
    *(char *)mempcpy(copy, spelling.data, spelling.len) = '\0';
    if (dtype == TF_FLOAT)
      *(float *)out = strtof_l(copy, &end, c_locale);
    else
      *(double *)out = strtod_l(copy, &end, c_locale);
    code = end == copy + spelling.len ? TF_OK : TF_INVALID_ARGUMENT;
    freelocale(c_locale);
  }
  if (copy != small) mem_free(copy);
  return code;
}

TF_Code number_parse(TF_StringView spelling, TF_DataType dtype, void *out, TF_Status *status) {
  TF_StringView stripped = string_stripped(spelling);
  TF_Code code = TF_INVALID_ARGUMENT;
  if (stripped.len > 0 && (dtype == TF_FLOAT || dtype == TF_DOUBLE))
    code = parse_real(stripped, dtype, out);
  else if (stripped.len > 0 && parse_integer(stripped, dtype, out))
    code = TF_OK;
  if (code == TF_RESOURCE_EXHAUSTED) return status_no_memory(status);
  if (code == TF_OK) return TF_OK;
  return status_invalid(status, "%s is not a number that %s can hold", QUOTED_STRING(spelling),
                        dtype_name(dtype));
}

double number_real_at(const TF_Tensor *tensor, int64_t index) {
  const void *data = tensor_data(tensor);
  if (dtype_is_half(tensor->dtype))
    return half_widen(tensor->dtype, ((const uint16_t *)data)[index]);
  if (dtype_of_part(tensor->dtype) == TF_FLOAT) return ((const float *)data)[index];
  return ((const double *)data)[index];
}

uint64_t number_integer_at(const TF_Tensor *tensor, int64_t index) {
  const void *data = tensor_data(tensor);
  if (number_is_signed(tensor->dtype))
    return (uint64_t)rule_int_at(&(rule_ints){.dtype = tensor->dtype, .data = data}, index);
  uint64_t value = 0;
  size_t size = dtype_size(tensor->dtype);
  memcpy(&value, (const char *)data + (size_t)index * size, size);
  return value;
}

/* With the digits that the type always keeps or, if those give another number, with all. */
static void append_real(text *out, double value, bool is_double) {
  size_t start = out->length;
  text_format(out, "%.*g", is_double ? DBL_DIG : FLT_DIG, value);
  if (out->failed) return;
  union {
    float single;
    double twice;
  } again = {0};
  TF_StringView written = {out->data + start, out->length - start};
  out->failed = parse_real(written, is_double ? TF_DOUBLE : TF_FLOAT, &again) != TF_OK;
  if ((is_double ? again.twice : again.single) == value) return;
  out->length = start;
  text_format(out, "%.*g", is_double ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG, value);
}

void number_append(text *out, const TF_Tensor *tensor, int64_t index) {
  if (dtype_set_has(DTYPES_FLOATING, tensor->dtype))
    append_real(out, number_real_at(tensor, index), tensor->dtype == TF_DOUBLE);
  else if (number_is_signed(tensor->dtype))
    text_add_int(out, (int64_t)number_integer_at(tensor, index));
  else
    text_format(out, "%llu", (unsigned long long)number_integer_at(tensor, index));
}
