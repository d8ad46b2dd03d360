#include "runtime/resource/variable.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/lock.h"
#include "proto/values.h"
#include "runtime/resource/resources.h"

/* Finding variables, and their lifetime. */

/* `self` has left its table. */
static void variable_delete(variable *self) {
  tensor_clear(&self->value);
  tensor_clear(&self->host_copy);
  tensor_clear(&self->packed);
  pthread_mutex_destroy(&self->lock);
  resources_release(self->owner);
  mem_free(self);
}

static void variable_release(variable *self) {
  resources *owner = self->owner;
  mutex_lock(&owner->lock);
  bool unused = --self->users == 0 && !self->persists;
  if (unused) HASH_DELETE(hh, owner->variables, self);
  mutex_unlock(&owner->lock);
  if (unused) variable_delete(self);
}

COLD void variable_end_persistence(resources *owner) {
  variable *self, *next, *unused = NULL;
  mutex_lock(&owner->lock);
  owner->persistence_ended = true;
  HASH_ITER(hh, owner->variables, self, next) {
    self->persists = false;
    if (self->users > 0) continue;
    HASH_DELETE(hh, owner->variables, self);
    self->hh.next = unused;
    unused = self;
  }
  mutex_unlock(&owner->lock);
  for (; unused; unused = next) {
    next = unused->hh.next;
    variable_delete(unused);
  }
}

/* The container's length comes before it, so that no two addresses have one key. */
static size_t spell_key(text *key, const Pb__ResourceHandle *address) {
  text_format(key, "%s %zu ", address->device, address->container.len);
  text_add_bytes(key, address->container.data, address->container.len);
  size_t name_offset = key->length;
  text_add_bytes(key, address->name.data, address->name.len);
  return name_offset;
}

static COLD variable *add_locked(resources *owner, device *home, const text *key,
                                 size_t name_offset, TF_DataType declared) {
  variable *self = mem_alloc(sizeof *self + key->length);
  if (!self) return NULL;
  *self = (variable){.lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                     .device = home,
                     .declared = declared,
                     .name_offset = name_offset,
                     .key_length = key->length};
  memcpy(self->key, key->data, key->length);
  HASH_ADD(hh, owner->variables, key, key->length, self);
  if (TABLE_WAS_ADDED(self)) {
    self->owner = resources_retain(owner);
    return self;
  }
  mem_free(self);
  return NULL;
}

/* A new reference; NULL if memory ran out. */
static variable *find_or_add(const plan *user, const Pb__ResourceHandle *address,
                             TF_DataType declared) {
  resources *owner = user->settings.resources;
  text key = {0};
  size_t name_offset = spell_key(&key, address);
  variable *self = NULL;
  if (!key.failed) {
    mutex_lock(&owner->lock);
    HASH_FIND(hh, owner->variables, key.data, key.length, self);
    if (!self) self = add_locked(owner, user->device, &key, name_offset, declared);
    if (self) self->users++;
    mutex_unlock(&owner->lock);
  }
  text_destroy(&key);
  return self;
}

static void set_persists(variable *self, bool persists) {
  mutex_lock(&self->owner->lock);
  self->persists = persists && !self->owner->persistence_ended;
  mutex_unlock(&self->owner->lock);
}

/* Handles. One is an object that refers to the variable. Its label is a serialized
 * ResourceHandleProto, by which the variable can be found again from another process. */

static void destroy_handle(void *fields) { variable_release(*(variable **)fields); }

const object_type variable_handle_type = {"variable", sizeof(variable *), destroy_handle, NULL};

/* Takes over the reference to `self`. */
static TF_Code init_handle(TF_Tensor *out, variable *self, const TF_Buffer *serialized,
                           TF_Status *status) {
  variable **handle = tensor_init_object(out, TF_RESOURCE, &variable_handle_type, serialized->data,
                                         serialized->length, status);
  if (handle) {
    *handle = self;
    return TF_OK;
  }
  variable_release(self);
  return TF_RESOURCE_EXHAUSTED;
}

