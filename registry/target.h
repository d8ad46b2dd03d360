/* Targets: registries that are loaded from a file, with declarations and no code. */
#ifndef OPYARD_REGISTRY_TARGET_H
#define OPYARD_REGISTRY_TARGET_H

#include "registry/registry.h"

enum { TARGET_FORMAT_VERSION = 1, TARGET_MAX_SIZE = 256 << 20 };
/* The audit compares an op's kernels in pairs. TensorFlow's Cast, with the most, has 278. */
enum { TARGET_MAX_KERNELS_PER_OP = 4096 };
/* The two lists of a Target message, and the items of either. */
enum { TARGET_FIELD_OPS = 3, TARGET_FIELD_KERNELS = 4, TARGET_FIELD_ITEM = 1 };

typedef struct shipped_target {
  const char *name;
  const char *start;
  const char *end;
} shipped_target;

/* Ends with a NULL name. libopyard and libopyard_core each link one definition. */
extern const shipped_target shipped_targets[];

#endif
