/* Changing operations that are already in a graph. Shapes stay as they were inferred. */
#include "attrs/rules.h"
#include "graph/api/graph.h"
#include "graph/constant.h"
#include "proto/text_wire.h"
#include "proto/values.h"

static TF_Code update_edge(TF_Graph *owner, TF_Output from, TF_Input to, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(api_check_output(owner, from, status));
  STATUS_RETURN_IF_ERROR(api_check_operation(owner, to.oper, status));
  if (to.index < 0 || to.index >= to.oper->node->signature->inputs.count)
    return status_set(status, TF_OUT_OF_RANGE, "operation %s has no input %d among its %d",
                      QUOTED(to.oper->node->name), to.index,
                      to.oper->node->signature->inputs.count);
  graph_value **input = &to.oper->node->inputs[to.index], *value = api_value_of(from);
  STATUS_RETURN_IF_ERROR(graph_check_input(to.oper->node->signature, to.index, value, status));
  shape_buffer merged;
  shape_buffer_set(&merged, (*input)->shape);
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(&merged, value->shape, "the old input and the new one", status));
  api_edge *edge = &to.oper->inputs[to.index];
  api_unlink(edge, (*input)->node, graph_value_index(*input));
  *input = value;
  api_link(edge, value->node, from.index);
  api_forget_values(owner);
  return TF_OK;
}

void TF_UpdateEdge(TF_Graph *graph, TF_Output new_src, TF_Input dst, TF_Status *status) {
  if (!status_require(graph, "the graph", status)) return;
  graph_mark mark = api_begin(graph);
  api_commit(graph, &mark, update_edge(graph, new_src, dst, status));
}

/* Changes that have no status */

typedef TF_Code change_function(TF_Operation *operation, const void *argument, TF_Status *status);

static void change_or_keep_error(const char *caller, TF_Graph *owner, TF_Operation *operation,
                                 change_function *change, const void *argument) {
  if (!owner) return;
  graph_mark mark = api_begin(owner);
  TF_Status *error = status_if_ok(&owner->kept_error);
  TF_Code code = api_check_operation(owner, operation, error);
  if (code == TF_OK) code = change(operation, argument, error);
  if (code != TF_OK) status_prefix(error, "an earlier %s failed: ", caller);
  api_commit(owner, &mark, code);
}

/* Doubles the room, since the graph's memory is not given back. */
static TF_Code make_room_for_control(TF_Operation *operation, TF_Status *status) {
  graph_node *node = operation->node;
  uint32_t count = node->control_count;
  if (count < operation->control_capacity) return TF_OK;
  const void *edges = (const void *)node->inputs;
  STATUS_RETURN_IF_ERROR(graph_make_edges(&operation->owner->graph, node, node->input_count,
                                          2 * (size_t)count + 1, status));
  operation->control_capacity = node->control_count;
  node->control_count = count;
  memcpy((void *)node->inputs, edges, graph_edge_count(node) * sizeof(void *));
  return TF_OK;
}

static TF_Code add_control_input(TF_Operation *operation, const void *input, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(api_check_operation(operation->owner, input, status));
  graph_node *node = operation->node, *source = ((const TF_Operation *)input)->node;
  api_edge **link = &operation->controls;
  for (uint32_t i = 0; *link; link = &(*link)->next_control, i++)
    if (graph_controls(node)[i] == source) return TF_OK;
  api_edge *edge = arena_alloc(&operation->owner->graph.memory, sizeof *edge);
  if (!edge) return status_no_memory(status);
  STATUS_RETURN_IF_ERROR(make_room_for_control(operation, status));
  graph_controls(node)[node->control_count++] = source;
  *edge = (api_edge){.to = {operation, API_CONTROL}};
  api_link(*link = edge, source, API_CONTROL);
  return TF_OK;
}

void TF_AddOperationControlInput(TF_Graph *graph, TF_Operation *op, TF_Operation *input) {
  change_or_keep_error(__func__, graph, op, add_control_input, input);
}

static TF_Code remove_control_inputs(TF_Operation *operation, const void *argument UNUSED,
                                     TF_Status *status UNUSED) {
  graph_node **source = graph_controls(operation->node);
  for (; operation->controls; operation->controls = operation->controls->next_control)
    api_unlink(operation->controls, *source++, API_CONTROL);
  operation->node->control_count = 0;
  return TF_OK;
}

