/* Devices, and moving tensors between them.
 *
 * A real device lives for good and is shared by all contexts, so a handle can outlive its context
 * without anything being counted. */
#ifndef OPYARD_RUNTIME_DEVICE_DEVICE_H
#define OPYARD_RUNTIME_DEVICE_DEVICE_H

#include "core/tensor.h"
#include "runtime/device/name.h"

typedef struct device device;
struct TF_OpKernelContext;

/* A driver moves bytes; only the registry says what its devices can run. Any thread may call it.
 * Memory is an opaque handle, work on one device runs in order, and no size is 0. */
typedef struct device_driver {
  const char *name; /* as opyard_kernel_context_driver gives it */
  TF_Code (*allocate)(device *self, size_t size, void **out_memory, TF_Status *status);
  /* `arg` is the device. Work that is already queued may still use the memory. */
  storage_deallocator deallocate;
  /* When these two return, they are done with the host's bytes. On a device, `to` is always newly
   * allocated. */
  TF_Code (*copy_in)(device *self, void *to, const void *from, size_t size, TF_Status *status);
  TF_Code (*copy_out)(device *self, void *to, void *from, size_t size, TF_Status *status);
  /* From another device of this driver. Optional: without it, the bytes go through the host. */
  TF_Code (*copy_across)(device *self, void *to, device *source, void *from, size_t size,
                         TF_Status *status);
  TF_Code (*synchronize)(device *self, TF_Status *status);
  /* Optional, for memory whose handles are not addresses: makes a handle to a part of `memory`, and
   * ends it. Without these, a part's handle is the whole's plus the offset. */
  TF_Code (*make_span)(device *self, void *memory, size_t offset, size_t size, void **out_span,
                       TF_Status *status);
  void (*release_span)(device *self, void *span);
  /* Optional. They surround each call of a user's kernel, on its thread. `stream` need not be set
   * before the first. */
  TF_Code (*enter)(device *self, TF_Status *status);
  void (*leave)(device *self);
  /* Optional. Takes the place of the compute function of each kernel that queues work on the
   * device, and calls plan_compute to run it. */
  void (*compute)(void *state, struct TF_OpKernelContext *context);
  /* Optional. Loads the library that makes the device faster, such as its BLAS. NULL if it can, and
   * otherwise a sentence that says why not, which lasts for good. */
  const char *(*missing_library)(void);
  /* Only for another task's device, which has this and `synchronize` alone: initializes an unset
   * tensor with the value of `source`, of any dtype, on the host. */
  TF_Code (*fetch)(TF_Tensor *tensor, const TF_Tensor *source, TF_Status *status);
  /* Optional. Between these two, the calling thread's work for the device follows what is on a
   * caller's stream, and what is put there later follows that work. The second must be called if
   * the first succeeds, after the call's temporary tensors are gone and even if the call fails. */
  TF_Code (*begin_on_stream)(device *self, void *stream, TF_Status *status);
  TF_Code (*end_on_stream)(device *self, TF_Status *status);
  /* With those two. The first moves the rest of such a call to the device's own stream, and must
   * come before it touches what other threads may change. The second is for TF_GetStream. */
  void (*use_own_stream)(device *self);
  void *(*current_stream)(device *self);
  /* Optional. Queues a copy between two places on the device, which may both be in use. */
  TF_Code (*copy_within)(device *self, void *to, size_t to_offset, void *from, size_t from_offset,
                         size_t size, TF_Status *status);
  /* Optional, with `make_span` and `copy_within`. Wraps a part of a user's memory, at any offset.
   * Where device_can_span refuses that, the bytes are new ones, and are a copy if `is_read`. */
  TF_Code (*open_part)(device *self, void *memory, size_t offset, size_t size, bool is_read,
                       storage **out, TF_Status *status);
} device_driver;

struct device {
  device_name name;
  device_name pin;             /* the same, with `is_pin` */
  int priority;                /* between types of device whose kernels have equal priority */
  const device_driver *driver; /* NULL for a CPU, whose memory is the host's */
  void *stream;                /* its own */
  const char *description;
  int64_t memory_bytes;
  uint64_t incarnation;
  int cuda_ordinal;         /* more than `name.id` if a card before it is not usable */
  struct device_heap *heap; /* of its own memory, if it has that: see devices/heap.h */
  /* Bounds that memory, for the whole process. Set if `heap` is. */
  TF_Code (*limit_memory)(device *self, size_t bytes, TF_Status *status);
  bool is_numbered;            /* a context has taken it, so its name is final: see selection.h */
  size_t span_alignment;       /* of an offset into its own memory; 0 if that cannot be divided */
  bool needs_aligned_elements; /* see device_can_read */
};

