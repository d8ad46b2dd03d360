/* Who frees the long strings of a tensor. They come from malloc, whose own count shows a leak;
 * under AddressSanitizer, that does instead. */
#include <malloc.h>
#include <string.h>

#include "tests/support/state.h"

enum { LONG = 5000, ROUNDS = 200 };

static const char long_text[LONG];
static TFE_Context *ctx;

static TF_Tensor *fill(TF_Tensor *tensor) {
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++)
    TF_StringCopy((TF_TString *)TF_TensorData(tensor) + i, long_text, LONG);
  return tensor;
}

static TF_Tensor *allocate(int64_t count, size_t room) {
  return TF_AllocateTensor(TF_STRING, &count, 1, room * sizeof(TF_TString));
}

static void delete_filled(void) { TF_DeleteTensor(fill(allocate(3, 3))); }

static void delete_untouched(void) { TF_DeleteTensor(allocate(500, 500)); }

static void free_strings_first(void) {
  TF_Tensor *tensor = fill(allocate(1, 1));
  TF_StringDealloc(TF_TensorData(tensor));
  TF_DeleteTensor(tensor);
}

static void keep_in_a_handle(void) {
  TF_Tensor *tensor = fill(allocate(1, 1));
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, test_status);
  TF_DeleteTensor(tensor);
  tensor = TFE_TensorHandleResolve(handle, test_status);
  TFE_DeleteTensorHandle(handle);
  assert_memory_equal(TF_StringGetDataPointer(TF_TensorData(tensor)), long_text, LONG);
  TF_DeleteTensor(tensor);
}

static void use_the_spare_room(void) {
  TF_Tensor *tensor = fill(allocate(1, 2));
  assert_int_equal(TF_TensorByteSize(tensor), 2 * sizeof(TF_TString));
  memset((TF_TString *)TF_TensorData(tensor) + 1, TF_TSTR_LARGE, sizeof(TF_TString));
  TF_DeleteTensor(tensor);
}

static void grow_and_shrink(void) {
  TF_Tensor *tensor = allocate(0, 3);
  TF_SetShape(tensor, DIMS(3));
  TF_SetShape(fill(tensor), DIMS(1));
  TF_DeleteTensor(tensor);
}

static void replace_by_a_bitcast(void) {
  TF_Tensor *number = test_tensor(TF_FLOAT, SCALAR, NULL), *tensor = fill(allocate(1, 1));
  TF_TensorBitcastFrom(number, TF_INT32, tensor, SCALAR, test_status);
  assert_ok(test_status);
  TF_DeleteTensor(tensor);
  TF_DeleteTensor(number);
}

static void free_own_string(void *data, size_t length UNUSED, void *arg UNUSED) {
  assert_int_equal(TF_StringGetSize(data), LONG);
  TF_StringDealloc(data);
}

static void lend_unaligned(void) {
  _Alignas(64) TF_TString strings[2] = {0};
  TF_DeleteTensor(
      fill(TF_NewTensor(TF_STRING, SCALAR, &strings[1], sizeof *strings, free_own_string, NULL)));
}

static void copy_a_resources_bytes(void) {
  TFE_TensorHandle *one = test_float(1), *variable = test_variable(ctx, "", NULL, one);
  TF_Tensor *held = TFE_TensorHandleResolve(variable, test_status);
  TF_Tensor *copy = TF_AllocateTensor(TF_RESOURCE, SCALAR, TF_TensorByteSize(held));
  memcpy(TF_TensorData(copy), TF_TensorData(held), TF_TensorByteSize(held));
  TF_DeleteTensor(copy);
  TF_DeleteTensor(held);
  assert_true(test_take_float(test_run(test_read_op(ctx, variable, TF_FLOAT))) == 1);
  TFE_DeleteTensorHandle(variable);
  TFE_DeleteTensorHandle(one);
}

static void make_strings(void *state UNUSED, TF_OpKernelContext *kernel) {
  TF_AllocatorAttributes where = {TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE, true};
  TF_DeleteTensor(fill(TF_AllocateTemp(kernel, TF_STRING, DIMS(2), &where, NULL)));
  TF_DeleteTensor(fill(TF_AllocateOutput(kernel, 0, TF_STRING, DIMS(2), 0, NULL)));
  TF_Tensor *own = fill(allocate(2, 2));
  TF_SetOutput(kernel, 1, own, NULL);
  TF_DeleteTensor(own);
}

static void allocate_in_a_kernel(void) {
  TFE_DeleteTensorHandle(test_run(test_op(ctx, "MakeStrings")));
  TF_DeleteTensor(fill(TFE_AllocateHostTensor(ctx, TF_STRING, DIMS(2), test_status)));
}

static const struct use_row {
  const char *name;
  void (*use)(void);
} use_rows[] = {
    {"filled", delete_filled},
    {"never initialized", delete_untouched},
    {"freed by the caller", free_strings_first},
    {"outlived by a handle", keep_in_a_handle},
    {"other bytes after the elements", use_the_spare_room},
    {"reshaped", grow_and_shrink},
    {"replaced by a bitcast", replace_by_a_bitcast},
    {"the caller's memory", lend_unaligned},
    {"a plain copy of a resource", copy_a_resources_bytes},
    {"from a kernel or a context", allocate_in_a_kernel},
};

static void test_use(void **state) {
  const struct use_row *row = *state;
  row->use();
  size_t before = mallinfo2().uordblks;
  for (int i = 0; i < ROUNDS; i++) row->use();
  assert_true(mallinfo2().uordblks < before + ROUNDS * LONG / 10);
}

int main(void) {
  ctx = test_context(1);
  test_register_op("MakeStrings", .outputs = {"a: string", "b: string"});
  test_register_kernel("MakeStrings", .compute = make_strings);
  int failures = test_run_rows(use_rows, test_use);
  TFE_DeleteContext(ctx);
  return failures;
}
