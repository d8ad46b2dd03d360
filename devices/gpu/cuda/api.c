#include "devices/gpu/cuda/api.h"

#include "core/fork.h"
#include "devices/gpu/driver.h"
#include "devices/gpu/symbols.h"

cuda_api cuda;

TF_Code cuda_load(TF_Status *status) {
#define SYMBOL(name) {"cu" #name, offsetof(cuda_api, name)},
  static const library_symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL)};
  if (library_load_symbols("libcuda.so.1", symbols, COUNT_OF(symbols), &cuda)) return TF_OK;
  return status_set(status, TF_UNAVAILABLE, "NVIDIA's driver cannot be loaded (%s)", dlerror());
}

/* A driver can give these whatever the toolkit, but older headers lack their names. */
enum { ERROR_CONTAINED = 226, ERROR_TENSOR_MEMORY_LEAK = 721, ERROR_MPS_CLIENT_TERMINATED = 810 };

/* The errors after which, as cuda.h says, the context or the process cannot use CUDA any more. */
static bool is_sticky(CUresult error) {
  switch ((int)error) {
    case ERROR_CONTAINED:
    case ERROR_TENSOR_MEMORY_LEAK:
    case ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED: return true;
    default: return false;
  }
}

static TF_Code code_of(CUresult error) {
  switch (error) {
    case CUDA_ERROR_OUT_OF_MEMORY: return TF_RESOURCE_EXHAUSTED;
    case CUDA_ERROR_DEVICE_UNAVAILABLE: return TF_UNAVAILABLE;      /* another process has it */
    case CUDA_ERROR_NOT_INITIALIZED: return TF_FAILED_PRECONDITION; /* after a fork */
    default: return TF_INTERNAL;
  }
}

TF_Code cuda_fail(CUresult error, const char *action, TF_Status *status) {
  if (error == CUDA_ERROR_NOT_INITIALIZED && fork_generation > 1)
    return gpu_refuse_in_child(status);
  const char *name, *meaning;
  text *message = status_begin(status, code_of(error));
  text_format(message, "CUDA could not %s: ", action);
  if (cuda.GetErrorName(error, &name) == CUDA_SUCCESS &&
      cuda.GetErrorString(error, &meaning) == CUDA_SUCCESS)
    text_format(message, "%s (%s)", meaning, name);
  else
    text_format(message, "error %d", (int)error);
  if (is_sticky(error))
    text_add(message,
             ". This process cannot use the GPU again. If an earlier kernel is to blame, "
             "CUDA_LAUNCH_BLOCKING=1 makes its op get the error.");
  return code_of(error);
}
