/* The elementwise loops that compute in int64. */
#include <stdint.h>

typedef int64_t number;
typedef uint64_t wrapping;
#define NUMBER_IS_REAL 0
#include "devices/cpu/map/formulas.inc"

#define ELEMENT int64_t
#define UNSIGNED_ELEMENT uint64_t
#define TYPED(name) name##_int64
#include "devices/cpu/map/loops.inc"
