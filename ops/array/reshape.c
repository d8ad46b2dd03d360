/* The ops that give a tensor's bytes another shape. */
#include "ops/array/metadata.h"

static void view_by_rule(TF_OpKernelContext *context, shape_rule rule) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (rule(&inputs, &result, &context->status) == TF_OK)
    kernel_view_output(context, 0, context->inputs[0], shape_of(&result));
}

/* A shape of known rank, summed up. */
typedef struct extent {
  int64_t product; /* of the dimensions above 0 */
  bool has_zero, overflows;
  int unknown_count, last_unknown;
} extent;

static inline extent extent_of(shape given) {
  extent result = {.product = 1};
  for (int i = 0; i < given.rank; i++) {
    if (given.dims[i] > 0) {
      result.overflows |= __builtin_mul_overflow(result.product, given.dims[i], &result.product);
    } else if (given.dims[i] == 0) {
      result.has_zero = true;
    } else {
      result.unknown_count++;
      result.last_unknown = i;
    }
  }
  return result;
}

static COLD TF_Code refuse_reshape(shape input, shape wanted, const char *reason,
                                   TF_Status *status) {
  return status_invalid(status, "cannot reshape %s to %s: %s", SHAPE_STRING(input),
                        SHAPE_STRING(wanted), reason);
}

static TF_Code reshape_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  bool in_kernel = rule_is_in_kernel(inputs);
  shape input = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_read_shape(inputs, 1, !in_kernel, "shape", out, status));
  if (input.rank == SHAPE_UNKNOWN || out->rank == SHAPE_UNKNOWN) return TF_OK;
  extent have = extent_of(input), want = extent_of(shape_of(out));
  /* To a shape function, a -1 may stand for a size that is not known yet. */
  if (in_kernel && want.unknown_count > 1)
    return refuse_reshape(input, shape_of(out), "only one size may be -1", status);
  if ((have.overflows && !have.has_zero) || (want.overflows && !want.has_zero))
    return refuse_reshape(input, shape_of(out), "there are 2^63 elements or more", status);

  int64_t count = have.has_zero ? 0 : have.product, wanted = want.has_zero ? 0 : want.product;
  int given_unknowns = count ? have.unknown_count : 0;
  bool fits = true;
  if (wanted == 0 || want.unknown_count == 0) {
    fits = given_unknowns == 0 ? count == wanted : given_unknowns > 1 || wanted % count == 0;
    /* Beside a 0, any size would do. The one that the other dimensions suggest is taken. */
    if (fits && in_kernel && want.unknown_count == 1)
      out->dims[want.last_unknown] =
          have.overflows || want.overflows ? 0 : have.product / want.product;
  } else if (given_unknowns == 0 && want.unknown_count == 1) {
    fits = count % wanted == 0;
    if (fits) out->dims[want.last_unknown] = count / wanted;
  }
  return fits ? TF_OK
              : refuse_reshape(input, shape_of(out), "the numbers of elements differ", status);
}

SHAPE_FUNCTION(infer_reshape, reshape_rule)

static void compute_reshape(void *state UNUSED, TF_OpKernelContext *context) {
  view_by_rule(context, reshape_rule);
}

static TF_Code expand_dims_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  rule_int dim;
  int axis;
  out->rank = SHAPE_UNKNOWN;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 1, SHAPE_MAX_RANK, "dim", &dim, status));
  if (!dim.known || input.rank == SHAPE_UNKNOWN) return TF_OK;
  STATUS_RETURN_IF_ERROR(rule_axis(dim.value, input.rank + 1, "dim", &axis, status));
  shape_buffer_set(out, input);
  return shape_buffer_insert(out, axis, 1, status);
}

SHAPE_FUNCTION(infer_expand_dims, expand_dims_rule)

static void compute_expand_dims(void *state UNUSED, TF_OpKernelContext *context) {
  view_by_rule(context, expand_dims_rule);
}

/* `axes` is the list squeeze_dims. */
static TF_Code squeeze_rule(shape input, attr_value axes, shape_buffer *out, TF_Status *status) {
  out->rank = SHAPE_UNKNOWN;
  if (input.rank == SHAPE_UNKNOWN) return TF_OK;
  bool drops[SHAPE_MAX_RANK], drops_all_ones = attr_length(axes) == 0;
  for (int i = 0; i < input.rank; i++) {
    if (drops_all_ones && input.dims[i] == SHAPE_UNKNOWN) return TF_OK;
    drops[i] = drops_all_ones && input.dims[i] == 1;
  }
  for (size_t i = 0; i < attr_length(axes); i++) {
    int axis;
    STATUS_RETURN_IF_ERROR(
        rule_axis(attr_items(axes)[i].bits, input.rank, "one of squeeze_dims", &axis, status));
    if (input.dims[axis] != 1 && input.dims[axis] != SHAPE_UNKNOWN)
      return status_invalid(status, "cannot squeeze dimension %d of %s, which is not 1", axis,
                            SHAPE_STRING(input));
    drops[axis] = true;
  }
  out->rank = 0;
  for (int i = 0; i < input.rank; i++)
    if (!drops[i]) out->dims[out->rank++] = input.dims[i];
  return TF_OK;
}

static void infer_squeeze(TF_ShapeInferenceContext *context, TF_Status *status) {
  attr_value axes;
  shape_buffer result;
  if (attr_set_get(&context->attrs, "squeeze_dims", ATTR_INT, true, &axes, status) == TF_OK &&
      squeeze_rule(context->inputs[0], axes, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_squeeze(void *state, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  const attr_value *axes = state;
  shape_buffer result;
  if (squeeze_rule(tensor_shape(input), *axes, &result, &context->status) == TF_OK)
    kernel_view_output(context, 0, input, shape_of(&result));
}

static const builtin_op ops[] = {
    OP_WITH_TRAITS("Reshape", OP_RESHAPES | OP_SHAPED_BY_INPUT_1 | OP_COMPUTES_SHAPES,
                   infer_reshape,
                   METADATA_KERNELS("T", METADATA_TYPES, .index_attr = "Tshape",
                                    .host_memory = {"shape"}, KERNEL_MOVES(compute_reshape))),
    OP_WITH_TRAITS("ExpandDims", OP_RESHAPES | OP_COMPUTES_SHAPES, infer_expand_dims,
                   METADATA_KERNELS("T", METADATA_TYPES, .index_attr = "Tdim",
                                    .host_memory = {"dim"}, KERNEL_MOVES(compute_expand_dims))),
    OP_WITH_TRAITS(
        "Squeeze", OP_RESHAPES | OP_COMPUTES_SHAPES, infer_squeeze,
        METADATA_KERNELS("T", METADATA_TYPES, KERNEL_MOVES_WITH(compute_squeeze, "squeeze_dims"))),
};

OP_TABLE(array_reshape_ops, ops);
