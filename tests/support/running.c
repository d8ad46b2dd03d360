#include "tests/support/running.h"

#include <pthread.h>
#include <stdio.h>

#include "opyard/graph.h"
#include "proto/model.pb-c.h"
#include "proto/wire.h"
#include "tests/support/messages.h"

static char kernels[4096];

void test_add_functions(TFE_Context *ctx, const char *library) {
  TF_Buffer *bytes = test_message(&pb__graph_def__descriptor, library);
  proto_reader rest = wire_get(wire_of(bytes->data, bytes->length), WIRE_GRAPH_LIBRARY);
  for (proto_reader function; wire_next(&rest, WIRE_LIBRARY_FUNCTION, &function);) {
    TFE_ContextAddFunctionDef(ctx, wire_chars(function), wire_length(function), test_status);
    assert_ok(test_status);
  }
  TF_DeleteBuffer(bytes);
}

TF_Graph *test_import_into(opyard_registry *registry, const char *graph_def) {
  TF_Buffer *bytes = test_message(&pb__graph_def__descriptor, graph_def);
  TF_Graph *graph = opyard_graph_new(registry, test_status);
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, bytes, options, test_status);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(bytes);
  assert_ok(test_status);
  return graph;
}

TF_Graph *test_import(const char *graph_def) { return test_import_into(NULL, graph_def); }

TF_Session *test_session(TF_Graph *graph) {
  TF_Buffer *config = TF_CreateConfig(0, 0, 2);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, config->data, config->length, test_status);
  TF_Session *session = TF_NewSession(graph, options, test_status);
  TF_DeleteSessionOptions(options);
  TF_DeleteBuffer(config);
  TF_DeleteGraph(graph);
  assert_ok(test_status);
  return session;
}

TF_Tensor *test_fetch(TF_Session *session, TF_Graph *graph, TF_Tensor *x, const char *node) {
  TF_Output fed = {TF_GraphOperationByName(graph, "x"), 0};
  TF_Output fetched = {TF_GraphOperationByName(graph, node), 0};
  TF_Tensor *result;
  kernels[0] = '\0';
  TF_SessionRun(session, NULL, &fed, &x, x != NULL, &fetched, &result, 1, NULL, 0, NULL,
                test_status);
  return result;
}

void test_run_target(TF_Session *session, TF_Graph *graph, TF_Tensor *x, const char *node) {
  TF_Output fed = {TF_GraphOperationByName(graph, "x"), 0};
  const TF_Operation *target = TF_GraphOperationByName(graph, node);
  TF_SessionRun(session, NULL, &fed, &x, x != NULL, NULL, NULL, 0, &target, 1, NULL, test_status);
  assert_ok(test_status);
}

float test_fetch_float(TF_Session *session, TF_Graph *graph, float x, const char *node) {
  TF_Tensor *input = test_tensor(TF_FLOAT, SCALAR, &x);
  TF_Tensor *output = test_fetch(session, graph, input, node);
  TF_DeleteTensor(input);
  assert_ok(test_status);
  float value = *(const float *)TF_TensorData(output);
  TF_DeleteTensor(output);
  return value;
}

static void note_kernel(void *arg UNUSED, const char *node UNUSED, const char *op,
                        const char *device UNUSED, uint64_t nanoseconds UNUSED) {
  size_t length = strlen(kernels);
  (void)snprintf(kernels + length, sizeof kernels - length, "%s ", op);
}

const char *test_watch_kernels(TF_Session *session) {
  opyard_session_set_timing_handler(session, note_kernel, NULL);
  return kernels;
}

void test_on_small_stack(void *(*work)(void *), void *argument) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, (size_t)128 * 1024);
  assert_int_equal(pthread_create(&thread, &attributes, work, argument), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
}
