/* Making a function of a part of a graph. */
#include <stdlib.h>

#include "attrs/signature.h"
#include "graph/api/graph.h"
#include "proto/text_wire.h"

/* The arguments of TF_GraphToFunctionWithControlOutputs. */
typedef struct request {
  const char *name, *description;
  bool appends_hash;
  int body_count, input_count, output_count, control_count;
  const TF_Operation *const *body, *const *controls;
  const TF_Output *inputs, *outputs;
  const char *const *output_names, *const *control_names;
} request;

/* What an argument is called or, with the index API_CONTROL, an operation. */
typedef struct renaming {
  struct renaming_key {
    uint32_t node;
    int index;
  } key;
  const char *name;
  bool is_in_body;
  UT_hash_handle hh;
} renaming;

typedef struct converter {
  const TF_Graph *graph;
  request asked;
  TF_Status *status;
  name_entry *used; /* each with the next suffix to try */
  renaming *renamings;
  attr_set placeholders; /* those that the signature declares so far */
  bool is_stateful;
  text signature, rest; /* the OpDef after its name, and the FunctionDef after that */
  text candidate;
  arena memory; /* its `failed` stands for the tables too */
} converter;

/* Names */

static name_entry *find_used(const converter *self, const char *name) {
  return name_table_find(self->used, wire_of_string(name));
}

/* `wanted` or, if that is taken, the first of "wanted_0", "wanted_1"... that is not. */
static const char *claim_name(converter *self, const char *wanted) {
  name_entry *taken = find_used(self, wanted);
  text *name = &self->candidate;
  do {
    text_clear(name);
    text_add(name, wanted);
    if (taken) text_format(name, "_%lld", (long long)taken->number++);
  } while (!name->failed && find_used(self, text_string(name)));
  const char *kept = arena_string(&self->memory, name->data, name->length);
  if (kept) name_table_enter(&self->used, wire_of(kept, name->length), &self->memory);
  self->memory.failed |= name->failed;
  return kept ? kept : "";
}

/* An argument's name is a lower-case letter, and then those, digits and underscores. */
static const char *claim_argument_name(converter *self, const char *node_name) {
  const char *start = node_name;
  while (*start && ((*start | 0x20) < 'a' || (*start | 0x20) > 'z')) start++;
  char *name = *start ? arena_string(&self->memory, start, strlen(start)) : NULL;
  for (char *at = name; at && *at; at++)
    *at = (char)(!text_is_word_byte(*at) || *at == '_' ? '_' : *at | 0x20);
  return claim_name(self, name ? name : "unknown");
}

static renaming *find_renaming(const converter *self, const TF_Operation *operation, int index) {
  struct renaming_key key = {operation->node->id, index};
  renaming *found;
  HASH_FIND(hh, self->renamings, &key, sizeof key, found);
  return found;
}

static TF_Code set_renaming(converter *self, const TF_Operation *operation, int index,
                            const char *name, bool is_in_body) {
  renaming *entry = find_renaming(self, operation, index);
  if (!entry) {
    if (!(entry = arena_alloc(&self->memory, sizeof *entry))) return status_no_memory(self->status);
    entry->key = (struct renaming_key){operation->node->id, index};
    HASH_ADD(hh, self->renamings, key, sizeof entry->key, entry);
    if (!TABLE_WAS_ADDED(entry)) return status_no_memory(self->status);
  }
  entry->name = name;
  entry->is_in_body = is_in_body;
  return TF_OK;
}

