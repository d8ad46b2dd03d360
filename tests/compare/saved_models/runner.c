#include "runner.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../wire.h"

/* The numbers of fields in MetaGraphDef, in a map's entry, in SignatureDef and in TensorInfo. */
enum { SIGNATURES = 5, KEY = 1, VALUE = 2, INPUTS = 1, OUTPUTS = 2, TENSOR_NAME = 1 };

static void require_ok(const runner *self, const char *call) {
  if (TF_GetCode(self->status) != TF_OK) example_fail("%s: %s", call, TF_Message(self->status));
}

/* The tensor that is named "NODE" or "NODE:INDEX". */
static TF_Output find_tensor(const runner *self, const char *name, size_t length) {
  char node[256];
  snprintf(node, sizeof node, "%.*s", (int)length, name);
  char *colon = strchr(node, ':');
  if (colon) *colon = '\0';
  TF_Operation *operation = TF_GraphOperationByName(self->graph, node);
  if (!operation) example_fail("the graph has no node '%s'", node);
  return (TF_Output){operation, colon ? (int)strtol(colon + 1, NULL, 10) : 0};
}

static wire_span map_value(wire_span message, int number, const char *key) {
  for (wire_field entry; wire_find(&message, number, &entry);) {
    if (wire_equals(wire_child(entry.bytes, KEY), key)) return wire_child(entry.bytes, VALUE);
  }
  example_fail("the MetaGraphDef has no signature, input or output '%s'", key);
}

static void find_in_signature(const runner *self, wire_span signature, int side,
                              const example_tensors *tensors, TF_Output *out_found) {
  for (int i = 0; i < tensors->count; i++) {
    wire_span name = wire_child(map_value(signature, side, tensors->keys[i]), TENSOR_NAME);
    out_found[i] = find_tensor(self, name.data, name.size);
  }
  int count = 0;
  for (wire_field entry; wire_find(&signature, side, &entry);) count++;
  if (count != tensors->count) example_fail("the example lacks some of the signature's tensors");
}

void runner_prepare(runner *self, const example *keys) {
  wire_span meta_graph = {self->meta_graph->data, self->meta_graph->length};
  wire_span signature = map_value(meta_graph, SIGNATURES, keys->signature);
  find_in_signature(self, signature, INPUTS, &keys->inputs, self->feeds);
  find_in_signature(self, signature, OUTPUTS, &keys->outputs, self->fetches);
}

runner runner_load_saved(const char *model, const example *keys) {
  runner self = {.status = TF_NewStatus(), .graph = TF_NewGraph()};
  TF_SessionOptions *options = TF_NewSessionOptions();
  self.meta_graph = TF_NewBuffer();
  const char *tag = "serve";
  self.session = TF_LoadSessionFromSavedModel(options, NULL, model, &tag, 1, self.graph,
                                              self.meta_graph, self.status);
  require_ok(&self, "TF_LoadSessionFromSavedModel");
  runner_prepare(&self, keys);
  TF_DeleteSessionOptions(options);
  return self;
}

static void find_nodes(const runner *self, const example_tensors *tensors, TF_Output *out_found) {
  for (int i = 0; i < tensors->count; i++)
    out_found[i] = find_tensor(self, tensors->keys[i], strlen(tensors->keys[i]));
}

runner runner_load_frozen(const char *model, const example *keys) {
  runner self = {.status = TF_NewStatus(), .graph = TF_NewGraph()};
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s.pb", model);
  TF_Buffer *file = example_read_file(path);
  TF_ImportGraphDefOptions *import = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(self.graph, file, import, self.status);
  require_ok(&self, "TF_GraphImportGraphDef");
  TF_DeleteImportGraphDefOptions(import);
  TF_DeleteBuffer(file);
  find_nodes(&self, &keys->inputs, self.feeds);
  find_nodes(&self, &keys->outputs, self.fetches);
  TF_SessionOptions *options = TF_NewSessionOptions();
  self.session = TF_NewSession(self.graph, options, self.status);
  require_ok(&self, "TF_NewSession");
  TF_DeleteSessionOptions(options);
  return self;
}

void runner_close(runner *self) {
  TF_CloseSession(self->session, self->status);
  require_ok(self, "TF_CloseSession");
  TF_DeleteSession(self->session, self->status);
  require_ok(self, "TF_DeleteSession");
  TF_DeleteBuffer(self->meta_graph);
  TF_DeleteGraph(self->graph);
  TF_DeleteStatus(self->status);
}

static void run_once(const runner *self, const example *sample, TF_Tensor **out_results) {
  const example_tensors *inputs = &sample->inputs;
  TF_SessionRun(self->session, NULL, self->feeds, inputs->values, inputs->count, self->fetches,
                out_results, sample->outputs.count, NULL, 0, NULL, self->status);
  require_ok(self, "TF_SessionRun");
}

double runner_run(const runner *self, const example *sample) {
  TF_Tensor *results[EXAMPLE_MAX_TENSORS];
  run_once(self, sample, results);
  double error = example_error(sample, results);
  for (int i = 0; i < sample->outputs.count; i++) {
    size_t size = TF_TensorType(results[i]) == TF_STRING ? 0 : TF_TensorByteSize(results[i]);
    if (size) memset(TF_TensorData(results[i]), 0xff, size);
    TF_DeleteTensor(results[i]);
  }
  return error;
}

void runner_repeat(const runner *self, const example *sample, long times) {
  while (times--) {
    TF_Tensor *results[EXAMPLE_MAX_TENSORS];
    run_once(self, sample, results);
    for (int i = 0; i < sample->outputs.count; i++) TF_DeleteTensor(results[i]);
  }
}
