/* The engine that takes each element from one of two tensors. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/elementwise.h"

#define SELECT_LOOP(name, T)                                        \
  SIMD_FUNCTION(name, (loop_run * run), (run)) {                    \
    typedef T element;                                              \
    const uint8_t *conditions = run->inputs[0];                     \
    const element *thens = run->inputs[1], *elses = run->inputs[2]; \
    element *results = run->output;                                 \
    int64_t count = run->count;                                     \
    SIMD_LOOP for (int64_t i = 0; i < count; i++) {                 \
      element if_true = thens[i], if_false = elses[i];              \
      results[i] = conditions[i] ? if_true : if_false;              \
    }                                                               \
  }

SELECT_LOOP(select_1, uint8_t)
SELECT_LOOP(select_2, uint16_t)
SELECT_LOOP(select_4, uint32_t)
SELECT_LOOP(select_8, uint64_t)

/* For the elements that have no loop: strings, handles and complex128. */
static void select_one_by_one(TF_OpKernelContext *context, const shape *shapes, shape result) {
  TF_Tensor *output = kernel_allocate_output(context, 0, result);
  if (!output || output->count == 0) return;
  broadcast_walk walk;
  broadcast_walk_init_all(&walk, shapes, 3, result);
  const uint8_t *conditions = tensor_data(context->inputs[0]);
  int64_t size = (int64_t)dtype_size(output->dtype);
  for (int64_t i = 0; i < output->count; i++) {
    int64_t offsets[3] = {0}, rest = i;
    for (int d = 0; d < walk.rank; rest /= walk.dims[d++].size)
      for (int k = 0; k < 3; k++) offsets[k] += rest % walk.dims[d].size * walk.dims[d].strides[k];
    int chosen = conditions[offsets[0]] ? 1 : 2;
    const char *from = (char *)tensor_data(context->inputs[chosen]) + offsets[chosen] * size;
    if (tensor_copy_elements((char *)tensor_data(output) + i * size, from, output->dtype, 1,
                             &context->status) != TF_OK)
      return;
  }
}

#define SELECTION(size)                     \
  [size] = {.loop = select_##size,          \
            .input_count = 3,               \
            .input_sizes = {1, size, size}, \
            .output_size = (size),          \
            .work = 1 + 3 * (size)}

const elementwise_kernel *select_kernel(size_t size) {
  static const elementwise_kernel by_size[] = {SELECTION(1), SELECTION(2), SELECTION(4),
                                               SELECTION(8)};
  return size < COUNT_OF(by_size) ? &by_size[size] : NULL;
}

void cpu_select(TF_OpKernelContext *context, const shape shapes[3], shape result) {
  TF_DataType dtype = context->plan->outputs[0].dtype;
  const elementwise_kernel *kernel = select_kernel(dtype_size(dtype));
  if (dtype_is_boxed(dtype) || !kernel)
    select_one_by_one(context, shapes, result);
  else
    elementwise_broadcast(kernel, context, shapes, result);
}
