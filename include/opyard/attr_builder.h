/* TF_AttrBuilder as a whole NodeDef. Delete a builder with TF_DeleteAttrBuilder.
 * Include <opyard/opyard.h>, which states the conventions. */
#ifndef OPYARD_ATTR_BUILDER_H
#define OPYARD_ATTR_BUILDER_H

#include "opyard/query.h"
#include "tensorflow/c/c_api_experimental.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Like TF_NewAttrBuilder, on any registry. NULL if memory ran out. */
TF_CAPI_EXPORT TF_AttrBuilder *opyard_attr_builder_new(opyard_registry *registry,
                                                       const char *op_name);
/* A builder with the op, name, inputs, device and attributes of a serialized NodeDef. */
TF_CAPI_EXPORT TF_AttrBuilder *opyard_attr_builder_from_node_def(opyard_registry *registry,
                                                                 const void *proto,
                                                                 size_t proto_len,
                                                                 TF_Status *status);
/* The serialized NodeDef, with defaults filled in if the op is known and attributes sorted by name.
 * An attribute whose name was misspelt gets no default, so the node is still refused.
 * An unnamed node takes the op's name. The caller deletes the buffer. */
TF_CAPI_EXPORT TF_Buffer *opyard_attr_builder_to_node_def(TF_AttrBuilder *builder,
                                                          TF_Status *status);

/* Like TF_AttrBuilderSetType, the setters copy their values and keep an error for the next call
 * that has a status. The last name and device win, and the first value of an attribute. */
TF_CAPI_EXPORT void opyard_attr_builder_set_name(TF_AttrBuilder *builder, const char *node_name);
TF_CAPI_EXPORT void opyard_attr_builder_set_device(TF_AttrBuilder *builder,
                                                   const char *device_name);
/* "node", "node:1" or, for a control input, "^node". */
TF_CAPI_EXPORT void opyard_attr_builder_add_input(TF_AttrBuilder *builder, const char *input);

TF_CAPI_EXPORT void opyard_attr_builder_set_string(TF_AttrBuilder *builder, const char *attr_name,
                                                   const void *value, size_t length);
TF_CAPI_EXPORT void opyard_attr_builder_set_int(TF_AttrBuilder *builder, const char *attr_name,
                                                int64_t value);
TF_CAPI_EXPORT void opyard_attr_builder_set_float(TF_AttrBuilder *builder, const char *attr_name,
                                                  float value);
TF_CAPI_EXPORT void opyard_attr_builder_set_bool(TF_AttrBuilder *builder, const char *attr_name,
                                                 bool value);
/* A rank or dimension of -1 is unknown. */
TF_CAPI_EXPORT void opyard_attr_builder_set_shape(TF_AttrBuilder *builder, const char *attr_name,
                                                  const int64_t *dims, int num_dims);
TF_CAPI_EXPORT void opyard_attr_builder_set_tensor(TF_AttrBuilder *builder, const char *attr_name,
                                                   const TF_Tensor *value);
/* The value is the op name and attributes of another builder. */
TF_CAPI_EXPORT void opyard_attr_builder_set_func(TF_AttrBuilder *builder, const char *attr_name,
                                                 const TF_AttrBuilder *value);
/* In a function body: stands for the function's attribute `placeholder`. */
TF_CAPI_EXPORT void opyard_attr_builder_set_placeholder(TF_AttrBuilder *builder,
                                                        const char *attr_name,
                                                        const char *placeholder);

TF_CAPI_EXPORT void opyard_attr_builder_set_string_list(TF_AttrBuilder *builder,
                                                        const char *attr_name,
                                                        const void *const *values,
                                                        const size_t *lengths, int num_values);
TF_CAPI_EXPORT void opyard_attr_builder_set_int_list(TF_AttrBuilder *builder, const char *attr_name,
                                                     const int64_t *values, int num_values);
TF_CAPI_EXPORT void opyard_attr_builder_set_float_list(TF_AttrBuilder *builder,
                                                       const char *attr_name, const float *values,
                                                       int num_values);
TF_CAPI_EXPORT void opyard_attr_builder_set_bool_list(TF_AttrBuilder *builder,
                                                      const char *attr_name,
                                                      const unsigned char *values, int num_values);
TF_CAPI_EXPORT void opyard_attr_builder_set_shape_list(TF_AttrBuilder *builder,
                                                       const char *attr_name,
                                                       const int64_t *const *dims,
                                                       const int *num_dims, int num_values);
TF_CAPI_EXPORT void opyard_attr_builder_set_tensor_list(TF_AttrBuilder *builder,
                                                        const char *attr_name,
                                                        const TF_Tensor *const *values,
                                                        int num_values);
TF_CAPI_EXPORT void opyard_attr_builder_set_func_list(TF_AttrBuilder *builder,
                                                      const char *attr_name,
                                                      const TF_AttrBuilder *const *values,
                                                      int num_values);
/* A value of any kind, from a serialized AttrValue. */
TF_CAPI_EXPORT void opyard_attr_builder_set_value_proto(TF_AttrBuilder *builder,
                                                        const char *attr_name, const void *proto,
                                                        size_t proto_len);

TF_CAPI_EXPORT const char *opyard_attr_builder_op(const TF_AttrBuilder *builder);
/* An attribute's value, or its default. A string ends with a NUL, and lasts as long as the builder.
 * Errors: TF_NOT_FOUND if it has neither; TF_INVALID_ARGUMENT if it is of another kind. */
TF_CAPI_EXPORT TF_Code opyard_attr_builder_get_type(const TF_AttrBuilder *builder,
                                                    const char *attr_name, TF_DataType *out_value,
                                                    TF_Status *status);
TF_CAPI_EXPORT TF_Code opyard_attr_builder_get_int(const TF_AttrBuilder *builder,
                                                   const char *attr_name, int64_t *out_value,
                                                   TF_Status *status);
TF_CAPI_EXPORT TF_Code opyard_attr_builder_get_float(const TF_AttrBuilder *builder,
                                                     const char *attr_name, float *out_value,
                                                     TF_Status *status);
TF_CAPI_EXPORT TF_Code opyard_attr_builder_get_bool(const TF_AttrBuilder *builder,
                                                    const char *attr_name, bool *out_value,
                                                    TF_Status *status);
TF_CAPI_EXPORT TF_Code opyard_attr_builder_get_string(const TF_AttrBuilder *builder,
                                                      const char *attr_name,
                                                      TF_StringView *out_value, TF_Status *status);

/* The dtypes and shapes of a node's outputs, for the caller to delete. It needs no context.
 *
 * `inputs` has an item for each input tensor. Type and length attributes that the builder lacks
 * follow from them; a dtype of 0 follows from the attributes instead, and -1 is an unknown rank or
 * dimension. `input_values` is NULL or has, for each input, its value or NULL.
 * An op of a target takes the shape function of opyard's op of that name. Without one, the shapes
 * are unknown. Errors: TF_NOT_FOUND for an unknown op or a missing type; TF_INVALID_ARGUMENT. */
TF_CAPI_EXPORT TF_ShapeAndTypeList *opyard_attr_builder_infer(TF_AttrBuilder *builder,
                                                              const TF_ShapeAndTypeList *inputs,
                                                              const TF_Tensor *const *input_values,
                                                              TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