/* Writes "argument", "node:output:1" or "^node" as a field of the FunctionDef. */
static TF_Code write_tensor(converter *self, uint32_t number, TF_Output tensor) {
  const renaming *node = find_renaming(self, tensor.oper, API_CONTROL),
                 *own = find_renaming(self, tensor.oper, tensor.index);
  if (!own && !(node && node->is_in_body))
    return status_invalid(self->status, "it needs %s, which is neither in the body nor an input",
                          QUOTED(tensor.oper->node->name));
  text *out = &self->rest;
  size_t field = text_wire_open(out, number);
  if (tensor.index == API_CONTROL) text_add(out, "^");
  text_add(out, own ? own->name : node->name);
  const graph_signature *signature = tensor.oper->node->signature;
  int index = tensor.index, length;
  for (const op_arg *arg = signature->def->outputs; !own && index >= 0; arg++, index -= length) {
    STATUS_RETURN_IF_ERROR(
        signature_count(signature->def, &signature->attrs, arg, 1, &length, self->status));
    if (index < length) text_format(out, ":%s:%d", arg->name, index);
  }
  text_wire_close(out, field);
  return TF_OK;
}

/* Arguments and results */

static TF_Code write_argument(converter *self, uint32_t number, const char *name,
                              TF_Output tensor) {
  TF_DataType dtype = api_value_of(tensor)->dtype;
  if (dtype != graph_base_type(dtype))
    return status_invalid(self->status,
                          "output %d of %s is a reference, which cannot enter or leave a function",
                          tensor.index, QUOTED(tensor.oper->node->name));
  size_t arg = text_wire_open(&self->signature, number);
  text_wire_add_string(&self->signature, WIRE_NAME, name);
  text_wire_add_int(&self->signature, WIRE_ARG_TYPE, dtype);
  text_wire_close(&self->signature, arg);
  return TF_OK;
}

/* An argument keeps the notes of its placeholder, and its declared shape. */
static void write_argument_attrs(converter *self, int position, TF_Output input) {
  text attrs = {0}, own = {0};
  export_attrs(&own, input.oper);
  bool has_shapes = attr_set_lookup(api_attrs(input.oper), "_output_shapes") ||
                    api_value_of(input)->dtype == TF_RESOURCE;
  for (proto_reader rest = wire_of_text(&own), entry; wire_next(&rest, WIRE_NODE_ATTR, &entry);) {
    proto_reader key = wire_get(entry, WIRE_KEY), value = wire_get(entry, WIRE_VALUE), dims;
    if (wire_take(&key, "_")) {
      text_wire_add_field(&attrs, WIRE_ARG_ATTR, entry.at, wire_length(entry));
    } else if (!has_shapes && wire_spells(key, "shape") &&
               wire_next(&value, WIRE_ATTR_SHAPE, &dims)) {
      size_t attr = text_wire_open(&attrs, WIRE_ARG_ATTR);
      text_wire_add_string(&attrs, WIRE_KEY, "_output_shapes");
      size_t outer = text_wire_open(&attrs, WIRE_VALUE),
             list = text_wire_open(&attrs, WIRE_ATTR_LIST);
      text_wire_add_field(&attrs, WIRE_ATTR_SHAPE, dims.at, wire_length(dims));
      text_wire_close(&attrs, list);
      text_wire_close(&attrs, outer);
      text_wire_close(&attrs, attr);
    }
  }
  if (attrs.length) {
    size_t entry = text_wire_open(&self->rest, WIRE_FUNCTION_ARG_ATTR);
    text_wire_add_int(&self->rest, WIRE_KEY, position);
    text_wire_add_field(&self->rest, WIRE_VALUE, attrs.data, attrs.length);
    text_wire_close(&self->rest, entry);
  }
  self->memory.failed |= attrs.failed || own.failed;
  text_destroy(&own);
  text_destroy(&attrs);
}

static TF_Code add_inputs(converter *self) {
  for (int i = 0; i < self->asked.input_count; i++) {
    TF_Output input = self->asked.inputs[i];
    STATUS_RETURN_IF_ERROR(api_check_output(self->graph, input, self->status));
    if (find_renaming(self, input.oper, input.index))
      return status_invalid(self->status, "output %d of %s is an input twice", input.index,
                            QUOTED(input.oper->node->name));
    if (self->asked.body_count < 0 && input.oper->node->signature->outputs.count != 1)
      return status_invalid(self->status,
                            "input %s has several outputs, so the body's operations must be listed",
                            QUOTED(input.oper->node->name));
    const char *name = claim_argument_name(self, input.oper->node->name);
    STATUS_RETURN_IF_ERROR(set_renaming(self, input.oper, input.index, name, false));
    STATUS_RETURN_IF_ERROR(set_renaming(self, input.oper, API_CONTROL, name, false));
    STATUS_RETURN_IF_ERROR(write_argument(self, WIRE_SIGNATURE_INPUT, name, input));
    write_argument_attrs(self, i, input);
  }
  return TF_OK;
}

