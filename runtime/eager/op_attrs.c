/* A TFE_Op's attributes. They are its builder's, so most of this only passes calls on. */
#include "attrs/signature.h"
#include "proto/values.h"
#include "runtime/eager/callee.h"
#include "runtime/eager/op.h"

static TF_AttrBuilder *builder_of(const TFE_Op *op) {
  return op ? (TF_AttrBuilder *)&op->builder : NULL;
}

void TFE_OpSetAttrString(TFE_Op *op, const char *attr_name, const void *value, size_t length) {
  opyard_attr_builder_set_string(builder_of(op), attr_name, value, length);
}

void TFE_OpSetAttrInt(TFE_Op *op, const char *attr_name, int64_t value) {
  opyard_attr_builder_set_int(builder_of(op), attr_name, value);
}

void TFE_OpSetAttrFloat(TFE_Op *op, const char *attr_name, float value) {
  opyard_attr_builder_set_float(builder_of(op), attr_name, value);
}

void TFE_OpSetAttrBool(TFE_Op *op, const char *attr_name, unsigned char value) {
  opyard_attr_builder_set_bool(builder_of(op), attr_name, value);
}

void TFE_OpSetAttrType(TFE_Op *op, const char *attr_name, TF_DataType value) {
  TF_AttrBuilderSetType(builder_of(op), attr_name, value);
}

void TFE_OpSetAttrShape(TFE_Op *op, const char *attr_name, const int64_t *dims, int num_dims,
                        TF_Status *out_status) {
  if (status_require(op, "the op", out_status))
    builder_set_shape(&op->builder, attr_name, (shape){num_dims, dims}, out_status);
}

void TFE_OpSetAttrTensor(TFE_Op *op, const char *attr_name, TF_Tensor *tensor, TF_Status *status) {
  if (status_require(op, "the op", status))
    builder_set_tensor(&op->builder, attr_name, tensor, status);
}

void TFE_OpSetAttrFunction(TFE_Op *op, const char *attr_name, const TFE_Op *value) {
  opyard_attr_builder_set_func(builder_of(op), attr_name, builder_of(value));
}

void TFE_OpSetAttrFunctionName(TFE_Op *op, const char *attr_name, const char *data, size_t length) {
  if (!op) return;
  TF_Status *error = status_if_ok(&op->builder.error);
  attr_value value;
  TF_Code code = attr_make_func(&value, data, length, NULL, error);
  builder_set(&op->builder, attr_name, code, value, error);
}

void TFE_OpSetAttrStringList(TFE_Op *op, const char *attr_name, const void *const *values,
                             const size_t *lengths, int num_values) {
  opyard_attr_builder_set_string_list(builder_of(op), attr_name, values, lengths, num_values);
}

void TFE_OpSetAttrIntList(TFE_Op *op, const char *attr_name, const int64_t *values,
                          int num_values) {
  opyard_attr_builder_set_int_list(builder_of(op), attr_name, values, num_values);
}

void TFE_OpSetAttrFloatList(TFE_Op *op, const char *attr_name, const float *values,
                            int num_values) {
  opyard_attr_builder_set_float_list(builder_of(op), attr_name, values, num_values);
}

void TFE_OpSetAttrBoolList(TFE_Op *op, const char *attr_name, const unsigned char *values,
                           int num_values) {
  opyard_attr_builder_set_bool_list(builder_of(op), attr_name, values, num_values);
}

void TFE_OpSetAttrTypeList(TFE_Op *op, const char *attr_name, const TF_DataType *values,
                           int num_values) {
  TF_AttrBuilderSetTypeList(builder_of(op), attr_name, values, num_values);
}

void TFE_OpSetAttrShapeList(TFE_Op *op, const char *attr_name, const int64_t **dims,
                            const int *num_dims, int num_values, TF_Status *out_status) {
  if (status_require(op, "the op", out_status))
    builder_set_shape_list(&op->builder, attr_name, dims, num_dims, num_values, out_status);
}

