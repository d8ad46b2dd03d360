#include "devices/gpu/opencl/api.h"

#include "core/fork.h"
#include "devices/gpu/driver.h"
#include "devices/gpu/symbols.h"

opencl_api opencl;

TF_Code opencl_load(TF_Status *status) {
#define SYMBOL(name) {"cl" #name, offsetof(opencl_api, name)},
  static const library_symbol symbols[] = {OPENCL_FUNCTIONS(SYMBOL)};
  if (library_load_symbols("libOpenCL.so.1", symbols, COUNT_OF(symbols), &opencl)) return TF_OK;
  return status_set(status, TF_UNAVAILABLE,
                    "OpenCL 1.2 cannot be loaded (%s). On Debian it is in ocl-icd-libopencl1.",
                    dlerror());
}

/* The errors that a machine or a user's buffer can cause. Others are given by number alone. */
#define KNOWN(error, code) \
  { error, code, #error }
static const struct {
  cl_int error;
  TF_Code code;
  const char *name;
} known_errors[] = {
    KNOWN(CL_MEM_OBJECT_ALLOCATION_FAILURE, TF_RESOURCE_EXHAUSTED),
    KNOWN(CL_OUT_OF_RESOURCES, TF_RESOURCE_EXHAUSTED),
    KNOWN(CL_OUT_OF_HOST_MEMORY, TF_RESOURCE_EXHAUSTED),
    KNOWN(CL_INVALID_BUFFER_SIZE, TF_RESOURCE_EXHAUSTED),
    KNOWN(CL_DEVICE_NOT_AVAILABLE, TF_UNAVAILABLE),
    KNOWN(CL_COMPILER_NOT_AVAILABLE, TF_UNAVAILABLE),
    KNOWN(CL_INVALID_WORK_GROUP_SIZE, TF_UNIMPLEMENTED),
    KNOWN(CL_INVALID_MEM_OBJECT, TF_INVALID_ARGUMENT),
    KNOWN(CL_INVALID_CONTEXT, TF_INVALID_ARGUMENT),
    KNOWN(CL_BUILD_PROGRAM_FAILURE, TF_INTERNAL),
    KNOWN(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, TF_INTERNAL),
};

TF_Code opencl_fail(cl_int error, const char *action, TF_Status *status) {
  if (error == CL_INVALID_COMMAND_QUEUE && fork_generation > 1) return gpu_refuse_in_child(status);
  for (size_t i = 0; i < COUNT_OF(known_errors); i++)
    if (known_errors[i].error == error)
      return status_set(status, known_errors[i].code, "OpenCL could not %s: %s", action,
                        known_errors[i].name);
  return status_set(status, TF_INTERNAL, "OpenCL could not %s: error %d", action, error);
}
