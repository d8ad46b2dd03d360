/* Every kind of attribute, set and then read with every getter. */
#include "graphs.h"

static const char *const names[] = {"s",       "i",       "f",      "b",       "t",      "shape",
                                    "no_rank", "tensor",  "func",   "strings", "ints",   "floats",
                                    "bools",   "types",   "shapes", "tensors", "none",   "usual",
                                    "_proto",  "_protos", "_value", "_later",  "missing"};

static TF_Operation *add_everything(TF_Graph *graph) {
  define_op(&(op_spec){.name = "Everything",
                       .attrs = {"s: string", "i: int", "f: float", "b: bool", "t: type",
                                 "shape: shape", "no_rank: shape", "tensor: tensor", "func: func",
                                 "strings: list(string)", "ints: list(int)", "floats: list(float)",
                                 "bools: list(bool)", "types: list(type)", "shapes: list(shape)",
                                 "tensors: list(tensor)", "none: list(shape)", "usual: int = 9"},
                       .shape_function = unknown_shapes});
  TF_Tensor *tensors[] = {new_tensor(TF_INT32, (shape){2, {2, 2}}, NULL),
                          new_tensor(TF_FLOAT, (shape){0}, NULL)};
  static const char vector_of_3[] = "\x12\x02\x08\x03", no_rank[] = "\x18\x01";
  TF_OperationDescription *all = TF_NewOperation(graph, "Everything", "all");
  TF_SetAttrString(all, "s", "a\0bc", 4);
  TF_SetAttrInt(all, "i", -5000000000);
  TF_SetAttrFloat(all, "f", 0.5F);
  TF_SetAttrBool(all, "b", 2);
  TF_SetAttrType(all, "t", TF_HALF);
  TF_SetAttrShape(all, "shape", (int64_t[]){2, -1, 0}, 3);
  TF_SetAttrShape(all, "no_rank", NULL, -1);
  TF_SetAttrTensor(all, "tensor", tensors[0], status);
  TF_SetAttrFuncName(all, "func", "callee", 4);
  TF_SetAttrStringList(all, "strings", (const void *[]){"one", "", "three"}, (size_t[]){3, 0, 5},
                       3);
  TF_SetAttrIntList(all, "ints", (int64_t[]){1, -2, 3}, 3);
  TF_SetAttrFloatList(all, "floats", (float[]){1.5F}, 1);
  TF_SetAttrBoolList(all, "bools", (unsigned char[]){0, 7}, 2);
  TF_SetAttrTypeList(all, "types", (TF_DataType[]){TF_BOOL, TF_STRING}, 2);
  TF_SetAttrShapeList(all, "shapes", (const int64_t *[]){(int64_t[]){4, -1}, NULL, NULL},
                      (int[]){2, -1, 0}, 3);
  TF_SetAttrTensorList(all, "tensors", tensors, 2, status);
  TF_SetAttrShapeList(all, "none", NULL, NULL, 0);
  TF_SetAttrTensorShapeProto(all, "_proto", vector_of_3, 4, status);
  TF_SetAttrTensorShapeProtoList(all, "_protos", (const void *[]){vector_of_3, no_rank},
                                 (size_t[]){4, 2}, 2, status);
  TF_SetAttrValueProto(all, "_value", "\x18\x07", 2, status);
  TF_SetAttrPlaceholder(all, "_later", "N");
  require("the setters");
  TF_SetAttrTensorShapeProto(all, "_broken", vector_of_3, 3, status);
  report("a shape that is cut off");
  TF_SetAttrTensorShapeProtoList(all, "_broken", (const void *[]){vector_of_3}, (size_t[]){3}, 1,
                                 status);
  report("a list of one");
  TF_SetAttrValueProto(all, "_broken", "\x18", 1, status);
  report("a value that is cut off");
  for (int i = 0; i < COUNT(tensors); i++) TF_DeleteTensor(tensors[i]);
  return try_finish("every kind", all);
}

static void print_buffer(proto_type type, TF_Buffer *bytes) {
  print_proto("    message", type, bytes->data, bytes->length);
  TF_DeleteBuffer(bytes);
}

/* Each getter is tried on its own kind and on a few others. */
static bool asks(const char *name, const char *own) {
  return strcmp(name, own) == 0 || strcmp(name, "missing") == 0 || strcmp(name, "func") == 0;
}

static void read_scalars(TF_Operation *all, const char *name) {
  char bytes[8] = "-------";
  int64_t numbers[4] = {0};
  float real;
  unsigned char flag;
  TF_DataType dtype;
  TF_Tensor *tensor;
  if (asks(name, "s")) {
    TF_OperationGetAttrString(all, name, bytes, 3, status);
    if (report("  string")) say("    %d %d %d %d", bytes[0], bytes[1], bytes[2], bytes[3]);
  }
  if (asks(name, "i") || asks(name, "usual")) {
    TF_OperationGetAttrInt(all, name, numbers, status);
    if (report("  int")) say("    %" PRId64, numbers[0]);
  }
  if (asks(name, "f")) {
    TF_OperationGetAttrFloat(all, name, &real, status);
    if (report("  float")) say("    %g", (double)real);
  }
  if (asks(name, "b")) {
    TF_OperationGetAttrBool(all, name, &flag, status);
    if (report("  bool")) say("    %d", flag);
  }
  if (asks(name, "t")) {
    TF_OperationGetAttrType(all, name, &dtype, status);
    if (report("  type")) say("    %d", dtype);
  }
  if (asks(name, "shape") || asks(name, "no_rank")) {
    TF_OperationGetAttrShape(all, name, numbers, 2, status);
    if (report("  shape"))
      say("    %" PRId64 " %" PRId64 " %" PRId64, numbers[0], numbers[1], numbers[2]);
    if (strcmp(name, "no_rank") == 0) {
      TF_OperationGetAttrShape(all, name, NULL, 10, status);
      report("  shape, with no place for it");
    }
    TF_Buffer *message = TF_NewBuffer();
    TF_OperationGetAttrTensorShapeProto(all, name, message, status);
    report("  shape message");
    print_buffer(PROTO_TENSOR_SHAPE, message);
  }
  if (asks(name, "tensor") || asks(name, "value")) {
    TF_OperationGetAttrTensor(all, name, &tensor, status);
    if (report("  tensor")) print_tensor("    value", tensor);
    TF_DeleteTensor(tensor);
  }
}

