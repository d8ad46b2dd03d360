/* A signature is found by its key: a NodeDef of the op and of what it keeps of the attributes. */
#include "attrs/signature.h"

#include <stdlib.h>

#include "graph/graph.h"
#include "proto/text_wire.h"
#include "proto/values.h"
#include "registry/explain.h"

/* A longer string is data, such as a compiled module. */
enum { LONGEST_STRING = 1024 };

const graph_signature graph_argument_signature = {
    .role = GRAPH_ARGUMENT, .op = "_Arg", .outputs.count = 1};
const graph_signature graph_barrier_signature = {.role = GRAPH_BARRIER, .op = "_Barrier"};

TF_Code graph_new_defect(graph *owner, defect_kind kind, TF_Status *failure,
                         const graph_defect **out, TF_Status *status) {
  if (failure->code == TF_RESOURCE_EXHAUSTED) return status_finish(failure, status);
  graph_defect *defect = arena_alloc(&owner->memory, sizeof *defect);
  const text *message = &failure->message;
  const char *problem = arena_string(&owner->memory, text_string(message), message->length);
  bool failed = !defect || !problem || message->failed;
  if (!failed) *defect = (graph_defect){kind, failure->code, problem};
  status_destroy(failure);
  if (failed) return status_no_memory(status);
  *out = defect;
  return TF_OK;
}

TF_Code graph_report_defect(const graph *owner, const graph_signature *signature,
                            const graph_defect *defect, TF_Status *status) {
  if (defect->problem) return status_set(status, defect->code, "%s", defect->problem);
  return registry_refuse_op(owner->registry, signature->op, status);
}

/* Sides */

static TF_Code resolve_side(graph_signature *self, const op_arg *args, int count, arena *memory,
                            graph_side *out, TF_Status *status) {
  const attr_set *attrs = &self->attrs;
  STATUS_RETURN_IF_ERROR(signature_check_types(args, count, attrs, status));
  struct graph_range *ranges = arena_alloc(memory, (size_t)count * sizeof *ranges);
  if (!ranges) return status_no_memory(status);
  *out = (graph_side){.args = args, .ranges = ranges, .arg_count = count};
  STATUS_RETURN_IF_ERROR(signature_count(self->def, attrs, args, count, &out->count, status));
  for (int i = 0, length; i < count; i++) {
    STATUS_RETURN_IF_ERROR(signature_count(self->def, attrs, &args[i], 1, &length, status));
    ranges[i] = (struct graph_range){.end = graph_side_start(out, i) + length};
    self->has_references |= args[i].is_ref;
    if (args[i].type_list_attr)
      ranges[i].types = attr_items(*attr_set_find(attrs, args[i].type_list_attr));
    else
      ranges[i].dtype = signature_dtype(self->def, attrs, &args[i], 0);
  }
  return TF_OK;
}

TF_Code graph_resolve_sides(graph_signature *self, arena *memory, TF_Status *status) {
  const op_def *def = self->def;
  STATUS_RETURN_IF_ERROR(
      resolve_side(self, def->inputs, def->input_count, memory, &self->inputs, status));
  return resolve_side(self, def->outputs, def->output_count, memory, &self->outputs, status);
}

graph_slot graph_side_slot(const graph_side *side, int64_t index) {
  if (index < 0 || index >= side->count || side->arg_count == 0) return (graph_slot){0};
  int low = 0, high = side->arg_count - 1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (side->ranges[middle].end <= index)
      low = middle + 1;
    else
      high = middle;
  }
  const struct graph_range *range = &side->ranges[low];
  unsigned dtype =
      range->types ? attr_as_type(range->types[index - graph_side_start(side, low)]) : range->dtype;
  const op_arg *arg = &side->args[low];
  return (graph_slot){arg, (TF_DataType)(dtype + (arg->is_ref ? DTYPE_REF_OFFSET : 0))};
}

/* Keys */

