/* TF_AttrBuilder: an op with attributes. A TFE_Op contains one, and shares its setters. */
#ifndef OPYARD_ATTRS_BUILDER_H
#define OPYARD_ATTRS_BUILDER_H

#include "registry/registry.h"

/* The parts of a NodeDef that most builders never have. */
typedef struct builder_node {
  char *op_name; /* only for an op that was unknown, or merely known, when the builder was made */
  char *name;
  char *device;
  char **inputs;
  size_t input_count;
  size_t input_capacity;
  intern_refs request; /* holds the device name that a TFE_Op asks for */
} builder_node;

struct TF_AttrBuilder {
  op_entry *entry; /* NULL while the op is unknown */
  opyard_registry *registry;
  builder_node *node; /* NULL until one of its parts is set */
  TF_Status error;    /* the first failure of a setter without a status */
  attr_set attrs;
};

/* For a builder inside another object, which keeps the registry alive. */
static inline void builder_init(TF_AttrBuilder *builder, opyard_registry *registry,
                                op_entry *entry) {
  builder->entry = entry;
  builder->registry = registry;
  builder->node = NULL;
  builder->error = (TF_Status){0};
  attr_set_init(&builder->attrs);
}

void builder_free_node(builder_node *node);

static inline void builder_destroy(TF_AttrBuilder *builder) {
  attr_set_destroy(&builder->attrs);
  status_destroy(&builder->error);
  if (UNLIKELY(builder->node)) builder_free_node(builder->node);
}

/* Whether neither it nor its registry needs to be released. */
static inline bool builder_holds_nothing(const TF_AttrBuilder *builder) {
  return !((uintptr_t)builder->node | (uintptr_t)builder->error.message.data |
           (uintptr_t)builder->error.payloads) &&
         attr_set_holds_nothing(&builder->attrs) && builder->registry->is_default;
}

const char *builder_op_name(const TF_AttrBuilder *builder);
/* Looks again for an op that was unknown or merely known, since it may have been registered since.
 */
op_entry *builder_entry(TF_AttrBuilder *builder);

/* Reports the error that a setter kept, if there is one. */
static inline TF_Code builder_check_error(const TF_AttrBuilder *builder, TF_Status *status) {
  TF_Code code = builder->error.code;
  if (UNLIKELY(code != TF_OK)) status_copy(status, &builder->error);
  return code;
}

/* How a public getter starts. Finds the value or the default, which must be of `kind` or, with
 * ATTR_LIST, any list. `value` borrows it. `out` is where the getter will put it, and is only
 * compared with NULL. */
TF_Code builder_get(const TF_AttrBuilder *builder, const char *name, attr_kind kind,
                    const void *out, attr_value *value, TF_Status *status);

/* Sets an attribute to the result of an attr_make function, whose code is `made`. Takes over
 * `value`, and names the attribute in any error. */
TF_Code builder_set(TF_AttrBuilder *builder, const char *attr_name, TF_Code made, attr_value value,
                    TF_Status *status);

/* Makes item `index` of a caller's arrays into a value. */
typedef TF_Code (*item_maker)(const void *values, const void *sizes, int index, attr_value *out,
                              TF_Status *status);

TF_Code builder_set_list(TF_AttrBuilder *builder, const char *attr_name, item_maker make,
                         const void *values, const void *sizes, int count, TF_Status *status);

/* The op's name and attributes, defaults included, as a value. `builder` may be NULL, an error. */
TF_Code builder_as_func(const TF_AttrBuilder *builder, attr_value *out, TF_Status *status);

/* The setters that TFE_Op has with a status. */
TF_Code builder_set_shape(TF_AttrBuilder *builder, const char *attr_name, shape value,
                          TF_Status *status);
TF_Code builder_set_shape_list(TF_AttrBuilder *builder, const char *attr_name,
                               const int64_t *const *dims, const int *num_dims, int count,
                               TF_Status *status);
TF_Code builder_set_tensor(TF_AttrBuilder *builder, const char *attr_name, const TF_Tensor *value,
                           TF_Status *status);
TF_Code builder_set_tensor_list(TF_AttrBuilder *builder, const char *attr_name,
                                const TF_Tensor *const *values, int count, TF_Status *status);
TF_Code builder_set_value_proto(TF_AttrBuilder *builder, const char *attr_name, const void *proto,
                                size_t length, TF_Status *status);

#endif
