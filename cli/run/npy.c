/* A .npy file is a magic string, a version, the length of a header, the header as a Python dict of
 * 'descr', 'fortran_order' and 'shape', and the elements. */
#include "cli/run/npy.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAGIC "\x93NUMPY"
enum { MAGIC_LENGTH = 6, LONGEST_HEADER = 65535, HEADER_ALIGNMENT = 64, HIGHEST_RANK = 64 };

/* The 'descr' after its byte order. bfloat16 is as the ml_dtypes package saves it. */
static const struct npy_type {
  const char *code, *name;
  TF_DataType dtype;
} types[] = {
    {"b1", "bool", TF_BOOL},
    {"i1", "int8", TF_INT8},
    {"i2", "int16", TF_INT16},
    {"i4", "int32", TF_INT32},
    {"i8", "int64", TF_INT64},
    {"u1", "uint8", TF_UINT8},
    {"u2", "uint16", TF_UINT16},
    {"u4", "uint32", TF_UINT32},
    {"u8", "uint64", TF_UINT64},
    {"f2", "float16", TF_HALF},
    {"f4", "float32", TF_FLOAT},
    {"f8", "float64", TF_DOUBLE},
    {"c8", "complex64", TF_COMPLEX64},
    {"c16", "complex128", TF_COMPLEX128},
    {"V2", "bfloat16", TF_BFLOAT16},
    {"S", "str", TF_STRING},
    {0},
};

static const struct npy_type *type_of(TF_DataType dtype) {
  const struct npy_type *type = types;
  while (type->code && type->dtype != dtype) type++;
  return type;
}

const char *npy_type_name(TF_DataType dtype) { return type_of(dtype)->name; }

/* Reading. The functions that return bool are true if all is well. */

typedef struct npy_file {
  FILE *in;
  TF_Status *status;
  char descr[16];
  bool has_records, is_fortran;
  int rank;
  int64_t dims[HIGHEST_RANK];
  TF_DataType dtype;
  size_t item_size, count;
} npy_file;

static bool refuse(const npy_file *file, const char *why) {
  TF_SetStatus(file->status, TF_INVALID_ARGUMENT, why);
  return false;
}

static bool is_allocated(const npy_file *file, const void *block) {
  if (!block) TF_SetStatus(file->status, TF_RESOURCE_EXHAUSTED, "its array does not fit in memory");
  return block != NULL;
}

static bool read_exactly(const npy_file *file, void *bytes, size_t length) {
  return fread(bytes, 1, length, file->in) == length ||
         refuse(file, ferror(file->in) ? strerror(errno) : "it is cut off");
}

/* Moves past spaces and then, if it is there, past `word`. */
static bool take(const char **at, const char *word) {
  *at += strspn(*at, " \t\r\n");
  bool is_there = strncmp(*at, word, strlen(word)) == 0;
  if (is_there) *at += strlen(word);
  return is_there;
}

static bool take_string(const char **at, char *out, size_t size) {
  const char *end = take(at, "'") || take(at, "\"") ? strchr(*at, (*at)[-1]) : NULL;
  if (!end || (size_t)(end - *at) >= size) return false;
  *(char *)mempcpy(out, *at, (size_t)(end - *at)) = '\0';
  *at = end + 1;
  return true;
}

static bool take_shape(const char **at, npy_file *file) {
  if (!take(at, "(")) return false;
  for (file->rank = 0; !take(at, ")"); take(at, ",")) {
    if (file->rank == HIGHEST_RANK || **at < '0' || **at > '9') return false;
    char *end;
    errno = 0;
    file->dims[file->rank++] = strtoll(*at, &end, 10);
    if (errno) return false;
    *at = end + (*end == 'L'); /* Python 2's long */
  }
  return true;
}

static bool parse_header(const char *at, npy_file *file) {
  bool has_order = false, has_shape = false;
  if (!take(&at, "{")) return false;
  for (char key[16]; !take(&at, "}"); take(&at, ",")) {
    if (!take_string(&at, key, sizeof key) || !take(&at, ":")) return false;
    bool is_valid = false;
    if (strcmp(key, "descr") == 0) {
      file->has_records = take(&at, "[");
      is_valid = !file->has_records && take_string(&at, file->descr, sizeof file->descr);
    } else if (strcmp(key, "fortran_order") == 0) {
      file->is_fortran = take(&at, "True");
      is_valid = has_order = file->is_fortran || take(&at, "False");
    } else if (strcmp(key, "shape") == 0) {
      is_valid = has_shape = take_shape(&at, file);
    }
    if (!is_valid) return false;
  }
  return file->descr[0] && has_order && has_shape;
}

