#ifndef OPYARD_DEVICES_GPU_CUDA_DISCOVER_H
#define OPYARD_DEVICES_GPU_CUDA_DISCOVER_H

#include "runtime/device/device.h"

/* Loads NVIDIA's driver and lists the GPUs that can run this build's kernels, without opening them.
 * Errors: TF_UNAVAILABLE if there are none, TF_UNIMPLEMENTED if the build has no kernels, and
 * TF_RESOURCE_EXHAUSTED, which alone is not kept for good. */
TF_Code cuda_discover(device *const **out_devices, int *out_count, TF_Status *status);

#endif
