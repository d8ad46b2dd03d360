/* The table of the host engines for networks. The engines for gradients here convert their tensors
 * to the layout and types that the loops work in, and convert the result back. */
#include "devices/cpu/nn/engines.h"

#include "devices/cpu/nn/convolution.h"

static void cpu_images_gradient(TF_OpKernelContext *context, const window_attrs *attrs,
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
    window_read_filter(&space, &job, other);
    if (context->status.code == TF_OK) convolution_run(context, &job, NULL);
  }
  window_write(&space, attrs, job.output, output);
  workspace_release(&space);
}

static void cpu_filter_gradient(TF_OpKernelContext *context, const window_attrs *attrs,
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

#define ENTRY(name) ENGINE_ENTRY(cpu, name)

const nn_engines cpu_nn_engines = {
    ENTRY(multiply_other_types) ENTRY(images_gradient) ENTRY(filter_gradient)
        ENTRY(max_pool_with_argmax) ENTRY(batch_norm_gradient) ENTRY(lrn) ENTRY(lrn_gradient)};
