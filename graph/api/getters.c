/* Reading an operation's attributes. */
#include "graph/api/graph.h"
#include "graph/constant.h"
#include "proto/tensor.h"
#include "proto/values.h"

/* TensorFlow's getters have two codes for an attribute that is missing. */
static bool find(const TF_Operation *oper, const char *name, TF_Code if_missing, attr_value *out,
                 TF_Status *status) {
  if (!status_require(oper && name, "the operation or the attribute's name", status)) return false;
  const attr_value *value = attr_set_lookup(api_attrs(oper), name);
  if (value)
    *out = *value;
  else
    status_format(status, if_missing, "operation %s has no attribute %s", QUOTED(oper->node->name),
                  QUOTED(name));
  return value != NULL;
}

static bool find_kind(const TF_Operation *oper, const char *name, attr_kind kind, bool is_list,
                      TF_Code if_missing, attr_value *out, TF_Status *status) {
  return find(oper, name, if_missing, out, status) &&
         attr_set_get(api_attrs(oper), name, kind, is_list, out, status) == TF_OK;
}

static bool find_one(const TF_Operation *oper, const char *name, attr_kind kind, const void *target,
                     attr_value *out, TF_Status *status) {
  return status_require(target, "the place for the value", status) &&
         find_kind(oper, name, kind, false, TF_NOT_FOUND, out, status);
}

/* The items of a list, and how many of them fit `target`. None after an error. */
static int find_items(const TF_Operation *oper, const char *name, attr_kind kind,
                      TF_Code if_missing, bool has_target, int room, const attr_value **out,
                      TF_Status *status) {
  attr_value list;
  if (!status_require(has_target || room <= 0, "the place for the values", status) ||
      !find_kind(oper, name, kind, true, if_missing, &list, status) ||
      api_check_count("the room for values", room, status) != TF_OK || !has_target)
    return 0;
  *out = attr_items(list);
  return attr_length(list) < (size_t)room ? (int)attr_length(list) : room;
}

/* Names and metadata */

int TF_OperationGetNumAttrs(TF_Operation *oper) { return oper ? (int)api_attrs(oper)->count : 0; }

int TF_OperationGetAttrNameLength(TF_Operation *oper, int i) {
  return i >= 0 && i < TF_OperationGetNumAttrs(oper) ? (int)strlen(api_attrs(oper)->entries[i].name)
                                                     : -1;
}

void TF_OperationGetAttrName(TF_Operation *oper, int i, char *output, TF_Status *status) {
  if (!status_require(oper && output, "the operation or the output", status)) return;
  int length = TF_OperationGetAttrNameLength(oper, i);
  if (length >= 0)
    memcpy(output, api_attrs(oper)->entries[i].name, (size_t)length);
  else
    status_format(status, TF_OUT_OF_RANGE, "operation %s has no attribute %d among its %d",
                  QUOTED(oper->node->name), i, TF_OperationGetNumAttrs(oper));
}

static attr_kind kind_of_items(const op_def *def, const char *name, attr_value list) {
  if (attr_length(list)) return attr_items(list)[0].kind;
  const op_attr *declared = op_def_find_attr(def, intern_existing(name));
  return declared ? declared->kind : ATTR_NONE;
}

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *oper, const char *attr_name,
                                            TF_Status *status) {
  static const TF_AttrType types[] = {[ATTR_INT] = TF_ATTR_INT,
                                      [ATTR_FLOAT] = TF_ATTR_FLOAT,
                                      [ATTR_BOOL] = TF_ATTR_BOOL,
                                      [ATTR_TYPE] = TF_ATTR_TYPE,
                                      [ATTR_STRING] = TF_ATTR_STRING,
                                      [ATTR_SHAPE] = TF_ATTR_SHAPE,
                                      [ATTR_TENSOR] = TF_ATTR_TENSOR,
                                      [ATTR_FUNC] = TF_ATTR_FUNC,
                                      [ATTR_PLACEHOLDER] = TF_ATTR_PLACEHOLDER};
  TF_AttrMetadata metadata = {.list_size = -1, .total_size = -1};
  attr_value value;
  if (!find(oper, attr_name, TF_INVALID_ARGUMENT, &value, status)) return metadata;
  metadata.is_list = value.kind == ATTR_LIST;
  attr_kind kind =
      metadata.is_list ? kind_of_items(oper->node->signature->def, attr_name, value) : value.kind;
  if (kind == ATTR_NONE) {
    status_format(status, TF_INVALID_ARGUMENT,
                  "attribute %s is empty, and %s does not say what it holds", QUOTED(attr_name),
                  oper->node->signature->def->name);
    return metadata;
  }
  metadata.type = types[kind];
  if (metadata.is_list) metadata.list_size = (int64_t)attr_length(value);
  if ((kind != ATTR_STRING && kind != ATTR_SHAPE) || metadata.list_size == 0) return metadata;
  metadata.total_size = metadata.is_list ? 0 : value.blob->count;
  for (int64_t i = 0; i < metadata.list_size; i++) {
    attr_value item = attr_items(value)[i];
    if (item.kind == kind && item.blob->count > 0) metadata.total_size += item.blob->count;
  }
  return metadata;
}

