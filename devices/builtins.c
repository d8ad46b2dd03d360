/* What libopyard has built in: the standard ops, and each device's kernels for them. */
#include "devices/cpu/cpu.h"
#include "devices/default_kernels.h"
#include "devices/gpu/discover.h"
#include "devices/gpu/gpu.h"
#include "devices/metadata_kernels.h"
#include "devices/shared_kernels.h"
#include "graph/run/site_kernels.h"
#include "ops/family.h"
#include "ops/ops.h"
#include "runtime/device/device.h"

static const op_table *const op_tables[] = {
    &array_ops, &control_ops, &elementwise_ops, &image_ops, &matrix_ops, &reduction_ops,
};

/* GPU kernels are declared on every machine, so that a check can answer for an absent device. */
static const struct {
  const char *device_type;
  const kernel_table *kernels;
} kernel_tables[] = {
    {"CPU", &metadata_kernels},
    {"CPU", &cpu_arithmetic_kernels},
    {"CPU", &cpu_cast_kernels},
    {"CPU", &cpu_logic_kernels},
    {"CPU", &cpu_unary_kernels},
    {"CPU", &cpu_ranking_kernels},
    {"CPU", &cpu_reduction_kernels},
    {"CPU", &cpu_scan_kernels},
    {"CPU", &cpu_softmax_kernels},
    {"CPU", &matmul_kernels},
    {"CPU", &window_kernels},
    {"CPU", &batch_norm_kernels},
    {"CPU", &cpu_generate_kernels},
    {"CPU", &cpu_pick_kernels},
    {"CPU", &cpu_rearrange_kernels},

    {"GPU", &metadata_kernels},
    {"GPU", &gpu_elementwise_kernels},
    {"GPU", &gpu_reduction_kernels},
    {"GPU", &gpu_ranking_kernels},
    {"GPU", &matmul_kernels},
    {"GPU", &window_kernels},
    {"GPU", &batch_norm_kernels},
    {"GPU", &gpu_generate_kernels},
    {"GPU", &gpu_pick_kernels},
    {"GPU", &gpu_rearrange_kernels},

    /* Calls. */
    {"CPU", &site_kernels},
    {"DEFAULT", &site_kernels},
};

static const engines cpu_engines = {ENGINES_OF(cpu)};
static const engines gpu_engines = {ENGINES_OF(gpu)};

static TF_Code add_kept_kernels(opyard_registry *registry, const char *device_type,
                                const kernel_table *table, TF_Status *status) {
  if (table->fill) table->fill();
  for (const kernel_row *row = table->rows; row < table->rows + table->count; row++) {
    if (!row->op || !kept_ops_include(row->op)) continue;
    kernel_row copy = *row;
    copy.code.engines = strcmp(device_type, "GPU") == 0 ? &gpu_engines : &cpu_engines;
    kernel_table one = {&copy, 1, NULL};
    STATUS_RETURN_IF_ERROR(strcmp(device_type, "GPU") == 0
                               ? gpu_add_kernel_table(registry, &one, status)
                               : registry_add_kernel_table(registry, device_type, &one, status));
  }
  return TF_OK;
}

TF_Code registry_add_builtins(opyard_registry *registry, TF_Status *status) {
  const builtin_device devices[] = {{ON_CPU, "CPU", &cpu_engines, DTYPES_ALL},
                                    {ON_GPU, "GPU", &gpu_engines, gpu_dtypes()}};
  STATUS_RETURN_IF_ERROR(builtin_ops_add(registry, devices, COUNT_OF(devices), status));
  for (size_t i = 0; i < COUNT_OF(op_tables); i++)
    STATUS_RETURN_IF_ERROR(registry_add_op_table(registry, op_tables[i], status));
  for (size_t i = 0; i < COUNT_OF(kernel_tables); i++)
    STATUS_RETURN_IF_ERROR(
        add_kept_kernels(registry, kernel_tables[i].device_type, kernel_tables[i].kernels, status));
  return default_kernels_add(registry, status);
}
