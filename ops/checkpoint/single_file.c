/* Save and Restore, whose checkpoint is a single file. */
#include "model/checkpoint/single_file.h"

#include "ops/checkpoint/arguments.h"
#include "ops/family.h"

enum { SAVE_FIRST_TENSOR = 2 };

static TF_Code require_types(const attr_set *attrs, TF_Status *status) {
  const attr_value *one = attr_set_lookup(attrs, "dt"), *list = attr_set_lookup(attrs, "T");
  for (size_t i = 0; list && list->kind == ATTR_LIST && i < attr_length(*list); i++)
    STATUS_RETURN_IF_ERROR(single_file_require_type(attr_as_type(attr_items(*list)[i]), status));
  return one && one->kind == ATTR_TYPE ? single_file_require_type(attr_as_type(*one), status)
                                       : TF_OK;
}

/* A kernel takes any shape that has the right number of elements. */
static TF_Code check_strings(const rule_inputs *inputs, int index, int rank, int64_t count,
                             const char *what, TF_Status *status) {
  int64_t given;
  if (!rule_is_in_kernel(inputs))
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, index), rank, what, status));
  STATUS_RETURN_IF_ERROR(rule_count(rule_shape(inputs, index), &given, status));
  if (given == SHAPE_UNKNOWN || given == count) return TF_OK;
  return status_invalid(status, "%s has %lld elements, but must have %lld", what, (long long)given,
                        (long long)count);
}

static TF_Code save_rule(const rule_inputs *inputs, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_strings(inputs, INPUT_PREFIX, 0, 1, "filename", status));
  return check_strings(inputs, INPUT_NAMES, 1, inputs->count - SAVE_FIRST_TENSOR, "tensor_names",
                       status);
}

static void infer_save(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  save_rule(&inputs, status);
}

static void compute_save(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  arena memory = {0};
  const char *path;
  if (save_rule(&inputs, status) == TF_OK &&
      checkpoint_prefix_at(context->inputs[INPUT_PREFIX], 0, &memory, &path, status) == TF_OK)
    single_file_write(path, context->inputs[INPUT_NAMES], context->inputs + SAVE_FIRST_TENSOR,
                      status);
  arena_destroy(&memory);
}

static TF_Code restore_rule(const rule_inputs *inputs, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_strings(inputs, INPUT_PREFIX, 0, 1, "file_pattern", status));
  return check_strings(inputs, INPUT_NAMES, 0, 1, "tensor_name", status);
}

static void infer_restore(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  restore_rule(&inputs, status);
}

static void compute_restore(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  arena memory = {0};
  const char *path;
  if (restore_rule(&inputs, status) == TF_OK &&
      checkpoint_prefix_at(context->inputs[INPUT_PREFIX], 0, &memory, &path, status) == TF_OK &&
      single_file_read(path, string_reader_at(context->inputs[INPUT_NAMES], 0),
                       context->plan->outputs[0].dtype, context->outputs[0],
                       status) == TF_NOT_FOUND &&
      strpbrk(path, "*?["))
    status_prefix(status, "file_pattern must name one file, as wildcards are not expanded: ");
  arena_destroy(&memory);
}

#define FILE_KERNEL(function)                                    \
  KERNEL(.devices = ON_CPU, .code = {.compute = (function),      \
                                     .require = require_types,   \
                                     .ignores_float_mode = true, \
                                     .is_disposable = true})

static const builtin_op ops[] = {
    OP_WITH_TRAITS("Save", OP_TOUCHES_FILES, infer_save, FILE_KERNEL(compute_save)),
    OP_WITH_TRAITS("Restore", OP_TOUCHES_FILES | OP_CHANGES_NO_STATE, infer_restore,
                   FILE_KERNEL(compute_restore)),
};

OP_TABLE(checkpoint_single_file_ops, ops);
