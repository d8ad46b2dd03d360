/* Save, Restore, SaveV2, MergeV2Checkpoints, ShardedFilename and ShardedFilespec. The files' bytes
 * are printed as a hash, so both libraries must write the same shards. The test of SavedModels has
 * TensorFlow restore a whole checkpoint. */
#include <glob.h>

#include "../support/model_files.h"
#include "transcript.h"

#define STRINGS(...) strings((const char *[]){__VA_ARGS__, NULL})

static TFE_Context *context;

static TFE_TensorHandle *strings(const char *const *items) {
  int64_t count = 0;
  while (items[count]) count++;
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, &count, 1, (size_t)count * sizeof(TF_TString));
  TF_TString *elements = TF_TensorData(tensor);
  for (int i = 0; i < count; i++) {
    TF_StringInit(&elements[i]);
    TF_StringAssignView(&elements[i], items[i], strlen(items[i]));
  }
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

static TFE_TensorHandle *floats(int64_t rows, int64_t columns) {
  return new_handle(TF_FLOAT, (shape){2, {rows, columns}}, NULL);
}

static void give_pair(TFE_Op *op, TFE_TensorHandle *first, TFE_TensorHandle *second) {
  TFE_OpAddInputList(op, (TFE_TensorHandle *[]){first, second}, 2, status);
  TFE_DeleteTensorHandle(first);
  TFE_DeleteTensorHandle(second);
}

/* Consumes the handles. */
static void save(const char *label, const char *prefix, TFE_TensorHandle *names,
                 TFE_TensorHandle *slices, TFE_TensorHandle *first, TFE_TensorHandle *second) {
  TFE_Op *op = new_op(context, "SaveV2", NULL);
  give_input(op, new_string_handle(prefix));
  give_input(op, names);
  give_input(op, slices);
  give_pair(op, first, second);
  execute_once(label, op);
}

static void save_floats(const char *label, const char *prefix, const char *name, const char *slice,
                        const char *other_name, const char *other_slice) {
  save(label, prefix, STRINGS(name, other_name), STRINGS(slice, other_slice), floats(1, 3),
       floats(2, 3));
}

static void merge(const char *label, TFE_TensorHandle *sources, const char *prefix,
                  bool allows_missing) {
  TFE_Op *op = new_op(context, "MergeV2Checkpoints", NULL);
  give_input(op, sources);
  give_input(op, new_string_handle(prefix));
  TFE_OpSetAttrBool(op, "allow_missing_files", allows_missing);
  execute_once(label, op);
}

static void list_files(const char *pattern) {
  glob_t found;
  if (glob(pattern, 0, NULL, &found) != 0) return;
  for (size_t i = 0; i < found.gl_pathc; i++) {
    FILE *file = strstr(found.gl_pathv[i], ".data") ? fopen(found.gl_pathv[i], "rb") : NULL;
    unsigned hash = 0;
    for (int byte; file && (byte = fgetc(file)) != EOF;) hash = hash * 31 + (unsigned)byte;
    if (file) fclose(file);
    say("  file %s %x", found.gl_pathv[i], hash);
  }
  globfree(&found);
}

static void show(const char *prefix) {
  TF_CheckpointReader *reader = TF_NewCheckpointReader(prefix, status);
  if (!report("  open %s", prefix)) return;
  for (int i = 0; i < TF_CheckpointReaderSize(reader); i++) {
    const char *name = TF_CheckpointReaderGetVariable(reader, i);
    TF_Tensor *tensor = TF_CheckpointReaderGetTensor(reader, name, status);
    if (report("  get %s", name)) print_tensor("    value", tensor);
    TF_DeleteTensor(tensor);
  }
  TF_DeleteCheckpointReader(reader);
}

