/* Settings for parts of TensorFlow that opyard does not have. They are off, and stay so.
 *
 * Bindings call these in passing, mostly to turn the parts off. A TensorFlow that was built without
 * XLA runs the same graph whatever they say, and so does opyard. */
#include "core/status.h"
#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api_experimental.h"

void TF_EnableXLACompilation(TF_SessionOptions *options UNUSED, unsigned char enable UNUSED) {}
void TF_SetXlaAutoJitMode(const char *mode UNUSED) {}
void TF_SetXlaMinClusterSize(int size UNUSED) {}
void TF_SetXlaConstantFoldingDisabled(unsigned char should_enable UNUSED) {}
unsigned char TF_SetXlaEnableLazyCompilation(unsigned char enable UNUSED) { return 0; }
unsigned char TF_SetTfXlaCpuGlobalJit(unsigned char enable UNUSED) { return 0; }
unsigned char TF_GetXlaAutoJitEnabled(void) { return 0; }
unsigned char TF_GetXlaConstantFoldingDisabled(void) { return 0; }

void TFE_ContextOptionsSetTfrt(TFE_ContextOptions *options UNUSED, bool use_tfrt UNUSED) {}

void TFE_ContextSetJitCompileRewrite(TFE_Context *ctx, unsigned char enable UNUSED,
                                     TF_Status *status) {
  status_require(ctx, "the context", status);
}

/* A step bounds the lives of TensorFlow's TensorArrays. Ours end with their last handle. */
void TFE_ContextStartStep(TFE_Context *ctx UNUSED) {}
void TFE_ContextEndStep(TFE_Context *ctx UNUSED) {}
