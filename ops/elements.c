#include "ops/elements.h"

static ALWAYS_INLINE int64_t find_outside(rule_ints indices, TF_DataType dtype, int64_t least,
                                          uint64_t span) {
  int64_t i = 0;
  while (i < indices.count &&
         (uint64_t)integer_at(dtype, indices.data, i) - (uint64_t)least <= span)
    i++;
  return i;
}

/* A loop without an exit, which the compiler can vectorize. */
static bool all_int32_fit(const int32_t *values, int64_t count, int64_t least, int64_t limit) {
  if (least > INT32_MAX || limit <= INT32_MIN) return false;
  int32_t low = least < INT32_MIN ? INT32_MIN : (int32_t)least;
  int32_t high = limit > INT32_MAX ? INT32_MAX : (int32_t)(limit - 1), outside = 0;
  for (int64_t i = 0; i < count; i++) outside |= (values[i] < low) | (values[i] > high);
  return !outside;
}

TF_Code check_indices(rule_ints indices, int64_t least, int64_t limit, const char *what,
                      TF_Status *status) {
  if (indices.dtype == TF_INT32 && all_int32_fit(indices.data, indices.count, least, limit))
    return TF_OK;
  uint64_t span = (uint64_t)limit - (uint64_t)least - (limit != INT64_MAX);
  int64_t bad = limit <= least              ? 0
                : indices.dtype == TF_INT64 ? find_outside(indices, TF_INT64, least, span)
                                            : find_outside(indices, indices.dtype, least, span);
  if (bad == indices.count) return TF_OK;
  text *message = status_begin(status, TF_INVALID_ARGUMENT);
  text_format(message, "element %lld of %s is %lld, but must be ", (long long)bad, what,
              (long long)rule_int_at(&indices, bad));
  if (least == INT64_MIN)
    text_format(message, "less than %lld", (long long)limit);
  else if (limit == INT64_MAX)
    text_format(message, "at least %lld", (long long)least);
  else
    text_format(message, "in [%lld, %lld)", (long long)least, (long long)limit);
  return TF_INVALID_ARGUMENT;
}

TF_Code init_host_vector(TF_Tensor *tensor, TF_DataType dtype, int64_t count, TF_Status *status) {
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, dtype, (shape){1, &count}, status));
  return tensor_init_host(tensor, &layout, status);
}

void widen_numbers(TF_Tensor *to, const TF_Tensor *from) {
  TF_DataType dtype = from->dtype;
  const void *data = tensor_data(from);
  int64_t count = from->count, *integers = tensor_data(to);
  double *reals = tensor_data(to);
  if (to->dtype == TF_DOUBLE)
    for (int64_t i = 0; i < count; i++) reals[i] = real_at(dtype, data, i);
  else
    for (int64_t i = 0; i < count; i++) integers[i] = integer_at(dtype, data, i);
}

void narrow_numbers(TF_Tensor *to, const TF_Tensor *from) {
  const double *reals = tensor_data(from);
  const uint64_t *integers = tensor_data(from);
  void *data = tensor_data(to);
  int64_t count = from->count;
  size_t size = dtype_size(to->dtype);
  if (to->dtype == TF_FLOAT)
    for (int64_t i = 0; i < count; i++) ((float *)data)[i] = (float)reals[i];
  else if (dtype_is_half(to->dtype))
    for (int64_t i = 0; i < count; i++)
      ((uint16_t *)data)[i] = half_narrow(to->dtype, (float)reals[i]);
  else
    for (int64_t i = 0; i < count; i++) set_bits(data, i, size, integers[i]);
}
