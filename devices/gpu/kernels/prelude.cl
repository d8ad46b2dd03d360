/* What lets one kernel source compile as OpenCL C 1.2 and as CUDA, and what the sources share.
 * Every source in this folder is compiled after arguments.h and this file.
 *
 * A kernel runs as a row of groups, each of GPU_GROUP_SIZE items. */
#ifdef __CUDACC__
/* Without a least number of groups, ptxas spills a few registers to fit one more. */
#define KERNEL extern "C" __global__ __launch_bounds__(GPU_GROUP_SIZE, 2) void
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define IN_SHARED
#define ARGS const __grid_constant__ /* its address can be taken without a copy */
#define GROUP_INDEX ((gpu_index)blockIdx.x)
#define ITEM_IN_GROUP ((int)threadIdx.x)
#define GROUP_BARRIER() __syncthreads()
#define HAS_DOUBLE 1
#define HIGH_PRODUCT __umul64hi
#define ATOMIC_EXCHANGE atomicExch
#define FLOAT_OF_BITS __uint_as_float
#define BITS_OF_FLOAT __float_as_uint
typedef unsigned long long gpu_uint64;
typedef ulonglong2 gpu_uint128;

FUNCTION float float_of_half(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

FUNCTION unsigned short half_of_float(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

#else
#define KERNEL __kernel __attribute__((reqd_work_group_size(GPU_GROUP_SIZE, 1, 1))) void
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define IN_SHARED __local
#define ARGS const
#define GROUP_INDEX ((gpu_index)get_group_id(0))
#define ITEM_IN_GROUP ((int)get_local_id(0))
#define GROUP_BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define HAS_DOUBLE 1
#else
#define HAS_DOUBLE 0
#endif
#define HIGH_PRODUCT mul_hi
#define ATOMIC_EXCHANGE atomic_xchg
#define FLOAT_OF_BITS as_float
#define BITS_OF_FLOAT as_uint
typedef ulong gpu_uint64;
typedef ulong2 gpu_uint128;

FUNCTION float float_of_half(unsigned short bits) { return vload_half(0, (const half *)&bits); }

FUNCTION unsigned short half_of_float(float value) {
  unsigned short bits;
  vstore_half_rte(value, 0, (half *)&bits);
  return bits;
}
#endif

/* Buffers have no type: the host says what they hold, and every item takes the same branch. */
typedef GLOBAL const void *input;
typedef GLOBAL void *output;

#define READ(T, buffer, at) (((GLOBAL const T *)(buffer))[at])
#define WRITE(T, buffer, at, value) (((GLOBAL T *)(buffer))[at] = (T)(value))

/* Fails a check. Of the items that call this, the first to get there describes its element. */
FUNCTION void report_fault(output faults, gpu_check check, gpu_index position, gpu_index value) {
  GLOBAL gpu_fault *fault = (GLOBAL gpu_fault *)faults + check.slot;
  unsigned ticket = (unsigned)check.ticket;
  if (ATOMIC_EXCHANGE((GLOBAL unsigned *)&fault->ticket, ticket) == ticket) return;
  fault->position = position;
  fault->value = value;
}

/* Which elements an item has. */

#define ITEM_INDEX (GROUP_INDEX * GPU_GROUP_SIZE + ITEM_IN_GROUP)

#define FOR_BATCH(k) _Pragma("unroll") for (int k = 0; k < GPU_BATCH; k++)

FUNCTION gpu_index lesser(gpu_index a, gpu_index b) { return a < b ? a : b; }

/* Neighbouring items have neighbouring elements. */
FUNCTION gpu_index batch_index(int k) {
  return (GROUP_INDEX * GPU_BATCH + k) * GPU_GROUP_SIZE + ITEM_IN_GROUP;
}

/* For loading without a branch. Past the end an item repeats its first element, which no other item
 * writes, and must not store what it computes from that. One with no element must have returned. */
FUNCTION gpu_index batch_index_below(int k, gpu_index count) {
  return batch_index(k) < count ? batch_index(k) : batch_index(0);
}

/* `n` is not negative. */
FUNCTION gpu_index quotient(gpu_index n, gpu_divisor by) {
  return (gpu_index)((HIGH_PRODUCT((gpu_uint64)n, (gpu_uint64)by.multiplier) + n) >> by.shift);
}

/* Takes the innermost coordinate off a row-major index. */
FUNCTION gpu_index peel(gpu_index *index, gpu_divisor size) {
  gpu_index outer = quotient(*index, size), coordinate = *index - outer * size.value;
  *index = outer;
  return coordinate;
}

typedef struct place {
  gpu_index in[GPU_WALK_OPERANDS];
} place;

FUNCTION place locate(const gpu_walk *walk, gpu_index index) {
  place at;
#pragma unroll
  for (int n = 0; n < GPU_WALK_OPERANDS; n++) at.in[n] = walk->starts[n];
#pragma unroll 1
  for (int d = 0; d < (int)walk->rank; d++) {
    gpu_index coordinate = peel(&index, walk->dims[d].size);
#pragma unroll
    for (int n = 0; n < GPU_WALK_OPERANDS; n++) at.in[n] += coordinate * walk->dims[d].strides[n];
  }
  return at;
}

FUNCTION int lane_across(gpu_lanes lanes) { return ITEM_IN_GROUP & ((1 << lanes.across) - 1); }

FUNCTION int lane_along(gpu_lanes lanes) {
  return ITEM_IN_GROUP >> lanes.across & ((1 << lanes.along) - 1);
}

FUNCTION gpu_index lane_task(gpu_lanes lanes) { return ITEM_INDEX >> (lanes.across + lanes.along); }

/* Integers of any dtype, such as indices. Any byte but 0 is a true bool. */

FUNCTION gpu_index load_integer(input buffer, int dtype, gpu_index at) {
  if (dtype == GPU_INT64) return READ(gpu_index, buffer, at);
  if (dtype == GPU_INT32) return READ(int, buffer, at);
  if (dtype == GPU_INT16) return READ(short, buffer, at);
  int bits = READ(unsigned char, buffer, at);
  return dtype == GPU_INT8 ? (signed char)bits : dtype == GPU_BOOL ? bits != 0 : bits;
}

FUNCTION void store_integer(output buffer, int dtype, gpu_index at, gpu_index value) {
  if (dtype == GPU_INT64)
    WRITE(gpu_index, buffer, at, value);
  else if (dtype == GPU_INT32)
    WRITE(unsigned, buffer, at, value);
  else if (dtype == GPU_INT16 || dtype == GPU_UINT16)
    WRITE(unsigned short, buffer, at, value);
  else
    WRITE(unsigned char, buffer, at, dtype == GPU_BOOL ? value != 0 : value);
}

/* The 16-bit floats, rounded as in core/half.h. */

FUNCTION float widen(int dtype, unsigned short bits) {
  return dtype == GPU_HALF ? float_of_half(bits) : FLOAT_OF_BITS((unsigned)bits << 16);
}

FUNCTION unsigned short narrow(int dtype, float value) {
  if (dtype == GPU_HALF) return half_of_float(value);
  unsigned bits = BITS_OF_FLOAT(value);
  unsigned rounded = bits + 0x7fff + (bits >> 16 & 1), quiet_nan = bits | 0x400000;
  return (unsigned short)((value != value ? quiet_nan : rounded) >> 16);
}

/* A program computes in `number`, and loads and stores the narrower dtypes of that kind too.
 * Arithmetic that may overflow is done in `wrapping`. */
#if defined NUMBER_float
typedef float number, wrapping;
#define NUMBER_DTYPE GPU_FLOAT
#define NUMBER_IS_REAL 1
#elif defined NUMBER_double
typedef double number, wrapping;
#define NUMBER_DTYPE GPU_DOUBLE
#define NUMBER_IS_REAL 1
#elif defined NUMBER_int32
typedef int number;
typedef unsigned wrapping;
#define NUMBER_DTYPE GPU_INT32
#define NUMBER_IS_REAL 0
#elif defined NUMBER_int64
typedef gpu_index number;
typedef gpu_uint64 wrapping;
#define NUMBER_DTYPE GPU_INT64
#define NUMBER_IS_REAL 0
#endif

#ifndef NUMBER_none
FUNCTION number load(input buffer, int dtype, gpu_index at) {
#if defined NUMBER_float
  if (dtype != GPU_FLOAT) return widen(dtype, READ(unsigned short, buffer, at));
#elif !NUMBER_IS_REAL
  if (dtype != NUMBER_DTYPE) return (number)load_integer(buffer, dtype, at);
#endif
  return READ(number, buffer, at);
}

/* Any number can also be stored as a bool. */
FUNCTION void store(output buffer, int dtype, gpu_index at, number value) {
  if (dtype == NUMBER_DTYPE) WRITE(number, buffer, at, value);
#if NUMBER_IS_REAL
  else if (dtype == GPU_BOOL)
    WRITE(unsigned char, buffer, at, value != 0);
  else
    WRITE(unsigned short, buffer, at, narrow(dtype, (float)value));
#else
  else
    store_integer(buffer, dtype, at, value);
#endif
}

/* No branch comes between the loads of the usual dtypes, so that they are all in flight at once. */
FUNCTION void load_batch(number *values, input buffer, int dtype, const gpu_index *at) {
  if (dtype == NUMBER_DTYPE) {
    FOR_BATCH(k) values[k] = READ(number, buffer, at[k]);
    return;
  }
#if defined NUMBER_float
  unsigned short bits[GPU_BATCH];
  FOR_BATCH(k) bits[k] = READ(unsigned short, buffer, at[k]);
  FOR_BATCH(k) values[k] = widen(dtype, bits[k]);
#elif !NUMBER_IS_REAL
  FOR_BATCH(k) values[k] = load(buffer, dtype, at[k]);
#endif
}

FUNCTION number number_of_bits(gpu_index bits) {
  union {
    gpu_index bits;
    number value;
  } both = {bits};
  return both.value;
}

/* The least and greatest values of a dtype; infinite for a real one. */

FUNCTION number highest(int dtype) {
#if NUMBER_IS_REAL
  return INFINITY;
#else
  if (dtype == GPU_INT64) return (number)(~(wrapping)0 >> 1);
  return dtype == GPU_INT32 ? 0x7fffffff : dtype == GPU_INT8 ? 127 : dtype == GPU_UINT8 ? 255 : 1;
#endif
}

FUNCTION number lowest(int dtype) {
  return dtype == GPU_UINT8 || dtype == GPU_BOOL ? 0 : -highest(dtype) - 1;
}

FUNCTION number plus(number x, number y) { return (number)((wrapping)x + (wrapping)y); }
FUNCTION number minus(number x, number y) { return (number)((wrapping)x - (wrapping)y); }
FUNCTION number times(number x, number y) { return (number)((wrapping)x * (wrapping)y); }

/* One expression, so that it may be fused. */
FUNCTION number plus_product(number sum, number x, number y) {
  return (number)((wrapping)sum + (wrapping)x * (wrapping)y);
}

/* A sum of any length, whose rounding error does not grow with it. It starts as all zeros. Add each
 * term to `low` and then call count_term; the sum is `high + low`. */
typedef struct long_sum {
  number high, low;
  unsigned terms;
} long_sum;

/* Every so often this moves `low` into `high`, and leaves what that rounded off (Knuth's TwoSum). A
 * sum that is not finite has no such remainder. */
FUNCTION void count_term(long_sum *self) {
  if (!NUMBER_IS_REAL || ++self->terms % 32 != 0) return;
  number sum = self->high + self->low, added = sum - self->high;
  number error = (self->high - (sum - added)) + (self->low - added);
  self->high = sum;
  self->low = error == error ? error : 0;
}

/* GPU_ADD, GPU_MULTIPLY, GPU_MAXIMUM or GPU_MINIMUM. A NaN wins. */
FUNCTION number combine(int op, number x, number y) {
  if (op == GPU_ADD) return plus(x, y);
  if (op == GPU_MULTIPLY) return times(x, y);
  return (op == GPU_MAXIMUM ? x > y : x < y) || x != x ? x : y;
}

/* Combines the values of the items that share a result, and gives it to each. Every item of the
 * group must call this. `cells` has one for each, and is free again on return. */
FUNCTION number combine_along(int op, number value, gpu_lanes lanes, IN_SHARED number *cells) {
  int along = lane_along(lanes);
  cells[ITEM_IN_GROUP] = value;
  GROUP_BARRIER();
  for (int reach = 1 << lanes.along >> 1; reach > 0; reach >>= 1) {
    if (along < reach)
      cells[ITEM_IN_GROUP] =
          combine(op, cells[ITEM_IN_GROUP], cells[ITEM_IN_GROUP + (reach << lanes.across)]);
    GROUP_BARRIER();
  }
  value = cells[ITEM_IN_GROUP - (along << lanes.across)];
  GROUP_BARRIER();
  return value;
}
#endif
