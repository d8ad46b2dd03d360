/* A depthwise convolution does little arithmetic for the memory that it moves, and its input and
 * output are a network's largest tensors. So it can be run together with the convolutions before
 * and after it, a band of a few lines at a time. What passes between them then never leaves the
 * cache, and takes no other memory. The results have the same bits as they would apart. */
#ifndef OPYARD_DEVICES_CPU_NN_BANDS_H
#define OPYARD_DEVICES_CPU_NN_BANDS_H

#include "devices/cpu/linalg/epilogue.h"
#include "devices/cpu/nn/window.h"

/* Of floats. Its epilogue has no callback. */
typedef struct band_layer {
  window_job job;
  epilogue epilogue;
} band_layer;

/* Only the first layer has images, and only the last an output and perhaps a residual. */
typedef struct banded_layers {
  const band_layer *before, *depthwise, *after; /* one of the outer two may be NULL */
  int threads;
} banded_layers;

/* Whether they can run in bands, and would gain from it. */
bool bands_suit(const banded_layers *layers);
/* Fails the op if memory runs out. */
void bands_run(TF_OpKernelContext *context, const banded_layers *layers);

#endif
