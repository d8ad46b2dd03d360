/* The gradients of convolutions and pooling. That of a convolution's images is also known as a
 * transposed convolution. */
#include "ops/nn/slide_gradients.h"

#include "ops/family.h"
#include "ops/nn/engines.h"

/* A gradient's attributes are refused with other codes than those of the op itself. */
static TF_Code check_attrs(const window_attrs *attrs, TF_Status *status) {
  if (window_is_pooling(attrs->op)) return window_check_pixel_pooling(attrs, status);
  if (window_check_attrs(attrs, status) == TF_OK) return TF_OK;
  return status->code = TF_INVALID_ARGUMENT;
}

/* Reads an input that gives the shape of the images or of the filter. */
static TF_Code read_sizes(const rule_inputs *inputs, int index, const char *what, shape_buffer *out,
                          TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, index, 1, what, out, status));
  int64_t count;
  return rule_is_in_kernel(inputs) ? shape_count(shape_of(out), &count, status) : TF_OK;
}

static TF_Code settle_rank(const window_attrs *attrs, shape_buffer *result, TF_Status *status) {
  if (result->rank == SHAPE_UNKNOWN) return shape_buffer_set_rank(result, attrs->rank, status);
  return rule_rank(shape_of(result), attrs->rank, "the result", status);
}

/* Checks the shapes against each other. `result` is that of the images or of the filter. */
static TF_Code check_shapes(const window_attrs *attrs, shape images, shape filter, shape gradient,
                            shape_buffer *result, window_geometry *geometry, TF_Status *status) {
  shape_buffer output;
  STATUS_RETURN_IF_ERROR(window_rule(attrs, images, filter, true, geometry, &output, status));
  if (rule_merge_shape(&output, gradient, "", NULL) == TF_OK)
    return settle_rank(attrs, result, status);
  return status_invalid(status, "the gradient is %s, but an input of %s gives an output of %s",
                        SHAPE_STRING(gradient), SHAPE_STRING(images),
                        SHAPE_STRING(shape_of(&output)));
}

/* The rules. Each gives the shape of the result. */

typedef TF_Code gradient_rule(const window_attrs *attrs, const rule_inputs *inputs,
                              window_geometry *geometry, shape_buffer *out, TF_Status *status);

/* Conv2DBackpropInput may be given only the height and the width. */
static void complete_sizes(const window_attrs *attrs, shape filter, shape gradient,
                           shape_buffer *sizes) {
  int64_t height = sizes->dims[0], width = sizes->dims[1];
  sizes->rank = WINDOW_IMAGES;
  sizes->dims[0] = rule_dim(gradient, 0);
  sizes->dims[window_position(attrs, WINDOW_HEIGHT)] = height;
  sizes->dims[window_position(attrs, WINDOW_WIDTH)] = width;
  sizes->dims[window_position(attrs, WINDOW_CHANNELS)] = rule_dim(filter, -2);
}

TF_Code transposed_convolution_rule(const window_attrs *attrs, const rule_inputs *inputs,
                                    window_geometry *geometry, shape_buffer *out,
                                    TF_Status *status) {
  shape filter = rule_shape(inputs, 1), gradient = rule_shape(inputs, 2);
  STATUS_RETURN_IF_ERROR(rule_rank(filter, attrs->rank, "the filter", status));
  STATUS_RETURN_IF_ERROR(rule_rank(gradient, attrs->rank, "the gradient", status));
  STATUS_RETURN_IF_ERROR(read_sizes(inputs, 0, "input_sizes", out, status));
  if (out->rank == 2 && attrs->op == WINDOW_CONV && attrs->rank == WINDOW_IMAGES)
    complete_sizes(attrs, filter, gradient, out);
  STATUS_RETURN_IF_ERROR(
      check_shapes(attrs, shape_of(out), filter, gradient, out, geometry, status));
  if (out->dims[0] == SHAPE_UNKNOWN) out->dims[0] = rule_dim(gradient, 0);
  return TF_OK;
}

static TF_Code filter_rule(const window_attrs *attrs, const rule_inputs *inputs,
                           window_geometry *geometry, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(read_sizes(inputs, 1, "filter_sizes", out, status));
  return check_shapes(attrs, rule_shape(inputs, 0), shape_of(out), rule_shape(inputs, 2), out,
                      geometry, status);
}

