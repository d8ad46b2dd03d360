/* A graph's functions, and which is the gradient of which. */
#include "graph/api/graph.h"
#include "proto/model.pb-c.h"
#include "proto/text_wire.h"
#include "tensorflow/c/c_api_experimental.h"

static TF_Code add_function(TF_Graph *self, proto_reader wire, TF_Status *status) {
  if (!graph_own_function(&self->graph, function_def_name(wire))) wire = api_keep(self, wire);
  return self->graph.memory.failed ? status_no_memory(status)
                                   : graph_add_function(&self->graph, wire, status);
}

TF_Code library_import(TF_Graph *self, proto_reader library, TF_Status *status) {
  for (proto_reader rest = library, function; wire_next(&rest, WIRE_LIBRARY_FUNCTION, &function);)
    STATUS_RETURN_IF_ERROR(add_function(self, function, status));
  return graph_add_gradients_of(&self->graph, library, status);
}

void library_export(const TF_Graph *self, text *out) {
  for (const graph_function *function = self->graph.library.functions; function;
       function = function->hh.next)
    text_wire_add_field(out, WIRE_LIBRARY_FUNCTION, function->wire.at, wire_length(function->wire));
  for (const name_entry *entry = self->graph.library.gradients; entry; entry = entry->hh.next) {
    size_t pair = text_wire_open(out, WIRE_LIBRARY_GRADIENT);
    text_wire_add_field(out, WIRE_KEY, entry->hh.key, entry->hh.keylen);
    text_wire_add_field(out, WIRE_VALUE, entry->bytes.at, wire_length(entry->bytes));
    text_wire_close(out, pair);
  }
}

static TF_Code copy_function(TF_Graph *self, const TF_Function *func, const TF_Function *grad,
                             TF_Status *status) {
  proto_reader function = function_def_of(func);
  STATUS_RETURN_IF_ERROR(add_function(self, function, status));
  if (!grad) return TF_OK;
  proto_reader gradient = function_def_of(grad);
  STATUS_RETURN_IF_ERROR(add_function(self, gradient, status));
  return graph_add_gradient(&self->graph, function_def_name(function), function_def_name(gradient),
                            status);
}

void TF_GraphCopyFunction(TF_Graph *g, const TF_Function *func, const TF_Function *grad,
                          TF_Status *status) {
  if (!status_require(g && func, "the graph or the function", status)) return;
  graph_mark mark = api_begin(g);
  api_commit(g, &mark, copy_function(g, func, grad, status));
}

static TF_Code remove_function(TF_Graph *self, const char *name, TF_Status *status) {
  graph_function *function = graph_own_function(&self->graph, wire_of_string(name));
  if (!function) return status_invalid(status, "the graph has no function named %s", QUOTED(name));
  HASH_DEL(self->graph.library.functions, function);
  function->hh.next = self->removed;
  self->removed = function;
  graph_signatures_forget(&self->graph.signatures);
  return TF_OK;
}

void TF_GraphRemoveFunction(TF_Graph *g, const char *func_name, TF_Status *status) {
  if (!status_require(g && func_name, "the graph or the name", status)) return;
  graph_mark mark = api_begin(g);
  api_commit(g, &mark, remove_function(g, func_name, status));
}

int TF_GraphNumFunctions(TF_Graph *g) {
  if (!g) return 0;
  api_lock(g);
  int count = (int)HASH_COUNT(g->graph.library.functions);
  api_unlock(g);
  return count;
}

int TF_GraphGetFunctions(TF_Graph *g, TF_Function **funcs, int max_func, TF_Status *status) {
  if (!status_require(g && (funcs || max_func <= 0), "the graph or the array", status) ||
      api_check_count("the room for functions", max_func, status) != TF_OK)
    return 0;
  int count = 0;
  api_lock(g);
  for (const graph_function *function = g->graph.library.functions; function && count < max_func;
       function = function->hh.next, count++) {
    if ((funcs[count] =
             TF_FunctionImportFunctionDef(function->wire.at, wire_length(function->wire), status)))
      continue;
    while (count) TF_DeleteFunction(funcs[--count]);
    break;
  }
  api_unlock(g);
  return count;
}
