/* Finding and opening the OpenCL devices. */
#include "devices/gpu/opencl/discover.h"

#include <signal.h>

#include "core/lock.h"
#include "devices/gpu/opencl/device.h"

enum { MAX_PLATFORMS = 16, MAX_PLATFORM_DEVICES = 64, NAME_SIZE = 1024 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device *devices[MAX_PLATFORMS * MAX_PLATFORM_DEVICES];
static int device_count;

#define QUERY(id, what, into) opencl.GetDeviceInfo(id, what, sizeof(into), &(into), NULL)

static TF_Code describe(opencl_device *self, cl_platform_id platform, TF_Status *status) {
  char name[NAME_SIZE], platform_name[NAME_SIZE];
  cl_device_type type;
  cl_ulong memory_bytes;
  cl_int error;
  if ((error =
           opencl.GetPlatformInfo(platform, CL_PLATFORM_NAME, NAME_SIZE, platform_name, NULL)) ||
      (error = QUERY(self->id, CL_DEVICE_NAME, name)) ||
      (error = QUERY(self->id, CL_DEVICE_TYPE, type)) ||
      (error = QUERY(self->id, CL_DEVICE_GLOBAL_MEM_SIZE, memory_bytes)) ||
      (error = QUERY(self->id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, self->max_buffer_bytes)))
    return opencl_fail(error, "describe a device", status);
  cl_device_fp_config doubles;
  self->gpu.has_double =
      QUERY(self->id, CL_DEVICE_DOUBLE_FP_CONFIG, doubles) == CL_SUCCESS && doubles;
  self->gpu.base.memory_bytes = (int64_t)memory_bytes;
  cl_uint bits;
  if (QUERY(self->id, CL_DEVICE_MEM_BASE_ADDR_ALIGN, bits) == CL_SUCCESS)
    self->gpu.base.span_alignment = bits / 8;
  self->is_gpu = type & CL_DEVICE_TYPE_GPU;

  text description = {0};
  text_format(&description, "OpenCL, %s, %s", platform_name, name);
  if (type & CL_DEVICE_TYPE_CPU) text_add(&description, ": a CPU standing in for a GPU");
  self->gpu.base.description = description.data;
  return description.failed ? status_no_memory(status) : TF_OK;
}

static TF_Code open_queue(opencl_device *self, TF_Status *status) {
  cl_int error;
  self->queue = opencl.CreateCommandQueue(self->platform->context, self->id, 0, &error);
  return opencl_check(error, "create a queue", status);
}

static void close_device(opencl_device *self) {
  if (self->queue) opencl.ReleaseCommandQueue(self->queue);
  mem_free((char *)self->gpu.base.description);
  mem_free(self);
}

/* Real GPUs go before the others, and otherwise the order is OpenCL's. */
static void add_device(opencl_device *self) {
  int place = device_count++;
  for (; self->is_gpu && place > 0 && !opencl_device_of(devices[place - 1])->is_gpu; place--)
    devices[place] = devices[place - 1];
  devices[place] = &self->gpu.base;
}

static TF_Code open_device(opencl_platform *platform, cl_platform_id platform_id, cl_device_id id,
                           TF_Status *status) {
  opencl_device *self = mem_alloc(sizeof *self);
  if (!self) return status_no_memory(status);
  *self = (opencl_device){.gpu = {.base.driver = &platform->driver,
                                  .driver = &opencl_kernel_driver,
                                  .build_lock = PTHREAD_MUTEX_INITIALIZER},
                          .platform = platform,
                          .id = id};
  TF_Code code;
  STATUS_TRY(describe(self, platform_id, status));
  STATUS_TRY(open_queue(self, status));
  gpu_memory_init(&self->gpu.base, &opencl_memory_calls);
  gpu_streams_init(&self->gpu.base, &opencl_stream_calls);
  self->gpu.base.stream = self->queue;
  add_device(self);
  return TF_OK;
done:
  close_device(self);
  return code;
}

/* Adds the devices that open. Why another did not is left in `trouble`. */
static void open_platform(cl_platform_id id, TF_Status *trouble) {
  cl_device_id ids[MAX_PLATFORM_DEVICES];
  cl_uint count = 0;
  cl_int error = opencl.GetDeviceIDs(id, CL_DEVICE_TYPE_ALL, COUNT_OF(ids), ids, &count);
  if (error == CL_DEVICE_NOT_FOUND || opencl_check(error, "list devices", trouble) != TF_OK) return;
  if (count > COUNT_OF(ids)) count = COUNT_OF(ids);

  cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, (cl_context_properties)id, 0};
  cl_context context = opencl.CreateContext(properties, count, ids, NULL, NULL, &error);
  if (opencl_check(error, "create a context", trouble) != TF_OK) return;
  bool is_used = false;
  opencl_platform *platform = mem_alloc(sizeof *platform);
  if (platform) {
    *platform = (opencl_platform){opencl_memory_driver, context};
    for (cl_uint i = 0; i < count; i++)
      is_used |= open_device(platform, id, ids[i], trouble) == TF_OK;
  } else {
    status_no_memory(trouble);
  }
  if (is_used) return;
  opencl.ReleaseContext(context);
  mem_free(platform);
}

