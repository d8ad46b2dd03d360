/* The judge says why nodes of a placed graph cannot run. A check and a run both ask it, so they
 * cannot disagree: one shows its findings as a report, and the other as an error.
 *
 * Nodes whose problems read the same share a finding. */
#ifndef OPYARD_GRAPH_PLACE_JUDGE_H
#define OPYARD_GRAPH_PLACE_JUDGE_H

#include "graph/needs.h"
#include "graph/place/place.h"
#include "opyard/model.h"

/* How much is asked of a node. */
typedef enum node_demand {
  DEMAND_NOTHING, /* it is in a function that no run enters */
  DEMAND_IMPORT,  /* no run needs it, but it must be valid, and its request must be met */
  DEMAND_ANY_DEVICE,
  DEMAND_DEVICE_TYPE,
} node_demand;

/* What a run asks of a node, if it asks `level` of those that it needs. */
static inline node_demand graph_demand_of(const graph_needs *needs, const graph_node *node,
                                          node_demand level) {
  if (needs->nodes[node->id]) return level;
  return needs->scopes[node->scope->index] ? DEMAND_IMPORT : DEMAND_NOTHING;
}

typedef struct graph_finding {
  opyard_report_finding record; /* its nodes are for the judge's caller to count */
  const char *missing_op;       /* if the problem is an op that no device has; else NULL */
  void *attachment;             /* the caller's; NULL at first */
  UT_hash_handle hh;
} graph_finding;

/* The caller sets the first group of members, and zeroes the rest. */
typedef struct graph_judge {
  const graph *graph;
  const placer_options *machine; /* without soft placement, a request that is not met refuses */
  const char *device_type;       /* for DEMAND_DEVICE_TYPE */
  bool is_strict;                /* every finding refuses */
  /* The graph is a list of ops to ask about, in which no node has inputs, and not a model. */
  bool is_sketch;
  /* Hears of each finding about a node, those that refuse it first. */
  void (*hear)(void *owner, const graph_node *node, graph_finding *finding);
  void *owner;
  arena *memory; /* takes the findings; its `failed` stands for any lack of memory */

  graph_finding *findings; /* a table, by problem */
  struct signature_findings *signatures;
  text problem, fix; /* being written */
  arena scratch;
} graph_judge;

void graph_judge_node(graph_judge *self, const graph_node *node, node_demand demand);

/* The finding for `problem` and `fix`, which it empties. NULL if memory ran out. */
graph_finding *graph_judge_finding(graph_judge *self, opyard_finding_kind kind, bool refuses);

/* The findings last as long as `memory`. */
void graph_judge_destroy(graph_judge *self);

/* Judges a graph for a run: all its nodes or, with `only_needed`, those that the run needs.
 * Errors: TF_INVALID_ARGUMENT, or TF_NOT_FOUND if an op is unknown, with every node that cannot run
 * and why. */
TF_Code graph_require_runnable(const graph *of, const placer_options *machine,
                               const graph_needs *needs, bool only_needed, TF_Status *status);

#endif
