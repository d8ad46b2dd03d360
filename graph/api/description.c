/* Building an operation: its inputs, and adding it to the graph. */
#include "graph/api/description.h"

#include <stdlib.h>

#include "attrs/signature.h"
#include "graph/import/colocation.h"

static TF_Status *kept_error(TF_OperationDescription *self) {
  return status_if_ok(&self->pending.error);
}

TF_OperationDescription *TF_NewOperation(TF_Graph *graph, const char *op_type,
                                         const char *oper_name) {
  TF_OperationDescription *self = graph ? mem_zeroed(1, sizeof *self) : NULL;
  if (!self) return NULL;
  self->graph = graph;
  attr_set_init(&self->attrs);
  builder_init(&self->pending, graph->graph.registry, NULL);
  if (!status_require(op_type && oper_name, "the op or the name", kept_error(self))) return self;
  text_add(&self->name, oper_name);
  api_lock(graph);
  api_find_def(graph, op_type, &self->def, kept_error(self));
  api_unlock(graph);
  return self;
}

TF_OperationDescription *TF_NewOperationLocked(TF_Graph *graph, const char *op_type,
                                               const char *oper_name) {
  return TF_NewOperation(graph, op_type, oper_name);
}

void TF_SetDevice(TF_OperationDescription *desc, const char *device) {
  if (!desc) return;
  text_clear(&desc->device);
  text_add(&desc->device, device ? device : "");
}

/* Attributes */

static TF_Code add_attr(attr_set *attrs, const attr_entry *entry, TF_Status *status) {
  const attr_value *earlier = attr_set_find(attrs, entry->name);
  if (!earlier || attr_equal(*earlier, entry->value))
    return attr_set_add(attrs, entry->name, attr_retain(entry->value), status);
  text *message = status_begin(status, TF_INVALID_ARGUMENT);
  text_format(message, "attribute %s is ", QUOTED(entry->name));
  attr_describe(message, *earlier);
  text_add(message, ", and cannot also be ");
  attr_describe(message, entry->value);
  return TF_INVALID_ARGUMENT;
}

static void colocate(TF_OperationDescription *self, const char *prefix, const char *name,
                     size_t length) {
  text_add(&self->colocations, prefix);
  text_add_bytes(&self->colocations, name, strnlen(name, length));
  text_add_bytes(&self->colocations, "", 1);
}

void description_settle(TF_OperationDescription *self) {
  if (!self) return;
  attr_set *pending = &self->pending.attrs;
  for (const attr_entry *entry = pending->entries; entry < pending->entries + pending->count;
       entry++) {
    bool is_unset = entry->value.kind == ATTR_NONE;
    if (strcmp(entry->name, "_class") != 0 ||
        !(is_unset || attr_is(entry->value, ATTR_STRING, true))) {
      add_attr(&self->attrs, entry, kept_error(self));
      continue;
    }
    text_clear(&self->colocations);
    if (is_unset) continue;
    const attr_value *items = attr_items(entry->value);
    for (size_t i = 0; i < attr_length(entry->value); i++)
      colocate(self, "", attr_bytes(items[i]), attr_length(items[i]));
  }
  attr_set_destroy(pending);
  attr_set_init(pending);
}

void TF_ColocateWith(TF_OperationDescription *desc, TF_Operation *op) {
  if (desc && api_check_operation(desc->graph, op, kept_error(desc)) == TF_OK)
    colocate(desc, COLOCATION_PREFIX, op->node->name, strlen(op->node->name));
}

/* Makes "_class" the sorted set of the colocations. */
static TF_Code set_class(TF_OperationDescription *self, TF_Status *status) {
  const text *all = &self->colocations;
  if (all->length == 0) return TF_OK;
  size_t count = 0, distinct = 0;
  for (size_t i = 0; i < all->length; i++) count += all->data[i] == '\0';
  const char **names = mem_alloc(count * sizeof *names);
  if (!names) return status_no_memory(status);
  for (size_t i = 0, at = 0; i < count; at += strlen(names[i++]) + 1) names[i] = all->data + at;
  qsort((void *)names, count, sizeof *names, api_compare_names);
  for (size_t i = 0; i < count; i++)
    if (distinct == 0 || strcmp(names[i], names[distinct - 1]) != 0) names[distinct++] = names[i];

  attr_value list;
  TF_Code code = attr_begin_list(&list, (int64_t)distinct, status);
  if (code == TF_OK) {
    for (size_t i = 0; i < distinct && code == TF_OK; i++)
      code = attr_make_bytes(&attr_items(list)[i], ATTR_STRING, names[i], strlen(names[i]), status);
    attr_end_list(&list, code);
  }
  mem_free((void *)names);
  STATUS_RETURN_IF_ERROR(builder_set(&self->pending, "_class", code, list, status));
  return add_attr(&self->attrs, self->pending.attrs.entries, status);
}

/* Inputs */

static TF_Code infer_from_list(TF_OperationDescription *self, const op_arg *arg,
                               const TF_Output *inputs, int count, TF_Status *status) {
  TF_DataType *dtypes = mem_alloc((size_t)count * sizeof *dtypes);
  if (!dtypes) return status_no_memory(status);
  for (int i = 0; i < count; i++) dtypes[i] = graph_base_type(api_value_of(inputs[i])->dtype);
  TF_Code code =
      signature_infer_from_list(self->def, arg, dtypes, count, &self->pending.attrs, status);
  mem_free(dtypes);
  return code;
}

