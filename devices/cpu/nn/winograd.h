/* Winograd's F(2x2, 3x3) computes a square of four outputs of a 3x3 convolution with 16
 * multiplications in place of 36, for each pair of channels.
 *
 * The 4x4 inputs of each square, and the filter, are transformed by additions. That leaves 16
 * matrix products, whose results are added up in turn. The filter is transformed anew in each run,
 * a panel at a time, so it takes no further memory.
 *
 * Its rounding error is as small as that of the plain sum, but relative to all inputs under the
 * window and all weights, and not to each product. */
#ifndef OPYARD_DEVICES_CPU_NN_WINOGRAD_H
#define OPYARD_DEVICES_CPU_NN_WINOGRAD_H

#include "devices/cpu/linalg/epilogue.h"
#include "devices/cpu/nn/window.h"

/* Whether a constant filter of floats, packed or not, could gain. One with a tap that is all zeros
 * is left alone, since it is meant to hide those inputs altogether. */
bool winograd_suits_filter(const TF_Tensor *filter);
/* For a job with such a filter. */
bool winograd_suits(const window_job *job);

/* Returns false if a sum was not finite, and the plain way must compute the output again: the
 * transforms would make NaN of an infinity. Fails the op if memory runs out. */
bool winograd_run(TF_OpKernelContext *context, const window_job *window, const epilogue *after);

#endif
