/* Passes are what is done to a program once, so that every run is cheaper. A pass changes no
 * result, except by rounding, and never does without a user's kernel. OPYARD_SKIP_PASSES, a list of
 * their names with commas or "all", switches them off.
 *
 * Those that serve every device are here. A type of device registers its own, which run after them.
 */
#ifndef OPYARD_GRAPH_PASSES_PASSES_H
#define OPYARD_GRAPH_PASSES_PASSES_H

#include "graph/passes/compiler.h"

typedef struct graph_pass {
  const char *name;
  TF_Code (*run)(compiler *self);
} graph_pass;

typedef struct device_passes {
  const char *device_type; /* they run only on a graph with a node on such a device */
  const graph_pass *passes;
  size_t count;
  struct device_passes *next;
} device_passes;

/* For registry_add_builtins. The table lives for good, and adding it again does nothing. */
void graph_register_passes(device_passes *table);

/* Runs the passes, and gives the program. */
TF_Code compiler_finish(compiler *self, program **out);

TF_Code pass_decompose(compiler *self);
TF_Code pass_freeze(compiler *self);
TF_Code pass_order(compiler *self);
TF_Code pass_forward(compiler *self);
TF_Code pass_fold(compiler *self);
TF_Code pass_prune(compiler *self);

/* Whether nothing in the run can assign to the variable of this constant handle. */
bool pass_freeze_allows(const compiler *self, const TF_Tensor *handle);
void pass_freeze_forget(compiler *self);

#endif
