/* A host allocator for tests: it counts what the library holds, and refuses when told to. */
#ifndef OPYARD_TESTS_SUPPORT_HEAP_H
#define OPYARD_TESTS_SUPPORT_HEAP_H

#include <stdbool.h>

#include "tests/support/testing.h"

/* Call it first in main. It serves every thread. */
void test_heap_install(void);

typedef struct test_heap_usage {
  long blocks, bytes;
} test_heap_usage;

/* What the library holds, once the shared free lists and this thread's have been emptied. */
test_heap_usage test_heap_in_use(void);

/* The number of allocations that were asked for so far. */
long test_heap_requests(void);
/* The size of the largest new block since the last call. */
size_t test_heap_take_largest(void);

/* Refuses allocation number `nth` from now, counting from 1, and with `lasting` all that follow. */
void test_heap_fail(long nth, bool lasting);
/* Stops refusing. Returns whether anything was refused since test_heap_fail. */
bool test_heap_heal(void);

/* Runs `scenario` with each of its allocations failing: first alone, then with all that follow.
 * Every run must leave the heap as an undisturbed one does, unless `keeps_memory`.
 * Returns the number of allocations. */
long test_fail_each_allocation(void (*scenario)(void), bool keeps_memory);

/* The same for building the kernel of the op that `make` gives, and running it once. */
long test_fail_each_allocation_of_op(TFE_Op *(*make)(const void *arg), const void *arg);

/* For test_run_rows: fails each allocation of a row whose scenario keeps no memory. */
typedef struct test_scenario {
  const char *name;
  void (*run)(void);
} test_scenario;

void test_scenario_without_memory(void **state);

/* A step of a scenario. If it leaves an error in test_status, that must be TF_RESOURCE_EXHAUSTED
 * after a refusal. The heap then heals, and the same step must succeed. */
#define RETRY(...)  \
  do (__VA_ARGS__); \
  while (test_must_retry(TF_GetCode(test_status) != TF_OK, __FILE__, __LINE__))
/* The same for a step that gives NULL or false on failure, and may have no status. */
#define RETRY_IF_NULL(...) while (test_must_retry(!(__VA_ARGS__), __FILE__, __LINE__))

/* Ends a step that is meant to give `expected`: clears that from test_status. */
void test_forgive(TF_Code expected);

bool test_must_retry(bool failed, const char *file, int line);

#endif
