/* Lookup tables, and the files that fill them. ReadFile, WriteFile, PrintV2 and Print are here too.
 */
#include <unistd.h>

#include "../support/model_files.h"
#include "transcript.h"

typedef TFE_TensorHandle *handle;

static TFE_Context *context;

/* Every input, until the next section starts. */
static handle kept[256];
static int kept_count;

static handle keep(handle made) {
  if (kept_count == COUNT(kept)) abort();
  return kept[kept_count++] = made;
}

static void start_section(const char *title) {
  while (kept_count > 0) TFE_DeleteTensorHandle(kept[--kept_count]);
  say("# %s", title);
}

#define SIZE(...) ((shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define VALUES(...) ((const double[]){__VA_ARGS__})
#define NUMBERS(dtype, size, ...) keep(new_handle(dtype, size, VALUES(__VA_ARGS__)))
#define IDS(...) NUMBERS(TF_INT64, SIZE(COUNT(VALUES(__VA_ARGS__))), __VA_ARGS__)
#define ID(value) NUMBERS(TF_INT64, (shape){0}, value)

static handle word(const char *spelling) { return keep(new_string_handle(spelling)); }

/* An op with inputs, which end with NULL. */
static TFE_Op *op_on(const char *name, const handle *inputs) {
  TFE_Op *op = new_op(context, name, NULL);
  for (; *inputs; inputs++) TFE_OpAddInput(op, *inputs, status);
  require(name);
  return op;
}

#define OP(name, ...) op_on(name, (const handle[]){__VA_ARGS__, NULL})

static TFE_Op *with_string(TFE_Op *op, const char *attr, const char *value) {
  TFE_OpSetAttrString(op, attr, value, strlen(value));
  return op;
}

static TFE_Op *with_int(TFE_Op *op, const char *attr, int64_t value) {
  TFE_OpSetAttrInt(op, attr, value);
  return op;
}

static TFE_Op *with_value_shape(TFE_Op *op, shape size) {
  TFE_OpSetAttrShape(op, "value_shape", size.dims, size.rank, status);
  return op;
}

/* The vector of the words between the commas. */
static handle words(const char *list) {
  TFE_Op *op = OP("StringSplit", keep(take_result(OP("ExpandDims", word(list), ID(0)))), word(","));
  handle results[3];
  TFE_Execute(op, results, &(int){3}, status);
  require("splitting words");
  TFE_DeleteOp(op);
  for (int i = 0; i < 3; i++) keep(results[i]);
  return results[1];
}

static TFE_Op *with_types(TFE_Op *op, TF_DataType key, TF_DataType value) {
  TFE_OpSetAttrType(op, "key_dtype", key);
  TFE_OpSetAttrType(op, "value_dtype", value);
  return op;
}

static TFE_Op *table_op(const char *name, TF_DataType key, TF_DataType value) {
  return with_types(new_op(context, name, NULL), key, value);
}

static TFE_Op *named(const char *op, const char *name) {
  return with_string(table_op(op, TF_STRING, TF_INT64), "shared_name", name);
}

static handle make(TFE_Op *op) { return keep(take_result(op)); }

static handle new_static(TF_DataType key, TF_DataType value) {
  return make(table_op("AnonymousHashTable", key, value));
}

static void find(const char *label, handle table, handle keys, handle otherwise) {
  execute_once(label, OP("LookupTableFindV2", table, keys, otherwise));
}

static void import(const char *label, handle table, handle keys, handle values) {
  execute_once(label, OP("LookupTableImportV2", table, keys, values));
}

static void insert(const char *label, handle table, handle keys, handle values) {
  execute_once(label, OP("LookupTableInsertV2", table, keys, values));
}

static void size(const char *label, handle table) {
  execute_once(label, OP("LookupTableSizeV2", table));
}

/* Only a dense table, or one of one entry, has an order that both libraries keep. */
static void export(const char *label, handle table, TF_DataType key, TF_DataType value) {
  TFE_Op *op = OP("LookupTableExportV2", table);
  TFE_OpSetAttrType(op, "Tkeys", key);
  TFE_OpSetAttrType(op, "Tvalues", value);
  execute_once(label, op);
}

