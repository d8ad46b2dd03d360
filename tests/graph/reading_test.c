/* Telling formats apart, and refusing what is broken without crashing or leaking. */
#include "core/text.h"
#include "proto/model.pb-c.h"
#include "tests/support/graphs.h"
#include "tests/support/messages.h"

#define FLOATS TYPE("T", FLOAT)
#define CALLING(nodes, result) \
  FEED("x", FLOAT) NODE("call", "f", IN("x")) LIBRARY(FUNCTION("f", FLOAT, FLOAT, result, nodes))

/* Something of everything: weights, colocation, requests, a generic function, a refusal, a copy. */
#define GRAPH                                                                               \
  NODE("w", "Const",                                                                        \
       TYPE("dtype", FLOAT) ATTR("value", "tensor { dtype: DT_FLOAT float_val: 1 }"))       \
  NODE("call", "PartitionedCall",                                                           \
       IN("w") TYPES("Tin", "DT_FLOAT") TYPES("Tout", "DT_FLOAT") WITH("w")                 \
           ATTR("f", "func { name: 'f' " TYPE("T", FLOAT) " }") ON("/job:localhost"))       \
  NODE("text", "AsString", IN("call:0") IN("^w") FLOATS ON("/gpu:1") ATTR("novel", "i: 1")) \
  "library { function { signature { name: 'f' input_arg { name: 'x' type_attr: 'T' }"       \
  " output_arg { name: 'y' type_attr: 'T' } attr { name: 'T' type: 'type' } }"              \
  " ret { key: 'y' value: 'neg:y:0' }" INNER("neg", "Neg",                                  \
                                             IN("x") ATTR("T", "placeholder: 'T'")) "} }"
#define META(tags) "meta_info_def { tags: [" tags "] } graph_def { " GRAPH " } " SIGNATURE
#define SIGNATURE                                                                         \
  "signature_def { key: 'run' value { outputs { key: 'y' value { name: 'call:0' } } } } " \
  "signature_def { key: 'show' value { outputs { key: 'y' value { name: 'text:0' } } } } "
#define SAVED_MODEL "saved_model_schema_version: 1 meta_graphs { " META("'serve'") "}"

static size_t count_nodes(const opyard_report *report) {
  size_t count = 0;
  while (opyard_report_node_at(report, count)) count++;
  return count;
}

static const struct format_row {
  const char *name, *source;
  const ProtobufCMessageDescriptor *type;
} formats[] = {
    {"GraphDef", "debug_info { files: 'a' } " GRAPH, &pb__graph_def__descriptor},
    {"MetaGraphDef", "saver_def { version: V2 } " META("'train'"), &pb__meta_graph_def__descriptor},
    {"SavedModel", SAVED_MODEL, &pb__saved_model__descriptor},
};

static void assert_reads_as(const void *bytes, size_t length, const char *format) {
  opyard_model *model = opyard_model_from_bytes(bytes, length, NULL, test_status);
  assert_ok(test_status);
  assert_string_equal(opyard_model_format(model), format);
  opyard_report *report =
      opyard_model_check(model, test_cuda_target(), "GPU", NULL, 0, test_status);
  assert_int_equal(count_nodes(report), 4);
  assert_string_equal(opyard_report_finding_at(report, 0)->examples[0]->name, "text");
  opyard_report_delete(report);
  opyard_model_delete(model);
}

static TF_Buffer *binary_of(const struct format_row *row) {
  const char *known = strstr(row->source, row->type->fields[0].name);
  return test_message(row->type, known);
}

static void text_and_binary_agree(void **state) {
  const struct format_row *row = *state;
  assert_reads_as(row->source, strlen(row->source), row->name);
  TF_Buffer *binary = binary_of(row);
  assert_reads_as(binary->data, binary->length, row->name);
  TF_DeleteBuffer(binary);
}

static void damage_gives_a_report_or_a_message(void **state) {
  TF_Buffer *binary = binary_of(*state);
  uint64_t seed = 1;
  int reports = 0;
  enum { ROUNDS = TEST_BUILD_IS_SLOW ? 1000 : 3000 };
  for (int i = 0; i < ROUNDS; i++) {
    TF_Buffer *damaged = test_mutate(binary, &seed);
    opyard_report *report =
        damaged->data ? test_try_check(damaged->data, damaged->length, "GPU") : NULL;
    if (damaged->data && !report) assert_true(TF_Message(test_status)[0] != '\0');
    reports += report != NULL;
    opyard_report_delete(report);
    TF_DeleteBuffer(damaged);
  }
  assert_in_range(reports, ROUNDS / 100, ROUNDS - (ROUNDS / 100));
  TF_DeleteBuffer(binary);
}

