#include "devices/cpu/cast.h"

#include <complex.h>
#include <math.h>

#include "devices/cpu/cpu.h"
#include "devices/cpu/half.h"
#include "devices/cpu/threads.h"
#include "ops/family.h"
#include "ops/numbers.h"

#define CONVERSION(name, T, R, expression) LOOP_OF_ONE(SIMD_FUNCTION, name, T, R, expression)
#define RARE_CONVERSION(name, T, R, expression) \
  LOOP_OF_ONE(SIMD_BASELINE_FUNCTION, name, T, R, expression)
#define TO_BOOL(name, T, expression) CONVERSION(name, T, uint8_t, expression)

CONVERSION(widen_int8, int8_t, int32_t, +x)
CONVERSION(widen_uint8, uint8_t, int32_t, x)
CONVERSION(widen_bool, uint8_t, int32_t, x != 0)
CONVERSION(narrow_to_byte, int32_t, uint8_t, x)
RARE_CONVERSION(widen_int16, int16_t, int32_t, x)
RARE_CONVERSION(widen_uint16, uint16_t, int32_t, x)
RARE_CONVERSION(widen_uint32, uint32_t, int64_t, x)
RARE_CONVERSION(narrow_to_16_bits, int32_t, uint16_t, x)
CONVERSION(int64_to_int32, int64_t, uint32_t, x)
FOR_FLOATS(TO_BOOL, to_bool, x != 0)
FOR_INTEGERS(TO_BOOL, to_bool, x != 0)

static void widen_half(loop_run *run) {
  halves_to_floats(TF_HALF, run->inputs[0], run->output, run->count);
}

static void widen_bfloat16(loop_run *run) {
  halves_to_floats(TF_BFLOAT16, run->inputs[0], run->output, run->count);
}

static void narrow_to_half(loop_run *run) {
  halves_from_floats(TF_HALF, run->inputs[0], run->output, run->count);
}

static void narrow_to_bfloat16(loop_run *run) {
  halves_from_floats(TF_BFLOAT16, run->inputs[0], run->output, run->count);
}

static const struct {
  TF_DataType wide;
  loop_fn widen, narrow;
} narrow_types[LOOP_DTYPES] = {
    [TF_HALF] = {TF_FLOAT, widen_half, narrow_to_half},
    [TF_BFLOAT16] = {TF_FLOAT, widen_bfloat16, narrow_to_bfloat16},
    [TF_INT8] = {TF_INT32, widen_int8, narrow_to_byte},
    [TF_UINT8] = {TF_INT32, widen_uint8, narrow_to_byte},
    [TF_INT16] = {TF_INT32, widen_int16, narrow_to_16_bits},
    [TF_UINT16] = {TF_INT32, widen_uint16, narrow_to_16_bits},
    [TF_UINT32] = {TF_INT64, widen_uint32, int64_to_int32},
    [TF_BOOL] = {TF_INT32, widen_bool, to_bool_int32},
};

TF_DataType cast_wide_dtype(TF_DataType dtype) {
  return narrow_types[dtype].widen ? narrow_types[dtype].wide : dtype;
}

loop_fn cast_widening(TF_DataType dtype) { return narrow_types[dtype].widen; }

loop_fn cast_narrowing(TF_DataType dtype) { return narrow_types[dtype].narrow; }

/* C leaves NaN and values out of range undefined. They give the lowest integer, as x86 does. */
CONVERSION(float_to_int32, float, int32_t, fabsf(x) < 0x1p31F ? x : -0x1p31F)
CONVERSION(float_to_int64, float, int64_t, fabsf(x) < 0x1p63F ? x : -0x1p63F)
CONVERSION(double_to_int32, double, int32_t, fabs(x) < 0x1p31 ? x : -0x1p31)
CONVERSION(double_to_int64, double, int64_t, fabs(x) < 0x1p63 ? x : -0x1p63)
CONVERSION(float_to_double, float, double, x)
CONVERSION(double_to_float, double, float, x)
CONVERSION(int32_to_float, int32_t, float, x)
CONVERSION(int32_to_double, int32_t, double, x)
CONVERSION(int32_to_int64, int32_t, int64_t, x)
CONVERSION(int64_to_float, int64_t, float, x)
CONVERSION(int64_to_double, int64_t, double, x)

