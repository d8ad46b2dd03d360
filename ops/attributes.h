/* Reading an op's attributes, beyond the plain readers of attrs/rules.h.
 *
 * An op with several attributes has one function that checks them and puts them into a struct. Its
 * kernel and its shape function both call that, through the macros below. */
#ifndef OPYARD_OPS_ATTRIBUTES_H
#define OPYARD_OPS_ATTRIBUTES_H

#include "ops/family.h"

static inline TF_StringView string_of_attr(attr_value value) {
  return (TF_StringView){attr_bytes(value), attr_length(value)};
}

/* Like rule_attr_int. The string lasts as long as the attribute. */
TF_Code rule_attr_string(const attr_set *attrs, const char *name, TF_StringView *out,
                         TF_Status *status);

/* Like rule_attr_int, for a value that must lie in [least, most]. */
TF_Code rule_attr_int_between(const attr_set *attrs, const char *name, int least, int most,
                              int *out, TF_Status *status);

/* Finds a string attribute among `count` choices, and gives its index. Any other string fails with
 * the code `refusal`. */
TF_Code rule_attr_choice(const attr_set *attrs, const char *name, const char *const *choices,
                         int count, TF_Code refusal, int *out, TF_Status *status);

/* The same for all the choices of an array, with TF_INVALID_ARGUMENT. */
#define RULE_ATTR_CHOICE(attrs, name, choices, out, status) \
  rule_attr_choice(attrs, name, choices, COUNT_OF(choices), TF_INVALID_ARGUMENT, out, status)

/* Defines a kernel's `create`, for mem_free to end, from a function that reads and checks the op's
 * attributes. Its shape function calls `read` too, and so refuses the same values.
 *
 *   TF_Code read(const attr_set *attrs, type *out, TF_Status *status); */
#define CREATE_FUNCTION(name, type, read)                                                         \
  static void *name(TF_OpKernelConstruction *construction) {                                      \
    void *state = kernel_new_state(construction, sizeof(type));                                   \
    if (state && read(&construction->attrs, state, &construction->status) == TF_OK) return state; \
    mem_free(state);                                                                              \
    return NULL;                                                                                  \
  }

/* Defines the shape function that goes with it, for an output in the shape of input 0. */
#define UNCHANGED_SHAPE_FUNCTION(name, type, read)                                                 \
  static void name(TF_ShapeInferenceContext *context, TF_Status *status) {                         \
    if (read(&context->attrs, &(type){0}, status) == TF_OK) rule_infer_unchanged(context, status); \
  }

/* The same for an output whose shape a shape_rule gives. */
#define CHECKED_SHAPE_FUNCTION(name, type, read, rule)                                         \
  static void name(TF_ShapeInferenceContext *context, TF_Status *status) {                     \
    if (read(&context->attrs, &(type){0}, status) == TF_OK) rule_infer(context, rule, status); \
  }

/* The code of a kernel with such a `create`. */
#define KERNEL_CREATED(create_function, compute_function) \
  .code = {.create = (create_function), .compute = (compute_function), .destroy = mem_free}

#endif
