/* One depthwise_step, for one type and one width of vector. See simd_levels.inc. */

typedef ELEMENT VECTORED(vector)
    __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(ELEMENT)), may_alias));
#define VECTOR VECTORED(vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(ELEMENT)))

/* Does `vectors` vectors of channels, from `first` on. That number is a constant, so the sums stay
 * in registers. */
static VECTOR_TARGET ALWAYS_INLINE void VECTORED(channels)(const depthwise_step *step,
                                                           int64_t repeat, int64_t first,
                                                           int vectors) {
  VECTOR sums[STEP_PIXELS][2];
  UNROLLED for (int i = 0; i < STEP_PIXELS; i++) {
    UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] = (VECTOR){0};
  }
  int64_t from = repeat * step->source_advance + first;
  for (int64_t tap = 0; tap < step->taps; tap++) {
    const VECTOR *weights =
        (const VECTOR *)((const ELEMENT *)step->weights + tap * step->channels + first);
    UNROLLED for (int i = 0; i < STEP_PIXELS; i++) {
      const VECTOR *source = (const VECTOR *)((const ELEMENT *)step->sources[tap][i] + from);
      UNROLLED for (int v = 0; v < vectors; v++) sums[i][v] += source[v] * weights[v];
    }
  }
  UNROLLED for (int i = 0; i < STEP_PIXELS; i++) {
    VECTOR *to =
        (VECTOR *)((ELEMENT *)step->outputs[i] + repeat * STEP_PIXELS * step->channels + first);
    UNROLLED for (int v = 0; v < vectors; v++) to[v] = sums[i][v];
  }
}

static VECTOR_TARGET void VECTORED(one_by_one)(const depthwise_step *step, int64_t repeat) {
  const ELEMENT *weights = step->weights;
  int64_t from = repeat * step->source_advance, to = repeat * STEP_PIXELS * step->channels;
  for (int64_t channel = 0; channel < step->channels; channel++) {
    for (int i = 0; i < STEP_PIXELS; i++) {
      ELEMENT sum = 0;
      for (int64_t tap = 0; tap < step->taps; tap++)
        sum += ((const ELEMENT *)step->sources[tap][i])[from + channel] *
               weights[tap * step->channels + channel];
      ((ELEMENT *)step->outputs[i])[to + channel] = sum;
    }
  }
}

/* A last vector that would not be full overlaps the one before it. */
static VECTOR_TARGET void VECTORED(depthwise)(const depthwise_step *given) {
  const depthwise_step step = *given; /* which no store can change */
  for (int64_t repeat = 0; repeat < step.repeats; repeat++) {
    if (step.channels < LANES) {
      VECTORED(one_by_one)(given, repeat);
      continue;
    }
    int64_t first = 0;
    for (; first + 2 * LANES <= step.channels; first += 2 * LANES)
      VECTORED(channels)(&step, repeat, first, 2);
    for (; first < step.channels; first += LANES)
      VECTORED(channels)(&step, repeat, loop_min(first, step.channels - LANES), 1);
  }
}

#undef VECTOR
#undef LANES
