/* TensorFlow 1's graphs: Switch, _SwitchN, Merge, Enter, Exit, NextIteration, LoopCond and
 * ControlTrigger; Case, ToBool and FakeParam; and reference variables. */
#include "v1_graphs.h"

static TF_Output merge(const char *op, TF_Output a, TF_Output b) {
  TF_OperationDescription *description = begin(op, 0, NULL);
  TF_AddInputList(description, (TF_Output[]){a, b}, 2);
  return finish(description);
}

static TF_Output after(TF_Output awaited, const char *op, int count, const TF_Output *inputs) {
  TF_OperationDescription *description = begin(op, count, inputs);
  TF_AddControlInput(description, awaited.oper);
  return finish(description);
}

static TF_Output enter(const char *op, const char *frame, TF_Output value, bool is_constant) {
  TF_OperationDescription *description = begin(op, OUTPUTS(value));
  TF_SetAttrString(description, "frame_name", frame, strlen(frame));
  TF_SetAttrBool(description, "is_constant", is_constant);
  return finish(description);
}

/* The Merge of a loop's variable, whose second input close_loop sets. */
static TF_Output open_loop(TF_Output entered, const char *op) {
  return merge(op, entered, entered);
}

static void close_loop(TF_Output head, const char *op, TF_Output next) {
  TF_UpdateEdge(graph, OP(op, next), (TF_Input){head.oper, 1}, status);
  require("TF_UpdateEdge");
}

static TF_Output variable(const char *op, shape size) {
  TF_OperationDescription *description = begin(op, 0, NULL);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", size.dims, size.rank);
  return finish(description);
}

static void branches(void) {
  TF_Output positive = OP("Greater", x, number(0)), ways = OP("Switch", x, positive);
  TF_Output doubled = OP("Mul", second(ways), number(2)), negated = OP("Neg", ways);
  TF_Output merged = merge("Merge", negated, doubled);
  TF_Output large = second(OP("Switch", x, OP("Greater", x, number(5))));
  TF_Output both = OP("Add", large, doubled), either = merge("Merge", large, negated);
  TF_Output trigger = after(both, "ControlTrigger", 0, NULL);
  TF_OperationDescription *three = begin("_SwitchN", OUTPUTS(x, to_integer(x)));
  TF_SetAttrInt(three, "num_outs", 3);
  TF_Output last = {finish(three).oper, 2};
  const double values[] = {-1, 1, 9};
  for (int i = 0; i < COUNT(values); i++) {
    run("a branch", values[i], OUTPUTS(merged, second(merged)));
    run("inside one", values[i], OUTPUTS(doubled));
    run("waiting for what is inside", values[i], OUTPUTS(after(negated, "Identity", OUTPUTS(x))));
    run("inside two", values[i], OUTPUTS(both));
    run("either of two", values[i], OUTPUTS(OP("Neg", either)));
    run("after a trigger", values[i], OUTPUTS(after(trigger, "Identity", OUTPUTS(x))));
    run("the last of three ways", values[i], OUTPUTS(last));
  }
}

static void cases(void) {
  const char *names[] = {"plus", "times", "minus"}, *ops[] = {"AddV2", "Mul", "Sub"};
  wire_writer list = {0}, branches = {0};
  for (int i = 0; i < COUNT(names); i++) {
    TF_Function *function = function_with_number(names[i], ops[i], 10);
    TF_GraphCopyFunction(graph, function, NULL, status);
    TF_DeleteFunction(function);
    wire_writer named = {0};
    wire_put_string(&named, 1, names[i]);
    wire_put_message(&list, 9, &named);
  }
  wire_put_message(&branches, 1, &list);
  for (int index = -1; index <= 3; index++) {
    TF_OperationDescription *description =
        begin(index % 2 ? "Case" : "StatelessCase", OUTPUTS(to_integer(x)));
    TF_AddInputList(description, &x, 1);
    TF_SetAttrTypeList(description, "Tout", &(TF_DataType){TF_FLOAT}, 1);
    TF_SetAttrValueProto(description, "branches", branches.data, branches.size, status);
    run("a case", index, OUTPUTS(finish(description)));
  }
  run("ToBool", 0, OUTPUTS(OP("ToBool", x), OP("ToBool", number(2)), OP("ToBool", numbers(2, 0))));
  run("FakeParam", 0, OUTPUTS(OP("Shape", variable("FakeParam", (shape){2, {2, 3}}))));
}

/* Doubles `start` until it reaches `limit`. */
static TF_Output doubling(const char *frame, TF_Output start, TF_Output limit) {
  TF_Output head = open_loop(enter("Enter", frame, start, false), "Merge");
  TF_Output ways =
      OP("Switch", head, OP("LoopCond", OP("Less", head, enter("Enter", frame, limit, true))));
  close_loop(head, "NextIteration", OP("Add", second(ways), second(ways)));
  return OP("Exit", ways);
}