static TF_Code avg_pool_rule(const window_attrs *attrs, const rule_inputs *inputs,
                             window_geometry *geometry, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(read_sizes(inputs, 0, "orig_input_shape", out, status));
  shape gradient = rule_shape(inputs, 1);
  return check_shapes(attrs, shape_of(out), gradient, gradient, out, geometry, status);
}

static TF_Code max_pool_rule(const window_attrs *attrs, const rule_inputs *inputs,
                             window_geometry *geometry, shape_buffer *out, TF_Status *status) {
  shape_buffer_set(out, rule_shape(inputs, 1));
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(out, rule_shape(inputs, 2), "the output and its gradient", status));
  shape gradient = rule_shape(inputs, 2);
  shape_buffer_set(out, rule_shape(inputs, 0));
  return check_shapes(attrs, shape_of(out), gradient, gradient, out, geometry, status);
}

/* For MaxPoolGradV2. */
static TF_Code given_window_rule(const window_attrs *attrs, const rule_inputs *inputs,
                                 window_geometry *geometry, shape_buffer *out, TF_Status *status) {
  window_attrs given = *attrs;
  bool is_known;
  STATUS_RETURN_IF_ERROR(window_read_inputs(inputs, 3, &given, &is_known, status));
  STATUS_RETURN_IF_ERROR(check_attrs(&given, status));
  if (is_known) return max_pool_rule(&given, inputs, geometry, out, status);
  shape_buffer_set(out, rule_shape(inputs, 0));
  return settle_rank(attrs, out, status);
}

/* Shape functions */

