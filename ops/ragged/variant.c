/* RaggedTensorToVariant and RaggedTensorFromVariant pack a ragged tensor, or each of its rows, into
 * a variant. That is how tf.map_fn keeps them in tensor lists. */
#include "ops/ragged/ragged.h"

typedef struct ragged_object {
  int64_t levels;
  TF_Tensor *parts; /* each level's splits, and then the values; all have been checked */
} ragged_object;

static void destroy_ragged(void *fields) {
  ragged_object *self = fields;
  for (int64_t i = 0; self->parts && i <= self->levels; i++) tensor_clear(&self->parts[i]);
  mem_free(self->parts);
}

static TF_Code serialize_ragged(const void *fields UNUSED, TF_Buffer *out UNUSED,
                                TF_Status *status) {
  return status_set(
      status, TF_UNIMPLEMENTED,
      "a ragged tensor in a variant cannot be serialized; pass its splits and values");
}

static const object_type ragged_type = {"ragged tensor", sizeof(ragged_object), destroy_ragged,
                                        serialize_ragged};

/* The unset parts of a new object in an element of output 0. */
static TF_Tensor *new_parts(TF_OpKernelContext *context, int64_t element, int levels) {
  ragged_object *self =
      object_new(&ragged_type, NULL, 0, (TF_TString *)tensor_data(context->outputs[0]) + element);
  if (!self) {
    status_no_memory(&context->status);
    return NULL;
  }
  *self = (ragged_object){levels, mem_zeroed((size_t)levels + 1, sizeof *self->parts)};
  if (!self->parts) status_no_memory(&context->status);
  return self->parts;
}

static TF_Code pack_rule(const rule_inputs *inputs, bool is_batch, shape_buffer *out,
                         TF_Status *status) {
  int levels = inputs->count - 1;
  if (levels > 0 || is_batch) STATUS_RETURN_IF_ERROR(ragged_rule(inputs, levels, status));
  out->rank = is_batch;
  int64_t size = is_batch ? rule_dim(rule_shape(inputs, 0), 0) : SHAPE_UNKNOWN;
  out->dims[0] = size > 0 && levels > 0 ? size - 1 : size;
  return TF_OK;
}

