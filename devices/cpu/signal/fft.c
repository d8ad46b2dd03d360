#include "devices/cpu/signal/fft.h"

#include <math.h>
#include <string.h>

#include "devices/cpu/simd.h"

#define SIMD_TEMPLATE "devices/cpu/signal/fft.inc"

#define ELEMENT float
#define ELEMENT_BYTES 4
#include "devices/cpu/simd_levels.inc"
#undef ELEMENT_BYTES

#define ELEMENT double
#define ELEMENT_BYTES 8
#include "devices/cpu/simd_levels.inc"

static const fft_loops *cpu_fft_loops(bool is_double) {
  static const fft_loops *(*const of_floats[])(void) = SIMD_LEVELS(loops, float);
  static const fft_loops *(*const of_doubles[])(void) = SIMD_LEVELS(loops, double);
  return (is_double ? of_doubles : of_floats)[simd_in_use]();
}

const signal_engines cpu_signal_engines = {cpu_fft_loops};
