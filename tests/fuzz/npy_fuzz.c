/* An array that is read must come back the same from the file that is written for it. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/run/npy.h"
#include "tests/fuzz/fuzz.h"

/* Through a regular file, whose size the reader can ask for. */
static TF_Tensor *read_bytes(const char *data, size_t size, TF_Status *status) {
  int descriptor = memfd_create("npy", 0);
  FUZZ_CHECK(pwrite(descriptor, data, size, 0) == (ssize_t)size);
  FILE *in = fdopen(descriptor, "rb");
  FUZZ_CHECK(in);
  TF_Tensor *tensor = npy_read(in, status);
  (void)fclose(in);
  FUZZ_CHECK(TF_GetCode(status) == TF_OK || TF_GetCode(status) == TF_INVALID_ARGUMENT);
  return tensor;
}

static TF_Buffer *encode(const TF_Tensor *tensor) {
  size_t length = 0;
  char *bytes = npy_encode(tensor, &length);
  TF_Buffer *buffer = TF_NewBufferFromString(bytes, length);
  free(bytes);
  return buffer;
}

bool fuzz_npy(const char *data, size_t size, TF_Status *status) {
  TF_Tensor *tensor = read_bytes(data, size, status);
  if (!tensor) {
    status_clear(status); /* the command escapes a message as it prints it */
    return false;
  }
  TF_Buffer *file = encode(tensor);
  TF_Tensor *copy = read_bytes(file->data, file->length, status);
  FUZZ_CHECK_OK(status);
  FUZZ_CHECK_SAME(file, encode(copy));
  TF_DeleteTensor(copy);
  TF_DeleteTensor(tensor);
  return true;
}
