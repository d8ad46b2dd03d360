/* Setting a TF_AttrBuilder's attributes from C values. */
#include "attrs/builder.h"
#include "attrs/signature.h"
#include "proto/tensor.h"
#include "proto/values.h"

TF_Code builder_set(TF_AttrBuilder *builder, const char *attr_name, TF_Code made, attr_value value,
                    TF_Status *status) {
  if (UNLIKELY(made != TF_OK)) {
    status_prefix(status, "attribute %s: ", QUOTED(attr_name ? attr_name : ""));
    return made;
  }
  if (LIKELY(attr_name)) return attr_set_add_named(&builder->attrs, attr_name, value, status);
  attr_release(value);
  return status_invalid(status, "an attribute's name is NULL");
}

static TF_Code make_int(const void *values, const void *sizes UNUSED, int index, attr_value *out,
                        TF_Status *status UNUSED) {
  *out = attr_int(((const int64_t *)values)[index]);
  return TF_OK;
}

static TF_Code make_float(const void *values, const void *sizes UNUSED, int index, attr_value *out,
                          TF_Status *status UNUSED) {
  *out = attr_float(((const float *)values)[index]);
  return TF_OK;
}

static TF_Code make_bool(const void *values, const void *sizes UNUSED, int index, attr_value *out,
                         TF_Status *status UNUSED) {
  *out = attr_bool(((const unsigned char *)values)[index]);
  return TF_OK;
}

static TF_Code make_type(const void *values, const void *sizes UNUSED, int index, attr_value *out,
                         TF_Status *status UNUSED) {
  *out = attr_type(((const TF_DataType *)values)[index]);
  return TF_OK;
}

static TF_Code make_string(const void *values, const void *sizes, int index, attr_value *out,
                           TF_Status *status) {
  if (!sizes) return status_invalid(status, "the lengths are NULL");
  return attr_make_bytes(out, ATTR_STRING, ((const void *const *)values)[index],
                         ((const size_t *)sizes)[index], status);
}

static TF_Code make_shape(const void *values, const void *sizes, int index, attr_value *out,
                          TF_Status *status) {
  if (!sizes) return status_invalid(status, "the ranks are NULL");
  return attr_make_shape(
      out, (shape){((const int *)sizes)[index], ((const int64_t *const *)values)[index]}, status);
}

static TF_Code make_tensor(const void *values, const void *sizes UNUSED, int index, attr_value *out,
                           TF_Status *status) {
  return proto_tensor_to_attr(((const TF_Tensor *const *)values)[index], out, status);
}

TF_Code builder_as_func(const TF_AttrBuilder *builder, attr_value *out, TF_Status *status) {
  if (!builder) return status_invalid(status, "the function is NULL");
  STATUS_RETURN_IF_ERROR(builder_check_error(builder, status));
  const char *name = builder_op_name(builder);
  attr_set complete;
  TF_Code code = signature_complete_unchecked(builder->entry ? op_entry_def(builder->entry) : NULL,
                                              &builder->attrs, &complete, status);
  if (code == TF_OK) code = attr_make_func(out, name, strlen(name), &complete, status);
  attr_set_destroy(&complete);
  return code;
}

static TF_Code make_func(const void *values, const void *sizes UNUSED, int index, attr_value *out,
                         TF_Status *status) {
  return builder_as_func(((const TF_AttrBuilder *const *)values)[index], out, status);
}

static TF_Code set_one(TF_AttrBuilder *builder, const char *attr_name, item_maker make,
                       const void *value, const void *size, TF_Status *status) {
  if (!builder) return TF_INVALID_ARGUMENT;
  attr_value made = {0};
  TF_Code code = make(value, size, 0, &made, status);
  return builder_set(builder, attr_name, code, made, status);
}

TF_Code builder_set_list(TF_AttrBuilder *builder, const char *attr_name, item_maker make,
                         const void *values, const void *sizes, int count, TF_Status *status) {
  if (!builder) return TF_INVALID_ARGUMENT;
  attr_value list = {0};
  TF_Code code = !values && count > 0 ? status_invalid(status, "a list of %d items is NULL", count)
                                      : attr_begin_list(&list, count, status);
  if (code == TF_OK) {
    for (int i = 0; i < count && code == TF_OK; i++)
      code = make(values, sizes, i, &attr_items(list)[i], status);
    attr_end_list(&list, code);
  }
  return builder_set(builder, attr_name, code, list, status);
}

TF_Code builder_set_shape(TF_AttrBuilder *builder, const char *attr_name, shape value,
                          TF_Status *status) {
  return set_one(builder, attr_name, make_shape, &value.dims, &value.rank, status);
}

TF_Code builder_set_shape_list(TF_AttrBuilder *builder, const char *attr_name,
                               const int64_t *const *dims, const int *num_dims, int count,
                               TF_Status *status) {
  return builder_set_list(builder, attr_name, make_shape, dims, num_dims, count, status);
}

TF_Code builder_set_tensor(TF_AttrBuilder *builder, const char *attr_name, const TF_Tensor *value,
                           TF_Status *status) {
  return set_one(builder, attr_name, make_tensor, &value, NULL, status);
}

TF_Code builder_set_tensor_list(TF_AttrBuilder *builder, const char *attr_name,
                                const TF_Tensor *const *values, int count, TF_Status *status) {
  return builder_set_list(builder, attr_name, make_tensor, values, NULL, count, status);
}

TF_Code builder_set_value_proto(TF_AttrBuilder *builder, const char *attr_name, const void *proto,
                                size_t length, TF_Status *status) {
  attr_value value;
  TF_Code code = proto_decode_attr(proto, length, &value, status);
  return builder_set(builder, attr_name, code, value, status);
}