static void static_tables(void) {
  start_section("static tables");
  handle table = new_static(TF_STRING, TF_INT64);
  handle keys = words("a,a word that is too long to lie in its element,c,a");
  find("find before it is filled", table, keys, ID(-1));
  export("export before it is filled", table, TF_STRING, TF_INT64);
  size("size before it is filled", table);
  import("import too few values", table, keys, IDS(1, 2));
  import("import no keys", table, words(""), NUMBERS(TF_INT64, SIZE(0), 0));
  import("import other types", table, IDS(1), IDS(1));
  import("import, with one entry twice", table, keys, IDS(1, 2, 3, 1));
  size("size", table);
  find("find", table, words("c,z,a,a word that is too long to lie in its element"), ID(-1));
  find("find a scalar", table, word("c"), ID(-1));
  find("find nothing", table, words(""), ID(-1));
  find("find with a misshapen default", table, keys, IDS(1, 2));
  find("find other keys", table, IDS(1), ID(-1));
  find("find other values", table, keys, word("?"));
  import("import the same again", table, words("c,a,a word that is too long to lie in its element"),
         IDS(3, 1, 2));
  import("import others", table, words("x"), IDS(1));
  insert("insert", table, words("x"), IDS(1));
  execute_once("remove", OP("LookupTableRemoveV2", table, keys));
  import("two values for one key", new_static(TF_STRING, TF_INT64), keys, IDS(1, 2, 3, 4));

  table = new_static(TF_INT64, TF_STRING);
  execute_once("initialize from a scalar", OP("InitializeTableV2", table, ID(7), word("a")));
  execute_once("initialize", OP("InitializeTableV2", table, IDS(-7), words("seven")));
  find("find a matrix", table, NUMBERS(TF_INT64, SIZE(2, 2), 7, -7, 0, -7), word("?"));
  export("export", table, TF_INT64, TF_STRING);

  table = new_static(TF_INT32, TF_FLOAT);
  import("import a matrix", table, NUMBERS(TF_INT32, SIZE(1, 2), 4, 5),
         NUMBERS(TF_FLOAT, SIZE(1, 2), 0.5, -2));
  find("find floats", table, NUMBERS(TF_INT32, SIZE(3), 5, 6, 4), NUMBERS(TF_FLOAT, (shape){0}, 9));
  execute_once("float keys", table_op("HashTableV2", TF_FLOAT, TF_INT64));
}

static void mutable_tables(void) {
  start_section("mutable tables");
  handle table = make(table_op("AnonymousMutableHashTable", TF_STRING, TF_INT64));
  find("find in a new one", table, words("a"), ID(-1));
  export("export a new one", table, TF_STRING, TF_INT64);
  insert("insert", table, words("a,b,c,a"), IDS(1, 2, 3, 4));
  insert("insert too few values", table, words("a,b"), ID(1));
  find("find, with a default for each", table, words("a,z,c,y"), IDS(-1, -2, -3, -4));
  execute_once("remove", OP("LookupTableRemoveV2", table, words("a,z,b")));
  export("export", table, TF_STRING, TF_INT64);
  import("import", table, words("x,y"), IDS(8, 9));
  find("find after it", table, words("c,x,y"), ID(-1));
  execute_once("initialize", OP("InitializeTableV2", table, words("a"), IDS(1)));

  const char *op = "AnonymousMutableHashTableOfTensors";
  execute_once("vectors without a shape", table_op(op, TF_INT64, TF_DOUBLE));
  execute_once("vectors of unknown size",
               with_value_shape(table_op(op, TF_INT64, TF_DOUBLE), SIZE(-1)));
  table =
      make(with_value_shape(table_op("MutableHashTableOfTensorsV2", TF_INT64, TF_DOUBLE), SIZE(3)));
  insert("insert a vector", table, IDS(5), NUMBERS(TF_DOUBLE, SIZE(1, 3), 1, 2, 3));
  find("find vectors", table, IDS(6, 5), NUMBERS(TF_DOUBLE, SIZE(3), 7, 8, 9));
  find("find with a scalar default", table, IDS(6, 5), NUMBERS(TF_DOUBLE, (shape){0}, 7));
  export("export vectors", table, TF_INT64, TF_DOUBLE);
}

static TFE_Op *dense_op(const char *name, handle empty, handle deleted, int buckets) {
  TFE_Op *op = with_int(OP(name, empty, deleted), "initial_num_buckets", buckets);
  TFE_OpSetAttrType(op, "value_dtype", TF_INT64);
  return op;
}

