/* Makes the rows of unary.inc and binary.inc into ops. */
#include "ops/elementwise/map.h"

#include "core/half.h"
#include "ops/broadcast.h"
#include "ops/family.h"

float map_alpha(const TF_OpKernelConstruction *construction) {
  if (!op_def_find_attr(construction->plan->def, intern_existing("alpha"))) return 0;
  TF_DataType dtype = construction->plan->inputs[0].dtype;
  float alpha = attr_as_float(kernel_attr(construction, "alpha"));
  return dtype_is_half(dtype) ? half_widen(dtype, half_narrow(dtype, alpha)) : alpha;
}

static TF_Code broadcast_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape result;
  TF_Code code =
      broadcast_shapes(rule_shape(inputs, 0), rule_shape(inputs, 1), out->dims, &result, status);
  out->rank = result.rank;
  return code;
}

SHAPE_FUNCTION(infer_broadcast, broadcast_rule)

/* Where shapes that do not broadcast are no error, they give a scalar. */
static TF_Code lenient_broadcast_rule(const rule_inputs *inputs, shape_buffer *out,
                                      TF_Status *status) {
  shape a = rule_shape(inputs, 0), b = rule_shape(inputs, 1);
  for (int i = (a.rank < b.rank ? a.rank : b.rank) - 1; i >= 0; i--) {
    int64_t x = broadcast_dim_from_end(a, i), y = broadcast_dim_from_end(b, i);
    if ((x == y && x != SHAPE_UNKNOWN) || x == 1 || y == 1) continue;
    out->rank = x == SHAPE_UNKNOWN || y == SHAPE_UNKNOWN ? SHAPE_UNKNOWN : 0;
    return TF_OK;
  }
  return broadcast_rule(inputs, out, status);
}

static void infer_equality(TF_ShapeInferenceContext *context, TF_Status *status) {
  bool is_strict;
  if (rule_attr_bool(&context->attrs, "incompatible_shape_error", &is_strict, status) == TF_OK)
    rule_infer(context, is_strict ? broadcast_rule : lenient_broadcast_rule, status);
}

void map_handle_mismatch(TF_OpKernelContext *context) {
  const plan *self = context->plan;
  const attr_value *is_strict = attr_set_lookup(&self->attrs, "incompatible_shape_error");
  if (self->def->shape_fn != infer_equality || !is_strict || is_strict->bits) {
    kernel_output_by_rule(context, broadcast_rule);
    return;
  }
  const elementwise_op *op = self->code.data;
  TF_Tensor *answer = kernel_allocate_output(context, 0, (shape){0, NULL});
  if (answer) kernel_fill(context, answer, &(bool){op->function == MAP_NotEqual});
}

/* The kinds of row. */

#define KIND(function, more_traits) \
  .shape_fn = (function), .traits = OP_IS_ELEMENTWISE | (more_traits)
#define UNARY KIND(rule_infer_unchanged, 0)
#define UNARY_FOR_SHAPES KIND(rule_infer_unchanged, OP_COMPUTES_SHAPES)
#define BINARY KIND(infer_broadcast, 0)
#define BINARY_FOR_SHAPES KIND(infer_broadcast, OP_COMPUTES_SHAPES)
#define EQUALITY KIND(infer_equality, OP_COMPUTES_SHAPES)

/* Formulas, as a map_formula's members. */

#define NONE .exists = false
#define EXPRESSION(result) .exists = true
#define TEST EXPRESSION
#define WRAPPING EXPRESSION
#define ROUNDING EXPRESSION
#define LIBRARY EXPRESSION
#define STEPS(calls, result) .exists = true
#define CHECKED(fault, why, result) .exists = true, .failure = (why)
#define HEAVY(formula) formula, .is_heavy = true

#define DIVISION_BY_ZERO "integer division by zero"

#define ELEMENTWISE(op, kind, real, integer, cost) \
  {.name = #op,                                    \
   kind,                                           \
   .kernels = KEPT_KERNELS(                        \
       #op, KERNEL(.map = &(const elementwise_op){MAP_##op, {real}, {integer}, cost}))},

static const builtin_op ops[] = {
#include "ops/elementwise/binary.inc"
#include "ops/elementwise/unary.inc"
};

OP_TABLE(elementwise_map_ops, ops);