void TF_RemoveAllControlInputs(TF_Graph *graph, TF_Operation *op) {
  change_or_keep_error(__func__, graph, op, remove_control_inputs, NULL);
}

static TF_Code set_device(TF_Operation *operation, const void *device, TF_Status *status) {
  proto_reader kept = api_keep(operation->owner, wire_of_string(device));
  if (operation->owner->graph.memory.failed) return status_no_memory(status);
  operation->device = wire_chars(kept);
  return TF_OK;
}

void TF_SetRequestedDevice(TF_Graph *graph, TF_Operation *op, const char *device) {
  change_or_keep_error(__func__, graph, op, set_device, device ? device : "");
}

static TF_Code set_full_type(TF_Operation *operation, const void *buffer, TF_Status *status) {
  const TF_Buffer *type = buffer;
  if (!type) return status_invalid(status, "the type is NULL");
  STATUS_RETURN_IF_ERROR(api_check_message("the type", type->data, type->length, status));
  text fields = {0};
  wire_add_all_but(&fields, operation->node->wire, WIRE_NODE_FULL_TYPE);
  text_wire_add_field(&fields, WIRE_NODE_FULL_TYPE, type->data, type->length);
  proto_reader kept = api_keep(operation->owner, wire_of_text(&fields));
  bool failed = fields.failed || operation->owner->graph.memory.failed;
  text_destroy(&fields);
  if (failed) return status_no_memory(status);
  operation->node->wire = kept;
  return TF_OK;
}

void TF_SetFullType(TF_Graph *graph, TF_Operation *op, const TF_Buffer *full_type_proto) {
  change_or_keep_error(__func__, graph, op, set_full_type, full_type_proto);
}

/* Attributes */

/* `attrs` has the new value of `name`, or nothing. */
static TF_Code replace_attr(TF_Operation *operation, const char *name, attr_set *attrs,
                            TF_Status *status) {
  const graph_node *node = operation->node;
  TF_Code code = TF_OK;
  text node_def = {0};
  attr_set old;
  attr_set_init(&old);
  /* From its own bytes first, which have a Const's value but not its weights. */
  STATUS_TRY(graph_decode_attrs(node->wire, NULL, &old, status));
  STATUS_TRY(attr_set_merge(&old, &node->signature->attrs, status));
  for (const attr_entry *entry = old.entries; entry < old.entries + old.count; entry++)
    if (strcmp(entry->name, name) != 0)
      STATUS_TRY(attr_set_add(attrs, entry->name, attr_retain(entry->value), status));
  STATUS_TRY(graph_write_node_def(&node_def, node->signature->op, attrs, status));
  wire_add_all_but(&node_def, node->wire, WIRE_NODE_ATTR);
  if (node_def.failed) STATUS_TRY(status_no_memory(status));
  STATUS_TRY(
      api_replace_attrs(operation, wire_of_text(&node_def), strcmp(name, "value") == 0, status));
  if (name[0] != '_') api_forget_values(operation->owner);
done:
  attr_set_destroy(&old);
  text_destroy(&node_def);
  return code;
}

/* A NULL `value` removes the attribute. */
static void change_attr(TF_Graph *owner, TF_Operation *operation, const char *name,
                        const TF_Buffer *value, TF_Status *status) {
  TF_Code code;
  attr_set attrs;
  attr_set_init(&attrs);
  STATUS_TRY(api_check_operation(owner, operation, status));
  if (value) {
    attr_value decoded;
    STATUS_TRY(proto_decode_attr(value->data, value->length, &decoded, status));
    STATUS_TRY(attr_set_add_named(&attrs, name, decoded, status));
  }
  graph_mark mark = api_begin(owner);
  code = api_commit(owner, &mark, replace_attr(operation, name, &attrs, status));
  if (code != TF_OK)
    status_prefix(status, "node %s: attribute %s: ", QUOTED(operation->node->name), QUOTED(name));
done:
  attr_set_destroy(&attrs);
}

void TF_SetAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name,
                TF_Buffer *attr_value_proto, TF_Status *status) {
  if (status_require(graph && attr_name && attr_value_proto, "an argument", status))
    change_attr(graph, op, attr_name, attr_value_proto, status);
}

void TF_ClearAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name, TF_Status *status) {
  if (status_require(graph && attr_name, "an argument", status))
    change_attr(graph, op, attr_name, NULL, status);
}
