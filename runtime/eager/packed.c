#include "runtime/eager/packed.h"

#include <stdio.h>

#include "core/lock.h"
#include "runtime/eager/custom_device.h"

/* A list of devices that a context has packed. */
typedef struct composite_device {
  device *named;
  intern_refs names; /* holds that */
  UT_hash_handle hh;
  device *members[];
} composite_device;

static void free_composite(composite_device *self) {
  if (self) intern_refs_destroy(&self->names);
  mem_free(self);
}

/* Takes over `wanted`, whose members are set. */
static TF_Code find_or_add_locked(TFE_Context *context, composite_device *wanted, size_t size,
                                  device **out, TF_Status *status) {
  composite_device *found;
  HASH_FIND(hh, context->composites, wanted->members, size, found);
  TF_Code code = TF_OK;
  if (!found) {
    char name[sizeof DEVICE_LOCAL_TASK + 32];
    (void)snprintf(name, sizeof name, DEVICE_LOCAL_TASK "/device:COMPOSITE:%u",
                   HASH_COUNT(context->composites));
    STATUS_TRY(device_of_name(&wanted->names, name, &wanted->named, status));
    HASH_ADD(hh, context->composites, members, size, wanted);
    if (!TABLE_WAS_ADDED(wanted)) STATUS_TRY(status_no_memory(status));
    found = wanted;
    wanted = NULL;
  }
  *out = found->named;
done:
  free_composite(wanted);
  return code;
}

static TF_Code composite_of(TFE_Context *context, TFE_TensorHandle **handles, int count,
                            device **out, TF_Status *status) {
  size_t size = (size_t)count * sizeof(void *);
  composite_device *wanted = mem_zeroed(1, sizeof *wanted + size);
  if (!wanted) return status_no_memory(status);
  for (int i = 0; i < count; i++) wanted->members[i] = handles[i]->device;
  mutex_lock(&context->lock);
  TF_Code code = find_or_add_locked(context, wanted, size, out, status);
  mutex_unlock(&context->lock);
  return code;
}

void packed_forget_devices(TFE_Context *context) {
  composite_device *doomed = context->composites;
  HASH_CLEAR(hh, context->composites);
  for (composite_device *next; doomed; doomed = next) {
    next = doomed->hh.next;
    free_composite(doomed);
  }
}

static TF_Code check_components(TFE_TensorHandle **handles, int count, TF_Status *status) {
  const TFE_TensorHandle *first = handles[0];
  for (int i = 0; i < count; i++) {
    if (handle_state(handles[i]) == HANDLE_PACKED)
      return status_invalid(status, "handle %d is packed already", i);
    if (handles[i]->dtype != first->dtype)
      return status_invalid(status, "packed handles have one dtype, but 0 is %s and %d is %s",
                            dtype_name(first->dtype), i, dtype_name(handles[i]->dtype));
    if (handles[i]->device->name.type != first->device->name.type)
      return status_invalid(status,
                            "packed handles are on one type of device, but 0 is on %s and %d on %s",
                            first->device->name.type, i, handles[i]->device->name.type);
  }
  return TF_OK;
}

static TFE_TensorHandle *pack(TFE_Context *context, TFE_TensorHandle **handles, int count,
                              TF_Status *status) {
  device *composite = NULL;
  if (check_components(handles, count, status) != TF_OK ||
      composite_of(context, handles, count, &composite, status) != TF_OK)
    return NULL;
  packed_value *value = mem_alloc(sizeof *value + (size_t)count * sizeof(void *));
  TFE_TensorHandle *packed =
      value ? handle_new(HANDLE_PACKED, handles[0]->dtype, composite, composite) : NULL;
  if (!packed) {
    mem_free(value);
    status_no_memory(status);
    return NULL;
  }
  device_name_retain(value->name = &composite->name);
  value->count = count;
  for (int i = 0; i < count; i++) {
    refcount_retain(&handles[i]->refs);
    value->components[i] = handles[i];
  }
  packed->packed = value;
  return packed;
}

TFE_TensorHandle *TFE_CreatePackedTensorHandle(TFE_Context *ctx, TFE_TensorHandle **handles,
                                               int *num_handles, TF_Status *status) {
  if (!status_require(ctx && handles && num_handles, "an argument", status)) return NULL;
  int count = *num_handles;
  if (count < 1) {
    status_format(status, TF_INVALID_ARGUMENT, "cannot pack %d handles", count);
    return NULL;
  }
  for (int i = 0; i < count; i++)
    if (!handle_require(handles[i], status)) return NULL;
  for (int i = 0; i < count; i++)
    if (handle_state(handles[i]) == HANDLE_CUSTOM)
      return custom_device_pack(handles[i], handles, count, status);
  return pack(ctx, handles, count, status);
}

void packed_value_delete(packed_value *value) {
  for (int i = 0; i < value->count; i++) handle_release(value->components[i]);
  device_name_release(value->name);
  mem_free(value);
}

static TFE_TensorHandle *stack(TFE_Context *context, packed_value *value, TF_Status *outcome) {
  TFE_TensorHandle *stacked = NULL;
  TFE_Op *op = TFE_NewOp(context, "Pack", outcome);
  if (op) TFE_OpAddInputList(op, value->components, value->count, outcome);
  if (outcome->code == TF_OK) TFE_Execute(op, &stacked, &(int){1}, outcome);
  TFE_DeleteOp(op);
  return stacked;
}

TF_Code packed_stack_inputs(TFE_Op *op, TF_Status *status) {
  TF_Status outcome = {0};
  for (int i = 0; i < op->input_count && outcome.code == TF_OK; i++) {
    const TFE_TensorHandle *input = handle_of(op->inputs[i]);
    if (handle_state(input) != HANDLE_PACKED) continue;
    TFE_TensorHandle *stacked = NULL;
    if (input->dtype == TF_RESOURCE)
      status_format(&outcome, TF_NOT_FOUND,
                    "it ties the op to %s, which has no kernels; use one component",
                    input->device->name.canonical);
    else
      stacked = stack(op->context, input->packed, &outcome);
    if (stacked)
      op_replace_input(op, i, stacked);
    else
      status_prefix(&outcome, "input %d of %s is packed: ", i, op->def->name);
  }
  return status_finish(&outcome, status);
}

TF_Code packed_spread_inputs(TFE_Op *op, TF_Status *status) {
  int count = op->input_count;
  TF_Status outcome = {0};
  for (int i = 0; i < count && outcome.code == TF_OK; i++) {
    TFE_TensorHandle *input = handle_of(op->inputs[i]);
    if (handle_state(input) == HANDLE_PACKED)
      TFE_OpAddInputList(op, input->packed->components, input->packed->count, &outcome);
    else
      TFE_OpAddInput(op, input, &outcome);
  }
  /* The new inputs have been added after the old ones. On success the old ones are dropped, and on
   * failure the new. */
  TF_Code code = status_finish(&outcome, status);
  int first = code == TF_OK ? 0 : count, end = code == TF_OK ? count : op->input_count;
  for (int i = first; i < end; i++) handle_release(handle_of(op->inputs[i]));
  memmove(op->inputs + first, op->inputs + end, (size_t)(op->input_count - end) * sizeof(void *));
  op->input_count -= end - first;
  return code;
}
