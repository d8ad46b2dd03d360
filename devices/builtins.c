/* What libopyard has built in: the standard ops, over the engines of the CPU and the GPU. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/fusion/passes.h"
#include "devices/cpu/image/resample.h"
#include "devices/cpu/map/fake_quant.h"
#include "devices/cpu/move/scatter.h"
#include "devices/cpu/nn/engines.h"
#include "devices/cpu/signal/fft.h"
#include "devices/cpu/threads.h"
#include "devices/gpu/discover.h"
#include "devices/gpu/gpu.h"
#include "graph/grappler/optimizers.h"
#include "ops/family.h"

static void cpu_threads_for(const TF_OpKernelContext *context, int64_t count, int64_t item_work,
                            threads_body body, void *job) {
  threads_for(context, count, item_work, body, job);
}

static const host_engines cpu_host_engines = {
    .threads_for = cpu_threads_for,
    .threads_for_with_scratch = threads_for_with_scratch,
    .threads_wanted = threads_wanted,
    .threads_run = threads_run,
    .array = KEPT_ENGINE("array") ? &(const array_engines){.scatter = cpu_scatter} : NULL,
    .signal = KEPT_ENGINE("signal") ? &cpu_signal_engines : NULL,
    .image = KEPT_ENGINE("image") ? &cpu_image_engines : NULL,
    .nn = &cpu_nn_engines,
    .math = KEPT_ENGINE("math") ? &cpu_math_engines : NULL,
};

static const engines cpu_engines = {ENGINES_OF(cpu).host = &cpu_host_engines};
static const engines gpu_engines = {ENGINES_OF(gpu)};

static void register_passes(void) {
  graph_register_passes(&plugin_optimizer_passes);
  graph_register_passes(&cpu_passes);
}

/* GPU kernels are declared on every machine, so that a check can answer for an absent device. */
TF_Code builtin_op_implement(known_op *op, TF_Status *status) {
  const builtin_device devices[] = {{ON_CPU, "CPU", &cpu_engines, DTYPES_ALL, true},
                                    {ON_GPU, "GPU", &gpu_engines, gpu_dtypes(), false}};
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_passes);
  return builtin_op_implement_on(op, devices, COUNT_OF(devices), status);
}
