#include "example.h"

#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_RANK = 8 };

void example_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(stderr, format, arguments);
  va_end(arguments);
  fputc('\n', stderr);
  _Exit(EXIT_FAILURE);
}

static void free_bytes(void *data, size_t length) {
  (void)length;
  free(data);
}

TF_Buffer *example_read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END) != 0) example_fail("cannot open %s", path);
  size_t size = (size_t)ftell(file);
  void *bytes = calloc(size + 1, 1); /* the NUL ends a search in a header */
  if (!bytes || fseek(file, 0, SEEK_SET) != 0 || fread(bytes, 1, size, file) != size)
    example_fail("cannot read %s", path);
  fclose(file);
  TF_Buffer *buffer = TF_NewBuffer();
  *buffer = (TF_Buffer){bytes, size, free_bytes};
  return buffer;
}

static TF_DataType type_in_header(const char *header, const char *path) {
  static const struct {
    const char *name;
    TF_DataType type;
  } types[] = {{"'<f4'", TF_FLOAT},   {"'<c8'", TF_COMPLEX64}, {"'<i4'", TF_INT32},
               {"'<i8'", TF_INT64},   {"'|u1'", TF_UINT8},     {"'|b1'", TF_BOOL},
               {"'bytes'", TF_STRING}};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++)
    if (strstr(header, types[i].name)) return types[i].type;
  example_fail("%s holds a type that no example has had", path);
}

/* Each record is a size of four bytes, and then room for the longest string. */
static void copy_strings(TF_Tensor *tensor, const unsigned char *records, size_t record_size) {
  TF_TString *strings = TF_TensorData(tensor);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++, records += record_size) {
    uint32_t size;
    memcpy(&size, records, sizeof size);
    TF_StringInit(&strings[i]);
    TF_StringCopy(&strings[i], (const char *)records + sizeof size, size);
  }
}

/* Version 1 of the format has the length of its header in bytes 8 and 9. */
static TF_Tensor *read_npy(const char *path) {
  TF_Buffer *file = example_read_file(path);
  const unsigned char *bytes = file->data;
  size_t start = file->length < 10 ? SIZE_MAX : 10 + bytes[8] + (size_t)256 * bytes[9];
  const char *header = start <= file->length && bytes[6] == 1 ? (const char *)bytes + 10 : "";
  char *next = strstr(header, "'shape': (");
  if (!next || !strstr(header, "'fortran_order': False"))
    example_fail("%s is no .npy file of version 1 in C order", path);

  TF_DataType type = type_in_header(header, path);
  size_t count = 1, size = file->length - start;
  int64_t dims[MAX_RANK];
  int rank = 0;
  for (next = strchr(next, '(') + 1; *next != ')' && rank < MAX_RANK; next += strspn(next, ", ")) {
    dims[rank] = strtoll(next, &next, 10);
    count *= (size_t)dims[rank++];
  }
  if (type != TF_STRING && size != count * TF_DataTypeSize(type))
    example_fail("%s has the wrong size for its shape", path);
  TF_Tensor *tensor =
      TF_AllocateTensor(type, dims, rank, type == TF_STRING ? count * sizeof(TF_TString) : size);
  if (count && type == TF_STRING)
    copy_strings(tensor, bytes + start, size / count);
  else if (count)
    memcpy(TF_TensorData(tensor), bytes + start, size);
  TF_DeleteBuffer(file);
  return tensor;
}

static void read_tensors(const char *model, int number, const char *side, example_tensors *out) {
  char pattern[PATH_MAX];
  snprintf(pattern, sizeof pattern, "%s.examples/%d/%s/*.npy", model, number, side);
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return;
  if (found.gl_pathc > EXAMPLE_MAX_TENSORS) example_fail("too many files are %s", pattern);
  for (; (size_t)out->count < found.gl_pathc; out->count++) {
    const char *path = found.gl_pathv[out->count], *name = strrchr(path, '/') + 1;
    out->keys[out->count] = strndup(name, strlen(name) - strlen(".npy"));
    out->values[out->count] = read_npy(path);
  }
  globfree(&found);
}