/* Numbers and types */

void TF_OperationGetAttrInt(TF_Operation *oper, const char *attr_name, int64_t *value,
                            TF_Status *status) {
  attr_value found;
  if (find_one(oper, attr_name, ATTR_INT, value, &found, status)) *value = found.bits;
}

void TF_OperationGetAttrIntList(TF_Operation *oper, const char *attr_name, int64_t *values,
                                int max_values, TF_Status *status) {
  const attr_value *items = NULL;
  int count = find_items(oper, attr_name, ATTR_INT, TF_INVALID_ARGUMENT, values, max_values, &items,
                         status);
  for (int i = 0; i < count; i++) values[i] = items[i].bits;
}

void TF_OperationGetAttrFloat(TF_Operation *oper, const char *attr_name, float *value,
                              TF_Status *status) {
  attr_value found;
  if (find_one(oper, attr_name, ATTR_FLOAT, value, &found, status)) *value = attr_as_float(found);
}

void TF_OperationGetAttrFloatList(TF_Operation *oper, const char *attr_name, float *values,
                                  int max_values, TF_Status *status) {
  const attr_value *items = NULL;
  int count = find_items(oper, attr_name, ATTR_FLOAT, TF_INVALID_ARGUMENT, values, max_values,
                         &items, status);
  for (int i = 0; i < count; i++) values[i] = attr_as_float(items[i]);
}

void TF_OperationGetAttrBool(TF_Operation *oper, const char *attr_name, unsigned char *value,
                             TF_Status *status) {
  attr_value found;
  if (find_one(oper, attr_name, ATTR_BOOL, value, &found, status)) *value = found.bits != 0;
}

void TF_OperationGetAttrBoolList(TF_Operation *oper, const char *attr_name, unsigned char *values,
                                 int max_values, TF_Status *status) {
  const attr_value *items = NULL;
  int count = find_items(oper, attr_name, ATTR_BOOL, TF_INVALID_ARGUMENT, values, max_values,
                         &items, status);
  for (int i = 0; i < count; i++) values[i] = items[i].bits != 0;
}

void TF_OperationGetAttrType(TF_Operation *oper, const char *attr_name, TF_DataType *value,
                             TF_Status *status) {
  attr_value found;
  if (find_one(oper, attr_name, ATTR_TYPE, value, &found, status)) *value = attr_as_type(found);
}

void TF_OperationGetAttrTypeList(TF_Operation *oper, const char *attr_name, TF_DataType *values,
                                 int max_values, TF_Status *status) {
  const attr_value *items = NULL;
  int count = find_items(oper, attr_name, ATTR_TYPE, TF_INVALID_ARGUMENT, values, max_values,
                         &items, status);
  for (int i = 0; i < count; i++) values[i] = attr_as_type(items[i]);
}

/* Strings and shapes */

void TF_OperationGetAttrString(TF_Operation *oper, const char *attr_name, void *value,
                               size_t max_length, TF_Status *status) {
  attr_value found;
  if (status_require(value || max_length == 0, "the place for the value", status) &&
      find_kind(oper, attr_name, ATTR_STRING, false, TF_INVALID_ARGUMENT, &found, status) &&
      max_length)
    memcpy(value, attr_bytes(found),
           attr_length(found) < max_length ? attr_length(found) : max_length);
}

/* Copies the contents of a string or shape to the start of the caller's storage, and moves on. */
static bool store(const void *bytes, size_t size, char **next, size_t *left, TF_Status *status) {
  if (size == 0) return true;
  if (!*next || size > *left) {
    status_format(
        status, TF_INVALID_ARGUMENT,
        "the storage is too small for the list; TF_OperationGetAttrMetadata gives its total_size");
    return false;
  }
  memcpy(*next, bytes, size);
  *next += size;
  *left -= size;
  return true;
}

void TF_OperationGetAttrStringList(TF_Operation *oper, const char *attr_name, void **values,
                                   size_t *lengths, int max_values, void *storage,
                                   size_t storage_size, TF_Status *status) {
  const attr_value *items = NULL;
  int count = find_items(oper, attr_name, ATTR_STRING, TF_INVALID_ARGUMENT, values && lengths,
                         max_values, &items, status);
  char *next = storage;
  for (int i = 0; i < count; i++) {
    values[i] = next;
    lengths[i] = attr_length(items[i]);
    if (!store(attr_bytes(items[i]), lengths[i], &next, &storage_size, status)) return;
  }
}

