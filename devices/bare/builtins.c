/* What libopyard_graph has built in: the structural ops, on a CPU with no engines, and no GPU. */
#include "devices/gpu/discover.h"
#include "graph/grappler/optimizers.h"
#include "ops/family.h"

static void register_passes(void) { graph_register_passes(&plugin_optimizer_passes); }

TF_Code builtin_op_implement(known_op *op, TF_Status *status) {
  static const builtin_device cpu = {ON_CPU, "CPU", NULL, DTYPES_ALL, true};
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, register_passes);
  return builtin_op_implement_on(op, &cpu, 1, status);
}

TF_Code device_builtin_gpus(device *const **out_devices, int *out_count, TF_Status *status UNUSED) {
  *out_devices = NULL;
  *out_count = 0;
  return TF_OK;
}

/* So a user's type of device may always be called "GPU". */
TF_Code gpu_check_type_is_free(TF_Status *status UNUSED) { return TF_OK; }

TF_Code gpu_give_up_type(interned type UNUSED, TF_Status *status UNUSED) { return TF_OK; }
