/* The elementwise loops that compute in float. */

typedef float number;
#define NUMBER_IS_REAL 1
#include "devices/cpu/map/formulas.inc"

#define ELEMENT float
#define TYPED(name) name##_float
#include "devices/cpu/map/loops.inc"
