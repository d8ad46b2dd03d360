/* Philox, the generator behind every random op.
 *
 * It is a keyed function from a 128-bit counter to a block of four random 32-bit words. So any
 * thread can start anywhere in a stream, and results do not depend on how work is divided. */
#ifndef OPYARD_OPS_RANDOM_PHILOX_H
#define OPYARD_OPS_RANDOM_PHILOX_H

#include <string.h>

#include "core/attr_set.h"

enum { PHILOX_BLOCK_WORDS = 4 };

typedef struct philox {
  uint64_t key;
  __uint128_t counter;
} philox;

/* Fails, and names the package, in a build that lacked Random123's header. */
TF_Code philox_require(const attr_set *attrs, TF_Status *status);

/* Writes the next `blocks` blocks, and moves past them. */
void philox_generate(philox *self, uint32_t *words, int64_t blocks);

static inline philox philox_skipped(philox self, uint64_t blocks) {
  self.counter += blocks;
  return self;
}

/* The stream that a stateless op's seed stands for. */
philox philox_of_seed(uint64_t first, uint64_t second);

/* Takes a stream's words one at a time. Start it as `{.stream = ...}`. */
typedef struct philox_reader {
  philox stream;
  int unread;
  uint32_t block[PHILOX_BLOCK_WORDS];
} philox_reader;

static inline uint32_t philox_read(philox_reader *self) {
  if (self->unread == 0) {
    philox_generate(&self->stream, self->block, 1);
    self->unread = PHILOX_BLOCK_WORDS;
  }
  return self->block[PHILOX_BLOCK_WORDS - self->unread--];
}

/* A double in [0, 1), from the low 52 bits of two words. */
static inline double philox_unit_double(uint32_t high, uint32_t low) {
  return (double)(int64_t)((uint64_t)(high & 0xfffff) << 32 | low) * 0x1p-52;
}

#endif