static ProtobufCBinaryData bytes_of(const char *bytes, size_t length) {
  return (ProtobufCBinaryData){length, (uint8_t *)bytes};
}

TF_Code variable_make_handle(const plan *self, const variable_spec *spec, TF_Tensor *out,
                             TF_Status *status) {
  static _Atomic uint64_t unnamed_count;
  Pb__ResourceHandle address = PB__RESOURCE_HANDLE__INIT;
  address.device = (char *)self->device->name.canonical;
  address.container = attr_length(spec->container)
                          ? bytes_of(attr_bytes(spec->container), attr_length(spec->container))
                          : bytes_of(self->device->name.job, strlen(self->device->name.job));
  address.name = bytes_of(attr_bytes(spec->name), attr_length(spec->name));
  bool is_named = !text_spells(attr_bytes(spec->name), attr_length(spec->name), VARIABLE_UNNAMED);
  char own_name[32];
  if (!is_named)
    address.name = bytes_of(own_name, (size_t)snprintf(own_name, sizeof own_name,
                                                       "(unnamed %" PRIu64 ")", ++unnamed_count));

  arena memory = {0};
  Pb__ResourceHandle__DtypeAndShape held = PB__RESOURCE_HANDLE__DTYPE_AND_SHAPE__INIT;
  held.dtype = (int)spec->dtype;
  held.shape = proto_from_shape(attr_as_shape(spec->shape), &memory);
  address.n_dtypes_and_shapes = 1;
  address.dtypes_and_shapes = (Pb__ResourceHandle__DtypeAndShape *[]){&held};
  TF_Buffer *serialized = proto_finish(&address, &memory, status);
  variable *found =
      serialized ? find_or_add(self, &address, is_named ? DTYPE_NONE : spec->dtype) : NULL;
  TF_Code code = found ? init_handle(out, found, serialized, status) : status_no_memory(status);
  TF_DeleteBuffer(serialized);
  return code;
}

TF_Code variable_make_unnamed(const plan *self, const TF_Tensor *like, TF_Tensor *out,
                              TF_Status *status) {
  variable_spec spec = {.dtype = like->dtype};
  TF_Code code;
  STATUS_TRY(attr_make_bytes(&spec.container, ATTR_STRING, "", 0, status));
  STATUS_TRY(
      attr_make_bytes(&spec.name, ATTR_STRING, VARIABLE_UNNAMED, strlen(VARIABLE_UNNAMED), status));
  STATUS_TRY(attr_make_shape(&spec.shape, tensor_shape(like), status));
  code = variable_make_handle(self, &spec, out, status);
done:
  attr_release(spec.container);
  attr_release(spec.name);
  attr_release(spec.shape);
  return code;
}

COLD TF_Code variable_make_stand_in(const plan *self, const variable *original, TF_Tensor *out,
                                    TF_Status *status) {
  /* In a table of its own, where no variable outlasts its handles. */
  resources *owner = resources_new(1, 0);
  if (!owner) return status_no_memory(status);
  variable_end_persistence(owner);
  text key = {.data = (char *)original->key, .length = original->key_length};
  variable *made = add_locked(owner, self->device, &key, original->name_offset, original->declared);
  resources_release(owner);
  if (!made) return status_no_memory(status);
  made->users = 1;
  return init_handle(out, made, &(TF_Buffer){key.data, key.length, NULL}, status);
}

static COLD TF_Code refuse_device(const plan *user, int index, const char *device,
                                  TF_Status *status) {
  return status_invalid(status, "input %d is a resource of device %s, and cannot be used on %s",
                        index, QUOTED(device), user->device->name.canonical);
}

