#include "devices/cpu/reduce/reducers.h"

#include <math.h>

/* Rows ask for every other cache line so far ahead, since the processor foresees reads only within
 * a page. */
enum { FETCH_BYTES = 2048 };

/* `expression` combines `x` and `y`. A row is first reduced to the lanes of one vector, four
 * vectors at a time so that few steps wait for each other. Columns take a row from each quarter at
 * a time, which makes four long runs through memory. */
#define REDUCER_WITH(FUNCTION, name, T, identity, expression)                               \
  typedef T name##_element;                                                                 \
  static ALWAYS_INLINE T name(T x, T y) { return (T)(expression); }                         \
                                                                                            \
  static ALWAYS_INLINE T name##_four(const name##_element *at, int64_t step) {              \
    return name(name(at[0], at[step]), name(at[2 * step], at[3 * step]));                   \
  }                                                                                         \
                                                                                            \
  FUNCTION(name##_rows, (const void *input, void *results, int64_t count, int64_t length),  \
           (input, results, count, length)) {                                               \
    const int64_t lanes = 64 / sizeof(T);                                                   \
    const name##_element *row = input;                                                      \
    for (int64_t r = 0; r < count; r++, row += length) {                                    \
      T result = (identity), partial[64 / sizeof(T)];                                       \
      int64_t i = 0;                                                                        \
      if (length >= lanes) {                                                                \
        FOR_LANES(lanes) { partial[lane] = (identity); }                                    \
        for (; i + 4 * lanes <= length; i += 4 * lanes) {                                   \
          for (int k = 0; k < 4; k++) loop_fetch_ahead(row + i + k * lanes, FETCH_BYTES);   \
          FOR_LANES(lanes) {                                                                \
            partial[lane] = name(partial[lane], name##_four(row + i + lane, lanes));        \
          }                                                                                 \
        }                                                                                   \
        for (; i + lanes <= length; i += lanes) {                                           \
          FOR_LANES(lanes) { partial[lane] = name(partial[lane], row[i + lane]); }          \
        }                                                                                   \
        FOR_LANES(lanes / 4) { partial[lane] = name##_four(partial + lane, lanes / 4); }    \
        for (int j = 0; j < lanes / 4; j++) result = name(result, partial[j]);              \
      }                                                                                     \
      for (; i < length; i++) result = name(result, row[i]);                                \
      ((name##_element *)results)[r] = result;                                              \
    }                                                                                       \
  }                                                                                         \
                                                                                            \
  FUNCTION(name##_columns,                                                                  \
           (const void *input, void *results, int64_t count, int64_t width, int64_t stride, \
            bool resumes),                                                                  \
           (input, results, count, width, stride, resumes)) {                               \
    const name##_element *rows = input;                                                     \
    name##_element *totals = results;                                                       \
    for (int64_t j = 0; !resumes && j < width; j++) totals[j] = (identity);                 \
    int64_t quarter = count / 4;                                                            \
    for (int64_t r = 0; r < quarter; r++) {                                                 \
      SIMD_LOOP for (int64_t j = 0; j < width; j++) {                                       \
        totals[j] = name(totals[j], name##_four(rows + r * stride + j, quarter * stride));  \
      }                                                                                     \
    }                                                                                       \
    for (int64_t r = 4 * quarter; r < count; r++) {                                         \
      SIMD_LOOP for (int64_t j = 0; j < width; j++) {                                       \
        totals[j] = name(totals[j], rows[r * stride + j]);                                  \
      }                                                                                     \
    }                                                                                       \
  }

#define DEFINE_REDUCER(...) REDUCER_WITH(SIMD_FUNCTION, __VA_ARGS__)
#define DEFINE_RARE_REDUCER(...) REDUCER_WITH(SIMD_BASELINE_FUNCTION, __VA_ARGS__)

/* Integers are computed unsigned, so that overflow wraps. */
#define RING_REDUCERS(name, identity, expression)              \
  DEFINE_REDUCER(name##_double, double, identity, expression)  \
  DEFINE_REDUCER(name##_int32, uint32_t, identity, expression) \
  DEFINE_REDUCER(name##_int64, uint64_t, identity, expression)

DEFINE_REDUCER(sum_float, float, 0, x + y)
RING_REDUCERS(sum, 0, x + y)
RING_REDUCERS(product, 1, (x) * (y))
DEFINE_RARE_REDUCER(sum_complex64, float _Complex, 0, x + y)
DEFINE_RARE_REDUCER(sum_complex128, double _Complex, 0, x + y)
DEFINE_RARE_REDUCER(product_complex128, double _Complex, 1, (x) * (y))

/* A NaN wins: comparing passes one in `y`, and one in `x` sets every bit. GCC makes branches out of
 * a second condition, which it then cannot vectorize. */
#define FLOAT_EXTREMES(type, bits_type)                                            \
  static ALWAYS_INLINE type unless_nan_##type(type x, type choice) {               \
    union {                                                                        \
      type value;                                                                  \
      bits_type bits;                                                              \
    } result = {choice};                                                           \
    result.bits |= -(bits_type)(x != x);                                           \
    return result.value;                                                           \
  }                                                                                \
  DEFINE_REDUCER(max_##type, type, -INFINITY, unless_nan_##type(x, x > y ? x : y)) \
  DEFINE_REDUCER(loose_max_##type, type, -INFINITY, x > y ? x : y)                 \
  DEFINE_REDUCER(min_##type, type, INFINITY, unless_nan_##type(x, x < y ? x : y))

#define INTEGER_EXTREMES(type, lowest, highest)               \
  DEFINE_REDUCER(max_##type, type##_t, lowest, x > y ? x : y) \
  DEFINE_REDUCER(min_##type, type##_t, highest, x < y ? x : y)

FLOAT_EXTREMES(float, uint32_t)
FLOAT_EXTREMES(double, uint64_t)
INTEGER_EXTREMES(int8, INT8_MIN, INT8_MAX)
INTEGER_EXTREMES(uint8, 0, UINT8_MAX)
INTEGER_EXTREMES(int32, INT32_MIN, INT32_MAX)
INTEGER_EXTREMES(int64, INT64_MIN, INT64_MAX)
DEFINE_RARE_REDUCER(max_uint64, uint64_t, 0, x > y ? x : y)
DEFINE_RARE_REDUCER(min_uint64, uint64_t, UINT64_MAX, x < y ? x : y)

DEFINE_REDUCER(all, uint8_t, 1, (x != 0) & (y != 0))
DEFINE_REDUCER(any, uint8_t, 0, (x | y) != 0)

#define REDUCER(name) \
  { name##_rows, name##_columns }
#define WIDE_REDUCERS(name)                                                 \
  [TF_FLOAT] = REDUCER(name##_float), [TF_DOUBLE] = REDUCER(name##_double), \
  [TF_INT32] = REDUCER(name##_int32), [TF_INT64] = REDUCER(name##_int64)
#define ORDERED_REDUCERS(name)                                                               \
  WIDE_REDUCERS(name), [TF_INT8] = REDUCER(name##_int8), [TF_UINT8] = REDUCER(name##_uint8), \
                       [TF_UINT64] = REDUCER(name##_uint64)

const reducer sum_reducers[LOOP_DTYPES] = {
    WIDE_REDUCERS(sum), [TF_UINT64] = REDUCER(sum_int64), [TF_COMPLEX64] = REDUCER(sum_complex64),
    [TF_COMPLEX128] = REDUCER(sum_complex128)};
const reducer product_reducers[LOOP_DTYPES] = {[TF_DOUBLE] = REDUCER(product_double),
                                               [TF_INT32] = REDUCER(product_int32),
                                               [TF_INT64] = REDUCER(product_int64),
                                               [TF_UINT64] = REDUCER(product_int64),
                                               [TF_COMPLEX128] = REDUCER(product_complex128)};
const reducer max_reducers[LOOP_DTYPES] = {ORDERED_REDUCERS(max), [TF_BOOL] = REDUCER(any)};
const reducer min_reducers[LOOP_DTYPES] = {ORDERED_REDUCERS(min), [TF_BOOL] = REDUCER(all)};
const reducer loose_max_reducers[LOOP_DTYPES] = {
    [TF_FLOAT] = REDUCER(loose_max_float), [TF_DOUBLE] = REDUCER(loose_max_double)};
