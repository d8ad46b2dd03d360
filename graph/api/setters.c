/* Setting the attributes of an operation that is being built, with TF_AttrBuilder's setters. */
#include "graph/api/description.h"
#include "proto/values.h"

static TF_AttrBuilder *builder_of(TF_OperationDescription *desc) {
  return desc ? &desc->pending : NULL;
}

void TF_SetAttrString(TF_OperationDescription *desc, const char *attr_name, const void *value,
                      size_t length) {
  opyard_attr_builder_set_string(builder_of(desc), attr_name, value, length);
  description_settle(desc);
}

void TF_SetAttrStringList(TF_OperationDescription *desc, const char *attr_name,
                          const void *const *values, const size_t *lengths, int num_values) {
  opyard_attr_builder_set_string_list(builder_of(desc), attr_name, values, lengths, num_values);
  description_settle(desc);
}

void TF_SetAttrInt(TF_OperationDescription *desc, const char *attr_name, int64_t value) {
  opyard_attr_builder_set_int(builder_of(desc), attr_name, value);
  description_settle(desc);
}

void TF_SetAttrIntList(TF_OperationDescription *desc, const char *attr_name, const int64_t *values,
                       int num_values) {
  opyard_attr_builder_set_int_list(builder_of(desc), attr_name, values, num_values);
  description_settle(desc);
}

void TF_SetAttrFloat(TF_OperationDescription *desc, const char *attr_name, float value) {
  opyard_attr_builder_set_float(builder_of(desc), attr_name, value);
  description_settle(desc);
}

void TF_SetAttrFloatList(TF_OperationDescription *desc, const char *attr_name, const float *values,
                         int num_values) {
  opyard_attr_builder_set_float_list(builder_of(desc), attr_name, values, num_values);
  description_settle(desc);
}

void TF_SetAttrBool(TF_OperationDescription *desc, const char *attr_name, unsigned char value) {
  opyard_attr_builder_set_bool(builder_of(desc), attr_name, value);
  description_settle(desc);
}

void TF_SetAttrBoolList(TF_OperationDescription *desc, const char *attr_name,
                        const unsigned char *values, int num_values) {
  opyard_attr_builder_set_bool_list(builder_of(desc), attr_name, values, num_values);
  description_settle(desc);
}

void TF_SetAttrType(TF_OperationDescription *desc, const char *attr_name, TF_DataType value) {
  TF_AttrBuilderSetType(builder_of(desc), attr_name, value);
  description_settle(desc);
}

void TF_SetAttrTypeList(TF_OperationDescription *desc, const char *attr_name,
                        const TF_DataType *values, int num_values) {
  TF_AttrBuilderSetTypeList(builder_of(desc), attr_name, values, num_values);
  description_settle(desc);
}

void TF_SetAttrPlaceholder(TF_OperationDescription *desc, const char *attr_name,
                           const char *placeholder) {
  opyard_attr_builder_set_placeholder(builder_of(desc), attr_name, placeholder);
  description_settle(desc);
}

void TF_SetAttrShape(TF_OperationDescription *desc, const char *attr_name, const int64_t *dims,
                     int num_dims) {
  opyard_attr_builder_set_shape(builder_of(desc), attr_name, dims, num_dims);
  description_settle(desc);
}

void TF_SetAttrShapeList(TF_OperationDescription *desc, const char *attr_name,
                         const int64_t *const *dims, const int *num_dims, int num_shapes) {
  opyard_attr_builder_set_shape_list(builder_of(desc), attr_name, dims, num_dims, num_shapes);
  description_settle(desc);
}

void TF_SetAttrFuncName(TF_OperationDescription *desc, const char *attr_name, const char *value,
                        size_t length) {
  if (!desc) return;
  TF_Status *error = status_if_ok(&desc->pending.error);
  attr_value func;
  TF_Code code = attr_make_func(&func, value, length, NULL, error);
  builder_set(&desc->pending, attr_name, code, func, error);
  description_settle(desc);
}

/* The rest report a bad value at once, and then leave the description as it was. */

static TF_Code make_shape_from_proto(const void *protos, const void *lengths, int index,
                                     attr_value *out, TF_Status *status) {
  if (!lengths) return status_invalid(status, "the lengths are NULL");
  TF_Code code;
  arena scratch = {0};
  Pb__AttrValue message = PB__ATTR_VALUE__INIT;
  message.value_case = PB__ATTR_VALUE__VALUE_SHAPE;
  STATUS_TRY(proto_decode(&pb__tensor_shape__descriptor, ((const void *const *)protos)[index],
                          ((const size_t *)lengths)[index], &scratch, &message.shape, status));
  code = proto_to_attr(&message, out, status);
done:
  arena_destroy(&scratch);
  return code;
}

void TF_SetAttrTensorShapeProto(TF_OperationDescription *desc, const char *attr_name,
                                const void *proto, size_t proto_len, TF_Status *status) {
  if (!status_require(desc, "the description", status)) return;
  attr_value value = {0};
  TF_Code code = make_shape_from_proto((const void *)&proto, &proto_len, 0, &value, status);
  builder_set(&desc->pending, attr_name, code, value, status);
  description_settle(desc);
}

void TF_SetAttrTensorShapeProtoList(TF_OperationDescription *desc, const char *attr_name,
                                    const void *const *protos, const size_t *proto_lens,
                                    int num_shapes, TF_Status *status) {
  if (!status_require(desc, "the description", status)) return;
  builder_set_list(&desc->pending, attr_name, make_shape_from_proto, (const void *)protos,
                   proto_lens, num_shapes, status);
  description_settle(desc);
}

void TF_SetAttrTensor(TF_OperationDescription *desc, const char *attr_name, TF_Tensor *value,
                      TF_Status *status) {
  if (!status_require(desc, "the description", status)) return;
  builder_set_tensor(&desc->pending, attr_name, value, status);
  description_settle(desc);
}

void TF_SetAttrTensorList(TF_OperationDescription *desc, const char *attr_name,
                          TF_Tensor *const *values, int num_values, TF_Status *status) {
  if (!status_require(desc, "the description", status)) return;
  builder_set_tensor_list(&desc->pending, attr_name, (const TF_Tensor *const *)values, num_values,
                          status);
  description_settle(desc);
}

void TF_SetAttrValueProto(TF_OperationDescription *desc, const char *attr_name, const void *proto,
                          size_t proto_len, TF_Status *status) {
  if (!status_require(desc, "the description", status)) return;
  builder_set_value_proto(&desc->pending, attr_name, proto, proto_len, status);
  description_settle(desc);
}
