/* Changing operations that are already in a graph. Shapes stay as they were inferred. */
#include "attrs/rules.h"
#include "graph/editor/editor.h"
#include "proto/text_wire.h"
#include "proto/values.h"

static TF_Code update_edge(TF_Graph *owner, TF_Output from, TF_Input to, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(editor_check_output(owner, from, status));
  STATUS_RETURN_IF_ERROR(editor_check_operation(owner, to.oper, status));
  if (to.index < 0 || to.index >= to.oper->form->input_count)
    return status_set(status, TF_OUT_OF_RANGE, "operation %s has no input %d among its %d",
                      QUOTED(to.oper->name), to.index, to.oper->form->input_count);
  STATUS_RETURN_IF_ERROR(editor_check_type(to.oper->form, to.index, from, status));
  editor_edge *edge = &to.oper->inputs[to.index];
  shape_buffer merged;
  shape_buffer_set(&merged, editor_output_of(edge->from)->shape);
  STATUS_RETURN_IF_ERROR(rule_merge_shape(&merged, editor_output_of(from)->shape,
                                          "the old input and the new one", status));
  editor_unlink(edge);
  edge->from = from;
  editor_link(edge);
  evaluate_forget(owner);
  return TF_OK;
}

void TF_UpdateEdge(TF_Graph *graph, TF_Output new_src, TF_Input dst, TF_Status *status) {
  if (!status_require(graph, "the graph", status)) return;
  editor_mark mark = editor_begin(graph);
  editor_commit(graph, &mark, update_edge(graph, new_src, dst, status));
}

/* Changes that have no status */

typedef TF_Code change_function(TF_Operation *operation, const void *argument, TF_Status *status);

static void change_or_keep_error(const char *caller, TF_Graph *owner, TF_Operation *operation,
                                 change_function *change, const void *argument) {
  if (!owner) return;
  editor_mark mark = editor_begin(owner);
  TF_Status *error = status_if_ok(&owner->kept_error);
  TF_Code code = editor_check_operation(owner, operation, error);
  if (code == TF_OK) code = change(operation, argument, error);
  if (code != TF_OK) status_prefix(error, "an earlier %s failed: ", caller);
  editor_commit(owner, &mark, code);
}

static TF_Code add_control_input(TF_Operation *operation, const void *input, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(editor_check_operation(operation->graph, input, status));
  editor_edge **link = &operation->controls;
  for (; *link; link = &(*link)->next_control)
    if ((*link)->from.oper == input) return TF_OK;
  if (!(*link = arena_alloc(&operation->graph->memory, sizeof **link)))
    return status_no_memory(status);
  **link = (editor_edge){.from = {(TF_Operation *)input, EDITOR_CONTROL},
                         .to = {operation, EDITOR_CONTROL}};
  editor_link(*link);
  return TF_OK;
}

void TF_AddOperationControlInput(TF_Graph *graph, TF_Operation *op, TF_Operation *input) {
  change_or_keep_error(__func__, graph, op, add_control_input, input);
}

static TF_Code remove_control_inputs(TF_Operation *operation, const void *argument UNUSED,
                                     TF_Status *status UNUSED) {
  for (; operation->controls; operation->controls = operation->controls->next_control)
    editor_unlink(operation->controls);
  return TF_OK;
}

void TF_RemoveAllControlInputs(TF_Graph *graph, TF_Operation *op) {
  change_or_keep_error(__func__, graph, op, remove_control_inputs, NULL);
}

static TF_Code set_device(TF_Operation *operation, const void *device, TF_Status *status) {
  proto_reader kept = editor_keep(operation->graph, wire_of_string(device));
  if (operation->graph->memory.failed) return status_no_memory(status);
  operation->device = wire_chars(kept);
  return TF_OK;
}

void TF_SetRequestedDevice(TF_Graph *graph, TF_Operation *op, const char *device) {
  change_or_keep_error(__func__, graph, op, set_device, device ? device : "");
}

static TF_Code set_full_type(TF_Operation *operation, const void *buffer, TF_Status *status) {
  const TF_Buffer *type = buffer;
  if (!type) return status_invalid(status, "the type is NULL");
  STATUS_RETURN_IF_ERROR(editor_check_message("the type", type->data, type->length, status));
  text extras = {0};
  wire_add_all_but(&extras, operation->extras, WIRE_NODE_FULL_TYPE);
  text_wire_add_field(&extras, WIRE_NODE_FULL_TYPE, type->data, type->length);
  proto_reader kept = editor_keep(operation->graph, wire_of_text(&extras));
  bool failed = extras.failed || operation->graph->memory.failed;
  text_destroy(&extras);
  if (failed) return status_no_memory(status);
  operation->extras = kept;
  return TF_OK;
}

void TF_SetFullType(TF_Graph *graph, TF_Operation *op, const TF_Buffer *full_type_proto) {
  change_or_keep_error(__func__, graph, op, set_full_type, full_type_proto);
}

/* Attributes */

static bool has_same_types(const node_form *a, const node_form *b) {
  return a->input_count == b->input_count && a->output_count == b->output_count &&
         memcmp(a->input_types, b->input_types, (size_t)a->input_count * sizeof(TF_DataType)) ==
             0 &&
         memcmp(a->output_types, b->output_types, (size_t)a->output_count * sizeof(TF_DataType)) ==
             0;
}

/* `attrs` has the new value of `name`, or nothing. */
static TF_Code replace_attr(TF_Operation *operation, const char *name, attr_set *attrs,
                            node_draft *draft, TF_Status *status) {
  const node_form *old = operation->form;
  for (const attr_entry *entry = old->attrs.entries; entry < old->attrs.entries + old->attrs.count;
       entry++)
    if (strcmp(entry->name, name) != 0)
      STATUS_RETURN_IF_ERROR(attr_set_add(attrs, entry->name, attr_retain(entry->value), status));
  STATUS_RETURN_IF_ERROR(form_of_attrs(operation->graph, old->def->name, attrs, draft, status));
  if (!has_same_types(old, draft->form))
    return status_invalid(status, "changing attribute %s would change the inputs or outputs",
                          QUOTED(name));
  operation->form = draft->form;
  if (strcmp(name, "value") == 0) {
    TF_DeleteTensor(operation->weights);
    operation->weights = draft->weights;
    draft->weights = NULL;
  }
  if (name[0] != '_') evaluate_forget(operation->graph);
  return TF_OK;
}

/* A NULL `value` removes the attribute. */
static void change_attr(TF_Graph *owner, TF_Operation *operation, const char *name,
                        const TF_Buffer *value, TF_Status *status) {
  TF_Code code;
  node_draft draft = {0};
  attr_set attrs;
  attr_set_init(&attrs);
  STATUS_TRY(editor_check_operation(owner, operation, status));
  if (value) {
    attr_value decoded;
    interned key = intern(name);
    STATUS_TRY(key ? proto_decode_attr(value->data, value->length, &decoded, status)
                   : status_no_memory(status));
    STATUS_TRY(attr_set_add(&attrs, key, decoded, status));
  }
  editor_mark mark = editor_begin(owner);
  code = editor_commit(owner, &mark, replace_attr(operation, name, &attrs, &draft, status));
  if (code != TF_OK) status_prefix(status, "node %s: ", QUOTED(operation->name));
done:
  TF_DeleteTensor(draft.weights);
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
