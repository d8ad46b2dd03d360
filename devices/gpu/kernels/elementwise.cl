/* Functions of one element of each operand. `z` may be an operand too. */

/* Numbers: float double int32 int64 */

/* What a dtype would keep of a value. */
FUNCTION number rounded(int dtype, number value) {
#ifdef NUMBER_float
  if (dtype != GPU_FLOAT) return widen(dtype, narrow(dtype, value));
#endif
  return value;
}

#define LONG_FUNCTION FUNCTION
#define OPAQUE
#include "ops/elementwise/functions.inc"
#include "ops/elementwise/numbering.inc"

/* Each row of ops/elementwise/ becomes a case of a switch. The heavy formulas have a kernel of
 * their own, so that the others do not pay for their registers. The host chooses the kernel from
 * the same row, so it never asks for a case that is left out. */

#define MAY_BE_UNUSED __attribute__((unused))

#define NONE
#define PAIR(result)
#define HEAVY(formula)                        \
  {                                           \
    MAY_BE_UNUSED const bool is_heavy = true; \
    formula                                   \
  }
#define EXPRESSION(result) \
  if (is_heavy == wants_heavy) return (number)(result);
#define TEST EXPRESSION
#define ROUNDING EXPRESSION
#define CHECKED(fault, why, result) HEAVY(*is_fault = (fault); EXPRESSION(result))
#define WRAPPING(result)                                              \
  {                                                                   \
    MAY_BE_UNUSED wrapping x = (wrapping)first, y = (wrapping)second; \
    EXPRESSION(result)                                                \
  }
#define CALL(function, argument) v = function(argument);
#define STEPS(calls, result) \
  {                          \
    number v;                \
    calls EXPRESSION(result) \
  }

/* clang-format off */
#if NUMBER_IS_REAL
#define ELEMENTWISE(name, kind, real, integer, pair, cost) case MAP_##name: real break;
#else
#define ELEMENTWISE(name, kind, real, integer, pair, cost) case MAP_##name: integer break;
#endif
/* clang-format on */

/* What a formula can read. */
#define OPERANDS                                                             \
  const bool is_heavy = false;                                               \
  MAY_BE_UNUSED const int dtype = (int)formula.x_dtype;                      \
  MAY_BE_UNUSED const int width =                                            \
      dtype == GPU_INT8 || dtype == GPU_UINT8 ? 8 : 8 * (int)sizeof(number); \
  MAY_BE_UNUSED const number x = first, y = second, alpha = number_of_bits(formula.parameter)

FUNCTION number of_one(gpu_formula formula, bool wants_heavy, number first) {
  const number second = 0;
  OPERANDS;
  switch ((int)formula.op) {
#define LIBRARY(function) EXPRESSION(function(x))
#include "ops/elementwise/unary.inc"
#undef LIBRARY
  }
  return 0;
}

FUNCTION number of_two(gpu_formula formula, bool wants_heavy, number first, number second,
                       bool *is_fault) {
  OPERANDS;
  switch ((int)formula.op) {
#define LIBRARY(function) EXPRESSION(function(x, y))
#include "ops/elementwise/binary.inc"
#undef LIBRARY
  }
  return wants_heavy ? of_one(formula, true, first) : 0;
}

KERNEL map_one(output z, input x, ARGS gpu_flat_args args) {
  if (batch_index(0) >= args.count) return;
  gpu_index at[GPU_BATCH];
  number xs[GPU_BATCH];
  FOR_BATCH(k) at[k] = batch_index_below(k, args.count);
  load_batch(xs, x, args.formula.x_dtype, at);
  FOR_BATCH(k) {
    if (batch_index(k) < args.count)
      store(z, args.formula.z_dtype, at[k], of_one(args.formula, false, xs[k]));
  }
}

FUNCTION void map_batch(output z, input x, input y, gpu_formula formula, gpu_index count,
                        gpu_index z_start, const gpu_index *x_at, const gpu_index *y_at) {
  number xs[GPU_BATCH], ys[GPU_BATCH];
  load_batch(xs, x, formula.x_dtype, x_at);
  load_batch(ys, y, formula.y_dtype, y_at);
  bool unchecked;
  FOR_BATCH(k) {
    if (batch_index(k) < count)
      store(z, formula.z_dtype, z_start + batch_index(k),
            of_two(formula, false, xs[k], ys[k], &unchecked));
  }
}

