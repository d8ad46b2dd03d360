#include "ops/sparse/rows.h"

TF_Tensor *rows_output(TF_OpKernelContext *context, int index, shape dims) {
  return context->status.code == TF_OK ? kernel_allocate_output(context, index, dims) : NULL;
}

TF_Tensor *rows_output_splits(TF_OpKernelContext *context, int index, int64_t rows, int64_t total) {
  if (total > INT32_MAX && context->plan->outputs[index].dtype == TF_INT32)
    status_format(status_if_ok(&context->status), TF_INVALID_ARGUMENT,
                  "%lld values do not fit row splits of int32; make their type int64",
                  (long long)total);
  TF_Tensor *splits = rows_output_vector(context, index, rows_split_count(rows));
  if (splits) index_set(splits, 0, 0);
  return splits;
}

bool rows_temporary(TF_OpKernelContext *context, TF_DataType dtype, shape dims, TF_Tensor *out) {
  tensor_layout layout;
  return tensor_layout_init(&layout, dtype, dims, &context->status) == TF_OK &&
         tensor_init_host(out, &layout, &context->status) == TF_OK;
}

static ALWAYS_INLINE void move_sized(char *to, const char *from, bool repeats,
                                     const int64_t *places, int64_t count, size_t size,
                                     bool gathers) {
  for (int64_t i = 0; i < count; i++)
    memcpy(to + (gathers ? i : places[i]) * size,
           from + (repeats   ? 0
                   : gathers ? places[i]
                             : i) *
                      size,
           size);
}

static ALWAYS_INLINE bool move_rows(TF_OpKernelContext *context, TF_Tensor *to,
                                    const TF_Tensor *from, const int64_t *places, int64_t count,
                                    int64_t width, bool gathers) {
  bool repeats = from->rank == 0;
  switch (dtype_is_boxed(to->dtype) ? 0 : width * dtype_size(to->dtype)) {
#define SIZED(size)                                                                        \
  case size:                                                                               \
    move_sized(tensor_data(to), tensor_data(from), repeats, places, count, size, gathers); \
    return true;
    SIZED(4) SIZED(8) SIZED(16) default : break;
  }
  for (int64_t i = 0; i < count; i++)
    if (!rows_copy(context, to, (gathers ? i : places[i]) * width, from,
                   (repeats   ? 0
                    : gathers ? places[i]
                              : i) *
                       width,
                   width))
      return false;
  return true;
}

bool rows_gather(TF_OpKernelContext *context, TF_Tensor *to, const TF_Tensor *from,
                 const int64_t *places, int64_t count, int64_t width) {
  return move_rows(context, to, from, places, count, width, true);
}

bool rows_scatter(TF_OpKernelContext *context, TF_Tensor *to, const TF_Tensor *from,
                  const int64_t *places, int64_t count, int64_t width) {
  return move_rows(context, to, from, places, count, width, false);
}

void rows_infer(TF_ShapeInferenceContext *context, int index, shape value, TF_Status *status) {
  if (status->code == TF_OK) shape_inference_set_output(context, index, value, status);
}

TF_Code rows_vector_rule(shape given, int64_t *length, const char *what, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(given, 1, what, status));
  if (rule_merge_dim(length, rule_dim(given, 0))) return TF_OK;
  return status_invalid(status, "%s has shape %s, but must have shape [%lld]", what,
                        SHAPE_STRING(given), (long long)*length);
}

TF_Code rows_single_rule(shape given, const char *what, TF_Status *status) {
  int64_t count;
  STATUS_RETURN_IF_ERROR(rule_count(given, &count, status));
  if (rule_merge_dim(&count, 1)) return TF_OK;
  return status_invalid(status, "%s has shape %s, but must be a scalar", what, SHAPE_STRING(given));
}

void *rows_keep_attrs(TF_OpKernelConstruction *construction) {
  attr_set *attrs = kernel_new_state(construction, sizeof *attrs);
  if (!attrs) return NULL;
  attr_set_init(attrs);
  attr_set_merge(attrs, &construction->attrs, &construction->status);
  return attrs;
}

void rows_drop_attrs(void *attrs) {
  if (attrs) attr_set_destroy(attrs);
  mem_free(attrs);
}
