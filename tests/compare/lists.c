/* Tensor lists: a seeded walk through their ops, with arguments that are usually right, and their
 * shape functions. TRANSCRIPT_STEPS sets the length of the walk, for comparing a longer one. */
#include "graphs.h"

static TFE_Context *context;
static uint64_t seed = 1;

/* Compilers evaluate arguments in different orders, so an expression draws only once. */
static int pick(int bound) {
  seed = seed * 6364136223846793005U + 1442695040888963407U;
  return (int)((seed >> 33) % (uint64_t)bound);
}

static bool rarely(void) { return pick(12) == 0; }

/* The list that the walk has reached, and the dtype and shape that its items usually have. */
static TFE_TensorHandle *list;
static TF_DataType dtype;
static shape usual;

/* Arguments. Each is printed as it is added. */

static void add(TFE_Op *op, TF_DataType type, shape size, const double *values) {
  TF_Tensor *tensor = new_tensor(type, size, values);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  putchar(' ');
  write_tensor(stdout, tensor);
  TFE_OpAddInput(op, handle, status);
  TFE_DeleteTensorHandle(handle);
  TF_DeleteTensor(tensor);
}

static void add_int(TFE_Op *op, int value) { add(op, TF_INT32, (shape){0}, &(double){value}); }

static shape item_shape(void) {
  shape size = usual;
  if (rarely()) size.rank = pick(3);
  if (pick(6) == 0) {
    int axis = pick(2);
    size.dims[axis] = pick(3);
  }
  return size;
}

static void add_data(TFE_Op *op, shape size) {
  double values[64];
  for (int i = 0, first = pick(90); i < COUNT(values); i++) values[i] = first + i;
  add(op, rarely() ? TF_DOUBLE : dtype, size, values);
}

static void add_rows(TFE_Op *op, int count) {
  shape item = item_shape(), size = {item.rank + 1, {count, item.dims[0], item.dims[1]}};
  add_data(op, rarely() ? (shape){0} : size);
}

static shape partial_shape(void) {
  shape size = item_shape();
  for (int i = 0; i < size.rank; i++)
    if (pick(3) == 0) size.dims[i] = -1;
  return pick(4) ? size : (shape){.rank = -1};
}

static void add_shape(TFE_Op *op, TF_DataType type, shape size) {
  double dims[] = {(double)size.dims[0], (double)size.dims[1]};
  if (pick(40) == 0) dims[0] = -2;
  if (size.rank < 0)
    add(op, type, (shape){0}, &(double){pick(20) ? -1 : 2});
  else
    add(op, type, pick(40) ? (shape){1, {size.rank}} : (shape){2, {1, size.rank}}, dims);
}

static void add_any_shape(TFE_Op *op) {
  shape size = partial_shape();
  add_shape(op, pick(2) ? TF_INT32 : TF_INT64, size);
}

static void add_indices(TFE_Op *op, TF_DataType type, int count, int bound) {
  double values[8];
  for (int i = 0; i < count; i++) values[i] = pick(bound);
  add(op, type, (shape){1, {count}}, values);
}

/* Looking at a list. */

static TF_Tensor *take_tensor(TFE_Op *op) {
  TFE_TensorHandle *handle = NULL;
  TFE_Execute(op, &handle, &(int){1}, status);
  TFE_DeleteOp(op);
  TF_Tensor *tensor = handle ? TFE_TensorHandleResolve(handle, status) : NULL;
  TFE_DeleteTensorHandle(handle);
  TF_SetStatus(status, TF_OK, "");
  return tensor;
}

static int length_of(TFE_TensorHandle *of) {
  TF_Tensor *tensor = take_tensor(new_op(context, "TensorListLength", of));
  int length = *(int32_t *)TF_TensorData(tensor);
  TF_DeleteTensor(tensor);
  return length;
}

static TF_Tensor *element_shape_of(TFE_TensorHandle *of) {
  TFE_Op *op = new_op(context, "TensorListElementShape", of);
  TFE_OpSetAttrType(op, "shape_type", TF_INT64);
  return take_tensor(op);
}

/* NULL for an unset item whose shape is not known. */
static TF_Tensor *item_of(TFE_TensorHandle *of, int index) {
  TFE_Op *op = new_op(context, "TensorListGetItem", of);
  TFE_OpSetAttrType(op, "element_dtype", dtype);
  for (int i = 0; i < 2; i++) {
    TFE_TensorHandle *number = new_handle(TF_INT32, (shape){0}, &(double){i ? -1 : index});
    TFE_OpAddInput(op, number, status);
    TFE_DeleteTensorHandle(number);
  }
  return take_tensor(op);
}

