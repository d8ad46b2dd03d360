#include "tests/support/heap.h"

#include <limits.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/large_pool.h"
#include "core/pool.h"
#include "core/status.h"

static atomic_long live_blocks, live_bytes, requests, first_refused = LONG_MAX, last_refused;
static atomic_size_t largest;
static _Thread_local bool is_draining;

static bool refuses(void) {
  if (is_draining) return true;
  long number = ++requests;
  return number >= first_refused && number <= last_refused;
}

static void *allocate(void *arg UNUSED, size_t size, size_t alignment) {
  void *block;
  if (refuses() || posix_memalign(&block, alignment, size) != 0) return NULL;
  for (size_t seen = largest; seen < size;) atomic_compare_exchange_weak(&largest, &seen, size);
  live_blocks++;
  live_bytes += (long)malloc_usable_size(block);
  return block;
}

static void *reallocate(void *arg UNUSED, void *block, size_t size) {
  long before = (long)malloc_usable_size(block);
  void *resized = refuses() ? NULL : realloc(block, size);
  if (resized) live_bytes += (long)malloc_usable_size(resized) - before;
  return resized;
}

static void deallocate(void *arg UNUSED, void *block) {
  live_blocks--;
  live_bytes -= (long)malloc_usable_size(block);
  free(block);
}

void test_heap_install(void) {
  opyard_allocator counting = {sizeof counting, NULL, allocate, reallocate, deallocate};
  assert_int_equal(opyard_set_allocator(&counting), TF_OK);
}

/* While the heap refuses, the pools can only give up what they have kept. */
static void empty_the_pools(void) {
  is_draining = true;
  for (size_t size = MEM_ALIGNMENT; size <= POOL_MAX_SIZE; size *= 2)
    for (void *block; (block = pool_take(size));) mem_free(block);
  assert_null(large_pool_take(2 * (size_t)LARGE_POOL_MAX_BYTES));
  is_draining = false;
}

test_heap_usage test_heap_in_use(void) {
  empty_the_pools();
  return (test_heap_usage){live_blocks, live_bytes - (long)large_pool_cached_bytes()};
}

long test_heap_requests(void) { return requests; }

size_t test_heap_take_largest(void) {
  empty_the_pools();
  return atomic_exchange(&largest, 0);
}

void test_heap_fail(long nth, bool lasting) {
  empty_the_pools();
  first_refused = requests + nth;
  last_refused = lasting ? LONG_MAX : first_refused;
}

bool test_heap_heal(void) { return requests >= atomic_exchange(&first_refused, LONG_MAX); }

static long failing; /* the number within its scenario, for messages */

bool test_must_retry(bool failed, const char *file, int line) {
  if (!failed) return false;
  TF_Code code = TF_GetCode(test_status);
  if (!test_heap_heal() || (code != TF_OK && code != TF_RESOURCE_EXHAUSTED)) {
    print_error("allocation %ld was to fail, and a step failed for good with code %d: %s\n",
                failing, code, TF_Message(test_status));
    _fail(file, line);
  }
  status_clear(test_status);
  return true;
}

void test_forgive(TF_Code expected) {
  if (TF_GetCode(test_status) == TF_RESOURCE_EXHAUSTED) return;
  assert_status(test_status, expected, "");
  status_clear(test_status);
}

static long blocks_after(void (*scenario)(void)) {
  status_clear(test_status);
  scenario();
  test_heap_heal();
  status_free_contents(test_status);
  return test_heap_in_use().blocks;
}

long test_fail_each_allocation(void (*scenario)(void), bool keeps_memory) {
  test_heap_heal();
  failing = 0;
  long usual = blocks_after(scenario);
  for (failing = 1;; failing++) {
    for (int lasting = 0; lasting < 2; lasting++) {
      long start = requests;
      test_heap_fail(failing, lasting);
      long leaked = blocks_after(scenario) - usual;
      if (leaked > 0 && !keeps_memory)
        fail_msg("%ld blocks leaked when allocation %ld failed", leaked, failing);
      if (requests - start < failing) return failing - 1;
    }
  }
}

long test_fail_each_allocation_of_op(TFE_Op *(*make)(const void *arg), const void *arg) {
  long usual = 0;
  for (long nth = 0;; nth++) {
    TFE_Op *op = make(arg);
    TFE_Context *ctx = TFE_OpGetContext(op, test_status);
    test_heap_in_use();
    if (nth > 0) test_heap_fail(nth, false);
    TFE_DeleteTensorHandle(test_try(op));
    bool was_refused = test_heap_heal();
    if (!was_refused || TF_GetCode(test_status) != TF_RESOURCE_EXHAUSTED) assert_ok(test_status);
    TFE_ContextClearCaches(ctx);
    long blocks = test_heap_in_use().blocks;
    if (nth == 0) usual = blocks;
    if (blocks > usual + 1) /* the status's message */
      fail_msg("%ld blocks leaked by the time that allocation %ld failed", blocks - usual, nth);
    if (nth > 0 && !was_refused) return nth - 1;
  }
}

void test_scenario_without_memory(void **state) {
  const test_scenario *row = *state;
  long allocations = test_fail_each_allocation(row->run, false);
  print_message("%ld allocations\n", allocations);
  assert_true(allocations > 0);
}