/* A negative number wraps, as it does on its way to the narrower unsigned types. */
static ALWAYS_INLINE uint64_t uint64_of(double x) {
  if (x >= 0x1p63 && x < 0x1p64) return (uint64_t)x;
  return (uint64_t)(int64_t)(fabs(x) < 0x1p63 ? x : -0x1p63);
}

RARE_CONVERSION(float_to_uint64, float, uint64_t, uint64_of(x))
RARE_CONVERSION(double_to_uint64, double, uint64_t, uint64_of(x))
RARE_CONVERSION(uint64_to_float, uint64_t, float, x)
RARE_CONVERSION(uint64_to_double, uint64_t, double, x)

/* Between the wide types, and from them to bool. NULL if the bits stay as they are. */
static loop_fn conversion(TF_DataType from, TF_DataType to) {
  static const loop_fn loops[TF_BOOL + 1][TF_BOOL + 1] = {
      [TF_FLOAT] = {[TF_DOUBLE] = float_to_double,
                    [TF_INT32] = float_to_int32,
                    [TF_INT64] = float_to_int64,
                    [TF_BOOL] = to_bool_float},
      [TF_DOUBLE] = {[TF_FLOAT] = double_to_float,
                     [TF_INT32] = double_to_int32,
                     [TF_INT64] = double_to_int64,
                     [TF_BOOL] = to_bool_double},
      [TF_INT32] = {[TF_FLOAT] = int32_to_float,
                    [TF_DOUBLE] = int32_to_double,
                    [TF_INT64] = int32_to_int64,
                    [TF_BOOL] = to_bool_int32},
      [TF_INT64] = {[TF_FLOAT] = int64_to_float,
                    [TF_DOUBLE] = int64_to_double,
                    [TF_INT32] = int64_to_int32,
                    [TF_BOOL] = to_bool_int64},
  };
  if (from == TF_UINT64 && to == TF_FLOAT) return uint64_to_float;
  if (from == TF_UINT64 && to == TF_DOUBLE) return uint64_to_double;
  if (from == TF_FLOAT && to == TF_UINT64) return float_to_uint64;
  if (from == TF_DOUBLE && to == TF_UINT64) return double_to_uint64;
  return loops[from == TF_UINT64 ? TF_INT64 : from][to == TF_UINT64 ? TF_INT64 : to];
}

RARE_CONVERSION(real_of_complex64, float complex, float, crealf(x))
RARE_CONVERSION(real_of_complex128, double complex, double, creal(x))
RARE_CONVERSION(real_to_complex64, float, float complex, x)
RARE_CONVERSION(real_to_complex128, double, double complex, x)

/* Truncate clears the low bits that the narrower type lacks, so nothing is left to round. The
 * loops' parameter is how many. A NaN is left alone, since it could become an infinity. */

static ALWAYS_INLINE double clear_low_bits(double value, int count) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  bits &= UINT64_MAX << count;
  memcpy(&value, &bits, sizeof value);
  return value;
}

RARE_CONVERSION(truncate_float, float, float,
                isnan(x) ? x : float_from_bits(float_to_bits(x) & UINT32_MAX << (int)parameter))
RARE_CONVERSION(truncate_double, double, float, isnan(x) ? x : clear_low_bits(x, (int)parameter))

/* Between complex types, each part is converted as a real number is. */
#define PART_BY_PART(name, loop)    \
  static void name(loop_run *run) { \
    loop_run parts = *run;          \
    parts.count *= 2;               \
    loop(&parts);                   \
  }

