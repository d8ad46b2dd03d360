/* Reading and writing the elements of a tensor in host memory, whatever their type, so that one
 * loop can serve all types. Where a `dtype` is a constant, the choice is made at compile time. */
#ifndef OPYARD_OPS_ELEMENTS_H
#define OPYARD_OPS_ELEMENTS_H

#include "attrs/rules.h"
#include "core/half.h"
#include "core/tstring.h"
#include "proto/wire.h"

/* Indices: tensors of signed integers. */

static inline rule_ints indices_of(const TF_Tensor *tensor) {
  return (rule_ints){tensor->count, true, tensor->dtype, tensor_data(tensor)};
}

/* These two are for a tensor of int32 or int64. */
static inline int64_t index_at(const TF_Tensor *tensor, int64_t at) {
  return tensor->dtype == TF_INT64 ? ((const int64_t *)tensor_data(tensor))[at]
                                   : ((const int32_t *)tensor_data(tensor))[at];
}

static inline void index_set(const TF_Tensor *tensor, int64_t at, int64_t value) {
  if (tensor->dtype == TF_INT64)
    ((int64_t *)tensor_data(tensor))[at] = value;
  else
    ((int32_t *)tensor_data(tensor))[at] = (int32_t)value;
}

/* Whether all are in [least, limit). INT64_MIN and INT64_MAX set no bound. */
TF_Code check_indices(rule_ints indices, int64_t least, int64_t limit, const char *what,
                      TF_Status *status);

/* Initializes an unset tensor as a vector in host memory, for a kernel's own use. */
TF_Code init_host_vector(TF_Tensor *tensor, TF_DataType dtype, int64_t count, TF_Status *status);

/* Strings. A view lasts until its element changes. */

/* Most elements are short, and two calls would take longer than the work on them. */
static inline TF_StringView string_of(const TF_TString *element) {
  const tstring_layout *string = (const tstring_layout *)element;
  if (LIKELY((string->small.tagged_size & TF_TSTR_TYPE_MASK) == TF_TSTR_SMALL))
    return (TF_StringView){string->small.bytes, string->small.tagged_size >> TSTRING_TYPE_BITS};
  return (TF_StringView){TF_StringGetDataPointer(element), TF_StringGetSize(element)};
}

static inline TF_StringView string_at(const TF_Tensor *tensor, int64_t index) {
  return string_of((const TF_TString *)tensor_data(tensor) + index);
}

/* The same bytes, for the functions of proto/wire.h. */
static inline proto_reader string_reader_at(const TF_Tensor *tensor, int64_t index) {
  TF_StringView string = string_at(tensor, index);
  return wire_of(string.data, string.len);
}

/* Numbers of any real type. */

/* For an integer type. A uint64 keeps its bits. */
static ALWAYS_INLINE int64_t integer_at(TF_DataType dtype, const void *data, int64_t position) {
  switch (dtype) {
    case TF_INT8: return ((const int8_t *)data)[position];
    case TF_UINT8: return ((const uint8_t *)data)[position];
    case TF_INT16: return ((const int16_t *)data)[position];
    case TF_UINT16: return ((const uint16_t *)data)[position];
    case TF_INT32: return ((const int32_t *)data)[position];
    case TF_UINT32: return ((const uint32_t *)data)[position];
    default: return ((const int64_t *)data)[position];
  }
}

/* These two are for a floating type. */
static ALWAYS_INLINE double real_at(TF_DataType dtype, const void *data, int64_t position) {
  if (dtype == TF_FLOAT) return ((const float *)data)[position];
  if (dtype == TF_DOUBLE) return ((const double *)data)[position];
  return half_widen(dtype, ((const uint16_t *)data)[position]);
}

static ALWAYS_INLINE void set_real(TF_DataType dtype, void *data, int64_t position, double value) {
  if (dtype == TF_FLOAT)
    ((float *)data)[position] = (float)value;
  else if (dtype == TF_DOUBLE)
    ((double *)data)[position] = value;
  else
    ((uint16_t *)data)[position] = half_narrow(dtype, (float)value);
}

/* The bits of an element of 1, 2, 4 or 8 bytes. */
static ALWAYS_INLINE uint64_t bits_at(const void *data, int64_t position, size_t size) {
  if (size == 4) return ((const uint32_t *)data)[position];
  if (size == 8) return ((const uint64_t *)data)[position];
  return size == 2 ? ((const uint16_t *)data)[position] : ((const uint8_t *)data)[position];
}

static ALWAYS_INLINE void set_bits(void *data, int64_t position, size_t size, uint64_t bits) {
  if (size == 4)
    ((uint32_t *)data)[position] = (uint32_t)bits;
  else if (size == 8)
    ((uint64_t *)data)[position] = bits;
  else if (size == 2)
    ((uint16_t *)data)[position] = (uint16_t)bits;
  else
    ((uint8_t *)data)[position] = (uint8_t)bits;
}

/* The bits of a floating type's infinity, which are those of its exponent. */
static inline uint64_t infinity_bits(TF_DataType dtype) {
  if (dtype_is_half(dtype)) return dtype == TF_HALF ? 0x7c00 : 0x7f80;
  return dtype == TF_FLOAT ? 0x7f800000 : UINT64_C(0x7ff) << 52;
}

/* An element is zero if it has none of these bits. A kernel takes a denormal for zero, except in
 * half, which it widens first. */
static inline uint64_t nonzero_bits(TF_DataType dtype) {
  if (!dtype_set_has(DTYPES_FLOATING, dtype)) return UINT64_MAX;
  return dtype == TF_HALF ? 0x7fff : infinity_bits(dtype);
}

/* double for a floating type, uint64 for itself, and int64 for the other integers. */
static inline TF_DataType widest_type(TF_DataType dtype) {
  if (dtype_set_has(DTYPES_FLOATING, dtype)) return TF_DOUBLE;
  return dtype == TF_UINT64 ? TF_UINT64 : TF_INT64;
}

/* These convert all elements of `from` to the widest_type, or back. Integers wrap. */
void widen_numbers(TF_Tensor *to, const TF_Tensor *from);
void narrow_numbers(TF_Tensor *to, const TF_Tensor *from);

#endif
