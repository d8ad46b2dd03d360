/* What the op comparison (compare_ops --gpu) does not reach: the sizes and ranks at which an engine
 * changes its ways. */
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

#include "devices/gpu/launch.h"
#include "tests/devices/gpu/kept.h"

static uint64_t seed;

static void begin(void) { ctx = test_gpu_context(); }

#define ON_GPU(...) keep(test_run(test_on(TEST_GPU, test_op(ctx, __VA_ARGS__))))

/* Small whole numbers, so that sums are exact in any order. */
static TFE_TensorHandle *random_floats(const int64_t *dims, int rank) {
  TF_Tensor *tensor = test_tensor(TF_FLOAT, dims, rank, NULL);
  for (int64_t i = 0; i < tensor->count; i++)
    ((float *)tensor_data(tensor))[i] = (float)test_random(&seed, 7) - 3;
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, test_status);
  TF_DeleteTensor(tensor);
  return keep(handle);
}

/* Runs the op on each device, and deletes it. */
static void assert_devices_agree(TFE_Op *op) {
  TF_Tensor *results[2][2];
  int count = 2;
  for (int is_gpu = 0; is_gpu < 2; is_gpu++) {
    TFE_Op *copy =
        test_on(is_gpu ? TEST_GPU : TEST_CPU, test_op(ctx, TFE_OpGetName(op, test_status)));
    TFE_OpAddAttrs(copy, TFE_OpGetAttrs(op));
    for (int i = 0; i < TFE_OpGetFlatInputCount(op, test_status); i++)
      TFE_OpAddInput(copy, TFE_OpGetFlatInput(op, i, test_status), test_status);
    TFE_TensorHandle *outputs[2];
    TFE_Execute(copy, outputs, &count, test_status);
    assert_ok(test_status);
    for (int i = 0; i < count; i++) {
      results[is_gpu][i] = TFE_TensorHandleResolve(outputs[i], test_status);
      TFE_DeleteTensorHandle(outputs[i]);
    }
    TFE_DeleteOp(copy);
  }
  TFE_DeleteOp(op);
  for (int i = 0; i < count; i++) {
    TF_Tensor *cpu = results[0][i], *gpu = results[1][i];
    assert_true(shape_equal(tensor_shape(cpu), tensor_shape(gpu)));
    int64_t wrong = 0;
    for (int64_t k = 0; cpu->dtype == TF_FLOAT && k < cpu->count; k++)
      wrong += ((float *)tensor_data(cpu))[k] != ((float *)tensor_data(gpu))[k];
    if (cpu->dtype != TF_FLOAT)
      wrong = memcmp(tensor_data(cpu), tensor_data(gpu), tensor_bytes(cpu));
    TF_DeleteTensor(cpu);
    TF_DeleteTensor(gpu);
    assert_int_equal(wrong, 0);
  }
}

static void the_lowest_integer_over_minus_one_wraps(void **state UNUSED) {
  begin();
  TFE_TensorHandle *x = INTS(INT32_MIN, -7), *y = INTS(-1, 2);
  assert_handle(ON_GPU("Div", x, y), TF_INT32, DIMS(2), (int32_t[]){INT32_MIN, -3});
  assert_handle(ON_GPU("FloorDiv", x, y), TF_INT32, DIMS(2), (int32_t[]){INT32_MIN, -4});
  assert_handle(ON_GPU("FloorMod", x, y), TF_INT32, DIMS(2), (int32_t[]){0, 1});
  assert_handle(ON_GPU("FloorDiv", LONGS(INT64_MIN), LONGS(-1)), TF_INT64, DIMS(1),
                (int64_t[]){INT64_MIN});
}