static void write_and_delete(TF_Tensor *tensor) {
  putchar(' ');
  if (tensor)
    write_tensor(stdout, tensor);
  else
    putchar('-');
  TF_DeleteTensor(tensor);
}

static void write_list(TFE_TensorHandle *of) {
  printf(" <");
  write_and_delete(element_shape_of(of));
  printf(" |");
  for (int i = 0, length = length_of(of); i < length; i++) write_and_delete(item_of(of, i));
  printf(" >");
}

/* TensorFlow joins items unchecked if it knows a whole element shape, and so reads out of bounds
 * where they do not have it. */
static bool is_safe_to_join(shape given, bool merges) {
  TF_Tensor *own = element_shape_of(list);
  const int64_t *dims = TF_TensorData(own);
  int rank = TF_NumDims(own) ? (int)TF_Dim(own, 0) : -1;
  bool is_whole = rank >= 0, fits = true;
  for (int i = 0; i < rank; i++) is_whole &= dims[i] >= 0;
  if (merges) {
    for (int i = 0; i < rank; i++)
      if (dims[i] >= 0 || given.rank != rank) given.dims[i] = dims[i];
    if (rank >= 0) given.rank = rank;
    is_whole = given.rank >= 0;
    for (int i = 0; i < given.rank; i++) is_whole &= given.dims[i] >= 0;
  }
  TF_DeleteTensor(own);
  for (int i = 0, length = length_of(list); is_whole && i < length; i++) {
    TF_Tensor *item = item_of(list, i);
    fits &= item && TF_NumDims(item) == given.rank;
    for (int d = !merges; fits && d < given.rank; d++) fits = TF_Dim(item, d) == given.dims[d];
    TF_DeleteTensor(item);
  }
  return fits;
}

/* The steps. */

static TFE_Op *start(const char *name, TFE_TensorHandle *input) {
  printf("%s", name);
  return new_op(context, name, input);
}

static TFE_Op *typed(TFE_Op *op) {
  TFE_OpSetAttrType(op, "element_dtype", pick(30) ? dtype : TF_DOUBLE);
  return op;
}

static TFE_Op *making_op(void) {
  static const char *const names[] = {"EmptyTensorList",      "TensorListReserve",
                                      "TensorListFromTensor", "TensorListScatter",
                                      "TensorListScatterV2",  "TensorListSplit"};
  int kind = pick(COUNT(names)), count = pick(4);
  TFE_Op *op = start(names[kind], NULL);
  if (kind < 2) {
    TFE_OpSetAttrType(op, "element_dtype", dtype);
    add_any_shape(op);
    add_int(op, pick(4) ? pick(5) : -1);
  } else if (kind < 5) {
    add_rows(op, count);
    if (kind > 2) add_indices(op, TF_INT32, count + rarely(), 4);
    add_any_shape(op);
    if (kind == 4) add_int(op, pick(8) - 2);
  } else {
    double lengths[] = {pick(3), 0};
    lengths[1] = rarely() ? -1 : pick(3);
    shape size = item_shape();
    size.dims[0] = (int64_t)(lengths[0] + (lengths[1] < 0 ? 1 : lengths[1])) + rarely();
    add_data(op, size);
    add_any_shape(op);
    add(op, TF_INT64, (shape){1, {2}}, lengths);
  }
  return op;
}

static TFE_Op *changing_op(int length) {
  static const char *const names[] = {"TensorListPushBack", "TensorListSetItem",
                                      "TensorListPopBack", "TensorListResize",
                                      "TensorListScatterIntoExistingList"};
  int kind = pick(COUNT(names)), count = pick(3);
  TFE_Op *op = start(names[kind], list);
  if (kind == 1) {
    bool grows = pick(2);
    printf(grows ? " growing" : "");
    TFE_OpSetAttrBool(op, "resize_if_index_out_of_bounds", grows);
    add_int(op, !grows && rarely() ? -1 : pick(length + 2));
  }
  if (kind < 2) add_data(op, item_shape());
  if (kind == 2) {
    shape size = partial_shape();
    add_shape(typed(op), TF_INT32, size);
  }
  if (kind == 3) add_int(op, pick(6) - 1);
  if (kind == 4) {
    add_rows(op, count);
    /* No gap, which TensorFlow would fill with empty floats. */
    add_indices(op, TF_INT32, count + rarely(), length + 1);
  }
  return op;
}

