/* What rules share. A rule checks an op's arguments and gives its output shape, with whatever
 * geometry a kernel needs. It is a plain function of partial shapes, attributes and the input
 * values that are known, and allocates nothing, so the shape function and every device's kernel
 * call the same one. Given whole shapes and all the values that it reads, its results are whole.
 *
 * `what` names the argument in a message. Errors are TF_INVALID_ARGUMENT unless noted. */
#ifndef OPYARD_ATTRS_RULES_H
#define OPYARD_ATTRS_RULES_H

#include "attrs/shape_inference.h"

/* An op's inputs, as a shape function or a kernel has them. */
typedef struct rule_inputs {
  const shape *shapes;            /* NULL in a kernel, where every input is a tensor */
  const TF_Tensor *const *values; /* NULL, or for each input its tensor or NULL */
  int count;
} rule_inputs;

static inline rule_inputs rule_inputs_of_inference(const TF_ShapeInferenceContext *context) {
  return (rule_inputs){context->inputs, context->input_values, context->input_count};
}

/* For a kernel, which must keep in host memory the inputs whose values the rule reads. */
static inline rule_inputs rule_inputs_of_tensors(TF_Tensor *const *tensors, int count) {
  return (rule_inputs){NULL, (const TF_Tensor *const *)tensors, count};
}

/* TensorFlow's kernels take a few forms that its shape functions refuse, such as [1] for a scalar,
 * and refuse a few mistakes that those let through. */
static inline bool rule_is_in_kernel(const rule_inputs *inputs) { return !inputs->shapes; }

static inline shape rule_shape(const rule_inputs *inputs, int index) {
  return inputs->shapes ? inputs->shapes[index] : tensor_shape(inputs->values[index]);
}

/* NULL if unknown. In a shape function it can have any dtype, and a shape other than rule_shape. */
static inline const TF_Tensor *rule_value(const rule_inputs *inputs, int index) {
  return inputs->values ? inputs->values[index] : NULL;
}

/* A partial shape that owns its dimensions. It is large: do not zero or copy it whole. */
typedef struct shape_buffer {
  int rank;
  int64_t dims[SHAPE_MAX_RANK];
} shape_buffer;

static inline shape shape_of(const shape_buffer *buffer) {
  return (shape){buffer->rank, buffer->dims};
}

static inline void shape_buffer_set(shape_buffer *buffer, shape value) {
  buffer->rank = value.rank;
  for (int i = 0; i < value.rank; i++) buffer->dims[i] = value.dims[i];
}

/* Gives it `rank` unknown dimensions, or an unknown rank. Fails above SHAPE_MAX_RANK. */
TF_Code shape_buffer_set_rank(shape_buffer *buffer, int64_t rank, TF_Status *status);

/* These add or drop one dimension. An unknown rank stays so. */
TF_Code shape_buffer_insert(shape_buffer *buffer, int axis, int64_t dim, TF_Status *status);
void shape_buffer_remove(shape_buffer *buffer, int axis);

/* Ranks and axes. */

/* An unknown rank passes. SHAPE_MAX_RANK as `most` sets no bound. */
COLD void rule_refuse_rank(shape given, int least, int most, const char *what, TF_Status *status);

static inline TF_Code rule_rank_between(shape given, int least, int most, const char *what,
                                        TF_Status *status) {
  if (LIKELY(given.rank >= least && given.rank <= most) || given.rank == SHAPE_UNKNOWN)
    return TF_OK;
  rule_refuse_rank(given, least, most, what, status);
  return TF_INVALID_ARGUMENT;
}

static inline TF_Code rule_rank(shape given, int rank, const char *what, TF_Status *status) {
  return rule_rank_between(given, rank, rank, what, status);
}

static inline TF_Code rule_rank_at_least(shape given, int rank, const char *what,
                                         TF_Status *status) {
  return rule_rank_between(given, rank, SHAPE_MAX_RANK, what, status);
}

/* A dimension, counted from the end if `index` is negative; unknown if the rank is. */
static inline int64_t rule_dim(shape given, int index) {
  if (given.rank == SHAPE_UNKNOWN) return SHAPE_UNKNOWN;
  return given.dims[index < 0 ? index + given.rank : index];
}

/* Brings an axis in [-rank, rank) into [0, rank). The rank is known. */
static inline TF_Code rule_axis(int64_t axis, int rank, const char *what, int *out,
                                TF_Status *status) {
  if (UNLIKELY(axis < -rank || axis >= rank))
    return status_invalid(status, "%s is %lld, but must be in [%d, %d)", what, (long long)axis,
                          -rank, rank);
  *out = (int)(axis < 0 ? axis + rank : axis);
  return TF_OK;
}

