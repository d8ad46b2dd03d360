/* Registering custom devices, and making their handles. */
#include "runtime/eager/custom_device.h"

#include "core/lock.h"

const custom_device *custom_device_find(const TFE_Context *context, const char *name) {
  const custom_device *found = context->custom_devices;
  while (found && strcmp(found->named->name.canonical, name) != 0) found = found->next;
  return found;
}

bool TFE_IsCustomDevice(TFE_Context *ctx, const char *device_name) {
  return ctx && device_name && custom_device_find(ctx, device_name);
}

static TF_Code check_version(int version, const char *what, TF_Status *status) {
  if (version == TFE_CUSTOM_DEVICE_VERSION) return TF_OK;
  return status_invalid(status,
                        "the %s has version %d, but must have TFE_CUSTOM_DEVICE_VERSION, %d", what,
                        version, TFE_CUSTOM_DEVICE_VERSION);
}

static TF_Code add_locked(TFE_Context *context, custom_device *added, TF_Status *status) {
  const char *name = added->named->name.canonical;
  device *physical;
  if (custom_device_find(context, name) ||
      context_find_device(context, name, &physical, NULL) == TF_OK)
    return status_set(status, TF_ALREADY_EXISTS, "the context already has a device %s", name);
  added->next = context->custom_devices;
  context->custom_devices = added;
  context->detours |= DETOUR_CUSTOM_DEVICES;
  return TF_OK;
}

static void free_device(custom_device *self) {
  intern_refs_destroy(&self->names);
  mem_free(self);
}

static TF_Code add_device(TFE_Context *context, const TFE_CustomDevice *callbacks, const char *name,
                          void *info, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_version(callbacks->version, "TFE_CustomDevice", status));
  if (!callbacks->copy_tensor_to_device || !callbacks->copy_tensor_from_device ||
      !callbacks->execute)
    return status_invalid(status,
                          "custom device %s needs copy_tensor_to_device, copy_tensor_from_device "
                          "and execute, but one is NULL",
                          QUOTED(name));
  custom_device *added = mem_alloc(sizeof *added);
  if (!added) return status_no_memory(status);
  *added = (custom_device){.callbacks = *callbacks, .info = info};
  TF_Code code;
  STATUS_TRY(device_of_name(&added->names, name, &added->named, status));
  /* Callbacks and handles compare names as text, so a device has one spelling. */
  if (strcmp(name, added->named->name.canonical) != 0)
    STATUS_TRY(status_invalid(status, "a custom device is registered as %s, not as %s",
                              added->named->name.canonical, QUOTED(name)));
  mutex_lock(&context->lock);
  code = add_locked(context, added, status);
  mutex_unlock(&context->lock);
done:
  if (code != TF_OK) free_device(added);
  return code;
}

void TFE_RegisterCustomDevice(TFE_Context *ctx, TFE_CustomDevice device, const char *device_name,
                              void *device_info, TF_Status *status) {
  if (status_require(ctx && device_name, "the context or the device's name", status) &&
      add_device(ctx, &device, device_name, device_info, status) == TF_OK)
    return;
  if (device.delete_device) device.delete_device(device_info);
}

/* Newest first, since a device can be built on earlier ones. */
void custom_device_delete_all(TFE_Context *context) {
  for (custom_device *doomed; (doomed = context->custom_devices);) {
    if (doomed->callbacks.delete_device) doomed->callbacks.delete_device(doomed->info);
    context->custom_devices = doomed->next;
    free_device(doomed);
  }
}

static TF_Code new_handle(const custom_value *value, const char *device_name, TF_DataType dtype,
                          TFE_TensorHandle **out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_version(value->methods.version, "handle's methods struct", status));
  if (!value->methods.num_dims || !value->methods.dim)
    return status_invalid(status, "a custom handle needs num_dims and dim, but one is NULL");
  if (!dtype_is_valid(dtype))
    return status_invalid(status, "a handle cannot have dtype number %d", (int)dtype);
  const custom_device *owner = custom_device_find(value->context, device_name);
  if (!owner)
    return status_invalid(status, "no custom device has the full name %s", QUOTED(device_name));
  custom_value *kept = pool_take(sizeof *kept);
  if (!kept) return status_no_memory(status);
  if (!(*out = handle_new(HANDLE_CUSTOM, dtype, owner->named, owner->named))) {
    pool_give(kept, sizeof *kept);
    return status_no_memory(status);
  }
  *kept = *value;
  kept->context_serial = value->context->serial;
  kept->owner = owner;
  device_name_retain(kept->name = &owner->named->name);
  (*out)->custom = kept;
  return TF_OK;
}

TFE_TensorHandle *TFE_NewCustomDeviceTensorHandle(TFE_Context *ctx, const char *device_name,
                                                  TF_DataType dtype, void *data,
                                                  TFE_CustomDeviceTensorHandle methods,
                                                  TF_Status *status) {
  TFE_TensorHandle *handle = NULL;
  if (status_require(ctx && device_name, "the context or the device's name", status))
    new_handle(&(custom_value){.data = data, .methods = methods, .context = ctx}, device_name,
               dtype, &handle, status);
  if (!handle && methods.deallocator) methods.deallocator(data);
  return handle;
}

TF_Code custom_value_owner(const custom_value *value, const custom_device **out,
                           TF_Status *status) {
  *out = value->owner;
  if (value->context->serial == value->context_serial) return TF_OK;
  return status_set(status, TF_FAILED_PRECONDITION,
                    "the handle's custom device was deleted with its context");
}

void custom_value_delete(custom_value *value) {
  if (value->methods.deallocator) value->methods.deallocator(value->data);
  device_name_release(value->name);
  pool_give(value, sizeof *value);
}
