/* Graphs on any registry, and placing a graph or a function that is held in memory: which device
 * gets each node and why, what is copied, and the partitions. That needs no context and no device.
 * <opyard/opyard.h> states the conventions. */
#ifndef OPYARD_GRAPH_H
#define OPYARD_GRAPH_H

#include "opyard/partition.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As TF_NewGraph, but the graph finds its ops in `registry`, which it keeps, and its sessions run
 * on that. A target has no code: its graphs infer no shapes but those that they declare, and
 * TF_NewSession refuses them with TF_FAILED_PRECONDITION. */
TF_CAPI_EXPORT TF_Graph *opyard_graph_new(opyard_registry *registry, TF_Status *status);

/* A member that is zero has its default. */
typedef struct opyard_place_options {
  size_t struct_size; /* sizeof(opyard_place_options) */
  /* The registry or target to ask. NULL is the graph's own or, for a function, the default one. */
  opyard_registry *registry;
  unsigned flags; /* of opyard_check_flag */

  /* Up to 31 types of device, such as "NPU", with the most preferred first. A node goes to the
   * first that has a kernel or a decomposition for it, whatever the kernels' priorities. Failing
   * that it goes to the first whose fallback takes it, and last to the CPU.
   *
   * A "CPU" in the list counts as any other type. Then no node is left to a fallback by preference,
   * and the types after the CPU get only the nodes that it cannot run.
   *
   * Requested devices, colocation and resources come before the order, as in a session with soft
   * placement. So do the two rules of OPYARD_REASON_FOLLOWS. */
  const char *const *device_types;
  int num_device_types;

  /* For a graph: the run, as for TF_SessionRun. Without feeds, every placeholder is fed, in the
   * graph's order. Without fetches and targets, every node runs, and the outputs that nothing reads
   * are fetched. */
  const TF_Output *feeds;
  int num_feeds;
  const TF_Output *fetches;
  int num_fetches;
  const TF_Operation *const *targets;
  int num_targets;

  /* An item for each feed, or for each of a function's arguments. Its shape adds to what is known
   * of that, and its dtype is the tensor's or 0. */
  const TF_ShapeAndTypeList *inputs;

  /* For a function: values for its attributes, in a builder of any name. */
  const TF_AttrBuilder *attrs;
  /* The functions that it calls, directly or not. Others do no harm. */
  const TF_Function *const *functions;
  int num_functions;
} opyard_place_options;

/* opyard_model_check for a run of a graph, on the CPU and any number of types of device. The report
 * lists the nodes that the run needs, in the graph's order, and refuses those that can run on none
 * of the devices. It shares the graph's weights, and may outlive the graph. `options` may be NULL.
 *
 * Errors: TF_INVALID_ARGUMENT for the options, or for a graph with a cycle; TF_OUT_OF_RANGE for the
 * index of a feed or a fetch; TF_RESOURCE_EXHAUSTED. */
TF_CAPI_EXPORT opyard_report *opyard_graph_place(TF_Graph *graph,
                                                 const opyard_place_options *options,
                                                 TF_Status *status);
/* The same for a call of a function, whose arguments are the feeds and whose results are fetched.
 */
TF_CAPI_EXPORT opyard_report *opyard_function_place(const TF_Function *function,
                                                    const opyard_place_options *options,
                                                    TF_Status *status);

/* What the next four give belongs to the report. No delegate's `compile` has been called. */

/* For a graph or a function: partitions that together are the run, in an order in which they can
 * run. Each is on one device, and those that a delegate takes are apart. A branch or a loop is one
 * node of a partition; to divide its functions, place those. Their values have the shapes that the
 * graph declares, unless the run feeds a small tensor that those might rest on.
 *
 * For opyard_model_check: only the partitions that delegates take, each once, for the signatures
 * that were checked and for the functions of their branches and loops. A session passes constants
 * into those functions, so there its partitions can differ.
 *
 * Not to be confused with opyard_report_partition_at, which counts all the nodes of a device. */
TF_CAPI_EXPORT const opyard_partitions *opyard_report_partitions(const opyard_report *report);

/* NULL, or why a run has no partitions in that list: it has a tensor that is fed twice, or both fed
 * and fetched; or it needs a node that can run nowhere, or TensorFlow 1's branches and loops, or a
 * target's or a user's kernel for an op on references. */
TF_CAPI_EXPORT const char *opyard_report_partitions_problem(const opyard_report *report);

/* The two ends of the run, as a partition without nodes: its `inputs` are the feeds and its
 * `outputs` the fetches, under the names that those values have in the partitions. A fetch that no
 * partition makes is a feed, or has a `constant`. NULL for a model, and if there is a problem. */
TF_CAPI_EXPORT const opyard_partition *opyard_report_ends(const opyard_report *report);

/* The functions that the partitions of a graph or a function call, directly or not, for the context
 * or the graph that is to run them. From index 0; NULL after the last. */
TF_CAPI_EXPORT const TF_Function *opyard_report_function_at(const opyard_report *report,
                                                            size_t index);

#ifdef __cplusplus
}
#endif

#endif
