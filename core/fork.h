/* The child of a fork has a copy of the library's state, but only one of the threads that were
 * using it. So a fork waits for a moment at which no other thread is in the middle of a change.
 * Holding a lock of lock.h counts as that, and so does the time between the two calls below. */
#ifndef OPYARD_CORE_FORK_H
#define OPYARD_CORE_FORK_H

#include <stdatomic.h>
#include <stdbool.h>

/* A fork goes ahead after this long all the same, since what it waits for may be waiting for it. */
enum { FORK_PATIENCE_SECONDS = 5 };

/* They nest. The outermost fork_defer gives way to a fork that is waiting. */
void fork_defer(void);
void fork_allow(void);

/* For a thread that defers forks over a series of steps, and can stop after any of them. */
extern __attribute__((visibility("hidden"))) atomic_uint fork_is_waiting;

/* 1 in the process that loaded the library, and one more in each child than in its parent. */
extern __attribute__((visibility("hidden"))) unsigned fork_generation;

#endif
