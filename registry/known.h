/* TensorFlow's ops, which the default registry and those that derive from it find by name.
 *
 * A definition is decoded from shipped data when it is first asked for, and so are the kernels made
 * that this build has for it. So an op that a program does not use costs it nothing.
 *
 * An op that this build does not implement is "merely known". A model may hold one, and a plug-in
 * may have a kernel for it. Its outputs have unknown shapes, and it gives way to a program's own op
 * or function.
 *
 * Each library links one definition of these functions. The core knows no op.
 */
#ifndef OPYARD_REGISTRY_KNOWN_H
#define OPYARD_REGISTRY_KNOWN_H

#include "registry/kernel_def.h"
#include "registry/op_def.h"

enum { KNOWN_MAX_KERNELS = 12 };

typedef struct known_op {
  op_def *def;
  size_t kernel_count;
  kernel_def *kernels[KNOWN_MAX_KERNELS];
} known_op;

/* The op, which lasts for good. NULL, and no error, if TensorFlow has no such op. A target says
 * what another build has, so it asks without `with_builtins`, and every op is then merely known. */
TF_Code known_op_find(const char *name, size_t length, bool with_builtins, const known_op **out,
                      TF_Status *status);

/* The name of op number `index`, in alphabetical order; NULL after the last. */
const char *known_op_name(size_t index);

/* The name of op number `index` among those that this build implements; NULL after the last. */
const char *builtin_op_name(size_t index);

/* Gives a newly decoded op what this build has for it. After a failure it may have some kernels. */
TF_Code builtin_op_implement(known_op *op, TF_Status *status);

#endif
