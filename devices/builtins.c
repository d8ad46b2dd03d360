/* What libopyard has built in: the standard ops, over the engines of the CPU and the GPU. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/fusion/passes.h"
#include "devices/gpu/discover.h"
#include "devices/gpu/gpu.h"
#include "ops/family.h"

static const engines cpu_engines = {ENGINES_OF(cpu)};
static const engines gpu_engines = {ENGINES_OF(gpu)};

/* GPU kernels are declared on every machine, so that a check can answer for an absent device. */
TF_Code registry_add_builtins(opyard_registry *registry, TF_Status *status) {
  const builtin_device devices[] = {{ON_CPU, "CPU", &cpu_engines, DTYPES_ALL, true},
                                    {ON_GPU, "GPU", &gpu_engines, gpu_dtypes(), false}};
  graph_register_passes(&cpu_passes);
  return builtin_ops_add(registry, devices, COUNT_OF(devices), status);
}
