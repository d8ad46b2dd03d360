/* TF_Graph where TensorFlow is no guide: its bugs, misuse, scale and threads. */
#include <pthread.h>
#include <stdio.h>

#include "graph/api/snapshot.h"
#include "proto/model.pb-c.h"
#include "proto/text_wire.h"
#include "tests/support/messages.h"

#define T_FLOAT "attr { key: 'T' value { type: DT_FLOAT } }"
#define INPUT "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
#define NEG(name, input) "node { name: '" name "' op: 'Neg' input: '" input "' " T_FLOAT " }"
#define INT32_VECTOR(name, bytes)                                                          \
  "node { name: '" name                                                                    \
  "' op: 'Const' attr { key: 'dtype' value { type: DT_INT32 } } "                          \
  "attr { key: 'value' value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 2 } } " \
  "tensor_content: '" bytes "' } } } }"
#define TWO_AND_THREE "\\2\\0\\0\\0\\3\\0\\0\\0"
/* Its nodes' attributes are written in the given order. */
#define FUNCTION(name, op, first, second)                                                         \
  "function { signature { name: '" name                                                           \
  "' input_arg { name: 'a' type: DT_FLOAT } "                                                     \
  "output_arg { name: 'b' type: DT_FLOAT } } node_def { name: 'n' op: '" op "' input: 'a' " first \
  " " second " } ret { key: 'b' value: 'n:y:0' } }"
#define NOTE "attr { key: '_note' value { i: 1 } }"

/* Uses every part of an import. */
static const char rich_graph[] = INPUT INT32_VECTOR("sizes", TWO_AND_THREE)
    "node { name: 'doubled' op: 'AddV2' input: 'sizes' input: 'sizes' attr { key: 'T' value { type: DT_INT32 } } }"
    "node { name: 'a/shaped' op: 'Reshape' input: 'x' input: 'doubled' input: '^sizes' " T_FLOAT
    " attr { key: '_class' value { list { s: 'loc:@x' } } } }"
    "node { name: 'call' op: 'negate' input: 'a/shaped' }"
    "library { " FUNCTION("negate", "Neg", T_FLOAT, NOTE) " gradient { function_name: 'negate' gradient_func: 'negate' } }";

static TF_Status *import_with(TF_Graph *into, const char *source,
                              TF_ImportGraphDefOptions *options) {
  TF_Buffer *bytes = test_message(&pb__graph_def__descriptor, source);
  TF_GraphImportGraphDef(into, bytes, options, test_status);
  TF_DeleteBuffer(bytes);
  TF_DeleteImportGraphDefOptions(options);
  return test_status;
}

static TF_Status *import(TF_Graph *into, const char *source, const char *prefix) {
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, prefix);
  return import_with(into, source, options);
}

static TF_Graph *graph_of(const char *source) {
  TF_Graph *made = TF_NewGraph();
  assert_ok(import(made, source, ""));
  return made;
}

static TF_Output output_of(TF_Graph *in, const char *name) {
  return (TF_Output){TF_GraphOperationByName(in, name), 0};
}

static size_t count_operations(TF_Graph *in) {
  size_t count = 0;
  while (TF_GraphNextOperation(in, &count)) continue;
  return count;
}

static TF_Buffer *export(TF_Graph *from) {
  TF_Buffer *bytes = TF_NewBuffer();
  TF_GraphToGraphDef(from, bytes, test_status);
  assert_ok(test_status);
  return bytes;
}

static void assert_exports(TF_Graph *from, const TF_Buffer *expected) {
  TF_Buffer *bytes = export(from);
  assert_int_equal(bytes->length, expected->length);
  assert_memory_equal(bytes->data, expected->data, bytes->length);
  TF_DeleteBuffer(bytes);
}

static TF_Output add_unary(TF_Graph *to, const char *op, const char *name, TF_Output input,
                           TF_Status *status) {
  TF_OperationDescription *description = TF_NewOperation(to, op, name);
  TF_AddInput(description, input);
  return (TF_Output){TF_FinishOperation(description, status), 0};
}

/* Importing */

