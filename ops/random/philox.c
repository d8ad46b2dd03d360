#include "ops/random/philox.h"

#include "ops/library.h"

#if __has_include(<Random123/philox.h>)
#define R123_USE_SSE 0
#define R123_ASSERT(condition)
#include <Random123/philox.h>

TF_Code philox_require(const attr_set *attrs UNUSED, TF_Status *status UNUSED) { return TF_OK; }

void philox_generate(philox *self, uint32_t *words, int64_t blocks) {
  philox4x32_key_t key = {{(uint32_t)self->key, (uint32_t)(self->key >> 32)}};
  __uint128_t counter = self->counter;
  for (int64_t i = 0; i < blocks; i++, counter++) {
    philox4x32_ctr_t block = {{(uint32_t)counter, (uint32_t)(counter >> 32),
                               (uint32_t)(counter >> 64), (uint32_t)(counter >> 96)}};
    block = philox4x32(block, key);
    for (int k = 0; k < PHILOX_BLOCK_WORDS; k++) words[i * PHILOX_BLOCK_WORDS + k] = block.v[k];
  }
  self->counter = counter;
}
#else
TF_Code philox_require(const attr_set *attrs UNUSED, TF_Status *status) {
  return optional_library_not_built("librandom123-dev", status);
}

/* No kernel runs once philox_require has failed. */
void philox_generate(philox *self UNUSED, uint32_t *words UNUSED, int64_t blocks UNUSED) {}
#endif

/* The seed is scrambled once, under a key that TensorFlow has fixed, so that seeds which are close
 * to each other give unrelated streams. */
philox philox_of_seed(uint64_t first, uint64_t second) {
  philox scrambler = {0x02461e293ec8f720, (__uint128_t)second << 64 | first};
  uint32_t words[PHILOX_BLOCK_WORDS] = {0};
  philox_generate(&scrambler, words, 1);
  return (philox){(uint64_t)words[1] << 32 | words[0],
                  (__uint128_t)((uint64_t)words[3] << 32 | words[2]) << 64};
}