static void shapes_that_do_not_fit_are_named(void **state UNUSED) {
  begin();
  TFE_TensorHandle *x = random_floats(DIMS(2, 3)), *y = random_floats(DIMS(4, 5));
  const char *ops[] = {"AddV2", "MatMul"};
  for (size_t i = 0; i < COUNT_OF(ops); i++) {
    assert_null(test_try(test_on(TEST_GPU, test_op(ctx, ops[i], x, y))));
    assert_status(test_status, TF_INVALID_ARGUMENT, ops[i], "GPU:0", "[2,3]", "[4,5]");
  }
}

static void only_a_dropped_input_is_overwritten(void **state UNUSED) {
  begin();
  TFE_TensorHandle *x = ON_GPU("Identity", VECTOR(TF_FLOAT, float, 2, 3));
  TFE_TensorHandle *square = test_run(test_op(ctx, "Mul", x, x));
  assert_handle(x, TF_FLOAT, DIMS(2), (float[]){2, 3});

  void *buffer = TFE_TensorHandleDevicePointer(square, test_status);
  TFE_Op *op = test_op(ctx, "AddV2", x, square);
  TFE_DeleteTensorHandle(square);
  TFE_TensorHandle *sum = keep(test_run(op));
  assert_ptr_equal(TFE_TensorHandleDevicePointer(sum, test_status), buffer);
  assert_handle(sum, TF_FLOAT, DIMS(2), (float[]){6, 12});
  assert_handle(x, TF_FLOAT, DIMS(2), (float[]){2, 3});
}

static void ranks_above_one_launch(void **state UNUSED) {
  enum { RANK = GPU_WALK_RANK + 2 };
  begin();
  int64_t full[RANK], odd[RANK + 2], even[RANK + 2];
  int32_t reversed[RANK];
  for (int i = 0; i < RANK + 2; i++) {
    odd[i] = i < RANK && i % 2 == 0 ? 1 : 2;
    even[i] = i < RANK && i % 2 == 1 ? 1 : 2;
  }
  for (int i = 0; i < RANK; i++) {
    full[i] = 2;
    reversed[i] = RANK - 1 - i;
  }
  TFE_TensorHandle *x = random_floats(odd, RANK), *y = random_floats(even, RANK);
  TFE_TensorHandle *order = keep(test_handle(TF_INT32, DIMS(RANK), reversed));
  assert_devices_agree(test_op(ctx, "Sub", x, y));
  assert_devices_agree(test_op(ctx, "SelectV2", ON_GPU("Less", x, keep(test_float(0))), x, y));
  assert_devices_agree(test_op(ctx, "Transpose", random_floats(full, RANK), order));
  assert_devices_agree(
      test_op(ctx, "BatchMatMulV2", random_floats(odd, RANK + 2), random_floats(even, RANK + 2)));
}

static void axes_that_take_three_passes(void **state UNUSED) {
  begin();
  TFE_TensorHandle *x = random_floats(DIMS(40001, 17)), *axis = INT(0);
  assert_devices_agree(test_op(ctx, "Sum", x, axis));
  for (int flags = 0; flags < 4; flags++) {
    TFE_Op *op = test_op(ctx, "Cumsum", x, axis);
    TFE_OpSetAttrBool(op, "exclusive", flags & 1);
    TFE_OpSetAttrBool(op, "reverse", flags >> 1);
    assert_devices_agree(op);
  }
  TFE_TensorHandle *walks = ON_GPU("Cumsum", x, axis); /* whose peaks lie anywhere */
  assert_devices_agree(test_op(ctx, "ArgMax", walks, axis));
  assert_devices_agree(test_op(ctx, "ArgMin", walks, axis));
}

static void top_k_passes_over_nan(void **state UNUSED) {
  begin();
  float values[100];
  for (int i = 0; i < 100; i++) values[i] = i % 3 ? NAN : (float)(i % 7);
  TFE_TensorHandle *x = keep(test_handle(TF_FLOAT, DIMS(100), values));
  assert_devices_agree(test_op(ctx, "TopKV2", x, INT(34)));
}

