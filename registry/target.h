/* Targets: registries that are loaded from a file, with declarations and no code. */
#ifndef OPYARD_REGISTRY_TARGET_H
#define OPYARD_REGISTRY_TARGET_H

#include "registry/registry.h"

/* Version 2 added decompositions and fallbacks. A file without any is written as version 1. */
enum { TARGET_FORMAT_VERSION = 2, TARGET_MAX_SIZE = 256 << 20 };
/* The audit compares an op's kernels in pairs. TensorFlow's Cast, with the most, has 278. */
enum { TARGET_MAX_KERNELS_PER_OP = 4096 };
/* The two lists of a Target message, and the items of either. */
enum { TARGET_FIELD_OPS = 3, TARGET_FIELD_KERNELS = 4, TARGET_FIELD_ITEM = 1 };
enum { TARGET_FIELD_DECOMPOSITIONS = 6 };

/* Adds a kernel of a file, as registry_add_kernel does, but within that limit. */
TF_Code target_add_kernel(opyard_registry *registry, kernel_def *kernel, TF_Status *status);

/* A copy of what a kernel fits, without its code. */
TF_Code target_copy_kernel(const kernel_def *original, const char *op, const char *device_type,
                           kernel_def **out, TF_Status *status);

typedef struct shipped_target {
  const char *name;
  const char *start;
  const char *end;
} shipped_target;

/* Ends with a NULL name. Each library links one definition. */
extern const shipped_target shipped_targets[];

#endif
