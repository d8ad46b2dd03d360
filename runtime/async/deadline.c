#include "runtime/async/deadline.h"

#include "core/clock.h"

THREAD_LOCAL uint64_t deadline_of_this_thread;

uint64_t deadline_after(double milliseconds) {
  const double longest = 1e12; /* 31 years, which cannot overflow */
  return clock_now() + (uint64_t)((milliseconds < longest ? milliseconds : longest) * 1e6);
}

COLD TF_Code deadline_refuse(TF_Status *status) {
  return status_set(status, TF_DEADLINE_EXCEEDED,
                    "the time that timeout_in_ms or operation_timeout_in_ms allows is up");
}
