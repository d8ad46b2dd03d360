#include "devices/cpu/linalg/epilogue.h"

#define SIMD_TEMPLATE "devices/cpu/linalg/epilogue.inc"
#define ELEMENT float
#include "devices/cpu/simd_levels.inc"

void scaling_apply(const scaling *self, const scaled_rows *block) {
  static void (*const loops[])(const scaling *, const scaled_rows *) = SIMD_LEVELS(scale, float);
  loops[simd_in_use](self, block);
}
