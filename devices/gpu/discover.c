/* Which GPUs this process has. */
#include "devices/gpu/discover.h"

#include <stdlib.h>
#include <unistd.h>

#include "devices/gpu/cuda/discover.h"
#include "devices/gpu/driver.h"
#include "devices/gpu/opencl/discover.h"

#if !OPYARD_HAS_CUDA
TF_Code cuda_discover(device *const **out_devices UNUSED, int *out_count UNUSED,
                      TF_Status *status) {
  return status_set(status, TF_UNIMPLEMENTED,
                    "this build has no CUDA driver. Building one takes the CUDA toolkit.");
}
#endif

#if !OPYARD_HAS_OPENCL
TF_Code opencl_discover(device *const **out_devices UNUSED, int *out_count UNUSED,
                        TF_Status *status) {
  return status_set(status, TF_UNIMPLEMENTED, "this build has no OpenCL driver");
}
#endif

static const char *chosen_driver(void) {
  const char *choice = getenv("OPYARD_GPU");
  return choice && choice[0] ? choice : "auto";
}

/* The loader's search for an absent libcuda would add a tenth to the time that start-up takes. */
static bool cuda_may_be_here(void) {
  /* Of NVIDIA's kernel driver: in a container, on a host, under WSL and on Tegra. */
  static const char *const signs[] = {"/dev/nvidiactl", "/sys/module/nvidia", "/dev/dxg",
                                      "/dev/nvmap"};
  for (size_t i = 0; i < COUNT_OF(signs); i++)
    if (access(signs[i], F_OK) == 0) return true;
  return false;
}

TF_Code device_builtin_gpus(device *const **out_devices, int *out_count, TF_Status *status) {
  *out_devices = NULL;
  *out_count = 0;
  const char *choice = chosen_driver();
  if (strcmp(choice, "off") == 0) return TF_OK;
  /* "auto" never takes OpenCL, which is slow to load and may be no more than the CPU. */
  static _Atomic bool cuda_was_asked_for;
  if (strcmp(choice, "auto") == 0) {
    if (!cuda_was_asked_for && !cuda_may_be_here()) return TF_OK;
    TF_Code code = cuda_discover(out_devices, out_count, NULL);
    return code == TF_RESOURCE_EXHAUSTED ? status_no_memory(status) : TF_OK;
  }
  bool is_cuda = strcmp(choice, "cuda") == 0;
  if (is_cuda) cuda_was_asked_for = true;
  if (!is_cuda && strcmp(choice, "opencl") != 0)
    return status_invalid(status, "OPYARD_GPU is %s, but must be 'auto', 'cuda', 'opencl' or 'off'",
                          QUOTED(choice));
  TF_Code code = (is_cuda ? cuda_discover : opencl_discover)(out_devices, out_count, status);
  if (code != TF_OK) status_prefix(status, "OPYARD_GPU is '%s', but ", choice);
  return code;
}

/* Every CUDA device has them, so only OpenCL is loaded to answer this. */
static bool gpus_have_double(void) {
  device *const *devices = NULL;
  int count = 0;
  if (strcmp(chosen_driver(), "opencl") == 0) opencl_discover(&devices, &count, NULL);
  for (int i = 0; i < count; i++)
    if (!gpu_device_of(devices[i])->has_double) return false;
  return true;
}

dtype_set gpu_dtypes(void) {
  return DTYPES_ALL & ~DTYPES_BOXED & ~(gpus_have_double() ? 0 : DTYPE_BIT(TF_DOUBLE));
}
