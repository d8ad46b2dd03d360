/* What the files behind a report share. A check takes a model, a TF_Graph or a function through the
 * same steps as a session does, as far as the judge, and reports what it finds instead of running
 * it. */
#ifndef OPYARD_MODEL_CHECK_H
#define OPYARD_MODEL_CHECK_H

#include "graph/partition/partition.h"
#include "graph/place/judge.h"
#include "model/file.h"
#include "model/machine.h"

struct opyard_report {
  opyard_report_node *nodes;
  opyard_report_finding **findings;
  opyard_report_partition *devices;
  opyard_report_copy *copies;
  size_t node_count, finding_count, device_count, copy_count;
  opyard_partitions partitions;
  const char *partitions_problem;
  partition *ends;
  TF_Function **functions;
  size_t function_count;
  arena memory;
  arena names; /* the graph's */
  intern_refs device_names;
};

#define CHECK_UNLISTED UINT32_MAX

/* A run that an app will do. */
typedef struct check_run {
  graph_ends ends;
  struct check_run *next;
} check_run;

typedef struct check {
  /* These two are NULL for a graph or a function, whose nodes may run on any of the `types`. */
  const opyard_model *model;
  const char *device_type;
  bool is_strict;
  machine_types types;
  graph graph;
  graph_flow flow;
  placer_options machine;
  /* By node. Each use of a function's node has the same record, and the first fills it in. */
  uint8_t *demands;  /* a node_demand */
  uint32_t *records; /* its index in the report, or CHECK_UNLISTED */
  bool *is_first_use;
  uint32_t *groups; /* see graph_ties */
  /* For check_record_of. By a node's place in the file: its record; NULL without `runs`. And by
   * instance: the place of its first node. */
  uint32_t *records_by_place;
  size_t *starts;
  /* Those to list the partitions of. A model has none unless delegates serve the registry. */
  check_run *runs;
  /* If a file that loading reads is missing or damaged: why, and the node that would read it. */
  TF_Status bad_file;
  const graph_node *file_reader;
  opyard_report *report;
  arena scratch;
  TF_Status *status;
} check;

/* check.c. The registry must be pinned from the first of these to the last. */

/* Starts a check that has its status, and is zero from `graph` on. Its graph is then the caller's
 * to fill. End it with check_close, whatever the outcome. */
TF_Code check_begin(check *self, opyard_registry *registry);
/* Infers the graph's shapes, and places it on the `types`. */
TF_Code check_place(check *self);
/* The two for a model and its `device_type`. Also finds the nodes that a report would list. */
TF_Code check_open(check *self, opyard_registry *registry, const char *signature);
/* Once the records are numbered: writes the report, and hands it over. NULL on failure. */
opyard_report *check_finish(check *self);
void check_close(check *self);

TF_Code check_flags(unsigned flags, TF_Status *status);

/* demands.c. These set `demands` and `runs`. */

/* For a model, whose bad files it also finds. `signature` may be NULL. */
TF_Code check_find_demands(check *self, const char *signature);
/* For one run, whose arrays must last. */
TF_Code check_demand_run(check *self, const graph_ends *ends);

/* ends.c: the ends of a run of which nothing more is known, in the check's scratch memory. Nodes
 * come in the order of the file. */

/* Makes every placeholder a feed. */
TF_Code check_feed_placeholders(check *self, graph_ends *ends);
/* Makes fetches of the outputs that nothing reads, and targets of the nodes that nothing else then
 * needs. Only the nodes that are `among`, which is by id, count; NULL is all. */
TF_Code check_fetch_unread(check *self, const bool *among, graph_ends *ends);

static inline bool check_is_outermost(const graph_node *node) {
  return !node->scope->instance && node->signature->role == GRAPH_OP;
}

/* report.c */

/* Sets `records` and `is_first_use`. */
TF_Code check_number_records(check *self);
/* The record of a node that one of the `runs` needs, or of a copy of it. */
opyard_report_node *check_record_of(const check *self, const graph_node *node);
/* Fills in the report's nodes, devices and copies. */
TF_Code check_describe_placement(check *self);

/* findings.c: fills in the findings, and the nodes' refusals. */
TF_Code check_judge(check *self);

/* reasons.c: gives a node's record its reason. An explainer is in the check's scratch memory, and
 * is NULL if that ran out. A later lack of memory is left for that arena and the report's to tell.
 */
typedef struct explainer explainer;
explainer *explainer_new(check *owner);
void explainer_fill(explainer *self, const graph_node *node, opyard_report_node *record);

/* partitions.c: fills in the partitions of the `runs`, and what goes with them. */
TF_Code check_list_partitions(check *self);

#endif
