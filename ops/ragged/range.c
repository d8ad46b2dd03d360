/* RaggedRange makes a range for each row. Any of starts, limits and deltas may be one scalar. */
#include <math.h>

#include "ops/ragged/ragged.h"
#include "ops/sparse/number.h"

static TF_Code range_rule(const rule_inputs *inputs, int64_t *rows, TF_Status *status) {
  static const char *const names[] = {"starts", "limits", "deltas"};
  bool are_scalars = true;
  *rows = SHAPE_UNKNOWN;
  for (int i = 0; i < 3; i++) {
    if (rule_shape(inputs, i).rank == 0) continue;
    are_scalars = false;
    STATUS_RETURN_IF_ERROR(rows_vector_rule(rule_shape(inputs, i), rows, names[i], status));
  }
  if (are_scalars) *rows = 1;
  return TF_OK;
}

static void infer_range(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int64_t rows;
  if (range_rule(&inputs, &rows, status) != TF_OK) return;
  rows_infer_vector(context, 0, rows_split_count(rows), status);
  rows_infer_vector(context, 1, SHAPE_UNKNOWN, status);
}

static wide_number argument(const TF_OpKernelContext *context, int input, int64_t row) {
  return wide_at(context->inputs[input], context->inputs[input]->rank ? row : 0);
}

/* UINT64_MAX if the range has no length: its step is 0, or a number in it is not finite. */
static uint64_t row_length(const TF_OpKernelContext *context, int64_t row) {
  wide_number start = argument(context, 0, row), limit = argument(context, 1, row);
  wide_number delta = argument(context, 2, row);
  TF_DataType dtype = context->inputs[0]->dtype;
  if (dtype_set_has(DTYPES_INTEGER, dtype)) {
    int64_t from = (int64_t)start.bits, to = (int64_t)limit.bits, step = (int64_t)delta.bits;
    if (step == 0) return UINT64_MAX;
    if (step > 0) return to > from ? (limit.bits - start.bits - 1) / delta.bits + 1 : 0;
    return to < from ? (start.bits - limit.bits - 1) / -delta.bits + 1 : 0;
  }
  if (delta.real == 0) return UINT64_MAX;
  if (delta.real > 0 ? limit.real < start.real : limit.real > start.real) return 0;
  double steps = dtype == TF_FLOAT ? ((float)limit.real - (float)start.real) / (float)delta.real
                                   : (limit.real - start.real) / delta.real;
  return fabs(steps) < 0x1p63 ? (uint64_t)ceil(fabs(steps)) : UINT64_MAX;
}

/* Each value is the one before it plus the step, which is how TensorFlow rounds them. */
#define WRITE_RANGE(T, first, step)                                                   \
  do {                                                                                \
    T value = (T)(first);                                                             \
    for (int64_t i = begin; i < end; i++, value += (T)(step)) ((T *)data)[i] = value; \
  } while (0)

static void write_row(TF_Tensor *values, int64_t begin, int64_t end, wide_number start,
                      wide_number delta) {
  void *data = tensor_data(values);
  switch (values->dtype) {
    case TF_FLOAT: WRITE_RANGE(float, start.real, delta.real); break;
    case TF_DOUBLE: WRITE_RANGE(double, start.real, delta.real); break;
    case TF_INT32: WRITE_RANGE(uint32_t, start.bits, delta.bits); break;
    default: WRITE_RANGE(uint64_t, start.bits, delta.bits);
  }
}

static void compute_range(void *state UNUSED, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  int64_t rows, total = 0;
  if (range_rule(&inputs, &rows, &context->status) != TF_OK) return;
  TF_Tensor *splits = rows_output_splits(context, 0, rows, 0);
  if (!splits) return;
  int64_t most = splits->dtype == TF_INT32 ? INT32_MAX : INT64_MAX;
  for (int64_t row = 0; row < rows; row++) {
    uint64_t length = row_length(context, row);
    if (length > (uint64_t)(most - total)) {
      status_format(&context->status, TF_INVALID_ARGUMENT,
                    "range %lld must be finite, have a delta that is not 0, and bring the number "
                    "of values to at most %lld",
                    (long long)row, (long long)most);
      return;
    }
    total += (int64_t)length;
    index_set(splits, row + 1, total);
  }
  TF_Tensor *values = rows_output_vector(context, 1, total);
  for (int64_t row = 0; values && row < rows; row++)
    write_row(values, index_at(splits, row), index_at(splits, row + 1), argument(context, 0, row),
              argument(context, 2, row));
}

static const builtin_op ops[] = {
    OP("RaggedRange", infer_range,
       KERNEL(TYPES("T", DTYPES_REAL & ~DTYPE_BIT(TF_BFLOAT16)), .index_attr = "Tsplits",
              HOST_CODE(compute_range))),
};

OP_TABLE(ragged_range_ops, ops);
