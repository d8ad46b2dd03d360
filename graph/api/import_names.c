/* What imported nodes are called: prefixes, clashes and suffixes. */
#include "graph/api/import.h"

static TF_Code add_prefixes(name_entry **set, proto_reader name, arena *memory, TF_Status *status) {
  while ((name.end = memrchr(name.at, '/', wire_length(name))) && !name_table_find(*set, name))
    if (!name_table_enter(set, name, memory)) return status_no_memory(status);
  return TF_OK;
}

static TF_Code update_prefixes(TF_Graph *owner, TF_Status *status) {
  for (; owner->prefixed_count < owner->graph.nodes.count; owner->prefixed_count++) {
    proto_reader name = wire_of_string(owner->graph.nodes.items[owner->prefixed_count]->name);
    if (add_prefixes(&owner->prefixes, name, &owner->prefix_memory, status) == TF_OK) continue;
    /* add_prefixes takes a prefix in the set to mean that those around it are there too. */
    HASH_CLEAR(hh, owner->prefixes);
    arena_destroy(&owner->prefix_memory);
    owner->prefixed_count = 0;
    return TF_RESOURCE_EXHAUSTED;
  }
  return TF_OK;
}

static bool is_in_graph(const api_import *self, proto_reader name) {
  return api_find(self->graph, name) || name_table_find(self->graph->prefixes, name);
}

/* Appends the first of "_1", "_2"... that makes a name that is free in the graph and, without its
 * first `skipped` bytes, in the GraphDef, whose prefixes are `prefixes`. */
static void add_suffix(const api_import *self, const name_entry *prefixes, size_t skipped,
                       text *name) {
  size_t length = name->length;
  for (int64_t number = 1; !name->failed; number++) {
    name->length = length;
    text_add(name, "_");
    text_add_int(name, number);
    proto_reader whole = wire_of_text(name), own = {whole.at + skipped, whole.end};
    if (!is_in_graph(self, whole) && !importer_find(&self->importer, own) &&
        !name_table_find(prefixes, own))
      return;
  }
}

static TF_Code choose_prefix(api_import *self) {
  proto_reader given = wire_of_string(self->options->prefix);
  if (wire_length(given) == 0) return TF_OK;
  if (given.end[-1] == '/') given.end--;
  if (import_check_name(given, self->status) != TF_OK) {
    status_prefix(self->status, "prefix %s: ", WIRE_QUOTED(given));
    return TF_INVALID_ARGUMENT;
  }
  text *prefix = &self->prefix;
  text_add_bytes(prefix, given.at, wire_length(given));
  if (self->options->uniquifies_prefix && is_in_graph(self, given))
    add_suffix(self, NULL, 0, prefix);
  text_add(prefix, "/");
  return prefix->failed ? status_no_memory(self->status) : TF_OK;
}

static TF_Code choose_name(api_import *self, const name_entry *prefixes, proto_reader *own,
                           text *name) {
  text_clear(name);
  text_add_bytes(name, self->prefix.data, self->prefix.length);
  text_add_bytes(name, own->at, wire_length(*own));
  if (name->failed) return status_no_memory(self->status);
  if (is_in_graph(self, wire_of_text(name))) {
    if (self->options->uniquifies_names)
      add_suffix(self, prefixes, self->prefix.length, name);
    else if (self->prefix.length == 0 || api_find(self->graph, wire_of_text(name)))
      return status_invalid(
          self->status,
          "the graph already uses the name %s: import under a new prefix, or uniquify the names",
          QUOTED(name->data));
  }
  if (name->length == wire_length(*own) && !name->failed) return TF_OK;
  const char *kept = arena_string(&self->scratch, name->data, name->length);
  if (!kept || name->failed) return status_no_memory(self->status);
  *own = wire_of(kept, name->length);
  return TF_OK;
}

TF_Code import_name_nodes(api_import *self) {
  const node_list *nodes = &self->importer.nodes;
  if (!(self->names = arena_alloc(&self->scratch, nodes->count * sizeof *self->names)))
    return status_no_memory(self->status);
  for (size_t i = 0; i < nodes->count; i++) self->names[i] = wire_of_string(nodes->items[i]->name);
  TF_Code code;
  name_entry *prefixes = NULL;
  text name = {0};
  STATUS_TRY(update_prefixes(self->graph, self->status));
  STATUS_TRY(choose_prefix(self));
  for (size_t i = 0; self->options->uniquifies_names && i < nodes->count; i++)
    STATUS_TRY(add_prefixes(&prefixes, self->names[i], &self->scratch, self->status));
  for (size_t i = 0; i < nodes->count; i++)
    STATUS_TRY(choose_name(self, prefixes, &self->names[i], &name));
done:
  HASH_CLEAR(hh, prefixes);
  text_destroy(&name);
  return code;
}
