/* GatherNd, and the ops that scatter into a new tensor or a copy of one. */
#include "ops/array/in_place.h"
#include "ops/scatter/nd.h"

static TF_Code check_policy(const TF_ShapeInferenceContext *context, TF_Status *status) {
  return nd_read_policy(&context->attrs, &(bool){false}, status);
}

static void infer_gather(TF_ShapeInferenceContext *context, TF_Status *status) {
  shape_buffer result;
  if (check_policy(context, status) == TF_OK &&
      nd_slices_rule(context->inputs[0], context->inputs[1], &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_gather(void *state, TF_OpKernelContext *context) {
  const nd_attrs *attrs = state;
  nd_gather_to_output(context, context->inputs[0], context->inputs[1], attrs->ignores_bad_indices);
}

/* Unlike a variable, a tensor takes no vector of indices, unless it has no rows. */
static TF_Code scatter_rule(shape target, shape indices, shape updates, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(nd_scatter_rule(target, indices, updates, status));
  if (rule_dim(target, 0) <= 0) return TF_OK;
  return rule_rank_at_least(indices, 2, "indices", status);
}

static TF_Code scatter_new_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 2, 1, "shape", out, status));
  if (rule_is_in_kernel(inputs))
    STATUS_RETURN_IF_ERROR(shape_count(shape_of(out), &(int64_t){0}, status));
  return scatter_rule(shape_of(out), rule_shape(inputs, 0), rule_shape(inputs, 1), status);
}

static void infer_scatter_new(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (check_policy(context, status) == TF_OK) rule_infer(context, scatter_new_rule, status);
}

static void compute_scatter_new(void *attrs, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, scatter_new_rule);
  if (output && kernel_fill(context, output, NULL))
    nd_scatter(context, attrs, output, context->inputs[0], context->inputs[1]);
}

static void infer_update(TF_ShapeInferenceContext *context, TF_Status *status) {
  const shape *inputs = context->inputs;
  if (check_policy(context, status) == TF_OK &&
      scatter_rule(inputs[0], inputs[1], inputs[2], status) == TF_OK)
    rule_set_outputs(context, inputs[0], status);
}

static void compute_update(void *attrs, TF_OpKernelContext *context) {
  TF_Tensor *const *inputs = context->inputs;
  if (scatter_rule(tensor_shape(inputs[0]), tensor_shape(inputs[1]), tensor_shape(inputs[2]),
                   &context->status) != TF_OK)
    return;
  TF_Tensor *output = output_to_update(context);
  if (output) nd_scatter(context, attrs, output, inputs[1], inputs[2]);
}

/* The Inplace ops change rows of x. Here they leave their input as it was, as every op does. */
static TF_Code inplace_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape x = rule_shape(inputs, 0), rows = rule_shape(inputs, 1);
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(x, 1, "x", status));
  STATUS_RETURN_IF_ERROR(rule_rank(rows, 1, "i", status));
  shape_buffer_set(out, x);
  out->dims[0] = rule_dim(rows, 0);
  STATUS_RETURN_IF_ERROR(rule_merge_shape(out, rule_shape(inputs, 2), "the rows and v", status));
  shape_buffer_set(out, x);
  return TF_OK;
}

/* TensorFlow's kernels for these constrain no type, and refuse the wrong ones themselves. */
static TF_Code check_inplace_type(const char *op, TF_DataType dtype, TF_Status *status) {
  if (dtype == DTYPE_NONE || dtype_set_has(DTYPES_NUMBERS, dtype) || strstr(op, "Update"))
    return TF_OK;
  return status_invalid(status, "T is %s, but must be a type of number", dtype_name(dtype));
}

static void infer_inplace(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (check_inplace_type(context->def->name, rule_attr_type(&context->attrs, "T"), status) == TF_OK)
    rule_infer(context, inplace_rule, status);
}

/* An index wraps around. */
static void compute_inplace(void *op, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  rule_ints given = indices_of(context->inputs[1]);
  shape_buffer result;
  TF_Tensor rows = {0}, *output;
  if (check_inplace_type(context->plan->def->name, context->inputs[0]->dtype, &context->status) !=
          TF_OK ||
      inplace_rule(&inputs, &result, &context->status) != TF_OK ||
      !(output = output_to_update(context)) || output->count == 0 ||
      init_host_vector(&rows, TF_INT64, given.count, &context->status) != TF_OK)
    return;
  int64_t count = result.dims[0];
  for (int64_t i = 0; i < given.count; i++)
    index_set(&rows, i, (rule_int_at(&given, i) % count + count) % count);
  kernel_scatter(context, &(scatter){*(const scatter_op *)op, output, count, indices_of(&rows),
                                     context->inputs[2], false});
  tensor_clear(&rows);
}

#define BOOL_OR_STRING (DTYPE_BIT(TF_BOOL) | DTYPE_BIT(TF_STRING))

#define SCATTER_KERNEL(function, op, types)                                                        \
  KERNEL(.devices = ON_CPU,                                                                        \
         .constraints = {{"T", (types)}, {"Tindices", DTYPE_BIT(TF_INT32) | DTYPE_BIT(TF_INT64)}}, \
         ND_CODE(function, .data = SCATTERS_BY(op)))

#define TENSOR_SCATTER(name, op, types) \
  OP(name, infer_update, SCATTER_KERNEL(compute_update, op, types))

#define INPLACE(name, op) \
  OP(name, infer_inplace, \
     KERNEL(.devices = ON_CPU, .code = {.compute = compute_inplace, .data = SCATTERS_BY(op)}))

static const builtin_op ops[] = {
    OP("GatherNd", infer_gather,
       KERNEL(ANY_TYPE("Tparams"), .index_attr = "Tindices", .host_memory = {"indices"},
              ND_CODE(compute_gather, .ignores_float_mode = true))),
    OP("ScatterNd", infer_scatter_new,
       SCATTER_KERNEL(compute_scatter_new, SCATTER_ADD, DTYPES_NUMBERS | BOOL_OR_STRING)),
    TENSOR_SCATTER("ScatterNdNonAliasingAdd", SCATTER_ADD, DTYPES_NUMBERS | DTYPE_BIT(TF_BOOL)),
    TENSOR_SCATTER("TensorScatterUpdate", SCATTER_ASSIGN, DTYPES_NUMBERS | BOOL_OR_STRING),
    TENSOR_SCATTER("TensorScatterAdd", SCATTER_ADD, DTYPES_NUMBERS),
    TENSOR_SCATTER("TensorScatterSub", SCATTER_SUBTRACT, DTYPES_NUMBERS),
    TENSOR_SCATTER("TensorScatterMin", SCATTER_MIN, DTYPES_REAL),
    TENSOR_SCATTER("TensorScatterMax", SCATTER_MAX, DTYPES_REAL),
    INPLACE("InplaceUpdate", SCATTER_ASSIGN),
    INPLACE("InplaceAdd", SCATTER_ADD),
    INPLACE("InplaceSub", SCATTER_SUBTRACT),
};

OP_TABLE(scatter_tensor_ops, ops);
