#include "graph/import/colocation.h"

#include "graph/name_table.h"

static bool next_name(proto_reader *list, proto_reader *out) {
  while (wire_next(list, WIRE_ATTR_STRING, out))
    if (wire_take(out, COLOCATION_PREFIX)) return true;
  return false;
}

TF_Code colocation_validate(graph *owner, graph_node *node, node_finder names, TF_Status *status) {
  if (node->defect && node->defect->kind != DEFECT_FAILS_TO_RUN) return TF_OK;
  for (proto_reader list = colocation_list(node), name; next_name(&list, &name);) {
    if (names.find(names.owner, name)) continue;
    TF_Status failure = {0};
    status_format(&failure, TF_INVALID_ARGUMENT,
                  "its attribute '_class' colocates it with %s, which is not there",
                  WIRE_QUOTED(name));
    return graph_new_defect(owner, DEFECT_INVALID, &failure, &node->defect, status);
  }
  return TF_OK;
}

static TF_Code add_pair(graph *owner, graph_node *node, graph_node *with, TF_Status *status) {
  graph_colocation *pairs = mem_grow(owner->colocations, owner->colocation_count,
                                     &owner->colocation_capacity, sizeof *pairs);
  if (!pairs) return status_no_memory(status);
  owner->colocations = pairs;
  pairs[owner->colocation_count++] = (graph_colocation){node, with};
  return TF_OK;
}

TF_Code colocation_note(graph *owner, const node_list *nodes, node_finder names,
                        TF_Status *status) {
  TF_Code code = TF_OK;
  arena scratch = {0};
  name_entry *missing = NULL; /* each with 1 + the index of the first node that names it */
  for (size_t i = 0; i < nodes->count; i++) {
    graph_node *node = nodes->items[i];
    if (!node->has_colocation) continue;
    for (proto_reader list = colocation_list(node), name; next_name(&list, &name);) {
      graph_node *with = names.find(names.owner, name);
      if (!with) {
        name_entry *group = name_table_enter(&missing, name, &scratch);
        if (!group) STATUS_TRY(status_no_memory(status));
        if (!group->number) group->number = i + 1;
        with = nodes->items[group->number - 1];
      }
      STATUS_TRY(add_pair(owner, node, with, status));
    }
  }
done:
  HASH_CLEAR(hh, missing);
  arena_destroy(&scratch);
  return code;
}
