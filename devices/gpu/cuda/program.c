/* Loading the compiled programs, and queueing their functions. */
#include "devices/gpu/cuda/device.h"
#include "devices/gpu/cuda/images.h"

enum { MAX_PARAMETER_BYTES = 4096 }; /* what every GPU takes */

static TF_Code load_module(gpu_device *gpu, const char *image, void **out_module,
                           TF_Status *status) {
  CUmodule module = NULL;
  TF_Code code =
      CUDA_CALL(&gpu->base, cuda.ModuleLoadData(&module, image), "load the kernels", status);
  *out_module = module;
  return code;
}

static TF_Code build(gpu_device *gpu, const gpu_source *source, const char *number,
                     void **out_module, TF_Status *status) {
  if (source->is_users) {
    char *compiled = NULL;
    TF_Code code = cuda_compile(cuda_device_of(&gpu->base), source, number, &compiled, status);
    if (code == TF_OK) code = load_module(gpu, compiled, out_module, status);
    mem_free(compiled);
    return code;
  }
  const cuda_image *image = cuda_images;
  while (image->source &&
         (strcmp(image->source, source->name) != 0 || strcmp(image->number, number) != 0))
    image++;
  if (!image->source)
    return status_set(status, TF_INTERNAL, "%s.cl was not compiled for %s", source->name, number);
  return load_module(gpu, image->fatbin, out_module, status);
}

/* CUDA loads lazily by default, so it is here that a function takes the device's memory. */
static TF_Code find(gpu_device *gpu, void *module, const char *name, void **out_function,
                    TF_Status *status) {
  CUfunction function = NULL;
  TF_Code code = CUDA_CALL(&gpu->base, cuda.ModuleGetFunction(&function, module, name),
                           "load a kernel", status);
  *out_function = function;
  if (code != TF_OK) status_prefix(status, "%s: ", name);
  return code;
}

static TF_Code launch(gpu_device *gpu, void *function, const gpu_launch *run, TF_Status *status) {
  /* Every parameter but the last floats is aligned to 8 bytes, so there is no padding. */
  uint64_t parameters[MAX_PARAMETER_BYTES / sizeof(uint64_t)];
  size_t size = (size_t)run->buffer_count * sizeof *parameters + run->arguments_size;
  for (int i = 0; i < run->buffer_count; i++) parameters[i] = (uintptr_t)run->buffers[i];
  memcpy(parameters + run->buffer_count, run->arguments, run->arguments_size);
  void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, parameters, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                    CU_LAUNCH_PARAM_END};

  return CUDA_CALL(&gpu->base,
                   cuda.LaunchKernel(function, (unsigned)run->groups, 1, 1, GPU_GROUP_SIZE, 1, 1, 0,
                                     gpu_stream_handle(&gpu->base), NULL, packed),
                   "launch the kernel", status);
}

const gpu_driver cuda_kernel_driver = {
    .build = build, .find = find, .launch = launch, .multiply = cuda_multiply};
