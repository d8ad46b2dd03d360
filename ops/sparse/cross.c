/* The ops that cross features: their rules, and how their inputs make the columns of a crossing. */
#include "ops/sparse/crossing.h"
#include "ops/string/hashes.h"

static TF_Code merge_rows(int64_t *rows, int64_t given, TF_Status *status) {
  if (rule_merge_dim(rows, given)) return TF_OK;
  return status_invalid(status, "a column has %lld rows, but those before it have %lld",
                        (long long)given, (long long)*rows);
}

/* Where each kind of column is among an op's inputs, which have the ragged ones first. */
typedef struct column_inputs {
  int ragged, sparse, dense;
  const char *order; /* a letter R, S or D for each column; NULL for sparse before dense */
} column_inputs;

static int first_sparse(const column_inputs *self) { return 2 * self->ragged; }
static int first_dense(const column_inputs *self) { return first_sparse(self) + 3 * self->sparse; }
static int column_count(const column_inputs *self) {
  return self->ragged + self->sparse + self->dense;
}

static TF_Code columns_rule(const rule_inputs *inputs, const column_inputs *self, int64_t *rows,
                            TF_Status *status) {
  *rows = column_count(self) ? SHAPE_UNKNOWN : 0;
  for (int i = 0; i < self->ragged; i++) {
    shape splits = rule_shape(inputs, self->ragged + i);
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, i), 1, "a ragged column", status));
    STATUS_RETURN_IF_ERROR(rule_rank(splits, 1, "a tensor of row splits", status));
    int64_t count = rule_dim(splits, 0);
    if (count == 0)
      return status_invalid(status, "row splits are empty, but need an element even for no rows");
    STATUS_RETURN_IF_ERROR(merge_rows(rows, count < 0 ? SHAPE_UNKNOWN : count - 1, status));
  }
  for (int i = 0; i < self->sparse; i++) {
    sparse_tensor column;
    STATUS_RETURN_IF_ERROR(
        sparse_rule(inputs, first_sparse(self) + i, self->sparse, &column, status));
    if (!rule_merge_dim(&column.rank, 2))
      return status_invalid(status, "sparse column %d has rank %lld, but must be a matrix", i,
                            (long long)column.rank);
    if (!rule_is_in_kernel(inputs)) continue;
    if (sparse_dims(&column)[0] < 0) return sparse_check_shape(&column, false, status);
    STATUS_RETURN_IF_ERROR(merge_rows(rows, sparse_dims(&column)[0], status));
  }
  for (int i = 0; i < self->dense; i++) {
    shape column = rule_shape(inputs, first_dense(self) + i);
    STATUS_RETURN_IF_ERROR(rule_rank(column, 2, "a dense column", status));
    STATUS_RETURN_IF_ERROR(merge_rows(rows, rule_dim(column, 0), status));
  }
  return TF_OK;
}

/* The inputs after the columns tell the three sparse ops apart. */
enum { CROSS_WITH_ATTRS = 0, CROSS_WITH_SEPARATOR = 1, CROSS_WITH_SALT = 3 };

static int length_of(const attr_set *attrs, const char *name, int otherwise) {
  const attr_value *list = attr_set_lookup(attrs, name);
  return list && list->kind == ATTR_LIST ? (int)attr_length(*list) : otherwise;
}

static TF_Code sparse_cross_rule(const rule_inputs *inputs, const attr_set *attrs, int extra,
                                 column_inputs *out, int64_t *rows, TF_Status *status) {
  int64_t count;
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "N", &count, status));
  if (count < 0 || count > (inputs->count - extra) / 3 ||
      count != length_of(attrs, "sparse_types", (int)count))
    return status_invalid(status, "N is %lld, but must be the number of sparse_types",
                          (long long)count);
  int last = inputs->count - 1;
  *out = (column_inputs){0, (int)count, inputs->count - extra - 3 * (int)count, NULL};
  STATUS_RETURN_IF_ERROR(columns_rule(inputs, out, rows, status));
  if (extra == CROSS_WITH_SEPARATOR) return rule_rank(rule_shape(inputs, last), 0, "sep", status);
  if (extra != CROSS_WITH_SALT) return TF_OK;
  STATUS_RETURN_IF_ERROR(rows_single_rule(rule_shape(inputs, last - 2), "num_buckets", status));
  STATUS_RETURN_IF_ERROR(rows_single_rule(rule_shape(inputs, last - 1), "strong_hash", status));
  STATUS_RETURN_IF_ERROR(rule_count(rule_shape(inputs, last), &count, status));
  if (rule_merge_dim(&count, 2)) return TF_OK;
  return status_invalid(status, "salt has %lld elements, but must have 2", (long long)count);
}

static TF_Code ragged_cross_rule(const rule_inputs *inputs, const attr_set *attrs,
                                 column_inputs *out, int64_t *rows, TF_Status *status) {
  attr_value order;
  int64_t sparse;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "input_order", ATTR_STRING, false, &order, status));
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "Nsparse", &sparse, status));
  *out = (column_inputs){.order = attr_bytes(order)};
  for (size_t i = 0; i < attr_length(order) && i < (size_t)inputs->count; i++) {
    out->ragged += out->order[i] == 'R';
    out->sparse += out->order[i] == 'S';
    out->dense += out->order[i] == 'D';
  }
  if ((size_t)column_count(out) != attr_length(order) || out->sparse != sparse ||
      first_dense(out) + out->dense != inputs->count ||
      out->ragged != length_of(attrs, "ragged_values_types", out->ragged) ||
      out->ragged != length_of(attrs, "ragged_splits_types", out->ragged) ||
      out->sparse != length_of(attrs, "sparse_values_types", out->sparse))
    return status_invalid(status,
                          "input_order is %s, but must have an R, S or D for each ragged, sparse "
                          "and dense column",
                          QUOTED_BYTES(attr_bytes(order), attr_length(order)));
  return columns_rule(inputs, out, rows, status);
}

