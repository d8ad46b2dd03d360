/* What drivers need to open a vendor's library at run time. */
#ifndef OPYARD_DEVICES_GPU_SYMBOLS_H
#define OPYARD_DEVICES_GPU_SYMBOLS_H

#include <dlfcn.h>
#include <stdio.h>

#include "ops/library.h"

enum { GPU_ABSENCE_SIZE = 512 };

/* Writes what a driver's `missing_library` says of its BLAS. */
static inline void gpu_describe_absence(char out[GPU_ABSENCE_SIZE], const char *library,
                                        const char *reason) {
  (void)snprintf(out, GPU_ABSENCE_SIZE,
                 "%s is missing, so matrix products and convolutions use a slower kernel (%.400s)",
                 library, reason ? reason : "it cannot be loaded");
}

#endif
