/* Compiling the kernel sources, and queueing their functions. */
#include "core/lock.h"
#include "devices/gpu/opencl/device.h"

extern const gpu_source gpu_source_arguments, gpu_source_prelude;

/* Denormals may be flushed, as in CPU kernels. Without -w, PoCL prints its count of warnings. */
#define BUILD_OPTIONS "-cl-std=CL1.2 -cl-denorms-are-zero -w"

/* Unless it is asked not to, a device may give 6 / 3 as just below 2, whose floor is 1. */
static const char *build_options(cl_device_id id) {
  cl_device_fp_config floats = 0;
  opencl.GetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
  return floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? BUILD_OPTIONS
             " -cl-fp32-correctly-rounded-divide-sqrt"
                                                      : BUILD_OPTIONS;
}

static void add_build_log(text *out, cl_program program, cl_device_id id) {
  size_t size = 0;
  opencl.GetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = mem_zeroed(size + 1, 1);
  if (log &&
      opencl.GetProgramBuildInfo(program, id, CL_PROGRAM_BUILD_LOG, size, log, NULL) == CL_SUCCESS)
    text_add(out, log);
  mem_free(log);
}

static cl_int create_program(opencl_device *self, const char **parts, cl_uint count,
                             cl_program *out) {
  cl_int error;
  *out = opencl.CreateProgramWithSource(self->platform->context, count, parts, NULL, &error);
  return error;
}

static TF_Code build(gpu_device *gpu, const gpu_source *source, const char *number,
                     void **out_module, TF_Status *status) {
  opencl_device *self = opencl_device_of(&gpu->base);
  const char *parts[] = {
      "#define NUMBER_",       number,      "\n",        gpu_source_arguments.text,
      gpu_source_prelude.text, "#line 1\n", source->text};
  cl_program program;
  cl_int error = OPENCL_RETRY(&gpu->base, create_program(self, parts, COUNT_OF(parts), &program));
  STATUS_RETURN_IF_ERROR(opencl_check(error, "create a program", status));
  error = OPENCL_RETRY(
      &gpu->base, opencl.BuildProgram(program, 1, &self->id, build_options(self->id), NULL, NULL));
  if (error == CL_SUCCESS) {
    *out_module = program;
    return TF_OK;
  }
  TF_Code code = opencl_fail(error, "compile the kernels", status);
  text_format(status_text(status), ". The log of %s%s:\n", source->name,
              source->is_users ? "" : ".cl");
  add_build_log(status_text(status), program, self->id);
  opencl.ReleaseProgram(program);
  return code;
}

static cl_int create_kernel(cl_program program, const char *name, cl_kernel *out) {
  cl_int error;
  *out = opencl.CreateKernel(program, name, &error);
  return error;
}

static TF_Code find(gpu_device *gpu, void *module, const char *name, void **out_function,
                    TF_Status *status) {
  opencl_function *function = mem_alloc(sizeof *function);
  if (!function) return status_no_memory(status);
  *function = (opencl_function){.lock = PTHREAD_MUTEX_INITIALIZER};
  cl_int error = OPENCL_RETRY(&gpu->base, create_kernel(module, name, &function->kernel));
  if (error == CL_SUCCESS) {
    *out_function = function;
    return TF_OK;
  }
  mem_free(function);
  TF_Code code = opencl_fail(error, "create a kernel", status);
  text_format(status_text(status), ", for %s", name);
  return code;
}

/* Sets the parameters that follow the buffers. */
static cl_int set_values(cl_kernel kernel, const gpu_launch *run) {
  cl_int error = CL_SUCCESS;
  size_t done = 0;
  for (int i = 0; error == CL_SUCCESS && done < run->arguments_size; i++) {
    size_t size = i < run->int_count ? sizeof(gpu_index)
                  : run->float_count ? sizeof(float)
                                     : run->arguments_size;
    error = opencl.SetKernelArg(kernel, (cl_uint)(run->buffer_count + i), size,
                                (const char *)run->arguments + done);
    done += size;
  }
  return error;
}

static cl_int enqueue(cl_command_queue queue, cl_kernel kernel, const gpu_launch *run) {
  cl_int error = set_values(kernel, run);
  for (int i = 0; error == CL_SUCCESS && i < run->buffer_count; i++)
    error = opencl.SetKernelArg(kernel, (cl_uint)i, sizeof(cl_mem), &run->buffers[i]);
  if (error != CL_SUCCESS) return error;
  size_t group_size = GPU_GROUP_SIZE, items = (size_t)run->groups * group_size;
  return opencl.EnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group_size, 0, NULL, NULL);
}

static TF_Code launch(gpu_device *gpu, void *handle, const gpu_launch *run, TF_Status *status) {
  cl_command_queue queue = opencl_queue(&gpu->base);
  opencl_function *function = handle;
  mutex_lock(&function->lock);
  cl_int error = OPENCL_RETRY(&gpu->base, enqueue(queue, function->kernel, run));
  mutex_unlock(&function->lock);
  if (error == CL_SUCCESS) error = opencl_submit(&gpu->base, queue);
  return opencl_check(error, "launch the kernel", status);
}

const gpu_driver opencl_kernel_driver = {
    .build = build, .find = find, .launch = launch, .multiply = opencl_multiply};
