/* What a user's kernel can call while it is created. */
#include "attrs/node_def.h"
#include "proto/tensor.h"
#include "proto/values.h"
#include "runtime/kernel_api/kernel.h"
#include "tensorflow/c/kernels_experimental.h"

/* The attributes, for a kernel that is about to look for `name` in them. */
static const attr_set *attrs_for(TF_OpKernelConstruction *ctx, const char *name) {
  for (uint32_t i = 0; i < ctx->attrs.count; i++) {
    interned each = ctx->attrs.entries[i].name;
    ctx->saw_undeclared |= strcmp(each, name) == 0 && !op_def_find_attr(ctx->plan->def, each);
  }
  return &ctx->attrs;
}

void TF_OpKernelConstruction_Failure(TF_OpKernelConstruction *ctx, TF_Status *status) {
  if (ctx && status && ctx->status.code == TF_OK) status_copy(&ctx->status, status);
}

TF_StringView TF_OpKernelConstruction_GetName(TF_OpKernelConstruction *ctx) {
  return kernel_string_view(ctx ? plan_name(ctx->plan) : "");
}

TF_Buffer *TF_OpKernelConstruction_GetNodeDef(TF_OpKernelConstruction *ctx, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return NULL;
  const plan *self = ctx->plan;
  ctx->saw_undeclared = true;
  builder_node node = {.name = (char *)plan_name(self), .input_count = (size_t)self->input_count};
  if (!(node.inputs = mem_zeroed(node.input_count, sizeof *node.inputs))) {
    status_no_memory(status);
    return NULL;
  }
  for (size_t i = 0; i < node.input_count; i++) node.inputs[i] = KERNEL_UNNAMED_INPUT;
  TF_Buffer *buffer = node_def_serialize(self->def->name, self->def, &ctx->attrs, &node, status);
  mem_free(node.inputs);
  return buffer;
}

bool TF_OpKernelConstruction_HasAttr(TF_OpKernelConstruction *ctx, const char *attr_name,
                                     TF_Status *status) {
  return status_require(ctx && attr_name, "the context or the name", status) &&
         attr_set_lookup(attrs_for(ctx, attr_name), attr_name);
}

/* The bytes of a string or the rank of a shape, else -1. */
static int64_t total_size_of(attr_value value) {
  if (value.kind == ATTR_STRING) return (int64_t)attr_length(value);
  if (value.kind == ATTR_SHAPE) return attr_as_shape(value).rank;
  attr_kind item_kind =
      value.kind == ATTR_LIST && attr_length(value) ? attr_items(value)[0].kind : ATTR_NONE;
  if (item_kind != ATTR_STRING && item_kind != ATTR_SHAPE) return -1;
  int64_t total = 0;
  for (size_t i = 0; i < attr_length(value); i++) {
    int64_t size = total_size_of(attr_items(value)[i]);
    if (size > 0) total += size;
  }
  return total;
}

/* Some of TensorFlow's getters report a missing attribute as invalid, and others as not found. */
static const attr_value *find_or_invalid(TF_OpKernelConstruction *ctx, const char *name,
                                         TF_Status *status) {
  const attr_value *value = attr_set_lookup(attrs_for(ctx, name), name);
  if (!value) status_format(status, TF_INVALID_ARGUMENT, "there is no attribute %s", QUOTED(name));
  return value;
}

void TF_OpKernelConstruction_GetAttrSize(TF_OpKernelConstruction *ctx, const char *attr_name,
                                         int32_t *list_size, int32_t *total_size,
                                         TF_Status *status) {
  if (!status_require(ctx && attr_name && list_size && total_size, "an argument", status)) return;
  *list_size = *total_size = -1;
  const attr_value *value = find_or_invalid(ctx, attr_name, status);
  if (!value) return;
  if (value->kind == ATTR_LIST) *list_size = (int32_t)attr_length(*value);
  int64_t total = total_size_of(*value);
  if (total <= INT32_MAX)
    *total_size = (int32_t)total;
  else
    status_format(status, TF_INVALID_ARGUMENT, "attribute %s has 2 GB or more", QUOTED(attr_name));
}

static bool get(TF_OpKernelConstruction *ctx, const char *name, attr_kind kind, bool is_list,
                bool has_room, attr_value *out, TF_Status *status) {
  status_clear(status);
  if (ctx && name && has_room)
    return attr_set_get(attrs_for(ctx, name), name, kind, is_list, out, status) == TF_OK;
  status_format(status, TF_INVALID_ARGUMENT,
                "to get an attribute, no pointer may be NULL and no size negative");
  return false;
}

