#include "delegate.h"

#include <stdlib.h>
#include <string.h>

#include "codegen.h"
#include "kernel.h"
#include "operations.h"

/* Without keep_dims the other axes would move, and a nest has the same rows from start to end. */
static bool reduces_rows(const opyard_node *node) {
  bool keeps_dims = false;
  opyard_attr_builder_get_bool(node->attrs, "keep_dims", &keeps_dims, NULL);
  if (!keeps_dims || !node->inputs[1]->constant) return false;
  opyard_view axes = opyard_tensor_view(node->inputs[1]->constant);
  if (axes.count != 1) return false;
  int64_t axis = axes.dtype == TF_INT32 ? *(int32_t *)axes.data : *(int64_t *)axes.data;
  return axis == -1 || (axis >= 0 && axis == node->inputs[0]->rank - 1);
}

static bool adds_to_last_axis(const opyard_node *node) {
  TF_StringView format = {0};
  opyard_attr_builder_get_string(node->attrs, "data_format", &format, NULL);
  return format.len == strlen("NHWC") && memcmp(format.data, "NHWC", format.len) == 0;
}

static bool takes(void *arg, const opyard_node *node) {
  (void)arg;
  operation kind = operation_of(node->op);
  if (kind == UNKNOWN_OPERATION || node->outputs[0]->dtype != TF_FLOAT) return false;
  if (kind == BIAS_ADD) return adds_to_last_axis(node);
  return !operation_reduces(kind) || reduces_rows(node);
}

/* Each step does nothing but set the status if it fails, and opyard then runs the nodes itself. */
static bool build(program *self, const opyard_partition *partition, TF_Status *status) {
  if (!(self->nests = nests_new(partition, status))) return false;
  self->nest_count = partition->num_outputs;
  if (!(self->code = jit_new(status))) return false;
  for (int i = 0; i < self->nest_count; i++)
    codegen_add_nest(jit_module(self->code), &self->nests[i]);
  if (!jit_compile(self->code, status)) return false;
  for (loop_nest *nest = self->nests; nest < self->nests + self->nest_count; nest++)
    if (!(nest->run = (nest_function)jit_find(self->code, nest->name, status))) return false;
  return true;
}

static void release(void *data) {
  program *self = data;
  jit_delete(self->code);
  free(self->nests);
  free(self);
}

static TF_KernelBuilder *compile(void *arg, const opyard_partition *partition, TF_Status *status) {
  (void)arg;
  program *compiled = calloc(1, sizeof *compiled);
  if (!compiled) {
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "out of memory");
    return NULL;
  }
  if (!build(compiled, partition, status)) {
    release(compiled);
    return NULL;
  }
  TF_KernelBuilder *kernel =
      TF_NewKernelBuilder(partition->name, "CPU", NULL, kernel_compute, NULL);
  opyard_kernel_builder_use_shape_function(kernel);
  opyard_kernel_builder_set_direct_call(kernel, kernel_call_directly);
  opyard_kernel_builder_set_user_data(kernel, compiled, release);
  return kernel;
}

opyard_delegate *llvm_delegate_new(opyard_registry *registry, TF_Status *status) {
  opyard_delegate_def def = {sizeof def, .name = "llvm", .takes = takes, .compile = compile};
  return opyard_delegate_new(registry, &def, status);
}