static TFE_Op *reading_op(int length) {
  static const char *const names[] = {"TensorListGetItem", "TensorListStack", "TensorListGather",
                                      "TensorListConcatV2", "TensorListConcat"};
  shape given = partial_shape();
  int kind = pick(COUNT(names));
  if (!is_safe_to_join(given, kind != 4)) kind = 0;
  TFE_Op *op = typed(start(names[kind], list));
  if (kind == 0) add_int(op, pick(length + 2) - 1);
  if (kind == 1) TFE_OpSetAttrInt(op, "num_elements", pick(2) ? -1 : length + rarely());
  if (kind == 2) add_indices(op, TF_INT32, length ? pick(4) : 0, length);
  if (kind < 4) add_shape(op, kind == 3 && pick(2) ? TF_INT64 : TF_INT32, given);
  if (kind == 3) add_indices(op, TF_INT64, pick(2) ? 0 : pick(7), 3);
  if (kind == 4) {
    printf(" rank %d: %d %d", given.rank, (int)given.dims[0], (int)given.dims[1]);
    TFE_OpSetAttrShape(op, "element_shape", given.dims, given.rank, status);
  }
  return op;
}

/* The list is added to itself, or to a new one whose items are unset. */
static TFE_Op *arithmetic_op(int length) {
  if (pick(3) == 0) return start("ZerosLike", list);
  TFE_Op *op = start("AddN", NULL), *reserve = new_op(context, "TensorListReserve", NULL);
  TFE_OpSetAttrType(reserve, "element_dtype", rarely() ? TF_DOUBLE : dtype);
  add_shape(reserve, TF_INT32, partial_shape());
  add_int(reserve, length + rarely());
  TFE_TensorHandle *unset = NULL, *terms[3] = {list, list, list};
  TFE_Execute(reserve, &unset, &(int){1}, status);
  TFE_DeleteOp(reserve);
  int count = 1 + pick(3), place = pick(3);
  if (unset && count > 1) terms[place] = unset;
  printf(" as term %d of %d", place, count);
  TFE_OpAddInputList(op, terms, count, status);
  TFE_DeleteTensorHandle(unset);
  return op;
}

/* Prints the results. A list among them becomes the walk's. */
static void run(TFE_Op *op) {
  TFE_TensorHandle *results[2] = {0};
  int count = COUNT(results);
  TFE_Execute(op, results, &count, status);
  TFE_DeleteOp(op);
  TF_Code code = TF_GetCode(status);
  printf(" -> %s", code_name(code));
  TF_SetStatus(status, TF_OK, "");
  for (int i = 0; code == TF_OK && i < count; i++) {
    if (TFE_TensorHandleDataType(results[i]) == TF_VARIANT) {
      write_list(results[i]);
      TFE_TensorHandle *earlier = list;
      list = results[i];
      results[i] = earlier;
    } else {
      write_and_delete(TFE_TensorHandleResolve(results[i], status));
    }
    TFE_DeleteTensorHandle(results[i]);
  }
  putchar('\n');
}

static void walk(long steps) {
  for (long step = 0; step < steps; step++) {
    if (!list || pick(10) == 0) {
      TFE_DeleteTensorHandle(list);
      list = NULL;
      dtype = pick(2) ? TF_FLOAT : TF_INT64;
      usual.rank = pick(3);
      for (int i = 0; i < 2; i++) usual.dims[i] = 1 + pick(2);
      run(making_op());
    } else {
      int length = length_of(list);
      run(rarely() ? arithmetic_op(length) : pick(2) ? changing_op(length) : reading_op(length));
    }
  }
  TFE_DeleteTensorHandle(list);
  list = NULL;
}

/* Tensors of lists, lists of lists, and strings. */

static TFE_TensorHandle *list_of_rows(TFE_TensorHandle *rows) {
  TFE_Op *op = new_op(context, "TensorListFromTensor", rows);
  TFE_TensorHandle *unknown = new_handle(TF_INT32, (shape){0}, &(double){-1});
  TFE_OpAddInput(op, unknown, status);
  TFE_DeleteTensorHandle(unknown);
  return take_result(op);
}

static TFE_TensorHandle *pack_twice(TFE_TensorHandle *value) {
  TFE_Op *op = new_op(context, "Pack", NULL);
  TFE_OpAddInputList(op, (TFE_TensorHandle *[]){value, value}, 2, status);
  return take_result(op);
}

