/* Writing a registry as a target file. */
#include <stdlib.h>

#include "registry/def_proto.h"
#include "registry/target.h"

/* A kernel beside its serialized form, which orders those that are otherwise alike. */
typedef struct sort_key {
  Pb__KernelDef *kernel;
  uint8_t *bytes;
  size_t length;
} sort_key;

static int compare_kernels(const void *left, const void *right) {
  const sort_key *a = left, *b = right;
  int order = strcmp(a->kernel->op, b->kernel->op);
  if (!order) order = strcmp(a->kernel->device_type, b->kernel->device_type);
  if (!order) order = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
  return order ? order : (a->length > b->length) - (a->length < b->length);
}

static void sort_kernels(Pb__KernelList *list, arena *memory) {
  sort_key *keys = arena_zeroed(memory, list->n_kernel, sizeof *keys);
  for (size_t i = 0; keys && i < list->n_kernel; i++) {
    const ProtobufCMessage *message = &list->kernel[i]->base;
    size_t length = protobuf_c_message_get_packed_size(message);
    keys[i] = (sort_key){list->kernel[i], arena_alloc(memory, length), length};
    if (!keys[i].bytes) return;
    protobuf_c_message_pack(message, keys[i].bytes);
  }
  if (!keys) return;
  qsort(keys, list->n_kernel, sizeof *keys, compare_kernels);
  for (size_t i = 0; i < list->n_kernel; i++) list->kernel[i] = keys[i].kernel;
}

TF_Buffer *opyard_registry_to_target(opyard_registry *registry, TF_Status *status) {
  status_clear(status);
  if (!(registry = registry_or_default(registry, status))) return NULL;
  arena memory = {0};
  op_entry **entries = registry_list(registry, &memory);
  Pb__Target target = PB__TARGET__INIT;
  target.format_version = TARGET_FORMAT_VERSION;
  target.producer = opyard_registry_producer(registry);
  target.knows_tensorflow_ops = registry->knows_tensorflow_ops;
  target.ops = op_list_to_proto(entries, &memory);
  target.kernels = kernel_list_to_proto(entries, &memory);
  if (!memory.failed) {
    for (size_t i = 0; i < target.ops->n_op; i++)
      if (target.ops->op[i]->deprecation) target.ops->op[i]->deprecation->explanation = "";
    sort_kernels(target.kernels, &memory);
  }
  return proto_finish(&target, &memory, status);
}