static void dense_tables(void) {
  start_section("dense tables");
  const char *op = "AnonymousMutableDenseHashTable";
  execute_once("equal reserved keys", dense_op(op, ID(0), ID(0), 4));
  execute_once("reserved keys of two shapes", dense_op(op, ID(0), IDS(1), 4));
  execute_once("6 buckets", dense_op(op, ID(0), ID(-1), 6));
  handle table = make(dense_op("MutableDenseHashTableV2", ID(0), ID(-1), 4));
  insert("insert", table, IDS(2), IDS(20));
  insert("insert so many that it grows", table, IDS(-7, 9, 17, 25), IDS(1, 2, 3, 4));
  export("export", table, TF_INT64, TF_INT64);
  insert("insert the empty key", table, IDS(0), IDS(1));
  find("find the deleted key", table, IDS(-1), ID(7));
  execute_once("remove", OP("LookupTableRemoveV2", table, IDS(9, 10)));
  find("find", table, IDS(25, 9, -7), ID(7));
  import("import buckets", table, NUMBERS(TF_INT64, SIZE(4, 1), 0, -1, 5, 3),
         NUMBERS(TF_INT64, SIZE(4, 1), 0, 1, 50, 30));
  size("size", table);
  find("find after it", table, IDS(5, 3, 25), ID(7));

  table = make(dense_op(op, word(""), word("$"), 16));
  insert("insert words", table, words("a,bc,more than eight bytes,d"), IDS(1, 2, 3, 4));
  export("export words", table, TF_STRING, TF_INT64);

  table = make(with_value_shape(dense_op(op, IDS(0, 0), IDS(1, 1), 8), SIZE(2)));
  handle pairs = NUMBERS(TF_INT64, SIZE(3, 2), 3, 4, 0, 1, -5, 6);
  insert("insert pairs", table, pairs, pairs);
  export("export pairs", table, TF_INT64, TF_INT64);
  find("find pairs", table, NUMBERS(TF_INT64, SIZE(2, 2), 4, 3, 0, 1), IDS(8, 9));
  find("find what is no pair", table, IDS(3, 4), IDS(8, 9));
}

static void sharing(void) {
  start_section("sharing");
  const char *op = "MutableHashTableV2";
  insert("insert by name", make(named(op, "shared")), words("a,b"), IDS(1, 2));
  start_section("sharing, once the handles and kernels are gone");
  TFE_ContextClearCaches(context);
  handle table = make(named(op, "shared"));
  size("the same name", table);
  size("the same name, by another op", make(named("HashTableV2", "shared")));
  size("another name", make(named(op, "other")));
  size("another container", make(with_string(named(op, "shared"), "container", "box")));
  size("the default container", make(with_string(named(op, "shared"), "container", "localhost")));
  execute_once("the same name with other types",
               with_string(table_op(op, TF_INT64, TF_INT64), "shared_name", "shared"));
  execute_once("a reserved name", named(op, "_shared"));
  execute_once("a bad container", with_string(named(op, "shared"), "container", "a b"));

  TFE_Op *variable_op = with_string(new_op(context, "VarHandleOp", NULL), "shared_name", "shared");
  TFE_OpSetAttrType(variable_op, "dtype", TF_INT64);
  TFE_OpSetAttrShape(variable_op, "shape", NULL, 0, status);
  handle variable = make(variable_op);
  execute_once("assign a variable of the same name", OP("AssignVariableOp", variable, ID(1)));
  size("the variable as a table", variable);
  size("the table after that", table);

  execute_once("destroy", OP("DestroyResourceOp", table));
  size("destroyed", table);
  make(named(op, "shared"));
  size("made again", table);

  insert("insert into a kernel's own", make(named(op, "")), words("a"), IDS(1));
  size("the same kernel's", make(named(op, "")));
  op = "AnonymousMutableHashTable";
  insert("insert into an anonymous one", make(table_op(op, TF_STRING, TF_INT64)), words("a"),
         IDS(1));
  size("another anonymous one", make(table_op(op, TF_STRING, TF_INT64)));
}

static TFE_Op *from_file(handle table, const char *contents, int key_index, int value_index) {
  if (contents) files_write("words.txt", contents, strlen(contents));
  TFE_Op *op = OP("InitializeTableFromTextFileV2", table, word(contents ? "words.txt" : "missing"));
  return with_int(with_int(op, "key_index", key_index), "value_index", value_index);
}

