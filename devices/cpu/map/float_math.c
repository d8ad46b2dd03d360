/* The functions of floats that networks spend their time in, as opyard's own loops. */
#include <math.h>
#include <string.h>

#include "core/mem.h"
#include "devices/cpu/map/vector_math.h"

#define SIMD_TEMPLATE "devices/cpu/map/float_math.inc"
#define ELEMENT float
#include "devices/cpu/simd_levels.inc"

/* `count` is a multiple of the lanes. */
typedef void (*whole_vectors)(const float *from, float *to, int64_t count, const float *numbers);

/* The last elements take the same instructions as the others, in a vector that zeros fill up. */
static void apply(whole_vectors loop, const loop_run *run, const float *numbers) {
  enum { MOST_LANES = 16 };
  const float *from = run->inputs[0];
  float *to = run->output;
  int64_t rest = run->count & ((4 << simd_in_use) - 1), whole = run->count - rest;
  loop(from, to, whole, numbers);
  if (rest == 0) return;
  float last[MOST_LANES] = {0};
  memcpy(last, from + whole, (size_t)rest * sizeof *last);
  loop(last, last, rest, numbers);
  memcpy(to + whole, last, (size_t)rest * sizeof *last);
}

static const float no_numbers[GATE_NUMBERS];

#define DEFINE_PLAIN(name)                                                \
  void vector_##name##_float(loop_run *run) {                             \
    static const whole_vectors loops[] = SIMD_LEVELS(name##_loop, float); \
    apply(loops[simd_in_use], run, no_numbers);                           \
  }

DEFINE_PLAIN(exp)
DEFINE_PLAIN(sigmoid)
DEFINE_PLAIN(tanh)
DEFINE_PLAIN(erf)
DEFINE_PLAIN(erfc)

static ALWAYS_INLINE bool is_huge_angle(float x) {
  return (fabsf(x) >= 0x1p27F) & (fabsf(x) < INFINITY);
}

SIMD_FUNCTION(find_huge_angle, (const float *xs, int64_t count, bool *out), (xs, count, out)) {
  int found = 0;
  for (int64_t i = 0; i < count; i++) found |= is_huge_angle(xs[i]);
  *out = found;
}

/* Angles so large that the next float is over a turn away are left to libm, one by one. */
static void apply_periodic(whole_vectors loop, float (*exact)(float), const loop_run *run) {
  enum { TILE = LOOP_TILE_BYTES / sizeof(float) };
  for (int64_t done = 0; done < run->count; done += TILE) {
    _Alignas(MEM_ALIGNMENT) float kept[TILE];
    const float *xs = (const float *)run->inputs[0] + done;
    float *results = (float *)run->output + done;
    int64_t count = loop_min(TILE, run->count - done);
    bool has_huge;
    find_huge_angle(xs, count, &has_huge);
    if (has_huge) xs = memcpy(kept, xs, (size_t)count * sizeof *xs);
    apply(loop, &(loop_run){.inputs = {xs}, .output = results, .count = count}, no_numbers);
    for (int64_t i = 0; has_huge && i < count; i++)
      if (is_huge_angle(xs[i])) results[i] = exact(xs[i]);
  }
}

#define DEFINE_PERIODIC(name)                                             \
  void vector_##name##_float(loop_run *run) {                             \
    static const whole_vectors loops[] = SIMD_LEVELS(name##_loop, float); \
    apply_periodic(loops[simd_in_use], name##f, run);                     \
  }

DEFINE_PERIODIC(sin)
DEFINE_PERIODIC(cos)
DEFINE_PERIODIC(tan)

void gate_apply(const gate *self, const loop_run *run) {
  static const whole_vectors loops[][SIMD_AVX512 + 1] = {
      [GATE_SWISH] = SIMD_LEVELS(swish_loop, float),
      [GATE_CUBIC_SWISH] = SIMD_LEVELS(cubic_swish_loop, float),
      [GATE_GELU] = SIMD_LEVELS(gelu_loop, float),
      [GATE_HARD_SWISH] = SIMD_LEVELS(hard_swish_loop, float)};
  apply(loops[self->kind][simd_in_use], run, self->numbers);
}
