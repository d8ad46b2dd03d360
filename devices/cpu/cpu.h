/* The CPU's kernels, by family. */
#ifndef OPYARD_DEVICES_CPU_CPU_H
#define OPYARD_DEVICES_CPU_CPU_H

#include "devices/kept_ops.h"
#include "ops/engines.h"
#include "registry/registry.h"

DECLARE_ENGINES(cpu)

extern const kernel_table cpu_arithmetic_kernels;
extern const kernel_table cpu_cast_kernels;
extern const kernel_table cpu_generate_kernels;
extern const kernel_table cpu_pick_kernels;
extern const kernel_table cpu_logic_kernels;
extern const kernel_table cpu_unary_kernels;
extern const kernel_table cpu_ranking_kernels;
extern const kernel_table cpu_reduction_kernels;
extern const kernel_table cpu_scan_kernels;
extern const kernel_table cpu_softmax_kernels;

#endif
