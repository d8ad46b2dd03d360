/* Devices that a plug-in brings through stream_executor.h.
 *
 * All the work of a device goes on one stream, so it runs in order, as runtime/device/device.h
 * asks. */
#ifndef OPYARD_DEVICES_PLUGGABLE_PLUGGABLE_H
#define OPYARD_DEVICES_PLUGGABLE_PLUGGABLE_H

#include <pthread.h>

#include "devices/heap.h"
#include "registry/library.h"
#include "runtime/device/family.h"

typedef struct pluggable_platform {
  device_family family;
  device_driver driver;
  library_device_entry entry;
  SE_PlatformRegistrationParams params;
  SP_Platform platform;
  SP_PlatformFns platform_fns;
  SP_DeviceFns device_fns;
  SP_StreamExecutor executor;
  bool has_device_fns, has_executor; /* their create functions succeeded */
  struct pluggable_platform *next;
} pluggable_platform;

/* What the plug-in has allocated. See memory.c. */
typedef struct pluggable_blocks {
  /* For the next two. Never held while the plug-in runs, whose own threads may delete tensors. */
  pthread_mutex_t lock;
  struct pluggable_block *table;   /* all, by their `opaque` */
  struct pluggable_block *retired; /* released, but queued work may still use them */
  _Atomic size_t retired_bytes;    /* the fenced ones too */

  pthread_mutex_t fence_lock;
  struct pluggable_block *fenced; /* retired, and unused once `fence` is complete */
  SP_Event fence;
} pluggable_blocks;

typedef struct pluggable_device {
  device base;
  const pluggable_platform *platform;
  const SP_StreamExecutor *executor;
  SP_Device handle;
  SP_Stream stream;
  bool has_handle, has_stream, has_fence; /* a plug-in's stream or event may well be NULL */
  text description;
  pluggable_blocks blocks;
  device_heap heap;
} pluggable_device;

static inline pluggable_device *pluggable_device_of(device *base) {
  return (pluggable_device *)base;
}

/* Moves a failure from `outcome`, which it ends, to `status`, and names the plug-in's function. */
TF_Code pluggable_check(const char *function, TF_Status *outcome, TF_Status *status);

/* Calls one of the plug-in's functions whose last parameter is a status, and gives the code. */
#define PLUGGABLE_CALL(table, function, status, ...) \
  __extension__({                                    \
    TF_Status outcome = {0};                         \
    (table)->function(__VA_ARGS__, &outcome);        \
    pluggable_check(#function, &outcome, status);    \
  })

/* validate.c: TF_FAILED_PRECONDITION, naming the member, for what a plug-in left unfit. */
TF_Code pluggable_validate_registration(const pluggable_platform *self, TF_Status *status);
TF_Code pluggable_validate_executor(const pluggable_platform *self, TF_Status *status);
TF_Code pluggable_validate_size(const char *type, size_t size, size_t least, TF_Status *status);

/* driver.c */
device_driver pluggable_driver(const pluggable_platform *platform);
/* Waits for the work that is on the device's stream. */
TF_Code pluggable_drain(pluggable_device *self, TF_Status *status);

/* memory.c */
/* For a device whose `memory_bytes` is known. */
void pluggable_memory_init(pluggable_device *self);
TF_Code pluggable_allocate(device *base, size_t size, void **out_memory, TF_Status *status);
/* What the plug-in knows `memory` as. It may also be a span or a user's own, of `size` bytes. */
SP_DeviceMemoryBase pluggable_describe_memory(pluggable_device *self, void *memory, size_t size);
/* Drains the stream, and gives the plug-in its retired blocks. */
TF_Code pluggable_reclaim(device *base, TF_Status *status);

#endif
