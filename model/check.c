#include "model/check.h"

#include "graph/import/inline.h"
#include "graph/shapes/shapes.h"
#include "model/machine.h"

static TF_Code run_check(check *self, const char *signature) {
  graph *of = &self->graph;
  TF_Status *status = self->status;
  proto_reader unused;
  if (signature)
    STATUS_RETURN_IF_ERROR(model_find_signature(self->model, signature, &unused, status));
  STATUS_RETURN_IF_ERROR(graph_import(of, self->model->graph, status));
  /* A target has no shape functions. */
  if (!of->registry->producer)
    STATUS_RETURN_IF_ERROR(graph_infer_shapes(of, SHAPES_AS_DECLARED, status));
  model_page_out(self->model);
  STATUS_RETURN_IF_ERROR(flow_init(&self->flow, of, status));
  STATUS_RETURN_IF_ERROR(
      machine_for_graph(of, self->device_type, &self->scratch, &self->machine, status));
  STATUS_RETURN_IF_ERROR(graph_place(of, &self->flow, &self->machine, status));
  STATUS_RETURN_IF_ERROR(check_find_demands(self, signature));
  STATUS_RETURN_IF_ERROR(check_describe_placement(self));
  STATUS_RETURN_IF_ERROR(check_judge(self));
  self->report->names = of->names;
  of->names = (arena){0};
  return TF_OK;
}

opyard_report *opyard_model_check(const opyard_model *model, opyard_registry *registry,
                                  const char *device_type, const char *signature, unsigned flags,
                                  TF_Status *status) {
  if (!status_require(model && device_type, "the model or the device type", status) ||
      !(registry = registry_or_default(registry, status)))
    return NULL;
  if (flags & ~(unsigned)OPYARD_CHECK_STRICT) {
    status_format(status, TF_INVALID_ARGUMENT,
                  "the flags are %#x, and only OPYARD_CHECK_STRICT is known", flags);
    return NULL;
  }
  check self = {model, device_type, flags & OPYARD_CHECK_STRICT,
                .report = mem_zeroed(1, sizeof *self.report), .status = status};
  graph_init(&self.graph, registry);
  int pin = registry_pin(registry);
  TF_Code code = self.report ? run_check(&self, signature) : status_no_memory(status);
  flow_destroy(&self.flow);
  graph_destroy(&self.graph);
  registry_unpin(registry, pin);
  status_destroy(&self.bad_file);
  arena_destroy(&self.scratch);
  if (code == TF_OK) return self.report;
  opyard_report_delete(self.report);
  return NULL;
}
