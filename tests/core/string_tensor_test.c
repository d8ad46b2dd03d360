/* Who frees the long strings of a tensor. They come from malloc, whose own count shows a leak;
 * under AddressSanitizer, that does instead. */
#include <malloc.h>
#include <pthread.h>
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

static TF_TString *element_of(const TF_Tensor *tensor) { return TF_TensorData(tensor); }

static void assert_intact_and_free(TF_TString *string) {
  assert_memory_equal(TF_StringGetDataPointer(string), long_text, LONG);
  TF_StringDealloc(string);
}

static void free_through_a_copy(void) {
  TF_Tensor *tensor = fill(allocate(1, 1));
  TF_TString copy = *element_of(tensor);
  TF_StringDealloc(&copy);
  TF_DeleteTensor(tensor);
}

/* The second string is likely to get the address that the first had. */
static void copy_in(void) {
  for (int frees_first = 0; frees_first < 2; frees_first++) {
    TF_Tensor *tensor = fill(allocate(1, 1));
    TF_StringDealloc(element_of(tensor));
    TF_TString own = {0};
    TF_StringCopy(&own, long_text, LONG);
    *element_of(tensor) = own;
    if (frees_first) TF_StringDealloc(&own);
    TF_DeleteTensor(tensor);
    if (!frees_first) assert_intact_and_free(&own);
  }
}

static void clone_bytes(void) {
  for (int last = 0; last < 2; last++) {
    TF_Tensor *tensors[] = {fill(allocate(2, 2)), allocate(2, 2)};
    memcpy(element_of(tensors[1]), element_of(tensors[0]), 2 * sizeof(TF_TString));
    TF_DeleteTensor(tensors[!last]);
    if (last == 0) assert_intact_and_free(element_of(tensors[0]));
    TF_DeleteTensor(tensors[last]);
  }
}

static void repeat_an_element(void) {
  TF_Tensor *tensor = fill(allocate(1, 2));
  element_of(tensor)[1] = element_of(tensor)[0];
  TF_SetShape(tensor, DIMS(2));
  TF_DeleteTensor(tensor);
}

static void take_out(void) {
  TF_Tensor *tensor = fill(allocate(1, 1));
  TF_TString taken = *element_of(tensor);
  TF_StringInit(element_of(tensor));
  TF_DeleteTensor(tensor);
  tensor = fill(allocate(1, 1));
  assert_intact_and_free(&taken);
  TF_DeleteTensor(tensor);
}

static void overwrite(void) {
  TF_Tensor *tensor = fill(fill(allocate(2, 2)));
  assert_int_equal(TF_StringGetCapacity(element_of(tensor)), LONG | 15);
  TF_StringCopy(element_of(tensor), "short", 5);
  TF_DeleteTensor(tensor);
}

static void fill_here_and_there(void) {
  enum { COUNT = 20000, STEP = 997 };
  TF_Tensor *tensor = allocate(COUNT, COUNT);
  for (int i = COUNT - 1; i >= 0; i -= STEP) TF_StringCopy(element_of(tensor) + i, long_text, LONG);
  TF_DeleteTensor(tensor);
}

static void *fill_many(void *unused UNUSED) {
  TF_Tensor *tensors[50];
  for (size_t i = 0; i < COUNT_OF(tensors); i++) tensors[i] = allocate(2, 2);
  for (size_t i = 0; i < COUNT_OF(tensors); i++) TF_DeleteTensor(fill(tensors[i]));
  free_through_a_copy();
  return NULL;
}

static void fill_on_threads(void) {
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    assert_int_equal(pthread_create(&threads[i], NULL, fill_many, NULL), 0);
  for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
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
    {"freed through a plain copy", free_through_a_copy},
    {"copied in", copy_in},
    {"cloned with memcpy", clone_bytes},
    {"one string in two elements", repeat_an_element},
    {"taken out", take_out},
    {"overwritten", overwrite},
    {"a large tensor", fill_here_and_there},
    {"many tensors on many threads", fill_on_threads},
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
  mallopt(M_ARENA_MAX, 1); /* so that threads add no arenas to the count */
  ctx = test_context(1);
  test_register_op("MakeStrings", .outputs = {"a: string", "b: string"});
  test_register_kernel("MakeStrings", .compute = make_strings);
  int failures = test_run_rows(use_rows, test_use);
  TFE_DeleteContext(ctx);
  return failures;
}