static bool read_header(npy_file *file) {
  unsigned char start[MAGIC_LENGTH + 2] = {0}, size[4] = {0};
  size_t found = fread(start, 1, sizeof start, file->in);
  if (ferror(file->in)) return refuse(file, strerror(errno));
  if (found == 0) return refuse(file, "it is empty");
  if (memcmp(start, "PK", 2) == 0)
    return refuse(file, "it is a .npz archive: unzip it, and give one of its .npy files");
  if (start[0] == 0x1f && start[1] == 0x8b)
    return refuse(file, "it is compressed: gunzip it first");
  if (memcmp(start, MAGIC, MAGIC_LENGTH) != 0)
    return refuse(file, "it is no .npy file: write one with numpy.save");
  int version = start[MAGIC_LENGTH];
  if (version < 1 || version > 3)
    return refuse(file, "it is in none of the versions 1 to 3 of the .npy format");
  if (!read_exactly(file, size, version == 1 ? 2 : 4)) return false;
  size_t length = size[0] | (size_t)size[1] << 8;
  if (size[2] || size[3]) return refuse(file, "its header is too long for a plain array");
  char header[LONGEST_HEADER + 1];
  if (!read_exactly(file, header, length)) return false;
  header[length] = '\0';
  return parse_header(header, file) ||
         refuse(file, file->has_records ? "it holds records with named fields: save one field"
                                        : "its header is damaged");
}

static const char *type_code(const npy_file *file) {
  return file->descr + (strchr("<>|=", file->descr[0]) != NULL);
}

static bool resolve_type(npy_file *file) {
  const char *code = type_code(file);
  if (code[0] == 'O')
    return refuse(file,
                  "it holds pickled Python objects: convert it with .astype() to numbers or str");
  if ((code[0] == 'S' || code[0] == 'U') && !code[1 + strspn(code + 1, "0123456789")]) {
    file->dtype = TF_STRING;
    /* `descr` has too few digits for this to overflow. */
    file->item_size = strtoull(code + 1, NULL, 10) * (code[0] == 'U' ? 4 : 1);
    if (file->item_size) return true;
  }
  for (const struct npy_type *type = types; type->code; type++) {
    if (strcmp(type->code, code) != 0 || type->dtype == TF_STRING) continue;
    file->dtype = type->dtype;
    file->item_size = TF_DataTypeSize(type->dtype);
    return true;
  }
  char why[64];
  (void)snprintf(why, sizeof why, "no tensor has its type, '%s'", file->descr);
  return refuse(file, why);
}

static bool count_elements(npy_file *file) {
  int64_t count = 1, bytes;
  bool overflows = false;
  for (int i = 0; i < file->rank; i++)
    overflows |= __builtin_mul_overflow(count, file->dims[i], &count);
  if (overflows || __builtin_mul_overflow(count, file->item_size + sizeof(TF_TString), &bytes))
    return refuse(file, "its shape is too large");
  file->count = (size_t)count;
  struct stat about;
  return fstat(fileno(file->in), &about) != 0 || !S_ISREG(about.st_mode) ||
         (size_t)about.st_size >= file->count * file->item_size || refuse(file, "it is cut off");
}

static void swap_bytes(const npy_file *file, char *bytes) {
  size_t width = file->dtype == TF_STRING ? (type_code(file)[0] == 'U' ? 4 : 1)
                                          : file->item_size / (type_code(file)[0] == 'c' ? 2 : 1);
  for (char *end = bytes + file->count * file->item_size; bytes < end; bytes += width) {
    for (size_t i = 0; i < width / 2; i++) {
      char first = bytes[i];
      bytes[i] = bytes[width - 1 - i];
      bytes[width - 1 - i] = first;
    }
  }
}

/* The file has the first index changing fastest. */
static void reorder(const npy_file *file, const char *from, char *to) {
  for (size_t i = 0; i < file->count; i++) {
    size_t rest = i, position = 0;
    for (int axis = 0; axis < file->rank; axis++) {
      position = position * (size_t)file->dims[axis] + rest % (size_t)file->dims[axis];
      rest /= (size_t)file->dims[axis];
    }
    memcpy(to + position * file->item_size, from + i * file->item_size, file->item_size);
  }
}

static bool read_in_file_order(const npy_file *file, char *elements) {
  size_t size = file->count * file->item_size;
  if (!read_exactly(file, elements, size)) return false;
  if (getc(file->in) != EOF)
    return refuse(file, "more follows its array: save each array to a file of its own");
  if (file->descr[0] == '>') swap_bytes(file, elements);
  for (size_t i = 0; file->dtype == TF_BOOL && i < size; i++)
    elements[i] = (char)(elements[i] != 0);
  return true;
}

static bool read_elements(const npy_file *file, char *elements) {
  if (!file->is_fortran) return read_in_file_order(file, elements);
  char *raw = malloc(file->count * file->item_size + 1);
  bool is_read = is_allocated(file, raw) && read_in_file_order(file, raw);
  if (is_read) reorder(file, raw, elements);
  free(raw);
  return is_read;
}

void npy_delete_strings(void *data, size_t size, void *arg) {
  (void)arg;
  for (size_t i = 0; i < size / sizeof(TF_TString); i++) TF_StringDealloc((TF_TString *)data + i);
  free(data);
}

