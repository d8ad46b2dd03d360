/* The check of a TF_Graph or a function. Only the way in differs from a model's. */
#include "attrs/builder.h"
#include "graph/api/copy.h"
#include "graph/import/inline.h"
#include "graph/shapes/shapes.h"
#include "model/check.h"
#include "opyard/graph.h"

/* Options */

static TF_Code check_array(const char *what, const void *items, int count, TF_Status *status) {
  if (count >= 0 && (items || count == 0)) return TF_OK;
  return status_invalid(status, "num_%s is %d%s", what, count,
                        count < 0 ? ", and cannot be negative" : ", but the array is NULL");
}

static TF_Code check_types(const char *const *types, int count, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_array("device_types", (const void *)types, count, status));
  if (count > MACHINE_MAX_TYPES)
    return status_invalid(status, "there are %d types of device, and the limit is %d", count,
                          MACHINE_MAX_TYPES);
  for (int i = 0; i < count; i++) {
    if (!types[i]) return status_invalid(status, "type of device %d is NULL", i);
    for (int k = 0; k < i; k++)
      if (strcmp(types[k], types[i]) == 0)
        return status_invalid(status, "the type of device %s is listed twice", QUOTED(types[i]));
  }
  return TF_OK;
}

static TF_Code check_options(const opyard_place_options *options, bool is_function,
                             TF_Status *status) {
  if (options->struct_size < sizeof *options)
    return status_invalid(status, "struct_size is %zu, but must be sizeof(opyard_place_options)",
                          options->struct_size);
  STATUS_RETURN_IF_ERROR(check_flags(options->flags, status));
  STATUS_RETURN_IF_ERROR(check_types(options->device_types, options->num_device_types, status));
  if (is_function && (options->num_feeds || options->num_fetches || options->num_targets))
    return status_invalid(status, "feeds, fetches and targets are for a graph, not for a function");
  if (!is_function && (options->attrs || options->num_functions))
    return status_invalid(status, "`attrs` and `functions` are for a function, not for a graph");
  STATUS_RETURN_IF_ERROR(check_array("feeds", options->feeds, options->num_feeds, status));
  STATUS_RETURN_IF_ERROR(check_array("fetches", options->fetches, options->num_fetches, status));
  STATUS_RETURN_IF_ERROR(
      check_array("targets", (const void *)options->targets, options->num_targets, status));
  return check_array("functions", (const void *)options->functions, options->num_functions, status);
}

static TF_Code describe_inputs(check *self, const graph_ends *ends,
                               const TF_ShapeAndTypeList *inputs) {
  if (!inputs) return TF_OK;
  STATUS_RETURN_IF_ERROR(check_array("items", inputs->items, inputs->num_items, self->status));
  if ((size_t)inputs->num_items != ends->feed_count)
    return status_invalid(self->status, "the run has %zu inputs, but `inputs` describes %d",
                          ends->feed_count, inputs->num_items);
  for (int i = 0; i < inputs->num_items; i++) {
    TF_Code code = graph_refine_feed(&self->graph, ends->feeds[i], &inputs->items[i], self->status);
    if (code == TF_OK) continue;
    status_prefix(self->status, "input %d, %s: ", i, QUOTED(ends->feeds[i]->node->name));
    return code;
  }
  return TF_OK;
}

/* Graphs */

static TF_Code find_values(check *self, const TF_Graph *source, const node_list *copies,
                           const TF_Output *outputs, int count, graph_value *const **out) {
  graph_value **values = arena_alloc(&self->scratch, (size_t)count * sizeof(void *));
  if (!(*out = values)) return status_no_memory(self->status);
  for (int i = 0; i < count; i++) {
    STATUS_RETURN_IF_ERROR(api_check_output(source, outputs[i], self->status));
    STATUS_RETURN_IF_ERROR(
        api_copy_of_value(copies, api_value_of(outputs[i]), &values[i], self->status));
  }
  return TF_OK;
}

/* Under the TF_Graph's lock. */
static TF_Code copy_graph(check *self, TF_Graph *source, const opyard_place_options *options,
                          node_list *copies, graph_ends *ends) {
  TF_Status *status = self->status;
  for (const graph_function *each = source->graph.library.functions; each; each = each->hh.next)
    STATUS_RETURN_IF_ERROR(graph_add_function(&self->graph, each->wire, status));
  STATUS_RETURN_IF_ERROR(api_copy_nodes(source, &self->graph, COPY_IMPORTED, copies, status));
  graph_node **targets = arena_alloc(&self->scratch, (size_t)options->num_targets * sizeof(void *));
  if (!targets) return status_no_memory(status);
  *ends = (graph_ends){.targets = targets,
                       .feed_count = (size_t)options->num_feeds,
                       .fetch_count = (size_t)options->num_fetches,
                       .target_count = (size_t)options->num_targets};
  for (int i = 0; i < options->num_targets; i++) {
    STATUS_RETURN_IF_ERROR(api_check_operation(source, options->targets[i], status));
    targets[i] = copies->items[options->targets[i]->node->id];
  }
  STATUS_RETURN_IF_ERROR(
      find_values(self, source, copies, options->feeds, options->num_feeds, &ends->feeds));
  return find_values(self, source, copies, options->fetches, options->num_fetches, &ends->fetches);
}

