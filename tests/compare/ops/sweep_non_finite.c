/* This sweep needs no formula for any op. It puts a NaN or an infinity at some places of an input,
 * and then large finite numbers at the same places. A result may be finite in the first call only
 * if the others bear it out:
 *
 *   for a NaN, the result must not depend on those places, as for SelectV2's other branch;
 *   for an infinity, it must be what ever larger numbers lead to, as 1 is for Tanh. */
#include <math.h>
#include <string.h>

#include "sweeps.h"

typedef struct planting {
  const char *device, *case_name;
  const subject *subject;
  const call *call;
  int input;
  int64_t first, step; /* the places */
} planting;

static outcome run_with(const planting *where, double value) {
  call request = *where->call;
  array *input = &request.inputs[where->input];
  array planted = array_new(input->dtype, input->shape);
  memcpy(planted.data, input->data, array_bytes(input));
  for (int64_t i = where->first, count = shape_count(input->shape); i < count; i += where->step)
    array_set_real(&planted, i, value);
  *input = planted;
  return evaluate_on(where->device, &request);
}

/* `near` and `far` are the results for the two numbers that stand in for `planted`. */
static bool is_borne_out(const char *op, double planted, double result, double near, double far,
                         double epsilon) {
  if (result == far && (result == near || isinf(planted))) return true;
  if (isnan(planted)) return false;
  /* In IEEE 754, -inf has fractional powers, though no finite negative number has. */
  if (isnan(far)) return strcmp(op, "Pow") == 0 && result == 0;
  return isfinite(far) && fabs(result - far) <= fabs(far - near) / 4 + 4 * epsilon * fabs(far);
}

static long check(const planting *where, double planted, const outcome *near, const outcome *far) {
  const char *op = where->call->op;
  if (where->subject->skips & (isnan(planted) ? NAN_SWEEP : INFINITY_SWEEP)) return 0;
  outcome got = run_with(where, planted);
  for (int k = 0; got.code == TF_OK && k < got.output_count; k++) {
    const array *output = &got.outputs[k];
    if (types[output->dtype].kind != REAL || !shape_equals(output->shape, near->outputs[k].shape) ||
        !shape_equals(output->shape, far->outputs[k].shape))
      continue;
    for (int64_t i = 0, count = shape_count(output->shape); i < count; i++) {
      double result = array_real(output, i);
      if (!isfinite(result)) continue;
      double a = array_real(&near->outputs[k], i), b = array_real(&far->outputs[k], i);
      if (is_borne_out(op, planted, result, a, b, types[output->dtype].epsilon)) continue;
      printf(
          "FAILED %s: with %g in input %d at %ld + %ld n, element %ld of output %d is %g; "
          "finite numbers there give %g and %g\n",
          where->case_name, planted, where->input, (long)where->first, (long)where->step, (long)i,
          k, result, a, b);
      print_call(where->call, 16);
      return 1;
    }
  }
  return 0;
}

static long plant(const planting *where) {
  bool is_half = where->call->inputs[where->input].dtype == TF_HALF;
  double large = is_half ? 64 : 0x1p20, huge = is_half ? 0x1p15 : 0x1p50;
  outcome up[] = {run_with(where, large), run_with(where, huge)};
  outcome down[] = {run_with(where, -large), run_with(where, -huge)};
  if (up[0].code != TF_OK || up[1].code != TF_OK || down[0].code != TF_OK || down[1].code != TF_OK)
    return 0;
  return check(where, NAN, &up[1], &down[1]) || check(where, INFINITY, &up[0], &up[1]) ||
         check(where, -INFINITY, &down[0], &down[1]);
}

/* Its inputs set its result's length, so large numbers cannot stand in. It must refuse. */
static long check_range(const planting *where) {
  static const double planted[] = {NAN, INFINITY, -INFINITY};
  for (int i = 0; i < COUNT(planted); i++) {
    outcome got = run_with(where, planted[i]);
    if (got.code != TF_OK || shape_count(got.outputs[0].shape) == 0) continue;
    printf("FAILED %s: input %d is %g, but there is a range\n", where->case_name, where->input,
           planted[i]);
    return 1;
  }
  return 0;
}

static bool holds_reals(const array *input) {
  return types[input->dtype].kind == REAL && shape_count(input->shape) > 0;
}

long sweep_non_finite(const char *device, const subject *op, draft *d, const char *case_name) {
  if ((op->skips & NON_FINITE_SWEEP) == NON_FINITE_SWEEP) return 0;
  bool is_range = strcmp(op->op, "Range") == 0;
  /* Few values, none near 0 or 1 without being so, make every limit a clear one. */
  for (int k = 0; k < d->call.input_count && !is_range; k++) {
    const array *input = &d->call.inputs[k];
    if (d->roles[k] != DATA) continue;
    for (int64_t i = holds_reals(input) ? shape_count(input->shape) : 0; i-- > 0;)
      array_set_real(input, i, pick(-4, 4) / 2.0);
  }
  long failures = 0;
  for (int k = 0; k < d->call.input_count; k++) {
    if (d->roles[k] != DATA || !holds_reals(&d->call.inputs[k])) continue;
    int64_t count = shape_count(d->call.inputs[k].shape);
    planting where = {device,   case_name, op,
                      &d->call, k,         .step = ONE_OF(int64_t, 1, 7, count, count)};
    /* The last element lies in a vector's tail. */
    if (where.step == count) where.first = chance(40) ? count - 1 : pick(0, count - 1);
    failures += is_range ? check_range(&where) : plant(&where);
  }
  return failures;
}
