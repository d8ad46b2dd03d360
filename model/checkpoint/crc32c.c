/* A checksum is a polynomial over GF(2), in which the highest bit stands for 1 and the lowest for
 * x^31. Appending a zero bit to the data multiplies it by x, modulo POLYNOMIAL. */
#include "model/checkpoint/crc32c.h"

#include <pthread.h>
#include <string.h>

#define POLYNOMIAL 0x82f63b78U

enum { WORD = 8 };

static uint32_t tables[WORD][256]; /* by position and value: what a byte of a word contributes */

static uint32_t times_x(uint32_t a) { return a >> 1 ^ (a & 1 ? POLYNOMIAL : 0); }

static void compute_tables(void) {
  for (uint32_t byte = 0; byte < 256; byte++) {
    uint32_t crc = byte;
    for (int position = WORD - 1; position >= 0; position--) {
      for (int bit = 0; bit < 8; bit++) crc = times_x(crc);
      tables[position][byte] = crc;
    }
  }
}

static uint64_t word_at(const uint8_t *at) {
  uint64_t word;
  memcpy(&word, at, WORD);
  return word;
}

uint32_t crc32c_extend_portably(uint32_t crc, const void *bytes, size_t length) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, compute_tables);
  const uint8_t *at = bytes;
  for (crc = ~crc; length >= WORD; at += WORD, length -= WORD) {
    uint64_t word = word_at(at) ^ crc;
    crc = 0;
    for (int i = 0; i < WORD; i++) crc ^= tables[i][word >> 8 * i & 0xff];
  }
  for (; length; length--) crc = crc >> 8 ^ tables[WORD - 1][(crc ^ *at++) & 0xff];
  return ~crc;
}

#ifdef __x86_64__

enum { LANE = 8 << 10 };
#define LANE_SHIFT 0x28461564U /* x to the power of the number of bits in a lane */

static uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; b; b <<= 1, a = times_x(a)) product ^= b >> 31 ? a : 0;
  return product;
}

/* The instruction takes three cycles, and one can start in every cycle. So three lanes of the data
 * are summed side by side, and then joined. */
__attribute__((target("sse4.2"))) static uint32_t extend_with_sse(uint32_t crc, const uint8_t *at,
                                                                  size_t length) {
  uint64_t first = ~crc;
  for (; length >= (size_t)3 * LANE; at += (size_t)2 * LANE, length -= (size_t)3 * LANE) {
    uint64_t second = 0, third = 0;
    for (const uint8_t *end = at + LANE; at < end; at += WORD) {
      first = __builtin_ia32_crc32di(first, word_at(at));
      second = __builtin_ia32_crc32di(second, word_at(at + LANE));
      third = __builtin_ia32_crc32di(third, word_at(at + (size_t)2 * LANE));
    }
    first = multiply(multiply((uint32_t)first, LANE_SHIFT) ^ (uint32_t)second, LANE_SHIFT) ^ third;
  }
  for (; length >= WORD; at += WORD, length -= WORD)
    first = __builtin_ia32_crc32di(first, word_at(at));
  for (; length; length--) first = __builtin_ia32_crc32qi((uint32_t)first, *at++);
  return ~(uint32_t)first;
}

#endif

uint32_t crc32c_extend(uint32_t crc, const void *bytes, size_t length) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) return extend_with_sse(crc, bytes, length);
#endif
  return crc32c_extend_portably(crc, bytes, length);
}
