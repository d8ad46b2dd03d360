/* The elementwise loops that compute in float. */

typedef float number;
typedef float _Complex complex_number;
#define NUMBER_IS_REAL 1
#include "devices/cpu/map/formulas.inc"

#define ELEMENT float
#define TYPED(name) name##_float
#include "devices/cpu/map/loops.inc"

#define ELEMENT complex_number
#define TYPED(name) name##_complex64
#define ELEMENT_IS_COMPLEX
#define ELEMENT_IS_RARE
#include "devices/cpu/map/loops.inc"