static void infer_pack(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  bool is_batch;
  shape_buffer result;
  if (rule_attr_bool(&context->attrs, "batched_input", &is_batch, status) == TF_OK &&
      pack_rule(&inputs, is_batch, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

/* A row has one level less or, if there is none, one dimension less. */
static bool pack_row(TF_OpKernelContext *context, int levels, int64_t row) {
  TF_Tensor *part = new_parts(context, row, levels ? levels - 1 : 0);
  if (!part) return false;
  int64_t begin = row, end = row + 1;
  for (int level = 0; level < levels; level++) {
    const TF_Tensor *splits = context->inputs[level];
    int64_t first = index_at(splits, begin), count = end - begin + 1;
    if (level > 0) {
      if (!rows_temporary(context, splits->dtype, (shape){1, &count}, part)) return false;
      for (int64_t i = 0; i < count; i++) index_set(part, i, index_at(splits, begin + i) - first);
      part++;
    }
    begin = first;
    end = index_at(splits, end);
  }
  const TF_Tensor *values = context->inputs[levels];
  shape_buffer dims;
  shape_buffer_set(&dims, tensor_shape(values));
  dims.dims[0] = end - begin;
  if (levels == 0) shape_buffer_remove(&dims, 0);
  return rows_temporary(context, values->dtype, shape_of(&dims), part) &&
         rows_copy(context, part, 0, values, begin * ragged_row_size(values), part->count);
}

static void compute_pack(void *batched_input, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  bool is_batch = ((const attr_value *)batched_input)->bits;
  int levels = inputs.count - 1;
  shape_buffer result;
  if (pack_rule(&inputs, is_batch, &result, &context->status) != TF_OK ||
      (levels > 0 && !ragged_check(context, levels, RAGGED_ALL)) ||
      !kernel_allocate_output(context, 0, shape_of(&result)))
    return;
  if (is_batch) {
    for (int64_t row = 0; row < result.dims[0] && pack_row(context, levels, row);) row++;
    return;
  }
  TF_Tensor *parts = new_parts(context, 0, levels);
  for (int i = 0; parts && i <= levels; i++)
    if (tensor_init_shared(&parts[i], context->inputs[i], &context->status) != TF_OK) return;
}

/* Each axis of the variants adds a level, unless the result has none. `*levels` is how many each
 * variant has. */
static TF_Code unpack_rule(shape variants, const attr_set *attrs, int result_levels,
                           int64_t *levels, TF_Status *status) {
  int64_t given;
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "input_ragged_rank", &given, status));
  if (variants.rank == SHAPE_UNKNOWN) return TF_OK;
  *levels = result_levels ? result_levels - variants.rank : 0;
  if (*levels >= 0 && (given == -1 || given == *levels)) return TF_OK;
  return status_invalid(status,
                        "output_ragged_rank is %d, but must be input_ragged_rank, %lld, plus the "
                        "rank of the variants, %d",
                        result_levels, (long long)given, variants.rank);
}

static void infer_unpack(TF_ShapeInferenceContext *context, TF_Status *status) {
  int result_levels = context->output_count - 1;
  if (unpack_rule(context->inputs[0], &context->attrs, result_levels, &(int64_t){0}, status) !=
      TF_OK)
    return;
  for (int i = 0; i < result_levels; i++) rows_infer_vector(context, i, SHAPE_UNKNOWN, status);
}

static const TF_Tensor *parts_of(const TF_OpKernelContext *context, int64_t element) {
  const TF_TString *elements = tensor_data(context->inputs[0]);
  return ((const ragged_object *)object_in(&elements[element], &ragged_type))->parts;
}

/* Whether each variant fits the outputs, and has values like those of the first from `axis` on. */
static TF_Code check_variants(TF_OpKernelContext *context, int64_t levels, int axis) {
  const plan *self = context->plan;
  const TF_TString *elements = tensor_data(context->inputs[0]);
  TF_DataType dtype = self->outputs[self->output_count - 1].dtype;
  for (int64_t i = 0; i < context->inputs[0]->count; i++) {
    const ragged_object *each = object_in(&elements[i], &ragged_type);
    if (!each || each->levels != levels || each->parts[levels].dtype != dtype ||
        (levels > 0 && each->parts[0].dtype != self->outputs[0].dtype))
      return status_invalid(&context->status,
                            "variant %lld must hold a tensor of %s whose ragged rank is %lld, with "
                            "splits of the type Tsplits",
                            (long long)i, dtype_name(dtype), (long long)levels);
    shape own = tensor_shape(&each->parts[levels]),
          first = tensor_shape(&parts_of(context, 0)[levels]);
    if (own.rank < axis || !shape_equal((shape){own.rank - axis, own.dims + axis},
                                        (shape){first.rank - axis, first.dims + axis}))
      return status_invalid(&context->status,
                            "variant %lld has values of shape %s, which cannot be stacked with %s",
                            (long long)i, SHAPE_STRING(own), SHAPE_STRING(first));
  }
  return TF_OK;
}

/* How many rows a variant has at a level, where `levels` stands for the values. */
static int64_t rows_at(const TF_Tensor *parts, int64_t level, int64_t levels) {
  return tensor_dims(&parts[level])[0] - (level < levels);
}

/* Joins the variants' splits of a level. Level -1 has one row for each variant. Updates `*rows` to
 * the number of items in them. */
static bool join_splits(TF_OpKernelContext *context, int64_t level, int64_t levels, int64_t *rows) {
  int64_t count = context->inputs[0]->count, items = 0, written = 0;
  for (int64_t i = 0; i < count; i++)
    if (rule_add_dims(items, rows_at(parts_of(context, i), level + 1, levels), &items,
                      &context->status) != TF_OK)
      return false;
  TF_Tensor *splits =
      rows_output_splits(context, context->inputs[0]->rank + (int)level, *rows, items);
  *rows = 0;
  for (int64_t i = 0; splits && i < count; i++) {
    const TF_Tensor *parts = parts_of(context, i);
    for (int64_t k = 1; level >= 0 && k < parts[level].count; k++)
      index_set(splits, ++written, *rows + index_at(&parts[level], k));
    *rows += rows_at(parts, level + 1, levels);
    if (level < 0) index_set(splits, ++written, *rows);
  }
  return splits != NULL;
}

static void compute_unpack(void *attrs, TF_OpKernelContext *context) {
  const TF_Tensor *variants = context->inputs[0];
  int last = context->plan->output_count - 1;
  int64_t levels = 0, rows = variants->count;
  if (unpack_rule(tensor_shape(variants), attrs, last, &levels, &context->status) != TF_OK ||
      check_variants(context, levels, last > 0) != TF_OK)
    return;
  if (variants->rank == 0) {
    for (int i = 0; i <= last && kernel_share_output(context, i, &parts_of(context, 0)[i]);) i++;
    return;
  }
  if (last > 0 && !ragged_output_even_splits(context, tensor_shape(variants))) return;
  for (int64_t level = -1; last > 0 && level < levels; level++)
    if (!join_splits(context, level, levels, &rows)) return;
  shape_buffer dims;
  shape_buffer_set(&dims,
                   variants->count ? tensor_shape(&parts_of(context, 0)[levels]) : (shape){0});
  if (dims.rank > 0 && last > 0) shape_buffer_remove(&dims, 0);
  if (shape_buffer_insert(&dims, 0, rows, &context->status) != TF_OK) return;
  TF_Tensor *values = kernel_allocate_output(context, last, shape_of(&dims));
  for (int64_t i = 0, at = 0; values && i < variants->count; i++) {
    const TF_Tensor *piece = &parts_of(context, i)[levels];
    if (!rows_copy(context, values, at, piece, 0, piece->count)) return;
    at += piece->count;
  }
}

#define VARIANT_TYPES .constraints = {{"Tvalues", DTYPES_ALL}, {"Tsplits", AS_DEFINED}}

static const builtin_op ops[] = {
    OP("RaggedTensorToVariant", infer_pack,
       KERNEL(.devices = ON_CPU, VARIANT_TYPES, KERNEL_MOVES_WITH(compute_pack, "batched_input"))),
    OP("RaggedTensorFromVariant", infer_unpack,
       KERNEL(VARIANT_TYPES, HOST_CODE_WITH_ATTRS(compute_unpack))),
};

OP_TABLE(ragged_variant_ops, ops);
