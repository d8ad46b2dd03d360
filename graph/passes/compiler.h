/* A compiler holds the part of a graph that one program runs, while passes rewrite it.
 *
 * Its graph is flat and placed. The arguments come first, and last a barrier whose inputs are the
 * results. Once the nodes have been put in order, that order is what keeps control dependencies,
 * and passes can ignore those edges. A pass removes nodes, redirects inputs, and gives a node a
 * plan of its own making. */
#ifndef OPYARD_GRAPH_PASSES_COMPILER_H
#define OPYARD_GRAPH_PASSES_COMPILER_H

#include "graph/exec/linker.h"
#include "graph/needs.h"

enum { COMPILER_REMEMBERED_PLANS = 256 };

typedef struct compiler {
  graph graph;
  graph_node *results;
  program *out;                  /* takes plans, call sites and whatever else must last */
  const plan_settings *settings; /* for graph_evaluate_node */
  /* The graph that it is a slice of, and the ends there. NULL for a part of a TensorFlow 1 graph.
   */
  const graph *source;
  const graph_ends *ends;
  rewriter_config config; /* for it, and for the functions that it calls */
  const char *skipped;    /* the names of passes; may be NULL */
  /* The scope of the nodes that a plug-in has made. No other program shares their kernels, which
   * may keep what they have worked out from this one's constants. */
  graph_scope rewritten;
  /* The program is the outermost one of an opyard_plan: see graph/plan/layout.h. */
  bool is_laid_out;
  /* About the functions that its branches, loops and remaining calls reach. */
  bool callees_may_block, callees_write_resources;
  /* The variables that a run may assign to, of those whose handles are constants. */
  struct written_variable *written;
  bool may_write_any_variable;
  struct remembered_plan {
    const graph_signature *signature;
    const plan *plan;
  } remembered_plans[COMPILER_REMEMBERED_PLANS];
  TF_Status *status; /* where every function here reports */
} compiler;

/* Destroy `self` whatever the outcome. */
TF_Code compiler_init(compiler *self, linker *owner, TF_Status *status);
/* The same for one that only looks at a part of `source`. Its program has no linker, and is never
 * finished. */
TF_Code compiler_init_for_report(compiler *self, const graph *source, TF_Status *status);
void compiler_destroy(compiler *self);

/* Building */

TF_Code compiler_add_parameter(compiler *self, TF_DataType dtype, device *home, graph_value **out);
/* Appends a node that has its edges. */
TF_Code compiler_append(compiler *self, graph_node *node);
TF_Code compiler_add_results(compiler *self, graph_value *const *values, size_t count);
/* Gives a control op that has its inputs a call site. */
TF_Code compiler_add_site(compiler *self, graph_node *node, const device_name *request);
/* The same for a GRAPH_PART, whose program is its maker's to set. */
TF_Code compiler_add_part(compiler *self, graph_node *node, control_kind kind);

/* Rewriting */

/* Whether a pass may do without the node's kernel: it is one of opyard's own, and has no state. */
static inline bool compiler_may_replace(const graph_node *node) {
  return !node->is_removed && node->where.kernel && !node->has_site && graph_is_builtin(node) &&
         !graph_is_stateful(node);
}

static inline bool compiler_is_op(const graph_node *node, const char *op) {
  return compiler_may_replace(node) && strcmp(node->signature->op, op) == 0;
}

/* Whether it may change what a resource holds. */
bool graph_writes_resources(const graph_node *node);

/* The value, if the program has it without computing it; else NULL. */
static inline const TF_Tensor *compiler_constant(const graph_value *value) {
  return value->node->is_removed ? value->constant : NULL;
}

/* Creates the node's kernel, unless it has a plan. */
TF_Code compiler_plan(compiler *self, graph_node *node);
/* Takes over `made`, which is NULL if memory ran out, for as long as the program lasts. */
TF_Code compiler_keep_plan(compiler *self, cached_plan *made);
/* Makes the node do nothing. Those of its outputs that have readers must have constants. */
void compiler_remove(graph_node *node);
/* Giving a value's readers another takes one sweep through the nodes in order. The first of these
 * notes it in `stand_ins`, which is by graph_value_id and starts zeroed. The second is called on
 * each node before anything else is done with it. */
void compiler_redirect(graph_value *value, graph_value *stand_in, graph_value **stand_ins);
void compiler_take_stand_ins(graph_node *node, graph_value *const *stand_ins);
/* Gives the node one other input. */
void compiler_set_input(graph_node *node, uint32_t index, graph_value *value);
/* Gives the node other inputs, and no control inputs. */
TF_Code compiler_set_inputs(compiler *self, graph_node *node, graph_value *const *inputs,
                            uint32_t count);
/* Numbers the nodes anew, in the order of `sorted`, which it takes over and which has them all. */
void compiler_reorder(compiler *self, node_list sorted);

#endif
