/* The loops of combine.c for the type NUMBER. NAME gives each function a name for that type. */

typedef NUMBER NAME(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
enum { NAME(lanes) = VECTOR_BYTES / sizeof(NUMBER), NAME(strip) = NAME(lanes) * STRIP_VECTORS };

/* Sets `out` to the sums of terms `begin` to `end - 1`, in so many vectors from `column` on. */
static ALWAYS_INLINE void NAME(sum_strip)(const combination *self, int64_t begin, int64_t end,
                                          int64_t column, int vectors, NUMBER *out) {
  const NUMBER *matrix = (const NUMBER *)self->matrix + column,
               *weights = self->weights ? tensor_data(self->weights) : NULL;
  NAME(vector) sums[STRIP_VECTORS];
#pragma GCC unroll 8
  for (int i = 0; i < vectors; i++) sums[i] = (NAME(vector)){0};
  for (int64_t term = begin; term < end; term++) {
    const NAME(vector) *row = (const NAME(vector) *)(matrix + self->picks[term] * self->width);
    NUMBER weight = weights ? weights[term] : 1;
#pragma GCC unroll 8
    for (int i = 0; i < vectors; i++) sums[i] += weight * row[i];
  }
#pragma GCC unroll 8
  for (int i = 0; i < vectors; i++) ((NAME(vector) *)out)[i] = sums[i];
}

/* The same for `count` columns. For many terms, that is at most one strip. */
static void NAME(sum_columns)(const combination *self, int64_t begin, int64_t end, int64_t column,
                              int64_t count, NUMBER *out) {
  if (end - begin > MOST_IN_ORDER) {
    NUMBER second[NAME(strip)];
    int64_t middle = begin + (end - begin) / 2;
    NAME(sum_columns)(self, begin, middle, column, count, out);
    NAME(sum_columns)(self, middle, end, column, count, second);
    for (int64_t i = 0; i < count; i++) out[i] += second[i];
    return;
  }
  int64_t at = 0;
  for (; count - at >= NAME(strip); at += NAME(strip))
    NAME(sum_strip)(self, begin, end, column + at, STRIP_VECTORS, out + at);
  for (; count - at >= NAME(strip) / 2; at += NAME(strip) / 2)
    NAME(sum_strip)(self, begin, end, column + at, STRIP_VECTORS / 2, out + at);
  for (; count - at >= NAME(lanes); at += NAME(lanes))
    NAME(sum_strip)(self, begin, end, column + at, 1, out + at);
  const NUMBER *matrix = self->matrix, *weights = self->weights ? tensor_data(self->weights) : NULL;
  for (; at < count; at++) {
    NUMBER sum = 0;
    for (int64_t term = begin; term < end; term++)
      sum += (weights ? weights[term] : 1) * matrix[self->picks[term] * self->width + column + at];
    out[at] = sum;
  }
}

static void NAME(combine)(const combination *self, int64_t row, double divisor) {
  int64_t begin = self->starts[row], end = self->starts[row + 1], width = self->width;
  int64_t step = end - begin > MOST_IN_ORDER ? NAME(strip) : width, at;
  NUMBER *out = (NUMBER *)tensor_data(self->output) + row * width;
  for (at = 0; at < width; at += step)
    NAME(sum_columns)(self, begin, end, at, width - at < step ? width - at : step, out + at);
  if (divisor == 1) return;
  for (at = 0; width - at >= NAME(lanes); at += NAME(lanes))
    *(NAME(vector) *)(out + at) /= (NUMBER)divisor;
  for (; at < width; at++) out[at] /= (NUMBER)divisor;
}

#undef NUMBER
#undef NAME
