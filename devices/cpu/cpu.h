/* The CPU's engines: see ops/engines.h. */
#ifndef OPYARD_DEVICES_CPU_CPU_H
#define OPYARD_DEVICES_CPU_CPU_H

#include "ops/engines.h"

DECLARE_ENGINES(cpu)

#endif
