/* What graphs and contexts ask of a validated FunctionDef before they take it. */
#ifndef OPYARD_GRAPH_FUNCTION_DEF_H
#define OPYARD_GRAPH_FUNCTION_DEF_H

#include "proto/wire.h"
#include "registry/registry.h"
#include "tensorflow/c/c_api.h"

static inline proto_reader function_def_name(proto_reader function) {
  return wire_get(wire_get(function, WIRE_FUNCTION_SIGNATURE), WIRE_NAME);
}

/* A validated FunctionDef, until the function is changed or deleted. TF_FunctionImportFunctionDef
 * is the way back. */
proto_reader function_def_of(const TF_Function *function);

/* Its name, arguments and attributes, as a definition that the caller deletes. */
TF_Code function_def_signature(proto_reader function, op_def **out, TF_Status *status);

/* Errors: TF_INVALID_ARGUMENT if the name is empty or an op's. */
TF_Code function_def_check_name(const char *name, opyard_registry *registry, TF_Status *status);

/* Whether two of one name mean the same, however they were serialized.
 * Errors: TF_INVALID_ARGUMENT if not. */
TF_Code function_def_check_same(proto_reader known, proto_reader other, TF_Status *status);

#endif
