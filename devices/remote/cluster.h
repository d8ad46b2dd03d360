/* A context's workers, and its settings for them. */
#ifndef OPYARD_DEVICES_REMOTE_CLUSTER_H
#define OPYARD_DEVICES_REMOTE_CLUSTER_H

#include "devices/remote/worker.h"
#include "runtime/eager/remote.h"

/* What one server definition came to. Never changed once a cluster has it. */
typedef struct roster {
  refcount refs;
  const device_name *own_task; /* a reference; as that definition calls it */
  int count;
  worker *workers[]; /* references, in the order of their names */
} roster;

typedef struct task_target {
  const device_name *tasks;
  intern_refs names;         /* holds that */
  opyard_registry *registry; /* a reference */
  struct task_target *next;
} task_target;

typedef struct cluster {
  remote_cluster base;
  _Atomic(task_target *) targets; /* newest first; none goes before the cluster does */
  pthread_mutex_t changing;       /* held while connecting, and for `timeout_ms` */
  int64_t timeout_ms;
  pthread_mutex_t lock; /* for `members` */
  roster *members;      /* NULL until there is a server definition */
} cluster;

/* The context's, which is made on first need. NULL if memory ran out. */
cluster *cluster_open(TFE_Context *context, TF_Status *status);

static inline cluster *cluster_of(const TFE_Context *context) {
  return (cluster *)context->cluster;
}

/* A new reference, or NULL. `self` may be NULL. */
roster *cluster_members(cluster *self);
void roster_release(roster *self);
bool roster_has(const roster *self, const worker *member);

/* Takes over `members`, which may be NULL, and closes the workers that are not among them. */
void cluster_replace_members(cluster *self, roster *members);

/* What a worker's ops are checked against. */
opyard_registry *cluster_registry(const TFE_Context *context, const worker *member);

/* Appends "The devices are ...", local and remote. */
void cluster_describe_devices(TFE_Context *context, text *out);

/* Whether a whole or partial name leaves room for the task, whatever device it asks for. */
static inline bool cluster_name_allows(const device_name *name, const device_name *task) {
  return device_name_fits(&(device_name){name->job, name->replica, name->task, .id = DEVICE_ANY},
                          task);
}

/* route.c: as in remote_methods. */

TF_Code route_execute(TFE_Op *op, TFE_TensorHandle **retvals, int *num_retvals, bool *out_taken,
                      TF_Status *status);
TF_Code route_copy(TFE_Context *context, TFE_TensorHandle *source, const char **name,
                   TFE_TensorHandle **out, bool *out_taken, TF_Status *status);
void route_delete_work(remote_work *base);

#endif
