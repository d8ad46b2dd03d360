#ifndef OPYARD_DEVICES_GPU_OPENCL_DISCOVER_H
#define OPYARD_DEVICES_GPU_OPENCL_DISCOVER_H

#include "runtime/device/device.h"

/* Loads OpenCL and opens its devices, real GPUs first. The first success is kept for good.
 * TF_UNAVAILABLE if there is no device. The calling thread waits for queued work when it ends. */
TF_Code opencl_discover(device *const **out_devices, int *out_count, TF_Status *status);

#endif
