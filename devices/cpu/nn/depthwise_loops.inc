/* The depthwise_loops for one type and one width of vector. See simd_levels.inc. */
#include "devices/cpu/vector.inc"

VECTOR_INLINE VECTOR VECTORED(load)(const void *from, int64_t offset, int64_t lanes) {
  return LOAD_FIRST((const ELEMENT *)from + offset, lanes);
}

/* Does `lanes` channels from `first` on. The last three numbers are constants, so the sums and a
 * run's weights stay in registers. */
VECTOR_SPECIALIZED void VECTORED(channels)(const depthwise_step *step, int64_t repeat,
                                           int64_t first, int64_t lanes, int pixels, int taps,
                                           int stride) {
  enum { MOST_TAPS = 7 };
  const int inputs = (pixels - 1) * stride + taps;
  const int64_t channels = step->channels, from = repeat * step->source_advance + first;
  const void *const *sources = step->sources;
  const ELEMENT *filter = (const ELEMENT *)step->weights + first;
  VECTOR sums[DEPTHWISE_LONG_STEP], weights[MOST_TAPS];
  UNROLLED for (int i = 0; i < pixels; i++) sums[i] = (VECTOR){0};
  for (int64_t run = step->runs; run > 0; run--, sources += inputs) {
    UNROLLED for (int tap = 0; tap < taps; tap++, filter += channels) {
      weights[tap] = VECTORED(load)(filter, 0, lanes);
    }
    _Pragma("GCC unroll 32") for (int input = 0; input < inputs; input++) {
      VECTOR x = VECTORED(load)(sources[input], from, lanes);
      UNROLLED for (int i = 0; i < pixels; i++) {
        int tap = input - i * stride;
        if (tap >= 0 && tap < taps) sums[i] = MULTIPLY_ADD(sums[i], x, weights[tap]);
      }
    }
  }

  const scaling *how = &step->scaling;
  const int64_t to = repeat * pixels * channels + first;
  if (IS_FLOAT && how->scales) {
    VECTOR scale = VECTORED(load)(how->scales, first, lanes);
    VECTOR offset = VECTORED(load)(how->offsets, first, lanes);
    UNROLLED for (int i = 0; i < pixels; i++) sums[i] = SCALED(sums[i], scale, offset);
    if (how->residual) {
      UNROLLED for (int i = 0; i < pixels; i++) {
        if (i < step->pixels) sums[i] += VECTORED(load)(how->residual, to + i * channels, lanes);
      }
    }
    if (how->clamps) {
      VECTOR least = REPEATED(how->least), most = REPEATED(how->most);
      UNROLLED for (int i = 0; i < pixels; i++) sums[i] = AT_MOST(AT_LEAST(sums[i], least), most);
    }
  }
  ELEMENT *output = (ELEMENT *)step->output + to;
  UNROLLED for (int i = 0; i < pixels; i++, output += channels) {
    if (i == step->pixels) break;
    STORE_FIRST(output, lanes, sums[i]);
  }
}

/* As many bytes as one call of `channels` takes and gives, after `done` outputs of the step. */
VECTOR_INLINE void VECTORED(fetch_ahead)(const depthwise_step *step, int64_t done, int pixels,
                                         int stride) {
  const int64_t size = sizeof(ELEMENT), bytes = (int64_t)pixels * VECTOR_BYTES;
  _Pragma("GCC unroll 32") for (int64_t at = 0; at < stride * bytes; at += MEM_ALIGNMENT) {
    loop_fetch_ahead(step->ahead, done * stride * size + at);
    if (at < bytes) loop_fetch_ahead(step->output, (done + pixels * step->channels) * size + at);
  }
}

/* A last vector that would not be full overlaps the one before it. */
VECTOR_INLINE void VECTORED(steps)(const depthwise_step *given, int pixels, int taps, int stride) {
  const depthwise_step step = *given; /* which no store can change */
  for (int64_t repeat = 0; repeat < step.repeats; repeat++) {
    if (VECTOR_BYTES == 16 && step.channels < LANES) {
      VECTORED(channels)(&step, repeat, 0, step.channels, pixels, taps, stride);
      continue;
    }
    for (int64_t first = 0, last = step.channels - LANES; first < step.channels; first += LANES) {
      if (step.ahead)
        VECTORED(fetch_ahead)(&step, (repeat * step.channels + first) * pixels, pixels, stride);
      VECTORED(channels)(&step, repeat, loop_min(first, last), LANES, pixels, taps, stride);
    }
  }
}

#ifndef DEFINE_STEPS
#define DEFINE_STEPS(taps, stride)                                                              \
  static VECTOR_TARGET void VECTORED(long_##taps##_##stride)(const depthwise_step *step) {      \
    VECTORED(steps)(step, DEPTHWISE_LONG_STEP, taps, stride);                                   \
  }                                                                                             \
  static VECTOR_TARGET void VECTORED(short_##taps##_##stride)(const depthwise_step *step) {     \
    VECTORED(steps)(step, DEPTHWISE_SHORT_STEP, taps, stride);                                  \
  }
#define LIST_STEPS(taps, stride) \
  {taps, stride, VECTORED(long_##taps##_##stride), VECTORED(short_##taps##_##stride)},
#endif

/* The last, whose runs are single taps, serves any window. */
#if defined(HAS_RUNS) && (VECTOR_BYTES > 16 || !SIMD_X86)
#define FOR_RUNS(DO) DO(3, 1) DO(3, 2) DO(5, 1) DO(5, 2) DO(7, 1) DO(1, 1)
#else
#define FOR_RUNS(DO) DO(1, 1)
#endif
FOR_RUNS(DEFINE_STEPS)
static const depthwise_loops VECTORED(loops)[] = {FOR_RUNS(LIST_STEPS)};
#undef FOR_RUNS
