/* Model files: checking one against a registry, and running one. Models and reports never change,
 * so threads may share them. Include <opyard/opyard.h>, which states the conventions. */
#ifndef OPYARD_MODEL_H
#define OPYARD_MODEL_H

#include "opyard/query.h"
#include "tensorflow/c/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A GraphDef, MetaGraphDef or SavedModel of up to 2 GB, in binary or text form. */
typedef struct opyard_model opyard_model;

/* `path` is a file or a SavedModel's folder. The file is read whole, so it may change afterwards.
 * `tags`, such as "serve,gpu", choose among a SavedModel's graphs; NULL takes the only one, or else
 * "serve".
 * Errors: TF_NOT_FOUND for the file or the tags; TF_INVALID_ARGUMENT for anything but a model. */
TF_CAPI_EXPORT opyard_model *opyard_model_load(const char *path, const char *tags,
                                               TF_Status *status);
/* The same from a file's contents, which must outlive the model. */
TF_CAPI_EXPORT opyard_model *opyard_model_from_bytes(const void *bytes, size_t length,
                                                     const char *tags, TF_Status *status);
TF_CAPI_EXPORT void opyard_model_delete(opyard_model *model);
/* "GraphDef", "MetaGraphDef" or "SavedModel". */
TF_CAPI_EXPORT const char *opyard_model_format(const opyard_model *model);

/* The model's serialized GraphDef, to import into a TF_Graph. The bytes belong to the model. */
TF_CAPI_EXPORT TF_Buffer opyard_model_graph_def(const opyard_model *model);
/* Makes an import take only the nodes that the returned outputs and operations need, up to any
 * mapped inputs, and drop their colocations. The others may have unknown ops. */
TF_CAPI_EXPORT void opyard_import_options_set_pruning(TF_ImportGraphDefOptions *options,
                                                      bool prunes);

/* A SavedModel's start-up restores its variables and runs its init op. TF_LoadSessionFromSavedModel
 * does it all; these two are for a program that imports the graph with options of its own, but no
 * prefix. For any other kind of model they do nothing.
 *
 * The first adds the nodes that start-up names to the returned operations, so pruning keeps them.
 */
TF_CAPI_EXPORT TF_Code opyard_import_options_keep_startup(TF_ImportGraphDefOptions *options,
                                                          const opyard_model *model,
                                                          TF_Status *status);
/* `session` is one of `graph`. Errors: those of TF_LoadSessionFromSavedModel, and
 * TF_FAILED_PRECONDITION if the model came from bytes and needs the files of its folder. */
TF_CAPI_EXPORT TF_Code opyard_model_run_startup(const opyard_model *model, TF_Graph *graph,
                                                TF_Session *session, TF_Status *status);

/* Hears of a kernel that a session has run. Its strings last for the call. Nodes that were fused
 * come as one, under the first one's name, and with an `op` such as "Conv2D+BiasAdd+Relu". */
typedef void (*opyard_timing_handler)(void *arg, const char *node, const char *op,
                                      const char *device, uint64_t nanoseconds);

/* Times every kernel of the runs that start from now on, which includes waiting for its device.
 * NULL ends that. The handler is called on the thread that ran the kernel. */
TF_CAPI_EXPORT void opyard_session_set_timing_handler(TF_Session *session,
                                                      opyard_timing_handler handler, void *arg);

typedef struct opyard_port {
  size_t struct_size;
  const char *name;
  const char *tensor; /* "node" or "node:1" */
  bool is_output;
} opyard_port;

/* The inputs and then the outputs of a signature, in a list as in opyard/query.h. NULL stands for
 * "serving_default" or, without one, for the placeholders and the nodes that nothing reads.
 * Errors: TF_NOT_FOUND for the signature; TF_UNIMPLEMENTED if it has sparse or ragged tensors;
 * TF_INVALID_ARGUMENT for a broken graph. */
TF_CAPI_EXPORT const opyard_port **opyard_model_ports(const opyard_model *model,
                                                      const char *signature, TF_Status *status);

typedef struct opyard_report opyard_report;

typedef enum opyard_check_flag {
  OPYARD_CHECK_STRICT = 1, /* a warning refuses its nodes too */
} opyard_check_flag;

/* Does what a session does before it runs a model, on CPUs and devices of one type and with soft
 * placement. Then asks of each node that the model needs, in its functions too, whether it can run
 * on that type of device.
 *
 * With a `signature`, those are the nodes between its inputs and its outputs. Without one, they are
 * those of every signature for a SavedModel, and all nodes for a graph. The nodes that restore and
 * initialize a SavedModel are needed too, but may run on the CPU. Any other node is listed only if
 * it would keep the graph from being imported or placed.
 *
 * If delegates serve the registry, the report also has their partitions. Only then does a check
 * decode the model's constants.
 *
 * A refusal is no error. The report may outlive the model and the registry.
 * Errors: TF_INVALID_ARGUMENT for a broken graph, such as one with a cycle or a dangling input;
 * TF_NOT_FOUND for the signature; TF_RESOURCE_EXHAUSTED past 10 million nodes or another limit. */
