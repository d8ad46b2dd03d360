/* Asking about a graph's structure. */
#include "attrs/signature.h"
#include "graph/api/graph.h"

TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *oper_name) {
  if (!graph || !oper_name) return NULL;
  api_lock(graph);
  TF_Operation *operation = api_find(graph, wire_of_string(oper_name));
  api_unlock(graph);
  return operation;
}

TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *pos) {
  if (!graph || !pos) return NULL;
  api_lock(graph);
  const node_list *nodes = &graph->graph.nodes;
  TF_Operation *operation = *pos < nodes->count ? nodes->items[(*pos)++]->operation : NULL;
  api_unlock(graph);
  return operation;
}

const char *TF_OperationName(TF_Operation *oper) { return oper ? oper->node->name : ""; }
const char *TF_OperationOpType(TF_Operation *oper) {
  return oper ? oper->node->signature->def->name : "";
}
const char *TF_OperationDevice(TF_Operation *oper) { return oper ? oper->device : ""; }
int TF_OperationNumOutputs(TF_Operation *oper) {
  return oper ? oper->node->signature->outputs.count : 0;
}
int TF_OperationNumInputs(TF_Operation *oper) {
  return oper ? oper->node->signature->inputs.count : 0;
}

static bool has_output(TF_Output output) {
  return output.index >= 0 && output.index < TF_OperationNumOutputs(output.oper);
}
static bool has_input(TF_Input input) {
  return input.index >= 0 && input.index < TF_OperationNumInputs(input.oper);
}

TF_DataType TF_OperationOutputType(TF_Output oper_out) {
  return has_output(oper_out) ? api_value_of(oper_out)->dtype : DTYPE_NONE;
}

TF_DataType TF_OperationInputType(TF_Input oper_in) {
  return has_input(oper_in)
             ? graph_side_slot(&oper_in.oper->node->signature->inputs, oper_in.index).dtype
             : DTYPE_NONE;
}

static int list_length(const graph_signature *signature, const op_arg *args, int count,
                       const char *name, TF_Status *status) {
  int start, stop;
  if (signature_range(signature->def, &signature->attrs, args, count, name, &start, &stop,
                      status) != TF_OK)
    return -1;
  return stop - start;
}

int TF_OperationOutputListLength(TF_Operation *oper, const char *arg_name, TF_Status *status) {
  if (!status_require(oper && arg_name, "the operation or the name", status)) return -1;
  const op_def *def = oper->node->signature->def;
  return list_length(oper->node->signature, def->outputs, def->output_count, arg_name, status);
}

int TF_OperationInputListLength(TF_Operation *oper, const char *arg_name, TF_Status *status) {
  if (!status_require(oper && arg_name, "the operation or the name", status)) return -1;
  const op_def *def = oper->node->signature->def;
  return list_length(oper->node->signature, def->inputs, def->input_count, arg_name, status);
}

TF_Output TF_OperationInput(TF_Input oper_in) {
  return has_input(oper_in) ? api_output_of(oper_in.oper->node->inputs[oper_in.index])
                            : (TF_Output){NULL, -1};
}

void TF_OperationAllInputs(TF_Operation *oper, TF_Output *inputs, int max_inputs) {
  for (int i = 0; inputs && i < max_inputs && i < TF_OperationNumInputs(oper); i++)
    inputs[i] = api_output_of(oper->node->inputs[i]);
}

int TF_OperationOutputConsumers(TF_Output oper_out, TF_Input *consumers, int max_consumers) {
  if (!has_output(oper_out)) return 0;
  int count = 0;
  api_lock(oper_out.oper->owner);
  for (const api_edge *edge = oper_out.oper->readers[oper_out.index]; edge;
       edge = edge->next, count++)
    if (consumers && count < max_consumers) consumers[count] = edge->to;
  api_unlock(oper_out.oper->owner);
  return count;
}

int TF_OperationOutputNumConsumers(TF_Output oper_out) {
  return TF_OperationOutputConsumers(oper_out, NULL, 0);
}

int TF_OperationGetControlInputs(TF_Operation *oper, TF_Operation **control_inputs,
                                 int max_control_inputs) {
  int count = oper ? (int)oper->node->control_count : 0;
  for (int i = 0; control_inputs && i < count && i < max_control_inputs; i++)
    control_inputs[i] = graph_controls(oper->node)[i]->operation;
  return count;
}

int TF_OperationNumControlInputs(TF_Operation *oper) {
  return TF_OperationGetControlInputs(oper, NULL, 0);
}

int TF_OperationGetControlOutputs(TF_Operation *oper, TF_Operation **control_outputs,
                                  int max_control_outputs) {
  if (!oper) return 0;
  int count = 0;
  api_lock(oper->owner);
  for (const api_edge *edge = oper->waiters; edge; edge = edge->next, count++)
    if (control_outputs && count < max_control_outputs) control_outputs[count] = edge->to.oper;
  api_unlock(oper->owner);
  return count;
}

int TF_OperationNumControlOutputs(TF_Operation *oper) {
  return TF_OperationGetControlOutputs(oper, NULL, 0);
}
