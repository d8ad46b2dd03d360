/* Transposing a plane in squares that fit vector registers. */
#include "devices/cpu/move/planes.h"

enum { VECTOR_BYTES = 16 };
typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (vector){__VA_ARGS__})
#endif

/* These two alternate the units of `a` and `b`, from their first halves and from their second. */

static ALWAYS_INLINE vector zip_low(vector a, vector b, int64_t unit) {
  if (unit == 1) return SHUFFLE(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  if (unit == 2) return SHUFFLE(a, b, 0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23);
  if (unit == 4) return SHUFFLE(a, b, 0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23);
  return SHUFFLE(a, b, 0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23);
}

static ALWAYS_INLINE vector zip_high(vector a, vector b, int64_t unit) {
  if (unit == 1) return SHUFFLE(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
  if (unit == 2) return SHUFFLE(a, b, 8, 9, 24, 25, 10, 11, 26, 27, 12, 13, 28, 29, 14, 15, 30, 31);
  if (unit == 4) return SHUFFLE(a, b, 8, 9, 10, 11, 24, 25, 26, 27, 12, 13, 14, 15, 28, 29, 30, 31);
  return SHUFFLE(a, b, 8, 9, 10, 11, 12, 13, 14, 15, 24, 25, 26, 27, 28, 29, 30, 31);
}

/* Zipping the first half of a square's rows with the second, log2(side) times, transposes it. */
static ALWAYS_INLINE void transpose_square(char *to, int64_t to_stride, const char *from,
                                           int64_t from_stride, int64_t unit) {
  const int64_t side = VECTOR_BYTES / unit;
  vector rows[VECTOR_BYTES], zipped[VECTOR_BYTES];
#pragma GCC unroll 16
  for (int64_t i = 0; i < side; i++) memcpy(&rows[i], from + i * from_stride, VECTOR_BYTES);
#pragma GCC unroll 4
  for (int round = 0; round < __builtin_ctzll((uint64_t)side); round++) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < side / 2; i++) {
      zipped[2 * i] = zip_low(rows[i], rows[i + side / 2], unit);
      zipped[2 * i + 1] = zip_high(rows[i], rows[i + side / 2], unit);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) rows[i] = zipped[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < side; i++) memcpy(to + i * to_stride, &rows[i], VECTOR_BYTES);
}

/* Takes integers, because the addresses may lie outside the arrays. */
static ALWAYS_INLINE void prefetch_rows(uintptr_t first, int64_t stride, int64_t rows,
                                        int64_t row_bytes) {
  for (int64_t row = 0; row < rows; row++)
    for (int64_t i = 0; i < row_bytes; i += CACHE_LINE)
      __builtin_prefetch((const void *)(first + (uintptr_t)(row * stride + i)), 0, 2);
}

/* The last square of each row and column overlaps the one before it. */
static ALWAYS_INLINE void transpose(char *to, const char *from, const plane *self, int64_t unit) {
  const int64_t side = VECTOR_BYTES / unit;
  strided_dim inner = self->inner, outer = self->outer;
  uintptr_t next_source = (uintptr_t)from + (uintptr_t)(inner.size * inner.from);
  int64_t rows_ahead = self->is_far ? (inner.size * side - 1) / outer.size + 1 : 0;

  /* Rows a large power of two apart would push each other out of the cache while half read. */
  _Alignas(CACHE_LINE) char gathered[PLANE_MAX_BYTES];
  int64_t stride = inner.from;
  if (stride % 1024 == 0 && inner.size > 8) {
    stride = outer.size * unit;
    plane_copy_rows(gathered, from, &(plane){outer, {inner.size, stride, inner.from}, unit, false});
    from = gathered;
  }

  for (int64_t row = 0; row < outer.size; row += side) {
    if (row > outer.size - side) row = outer.size - side;
    char *target = to + row * outer.to;
    if (rows_ahead) {
      /* The processor cannot foresee the next plane's short rows, so each band fetches a share. */
      prefetch_rows((uintptr_t)(target + inner.size * unit), outer.to, side, inner.size * unit);
      prefetch_rows(next_source, inner.from, rows_ahead, outer.size * unit);
      next_source += (uintptr_t)(rows_ahead * inner.from);
    }
    const char *source = from + row * unit;
    for (int64_t column = 0; column < inner.size; column += side) {
      if (UNLIKELY(column > inner.size - side)) column = inner.size - side;
      transpose_square(target + column * unit, outer.to, source + column * stride, stride, unit);
    }
  }
}

bool plane_transpose(char *to, const char *from, const plane *self) {
  int64_t unit = self->unit;
  if (self->inner.size * unit < VECTOR_BYTES || self->outer.size * unit < VECTOR_BYTES)
    return plane_copy_units(to, from, self);
  if (unit == 4)
    transpose(to, from, self, 4);
  else if (unit == 8)
    transpose(to, from, self, 8);
  else if (unit == 2)
    transpose(to, from, self, 2);
  else if (unit == 1)
    transpose(to, from, self, 1);
  else
    return plane_copy_units(to, from, self);
  return true;
}