PART_BY_PART(widen_complex, float_to_double)
PART_BY_PART(narrow_complex, double_to_float)
PART_BY_PART(truncate_complex, truncate_double)

/* To a real type, a complex number is its real part. */
static cast plan_cast(TF_DataType from, TF_DataType to, int truncated_bits) {
  static const loop_fn to_real[LOOP_DTYPES] = {COMPLEX_LOOPS(real_of)};
  static const loop_fn to_complex[LOOP_DTYPES] = {COMPLEX_LOOPS(real_to)};
  cast self = {.from_size = (int)dtype_size(from),
               .to_size = (int)dtype_size(to),
               .truncated_bits = truncated_bits};
  if (from == to) return self;
  if (dtype_is_complex(from) && dtype_is_complex(to)) {
    self.steps[self.step_count++] = from == TF_COMPLEX64 ? widen_complex
                                    : truncated_bits > 0 ? truncate_complex
                                                         : narrow_complex;
    return self;
  }
  TF_DataType source = cast_wide_dtype(dtype_of_part(from));
  TF_DataType target = to == TF_BOOL ? to : cast_wide_dtype(dtype_of_part(to));
  loop_fn truncate = source == TF_FLOAT ? truncate_float : truncate_double;
  loop_fn steps[] = {to_real[from] ? to_real[from] : cast_widening(from),
                     truncated_bits > 0 ? truncate : conversion(source, target),
                     to_complex[to] || to == TF_BOOL ? to_complex[to] : cast_narrowing(to)};
  for (size_t i = 0; i < COUNT_OF(steps); i++)
    if (steps[i]) self.steps[self.step_count++] = steps[i];
  return self;
}

cast cast_between(TF_DataType from, TF_DataType to) { return plan_cast(from, to, 0); }

void cast_apply(const cast *self, const void *from, void *to, int64_t count) {
  _Alignas(MEM_ALIGNMENT) char between[2][LOOP_TILE_BYTES];
  if (self->step_count == 0) memcpy(to, from, (size_t)(count * self->to_size));
  int64_t tile = self->step_count > 1 ? (int64_t)(LOOP_TILE_BYTES / sizeof(int64_t)) : count;
  for (int64_t at = 0; at < count; at += tile) {
    loop_run run = {.inputs = {(const char *)from + at * self->from_size},
                    .count = loop_min(tile, count - at),
                    .parameter = self->truncated_bits};
    for (int i = 0; i < self->step_count; i++) {
      run.output = i + 1 < self->step_count ? between[i] : (char *)to + at * self->to_size;
      self->steps[i](&run);
      run.inputs[0] = run.output;
    }
  }
}

void *cpu_cast_new(TF_OpKernelConstruction *construction, int truncated_bits) {
  TF_DataType from = construction->plan->inputs[0].dtype, to = construction->plan->outputs[0].dtype;
  cast *self = kernel_new_state(construction, sizeof *self);
  if (self) *self = plan_cast(from, to, truncated_bits);
  return self;
}

/* Its tasks are groups of elements that fill whole cache lines. */
enum { GROUP = 64 };

typedef struct cast_job {
  const cast *cast;
  const char *from;
  char *to;
  int64_t count;
} cast_job;

static void cast_groups(void *argument, int64_t begin, int64_t end) {
  const cast_job *job = argument;
  int64_t first = begin * GROUP;
  cast_apply(job->cast, job->from + first * job->cast->from_size,
             job->to + first * job->cast->to_size, loop_min(end * GROUP, job->count) - first);
}

void cpu_cast(TF_OpKernelContext *context, const void *state, TF_Tensor *output,
              const TF_Tensor *input) {
  const cast *self = state;
  cast_job job = {self, tensor_data(input), tensor_data(output), input->count};
  threads_for(context, loop_parts(job.count, GROUP),
              (int64_t)GROUP * (self->from_size + self->to_size) *
                  (self->step_count ? self->step_count : 1),
              cast_groups, &job);
}
