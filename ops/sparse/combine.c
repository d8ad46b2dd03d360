#include "ops/sparse/combine.h"

#include <math.h>

#include "ops/host.h"
#include "ops/sparse/number.h"

/* Terms are added up this many at a time, which keeps their rows in the cache while one strip of
 * columns after another is done, and keeps a long sum from drifting. */
enum { CHUNK_TERMS = 128, VECTOR_BYTES = 16, STRIP_VECTORS = 8 };

/* Defines a function that adds terms to a strip of `count` values of type V, at `column`. The
 * strip's sums stay in registers. */
#define DEFINE_STRIP(name, T, V, count)                                                           \
  static ALWAYS_INLINE void name(const combination *self, int64_t begin, int64_t end,             \
                                 int64_t column, T *out, bool is_weighted) {                      \
    V sums[count] = {0};                                                                          \
    for (int64_t term = begin; term < end; term++) {                                              \
      const V *row =                                                                              \
          (const V *)((const T *)self->matrix + self->picks[term] * self->width + column);        \
      T weight = is_weighted ? ((const T *)self->weights)[term] : 1;                              \
      _Pragma("GCC unroll 8") for (int i = 0; i < (count); i++) sums[i] += weight * row[i];       \
    }                                                                                             \
    _Pragma("GCC unroll 8") for (int i = 0; i < (count); i++)((V *)(out + column))[i] += sums[i]; \
  }

#define DEFINE_COMBINE(name, T)                                                              \
  typedef T name##_vector __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias)); \
  DEFINE_STRIP(name##_wide, T, name##_vector, STRIP_VECTORS)                                 \
  DEFINE_STRIP(name##_middle, T, name##_vector, STRIP_VECTORS / 2)                           \
  DEFINE_STRIP(name##_narrow, T, name##_vector, 1)                                           \
  DEFINE_STRIP(name##_single, T, T, 1)                                                       \
  static ALWAYS_INLINE void name##_add(const combination *self, int64_t begin, int64_t end,  \
                                       T *out, bool is_weighted) {                           \
    const int64_t lanes = VECTOR_BYTES / sizeof(T), wide = lanes * STRIP_VECTORS;            \
    int64_t at = 0;                                                                          \
    for (; self->width - at >= wide; at += wide)                                             \
      name##_wide(self, begin, end, at, out, is_weighted);                                   \
    for (; self->width - at >= wide / 2; at += wide / 2)                                     \
      name##_middle(self, begin, end, at, out, is_weighted);                                 \
    for (; self->width - at >= lanes; at += lanes)                                           \
      name##_narrow(self, begin, end, at, out, is_weighted);                                 \
    for (; at < self->width; at++) name##_single(self, begin, end, at, out, is_weighted);    \
  }                                                                                          \
  static void name(const combination *self, int64_t row, double divisor) {                   \
    T *out = (T *)tensor_data(self->output) + row * self->width;                             \
    memset(out, 0, self->width * sizeof(T));                                                 \
    for (int64_t begin = self->starts[row], last = self->starts[row + 1]; begin < last;      \
         begin += CHUNK_TERMS) {                                                             \
      int64_t end = last - begin > CHUNK_TERMS ? begin + CHUNK_TERMS : last;                 \
      if (self->weights)                                                                     \
        name##_add(self, begin, end, out, true);                                             \
      else                                                                                   \
        name##_add(self, begin, end, out, false);                                            \
    }                                                                                        \
    if (divisor == 1) return;                                                                \
    int64_t at = 0;                                                                          \
    for (int64_t lanes = VECTOR_BYTES / sizeof(T); self->width - at >= lanes; at += lanes)   \
      *(name##_vector *)(out + at) /= (T)divisor;                                            \
    for (; at < self->width; at++) out[at] /= (T)divisor;                                    \
  }

DEFINE_COMBINE(combine_floats, float)
DEFINE_COMBINE(combine_doubles, double)

static void combine_others(const combination *self, int64_t row, double divisor) {
  enum { STRIP = 32 };
  TF_DataType dtype = self->output->dtype;
  for (int64_t column = 0; column < self->width; column += STRIP) {
    int64_t count = self->width - column < STRIP ? self->width - column : STRIP;
    wide_number sums[STRIP] = {0};
    for (int64_t term = self->starts[row]; term < self->starts[row + 1]; term++) {
      for (int64_t i = 0; i < count; i++) {
        wide_number x =
            wide_load(dtype, self->matrix, self->picks[term] * self->width + column + i);
        if (self->conjugates_matrix) x.imaginary = -x.imaginary;
        if (self->weights)
          x = wide_apply(WIDE_MULTIPLY, dtype, wide_load(dtype, self->weights, term), x);
        sums[i] = wide_apply(WIDE_ADD, dtype, sums[i], x);
      }
    }
    for (int64_t i = 0; i < count; i++) {
      sums[i].real /= divisor;
      wide_set(self->output, row * self->width + column + i, sums[i]);
    }
  }
}

static void combine_rows(void *job, int64_t begin, int64_t end) {
  const combination *self = job;
  for (int64_t row = begin; row < end; row++) {
    double terms = (double)(self->starts[row + 1] - self->starts[row]);
    double divisor = self->combiner == COMBINE_SUM || terms == 0 ? 1
                     : self->combiner == COMBINE_MEAN            ? terms
                                                                 : sqrt(terms);
    if (self->output->dtype == TF_FLOAT)
      combine_floats(self, row, divisor);
    else if (self->output->dtype == TF_DOUBLE)
      combine_doubles(self, row, divisor);
    else
      combine_others(self, row, divisor);
  }
}

void combination_run(TF_OpKernelContext *context, combination *self) {
  int64_t rows = self->output->count / self->width, work;
  int64_t term_work = 2 * self->width * (int64_t)dtype_size(self->output->dtype) + CACHE_LINE;
  if (__builtin_mul_overflow(self->starts[rows] / rows + 1, term_work, &work)) work = INT64_MAX;
  kernel_parallel_for(context, rows, work, combine_rows, self);
}
