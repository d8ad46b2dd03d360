/* The child of a fork has a copy of the library's state, but only one of the threads that were
 * using it. So a fork waits for a moment at which no other thread is in the middle of a change.
 *
 * It waits in two stages. First the jobs that are running end, and no new one begins, while all
 * other work goes on. Then it stops every thread at its next lock, which is a matter of
 * microseconds as a rule. */
#ifndef OPYARD_CORE_FORK_H
#define OPYARD_CORE_FORK_H

#include <stdbool.h>

/* A fork goes ahead after this long all the same, since a thread that it waits for may itself be
 * waiting for the thread that forks. */
enum { FORK_PATIENCE_SECONDS = 5 };

/* No fork happens between these two, which nest. The locks of lock.h call them. */
void fork_defer(void);
void fork_allow(void);

/* The same for a job: work that is long, or needs other threads, such as an async op. */
void fork_begin_job(void);
void fork_end_job(void);

/* Whether a thread should end its job and begin a new one, to let a fork happen in between. */
bool fork_awaits_jobs(void);

/* Adds 1 or -1 to the jobs that wait for another job. While any does, new jobs may begin. */
void fork_count_blocked_job(int change);

/* Has a fork do its waiting before it runs the handlers that the host has registered so far. */
void fork_install_handlers(void);

/* 1 in the process that loaded the library, and higher in each child than in its parent. */
extern __attribute__((visibility("hidden"))) unsigned fork_generation;

#endif