static void a_repeated_prefix_is_an_error(void **state UNUSED) {
  TF_Graph *g = TF_NewGraph();
  assert_ok(import(g, INPUT, "p"));
  assert_status(import(g, INPUT, "p"), TF_INVALID_ARGUMENT, "'p/x'", "prefix");
  assert_int_equal(count_operations(g), 1);
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "p");
  TF_ImportGraphDefOptionsSetUniquifyNames(options, true);
  assert_ok(import_with(g, INPUT NEG("x_1", "x"), options));
  assert_ptr_equal(TF_OperationInput((TF_Input){output_of(g, "p/x_1").oper, 0}).oper,
                   output_of(g, "p/x_2").oper);
  TF_DeleteGraph(g);
}

static void a_failed_import_changes_nothing(void **state UNUSED) {
  TF_Graph *g = graph_of(INPUT);
  TF_Output x = output_of(g, "x");
  TF_Buffer *before = export(g);
  uint64_t revision = g->revision;
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "p");
  TF_ImportGraphDefOptionsAddInputMapping(options, "x", 0, x);
  TF_ImportGraphDefOptionsAddControlDependency(options, x.oper);
  TF_ImportGraphDefOptionsAddReturnOperation(options, "absent");
  assert_status(import_with(g, rich_graph, options), TF_INVALID_ARGUMENT, "'absent'");
  assert_exports(g, before);
  assert_int_equal(TF_OperationOutputNumConsumers(x) + TF_OperationNumControlOutputs(x.oper), 0);
  assert_int_equal(g->revision, revision);
  assert_ok(import(g, rich_graph, "p"));
  TF_DeleteBuffer(before);
  TF_DeleteGraph(g);
}

static const struct refused_row {
  const char *name, *source, *prefix, *phrase;
} refused_imports[] = {
    {"a NULL prefix", INPUT, NULL, "options is NULL"},
    {"a bad consumer", "versions { bad_consumers: [7, 2129] }", "", "reader of version 2129"},
    {"too few output shapes",
     INPUT "node { name: 'n' op: 'Neg' input: 'x' attr { key: '_output_shapes' value { list {} } "
           "} " T_FLOAT "}",
     "", "must list the shapes of 1 outputs"},
    {"a function with an op's name", "library {" FUNCTION("Neg", "Neg", T_FLOAT, "") "}", "",
     "cannot be named 'Neg'"},
    {"a function without a name", "library {" FUNCTION("", "Neg", T_FLOAT, "") "}", "", "name"},
};

static void an_import_is_refused(void **state) {
  const struct refused_row *row = *state;
  TF_Graph *g = TF_NewGraph();
  import(g, row->source, row->prefix);
  size_t left = count_operations(g) + (size_t)TF_GraphNumFunctions(g);
  TF_DeleteGraph(g);
  assert_status(test_status, TF_INVALID_ARGUMENT, row->phrase);
  assert_int_equal(left, 0);
}

static void a_cycle_is_named(void **state UNUSED) {
  TF_Graph *g = TF_NewGraph();
  assert_status(import(g, NEG("tail", "a") NEG("a", "b") NEG("b", "a"), ""), TF_INVALID_ARGUMENT,
                "node 'a'", "cycle");
  assert_ok(import(g, INT32_VECTOR("c", TWO_AND_THREE), ""));
  TF_Output first = add_unary(g, "Neg", "first", output_of(g, "c"), test_status);
  TF_Output second = add_unary(g, "Neg", "second", first, test_status);
  TF_Tensor *value;
  assert_true(TF_TryEvaluateConstant(g, second, &value, test_status));
  TF_DeleteTensor(value);
  TF_UpdateEdge(g, second, (TF_Input){first.oper, 0}, test_status);
  assert_ok(test_status);
  assert_false(TF_TryEvaluateConstant(g, second, &value, test_status));
  TF_DeleteGraph(g);
}

static void pruning_takes_only_what_is_returned(void **state UNUSED) {
  TF_Graph *g = TF_NewGraph();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  opyard_import_options_set_pruning(options, true);
  TF_ImportGraphDefOptionsAddReturnOutput(options, "a", 0);
  assert_ok(import_with(g, INPUT NEG("a", "x") NEG("b", "a") "node { name: 'c' op: 'Unheard' }",
                        options));
  assert_int_equal(count_operations(g), 2);
  TF_DeleteGraph(g);
}

