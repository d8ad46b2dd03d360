#include "devices/cpu/map/vector_math.h"

#include <math.h>

#include "core/mem.h"
#include "devices/cpu/map/libmvec.h"

#if HAS_LIBMVEC

static const libmvec_loops *const widths[] = {&libmvec_sse, &libmvec_avx2, &libmvec_avx512};

#define DEFINE_ROW(name, T, ...) \
  void vector_##name##_##T(loop_run *run) { widths[simd_in_use]->name##_##T(run); }

#else

#define PLAIN_FUNCTION(name, parameters, arguments) void name parameters
/* libm goes wrong on denormals when they count as zero. */
#define FLUSHED(value) ((value) == 0 ? 0 * (value) : (value))

#define DEFINE_1(name, T, function) LOOP_OF_ONE(PLAIN_FUNCTION, name, T, T, function(FLUSHED(x)))
#define DEFINE_2(name, T, function) \
  LOOP_OF_TWO(PLAIN_FUNCTION, name, T, T, function(FLUSHED(x), FLUSHED(y)))
#define DEFINE_ROW(name, T, function, arguments, CALL) \
  DEFINE_##arguments(vector_##name##_##T, T, function)

#endif

LIBMVEC_FUNCTIONS(DEFINE_ROW)

LOOP_OF_ONE(SIMD_FUNCTION, negate, double, double, -x)
LOOP_OF_ONE(SIMD_FUNCTION, invert_one_more, double, double, 1 / (1 + x))

void vector_sigmoid_double(loop_run *run) {
  enum { TILE = LOOP_TILE_BYTES / sizeof(double) };
  for (int64_t done = 0; done < run->count; done += TILE) {
    double *results = (double *)run->output + done;
    int64_t count = loop_min(TILE, run->count - done);
    loop_apply(negate, (const double *)run->inputs[0] + done, results, count);
    loop_apply(vector_exp_double, results, results, count);
    loop_apply(invert_one_more, results, results, count);
  }
}

/* A tile's parts are laid apart, for the functions of real numbers. The result for a real number is
 * real, even if it is infinite. */
#define DEFINE_COMPLEX_EXP(T)                                                \
  void vector_complex_exp_##T(loop_run *run) {                               \
    typedef T part;                                                          \
    enum { TILE = LOOP_TILE_BYTES / sizeof(part) };                          \
    _Alignas(MEM_ALIGNMENT) part sizes[TILE], cosines[TILE], sines[TILE];    \
    for (int64_t done = 0; done < run->count; done += TILE) {                \
      const part *xs = (const part *)run->inputs[0] + 2 * done;              \
      part *results = (part *)run->output + 2 * done;                        \
      int64_t count = loop_min(TILE, run->count - done);                     \
      for (int64_t i = 0; i < count; i++) {                                  \
        sizes[i] = xs[2 * i];                                                \
        sines[i] = xs[2 * i + 1];                                            \
      }                                                                      \
      loop_apply(vector_exp_##T, sizes, sizes, count);                       \
      loop_apply(vector_cos_##T, sines, cosines, count);                     \
      loop_apply(vector_sin_##T, sines, sines, count);                       \
      for (int64_t i = 0; i < count; i++) {                                  \
        results[2 * i] = sizes[i] * cosines[i];                              \
        results[2 * i + 1] = sines[i] == 0 ? sines[i] : sizes[i] * sines[i]; \
      }                                                                      \
    }                                                                        \
  }

DEFINE_COMPLEX_EXP(float)
DEFINE_COMPLEX_EXP(double)
