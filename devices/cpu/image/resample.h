/* The CPU's engines for resampling images. */
#ifndef OPYARD_DEVICES_CPU_IMAGE_RESAMPLE_H
#define OPYARD_DEVICES_CPU_IMAGE_RESAMPLE_H

#include "ops/image/engines.h"

extern const image_engines cpu_image_engines;

#endif
