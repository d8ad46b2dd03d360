/* One loop in plain C, compiled for each width of vector, and chosen when it is called.
 *
 *   SIMD_FUNCTION(twice, (const float *x, float *y, int64_t count), (x, y, count)) {
 *     SIMD_LOOP for (int64_t i = 0; i < count; i++) y[i] = 2 * x[i];
 *   }
 *
 * defines `static void twice(...)`. What the body calls should be ALWAYS_INLINE, so that it gets
 * the same instructions. Unlike target_clones this needs no ifunc, which would slow start-up and
 * run before the sanitizers are ready. */
#ifndef OPYARD_DEVICES_CPU_SIMD_H
#define OPYARD_DEVICES_CPU_SIMD_H

#include <stdint.h>

#include "core/compiler.h"

/* x86-64's levels 3 (AVX2, FMA, F16C) and 4 (AVX-512 F, BW, DQ, VL). Other processors have only the
 * baseline, which is whatever the compiler targets. */
typedef enum simd_level { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 } simd_level;

/* Set as the library loads, from what glibc found: GLIBC_TUNABLES can lower it, as can tests. */
extern __attribute__((visibility("hidden"))) simd_level simd_in_use;

/* Promises that no iteration of the next loop depends on another. An output may still be the very
 * same array as an input. */
#ifdef __clang__
#define SIMD_LOOP _Pragma("clang loop vectorize(assume_safety)")
#else
#define SIMD_LOOP _Pragma("GCC ivdep")
#endif

#if defined(__x86_64__) && defined(__GLIBC__) && __has_include(<sys/platform/x86.h>)
#define SIMD_X86 1
#define SIMD_FOR_AVX2 __attribute__((target("avx2,fma,f16c")))
#define SIMD_FOR_AVX512 __attribute__((target("avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl")))

/* The body can read `level`, a constant in each version. */
#define SIMD_FUNCTION(name, parameters, arguments)                                      \
  static ALWAYS_INLINE void name##_body(simd_level level UNUSED, SIMD_LIST parameters); \
  static NOINLINE void name##_baseline parameters {                                     \
    name##_body(SIMD_BASELINE, SIMD_LIST arguments);                                    \
  }                                                                                     \
  static SIMD_FOR_AVX2 void name##_avx2 parameters {                                    \
    name##_body(SIMD_AVX2, SIMD_LIST arguments);                                        \
  }                                                                                     \
  static SIMD_FOR_AVX512 void name##_avx512 parameters {                                \
    name##_body(SIMD_AVX512, SIMD_LIST arguments);                                      \
  }                                                                                     \
  static void name parameters {                                                         \
    if (LIKELY(simd_in_use == SIMD_AVX2))                                               \
      name##_avx2 arguments;                                                            \
    else if (simd_in_use == SIMD_AVX512)                                                \
      name##_avx512 arguments;                                                          \
    else                                                                                \
      name##_baseline arguments;                                                        \
  }                                                                                     \
  static ALWAYS_INLINE void name##_body(simd_level level UNUSED, SIMD_LIST parameters)
#else
#define SIMD_X86 0
#define SIMD_FUNCTION SIMD_BASELINE_FUNCTION
#endif

/* The same for a loop that gains too little from wider vectors to be worth three copies. */
#define SIMD_BASELINE_FUNCTION(name, parameters, arguments)                             \
  static ALWAYS_INLINE void name##_body(simd_level level UNUSED, SIMD_LIST parameters); \
  static void name parameters { name##_body(SIMD_BASELINE, SIMD_LIST arguments); }      \
  static ALWAYS_INLINE void name##_body(simd_level level UNUSED, SIMD_LIST parameters)

#define SIMD_LIST(...) __VA_ARGS__

#endif