#define RETURN(name) "ret { key: '" name "' value: 'a' }"
#define PAIR(results)                                                                         \
  "library { function { signature { name: 'pair' input_arg { name: 'a' type: DT_FLOAT } "     \
  "output_arg { name: 'b' type: DT_FLOAT } output_arg { name: 'c' type: DT_FLOAT } }" results \
  "} }"

static void functions_are_compared_by_meaning(void **state UNUSED) {
  TF_Graph *g = graph_of("library {" FUNCTION("f", "Neg", T_FLOAT, NOTE) "}");
  assert_ok(import(g, "library {" FUNCTION("f", "Neg", NOTE, T_FLOAT) "}", ""));
  assert_status(import(g, "library {" FUNCTION("f", "Neg", T_FLOAT, "") "}", ""),
                TF_INVALID_ARGUMENT, "different function", "'f'");
  assert_ok(import(g, PAIR(RETURN("b") RETURN("c")), ""));
  assert_ok(import(g, PAIR(RETURN("c") RETURN("b")), ""));
  TF_DeleteGraph(g);
}

static void a_call_that_cannot_be_followed_has_unknown_shapes(void **state UNUSED) {
  TF_Graph *g = graph_of(INPUT "library {" FUNCTION("endless", "endless", "", "")
                             FUNCTION("odd", "Unheard", "", "") "}");
  TF_GraphSetTensorShape(g, output_of(g, "x"), DIMS(3), test_status);
  for (const char *const *op = (const char *[]){"endless", "odd", NULL}; *op; op++) {
    TF_Output call = add_unary(g, *op, *op, output_of(g, "x"), test_status);
    assert_ok(test_status);
    assert_int_equal(TF_GraphGetTensorNumDims(g, call, test_status), -1);
  }
  TF_DeleteGraph(g);
}

static void damaged_files_are_refused_or_export_again(void **state UNUSED) {
  TF_Buffer *original = test_message(&pb__graph_def__descriptor, rich_graph);
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  uint64_t seed = 1;
  int accepted = 0;
  for (int i = 0; i < 2000; i++) {
    TF_Buffer *damaged = test_mutate(original, &seed);
    TF_Graph *g = TF_NewGraph(), *again = TF_NewGraph();
    TF_GraphImportGraphDef(g, damaged, options, test_status);
    TF_DeleteBuffer(damaged);
    if (TF_GetCode(test_status) != TF_OK) assert_int_equal(count_operations(g), 0);
    accepted += TF_GetCode(test_status) == TF_OK;
    TF_Buffer *exported = export(g);
    TF_GraphImportGraphDef(again, exported, options, test_status);
    assert_ok(test_status);
    assert_int_equal(count_operations(again), count_operations(g));
    TF_DeleteBuffer(exported);
    TF_DeleteGraph(again);
    TF_DeleteGraph(g);
  }
  assert_in_range(accepted, 10, 1990);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(original);
}

/* Weights */

/* NULL on failure. It can be looked at and released, but not run: its context is gone. */
static snapshot *take_snapshot(TF_Graph *g, TF_Status *status) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_Context *context = TFE_NewContext(options, status);
  snapshot *taken = NULL;
  snapshot_new(g, context, NULL, false, &taken, status);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  return taken;
}

static const TF_Tensor *weights_of(const snapshot *taken, int operation) {
  return taken->operations.items[operation]->outputs->constant;
}

static void a_snapshot_shares_aligned_weights(void **state UNUSED) {
  TF_Graph *g = graph_of(INPUT INT32_VECTOR("c", TWO_AND_THREE));
  TF_Tensor *copy;
  TF_OperationGetAttrTensor(output_of(g, "c").oper, "value", &copy, test_status);
  *(int32_t *)TF_TensorData(copy) = 9;
  TF_DeleteTensor(copy);
  snapshot *first = take_snapshot(g, test_status), *second = take_snapshot(g, test_status);
  assert_null(weights_of(first, 0));
  assert_true(TF_TensorIsAligned(weights_of(first, 1)));
  assert_ptr_equal(tensor_data(weights_of(first, 1)), tensor_data(weights_of(second, 1)));
  assert_memory_equal(tensor_data(weights_of(first, 1)), ((int32_t[]){2, 3}), 8);
  proto_reader rest = first->operations.items[1]->wire;
  assert_null(memmem(rest.at, wire_length(rest), (int32_t[]){2, 3}, 8));
  snapshot_release(first);
  snapshot_release(second);
  TF_DeleteGraph(g);
}

