#include "graph/place/flow.h"

/* What a value is given as; NULL if a node makes it. */
static graph_value *step_back(const graph_value *value) {
  const graph_node *node = value->node, *caller = node->scope->caller;
  if (flow_passes_through(node)) return node->call->returning->results[graph_value_index(value)];
  if (node->signature->role != GRAPH_ARGUMENT || !caller || !flow_passes_through(caller))
    return NULL;
  return caller->inputs[flow_own_inputs(caller) + node->position];
}

/* Walks to the origin, and then again to note it at each step, so that no step is taken twice. A
 * recursive function can lead back to a step, which then counts as the origin. */
static void resolve(graph_flow *self, graph_value *start) {
  static graph_value on_the_way;
  graph_value *end = start, **origins = self->origins;
  for (graph_value *next; !origins[graph_value_id(end)]; end = next) {
    origins[graph_value_id(end)] = &on_the_way;
    if (!(next = step_back(end))) break;
  }
  if (origins[graph_value_id(end)] != &on_the_way) end = origins[graph_value_id(end)];
  for (graph_value *at = start; at && origins[graph_value_id(at)] == &on_the_way;
       at = step_back(at))
    origins[graph_value_id(at)] = end;
}

TF_Code flow_init(graph_flow *self, const graph *of, TF_Status *status) {
  *self = (graph_flow){0};
  if (of->scope_count == 1) return TF_OK;
  if (!(self->origins = mem_zeroed(of->value_count, sizeof(void *))))
    return status_no_memory(status);
  for (size_t i = 0; i < of->nodes.count; i++)
    for (int k = 0; k < graph_output_count(of->nodes.items[i]); k++)
      resolve(self, &of->nodes.items[i]->outputs[k]);
  return TF_OK;
}

void flow_destroy(graph_flow *self) { mem_free((void *)self->origins); }
