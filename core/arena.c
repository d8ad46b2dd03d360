#include "core/arena.h"

#include <stdint.h>
#include <string.h>

#include "core/large_pool.h"
#include "core/mem.h"

enum { GRAIN = 8, FIRST_CHUNK = 256, LEAST_POOLED = 32 << 10, LARGEST_CHUNK = 1 << 20 };

typedef struct arena_chunk {
  struct arena_chunk *next;
  bool is_pooled; /* it is of the large pool */
  uint64_t bytes[];
} arena_chunk;

static void *fail(arena *self) {
  self->failed = true;
  return NULL;
}

static void *add_chunk(arena *self, size_t size) {
  if (self->limit && (size > self->limit || self->total > self->limit - size)) return fail(self);
  /* The pool saves page faults. It would keep a huge block, which seldom has a second use. */
  bool is_pooled = size >= LEAST_POOLED && size <= LARGEST_CHUNK;
  arena_chunk *chunk = (is_pooled ? large_pool_take : mem_alloc)(sizeof *chunk + size);
  if (!chunk) return fail(self);
  chunk->is_pooled = is_pooled;
  chunk->next = self->chunks;
  self->chunks = chunk;
  self->total += size;
  return chunk->bytes;
}

void *arena_alloc(arena *self, size_t size) {
  if (size > PTRDIFF_MAX - GRAIN) return fail(self);
  size = size ? (size + GRAIN - 1) / GRAIN * GRAIN : GRAIN;
  if (size > self->left) {
    size_t chunk_size = self->total < FIRST_CHUNK ? FIRST_CHUNK : self->total;
    if (chunk_size > LARGEST_CHUNK) chunk_size = LARGEST_CHUNK;
    /* A large block gets a chunk to itself, so that the current one is not abandoned. */
    if (size > chunk_size / 2) return add_chunk(self, size);
    char *bytes = add_chunk(self, chunk_size);
    if (!bytes) return NULL;
    self->next = bytes;
    self->left = chunk_size;
  }
  void *block = self->next;
  self->next += size;
  self->left -= size;
  return block;
}

void *arena_zeroed(arena *self, size_t count, size_t size) {
  size_t total;
  if (__builtin_mul_overflow(count, size, &total)) return fail(self);
  void *block = arena_alloc(self, total);
  return block ? memset(block, 0, total) : NULL;
}

char *arena_string(arena *self, const char *bytes, size_t length) {
  char *copy = arena_alloc(self, length + 1);
  if (!copy) return NULL;
  if (length) memcpy(copy, bytes, length);
  copy[length] = '\0';
  return copy;
}

void arena_rewind(arena *self, const arena *earlier) {
  for (arena_chunk *chunk = self->chunks, *next; chunk != earlier->chunks; chunk = next) {
    next = chunk->next;
    (chunk->is_pooled ? large_pool_give : mem_free)(chunk);
  }
  *self = *earlier;
}

void arena_destroy(arena *self) { arena_rewind(self, &(arena){0}); }