/* For an op that gives a vector of two lists. */
static void run_batch(TFE_Op *op) {
  TFE_TensorHandle *batch = NULL, *lists[2];
  TFE_Execute(op, &batch, &(int){1}, status);
  TFE_DeleteOp(op);
  if (!report(" ->")) return;
  op = new_op(context, "Unpack", batch);
  TFE_OpSetAttrInt(op, "num", 2);
  TFE_Execute(op, lists, &(int){2}, status);
  require("Unpack");
  for (int i = 0; i < 2; i++) {
    write_list(lists[i]);
    TFE_DeleteTensorHandle(lists[i]);
  }
  putchar('\n');
  TFE_DeleteOp(op);
  TFE_DeleteTensorHandle(batch);
}

static void batches(void) {
  dtype = TF_FLOAT;
  TFE_TensorHandle *rows = new_handle(dtype, (shape){2, {2, 2}}, NULL);
  TFE_TensorHandle *one = list_of_rows(rows), *two = pack_twice(one);
  const shape sizes[] = {{2, {2, 2}}, {1, {2}}, {2, {3, 2}}, {0}};
  for (int i = 0; i < COUNT(sizes) + 2; i++) {
    TFE_Op *op = start("TensorListPushBackBatch", i == COUNT(sizes) ? one : two);
    add(op, i > COUNT(sizes) ? TF_INT32 : dtype, sizes[i < COUNT(sizes) ? i : 0], NULL);
    run_batch(op);
  }
  for (int i = 0; i < 3; i++) {
    TFE_Op *op = start("TensorListConcatLists", two);
    TFE_OpAddInput(op, i == 1 ? one : two, status);
    TFE_OpSetAttrType(op, "element_dtype", i == 2 ? TF_INT32 : dtype);
    run_batch(op);
  }
  execute_once("the length of two lists", new_op(context, "TensorListLength", two));

  TFE_TensorHandle *nested = list_of_rows(two);
  execute_once("the zeros of two lists", new_op(context, "ZerosLike", two));
  TFE_Op *op = new_op(context, "AddN", NULL);
  TFE_TensorHandle *zeros = take_result(new_op(context, "ZerosLike", nested));
  TFE_OpAddInputList(op, (TFE_TensorHandle *[]){nested, zeros, nested}, 3, status);
  TFE_TensorHandle *sum = take_result(op);
  op = start("TensorListStack", sum);
  TFE_OpSetAttrType(op, "element_dtype", TF_VARIANT);
  add_int(op, -1);
  run_batch(op);
  TFE_TensorHandle *const all[] = {rows, one, two, nested, zeros, sum};
  for (int i = 0; i < COUNT(all); i++) TFE_DeleteTensorHandle(all[i]);
}

static void strings(void) {
  dtype = TF_STRING;
  TFE_TensorHandle *word = new_string_handle("too long to be kept inside a TF_TString");
  TFE_TensorHandle *words = pack_twice(word);
  list = list_of_rows(words);
  TFE_Op *op = start("TensorListResize", list);
  add_int(op, 3);
  run(op);
  op = start("TensorListStack", list);
  TFE_OpSetAttrType(op, "element_dtype", dtype);
  add_int(op, -1);
  run(op);
  TFE_TensorHandle *const all[] = {word, words, list};
  for (int i = 0; i < COUNT(all); i++) TFE_DeleteTensorHandle(all[i]);
}

/* A list goes into a constant as TensorFlow serializes it, and works when it comes out. */
static void constants(void) {
  dtype = TF_INT64;
  TFE_TensorHandle *rows = new_handle(dtype, (shape){1, {2}}, NULL);
  list = list_of_rows(rows);
  TFE_Op *op = start("TensorListSetItem", list);
  TFE_OpSetAttrBool(op, "resize_if_index_out_of_bounds", true);
  add_int(op, 4);
  add(op, dtype, (shape){0}, &(double){-7});
  run(op);

  TF_Graph *graph = TF_NewGraph();
  TF_Tensor *value = TFE_TensorHandleResolve(list, status), *decoded = NULL;
  TF_OperationDescription *constant = TF_NewOperation(graph, "Const", "list");
  TF_SetAttrType(constant, "dtype", TF_VARIANT);
  TF_SetAttrTensor(constant, "value", value, status);
  TF_Operation *node = finish(constant).oper;
  TF_Buffer *bytes = TF_NewBuffer();
  TF_OperationGetAttrValueProto(node, "value", bytes, status);
  write_quoted(stdout, bytes->data, bytes->length);
  putchar('\n');
  TF_DeleteBuffer(bytes);
  TF_OperationGetAttrTensor(node, "value", &decoded, status);
  TFE_TensorHandle *again = TFE_NewTensorHandle(decoded, status);
  op = start("TensorListPushBack", again);
  add(op, dtype, (shape){0}, NULL);
  run(op);
  TF_DeleteTensor(value);
  TF_DeleteTensor(decoded);
  TF_DeleteGraph(graph);
  TFE_TensorHandle *const all[] = {rows, again, list};
  for (int i = 0; i < COUNT(all); i++) TFE_DeleteTensorHandle(all[i]);
}

