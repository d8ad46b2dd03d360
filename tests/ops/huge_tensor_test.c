/* The CPU's engines on more than 2^31 elements. The input is zeros but for its last element, so its
 * pages take no memory; a result takes 2 GB. */
#include <sys/mman.h>

#include "tests/support/testing.h"

enum { ROWS = 32769, COLUMNS = 65536, LAST = 7 };
#define ELEMENTS ((int64_t)ROWS * COLUMNS)

static TFE_Context *context;
static int8_t *bytes;

static void keep(void *data UNUSED, size_t size UNUSED, void *arg UNUSED) {}

static TFE_TensorHandle *new_input(const int64_t *dims, int rank) {
  TF_Tensor *tensor = TF_NewTensor(TF_INT8, dims, rank, bytes, ELEMENTS, keep, NULL);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, test_status);
  TF_DeleteTensor(tensor);
  return handle;
}

static const struct row {
  const char *op;
  bool is_matrix;
  TF_DataType dtype; /* of the second input */
  int rank;
  int64_t length, argument[2], result_count, first, last;
} rows[] = {
    {"Max", false, TF_INT64, 0, 1, {0}, 1, LAST, LAST},
    {"Sum", true, TF_INT64, 0, 1, {0}, COLUMNS, 0, LAST},
    {"Sum", true, TF_INT64, 0, 1, {1}, ROWS, 0, LAST},
    {"ArgMax", false, TF_INT64, 0, 1, {0}, 1, ELEMENTS - 1, ELEMENTS - 1},
    {"AddV2", true, TF_INT8, 0, 1, {3}, ELEMENTS, 3, LAST + 3},
    {"Transpose", true, TF_INT64, 1, 2, {1, 0}, ELEMENTS, 0, LAST},
};

static int64_t element(const TF_Tensor *tensor, int64_t index) {
  if (TF_TensorType(tensor) == TF_INT64) return ((const int64_t *)TF_TensorData(tensor))[index];
  return ((const uint8_t *)TF_TensorData(tensor))[index];
}

static void test_first_and_last_results(void **state) {
  if (TEST_BUILD_IS_SLOW) skip();
  const struct row *row = *state;
  TFE_TensorHandle *x = row->is_matrix ? new_input(DIMS(ROWS, COLUMNS)) : new_input(DIMS(ELEMENTS));
  int8_t byte = (int8_t)row->argument[0];
  TFE_TensorHandle *y = test_handle(row->dtype, &row->length, row->rank,
                                    row->dtype == TF_INT8 ? (const void *)&byte : row->argument);
  TFE_TensorHandle *handle = test_run(test_op(context, row->op, x, y));
  TF_Tensor *result = TFE_TensorHandleResolve(handle, test_status);
  assert_int_equal(TF_TensorElementCount(result), row->result_count);
  assert_int_equal(element(result, 0), row->first);
  assert_int_equal(element(result, row->result_count - 1), row->last);
  TF_DeleteTensor(result);
  TFE_DeleteTensorHandle(handle);
  TFE_DeleteTensorHandle(y);
  TFE_DeleteTensorHandle(x);
}

int main(void) {
  bytes = mmap(NULL, ELEMENTS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
               -1, 0);
  if (bytes == MAP_FAILED) return 1;
  bytes[ELEMENTS - 1] = LAST;
  context = test_context(1);
  int failures = test_run_rows(rows, test_first_and_last_results);
  TFE_DeleteContext(context);
  return failures;
}
