#include "ops/sparse/combine.h"

#include <math.h>

#include "ops/host.h"
#include "ops/sparse/number.h"

/* Terms are added in order up to this many, whose rows then stay in the cache while one strip of
 * columns after another is done. A longer sum is split in halves, so that it does not drift. */
enum { MOST_IN_ORDER = 64 };

/* A strip's sums stay in registers. */
enum { VECTOR_BYTES = 16, STRIP_VECTORS = 8 };

#define NUMBER float
#define NAME(name) name##_floats
#include "ops/sparse/combine.inc"

#define NUMBER double
#define NAME(name) name##_doubles
#include "ops/sparse/combine.inc"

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
