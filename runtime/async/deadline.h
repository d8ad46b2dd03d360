/* A deadline is the time, by clock_now, at which a run gives up; 0 stands for none.
 *
 * A thread carries the deadline of the run that it works for. So it reaches whatever the run's
 * kernels start or wait for, such as a loop or a collective. */
#ifndef OPYARD_RUNTIME_ASYNC_DEADLINE_H
#define OPYARD_RUNTIME_ASYNC_DEADLINE_H

#include "core/clock.h"
#include "core/status.h"

extern THREAD_LOCAL uint64_t deadline_of_this_thread;

/* `milliseconds` is positive. */
uint64_t deadline_after(double milliseconds);

/* For work that starts now: the thread's deadline, or else one after `timeout_ms` if that is
 * positive. */
static inline uint64_t deadline_inherit(int64_t timeout_ms) {
  if (deadline_of_this_thread) return deadline_of_this_thread;
  return UNLIKELY(timeout_ms > 0) ? deadline_after((double)timeout_ms) : 0;
}

static inline bool deadline_has_passed(uint64_t deadline) {
  return UNLIKELY(deadline) && clock_now() >= deadline;
}

/* Sets and returns TF_DEADLINE_EXCEEDED. */
TF_Code deadline_refuse(TF_Status *status);

#endif
