#include "graph/partition/preview.h"

#include "graph/exec/slice.h"
#include "graph/partition/delegate.h"
#include "graph/shapes/shapes.h"

static TF_Code add_partition(preview *self, delegation *found, uint32_t start, TF_Status *status) {
  const graph_groups *groups = &found->groups;
  partition *part;
  STATUS_RETURN_IF_ERROR(delegation_partition(found, start, &part));
  bool is_admitted = true;
  TF_Code code = self->admit ? self->admit(self, part, &is_admitted, status) : TF_OK;
  if (code == TF_OK && is_admitted)
    code = partition_set_name(part, self->partitions->count, status);
  if (code == TF_OK && is_admitted) code = partitions_add(self->partitions, part, status);
  for (uint32_t place = start, end = graph_groups_end(groups, start);
       code == TF_OK && is_admitted && self->note_member && place < end; place++)
    if (!graph_only_orders(groups->order[place]))
      self->note_member(self, groups->order[place], part);
  partition_release(part);
  return code;
}

static TF_Code group_by_device(delegation *found, const compiler *of) {
  bool *wanted = arena_alloc(&found->groups.memory, of->graph.nodes.count);
  if (!wanted) return status_no_memory(of->status);
  for (size_t id = 0; id < of->graph.nodes.count; id++)
    wanted[id] = of->graph.nodes.items[id]->where.device;
  return graph_groups_form(&found->groups, wanted);
}

/* What a graph declares may rest on the elements of a small tensor that this run feeds instead. */
static bool keeps_declared_shapes(const graph_ends *ends) {
  for (size_t i = 0; i < ends->feed_count; i++) {
    const graph_value *fed = ends->feeds[i];
    bool may_decide_shapes =
        fed->constant || fed->shape.rank == 0 || fed->dtype == TF_INT32 || fed->dtype == TF_INT64;
    if (may_decide_shapes && fed->node->signature->role == GRAPH_OP &&
        !graph_has_trait(fed->node, OP_IS_PLACEHOLDER))
      return false;
  }
  return true;
}

/* After the passes and the delegates, which go only by what is certain. */
static TF_Code add_declared_shapes(const preview *self, const slice *copy) {
  const node_list *nodes = &self->graph->nodes;
  for (size_t id = 0; id < nodes->count; id++) {
    for (int i = 0; i < graph_output_count(nodes->items[id]); i++) {
      const graph_value *original = &nodes->items[id]->outputs[i];
      graph_value *value = copy->values[graph_value_id(original)].value;
      if (value && value->dtype == original->dtype &&
          graph_refine_shape(&copy->into->graph, value, original->shape, NULL) ==
              TF_RESOURCE_EXHAUSTED)
        return status_no_memory(copy->into->status);
    }
  }
  return TF_OK;
}

static TF_Code list_partitions(preview *self, const slice *copy) {
  compiler *of = copy->into;
  delegation found;
  const graph_groups *groups = &found.groups;
  TF_Code code = delegation_init(&found, of, self->is_whole || self->out_ends);
  if (code == TF_OK && self->is_whole && keeps_declared_shapes(self->ends))
    code = add_declared_shapes(self, copy);
  if (code == TF_OK && self->is_whole) code = group_by_device(&found, of);
  for (uint32_t place = 0; code == TF_OK && place < groups->node_count;
       place = graph_groups_end(groups, place))
    if (groups->numbers[groups->order[place]->id])
      code = add_partition(self, &found, place, of->status);
  if (code == TF_OK && self->out_ends) code = partition_of_ends(&found.maker, self->out_ends);
  delegation_destroy(&found);
  return code;
}

static TF_Code copy_run(const preview *self, slice *copy) {
  compiler *into = copy->into;
  for (size_t i = 0; i < self->ends->feed_count; i++) {
    const graph_value *fed = self->ends->feeds[i];
    STATUS_RETURN_IF_ERROR(slice_add_parameter(copy, fed, &(argument_home){fed->device, 0}));
    into->graph.nodes.items[i]->outputs->shape = fed->shape;
  }
  STATUS_RETURN_IF_ERROR(slice_add_nodes(copy, self->ends));
  for (size_t id = 0; self->is_whole && !into->graph.has_v1_flow && id < into->graph.nodes.count;
       id++)
    if (into->graph.nodes.items[id]->signature->has_references)
      return status_set(into->status, TF_UNIMPLEMENTED,
                        "node %s has a kernel on references, which no function can pass on",
                        QUOTED(into->graph.nodes.items[id]->name));
  if (!into->graph.has_v1_flow) return TF_OK;
  return status_set(into->status, TF_UNIMPLEMENTED,
                    "a graph with TensorFlow 1's Switch and Merge nodes cannot be cut into "
                    "functions, since no function can be given a dead value");
}

TF_Code preview_partitions(preview *self, const graph_scope *body, TF_Status *status) {
  compiler into;
  graph_needs needs = {0};
  slice copy = {0};
  TF_Code code;
  STATUS_TRY(compiler_init_for_report(&into, self->graph, status));
  into.ends = self->ends;
  if (body->instance) into.out->function = body->instance->signature.op;
  STATUS_TRY(graph_find_needs(self->graph, self->ends, &needs, status));
  STATUS_TRY(slice_init(&copy, &into, self->graph, &needs));
  copy.body = body;
  STATUS_TRY(copy_run(self, &copy));
  code = list_partitions(self, &copy);
done:
  slice_destroy(&copy);
  compiler_destroy(&into);
  graph_needs_destroy(&needs);
  return code;
}