static void large_weights_outlive_their_import(void **state UNUSED) {
  enum { COUNT = 3, ELEMENTS = 500001 };
  static const char *const names[COUNT] = {"a", "b", "c"};
  TF_Graph *built = TF_NewGraph(), *g = TF_NewGraph();
  TF_Tensor *value = test_tensor(TF_INT32, DIMS(ELEMENTS), NULL);
  for (int i = 0; i < COUNT; i++) {
    ((int32_t *)TF_TensorData(value))[ELEMENTS - 1] = i + 1;
    TF_OperationDescription *description = TF_NewOperation(built, "Const", names[i]);
    TF_SetAttrType(description, "dtype", TF_INT32);
    TF_SetAttrTensor(description, "value", value, test_status);
    TF_FinishOperation(description, test_status);
  }
  TF_DeleteTensor(value);
  TF_Buffer *file = export(built);
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(g, file, options, test_status);
  TF_DeleteImportGraphDefOptions(options);
  assert_exports(g, file);
  TF_DeleteBuffer(file);
  snapshot *taken = take_snapshot(g, test_status);
  TF_DeleteGraph(built);
  for (int i = 0; i < COUNT; i++) {
    assert_true(TF_TensorIsAligned(weights_of(taken, i)));
    assert_int_equal(((int32_t *)tensor_data(weights_of(taken, i)))[ELEMENTS - 1], i + 1);
  }
  snapshot_release(taken);
  TF_DeleteGraph(g);
}

static void a_changed_constant_is_evaluated_anew(void **state UNUSED) {
  TF_Graph *g = graph_of(INT32_VECTOR("c", TWO_AND_THREE));
  TF_Output negated = add_unary(g, "Neg", "negated", output_of(g, "c"), test_status);
  TF_Buffer *value =
      test_message(&pb__attr_value__descriptor,
                   "tensor { dtype: DT_INT32 tensor_shape { dim { size: 2 } } int_val: 7 }");
  static const int32_t expected[][2] = {{-2, -3}, {-7, -7}};
  for (int i = 0; i < 2; i++) {
    TF_Tensor *result;
    assert_true(TF_TryEvaluateConstant(g, negated, &result, test_status));
    assert_memory_equal(TF_TensorData(result), expected[i], sizeof *expected);
    TF_DeleteTensor(result);
    TF_SetAttr(g, output_of(g, "c").oper, "value", value, test_status);
    assert_ok(test_status);
  }
  TF_DeleteBuffer(value);
  TF_DeleteGraph(g);
}

