/* The loops of ops/signal/engines.h, for one type and one width of vector.
 *
 * A vector holds complex numbers, each with its real part first. In a transform they come from
 * different lines, so every lane does the same work whatever the length is. The passes are
 * Stockham's, which go back and forth between two buffers and need no reordering at the end. */

#define VECTOR VECTORED(vector)
#define NUMBER_BYTES (2 * (int64_t)ELEMENT_BYTES)
#define LANES (VECTOR_BYTES / NUMBER_BYTES)
#define INLINE static ALWAYS_INLINE VECTOR_TARGET

#if VECTOR_BYTES / ELEMENT_BYTES == 2
#define EACH(f) f(0), f(1)
#elif VECTOR_BYTES / ELEMENT_BYTES == 4
#define EACH(f) f(0), f(1), f(2), f(3)
#elif VECTOR_BYTES / ELEMENT_BYTES == 8
#define EACH(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
#define EACH(f)                                                                                  \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), \
      f(15)
#endif

#define SHUFFLE(v, place) __builtin_shufflevector(v, v, EACH(place))
#define OTHER_PART(i) ((i) ^ 1)
#define REAL_PART(i) ((i) & ~1)
#define IMAGINARY_PART(i) ((i) | 1)
#define REVERSED(i) ((i) ^ (2 * LANES - 2))
#define PLUS_MINUS(i) ((i) % 2 ? -1 : 1)

typedef ELEMENT VECTOR __attribute__((vector_size(VECTOR_BYTES)));

/* What turns a number by a quarter of a circle in the transform's direction, once its parts have
 * been swapped. */
INLINE VECTOR VECTORED(quarter_turn)(bool is_inverse) {
  const VECTOR signs = {EACH(PLUS_MINUS)};
  return is_inverse ? -signs : signs;
}

INLINE VECTOR VECTORED(twiddle)(VECTOR v, const ELEMENT *root, VECTOR turn) {
  return v * root[0] - SHUFFLE(v, OTHER_PART) * (turn * root[1]);
}

/* One pass. Each butterfly reads `radix` vectors that lie `span` apart. */
typedef struct {
  VECTOR turn;
  const ELEMENT *roots;
  int64_t span, stride;
} VECTORED(pass);

/* Result `k` of a butterfly of the group that starts at `first`. */
INLINE void VECTORED(put)(const VECTORED(pass) * p, VECTOR *y, int64_t first, int k, VECTOR v) {
  y[k * p->stride] =
      first == 0 || k == 0 ? v : VECTORED(twiddle)(v, p->roots + 2 * first * k, p->turn);
}

INLINE VECTOR VECTORED(turned)(const VECTORED(pass) * p, VECTOR v) {
  return SHUFFLE(v, OTHER_PART) * p->turn;
}

/* The transform of four vectors that lie `step` apart. */
INLINE void VECTORED(transform_four)(const VECTORED(pass) * p, VECTOR out[4], const VECTOR *x,
                                     int64_t step) {
  VECTOR a = x[0], b = x[step], c = x[2 * step], d = x[3 * step];
  out[0] = (a + c) + (b + d);
  out[1] = (a - c) + VECTORED(turned)(p, b - d);
  out[2] = (a + c) - (b + d);
  out[3] = (a - c) - VECTORED(turned)(p, b - d);
}

INLINE void VECTORED(even_butterfly)(const VECTORED(pass) * p, int radix, VECTOR *y,
                                     const VECTOR *x, int64_t first) {
  VECTOR even[4] = {x[0]}, odd[4] = {x[p->span]};
  if (radix == 4) {
    VECTORED(transform_four)(p, even, x, p->span);
    for (int k = 0; k < 4; k++) VECTORED(put)(p, y, first, k, even[k]);
    return;
  }
  if (radix == 8) {
    VECTORED(transform_four)(p, even, x, 2 * p->span);
    VECTORED(transform_four)(p, odd, x + p->span, 2 * p->span);
    odd[1] = (VECTORED(turned)(p, odd[1]) + odd[1]) * (ELEMENT)M_SQRT1_2;
    odd[2] = VECTORED(turned)(p, odd[2]);
    odd[3] = (VECTORED(turned)(p, odd[3]) - odd[3]) * (ELEMENT)M_SQRT1_2;
  }
  for (int k = 0; k < radix / 2; k++) {
    VECTORED(put)(p, y, first, k, even[k] + odd[k]);
    VECTORED(put)(p, y, first, k + radix / 2, even[k] - odd[k]);
  }
}

