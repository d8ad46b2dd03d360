/* Compiles the file SIMD_TEMPLATE once for each width of vector, on elements of the type ELEMENT.
 * It is for loops that hold vectors by name, and so cannot be one SIMD_FUNCTION. The file can use:
 *
 *   VECTOR_BYTES     the width
 *   VECTOR_TARGET    what goes before each of its functions
 *   VECTORED(name)   a name that differs for each type and width
 *
 * SIMD_LEVELS(name, type) then lists one name's versions, as an array indexed by simd_level. */

#ifndef VECTORED
#define SIMD_JOIN(name, type, bytes) name##_##type##_##bytes
#define SIMD_NAME(name, type, bytes) SIMD_JOIN(name, type, bytes)
#define VECTORED(name) SIMD_NAME(name, ELEMENT, VECTOR_BYTES)
#if SIMD_X86
#define SIMD_LEVELS(name, type) \
  { name##_##type##_16, name##_##type##_32, name##_##type##_64 }
#else
#define SIMD_LEVELS(name, type) \
  { name##_##type##_16 }
#endif
#endif

#define VECTOR_BYTES 16
#define VECTOR_TARGET
#include SIMD_TEMPLATE
#undef VECTOR_BYTES
#undef VECTOR_TARGET

#if SIMD_X86
#define VECTOR_BYTES 32
#define VECTOR_TARGET SIMD_FOR_AVX2
#include SIMD_TEMPLATE
#undef VECTOR_BYTES
#undef VECTOR_TARGET

#define VECTOR_BYTES 64
#define VECTOR_TARGET SIMD_FOR_AVX512
#include SIMD_TEMPLATE
#undef VECTOR_BYTES
#undef VECTOR_TARGET
#endif

#undef ELEMENT