static void vocabulary(const char *label, const char *contents, int vocab_size) {
  handle table = new_static(TF_STRING, TF_INT64);
  TFE_Op *op = with_int(from_file(table, contents, -2, -1), "vocab_size", vocab_size);
  if (execute_once(label, with_int(op, "offset", 10)))
    find("find", table, words("a,b b,c"), ID(-1));
}

static void text_files(void) {
  start_section("vocabulary files");
  vocabulary("lines", "a\nb b\nc\n", -1);
  vocabulary("no last newline", "a\nb b\nc", -1);
  vocabulary("CRLF", "a\r\nb b\r\nc\r\n", 3);
  vocabulary("spaces count", "a \nb b\n\tc\n", -1);
  vocabulary("the first lines", "a\nb b\n\nc\n", 2);
  vocabulary("too few lines", "a\nb b\nc\n", 4);
  vocabulary("no lines wanted", "a\n", 0);
  vocabulary("an empty line", "a\n\n", -1);
  vocabulary("an empty file", "", -1);
  vocabulary("a word twice", "a\na\n", -1);
  vocabulary("no file", NULL, -1);

  start_section("files of columns");
  handle table = new_static(TF_INT64, TF_FLOAT);
  execute_once("too few columns", from_file(table, "1\t2\n", 0, 2));
  execute_once("no number", from_file(table, "1\tx\n", 0, 1));
  execute_once("line numbers as floats", from_file(table, "1\n", 0, -1));
  execute_once("whole lines as floats", from_file(table, "1\n", 0, -2));
  execute_once("a long delimiter", with_string(from_file(table, "1\n", 0, 0), "delimiter", ", "));
  for (int i = 0; i < 2; i++)
    execute_once("columns",
                 with_string(from_file(table, "0.5,x, 7\n-1e3,,8,y\n", 2, 0), "delimiter", ","));
  find("find", table, IDS(8, 7, 6), NUMBERS(TF_FLOAT, (shape){0}, 9));
  table = new_static(TF_INT64, TF_STRING);
  execute_once("numbered lines", from_file(table, "a\tb\nc\n", -1, -2));
  find("find", table, IDS(1, 0), word("?"));
  table = new_static(TF_STRING, TF_INT32);
  execute_once("int32 with an offset", with_int(from_file(table, "a\t1\n", 0, 1), "offset", 5));
  export("export", table, TF_STRING, TF_INT32);
  execute_once("a mutable table", from_file(make(named("MutableHashTableV2", "m")), "a\n", -2, -1));
}

static void read_file(const char *name) { execute_once(name, OP("ReadFile", word(name))); }

static void write_file(const char *name, const char *contents) {
  execute_once("write", OP("WriteFile", word(name), word(contents)));
}

static void other_files(void) {
  start_section("reading, writing and printing");
  write_file("new/folders/file", "a longer text, with \xff");
  read_file("new/folders/file");
  write_file("new/folders/file", "");
  read_file("new/folders/file");
  if (symlink("new/folders/file", "link") != 0) abort();
  write_file("link", "through a link");
  read_file("new/folders/file");
  write_file("new", "over a folder");
  write_file("link/below", "below a file");
  read_file("new");
  read_file("missing");
  read_file("");
  read_file("unknown://file");
  execute_once("read a vector", OP("ReadFile", words("link")));
  execute_once("write a vector", OP("WriteFile", word("link"), words("a")));

  for (int i = 0; i < 2; i++)
    execute_once("print to a file",
                 with_string(with_string(OP("PrintV2", word("line")), "end", ";"), "output_stream",
                             "file://printed"));
  read_file("printed");
  (void)fflush(stdout);
  execute_once("print", with_string(OP("PrintV2", word("printed")), "output_stream", "stdout"));
  execute_once("print a vector", OP("PrintV2", words("a")));
  execute_once("print to nowhere", with_string(OP("PrintV2", word("a")), "output_stream", "tty"));
  TFE_Op *op = OP("Print", IDS(1, 2));
  TFE_OpAddInputList(op, (handle[]){word("a"), ID(3)}, 2, status);
  execute_once("print on the way", op);
}

void transcript(void) {
  files_enter_scratch_folder();
  context = new_context(new_options(1, false));
  static_tables();
  mutable_tables();
  dense_tables();
  sharing();
  text_files();
  other_files();
  start_section("end");
  TFE_DeleteContext(context);
}