/* Inputs j and radix - j meet the same cosine and opposite sines, as do those two results. */
INLINE void VECTORED(odd_butterfly)(const VECTORED(pass) * p, int radix, VECTOR *y, const VECTOR *x,
                                    int64_t first, VECTOR *sums, VECTOR *turned) {
  VECTOR start = x[0], total = start;
  for (int j = 1; j <= radix / 2; j++) {
    VECTOR a = x[j * p->span], b = x[(radix - j) * p->span];
    total += sums[j] = a + b;
    turned[j] = VECTORED(turned)(p, a - b);
  }
  y[0] = total;
  for (int k = 1; k <= radix / 2; k++) {
    VECTOR even = start, odd = {0};
    for (int j = 1, angle = k; j <= radix / 2; j++, angle += angle + k < radix ? k : k - radix) {
      const ELEMENT *root = p->roots + 2 * p->span * angle;
      even += sums[j] * root[0];
      odd = j == 1 ? turned[j] * root[1] : odd + turned[j] * root[1];
    }
    VECTORED(put)(p, y, first, k, even - odd);
    VECTORED(put)(p, y, first, radix - k, even + odd);
  }
}

INLINE void VECTORED(run_pass)(const VECTORED(pass) * p, int radix, VECTOR *restrict to,
                               const VECTOR *restrict from) {
  VECTOR sums[FFT_MAX_RADIX / 2 + 1], turned[FFT_MAX_RADIX / 2 + 1];
  for (int64_t first = 0; first < p->span; first += p->stride) {
    for (int64_t i = 0; i < p->stride; i++) {
      VECTOR *y = to + first * radix + i;
      if (radix % 2 == 0)
        VECTORED(even_butterfly)(p, radix, y, from + first + i, first);
      else
        VECTORED(odd_butterfly)(p, radix, y, from + first + i, first, sums, turned);
    }
  }
}

/* Returns the buffer that has the results. */
static VECTOR_TARGET VECTOR *VECTORED(run_passes)(const fft_passes *passes, VECTOR *from,
                                                  VECTOR *to, bool is_inverse) {
  VECTORED(pass) p = {VECTORED(quarter_turn)(is_inverse), passes->roots, 0, 1};
  for (int i = 0; i < passes->count; i++) {
    int radix = passes->radices[i];
    p.span = passes->length / radix;
    switch (radix) {
      case 2: VECTORED(run_pass)(&p, 2, to, from); break;
      case 3: VECTORED(run_pass)(&p, 3, to, from); break;
      case 4: VECTORED(run_pass)(&p, 4, to, from); break;
      case 5: VECTORED(run_pass)(&p, 5, to, from); break;
      case 8: VECTORED(run_pass)(&p, 8, to, from); break;
      default: VECTORED(run_pass)(&p, radix | 1, to, from);
    }
    p.stride *= radix;
    VECTOR *done = to;
    to = from;
    from = done;
  }
  return from;
}

/* Copies `count` lines, at most LANES, where one side is a buffer of vectors. */
INLINE void VECTORED(copy_lines)(fft_lines to, fft_lines from, int64_t count, int64_t length) {
  bool are_adjacent = to.line_step == NUMBER_BYTES && from.line_step == NUMBER_BYTES;
  for (int64_t k = 0; k < length; k++, to.data += to.step, from.data += from.step) {
    if (count == LANES && are_adjacent) {
      memcpy(to.data, from.data, VECTOR_BYTES);
    } else if (count == LANES) {
      for (int64_t i = 0; i < LANES; i++)
        memcpy(to.data + i * to.line_step, from.data + i * from.line_step, NUMBER_BYTES);
    } else {
      for (int64_t i = 0; i < LANES; i++) {
        if (i < count)
          memcpy(to.data + i * to.line_step, from.data + i * from.line_step, NUMBER_BYTES);
      }
    }
  }
}

static VECTOR_TARGET void VECTORED(twiddle_all)(VECTOR *values, const ELEMENT *factors,
                                                int64_t count, bool conjugates) {
  VECTOR turn = VECTORED(quarter_turn)(conjugates);
  for (int64_t k = 0; k < count; k++)
    values[k] = VECTORED(twiddle)(values[k], factors + 2 * k, turn);
}

/* Returns the buffer that has the results. */
static VECTOR_TARGET VECTOR *VECTORED(convolve)(const fft_passes *passes,
                                                const fft_convolution *with, VECTOR *from,
                                                VECTOR *spare, bool is_inverse) {
  VECTORED(twiddle_all)(from, with->chirp, with->length, is_inverse);
  memset(from + with->length, 0, (size_t)(passes->length - with->length) * VECTOR_BYTES);
  VECTOR *spectrum = VECTORED(run_passes)(passes, from, spare, false);
  VECTORED(twiddle_all)(spectrum, with->filter, passes->length, is_inverse);
  VECTOR *result = VECTORED(run_passes)(passes, spectrum, spectrum == from ? spare : from, true);
  VECTORED(twiddle_all)(result, with->chirp, with->length, is_inverse);
  return result;
}

