/* Writing checkpoints. */
#include <unistd.h>

#include "core/tstring.h"
#include "model/checkpoint/writer.h"
#include "ops/checkpoint/arguments.h"
#include "ops/family.h"

/* SaveV2 */

static void infer_save(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  if (inputs.count < INPUT_FIRST_TENSOR)
    status_format(status, TF_INVALID_ARGUMENT, "it has %d inputs, but needs 4", inputs.count);
  else
    checkpoint_check_inputs(&inputs, inputs.count - INPUT_FIRST_TENSOR, status);
}

/* This is no part of the shape function, or a model could not be loaded for what it would save. */
static TF_Code require_plain_tensors(const attr_set *attrs, TF_Status *status) {
  const attr_value *dtypes = attr_set_lookup(attrs, "dtypes");
  for (size_t i = 0; dtypes && dtypes->kind == ATTR_LIST && i < attr_length(*dtypes); i++) {
    TF_DataType dtype = attr_as_type(attr_items(*dtypes)[i]);
    if (dtype == TF_VARIANT || dtype == TF_RESOURCE)
      return status_set(status, TF_UNIMPLEMENTED,
                        "tensor %zu is a %s, and only numbers and strings can be saved", i,
                        dtype_name(dtype));
  }
  return TF_OK;
}

static TF_Code save_one(TF_OpKernelContext *context, checkpoint_writer *writer, int index) {
  TF_Status *status = &context->status;
  const TF_Tensor *tensor = context->inputs[INPUT_FIRST_TENSOR + index];
  proto_reader name = string_reader_at(context->inputs[INPUT_NAMES], index);
  proto_reader spelling = string_reader_at(context->inputs[INPUT_SLICES], index);
  if (wire_length(spelling) == 0) return checkpoint_writer_add(writer, name, tensor, NULL, status);
  slice_spec slice;
  STATUS_RETURN_IF_ERROR(slice_spec_parse(spelling, &slice, status));
  if (!shape_equal((shape){slice.whole.rank, slice.size}, tensor_shape(tensor)))
    return status_invalid(status, "tensor %s has shape %s, which is not that of the slice %s",
                          WIRE_QUOTED(name), SHAPE_STRING(tensor_shape(tensor)),
                          WIRE_QUOTED(spelling));
  checkpoint_part part = {shape_of(&slice.whole), slice.start, slice.stated_size};
  return checkpoint_writer_add(writer, name, tensor, &part, status);
}

static TF_Code save(TF_OpKernelContext *context, arena *memory, checkpoint_writer *writer) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  int count = inputs.count - INPUT_FIRST_TENSOR;
  const char *prefix;
  STATUS_RETURN_IF_ERROR(checkpoint_check_inputs(&inputs, count, status));
  STATUS_RETURN_IF_ERROR(
      checkpoint_prefix_at(context->inputs[INPUT_PREFIX], 0, memory, &prefix, status));
  STATUS_RETURN_IF_ERROR(checkpoint_writer_open(writer, prefix, status));
  for (int i = 0; i < count; i++) STATUS_RETURN_IF_ERROR(save_one(context, writer, i));
  return checkpoint_writer_commit(writer, status);
}

static void compute_save(void *state UNUSED, TF_OpKernelContext *context) {
  arena memory = {0};
  checkpoint_writer writer = {0};
  save(context, &memory, &writer);
  checkpoint_writer_destroy(&writer);
  arena_destroy(&memory);
}

/* MergeV2Checkpoints */

typedef struct merge_attrs {
  bool deletes_old_dirs, allows_missing_files;
} merge_attrs;

static TF_Code merge_rule(const rule_inputs *inputs, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 0), 1, "checkpoint_prefixes", status));
  return rule_rank(rule_shape(inputs, 1), 0, "destination_prefix", status);
}

static void infer_merge(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  merge_rule(&inputs, status);
}

static void *create_merge(TF_OpKernelConstruction *construction) {
  merge_attrs *attrs = kernel_new_state(construction, sizeof *attrs);
  if (attrs)
    *attrs = (merge_attrs){kernel_attr(construction, "delete_old_dirs").bits,
                           kernel_attr(construction, "allow_missing_files").bits};
  return attrs;
}

