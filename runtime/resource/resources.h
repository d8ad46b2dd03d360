/* What the kernels of one context share: its variables, and the rendezvous of its collectives.
 * Plans and variables count references to it, so either can outlive the context. */
#ifndef OPYARD_RUNTIME_RESOURCE_RESOURCES_H
#define OPYARD_RUNTIME_RESOURCE_RESOURCES_H

#include "core/lock.h"
#include "core/refcount.h"

typedef enum resources_phase {
  RESOURCES_OPEN,
  RESOURCES_CLOSING, /* the context is being deleted: only collectives on executors go on */
  RESOURCES_CLOSED,  /* its backlog has got stuck: no collective may start or go on waiting */
} resources_phase;

typedef struct resources {
  refcount refs;
  int64_t timeout_ms; /* operation_timeout_in_ms; none unless positive */
  pthread_mutex_t lock;
  resources_phase phase;
  bool persistence_ended; /* set after resources_close, once no queued op can name a variable */
  _Atomic int device_count;
  struct variable *variables;
  struct rendezvous *rendezvous; /* a list */
  condition rendezvous_changed;
} resources;

/* NULL if memory ran out. */
resources *resources_new(int device_count, int64_t timeout_ms);

/* These accept NULL. */
resources *resources_retain(resources *self);
void resources_release(resources *self);

/* For a context that is being deleted. From now on, a collective is cancelled unless the backlog
 * of `self` can complete it: see runtime/async/backlog.h. */
void resources_close(resources *self);

#endif
