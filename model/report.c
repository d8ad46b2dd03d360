#include "model/report.h"

#include "model/file.h"
#include "model/machine.h"

typedef struct check {
  opyard_report *report;
  graph graph;
  graph_flow flow;
  device **devices;
  int device_count;
  graph_placement placed;
  uint32_t *indexes; /* by node: its index in the report, or NODE_NONE */
  arena scratch;
} check;

static TF_Code list_nodes(check *self, TF_Status *status) {
  const graph *of = &self->graph;
  opyard_report *report = self->report;
  if (!(self->indexes = arena_alloc(&self->scratch, of->node_count * sizeof *self->indexes)))
    return status_no_memory(status);
  for (node_id id = 0; id < of->node_count; id++)
    self->indexes[id] = graph_runs(&of->nodes[id]) ? (uint32_t)report->node_count++ : NODE_NONE;
  report->nodes = arena_alloc(&report->memory, report->node_count * sizeof *report->nodes);
  uint32_t *sources = arena_alloc(&report->memory, of->edge_count * sizeof *sources);
  if (report->memory.failed) return status_no_memory(status);

  for (node_id id = 0; id < of->node_count; id++) {
    if (self->indexes[id] == NODE_NONE) continue;
    const graph_node *node = &of->nodes[id];
    const device *home = self->placed.nodes[id].device;
    opyard_report_node *record = &report->nodes[self->indexes[id]];
    *record = (opyard_report_node){.struct_size = sizeof(opyard_report_node),
                                   .name = node->name,
                                   .op = node->kind->op,
                                   .function = node->body->name,
                                   .device = home ? home->name.canonical : NULL,
                                   .sources = sources,
                                   .is_call = node->kind->returning != NULL};
    for (uint32_t i = 0; i < flow_own_inputs(node); i++) {
      uint32_t source = self->indexes[flow_origin(&self->flow, graph_inputs(of, node)[i]).node];
      if (source != NODE_NONE) sources[record->source_count++] = source;
    }
    sources += record->source_count;
  }
  return TF_OK;
}

static TF_Code list_partitions(check *self, TF_Status *status) {
  opyard_report *report = self->report;
  opyard_report_partition *all =
      arena_zeroed(&report->memory, (size_t)self->device_count, sizeof *all);
  if (!all) return status_no_memory(status);
  int last = 0;
  for (node_id id = 0; id < self->graph.node_count; id++) {
    const device *home = self->placed.nodes[id].device;
    if (!home) continue;
    while (self->devices[last] != home) last = (last + 1) % self->device_count;
    all[last].struct_size = sizeof *all;
    all[last].device = home->name.canonical;
    all[last].node_count++;
  }
  report->partitions = all;
  for (int i = 0; i < self->device_count; i++)
    if (all[i].node_count) all[report->partition_count++] = all[i];
  return TF_OK;
}

static TF_Code list_copies(check *self, TF_Status *status) {
  opyard_report *report = self->report;
  graph_copy *copies;
  TF_Code code;
  STATUS_TRY(graph_find_copies(&self->flow, &self->placed, &copies, &report->copy_count, status));
  if (!(report->copies = arena_alloc(&report->memory, report->copy_count * sizeof *report->copies)))
    STATUS_TRY(status_no_memory(status));
  for (size_t i = 0; i < report->copy_count; i++)
    report->copies[i] =
        (opyard_report_copy){.struct_size = sizeof(opyard_report_copy),
                             .producer = self->indexes[copies[i].tensor.node],
                             .output = copies[i].tensor.output,
                             .reader = self->indexes[copies[i].reader],
                             .dtype = graph_output_slot(&self->graph, copies[i].tensor).dtype,
                             .from = copies[i].from->name.canonical,
                             .to = copies[i].to->name.canonical};
done:
  mem_free(copies);
  return code;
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
  check self = {.report = mem_zeroed(1, sizeof *self.report)};
  const char **outputs = NULL;
  TF_Code code;
  int pin = registry_pin(registry);
  if (!self.report) STATUS_TRY(status_no_memory(status));
  if (signature)
    STATUS_TRY(model_signature_outputs(model, signature, &self.scratch, &outputs, status));
  STATUS_TRY(graph_read(&self.graph, model->graph, registry, outputs, status));
  STATUS_TRY(flow_init(&self.flow, &self.graph, status));
  STATUS_TRY(machine_for_graph(&self.graph, device_type, &self.scratch, &self.devices,
                               &self.device_count, status));
  STATUS_TRY(graph_place(&self.flow, self.devices, self.device_count, &self.placed, status));
  STATUS_TRY(list_nodes(&self, status));
  STATUS_TRY(list_partitions(&self, status));
  STATUS_TRY(list_copies(&self, status));
  STATUS_TRY(report_judge(self.report, &self.graph, &self.placed, self.indexes, device_type,
                          flags & OPYARD_CHECK_STRICT, status));
  self.report->names = self.graph.memory;
  self.graph.memory = (arena){0};
done:
  registry_unpin(registry, pin);
  graph_placement_destroy(&self.placed);
  flow_destroy(&self.flow);
  graph_destroy(&self.graph);
  arena_destroy(&self.scratch);
  if (code == TF_OK) return self.report;
  opyard_report_delete(self.report);
  return NULL;
}

void opyard_report_delete(opyard_report *report) {
  if (!report) return;
  arena_destroy(&report->memory);
  arena_destroy(&report->names);
  mem_free(report);
}

const opyard_report_node *opyard_report_node_at(const opyard_report *report, size_t index) {
  return report && index < report->node_count ? &report->nodes[index] : NULL;
}

const opyard_report_finding *opyard_report_finding_at(const opyard_report *report, size_t index) {
  return report && index < report->finding_count ? report->findings[index] : NULL;
}

const opyard_report_partition *opyard_report_partition_at(const opyard_report *report,
                                                          size_t index) {
  return report && index < report->partition_count ? &report->partitions[index] : NULL;
}

const opyard_report_copy *opyard_report_copy_at(const opyard_report *report, size_t index) {
  return report && index < report->copy_count ? &report->copies[index] : NULL;
}
