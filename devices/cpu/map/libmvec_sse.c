#include "devices/cpu/map/libmvec.h"

#if HAS_LIBMVEC
#define LOOPS libmvec_sse
#define VECTOR_BYTES 16
#define PREFIX_float _ZGVbN4
#define PREFIX_double _ZGVbN2
#include "devices/cpu/map/libmvec.inc"
#endif