/* Stores a number as the C type of its kind. An int is stored in `size` bytes. */
static TF_Code store_number(const char *name, attr_value value, void *out, size_t size,
                            TF_Status *status) {
  if (value.kind == ATTR_FLOAT) *(float *)out = attr_as_float(value);
  if (value.kind == ATTR_BOOL) *(TF_Bool *)out = (TF_Bool)value.bits;
  if (value.kind == ATTR_TYPE) *(TF_DataType *)out = attr_as_type(value);
  if (value.kind != ATTR_INT) return TF_OK;
  if (size == sizeof(int64_t))
    *(int64_t *)out = value.bits;
  else if (value.bits >= INT32_MIN && value.bits <= INT32_MAX)
    *(int32_t *)out = (int32_t)value.bits;
  else
    return status_invalid(status, "attribute %s has the value %lld, which does not fit 32 bits",
                          QUOTED(name), (long long)value.bits);
  return TF_OK;
}

static void get_number(TF_OpKernelConstruction *ctx, const char *name, attr_kind kind, void *out,
                       size_t size, TF_Status *status) {
  attr_value value;
  if (get(ctx, name, kind, false, out, &value, status))
    store_number(name, value, out, size, status);
}

static bool can_hold(const void *array, int capacity) {
  return capacity == 0 || (array && capacity > 0);
}

static size_t items_to_copy(attr_value list, int capacity) {
  return attr_length(list) < (size_t)capacity ? attr_length(list) : (size_t)capacity;
}

static void get_numbers(TF_OpKernelConstruction *ctx, const char *name, attr_kind kind, void *out,
                        size_t size, int capacity, TF_Status *status) {
  attr_value list;
  if ((ctx && name && !find_or_invalid(ctx, name, status)) ||
      !get(ctx, name, kind, true, can_hold(out, capacity), &list, status))
    return;
  for (size_t i = 0; i < items_to_copy(list, capacity); i++)
    if (store_number(name, attr_items(list)[i], (char *)out + i * size, size, status) != TF_OK)
      return;
}

void TF_OpKernelConstruction_GetAttrType(TF_OpKernelConstruction *ctx, const char *attr_name,
                                         TF_DataType *val, TF_Status *status) {
  get_number(ctx, attr_name, ATTR_TYPE, val, sizeof *val, status);
}

void TF_OpKernelConstruction_GetAttrInt32(TF_OpKernelConstruction *ctx, const char *attr_name,
                                          int32_t *val, TF_Status *status) {
  get_number(ctx, attr_name, ATTR_INT, val, sizeof *val, status);
}

void TF_OpKernelConstruction_GetAttrInt64(TF_OpKernelConstruction *ctx, const char *attr_name,
                                          int64_t *val, TF_Status *status) {
  get_number(ctx, attr_name, ATTR_INT, val, sizeof *val, status);
}

void TF_OpKernelConstruction_GetAttrFloat(TF_OpKernelConstruction *ctx, const char *attr_name,
                                          float *val, TF_Status *status) {
  get_number(ctx, attr_name, ATTR_FLOAT, val, sizeof *val, status);
}

void TF_OpKernelConstruction_GetAttrBool(TF_OpKernelConstruction *ctx, const char *attr_name,
                                         TF_Bool *val, TF_Status *status) {
  get_number(ctx, attr_name, ATTR_BOOL, val, sizeof *val, status);
}

void TF_OpKernelConstruction_GetAttrTypeList(TF_OpKernelConstruction *ctx, const char *attr_name,
                                             TF_DataType *vals, int max_vals, TF_Status *status) {
  get_numbers(ctx, attr_name, ATTR_TYPE, vals, sizeof *vals, max_vals, status);
}

void TF_OpKernelConstruction_GetAttrInt32List(TF_OpKernelConstruction *ctx, const char *attr_name,
                                              int32_t *vals, int max_vals, TF_Status *status) {
  get_numbers(ctx, attr_name, ATTR_INT, vals, sizeof *vals, max_vals, status);
}

void TF_OpKernelConstruction_GetAttrInt64List(TF_OpKernelConstruction *ctx, const char *attr_name,
                                              int64_t *vals, int max_vals, TF_Status *status) {
  get_numbers(ctx, attr_name, ATTR_INT, vals, sizeof *vals, max_vals, status);
}

void TF_OpKernelConstruction_GetAttrFloatList(TF_OpKernelConstruction *ctx, const char *attr_name,
                                              float *vals, int max_vals, TF_Status *status) {
  get_numbers(ctx, attr_name, ATTR_FLOAT, vals, sizeof *vals, max_vals, status);
}

