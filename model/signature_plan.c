/* A plan of a model's signature. */
#include "graph/api/session.h"
#include "graph/import/input_name.h"
#include "graph/plan/program_plan.h"
#include "model/file.h"

/* Imports what the ports and the start-up need, so that other nodes may have unknown ops. */
static TF_Code import(const opyard_model *model, const opyard_port **ports, TF_Graph *graph,
                      TF_Status *status) {
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  if (!options) return status_no_memory(status);
  text name = {0};
  for (; *ports; ports++) {
    proto_reader node = input_name_parse(wire_of_string((*ports)->tensor), false).node;
    text_clear(&name);
    text_add_bytes(&name, node.at, wire_length(node));
    if (name.failed) break;
    TF_ImportGraphDefOptionsAddReturnOperation(options, text_string(&name));
  }
  opyard_import_options_set_pruning(options, true);
  TF_Buffer graph_def = opyard_model_graph_def(model);
  if (name.failed)
    status_no_memory(status);
  else if (opyard_import_options_keep_startup(options, model, status) == TF_OK)
    TF_DeleteImportGraphDefResults(
        TF_GraphImportGraphDefWithResults(graph, &graph_def, options, status));
  text_destroy(&name);
  TF_DeleteImportGraphDefOptions(options);
  return status->code;
}

static TF_Session *load(const opyard_model *model, const opyard_port **ports, TF_Status *status) {
  TF_Graph *graph = TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = NULL;
  if (!graph || !options)
    status_no_memory(status);
  else if (import(model, ports, graph, status) == TF_OK &&
           (session = TF_NewSession(graph, options, status)) &&
           opyard_model_run_startup(model, graph, session, status) != TF_OK) {
    TF_DeleteSession(session, NULL);
    session = NULL;
  }
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  return session;
}

static TF_Code find_tensor(TF_Graph *graph, const opyard_port *port, TF_Output *out,
                           TF_Status *status) {
  input_name name = input_name_parse(wire_of_string(port->tensor), false);
  api_lock(graph);
  *out = (TF_Output){api_find(graph, name.node), name.index == INPUT_NO_INDEX ? 0 : name.index};
  api_unlock(graph);
  if (out->oper) return TF_OK;
  return status_set(status, TF_NOT_FOUND, "the session's graph has no %s for the signature's %s",
                    QUOTED(port->tensor), QUOTED(port->name));
}

static opyard_plan *plan_ports(session_plan_request asked, const opyard_port **ports,
                               TF_Status *status) {
  int count = 0;
  for (; ports[count]; count++) asked.feed_count += !ports[count]->is_output;
  TF_Output *tensors = mem_zeroed((size_t)count, sizeof *tensors);
  TF_Code code = tensors ? TF_OK : status_no_memory(status);
  for (int i = 0; i < count && code == TF_OK; i++)
    code = find_tensor(asked.session->graph, ports[i], &tensors[i], status);
  opyard_plan *made = NULL;
  if (code == TF_OK) {
    asked.feeds = tensors;
    asked.fetches = tensors + asked.feed_count;
    asked.fetch_count = count - asked.feed_count;
    made = program_plan_of_session(&asked, status);
  } else if (asked.owns_session) {
    TF_DeleteSession(asked.session, NULL);
  }
  mem_free(tensors);
  return made;
}

opyard_plan *opyard_plan_from_signature(const opyard_model *model, const char *signature,
                                        TF_Session *session, const TF_ShapeAndTypeList *inputs,
                                        unsigned flags, TF_Status *status) {
  if (!status_require(model, "the model", status)) return NULL;
  TF_Status outcome = {0};
  const opyard_port **ports = opyard_model_ports(model, signature, &outcome);
  session_plan_request asked = {session || !ports ? session : load(model, ports, &outcome),
                                !session, "the signature", .inputs = inputs, .flags = flags};
  opyard_plan *made = ports && asked.session ? plan_ports(asked, ports, &outcome) : NULL;
  mem_free((void *)ports);
  status_finish(&outcome, status);
  return made;
}