static void loops(void) {
  TF_Output head = open_loop(enter("Enter", "outer", number(1), false), "Merge");
  TF_Output limit = enter("Enter", "outer", x, true);
  TF_Output ways = OP("Switch", head, OP("LoopCond", OP("Less", head, limit)));
  TF_Output tripled = OP("Mul", second(ways), enter("Enter", "outer", number(3), true));
  close_loop(head, "NextIteration", doubling("inner", second(ways), tripled));
  TF_Output nested = OP("Exit", ways), simple = doubling("simple", number(1), x);
  TF_Output guarded = OP("Switch", x, OP("Greater", x, number(2)));
  TF_Output inside =
      merge("Merge", guarded, doubling("guarded", second(guarded), OP("Square", second(guarded))));
  TF_Output once = OP("Exit", OP("Neg", enter("Enter", "once", x, false)));
  for (int limit_value = 0; limit_value < 100; limit_value += 33)
    run("loops", limit_value, OUTPUTS(simple, nested, inside, once));
  run("out of a frame without an Exit", 1, OUTPUTS(OP("Add", head, x)));
}

static void references(void) {
  TF_Output v = variable("VariableV2", (shape){1, {2}}), alias = OP("Identity", v);
  TF_Output added = OP("AssignAdd", v, numbers(2, 1));
  run("IsVariableInitialized", 0, OUTPUTS(OP("IsVariableInitialized", v)));
  run("reading what has no value", 0, OUTPUTS(alias));
  run("adding to it", 0, OUTPUTS(added));
  run("a first value of another shape", 0, OUTPUTS(OP("Assign", v, x)));
  run("Assign", 0, OUTPUTS(OP("Assign", v, numbers(2, 5))));
  run("a read after an update", 0, OUTPUTS(after(added, "Neg", OUTPUTS(alias))));
  run("AssignSub", 0, OUTPUTS(OP("AssignSub", OP("RefIdentity", v), numbers(2, 3))));
  run("an update of another shape", 0, OUTPUTS(OP("AssignAdd", v, x)));
  TF_Output old = variable("Variable", scalar);
  TF_OperationDescription *reshaping = begin("Assign", OUTPUTS(old, numbers(3, 1)));
  TF_SetAttrBool(reshaping, "validate_shape", false);
  run("a Variable", 0, OUTPUTS(finish(reshaping)));

  TF_OperationDescription *temporary = begin("TemporaryVariable", 0, NULL);
  TF_SetAttrType(temporary, "dtype", TF_FLOAT);
  TF_SetAttrShape(temporary, "shape", NULL, 0);
  TF_SetAttrString(temporary, "var_name", "t", 1);
  temporary = begin("DestroyTemporaryVariable",
                    OUTPUTS(OP("AssignAdd", OP("Assign", finish(temporary), x), x)));
  TF_SetAttrString(temporary, "var_name", "t", 1);
  run("a temporary variable", 4, OUTPUTS(finish(temporary)));
}

static void references_in_flow(void) {
  TF_Output v = variable("VariableV2", scalar);
  run("Assign", 1, OUTPUTS(OP("Assign", v, x)));
  TF_Output ways = OP("RefSwitch", v, OP("Greater", x, number(0)));
  TF_Output merged = merge("RefMerge", ways, OP("AssignAdd", second(ways), x));
  run("not taken", -1, OUTPUTS(merged));
  run("taken", 2, OUTPUTS(merged));

  TF_Output head = open_loop(enter("RefEnter", "references", v, false), "RefMerge");
  ways = OP("RefSwitch", head,
            OP("LoopCond", OP("Less", head, enter("Enter", "references", x, true))));
  close_loop(head, "RefNextIteration",
             OP("AssignAdd", second(ways), enter("Enter", "references", number(4), true)));
  run("a loop", 20, OUTPUTS(OP("RefExit", ways)));
}

