/* A backlog is the tasks that a context has left on executors, those that its threads no longer use
 * among them. Once the context is being deleted, nothing else can bring a collective the members
 * that it lacks. So a member that waits gives up when the backlog is stuck.
 *
 * A backlog is known by the address of its owner. It does not keep an executor alive. */
#ifndef OPYARD_RUNTIME_ASYNC_BACKLOG_H
#define OPYARD_RUNTIME_ASYNC_BACKLOG_H

#include "runtime/async/executor.h"

/* Adds the tasks that `queue`, which may be NULL, has by now. If memory runs out they are left out,
 * and the backlog may seem stuck too soon. */
void backlog_add(const void *owner, executor *queue);

/* Whether each of its executors has done those tasks or is waiting, all at one moment. No lock that
 * an activity_wait takes may be held. */
bool backlog_is_stuck(const void *owner);

/* For an owner or an executor that is about to be freed. */
void backlog_forget(const void *owner_or_queue);

#endif
