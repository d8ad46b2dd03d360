/* A report's nodes, devices and copies. */
#include "graph/place/copies.h"
#include "model/check.h"

/* Nodes */

static bool is_listed(const check *self, const graph_node *node) {
  if (node->signature->role != GRAPH_OP) return false;
  if (self->demands[node->id] != DEMAND_IMPORT) return self->demands[node->id] != DEMAND_NOTHING;
  const graph_defect *defect = graph_defect_of(node);
  return node->conflict || (defect && defect->kind != DEFECT_FAILS_TO_RUN);
}

/* Gives every node of the GraphDef and of each function a place in one array, in the order of the
 * file, and returns its length. `starts` is by instance. */
static size_t lay_out(const graph *of, size_t *starts) {
  size_t length = of->nodes.count; /* at least the GraphDef's own */
  for (const graph_instance *each = of->library.instances; each; each = each->hh.next) {
    starts[each->index] = length;
    length += each->node_count;
  }
  return length;
}

static size_t place_of(const graph_node *node, const size_t *starts) {
  return (node->scope->instance ? starts[node->scope->instance->index] : 0) + node->position;
}

TF_Code check_number_records(check *self) {
  const graph *of = &self->graph;
  size_t count = of->nodes.count;
  size_t *starts = self->starts =
      arena_alloc(&self->scratch, HASH_COUNT(of->library.instances) * sizeof *starts);
  self->records = arena_alloc(&self->scratch, count * sizeof *self->records);
  self->is_first_use = arena_zeroed(&self->scratch, count, sizeof(bool));
  size_t length = self->scratch.failed ? 0 : lay_out(of, starts);
  uint32_t *places = self->scratch.failed ? NULL : mem_zeroed(length, sizeof *places);
  if (!places) return status_no_memory(self->status);
  for (size_t id = 0; id < count; id++) {
    const graph_node *node = of->nodes.items[id];
    self->records[id] = is_listed(self, node) ? (uint32_t)place_of(node, starts) : CHECK_UNLISTED;
    if (self->records[id] != CHECK_UNLISTED) self->is_first_use[id] = !places[self->records[id]]++;
  }
  for (size_t i = 0; i < length; i++)
    if (places[i]) places[i] = (uint32_t)self->report->node_count++;
  for (size_t id = 0; id < count; id++)
    if (self->records[id] != CHECK_UNLISTED) self->records[id] = places[self->records[id]];
  if (self->runs)
    self->records_by_place = places;
  else
    mem_free(places);
  return TF_OK;
}

opyard_report_node *check_record_of(const check *self, const graph_node *node) {
  return &self->report->nodes[self->records_by_place[place_of(node, self->starts)]];
}

static bool is_pinned(const check *self, const graph_node *node) {
  const device_name *request = graph_request_of(node);
  return request->type && self->demands[node->id] == DEMAND_DEVICE_TYPE && node->where.device &&
         node->where.device->name.type == request->type &&
         strcmp(request->type, self->device_type) != 0;
}

/* `counts` is by device. */
static TF_Code list_nodes(check *self, opyard_report_partition *counts) {
  const graph *of = &self->graph;
  opyard_report *report = self->report;
  report->nodes = arena_alloc(&report->memory, report->node_count * sizeof *report->nodes);
  uint32_t *sources = arena_alloc(&report->memory, of->created_edges * sizeof *sources);
  explainer *reasons = explainer_new(self);
  if (report->memory.failed || !reasons) return status_no_memory(self->status);
  int last = 0;
  for (size_t id = 0; id < of->nodes.count; id++) {
    if (!self->is_first_use[id]) continue;
    const graph_node *node = of->nodes.items[id];
    const device *home = node->where.device;
    opyard_report_node *record = &report->nodes[self->records[id]];
    *record = (opyard_report_node){
        .struct_size = sizeof(opyard_report_node),
        .name = node->name,
        .op = node->signature->op,
        .function = graph_function_name(node),
        .device = home ? home->name.canonical : NULL,
        .sources = sources,
        .is_call = flow_passes_through(node),
        .is_pinned = is_pinned(self, node),
        .served_by = node->where.kernel ? node->where.kernel->kind : OPYARD_KIND_KERNEL};
    for (uint32_t i = 0; i < flow_own_inputs(node); i++) {
      uint32_t source = self->records[flow_origin(&self->flow, node->inputs[i])->node->id];
      if (source != CHECK_UNLISTED) sources[record->source_count++] = source;
    }
    sources += record->source_count;
    explainer_fill(reasons, node, record);
    if (!home) continue;
    while (self->machine.devices[last] != home) last = (last + 1) % self->machine.device_count;
    counts[last].node_count++;
  }
  return report->memory.failed || self->scratch.failed ? status_no_memory(self->status) : TF_OK;
}

