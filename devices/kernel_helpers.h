/* What the built-in kernels of every device share. */
#ifndef OPYARD_DEVICES_KERNEL_HELPERS_H
#define OPYARD_DEVICES_KERNEL_HELPERS_H

#include "attrs/rules.h"
#include "runtime/kernel_api/kernel.h"

static inline rule_inputs kernel_rule_inputs(const TF_OpKernelContext *context) {
  return rule_inputs_of_tensors(context->inputs, context->plan->input_count);
}

/* Allocates output 0 in the rule's shape. NULL if that fails, or there is nothing to write. */
static inline TF_Tensor *kernel_output_by_rule(TF_OpKernelContext *context, shape_rule rule) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (rule(&inputs, &result, &context->status) != TF_OK) return NULL;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  return output && output->count > 0 ? output : NULL;
}

/* `size` zeroed bytes for mem_free to end. On failure it fails the kernel, and returns NULL. */
static inline void *kernel_new_state(TF_OpKernelConstruction *construction, size_t size) {
  void *state = mem_zeroed(1, size);
  if (!state) status_no_memory(&construction->status);
  return state;
}

/* A `create` whose state is the attr_value that the row's `data` names. */
static inline void *kernel_keep_attr(TF_OpKernelConstruction *construction) {
  attr_value *value = kernel_new_state(construction, sizeof *value);
  if (value) *value = kernel_attr(construction, construction->plan->code.data);
  return value;
}

/* The code of a kernel that does no floating-point arithmetic on the host. */
#define KERNEL_MOVES(function) .code = {.compute = (function), .ignores_float_mode = true}

/* The same for one that reads one attribute: its state is a `const attr_value *`. */
#define KERNEL_MOVES_WITH(function, attr) \
  .code = {.create = kernel_keep_attr,    \
           .compute = (function),         \
           .destroy = mem_free,           \
           .data = (attr),                \
           .ignores_float_mode = true}

#endif
