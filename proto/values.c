#include "proto/values.h"

#include <stdlib.h>

TF_Code proto_to_shape(const Pb__TensorShape *message, int64_t dims[SHAPE_MAX_RANK], shape *out,
                       TF_Status *status) {
  *out = (shape){0, dims};
  if (!message) return TF_OK;
  if (message->n_dim > SHAPE_MAX_RANK)
    return status_invalid(status, "a shape has rank %zu, but the limit is %d", message->n_dim,
                          SHAPE_MAX_RANK);
  for (size_t i = 0; i < message->n_dim; i++) dims[i] = message->dim[i]->size;
  out->rank = message->unknown_rank ? SHAPE_UNKNOWN : (int)message->n_dim;
  return TF_OK;
}

Pb__TensorShape *proto_from_shape(shape partial, arena *memory) {
  Pb__TensorShape *message = proto_new(&pb__tensor_shape__descriptor, memory);
  if (!message) return NULL;
  message->unknown_rank = partial.rank < 0;
  message->n_dim = partial.rank < 0 ? 0 : (size_t)partial.rank;
  message->dim = arena_alloc(memory, message->n_dim * sizeof(void *));
  for (size_t i = 0; i < message->n_dim && !memory->failed; i++) {
    message->dim[i] = proto_new(&pb__tensor_shape__dim__descriptor, memory);
    if (message->dim[i]) message->dim[i]->size = partial.dims[i];
  }
  return message;
}

static TF_Code shape_to_attr(const Pb__TensorShape *message, attr_value *out, TF_Status *status) {
  int64_t dims[SHAPE_MAX_RANK];
  shape partial;
  STATUS_RETURN_IF_ERROR(proto_to_shape(message, dims, &partial, status));
  /* Exporters write symbolic dimensions as -2, -3 and so on. */
  for (int i = 0; i < partial.rank; i++)
    if (dims[i] < 0) dims[i] = SHAPE_UNKNOWN;
  return attr_make_shape(out, partial, status);
}

TF_Code proto_tensor_message_to_attr(const Pb__Tensor *message, arena *memory, attr_value *out,
                                     TF_Status *status) {
  TF_Buffer bytes = {0};
  *out = (attr_value){0};
  STATUS_RETURN_IF_ERROR(proto_finish_into(message, memory, &bytes, status));
  TF_Code code = attr_make_bytes(out, ATTR_TENSOR, bytes.data, bytes.length, status);
  bytes.data_deallocator((void *)bytes.data, bytes.length);
  return code;
}

static TF_Code tensor_to_attr(const Pb__Tensor *message, attr_value *out, TF_Status *status) {
  return proto_tensor_message_to_attr(message, &(arena){0}, out, status);
}

static TF_Code func_to_attr(const Pb__NameAttrList *message, attr_value *out, TF_Status *status) {
  attr_set attrs;
  attr_set_init(&attrs);
  TF_Code code = proto_to_attr_set(message->attr, message->n_attr, &attrs, status);
  if (code == TF_OK)
    code = attr_make_func(out, message->name, strlen(message->name), &attrs, status);
  attr_set_destroy(&attrs);
  return code;
}

static TF_Code fill_list(const Pb__AttrValue__List *list, attr_value *item, TF_Status *status) {
  for (size_t i = 0; i < list->n_i; i++) *item++ = attr_int(list->i[i]);
  for (size_t i = 0; i < list->n_f; i++) *item++ = attr_float(list->f[i]);
  for (size_t i = 0; i < list->n_b; i++) *item++ = attr_bool(list->b[i]);
  for (size_t i = 0; i < list->n_type; i++) *item++ = attr_type((TF_DataType)list->type[i]);
  for (size_t i = 0; i < list->n_s; i++)
    STATUS_RETURN_IF_ERROR(
        attr_make_bytes(item++, ATTR_STRING, list->s[i].data, list->s[i].len, status));
  for (size_t i = 0; i < list->n_shape; i++)
    STATUS_RETURN_IF_ERROR(shape_to_attr(list->shape[i], item++, status));
  for (size_t i = 0; i < list->n_tensor; i++)
    STATUS_RETURN_IF_ERROR(tensor_to_attr(list->tensor[i], item++, status));
  for (size_t i = 0; i < list->n_func; i++)
    STATUS_RETURN_IF_ERROR(func_to_attr(list->func[i], item++, status));
  return TF_OK;
}

static TF_Code list_to_attr(const Pb__AttrValue__List *list, attr_value *out, TF_Status *status) {
  size_t count = list->n_i + list->n_f + list->n_b + list->n_type + list->n_s + list->n_shape +
                 list->n_tensor + list->n_func;
  STATUS_RETURN_IF_ERROR(attr_begin_list(out, (int64_t)count, status));
  return attr_end_list(out, fill_list(list, attr_items(*out), status));
}