static TFE_Op *convolution(TFE_TensorHandle *images, TFE_TensorHandle *filter) {
  TFE_Op *op = test_op(ctx, "Conv2D", images, filter);
  TFE_OpSetAttrIntList(op, "strides", DIMS(1, 1, 1, 1));
  TFE_OpSetAttrString(op, "padding", "SAME", 4);
  return op;
}

static void patches_that_take_two_rounds(void **state UNUSED) {
  begin();
  assert_devices_agree(
      convolution(random_floats(DIMS(3, 111, 111, 4)), random_floats(DIMS(11, 11, 4, 1))));
}

/* These are large enough for CLBlast. */
static void products_for_the_blas(void **state UNUSED) {
  begin();
  /* The first result's memory may have been this, which must not show through. */
  TFE_DeleteTensorHandle(
      test_run(test_on(TEST_GPU, test_op(ctx, "Fill", INTS(2, 250, 260), keep(test_float(NAN))))));
  for (int flips = 0; flips < 4; flips++) {
    const int64_t a[][3] = {{2, 250, 270}, {2, 270, 250}}, b[][3] = {{2, 270, 260}, {2, 260, 270}};
    TFE_Op *op = test_op(ctx, "BatchMatMulV2", random_floats(a[flips & 1], 3),
                         random_floats(b[flips >> 1], 3));
    TFE_OpSetAttrBool(op, "adj_x", flips & 1);
    TFE_OpSetAttrBool(op, "adj_y", flips >> 1);
    assert_devices_agree(op);
  }
  /* Two groups, whose matrices lie side by side. */
  assert_devices_agree(
      convolution(random_floats(DIMS(1, 24, 24, 64)), random_floats(DIMS(3, 3, 32, 210))));
  /* It has been loaded, unless it cannot be. */
  if (OPYARD_HAS_CLBLAST && strcmp(getenv("OPYARD_GPU"), "opencl") == 0)
    assert_true(dlopen("libclblast.so.1", RTLD_NOW | RTLD_NOLOAD) ||
                !dlopen("libclblast.so.1", RTLD_NOW));
}

/* A stand-in for a BLAS that, like cuBLAS, takes every product of floats that it is offered. */

static int blas_calls;

typedef struct host_matrices {
  const gpu_matrices *given;
  float *values;
  size_t bytes;
} host_matrices;

static float *element(host_matrices self, int64_t matrix, int64_t row, int64_t column) {
  const gpu_matrices *m = self.given;
  int64_t at = m->is_transposed ? column * m->row_stride + row : row * m->row_stride + column;
  return self.values + m->offset + matrix * m->batch_stride + at;
}

static host_matrices download(device *gpu, const gpu_matrices *m, int64_t batch, int64_t rows,
                              int64_t columns) {
  int64_t height = m->is_transposed ? columns : rows, width = m->is_transposed ? rows : columns;
  assert_true(m->row_stride >= width);
  int64_t count = m->offset + (batch - 1) * m->batch_stride + (height - 1) * m->row_stride + width;
  host_matrices self = {m, malloc((size_t)count * sizeof(float)), (size_t)count * sizeof(float)};
  assert_int_equal(gpu->driver->copy_out(gpu, self.values, m->buffer, self.bytes, NULL), TF_OK);
  return self;
}

static TF_Code multiply_on_host(gpu_device *gpu, const gpu_product *p, bool *out_queued,
                                TF_Status *status) {
  host_matrices a = download(&gpu->base, &p->a, p->batch, p->rows, p->depth);
  host_matrices b = download(&gpu->base, &p->b, p->batch, p->depth, p->columns);
  host_matrices c = download(&gpu->base, &p->c, p->batch, p->rows, p->columns);
  for (int64_t n = 0; n < p->batch * p->rows * p->columns; n++) {
    int64_t matrix = n / p->columns / p->rows, i = n / p->columns % p->rows, j = n % p->columns;
    float sum = 0;
    for (int64_t k = 0; k < p->depth; k++)
      sum += *element(a, matrix, i, k) * *element(b, matrix, k, j);
    *element(c, matrix, i, j) = sum;
  }
  TF_Code code = gpu->base.driver->copy_in(&gpu->base, p->c.buffer, c.values, c.bytes, status);
  free(a.values);
  free(b.values);
  free(c.values);
  blas_calls++;
  *out_queued = true;
  return code;
}