static TF_Code import_graph(check *self, TF_Graph *source, const opyard_place_options *options,
                            node_list *copies, graph_ends *ends) {
  api_lock(source);
  TF_Code code = copy_graph(self, source, options, copies, ends);
  api_unlock(source);
  if (code != TF_OK) return code;
  STATUS_RETURN_IF_ERROR(api_append_copies(&self->graph, copies, self->status));
  if (!ends->feed_count) STATUS_RETURN_IF_ERROR(check_feed_placeholders(self, ends));
  return ends->fetch_count || ends->target_count ? TF_OK : check_fetch_unread(self, NULL, ends);
}

/* Functions */

static TF_Code add_functions(check *self, const opyard_place_options *options) {
  for (int i = 0; i < options->num_functions; i++) {
    if (!options->functions[i]) return status_invalid(self->status, "function %d is NULL", i);
    STATUS_RETURN_IF_ERROR(
        graph_add_function(&self->graph, function_def_of(options->functions[i]), self->status));
  }
  return TF_OK;
}

static TF_Code import_function(check *self, const TF_Function *function,
                               const opyard_place_options *options, graph_ends *ends) {
  graph *into = &self->graph;
  TF_Status *status = self->status;
  proto_reader wire = function_def_of(function), name = function_def_name(wire);
  const TF_AttrBuilder *attrs = options->attrs;
  if (attrs) STATUS_RETURN_IF_ERROR(builder_check_error(attrs, status));
  STATUS_RETURN_IF_ERROR(graph_add_function(into, wire, status));
  STATUS_RETURN_IF_ERROR(add_functions(self, options));
  attr_value named;
  STATUS_RETURN_IF_ERROR(attr_make_func(&named, wire_chars(name), wire_length(name),
                                        attrs ? &attrs->attrs : NULL, status));
  TF_Code code = graph_import_function(into, named, INLINE_WITH_BODIES, status);
  attr_release(named);
  if (code != TF_OK) return code;
  if (into->outermost.defect) return status_invalid(status, "%s", into->outermost.defect->problem);
  *ends = graph_ends_of_scope(&into->outermost);
  return TF_OK;
}

/* Both */

/* Of `source`, or else of `function`. */
static opyard_report *place(TF_Graph *source, const TF_Function *function,
                            const opyard_place_options *options, TF_Status *status) {
  static const opyard_place_options defaults = {.struct_size = sizeof defaults};
  if (!options) options = &defaults;
  if (check_options(options, function, status) != TF_OK) return NULL;
  opyard_registry *registry = registry_or_default(
      options->registry || !source ? options->registry : source->graph.registry, status);
  if (!registry) return NULL;
  check self = {.is_strict = options->flags & OPYARD_CHECK_STRICT,
                .types = {options->device_types, options->num_device_types, .is_ordered = true},
                .status = status};
  node_list copies = {0};
  graph_ends ends;
  int pin = registry_pin(registry);
  TF_Code code = check_begin(&self, registry);
  if (code == TF_OK)
    code = source ? import_graph(&self, source, options, &copies, &ends)
                  : import_function(&self, function, options, &ends);
  if (code == TF_OK) code = describe_inputs(&self, &ends, options->inputs);
  if (code == TF_OK) code = check_place(&self);
  if (code == TF_OK) code = check_demand_run(&self, &ends);
  if (code == TF_OK) code = check_number_records(&self);
  opyard_report *report = code == TF_OK ? check_finish(&self) : NULL;
  api_forget_copies(&copies);
  check_close(&self);
  registry_unpin(registry, pin);
  return report;
}

opyard_report *opyard_graph_place(TF_Graph *source, const opyard_place_options *options,
                                  TF_Status *status) {
  return status_require(source, "the graph", status) ? place(source, NULL, options, status) : NULL;
}

opyard_report *opyard_function_place(const TF_Function *function,
                                     const opyard_place_options *options, TF_Status *status) {
  return status_require(function, "the function", status) ? place(NULL, function, options, status)
                                                          : NULL;
}