/* Whether an AttrValue or, with `is_list`, its list has a tensor or a long string. */
static bool is_bulky(proto_reader value, bool is_list) {
  for (proto_field field; proto_read_field(&value, &field);) {
    if (!field.has_length) continue;
    if (field.number == WIRE_ATTR_TENSOR ||
        (field.number == WIRE_ATTR_STRING && wire_length(field.bytes) > LONGEST_STRING) ||
        (field.number == WIRE_ATTR_LIST && !is_list && is_bulky(field.bytes, true)))
      return true;
  }
  return false;
}

/* Writes such a value as field `number`, without its bulk. */
static void write_abridged(text *out, uint32_t number, proto_reader value, bool is_list) {
  size_t contents = text_wire_open(out, number);
  const uint8_t *start = value.at;
  for (proto_field field; proto_read_field(&value, &field); start = value.at) {
    uint32_t sized = field.has_length ? field.number : 0;
    if (sized == WIRE_ATTR_TENSOR)
      text_wire_add_field(out, sized, start, 0);
    else if (sized == WIRE_ATTR_STRING && wire_length(field.bytes) > LONGEST_STRING)
      text_wire_add_field(out, sized, field.bytes.at, LONGEST_STRING);
    else if (sized == WIRE_ATTR_LIST && !is_list)
      write_abridged(out, sized, field.bytes, true);
    else
      text_add_bytes(out, start, (size_t)(value.at - start));
  }
  text_wire_close(out, contents);
}

bool graph_attr_is_left_out(proto_reader entry) {
  proto_reader name = wire_get(entry, WIRE_KEY);
  return wire_spells(name, "_class") || wire_spells(name, "_output_shapes") ||
         is_bulky(wire_get(entry, WIRE_VALUE), false);
}

/* `whole` is the entry with its tag and length. Returns whether it had to be abridged. */
static bool write_attr(text *key, proto_reader whole, proto_reader entry, node_fields *fields) {
  proto_reader name = {entry.at, entry.at}, value = name;
  for (proto_field field; proto_read_field(&entry, &field);) {
    if (field.has_length && field.number == WIRE_KEY) name = field.bytes;
    if (field.has_length && field.number == WIRE_VALUE) value = field.bytes;
  }
  if (wire_spells(name, "_class")) {
    fields->has_colocation = true;
  } else if (wire_spells(name, "_output_shapes")) {
    fields->has_declared_shapes = true;
  } else if (!is_bulky(value, false)) {
    text_add_bytes(key, whole.at, wire_length(whole));
  } else {
    size_t contents = text_wire_open(key, WIRE_NODE_ATTR);
    text_wire_add_field(key, WIRE_KEY, name.at, wire_length(name));
    write_abridged(key, WIRE_VALUE, value, false);
    text_wire_close(key, contents);
    return true;
  }
  return false;
}

/* Returns whether an attribute had to be abridged. */
static bool write_key(text *key, proto_reader node, node_fields *fields) {
  bool is_abridged = false;
  const uint8_t *start = node.at;
  *fields = (node_fields){.name = {start, start}, .device = {start, start}};
  for (proto_field field; proto_read_field(&node, &field); start = node.at) {
    switch (field.has_length ? field.number : 0) {
      case WIRE_NAME: fields->name = field.bytes; break;
      case WIRE_NODE_DEVICE: fields->device = field.bytes; break;
      case WIRE_NODE_OP: text_add_bytes(key, start, (size_t)(node.at - start)); break;
      case WIRE_NODE_ATTR:
        is_abridged |= write_attr(key, (proto_reader){start, node.at}, field.bytes, fields);
        break;
      default: break;
    }
  }
  return is_abridged;
}

/* Attributes */

TF_Code graph_write_node_def(text *out, const char *op, const attr_set *attrs, TF_Status *status) {
  arena scratch = {0};
  Pb__NodeDef message = PB__NODE_DEF__INIT;
  message.op = op;
  message.n_attr = attrs->count;
  message.attr = proto_from_attr_set(attrs, &scratch);
  size_t size = scratch.failed ? 0 : protobuf_c_message_get_packed_size(&message.base);
  bool has_room = !scratch.failed && text_reserve(out, size);
  if (has_room) {
    out->length += protobuf_c_message_pack(&message.base, (uint8_t *)out->data + out->length);
    out->data[out->length] = '\0';
  }
  arena_destroy(&scratch);
  return has_room ? TF_OK : status_no_memory(status);
}

