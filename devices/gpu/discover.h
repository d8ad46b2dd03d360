#ifndef OPYARD_DEVICES_GPU_DISCOVER_H
#define OPYARD_DEVICES_GPU_DISCOVER_H

#include "registry/registry.h"

/* Registers built-in GPU kernels. They are declared on a machine with no GPU too, but not for
 * double if one of the GPUs that OPYARD_GPU selects lacks it. */
TF_Code gpu_add_kernel_table(opyard_registry *registry, const kernel_table *table,
                             TF_Status *status);

/* The types that the GPUs' kernels take. Strings and handles stay in host memory, and double is
 * left out if one of this process's GPUs lacks it. */
dtype_set gpu_dtypes(void);

#endif
