/* Convolutions and pooling: brings their tensors to the engines' layout and types, and back. */
#include "devices/cpu/nn/window.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/move/strided.h"
#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/workspace.h"

static void move_channels(TF_OpKernelContext *context, TF_DataType dtype, void *to,
                          const void *from, shape dims, bool to_end) {
  strided_map map;
  int64_t planes[] = {dims.dims[0], dims.dims[1], rule_span(dims, 2, dims.rank), 1};
  strided_map_move_channels(&map, (shape){COUNT_OF(planes), planes}, to_end);
  cpu_copy(context, dtype, to, from, &map);
}

const void *window_read(workspace *space, const window_attrs *attrs, const TF_Tensor *input) {
  const void *elements = workspace_read(space, input);
  if (!elements || attrs->format == WINDOW_NHWC || input->count == 0) return elements;
  TF_DataType dtype = workspace_dtype(input->dtype);
  void *moved = workspace_take(space, input->count, dtype_size(dtype));
  if (moved) move_channels(space->context, dtype, moved, elements, tensor_shape(input), true);
  return moved;
}

void window_read_filter(workspace *space, window_job *job, const TF_Tensor *filter) {
  window_set_filter(job, filter);
  if (!job->packed) job->filter = workspace_read(space, filter);
}

void *window_result(workspace *space, const window_attrs *attrs, TF_Tensor *output) {
  if (attrs->format == WINDOW_NHWC) return workspace_result(space, output);
  return workspace_take(space, output->count, dtype_size(workspace_dtype(output->dtype)));
}

void window_write(workspace *space, const window_attrs *attrs, const void *result,
                  TF_Tensor *output) {
  if (space->context->status.code != TF_OK) return;
  if (attrs->format != WINDOW_NHWC) {
    void *moved = workspace_result(space, output);
    if (!moved) return;
    move_channels(space->context, workspace_dtype(output->dtype), moved, result,
                  tensor_shape(output), false);
    result = moved;
  }
  workspace_write(space, result, output);
}

void window_clear_result(TF_OpKernelContext *context, const window_job *job) {
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, window_input_count(&job->geometry), 1, 0);
  cpu_spread(context, job->dtype, job->output, NULL, &map);
}

void cpu_slide(TF_OpKernelContext *context, const window_attrs *attrs,
               const window_geometry *geometry) {
  TF_Tensor *output = context->outputs[0];
  bool is_pooling = window_is_pooling(attrs->op);
  window_job job = {
      .op = attrs->op, .dtype = workspace_dtype(output->dtype), .geometry = *geometry};
  workspace space = {.context = context};
  job.images = window_read(&space, attrs, context->inputs[0]);
  if (!is_pooling) window_read_filter(&space, &job, context->inputs[1]);
  job.output = window_result(&space, attrs, output);
  if (context->status.code == TF_OK) {
    if (is_pooling)
      pooling_run(context, &job);
    else
      convolution_run(context, &job, NULL);
  }
  window_write(&space, attrs, job.output, output);
  workspace_release(&space);
}
