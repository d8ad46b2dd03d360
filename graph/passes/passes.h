/* Passes are what is done to a program once, so that every run is cheaper. A pass changes no
 * result, except by rounding, and never does without a user's kernel. OPYARD_SKIP_PASSES, a list of
 * their names with commas or "all", switches them off.
 *
 * Those that serve every device are here. A type of device registers its own, for one of two
 * phases:
 *
 *     freeze, fit -> PHASE_MODEL -> delegates
 *                 -> shapes, decompose, order, forward, fold, prune, share -> PHASE_PROGRAM
 */
#ifndef OPYARD_GRAPH_PASSES_PASSES_H
#define OPYARD_GRAPH_PASSES_PASSES_H

#include "graph/passes/compiler.h"

typedef struct graph_pass {
  const char *name;
  TF_Code (*run)(compiler *self); /* NULL for a name that another pass asks compiler_skips about */
} graph_pass;

typedef enum pass_phase {
  /* The graph has the model's own ops. A pass may put other ops in their place, and must keep the
   * control edges. It will want to start with compiler_simplify. */
  PHASE_MODEL,
  /* The nodes are in their final order. A pass may give one a plan of its own making. */
  PHASE_PROGRAM,
} pass_phase;

typedef struct device_passes {
  const char *device_type; /* unless NULL, they run only on a graph with a node on such a device */
  pass_phase phase;
  const graph_pass *passes;
  size_t count;
  struct device_passes *next;
} device_passes;

/* For registry_add_builtins. The table lives for good, and adding it again does nothing. */
void graph_register_passes(device_passes *table);

/* Runs the passes, and gives the program. */
TF_Code compiler_finish(compiler *self, program **out);

bool compiler_skips(const compiler *self, const char *pass);
bool compiler_uses_device_type(const compiler *self, const char *type);

/* For PHASE_MODEL. Infers shapes, forwards and folds if it may, and prunes. Then it makes control
 * edges of whatever order the nodes must keep, so that they can be sorted in any way. */
TF_Code compiler_simplify(compiler *self, bool forwards, bool folds);

typedef bool (*node_test)(const compiler *self, const graph_node *node);

/* Puts parts in the place of some nodes: those of their own kernels, or else those that `by`
 * writes, if they all have built-in kernels on the node's device. */
TF_Code compiler_decompose(compiler *self, node_test is_wanted, const kernel_code *by);

/* Makes a read and a GatherV2 of each ResourceGather whose variable will be a constant. Only then
 * is the shape of an embedding certain, and with it those of all that follows. In a report, it is
 * each one that a run would do this to if the variable had a value. */
TF_Code compiler_split_gathers(compiler *self);

TF_Code pass_decompose(compiler *self);
TF_Code pass_delegate(compiler *self);
TF_Code pass_freeze(compiler *self);
TF_Code pass_order(compiler *self);
TF_Code pass_order_by_edges(compiler *self);
TF_Code pass_forward(compiler *self);
TF_Code pass_fold(compiler *self);
TF_Code pass_prune(compiler *self);

/* Whether nothing in the run can assign to the variable of this constant handle. */
bool pass_freeze_allows(const compiler *self, const TF_Tensor *handle);
void pass_freeze_forget(compiler *self);

#endif
