/* Loops over glibc's vector functions. Each width is a file of its own, which is compiled for its
 * instruction set: Clang passes wide vectors in registers, where libmvec takes them, only then. */
#ifndef OPYARD_DEVICES_CPU_MAP_LIBMVEC_H
#define OPYARD_DEVICES_CPU_MAP_LIBMVEC_H

#include "devices/cpu/loops.h"

#define HAS_LIBMVEC (SIMD_X86 && OPYARD_HAS_LIBMVEC)

/* Calls ROW(name, type, libm's name, the number of arguments, its macro in libmvec.inc). */
// clang-format off
#define LIBMVEC_FUNCTIONS(ROW)             \
  ROW(exp, double, exp, 1, CALL_EXP)       \
  ROW(sin, double, sin, 1, CALL_PERIODIC)  \
  ROW(cos, double, cos, 1, CALL_PERIODIC)  \
  ROW(tan, double, tan, 1, CALL_PERIODIC)  \
  ROW(tanh, double, tanh, 1, CALL_TANH)    \
  ROW(erf, double, erf, 1, CALL_PLAINLY)   \
  ROW(erfc, double, erfc, 1, CALL_ERFC)    \
  LIBMVEC_BOTH(ROW, expm1, 1, CALL_EXPM1)  \
  LIBMVEC_BOTH(ROW, log, 1, CALL_LOG)      \
  LIBMVEC_BOTH(ROW, log1p, 1, CALL_LOG1P)  \
  LIBMVEC_BOTH(ROW, asin, 1, CALL_ARC)     \
  LIBMVEC_BOTH(ROW, acos, 1, CALL_ARC)     \
  LIBMVEC_BOTH(ROW, atan, 1, CALL_PLAINLY) \
  LIBMVEC_BOTH(ROW, sinh, 1, CALL_SINH)    \
  LIBMVEC_BOTH(ROW, cosh, 1, CALL_COSH)    \
  LIBMVEC_BOTH(ROW, asinh, 1, CALL_ASINH)  \
  LIBMVEC_BOTH(ROW, acosh, 1, CALL_ACOSH)  \
  LIBMVEC_BOTH(ROW, atanh, 1, CALL_ATANH)  \
  LIBMVEC_BOTH(ROW, pow, 2, CALL_POW)      \
  LIBMVEC_BOTH(ROW, atan2, 2, CALL_ATAN2)
// clang-format on
#define LIBMVEC_BOTH(ROW, name, arguments, CALL) \
  ROW(name, float, name##f, arguments, CALL) ROW(name, double, name, arguments, CALL)

/* The loop of a row is the member of the same name and type, such as `log_float`. */
#define LIBMVEC_MEMBER(name, T, ...) void (*name##_##T)(const loop_run *run);
typedef struct libmvec_loops {
  LIBMVEC_FUNCTIONS(LIBMVEC_MEMBER)
} libmvec_loops;

extern const libmvec_loops libmvec_sse, libmvec_avx2, libmvec_avx512;

#endif
