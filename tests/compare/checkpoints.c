/* TF_CheckpointReader and RestoreV2, on sound checkpoints and on damaged ones. */
#include "../support/model_files.h"
#include "transcript.h"

#define SHARD_0 "c.data-00000-of-00002"
#define SHARD_1 "c.data-00001-of-00002"
#define SLICE(...) .is_slice = true, __VA_ARGS__

static float ramp[9000];

static const stored_tensor tensors[] = {
    {"matrix", TF_FLOAT, 2, {2, 3}, .data = ramp},
    {"words", TF_STRING, 1, {3}, .data = (const char *[]){"", "two", "more than twenty-two bytes"}},
    {"scope/step", TF_INT64, .data = (int64_t[]){INT64_C(1) << 40}},
    {"scope/flags", TF_BOOL, 1, {2}, .data = (bool[]){true, false}, .shard = 1},
    {"complex", TF_COMPLEX64, 1, {2}, .data = ramp, .shard = 1},
    {"nothing", TF_DOUBLE, 2, {0, 3}, .data = ramp},
    {"parts", TF_FLOAT, 2, {3, 4}, ramp, SLICE(.length = {1, -1})},
    {"parts", TF_FLOAT, 2, {3, 4}, ramp + 10, SLICE(.start = {1, 0}, .length = {2, 1})},
    {"parts", TF_FLOAT, 2, {3, 4}, ramp + 20, 1, SLICE(.start = {1, 1}, .length = {2, 3})},
    {"long", TF_FLOAT, 1, {9000}, ramp, SLICE(.length = {64})},
    {"long", TF_FLOAT, 1, {9000}, ramp + 64, SLICE(.start = {64}, .length = {8128})},
    {"long", TF_FLOAT, 1, {9000}, ramp + 8192, SLICE(.start = {8192}, .length = {808})},
    {0},
};

static void write_sound(void) {
  files_write_checkpoint("c", tensors, (stored_format){.last_shard = 1});
}

static void get(TF_CheckpointReader *reader, const char *name) {
  TF_Tensor *tensor = TF_CheckpointReaderGetTensor(reader, name, status);
  if (!report("  get %s", name)) return;
  size_t size = TF_TensorByteSize(tensor);
  if (TF_TensorElementCount(tensor) > 100 || TF_TensorType(tensor) == TF_COMPLEX64)
    say("    %zu bytes, a ramp: %d", size, memcmp(TF_TensorData(tensor), ramp, size) == 0);
  else
    print_tensor("    value", tensor);
  TF_DeleteTensor(tensor);
}

static void read_all(const char *label, stored_format format) {
  files_write_checkpoint("c", tensors, format);
  TF_CheckpointReader *reader = TF_NewCheckpointReader("c", status);
  if (!report("%s", label)) return;
  for (int i = 0; i < TF_CheckpointReaderSize(reader); i++)
    get(reader, TF_CheckpointReaderGetVariable(reader, i));
  TF_DeleteCheckpointReader(reader);
}

static void ask_questions(void) {
  write_sound();
  TF_CheckpointReader *reader = TF_NewCheckpointReader("c", status);
  require("TF_NewCheckpointReader");
  for (int i = 0; i < TF_CheckpointReaderSize(reader); i++) {
    const char *name = TF_CheckpointReaderGetVariable(reader, i);
    int64_t dims[3] = {-1, -1, -1};
    int rank = TF_CheckpointReaderGetVariableNumDims(reader, name);
    TF_CheckpointReaderGetVariableShape(reader, name, dims, rank, status);
    report("%s: has %d, dtype %d, rank %d, dims %d %d", name,
           TF_CheckpointReaderHasTensor(reader, name),
           (int)TF_CheckpointReaderGetVariableDataType(reader, name), rank, (int)dims[0],
           (int)dims[1]);
  }
  TF_CheckpointReaderGetVariableShape(reader, "matrix", (int64_t[3]){0}, 3, status);
  report("a shape of another rank");
  say("has scope: %d", TF_CheckpointReaderHasTensor(reader, "scope"));
  get(reader, "scope");
  TF_DeleteCheckpointReader(reader);
}

/* Opens a checkpoint, gets one tensor, and then writes a sound checkpoint again. */
static void try_get(const char *label, const char *prefix, const char *name) {
  TF_CheckpointReader *reader = TF_NewCheckpointReader(prefix, status);
  if (report("%s", label)) get(reader, name);
  TF_DeleteCheckpointReader(reader);
  write_sound();
}

static void try_stored(const char *label, const stored_tensor *stored) {
  files_write_checkpoint("other", stored, (stored_format){0});
  try_get(label, "other", stored->name);
}

