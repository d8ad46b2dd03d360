#include "devices/gpu/cuda/discover.h"

#include "core/lock.h"
#include "devices/gpu/cuda/device.h"
#include "devices/gpu/cuda/images.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device *devices[CUDA_MAX_DEVICES];
static int device_count;

/* A version is 1000 * major + 10 * minor. */
#define VERSION_PARTS(version) (version) / 1000, (version) % 1000 / 10

typedef struct card {
  int ordinal;
  CUdevice id;
  char name[256];
  int major, minor; /* its compute capability */
  size_t memory_bytes;
} card;

static CUresult describe(card *self) {
  CUresult error;
  if ((error = cuda.DeviceGet(&self->id, self->ordinal)) ||
      (error = cuda.DeviceGetName(self->name, sizeof self->name - 1, self->id)) ||
      (error = cuda.DeviceGetAttribute(&self->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                       self->id)) ||
      (error = cuda.DeviceGetAttribute(&self->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                       self->id)))
    return error;
  return cuda.DeviceTotalMem_v2(&self->memory_bytes, self->id);
}

/* Machine code runs under any driver of the toolkit's major version. PTX needs one as new as the
 * toolkit. */
static TF_Code check_usable(const card *self, int driver_version, TF_Status *status) {
  if (self->major < CUDA_OLDEST_MAJOR)
    return status_set(status, TF_UNAVAILABLE,
                      "%s has compute capability %d.%d, and the kernels need %d.0", self->name,
                      self->major, self->minor, CUDA_OLDEST_MAJOR);
  int needed = self->major > CUDA_NEWEST_MAJOR ? CUDA_VERSION : CUDA_VERSION / 1000 * 1000;
  if (driver_version >= needed) return TF_OK;
  return status_set(status, TF_UNAVAILABLE,
                    "NVIDIA's driver is for CUDA %d.%d, and on %s this build needs one for %d.%d",
                    VERSION_PARTS(driver_version), self->name, VERSION_PARTS(needed));
}

static void delete_device(device *base) {
  mem_free((char *)base->description);
  mem_free(base);
}

static TF_Code add_device(const card *found, TF_Status *status) {
  cuda_device *self = mem_zeroed(1, sizeof *self);
  if (!self) return status_no_memory(status);
  text description = {0};
  text_format(&description, "CUDA, %s, compute capability %d.%d", found->name, found->major,
              found->minor);
  device *base = &self->gpu.base;
  *base = (device){.driver = &cuda_memory_driver,
                   .description = description.data,
                   .memory_bytes = (int64_t)found->memory_bytes};
  if (description.failed || device_init(base, "GPU", device_count, status) != TF_OK) {
    delete_device(base);
    return status_no_memory(status);
  }
  self->id = found->id;
  self->capability = 10 * found->major + found->minor;
  base->cuda_ordinal = found->ordinal;
  self->gpu.driver = &cuda_kernel_driver;
  self->gpu.has_double = true;
  gpu_memory_init(base, &cuda_memory_calls);
  gpu_streams_init(base, &cuda_stream_calls);
  base->needs_aligned_elements = true;
  base->span_alignment = 256; /* what cuMemAlloc promises, and so what kernels may assume */
  pthread_mutex_t *locks[] = {&self->gpu.build_lock, &self->open_lock, &self->handoff_lock,
                              &self->blas_lock};
  for (size_t i = 0; i < COUNT_OF(locks); i++) pthread_mutex_init(locks[i], NULL);
  devices[device_count++] = base;
  return TF_OK;
}

/* Whatever keeps CUDA from listing a GPU, the outcome is that there is none. */
static TF_Code check_available(CUresult error, const char *action, TF_Status *status) {
  if (!error) return TF_OK;
  cuda_fail(error, action, status);
  return status->code = TF_UNAVAILABLE;
}

/* If no GPU is usable, the status says why the last one is not. */
static TF_Code add_all(TF_Status *status) {
  if (!cuda_images[0].source)
    return status_set(status, TF_UNIMPLEMENTED,
                      "this build has no CUDA kernels. Configure it with OPYARD_CUDA_KERNELS=ON.");
  STATUS_RETURN_IF_ERROR(cuda_load(status));
  int count, driver_version;
  STATUS_RETURN_IF_ERROR(check_available(cuda.Init(0), "start", status));
  STATUS_RETURN_IF_ERROR(
      check_available(cuda.DriverGetVersion(&driver_version), "tell its version", status));
  STATUS_RETURN_IF_ERROR(check_available(cuda.DeviceGetCount(&count), "count the GPUs", status));
  if (count == 0) return status_set(status, TF_UNAVAILABLE, "NVIDIA's driver sees no GPU");
  for (int i = 0; i < count && device_count < CUDA_MAX_DEVICES; i++) {
    card found = {.ordinal = i};
    if (check_available(describe(&found), "describe a GPU", status) == TF_OK &&
        check_usable(&found, driver_version, status) == TF_OK)
      STATUS_RETURN_IF_ERROR(add_device(&found, status));
  }
  return device_count ? status_clear(status) : TF_UNAVAILABLE;
}

TF_Code cuda_discover(device *const **out_devices, int *out_count, TF_Status *status) {
  static TF_Status outcome;
  static bool is_settled;
  mutex_lock(&lock);
  if (!is_settled) is_settled = add_all(&outcome) != TF_RESOURCE_EXHAUSTED;
  while (!is_settled && device_count > 0) delete_device(devices[--device_count]);
  *out_devices = devices;
  *out_count = device_count;
  TF_Code code = outcome.code == TF_OK ? TF_OK : status_copy(status, &outcome);
  mutex_unlock(&lock);
  return code;
}
