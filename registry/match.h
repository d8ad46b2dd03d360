/* The one matcher: which kernel fits an op's attributes on a type of device. */
#ifndef OPYARD_REGISTRY_MATCH_H
#define OPYARD_REGISTRY_MATCH_H

#include "registry/registry.h"

/* An op, with its attributes before defaults. */
typedef struct match_query {
  const op_entry *entry;
  const op_def *def; /* may be NULL */
  const attr_set *attrs;
  const char *label; /* the "_kernel" attribute; NULL if that is empty */
  size_t label_length;
} match_query;

match_query match_query_of(const op_entry *entry, const attr_set *attrs);

typedef enum constraint_verdict {
  CONSTRAINT_HOLDS,
  CONSTRAINT_FAILS,
  /* The rest fail the whole lookup, as in TensorFlow. */
  CONSTRAINT_ATTR_MISSING,
  CONSTRAINT_ATTR_WRONG_KIND,
  CONSTRAINT_UNUSABLE,
} constraint_verdict;

constraint_verdict match_constraint(const match_query *query, const kernel_constraint *constraint);
bool match_label(const match_query *query, const kernel_def *kernel);
/* Whether kernels of device type "DEFAULT" can stand in for this one. */
bool match_default_serves(const char *device_type);

/* Finds the best kernel, or NULL if none fits, which is no error. A decomposition fits only if no
 * real kernel does, and all its parts have kernels on that type of device.
 * Errors: TF_INVALID_ARGUMENT for a tie, or a constrained attribute that is missing or of the wrong
 * kind; TF_UNIMPLEMENTED for a constraint that allows nothing. */
TF_Code match_kernel(const match_query *query, const char *device_type, const kernel_def **out,
                     TF_Status *status);
/* The same for a caller that holds the registry's lock. */
TF_Code match_kernel_locked(const match_query *query, const char *device_type,
                            const kernel_def **out, TF_Status *status);

/* The entry of an op that a recipe names, or NULL if the registry has no standard op of that name.
 * The caller holds the registry's lock. */
const op_entry *match_part_locked(opyard_registry *registry, const char *op);

#endif