/* A letter of `inputs` is a node of the graph below. */
static const struct inferred {
  const char *op, *inputs;
} inferred[] = {
    {"EmptyTensorList", "si"},
    {"EmptyTensorList", "ii"},
    {"TensorListReserve", "ui"},
    {"TensorListReserve", "mi"},
    {"TensorListResize", "li"},
    {"TensorListResize", "ls"},
    {"TensorListLength", "l"},
    {"TensorListElementShape", "l"},
    {"TensorListPushBack", "lx"},
    {"TensorListSetItem", "lix"},
    {"TensorListGetItem", "liu"},
    {"TensorListPopBack", "lu"},
    {"TensorListStack", "ls"},
    {"TensorListStack", "lu"},
    {"TensorListStack", "lv"},
    {"TensorListGather", "lvs"},
    {"TensorListGather", "lsu"},
    {"TensorListConcat", "l"},
    {"TensorListConcatV2", "lsw"},
    {"TensorListConcatV2", "luw"},
    {"TensorListFromTensor", "xs"},
    {"TensorListFromTensor", "xv"},
    {"TensorListScatter", "xvs"},
    {"TensorListScatterV2", "xvsi"},
    {"TensorListSplit", "xvw"},
    {"TensorListSplit", "xsw"},
    {"TensorListPushBackBatch", "bx"},
    {"TensorListPushBackBatch", "lx"},
    {"TensorListConcatLists", "bb"},
    {"TensorListConcatLists", "bl"},
    {"TensorListScatterIntoExistingList", "lxv"},
    {"TensorListScatterIntoExistingList", "lxi"},
};

static void shape_functions(void) {
  TF_Graph *graph = TF_NewGraph();
  add_placeholder(graph, "l", TF_VARIANT, (shape){0});
  add_placeholder(graph, "b", TF_VARIANT, (shape){1, {4}});
  add_placeholder(graph, "x", TF_FLOAT, (shape){3, {4, 2, 3}});
  add_placeholder(graph, "v", TF_INT32, (shape){1, {3}});
  add_placeholder(graph, "m", TF_INT32, (shape){2, {1, 1}});
  add_placeholder(graph, "w", TF_INT64, (shape){1, {-1}});
  add_constant(graph, "s", TF_INT32, (shape){1, {2}}, (double[]){-1, 3});
  add_constant(graph, "u", TF_INT32, (shape){0}, &(double){-1});
  add_constant(graph, "i", TF_INT32, (shape){0}, &(double){2});
  for (const struct inferred *row = inferred; row < inferred + COUNT(inferred); row++) {
    char name[64];
    (void)snprintf(name, sizeof name, "%s_%s", row->op, row->inputs);
    TF_OperationDescription *description = TF_NewOperation(graph, row->op, name);
    for (const char *at = row->inputs; *at; at++)
      TF_AddInput(description, (TF_Output){TF_GraphOperationByName(graph, (char[]){*at, 0}), 0});
    if (strcmp(row->op, "TensorListElementShape") == 0)
      TF_SetAttrType(description, "shape_type", TF_INT32);
    else if (strcmp(row->op, "TensorListLength") != 0 && strcmp(row->op, "TensorListResize") != 0)
      TF_SetAttrType(description, "element_dtype", TF_FLOAT);
    TF_Operation *node = TF_FinishOperation(description, status);
    if (!report("%s", name)) continue;
    for (int i = 0; i < TF_OperationNumOutputs(node); i++) print_shape(graph, (TF_Output){node, i});
  }
  TF_DeleteGraph(graph);
}

void transcript(void) {
  const char *steps = getenv("TRANSCRIPT_STEPS");
  context = new_context(new_options(1, false));
  walk(steps ? strtol(steps, NULL, 10) : 500);
  batches();
  strings();
  constants();
  shape_functions();
  TFE_DeleteContext(context);
}
