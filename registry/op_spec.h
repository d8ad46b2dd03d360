/* Op definitions from spec strings, such as "values: N * T" and "N: int >= 1". */
#ifndef OPYARD_REGISTRY_OP_SPEC_H
#define OPYARD_REGISTRY_OP_SPEC_H

#include "registry/op_def.h"

/* What a TF_OpDefinitionBuilder has collected. */
typedef struct op_spec {
  const char *name;
  /* Each is NULL or ends with NULL. */
  const char *const *inputs;
  const char *const *outputs;
  const char *const *attrs;
  op_shape_fn shape_fn;
  unsigned flags;
  int deprecated_version;
  const char *deprecation;
} op_spec;

/* A validated definition, which the caller owns. */
TF_Code op_spec_parse(const op_spec *spec, op_def **out, TF_Status *status);

#endif
