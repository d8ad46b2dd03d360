/* The floating-point mode of kernels: denormals flushed to zero, rounding to nearest, and no traps.
 * On processors other than x86-64 and AArch64, kernels run in the caller's mode. */
#ifndef OPYARD_CORE_FLOAT_MODE_H
#define OPYARD_CORE_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
typedef uint32_t float_mode;
enum { FLOAT_MODE_FLUSH = 0x8040, FLOAT_MODE_ROUNDING = 0x6000, FLOAT_MODE_NO_TRAPS = 0x1f80 };

static inline float_mode float_mode_get(void) { return __builtin_ia32_stmxcsr(); }
static inline void float_mode_set(float_mode mode) { __builtin_ia32_ldmxcsr(mode); }

/* It keeps nothing of the outer one, so the processor need not wait until it has read that.
 * The flag of an inexact result is set, because raising a flag for the first time is slow. */
static inline float_mode float_mode_of_kernels(float_mode outer) {
  enum { INEXACT = 0x20 };
  (void)outer;
  return FLOAT_MODE_FLUSH | FLOAT_MODE_NO_TRAPS | INEXACT;
}

#elif defined(__aarch64__)
typedef uint64_t float_mode;
enum { FLOAT_MODE_FLUSH = 1 << 24, FLOAT_MODE_ROUNDING = 3 << 22 };
enum { FLOAT_MODE_NO_TRAPS = 0 }; /* few of these processors can trap at all */

static inline float_mode float_mode_get(void) {
  float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
static inline void float_mode_set(float_mode mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

static inline float_mode float_mode_of_kernels(float_mode outer) {
  return (outer & ~(float_mode)FLOAT_MODE_ROUNDING) | FLOAT_MODE_FLUSH;
}

#else
typedef uint32_t float_mode;
enum { FLOAT_MODE_FLUSH = 0, FLOAT_MODE_ROUNDING = 0, FLOAT_MODE_NO_TRAPS = 0 };

static inline float_mode float_mode_get(void) { return 0; }
static inline void float_mode_set(float_mode mode) { (void)mode; }
static inline float_mode float_mode_of_kernels(float_mode outer) { return outer; }
#endif

/* Switches to the kernels' mode, and returns the earlier one for float_mode_set. */
static inline float_mode float_mode_enter(void) {
  float_mode outer = float_mode_get();
  float_mode_set(float_mode_of_kernels(outer));
  return outer;
}

#endif
