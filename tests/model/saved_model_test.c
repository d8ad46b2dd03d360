/* Loading SavedModels: what tests/compare/saved_model_loading.c cannot show. */
#include <stdio.h>
#include <string.h>

#include "core/tensor.h"
#include "tests/support/heap.h"
#include "tests/support/model_files.h"

#define INDEX "m/variables/variables.index"
#define SHARD "m/variables/variables.data-00000-of-00001"

enum { COUNT = 1 << 21 };

static float weights[COUNT];
static TF_Graph *graph;
static TF_SessionOptions *options;

static TF_Session *load(const char *tag, TF_Buffer *meta_graph_def) {
  const char *folder = "././././././m"; /* so that paths are too long to lie in a TF_TString */
  return TF_LoadSessionFromSavedModel(options, NULL, folder, (const char *[]){"cpu", tag}, 2, graph,
                                      meta_graph_def, test_status);
}

static TF_Output output_of(const char *name) {
  return (TF_Output){TF_GraphOperationByName(graph, name), 0};
}

static TF_Tensor *fetch(TF_Session *session, TF_Output output) {
  TF_Tensor *value;
  TF_SessionRun(session, NULL, NULL, NULL, 0, &output, &value, 1, NULL, 0, NULL, test_status);
  return value;
}

static int start(void **state UNUSED) {
  graph = TF_NewGraph();
  files_write_saved_model("m", weights, COUNT, MODEL_WHOLE);
  return 0;
}

static int end(void **state UNUSED) {
  TF_DeleteGraph(graph);
  return 0;
}

static void neither_the_files_nor_a_fetch_change_the_weights(void **state UNUSED) {
  TF_Session *session = load("serve", NULL);
  assert_ok(test_status);
  files_flip_bit(SHARD, 0);
  files_cut(SHARD, 1);
  files_cut(INDEX, 0);
  for (int i = 0; i < 2; i++) {
    TF_Tensor *value = fetch(session, output_of("w/read"));
    assert_memory_equal(TF_TensorData(value), weights, sizeof weights);
    memset(TF_TensorData(value), 1, sizeof weights);
    TF_DeleteTensor(value);
  }
  TF_DeleteSession(session, test_status);
}

static void a_model_does_not_depend_on_its_file(void **state UNUSED) {
  static const char binary[] = "\x0a\x09\x0a\x01n\x12\x04NoOp";
  files_write("graph.pb", binary, sizeof binary - 1);
  opyard_model *model = opyard_model_load("graph.pb", NULL, test_status);
  files_cut("graph.pb", 0);
  assert_memory_equal(opyard_model_graph_def(model).data, binary, sizeof binary - 1);
  opyard_model_delete(model);
}

static void report_alignment(void *state UNUSED, TF_OpKernelContext *ctx) {
  TF_Tensor *input;
  TF_GetInput(ctx, 0, &input, NULL);
  test_output_float(ctx, TF_TensorIsAligned(input) ? ((float *)TF_TensorData(input))[5] : -1);
  TF_DeleteTensor(input);
}

static void a_users_kernel_gets_aligned_weights(void **state UNUSED) {
  files_write_checkpoint(
      "m/variables/variables",
      (stored_tensor[]){
          {"first", TF_FLOAT, .data = weights}, {"w", TF_FLOAT, 1, {COUNT}, .data = weights}, {0}},
      (stored_format){0});
  TF_Session *session = load("serve", NULL);
  test_register_op("Inspect", .inputs = {"x: float"}, .outputs = {"y: float"},
                   .shape_fn = TF_ShapeInferenceContextSetUnknownShape);
  test_register_kernel("Inspect", .compute = report_alignment);
  TF_OperationDescription *node = TF_NewOperation(graph, "Inspect", "inspect");
  TF_AddInput(node, output_of("w/read"));
  TF_Output inspected = {TF_FinishOperation(node, test_status), 0};
  test_heap_take_largest();
  TF_Tensor *value = fetch(session, inspected);
  assert_true(*(float *)TF_TensorData(value) == weights[5]);
  assert_true(test_heap_take_largest() < sizeof weights);
  TF_DeleteTensor(value);
  TF_DeleteSession(session, test_status);
}