static TF_Code name_outputs(converter *self, const char **names) {
  const request *asked = &self->asked;
  for (int i = 0; i < asked->output_count; i++) {
    STATUS_RETURN_IF_ERROR(api_check_output(self->graph, asked->outputs[i], self->status));
    const char *given = asked->output_names ? asked->output_names[i] : NULL;
    if (asked->output_names && (!given || find_used(self, given)))
      return status_invalid(self->status, "the name of output %d is NULL, or is an earlier one's",
                            i);
    names[i] = given ? claim_name(self, given)
                     : claim_argument_name(self, asked->outputs[i].oper->node->name);
  }
  return TF_OK;
}

static TF_Code add_outputs(converter *self, const char **names) {
  for (int i = 0; i < self->asked.output_count; i++) {
    STATUS_RETURN_IF_ERROR(
        write_argument(self, WIRE_SIGNATURE_OUTPUT, names[i], self->asked.outputs[i]));
    size_t entry = text_wire_open(&self->rest, WIRE_FUNCTION_RESULT);
    text_wire_add_string(&self->rest, WIRE_KEY, names[i]);
    STATUS_RETURN_IF_ERROR(write_tensor(self, WIRE_VALUE, self->asked.outputs[i]));
    text_wire_close(&self->rest, entry);
  }
  return TF_OK;
}

static TF_Code add_control_outputs(converter *self) {
  const request *asked = &self->asked;
  const char **names = arena_alloc(&self->memory, (size_t)asked->control_count * sizeof *names);
  if (!names) return status_no_memory(self->status);
  for (int i = 0; i < asked->control_count; i++) {
    STATUS_RETURN_IF_ERROR(api_check_operation(self->graph, asked->controls[i], self->status));
    const renaming *node = find_renaming(self, asked->controls[i], API_CONTROL);
    names[i] = asked->control_names ? asked->control_names[i] : asked->controls[i]->node->name;
    if (!node || !node->is_in_body || !names[i])
      return status_invalid(self->status,
                            "control output %s is not in the body, or its name is NULL",
                            QUOTED(asked->controls[i]->node->name));
    size_t entry = text_wire_open(&self->rest, WIRE_FUNCTION_CONTROL_RESULT);
    text_wire_add_string(&self->rest, WIRE_KEY, names[i]);
    text_wire_add_string(&self->rest, WIRE_VALUE, node->name);
    text_wire_close(&self->rest, entry);
  }
  qsort((void *)names, (size_t)asked->control_count, sizeof *names, api_compare_names);
  for (int i = 0; i < asked->control_count; i++) {
    if (i && strcmp(names[i], names[i - 1]) == 0)
      return status_invalid(self->status, "two control outputs are named %s", QUOTED(names[i]));
    text_wire_add_string(&self->signature, WIRE_SIGNATURE_CONTROL_OUTPUT, names[i]);
  }
  return TF_OK;
}

/* The body */

/* Each placeholder in the body becomes an attribute of the function. */
static TF_Code declare_placeholders(converter *self, const graph_signature *signature) {
  for (const attr_entry *entry = signature->attrs.entries;
       entry < signature->attrs.entries + signature->attrs.count; entry++) {
    if (entry->value.kind != ATTR_PLACEHOLDER) continue;
    const char *name = attr_bytes(entry->value);
    if (attr_set_lookup(&self->placeholders, name)) continue;
    const op_attr *declared = op_def_find_attr(signature->def, entry->name);
    if (!declared)
      return status_set(self->status, TF_UNIMPLEMENTED,
                        "attribute %s has a placeholder, but %s does not say what type that is",
                        QUOTED(entry->name), signature->def->name);
    STATUS_RETURN_IF_ERROR(
        attr_set_add_named(&self->placeholders, name, attr_bool(true), self->status));
    size_t attr = text_wire_open(&self->signature, WIRE_SIGNATURE_ATTR);
    text_wire_add_string(&self->signature, WIRE_NAME, name);
    text_wire_add_string(&self->signature, WIRE_ATTR_DEF_TYPE, op_attr_type_name(declared));
    text_wire_close(&self->signature, attr);
  }
  return TF_OK;
}

