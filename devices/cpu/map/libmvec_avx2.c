#include "devices/cpu/map/libmvec.h"

#if HAS_LIBMVEC
#define LOOPS libmvec_avx2
#define VECTOR_BYTES 32
#define PREFIX_float _ZGVdN8
#define PREFIX_double _ZGVdN4
#include "devices/cpu/map/libmvec.inc"
#endif
