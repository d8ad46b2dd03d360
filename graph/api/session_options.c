#include "graph/api/session_options.h"

#include "tensorflow/c/c_api_experimental.h"

TF_SessionOptions *TF_NewSessionOptions(void) {
  TF_SessionOptions *options = mem_zeroed(1, sizeof *options);
  if (options && (options->context = TFE_NewContextOptions())) return options;
  mem_free(options);
  return NULL;
}

void TF_DeleteSessionOptions(TF_SessionOptions *options) {
  if (!options) return;
  TFE_DeleteContextOptions(options->context);
  text_destroy(&options->target);
  mem_free(options);
}

void TF_SetTarget(TF_SessionOptions *options, const char *target) {
  if (!options) return;
  text_clear(&options->target);
  if (target) text_add(&options->target, target);
}

void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t proto_len,
                  TF_Status *status) {
  if (status_require(options, "the options object", status))
    TFE_ContextOptionsSetConfig(options->context, proto, proto_len, status);
}

/* Field 1, trace_level, is FULL_TRACE or else left at its default. */
TF_Buffer *TF_CreateRunOptions(unsigned char enable_full_trace) {
  return TF_NewBufferFromString("\x08\x03", enable_full_trace ? 2 : 0);
}