static TF_Code write_node(converter *self, const TF_Operation *operation) {
  const graph_signature *signature = operation->node->signature;
  size_t node = text_wire_open(&self->rest, WIRE_FUNCTION_NODE);
  text_wire_add_string(&self->rest, WIRE_NAME, find_renaming(self, operation, API_CONTROL)->name);
  text_wire_add_string(&self->rest, WIRE_NODE_OP, signature->def->name);
  const graph_node *own = operation->node;
  for (uint32_t i = 0; i < own->input_count; i++)
    STATUS_RETURN_IF_ERROR(write_tensor(self, WIRE_NODE_INPUT, api_output_of(own->inputs[i])));
  for (uint32_t i = 0; i < own->control_count; i++)
    STATUS_RETURN_IF_ERROR(write_tensor(
        self, WIRE_NODE_INPUT, (TF_Output){graph_controls(own)[i]->operation, API_CONTROL}));
  export_node_tail(&self->rest, operation);
  text_wire_close(&self->rest, node);
  self->is_stateful |= (signature->def->flags & OP_STATEFUL) != 0;
  return declare_placeholders(self, signature);
}

static const TF_Operation *body_operation(const converter *self, size_t index) {
  return self->asked.body_count >= 0 ? self->asked.body[index]
                                     : self->graph->graph.nodes.items[index]->operation;
}

static TF_Code add_body(converter *self) {
  bool is_listed = self->asked.body_count >= 0;
  size_t count = is_listed ? (size_t)self->asked.body_count : self->graph->graph.nodes.count;
  for (size_t i = 0; i < count; i++) {
    const TF_Operation *operation = body_operation(self, i);
    STATUS_RETURN_IF_ERROR(api_check_operation(self->graph, operation, self->status));
    const renaming *known = find_renaming(self, operation, API_CONTROL);
    if (known && known->is_in_body)
      return status_invalid(self->status, "operation %s is in the body twice",
                            QUOTED(operation->node->name));
    if (is_listed || !known)
      STATUS_RETURN_IF_ERROR(set_renaming(self, operation, API_CONTROL,
                                          claim_name(self, operation->node->name), true));
  }
  for (size_t i = 0; i < count; i++) {
    const TF_Operation *operation = body_operation(self, i);
    TF_Code code = find_renaming(self, operation, API_CONTROL)->is_in_body
                       ? write_node(self, operation)
                       : TF_OK;
    if (code != TF_OK) status_prefix(self->status, "node %s: ", QUOTED(operation->node->name));
    if (code != TF_OK) return code;
  }
  return TF_OK;
}

/* The whole */

