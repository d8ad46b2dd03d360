/* Remote devices, and the tensors that stand for what is on them. */
#include "devices/remote/worker.h"
#include "proto/values.h"

static TF_Code refuse_memory(device *self, TF_Status *status) {
  return status_invalid(status, "the memory of %s is another task's; copy the tensor here first",
                        self->name.canonical);
}

static const device_driver driver = {
    .name = "remote", .synchronize = refuse_memory, .fetch = value_fetch};

/* Its description follows it. */
typedef struct remote_device {
  intern_value base;
  device device;
} remote_device;

static device *keep_device(const device_name *name,
                           const Pb__CreateContextReply__Device *described) {
  static intern_table devices = INTERN_TABLE_INIT;
  text key = {0};
  text_format(&key, "%s %llx", name->canonical, (unsigned long long)described->incarnation);
  const char *description = described->description[0] ? described->description : "remote";
  size_t size = strlen(description) + 1;
  remote_device *added = key.failed ? NULL : mem_zeroed(1, sizeof *added + size);
  const intern_record *record = NULL;
  if (added) {
    added->device = (device){*name,
                             *name,
                             device_priority_of(name->type),
                             &driver,
                             .description = memcpy(added + 1, description, size),
                             .memory_bytes = described->memory_limit,
                             .incarnation = described->incarnation};
    added->device.pin.is_pin = true;
    record = intern_add(&devices, NULL, key.data, key.length, &added->base);
  }
  text_destroy(&key);
  return record ? &((remote_device *)record->value)->device : NULL;
}

TF_Code value_device(const device_name *task, const Pb__CreateContextReply__Device *described,
                     device **out, TF_Status *status) {
  const device_name *name;
  STATUS_RETURN_IF_ERROR(device_name_parse(NULL, described->name, &name, status));
  if (!device_name_fits(task, name) || !name->type || name->id == DEVICE_ANY)
    return status_invalid(status, "it has a device %s, so it was started as another task",
                          QUOTED(described->name));
  return (*out = keep_device(name, described)) ? TF_OK : status_no_memory(status);
}

TF_Code worker_new_op_id(worker *self, int64_t *out, TF_Status *status) {
  /* The field has 64 bits, but a worker files outputs under the lower 32. */
  if ((*out = ++self->last_op_id) <= INT32_MAX) return TF_OK;
  return status_set(status, TF_RESOURCE_EXHAUSTED,
                    "%s can tell only %d ops apart; TFE_ContextSetServerDef starts afresh",
                    self->link.task_name, INT32_MAX);
}

static void discard(void *data, size_t size UNUSED, void *owner) {
  keeper_discard(owner, data);
  worker_release(owner);
}

TF_Code value_init_tensor(TF_Tensor *tensor, TF_DataType dtype, device *home, remote_value value,
                          TF_Status *status) {
  tensor_layout scalar;
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&scalar, dtype, (shape){0}, status));
  remote_value *kept = mem_alloc(sizeof *kept);
  if (!kept) return status_no_memory(status);
  *kept = value;
  storage *bytes = storage_wrap(kept, 0, discard, worker_retain(value.owner));
  if (!bytes) return status_no_memory(status);
  bytes->device = home;
  return tensor_init(tensor, &scalar, bytes, status);
}

TF_Code value_set_shape(TF_Tensor *tensor, shape whole, TF_Status *status) {
  tensor_layout layout;
  TF_Tensor shaped = {0};
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, tensor->dtype, whole, status));
  STATUS_RETURN_IF_ERROR(tensor_init_view(&shaped, &layout, tensor, status));
  storage_release(shaped.storage);
  tensor->count = shaped.count;
  tensor->rank = shaped.rank;
  memcpy(tensor->inline_dims, shaped.inline_dims, sizeof shaped.inline_dims);
  return TF_OK;
}

TF_Code value_read_shape(TF_Tensor *tensor, const Pb__TensorShape *message, TF_Status *status) {
  int64_t dims[SHAPE_MAX_RANK];
  shape whole;
  STATUS_RETURN_IF_ERROR(proto_to_shape(message, dims, &whole, status));
  return value_set_shape(tensor, whole, status);
}
