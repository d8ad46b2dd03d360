/* Functions of one element of each operand. `z` may be an operand too. */

/* Numbers: float double int32 int64 */

/* What a dtype would keep of a value. */
FUNCTION number rounded(int dtype, number value) {
#ifdef NUMBER_float
  if (dtype != GPU_FLOAT) return widen(dtype, narrow(dtype, value));
#endif
  return value;
}

#define OPAQUE
#include "ops/elementwise/functions.inc"
#include "ops/elementwise/numbering.inc"

/* Each row of ops/elementwise/ becomes a case of a switch. The heavy formulas have a kernel of
 * their own, so that the others do not pay for their registers. The host chooses the kernel from
 * the same row, so it never asks for a case that is left out. */

#define MAY_BE_UNUSED __attribute__((unused))

#define NONE
#define HEAVY(formula)          \
  {                             \
    const bool is_heavy = true; \
    formula                     \
  }
#define EXPRESSION(result) \
  if (is_heavy == wants_heavy) return (number)(result);
#define TEST EXPRESSION
#define ROUNDING EXPRESSION
#define CHECKED(fault, why, result) EXPRESSION(result)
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
#define ELEMENTWISE(name, definition, real, integer, cost) case MAP_##name: real break;
#else
#define ELEMENTWISE(name, definition, real, integer, cost) case MAP_##name: integer break;
#endif
/* clang-format on */

/* What a formula can read. */
#define OPERANDS                                        \
  const bool is_heavy = false;                          \
  MAY_BE_UNUSED const int dtype = (int)formula.x_dtype; \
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

FUNCTION number of_two(gpu_formula formula, bool wants_heavy, number first, number second) {
  OPERANDS;
  switch ((int)formula.op) {
#define LIBRARY(function) EXPRESSION(function(x, y))
#include "ops/elementwise/binary.inc"
#undef LIBRARY
  }
  return wants_heavy ? of_one(formula, true, first) : 0;
}

KERNEL map_one(output z, input x, FORM gpu_flat_form form) {
  if (batch_index(0) >= form.count) return;
  gpu_index at[GPU_BATCH];
  number xs[GPU_BATCH];
  FOR_BATCH(k) at[k] = batch_index_below(k, form.count);
  load_batch(xs, x, form.formula.x_dtype, at);
  FOR_BATCH(k) {
    if (batch_index(k) < form.count)
      store(z, form.formula.z_dtype, at[k], of_one(form.formula, false, xs[k]));
  }
}

FUNCTION void map_batch(output z, input x, input y, gpu_formula formula, gpu_index count,
                        gpu_index z_start, const gpu_index *x_at, const gpu_index *y_at) {
  number xs[GPU_BATCH], ys[GPU_BATCH];
  load_batch(xs, x, formula.x_dtype, x_at);
  load_batch(ys, y, formula.y_dtype, y_at);
  FOR_BATCH(k) {
    if (batch_index(k) < count)
      store(z, formula.z_dtype, z_start + batch_index(k), of_two(formula, false, xs[k], ys[k]));
  }
}

KERNEL map_two(output z, input x, input y, FORM gpu_flat_form form) {
  if (batch_index(0) >= form.count) return;
  gpu_index x_at[GPU_BATCH], y_at[GPU_BATCH];
  FOR_BATCH(k) {
    x_at[k] = batch_index_below(k, form.count) & form.x_mask;
    y_at[k] = batch_index_below(k, form.count) & form.y_mask;
  }
  map_batch(z, x, y, form.formula, form.count, 0, x_at, y_at);
}

/* The walk goes through `z` in order. */
KERNEL map_broadcast(output z, input x, input y, FORM gpu_broadcast_form form) {
  if (batch_index(0) >= form.walk.count) return;
  gpu_index x_at[GPU_BATCH], y_at[GPU_BATCH];
  FOR_BATCH(k) {
    place at = locate(&form.walk, batch_index_below(k, form.walk.count));
    x_at[k] = at.in[1];
    y_at[k] = at.in[2];
  }
  map_batch(z, x, y, form.formula, form.walk.count, form.walk.starts[0], x_at, y_at);
}

/* A function of one operand is given it twice. */
KERNEL map_heavy(output z, input x, input y, FORM gpu_broadcast_form form) {
  if (ITEM_INDEX >= form.walk.count) return;
  place at = locate(&form.walk, ITEM_INDEX);
  int dtype = form.formula.x_dtype;
  store(z, form.formula.z_dtype, at.in[0],
        of_two(form.formula, true, load(x, dtype, at.in[1]), load(y, dtype, at.in[2])));
}

KERNEL add_terms(output z, input x0, input x1, input x2, input x3, input x4, input x5, input x6,
                 input x7, FORM gpu_terms_form form) {
  if (ITEM_INDEX >= form.count) return;
  input terms[GPU_MAX_TERMS] = {x0, x1, x2, x3, x4, x5, x6, x7};
  number sum = load(x0, form.first_dtype, ITEM_INDEX);
#pragma unroll
  for (int n = 1; n < GPU_MAX_TERMS; n++)
    if (n < form.terms) sum = plus(sum, load(terms[n], form.dtype, ITEM_INDEX));
  store(z, form.sum_dtype, ITEM_INDEX, sum);
}

KERNEL count_up(output z, FORM gpu_range_form form) {
  if (ITEM_INDEX >= form.count) return;
  number steps = rounded(form.dtype, (number)ITEM_INDEX);
  number distance = rounded(form.dtype, times(steps, number_of_bits(form.delta)));
  store(z, form.dtype, ITEM_INDEX, plus(number_of_bits(form.start), distance));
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

KERNEL convert_elements(output z, input x, FORM gpu_flat_form form) {
  if (batch_index(0) >= form.count) return;
  gpu_index at[GPU_BATCH];
  number xs[GPU_BATCH];
  FOR_BATCH(k) at[k] = batch_index_below(k, form.count);
  load_batch(xs, x, form.formula.x_dtype, at);
  FOR_BATCH(k) {
    if (batch_index(k) < form.count)
      store_as(z, form.formula.z_dtype, at[k], without_low_bits(xs[k], form.formula.parameter));
  }
}
