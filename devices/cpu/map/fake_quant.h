/* The host engine of ops/elementwise/fake_quant.h. */
#ifndef OPYARD_DEVICES_CPU_MAP_FAKE_QUANT_H
#define OPYARD_DEVICES_CPU_MAP_FAKE_QUANT_H

#include "ops/elementwise/fake_quant.h"

extern const math_engines cpu_math_engines;

#endif
