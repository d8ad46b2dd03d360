/* Sum and its kin, which combine the elements along some axes. */
#include "core/half.h"
#include "ops/types/complex.h"

/* `is_reduced` is set for each axis of the input, if they and the axes are known. */
static TF_Code reduce_rule(const rule_inputs *inputs, bool keep_dims, shape_buffer *out,
                           bool is_reduced[SHAPE_MAX_RANK], TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  rule_ints axes;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 1, 0,
                                        rule_is_in_kernel(inputs) ? SHAPE_MAX_RANK : 1,
                                        "the list of axes", &axes, status));
  if (!axes.known || input.rank == SHAPE_UNKNOWN)
    return shape_buffer_set_rank(out, keep_dims ? input.rank : SHAPE_UNKNOWN, status);

  memset(is_reduced, 0, (size_t)input.rank);
  for (int64_t i = 0; i < axes.count; i++) {
    int axis;
    STATUS_RETURN_IF_ERROR(rule_axis(rule_int_at(&axes, i), input.rank, "an axis", &axis, status));
    if (is_reduced[axis] && rule_is_in_kernel(inputs))
      return status_invalid(status, "axis %d is listed twice", axis);
    is_reduced[axis] = true;
  }
  out->rank = 0;
  for (int i = 0; i < input.rank; i++)
    if (keep_dims || !is_reduced[i]) out->dims[out->rank++] = is_reduced[i] ? 1 : input.dims[i];
  return TF_OK;
}

static void infer_reduce(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  bool keep_dims, is_reduced[SHAPE_MAX_RANK];
  if (rule_attr_bool(&context->attrs, "keep_dims", &keep_dims, status) == TF_OK &&
      reduce_rule(&inputs, keep_dims, &result, is_reduced, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void *create_reduction(TF_OpKernelConstruction *construction) {
  reduction how = *(const reduction *)construction->plan->code.data;
  how.keep_dims = kernel_attr(construction, "keep_dims").bits;
  return construction->plan->code.engines->reduction_new(construction, how);
}

static void compute_reduction(void *state, TF_OpKernelContext *context) {
  const reduction *how = state;
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  bool is_reduced[SHAPE_MAX_RANK];
  tensor_layout layout;
  TF_Status *status = &context->status;
  if (reduce_rule(&inputs, how->keep_dims, &result, is_reduced, status) != TF_OK ||
      tensor_layout_init(&layout, input->dtype, shape_of(&result), status) != TF_OK)
    return;
  if (layout.count == input->count)
    kernel_view_output(context, 0, input, shape_of(&result));
  else if (kernel_init_output(context, 0, &layout, status) == TF_OK)
    kernel_engines(context)->reduce(context, how, context->outputs[0], input, is_reduced);
}

/* The square of a 16-bit float could overflow, and an integer has no Sqrt. */
static void decompose_norm(recipe *r) {
  TF_DataType type = recipe_type(r, "T"), summed = dtype_is_half(type) ? TF_FLOAT : type;
  TF_DataType rooted = dtype_set_has(DTYPES_INTEGER, type) ? TF_DOUBLE : summed;
  recipe_value x = recipe_cast(r, recipe_input(0), type, summed);
  recipe_value mirrored = dtype_is_complex(type) ? RECIPE_OP(r, "Conj", type, x) : x;
  recipe_value squares = RECIPE_OP(r, "Mul", summed, x, mirrored);
  recipe_value sum = RECIPE_OP(r, "Sum", summed, squares, recipe_input(1));
  recipe_pass_attr(r, "keep_dims");
  recipe_pass_attr(r, "Tidx");
  recipe_value root = RECIPE_OP(r, "Sqrt", rooted, recipe_cast(r, sum, summed, rooted));
  recipe_output(r, recipe_cast(r, root, rooted, type));
}

#define REDUCES(...)                                          \
  .index_attr = "Tidx", .host_memory = {"reduction_indices"}, \
  .code = {.create = create_reduction,                        \
           .compute = compute_reduction,                      \
           .destroy = mem_free,                               \
           .data = &(const reduction){__VA_ARGS__}}

#define REDUCTION(name, op_traits, ...)           \
  OP_WITH_TRAITS(name, (op_traits), infer_reduce, \
                 KERNEL(TYPES("T", COMPUTABLE(DTYPES_NUMBERS)), REDUCES(__VA_ARGS__)))

#define LOGICAL_REDUCTION(name, ...) OP(name, infer_reduce, KERNEL(REDUCES(__VA_ARGS__)))

static const builtin_op ops[] = {
    REDUCTION("Sum", 0, .op = REDUCE_SUM),
    REDUCTION("Mean", 0, .op = REDUCE_SUM, .averages = true),
    REDUCTION("Prod", 0, .op = REDUCE_PRODUCT),
    REDUCTION("Max", OP_COMPUTES_SHAPES, .op = REDUCE_MAX),
    REDUCTION("Min", OP_COMPUTES_SHAPES, .op = REDUCE_MIN),
    OP("EuclideanNorm", infer_reduce,
       DECOMPOSITION(decompose_norm, TYPES("T", COMPUTABLE(DTYPES_NUMBERS)), .index_attr = "Tidx",
                     .host_memory = {"reduction_indices"}, .uses = "Cast Conj Mul Sum Sqrt")),
    LOGICAL_REDUCTION("All", .op = REDUCE_MIN),
    LOGICAL_REDUCTION("Any", .op = REDUCE_MAX),
};

OP_TABLE(reduce_reduction_ops, ops);
