/* Sleeping until another thread changes a word. Unlike a condition variable of pthreads, a futex
 * keeps no record of its sleepers that a fork could leave wrong, and is no cancellation point. */
#ifndef OPYARD_CORE_FUTEX_H
#define OPYARD_CORE_FUTEX_H

#include <errno.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"

/* Sleeps unless `word` differs from `value`, and may wake for no reason. False once `deadline` has
 * passed, which is a time of clock_now, or 0 for none. */
static inline bool futex_wait(atomic_uint *word, unsigned value, uint64_t deadline) {
  struct timespec until = {(time_t)(deadline / NS_PER_SECOND), (long)(deadline % NS_PER_SECOND)};
  return syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline ? &until : NULL, NULL,
                 FUTEX_BITSET_MATCH_ANY) == 0 ||
         errno != ETIMEDOUT;
}

static inline void futex_wake(atomic_uint *word, int most_sleepers) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, most_sleepers);
}

#endif
