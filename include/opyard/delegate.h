/* A delegate is a compiler that runs some parts of a graph in the place of their kernels.
 *
 * When a session, a function or a plan is prepared, opyard asks the delegate about each node. It
 * groups those that are taken into as few partitions as it can, has each compiled into one kernel,
 * and runs the other nodes itself. <opyard/opyard.h> states the conventions. */
#ifndef OPYARD_DELEGATE_H
#define OPYARD_DELEGATE_H

#include "opyard/partition.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Calls of one delegate's functions take turns, and can come from any thread. They may use opyard,
 * but a graph that is prepared inside one is offered to no delegate. */
typedef struct opyard_delegate_def {
  size_t struct_size;      /* sizeof(opyard_delegate_def) */
  const char *name;        /* a letter, and then letters, digits and underscores */
  const char *device_type; /* it is offered the nodes that are placed there; NULL means "CPU" */

  /* Whether it takes a node. It is shown as a partition of its own, which lasts for the call.
   *
   * Calls have been inlined by then, and constants folded. A node with state is never offered, and
   * nor is a branch or a loop, though the nodes of their bodies are. Neither is one that has no
   * kernel: a graph must be able to run without its delegates. A check calls this function too. */
  bool (*takes)(void *arg, const opyard_node *node);

  /* Gives a builder from TF_NewKernelBuilder, which opyard deletes, for an op that has the
   * partition's name, inputs and outputs. Those are called "input_0" and "output_0" and so on. The
   * partition lasts as long as the kernel does.
   *
   * The op's shape function runs those of the nodes, so opyard_kernel_builder_use_shape_function
   * works. opyard_kernel_builder_set_user_data gives the kernel its code, and says when that can be
   * unloaded. A kernel that gives an output another shape than the partition has for it fails.
   *
   * If this sets `status`, or the kernel's create function fails, the nodes run as usual, and the
   * message becomes the partition's `failure`. */
  TF_KernelBuilder *(*compile)(void *arg, const opyard_partition *partition, TF_Status *status);

  void *arg;
  /* May be NULL. Runs exactly once, on any thread: when opyard_delegate_new fails, or when the
   * delegate has been deleted and its last kernel has gone. */
  void (*release)(void *arg);
} opyard_delegate_def;

typedef struct opyard_delegate opyard_delegate;

/* Copies the definition. The delegate serves all that uses `registry`. For NULL that is the default
 * registry and the private ones; a plug-in does this in TF_InitKernel, and never deletes it. Where
 * several delegates take a node, the oldest gets it.
 *
 * Sessions and functions are prepared anew after a delegate comes or goes. A plan keeps what it
 * has. Errors: TF_INVALID_ARGUMENT; TF_ALREADY_EXISTS if another delegate there has the name. */
TF_CAPI_EXPORT opyard_delegate *opyard_delegate_new(opyard_registry *registry,
                                                    const opyard_delegate_def *def,
                                                    TF_Status *status);
/* Waits for a call of its functions that is running on another thread. No other follows. */
TF_CAPI_EXPORT void opyard_delegate_delete(opyard_delegate *delegate);

/* What the delegates were given to compile for the functions, runs and plans that a context or a
 * session now has, with any failures. The list is the caller's to delete. */
TF_CAPI_EXPORT opyard_partitions *opyard_context_delegated(TFE_Context *ctx, TF_Status *status);
TF_CAPI_EXPORT opyard_partitions *opyard_session_delegated(TF_Session *session, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
