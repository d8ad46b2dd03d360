/* Matrix products, through cuBLAS. It is opened by the first one that is not tiny. */
#include <cublas_v2.h>
#include <limits.h>

#include "core/lock.h"
#include "devices/gpu/cuda/device.h"
#include "devices/gpu/symbols.h"

/* Multiply-adds in all. Fewer are not worth loading cuBLAS, which is very large. */
#define LEAST_WORK 0x1p16

#define SPELL(number) #number
#define LIBRARY_NAME(major) "libcublas.so." SPELL(major)

#define CUBLAS_FUNCTIONS(X) \
  X(Create_v2)              \
  X(Destroy_v2)             \
  X(GemmEx)                 \
  X(GemmStridedBatchedEx)   \
  X(GetStatusString)        \
  X(SetMathMode)            \
  X(SetStream_v2)

static struct cublas_api {
#define DECLARE(name) __typeof__(cublas##name) *(name);
  CUBLAS_FUNCTIONS(DECLARE)
} cublas;

static char absence[GPU_ABSENCE_SIZE];

static void load(void) {
#define SYMBOL(name) {"cublas" #name, offsetof(struct cublas_api, name)},
  static const library_symbol symbols[] = {CUBLAS_FUNCTIONS(SYMBOL)};
  if (!library_load_symbols(LIBRARY_NAME(CUBLAS_VER_MAJOR), symbols, COUNT_OF(symbols), &cublas))
    gpu_describe_absence(absence, "cuBLAS", dlerror());
}

const char *cuda_missing_library(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return absence[0] ? absence : NULL;
}

/* cuBLAS loads its kernels lazily too, and has several names for finding no room. */
static bool may_lack_memory(cublasStatus_t error) {
  return error == CUBLAS_STATUS_ALLOC_FAILED || error == CUBLAS_STATUS_NOT_INITIALIZED ||
         error == CUBLAS_STATUS_EXECUTION_FAILED || error == CUBLAS_STATUS_INTERNAL_ERROR;
}

/* The sizes are passed as int, and the distances between matrices as 64 bits. */
static bool suits(const gpu_product *p) {
  int64_t all_sizes = p->batch | p->rows | p->depth | p->columns | p->a.row_stride |
                      p->b.row_stride | p->c.row_stride;
  return all_sizes <= INT_MAX &&
         (double)p->batch * (double)p->rows * (double)p->depth * (double)p->columns >= LEAST_WORK;
}

static bool find_type(TF_DataType dtype, cudaDataType *out) {
  switch (dtype) {
    case TF_HALF: *out = CUDA_R_16F; return true;
    case TF_BFLOAT16: *out = CUDA_R_16BF; return true;
    case TF_FLOAT: *out = CUDA_R_32F; return true;
    case TF_DOUBLE: *out = CUDA_R_64F; return true;
    default: return false;
  }
}

/* A handle belongs to the context that is current. Float stays float: TF32 is not asked for. */
static cublasStatus_t open_handle(cuda_device *self, void **out_handle) {
  cublasHandle_t handle;
  cublasStatus_t error = GPU_RETRY(&self->gpu.base, may_lack_memory, cublas.Create_v2(&handle));
  if (error) return error;
  if ((error = cublas.SetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)))
    cublas.Destroy_v2(handle);
  else
    *out_handle = handle;
  return error;
}

static void *start_of(const gpu_matrices *matrices, TF_DataType dtype) {
  return (char *)matrices->buffer + (size_t)matrices->offset * TF_DataTypeSize(dtype);
}

/* cuBLAS is column-major, so it sees each matrix transposed, and is asked for c' = b' x a'. */
static cublasStatus_t queue_product(cublasHandle_t handle, const gpu_product *p,
                                    cudaDataType type) {
  static const float floats[] = {0, 1};
  static const double doubles[] = {0, 1};
  bool is_double = type == CUDA_R_64F;
  const void *zero = is_double ? (const void *)&doubles[0] : &floats[0];
  const void *one = is_double ? (const void *)&doubles[1] : &floats[1];
  cublasComputeType_t sum_type = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F;
  cublasOperation_t a_form = p->a.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  cublasOperation_t b_form = p->b.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
  void *a = start_of(&p->a, p->dtype), *b = start_of(&p->b, p->dtype);
  void *c = start_of(&p->c, p->dtype);
  int m = (int)p->columns, n = (int)p->rows, k = (int)p->depth;
  int a_step = (int)p->a.row_stride, b_step = (int)p->b.row_stride, c_step = (int)p->c.row_stride;
  if (p->batch == 1)
    return cublas.GemmEx(handle, b_form, a_form, m, n, k, one, b, type, b_step, a, type, a_step,
                         zero, c, type, c_step, sum_type, CUBLAS_GEMM_DEFAULT);
  return cublas.GemmStridedBatchedEx(handle, b_form, a_form, m, n, k, one, b, type, b_step,
                                     p->b.batch_stride, a, type, a_step, p->a.batch_stride, zero, c,
                                     type, c_step, p->c.batch_stride, (int)p->batch, sum_type,
                                     CUBLAS_GEMM_DEFAULT);
}

TF_Code cuda_multiply(gpu_device *gpu, const gpu_product *product, bool *out_queued,
                      TF_Status *status) {
  cudaDataType type;
  if (!find_type(product->dtype, &type) || !suits(product) || cuda_missing_library()) return TF_OK;

  cuda_device *self = cuda_device_of(&gpu->base);
  bool pushed;
  STATUS_RETURN_IF_ERROR(cuda_check(cuda_enter(self, &pushed), "open the device", status));
  /* One product may be several launches that share the handle's workspace. */
  mutex_lock(&self->blas_lock);
  void **handle = &gpu_current_stream(&gpu->base)->blas;
  cublasStatus_t error = *handle ? CUBLAS_STATUS_SUCCESS : open_handle(self, handle);
  if (!error) error = cublas.SetStream_v2(*handle, gpu_stream_handle(&gpu->base));
  bool has_handle = !error;
  if (has_handle)
    error = GPU_RETRY(&gpu->base, may_lack_memory, queue_product(*handle, product, type));
  mutex_unlock(&self->blas_lock);
  cuda_leave(pushed);

  *out_queued = !error;
  /* A full device has no room for a handle or a workspace, but our own kernel needs neither. */
  if (!error || !has_handle || error == CUBLAS_STATUS_NOT_SUPPORTED ||
      error == CUBLAS_STATUS_ALLOC_FAILED)
    return TF_OK;
  /* If an earlier kernel is the cause, CUDA's account of it says more. */
  STATUS_RETURN_IF_ERROR(cuda_memory_driver.synchronize(&gpu->base, status));
  return status_set(status, TF_INTERNAL, "cuBLAS could not multiply matrices: %s",
                    cublas.GetStatusString(error));
}
