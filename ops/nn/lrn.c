/* Local response normalization, and its gradient. */
#include "ops/attributes.h"
#include "ops/family.h"
#include "ops/nn/engines.h"

static TF_Code read_attrs(const attr_set *attrs, lrn_attrs *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "depth_radius", &out->radius, status));
  if (out->radius < 0 || out->radius >= INT32_MAX)
    return status_invalid(status, "depth_radius is %lld, but must be in [0, %d)",
                          (long long)out->radius, INT32_MAX);
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "bias", &out->bias, status));
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "alpha", &out->alpha, status));
  return rule_attr_float(attrs, "beta", &out->beta, status);
}

static TF_Code lrn_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 0), 4, "the input", status));
  STATUS_RETURN_IF_ERROR(rule_merge_inputs(inputs, "the inputs", out, status));
  if (out->rank == SHAPE_UNKNOWN) return shape_buffer_set_rank(out, 4, status);
  return rule_rank(shape_of(out), 4, "the input", status);
}

static void infer_lrn(TF_ShapeInferenceContext *context, TF_Status *status) {
  lrn_attrs attrs;
  if (read_attrs(&context->attrs, &attrs, status) == TF_OK) rule_infer(context, lrn_rule, status);
}

CREATE_FUNCTION(create, lrn_attrs, read_attrs)

static void compute_lrn(void *attrs, TF_OpKernelContext *context) {
  if (kernel_output_by_rule(context, lrn_rule)) kernel_nn_engines(context)->lrn(context, attrs);
}

static void compute_gradient(void *attrs, TF_OpKernelContext *context) {
  if (kernel_output_by_rule(context, lrn_rule))
    kernel_nn_engines(context)->lrn_gradient(context, attrs);
}

#define NORMALIZES(function)                                                      \
  KERNEL(.devices = ON_CPU, TYPES("T", DTYPE_BIT(TF_FLOAT) | DTYPE_BIT(TF_HALF)), \
         .code = {.create = create, .compute = (function), .destroy = mem_free})

static const builtin_op ops[] = {
    OP("LRN", infer_lrn, NORMALIZES(compute_lrn)),
    OP("LRNGrad", infer_lrn, NORMALIZES(compute_gradient)),
};

OP_TABLE(nn_lrn_ops, ops);
