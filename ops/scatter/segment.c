#include "ops/scatter/segment.h"

#include <math.h>

#include "ops/array/fill.h"

/* A sum that is no longer than this is right to 32 epsilons without more precision. */
enum { SHORT_SEGMENT = 128 };

enum { STRIDE = 16 };

static ALWAYS_INLINE void count_ids(rule_ints ids, TF_DataType dtype, int64_t segments,
                                    int64_t *counts) {
  for (int64_t i = 0; i < ids.count; i++) {
    int64_t id = integer_at(dtype, ids.data, i);
    if (LIKELY((uint64_t)id < (uint64_t)segments)) counts[id]++;
  }
}

TF_Code segment_count(rule_ints ids, int64_t segments, TF_Tensor *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(init_host_vector(out, TF_INT64, segments, status));
  int64_t *counts = memset(tensor_data(out), 0, tensor_bytes(out));
  if (ids.dtype == TF_INT32)
    count_ids(ids, TF_INT32, segments, counts);
  else if (ids.dtype == TF_INT64)
    count_ids(ids, TF_INT64, segments, counts);
  else
    count_ids(ids, TF_INT16, segments, counts);
  return TF_OK;
}

/* The same for sorted ids. It goes through a long segment in strides. */
static TF_Code count_sorted(rule_ints ids, int64_t segments, TF_Tensor *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(init_host_vector(out, TF_INT64, segments, status));
  int64_t *counts = memset(tensor_data(out), 0, tensor_bytes(out));
  for (int64_t i = 0, step; i < ids.count; i += step) {
    int64_t id = rule_int_at(&ids, i);
    step = i + STRIDE <= ids.count && rule_int_at(&ids, i + STRIDE - 1) == id ? STRIDE : 1;
    if (LIKELY(id < segments)) counts[id] += step;
  }
  return TF_OK;
}

/* The bits of a real type's highest number or its lowest. */
static uint64_t extreme_bits(TF_DataType dtype, bool is_highest, bool is_finite) {
  uint64_t sign = UINT64_C(1) << (8 * dtype_size(dtype) - 1);
  if (dtype_set_has(DTYPES_FLOATING, dtype))
    return (infinity_bits(dtype) - is_finite) | (is_highest ? 0 : sign);
  if (dtype_set_has(DTYPES_UNSIGNED, dtype)) return is_highest ? UINT64_MAX : 0;
  return is_highest ? sign - 1 : sign;
}

static bool is_extremum(scatter_op op) { return op == SCATTER_MIN || op == SCATTER_MAX; }

/* Reduces from the op's identity. */
static bool accumulate(TF_OpKernelContext *context, const scatter *job, TF_Tensor *target) {
  uint64_t extreme;
  const void *identity = job->op == SCATTER_MULTIPLY ? one_of(target->dtype) : NULL;
  if (is_extremum(job->op)) {
    set_bits(&extreme, 0, dtype_size(target->dtype),
             extreme_bits(target->dtype, job->op == SCATTER_MIN, false));
    identity = &extreme;
  }
  return kernel_fill(context, target, identity) && kernel_scatter(context, job);
}

static void fill_empty_extrema(segment_reduction how, const TF_Tensor *output, int64_t run,
                               const TF_Tensor *counts) {
  uint64_t bits = how.empty_is_zero ? 0 : extreme_bits(output->dtype, how.op == SCATTER_MIN, true);

  size_t size = dtype_size(output->dtype);
  for (int64_t i = 0; i < counts->count; i++)
    if (((const int64_t *)tensor_data(counts))[i] == 0)
      for (int64_t j = 0; j < run; j++) set_bits(tensor_data(output), i * run + j, size, bits);
}

/* The sums are floats, doubles or 64-bit integers. */
static void divide_by_counts(const TF_Tensor *sums, int64_t run, const TF_Tensor *counts) {
  TF_DataType dtype = sums->dtype;

  void *data = tensor_data(sums);
  for (int64_t i = 0; i < counts->count; i++) {
    int64_t count = ((const int64_t *)tensor_data(counts))[i], begin = i * run, end = begin + run;
    if (count < 2) continue;
    if (dtype == TF_FLOAT)
      for (int64_t j = begin; j < end; j++) ((float *)data)[j] /= (float)count;
    else if (dtype == TF_INT64)
      for (int64_t j = begin; j < end; j++) ((int64_t *)data)[j] /= count;
    else if (dtype == TF_UINT64)
      for (int64_t j = begin; j < end; j++) ((uint64_t *)data)[j] /= (uint64_t)count;
    else
      for (int64_t j = begin; j < end; j++) ((double *)data)[j] /= (double)count;
  }
}