void TF_OpKernelConstruction_GetAttrBoolList(TF_OpKernelConstruction *ctx, const char *attr_name,
                                             TF_Bool *vals, int max_vals, TF_Status *status) {
  get_numbers(ctx, attr_name, ATTR_BOOL, vals, sizeof *vals, max_vals, status);
}

void TF_OpKernelConstruction_GetAttrString(TF_OpKernelConstruction *ctx, const char *attr_name,
                                           char *val, size_t max_length, TF_Status *status) {
  attr_value value;
  if (get(ctx, attr_name, ATTR_STRING, false, val || max_length == 0, &value, status) && max_length)
    memcpy(val, attr_bytes(value),
           attr_length(value) < max_length ? attr_length(value) : max_length);
}

void TF_OpKernelConstruction_GetAttrStringList(TF_OpKernelConstruction *ctx, const char *attr_name,
                                               char **values, size_t *lengths, int max_values,
                                               void *storage, size_t storage_size,
                                               TF_Status *status) {
  attr_value list;
  bool has_room = can_hold(values, max_values) && can_hold(lengths, max_values) &&
                  (storage || storage_size == 0);
  if (!get(ctx, attr_name, ATTR_STRING, true, has_room, &list, status)) return;
  size_t used = 0;
  for (size_t i = 0; i < items_to_copy(list, max_values); i++) {
    attr_value item = attr_items(list)[i];
    values[i] = storage ? (char *)storage + used : NULL;
    lengths[i] = attr_length(item);
    if (lengths[i] > storage_size - used) {
      status_format(status, TF_INVALID_ARGUMENT, "the strings of attribute %s do not fit %zu bytes",
                    QUOTED(attr_name), storage_size);
      return;
    }
    if (values[i]) memcpy(values[i], attr_bytes(item), lengths[i]);
    used += lengths[i];
  }
}

static TF_Tensor *decode_tensor(attr_value value, TF_Status *status) {
  TF_Tensor *tensor = tensor_new(status);
  return tensor ? tensor_finish(tensor, proto_decode_tensor(attr_bytes(value), attr_length(value),
                                                            tensor, status))
                : NULL;
}

void TF_OpKernelConstruction_GetAttrTensor(TF_OpKernelConstruction *ctx, const char *attr_name,
                                           TF_Tensor **val, TF_Status *status) {
  attr_value value;
  if (get(ctx, attr_name, ATTR_TENSOR, false, val, &value, status))
    *val = decode_tensor(value, status);
}

void TF_OpKernelConstruction_GetAttrTensorList(TF_OpKernelConstruction *ctx, const char *attr_name,
                                               TF_Tensor **vals, int max_vals, TF_Status *status) {
  attr_value list;
  if (!get(ctx, attr_name, ATTR_TENSOR, true, can_hold(vals, max_vals), &list, status)) return;
  for (size_t i = 0; i < items_to_copy(list, max_vals); i++) {
    if ((vals[i] = decode_tensor(attr_items(list)[i], status))) continue;
    while (i--) {
      TF_DeleteTensor(vals[i]);
      vals[i] = NULL;
    }
    return;
  }
}

TF_Buffer *TF_OpKernelConstruction_GetAttrFunction(TF_OpKernelConstruction *ctx,
                                                   const char *attr_name, TF_Status *status) {
  attr_value value;
  if (!get(ctx, attr_name, ATTR_FUNC, false, true, &value, status)) return NULL;
  arena memory = {0};
  return proto_finish(proto_from_func(attr_bytes(value), value.blob->func_attrs, &memory), &memory,
                      status);
}

void TF_OpKernelConstruction_GetAttrTensorShape(TF_OpKernelConstruction *ctx, const char *attr_name,
                                                int64_t *dims, size_t num_dims, TF_Status *status) {
  attr_value value;
  int64_t count;
  if (!status_require(ctx && attr_name && (dims || num_dims == 0), "an argument", status) ||
      attr_set_get(attrs_for(ctx, attr_name), attr_name, ATTR_SHAPE, false, &value, status) !=
          TF_OK ||
      shape_count(attr_as_shape(value), &count, status) != TF_OK)
    return;
  shape whole = attr_as_shape(value);
  if ((size_t)whole.rank != num_dims)
    status_format(status, TF_INVALID_ARGUMENT, "attribute %s is %s, which does not have rank %zu",
                  QUOTED(attr_name), SHAPE_STRING(whole), num_dims);
  else if (num_dims)
    memcpy(dims, whole.dims, num_dims * sizeof *dims);
}

void *opyard_kernel_construction_user_data(TF_OpKernelConstruction *construction) {
  return construction ? (void *)construction->plan->code.data : NULL;
}
