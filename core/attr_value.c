#include "core/attr_value.h"

#include "core/attr_set.h"
#include "core/hash.h"
#include "core/pool.h"

static TF_Code make_blob(attr_value *out, attr_kind kind, int64_t count, size_t payload_size,
                         TF_Status *status) {
  *out = (attr_value){0};
  attr_blob *blob = payload_size < PTRDIFF_MAX ? pool_take(sizeof *blob + payload_size) : NULL;
  if (!blob) return status_no_memory(status);
  *blob = (attr_blob){.refs = 1, .count = count, .block_size = sizeof *blob + payload_size};
  *out = (attr_value){.kind = kind, .blob = blob};
  return TF_OK;
}

TF_Code attr_make_bytes(attr_value *out, attr_kind kind, const void *bytes, size_t length,
                        TF_Status *status) {
  *out = (attr_value){0};
  if (!bytes && length) return status_invalid(status, "a string of %zu bytes is NULL", length);
  if (length >= PTRDIFF_MAX) return status_invalid(status, "a string has a negative length");
  STATUS_RETURN_IF_ERROR(make_blob(out, kind, (int64_t)length, length + 1, status));
  char *copy = (char *)out->blob->payload;
  if (length) memcpy(copy, bytes, length);
  copy[length] = '\0';
  out->blob->hash = hash_bytes(bytes, length);
  return TF_OK;
}

TF_Code attr_make_shape(attr_value *out, shape partial, TF_Status *status) {
  *out = (attr_value){0};
  STATUS_RETURN_IF_ERROR(shape_check_partial(partial, status));
  size_t size = partial.rank > 0 ? (size_t)partial.rank * sizeof *partial.dims : 0;
  STATUS_RETURN_IF_ERROR(
      make_blob(out, ATTR_SHAPE, partial.rank < 0 ? SHAPE_UNKNOWN : partial.rank, size, status));
  if (size) memcpy(out->blob->payload, partial.dims, size);
  out->blob->hash = hash_bytes((const char *)partial.dims, size);
  return TF_OK;
}

static TF_Code keep_if_ok(attr_value *value, TF_Code code) {
  if (code != TF_OK) {
    attr_release(*value);
    *value = (attr_value){0};
  }
  return code;
}

static void include_nesting(attr_blob *outer, attr_value inner, int levels) {
  int nesting = (attr_has_blob(inner) ? inner.blob->nesting : 0) + levels;
  if (nesting > outer->nesting) outer->nesting = nesting;
}

static TF_Code add_func_attrs(attr_blob *func, const attr_set *attrs, TF_Status *status) {
  func->func_attrs = pool_take(sizeof *func->func_attrs);
  if (!func->func_attrs) return status_no_memory(status);
  attr_set_init(func->func_attrs);
  if (!attrs) return TF_OK;
  for (uint32_t i = 0; i < attrs->count; i++) include_nesting(func, attrs->entries[i].value, 1);
  if (func->nesting > ATTR_MAX_NESTING)
    return status_invalid(status, "function attributes nest more than %d deep", ATTR_MAX_NESTING);
  func->hash += attrs->hash;
  return attr_set_merge(func->func_attrs, attrs, status);
}

TF_Code attr_make_func(attr_value *out, const char *name, size_t length, const attr_set *attrs,
                       TF_Status *status) {
  STATUS_RETURN_IF_ERROR(attr_make_bytes(out, ATTR_FUNC, name, length, status));
  return keep_if_ok(out, add_func_attrs(out->blob, attrs, status));
}

TF_Code attr_begin_list(attr_value *out, int64_t count, TF_Status *status) {
  *out = (attr_value){0};
  if (count < 0 || count > INT32_MAX)
    return status_invalid(status, "a list cannot have %lld items", (long long)count);
  size_t size = (size_t)count * sizeof(attr_value);
  STATUS_RETURN_IF_ERROR(make_blob(out, ATTR_LIST, count, size, status));
  memset(out->blob->payload, 0, size);
  return TF_OK;
}

TF_Code attr_end_list(attr_value *list, TF_Code code) {
  uint64_t hash = attr_length(*list);
  for (size_t i = 0; i < attr_length(*list); i++) {
    hash = hash_mix(hash, attr_hash(attr_items(*list)[i]));
    include_nesting(list->blob, attr_items(*list)[i], 0);
  }
  list->blob->hash = hash;
  return keep_if_ok(list, code);
}

