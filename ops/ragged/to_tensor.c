/* RaggedTensorToTensor pads a ragged tensor's rows, or cuts them short, to make it dense.
 *
 * Each of its levels is given as row splits, or as the row of each item. The number of outermost
 * rows is that of the first splits, or else is an input before them. */
#include "ops/ragged/ragged.h"

enum { IN_SHAPE, IN_VALUES, IN_DEFAULT, IN_PARTITIONS };

typedef struct partitions {
  int first, count; /* of the inputs that are levels */
  bool has_splits[SHAPE_MAX_RANK];
} partitions;

static bool spells(attr_value name, const char *word) {
  return text_spells(attr_bytes(name), attr_length(name), word);
}

static TF_Code read_partitions(const attr_set *attrs, int input_count, partitions *out,
                               TF_Status *status) {
  attr_value list;
  STATUS_RETURN_IF_ERROR(
      attr_set_get(attrs, "row_partition_types", ATTR_STRING, true, &list, status));
  const attr_value *names = attr_items(list);
  int given = input_count - IN_PARTITIONS;
  if (attr_length(list) != (size_t)given || given < 1 || given >= SHAPE_MAX_RANK)
    return status_invalid(status,
                          "row_partition_types has %zu names for %d tensors, but there must be one "
                          "for each, and 1 to %d of them",
                          attr_length(list), given, SHAPE_MAX_RANK - 1);
  int has_size = spells(names[0], "FIRST_DIM_SIZE");
  out->first = IN_PARTITIONS + has_size;
  out->count = given - has_size;
  if (out->count == 0)
    return status_invalid(status, "row_partition_types must have a name after FIRST_DIM_SIZE");
  for (int i = has_size; i < given; i++) {
    out->has_splits[i - has_size] = spells(names[i], "ROW_SPLITS");
    if (!out->has_splits[i - has_size] && (i == 0 || !spells(names[i], "VALUE_ROWIDS")))
      return status_invalid(status, "row_partition_types[%d] is %s, but must be ROW_SPLITS or %s",
                            i, QUOTED_BYTES(attr_bytes(names[i]), attr_length(names[i])),
                            i == 0 ? "FIRST_DIM_SIZE" : "VALUE_ROWIDS");
  }
  return TF_OK;
}

static TF_Code default_rule(shape given, shape values, TF_Status *status) {
  if (given.rank == SHAPE_UNKNOWN || values.rank == SHAPE_UNKNOWN) return TF_OK;
  bool fits = given.rank < values.rank;
  for (int i = -given.rank; fits && i < 0; i++)
    fits = rule_dim(given, i) == 1 ||
           rule_merge_dim(&(int64_t){rule_dim(values, i)}, rule_dim(given, i));
  if (fits) return TF_OK;
  return status_invalid(status,
                        "default_value has shape %s, which does not broadcast to a row of values, "
                        "whose shape is %s",
                        SHAPE_STRING(given), SHAPE_STRING(values));
}

/* The input `shape` may be a scalar -1 for an unknown rank, and have a -1 for any size. */
static TF_Code read_wanted_shape(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  int rank = rule_shape(inputs, IN_SHAPE).rank;
  if (rank > 0) return rule_read_shape(inputs, IN_SHAPE, 1, "shape", out, status);
  rule_int only = {0};
  if (rank == 0) STATUS_RETURN_IF_ERROR(rule_read_int(inputs, IN_SHAPE, 0, "shape", &only, status));
  if (only.known && only.value != SHAPE_UNKNOWN)
    return status_invalid(status, "shape is the scalar %lld, but must be a vector or -1",
                          (long long)only.value);
  out->rank = SHAPE_UNKNOWN;
  return TF_OK;
}

/* Sizes that depend on the partitions' values are left unknown. */
static TF_Code to_tensor_rule(const rule_inputs *inputs, const attr_set *attrs, partitions *levels,
                              shape_buffer *out, TF_Status *status) {
  shape values = rule_shape(inputs, IN_VALUES);
  STATUS_RETURN_IF_ERROR(read_partitions(attrs, inputs->count, levels, status));
  for (int i = IN_PARTITIONS; i < inputs->count; i++)
    STATUS_RETURN_IF_ERROR(
        rule_rank(rule_shape(inputs, i), i >= levels->first, "a row partition", status));
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(values, 1, "values", status));
  STATUS_RETURN_IF_ERROR(default_rule(rule_shape(inputs, IN_DEFAULT), values, status));
  STATUS_RETURN_IF_ERROR(read_wanted_shape(inputs, out, status));
  if (values.rank == SHAPE_UNKNOWN) return TF_OK;
  shape_buffer own;
  STATUS_RETURN_IF_ERROR(shape_buffer_set_rank(&own, levels->count + values.rank, status));
  for (int i = 1; i < values.rank; i++) own.dims[levels->count + i] = values.dims[i];
  return rule_merge_shape(out, shape_of(&own), "the wanted shape and the ragged tensor", status);
}