static void errors_name_the_file_and_the_cause(void **state UNUSED) {
  assert_null(load("gpu", NULL));
  assert_status(test_status, TF_NOT_FOUND, "m/saved_model.pbtxt", "'cpu,gpu'", "'serve,cpu'");
  assert_null(load("serve", &(TF_Buffer){"full", 4, NULL}));
  assert_status(test_status, TF_INVALID_ARGUMENT, "must be empty");

  files_flip_bit(SHARD, -1);
  TF_Buffer meta_graph_def = {0};
  assert_null(load("serve", &meta_graph_def));
  assert_status(test_status, TF_DATA_LOSS, SHARD, "'w'", "checksum");
  assert_null(meta_graph_def.data);
  files_write_checkpoint("m/variables/variables",
                         (stored_tensor[]){{"w", TF_INT32, .data = weights}, {0}},
                         (stored_format){0});
  assert_null(load("serve", NULL));
  assert_status(test_status, TF_INVALID_ARGUMENT, INDEX, "'w'", "int32[]", "expects float");
  assert_int_equal(remove(SHARD), 0);
  assert_null(load("serve", NULL));
  assert_status(test_status, TF_NOT_FOUND, SHARD);
  assert_int_equal(remove("m/assets/words.txt"), 0);
  assert_null(load("serve", NULL));
  assert_status(test_status, TF_NOT_FOUND, "asset", "m/assets/words.txt");

  files_write_saved_model("m", weights, 1, MODEL_WHOLE "object_graph_def {}");
  assert_int_equal(remove(INDEX), 0);
  assert_null(load("serve", NULL));
  assert_status(test_status, TF_NOT_FOUND, INDEX);
  assert_int_equal(rename("m/saved_model.pbtxt", "m/saved_model.cpb"), 0);
  assert_null(load("serve", NULL));
  assert_status(test_status, TF_NOT_FOUND, "m/saved_model.cpb", "chunked");
}

static void starts_a_pruned_import(void **state UNUSED) {
  opyard_model *model = opyard_model_load("m/saved_model.pbtxt", "serve,cpu", test_status);
  TF_ImportGraphDefOptions *pruning = TF_NewImportGraphDefOptions();
  opyard_import_options_set_pruning(pruning, true);
  TF_ImportGraphDefOptionsAddReturnOperation(pruning, "asset/read");
  assert_int_equal(opyard_import_options_keep_startup(pruning, model, test_status), TF_OK);
  TF_Buffer graph_def = opyard_model_graph_def(model);
  TF_GraphImportGraphDef(graph, &graph_def, pruning, test_status);
  assert_null(output_of("y").oper);
  TF_Session *session = TF_NewSession(graph, options, test_status);
  assert_int_equal(opyard_model_run_startup(model, graph, session, test_status), TF_OK);
  TF_Tensor *path = fetch(session, output_of("asset/read"));
  assert_string_equal(TF_StringGetDataPointer(TF_TensorData(path)), "m/assets/words.txt");
  TF_DeleteTensor(path);
  TF_DeleteSession(session, test_status);
  TF_DeleteImportGraphDefOptions(pruning);
  opyard_model_delete(model);
}

static void load_and_fetch(void) {
  TF_Buffer *meta_graph_def;
  TF_Session *session;
  TF_Tensor *value;
  TF_Graph *outer = graph;
  RETRY_IF_NULL(meta_graph_def = TF_NewBuffer());
  RETRY_IF_NULL(graph = TF_NewGraph());
  RETRY(session = load("serve", meta_graph_def));
  assert_non_null(memmem(meta_graph_def->data, meta_graph_def->length, "serving_default", 15));
  RETRY(value = fetch(session, output_of("w/read")));
  assert_true(((const float *)tensor_data(value))[5] == weights[5]);
  TF_DeleteTensor(value);
  TF_DeleteSession(session, test_status);
  TF_DeleteGraph(graph);
  TF_DeleteBuffer(meta_graph_def);
  graph = outer;
}

static void survives_without_memory(void **state UNUSED) {
  files_write_saved_model("m", weights, 8192, MODEL_WHOLE);
  assert_true(test_fail_each_allocation(load_and_fetch, false) > 50);
}

int main(void) {
  test_heap_install();
  files_enter_scratch_folder();
  for (int i = 0; i < COUNT; i++) weights[i] = (float)i;
  options = TF_NewSessionOptions();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_model_does_not_depend_on_its_file),
      cmocka_unit_test_setup_teardown(neither_the_files_nor_a_fetch_change_the_weights, start, end),
      cmocka_unit_test_setup_teardown(errors_name_the_file_and_the_cause, start, end),
      cmocka_unit_test_setup_teardown(starts_a_pruned_import, start, end),
      cmocka_unit_test_setup_teardown(survives_without_memory, start, end),
      cmocka_unit_test_setup_teardown(a_users_kernel_gets_aligned_weights, start, end),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  TF_DeleteSessionOptions(options);
  return failures;
}