TF_Code attr_make_type_list(attr_value *out, const TF_DataType *types, int64_t count,
                            TF_Status *status) {
  STATUS_RETURN_IF_ERROR(attr_begin_list(out, count, status));
  for (int64_t i = 0; i < count; i++) attr_items(*out)[i] = attr_type(types[i]);
  return attr_end_list(out, TF_OK);
}

void attr_free_blob(attr_value value) {
  if (value.kind == ATTR_LIST)
    for (size_t i = 0; i < attr_length(value); i++) attr_release(attr_items(value)[i]);
  if (value.blob->func_attrs) {
    attr_set_destroy(value.blob->func_attrs);
    pool_give(value.blob->func_attrs, sizeof(attr_set));
  }
  pool_give(value.blob, value.blob->block_size);
}

bool attr_blobs_equal(attr_value a, attr_value b) {
  if (a.blob == b.blob) return true;
  if (a.blob->hash != b.blob->hash || a.blob->count != b.blob->count) return false;
  if (a.kind == ATTR_SHAPE) return shape_equal(attr_as_shape(a), attr_as_shape(b));
  if (a.kind == ATTR_LIST) {
    for (size_t i = 0; i < attr_length(a); i++)
      if (!attr_equal(attr_items(a)[i], attr_items(b)[i])) return false;
    return true;
  }
  return memcmp(attr_bytes(a), attr_bytes(b), attr_length(a)) == 0 &&
         (a.kind != ATTR_FUNC || attr_set_equal(a.blob->func_attrs, b.blob->func_attrs));
}

bool attr_is(attr_value value, attr_kind kind, bool is_list) {
  if (!is_list) return value.kind == kind;
  if (value.kind != ATTR_LIST) return false;
  for (size_t i = 0; i < attr_length(value); i++)
    if (attr_items(value)[i].kind != kind) return false;
  return true;
}

bool attr_list_contains(attr_value list, attr_value item) {
  for (size_t i = 0; i < attr_length(list); i++)
    if (attr_equal(attr_items(list)[i], item)) return true;
  return false;
}

const char *attr_kind_name(attr_kind kind) {
  static const char *const names[] = {
      [ATTR_NONE] = "nothing",
      [ATTR_INT] = "int",
      [ATTR_FLOAT] = "float",
      [ATTR_BOOL] = "bool",
      [ATTR_TYPE] = "type",
      [ATTR_STRING] = "string",
      [ATTR_PLACEHOLDER] = "placeholder",
      [ATTR_SHAPE] = "shape",
      [ATTR_TENSOR] = "tensor",
      [ATTR_FUNC] = "func",
      [ATTR_LIST] = "list",
  };
  return names[kind];
}

static void describe_list(text *out, attr_value list) {
  enum { MOST_SHOWN = 40 };
  text_add(out, "[");
  for (size_t i = 0; i < attr_length(list) && i < MOST_SHOWN; i++) {
    if (i) text_add(out, ", ");
    attr_describe(out, attr_items(list)[i]);
  }
  text_add(out, attr_length(list) > MOST_SHOWN ? ", ...]" : "]");
}

COLD void attr_describe(text *out, attr_value value) {
  switch (value.kind) {
    case ATTR_INT: text_add_int(out, value.bits); break;
    case ATTR_FLOAT: text_format(out, "%g", (double)attr_as_float(value)); break;
    case ATTR_BOOL: text_add(out, value.bits ? "true" : "false"); break;
    case ATTR_TYPE: dtype_describe(out, attr_as_type(value)); break;
    case ATTR_SHAPE: shape_describe(out, attr_as_shape(value)); break;
    case ATTR_LIST: describe_list(out, value); break;
    case ATTR_NONE:
    case ATTR_TENSOR: text_format(out, "<%s>", attr_kind_name(value.kind)); break;
    case ATTR_STRING:
    case ATTR_PLACEHOLDER:
    case ATTR_FUNC:
      if (value.kind != ATTR_STRING) text_format(out, "%s ", attr_kind_name(value.kind));
      text_add_quoted_bytes(out, attr_bytes(value), attr_length(value));
      break;
  }
}
