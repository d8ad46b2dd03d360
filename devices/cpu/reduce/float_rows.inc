/* The loops of float_rows.c, for one width of vector and at most MOST_ROWS. See simd_levels.inc.
 *
 * A row's last vector ends with the row, and so may overlap the one before it. It is read first and
 * written last, since the output may be the input. */
#include "devices/cpu/map/elementary.inc"

/* The sum of the lanes, or else the largest. */
VECTOR_INLINE float VECTORED(across)(VECTOR x, bool adds) {
  typedef SIMD_NAME(vector, float, 16) quarter;
  union {
    VECTOR whole;
    quarter parts[VECTOR_BYTES / 16];
  } all = {x};
  quarter four = all.parts[0];
  UNROLLED for (int i = 1; i < VECTOR_BYTES / 16; i++) {
    four = adds ? four + all.parts[i] : SIMD_NAME(at_least, float, 16)(four, all.parts[i]);
  }
  if (adds) return (four[0] + four[2]) + (four[1] + four[3]);
  float even = four[0] > four[2] ? four[0] : four[2], odd = four[1] > four[3] ? four[1] : four[3];
  return even > odd ? even : odd;
}

/* The lanes of the last vector that no other has. */
VECTOR_INLINE LANE_BITS VECTORED(own_lanes)(int64_t length) {
  static const float numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return AT(numbers) >= (float)(-length & (LANES - 1));
}

/* Undefined if the row has a NaN. */
VECTOR_INLINE float VECTORED(largest)(const float *row, int64_t length) {
  VECTOR even = AT(row + length - LANES), odd = even;
  int64_t i = 0;
  for (; i + 2 * LANES <= length; i += 2 * LANES) {
    even = AT_LEAST(even, AT(row + i));
    odd = AT_LEAST(odd, AT(row + i + LANES));
  }
  if (i + LANES <= length) even = AT_LEAST(even, AT(row + i));
  return VECTORED(across)(AT_LEAST(even, odd), false);
}

static VECTOR_TARGET void VECTORED(softmax)(float_rows rows, const layer_norm *unused) {
  (void)unused;
  const int64_t length = rows.length, last = length - LANES;
  const uintptr_t ahead = (uintptr_t)(rows.count * length) * sizeof(float);
  const LANE_BITS own = VECTORED(own_lanes)(length);
  float largest[MOST_ROWS], factors[MOST_ROWS];
  for (int64_t r = 0; r < rows.count; r++)
    largest[r] = VECTORED(largest)(rows.input + r * length, length);
  for (int64_t r = 0; r < rows.count; r++) {
    const float *from = rows.input + r * length;
    float *to = rows.output + r * length;
    VECTOR shift = REPEATED(largest[r]), end = VECTORED(exp_of_small)(AT(from + last) - shift);
    VECTOR total = (VECTOR)((LANE_BITS)end & own);
    for (int64_t i = 0; i < last;) {
      VECTOR block = {0};
      for (int64_t stop = loop_min(i + BLOCK_VECTORS * LANES, last); i < stop; i += LANES) {
        loop_fetch_ahead(from + i, ahead);
        block += AT(to + i) = VECTORED(exp_of_small)(AT(from + i) - shift);
      }
      total += block;
    }
    AT(to + last) = end;
    factors[r] = 1 / VECTORED(across)(total, true);
  }
  for (int64_t r = 0; r < rows.count; r++) {
    float *row = rows.output + r * length;
    VECTOR end = AT(row + last) * factors[r];
    for (int64_t i = 0; i < last; i += LANES) AT(row + i) *= factors[r];
    AT(row + last) = end;
  }
}

/* The mean of the distances from `center`, or of their squares. */
VECTOR_INLINE float VECTORED(mean)(const float *row, int64_t length, float center, bool squares) {
  const int64_t last = length - LANES;
  VECTOR total = (VECTOR)((LANE_BITS)(AT(row + last) - center) & VECTORED(own_lanes)(length));
  if (squares) total *= total;
  int64_t i = 0;
  while (i + LANES < last) {
    VECTOR even = {0}, odd = {0};
    for (int64_t stop = loop_min(i + BLOCK_VECTORS * LANES, last - LANES); i < stop;
         i += 2 * LANES) {
      VECTOR x = AT(row + i) - center, y = AT(row + i + LANES) - center;
      even += squares ? x * x : x;
      odd += squares ? y * y : y;
    }
    total += even + odd;
  }
  if (i < last) {
    VECTOR x = AT(row + i) - center;
    total += squares ? x * x : x;
  }
  return VECTORED(across)(total, true) / (float)length;
}

static VECTOR_TARGET void VECTORED(normalize)(float_rows rows, const layer_norm *how) {
  const int64_t length = rows.length, last = length - LANES;
  const float *scales = how->scales, *offsets = how->offsets;
  float means[MOST_ROWS], factors[MOST_ROWS];
  for (int64_t r = 0; r < rows.count; r++)
    means[r] = how->centers ? VECTORED(mean)(rows.input + r * length, length, 0, false) : 0;
  for (int64_t r = 0; r < rows.count; r++)
    factors[r] =
        1 / sqrtf(VECTORED(mean)(rows.input + r * length, length, means[r], true) + how->epsilon);
  for (int64_t r = 0; r < rows.count; r++) {
    const float *from = rows.input + r * length, mean = means[r], factor = factors[r];
    float *to = rows.output + r * length;
    VECTOR end = (AT(from + last) - mean) * factor * AT(scales + last) + AT(offsets + last);
    for (int64_t i = 0; i < last; i += LANES)
      AT(to + i) = (AT(from + i) - mean) * factor * AT(scales + i) + AT(offsets + i);
    AT(to + last) = end;
  }
}