static TF_Code make_func_of_op(const void *ops, const void *sizes UNUSED, int index,
                               attr_value *out, TF_Status *status) {
  return builder_as_func(builder_of(((const TFE_Op *const *)ops)[index]), out, status);
}

void TFE_OpSetAttrFunctionList(TFE_Op *op, const char *attr_name, const TFE_Op **value,
                               int num_values) {
  if (op)
    builder_set_list(&op->builder, attr_name, make_func_of_op, value, NULL, num_values,
                     status_if_ok(&op->builder.error));
}

void TFE_OpSetAttrValueProto(const TFE_Op *op, const char *attr_name, const void *proto,
                             size_t proto_len, TF_Status *status) {
  if (status_require(op, "the op", status))
    builder_set_value_proto(builder_of(op), attr_name, proto, proto_len, status);
}

const TFE_OpAttrs *TFE_OpGetAttrs(const TFE_Op *op) { return (const TFE_OpAttrs *)builder_of(op); }

void TFE_OpAddAttrs(TFE_Op *op, const TFE_OpAttrs *attrs) {
  if (!op) return;
  const TF_AttrBuilder *source = (const TF_AttrBuilder *)attrs;
  TF_Status *error = status_if_ok(&op->builder.error);
  if (!source)
    status_format(error, TF_INVALID_ARGUMENT, "TFE_OpAddAttrs: the attributes are NULL");
  else if (builder_check_error(source, error) == TF_OK)
    attr_set_merge(&op->builder.attrs, &source->attrs, error);
}

void TFE_OpAttrsSerialize(const TFE_OpAttrs *attrs, TF_Buffer *buf, TF_Status *status) {
  attr_value func;
  if (!status_require(attrs, "the attributes object", status) ||
      builder_as_func((const TF_AttrBuilder *)attrs, &func, status) != TF_OK)
    return;
  arena memory = {0};
  proto_finish_into(proto_from_func(attr_bytes(func), func.blob->func_attrs, &memory), &memory, buf,
                    status);
  attr_release(func);
}

static TF_AttrType declared_type(const op_def *def, const char *attr_name, unsigned char *is_list,
                                 TF_Status *status) {
  static const TF_AttrType types[] = {
      [ATTR_INT] = TF_ATTR_INT,       [ATTR_FLOAT] = TF_ATTR_FLOAT,   [ATTR_BOOL] = TF_ATTR_BOOL,
      [ATTR_TYPE] = TF_ATTR_TYPE,     [ATTR_STRING] = TF_ATTR_STRING, [ATTR_SHAPE] = TF_ATTR_SHAPE,
      [ATTR_TENSOR] = TF_ATTR_TENSOR, [ATTR_FUNC] = TF_ATTR_FUNC,
  };
  const op_attr *attr = op_def_find_attr(def, intern_existing(attr_name));
  if (!attr) {
    status_format(status, TF_INVALID_ARGUMENT, "%s has no attribute %s", def->name,
                  QUOTED(attr_name));
    return TF_ATTR_INT;
  }
  *is_list = attr->is_list;
  return types[attr->kind];
}

TF_AttrType TFE_OpGetAttrType(TFE_Op *op, const char *attr_name, unsigned char *is_list,
                              TF_Status *status) {
  if (!status_require(op && attr_name && is_list, "an argument", status)) return TF_ATTR_INT;
  return declared_type(op->def, attr_name, is_list, status);
}

TF_AttrType TFE_OpNameGetAttrType(TFE_Context *ctx, const char *op_or_function_name,
                                  const char *attr_name, unsigned char *is_list,
                                  TF_Status *status) {
  if (!status_require(ctx && op_or_function_name && attr_name && is_list, "an argument", status))
    return TF_ATTR_INT;
  callee *function;
  const op_entry *entry = callee_or_op(ctx, op_or_function_name, &function, status);
  TF_AttrType type =
      entry ? declared_type(op_entry_def(entry), attr_name, is_list, status) : TF_ATTR_INT;
  callee_release(function);
  return type;
}
