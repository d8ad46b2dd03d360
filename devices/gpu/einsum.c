#include "devices/gpu/gpu.h"
#include "ops/array/fill.h"
#include "ops/linalg/contraction.h"

typedef struct temporaries {
  TF_OpKernelContext *context;
  int count;
  gpu_array arrays[11]; /* the contraction's, a one, and wider copies of three tensors */
} temporaries;

static gpu_array add_array(temporaries *space, TF_DataType dtype, int64_t count) {
  return space->arrays[space->count++] = gpu_array_new(space->context, dtype, count);
}

static void *take(void *space, TF_DataType dtype, int64_t count) {
  return add_array(space, dtype, count).buffer;
}

void gpu_contract(contraction *self) {
  static const contraction_tools tools = {take, gpu_copy, gpu_multiply};
  TF_OpKernelContext *context = self->context;
  temporaries space = {.context = context};
  gpu_array output = gpu_array_of(context->outputs[0]);
  self->tools = &tools;
  self->space = &space;
  /* A sum that goes on into a product must not be rounded to 16 bits on its way. */
  self->dtype = self->sums_an_input ? gpu_number_of(output.dtype) : output.dtype;
  bool widens = self->dtype != output.dtype;
  for (int i = 0; i < context->plan->input_count; i++) {
    gpu_array input = gpu_array_of(context->inputs[i]);
    gpu_array wide = widens ? add_array(&space, self->dtype, input.count) : input;
    if (widens) gpu_convert(context, wide, input);
    self->data[i] = wide.buffer;
  }
  if (self->sums_an_input) {
    gpu_array one = add_array(&space, self->dtype, 1);
    gpu_fill_array(context, one, one_of(self->dtype));
    self->one = one.buffer;
  }
  gpu_array result = widens ? add_array(&space, self->dtype, output.count) : output;
  if (self->has_gaps) gpu_fill_array(context, result, NULL);
  self->data[EINSUM_OUTPUT] = result.buffer;
  contraction_run(self);
  if (widens) gpu_convert(context, output, result);
  while (space.count > 0) gpu_array_release(space.arrays[--space.count]);
}
