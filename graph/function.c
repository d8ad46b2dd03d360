#include "graph/function_def.h"
#include "graph/graph.h"

/* A few functions that call each other with ever new attributes could have endless instances. */
enum { MAX_REPEATED_BYTES = 32 << 20, BYTES_PER_INSTANCE = 256 };

graph_function *graph_own_function(const graph *owner, proto_reader name) {
  graph_function *function;
  HASH_FIND(hh, owner->library.functions, name.at, wire_length(name), function);
  return function;
}

static TF_Code insert(graph *owner, proto_reader wire, graph_function **out, TF_Status *status) {
  graph_function *function = *out = arena_zeroed(&owner->memory, 1, sizeof *function);
  if (!function) return status_no_memory(status);
  function->wire = wire;
  proto_reader name = function_def_name(wire);
  HASH_ADD_KEYPTR(hh, owner->library.functions, name.at, wire_length(name), function);
  return TABLE_WAS_ADDED(function) ? TF_OK : status_no_memory(status);
}

TF_Code graph_add_function(graph *owner, proto_reader wire, TF_Status *status) {
  proto_reader name = function_def_name(wire);
  graph_function *function = graph_own_function(owner, name);
  if (function) return function_def_check_same(function->wire, wire, status);
  const char *spelling = arena_string(&owner->memory, wire_chars(name), wire_length(name));
  if (!spelling) return status_no_memory(status);
  STATUS_RETURN_IF_ERROR(function_def_check_name(spelling, owner->registry, status));
  /* It may hide an op that is merely known. */
  if (registry_find(owner->registry, spelling)) graph_signatures_forget(&owner->signatures);
  return insert(owner, wire, &function, status);
}

static proto_reader keep_name(graph *owner, proto_reader name) {
  const char *copy = arena_string(&owner->memory, wire_chars(name), wire_length(name));
  return copy ? wire_of(copy, wire_length(name)) : name;
}

TF_Code graph_add_gradient(graph *owner, proto_reader function, proto_reader gradient,
                           TF_Status *status) {
  name_entry *entry = name_table_find(owner->library.gradients, function);
  if (entry && wire_equal(gradient, entry->bytes)) return TF_OK;
  if (entry)
    return status_invalid(status, "function %s already has the gradient %s", WIRE_QUOTED(function),
                          WIRE_QUOTED(entry->bytes));
  function = keep_name(owner, function);
  gradient = keep_name(owner, gradient);
  if (owner->memory.failed ||
      !(entry = name_table_enter(&owner->library.gradients, function, &owner->memory)))
    return status_no_memory(status);
  entry->bytes = gradient;
  return TF_OK;
}

TF_Code graph_add_gradients_of(graph *owner, proto_reader library, TF_Status *status) {
  for (proto_reader pair; wire_next(&library, WIRE_LIBRARY_GRADIENT, &pair);)
    STATUS_RETURN_IF_ERROR(
        graph_add_gradient(owner, wire_get(pair, WIRE_KEY), wire_get(pair, WIRE_VALUE), status));
  return TF_OK;
}

TF_Code graph_add_functions_of(graph *owner, proto_reader graph_def, TF_Status *status) {
  for (proto_reader library; wire_next(&graph_def, WIRE_GRAPH_LIBRARY, &library);) {
    for (proto_reader rest = library, wire; wire_next(&rest, WIRE_LIBRARY_FUNCTION, &wire);)
      STATUS_RETURN_IF_ERROR(graph_add_function(owner, wire, status));
    STATUS_RETURN_IF_ERROR(graph_add_gradients_of(owner, library, status));
  }
  return TF_OK;
}

TF_Code graph_find_function(graph *owner, const char *name, graph_function **out,
                            TF_Status *status) {
  const function_source *fallback = &owner->library.fallback;
  if (!(*out = graph_own_function(owner, wire_of_string(name))) && fallback->find) {
    proto_reader wire = {0};
    STATUS_RETURN_IF_ERROR(fallback->find(fallback->owner, name, &wire, status));
    if (wire.at) STATUS_RETURN_IF_ERROR(insert(owner, wire, out, status));
  }
  return *out && !(*out)->def ? function_def_signature((*out)->wire, &(*out)->def, status) : TF_OK;
}

void graph_library_truncate(graph_library *self, size_t functions, size_t gradients) {
  while (HASH_COUNT(self->gradients) > gradients) {
    name_entry *gradient = TABLE_NEWEST(self->gradients);
    HASH_DEL(self->gradients, gradient);
  }
  for (graph_instance *instance = self->instances; instance; instance = instance->hh.next)
    attr_set_destroy(&instance->signature.attrs);
  HASH_CLEAR(hh, self->instances);
  while (HASH_COUNT(self->functions) > functions) {
    graph_function *function = TABLE_NEWEST(self->functions);
    HASH_DEL(self->functions, function);
    op_def_delete(function->def);
  }
}

