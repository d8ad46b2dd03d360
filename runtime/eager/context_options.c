/* TFE_ContextOptions, and the ConfigProto behind them. */
#include "proto/codec.h"
#include "runtime/eager/context.h"

TFE_ContextOptions *TFE_NewContextOptions(void) {
  TFE_ContextOptions *options = mem_alloc(sizeof *options);
  if (options) *options = (TFE_ContextOptions){.policy = TFE_DEVICE_PLACEMENT_SILENT};
  return options;
}

void TFE_DeleteContextOptions(TFE_ContextOptions *options) {
  if (options) plan_settings_release(&options->settings);
  mem_free(options);
}

void opyard_context_options_set_registry(TFE_ContextOptions *options, opyard_registry *registry) {
  if (!options) return;
  if (registry) registry_retain(registry);
  opyard_registry_release(options->settings.registry);
  options->settings.registry = registry;
}

void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char enable) {
  if (options) options->async = enable != 0;
}

void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions *options,
                                                TFE_ContextDevicePlacementPolicy policy) {
  if (options) options->policy = policy;
}

void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto, size_t proto_len,
                                 TF_Status *status) {
  if (!status_require(options, "the options object", status)) return;
  arena memory = {0};
  Pb__Config *config;
  attr_value bytes;
  if (proto_decode(&pb__config__descriptor, proto, proto_len, &memory, &config, status) == TF_OK &&
      attr_make_bytes(&bytes, ATTR_STRING, proto, proto_len, status) == TF_OK) {
    attr_release(options->settings.config);
    options->settings.config = bytes;
    options->settings.intra_op_threads =
        config->intra_op_parallelism_threads > 0 ? config->intra_op_parallelism_threads : 0;
  }
  arena_destroy(&memory);
}

TF_Buffer *TF_CreateConfig(unsigned char enable_xla_compilation,
                           unsigned char gpu_memory_allow_growth, unsigned int num_cpu_devices) {
  Pb__Config__DeviceCount cpus = PB__CONFIG__DEVICE_COUNT__INIT, *counts[] = {&cpus};
  cpus.key = "CPU";
  cpus.value = num_cpu_devices < INT32_MAX ? (int32_t)num_cpu_devices : INT32_MAX;
  Pb__Config__GpuOptions gpu = PB__CONFIG__GPU_OPTIONS__INIT;
  gpu.allow_growth = gpu_memory_allow_growth != 0;
  Pb__Config__GraphOptions__OptimizerOptions optimizer =
      PB__CONFIG__GRAPH_OPTIONS__OPTIMIZER_OPTIONS__INIT;
  optimizer.global_jit_level = enable_xla_compilation ? 1 : -1;
  Pb__Config__GraphOptions graph = PB__CONFIG__GRAPH_OPTIONS__INIT;
  graph.optimizer_options = &optimizer;

  Pb__Config config = PB__CONFIG__INIT;
  config.n_device_count = COUNT_OF(counts);
  config.device_count = counts;
  config.gpu_options = &gpu;
  config.graph_options = &graph;
  return proto_finish(&config, &(arena){0}, NULL);
}
