/* The CPU's array_engines. */
#ifndef OPYARD_DEVICES_CPU_MOVE_SCATTER_H
#define OPYARD_DEVICES_CPU_MOVE_SCATTER_H

#include "ops/scatter/scatter.h"

bool cpu_scatter(TF_OpKernelContext *context, const scatter *job);

#endif