/* Dimensions, any of which may be unknown. */

/* Makes `*dim` the better known of the two. False, with no change, if they differ. */
static inline bool rule_merge_dim(int64_t *dim, int64_t other) {
  if (*dim == SHAPE_UNKNOWN) *dim = other;
  return *dim == other || other == SHAPE_UNKNOWN;
}

/* The same for a shape. `what` is plural: "the values". */
TF_Code rule_merge_shape(shape_buffer *merged, shape other, const char *what, TF_Status *status);
/* The shape that all the inputs have. */
TF_Code rule_merge_inputs(const rule_inputs *inputs, const char *what, shape_buffer *out,
                          TF_Status *status);

/* These fail on overflow. Anything times 0 is 0. */
TF_Code rule_add_dims(int64_t a, int64_t b, int64_t *out, TF_Status *status);
TF_Code rule_multiply_dims(int64_t a, int64_t b, int64_t *out, TF_Status *status);
/* The number of elements; unknown if the rank or any dimension is. */
TF_Code rule_count(shape given, int64_t *out, TF_Status *status);

/* The product of dimensions [from, to) of the shape of a tensor that is not empty. */
static inline int64_t rule_span(shape whole, int from, int to) {
  int64_t count = 1;
  for (int i = from; i < to; i++) count *= whole.dims[i];
  return count;
}

/* Integer inputs: axes, sizes and permutations. */

typedef struct rule_ints {
  int64_t count; /* may be known while the values are not; else SHAPE_UNKNOWN */
  bool known;
  TF_DataType dtype;
  const void *data;
} rule_ints;

/* Reads an input of signed integers, whose rank must be in [least_rank, most_rank]. */
TF_Code rule_read_ints(const rule_inputs *inputs, int index, int least_rank, int most_rank,
                       const char *what, rule_ints *out, TF_Status *status);

/* For known values. */
static inline int64_t rule_int_at(const rule_ints *ints, int64_t index) {
  if (ints->dtype == TF_INT32) return ((const int32_t *)ints->data)[index];
  if (ints->dtype == TF_INT64) return ((const int64_t *)ints->data)[index];
  if (ints->dtype == TF_INT16) return ((const int16_t *)ints->data)[index];
  return ((const int8_t *)ints->data)[index];
}

/* Reads a vector of sizes, or with a `least_rank` of 0 a scalar too, as a shape. A -1 is kept. */
TF_Code rule_read_shape(const rule_inputs *inputs, int index, int least_rank, const char *what,
                        shape_buffer *out, TF_Status *status);

typedef struct rule_int {
  int64_t value; /* 0 if unknown */
  bool known;
} rule_int;

/* Reads an input of one element and of rank `most_rank` at most: 0 asks for a true scalar. */
TF_Code rule_read_int(const rule_inputs *inputs, int index, int most_rank, const char *what,
                      rule_int *out, TF_Status *status);

/* Attributes, from a shape function's context or a kernel's construction. A shape function's have
 * not been validated, so a missing one is TF_NOT_FOUND, and minimums and allowed values are the
 * rule's to check. Strings and lists come from attr_set_get. */

TF_Code rule_attr_int(const attr_set *attrs, const char *name, int64_t *out, TF_Status *status);
TF_Code rule_attr_bool(const attr_set *attrs, const char *name, bool *out, TF_Status *status);
TF_Code rule_attr_float(const attr_set *attrs, const char *name, float *out, TF_Status *status);
/* DTYPE_NONE if it is unset, as inferred ones are when only shapes are given, or is no valid type.
 */
TF_DataType rule_attr_type(const attr_set *attrs, const char *name);

/* Shape functions. */

/* Gives every output this shape. */
TF_Code rule_set_outputs(TF_ShapeInferenceContext *context, shape value, TF_Status *status);

/* Every output is a scalar, or has an unknown rank. */
void rule_infer_scalar(TF_ShapeInferenceContext *context, TF_Status *status);
void rule_infer_unknown(TF_ShapeInferenceContext *context, TF_Status *status);

/* Each output has the shape of the input at its index. */
void rule_infer_unchanged(TF_ShapeInferenceContext *context, TF_Status *status);

/* A rule that needs no attributes, and gives no more than a shape. */
typedef TF_Code (*shape_rule)(const rule_inputs *inputs, shape_buffer *out, TF_Status *status);

/* The body of a shape function for such a rule. */
void rule_infer(TF_ShapeInferenceContext *context, shape_rule rule, TF_Status *status);

#endif