static TF_Code add_argument(TF_OperationDescription *self, const TF_Output *inputs, int count,
                            bool is_list, TF_Status *status) {
  const op_def *def = self->def;
  if (count < 0 || (count > 0 && !inputs))
    return status_invalid(status, "a list of inputs is NULL or has a negative length");
  if (self->next_arg == def->input_count)
    return status_invalid(status, "%s has only %d input arguments", def->name, def->input_count);
  const op_arg *arg = &def->inputs[self->next_arg++];
  for (int i = 0; i < count; i++) {
    STATUS_RETURN_IF_ERROR(api_check_output(self->graph, inputs[i], status));
    graph_value **grown =
        mem_grow((void *)self->inputs, self->input_count, &self->input_capacity, sizeof(void *));
    if (!grown) return status_no_memory(status);
    (self->inputs = grown)[self->input_count++] = api_value_of(inputs[i]);
  }
  if (is_list) return infer_from_list(self, arg, inputs, count, status);
  if (arg->number_attr || arg->type_list_attr)
    return status_invalid(status, "input %s of %s is a list: use TF_AddInputList",
                          QUOTED(arg->name), def->name);
  if (!arg->type_attr) return TF_OK;
  attr_value dtype = attr_type(graph_base_type(api_value_of(*inputs)->dtype));
  return attr_set_add(&self->pending.attrs, arg->type_attr, dtype, status);
}

static void add_inputs(TF_OperationDescription *self, const TF_Output *inputs, int count,
                       bool is_list) {
  TF_Status *error = self ? kept_error(self) : NULL;
  if (!error) return;
  if (add_argument(self, inputs, count, is_list, error) != TF_OK) return;
  description_settle(self);
  if (error->code != TF_OK)
    status_prefix(error, "input %s: ", QUOTED(self->def->inputs[self->next_arg - 1].name));
}

void TF_AddInput(TF_OperationDescription *desc, TF_Output input) {
  add_inputs(desc, &input, 1, false);
}

void TF_AddInputList(TF_OperationDescription *desc, const TF_Output *inputs, int num_inputs) {
  add_inputs(desc, inputs, num_inputs, true);
}

void TF_AddControlInput(TF_OperationDescription *desc, TF_Operation *input) {
  if (desc && api_check_operation(desc->graph, input, kept_error(desc)) == TF_OK)
    node_list_add(&desc->controls, input->node, kept_error(desc));
}

/* Finishing */

static TF_Code add_node(TF_OperationDescription *self, proto_reader node_def, TF_Operation **out,
                        TF_Status *status) {
  graph *into = &self->graph->graph;
  const graph_signature *signature;
  node_fields fields;
  graph_node *node;
  STATUS_RETURN_IF_ERROR(api_take_error(self->graph, status));
  STATUS_RETURN_IF_ERROR(graph_signature_of(into, node_def, NULL, &signature, &fields, status));
  STATUS_RETURN_IF_ERROR(graph_new_node(into, NULL, signature, &into->outermost, &node, status));
  node->wire = node_def;
  STATUS_RETURN_IF_ERROR(
      graph_make_edges(into, node, self->input_count, self->controls.count, status));
  for (uint32_t i = 0; i < node->input_count; i++) node->inputs[i] = self->inputs[i];
  for (uint32_t i = 0; i < node->control_count; i++)
    graph_controls(node)[i] = self->controls.items[i];
  STATUS_RETURN_IF_ERROR(graph_check_node(into, node, status));
  api_addition addition = {wire_of_text(&self->name), .device = wire_of_text(&self->device)};
  STATUS_RETURN_IF_ERROR(api_add(self->graph, node, &addition, status));
  *out = node->operation;
  return TF_OK;
}

static TF_Code finish(TF_OperationDescription *self, TF_Operation **out, TF_Status *status) {
  const op_def *def = self->def;
  TF_Code code = builder_check_error(&self->pending, status);
  /* TensorFlow has one code for whatever went wrong before this call. */
  if (code != TF_OK)
    return code == TF_RESOURCE_EXHAUSTED ? code : status_recode(status, TF_INVALID_ARGUMENT);
  if (self->name.failed || self->device.failed || self->colocations.failed)
    return status_no_memory(status);
  if (self->next_arg < def->input_count)
    return status_invalid(status, "input %s of %s was not added",
                          QUOTED(def->inputs[self->next_arg].name), def->name);
  STATUS_RETURN_IF_ERROR(set_class(self, status));
  text node_def = {0};
  if ((code = graph_write_node_def(&node_def, def->name, &self->attrs, status)) == TF_OK) {
    graph_mark mark = api_begin(self->graph);
    code = api_commit(self->graph, &mark, add_node(self, wire_of_text(&node_def), out, status));
  }
  text_destroy(&node_def);
  return code;
}

TF_Operation *TF_FinishOperation(TF_OperationDescription *desc, TF_Status *status) {
  if (!status_require(desc, "the description", status)) return NULL;
  TF_Operation *operation = NULL;
  if (finish(desc, &operation, status) != TF_OK) {
    status_prefix(status, "node %s: ", QUOTED(text_string(&desc->name)));
    operation = NULL;
  }
  text_destroy(&desc->name);
  text_destroy(&desc->device);
  text_destroy(&desc->colocations);
  mem_free((void *)desc->inputs);
  mem_free((void *)desc->controls.items);
  attr_set_destroy(&desc->attrs);
  builder_destroy(&desc->pending);
  mem_free(desc);
  return operation;
}

TF_Operation *TF_FinishOperationLocked(TF_OperationDescription *desc, TF_Status *status) {
  return TF_FinishOperation(desc, status);
}
