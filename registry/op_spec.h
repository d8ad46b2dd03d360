/* Op definitions from spec strings, such as "values: N * T" and "N: int >= 1". */
#ifndef OPYARD_REGISTRY_OP_SPEC_H
#define OPYARD_REGISTRY_OP_SPEC_H

#include "registry/op_def.h"

/* A row of a table of built-in ops, or what a TF_OpDefinitionBuilder has collected. */
typedef struct op_spec {
  const char *name;
  /* Each is NULL or ends with NULL. */
  const char *const *inputs;
  const char *const *outputs;
  const char *const *attrs;
  op_shape_fn shape_fn;
  unsigned flags;
  unsigned traits;
  int deprecated_version;
  const char *deprecation;
} op_spec;

#define SPECS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A validated definition, which the caller owns. */
TF_Code op_spec_parse(const op_spec *spec, op_def **out, TF_Status *status);

/* Built-in ops repeat their attributes, so start-up remembers those that it has read, by the
 * address of their text. It starts zeroed and borrows from the definitions, which must outlive its
 * use. */
typedef struct op_spec_memo {
  struct op_spec_memo_slot {
    const char *spec;
    op_attr attr;
  } slots[127];
} op_spec_memo;

/* `memo` may be NULL. After a failure it must not be used again. */
TF_Code op_spec_parse_with(const op_spec *spec, op_spec_memo *memo, op_def **out,
                           TF_Status *status);

#endif
