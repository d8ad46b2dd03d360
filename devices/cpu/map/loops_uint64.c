/* The elementwise loops that compute in uint64, which no signed type can stand in for. */
#include <stdint.h>

typedef uint64_t number, wrapping;
#define NUMBER_IS_REAL 0
#include "devices/cpu/map/formulas.inc"

#define ELEMENT uint64_t
#define UNSIGNED_ELEMENT uint64_t
#define TYPED(name) name##_uint64
#define ELEMENT_IS_RARE
#include "devices/cpu/map/loops.inc"