TF_Code graph_decode_attrs(proto_reader node, const attr_set *bindings, attr_set *out,
                           TF_Status *status) {
  TF_Code code;
  arena scratch = {0};
  attr_set unbound;
  attr_set_init(&unbound);
  Pb__NodeDef *message;
  STATUS_TRY(proto_decode(&pb__node_def__descriptor, node.at, wire_length(node), &scratch, &message,
                          status));
  STATUS_TRY(proto_to_attr_set(message->attr, message->n_attr, &unbound, status));
  code = bindings ? function_substitute(&unbound, bindings, out, status)
                  : attr_set_merge(out, &unbound, status);
done:
  attr_set_destroy(&unbound);
  arena_destroy(&scratch);
  return code;
}

static int by_name(const void *a, const void *b) {
  return strcmp(((const attr_entry *)a)->name, ((const attr_entry *)b)->name);
}

/* An attribute that holds a placeholder is checked once its function is called. */
static TF_Code validate(const graph_signature *self, TF_Status *status) {
  op_def concrete = *self->def;
  concrete.attrs = mem_alloc((size_t)concrete.attr_count * sizeof(op_attr));
  if (!concrete.attrs) return status_no_memory(status);
  concrete.attr_count = 0;
  for (int i = 0; i < self->def->attr_count; i++) {
    const attr_value *value = attr_set_find(&self->attrs, self->def->attrs[i].name);
    if (!value || value->kind != ATTR_PLACEHOLDER)
      concrete.attrs[concrete.attr_count++] = self->def->attrs[i];
  }
  TF_Code code = signature_validate(&concrete, &self->attrs, status);
  mem_free(concrete.attrs);
  return code;
}

size_t graph_functions_in(const graph_signature *of, const attr_entry *entry,
                          const attr_value **out_first) {
  attr_value value = entry->value;
  *out_first = value.kind == ATTR_LIST ? attr_items(value) : &entry->value;
  size_t count = attr_is(value, ATTR_FUNC, true) ? attr_length(value) : value.kind == ATTR_FUNC;
  return count && of->def && op_def_find_attr(of->def, entry->name) ? count : 0;
}

/* New signatures */

/* A target has only TensorFlow's definitions, which have no traits. */
static TF_Code find_traits(graph_signature *self, TF_Status *status) {
  self->traits = self->def->traits;
  if (!self->entry->registry->producer) return TF_OK;
  opyard_registry *own = registry_or_default(NULL, status);
  if (!own) return TF_RESOURCE_EXHAUSTED;
  const op_entry *entry = registry_find(own, self->op);
  const op_def *def = entry ? op_entry_def(entry) : NULL;
  self->traits = def ? def->traits : 0;
  return TF_OK;
}

static TF_Code find_op(graph *owner, graph_signature *self, TF_Status *status) {
  graph_function *function;
  STATUS_RETURN_IF_ERROR(graph_find_function(owner, self->op, &function, status));
  if (function) {
    self->def = function->def;
    self->control = &control_direct_call;
    return TF_OK;
  }
  const op_entry *entry = registry_find(owner->registry, self->op);
  if (!(self->def = entry ? op_entry_def(entry) : NULL))
    return registry_refuse_op(owner->registry, self->op, NULL) == TF_NOT_FOUND
               ? TF_OK
               : status_no_memory(status);
  self->entry = entry;
  self->control = control_op_find(self->op);
  if (!self->def->origin) self->v1 = v1_kind_of(self->op);
  return find_traits(self, status);
}

static TF_Code fill_attrs(graph_signature *self, proto_reader key, const attr_set *bindings,
                          TF_Status *status) {
  attr_set given;
  attr_set_init(&given);
  TF_Code code = graph_decode_attrs(key, bindings, &given, status);
  if (code == TF_OK) code = signature_complete_unchecked(self->def, &given, &self->attrs, status);
  attr_set_destroy(&given);
  /* A map is written in any order, which must not decide that of the functions. */
  qsort(self->attrs.entries, self->attrs.count, sizeof(attr_entry), by_name);
  const attr_value *first;
  for (uint32_t i = 0; i < self->attrs.count; i++)
    self->function_count += graph_functions_in(self, &self->attrs.entries[i], &first);
  return code;
}