static void infer_to_tensor(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  partitions levels;
  shape_buffer result;
  if (to_tensor_rule(&inputs, &context->attrs, &levels, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

/* Walks over a level's rows in order. With row ids, it skips those that are empty. */
typedef struct cursor {
  const TF_Tensor *partition;
  bool has_splits;
  int64_t row, begin, end;
} cursor;

static inline bool next_row(cursor *self) {
  const TF_Tensor *partition = self->partition;
  self->begin = self->end;
  if (self->has_splits) {
    if (self->row + 2 >= partition->count) return false;
    self->end = index_at(partition, ++self->row + 1);
    return true;
  }
  if (self->begin == partition->count) return false;
  self->row = index_at(partition, self->end++);
  while (self->end < partition->count && index_at(partition, self->end) == self->row) self->end++;
  return true;
}

/* Checks a level that divides at most `items` among at most `*rows`. Sets `*rows` to the number of
 * items that it has, and `*longest` to the most that a row has. */
static TF_Code measure(cursor level, int64_t items, int64_t *rows, int64_t *longest,
                       TF_Status *status) {
  if (level.has_splits) {
    if (level.partition->count == 0)
      return status_invalid(status, "row splits are empty, but need an element even for no rows");
    STATUS_RETURN_IF_ERROR(ragged_check_splits(level.partition, items, RAGGED_START, status));
  } else if (level.partition->count > items) {
    return status_invalid(status, "there are %lld row ids, but only %lld values",
                          (long long)level.partition->count, (long long)items);
  }
  *longest = 0;
  for (int64_t previous = 0; next_row(&level); previous = level.row) {
    if (level.row < previous || level.row >= *rows)
      return status_invalid(status,
                            "a row partition has row %lld, which must be in [%lld, %lld): rows "
                            "may not decrease, nor pass those of the level before",
                            (long long)level.row, (long long)previous, (long long)*rows);
    if (level.end - level.begin > *longest) *longest = level.end - level.begin;
  }
  *rows = level.end;
  return TF_OK;
}

/* Starts the cursors, checks their levels, and fills in the sizes that are unknown. */
static TF_Code resolve(TF_Tensor *const *inputs, const partitions *levels, cursor *cursors,
                       int64_t *dims, TF_Status *status) {
  const TF_Tensor *outermost = inputs[IN_PARTITIONS];
  int64_t rows = levels->first > IN_PARTITIONS ? index_at(outermost, 0) : outermost->count - 1;
  if (rows < 0)
    return status_invalid(status, "the row partitions give %lld rows, but that may not be negative",
                          (long long)rows);
  if (dims[0] == SHAPE_UNKNOWN) dims[0] = rows;
  for (int i = 0; i < levels->count; i++) {
    int64_t longest, items = i + 1 < levels->count ? INT64_MAX : tensor_dims(inputs[IN_VALUES])[0];
    cursors[i] = (cursor){inputs[levels->first + i], levels->has_splits[i], -1, 0, 0};
    STATUS_RETURN_IF_ERROR(measure(cursors[i], items, &rows, &longest, status));
    if (dims[i + 1] == SHAPE_UNKNOWN) dims[i + 1] = longest;
  }
  return TF_OK;
}

/* Where the current row of a level goes among all rows of that level in the result, or -1 if it is
 * cut off. It moves the cursors before that level up to the rows that hold this one. */
static int64_t place_of_row(cursor *cursors, int level, const int64_t *dims) {
  int64_t place = 0, stride = 1, row = cursors[level].row;
  for (int outer = level - 1; outer >= 0; outer--) {
    cursor *parent = &cursors[outer];
    while (parent->end <= row) next_row(parent);
    if (row - parent->begin >= dims[outer + 1]) return -1;
    place += (row - parent->begin) * stride;
    stride *= dims[outer + 1];
    row = parent->row;
  }
  return row < dims[0] ? place + row * stride : -1;
}

static bool fill_with_default(TF_OpKernelContext *context, TF_Tensor *output) {
  const TF_Tensor *value = context->inputs[IN_DEFAULT];
  if (value->count == 1) return kernel_fill(context, output, tensor_data(value));
  strided_map map;
  strided_map_repeat(&map, tensor_shape(value), tensor_shape(output));
  return kernel_engines(context)->copy(context, output->dtype, tensor_data(output),
                                       tensor_data(value), &map);
}

static void compute_to_tensor(void *attrs, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  partitions levels;
  cursor cursors[SHAPE_MAX_RANK];
  shape_buffer result;
  if (to_tensor_rule(&inputs, attrs, &levels, &result, &context->status) != TF_OK ||
      resolve(context->inputs, &levels, cursors, result.dims, &context->status) != TF_OK)
    return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output || output->count == 0 || !fill_with_default(context, output)) return;
  const TF_Tensor *values = context->inputs[IN_VALUES];
  int64_t size = ragged_row_size(values), width = result.dims[levels.count];
  for (cursor *last = &cursors[levels.count - 1]; next_row(last);) {
    int64_t place = place_of_row(cursors, levels.count - 1, result.dims);
    int64_t length = last->end - last->begin < width ? last->end - last->begin : width;
    if (place >= 0 && !rows_copy(context, output, place * width * size, values, last->begin * size,
                                 length * size))
      return;
  }
}

static const builtin_op ops[] = {
    OP("RaggedTensorToTensor", infer_to_tensor,
       KERNEL(ANY_TYPE("T"), .index_attr = "Tindex", HOST_CODE_WITH_ATTRS(compute_to_tensor))),
};

OP_TABLE(ragged_to_tensor_ops, ops);
