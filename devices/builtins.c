/* What libopyard has built in: the standard ops, over the engines of the CPU and the GPU. */
#include "devices/cpu/cpu.h"
#include "devices/gpu/discover.h"
#include "devices/gpu/gpu.h"
#include "graph/run/site_kernels.h"
#include "ops/family.h"
#include "ops/ops.h"

static const engines cpu_engines = {ENGINES_OF(cpu)};
static const engines gpu_engines = {ENGINES_OF(gpu)};

static TF_Code add_control_ops(opyard_registry *registry, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(registry_add_op_table(registry, &control_ops, status));
  for (size_t i = 0; i < site_kernels.count; i++) {
    kernel_table one = {.rows = &site_kernels.rows[i], .count = 1};
    if (!KEPT_OP(one.rows->op)) continue;
    STATUS_RETURN_IF_ERROR(registry_add_kernel_table(registry, "CPU", &one, status));
    STATUS_RETURN_IF_ERROR(registry_add_kernel_table(registry, "DEFAULT", &one, status));
  }
  return TF_OK;
}

/* GPU kernels are declared on every machine, so that a check can answer for an absent device. */
TF_Code registry_add_builtins(opyard_registry *registry, TF_Status *status) {
  const builtin_device devices[] = {{ON_CPU, "CPU", &cpu_engines, DTYPES_ALL, true},
                                    {ON_GPU, "GPU", &gpu_engines, gpu_dtypes(), false}};
  STATUS_RETURN_IF_ERROR(add_control_ops(registry, status));
  return builtin_ops_add(registry, devices, COUNT_OF(devices), status);
}
