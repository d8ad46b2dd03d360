/* The feeds, fetches and targets of a run of a graph that has no signature. */
#include "model/check.h"

/* The outermost nodes in the order of the file, and then NULL. NULL if memory ran out. */
static graph_node **list_outermost(check *self) {
  const node_list *nodes = &self->graph.nodes;
  graph_node **list = arena_zeroed(&self->scratch, nodes->count + 1, sizeof(void *));
  for (size_t id = 0; list && id < nodes->count; id++)
    if (check_is_outermost(nodes->items[id])) list[nodes->items[id]->position] = nodes->items[id];
  return list;
}

static bool is_placeholder(const graph_node *node) {
  return (node->signature->traits & OP_IS_PLACEHOLDER) && graph_output_count(node);
}

TF_Code check_feed_placeholders(check *self, graph_ends *ends) {
  graph_node **nodes = list_outermost(self);
  graph_value **feeds = arena_alloc(&self->scratch, self->graph.nodes.count * sizeof(void *));
  if (!nodes || !feeds) return status_no_memory(self->status);
  ends->feeds = feeds;
  for (; *nodes; nodes++)
    if (is_placeholder(*nodes)) feeds[ends->feed_count++] = (*nodes)->outputs;
  return TF_OK;
}

/* `is_used` is by value, and `is_followed` by node. A fed placeholder waits for nothing. */
static void find_uses(graph_node *const *nodes, const graph_ends *ends, bool *is_used,
                      bool *is_followed) {
  for (size_t i = 0; i < ends->feed_count; i++)
    is_used[graph_value_id(ends->feeds[i])] = is_followed[ends->feeds[i]->node->id] = true;
  for (; *nodes; nodes++) {
    for (uint32_t i = 0; !is_placeholder(*nodes) && i < graph_edge_count(*nodes); i++) {
      is_followed[graph_source(*nodes, i)->id] = true;
      if (i < (*nodes)->input_count) is_used[graph_value_id((*nodes)->inputs[i])] = true;
    }
  }
}

TF_Code check_fetch_unread(check *self, const bool *among, graph_ends *ends) {
  const graph *of = &self->graph;
  graph_node **nodes = list_outermost(self);
  bool *is_used = arena_zeroed(&self->scratch, of->value_count, sizeof *is_used);
  bool *is_followed = arena_zeroed(&self->scratch, of->nodes.count, sizeof *is_followed);
  graph_value **fetches = arena_alloc(&self->scratch, of->value_count * sizeof(void *));
  graph_node **targets = arena_alloc(&self->scratch, of->nodes.count * sizeof(void *));
  if (self->scratch.failed) return status_no_memory(self->status);
  find_uses(nodes, ends, is_used, is_followed);
  ends->fetches = fetches;
  ends->targets = targets;
  for (graph_node *node; (node = *nodes); nodes++) {
    if ((among && !among[node->id]) || is_placeholder(node)) continue;
    /* In TensorFlow 1's branches and loops, a value may be dead or belong to an iteration. */
    int count = node->follows_v1_flow ? 0 : graph_output_count(node);
    for (int i = 0; i < count; i++)
      if (!is_used[graph_value_id(&node->outputs[i])])
        fetches[ends->fetch_count++] = &node->outputs[i];
    if (count == 0 && !is_followed[node->id]) targets[ends->target_count++] = node;
  }
  return TF_OK;
}
