/* The bytes are a record of two strings. If it is accepted, then its fields, put in quotes, must
 * make a record that gives the same ones. */
#include "core/tensor.h"
#include "tests/fuzz/fuzz.h"

enum { FIELDS = 2 };

static TFE_TensorHandle *new_string(const char *bytes, size_t size, TF_Status *status) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringAssignView(TF_TensorData(tensor), bytes, size);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

/* Writes the record again, with every field in quotes. */
static bool requote(const char *bytes, size_t size, text *out, TF_Status *status) {
  TFE_TensorHandle *record = new_string(bytes, size, status), *empty = new_string("", 0, status);
  TFE_TensorHandle *fields[FIELDS];
  TFE_Op *op = TFE_NewOp(fuzz_context(), "DecodeCSV", status);
  TFE_OpAddInput(op, record, status);
  TFE_OpAddInputList(op, (TFE_TensorHandle *[]){empty, empty}, FIELDS, status);
  TFE_Execute(op, fields, &(int){FIELDS}, status);
  bool is_accepted = TF_GetCode(status) == TF_OK;
  for (int i = 0; is_accepted && i < FIELDS; i++) {
    TF_Tensor *field = TFE_TensorHandleResolve(fields[i], status);
    const char *at = TF_StringGetDataPointer(tensor_data(field));
    text_add(out, i ? ",\"" : "\"");
    for (size_t left = TF_StringGetSize(tensor_data(field)); left > 0; left--, at++)
      text_add_bytes(out, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    text_add(out, "\"");
    TF_DeleteTensor(field);
    TFE_DeleteTensorHandle(fields[i]);
  }
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(record);
  TFE_DeleteTensorHandle(empty);
  return is_accepted;
}

bool fuzz_csv(const char *data, size_t size, TF_Status *status) {
  text first = {0}, second = {0};
  bool is_accepted = requote(data, size, &first, status);
  if (is_accepted) {
    bool is_accepted_again = requote(first.data, first.length, &second, status);
    FUZZ_CHECK(is_accepted_again && first.length == second.length &&
               memcmp(first.data, second.data, first.length) == 0);
  }
  text_destroy(&first);
  text_destroy(&second);
  return is_accepted;
}
