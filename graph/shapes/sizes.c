/* Vectors of sizes that are known in part, such as [tf.shape(x)[0], 8, 16] for any batch. */
#include "graph/shapes/shapes.h"

/* Tensors to look at for one vector. It bounds the recursion, and the work on a shared subgraph. */
enum { MOST_STEPS = 48 };

typedef struct search {
  int steps_left;
  TF_Status *status;
} search;

static TF_Code read_sizes(search *self, graph_value *vector, shape_buffer *out);

static bool holds_sizes(graph_value *output) {
  return output->dtype == TF_INT32 || output->dtype == TF_INT64;
}

static int64_t integer_at(const TF_Tensor *value, int64_t index) {
  return rule_int_at(&(rule_ints){.dtype = value->dtype, .data = tensor_data(value)}, index);
}

/* Of a slice along one axis, forwards. False for any other. */
static bool find_range(const graph_node *slice, const TF_Tensor *const bounds[3], int length,
                       int64_t *out_begin, int64_t *out_end) {
  static const char *const names[] = {"begin_mask", "end_mask", "shrink_axis_mask", "ellipsis_mask",
                                      "new_axis_mask"};
  int64_t masks[COUNT_OF(names)];
  for (size_t i = 0; i < COUNT_OF(names); i++)
    if (rule_attr_int(&slice->signature->attrs, names[i], &masks[i], NULL) != TF_OK) return false;
  for (int i = 0; i < 3; i++)
    if (!bounds[i] || bounds[i]->count != 1) return false;
  if (masks[3] || masks[4] || integer_at(bounds[2], 0) != 1) return false;
  bool is_one = masks[2] & 1;
  int64_t begin = masks[0] & 1 && !is_one ? 0 : integer_at(bounds[0], 0);
  int64_t end = masks[1] & 1 ? length : integer_at(bounds[1], 0);
  *out_begin = begin < 0 ? begin + length : begin;
  if (*out_begin < 0 || *out_begin > length) return false;
  *out_end = is_one ? *out_begin + 1 : end < 0 ? end + length : end;
  if (*out_end > length && !is_one) *out_end = length;
  return *out_begin <= *out_end && *out_end <= length;
}

/* Narrows `sizes`, those of a StridedSlice's input, to its result. */
static TF_Code take_slice(const graph_node *slice, shape_buffer *sizes, TF_Status *status) {
  const TF_Tensor *bounds[3] = {0};
  for (int i = 0; i < 3; i++)
    STATUS_RETURN_IF_ERROR(graph_evaluate_small(slice->inputs[i + 1], &bounds[i], status));
  int64_t begin, end;
  if (sizes->rank == SHAPE_UNKNOWN || !find_range(slice, bounds, sizes->rank, &begin, &end)) {
    sizes->rank = SHAPE_UNKNOWN;
    return TF_OK;
  }
  sizes->rank = (int)(end - begin);
  memmove(sizes->dims, sizes->dims + begin, (size_t)sizes->rank * sizeof *sizes->dims);
  return TF_OK;
}

TF_Code graph_evaluate_slice_of_shape(const graph_node *slice, shape_buffer *out,
                                      TF_Status *status) {
  shape_buffer_set(out, slice->inputs[0]->node->inputs[0]->shape);
  return take_slice(slice, out, status);
}

static TF_Code join_sizes(search *self, const graph_node *node, int count, shape_buffer *out) {
  shape_buffer part;
  out->rank = 0;
  for (int i = 0; i < count && out->rank != SHAPE_UNKNOWN; i++) {
    STATUS_RETURN_IF_ERROR(read_sizes(self, node->inputs[i], &part));
    if (part.rank == SHAPE_UNKNOWN || part.rank > SHAPE_MAX_RANK - out->rank)
      out->rank = SHAPE_UNKNOWN;
    for (int k = 0; out->rank != SHAPE_UNKNOWN && k < part.rank; k++)
      out->dims[out->rank++] = part.dims[k];
  }
  return TF_OK;
}

static TF_Code follow_node(search *self, graph_value *vector, shape_buffer *out) {
  vector = graph_through_calls(vector);
  const graph_node *node = vector->node;
  if (graph_defect_of(node) || node->is_removed) return TF_OK;
  if (graph_is_op(node, "Shape") || graph_is_op(node, "ShapeN")) {
    shape_buffer_set(out, node->inputs[graph_value_index(vector)]->shape);
  } else if (graph_is_op(node, "Identity") || graph_is_op(node, "Cast")) {
    return read_sizes(self, node->inputs[0], out);
  } else if (graph_is_op(node, "Pack")) {
    return join_sizes(self, node, (int)node->input_count, out);
  } else if (graph_is_op(node, "ConcatV2")) {
    return join_sizes(self, node, (int)node->input_count - 1, out);
  } else if (graph_is_op(node, "StridedSlice")) {
    STATUS_RETURN_IF_ERROR(read_sizes(self, node->inputs[0], out));
    return take_slice(node, out, self->status);
  }
  return TF_OK;
}

/* A scalar counts as one size. */
static TF_Code read_sizes(search *self, graph_value *vector, shape_buffer *out) {
  shape dims = vector->shape;
  out->rank = SHAPE_UNKNOWN;
  if (!holds_sizes(vector) || dims.rank == SHAPE_UNKNOWN || dims.rank > 1) return TF_OK;
  int64_t length = dims.rank ? dims.dims[0] : 1;
  if (length == SHAPE_UNKNOWN || length > SHAPE_MAX_RANK) return TF_OK;
  const TF_Tensor *value;
  STATUS_RETURN_IF_ERROR(graph_evaluate_small(vector, &value, self->status));
  if (value && value->count == length) {
    for (out->rank = 0; out->rank < length; out->rank++) {
      int64_t size = integer_at(value, out->rank);
      out->dims[out->rank] = size < 0 ? SHAPE_UNKNOWN : size;
    }
    return TF_OK;
  }
  if (self->steps_left-- > 0) STATUS_RETURN_IF_ERROR(follow_node(self, vector, out));
  return out->rank == length ? TF_OK : shape_buffer_set_rank(out, length, self->status);
}

TF_Code graph_evaluate_sizes(graph_value *vector, shape_buffer *out, TF_Status *status) {
  return read_sizes(&(search){MOST_STEPS, status}, vector, out);
}