TF_Code proto_to_attr(const Pb__AttrValue *message, attr_value *out, TF_Status *status) {
  *out = (attr_value){0};
  switch (message ? message->value_case : PB__ATTR_VALUE__VALUE__NOT_SET) {
    case PB__ATTR_VALUE__VALUE_I: *out = attr_int(message->i); return TF_OK;
    case PB__ATTR_VALUE__VALUE_F: *out = attr_float(message->f); return TF_OK;
    case PB__ATTR_VALUE__VALUE_B: *out = attr_bool(message->b); return TF_OK;
    case PB__ATTR_VALUE__VALUE_TYPE: *out = attr_type((TF_DataType)message->type); return TF_OK;
    case PB__ATTR_VALUE__VALUE_S:
      return attr_make_bytes(out, ATTR_STRING, message->s.data, message->s.len, status);
    case PB__ATTR_VALUE__VALUE_PLACEHOLDER:
      return attr_make_bytes(out, ATTR_PLACEHOLDER, message->placeholder,
                             strlen(message->placeholder), status);
    case PB__ATTR_VALUE__VALUE_SHAPE: return shape_to_attr(message->shape, out, status);
    case PB__ATTR_VALUE__VALUE_TENSOR: return tensor_to_attr(message->tensor, out, status);
    case PB__ATTR_VALUE__VALUE_FUNC: return func_to_attr(message->func, out, status);
    case PB__ATTR_VALUE__VALUE_LIST: return list_to_attr(message->list, out, status);
    default: return TF_OK;
  }
}

TF_Code proto_decode_attr(const void *bytes, size_t length, attr_value *out, TF_Status *status) {
  arena memory = {0};
  Pb__AttrValue *message;
  *out = (attr_value){0};
  TF_Code code =
      proto_decode(&pb__attr_value__descriptor, bytes, length, &memory, &message, status);
  if (code == TF_OK) code = proto_to_attr(message, out, status);
  arena_destroy(&memory);
  return code;
}

TF_Code proto_to_attr_set(Pb__AttrEntry *const *entries, size_t count, attr_set *out,
                          TF_Status *status) {
  if (count > ATTR_SET_MAX)
    return status_invalid(status, "a node has %zu attributes, but the limit is %d", count,
                          ATTR_SET_MAX);
  /* Backwards, because in a set the first value wins. */
  while (count--) {
    const char *name = entries[count]->key;
    attr_value value;
    TF_Code code = proto_to_attr(entries[count]->value, &value, status);
    if (code == TF_OK) code = attr_set_add_named(out, name, value, status);
    if (code != TF_OK) {
      status_prefix(status, "attribute %s: ", QUOTED(name));
      return code;
    }
  }
  return TF_OK;
}

static ProtobufCBinaryData bytes_from_attr(attr_value value) {
  return (ProtobufCBinaryData){attr_length(value), (uint8_t *)attr_bytes(value)};
}

static Pb__Tensor *tensor_from_attr(attr_value value, arena *memory) {
  Pb__Tensor *message;
  /* The bytes are our own encoding, so only memory can fail. */
  if (proto_decode(&pb__tensor__descriptor, attr_bytes(value), attr_length(value), memory, &message,
                   NULL) != TF_OK)
    memory->failed = true;
  return message;
}

static Pb__NameAttrList *func_from_attr(attr_value value, arena *memory) {
  return proto_from_func(attr_bytes(value), value.blob->func_attrs, memory);
}