/* For an element that holds only the serialized handle, as one from a TensorProto does. */
static TF_Code look_up(const plan *user, const TF_Tensor *input, int index, variable **out,
                       TF_Status *status) {
  const TF_TString *element = tensor_data(input);
  const object_header *other = object_header_in(element);
  if (other)
    return status_invalid(status, "input %d is a %s, not a variable", index, other->type->name);
  arena memory = {0};
  Pb__ResourceHandle *address;
  TF_Code code;
  STATUS_TRY(proto_decode(&pb__resource_handle__descriptor, TF_StringGetDataPointer(element),
                          TF_StringGetSize(element), &memory, &address, status));
  if (strcmp(address->device, user->device->name.canonical) != 0)
    STATUS_TRY(refuse_device(user, index, address->device, status));
  if (!(*out = find_or_add(user, address, DTYPE_NONE))) code = status_no_memory(status);
done:
  arena_destroy(&memory);
  return code;
}

static NOINLINE TF_Code open_slowly(const TF_OpKernelContext *context, int index,
                                    variable_access *out, TF_Status *status) {
  const TF_Tensor *input = kernel_input(context, index, status);
  if (!input) return TF_OUT_OF_RANGE;
  STATUS_RETURN_IF_ERROR(kernel_check_resource(input, index, status));
  const variable *elsewhere = variable_behind(input);
  if (elsewhere)
    return refuse_device(context->plan, index, elsewhere->device->name.canonical, status);
  out->is_counted = true;
  return look_up(context->plan, input, index, &out->variable, status);
}

static ALWAYS_INLINE TF_Code open_input(const TF_OpKernelContext *context, int index,
                                        variable_access *out, TF_Status *status) {
  const plan *user = context->plan;
  variable *found = (unsigned)index < (unsigned)user->input_count
                        ? variable_behind(context->inputs[index])
                        : NULL;
  if (UNLIKELY(!found || found->device != user->device))
    return open_slowly(context, index, out, status);
  *out = (variable_access){found, false};
  return TF_OK;
}

TF_Code variable_open(const TF_OpKernelContext *context, int index, variable_access *out,
                      TF_Status *status) {
  return open_input(context, index, out, status);
}

void variable_close(variable_access access) {
  if (UNLIKELY(access.is_counted)) variable_release(access.variable);
}

static COLD TF_Code unpack(variable *self, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(tensor_unpack(&self->packed, status));
  self->value = self->packed;
  self->packed.storage = NULL;
  return TF_OK;
}

TF_Code variable_take_lock(variable *self, TF_Status *status) {
  mutex_lock(&self->lock);
  return UNLIKELY(self->packed.storage) ? unpack(self, status) : TF_OK;
}

TF_Code variable_lock(const TF_OpKernelContext *context, int index, variable_access *out,
                      TF_Status *status) {
  STATUS_RETURN_IF_ERROR(open_input(context, index, out, status));
  TF_Code code = variable_take_lock(out->variable, status);
  if (UNLIKELY(code != TF_OK)) variable_unlock(*out);
  return code;
}

void variable_unlock(variable_access access) {
  mutex_unlock(&access.variable->lock);
  variable_close(access);
}

/* Values. */

static bool has_name(const variable *self) { return self->declared == DTYPE_NONE; }

static COLD TF_Code refuse_missing(const variable *self, TF_Code code, TF_Status *status) {
  return status_set(status, code,
                    "variable %s has no value: it was never assigned, or is destroyed",
                    variable_quote_name(self).string);
}

TF_Code variable_check_value(const variable *self, TF_DataType dtype, TF_Code missing,
                             TF_Status *status) {
  if (UNLIKELY(!self->value.storage)) return refuse_missing(self, missing, status);
  if (LIKELY(self->value.dtype == dtype) || dtype == DTYPE_NONE) return TF_OK;
  return status_invalid(status, "variable %s holds %s, not %s", variable_quote_name(self).string,
                        dtype_name(self->value.dtype), dtype_name(dtype));
}

