/* Conv2D, DepthwiseConv2dNative, MaxPool and AvgPool: brings their tensors to the engines' layout
 * and types, and back. */
#include "devices/cpu/nn/window.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/move/strided.h"
#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/workspace.h"

static void move_channels(TF_OpKernelContext *context, TF_DataType dtype, void *to,
                          const void *from, shape dims, bool to_end) {
  strided_map map;
  strided_map_move_channels(&map, dims, to_end);
  cpu_copy(context, dtype, to, from, &map);
}

static void slide(TF_OpKernelContext *context, const window_job *job) {
  if (window_is_pooling(job->op))
    pooling_run(context, job);
  else
    convolution_run(context, job, NULL);
}

static void slide_channels_first(workspace *space, const window_job *job) {
  TF_OpKernelContext *context = space->context;
  const TF_Tensor *input = context->inputs[0], *output = context->outputs[0];
  window_job moved = *job;
  void *images = workspace_take(space, input->count, dtype_size(job->dtype));
  moved.images = images;
  moved.output = workspace_take(space, output->count, dtype_size(job->dtype));
  if (!images || !moved.output) return;
  if (input->count > 0)
    move_channels(context, job->dtype, images, job->images, tensor_shape(input), true);
  slide(context, &moved);
  move_channels(context, job->dtype, job->output, moved.output, tensor_shape(output), false);
}

void cpu_slide(TF_OpKernelContext *context, const window_attrs *attrs,
               const window_geometry *geometry) {
  TF_Tensor *output = context->outputs[0];
  bool is_pooling = window_is_pooling(attrs->op);
  window_job job = {
      .op = attrs->op, .dtype = workspace_dtype(output->dtype), .geometry = *geometry};
  workspace space = {.context = context};
  job.images = workspace_read(&space, context->inputs[0]);
  job.filter = is_pooling ? NULL : workspace_read(&space, context->inputs[1]);
  job.output = workspace_result(&space, output);
  if (context->status.code == TF_OK) {
    if (attrs->format == WINDOW_NCHW)
      slide_channels_first(&space, &job);
    else
      slide(context, &job);
  }
  if (context->status.code == TF_OK) workspace_write(&space, job.output, output);
  workspace_release(&space);
}
