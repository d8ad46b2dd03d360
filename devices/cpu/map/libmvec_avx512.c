#include "devices/cpu/map/libmvec.h"

#if HAS_LIBMVEC
#define LOOPS libmvec_avx512
#define VECTOR_BYTES 64
#define PREFIX_float _ZGVeN16
#define PREFIX_double _ZGVeN8
#include "devices/cpu/map/libmvec.inc"
#endif
