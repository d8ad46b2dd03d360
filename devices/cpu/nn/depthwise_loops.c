#include "devices/cpu/nn/depthwise.h"

#define SIMD_TEMPLATE "devices/cpu/nn/depthwise_loops.inc"
#define ELEMENT float
#define HAS_RUNS
#include "devices/cpu/simd_levels.inc"
#undef HAS_RUNS
#define ELEMENT double
#include "devices/cpu/simd_levels.inc"

const depthwise_loops *depthwise_loops_for(TF_DataType dtype, const window_axis *x,
                                           int64_t channels) {
  static const depthwise_loops *const floats[] = SIMD_LEVELS(loops, float);
  static const depthwise_loops *const doubles[] = SIMD_LEVELS(loops, double);
  simd_level level = simd_in_use;
  while (level > SIMD_BASELINE && channels * (int64_t)dtype_size(dtype) < 16 << level) level--;
  const depthwise_loops *found = (dtype == TF_FLOAT ? floats : doubles)[level];
  while (found->taps > 1 &&
         !(x->dilation == 1 && x->taps == found->taps && x->stride == found->stride))
    found++;
  return found;
}