TF_Code variable_check_update(const variable *self, const TF_Tensor *operand, TF_Status *status) {
  TF_Code missing = has_name(self) ? TF_NOT_FOUND : TF_INVALID_ARGUMENT;
  STATUS_RETURN_IF_ERROR(variable_check_value(self, operand->dtype, missing, status));
  if (LIKELY(shape_equal(tensor_shape(&self->value), tensor_shape(operand))))
    return storage_verify(operand->storage, status);
  return status_invalid(status, "variable %s has shape %s, but was given a value of shape %s",
                        variable_quote_name(self).string, SHAPE_STRING(tensor_shape(&self->value)),
                        SHAPE_STRING(tensor_shape(operand)));
}

/* The lock keeps writers apart, so this needs no locked instruction. */
void variable_note_change(variable *self) {
  uint64_t version = atomic_load_explicit(&self->version, memory_order_relaxed);
  atomic_store_explicit(&self->version, version + 1, memory_order_release);
  if (UNLIKELY(self->host_copy.storage)) tensor_clear(&self->host_copy);
  if (UNLIKELY(self->packed.storage)) tensor_clear(&self->packed);
}

TF_Code variable_snapshot(variable *self, TF_Tensor *out, uint64_t *out_version,
                          TF_Status *status) {
  mutex_lock(&self->lock);
  const TF_Tensor *value = self->packed.storage ? &self->packed : &self->value;
  TF_Code code = value->storage ? tensor_init_shared(out, value, status) : TF_OK;
  *out_version = self->version;
  self->is_lent = false;
  mutex_unlock(&self->lock);
  return code;
}

size_t variable_trade_bytes(resources *owner, const storage *original, storage *packed) {
  size_t count = 0;
  mutex_lock(&owner->lock);
  for (variable *each = owner->variables; each; each = each->hh.next) {
    if (!mutex_try_lock(&each->lock)) continue; /* its holder may be waiting for the table */
    if (each->value.storage == original && each->holders == 0) {
      count++;
      if (packed) {
        tensor_trade_storage(&each->value, packed);
        each->packed = each->value;
        each->value.storage = NULL;
      }
    }
    mutex_unlock(&each->lock);
  }
  mutex_unlock(&owner->lock);
  return count;
}

void variable_replace(variable *self, TF_Tensor *value) {
  if (UNLIKELY(!self->value.storage && has_name(self))) set_persists(self, true);
  TF_Tensor old = self->value;
  self->value = *value;
  self->is_lent = false;
  variable_note_change(self);
  tensor_clear(&old);
}

/* Gives a tensor bytes of its own, or else unsets it. */
static COLD TF_Code take_copy(TF_Tensor *tensor, TF_Status *status) {
  TF_Tensor copy = {0};
  TF_Code code = device_duplicate(&copy, tensor, status);
  tensor_clear(tensor);
  *tensor = copy;
  return code;
}

TF_Code variable_assign(variable *self, const TF_Tensor *value, bool validate_shape,
                        TF_Status *status) {
  if (UNLIKELY(!has_name(self) && value->dtype != self->declared))
    return status_invalid(status, "variable %s was declared as %s, not %s",
                          variable_quote_name(self).string, dtype_name(self->declared),
                          dtype_name(value->dtype));
  if (self->value.storage)
    STATUS_RETURN_IF_ERROR(validate_shape
                               ? variable_check_update(self, value, status)
                               : variable_check_value(self, value->dtype, TF_NOT_FOUND, status));
  STATUS_RETURN_IF_ERROR(storage_verify(value->storage, status));
  TF_Tensor kept = {0};
  STATUS_RETURN_IF_ERROR(device_transfer(device_memory(self->device), &kept, value, status));
  if (UNLIKELY(kept.storage->expires)) STATUS_RETURN_IF_ERROR(take_copy(&kept, status));
  variable_replace(self, &kept);
  return TF_OK;
}

TF_Code variable_destroy(variable *self, TF_Status *status) {
  if (!has_name(self)) return TF_OK;
  if (!self->value.storage) return refuse_missing(self, TF_NOT_FOUND, status);
  tensor_clear(&self->value);
  variable_note_change(self);
  set_persists(self, false);
  return TF_OK;
}