/* Whether more precision can keep a long segment from drifting. */
static bool can_drift(scatter_op op, TF_DataType dtype) {
  return (dtype == TF_FLOAT && !is_extremum(op)) || (dtype == TF_DOUBLE && op == SCATTER_ADD);
}

/* `counts` is unset if the segments are known to be short. */
static bool needs_wider_type(segment_reduction how, TF_DataType dtype, const TF_Tensor *counts) {
  if (is_extremum(how.op)) return false;
  if (dtype_set_has(DTYPES_INTEGER, dtype)) return how.averages && dtype_size(dtype) < 8;
  for (int64_t i = 0; can_drift(how.op, dtype) && i < counts->count; i++)
    if (((const int64_t *)tensor_data(counts))[i] > SHORT_SEGMENT) return true;
  return dtype_is_half(dtype);
}

static void reduce_widened(TF_OpKernelContext *context, segment_reduction how, scatter job,
                           TF_Tensor *output, const TF_Tensor *counts) {
  TF_DataType wide = widest_type(output->dtype);
  TF_Tensor totals = {0}, data = {0};
  if (output->dtype != TF_FLOAT || how.op != SCATTER_ADD) {
    if (init_host_vector(&data, wide, job.updates->count, &context->status) != TF_OK) return;
    widen_numbers(&data, job.updates);
    job.updates = &data;
  }
  job.target = &totals;
  if (init_host_vector(&totals, wide, output->count, &context->status) == TF_OK &&
      accumulate(context, &job, &totals)) {
    if (how.averages) divide_by_counts(&totals, output->count / job.rows, counts);
    narrow_numbers(output, &totals);
  }
  tensor_clear(&totals);
  tensor_clear(&data);
}

static void sum_compensated(TF_OpKernelContext *context, segment_reduction how, scatter job,
                            TF_Tensor *output, const TF_Tensor *counts) {
  TF_Tensor totals = {0};
  job.target = &totals;
  if (init_host_vector(&totals, TF_COMPLEX128, output->count, &context->status) == TF_OK &&
      accumulate(context, &job, &totals)) {
    const double *pair = tensor_data(&totals);
    for (int64_t i = 0; i < output->count; i++, pair += 2)
      ((double *)tensor_data(output))[i] = isfinite(pair[1]) ? pair[0] + pair[1] : pair[0];
    if (how.averages) divide_by_counts(output, output->count / job.rows, counts);
  }
  tensor_clear(&totals);
}

static void reduce_by_segment(TF_OpKernelContext *context, segment_reduction how, TF_Tensor *output,
                              int64_t segments, rule_ints ids, const TF_Tensor *data) {
  scatter job = {how.op, output, segments, ids, data, how.is_sorted};
  TF_Tensor counts = {0};
  bool may_drift = can_drift(how.op, output->dtype) && ids.count > SHORT_SEGMENT;
  /* With few totals, widening them costs less than finding out whether any is long. */
  bool widens = may_drift && how.op == SCATTER_ADD && output->count <= ids.count;
  bool has_long_runs = how.is_sorted && ids.count / segments > SHORT_SEGMENT;
  if ((how.averages || is_extremum(how.op) || (may_drift && !widens)) &&
      (has_long_runs ? count_sorted : segment_count)(ids, segments, &counts, &context->status) !=
          TF_OK)
    return;
  if (widens || needs_wider_type(how, output->dtype, &counts)) {
    (output->dtype == TF_DOUBLE ? sum_compensated : reduce_widened)(context, how, job, output,
                                                                    &counts);
  } else if (accumulate(context, &job, output)) {
    if (how.averages) divide_by_counts(output, output->count / segments, &counts);
    if (is_extremum(how.op)) fill_empty_extrema(how, output, output->count / segments, &counts);
  }
  tensor_clear(&counts);
}

/* The parts of complex numbers as a vector, which borrows their bytes. */
static TF_Tensor parts_of(const TF_Tensor *numbers) {
  int64_t count = 2 * numbers->count;
  return (TF_Tensor){
      numbers->storage, count, dtype_of_part(numbers->dtype), 1, {.inline_dims = {count}}};
}

void segment_reduce(TF_OpKernelContext *context, segment_reduction how, TF_Tensor *output,
                    int64_t segments, rule_ints ids, const TF_Tensor *data) {
  if (dtype_is_complex(output->dtype) && how.op == SCATTER_ADD) {
    TF_Tensor output_parts = parts_of(output), data_parts = parts_of(data);
    reduce_by_segment(context, how, &output_parts, segments, ids, &data_parts);
  } else {
    reduce_by_segment(context, how, output, segments, ids, data);
  }
}
