#include "graph/sort.h"

static TF_Code push(graph_sorter *self, graph_node *node, TF_Status *status) {
  if (self->depth == self->stack_capacity) {
    struct sort_visit *stack =
        mem_grow(self->stack, self->depth, &self->stack_capacity, sizeof *stack);
    if (!stack) return status_no_memory(status);
    self->stack = stack;
  }
  self->stack[self->depth++] = (struct sort_visit){node, 0};
  node->is_being_sorted = true;
  return self->reach ? self->reach(self->owner, node, status) : TF_OK;
}

static TF_Code search(graph_sorter *self, graph_node *root, TF_Status *status) {
  if (!root->is_sorted) STATUS_RETURN_IF_ERROR(push(self, root, status));
  while (self->depth) {
    struct sort_visit *top = &self->stack[self->depth - 1];
    graph_node *node = top->node;
    if (top->next_edge == graph_edge_count(node)) {
      self->depth--;
      node->is_being_sorted = false;
      node->is_sorted = true;
      STATUS_RETURN_IF_ERROR(node_list_add(&self->sorted, node, status));
      continue;
    }
    graph_node *source = graph_source(node, top->next_edge++);
    if (source->is_sorted) continue;
    if (source->signature->v1 == V1_NEXT_ITERATION)
      STATUS_RETURN_IF_ERROR(node_list_add(&self->postponed, source, status));
    else if (source->is_being_sorted)
      return status_invalid(status, "node %s is in a cycle: it depends on its own output",
                            QUOTED(source->name));
    else
      STATUS_RETURN_IF_ERROR(push(self, source, status));
  }
  return TF_OK;
}

TF_Code graph_sort_from(graph_sorter *self, graph_node *root, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(search(self, root, status));
  while (self->postponed.count)
    STATUS_RETURN_IF_ERROR(search(self, self->postponed.items[--self->postponed.count], status));
  return TF_OK;
}

void graph_sorter_destroy(graph_sorter *self) {
  mem_free((void *)self->sorted.items);
  mem_free((void *)self->postponed.items);
  mem_free(self->stack);
}