KERNEL map_two(output z, input x, input y, ARGS gpu_flat_args args) {
  if (batch_index(0) >= args.count) return;
  gpu_index x_at[GPU_BATCH], y_at[GPU_BATCH];
  FOR_BATCH(k) {
    x_at[k] = batch_index_below(k, args.count) & args.x_mask;
    y_at[k] = batch_index_below(k, args.count) & args.y_mask;
  }
  map_batch(z, x, y, args.formula, args.count, 0, x_at, y_at);
}

/* The walk goes through `z` in order. */
KERNEL map_broadcast(output z, input x, input y, ARGS gpu_broadcast_args args) {
  if (batch_index(0) >= args.walk.count) return;
  gpu_index x_at[GPU_BATCH], y_at[GPU_BATCH];
  FOR_BATCH(k) {
    place at = locate(&args.walk, batch_index_below(k, args.walk.count));
    x_at[k] = at.in[1];
    y_at[k] = at.in[2];
  }
  map_batch(z, x, y, args.formula, args.walk.count, args.walk.starts[0], x_at, y_at);
}

/* A function of one operand is given it twice. Only a CHECKED formula needs `faults`. */
KERNEL map_heavy(output z, input x, input y, output faults, ARGS gpu_broadcast_args args) {
  if (ITEM_INDEX >= args.walk.count) return;
  place at = locate(&args.walk, ITEM_INDEX);
  int dtype = args.formula.x_dtype;
  bool is_fault = false;
  store(z, args.formula.z_dtype, at.in[0],
        of_two(args.formula, true, load(x, dtype, at.in[1]), load(y, dtype, at.in[2]), &is_fault));
  if (is_fault) report_fault(faults, args.check, 0, 0);
}

KERNEL add_terms(output z, input x0, input x1, input x2, input x3, input x4, input x5, input x6,
                 input x7, ARGS gpu_terms_args args) {
  if (ITEM_INDEX >= args.count) return;
  input terms[GPU_MAX_TERMS] = {x0, x1, x2, x3, x4, x5, x6, x7};
  number sum = load(x0, args.first_dtype, ITEM_INDEX);
#pragma unroll
  for (int n = 1; n < GPU_MAX_TERMS; n++)
    if (n < args.terms) sum = plus(sum, load(terms[n], args.dtype, ITEM_INDEX));
  store(z, args.sum_dtype, ITEM_INDEX, sum);
}

KERNEL count_up(output z, ARGS gpu_range_args args) {
  if (ITEM_INDEX >= args.count) return;
  number steps = rounded(args.dtype, (number)ITEM_INDEX);
  number distance = rounded(args.dtype, times(steps, number_of_bits(args.delta)));
  store(z, args.dtype, ITEM_INDEX, plus(number_of_bits(args.start), distance));
}

#if NUMBER_IS_REAL
/* A NaN is left alone, since it could become an infinity. */
FUNCTION number without_low_bits(number value, int count) {
  union {
    gpu_uint64 bits;
    number value;
  } both = {0};
  both.value = value;
  both.bits &= ~(gpu_uint64)0 << count;
  return value != value ? value : both.value;
}

/* As on the CPU, a NaN or a value out of range gives the lowest int64, or else the lowest int32. */
FUNCTION gpu_index integer_of(number value, int dtype) {
  number limit = dtype == GPU_INT64 ? 9223372036854775808.0F : 2147483648.0F;
  return (gpu_index)(fabs(value) < limit ? value : -limit);
}
#else
#define without_low_bits(value, count) (value)
#define integer_of(value, dtype) (value)
#endif

FUNCTION void store_as(output z, int dtype, gpu_index at, number value) {
  if (dtype == GPU_FLOAT) WRITE(float, z, at, value);
#if HAS_DOUBLE
  else if (dtype == GPU_DOUBLE)
    WRITE(double, z, at, value);
#endif
  else if (dtype == GPU_HALF || dtype == GPU_BFLOAT16)
    WRITE(unsigned short, z, at, narrow(dtype, (float)value));
  else
    store_integer(z, dtype, at, dtype == GPU_BOOL ? value != 0 : integer_of(value, dtype));
}

KERNEL convert_elements(output z, input x, ARGS gpu_flat_args args) {
  if (batch_index(0) >= args.count) return;
  gpu_index at[GPU_BATCH];
  number xs[GPU_BATCH];
  FOR_BATCH(k) at[k] = batch_index_below(k, args.count);
  load_batch(xs, x, args.formula.x_dtype, at);
  FOR_BATCH(k) {
    if (batch_index(k) < args.count)
      store_as(z, args.formula.z_dtype, at[k], without_low_bits(xs[k], args.formula.parameter));
  }
}
