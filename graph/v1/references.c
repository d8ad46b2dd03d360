#include "graph/v1/references.h"

#include "graph/place/place.h"
#include "registry/recipe.h"

/* A node that has no edges yet, and takes its name from another. */
static TF_Code new_node(v1_references *self, const char *op, const attr_set *attrs,
                        const graph_node *named_after, device *home, graph_node **out) {
  TF_Status *status = self->into->status;
  STATUS_RETURN_IF_ERROR(graph_new_op(&self->into->graph, op, attrs, out, status));
  graph_node *node = *out;
  node->name = named_after->name;
  node->scope = named_after->scope;
  node->position = named_after->position;
  placement where;
  STATUS_RETURN_IF_ERROR(placer_choose(node->signature->entry, &node->signature->attrs,
                                       &device_name_any, &(placer_options){&home, 1, .soft = false},
                                       &where, status));
  graph_place_node(node, where);
  return TF_OK;
}

static TF_Code new_typed_node(v1_references *self, const char *op, const char *attr,
                              TF_DataType dtype, const graph_node *named_after, device *home,
                              graph_node **out) {
  attr_set attrs;
  attr_set_init(&attrs);
  TF_Code code = attr_set_add_named(&attrs, attr, attr_type(dtype), self->into->status);
  if (code == TF_OK) code = new_node(self, op, &attrs, named_after, home, out);
  attr_set_destroy(&attrs);
  return code;
}

/* Reading */

/* `after` may be NULL. */
static TF_Code add_read(v1_references *self, TF_DataType dtype, graph_node *after,
                        graph_value **value) {
  compiler *into = self->into;
  graph_node *read;
  STATUS_RETURN_IF_ERROR(new_typed_node(self, "ReadVariableOp", "dtype", dtype, (*value)->node,
                                        (*value)->device, &read));
  STATUS_RETURN_IF_ERROR(graph_make_edges(&into->graph, read, 1, after != NULL, into->status));
  read->inputs[0] = *value;
  if (after) graph_controls(read)[0] = after;
  *value = read->outputs;
  return compiler_append(into, read);
}

static TF_Code new_barrier(v1_references *self, const graph_node *named_after, size_t controls,
                           graph_node **out) {
  compiler *into = self->into;
  STATUS_RETURN_IF_ERROR(graph_new_node(&into->graph, named_after->name, &graph_barrier_signature,
                                        named_after->scope, out, into->status));
  return graph_make_edges(&into->graph, *out, 0, controls, into->status);
}

/* A node reads when all else that it waits for has run. That matters only once there is a writer,
 * and a Merge waits for no more than one input. */
static TF_Code find_moment(v1_references *self, const graph_node *reader, graph_node **out) {
  if (!self->writers.count || reader->signature->v1 == V1_MERGE) return TF_OK;
  STATUS_RETURN_IF_ERROR(new_barrier(self, reader, graph_edge_count(reader), out));
  for (uint32_t i = 0; i < graph_edge_count(reader); i++)
    graph_controls(*out)[i] = graph_source(reader, i);
  return compiler_append(self->into, *out);
}

static bool shares_bytes(const graph_node *node) {
  const graph_signature *signature = node->signature;
  return signature->v1 == V1_SWITCH || graph_is_op(node, "Identity") ||
         (signature->v1 == V1_ENTER &&
          attr_equal(*attr_set_lookup(&signature->attrs, "is_constant"), attr_bool(true)));
}

/* The interpreter moves a value through TensorFlow 1's control flow whatever its type. */
static TF_Code pass_handle_on(v1_references *self, graph_node *node) {
  device *home = node->inputs[0]->device;
  if (!node->signature->v1) {
    graph_node *typed;
    STATUS_RETURN_IF_ERROR(new_typed_node(self, "Identity", "T", TF_RESOURCE, node, home, &typed));
    node->signature = typed->signature;
    node->where = typed->where;
  }
  for (int i = 0; i < (node->signature->v1 == V1_SWITCH ? graph_output_count(node) : 1); i++)
    node->outputs[i] =
        (graph_value){node, SHAPE_OF_UNKNOWN_RANK, .device = home, .dtype = TF_RESOURCE};
  return TF_OK;
}

TF_Code v1_read_references(v1_references *self, graph_node *node) {
  const graph_side *declared = &node->signature->inputs;
  graph_node *moment = NULL;
  bool passes_on = false;
  for (uint32_t i = 0; i < node->input_count && declared->count == (int)node->input_count; i++) {
    TF_DataType wanted = graph_side_slot(declared, i).dtype;
    if (node->inputs[i]->dtype != TF_RESOURCE || wanted == TF_RESOURCE) continue;
    if (wanted != graph_base_type(wanted) || (i == 0 && shares_bytes(node))) {
      passes_on = !v1_is_lowered(node) && (node->signature->v1 || shares_bytes(node));
      continue;
    }
    if (!moment) STATUS_RETURN_IF_ERROR(find_moment(self, node, &moment));
    STATUS_RETURN_IF_ERROR(add_read(self, wanted, moment, &node->inputs[i]));
  }
  return passes_on ? pass_handle_on(self, node) : TF_OK;
}