static bool is_missing(const char *prefix) {
  checkpoint *file;
  TF_Code code = checkpoint_open(prefix, &file, NULL);
  checkpoint_close(file);
  return code == TF_NOT_FOUND;
}

/* Only an empty folder goes, so never the result's. */
static void remove_folder_of(const char *prefix, arena *memory) {
  const char *slash = strrchr(prefix, '/');
  const char *folder = slash ? arena_string(memory, prefix, (size_t)(slash - prefix)) : NULL;
  if (folder) rmdir(folder);
}

static TF_Code merge(const merge_attrs *attrs, TF_OpKernelContext *context, arena *memory) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  STATUS_RETURN_IF_ERROR(merge_rule(&inputs, status));
  const TF_Tensor *given = context->inputs[0];
  const char *prefix, **sources = arena_zeroed(memory, (size_t)given->count + 1, sizeof(void *));
  if (!sources) return status_no_memory(status);
  STATUS_RETURN_IF_ERROR(checkpoint_prefix_at(context->inputs[1], 0, memory, &prefix, status));
  size_t count = 0;
  for (int64_t i = 0; i < given->count; i++) {
    STATUS_RETURN_IF_ERROR(checkpoint_prefix_at(given, i, memory, &sources[count], status));
    if (!is_missing(sources[count]))
      count++;
    else if (!attrs->allows_missing_files)
      return status_invalid(status, "there is no checkpoint at %s, and allow_missing_files is off",
                            QUOTED(sources[count]));
  }
  if (count == 0) return status_invalid(status, "checkpoint_prefixes names no checkpoint");
  STATUS_RETURN_IF_ERROR(checkpoint_merge(sources, count, prefix, status));
  for (size_t i = 0; attrs->deletes_old_dirs && i < count; i++)
    remove_folder_of(sources[i], memory);
  return TF_OK;
}

static void compute_merge(void *state, TF_OpKernelContext *context) {
  arena memory = {0};
  merge(state, context, &memory);
  arena_destroy(&memory);
}

/* ShardedFilename, and ShardedFilespec, which lacks the input `shard` */

static TF_Code sharded_name_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  for (int i = 0; i < inputs->count; i++)
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, i), 0, "each input", status));
  out->rank = 0;
  return TF_OK;
}

SHAPE_FUNCTION(infer_sharded_name, sharded_name_rule)

static void compute_sharded_name(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, sharded_name_rule);
  if (!output) return;
  int last = context->plan->input_count - 1;
  proto_reader base = string_reader_at(context->inputs[0], 0);
  text name = {0};
  text_add_bytes(&name, base.at, strnlen(wire_chars(base), wire_length(base)));
  if (last > 1)
    text_format(&name, "-%05d", *(const int32_t *)tensor_data(context->inputs[1]));
  else
    text_add(&name, "-?????");
  text_format(&name, "-of-%05d", *(const int32_t *)tensor_data(context->inputs[last]));
  if (name.failed || !tstring_assign(tensor_data(output), name.data, name.length))
    status_no_memory(&context->status);
  text_destroy(&name);
}

static const builtin_op ops[] = {
    OP_WITH_TRAITS("SaveV2", OP_TOUCHES_FILES, infer_save,
                   KERNEL(.devices = ON_CPU, .code = {.compute = compute_save,
                                                      .require = require_plain_tensors,
                                                      .ignores_float_mode = true,
                                                      .is_disposable = true})),
    OP_WITH_TRAITS("MergeV2Checkpoints", OP_TOUCHES_FILES, infer_merge,
                   KERNEL(.devices = ON_CPU, .code = {.create = create_merge,
                                                      .compute = compute_merge,
                                                      .destroy = mem_free,
                                                      .ignores_float_mode = true,
                                                      .is_disposable = true})),
    OP("ShardedFilename", infer_sharded_name,
       KERNEL(.devices = ON_CPU, KERNEL_MOVES(compute_sharded_name))),
    OP("ShardedFilespec", infer_sharded_name,
       KERNEL(.devices = ON_CPU, KERNEL_MOVES(compute_sharded_name))),
};

OP_TABLE(checkpoint_save_ops, ops);