/* Each is padded with NULs, and is bytes or UTF-32. Room for one more follows them. */
static bool convert_strings(const npy_file *file, char *padded, TF_TString *strings) {
  char *utf8 = padded + file->count * file->item_size;
  iconv_t converter = iconv_open("UTF-8", "WCHAR_T");
  bool is_valid = true;
  for (size_t i = 0; is_valid && i < file->count; i++) {
    char *bytes = padded + i * file->item_size, *end = utf8;
    size_t length = file->item_size, room = length;
    if (type_code(file)[0] == 'U') {
      is_valid = iconv(converter, &bytes, &length, &end, &room) != (size_t)-1;
      bytes = utf8;
      length = (size_t)(end - utf8);
    }
    while (length && bytes[length - 1] == '\0') length--;
    TF_StringInit(&strings[i]);
    TF_StringCopy(&strings[i], bytes, length);
  }
  iconv_close(converter);
  return is_valid || refuse(file, "a string in it is not valid Unicode");
}

static bool read_strings(const npy_file *file, TF_TString *strings) {
  char *padded = malloc(file->count ? (file->count + 1) * file->item_size : 1);
  bool is_read = is_allocated(file, padded) && read_elements(file, padded) &&
                 convert_strings(file, padded, strings);
  free(padded);
  return is_read;
}

static TF_Tensor *new_tensor(const npy_file *file) {
  if (file->dtype != TF_STRING)
    return TF_AllocateTensor(file->dtype, file->dims, file->rank, file->count * file->item_size);
  TF_TString *strings = calloc(file->count + 1, sizeof *strings);
  return strings ? TF_NewTensor(TF_STRING, file->dims, file->rank, strings,
                                file->count * sizeof *strings, npy_delete_strings, NULL)
                 : NULL;
}

TF_Tensor *npy_read(FILE *in, TF_Status *status) {
  npy_file file = {.in = in, .status = status};
  TF_SetStatus(status, TF_OK, "");
  if (!read_header(&file) || !resolve_type(&file) || !count_elements(&file)) return NULL;
  TF_Tensor *tensor = new_tensor(&file);
  if (is_allocated(&file, tensor) &&
      (file.dtype == TF_STRING ? read_strings(&file, TF_TensorData(tensor))
                               : read_elements(&file, TF_TensorData(tensor))))
    return tensor;
  TF_DeleteTensor(tensor);
  return NULL;
}

/* Writing */

static size_t longest_string(const TF_Tensor *tensor) {
  const TF_TString *strings = TF_TensorData(tensor);
  size_t longest = 1;
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++)
    if (TF_StringGetSize(&strings[i]) > longest) longest = TF_StringGetSize(&strings[i]);
  return longest;
}

/* From the magic string on. To free; NULL without memory. */
static char *make_header(const TF_Tensor *tensor, size_t item_size, size_t *out_length) {
  enum { START = MAGIC_LENGTH + 4 };
  TF_DataType dtype = TF_TensorType(tensor);
  char *header;
  FILE *out = open_memstream(&header, out_length);
  if (!out) return NULL;
  (void)fwrite(MAGIC "\1\0\0\0", 1, START, out);
  (void)fprintf(out, "{'descr': '%c%s", dtype == TF_STRING || item_size == 1 ? '|' : '<',
                type_of(dtype)->code);
  if (dtype == TF_STRING) (void)fprintf(out, "%zu", item_size);
  (void)fputs("', 'fortran_order': False, 'shape': (", out);
  for (int i = 0; i < TF_NumDims(tensor); i++)
    (void)fprintf(out, "%s%" PRId64, i ? ", " : "", TF_Dim(tensor, i));
  (void)fputs(TF_NumDims(tensor) == 1 ? ",), }" : "), }", out);
  (void)fprintf(out, "%*s", (int)(HEADER_ALIGNMENT - ftell(out) % HEADER_ALIGNMENT), "\n");
  if (fclose(out) != 0 || !header) {
    free(header);
    return NULL;
  }
  header[START - 2] = (char)((*out_length - START) & 0xff);
  header[START - 1] = (char)((*out_length - START) >> 8);
  return header;
}

char *npy_encode(const TF_Tensor *tensor, size_t *out_length) {
  bool has_strings = TF_TensorType(tensor) == TF_STRING;
  size_t count = (size_t)TF_TensorElementCount(tensor), start;
  size_t item_size = has_strings ? longest_string(tensor) : TF_DataTypeSize(TF_TensorType(tensor));
  char *header = make_header(tensor, item_size, &start);
  char *bytes = header ? calloc(count + start / item_size + 1, item_size) : NULL;
  if (bytes) memcpy(bytes, header, start);
  free(header);
  if (!bytes) return NULL;
  const TF_TString *strings = TF_TensorData(tensor);
  for (size_t i = 0; has_strings && i < count; i++)
    memcpy(bytes + start + i * item_size, TF_StringGetDataPointer(&strings[i]),
           TF_StringGetSize(&strings[i]));
  if (!has_strings && count) memcpy(bytes + start, TF_TensorData(tensor), count * item_size);
  *out_length = start + count * item_size;
  return bytes;
}
