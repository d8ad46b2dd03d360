/* The process's trace: whether it is on, and its file, in the Trace Event Format. */
#ifndef OPYARD_CORE_TRACE_H
#define OPYARD_CORE_TRACE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/compiler.h"

extern __attribute__((visibility("hidden"))) atomic_bool trace_on;

static inline bool trace_is_on(void) {
  return UNLIKELY(atomic_load_explicit(&trace_on, memory_order_relaxed));
}

/* The hottest paths test a word of flags anyway. A watcher keeps TRACE_FLAG in such a word equal to
 * trace_is_on(), so that they need no test of their own. */
enum { TRACE_FLAG = 1 << 7 };

typedef struct trace_watcher {
  struct trace_watcher *prev, *next;
  _Atomic unsigned *flags; /* NULL unless it is watching */
} trace_watcher;

/* The first call of all also starts the trace that OPYARD_TRACE asks for. */
void trace_watch(trace_watcher *self, _Atomic unsigned *flags);
void trace_unwatch(trace_watcher *self);

typedef struct trace_detail {
  const char *key;
  const char *value; /* any bytes; NULL leaves the detail out */
} trace_detail;

/* Records that this thread was busy between two readings of the clock. Long strings are cut short.
 */
void trace_span(const char *category, const char *name, uint64_t start, uint64_t end,
                const trace_detail *details, size_t detail_count);

#endif