bool example_read(const char *model, int number, example *out_example) {
  *out_example = (example){0};
  read_tensors(model, number, "inputs", &out_example->inputs);
  read_tensors(model, number, "outputs", &out_example->outputs);
  if (out_example->inputs.count + out_example->outputs.count == 0) return false;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s.examples/%d/signature", model, number);
  TF_Buffer *name = example_read_file(path);
  snprintf(out_example->signature, sizeof out_example->signature, "%s", (const char *)name->data);
  TF_DeleteBuffer(name);
  return true;
}

bool example_has_state(const char *model) {
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s.examples/has_state", model);
  return access(path, F_OK) == 0;
}

static void clear_tensors(example_tensors *tensors) {
  for (int i = 0; i < tensors->count; i++) {
    free(tensors->keys[i]);
    TF_DeleteTensor(tensors->values[i]);
  }
  tensors->count = 0;
}

void example_clear(example *self) {
  clear_tensors(&self->inputs);
  clear_tensors(&self->outputs);
}

static void repeat_tensors(example_tensors *tensors, int times) {
  for (int i = 0; i < tensors->count; i++) {
    TF_Tensor *once = tensors->values[i];
    int64_t dims[MAX_RANK];
    for (int d = 0; d < TF_NumDims(once); d++) dims[d] = TF_Dim(once, d) * (d == 0 ? times : 1);
    size_t size = TF_TensorByteSize(once), total = size * (size_t)times;
    tensors->values[i] = TF_AllocateTensor(TF_TensorType(once), dims, TF_NumDims(once), total);
    for (size_t offset = 0; offset < total; offset += size)
      memcpy((char *)TF_TensorData(tensors->values[i]) + offset, TF_TensorData(once), size);
    TF_DeleteTensor(once);
  }
}

void example_repeat(example *self, int times) {
  repeat_tensors(&self->inputs, times);
  repeat_tensors(&self->outputs, times);
}

static bool have_same_strings(const TF_Tensor *a, const TF_Tensor *b) {
  const TF_TString *x = TF_TensorData(a), *y = TF_TensorData(b);
  bool same = true;
  for (int64_t i = 0; same && i < TF_TensorElementCount(a); i++, x++, y++)
    same = TF_StringGetSize(x) == TF_StringGetSize(y) &&
           memcmp(TF_StringGetDataPointer(x), TF_StringGetDataPointer(y), TF_StringGetSize(x)) == 0;
  return same;
}

static double tensor_error(const char *key, const TF_Tensor *wanted, const TF_Tensor *result) {
  if (TF_TensorType(result) != TF_TensorType(wanted) || TF_NumDims(result) != TF_NumDims(wanted))
    example_fail("the output '%s' has another dtype or rank than TensorFlow's", key);
  for (int d = 0; d < TF_NumDims(wanted); d++) {
    if (TF_Dim(result, d) != TF_Dim(wanted, d))
      example_fail("dimension %d of the output '%s' is %ld, but TensorFlow's is %ld", d, key,
                   (long)TF_Dim(result, d), (long)TF_Dim(wanted, d));
  }
  if (TF_TensorType(wanted) == TF_STRING) return have_same_strings(wanted, result) ? 0 : INFINITY;
  size_t size = TF_TensorByteSize(wanted);
  if (size == 0 || memcmp(TF_TensorData(result), TF_TensorData(wanted), size) == 0) return 0;
  if (TF_TensorType(wanted) != TF_FLOAT && TF_TensorType(wanted) != TF_COMPLEX64) return INFINITY;

  const float *theirs = TF_TensorData(wanted), *ours = TF_TensorData(result);
  float largest = 0, furthest = 0;
  for (size_t i = 0; i < size / sizeof(float); i++) {
    float difference = fabsf(ours[i] - theirs[i]), magnitude = fabsf(theirs[i]);
    if (!isfinite(difference)) return INFINITY;
    if (difference > furthest) furthest = difference;
    if (magnitude > largest) largest = magnitude;
  }
  return furthest > 0 ? (double)furthest / largest : 0;
}

double example_error(const example *self, TF_Tensor *const *results) {
  double error = 0;
  for (int i = 0; i < self->outputs.count; i++)
    error = fmax(error, tensor_error(self->outputs.keys[i], self->outputs.values[i], results[i]));
  return error;
}
