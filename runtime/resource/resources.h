/* What the kernels of one context share: its variables, and the rendezvous of its collectives.
 * Plans and variables count references to it, so either can outlive the context. */
#ifndef OPYARD_RUNTIME_RESOURCE_RESOURCES_H
#define OPYARD_RUNTIME_RESOURCE_RESOURCES_H

#include <pthread.h>

#include "core/refcount.h"

typedef struct resources {
  refcount refs;
  pthread_mutex_t lock;
  bool closed;            /* no collective may start or go on waiting */
  bool persistence_ended; /* set after `closed`, once no queued op can name a variable */
  _Atomic int device_count;
  struct variable *variables;
  struct rendezvous *rendezvous; /* a list */
  pthread_cond_t rendezvous_changed;
} resources;

/* NULL if memory ran out. */
resources *resources_new(int device_count);

/* These accept NULL. */
resources *resources_retain(resources *self);
void resources_release(resources *self);

/* For a context that is being deleted: cancels the collectives that wait or start from now on. */
void resources_close(resources *self);

#endif