enum { DEVICE_MAX_CPUS = 1024 };

#define DEVICE_LOCAL_TASK "/job:localhost/replica:0/task:0"
#define DEVICE_HOST_NAME DEVICE_LOCAL_TASK "/device:CPU:0"

/* Between types of device, a plug-in's comes first, as in TensorFlow. */
int device_priority_of(const char *type);

/* Sets the names, priority and incarnation of a local device. Its creator sets the rest. */
TF_Code device_init(device *self, const char *type, int id, TF_Status *status);

/* CPU number `id`, below DEVICE_MAX_CPUS. They all share the host's memory. NULL if that ran out.
 */
device *device_cpu(int id, TF_Status *status);

/* A device that is no more than its full name, as a custom or composite one is. It lasts as long as
 * its `name` is held, and counts as having memory of its own. TF_INVALID_ARGUMENT for a partial
 * name. */
TF_Code device_of_name(intern_refs *holder, const char *full_name, device **out, TF_Status *status);

/* This build's GPUs as OPYARD_GPU selects them, in an array that lives for good. Each library
 * links one definition. */
TF_Code device_builtin_gpus(device *const **out_devices, int *out_count, TF_Status *status);

/* What `storage.device` is for bytes on `home`. */
static inline device *device_memory(device *home) { return home->driver ? home : NULL; }

/* `self` may be NULL, for the host. */
static inline bool device_is_remote(const device *self) {
  return self && self->driver && self->driver->fetch;
}

/* `self` may be NULL, for the host. */
static inline void device_use_own_stream(device *self) {
  if (self && self->driver && self->driver->use_own_stream) self->driver->use_own_stream(self);
}

TF_Code device_allocate(device *memory, TF_Tensor *tensor, const tensor_layout *layout,
                        TF_Status *status);

/* Initializes an unset tensor with new bytes in `memory`, where NULL is the host. */
static inline TF_Code device_tensor_init(device *memory, TF_Tensor *tensor,
                                         const tensor_layout *layout, TF_Status *status) {
  return memory ? device_allocate(memory, tensor, layout, status)
                : tensor_init_host(tensor, layout, status);
}

/* What the offset of a span in `memory` must be a multiple of, so that any kernel can take it as an
 * allocation of its own. 0 if that memory cannot be divided. */
static inline size_t device_span_alignment(const device *memory) {
  return memory ? memory->span_alignment : MEM_ALIGNMENT;
}

static inline bool device_can_span(const device *memory, size_t offset) {
  return device_span_alignment(memory) && offset % device_span_alignment(memory) == 0;
}

/* Whether kernels can take elements of `dtype` at `data`. CUDA's load each in one piece, a complex
 * number too, and one at an address that is no multiple of its size ruins the whole context. */
static inline bool device_can_read(const device *memory, const void *data, TF_DataType dtype) {
  return !memory || !memory->needs_aligned_elements || (uintptr_t)data % dtype_size(dtype) == 0;
}

/* storage_span for any memory, at an offset that device_can_span accepts. */
TF_Code device_span(storage *parent, size_t offset, size_t size, storage **out, TF_Status *status);

/* Initializes an unset tensor with the bytes of `whole` from such an offset on. They stay shared
 * with `whole`, so no kernel will write over them. */
TF_Code device_tensor_span(TF_Tensor *tensor, const tensor_layout *layout, const TF_Tensor *whole,
                           size_t offset, TF_Status *status);

/* Initializes an unset tensor with the value of `source` in `memory`, sharing bytes that are
 * already there. Boxed elements stay on the host. Errors include those of storage_verify. */
TF_Code device_transfer(device *memory, TF_Tensor *tensor, const TF_Tensor *source,
                        TF_Status *status);

/* Initializes an unset tensor with the value of `source` in new bytes of the same memory, which
 * must not be another task's. Strings are copied too. */
TF_Code device_duplicate(TF_Tensor *tensor, const TF_Tensor *source, TF_Status *status);

/* Copies a tensor that is not empty over one of the same size in the same memory, whose storage
 * gets its checks. The host waits only if the driver has no `copy_within`. */
TF_Code device_overwrite(const TF_Tensor *to, const TF_Tensor *from, TF_Status *status);

/* "The devices are ...", as a sentence. */
void device_describe_all(text *out, device *const *devices, int count);

/* One more sentence, on how to get a GPU, unless there is one among the devices. */
void device_suggest_gpu(text *out, device *const *devices, int count);

/* A TF_DeviceList; NULL if memory ran out. */
struct TF_DeviceList *device_list_new(device *const *devices, int count, TF_Status *status);

#endif
