/* The type VECTOR, which has LANES elements, and what C's operators cannot do with it or do slowly.
 * A template of simd_levels.inc starts by including this. */

#ifndef VECTOR
#include <string.h>
#if SIMD_X86
#include <immintrin.h>
#endif

#define VECTOR VECTORED(vector)
#define LANES ((int64_t)(VECTOR_BYTES / sizeof(ELEMENT)))
/* Integers as wide as the elements. A comparison sets all of a lane's bits, or none. */
#define LANE_BITS VECTORED(lane_bits)
#define VECTOR_INLINE static VECTOR_TARGET ALWAYS_INLINE
/* The same for a long function with many callers, whose copies a sanitizer takes a minute over. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define VECTOR_SPECIALIZED static VECTOR_TARGET NOINLINE
#else
#define VECTOR_SPECIALIZED VECTOR_INLINE
#endif
#define IS_FLOAT _Generic((ELEMENT)0, float : true, default : false)

/* The vector that starts at any element's address. */
#define AT(address) (*(VECTORED(stored) *)(address))
/* These two touch only so many elements in memory. The other lanes are read as zeros. */
#define LOAD_FIRST(address, count) VECTORED(load_first)(address, count)
#define STORE_FIRST(address, count, x) VECTORED(store_first)(address, count, x)
#define REPEATED(element) ((ELEMENT)(element) - (VECTOR){0})
#define EITHER(condition, then, otherwise) VECTORED(either)(condition, then, otherwise)
/* These two keep a NaN in `x`. */
#define AT_LEAST(x, least) VECTORED(at_least)(x, least)
#define AT_MOST(x, most) VECTORED(at_most)(x, most)
/* sum + x * y, for a sum that stays in its register. */
#define MULTIPLY_ADD(sum, x, y) VECTORED(multiply_add)(sum, x, y)
/* x * scale + offset, for an `x` that stays in its register. It rounds as MULTIPLY_ADD does. */
#define SCALED(x, scale, offset) VECTORED(scaled)(x, scale, offset)

#define UNROLLED _Pragma("GCC unroll 16")
#define NOT_UNROLLED _Pragma("GCC unroll 1")
#endif

typedef ELEMENT VECTOR __attribute__((vector_size(VECTOR_BYTES)));
typedef ELEMENT VECTORED(stored)
    __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(ELEMENT)), may_alias));
typedef __typeof__(((VECTOR){0} < (VECTOR){0})[0]) LANE_BITS
    __attribute__((vector_size(VECTOR_BYTES)));

VECTOR_INLINE UNUSED VECTOR VECTORED(either)(LANE_BITS condition, VECTOR then, VECTOR otherwise) {
  return (VECTOR)((condition & (LANE_BITS)then) | (~condition & (LANE_BITS)otherwise));
}

/* GCC would compare and blend, and not see that one instruction does the same. */
VECTOR_INLINE UNUSED VECTOR VECTORED(at_least)(VECTOR x, VECTOR least) {
#if VECTOR_BYTES > 16
  if (IS_FLOAT) {
    __asm__("vmaxps %2, %1, %0" : "=v"(x) : "v"(least), "v"(x));
    return x;
  }
#endif
  return EITHER(x < least, least, x);
}

VECTOR_INLINE UNUSED VECTOR VECTORED(at_most)(VECTOR x, VECTOR most) {
#if VECTOR_BYTES > 16
  if (IS_FLOAT) {
    __asm__("vminps %2, %1, %0" : "=v"(x) : "v"(most), "v"(x));
    return x;
  }
#endif
  return EITHER(x > most, most, x);
}

/* Given the choice, GCC puts the result in the register of `x` or `y`, and then spends a tenth of a
 * loop on moving sums back. */
VECTOR_INLINE UNUSED VECTOR VECTORED(multiply_add)(VECTOR sum, VECTOR x, VECTOR y) {
#if VECTOR_BYTES > 16
  if (IS_FLOAT) {
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(x), "v"(y));
    return sum;
  }
#endif
  return sum + x * y;
}

VECTOR_INLINE UNUSED VECTOR VECTORED(scaled)(VECTOR x, VECTOR scale, VECTOR offset) {
#if VECTOR_BYTES > 16
  if (IS_FLOAT) {
    __asm__("vfmadd213ps %2, %1, %0" : "+v"(x) : "v"(scale), "v"(offset));
    return x;
  }
#endif
  return x * scale + offset;
}

#if VECTOR_BYTES == 32
typedef int32_t VECTORED(mask) __attribute__((vector_size(32)));

VECTOR_INLINE UNUSED VECTORED(mask) VECTORED(first_lanes)(int64_t count) {
  return (VECTORED(mask)){0, 1, 2, 3, 4, 5, 6, 7} < (int)count;
}
#endif

VECTOR_INLINE UNUSED VECTOR VECTORED(load_first)(const ELEMENT *from, int64_t count) {
  if (count == LANES) return AT(from);
  VECTOR x = {0};
#if VECTOR_BYTES == 64
  if (IS_FLOAT) return (VECTOR)_mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
#elif VECTOR_BYTES == 32
  if (IS_FLOAT)
    return (VECTOR)_mm256_maskload_ps((const void *)from, (__m256i)VECTORED(first_lanes)(count));
#endif
  memcpy(&x, from, (size_t)count * sizeof *from);
  return x;
}

VECTOR_INLINE UNUSED void VECTORED(store_first)(ELEMENT *to, int64_t count, VECTOR x) {
  if (count == LANES) {
    AT(to) = x;
    return;
  }
#if VECTOR_BYTES == 64
  if (IS_FLOAT) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), (__m512)x);
    return;
  }
#elif VECTOR_BYTES == 32
  if (IS_FLOAT) {
    _mm256_maskstore_ps((void *)to, (__m256i)VECTORED(first_lanes)(count), (__m256)x);
    return;
  }
#endif
  memcpy(to, &x, (size_t)count * sizeof *to);
}
