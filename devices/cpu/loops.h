/* Elementwise loops: one function of contiguous operands of fixed types. They know nothing of
 * shapes, threads or narrower types, which are the engines' business. */
#ifndef OPYARD_DEVICES_CPU_LOOPS_H
#define OPYARD_DEVICES_CPU_LOOPS_H

#include <string.h>

#include "core/dtype.h"
#include "devices/cpu/simd.h"
#include "ops/broadcast.h"

typedef struct loop_run {
  const void *inputs[BROADCAST_MAX_OPERANDS];
  void *output; /* may be the very same array as an input of its type */
  int64_t count;
  double parameter; /* for a loop that has one */
  bool failed;      /* set, and never cleared, by a loop that meets a value it is not defined for */
  TF_DataType widened_from; /* the type of the tensors, if the loop is given a wider one */
  const void *upcoming;     /* what a slow loop should prefetch, if not the input's next tile */
} loop_run;

typedef void (*loop_fn)(loop_run *run);

/* Engines work in tiles of at most this many bytes per array, which stay in the nearest cache. */
enum { LOOP_TILE_BYTES = 4096 };

/* Tables of loops are indexed by dtype. */
enum { LOOP_DTYPES = TF_UINT64 + 1 };

/* Each defines a loop from an expression of the elements `x` and `y`, of type T, with a result of
 * type R. FUNCTION is SIMD_FUNCTION or SIMD_BASELINE_FUNCTION. */
#define LOOP_OF_TWO(FUNCTION, name, T, R, expression)         \
  FUNCTION(name, (loop_run * run), (run)) {                   \
    typedef T operand;                                        \
    typedef R result;                                         \
    const operand *xs = run->inputs[0], *ys = run->inputs[1]; \
    result *results = run->output;                            \
    int64_t count = run->count;                               \
    SIMD_LOOP for (int64_t i = 0; i < count; i++) {           \
      operand x = xs[i], y = ys[i];                           \
      results[i] = (result)(expression);                      \
    }                                                         \
  }

#define LOOP_OF_ONE(FUNCTION, name, T, R, expression)   \
  FUNCTION(name, (loop_run * run), (run)) {             \
    typedef T operand;                                  \
    typedef R result;                                   \
    const operand *xs = run->inputs[0];                 \
    result *results = run->output;                      \
    int64_t count = run->count;                         \
    operand parameter UNUSED = (operand)run->parameter; \
    SIMD_LOOP for (int64_t i = 0; i < count; i++) {     \
      operand x = xs[i];                                \
      results[i] = (result)(expression);                \
    }                                                   \
  }

/* Loops come in families, NAME_float to NAME_int64. DEFINE takes a name, a type and an expression.
 */
#define FOR_FLOATS(DEFINE, name, expression) \
  DEFINE(name##_float, float, expression) DEFINE(name##_double, double, expression)
#define FOR_INTEGERS(DEFINE, name, expression) \
  DEFINE(name##_int32, int32_t, expression) DEFINE(name##_int64, int64_t, expression)

/* A family's entries in a table of loops. */
#define FLOAT_LOOPS(name) [TF_FLOAT] = name##_float, [TF_DOUBLE] = name##_double
#define INTEGER_LOOPS(name) [TF_INT32] = name##_int32, [TF_INT64] = name##_int64
#define COMPLEX_LOOPS(name) [TF_COMPLEX64] = name##_complex64, [TF_COMPLEX128] = name##_complex128

static inline int64_t loop_min(int64_t a, int64_t b) { return a < b ? a : b; }

/* How many parts make up a whole that is not empty. Most often one, which needs no division. */
static inline int64_t loop_parts(int64_t whole, int64_t part) {
  return whole <= part ? 1 : (whole - 1) / part + 1;
}

/* Asks for the cache line `bytes` after `at`, which need not be in the same array or exist. */
static ALWAYS_INLINE void loop_fetch_ahead(const void *at, int64_t bytes) {
  __builtin_prefetch((const void *)((uintptr_t)at + (uintptr_t)bytes));
}

/* Fills `bytes` with copies of the first `period` at `from`, which are no more. */
static inline void loop_repeat(void *to, int64_t bytes, const void *from, int64_t period) {
  memcpy(to, from, (size_t)period);
  for (int64_t done = period; done < bytes; done *= 2)
    memcpy((char *)to + done, to, (size_t)loop_min(done, bytes - done));
}

static inline void loop_apply(loop_fn loop, const void *from, void *to, int64_t count) {
  loop(&(loop_run){.inputs = {from}, .output = to, .count = count});
}

#endif
