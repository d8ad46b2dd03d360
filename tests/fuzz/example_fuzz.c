/* The bytes are parsed as a tf.Example and as the context and lists of a tf.SequenceExample. Each
 * has the features f, i and s, of floats, integers and strings. What is accepted must give the same
 * values as a sparse tensor and as a ragged one. */
#include "core/tensor.h"
#include "tests/fuzz/fuzz.h"

enum { KEYS = 3, MOST_OUTPUTS = 6 * KEYS };

static const TF_DataType dtypes[KEYS] = {TF_FLOAT, TF_INT64, TF_STRING};
static const TF_DataType split_types[KEYS] = {TF_INT64, TF_INT32, TF_INT64};

/* A vector of `count` strings of `size` bytes each. */
static void add_strings(TFE_Op *op, const char *bytes, size_t size, int64_t count,
                        TF_Status *status) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, &count, 1, count * sizeof(TF_TString));
  for (int64_t i = 0; i < count; i++)
    TF_StringAssignView((TF_TString *)TF_TensorData(tensor) + i, bytes + i * size, size);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  TFE_OpAddInput(op, handle, status);
  TFE_DeleteTensorHandle(handle);
  TF_DeleteTensor(tensor);
}

static void add_keys(TFE_Op *op, int sparse, int ragged, TF_Status *status) {
  add_strings(op, "fis", 1, sparse, status);
  add_strings(op, "", 0, 0, status);
  add_strings(op, "fis", 1, ragged, status);
}

static TFE_Op *example_op(int sparse, int ragged, const char *data, size_t size,
                          TF_Status *status) {
  TFE_Op *op = TFE_NewOp(fuzz_context(), "ParseExampleV2", status);
  add_strings(op, data, size, 1, status);
  add_strings(op, "", 0, 0, status);
  add_keys(op, sparse, ragged, status);
  TFE_OpSetAttrInt(op, "num_sparse", sparse);
  TFE_OpSetAttrTypeList(op, "Tdense", NULL, 0);
  TFE_OpSetAttrShapeList(op, "dense_shapes", NULL, NULL, 0, status);
  TFE_OpSetAttrTypeList(op, "sparse_types", dtypes, sparse);
  TFE_OpSetAttrTypeList(op, "ragged_value_types", dtypes, ragged);
  TFE_OpSetAttrTypeList(op, "ragged_split_types", split_types, ragged);
  return op;
}

static TFE_Op *sequence_op(int sparse, int ragged, const char *data, size_t size,
                           TF_Status *status) {
  TFE_Op *op = TFE_NewOp(fuzz_context(), "ParseSequenceExampleV2", status);
  add_strings(op, data, size, 1, status);
  add_strings(op, "", 0, 0, status);
  add_keys(op, 0, 0, status);
  add_keys(op, sparse, ragged, status);
  TF_Tensor *flags = TF_AllocateTensor(TF_BOOL, &(int64_t){0}, 1, 0);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(flags, status);
  TFE_OpAddInput(op, handle, status);
  TFE_DeleteTensorHandle(handle);
  TF_DeleteTensor(flags);
  TFE_OpSetAttrInt(op, "Nfeature_list_sparse", sparse);
  TFE_OpSetAttrTypeList(op, "feature_list_sparse_types", dtypes, sparse);
  TFE_OpSetAttrTypeList(op, "feature_list_ragged_value_types", dtypes, ragged);
  TFE_OpSetAttrTypeList(op, "feature_list_ragged_split_types", split_types, ragged);
  return op;
}

/* Runs and deletes the op, and keeps a tensor for each key from output `first` on. */
static bool run(TFE_Op *op, int first, TF_Tensor *out[KEYS], TF_Status *status) {
  TFE_TensorHandle *outputs[MOST_OUTPUTS];
  int count = MOST_OUTPUTS;
  TFE_Execute(op, outputs, &count, status);
  TFE_DeleteOp(op);
  if (TF_GetCode(status) != TF_OK) {
    FUZZ_CHECK(TF_GetCode(status) == TF_INVALID_ARGUMENT);
    fuzz_check_message(status);
    return false;
  }
  for (int i = 0; i < KEYS; i++) out[i] = TFE_TensorHandleResolve(outputs[first + i], status);
  for (int i = 0; i < count; i++) TFE_DeleteTensorHandle(outputs[i]);
  return true;
}

static void check_same(TF_Tensor *a, TF_Tensor *b, size_t input_size) {
  FUZZ_CHECK(a->dtype == b->dtype && a->count == b->count && (size_t)a->count <= input_size);
  const TF_TString *x = tensor_data(a), *y = tensor_data(b);
  for (int64_t i = 0; a->dtype == TF_STRING && i < a->count; i++, x++, y++)
    FUZZ_CHECK(
        TF_StringGetSize(x) == TF_StringGetSize(y) &&
        !memcmp(TF_StringGetDataPointer(x), TF_StringGetDataPointer(y), TF_StringGetSize(x)));
  if (a->dtype != TF_STRING && a->count) FUZZ_CHECK(!memcmp(x, y, tensor_bytes(a)));
  TF_DeleteTensor(a);
  TF_DeleteTensor(b);
}

static bool parses(TFE_Op *(*make)(int, int, const char *, size_t, TF_Status *), const char *data,
                   size_t size, TF_Status *status) {
  TF_Tensor *sparse[KEYS], *ragged[KEYS];
  if (!run(make(KEYS, 0, data, size, status), KEYS, sparse, status)) return false;
  bool is_accepted = run(make(0, KEYS, data, size, status), 0, ragged, status);
  FUZZ_CHECK(is_accepted);
  for (int i = 0; i < KEYS; i++) check_same(sparse[i], ragged[i], size);
  return true;
}

bool fuzz_example(const char *data, size_t size, TF_Status *status) {
  return parses(example_op, data, size, status) && parses(sequence_op, data, size, status);
}
