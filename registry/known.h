/* The ops that TensorFlow defines and this build does not: the "merely known" ones.
 *
 * A model may hold such an op, as every SavedModel holds those that save it, and a plug-in may have
 * a kernel for one. So the default registry, and those that derive from it, find their definitions
 * by name. A definition is decoded from shipped data when it is first asked for. It has no kernel,
 * its outputs have unknown shapes, and it gives way to a program's own op or function.
 *
 * libopyard and libopyard_core each link one definition of these functions. The core knows none. */
#ifndef OPYARD_REGISTRY_KNOWN_H
#define OPYARD_REGISTRY_KNOWN_H

#include "proto/codec.h"
#include "registry/op_def.h"

/* The definition, which lasts for good. NULL, and no error, if TensorFlow has no such op. */
TF_Code known_op_find(const char *name, size_t length, const op_def **out, TF_Status *status);

/* The name of op number `index`, in alphabetical order and without a NUL. False after the last. */
bool known_op_name(size_t index, proto_reader *out);

#endif
