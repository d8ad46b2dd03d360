/* Reading tensors from a checkpoint. */
#include "model/checkpoint/checkpoint.h"
#include "ops/checkpoint/arguments.h"
#include "ops/family.h"
#include "ops/host.h"

static void infer_restore(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  if (checkpoint_check_inputs(&inputs, context->output_count, status) != TF_OK) return;
  const TF_Tensor *slices = rule_value(&inputs, INPUT_SLICES);
  if (!slices || slices->dtype != TF_STRING || slices->count != context->output_count) return;
  for (int i = 0; i < context->output_count; i++) {
    slice_spec slice;
    if (wire_length(string_reader_at(slices, i)) == 0) continue;
    if (slice_spec_parse(string_reader_at(slices, i), &slice, status) != TF_OK ||
        shape_inference_set_output(context, i, (shape){slice.whole.rank, slice.size}, status) !=
            TF_OK)
      return;
  }
}

typedef struct restore_job {
  TF_OpKernelContext *context;
  checkpoint *file;
  checkpoint_entry *entries; /* by output */
  int64_t bytes;
} restore_job;

/* Finds an output's entry. If only a part of that is wanted, reads it too. */
static TF_Code find_entry(restore_job *job, int index, arena *memory) {
  TF_OpKernelContext *context = job->context;
  TF_Status *status = &context->status;
  checkpoint *file = job->file;
  checkpoint_entry *entry = &job->entries[index];
  const sorted_row *row;
  STATUS_RETURN_IF_ERROR(checkpoint_find_row(
      file, string_reader_at(context->inputs[INPUT_NAMES], index), &row, status));
  STATUS_RETURN_IF_ERROR(checkpoint_decode(file, row, memory, entry, status));
  slice_spec slice;
  proto_reader spelling = string_reader_at(context->inputs[INPUT_SLICES], index);
  bool is_sliced = wire_length(spelling) > 0;
  if (is_sliced) STATUS_RETURN_IF_ERROR(slice_spec_parse(spelling, &slice, status));
  shape wanted = is_sliced ? shape_of(&slice.whole) : entry->layout.shape;
  TF_DataType dtype = context->plan->outputs[index].dtype;
  if (dtype != entry->layout.dtype || !shape_equal(wanted, entry->layout.shape))
    return checkpoint_refuse(&file->index_path, entry->name, status, TF_INVALID_ARGUMENT,
                             "it is %s%s there, but the model expects %s%s",
                             dtype_name(entry->layout.dtype), SHAPE_STRING(entry->layout.shape),
                             dtype_name(dtype), is_sliced ? SHAPE_STRING(wanted) : "");
  if (is_sliced)
    return checkpoint_read(file, entry, &(checkpoint_region){slice.start, slice.size},
                           context->outputs[index], status);
  if (__builtin_add_overflow(job->bytes, entry->layout.bytes, &job->bytes)) job->bytes = INT64_MAX;
  return TF_OK;
}

/* Stops at the first failure, and leaves that output unset. */
static void read_lane(void *data, int64_t lane, int thread UNUSED) {
  const restore_job *job = data;
  for (int i = 0; i < job->context->plan->output_count; i++) {
    TF_Tensor *output = job->context->outputs[i];
    if (checkpoint_lane(&job->entries[i]) == lane && !output->storage &&
        checkpoint_read(job->file, &job->entries[i], NULL, output, NULL) != TF_OK)
      return;
  }
}

/* Threads read what they can. What is left is read in order, which gives the first error. */
static TF_Code read_entries(restore_job *job) {
  TF_OpKernelContext *context = job->context;
  /* libopyard_graph has this kernel, and no engines. */
  const host_engines *host = kernel_engines(context) ? kernel_host_engines(context) : NULL;
  int threads = host ? host->threads_wanted(context, job->bytes, 1) : 1;
  if (threads > 1) host->threads_run(threads, CHECKPOINT_LANES, read_lane, job);
  for (int i = 0; i < context->plan->output_count; i++)
    if (!context->outputs[i]->storage)
      STATUS_RETURN_IF_ERROR(checkpoint_read(job->file, &job->entries[i], NULL, context->outputs[i],
                                             &context->status));
  return TF_OK;
}

static void compute_restore(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  if (checkpoint_check_inputs(&inputs, context->plan->output_count, status) != TF_OK) return;
  arena memory = {0};
  checkpoint *file = NULL;
  const char *prefix;
  TF_Code code = checkpoint_prefix_at(context->inputs[INPUT_PREFIX], 0, &memory, &prefix, status);
  if (code == TF_OK) code = checkpoint_open(prefix, &file, status);
  /* Outside a session, a user could write to one result, and so change another. */
  if (code == TF_OK && context->plan->settings.is_of_session)
    code = checkpoint_share_equals(file, status);
  int count = context->plan->output_count;
  restore_job job = {context, file,
                     .entries = arena_zeroed(&memory, (size_t)count, sizeof *job.entries)};
  if (code == TF_OK && !job.entries) code = status_no_memory(status);
  for (int i = 0; code == TF_OK && i < count; i++) code = find_entry(&job, i, &memory);
  if (code == TF_OK) read_entries(&job);
  checkpoint_close(file);
  arena_destroy(&memory);
}

static const builtin_op ops[] = {
    OP_WITH_TRAITS("RestoreV2", OP_CHANGES_NO_STATE, infer_restore,
                   KERNEL(.devices = ON_CPU, KERNEL_MOVES(compute_restore))),
};
OP_TABLE(checkpoint_restore_ops, ops);