static Pb__AttrValue__List *list_from_attr(attr_value value, arena *memory) {
  size_t counts[ATTR_LIST + 1] = {0};
  const attr_value *items = attr_items(value);
  for (size_t i = 0; i < attr_length(value); i++) counts[items[i].kind]++;

  Pb__AttrValue__List *list = proto_new(&pb__attr_value__list__descriptor, memory);
  if (!list) return NULL;
  list->i = arena_alloc(memory, counts[ATTR_INT] * sizeof *list->i);
  list->f = arena_alloc(memory, counts[ATTR_FLOAT] * sizeof *list->f);
  list->b = arena_alloc(memory, counts[ATTR_BOOL] * sizeof *list->b);
  list->type = arena_alloc(memory, counts[ATTR_TYPE] * sizeof *list->type);
  list->s = arena_alloc(memory, counts[ATTR_STRING] * sizeof *list->s);
  list->shape = arena_alloc(memory, counts[ATTR_SHAPE] * sizeof(void *));
  list->tensor = arena_alloc(memory, counts[ATTR_TENSOR] * sizeof(void *));
  list->func = arena_alloc(memory, counts[ATTR_FUNC] * sizeof(void *));
  for (size_t i = 0; i < attr_length(value) && !memory->failed; i++) {
    attr_value item = items[i];
    switch (item.kind) {
      case ATTR_INT: list->i[list->n_i++] = item.bits; break;
      case ATTR_FLOAT: list->f[list->n_f++] = attr_as_float(item); break;
      case ATTR_BOOL: list->b[list->n_b++] = item.bits != 0; break;
      case ATTR_TYPE: list->type[list->n_type++] = (Pb__DataType)item.bits; break;
      case ATTR_STRING: list->s[list->n_s++] = bytes_from_attr(item); break;
      case ATTR_SHAPE:
        list->shape[list->n_shape++] = proto_from_shape(attr_as_shape(item), memory);
        break;
      case ATTR_TENSOR: list->tensor[list->n_tensor++] = tensor_from_attr(item, memory); break;
      case ATTR_FUNC: list->func[list->n_func++] = func_from_attr(item, memory); break;
      default: break; /* nothing makes lists of the other kinds */
    }
  }
  return list;
}

Pb__AttrValue *proto_from_attr(attr_value value, arena *memory) {
  static const Pb__AttrValue__ValueCase cases[] = {
      [ATTR_NONE] = PB__ATTR_VALUE__VALUE__NOT_SET,
      [ATTR_INT] = PB__ATTR_VALUE__VALUE_I,
      [ATTR_FLOAT] = PB__ATTR_VALUE__VALUE_F,
      [ATTR_BOOL] = PB__ATTR_VALUE__VALUE_B,
      [ATTR_TYPE] = PB__ATTR_VALUE__VALUE_TYPE,
      [ATTR_STRING] = PB__ATTR_VALUE__VALUE_S,
      [ATTR_PLACEHOLDER] = PB__ATTR_VALUE__VALUE_PLACEHOLDER,
      [ATTR_SHAPE] = PB__ATTR_VALUE__VALUE_SHAPE,
      [ATTR_TENSOR] = PB__ATTR_VALUE__VALUE_TENSOR,
      [ATTR_FUNC] = PB__ATTR_VALUE__VALUE_FUNC,
      [ATTR_LIST] = PB__ATTR_VALUE__VALUE_LIST,
  };
  Pb__AttrValue *message = proto_new(&pb__attr_value__descriptor, memory);
  if (!message) return NULL;
  message->value_case = cases[value.kind];
  switch (value.kind) {
    case ATTR_NONE: break;
    case ATTR_INT: message->i = value.bits; break;
    case ATTR_FLOAT: message->f = attr_as_float(value); break;
    case ATTR_BOOL: message->b = value.bits != 0; break;
    case ATTR_TYPE: message->type = (Pb__DataType)value.bits; break;
    case ATTR_STRING: message->s = bytes_from_attr(value); break;
    case ATTR_PLACEHOLDER: message->placeholder = attr_bytes(value); break;
    case ATTR_SHAPE: message->shape = proto_from_shape(attr_as_shape(value), memory); break;
    case ATTR_TENSOR: message->tensor = tensor_from_attr(value, memory); break;
    case ATTR_FUNC: message->func = func_from_attr(value, memory); break;
    case ATTR_LIST: message->list = list_from_attr(value, memory); break;
  }
  return message;
}

static int compare_keys(const void *a, const void *b) {
  return strcmp((*(Pb__AttrEntry *const *)a)->key, (*(Pb__AttrEntry *const *)b)->key);
}

Pb__AttrEntry **proto_from_attr_set(const attr_set *attrs, arena *memory) {
  Pb__AttrEntry **entries = arena_alloc(memory, attrs->count * sizeof(void *));
  if (!entries) return NULL;
  for (uint32_t i = 0; i < attrs->count; i++) {
    if (!(entries[i] = proto_new(&pb__attr_entry__descriptor, memory))) return NULL;
    entries[i]->key = attrs->entries[i].name;
    entries[i]->value = proto_from_attr(attrs->entries[i].value, memory);
  }
  qsort(entries, attrs->count, sizeof(void *), compare_keys);
  return entries;
}

Pb__NameAttrList *proto_from_func(const char *name, const attr_set *attrs, arena *memory) {
  Pb__NameAttrList *message = proto_new(&pb__name_attr_list__descriptor, memory);
  if (!message) return NULL;
  message->name = name;
  message->n_attr = attrs->count;
  message->attr = proto_from_attr_set(attrs, memory);
  return message;
}