static TF_Code convert(converter *self, text *out) {
  const request *asked = &self->asked;
  const char **names = arena_alloc(&self->memory, (size_t)asked->output_count * sizeof *names);
  if (!names) return status_no_memory(self->status);
  STATUS_RETURN_IF_ERROR(name_outputs(self, names));
  STATUS_RETURN_IF_ERROR(add_inputs(self));
  STATUS_RETURN_IF_ERROR(add_body(self));
  STATUS_RETURN_IF_ERROR(add_outputs(self, names));
  STATUS_RETURN_IF_ERROR(add_control_outputs(self));
  text *signature = &self->signature, *rest = &self->rest;
  if (asked->description && asked->description[0])
    text_wire_add_string(signature, WIRE_SIGNATURE_DESCRIPTION, asked->description);
  if (self->is_stateful) text_wire_add_int(signature, WIRE_SIGNATURE_IS_STATEFUL, true);
  if (self->memory.failed || signature->failed || rest->failed)
    return status_no_memory(self->status);

  size_t outer = text_wire_open(out, WIRE_FUNCTION_SIGNATURE),
         name = text_wire_open(out, WIRE_NAME);
  text_add(out, asked->name);
  if (asked->appends_hash)
    text_format(out, "_%016llx",
                (unsigned long long)hash_mix(hash_bytes(signature->data, signature->length),
                                             hash_bytes(rest->data, rest->length)));
  text_wire_close(out, name);
  text_add_bytes(out, signature->data, signature->length);
  text_wire_close(out, outer);
  text_add_bytes(out, rest->data, rest->length);
  return out->length <= PROTO_MAX_SIZE ? TF_OK
                                       : status_invalid(self->status, "it would have 2 GB or more");
}

static bool is_array(const char *what, const void *items, int count, TF_Status *status) {
  if (count == 0 || (count > 0 && items)) return true;
  status_format(status, TF_INVALID_ARGUMENT, "a function cannot have %d %s%s", count, what,
                count > 0 ? " from an array that is NULL" : "");
  return false;
}

TF_Function *TF_GraphToFunctionWithControlOutputs(
    const TF_Graph *fn_body, const char *fn_name, unsigned char append_hash_to_fn_name,
    int num_opers, const TF_Operation *const *opers, int ninputs, const TF_Output *inputs,
    int noutputs, const TF_Output *outputs, const char *const *output_names, int ncontrol_outputs,
    const TF_Operation *const *control_outputs, const char *const *control_output_names,
    const TF_FunctionOptions *opts UNUSED, const char *description, TF_Status *status) {
  if (!status_require(fn_body && fn_name, "the graph or the name", status) ||
      (num_opers != -1 && !is_array("operations", (const void *)opers, num_opers, status)) ||
      !is_array("inputs", inputs, ninputs, status) ||
      !is_array("outputs", outputs, noutputs, status) ||
      !is_array("control outputs", (const void *)control_outputs, ncontrol_outputs, status))
    return NULL;
  converter self = {.graph = fn_body,
                    .asked = {.name = fn_name,
                              .description = description,
                              .appends_hash = append_hash_to_fn_name,
                              .body_count = num_opers,
                              .input_count = ninputs,
                              .output_count = noutputs,
                              .control_count = ncontrol_outputs,
                              .body = opers,
                              .controls = control_outputs,
                              .inputs = inputs,
                              .outputs = outputs,
                              .output_names = output_names,
                              .control_names = control_output_names},
                    .status = status};
  attr_set_init(&self.placeholders);
  text wire = {0};
  api_lock(fn_body);
  TF_Code code = api_take_error((TF_Graph *)fn_body, status);
  if (code == TF_OK) code = convert(&self, &wire);
  api_unlock(fn_body);
  HASH_CLEAR(hh, self.used);
  HASH_CLEAR(hh, self.renamings);
  attr_set_destroy(&self.placeholders);
  text_destroy(&self.signature);
  text_destroy(&self.rest);
  text_destroy(&self.candidate);
  arena_destroy(&self.memory);
  if (code == TF_OK) return function_adopt(&wire, status);
  status_prefix(status, "function %s: ", QUOTED(fn_name));
  text_destroy(&wire);
  return NULL;
}

TF_Function *TF_GraphToFunction(const TF_Graph *fn_body, const char *fn_name,
                                unsigned char append_hash_to_fn_name, int num_opers,
                                const TF_Operation *const *opers, int ninputs,
                                const TF_Output *inputs, int noutputs, const TF_Output *outputs,
                                const char *const *output_names, const TF_FunctionOptions *opts,
                                const char *description, TF_Status *status) {
  return TF_GraphToFunctionWithControlOutputs(
      fn_body, fn_name, append_hash_to_fn_name, num_opers, opers, ninputs, inputs, noutputs,
      outputs, output_names, 0, NULL, NULL, opts, description, status);
}