static const struct broken_row {
  const char *name, *source, *message;
} broken[] = {
    {"nothing", "", "it is empty"},
    {"only a comment", "# node {}\n", "it has no nodes"},
    {"prose", "Dear reader, this is no graph.", "line 1, column 6"},
    {"a syntax error", "node {\r\n  name 'x' }", "line 2, column 8"},
    {"a stray control character", "node { name: 'x' }\n\x1a", "line 2, column 1"},
    {"text that is cut off", "node {\n name: 'x'", "the '{' on line 1 is not closed"},
    {"binary that is cut off", "\n\x20\n\1x\x12\4No", "cut off"},
    {"no name", NODE("", "NoOp", ""), "node number 1: it has no name"},
    {"no op", "node { name: 'x' }", "node 'x': it has no op"},
    {"a NUL in a name", NODE("x\\0y", "NoOp", ""), "NUL"},
    {"one name twice", FEED("x", FLOAT) FEED("x", FLOAT), "two nodes are named 'x'"},
    {"a dangling input", NODE("y", "Neg", IN("x") FLOATS),
     "node 'y': its input 'x' names a node that"},
    {"a dangling control input", NODE("y", "NoOp", IN("^x")), "'^x' names a node that"},
    {"an output too many", FEED("x", FLOAT) NODE("y", "Neg", IN("x:1") FLOATS),
     "'x:1' names an output"},
    {"data after control", FEED("x", FLOAT) NODE("y", "Neg", IN("^x") IN("x") FLOATS),
     "before the control"},
    {"a cycle", NODE("a", "Neg", IN("b") FLOATS) NODE("b", "Neg", IN("a") FLOATS), "in a cycle"},
    {"a device without its slash", NODE("x", "NoOp", ON("GPU:0")),
     "node 'x': 'GPU:0' is not a device"},
    {"a graph's input in a function", CALLING(INNER("n", "Neg", IN("x") FLOATS), "n"),
     "function 'f': result 'y': its input 'n' must name the output"},
    {"an output that the op lacks", CALLING(INNER("n", "Neg", IN("x") FLOATS), "n:z:0"),
     "names an output"},
    {"two functions of one name",
     FEED("x", FLOAT)
         LIBRARY(FUNCTION("f", FLOAT, FLOAT, "x", "") FUNCTION("f", BOOL, BOOL, "x", "")),
     "a different function is already named 'f'"},
    {"Keras", "PK\3\4....", ".keras"},
    {"HDF5", "\x89HDF\r\n\x1a\n", ".h5"},
    {"TensorFlow Lite", "\x1c...TFL3....", "TensorFlow Lite"},
    {"ONNX", "\x08\x08\x12\2tf\x3a\3\x12\1g", "ONNX"},
    {"a pointer to a large file", "version https://git-lfs.example/spec/v1\n", "git lfs pull"},
};

static void is_refused(void **state) {
  const struct broken_row *row = *state;
  assert_null(test_try_check(row->source, strlen(row->source), "GPU"));
  assert_status(test_status, TF_INVALID_ARGUMENT, row->message);
}

