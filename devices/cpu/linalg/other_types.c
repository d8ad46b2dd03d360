/* Products of the types that have no loops of their own: int16 as int32, and
 * complex numbers as four real products. */
#include "devices/cpu/linalg/product.h"
#include "devices/cpu/move/strided.h"
#include "devices/cpu/nn/engines.h"

static const int32_t *widen(workspace *space, const TF_Tensor *input) {
  int32_t *wide = workspace_take(space, input->count, sizeof *wide);
  for (int64_t i = 0; wide && i < input->count; i++)
    wide[i] = ((const int16_t *)tensor_data(input))[i];
  return wide;
}

static void multiply_narrow(workspace *space, product job, const product_dim *batch, int rank) {
  TF_OpKernelContext *context = space->context;
  TF_Tensor *output = context->outputs[0];
  uint32_t *sums = workspace_take(space, output->count, sizeof *sums);
  job.dtype = TF_INT32;
  job.a = widen(space, context->inputs[0]);
  job.b = widen(space, context->inputs[1]);
  job.c = sums;
  if (context->status.code == TF_OK) product_run(context, &job, batch, rank);
  for (int64_t i = 0; context->status.code == TF_OK && i < output->count; i++)
    ((uint16_t *)tensor_data(output))[i] = (uint16_t)sums[i];
}

/* Gives all the real parts, and then all the imaginary ones. */
static const char *separate(workspace *space, const TF_Tensor *input, TF_DataType part) {
  char *parts = workspace_take(space, input->count, dtype_size(input->dtype));
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, input->count, 1, 2);
  strided_map_add(&map, 2, input->count, 1);
  if (parts) cpu_copy(space->context, part, parts, tensor_data(input), &map);
  return parts;
}

/* `terms` has the products of the parts: real by real, real by imaginary, and so on. */
#define COMBINE(T, to, terms, count, sign_a, sign_b)                                  \
  for (int64_t i = 0; i < (count); i++) {                                             \
    const T *term = (const T *)(terms) + i;                                           \
    ((T *)(to))[2 * i] = term[0] - (T)((sign_a) * (sign_b)) * term[3 * (count)];      \
    ((T *)(to))[2 * i + 1] = (T)(sign_b)*term[count] + (T)(sign_a)*term[2 * (count)]; \
  }

static void multiply_complex(workspace *space, product job, const product_dim *batch, int rank,
                             const bool conjugates[2]) {
  TF_OpKernelContext *context = space->context;
  const TF_Tensor *a = context->inputs[0], *b = context->inputs[1], *output = context->outputs[0];
  job.dtype = output->dtype == TF_COMPLEX64 ? TF_FLOAT : TF_DOUBLE;
  int64_t size = (int64_t)dtype_size(job.dtype), count = output->count;
  const char *a_parts = separate(space, a, job.dtype), *b_parts = separate(space, b, job.dtype);
  char *terms = workspace_take(space, count, 4 * (size_t)size);
  for (int64_t i = 0; i < 4 && context->status.code == TF_OK; i++) {
    job.a = a_parts + i / 2 * a->count * size;
    job.b = b_parts + i % 2 * b->count * size;
    job.c = terms + i * count * size;
    product_run(context, &job, batch, rank);
  }
  if (context->status.code != TF_OK) return;
  int sign_a = conjugates[0] ? -1 : 1, sign_b = conjugates[1] ? -1 : 1;
  if (job.dtype == TF_FLOAT) {
    COMBINE(float, tensor_data(output), terms, count, sign_a, sign_b)
  } else {
    COMBINE(double, tensor_data(output), terms, count, sign_a, sign_b)
  }
}

void cpu_multiply_other_types(TF_OpKernelContext *context, const product *first,
                              const product_dim *batch, int rank, const bool conjugates[2]) {
  workspace space = {.context = context};
  if (first->dtype == TF_INT16)
    multiply_narrow(&space, *first, batch, rank);
  else
    multiply_complex(&space, *first, batch, rank, conjugates);
  workspace_release(&space);
}
