#include "devices/cpu/reduce/long_product.h"

#include <math.h>

static const long_product one = {1, 0};

/* A zero, an infinity and a NaN have no remainder. */
static ALWAYS_INLINE long_product times(long_product x, long_product y) {
  double plain = x.high * y.high, cross = x.high * y.low + x.low * y.high;
  double high = fma(x.high, y.high, cross), low = fma(x.high, y.high, -high) + cross;
  bool has_remainder = (plain != 0) & (fabs(plain) < INFINITY);
  return (long_product){has_remainder ? high : plain, has_remainder ? low : 0};
}

SIMD_FUNCTION(multiply_columns,
              (const void *input, void *results, int64_t count, int64_t width, int64_t stride,
               bool resumes),
              (input, results, count, width, stride, resumes)) {
  const long_product *row = input;
  long_product *totals = results;
  for (int64_t j = 0; !resumes && j < width; j++) totals[j] = one;
  for (int64_t r = 0; r < count; r++) {
    SIMD_LOOP for (int64_t j = 0; j < width; j++) totals[j] = times(totals[j], row[r * stride + j]);
  }
}

/* A long row is first taken as columns, whose steps do not wait for each other. */
SIMD_FUNCTION(multiply_rows, (const void *input, void *results, int64_t count, int64_t length),
              (input, results, count, length)) {
  enum { LANES = 16 };
  const long_product *row = input;
  for (int64_t r = 0; r < count; r++, row += length) {
    long_product total = one, partial[LANES];
    int64_t whole = length / LANES;
    if (whole > 0) {
      multiply_columns(row, partial, whole, LANES, LANES, false);
      for (int j = 0; j < LANES; j++) total = times(total, partial[j]);
    }
    for (int64_t i = whole * LANES; i < length; i++) total = times(total, row[i]);
    ((long_product *)results)[r] = total;
  }
}

static void from_double(loop_run *run) {
  const double *from = run->inputs[0];
  long_product *to = run->output;
  for (int64_t i = 0; i < run->count; i++) to[i] = (long_product){from[i], 0};
}

static void to_double(loop_run *run) {
  const long_product *from = run->inputs[0];
  double *to = run->output;
  for (int64_t i = 0; i < run->count; i++) to[i] = from[i].high;
}

const reducer long_product_reducer = {multiply_rows, multiply_columns};
const cast long_product_from_double = {{from_double}, 1, sizeof(double), sizeof(long_product), 0};
const cast long_product_to_double = {{to_double}, 1, sizeof(long_product), sizeof(double), 0};
