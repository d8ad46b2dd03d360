/* The CPU's engines for convolution and pooling. */
#ifndef OPYARD_DEVICES_CPU_NN_WINDOW_H
#define OPYARD_DEVICES_CPU_NN_WINDOW_H

#include "ops/nn/window.h"
#include "runtime/kernel_api/kernel.h"

/* Images and output are NHWC and of `dtype`, which is not a 16-bit float. Only the images of a max
 * pooling may be empty. */
typedef struct window_job {
  window_op op;
  TF_DataType dtype;
  window_geometry geometry;
  const void *images;
  const void *filter; /* height, width, a group's input channels, output channels */
  void *output;
} window_job;

void pooling_run(TF_OpKernelContext *context, const window_job *job);

/* The work, as threads.h counts it, for all channels of one pixel of the output. */
static inline int64_t window_pixel_work(const window_job *job) {
  const window_geometry *geometry = &job->geometry;
  int64_t size = (int64_t)dtype_size(job->dtype), work;
  if (window_is_pooling(job->op)) {
    const window_axis *y = &geometry->y, *x = &geometry->x;
    int64_t taps =
        (y->taps < y->input ? y->taps : y->input) * (x->taps < x->input ? x->taps : x->input);
    work = taps * geometry->channels;
  } else {
    work = window_filter_count(geometry);
  }
  return work + (geometry->channels + geometry->output_channels) * size;
}

#endif