/* The public setters have no status, and report here. */
static TF_Status *kept_error(TF_AttrBuilder *builder) {
  return builder ? status_if_ok(&builder->error) : NULL;
}

/* Of an op's few attributes, mostly only the wanted one starts with the same letter. So this is
 * quicker than hashing the name. */
static ALWAYS_INLINE interned find_declared(const TF_AttrBuilder *builder, const char *name) {
  const op_def *def = builder->entry ? op_entry_def(builder->entry) : NULL;
  for (int i = 0; def && i < def->attr_count; i++) {
    interned declared = def->attrs[i].name;
    if (text_short_equal(declared, name))
      return intern_is_kept(intern_record_of(declared)) ? declared : NULL;
  }
  return NULL;
}

static void set_scalar(TF_AttrBuilder *builder, const char *attr_name, attr_value value) {
  if (!builder) return;
  attr_set *attrs = &builder->attrs;
  interned declared =
      attr_name && attrs->count < attrs->capacity ? find_declared(builder, attr_name) : NULL;
  if (UNLIKELY(!declared))
    builder_set(builder, attr_name, TF_OK, value, kept_error(builder));
  else if (!attr_set_find(attrs, declared))
    attr_set_append(attrs, declared, value);
}

void TF_AttrBuilderSetType(TF_AttrBuilder *builder, const char *attr_name, TF_DataType value) {
  set_scalar(builder, attr_name, attr_type(value));
}

void opyard_attr_builder_set_int(TF_AttrBuilder *builder, const char *attr_name, int64_t value) {
  set_scalar(builder, attr_name, attr_int(value));
}

void opyard_attr_builder_set_float(TF_AttrBuilder *builder, const char *attr_name, float value) {
  set_scalar(builder, attr_name, attr_float(value));
}

void opyard_attr_builder_set_bool(TF_AttrBuilder *builder, const char *attr_name, bool value) {
  set_scalar(builder, attr_name, attr_bool(value));
}

void opyard_attr_builder_set_string(TF_AttrBuilder *builder, const char *attr_name,
                                    const void *value, size_t length) {
  set_one(builder, attr_name, make_string, &value, &length, kept_error(builder));
}

void opyard_attr_builder_set_shape(TF_AttrBuilder *builder, const char *attr_name,
                                   const int64_t *dims, int num_dims) {
  builder_set_shape(builder, attr_name, (shape){num_dims, dims}, kept_error(builder));
}

void opyard_attr_builder_set_tensor(TF_AttrBuilder *builder, const char *attr_name,
                                    const TF_Tensor *value) {
  builder_set_tensor(builder, attr_name, value, kept_error(builder));
}

void opyard_attr_builder_set_func(TF_AttrBuilder *builder, const char *attr_name,
                                  const TF_AttrBuilder *value) {
  set_one(builder, attr_name, make_func, &value, NULL, kept_error(builder));
}

void opyard_attr_builder_set_placeholder(TF_AttrBuilder *builder, const char *attr_name,
                                         const char *placeholder) {
  if (!builder) return;
  TF_Status *error = kept_error(builder);
  attr_value value = {0};
  TF_Code code = placeholder ? attr_make_bytes(&value, ATTR_PLACEHOLDER, placeholder,
                                               strlen(placeholder), error)
                             : status_invalid(error, "the placeholder is NULL");
  builder_set(builder, attr_name, code, value, error);
}

void opyard_attr_builder_set_value_proto(TF_AttrBuilder *builder, const char *attr_name,
                                         const void *proto, size_t proto_len) {
  if (builder) builder_set_value_proto(builder, attr_name, proto, proto_len, kept_error(builder));
}

void TF_AttrBuilderSetTypeList(TF_AttrBuilder *builder, const char *attr_name,
                               const TF_DataType *values, int num_values) {
  builder_set_list(builder, attr_name, make_type, values, NULL, num_values, kept_error(builder));
}

void opyard_attr_builder_set_string_list(TF_AttrBuilder *builder, const char *attr_name,
                                         const void *const *values, const size_t *lengths,
                                         int num_values) {
  builder_set_list(builder, attr_name, make_string, values, lengths, num_values,
                   kept_error(builder));
}

void opyard_attr_builder_set_int_list(TF_AttrBuilder *builder, const char *attr_name,
                                      const int64_t *values, int num_values) {
  builder_set_list(builder, attr_name, make_int, values, NULL, num_values, kept_error(builder));
}

void opyard_attr_builder_set_float_list(TF_AttrBuilder *builder, const char *attr_name,
                                        const float *values, int num_values) {
  builder_set_list(builder, attr_name, make_float, values, NULL, num_values, kept_error(builder));
}

void opyard_attr_builder_set_bool_list(TF_AttrBuilder *builder, const char *attr_name,
                                       const unsigned char *values, int num_values) {
  builder_set_list(builder, attr_name, make_bool, values, NULL, num_values, kept_error(builder));
}

void opyard_attr_builder_set_shape_list(TF_AttrBuilder *builder, const char *attr_name,
                                        const int64_t *const *dims, const int *num_dims,
                                        int num_values) {
  builder_set_shape_list(builder, attr_name, dims, num_dims, num_values, kept_error(builder));
}

void opyard_attr_builder_set_tensor_list(TF_AttrBuilder *builder, const char *attr_name,
                                         const TF_Tensor *const *values, int num_values) {
  builder_set_tensor_list(builder, attr_name, values, num_values, kept_error(builder));
}

void opyard_attr_builder_set_func_list(TF_AttrBuilder *builder, const char *attr_name,
                                       const TF_AttrBuilder *const *values, int num_values) {
  builder_set_list(builder, attr_name, make_func, values, NULL, num_values, kept_error(builder));
}
