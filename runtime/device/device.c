#include "runtime/device/device.h"

#include "runtime/device/family.h"

#include <stdio.h>
#include <time.h>

#include "core/clock.h"
#include "core/trace.h"

/* What TensorFlow lists for a CPU. It limits nothing, there or here. */
enum { CPU_NOMINAL_MEMORY = 256 << 20 };

int device_priority_of(const char *type) {
  return strcmp(type, "CPU") == 0 ? 0 : strcmp(type, "GPU") == 0 && !device_family_of(type) ? 1 : 2;
}

COLD TF_Code device_init(device *self, const char *type, int id, TF_Status *status) {
  text full_name = {0};
  text_format(&full_name, DEVICE_LOCAL_TASK "/device:%s:%d", type, id);
  const device_name *name = NULL;
  TF_Code code = full_name.failed ? status_no_memory(status)
                                  : device_name_parse(NULL, full_name.data, &name, status);
  text_destroy(&full_name);
  if (code != TF_OK) return code;
  self->name = self->pin = *name;
  self->pin.is_pin = true;
  self->priority = device_priority_of(type);
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  self->incarnation =
      hash_mix((uintptr_t)self, (uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_nsec) | 1;
  return TF_OK;
}

static COLD device *add_cpu(_Atomic(device *) *place, int id, TF_Status *status) {
  device *cpu = mem_zeroed(1, sizeof *cpu), *earlier = NULL;
  if (!cpu || device_init(cpu, "CPU", id, status) != TF_OK) {
    mem_free(cpu);
    status_no_memory(status);
    return NULL;
  }
  cpu->description = "host";
  cpu->memory_bytes = CPU_NOMINAL_MEMORY;
  if (atomic_compare_exchange_strong(place, &earlier, cpu)) return cpu;
  mem_free(cpu);
  return earlier;
}

device *device_cpu(int id, TF_Status *status) {
  static _Atomic(device *) cpus[DEVICE_MAX_CPUS];
  device *cpu = atomic_load_explicit(&cpus[id], memory_order_acquire);
  return LIKELY(cpu) ? cpu : add_cpu(&cpus[id], id, status);
}

typedef struct named_device {
  intern_value base;
  device device;
} named_device;

static COLD TF_Code name_device(named_device *self, const char *full_name, TF_Status *status) {
  static const device_driver no_driver = {.name = "declared"};
  const device_name *name;
  STATUS_RETURN_IF_ERROR(device_name_parse(&self->base.parts, full_name, &name, status));
  if (!name->job || name->replica == DEVICE_ANY || name->task == DEVICE_ANY || !name->type ||
      name->id == DEVICE_ANY)
    return status_invalid(status, "%s is not a full name, like " DEVICE_LOCAL_TASK "/device:TYPE:0",
                          QUOTED(full_name));
  device *named = &self->device;
  *named =
      (device){*name, *name, device_priority_of(name->type), &no_driver, .description = "declared"};
  named->name.owner = named->pin.owner = &self->base;
  named->pin.is_pin = true;
  return TF_OK;
}

TF_Code device_of_name(intern_refs *holder, const char *full_name, device **out,
                       TF_Status *status) {
  static intern_table devices = INTERN_TABLE_INIT;
  named_device *added = mem_zeroed(1, sizeof *added);
  if (!added) return status_no_memory(status);
  TF_Code code = name_device(added, full_name, status);
  if (code != TF_OK) {
    intern_value_delete(&added->base);
    return code;
  }
  interned canonical = added->device.name.canonical;
  const intern_record *record =
      intern_add(&devices, holder, canonical, strlen(canonical), &added->base);
  if (!record) return status_no_memory(status);
  *out = &((named_device *)record->value)->device;
  return TF_OK;
}

TF_Code device_allocate(device *memory, TF_Tensor *tensor, const tensor_layout *layout,
                        TF_Status *status) {
  if (dtype_is_boxed(layout->dtype)) return tensor_init_host(tensor, layout, status);
  void *data = NULL;
  if (layout->bytes)
    STATUS_RETURN_IF_ERROR(memory->driver->allocate(memory, layout->bytes, &data, status));
  storage *bytes =
      storage_wrap(data, layout->bytes, data ? memory->driver->deallocate : NULL, memory);
  if (!bytes) return status_no_memory(status);
  bytes->device = memory;
  return tensor_init(tensor, layout, bytes, status);
}

static void release_driver_span(void *span, size_t size UNUSED, void *parent) {
  device *memory = ((storage *)parent)->device;
  memory->driver->release_span(memory, span);
  storage_release(parent);
}

TF_Code device_span(storage *parent, size_t offset, size_t size, storage **out, TF_Status *status) {
  device *memory = parent->device;
  storage *self = *out = storage_span(parent, offset, size);
  if (!self) return status_no_memory(status);
  self->device = memory;
  self->checks = deferred_checks_retain(parent->checks);
  if (memory && size == 0) self->data = NULL;
  if (!memory || size == 0 || !memory->driver->make_span) return TF_OK;
  TF_Code code = memory->driver->make_span(memory, parent->data, offset, size, &self->data, status);
  if (code == TF_OK) {
    self->deallocator = release_driver_span;
    return TF_OK;
  }
  storage_release(self);
  *out = NULL;
  return code;
}

TF_Code device_tensor_span(TF_Tensor *tensor, const tensor_layout *layout, const TF_Tensor *whole,
                           size_t offset, TF_Status *status) {
  storage *bytes;
  STATUS_RETURN_IF_ERROR(device_span(whole->storage, offset, layout->bytes, &bytes, status));
  bytes->borrowed = true;
  return tensor_init(tensor, layout, bytes, status);
}

static TF_Code copy_bytes(storage *to, const storage *from, size_t size, TF_Status *status) {
  device *target = to->device, *source = from->device;
  if (!source) return target->driver->copy_in(target, to->data, from->data, size, status);
  if (!target) {
    STATUS_RETURN_IF_ERROR(storage_verify(from, status));
    return source->driver->copy_out(source, to->data, from->data, size, status);
  }
  const device_driver *driver = target->driver;
  if (driver == source->driver && driver->copy_across) {
    storage_set_checks(to, deferred_checks_retain(from->checks));
    return target == source && driver->copy_within
               ? driver->copy_within(target, to->data, 0, from->data, 0, size, status)
               : driver->copy_across(target, to->data, source, from->data, size, status);
  }

  storage *staging = storage_new(size);
  if (!staging) return status_no_memory(status);
  TF_Code code = copy_bytes(staging, from, size, status);
  if (code == TF_OK) code = copy_bytes(to, staging, size, status);
  storage_release(staging);
  return code;
}

static TF_Code copy_and_trace(storage *to, const storage *from, size_t size, TF_Status *status) {
  if (!trace_is_on()) return copy_bytes(to, from, size, status);
  uint64_t start = clock_now();
  STATUS_RETURN_IF_ERROR(copy_bytes(to, from, size, status));
  uint64_t end = clock_now();
  char bytes[24];
  (void)snprintf(bytes, sizeof bytes, "%zu", size);
  const trace_detail details[] = {
      {"from", from->device ? from->device->name.canonical : "host"},
      {"to", to->device ? to->device->name.canonical : "host"},
      {"bytes", bytes},
  };
  trace_span("copy", "copy", start, end, details, COUNT_OF(details));
  return TF_OK;
}

static NOINLINE TF_Code fetch(device *memory, TF_Tensor *tensor, const TF_Tensor *source,
                              TF_Status *status) {
  TF_Tensor fetched = {0};
  STATUS_RETURN_IF_ERROR(source->storage->device->driver->fetch(&fetched, source, status));
  TF_Code code = device_transfer(memory, tensor, &fetched, status);
  tensor_clear(&fetched);
  return code;
}

TF_Code device_transfer(device *memory, TF_Tensor *tensor, const TF_Tensor *source,
                        TF_Status *status) {
  if (UNLIKELY(device_is_remote(source->storage->device)))
    return fetch(memory, tensor, source, status);
  if (source->storage->device == memory || dtype_is_boxed(source->dtype))
    return tensor_init_shared(tensor, source, status);
  tensor_layout layout = tensor_layout_of(source);
  STATUS_RETURN_IF_ERROR(device_tensor_init(memory, tensor, &layout, status));
  if (layout.bytes == 0) return TF_OK;
  TF_Code code = copy_and_trace(tensor->storage, source->storage, layout.bytes, status);
  if (code != TF_OK) tensor_clear(tensor);
  return code;
}

TF_Code device_overwrite(const TF_Tensor *to, const TF_Tensor *from, TF_Status *status) {
  device *memory = to->storage->device;
  if (!memory) {
    memmove(tensor_data(to), tensor_data(from), tensor_bytes(from));
    return TF_OK;
  }
  /* A driver's other copies take their target to be unused. */
  if (!memory->driver->copy_within)
    STATUS_RETURN_IF_ERROR(memory->driver->synchronize(memory, status));
  return copy_and_trace(to->storage, from->storage, tensor_bytes(from), status);
}

TF_Code device_duplicate(TF_Tensor *tensor, const TF_Tensor *source, TF_Status *status) {
  device *memory = source->storage->device;
  tensor_layout layout = tensor_layout_of(source);
  STATUS_RETURN_IF_ERROR(device_tensor_init(memory, tensor, &layout, status));
  if (layout.bytes == 0) return TF_OK;
  TF_Code code = memory ? device_overwrite(tensor, source, status)
                        : tensor_copy_elements(tensor_data(tensor), tensor_data(source),
                                               layout.dtype, (size_t)layout.count, status);
  if (code != TF_OK) tensor_clear(tensor);
  return code;
}