static void list_devices(check *self, opyard_report_partition *all) {
  opyard_report *report = self->report;
  report->devices = all;
  for (int i = 0; i < self->machine.device_count; i++)
    if (all[i].node_count)
      all[report->device_count++] = (opyard_report_partition){
          sizeof *all, self->machine.devices[i]->name.canonical, all[i].node_count};
}

/* Copies */

/* A program puts our own constants where they are read, once, before it runs. */
static bool is_our_constant(const check *self, const graph_node *node) {
  const char *producer = opyard_registry_producer(self->graph.registry);
  return graph_has_trait(node, OP_IS_CONSTANT) && strncmp(producer, "opyard ", 7) == 0;
}

static TF_Code list_copies(check *self) {
  opyard_report *report = self->report;
  size_t count = self->graph.nodes.count;
  bool *needed = arena_alloc(&self->scratch, count);
  if (!needed) return status_no_memory(self->status);
  for (size_t id = 0; id < count; id++) needed[id] = self->demands[id] > DEMAND_IMPORT;
  graph_copies copies;
  TF_Code code;
  STATUS_TRY(
      graph_find_copies(&self->graph, &self->flow, &self->machine, needed, &copies, self->status));
  report->copies = arena_alloc(&report->memory, HASH_COUNT(copies.table) * sizeof *report->copies);
  if (!report->copies) STATUS_TRY(status_no_memory(self->status));
  for (const graph_copy *copy = copies.table; copy; copy = copy->hh.next) {
    const graph_value *value = copy->key.value;
    uint32_t producer = self->records[value->node->id];
    if (!copy->from || producer == CHECK_UNLISTED || is_our_constant(self, value->node)) continue;
    report->copies[report->copy_count++] =
        (opyard_report_copy){.struct_size = sizeof(opyard_report_copy),
                             .producer = producer,
                             .output = graph_value_index(value),
                             .reader = self->records[copy->reader->id],
                             .dtype = graph_base_type(value->dtype),
                             .from = copy->from->name.canonical,
                             .to = copy->key.to->name.canonical};
  }
done:
  graph_copies_destroy(&copies);
  return code;
}

TF_Code check_describe_placement(check *self) {
  opyard_report_partition *counts =
      arena_zeroed(&self->report->memory, (size_t)self->machine.device_count, sizeof *counts);
  if (!counts) return status_no_memory(self->status);
  STATUS_RETURN_IF_ERROR(list_nodes(self, counts));
  list_devices(self, counts);
  return list_copies(self);
}

/* Reading a report */

void opyard_report_delete(opyard_report *report) {
  if (!report) return;
  partitions_destroy(&report->partitions);
  partition_release(report->ends);
  while (report->function_count) TF_DeleteFunction(report->functions[--report->function_count]);
  arena_destroy(&report->memory);
  arena_destroy(&report->names);
  intern_refs_destroy(&report->device_names);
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
  return report && index < report->device_count ? &report->devices[index] : NULL;
}

const opyard_report_copy *opyard_report_copy_at(const opyard_report *report, size_t index) {
  return report && index < report->copy_count ? &report->copies[index] : NULL;
}
