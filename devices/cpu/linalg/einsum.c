#include "devices/cpu/cpu.h"
#include "devices/cpu/linalg/product.h"
#include "devices/cpu/workspace.h"
#include "ops/array/fill.h"
#include "ops/linalg/contraction.h"

static void *take(void *space, TF_DataType dtype, int64_t count) {
  return workspace_take(space, count, dtype_size(dtype));
}

void cpu_contract(contraction *self) {
  static const contraction_tools tools = {take, cpu_copy, product_run};
  TF_OpKernelContext *context = self->context;
  TF_Tensor *output = context->outputs[0];
  workspace space = {.context = context};
  self->tools = &tools;
  self->space = &space;
  self->dtype = workspace_dtype(output->dtype);
  self->one = one_of(self->dtype);
  void *result = self->data[EINSUM_OUTPUT] = workspace_result(&space, output);
  if (result && self->has_gaps) memset(result, 0, (size_t)output->count * dtype_size(self->dtype));
  for (int i = 0; i < context->plan->input_count; i++)
    self->data[i] = (void *)workspace_read(&space, context->inputs[i]);
  if (context->status.code == TF_OK) contraction_run(self);
  if (context->status.code == TF_OK) workspace_write(&space, result, output);
  workspace_release(&space);
}
