#include "model/check.h"

#include "graph/import/inline.h"
#include "graph/shapes/shapes.h"

/* Only where that has no effects and costs little. */
static bool can_try_kernel(const graph_node *node) {
  const kernel_def *kernel = node->where.kernel;
  return kernel && kernel->code.create && !node->signature->is_abridged && graph_is_pure(node) &&
         graph_is_builtin(node) && strcmp(node->where.device->name.type, "CPU") == 0;
}

/* A session creates its kernels before it runs any. One node stands for all with its signature. */
static TF_Code try_kernels(check *self) {
  graph *of = &self->graph;
  struct trial {
    bool is_done;
    const graph_defect *defect;
  } *trials = arena_zeroed(&self->scratch, of->signatures.count, sizeof *trials);
  if (!trials) return status_no_memory(self->status);
  for (size_t id = 0; id < of->nodes.count; id++) {
    graph_node *node = of->nodes.items[id];
    struct trial *trial = &trials[node->signature->index];
    if ((trial->is_done && !trial->defect) || !can_try_kernel(node)) continue;
    TF_Status why = {0};
    if (!trial->is_done && graph_try_kernel(node, &why) != TF_OK)
      STATUS_RETURN_IF_ERROR(
          graph_new_defect(of, DEFECT_FAILS_TO_RUN, &why, &trial->defect, self->status));
    trial->is_done = true;
    node->defect = trial->defect;
  }
  return TF_OK;
}

TF_Code check_begin(check *self, opyard_registry *registry) {
  graph_init(&self->graph, registry);
  self->report = mem_zeroed(1, sizeof *self->report);
  return self->report ? TF_OK : status_no_memory(self->status);
}

TF_Code check_place(check *self) {
  graph *of = &self->graph;
  TF_Status *status = self->status;
  /* A target has no shape functions. */
  if (!of->registry->producer)
    STATUS_RETURN_IF_ERROR(graph_infer_shapes(of, SHAPES_AS_DECLARED, status));
  STATUS_RETURN_IF_ERROR(flow_init(&self->flow, of, status));
  STATUS_RETURN_IF_ERROR(machine_for_graph(of, self->types, &self->scratch,
                                           &self->report->device_names, &self->machine, status));
  self->groups = arena_alloc(&self->scratch, of->nodes.count * sizeof *self->groups);
  if (!self->groups) return status_no_memory(status);
  STATUS_RETURN_IF_ERROR(graph_place_with_ties(of, &self->flow, &self->machine,
                                               &(graph_ties){.groups = self->groups}, status));
  return of->registry->producer ? TF_OK : try_kernels(self);
}

TF_Code check_open(check *self, opyard_registry *registry, const char *signature) {
  STATUS_RETURN_IF_ERROR(check_begin(self, registry));
  self->types = (machine_types){&self->device_type, 1, .is_ordered = false};
  self->graph.requires_shape_functions = true; /* as in a new TF_Graph */
  proto_reader unused;
  if (signature)
    STATUS_RETURN_IF_ERROR(model_find_signature(self->model, signature, &unused, self->status));
  STATUS_RETURN_IF_ERROR(graph_import(&self->graph, self->model->graph, self->status));
  STATUS_RETURN_IF_ERROR(check_place(self));
  STATUS_RETURN_IF_ERROR(check_find_demands(self, signature));
  return check_number_records(self);
}

opyard_report *check_finish(check *self) {
  if (check_describe_placement(self) != TF_OK || check_judge(self) != TF_OK ||
      check_list_partitions(self) != TF_OK)
    return NULL;
  opyard_report *report = self->report;
  report->names = self->graph.names;
  self->graph.names = (arena){0};
  self->report = NULL;
  return report;
}

void check_close(check *self) {
  mem_free(self->records_by_place);
  flow_destroy(&self->flow);
  graph_destroy(&self->graph);
  status_destroy(&self->bad_file);
  arena_destroy(&self->scratch);
  opyard_report_delete(self->report);
}

TF_Code check_flags(unsigned flags, TF_Status *status) {
  if (!(flags & ~(unsigned)OPYARD_CHECK_STRICT)) return TF_OK;
  return status_invalid(status, "the flags are %#x, and only OPYARD_CHECK_STRICT is known", flags);
}

opyard_report *opyard_model_check(const opyard_model *model, opyard_registry *registry,
                                  const char *device_type, const char *signature, unsigned flags,
                                  TF_Status *status) {
  if (!status_require(model && device_type, "the model or the device type", status) ||
      check_flags(flags, status) != TF_OK || !(registry = registry_or_default(registry, status)))
    return NULL;
  check self = {model, device_type, flags & OPYARD_CHECK_STRICT, .status = status};
  int pin = registry_pin(registry);
  opyard_report *report =
      check_open(&self, registry, signature) == TF_OK ? check_finish(&self) : NULL;
  check_close(&self);
  registry_unpin(registry, pin);
  return report;
}