static void updates(void) {
  static const char *const scatters[] = {"ScatterUpdate", "ScatterAdd",      "ScatterSub",
                                         "ScatterMul",    "ScatterDiv",      "ScatterMin",
                                         "ScatterMax",    "ScatterNdUpdate", "ScatterNdAdd",
                                         "ScatterNdSub",  "ScatterNdMin",    "ScatterNdMax"};
  /* Each letter is an input: a variable, the gradient, indices, a negative power or a scalar. */
  static const struct {
    const char *op, *inputs;
  } steps[] = {{"ApplyGradientDescent", "vsg"},       {"ApplyMomentum", "vvsgs"},
               {"ApplyAdam", "vvvssssssg"},           {"ApplyAdaMax", "vvvsssssg"},
               {"ApplyAdadelta", "vvvsssg"},          {"ApplyAdagrad", "vvsg"},
               {"ApplyAdagradV2", "vvssg"},           {"ApplyRMSProp", "vvvssssg"},
               {"ApplyCenteredRMSProp", "vvvvssssg"}, {"ApplyFtrl", "vvvgsssp"},
               {"ApplyFtrlV2", "vvvgssssp"},          {"SparseApplyMomentum", "vvsgis"},
               {"SparseApplyRMSProp", "vvvssssgi"},   {"SparseApplyCenteredRMSProp", "vvvvssssgi"},
               {"SparseApplyAdagrad", "vvsgi"},       {"SparseApplyAdagradV2", "vvssgi"},
               {"SparseApplyAdadelta", "vvvsssgi"},   {"SparseApplyFtrl", "vvvgisssp"},
               {"SparseApplyFtrlV2", "vvvgissssp"}};
  shape three = {1, {3}};
  TF_Output index = to_integer(numbers(1, 1)), four = numbers(1, 4);
  TF_Output indices = add_constant(graph, new_name(), TF_INT32, (shape){2, {1, 1}}, NULL);
  run("scattering into what has no value", 0,
      OUTPUTS(OP("ScatterAdd", variable("VariableV2", three), index, four)));
  for (int i = 0; i < COUNT(scatters); i++) {
    TF_Output v = OP("Assign", variable("VariableV2", three), numbers(3, 1));
    run(scatters[i], 0,
        OUTPUTS(OP(scatters[i], v, strstr(scatters[i], "Nd") ? indices : index, four)));
  }
  for (int i = 0; i < COUNT(steps); i++) {
    TF_Output inputs[10];
    int count = 0;
    for (const char *kind = steps[i].inputs; *kind; kind++, count++)
      inputs[count] =
          *kind == 's'   ? number(0.5)
          : *kind == 'p' ? number(-0.5)
          : *kind == 'i' ? add_constant(graph, new_name(), TF_INT32, three, (double[]){2, 0, 1})
          : *kind == 'g'
              ? numbers(3, -1)
              : OP("Assign", variable("VariableV2", three), numbers(3, count == 2 ? 20 : 1));
    run(steps[i].op, 0,
        OUTPUTS(OP("Round", OP("Mul", finish(begin(steps[i].op, count, inputs)), number(1000)))));
  }
}

static TF_Output table(const char *op, TF_DataType values) {
  TF_OperationDescription *description = begin(op, 0, NULL);
  TF_SetAttrType(description, "key_dtype", TF_INT64);
  TF_SetAttrType(description, "value_dtype", values);
  if (strstr(op, "Tensors")) TF_SetAttrShape(description, "value_shape", &(int64_t){2}, 1);
  return finish(description);
}

static void tables(void) {
  TF_Output keys = add_constant(graph, new_name(), TF_INT64, (shape){1, {2}}, NULL);
  TF_Output one = add_constant(graph, new_name(), TF_INT64, scalar, NULL),
            fixed = table("HashTable", TF_FLOAT);
  TF_Output found = OP("LookupTableFind", fixed, keys, x);
  run("a table without values", 0, OUTPUTS(found));
  run("InitializeTable", 0,
      OUTPUTS(after(OP("InitializeTable", fixed, keys, numbers(2, 7)), "LookupTableSize",
                    OUTPUTS(fixed))));
  run("LookupTableFind", 0, OUTPUTS(found));
  TF_Output changing = table("MutableHashTable", TF_FLOAT);
  run("LookupTableImport", 0,
      OUTPUTS(after(OP("LookupTableImport", changing, keys, numbers(2, 3)), "LookupTableFind",
                    OUTPUTS(changing, keys, x))));
  TF_Output rows = table("MutableHashTableOfTensors", TF_FLOAT);
  TF_OperationDescription *export = begin("LookupTableExport", OUTPUTS(rows));
  TF_AddControlInput(export, OP("LookupTableInsert", rows, one, numbers(2, 3)).oper);
  TF_SetAttrType(export, "Tkeys", TF_INT64);
  TF_SetAttrType(export, "Tvalues", TF_FLOAT);
  TF_Output exported = finish(export);
  run("LookupTableExport", 0, OUTPUTS(exported, second(exported)));

  TF_Tensor *name = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringInit(TF_TensorData(name));
  TF_StringCopy(TF_TensorData(name), "absent.txt", strlen("absent.txt"));
  TF_OperationDescription *path = begin("Const", 0, NULL);
  TF_SetAttrType(path, "dtype", TF_STRING);
  TF_SetAttrTensor(path, "value", name, status);
  TF_StringDealloc(TF_TensorData(name));
  TF_DeleteTensor(name);
  TF_OperationDescription *reading =
      begin("InitializeTableFromTextFile", OUTPUTS(table("HashTable", TF_STRING), finish(path)));
  TF_SetAttrInt(reading, "key_index", -1);
  TF_SetAttrInt(reading, "value_index", -2);
  run("a file that is not there", 0, OUTPUTS(after(finish(reading), "Identity", OUTPUTS(x))));
}

void transcript(void) {
  void (*const parts[])(void) = {branches,           cases,   loops, references,
                                 references_in_flow, updates, tables};
  for (int i = 0; i < COUNT(parts); i++) in_new_session(parts[i]);
}
