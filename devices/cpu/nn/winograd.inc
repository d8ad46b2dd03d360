/* The transforms of winograd.c, for one width of vector. See simd_levels.inc. Each is done down the
 * columns of a square, and then along its rows. */
#include "devices/cpu/vector.inc"

VECTOR_INLINE void VECTORED(spread_inputs)(const VECTOR *x, VECTOR *out) {
  out[0] = x[0] - x[2];
  out[1] = x[1] + x[2];
  out[2] = x[2] - x[1];
  out[3] = x[1] - x[3];
}

VECTOR_INLINE void VECTORED(spread_taps)(const VECTOR *w, VECTOR *out) {
  VECTOR outer = (w[0] + w[2]) * 0.5F;
  out[0] = w[0];
  out[1] = outer + w[1] * 0.5F;
  out[2] = outer - w[1] * 0.5F;
  out[3] = w[2];
}

VECTOR_INLINE void VECTORED(gather_sums)(const VECTOR *m, VECTOR *out) {
  out[0] = m[0] + m[1] + m[2];
  out[1] = m[1] - m[2] - m[3];
}

/* A last vector that would not be full overlaps the one before it. */
static VECTOR_TARGET void VECTORED(inputs)(const square_inputs *given) {
  const int64_t channels = given->channels, apart = given->apart;
  float *const to = given->to;
  for (int64_t next = 0; next < channels; next += LANES) {
    int64_t first = loop_min(next, channels - LANES);
    VECTOR columns[SIDE][SIDE], line[SIDE], spread[SIDE];
    UNROLLED for (int j = 0; j < SIDE; j++) {
      UNROLLED for (int i = 0; i < SIDE; i++) line[i] = AT(given->pixels[i * SIDE + j] + first);
      VECTORED(spread_inputs)(line, columns[j]);
    }
    UNROLLED for (int i = 0; i < SIDE; i++) {
      UNROLLED for (int j = 0; j < SIDE; j++) line[j] = columns[j][i];
      VECTORED(spread_inputs)(line, spread);
      UNROLLED for (int j = 0; j < SIDE; j++) AT(to + (i * SIDE + j) * apart + first) = spread[j];
    }
  }
}

static VECTOR_TARGET void VECTORED(filter)(const filter_panel *given) {
  const filter_panel self = *given;
  const int64_t tap_stride = self.channels * self.from_stride;
  for (int64_t row = 0; row < self.channels; row++) {
    for (int64_t first = 0; first < self.columns; first += LANES) {
      const float *from = self.from + row * self.from_stride + first;
      float *to = self.to + row * self.width + first;
      int64_t lanes = loop_min(self.columns - first, LANES);
      VECTOR columns[TAPS][SIDE], line[TAPS], spread[SIDE];
      UNROLLED for (int j = 0; j < TAPS; j++) {
        UNROLLED for (int i = 0; i < TAPS; i++) line[i] = LOAD_FIRST(from + (i * TAPS + j) * tap_stride, lanes);
        VECTORED(spread_taps)(line, columns[j]);
      }
      UNROLLED for (int i = 0; i < SIDE; i++) {
        UNROLLED for (int j = 0; j < TAPS; j++) line[j] = columns[j][i];
        VECTORED(spread_taps)(line, spread);
        UNROLLED for (int j = 0; j < SIDE; j++, to += self.apart) AT(to) = spread[j];
      }
    }
  }
}

static VECTOR_TARGET bool VECTORED(outputs)(const square_outputs *self) {
  const scaling how = self->scaling;
  LANE_BITS has_nan = {0};
  for (int64_t first = 0; first < self->columns; first += LANES) {
    int64_t lanes = loop_min(self->columns - first, LANES);
    VECTOR columns[SIDE][SQUARE], line[SIDE], sums[SQUARE * SQUARE];
    UNROLLED for (int j = 0; j < SIDE; j++) {
      UNROLLED for (int i = 0; i < SIDE; i++) line[i] = AT(self->from + (i * SIDE + j) * self->apart + first);
      VECTORED(gather_sums)(line, columns[j]);
    }
    UNROLLED for (int64_t i = 0; i < SQUARE; i++) {
      UNROLLED for (int j = 0; j < SIDE; j++) line[j] = columns[j][i];
      VECTORED(gather_sums)(line, sums + i * SQUARE);
    }
    has_nan |= (sums[0] + sums[1] + (sums[2] + sums[3])) * 0 != 0;
    UNROLLED for (int i = 0; i < SQUARE * SQUARE; i++) {
      if (self->places[i] < 0) continue;
      int64_t place = self->places[i] + first;
      VECTOR x = sums[i];
      if (how.scales) x = SCALED(x, LOAD_FIRST(how.scales + first, lanes), LOAD_FIRST(how.offsets + first, lanes));
      if (how.residual) x += LOAD_FIRST(how.residual + place, lanes);
      if (how.clamps) x = AT_MOST(AT_LEAST(x, REPEATED(how.least)), REPEATED(how.most));
      STORE_FIRST(self->output + place, lanes, x);
    }
  }
  return memcmp(&has_nan, &(LANE_BITS){0}, sizeof has_nan) == 0;
}

static const transforms VECTORED(transforms) = {VECTORED(inputs), VECTORED(filter), VECTORED(outputs)};
