/* The engines that make a tensor from a few values. */
#include "attrs/rules.h"
#include "core/half.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/move/planes.h"
#include "devices/cpu/simd.h"
#include "devices/cpu/threads.h"

typedef struct range_job {
  TF_DataType dtype;
  const void *start, *delta;
  void *to;
} range_job;

/* Each element is worked out from its index, so that errors do not add up. */
#define RANGE_LOOP(T)                                                          \
  do {                                                                         \
    T start = *(const T *)job->start, delta = *(const T *)job->delta;          \
    for (int64_t i = begin; i < end; i++) ((T *)to)[i] = start + (T)i * delta; \
  } while (0)

static void range_of_halves(const range_job *job, int64_t begin, int64_t end) {
  TF_DataType dtype = job->dtype;
  float start = half_widen(dtype, *(const uint16_t *)job->start);
  float delta = half_widen(dtype, *(const uint16_t *)job->delta);
  for (int64_t i = begin; i < end; i++) {
    float index = half_widen(dtype, half_narrow(dtype, (float)i));
    float distance = half_widen(dtype, half_narrow(dtype, index * delta));
    ((uint16_t *)job->to)[i] = half_narrow(dtype, start + distance);
  }
}

/* Integers are computed unsigned: the distance from the start may not fit their type. */
SIMD_FUNCTION(range_part, (void *state, int64_t begin, int64_t end), (state, begin, end)) {
  const range_job *job = state;
  void *to = job->to;
  if (job->dtype == TF_INT32)
    RANGE_LOOP(uint32_t);
  else if (job->dtype == TF_INT64)
    RANGE_LOOP(uint64_t);
  else if (job->dtype == TF_FLOAT)
    RANGE_LOOP(float);
  else if (job->dtype == TF_DOUBLE)
    RANGE_LOOP(double);
  else
    range_of_halves(job, begin, end);
}

void cpu_range(TF_OpKernelContext *context, TF_Tensor *output, const void *start,
               const void *delta) {
  range_job job = {output->dtype, start, delta, tensor_data(output)};
  threads_for(context, output->count, 2 * (int64_t)dtype_size(job.dtype), range_part, &job);
}

/* The output is [outer, depth, inner], and the indices [outer, inner]. */
static TF_Code set_hot_elements(const TF_Tensor *output, int axis, const TF_Tensor *indices,
                                const void *on, TF_Status *status) {
  shape dims = tensor_shape(output);
  int64_t depth = dims.dims[axis], inner = rule_span(dims, axis + 1, dims.rank);
  int64_t size = (int64_t)dtype_size(output->dtype);
  rule_ints values = {.dtype = indices->dtype, .data = tensor_data(indices)};
  for (int64_t first = 0; first < indices->count; first += inner) {
    for (int64_t i = 0; i < inner; i++) {
      int64_t index = values.dtype == TF_UINT8 ? ((const uint8_t *)values.data)[first + i]
                                               : rule_int_at(&values, first + i);
      if (index < 0 || index >= depth) continue;
      char *to = (char *)tensor_data(output) + (first * depth + index * inner + i) * size;
      if (dtype_is_boxed(output->dtype))
        STATUS_RETURN_IF_ERROR(tensor_copy_elements(to, on, output->dtype, 1, status));
      else
        plane_move(to, on, size);
    }
  }
  return TF_OK;
}

void cpu_one_hot(TF_OpKernelContext *context, TF_Tensor *output, int axis, const TF_Tensor *indices,
                 const void *on, const void *off) {
  if (kernel_fill(context, output, off))
    set_hot_elements(output, axis, indices, on, &context->status);
}
