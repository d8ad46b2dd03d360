/* Audio that DecodeWav reads must come back the same from the file that EncodeWav writes for it. */
#include "core/tensor.h"
#include "tests/fuzz/fuzz.h"

/* Runs DecodeWav on one handle or EncodeWav on two, and replaces them with its results. */
static bool convert(const char *name, TFE_TensorHandle *handles[2], TF_Status *status) {
  TFE_Op *op = TFE_NewOp(fuzz_context(), name, status);
  for (int i = 0; i < 2 && handles[i]; i++) {
    TFE_OpAddInput(op, handles[i], status);
    TFE_DeleteTensorHandle(handles[i]);
    handles[i] = NULL;
  }
  TFE_Execute(op, handles, &(int){2}, status);
  TFE_DeleteOp(op);
  FUZZ_CHECK(TF_GetCode(status) == TF_OK || TF_GetCode(status) == TF_INVALID_ARGUMENT);
  return TF_GetCode(status) == TF_OK;
}

static TF_Buffer *bytes_of(TFE_TensorHandle *handle) {
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, NULL);
  TF_Buffer *buffer = TF_NewBufferFromString(tensor_data(tensor), tensor_bytes(tensor));
  TF_DeleteTensor(tensor);
  return buffer;
}

bool fuzz_wav(const char *data, size_t size, TF_Status *status) {
  TF_Tensor *file = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringAssignView(tensor_data(file), data, size);
  TFE_TensorHandle *handles[2] = {TFE_NewTensorHandle(file, status)};
  TF_DeleteTensor(file);
  if (!convert("DecodeWav", handles, status)) return false;
  TF_Buffer *samples = bytes_of(handles[0]);
  if (!convert("EncodeWav", handles, status)) { /* only a file's sample rate can be 0 */
    FUZZ_CHECK(strstr(TF_Message(status), "sample_rate is 0"));
    TF_DeleteBuffer(samples);
    return true;
  }
  FUZZ_CHECK(convert("DecodeWav", handles, status));
  FUZZ_CHECK_SAME(samples, bytes_of(handles[0]));
  for (int i = 0; i < 2; i++) TFE_DeleteTensorHandle(handles[i]);
  return true;
}