static void damage(void) {
  try_get("no such prefix", "absent", "matrix");
  try_get("a shard as the prefix", SHARD_0, "matrix");
  try_get("a folder as the prefix", ".", "matrix");
  remove(SHARD_1);
  try_get("a missing shard", "c", "complex");
  remove(SHARD_1);
  try_get("a missing shard that is not needed", "c", "matrix");
  files_cut(SHARD_0, 10);
  try_get("a cut-off shard", "c", "matrix");
  files_flip_bit(SHARD_0, 3);
  try_get("a changed number", "c", "matrix");
  files_flip_bit(SHARD_0, 25);
  try_get("a changed length of a string", "c", "words");
  files_flip_bit(SHARD_0, 35);
  try_get("a changed string", "c", "words");
  files_cut("c.index", -1);
  try_get("a cut-off index", "c", "matrix");
  files_cut("c.index", 0);
  try_get("an empty index", "c", "matrix");
  try_stored("a shape that is not the size's",
             (stored_tensor[]){{"t", TF_FLOAT, 1, {2}, ramp, .claimed_dim = 3}, {0}});
  try_stored("a missing slice",
             (stored_tensor[]){{"t", TF_FLOAT, 1, {4}, ramp, SLICE(.length = {3})}, {0}});
  try_stored("overlapping slices",
             (stored_tensor[]){{"t", TF_FLOAT, 1, {4}, ramp, SLICE(.length = {2})},
                               {"t", TF_FLOAT, 1, {4}, ramp, SLICE(.start = {1}, .length = {2})},
                               {0}});
}

static TFE_TensorHandle *string_vector(const char *item, int64_t count) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, &count, 1, (size_t)count * sizeof(TF_TString));
  for (int i = 0; i < count; i++) {
    TF_StringInit((TF_TString *)TF_TensorData(tensor) + i);
    TF_StringAssignView((TF_TString *)TF_TensorData(tensor) + i, item, strlen(item));
  }
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

static void restore(void) {
  static const struct {
    const char *prefix, *name, *slice;
    TF_DataType dtype;
    int extra_names;
  } rows[] = {
      {"c", "matrix", "", TF_FLOAT, 0},
      {"c", "words", "", TF_STRING, 0},
      {"c", "parts", "", TF_FLOAT, 0},
      {"c", "matrix", "2 3 -:1,2", TF_FLOAT, 0},
      {"c", "matrix", "2 3 -:-", TF_FLOAT, 0},
      {"c", "parts", "3 4 1,2:1,3", TF_FLOAT, 0},
      {"c", "parts", "3 4 0,2:0,2", TF_FLOAT, 0},
      {"c", "long", "9000 8190,4", TF_FLOAT, 0},
      {"c", "matrix", "", TF_INT32, 0},
      {"c", "matrix", "3 2 -:-", TF_FLOAT, 0},
      {"c", "matrix", "2 3 -:2,2", TF_FLOAT, 0},
      {"c", "matrix", "2 3 -", TF_FLOAT, 0},
      {"c", "matrix", "2 3 -:0,0", TF_FLOAT, 0},
      {"c", "matrix", "2 x -:-", TF_FLOAT, 0},
      {"c", "matrix", "-:-", TF_FLOAT, 0},
      {"c", "matrix", "", TF_FLOAT, 1},
      {"c", "absent", "", TF_FLOAT, 0},
      {"absent", "matrix", "", TF_FLOAT, 0},
  };
  TFE_Context *context = new_context(new_options(1, false));
  for (int i = 0; i < COUNT(rows); i++) {
    TFE_TensorHandle *inputs[] = {new_string_handle(rows[i].prefix),
                                  string_vector(rows[i].name, 1 + rows[i].extra_names),
                                  string_vector(rows[i].slice, 1)};
    TFE_Op *op = new_op(context, "RestoreV2", NULL);
    for (int k = 0; k < COUNT(inputs); k++) TFE_OpAddInput(op, inputs[k], status);
    TFE_OpSetAttrTypeList(op, "dtypes", &rows[i].dtype, 1);
    char label[100];
    snprintf(label, sizeof label, "restore %s '%s' of %s as dtype %d, with %d extra names",
             rows[i].name, rows[i].slice, rows[i].prefix, (int)rows[i].dtype, rows[i].extra_names);
    execute_once(label, op);
    for (int k = 0; k < COUNT(inputs); k++) TFE_DeleteTensorHandle(inputs[k]);
  }
  TFE_DeleteContext(context);
}

void transcript(void) {
  for (int i = 0; i < COUNT(ramp); i++) ramp[i] = (float)i;
  files_enter_scratch_folder();
  read_all("two shards", (stored_format){.last_shard = 1});
  read_all("big-endian", (stored_format){.last_shard = 1, .is_big_endian = true});
  read_all("a compressed index", (stored_format){.last_shard = 1, .is_compressed = true});
  read_all("a newer version", (stored_format){.last_shard = 1, .min_consumer = 2});
  ask_questions();
  damage();
  restore();
}
