/* OpenCL 1.2, reached through pointers so that the library starts on a machine without it. */
#ifndef OPYARD_DEVICES_GPU_OPENCL_API_H
#define OPYARD_DEVICES_GPU_OPENCL_API_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "core/status.h"

#define OPENCL_FUNCTIONS(X)     \
  X(BuildProgram)               \
  X(CreateBuffer)               \
  X(CreateCommandQueue)         \
  X(CreateContext)              \
  X(CreateKernel)               \
  X(CreateProgramWithSource)    \
  X(CreateSubBuffer)            \
  X(EnqueueBarrierWithWaitList) \
  X(EnqueueCopyBuffer)          \
  X(EnqueueMapBuffer)           \
  X(EnqueueMarkerWithWaitList)  \
  X(EnqueueMigrateMemObjects)   \
  X(EnqueueNDRangeKernel)       \
  X(EnqueueReadBuffer)          \
  X(EnqueueWriteBuffer)         \
  X(Finish)                     \
  X(Flush)                      \
  X(GetCommandQueueInfo)        \
  X(GetDeviceIDs)               \
  X(GetDeviceInfo)              \
  X(GetEventInfo)               \
  X(GetMemObjectInfo)           \
  X(GetPlatformIDs)             \
  X(GetPlatformInfo)            \
  X(GetProgramBuildInfo)        \
  X(ReleaseCommandQueue)        \
  X(ReleaseContext)             \
  X(ReleaseEvent)               \
  X(ReleaseMemObject)           \
  X(ReleaseProgram)             \
  X(SetKernelArg)               \
  X(WaitForEvents)

/* opencl.Finish is clFinish, and so on. */
typedef struct opencl_api {
#define OPENCL_DECLARE(name) __typeof__(cl##name) *(name);
  OPENCL_FUNCTIONS(OPENCL_DECLARE)
#undef OPENCL_DECLARE
} opencl_api;

extern opencl_api opencl;

/* Fills in `opencl`. For one thread at a time, and only until it has succeeded. */
TF_Code opencl_load(TF_Status *status);

COLD TF_Code opencl_fail(cl_int error, const char *action, TF_Status *status);

/* Turns a call's result into a status. `action` completes "OpenCL could not ...". */
static inline TF_Code opencl_check(cl_int error, const char *action, TF_Status *status) {
  return LIKELY(error == CL_SUCCESS) ? TF_OK : opencl_fail(error, action, status);
}

#endif
