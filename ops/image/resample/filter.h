/* Resizing with a separable filter. An op only says how to weigh pixels along one axis. */
#ifndef OPYARD_OPS_IMAGE_RESAMPLE_FILTER_H
#define OPYARD_OPS_IMAGE_RESAMPLE_FILTER_H

#include "ops/image/resample/grid.h"

typedef struct filter_axis {
  /* Gives the start and count of the span of a resized pixel. Starts must not decrease. */
  image_span (*locate)(const struct filter_axis *self, int64_t index);
  /* Writes the weights of that span. */
  void (*weigh)(const struct filter_axis *self, int64_t index, image_span span, float *weights);
  const void *attrs;
  int64_t size;       /* in original pixels, as are the next two */
  float step, offset; /* between resized pixels, and of them all */
} filter_axis;

/* Sets the elements of output 0, which is not empty, from input 0. The rows' axis comes first. */
void filter_images(TF_OpKernelContext *context, const filter_axis axes[2], float factor);

/* Makes weights add up to 1, unless their sum is next to nothing. */
void filter_normalize(float *weights, int64_t count);

#endif
