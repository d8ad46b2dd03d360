#include "devices/cpu/linalg/loops.h"

#define SIMD_TEMPLATE "devices/cpu/linalg/loops.inc"
#define ELEMENT float
#include "devices/cpu/simd_levels.inc"
#define ELEMENT double
#include "devices/cpu/simd_levels.inc"
#define ELEMENT uint32_t
#include "devices/cpu/simd_levels.inc"
#define ELEMENT uint64_t
#include "devices/cpu/simd_levels.inc"

const product_loops *product_loops_for(TF_DataType dtype, simd_level level) {
  static const product_loops *const loops[][SIMD_AVX512 + 1] = {
      [TF_FLOAT] = SIMD_LEVELS(&loops, float),
      [TF_DOUBLE] = SIMD_LEVELS(&loops, double),
      [TF_INT32] = SIMD_LEVELS(&loops, uint32_t),
      [TF_INT64] = SIMD_LEVELS(&loops, uint64_t),
  };
  return loops[dtype][level];
}
