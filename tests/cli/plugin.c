/* A user's plug-in: an op of its own, a kernel for a standard op, and one mistake. */
#include <stdlib.h>
#include <tensorflow/c/kernels.h>
#include <tensorflow/c/ops.h>

static void compute(void *state, TF_OpKernelContext *context) {
  (void)state;
  (void)context;
}

static void add_kernel(const char *op, const char *device_type, TF_DataType type,
                       const char *host_memory, TF_Status *status) {
  TF_KernelBuilder *builder = TF_NewKernelBuilder(op, device_type, NULL, compute, NULL);
  TF_KernelBuilder_TypeConstraint(builder, "T", type, status);
  if (host_memory) TF_KernelBuilder_HostMemory(builder, host_memory);
  TF_RegisterKernelBuilder("Mine", builder, status);
}

static void fail_to_register(TF_Status *status) {
  TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("Blur");
  TF_OpDefinitionBuilderAddAttr(op, "T: {float, bfloat}");
  TF_RegisterOpDefinition(op, status);
  add_kernel("Timestamp", "VPU", (TF_DataType)99, NULL, status);
}

void TF_InitKernel(void) {
  TF_Status *status = TF_NewStatus();
  TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("Sharpen");
  TF_OpDefinitionBuilderAddInput(op, "image: T");
  TF_OpDefinitionBuilderAddAttr(op, "T: type");
  TF_RegisterOpDefinition(op, status);
  add_kernel("Sharpen", "CPU", TF_FLOAT, NULL, status);
  add_kernel("Sharpen", "GPU", TF_FLOAT, "images", status);
  add_kernel("MatMul", "NPU", TF_HALF, NULL, status);
  if (getenv("PLUGIN_FAILS")) fail_to_register(status);
  TF_DeleteStatus(status);
}
