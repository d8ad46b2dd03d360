/* Large matrix products, through CLBlast. It is opened by the first of them. */
#include "devices/gpu/opencl/device.h"

#if OPYARD_HAS_CLBLAST
#include <clblast_c.h>

#include "core/lock.h"
#include "devices/gpu/symbols.h"

/* Multiply-adds in one matrix. CLBlast takes seconds to compile its kernels, which a smaller
 * product would not repay. */
#define LEAST_WORK 0x1p24

static struct clblast_api {
  __typeof__(CLBlastSgemm) *sgemm;
  __typeof__(CLBlastDgemm) *dgemm;
} clblast;

static char absence[GPU_ABSENCE_SIZE];

static void load(void) {
  static const library_symbol symbols[] = {{"CLBlastSgemm", offsetof(struct clblast_api, sgemm)},
                                           {"CLBlastDgemm", offsetof(struct clblast_api, dgemm)}};
  if (!library_load_symbols("libclblast.so.1", symbols, COUNT_OF(symbols), &clblast))
    gpu_describe_absence(absence, "CLBlast", dlerror());
}

const char *opencl_missing_library(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  return absence[0] ? absence : NULL;
}

/* CLBlast's kernels index with int. */
static bool fits_int(const gpu_matrices *matrices, int64_t batch, int64_t rows, int64_t columns) {
  int64_t stored_rows = matrices->is_transposed ? columns : rows;
  int64_t last = matrices->offset + (batch - 1) * matrices->batch_stride;
  return last + stored_rows * matrices->row_stride <= INT32_MAX / 2; /* it pads, too */
}

static bool suits(const gpu_product *p) {
  return (p->dtype == TF_FLOAT || p->dtype == TF_DOUBLE) &&
         (double)p->rows * (double)p->depth * (double)p->columns >= LEAST_WORK &&
         fits_int(&p->a, p->batch, p->rows, p->depth) &&
         fits_int(&p->b, p->batch, p->depth, p->columns) &&
         fits_int(&p->c, p->batch, p->rows, p->columns);
}

#define TRANSPOSE(m) ((m).is_transposed ? CLBlastTransposeYes : CLBlastTransposeNo)
#define MATRIX(m, i) \
  (m).buffer, (size_t)((m).offset + (i) * (m).batch_stride), (size_t)(m).row_stride
#define GEMM(function, p, i, queue)                                                              \
  function(CLBlastLayoutRowMajor, TRANSPOSE((p)->a), TRANSPOSE((p)->b), (size_t)(p)->rows,       \
           (size_t)(p)->columns, (size_t)(p)->depth, 1, MATRIX((p)->a, i), MATRIX((p)->b, i), 0, \
           MATRIX((p)->c, i), queue, NULL)

/* CLBlast's codes extend OpenCL's. */
static cl_int queue_matrix(cl_command_queue queue, const gpu_product *p, int64_t i) {
  return p->dtype == TF_FLOAT ? GEMM(clblast.sgemm, p, i, &queue)
                              : GEMM(clblast.dgemm, p, i, &queue);
}

/* The first call for a device and a type fills caches that all devices share. CLBlast 1.5
 * fails the second of two threads that do so at once. */
static cl_int queue_matrix_safely(opencl_device *self, cl_command_queue queue, const gpu_product *p,
                                  int64_t i) {
  static pthread_mutex_t first_call_lock = PTHREAD_MUTEX_INITIALIZER;
  _Atomic bool *is_ready = &self->blas_is_ready[p->dtype == TF_DOUBLE];
  if (LIKELY(*is_ready)) return queue_matrix(queue, p, i);
  mutex_lock(&first_call_lock);
  cl_int error = queue_matrix(queue, p, i);
  if (error == CL_SUCCESS) *is_ready = true;
  mutex_unlock(&first_call_lock);
  return error;
}

TF_Code opencl_multiply(gpu_device *gpu, const gpu_product *product, bool *out_queued,
                        TF_Status *status) {
  if (!suits(product) || opencl_missing_library()) return TF_OK;
  /* Each matrix is large enough to be worth a call, and the batched routine is one more to compile.
   */
  opencl_device *self = opencl_device_of(&gpu->base);
  cl_command_queue queue = opencl_queue(&gpu->base);
  cl_int error = CL_SUCCESS;
  for (int64_t i = 0; i < product->batch && error == CL_SUCCESS; i++)
    error = OPENCL_RETRY(&gpu->base, queue_matrix_safely(self, queue, product, i));
  /* CLBlast makes padded copies of the matrices, and our own kernel needs none. */
  if (opencl_lacks_memory(error)) return TF_OK;
  if (error == CL_SUCCESS) error = opencl_submit(&gpu->base, queue);
  *out_queued = true;
  return opencl_check(error, "multiply matrices with CLBlast", status);
}

#else
const char *opencl_missing_library(void) {
  return "CLBlast is missing from this build, so matrix products and convolutions use a slower "
         "kernel";
}

TF_Code opencl_multiply(gpu_device *gpu UNUSED, const gpu_product *product UNUSED,
                        bool *out_queued UNUSED, TF_Status *status UNUSED) {
  return TF_OK;
}
#endif