void TF_OperationGetAttrShape(TF_Operation *oper, const char *attr_name, int64_t *value,
                              int num_dims, TF_Status *status) {
  attr_value found;
  if (!find_kind(oper, attr_name, ATTR_SHAPE, false, TF_NOT_FOUND, &found, status)) return;
  shape dims = attr_as_shape(found);
  if (!status_require(value || num_dims <= 0 || dims.rank <= 0, "the place for the value", status))
    return;
  for (int i = 0; i < dims.rank && i < num_dims; i++) value[i] = dims.dims[i];
}

void TF_OperationGetAttrShapeList(TF_Operation *oper, const char *attr_name, int64_t **dims,
                                  int *num_dims, int num_shapes, int64_t *storage, int storage_size,
                                  TF_Status *status) {
  const attr_value *items = NULL;
  int count = find_items(oper, attr_name, ATTR_SHAPE, TF_NOT_FOUND, dims && num_dims, num_shapes,
                         &items, status);
  char *next = (char *)storage;
  size_t left = storage_size > 0 ? (size_t)storage_size * sizeof *storage : 0;
  for (int i = 0; i < count; i++) {
    shape item = attr_as_shape(items[i]);
    dims[i] = (int64_t *)next;
    num_dims[i] = item.rank;
    if (item.rank > 0 &&
        !store(item.dims, (size_t)item.rank * sizeof *storage, &next, &left, status))
      return;
  }
}

/* Messages and tensors */

void TF_OperationGetAttrTensorShapeProto(TF_Operation *oper, const char *attr_name,
                                         TF_Buffer *value, TF_Status *status) {
  attr_value found;
  arena scratch = {0};
  if (find_kind(oper, attr_name, ATTR_SHAPE, false, TF_INVALID_ARGUMENT, &found, status))
    proto_finish_into(proto_from_shape(attr_as_shape(found), &scratch), &scratch, value, status);
}

void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *oper, const char *attr_name,
                                             TF_Buffer **values, int max_values,
                                             TF_Status *status) {
  const attr_value *items = NULL;
  int count = find_items(oper, attr_name, ATTR_SHAPE, TF_INVALID_ARGUMENT, values, max_values,
                         &items, status);
  for (int i = 0; i < count; i++) {
    arena scratch = {0};
    if ((values[i] =
             proto_finish(proto_from_shape(attr_as_shape(items[i]), &scratch), &scratch, status)))
      continue;
    while (i--) TF_DeleteBuffer(values[i]);
    return;
  }
}

static TF_Tensor *decode_tensor(proto_reader bytes, TF_Status *status) {
  TF_Tensor *tensor = tensor_new(status);
  if (!tensor) return NULL;
  return tensor_finish(tensor, proto_decode_tensor(bytes.at, wire_length(bytes), tensor, status));
}

static proto_reader bytes_of(attr_value tensor) {
  return wire_of(attr_bytes(tensor), attr_length(tensor));
}

void TF_OperationGetAttrTensor(TF_Operation *oper, const char *attr_name, TF_Tensor **value,
                               TF_Status *status) {
  attr_value found;
  if (value) *value = NULL;
  if (!find_one(oper, attr_name, ATTR_TENSOR, value, &found, status)) return;
  const graph_node *node = oper->node;
  if (!api_is_constant_value(oper, wire_of_string(attr_name)))
    *value = decode_tensor(bytes_of(found), status);
  else
    *value = node->has_weights ? tensor_new_copy(node->outputs->constant, status)
                               : decode_tensor(graph_constant_wire(node), status);
}

void TF_OperationGetAttrTensorList(TF_Operation *oper, const char *attr_name, TF_Tensor **values,
                                   int max_values, TF_Status *status) {
  const attr_value *items = NULL;
  int count =
      find_items(oper, attr_name, ATTR_TENSOR, TF_NOT_FOUND, values, max_values, &items, status);
  for (int i = 0; i < count; i++) {
    if ((values[i] = decode_tensor(bytes_of(items[i]), status))) continue;
    while (i--) TF_DeleteTensor(values[i]);
    return;
  }
}

void TF_OperationGetAttrValueProto(TF_Operation *oper, const char *attr_name,
                                   TF_Buffer *output_attr_value, TF_Status *status) {
  attr_value found;
  if (!find(oper, attr_name, TF_INVALID_ARGUMENT, &found, status)) return;
  if (api_is_constant_value(oper, wire_of_string(attr_name))) {
    text bytes = {0};
    export_constant(&bytes, oper->node);
    export_finish(&bytes, output_attr_value, status);
  } else {
    arena scratch = {0};
    proto_finish_into(proto_from_attr(found, &scratch), &scratch, output_attr_value, status);
  }
}
