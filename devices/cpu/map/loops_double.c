/* The elementwise loops that compute in double. */

typedef double number;
#define NUMBER_IS_REAL 1
#include "devices/cpu/map/formulas.inc"

#define ELEMENT double
#define TYPED(name) name##_double
#include "devices/cpu/map/loops.inc"
