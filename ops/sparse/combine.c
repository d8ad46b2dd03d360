#include "ops/sparse/combine.h"

#include <math.h>

#include "ops/host.h"
#include "ops/sparse/number.h"

TF_Code combination_rule(const rule_inputs *inputs, const char *rows_name, shape_buffer *out,
                         TF_Status *status) {
  int64_t count = SHAPE_UNKNOWN;
  rule_int rows = {0};
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(rule_shape(inputs, 0), 1, "data", status));
  STATUS_RETURN_IF_ERROR(rows_vector_rule(rule_shape(inputs, 1), &count, "indices", status));
  STATUS_RETURN_IF_ERROR(rows_vector_rule(rule_shape(inputs, 2), &count, "segment_ids", status));
  if (inputs->count > 3)
    STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 3, 0, rows_name, &rows, status));
  if (rows.value < 0)
    return status_invalid(status, "%s is %lld, but may not be negative", rows_name,
                          (long long)rows.value);
  shape_buffer_set(out, rule_shape(inputs, 0));
  out->dims[0] = rows.known ? rows.value : SHAPE_UNKNOWN;
  return TF_OK;
}

double combiner_divisor(combiner how, int64_t terms) {
  return how == COMBINE_SUM || terms == 0 ? 1
         : how == COMBINE_MEAN            ? (double)terms
                                          : sqrt((double)terms);
}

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
        if (self->weights) x = wide_apply(WIDE_MULTIPLY, dtype, wide_at(self->weights, term), x);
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
    double divisor = combiner_divisor(self->combiner, self->starts[row + 1] - self->starts[row]);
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