TF_CAPI_EXPORT opyard_report *opyard_model_check(const opyard_model *model,
                                                 opyard_registry *registry, const char *device_type,
                                                 const char *signature, unsigned flags,
                                                 TF_Status *status);
TF_CAPI_EXPORT void opyard_report_delete(opyard_report *report);

/* The records below belong to their report. Never allocate one, or step from one to the next. */

typedef enum opyard_finding_kind {
  OPYARD_FINDING_UNKNOWN_OP,
  OPYARD_FINDING_NO_KERNEL,
  OPYARD_FINDING_INVALID_NODE, /* its attributes or inputs do not fit its op */
  OPYARD_FINDING_BODY,         /* it calls a function in which some node is refused */
  OPYARD_FINDING_UNKNOWN_ATTR,
  OPYARD_FINDING_PLACEMENT, /* its requested device or its colocation cannot be honoured */
  OPYARD_FINDING_FILE,      /* it reads a checkpoint or an asset that is missing or damaged */
  OPYARD_FINDING_FALLBACK,  /* the type of device has nothing but its fallback for it */
} opyard_finding_kind;

typedef struct opyard_report_node opyard_report_node;

/* One cause, and the nodes that it concerns. */
typedef struct opyard_report_finding {
  size_t struct_size;
  opyard_finding_kind kind;
  bool refuses; /* else it is a warning */
  const char *problem;
  const char *fix; /* may be NULL */
  size_t node_count;
  const opyard_report_node *examples[3]; /* NULL after the last */
  /* How many ops the problem names that no device has; 0 for a problem of another sort. */
  size_t missing_op_count;
} opyard_report_finding;

/* Why a node is on its device. opyard_model_check prefers its one type of device to the CPU. */
typedef enum opyard_reason {
  OPYARD_REASON_PREFERRED,   /* that is the first preference */
  OPYARD_REASON_PASSED_OVER, /* no type that is preferred to it would serve */
  OPYARD_REASON_FALLBACK,    /* no type has more than a fallback for the node */
  OPYARD_REASON_REQUESTED,   /* by the node, or by the one that calls its function */
  OPYARD_REASON_TIED,        /* to another node, by colocation or a resource */
  /* To save a copy: it reads only its input's shape, or has no input and its readers are there. */
  OPYARD_REASON_FOLLOWS,
  OPYARD_REASON_NOWHERE, /* it has no device */
} opyard_reason;

struct opyard_report_node {
  size_t struct_size;
  const char *name;
  const char *op;
  const char *function;                 /* NULL in the graph itself */
  const char *device;                   /* where it is placed; NULL if it can run nowhere */
  const opyard_report_finding *refusal; /* NULL if it can run on the type of device */
  const opyard_report_node *culprit;    /* for OPYARD_FINDING_BODY, the node at the root of it */
  /* The indexes of the nodes whose outputs it reads. These see through calls, branches and loops,
   * which only pass tensors on and have `is_call`. */
  const uint32_t *sources;
  uint32_t source_count;
  bool is_call;
  bool is_pinned; /* it can run on the type of device, but the graph asks for another type */
  opyard_kernel_kind served_by; /* on its `device` */
  opyard_reason reason;
  /* That as a sentence without its full stop, such as "MatMul has no NPU kernel for T=double". */
  const char *explanation;
  /* The first of opyard_report_partitions that has it. NULL if none does, as for a feed, a
   * constant, a call that was inlined, or a node that has been folded away. */
  const struct opyard_partition *partition;
};

/* A device, and how many nodes are on it. For the parts of a graph that can each run as one step,
 * see opyard_report_partitions in <opyard/graph.h>. */
typedef struct opyard_report_partition {
  size_t struct_size;
  const char *device;
  size_t node_count;
} opyard_report_partition;

/* A tensor that moves from one device's memory to another's, once for all its readers there. */
typedef struct opyard_report_copy {
  size_t struct_size;
  uint32_t producer; /* the index of a node */
  int output;
  uint32_t reader; /* the first */
  TF_DataType dtype;
  const char *from;
  const char *to;
} opyard_report_copy;

/* Each counts from index 0, and gives NULL after the last. Nodes come in the file's order, function
 * by function. Findings that refuse come first, and then those with more nodes. */
TF_CAPI_EXPORT const opyard_report_node *opyard_report_node_at(const opyard_report *report,
                                                               size_t index);
TF_CAPI_EXPORT const opyard_report_finding *opyard_report_finding_at(const opyard_report *report,
                                                                     size_t index);
TF_CAPI_EXPORT const opyard_report_partition *opyard_report_partition_at(
    const opyard_report *report, size_t index);
TF_CAPI_EXPORT const opyard_report_copy *opyard_report_copy_at(const opyard_report *report,
                                                               size_t index);

#ifdef __cplusplus
}
#endif

#endif