/* Instances */

static TF_Code bind_attrs(const op_def *def, const attr_set *attrs, attr_set *out,
                          TF_Status *status) {
  for (const op_attr *declared = def->attrs; declared < def->attrs + def->attr_count; declared++) {
    const attr_value *given = attrs ? attr_set_find(attrs, declared->name) : NULL;
    attr_value value = given ? *given : declared->default_value;
    if (value.kind == ATTR_NONE)
      return status_invalid(status, "attribute %s is not set and has no default",
                            QUOTED(declared->name));
    STATUS_RETURN_IF_ERROR(attr_set_add(out, declared->name, attr_retain(value), status));
  }
  return TF_OK;
}

static TF_Code add_instance(graph *owner, struct instance_key key, const attr_set *bindings,
                            graph_instance **out, TF_Status *status) {
  graph_library *library = &owner->library;
  graph_function *function = key.function;
  if (function->has_instance)
    library->repeated_bytes += BYTES_PER_INSTANCE + wire_length(function->wire);
  function->has_instance = true;
  if (library->repeated_bytes > MAX_REPEATED_BYTES)
    return status_set(status, TF_RESOURCE_EXHAUSTED,
                      "it is called with so many different attributes that its copies pass the "
                      "limit of %d MB",
                      MAX_REPEATED_BYTES >> 20);
  graph_instance *instance = *out = arena_alloc(&owner->memory, sizeof *instance);
  const char *name = arena_string(&owner->names, function->def->name, strlen(function->def->name));
  if (!instance || !name) return status_no_memory(status);
  *instance = (graph_instance){.key = key,
                               .signature = {.op = name, .def = function->def},
                               .index = HASH_COUNT(library->instances)};
  graph_signature *signature = &instance->signature;
  attr_set_init(&signature->attrs);
  TF_Code code;
  STATUS_TRY(attr_set_merge(&signature->attrs, bindings, status));
  STATUS_TRY(graph_resolve_sides(signature, &owner->memory, status));
  HASH_ADD(hh, library->instances, key, sizeof key, instance);
  if (TABLE_WAS_ADDED(instance)) return TF_OK;
  code = status_no_memory(status);
done:
  attr_set_destroy(&signature->attrs);
  return code;
}

TF_Code graph_instantiate(graph *owner, graph_function *function, const attr_set *attrs,
                          graph_instance **out, TF_Status *status) {
  TF_Code code;
  attr_set bindings;
  attr_set_init(&bindings);
  STATUS_TRY(bind_attrs(function->def, attrs, &bindings, status));
  for (struct instance_key key = {function, bindings.hash};; key.hash++) {
    HASH_FIND(hh, owner->library.instances, &key, sizeof key, *out);
    if (!*out) {
      code = add_instance(owner, key, &bindings, out, status);
      break;
    }
    if (attr_set_equal(&(*out)->signature.attrs, &bindings)) break;
  }
done:
  if (code != TF_OK) status_prefix(status, "function %s: ", QUOTED(function->def->name));
  attr_set_destroy(&bindings);
  return code;
}

/* Placeholders. ATTR_MAX_NESTING bounds the recursion. */

static TF_Code substitute_value(attr_value value, const attr_set *bindings, attr_value *out,
                                TF_Status *status) {
  TF_Code code = TF_OK;
  if (value.kind == ATTR_FUNC && value.blob->func_attrs) {
    attr_set attrs;
    attr_set_init(&attrs);
    code = function_substitute(value.blob->func_attrs, bindings, &attrs, status);
    if (code == TF_OK)
      code = attr_make_func(out, attr_bytes(value), attr_length(value), &attrs, status);
    attr_set_destroy(&attrs);
    return code;
  }
  if (value.kind == ATTR_LIST && attr_is(value, ATTR_FUNC, true)) {
    STATUS_RETURN_IF_ERROR(attr_begin_list(out, (int64_t)attr_length(value), status));
    for (size_t i = 0; i < attr_length(value) && code == TF_OK; i++)
      code = substitute_value(attr_items(value)[i], bindings, &attr_items(*out)[i], status);
    return attr_end_list(out, code);
  }
  const attr_value *bound =
      value.kind == ATTR_PLACEHOLDER ? attr_set_lookup(bindings, attr_bytes(value)) : NULL;
  *out = attr_retain(bound ? *bound : value);
  return TF_OK;
}

TF_Code function_substitute(const attr_set *attrs, const attr_set *bindings, attr_set *out,
                            TF_Status *status) {
  for (const attr_entry *entry = attrs->entries; entry < attrs->entries + attrs->count; entry++) {
    attr_value value;
    STATUS_RETURN_IF_ERROR(substitute_value(entry->value, bindings, &value, status));
    STATUS_RETURN_IF_ERROR(attr_set_add(out, entry->name, value, status));
  }
  return TF_OK;
}