static void tags_choose_a_graph(void **state UNUSED) {
  static const char source[] = "meta_graphs { meta_info_def { tags: 'train' } graph_def { " FEED(
      "x", FLOAT) "} } meta_graphs { " META("'serve', 'gpu'") "}";
  assert_null(opyard_model_from_bytes(source, strlen(source), NULL, test_status));
  assert_status(test_status, TF_NOT_FOUND, "'train', 'serve,gpu'");
  opyard_model *model = opyard_model_from_bytes(source, strlen(source), "gpu,serve", test_status);
  opyard_report *report =
      opyard_model_check(model, test_cuda_target(), "GPU", "run", 0, test_status);
  assert_int_equal(opyard_report_node_at(report, 0)->struct_size, sizeof(opyard_report_node));
  /* The other signature's node is listed only for its request, which every run must honour. */
  assert_int_equal(count_nodes(report), 4);
  assert_int_equal(opyard_report_finding_at(report, 0)->kind, OPYARD_FINDING_PLACEMENT);
  assert_null(opyard_report_finding_at(report, 1));
  assert_null(opyard_model_check(model, NULL, "GPU", "walk", 0, test_status));
  assert_status(test_status, TF_NOT_FOUND, "'walk'", "has 'run'");
  assert_null(opyard_model_check(model, NULL, "GPU", "run", 2, test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "flags");
  opyard_report_delete(report);
  opyard_model_delete(model);
}

static void only_a_saved_model_has_tags(void **state UNUSED) {
  assert_null(opyard_model_from_bytes(GRAPH, strlen(GRAPH), "serve", test_status));
  assert_status(test_status, TF_INVALID_ARGUMENT, "a GraphDef, and only a SavedModel");
}

static void a_composite_output_is_checked_but_is_no_port(void **state UNUSED) {
  static const char source[] =
      "graph_def { " FEED("a", FLOAT) FEED("b", FLOAT) FEED("idle", FLOAT) "} "
      "signature_def { key: 'run' value { outputs { key: 'y' value { composite_tensor { "
      "components { name: 'a:0' } components { coo_sparse { values_tensor_name: 'b:0' } } } } } } }";
  opyard_model *model = opyard_model_from_bytes(source, strlen(source), NULL, test_status);
  opyard_report *report = opyard_model_check(model, NULL, "CPU", "run", false, test_status);
  assert_int_equal(count_nodes(report), 2);
  assert_null(opyard_model_ports(model, "run", test_status));
  assert_status(test_status, TF_UNIMPLEMENTED, "'y'", "sparse or ragged");
  opyard_report_delete(report);
  opyard_model_delete(model);
}

static void calls_nest_without_recursion(void **state UNUSED) {
  enum { DEPTH = 20000 };
  text source = {0};
  text_add(&source, FEED("x", FLOAT) NODE("call", "f0", IN("x")) "library {");
  for (int i = 0; i < DEPTH; i++)
    text_format(&source, FUNCTION("f%d", FLOAT, FLOAT, "n:y:0", INNER("n", "f%d", IN("x"))), i,
                i + 1);
  text_format(
      &source,
      FUNCTION("f%d", FLOAT, FLOAT, "x",
               INNER("n", "AsString", IN("x") FLOATS) "control_ret { key: 'n' value: 'n' }") "}",
      DEPTH);
  opyard_report *report = test_check(source.data, "GPU");
  assert_string_equal(opyard_report_node_at(report, 1)->culprit->op, "AsString");
  assert_int_equal(opyard_report_node_at(report, DEPTH + 2)->sources[0], 0);
  opyard_report_delete(report);
  text_destroy(&source);
}

/* Each body calls for two more, with one more of its attributes changed. */
static void generic_functions_cannot_multiply_for_ever(void **state UNUSED) {
  enum { ATTRS = 30 };
  text source = {0};
  text_add(&source, NODE("call", "f", "") "library { function { signature { name: 'f'");
  for (int i = 0; i < ATTRS; i++)
    text_format(&source, " attr { name: 'a%d' type: 'int' default_value { i: 0 } }", i);
  text_add(&source, "}");
  for (int bit = 0; bit < 2; bit++) {
    text_format(&source, "node_def { name: 'n%d' op: 'f' " ATTR("a0", "i: %d"), bit, bit);
    for (int i = 1; i < ATTRS; i++)
      text_format(&source, ATTR("a%d", "placeholder: 'a%d'"), i, i - 1);
    text_add(&source, "}");
  }
  text_add(&source, "} }");
  assert_null(test_try_check(source.data, source.length, "GPU"));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "function 'f'", "limit");
  text_destroy(&source);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(tags_choose_a_graph),
      cmocka_unit_test(only_a_saved_model_has_tags),
      cmocka_unit_test(a_composite_output_is_checked_but_is_no_port),
      cmocka_unit_test(calls_nest_without_recursion),
      cmocka_unit_test(generic_functions_cannot_multiply_for_ever),
  };
  return test_run_rows(formats, text_and_binary_agree) +
         test_run_rows(formats, damage_gives_a_report_or_a_message) +
         test_run_rows(broken, is_refused) + cmocka_run_group_tests(tests, NULL, NULL);
}