static void infer(TF_ShapeInferenceContext *context, window_kind kind, gradient_rule *rule,
                  TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  window_attrs attrs;
  window_geometry geometry;
  shape_buffer result;
  if (window_read_attrs(context->def, &context->attrs, kind, &attrs, status) == TF_OK &&
      check_attrs(&attrs, status) == TF_OK &&
      rule(&attrs, &inputs, &geometry, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

#define INFERS(name, rule, op, rank)                                       \
  static void name(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer(context, (window_kind){op, rank}, rule, status);                 \
  }

INFERS(infer_images, transposed_convolution_rule, WINDOW_CONV, WINDOW_IMAGES)
INFERS(infer_volumes, transposed_convolution_rule, WINDOW_CONV, WINDOW_VOLUMES)
INFERS(infer_depthwise_images, transposed_convolution_rule, WINDOW_DEPTHWISE_CONV, WINDOW_IMAGES)
INFERS(infer_filter, filter_rule, WINDOW_CONV, WINDOW_IMAGES)
INFERS(infer_filter_3d, filter_rule, WINDOW_CONV, WINDOW_VOLUMES)
INFERS(infer_depthwise_filter, filter_rule, WINDOW_DEPTHWISE_CONV, WINDOW_IMAGES)
INFERS(infer_avg_pool, avg_pool_rule, WINDOW_AVG_POOL, WINDOW_IMAGES)
INFERS(infer_avg_pool_3d, avg_pool_rule, WINDOW_AVG_POOL, WINDOW_VOLUMES)
INFERS(infer_max_pool, max_pool_rule, WINDOW_MAX_POOL, WINDOW_IMAGES)
INFERS(infer_max_pool_v2, given_window_rule, WINDOW_MAX_POOL, WINDOW_IMAGES)
INFERS(infer_max_pool_3d, max_pool_rule, WINDOW_MAX_POOL, WINDOW_VOLUMES)

/* Kernels */

static void *create(TF_OpKernelConstruction *construction) {
  window_attrs *attrs = window_create(construction);
  if (construction->status.code == TF_OK) check_attrs(attrs, &construction->status);
  return attrs;
}

static void run(TF_OpKernelContext *context, const window_attrs *attrs, gradient_rule *rule,
                window_gradient_engine *engine, const TF_Tensor *other, const TF_Tensor *gradient) {
  rule_inputs inputs = kernel_rule_inputs(context);
  window_geometry geometry;
  shape_buffer dims;
  if (rule(attrs, &inputs, &geometry, &dims, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
  if (!output || output->count == 0) return;
  if (gradient->count == 0 || (other && other->count == 0))
    kernel_fill(context, output, NULL);
  else
    engine(context, attrs, &geometry, other, gradient);
}

static void compute_images(void *attrs, TF_OpKernelContext *context) {
  run(context, attrs, transposed_convolution_rule, kernel_nn_engines(context)->images_gradient,
      context->inputs[1], context->inputs[2]);
}

static void compute_filter(void *attrs, TF_OpKernelContext *context) {
  run(context, attrs, filter_rule, kernel_nn_engines(context)->filter_gradient, context->inputs[0],
      context->inputs[2]);
}

static void compute_avg_pool(void *attrs, TF_OpKernelContext *context) {
  run(context, attrs, avg_pool_rule, kernel_nn_engines(context)->images_gradient, NULL,
      context->inputs[1]);
}

static void compute_max_pool(void *attrs, TF_OpKernelContext *context) {
  run(context, attrs, context->plan->input_count > 3 ? given_window_rule : max_pool_rule,
      kernel_nn_engines(context)->images_gradient, context->inputs[0], context->inputs[2]);
}

#define GRADIENT(types, function, op, rank) \
  KERNEL(.devices = ON_CPU, types,          \
         .code = {.create = create,         \
                  .compute = (function),    \
                  .destroy = mem_free,      \
                  .data = &(const window_kind){op, rank}})

#define FLOATS TYPES("T", DTYPES_FLOATING)
#define REALS TYPES("T", DTYPES_REAL)
#define BOTH(dtype) .constraints = {{"T", DTYPE_BIT(dtype)}, {"TInput", DTYPE_BIT(dtype)}}

static const builtin_op ops[] = {
    OP("Conv2DBackpropInput", infer_images,
       GRADIENT(REALS, compute_images, WINDOW_CONV, WINDOW_IMAGES)),
    OP("Conv3DBackpropInputV2", infer_volumes,
       GRADIENT(FLOATS, compute_images, WINDOW_CONV, WINDOW_VOLUMES)),
    OP("DepthwiseConv2dNativeBackpropInput", infer_depthwise_images,
       GRADIENT(FLOATS, compute_images, WINDOW_DEPTHWISE_CONV, WINDOW_IMAGES)),
    OP("Conv2DBackpropFilter", infer_filter,
       GRADIENT(FLOATS, compute_filter, WINDOW_CONV, WINDOW_IMAGES)),
    OP("Conv3DBackpropFilterV2", infer_filter_3d,
       GRADIENT(FLOATS, compute_filter, WINDOW_CONV, WINDOW_VOLUMES)),
    OP("DepthwiseConv2dNativeBackpropFilter", infer_depthwise_filter,
       GRADIENT(FLOATS, compute_filter, WINDOW_DEPTHWISE_CONV, WINDOW_IMAGES)),
    OP("AvgPoolGrad", infer_avg_pool,
       GRADIENT(FLOATS, compute_avg_pool, WINDOW_AVG_POOL, WINDOW_IMAGES)),
    OP("AvgPool3DGrad", infer_avg_pool_3d,
       GRADIENT(TYPES("T", WINDOW_POOLED_VOLUMES), compute_avg_pool, WINDOW_AVG_POOL,
                WINDOW_VOLUMES)),
    OP("MaxPoolGrad", infer_max_pool,
       GRADIENT(REALS, compute_max_pool, WINDOW_MAX_POOL, WINDOW_IMAGES)),
    OP("MaxPoolGradV2", infer_max_pool_v2,
       GRADIENT(REALS, compute_max_pool, WINDOW_MAX_POOL, WINDOW_IMAGES)),
    OP("MaxPool3DGrad", infer_max_pool_3d,
       GRADIENT(BOTH(TF_FLOAT), compute_max_pool, WINDOW_MAX_POOL, WINDOW_VOLUMES),
       GRADIENT(BOTH(TF_BFLOAT16), compute_max_pool, WINDOW_MAX_POOL, WINDOW_VOLUMES)),
};

OP_TABLE(nn_slide_gradient_ops, ops);