static void read_number_lists(TF_Operation *all, const char *name) {
  int64_t numbers[3] = {0};
  float reals[2] = {0};
  unsigned char flags[2];
  TF_DataType dtypes[2];
  if (asks(name, "ints")) {
    TF_OperationGetAttrIntList(all, name, numbers, 2, status);
    if (report("  ints"))
      say("    %" PRId64 " %" PRId64 " %" PRId64, numbers[0], numbers[1], numbers[2]);
  }
  if (asks(name, "floats")) {
    TF_OperationGetAttrFloatList(all, name, reals, 2, status);
    if (report("  floats")) say("    %g %g", (double)reals[0], (double)reals[1]);
  }
  if (asks(name, "bools")) {
    TF_OperationGetAttrBoolList(all, name, flags, 2, status);
    if (report("  bools")) say("    %d %d", flags[0], flags[1]);
  }
  if (asks(name, "types")) {
    TF_OperationGetAttrTypeList(all, name, dtypes, 2, status);
    if (report("  types")) say("    %d %d", dtypes[0], dtypes[1]);
  }
}

static void read_other_lists(TF_Operation *all, const char *name) {
  for (size_t room = 7; asks(name, "strings") && room <= 8; room++) {
    char storage[8];
    void *strings[3];
    size_t lengths[3];
    TF_OperationGetAttrStringList(all, name, strings, lengths, 3, storage, room, status);
    if (!report("  strings in %zu bytes", room)) continue;
    for (int i = 0; i < 3; i++) say("    '%.*s'", (int)lengths[i], (const char *)strings[i]);
  }
  for (int room = 1; asks(name, "shapes") && room <= 2; room++) {
    int64_t storage[2], *dims[3];
    int ranks[3];
    TF_OperationGetAttrShapeList(all, name, dims, ranks, 3, storage, room, status);
    if (report("  shapes in %d numbers", room))
      say("    ranks %d %d %d, %" PRId64 " %" PRId64, ranks[0], ranks[1], ranks[2], dims[0][0],
          dims[0][1]);
  }
  if (asks(name, "_protos")) {
    TF_Buffer *messages[2];
    TF_OperationGetAttrTensorShapeProtoList(all, name, messages, 2, status);
    for (int i = report("  shape messages") ? 0 : 2; i < 2; i++)
      print_buffer(PROTO_TENSOR_SHAPE, messages[i]);
  }
  if (asks(name, "tensors")) {
    TF_Tensor *tensors[2];
    TF_OperationGetAttrTensorList(all, name, tensors, 2, status);
    for (int i = report("  tensors") ? 0 : 2; i < 2; i++) {
      print_tensor("    value", tensors[i]);
      TF_DeleteTensor(tensors[i]);
    }
  }
}

static void read_attr(TF_Operation *operation, const char *name) {
  TF_AttrMetadata about = TF_OperationGetAttrMetadata(operation, name, status);
  if (report("%s", name))
    say("  list %d of %" PRId64 ", type %d, size %" PRId64, about.is_list, about.list_size,
        about.type, about.total_size);
  TF_Buffer *message = TF_NewBuffer();
  TF_OperationGetAttrValueProto(operation, name, message, status);
  report("  value message");
  print_buffer(PROTO_ATTR_VALUE, message);
  read_scalars(operation, name);
  read_number_lists(operation, name);
  read_other_lists(operation, name);
}

static void list_names(TF_Operation *all) {
  int total = TF_OperationGetNumAttrs(all);
  printf("%d attributes:", total);
  for (int k = 0; k < COUNT(names); k++) {
    for (int i = 0; i < total; i++) {
      char name[16] = {0};
      TF_OperationGetAttrName(all, i, name, status);
      if (strcmp(name, names[k]) == 0)
        printf(" %s(%d)", name, TF_OperationGetAttrNameLength(all, i));
    }
  }
  putchar('\n');
  TF_OperationGetAttrName(all, total, (char[16]){0}, status);
  report("past the last, of length %d", TF_OperationGetAttrNameLength(all, total));
}

void transcript(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Operation *all = add_everything(graph);
  for (int i = 0; i < COUNT(names); i++) read_attr(all, names[i]);
  list_names(all);
  read_attr(add_constant(graph, "weights", TF_DOUBLE, (shape){2, {2, 3}}, NULL).oper, "value");
  TF_DeleteGraph(graph);
}