static void values_have_their_outputs_dtype(void **state UNUSED) {
  TF_Graph *g = graph_of(INT32_VECTOR(
      "c", TWO_AND_THREE) "node { name: 'wide' op: 'Shape' input: 'c' attr { key: 'T' value { "
                          "type: DT_INT32 } } "
                          "attr { key: 'out_type' value { type: DT_INT64 } } }"
                          "node { name: 'liar' op: 'Const' attr { key: 'dtype' value { type: "
                          "DT_INT64 } } "
                          "attr { key: 'value' value { tensor { dtype: DT_INT8 } } } }");
  TF_Tensor *value;
  assert_true(TF_TryEvaluateConstant(g, output_of(g, "wide"), &value, test_status));
  assert_int_equal(*(int64_t *)TF_TensorData(value), 2);
  TF_DeleteTensor(value);
  assert_false(TF_TryEvaluateConstant(g, output_of(g, "liar"), &value, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "int8");
  TF_DeleteGraph(g);
}

static void fields_that_opyard_does_not_read_survive(void **state UNUSED) {
  static const char file[] = "\x0a\x0e\x0a\x01n\x12\x04NoOp\x32\x03\x0a\x01o"; /* with debug_info */
  TF_Graph *g = TF_NewGraph();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(g, &(TF_Buffer){.data = file, .length = sizeof file - 1}, options,
                         test_status);
  TF_DeleteImportGraphDefOptions(options);
  TF_SetFullType(g, output_of(g, "n").oper, &(TF_Buffer){.data = "\x08\x01", .length = 2});
  TF_SetFullType(g, output_of(g, "n").oper, &(TF_Buffer){.data = "\x08\x03", .length = 2});
  static const char expected[] =
      "\x0a\x12\x0a\x01n\x12\x04NoOp\x32\x03\x0a\x01o\x3a\x02\x08\x03\x12\0\x22\0";
  assert_exports(g, &(TF_Buffer){.data = expected, .length = sizeof expected - 1});
  TF_DeleteGraph(g);
}

/* Misuse */

static void what_would_break_a_graph_is_refused(void **state UNUSED) {
  TF_Graph *g = graph_of(INPUT NEG("a", "x") INT32_VECTOR("c", TWO_AND_THREE)),
           *other = graph_of(INPUT);
  TF_Output x = output_of(g, "x"), stranger = output_of(other, "x");
  TF_Operation *a = output_of(g, "a").oper;
  TF_Buffer *before = export(g);
  for (const char *const *name = (const char *[]){"", "^b", "b:1", NULL}; *name; name++) {
    assert_null(add_unary(g, "Neg", *name, x, test_status).oper);
    assert_status(test_status, TF_INVALID_ARGUMENT, "a name");
  }
  add_unary(g, "Neg", "b", stranger, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "another graph");
  add_unary(g, "Neg", "b", (TF_Output){0}, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "NULL");
  add_unary(g, NULL, "b", x, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "NULL");
  TF_OperationDescription *description = TF_NewOperation(g, "AddN", "b");
  TF_AddInputList(description, &x, -1);
  TF_FinishOperation(description, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "negative");
  TF_UpdateEdge(g, output_of(g, "c"), (TF_Input){a, 0}, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "float", "int32");
  TF_UpdateEdge(g, x, (TF_Input){a, 1}, test_status);
  assert_status(test_status, TF_OUT_OF_RANGE, "no input 1");
  TF_SetAttr(g, a, "T", &(TF_Buffer){.data = "\x30\x02", .length = 2}, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "inputs or outputs");
  TF_ClearAttr(g, a, "T", test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "'T'");
  TF_GraphSetTensorShape(g, x, DIMS(-2), test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "-2");
  TF_GraphGetTensorNumDims(g, (TF_Output){a, 1}, test_status);
  assert_status(test_status, TF_OUT_OF_RANGE, "no output 1");
  assert_null(TF_GraphToFunction(g, "f", false, -1, NULL, 1, &stranger, 0, NULL, NULL, NULL, NULL,
                                 test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "another graph");
  assert_null(TF_GraphToFunction(g, "f", false, 2, (const TF_Operation *[]){a, a}, 1, &x, 0, NULL,
                                 NULL, NULL, NULL, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "twice");
  assert_exports(g, before);

  assert_null(TF_OperationInput((TF_Input){a, 1}).oper);
  assert_int_equal(TF_OperationOutputType((TF_Output){a, -1}), 0);
  assert_int_equal(TF_OperationOutputNumConsumers((TF_Output){a, 1}), 0);
  TF_DeleteBuffer(before);
  TF_DeleteGraph(other);
  TF_DeleteGraph(g);
}

static void a_change_without_a_status_fails_the_next_call(void **state UNUSED) {
  TF_Graph *g = graph_of(INPUT), *other = graph_of(INPUT);
  TF_Output x = output_of(g, "x"), stranger = output_of(other, "x");
  TF_Buffer *before = export(g);
  uint64_t revision = g->revision;
  TF_AddOperationControlInput(g, x.oper, stranger.oper);
  TF_SetFullType(g, x.oper, NULL);
  assert_int_not_equal(g->revision, revision);
  assert_null(take_snapshot(g, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "TF_AddOperationControlInput", "another graph");

  TF_SetFullType(g, x.oper, NULL);
  assert_null(add_unary(g, "Neg", "n", x, test_status).oper);
  assert_status(test_status, TF_INVALID_ARGUMENT, "TF_SetFullType", "NULL");
  TF_SetRequestedDevice(g, NULL, "/cpu:0");
  assert_status(import(g, INPUT, "p"), TF_INVALID_ARGUMENT, "TF_SetRequestedDevice");
  TF_RemoveAllControlInputs(g, stranger.oper);
  assert_null(
      TF_GraphToFunction(g, "f", false, -1, NULL, 1, &x, 1, &x, NULL, NULL, NULL, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "TF_RemoveAllControlInputs");
  assert_exports(g, before);
  TF_DeleteBuffer(before);
  TF_DeleteGraph(other);
  TF_DeleteGraph(g);
}

static void what_cannot_be_in_a_function_is_named(void **state UNUSED) {
  test_register_op("Reference", .outputs = {"y: Ref(float)"},
                   .shape_fn = TF_ShapeInferenceContextSetUnknownShape);
  TF_Graph *g =
      graph_of(INPUT
               "node { name: 'r' op: 'Reference' } "
               "node { name: 'n' op: 'NoOp' attr { key: '_note' value { placeholder: 'p' } } }");
  TF_Output x = output_of(g, "x"), reference = output_of(g, "r");
  const TF_Operation *noted = output_of(g, "n").oper;
  TF_GraphToFunction(g, "f", false, 0, NULL, 1, &reference, 0, NULL, NULL, NULL, NULL, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "'r' is a reference");
  TF_GraphToFunction(g, "f", false, 1, &noted, 0, NULL, 0, NULL, NULL, NULL, NULL, test_status);
  assert_status(test_status, TF_UNIMPLEMENTED, "node 'n'", "'_note' has a placeholder");
  TF_GraphToFunctionWithControlOutputs(g, "f", false, 0, NULL, 1, &x, 0, NULL, NULL, 1, &noted,
                                       NULL, NULL, NULL, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "control output 'n' is not in the body");
  TF_DeleteGraph(g);
}

static void a_list_is_not_read_as_another_kind(void **state UNUSED) {
  TF_Graph *g = graph_of(
      "node { name: 'n' op: 'NoOp' attr { key: '_list' value { list { func { name: 'f' } } } } "
      "attr { key: '_empty' value { list {} } } }");
  TF_Operation *n = output_of(g, "n").oper;
  TF_OperationGetAttrIntList(n, "_list", &(int64_t){0}, 1, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "'_list'");
  TF_AttrMetadata about = TF_OperationGetAttrMetadata(n, "_list", test_status);
  assert_int_equal(about.type, TF_ATTR_FUNC);
  assert_int_equal(about.list_size, 1);
  TF_OperationGetAttrMetadata(n, "_empty", test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "'_empty' is empty");
  TF_DeleteGraph(g);
}

/* Scale. Recursion would overflow the stack, and quadratic work would pass the time limit. */

static size_t chain_length(void) { return TEST_BUILD_IS_SLOW ? 20000 : 1000000; }

static void a_long_chain_is_built_evaluated_and_imported_backwards(void **state UNUSED) {
  TF_Graph *g = graph_of(INT32_VECTOR("c", TWO_AND_THREE));
  TF_Output last = output_of(g, "c");
  char name[24];
  for (size_t i = 0; i < chain_length(); i++) {
    (void)snprintf(name, sizeof name, "n%zu", i);
    last = add_unary(g, "Neg", name, last, test_status);
  }
  assert_ok(test_status);
  text backwards = {0};
  for (TF_Output at = last; at.oper; at = TF_OperationInput((TF_Input){at.oper, 0})) {
    TF_Buffer node = {0};
    TF_OperationToNodeDef(at.oper, &node, test_status);
    text_wire_add_field(&backwards, WIRE_GRAPH_NODE, node.data, node.length);
    node.data_deallocator((void *)node.data, node.length);
  }
  TF_DeleteGraph(g);

  g = TF_NewGraph();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(g, &(TF_Buffer){.data = backwards.data, .length = backwards.length},
                         options, test_status);
  TF_DeleteImportGraphDefOptions(options);
  text_destroy(&backwards);
  assert_ok(test_status);
  assert_int_equal(count_operations(g), chain_length() + 1);
  TF_Tensor *value;
  assert_true(TF_TryEvaluateConstant(g, output_of(g, name), &value, test_status));
  assert_memory_equal(TF_TensorData(value), ((int32_t[]){2, 3}), 8);
  TF_DeleteTensor(value);
  TF_DeleteGraph(g);
}

static void unknown_sizes_are_not_searched_for_again(void **state UNUSED) {
  TF_Graph *g = graph_of(INPUT);
  TF_Output x = output_of(g, "x");
  TF_GraphSetTensorShape(g, x, DIMS(-1, 4), test_status);
  TF_Output sizes = add_unary(g, "Shape", "sizes", x, test_status);
  int count = (int)chain_length() / 20;
  TF_OperationDescription *all = TF_NewOperation(g, "NoOp", "all");
  for (int i = 0; i < count; i++) {
    char name[24];
    (void)snprintf(name, sizeof name, "same%d", i);
    sizes = add_unary(g, "Identity", name, sizes, test_status);
    TF_OperationDescription *reshape = TF_NewOperation(g, "Reshape", name + 1);
    TF_AddInput(reshape, x);
    TF_AddInput(reshape, sizes);
    TF_AddControlInput(all, TF_FinishOperation(reshape, test_status));
  }
  assert_int_equal(TF_OperationNumControlInputs(TF_FinishOperation(all, test_status)), count);
  int64_t dims[2];
  TF_GraphGetTensorShape(g, output_of(g, "ame0"), dims, 2, test_status);
  assert_memory_equal(dims, ((int64_t[]){-1, 4}), sizeof dims);
  TF_DeleteGraph(g);
}

/* Threads */

enum { THREADS = 4, EACH = 100 };

static void *extend(void *g) {
  static _Atomic int next;
  TF_Status *status = TF_NewStatus();
  TF_Output x = output_of(g, "x");
  for (int i = 0; i < EACH; i++) {
    char name[24];
    (void)snprintf(name, sizeof name, "n%d", next++);
    add_unary(g, "Neg", name, x, status);
    add_unary(g, "LogicalNot", "refused", x, status);
    TF_OperationOutputNumConsumers(x);
    snapshot_release(take_snapshot(g, status));
  }
  TF_DeleteStatus(status);
  return NULL;
}

static void threads_share_a_graph(void **state UNUSED) {
  TF_Graph *g = graph_of(INPUT);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, extend, g), 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  assert_int_equal(TF_OperationOutputNumConsumers(output_of(g, "x")), THREADS * EACH);
  TF_DeleteGraph(g);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_repeated_prefix_is_an_error),
      cmocka_unit_test(a_failed_import_changes_nothing),
      cmocka_unit_test(a_cycle_is_named),
      cmocka_unit_test(pruning_takes_only_what_is_returned),
      cmocka_unit_test(functions_are_compared_by_meaning),
      cmocka_unit_test(a_call_that_cannot_be_followed_has_unknown_shapes),
      cmocka_unit_test(damaged_files_are_refused_or_export_again),
      cmocka_unit_test(a_snapshot_shares_aligned_weights),
      cmocka_unit_test(large_weights_outlive_their_import),
      cmocka_unit_test(a_changed_constant_is_evaluated_anew),
      cmocka_unit_test(values_have_their_outputs_dtype),
      cmocka_unit_test(fields_that_opyard_does_not_read_survive),
      cmocka_unit_test(what_would_break_a_graph_is_refused),
      cmocka_unit_test(a_change_without_a_status_fails_the_next_call),
      cmocka_unit_test(what_cannot_be_in_a_function_is_named),
      cmocka_unit_test(a_list_is_not_read_as_another_kind),
      cmocka_unit_test(a_long_chain_is_built_evaluated_and_imported_backwards),
      cmocka_unit_test(unknown_sizes_are_not_searched_for_again),
      cmocka_unit_test(threads_share_a_graph),
  };
  return cmocka_run_group_tests(tests, NULL, NULL) +
         test_run_rows(refused_imports, an_import_is_refused);
}
