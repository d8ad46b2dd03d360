#include "devices/gpu/launch.h"

#include "core/half.h"
#include "core/lock.h"
#include "ops/broadcast.h"

#define SAME_DTYPE(name) ((int)GPU_##name == (int)TF_##name)
_Static_assert(SAME_DTYPE(FLOAT) && SAME_DTYPE(DOUBLE) && SAME_DTYPE(INT32) && SAME_DTYPE(UINT8) &&
                   SAME_DTYPE(INT16) && SAME_DTYPE(INT8) && SAME_DTYPE(INT64) && SAME_DTYPE(BOOL) &&
                   SAME_DTYPE(BFLOAT16) && SAME_DTYPE(UINT16) && SAME_DTYPE(HALF),
               "kernels are given dtypes as they are");

/* A device's module, keyed by its source, or a function's instance, keyed by its device. An entry
 * is whole before it joins a list, and stays for good. */
typedef struct gpu_built {
  struct gpu_built *next;
  const void *key;
  TF_DataType number;
  void *object;
} gpu_built;

static void *look_up(const gpu_built *entry, const void *key, TF_DataType number) {
  while (entry && (entry->key != key || entry->number != number)) entry = entry->next;
  return entry ? entry->object : NULL;
}

static gpu_built *new_entry(const void *key, TF_DataType number, TF_Status *status) {
  gpu_built *entry = mem_alloc(sizeof *entry);
  if (entry)
    *entry = (gpu_built){.key = key, .number = number};
  else
    status_no_memory(status);
  return entry;
}

static void *find_module(gpu_device *gpu, const gpu_source *source, TF_DataType number,
                         TF_Status *status) {
  void *module = look_up(gpu->modules, source, number);
  gpu_built *entry = module ? NULL : new_entry(source, number, status);
  if (!entry) return module;
  const char *name = number == DTYPE_NONE ? "none" : dtype_name(number);
  if (gpu->driver->build(gpu, source, name, &entry->object, status) != TF_OK) {
    mem_free(entry);
    return NULL;
  }
  entry->next = gpu->modules;
  gpu->modules = entry;
  return entry->object;
}

/* Other devices may be adding to the function's list meanwhile. */
static void *find_function(gpu_device *gpu, gpu_function *function, TF_DataType number,
                           TF_Status *status) {
  void *found = look_up(function->built, gpu, number);
  void *module = found ? NULL : find_module(gpu, function->source, number, status);
  gpu_built *entry = module ? new_entry(gpu, number, status) : NULL;
  if (!entry) return found;
  if (gpu->driver->find(gpu, module, function->name, &entry->object, status) != TF_OK) {
    mem_free(entry);
    return NULL;
  }
  while (!atomic_compare_exchange_weak(&function->built, &entry->next, entry)) continue;
  return entry->object;
}

bool gpu_require_double(TF_OpKernelContext *context) {
  const gpu_device *gpu = gpu_device_of(context->plan->device);
  if (!gpu->has_double)
    status_format(&context->status, TF_UNIMPLEMENTED,
                  "this device (%s) has no double precision. Use float, or run the op on the CPU.",
                  gpu->base.description);
  return gpu->has_double;
}

static COLD void *build(TF_OpKernelContext *context, gpu_function *function, TF_DataType number) {
  if (number == TF_DOUBLE && !gpu_require_double(context)) return NULL;
  gpu_device *gpu = gpu_device_of(context->plan->device);
  mutex_lock(&gpu->build_lock);
  void *found = find_function(gpu, function, number, &context->status);
  mutex_unlock(&gpu->build_lock);
  return found;
}

TF_DataType gpu_number_of(TF_DataType dtype) {
  if (dtype_is_half(dtype)) return TF_FLOAT;
  return dtype == TF_INT8 || dtype == TF_UINT8 || dtype == TF_BOOL ? TF_INT32 : dtype;
}

bool gpu_run(TF_OpKernelContext *context, gpu_function *function, TF_DataType dtype,
             const gpu_launch *launch) {
  TF_Status *status = &context->status;
  if (status->code != TF_OK) return false;
  if (UNLIKELY(launch->groups > GPU_MAX_GROUPS)) {
    status_format(status, TF_RESOURCE_EXHAUSTED, "the tensors are too large for one launch");
    return false;
  }
  gpu_device *gpu = gpu_device_of(context->plan->device);
  TF_DataType number = gpu_number_of(dtype);
  void *found = look_up(atomic_load_explicit(&function->built, memory_order_acquire), gpu, number);
  if (UNLIKELY(!found)) found = build(context, function, number);
  return found && gpu->driver->launch(gpu, found, launch, status) == TF_OK;
}

