/* The table of host engines, and the way of a gradient's tensors to their layout and types. */
#include "devices/cpu/nn/engines.h"

#include "devices/cpu/nn/convolution.h"

static void images_gradient(TF_OpKernelContext *context, const window_attrs *attrs,
                            const window_geometry *geometry, const TF_Tensor *other,
                            const TF_Tensor *gradient) {
  TF_Tensor *output = context->outputs[0];
  workspace space = {.context = context};
  window_job job = {.op = attrs->op,
                    .dtype = workspace_dtype(output->dtype),
                    .geometry = *geometry,
                    .output = window_result(&space, attrs, output)};
  const void *given = window_read(&space, attrs, gradient);
  if (window_is_pooling(attrs->op)) {
    job.images = other ? window_read(&space, attrs, other) : NULL;
    if (context->status.code == TF_OK) pooling_gradient_run(context, &job, given);
  } else {
    job.is_transposed = true;
    job.images = given;
    job.filter = workspace_read(&space, other);
    if (context->status.code == TF_OK) convolution_run(context, &job, NULL);
  }
  window_write(&space, attrs, job.output, output);
  workspace_release(&space);
}

static void filter_gradient(TF_OpKernelContext *context, const window_attrs *attrs,
                            const window_geometry *geometry, const TF_Tensor *images,
                            const TF_Tensor *gradient) {
  TF_Tensor *output = context->outputs[0];
  workspace space = {.context = context};
  window_job job = {
      .op = attrs->op, .dtype = workspace_dtype(output->dtype), .geometry = *geometry};
  job.images = window_read(&space, attrs, images);
  job.filter = window_read(&space, attrs, gradient);
  job.output = workspace_result(&space, output);
  if (context->status.code == TF_OK) filter_gradient_run(context, &job);
  if (context->status.code == TF_OK) workspace_write(&space, job.output, output);
  workspace_release(&space);
}

const nn_engines cpu_nn_engines = {.multiply_other_types = cpu_multiply_other_types,
                                   .images_gradient = images_gradient,
                                   .filter_gradient = filter_gradient,
                                   .max_pool_with_argmax = cpu_max_pool_with_argmax,
                                   .batch_norm_gradient = cpu_batch_norm_gradient,
                                   .lrn = cpu_lrn,
                                   .lrn_gradient = cpu_lrn_gradient};