static void a_blas_is_told_where_the_matrices_lie(void **state UNUSED) {
  const struct {
    const char *equation;
    shape a, b;
    int calls;
  } rows[] = {
#define SHAPE(...) {COUNT_OF(((int64_t[]){__VA_ARGS__})), (const int64_t[]){__VA_ARGS__}}
      {"ij,j->i", SHAPE(30, 40), SHAPE(40), 1},
      {"ji,j->i", SHAPE(40, 30), SHAPE(40), 1},
      {"i,j->ij", SHAPE(30), SHAPE(40), 1},
      {"i,i->", SHAPE(600), SHAPE(600), 1},
      {"bij,kj->bik", SHAPE(3, 9, 10), SHAPE(11, 10), 1},
      {"ibj,kbj->bki", SHAPE(9, 3, 10), SHAPE(11, 3, 10), 1},
      {"ibj,bjk->ibk", SHAPE(9, 3, 10), SHAPE(3, 10, 11), 1},
      {"bqhd,bkhd->bhqk", SHAPE(2, 128, 8, 128), SHAPE(2, 128, 8, 128), 2},
      {"bqhd,bkhd->bhqk", SHAPE(2, 9, 3, 10), SHAPE(2, 11, 3, 10), 0},
  };
  begin();
  device *const *gpus;
  int count;
  assert_int_equal(device_builtin_gpus(&gpus, &count, test_status), TF_OK);
  gpu_device *gpu = gpu_device_of(gpus[0]);
  static gpu_driver stand_in;
  const gpu_driver *real = gpu->driver;
  stand_in = *real;
  stand_in.multiply = multiply_on_host;
  gpu->driver = &stand_in;
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    TFE_TensorHandle *inputs[] = {random_floats(rows[i].a.dims, rows[i].a.rank),
                                  random_floats(rows[i].b.dims, rows[i].b.rank)};
    TFE_Op *op = test_op(ctx, "Einsum");
    TFE_OpAddInputList(op, inputs, 2, test_status);
    TFE_OpSetAttrString(op, "equation", rows[i].equation, strlen(rows[i].equation));
    blas_calls = 0;
    assert_devices_agree(op);
    assert_int_equal(blas_calls, rows[i].calls);
  }
  gpu->driver = real;
}

/* The arithmetic of `quotient` in prelude.cl, at sizes that no test can allocate. */
static void divisors_are_exact(void **state UNUSED) {
  for (int round = 0; round < 100000; round++) {
    uint64_t value = 1 + (test_random(&seed, INT64_MAX) >> test_random(&seed, 63));
    uint64_t n = test_random(&seed, INT64_MAX) >> test_random(&seed, 8);
    if (round % 2 && n >= value) n -= n % value + test_random(&seed, 2);
    gpu_divisor by = gpu_divisor_of((int64_t)value);
    uint64_t high = (uint64_t)((unsigned __int128)n * (uint64_t)by.multiplier >> 64);
    assert_int_equal((high + n) >> by.shift, n / value);
  }
}

#define TEST(name) cmocka_unit_test_teardown(name, end)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(the_lowest_integer_over_minus_one_wraps),
      TEST(shapes_that_do_not_fit_are_named),
      TEST(only_a_dropped_input_is_overwritten),
      TEST(ranks_above_one_launch),
      TEST(axes_that_take_three_passes),
      TEST(top_k_passes_over_nan),
      TEST(patches_that_take_two_rounds),
      TEST(products_for_the_blas),
      TEST(a_blas_is_told_where_the_matrices_lie),
      cmocka_unit_test(divisors_are_exact),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