static VECTOR_TARGET void VECTORED(transform)(const fft_passes *passes,
                                              const fft_convolution *convolution, fft_lines to,
                                              fft_lines from, int64_t count,
                                              fft_direction direction, void *scratch) {
  const int64_t length = convolution ? convolution->length : passes->length;
  const ELEMENT scale = (ELEMENT)direction.scale;
  VECTOR *buffer = scratch, *spare = buffer + passes->length + FFT_BUFFER_GAP;
  for (int64_t done = 0; done < count; done += LANES) {
    int64_t lanes = count - done < LANES ? count - done : LANES;
    fft_lines source = {from.data + done * from.line_step, from.line_step, from.step};
    fft_lines target = {to.data + done * to.line_step, to.line_step, to.step};
    fft_lines vectors = {scratch, NUMBER_BYTES, VECTOR_BYTES};
    if (lanes < LANES) memset(buffer, 0, (size_t)length * VECTOR_BYTES);
    VECTORED(copy_lines)(vectors, source, lanes, length);
    VECTOR *result =
        convolution ? VECTORED(convolve)(passes, convolution, buffer, spare, direction.is_inverse)
                    : VECTORED(run_passes)(passes, buffer, spare, direction.is_inverse);
    for (int64_t k = 0; scale != 1 && k < length; k++) result[k] *= scale;
    vectors.data = (char *)result;
    VECTORED(copy_lines)(target, vectors, lanes, length);
  }
}

/* Numbers `index` to `index + count - 1` of an array, and then zeros. */
INLINE VECTOR VECTORED(load)(const void *numbers, int64_t index, int64_t count) {
  VECTOR v = {0};
  memcpy(&v, (const char *)numbers + index * NUMBER_BYTES, (size_t)(count * NUMBER_BYTES));
  return v;
}

INLINE void VECTORED(store)(void *numbers, int64_t index, int64_t count, VECTOR v) {
  memcpy((char *)numbers + index * NUMBER_BYTES, &v, (size_t)(count * NUMBER_BYTES));
}

INLINE VECTOR VECTORED(product)(VECTOR v, VECTOR factors, VECTOR turn) {
  return v * SHUFFLE(factors, REAL_PART) -
         SHUFFLE(v, OTHER_PART) * (turn * SHUFFLE(factors, IMAGINARY_PART));
}

INLINE void VECTORED(multiply_some)(void *values, const void *factors, int64_t k, int64_t count,
                                    VECTOR turn) {
  VECTOR v = VECTORED(load)(values, k, count), w = VECTORED(load)(factors, k, count);
  VECTORED(store)(values, k, count, VECTORED(product)(v, w, turn));
}

static VECTOR_TARGET void VECTORED(multiply)(void *values, const void *factors, int64_t count,
                                             bool conjugates) {
  VECTOR turn = VECTORED(quarter_turn)(conjugates);
  int64_t k = 0;
  for (; k + LANES <= count; k += LANES) VECTORED(multiply_some)(values, factors, k, LANES, turn);
  for (; k < count; k++) VECTORED(multiply_some)(values, factors, k, 1, turn);
}

/* `count` is LANES or 1. */
INLINE void VECTORED(mix_some)(void *to, const void *from, const void *weights, int64_t half,
                               int64_t k, int64_t count, VECTOR turn) {
  VECTOR c = VECTORED(load)(from, half - k - (count - 1), count) * VECTORED(quarter_turn)(false);
  if (count == LANES) c = SHUFFLE(c, REVERSED);
  VECTOR v = VECTORED(load)(from, k, count), w = VECTORED(load)(weights, k, count);
  VECTORED(store)(to, k, count, c + VECTORED(product)(v - c, w, turn));
}

static VECTOR_TARGET void VECTORED(mix_mirrored)(void *to, const void *from, const void *weights,
                                                 int64_t half, bool conjugates) {
  VECTOR turn = VECTORED(quarter_turn)(conjugates);
  if (half <= LANES) {
    for (int64_t k = 1; k < half; k++) VECTORED(mix_some)(to, from, weights, half, k, 1, turn);
    return;
  }
  /* The last vector overlaps the one before it. */
  for (int64_t k = 1; k < half; k += LANES)
    VECTORED(mix_some)(to, from, weights, half, k + LANES < half ? k : half - LANES, LANES, turn);
}

static const fft_loops *VECTORED(loops)(void) {
  static const fft_loops loops = {VECTORED(transform), VECTORED(multiply), VECTORED(mix_mirrored)};
  return &loops;
}

#undef VECTOR
#undef NUMBER_BYTES
#undef LANES
#undef INLINE
#undef EACH
#undef SHUFFLE
#undef OTHER_PART
#undef REAL_PART
#undef IMAGINARY_PART
#undef REVERSED
#undef PLUS_MINUS
