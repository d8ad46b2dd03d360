#include "core/pool.h"

#include <stdatomic.h>

#include "core/lock.h"
#include "core/thread.h"

/* Bins start without room, and get it once the thread has arranged to empty them. */
THREAD_LOCAL pool_bin pool_bins[POOL_BINS];
static THREAD_LOCAL thread_hook exit_hook;

static void empty_bins(thread_hook *hook) {
  for (int bin = 0; bin < POOL_BINS; bin++) {
    for (pool_block *block = pool_bins[bin].head, *next; block; block = next) {
      next = block->next;
      mem_free(block);
    }
    pool_bins[bin] = (pool_bin){0};
  }
  hook->run = NULL;
}

static bool bins_are_open(void) {
  if (exit_hook.run) return true;
  /* A recycled block would hide a use after free from AddressSanitizer. */
  if (OPYARD_ADDRESS_SANITIZER || !thread_at_exit(&exit_hook)) return false;
  exit_hook.run = empty_bins;
  for (int bin = 0; bin < POOL_BINS; bin++) pool_bins[bin].room = POOL_BIN_DEPTH;
  return true;
}

/* Blocks go to and from the depot half a bin at a time, so a thread is seldom at either end. */
enum { BATCH_BLOCKS = POOL_BIN_DEPTH / 2, DEPOT_BYTES_PER_BIN = 256 << 10 };

typedef struct batch {
  pool_block first;
  struct batch *next;
} batch;

static pthread_mutex_t depot_lock = PTHREAD_MUTEX_INITIALIZER;
static batch *depot[POOL_BINS];
static _Atomic size_t depot_counts[POOL_BINS]; /* changed under the lock, and a hint without it */

static size_t block_size(int bin) { return (size_t)MEM_ALIGNMENT << bin; }

void *pool_take_when_empty(int bin) {
  if (depot_counts[bin] == 0 || !bins_are_open()) return mem_aligned(block_size(bin));
  mutex_lock(&depot_lock);
  batch *taken = depot[bin];
  if (taken) {
    depot[bin] = taken->next;
    depot_counts[bin]--;
  }
  mutex_unlock(&depot_lock);
  if (!taken) return mem_aligned(block_size(bin));
  pool_bins[bin] = (pool_bin){taken->first.next, POOL_BIN_DEPTH - (BATCH_BLOCKS - 1)};
  return taken;
}

static void deposit_half(int bin) {
  batch *given = (batch *)pool_bins[bin].head;
  pool_block *last = &given->first;
  for (int i = 1; i < BATCH_BLOCKS; i++) last = last->next;
  pool_bins[bin] = (pool_bin){last->next, BATCH_BLOCKS};
  last->next = NULL;
  mutex_lock(&depot_lock);
  given->next = depot[bin];
  depot[bin] = given;
  depot_counts[bin]++;
  mutex_unlock(&depot_lock);
}

void pool_give_without_room(void *block, int bin) {
  if (bins_are_open() && pool_bins[bin].room == 0 &&
      depot_counts[bin] * BATCH_BLOCKS * block_size(bin) < DEPOT_BYTES_PER_BIN)
    deposit_half(bin);
  if (pool_bins[bin].room > 0)
    pool_give(block, block_size(bin));
  else
    mem_free(block);
}
