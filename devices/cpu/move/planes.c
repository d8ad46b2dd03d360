#include "devices/cpu/move/planes.h"

#include "core/tensor.h"

static ALWAYS_INLINE void copy_units(char *to, const char *from, strided_dim inner,
                                     strided_dim outer, int64_t unit) {
  for (int64_t row = 0; row < outer.size; row++) {
    char *target = to + row * outer.to;
    const char *source = from + row * outer.from;
#pragma GCC unroll 4
    for (int64_t i = 0; i < inner.size; i++)
      plane_move(target + i * inner.to, source + i * inner.from, unit);
  }
}

bool plane_copy_units(char *to, const char *from, const plane *self) {
  /* A plane fits the cache, so the order is free, and short loops are slow. */
  bool swaps = self->inner.size < 8 && self->outer.size > self->inner.size;
  strided_dim inner = swaps ? self->outer : self->inner, outer = swaps ? self->inner : self->outer;
  PLANE_FOR_SIZE(self->unit, copy_units, to, from, inner, outer);
  return true;
}

bool plane_copy_strings(char *to, const char *from, const plane *self) {
  strided_dim inner = self->inner, outer = self->outer;
  for (int64_t row = 0; row < outer.size; row++)
    for (int64_t i = 0; i < inner.size; i++)
      if (tensor_copy_elements(to + row * outer.to + i * inner.to,
                               from + row * outer.from + i * inner.from, TF_STRING, 1,
                               NULL) != TF_OK)
        return false;
  return true;
}

bool plane_copy_rows(char *to, const char *from, const plane *self) {
  strided_dim outer = self->outer;
  size_t size = (size_t)(self->inner.size * self->unit);
  for (int64_t row = 0; row < outer.size; row++)
    memcpy(to + row * outer.to, from + row * outer.from, size);
  return true;
}

enum { FILL_WIDTH = 32 };

/* Rows are at least FILL_WIDTH long, which `unit` divides. */
static ALWAYS_INLINE void fill_rows(char *to, const char *from, int64_t row_bytes,
                                    strided_dim outer, int64_t unit) {
  for (int64_t row = 0; row < outer.size; row++) {
    char pattern[FILL_WIDTH], *target = to + row * outer.to;
    for (int64_t i = 0; i < FILL_WIDTH; i += unit)
      memcpy(pattern + i, from + row * outer.from, (size_t)unit);
    for (int64_t i = 0; i < row_bytes - FILL_WIDTH; i += FILL_WIDTH)
      memcpy(target + i, pattern, FILL_WIDTH);
    memcpy(target + row_bytes - FILL_WIDTH, pattern, FILL_WIDTH);
  }
}

bool plane_fill_rows(char *to, const char *from, const plane *self) {
  int64_t row_bytes = self->inner.size * self->unit;
  if (row_bytes < FILL_WIDTH || FILL_WIDTH % self->unit) return plane_copy_units(to, from, self);
  PLANE_FOR_SIZE(self->unit, fill_rows, to, from, row_bytes, self->outer);
  return true;
}