/* Granlund and Montgomery's method: the multiplier is 2^(64 + shift) / value, rounded up, less
 * 2^64.
 */
gpu_divisor gpu_divisor_of(int64_t value) {
  int shift = gpu_bits_for(value);
  unsigned __int128 excess = ((uint64_t)1 << shift) - (uint64_t)value;
  return (gpu_divisor){value, (gpu_index)(uint64_t)((excess << 64) / (uint64_t)value + 1), shift};
}

gpu_index gpu_bits_of(TF_DataType dtype, const void *value) {
  if (dtype_is_half(dtype)) return float_to_bits(half_widen(dtype, *(const uint16_t *)value));
  gpu_index bits = 0;
  memcpy(&bits, value, dtype_size(dtype));
  return bits;
}

void gpu_route_add(gpu_route *route, gpu_route_dim dim) {
  if (dim.size == 1) return;
  bool merges = route->rank > 0;
  gpu_route_dim *last = &route->dims[route->rank - merges];
  for (int n = 0; merges && n < GPU_WALK_OPERANDS; n++)
    merges = dim.strides[n] == last->strides[n] * last->size;
  if (merges)
    last->size *= dim.size;
  else
    route->dims[route->rank++] = dim;
}

void gpu_route_broadcast(gpu_route *route, const shape *operands, int count, shape result) {
  broadcast_walk walk;
  broadcast_walk_init_all(&walk, operands, count, result);
  gpu_route_init(route);
  int64_t passed = 1;
  for (int d = 0; d < walk.rank; passed *= walk.dims[d++].size) {
    gpu_route_dim dim = {walk.dims[d].size, {passed}};
    for (int n = 0; n < count; n++) dim.strides[1 + n] = walk.dims[d].strides[n];
    gpu_route_add(route, dim);
  }
}

int64_t gpu_route_count(const gpu_route *route, int first) {
  int64_t count = 1;
  for (int d = first; d < route->rank; d++) count *= route->dims[d].size;
  return count;
}

void gpu_route_locate(const gpu_route *route, int first, int64_t index,
                      gpu_index starts[GPU_WALK_OPERANDS]) {
  for (int n = 0; n < GPU_WALK_OPERANDS; n++) starts[n] = route->starts[n];
  for (int d = first; d < route->rank; index /= route->dims[d++].size)
    for (int n = 0; n < GPU_WALK_OPERANDS; n++)
      starts[n] += index % route->dims[d].size * route->dims[d].strides[n];
}

bool gpu_run_route(TF_OpKernelContext *context, gpu_function *function, TF_DataType dtype,
                   const gpu_route *route, gpu_walk *walk, int64_t places,
                   const gpu_launch *launch) {
  int rank = (int)gpu_min(route->rank, GPU_WALK_RANK);
  walk->rank = rank;
  walk->count = 1;
  for (int d = 0; d < rank; d++) {
    walk->count *= route->dims[d].size;
    walk->dims[d].size = gpu_divisor_of(route->dims[d].size);
    memcpy(walk->dims[d].strides, route->dims[d].strides, sizeof walk->dims[d].strides);
  }
  gpu_launch part = *launch;
  part.groups *= gpu_pieces(walk->count, places);
  for (int64_t i = 0, parts = gpu_route_count(route, rank); i < parts; i++) {
    gpu_route_locate(route, rank, i, walk->starts);
    if (!gpu_run(context, function, dtype, &part)) return false;
  }
  return true;
}

gpu_array gpu_array_new(TF_OpKernelContext *context, TF_DataType dtype, int64_t count) {
  TF_Status *status = &context->status;
  tensor_layout layout;
  TF_Tensor tensor;
  if (status->code != TF_OK ||
      tensor_layout_init(&layout, dtype, (shape){1, &count}, status) != TF_OK ||
      device_allocate(context->plan->device, &tensor, &layout, status) != TF_OK)
    return (gpu_array){.dtype = dtype, .count = count};
  return (gpu_array){tensor_data(&tensor), dtype, count, tensor.storage};
}
