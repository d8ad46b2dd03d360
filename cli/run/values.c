/* The values that `opyard run` feeds: reading, describing and checking them. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/run/npy.h"
#include "cli/run/run.h"

enum { HIGHEST_RANK = 254 };

/* Descriptions */

static char *describe(TF_DataType dtype, const int64_t *dims, int rank) {
  cli_buffer buffer;
  FILE *out = cli_buffer_start(&buffer);
  (void)fprintf(out, "%s %s",
                npy_type_name(dtype) ? npy_type_name(dtype) : opyard_dtype_name(dtype),
                rank < 0 ? "of any shape" : "[");
  for (int i = 0; i < rank; i++) {
    if (i) (void)fputc(',', out);
    (void)fprintf(out, dims[i] < 0 ? "?" : "%" PRId64, dims[i]);
  }
  if (rank >= 0) (void)fputc(']', out);
  return cli_buffer_finish(&buffer);
}

char *run_describe(const TF_Tensor *tensor) {
  int64_t dims[HIGHEST_RANK];
  int rank = TF_NumDims(tensor);
  for (int i = 0; i < rank; i++) dims[i] = TF_Dim(tensor, i);
  return describe(TF_TensorType(tensor), dims, rank);
}

static int get_shape(TF_Graph *graph, TF_Output tensor, int64_t dims[HIGHEST_RANK]) {
  int rank = TF_GraphGetTensorNumDims(graph, tensor, NULL);
  TF_GraphGetTensorShape(graph, tensor, dims, rank, NULL);
  return rank;
}

char *run_describe_expected(TF_Graph *graph, TF_Output tensor) {
  int64_t dims[HIGHEST_RANK];
  int rank = get_shape(graph, tensor, dims);
  return describe(TF_OperationOutputType(tensor), dims, rank);
}

/* Reading */

static TF_Tensor *read_array(const char *path) {
  FILE *in = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
  TF_Tensor *array = in ? npy_read(in, cli_status()) : NULL;
  if (!array)
    cli_fail("cannot read '%s': %s", path, in ? TF_Message(cli_status()) : strerror(errno));
  (void)fclose(in);
  return array;
}

static bool is_same_name(const char *a, const char *b) { return a && b ? !strcmp(a, b) : a == b; }

void run_add_string(run_side *inputs, char *name, const char *bytes, size_t length) {
  int i = 0;
  while (i < inputs->count && (inputs->ends[i].file || !is_same_name(inputs->ends[i].name, name)))
    i++;
  if (i < inputs->count) free(name);
  run_end *end = i < inputs->count ? &inputs->ends[i] : run_add_end(inputs, name, NULL);
  end->strings =
      cli_require(reallocarray(end->strings, (size_t)end->string_count + 1, sizeof(TF_TString)));
  TF_TString *added = &end->strings[end->string_count++];
  TF_StringInit(added);
  TF_StringCopy(added, bytes, length);
  if (TF_StringGetSize(added) != length) cli_fail_for_memory();
}

TF_Tensor *run_read_value(run_end *end, int rank) {
  if (end->file) return read_array(end->file);
  /* The strings are a batch: [N], [N,1] and so on. One alone can also be a scalar. */
  if (rank < 1) rank = end->string_count > 1;
  int64_t dims[HIGHEST_RANK];
  for (int i = 0; i < rank; i++) dims[i] = i == 0 ? end->string_count : 1;
  TF_TString *strings = end->strings;
  end->strings = NULL;
  return cli_require(TF_NewTensor(TF_STRING, dims, rank, strings,
                                  (size_t)end->string_count * sizeof *strings, npy_delete_strings,
                                  NULL));
}

void run_check_value(TF_Graph *graph, TF_Output tensor, const run_end *end,
                     const TF_Tensor *value) {
  int64_t dims[HIGHEST_RANK];
  int rank = get_shape(graph, tensor, dims), skipped = rank == TF_NumDims(value) + 1;
  bool fits = rank < 0 || rank == TF_NumDims(value) + skipped;
  for (int i = skipped; fits && i < rank; i++)
    fits = dims[i] < 0 || dims[i] == TF_Dim(value, i - skipped);
  TF_DataType dtype = TF_OperationOutputType(tensor);
  if (fits && !skipped && dtype == TF_TensorType(value)) return;
  char *expected = run_describe_expected(graph, tensor), *given = run_describe(value);
  if (end->file)
    cli_warn("input '%s' is %s, but '%s' holds %s", end->name, expected, end->file, given);
  else
    cli_warn("input '%s' is %s, but was given %s", end->name, expected, given);
  free(expected);
  free(given);
  if (!end->file) exit(CLI_ERROR);
  if (dtype == TF_STRING && dtype != TF_TensorType(value))
    (void)fputs("Give it an array of strings, or use --text or --bytes.\n", stderr);
  else if (dtype != TF_TensorType(value) && npy_type_name(dtype))
    (void)fprintf(stderr, "Convert the array before saving it: array.astype(\"%s\")\n",
                  npy_type_name(dtype));
  if (fits && skipped && (dims[0] < 0 || dims[0] == 1))
    (void)fputs("Make it a batch of one: array[None]\n", stderr);
  exit(CLI_ERROR);
}