TF_Code v1_read_fetch(v1_references *self, const graph_value *original, graph_value **fetched) {
  TF_DataType dtype = graph_base_type(original->dtype);
  if ((*fetched)->dtype != TF_RESOURCE || dtype == TF_RESOURCE) return TF_OK;
  node_list *writers = &self->writers;
  if (writers->count && !writers->items[0]->only_orders) {
    graph_node *end;
    STATUS_RETURN_IF_ERROR(new_barrier(self, original->node, writers->count, &end));
    for (size_t i = 0; i < writers->count; i++) graph_controls(end)[i] = writers->items[i];
    end->only_orders = true;
    writers->items[0] = end;
    STATUS_RETURN_IF_ERROR(compiler_append(self->into, end));
  }
  return add_read(self, dtype, writers->count ? writers->items[0] : NULL, fetched);
}

/* Lowering */

/* Each part waits for the one before it, and the first for what the whole does. */
static TF_Code add_part(v1_references *self, const graph_node *whole, const recipe_part *part,
                        graph_node **made, int index) {
  compiler *into = self->into;
  STATUS_RETURN_IF_ERROR(
      new_node(self, part->op, &part->attrs, whole, whole->where.device, &made[index]));
  graph_node *node = made[index];
  STATUS_RETURN_IF_ERROR(graph_make_edges(&into->graph, node, (size_t)part->input_count,
                                          index ? 1 : whole->control_count, into->status));
  for (int i = 0; i < part->input_count; i++) {
    recipe_value input = part->inputs[i];
    node->inputs[i] = input.part == RECIPE_INPUT ? whole->inputs[input.index]
                                                 : &made[input.part]->outputs[input.index];
  }
  for (uint32_t i = 0; i < node->control_count; i++)
    graph_controls(node)[i] = index ? made[index - 1] : graph_controls(whole)[i];
  STATUS_RETURN_IF_ERROR(compiler_append(into, node));
  return graph_writes_resources(node) ? node_list_add(&self->writers, node, into->status) : TF_OK;
}

TF_Code v1_lower(v1_references *self, const graph_node *node, graph_node **out) {
  TF_Status *status = self->into->status;
  recipe parts = {0};
  graph_node **made = NULL;
  attr_value name;
  attr_set attrs;
  attr_set_init(&attrs);
  TF_Code code;
  self->has_any = true;
  STATUS_TRY(attr_make_bytes(&name, ATTR_STRING, node->name, strlen(node->name), status));
  STATUS_TRY(attr_set_add_named(&attrs, PLAN_NODE_ATTR, name, status));
  STATUS_TRY(graph_node_attrs(node, &attrs, status));
  STATUS_TRY(recipe_write(&parts, &node->where.kernel->code, node->signature->entry->registry,
                          node->signature->def, &attrs, status));
  if (!(made = (graph_node **)mem_zeroed((size_t)parts.part_count, sizeof(void *))))
    STATUS_TRY(status_no_memory(status));
  for (int i = 0; i < parts.part_count; i++) {
    STATUS_TRY(add_part(self, node, parts.parts[i], made, i));
    *out = made[i];
  }
done:
  recipe_destroy(&parts);
  mem_free((void *)made);
  attr_set_destroy(&attrs);
  return code;
}

/* Users' kernels */

static TF_Code retype_side(graph_side *side, arena *memory, TF_Status *status) {
  op_arg *args = arena_alloc(memory, (size_t)side->arg_count * sizeof *args);
  struct graph_range *ranges = arena_alloc(memory, (size_t)side->arg_count * sizeof *ranges);
  if (!args || !ranges) return status_no_memory(status);
  for (int i = 0; i < side->arg_count; i++) {
    args[i] = side->args[i];
    ranges[i] = side->ranges[i];
    if (args[i].is_ref) ranges[i] = (struct graph_range){ranges[i].end, TF_RESOURCE, NULL};
    args[i].is_ref = false;
  }
  side->args = args;
  side->ranges = ranges;
  return TF_OK;
}

/* The op's shape function is for the variables, and not for their handles. */
TF_Code v1_append_with_handles(v1_references *self, graph_node *node) {
  compiler *into = self->into;
  arena *memory = &into->graph.memory;
  graph_signature *signature = arena_alloc(memory, sizeof *signature);
  op_def *def = arena_alloc(memory, sizeof *def);
  if (!signature || !def) return status_no_memory(into->status);
  *signature = *node->signature;
  *def = *signature->def;
  def->flags |= OP_STATEFUL;
  def->shape_fn = NULL;
  signature->def = def;
  STATUS_RETURN_IF_ERROR(retype_side(&signature->inputs, memory, into->status));
  STATUS_RETURN_IF_ERROR(retype_side(&signature->outputs, memory, into->status));
  node->signature = signature;
  for (int i = 0; i < graph_output_count(node); i++)
    node->outputs[i].dtype = graph_side_slot(&signature->outputs, i).dtype;
  graph_place_node(node, node->where);
  self->has_any = true;
  STATUS_RETURN_IF_ERROR(compiler_append(into, node));
  return graph_writes_resources(node) ? node_list_add(&self->writers, node, into->status) : TF_OK;
}

void v1_references_destroy(v1_references *self) { mem_free((void *)self->writers.items); }