static TF_Code find_defect(graph *owner, graph_signature *self, TF_Status *status) {
  static const graph_defect unknown_op = {DEFECT_UNKNOWN_OP, TF_NOT_FOUND, NULL};
  TF_Status failure = {0};
  if (self->def && validate(self, &failure) == TF_OK &&
      graph_resolve_sides(self, &owner->memory, &failure) == TF_OK)
    return TF_OK;
  self->inputs = (graph_side){0};
  self->outputs = (graph_side){.count = 1};
  self->defect = &unknown_op;
  if (!self->def) return TF_OK;
  /* In a graph, only a missing op is TF_NOT_FOUND. */
  if (failure.code == TF_NOT_FOUND) status_recode(&failure, TF_INVALID_ARGUMENT);
  return graph_new_defect(owner, DEFECT_INVALID, &failure, &self->defect, status);
}

/* The key is the NodeDef in its first `length` bytes, and then what else tells signatures apart. */
static TF_Code add_signature(graph *owner, size_t length, const attr_set *bindings,
                             graph_signature **out, TF_Status *status) {
  graph_signatures *all = &owner->signatures;
  proto_reader op = wire_get(wire_of(all->key.data, length), WIRE_NODE_OP);
  if (wire_length(op) == 0) return status_invalid(status, "it has no op");
  graph_signature *self = arena_alloc(&owner->memory, sizeof *self);
  const char *key = arena_string(&owner->memory, all->key.data, all->key.length);
  const char *name = arena_string(&owner->names, wire_chars(op), wire_length(op));
  if (!self || !key || !name) return status_no_memory(status);
  *self = (graph_signature){.index = all->count++, .op = name, .older = all->newest};
  attr_set_init(&self->attrs);
  *out = all->newest = self;
  STATUS_RETURN_IF_ERROR(find_op(owner, self, status));
  STATUS_RETURN_IF_ERROR(fill_attrs(self, wire_of(key, length), bindings, status));
  STATUS_RETURN_IF_ERROR(find_defect(owner, self, status));
  HASH_ADD_KEYPTR(hh, all->table, key, all->key.length, self);
  return TABLE_WAS_ADDED(self) ? TF_OK : status_no_memory(status);
}

TF_Code graph_signature_of(graph *owner, proto_reader node, const attr_set *bindings,
                           const graph_signature **out, node_fields *out_fields,
                           TF_Status *status) {
  graph_signatures *all = &owner->signatures;
  text *key = &all->key;
  text_clear(key);
  bool is_abridged = write_key(key, node, out_fields);
  size_t length = key->length;
  /* With placeholders, the same attributes mean something else in each use of a function. */
  if (bindings && bindings->count == 0) bindings = NULL;
  uintptr_t rest = (uintptr_t)bindings | is_abridged;
  text_add_bytes(key, &rest, sizeof rest);
  if (key->failed) return status_no_memory(status);

  graph_signature *found;
  HASH_FIND(hh, all->table, key->data, key->length, found);
  if (found && found->entry && found->entry->is_replaced) {
    graph_signatures_forget(all); /* a program has defined the op since */
    found = NULL;
  }
  if (!found) {
    STATUS_RETURN_IF_ERROR(add_signature(owner, length, bindings, &found, status));
    found->is_abridged = is_abridged;
  }
  *out = found;
  return TF_OK;
}

void graph_signatures_forget(graph_signatures *self) { HASH_CLEAR(hh, self->table); }

void graph_signatures_truncate(graph_signatures *self, const graph_signature *newest_kept) {
  if (self->newest != newest_kept) graph_signatures_forget(self);
  for (; self->newest != newest_kept; self->newest = self->newest->older, self->count--)
    attr_set_destroy(&self->newest->attrs);
}
