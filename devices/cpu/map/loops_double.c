/* The elementwise loops that compute in double. */

typedef double number;
typedef double _Complex complex_number;
#define NUMBER_IS_REAL 1
#include "devices/cpu/map/formulas.inc"

#define ELEMENT double
#define TYPED(name) name##_double
#include "devices/cpu/map/loops.inc"

#define ELEMENT complex_number
#define TYPED(name) name##_complex128
#define ELEMENT_IS_COMPLEX
#define ELEMENT_IS_RARE
#include "devices/cpu/map/loops.inc"
