/* The check and a session agree on which random models run.
 *
 * For a longer search, give a count of seeds and then the first one as arguments. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "tests/support/model_files.h"
#include "tests/support/random_graph.h"
#include "tests/support/testing.h"

enum { MOST_ENDS = 256, MOST_SHOWN = 3 };

static uint64_t first_seed, seed_count = TEST_BUILD_IS_SLOW ? 300 : 1500;
static TF_SessionOptions *options;

/* The arguments of one TF_SessionRun. */
typedef struct request {
  TF_Output feeds[MOST_ENDS], fetches[MOST_ENDS];
  const TF_Operation *targets[MOST_ENDS];
  int feed_count, fetch_count, target_count;
} request;

static bool succeeded(void) { return TF_GetCode(test_status) == TF_OK; }

/* Each function that returns whether a model passes leaves the reason in test_status if not. */

static bool check_passes(const opyard_model *model, const char *signature) {
  opyard_report *report = opyard_model_check(model, NULL, "CPU", signature, 0, test_status);
  const opyard_report_finding *first = report ? opyard_report_finding_at(report, 0) : NULL;
  if (first && first->refuses) TF_SetStatus(test_status, TF_INVALID_ARGUMENT, first->problem);
  opyard_report_delete(report);
  return succeeded();
}

static TF_Tensor *zeros_for(TF_Output feed) {
  enum { REFERENCE_OFFSET = 100 };
  TF_DataType dtype = (TF_DataType)(TF_OperationOutputType(feed) % REFERENCE_OFFSET);
  const char *empty[] = {"", "", "", ""};
  const void *data = dtype == TF_STRING ? (const void *)empty : NULL;
  return strcmp(TF_OperationName(feed.oper), RANDOM_GRAPH_SCALAR) == 0
             ? test_tensor(dtype, SCALAR, data)
             : test_tensor(dtype, DIMS(2, 2), data);
}

static bool run_passes(TF_Session *session, const request *ends) {
  TF_Tensor *inputs[MOST_ENDS], *outputs[MOST_ENDS];
  for (int i = 0; i < ends->feed_count; i++) inputs[i] = zeros_for(ends->feeds[i]);
  TF_SessionRun(session, NULL, ends->feeds, inputs, ends->feed_count, ends->fetches, outputs,
                ends->fetch_count, ends->targets, ends->target_count, NULL, test_status);
  for (int i = 0; i < ends->feed_count; i++) TF_DeleteTensor(inputs[i]);
  for (int i = 0; i < ends->fetch_count; i++) TF_DeleteTensor(outputs[i]);
  return succeeded();
}

static bool all_nodes_run(const opyard_model *model, TF_Graph *graph) {
  TF_Buffer graph_def = opyard_model_graph_def(model);
  TF_ImportGraphDefOptions *plain = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, &graph_def, plain, test_status);
  TF_DeleteImportGraphDefOptions(plain);
  if (!succeeded()) return false;
  request ends = {0};
  size_t position = 0;
  for (TF_Operation *each; (each = TF_GraphNextOperation(graph, &position));) {
    if (strcmp(TF_OperationOpType(each), "Placeholder") == 0)
      ends.feeds[ends.feed_count++] = (TF_Output){each, 0};
    ends.targets[ends.target_count++] = each;
  }
  TF_Session *session = TF_NewSession(graph, options, test_status);
  assert_ok(test_status);
  bool passes = run_passes(session, &ends);
  TF_DeleteSession(session, NULL);
  return passes;
}

static bool add_port(const opyard_port *port, TF_Graph *graph, request *ends) {
  size_t length = strcspn(port->tensor, ":");
  char *name = strndup(port->tensor, length);
  TF_Output end = {TF_GraphOperationByName(graph, name), port->tensor[length] != '\0'};
  free(name);
  if (!end.oper) TF_SetStatus(test_status, TF_NOT_FOUND, port->tensor);
  *(port->is_output ? &ends->fetches[ends->fetch_count++] : &ends->feeds[ends->feed_count++]) = end;
  return end.oper != NULL;
}

static bool signature_runs(const opyard_model *model, TF_Graph *graph) {
  TF_Session *session = TF_LoadSessionFromSavedModel(options, NULL, "m", (const char *[]){"serve"},
                                                     1, graph, NULL, test_status);
  if (!session) return false;
  const opyard_port **ports = opyard_model_ports(model, NULL, test_status);
  request ends = {0};
  bool passes = ports != NULL;
  for (size_t i = 0; passes && ports[i]; i++) passes = add_port(ports[i], graph, &ends);
  passes = passes && run_passes(session, &ends);
  opyard_free((void *)ports);
  TF_DeleteSession(session, NULL);
  return passes;
}

static const struct form {
  const char *name, *path, *signature;
  void (*write)(uint64_t seed, text *out);
  bool (*runs)(const opyard_model *model, TF_Graph *graph);
} forms[] = {
    {"all nodes of a GraphDef", "graph.pbtxt", NULL, random_graph_write, all_nodes_run},
    {"a signature of a SavedModel", "m/saved_model.pbtxt", "serving_default",
     random_graph_write_saved_model, signature_runs},
};

static void test_form(void **state) {
  const struct form *form = *state;
  uint64_t passes = 0, disagreements = 0;
  for (uint64_t seed = first_seed; seed < first_seed + seed_count; seed++) {
    text source = {0}, refusal = {0};
    form->write(seed, &source);
    files_write(form->path, source.data, source.length);
    opyard_model *model = opyard_model_load(form->path, NULL, test_status);
    assert_ok(test_status);
    bool is_passed = check_passes(model, form->signature);
    text_add(&refusal, TF_Message(test_status));
    TF_Graph *graph = TF_NewGraph();
    if (form->runs(model, graph) != is_passed) {
      print_error("seed %" PRIu64 ": only the %s refuses: %s\n", seed, is_passed ? "run" : "check",
                  is_passed ? TF_Message(test_status) : text_string(&refusal));
      if (disagreements++ < MOST_SHOWN) fputs(source.data, stderr);
    }
    passes += is_passed;
    TF_DeleteGraph(graph);
    opyard_model_delete(model);
    text_destroy(&source);
    text_destroy(&refusal);
  }
  print_message("%" PRIu64 " of %" PRIu64 " models pass\n", passes, seed_count);
  assert_int_equal(disagreements, 0);
  assert_in_range(passes, seed_count / 4, seed_count - seed_count / 4);
}

int main(int argc, char **argv) {
  if (argc > 1) seed_count = strtoull(argv[1], NULL, 10);
  if (argc > 2) first_seed = strtoull(argv[2], NULL, 10);
  static const char soft_placement[] = {7 << 3, 1}; /* a ConfigProto */
  options = TF_NewSessionOptions();
  TF_SetConfig(options, soft_placement, sizeof soft_placement, test_status);
  random_graph_register_ops();
  files_enter_scratch_folder();
  mkdir("m", 0700);
  int failures = test_run_rows(forms, test_form);
  TF_DeleteSessionOptions(options);
  return failures;
}
