/* Names for the nodes of a flat graph, in which several may come from functions that use the same.
 */
#include "graph/partition/partition.h"

typedef struct namer {
  name_entry *taken; /* each with the last suffix that was tried */
  text name;
  arena *memory;
} namer;

/* Calls can nest deeply, so only the nearest callers are named. */
static void add_callers(text *name, const graph_scope *scope, int most) {
  if (!most || !scope->caller || scope->body == scope) return;
  add_callers(name, scope->caller->scope, most - 1);
  text_format(name, "%s/", scope->caller->name);
}

static const char *take_name(namer *self, const graph_node *node) {
  enum { MOST_CALLERS = 8 };
  text *name = &self->name;
  text_clear(name);
  add_callers(name, node->scope, MOST_CALLERS);
  text_add(name, node->name ? node->name : "unnamed");
  name_entry *first = name_table_find(self->taken, wire_of_text(name));
  while (!name->failed && name_table_find(self->taken, wire_of_text(name)))
    text_format(name, "_%llu", (unsigned long long)++first->number);
  self->memory->failed |= name->failed;
  const char *kept = arena_string(self->memory, text_string(name), name->length);
  if (kept) name_table_enter(&self->taken, wire_of(kept, name->length), self->memory);
  return kept;
}

const graph_value *partition_feed_of(const compiler *of, const graph_node *parameter) {
  uint32_t count = of->out->parameter_count;
  return parameter->id < count && of->ends && of->ends->feed_count == count
             ? of->ends->feeds[parameter->id]
             : NULL;
}

const char **partition_name_nodes(const compiler *of, arena *memory) {
  const node_list *nodes = &of->graph.nodes;
  const char **names = (const char **)arena_zeroed(memory, nodes->count, sizeof *names);
  namer self = {.memory = memory};
  /* The outermost nodes come first, so that they keep the names that their user knows. */
  for (size_t id = 0; id < nodes->count && !memory->failed; id++) {
    const graph_node *node = nodes->items[id];
    if (node->signature->role == GRAPH_OP && node->scope->body == node->scope)
      names[id] = take_name(&self, node);
  }
  for (size_t id = 0; id < nodes->count && !memory->failed; id++) {
    const graph_value *feed = partition_feed_of(of, nodes->items[id]);
    if (feed && feed->node->name)
      name_table_enter(&self.taken, wire_of_string(names[id] = feed->node->name), memory);
  }
  for (size_t id = 0; id < nodes->count && !memory->failed; id++)
    if (!names[id]) names[id] = take_name(&self, nodes->items[id]);
  HASH_CLEAR(hh, self.taken);
  text_destroy(&self.name);
  return memory->failed ? NULL : names;
}
