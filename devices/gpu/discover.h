#ifndef OPYARD_DEVICES_GPU_DISCOVER_H
#define OPYARD_DEVICES_GPU_DISCOVER_H

#include "core/dtype.h"

/* The types that the GPUs' kernels take. Strings and handles stay in host memory, and double is
 * left out if one of this process's GPUs lacks it. */
dtype_set gpu_dtypes(void);

#endif
