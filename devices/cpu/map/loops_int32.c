/* The elementwise loops that compute in int32. */
#include <stdint.h>

typedef int32_t number;
typedef uint32_t wrapping;
#define NUMBER_IS_REAL 0
#include "devices/cpu/map/formulas.inc"

#define ELEMENT int32_t
#define UNSIGNED_ELEMENT uint32_t
#define TYPED(name) name##_int32
#include "devices/cpu/map/loops.inc"

#define ELEMENT int8_t
#define UNSIGNED_ELEMENT uint8_t
#define TYPED(name) name##_int8
#include "devices/cpu/map/loops.inc"

#define ELEMENT uint8_t
#define UNSIGNED_ELEMENT uint8_t
#define TYPED(name) name##_uint8
#include "devices/cpu/map/loops.inc"