static TF_Code open_all(TF_Status *status) {
  STATUS_RETURN_IF_ERROR(opencl_load(status));
  cl_platform_id platforms[MAX_PLATFORMS];
  cl_uint count = 0;
  if (opencl.GetPlatformIDs(COUNT_OF(platforms), platforms, &count) != CL_SUCCESS || count == 0)
    return status_set(status, TF_UNAVAILABLE,
                      "no OpenCL platform is installed. Install your GPU's OpenCL driver, or PoCL "
                      "(pocl-opencl-icd on Debian) to run GPU kernels on the CPU.");
  /* One broken driver must not hide the devices of another. */
  TF_Status trouble = {0};
  for (cl_uint i = 0; i < count && i < COUNT_OF(platforms); i++)
    open_platform(platforms[i], &trouble);
  if (device_count == 0) {
    status_format(status, TF_UNAVAILABLE, "no OpenCL platform has a usable device (%u installed)",
                  count);
    if (trouble.code != TF_OK) text_format(status_text(status), ". %s", TF_Message(&trouble));
  }
  status_destroy(&trouble);
  return device_count ? TF_OK : TF_UNAVAILABLE;
}

/* PoCL and its LLVM take over the program's signals as they start, SIGINT and SIGFPE among them. */
static TF_Code open_all_keeping_signals(TF_Status *status) {
  struct sigaction before[SIGSYS + 1] = {0};
  for (int number = 1; number <= SIGSYS; number++) sigaction(number, NULL, &before[number]);
  TF_Code code = open_all(status);
  for (int number = 1; number <= SIGSYS; number++) {
    struct sigaction now;
    if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before[number].sa_handler)
      sigaction(number, &before[number], NULL);
  }
  return code;
}

/* glibc's hook for C++ thread_local destructors. exit() runs them before any atexit function. */
int __cxa_thread_atexit_impl(void (*function)(void *), void *argument, void *address_in_library);

static void finish_queues(void *unused UNUSED) {
  for (int i = 0; i < device_count; i++) opencl.Finish(opencl_device_of(devices[i])->queue);
}

/* PoCL compiles a queued kernel on its own thread, and crashes if exit() destroys LLVM's static
 * objects meanwhile. atexit would be too late: LLVM makes some of them as it compiles. */
static void finish_queues_at_exit(void) {
  static THREAD_LOCAL bool is_arranged;
  if (is_arranged) return;
  is_arranged = true;
  __cxa_thread_atexit_impl(finish_queues, NULL, &device_count);
}

/* A child has none of the driver's threads, and would wait for them for ever. Without queues, it
 * gets an error instead. */
static void forget_queues(void) {
  for (int i = 0; i < device_count; i++) opencl_device_of(devices[i])->queue = NULL;
}

__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(NULL, NULL, forget_queues);
}

TF_Code opencl_discover(device *const **out_devices, int *out_count, TF_Status *status) {
  static int named_count;
  TF_Code code = TF_OK;
  mutex_lock(&lock);
  if (device_count == 0) STATUS_TRY(open_all_keeping_signals(status));
  for (; named_count < device_count; named_count++)
    STATUS_TRY(device_init(devices[named_count], "GPU", named_count, status));
  finish_queues_at_exit();
  *out_devices = devices;
  *out_count = device_count;
done:
  mutex_unlock(&lock);
  return code;
}
