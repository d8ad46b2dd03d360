/* The host engine of the FakeQuantWithMinMax ops. */
#ifndef OPYARD_OPS_ELEMENTWISE_FAKE_QUANT_H
#define OPYARD_OPS_ELEMENTWISE_FAKE_QUANT_H

#include "ops/host.h"

/* For each channel, a range of evenly spaced levels, of which zero is one. A range whose step is 0
 * makes everything zero. */
typedef struct quantized_ranges {
  int64_t channels;
  float *min, *max;
  float *step, *steps_per_unit;
  float *zero; /* the steps from `min` to zero */
  /* Whether to divide by the step, and not multiply by its inverse. TensorFlow's ops differ in
   * this, which can move a value by a whole level. It is only for one channel. */
  bool divides;
} quantized_ranges;

typedef struct math_engines {
  /* Rounds each element to its nearest level. The channels come last. The tensors may share their
   * bytes. */
  void (*fake_quantize)(const TF_OpKernelContext *context, const quantized_ranges *ranges,
                        TF_Tensor *output, const TF_Tensor *input);
} math_engines;

#endif