static void infer_sparse_cross(TF_ShapeInferenceContext *context, int extra, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  column_inputs columns;
  if (sparse_cross_rule(&inputs, &context->attrs, extra, &columns, &(int64_t){0}, status) == TF_OK)
    sparse_infer(context, 0, 1, SHAPE_UNKNOWN, 2, status);
}

static void infer_ragged_cross(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  column_inputs columns;
  int64_t rows;
  if (ragged_cross_rule(&inputs, &context->attrs, &columns, &rows, status) != TF_OK) return;
  rows_infer_vector(context, 0, SHAPE_UNKNOWN, status);
  rows_infer_vector(context, 1, rows_split_count(rows), status);
}

static void run_cross(TF_OpKernelContext *context, const column_inputs *layout, crossing *self) {
  TF_Tensor *const *inputs = context->inputs;
  self->count = column_count(layout);
  workspace space = {.context = context};
  self->columns = workspace_take(&space, self->count, sizeof *self->columns);
  int ragged = 0, sparse = first_sparse(layout), dense = first_dense(layout);
  for (int i = 0; self->columns && i < self->count; i++) {
    int letter = layout->order ? layout->order[i] : i < layout->sparse ? 'S' : 'D';
    cross_column *column = &self->columns[i];
    if (letter == 'R') {
      *column = (cross_column){.values = inputs[ragged], .splits = inputs[layout->ragged + ragged]};
      ragged++;
    } else if (letter == 'S') {
      *column =
          (cross_column){.values = inputs[layout->sparse + sparse], .indices = inputs[sparse]};
      sparse++;
    } else {
      *column = (cross_column){.values = inputs[dense++]};
    }
  }
  if (self->columns) crossing_run(context, self);
  workspace_release(&space);
}

static crossing crossing_of_attrs(const attr_set *attrs) {
  static const char separator[] = "_X_";
  return (crossing){.separator = separator,
                    .separator_size = sizeof separator - 1,
                    .buckets = attr_set_lookup(attrs, "num_buckets")->bits,
                    .hash_key = (uint64_t)attr_set_lookup(attrs, "hash_key")->bits};
}

static void sparse_cross(TF_OpKernelContext *context, const attr_set *attrs, int extra) {
  rule_inputs inputs = kernel_rule_inputs(context);
  column_inputs columns;
  int64_t rows;
  if (sparse_cross_rule(&inputs, attrs, extra, &columns, &rows, &context->status) != TF_OK) return;
  TF_Tensor *const *rest = context->inputs + inputs.count - extra;
  crossing self = {0};
  if (extra == CROSS_WITH_ATTRS) {
    self = crossing_of_attrs(attrs);
  } else if (extra == CROSS_WITH_SEPARATOR) {
    self.separator = TF_StringGetDataPointer(tensor_data(rest[0]));
    self.separator_size = TF_StringGetSize(tensor_data(rest[0]));
  } else {
    self.buckets = index_at(rest[0], 0);
    self.is_strong = *(const bool *)tensor_data(rest[1]);
    self.salt = tensor_data(rest[2]);
  }
  self.rows = rows;
  run_cross(context, &columns, &self);
}

static void compute_ragged_cross(void *attrs, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  column_inputs columns;
  crossing self = crossing_of_attrs(attrs);
  self.is_ragged = true;
  if (ragged_cross_rule(&inputs, attrs, &columns, &self.rows, &context->status) == TF_OK)
    run_cross(context, &columns, &self);
}

#define SPARSE_CROSS(name, extra)                                                  \
  static void infer_##name(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer_sparse_cross(context, extra, status);                                    \
  }                                                                                \
  static void compute_##name(void *attrs, TF_OpKernelContext *context) {           \
    sparse_cross(context, attrs, extra);                                           \
  }
SPARSE_CROSS(cross, CROSS_WITH_ATTRS)
SPARSE_CROSS(joined, CROSS_WITH_SEPARATOR)
SPARSE_CROSS(salted, CROSS_WITH_SALT)

/* As in TensorFlow, it is the type of the values that decides, and not hashed_output. */
static TF_Code require_if_hashed(const attr_set *attrs, TF_Status *status) {
  bool is_hashed = rule_attr_type(attrs, "out_type") == TF_INT64 ||
                   rule_attr_type(attrs, "out_values_type") == TF_INT64;
  return is_hashed ? hashes_require_farmhash(attrs, status) : TF_OK;
}

static TF_Code require_both_hashes(const attr_set *attrs, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(hashes_require_farmhash(attrs, status));
  return hashes_require_siphash(attrs, status);
}

#define CROSS_CODE(function, requirement)                \
  .devices = ON_CPU, .code = {.require = (requirement),  \
                              .create = rows_keep_attrs, \
                              .compute = (function),     \
                              .destroy = rows_drop_attrs}

static const builtin_op ops[] = {
    OP("SparseCross", infer_cross,
       KERNEL(.constraints = {{"out_type", AS_DEFINED}, {"internal_type", AS_DEFINED}},
              CROSS_CODE(compute_cross, require_if_hashed))),
    OP("SparseCrossV2", infer_joined, KERNEL(CROSS_CODE(compute_joined, NULL))),
    OP("SparseCrossHashed", infer_salted, KERNEL(CROSS_CODE(compute_salted, require_both_hashes))),
    OP("RaggedCross", infer_ragged_cross,
       KERNEL(.index_attr = "out_row_splits_type",
              CROSS_CODE(compute_ragged_cross, require_if_hashed))),
};

OP_TABLE(sparse_cross_ops, ops);