static void saves(void) {
  save("strings and nothing", "c", STRINGS("words", "empty"), STRINGS("", ""),
       STRINGS("", "two", "more than twenty-two bytes"), floats(0, 2));
  show("c");
  list_files("c.*");
  save_floats("over an earlier one", "c", "z", "", "a", "");
  show("c");
  list_files("c.*");
  save_floats("slices", "c", "w", "3 3 0,1:-", "w", "3 3 1,2:0,3");
  show("c");
  save_floats("a slice that is the whole", "c", "v", "1 3 -:-", "w", "2 3 0,2:0,3");
  show("c");
  save_floats("one name twice", "c", "w", "", "w", "");
  save_floats("a slice of another shape", "c", "v", "3 3 0,2:-", "w", "");
  save_floats("a slice outside its tensor", "c", "v", "3 3 3,1:-", "w", "");
  save_floats("a malformed slice", "c", "v", "3 x", "w", "");
  save("too few names", "c", STRINGS("v"), STRINGS("", ""), floats(1, 1), floats(1, 1));
  show("c");
  save_floats("a missing folder", "new/c", "v", "", "w", "");
  list_files("new/*");
  save_floats("two missing folders", "x/y/c", "v", "", "w", "");
}

static void merges(void) {
  save_floats("one part", "temp/0", "a", "", "w", "4 3 0,2:-");
  save_floats("another", "temp/1", "b", "", "w", "4 3 2,2:-");
  merge("a missing part", STRINGS("temp/0", "temp/2"), "m", false);
  merge("no part that exists", STRINGS("temp/2"), "m", true);
  merge("two parts", STRINGS("temp/0", "temp/2", "temp/1"), "m", true);
  show("m");
  list_files("m.*");
  list_files("temp*");
  save_floats("one part", "temp/0", "a", "", "b", "");
  save_floats("another", "temp/1", "b", "", "c", "");
  merge("one name in both", STRINGS("temp/0", "temp/1"), "m", false);
  show("m");
}

/* Consumes the handles. */
static void save_file(const char *label, const char *path, TFE_TensorHandle *names,
                      TFE_TensorHandle *first, TFE_TensorHandle *second) {
  TFE_Op *op = new_op(context, "Save", NULL);
  give_input(op, new_string_handle(path));
  give_input(op, names);
  give_pair(op, first, second);
  execute_once(label, op);
}

static void restore(const char *label, const char *path, const char *name, TF_DataType dtype) {
  TFE_Op *op = new_op(context, "Restore", NULL);
  give_input(op, new_string_handle(path));
  give_input(op, new_string_handle(name));
  TFE_OpSetAttrType(op, "dt", dtype);
  execute_once(label, op);
}

static void single_files(void) {
  const TF_DataType types[] = {TF_FLOAT, TF_DOUBLE, TF_INT32, TF_INT64, TF_UINT8, TF_BOOL};
  for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
    save_file("a single file", "f", STRINGS("z", "a"), new_handle(types[i], (shape){0}, NULL),
              new_handle(types[i], (shape){2, {2, 3}}, NULL));
    restore("a scalar", "f", "z", types[i]);
    restore("a matrix", "f", "a", types[i]);
  }
  /* TensorFlow's kernels remember what a file had, so this one has another name. */
  save_file("two blocks", "w", STRINGS("large", "words"), floats(300, 300), STRINGS("", "two"));
  restore("strings", "w", "words", TF_STRING);
  restore("another type", "w", "words", TF_FLOAT);
  restore("a missing name", "w", "word", TF_STRING);
  restore("a missing file", "g", "words", TF_STRING);
  save_file("too few names", "w", STRINGS("a"), floats(1, 1), floats(1, 1));
  save_file("a missing folder", "absent/f", STRINGS("a", "b"), floats(1, 1), floats(1, 1));
  restore("after those", "w", "words", TF_STRING);
  files_write("text", "no table", 8);
  restore("another kind of file", "text", "words", TF_STRING);
}

static void names(void) {
  for (int with_shard = 0; with_shard < 2; with_shard++) {
    TFE_Op *op = new_op(context, with_shard ? "ShardedFilename" : "ShardedFilespec", NULL);
    give_input(op, new_string_handle("a/part"));
    if (with_shard) give_input(op, new_handle(TF_INT32, (shape){0}, (double[]){-7}));
    give_input(op, new_handle(TF_INT32, (shape){0}, (double[]){1234567}));
    execute_once("a shard's name", op);
  }
}

void transcript(void) {
  files_enter_scratch_folder();
  context = new_context(new_options(1, false));
  saves();
  merges();
  names();
  single_files();
  TFE_DeleteContext(context);
}
