#include "graph/passes/passes.h"

#include <stdlib.h>

#include "graph/exec/emit.h"
#include "graph/shapes/shapes.h"

#define VARIABLE "OPYARD_SKIP_PASSES"

static TF_Code infer_shapes(compiler *self) {
  return graph_infer_shapes(&self->graph, SHAPES_IF_CERTAIN, self->status);
}

/* So that the programs of a linker hold each large constant once. Frozen variables are left out:
 * all programs share those anyway, and the pool would keep a value that has been replaced. */
static TF_Code share_constants(compiler *self) {
  constant_pool *pool = &self->out->linker->constants;
  for (size_t id = 0; id < self->graph.nodes.count; id++) {
    graph_node *node = self->graph.nodes.items[id];
    if (graph_has_trait(node, OP_READS_VARIABLE)) continue;
    for (int i = 0; node->is_removed && i < graph_output_count(node); i++)
      if (node->outputs[i].readers)
        STATUS_RETURN_IF_ERROR(constant_pool_share(pool, node->outputs[i].constant, self->status));
  }
  return TF_OK;
}

static const graph_pass before_devices[] = {
    {"freeze", pass_freeze}, {"shapes", infer_shapes},   {"decompose", pass_decompose},
    {"order", pass_order},   {"forward", pass_forward},  {"fold", pass_fold},
    {"prune", pass_prune},   {"share", share_constants},
};

static const graph_pass after_emitting = {"release", pass_release};

/* Those that serve every device, and then the devices'. */
static device_passes all_passes = {NULL, before_devices, COUNT_OF(before_devices), NULL};

void graph_register_passes(device_passes *table) {
  device_passes *last = &all_passes;
  while (last != table && last->next) last = last->next;
  if (last != table) last->next = table;
}

/* OPYARD_SKIP_PASSES */

static bool next_name(const char **list, proto_reader *out) {
  if (!*list || !*(*list += strspn(*list, ", "))) return false;
  *out = wire_of(*list, strcspn(*list, ", "));
  *list += wire_length(*out);
  return true;
}

static bool is_skipped(const char *list, const graph_pass *pass) {
  for (proto_reader name; next_name(&list, &name);)
    if (wire_spells(name, pass->name) || wire_spells(name, "all")) return true;
  return false;
}

static bool is_known(proto_reader name) {
  for (const device_passes *table = &all_passes; table; table = table->next)
    for (size_t i = 0; i < table->count; i++)
      if (wire_spells(name, table->passes[i].name)) return true;
  return wire_spells(name, after_emitting.name) || wire_spells(name, "all");
}

static TF_Code check_names(const char *list, TF_Status *status) {
  for (proto_reader name; next_name(&list, &name);) {
    if (is_known(name)) continue;
    status_format(status, TF_INVALID_ARGUMENT, VARIABLE " has %s, but takes only all",
                  WIRE_QUOTED(name));
    for (const device_passes *table = &all_passes; table; table = table->next)
      for (size_t i = 0; i < table->count; i++)
        text_format(status_text(status), ", %s", table->passes[i].name);
    text_format(status_text(status), ", %s", after_emitting.name);
    return TF_INVALID_ARGUMENT;
  }
  return TF_OK;
}

/* Running them */

static bool uses_device_type(const graph *of, const char *type) {
  for (size_t id = 0; id < of->nodes.count; id++) {
    const device *where = of->nodes.items[id]->where.device;
    if (where && strcmp(where->name.type, type) == 0) return true;
  }
  return false;
}

static TF_Code rewrite(compiler *self, const char *skipped) {
  for (const device_passes *table = &all_passes; table; table = table->next) {
    if (table->device_type && !uses_device_type(&self->graph, table->device_type)) continue;
    for (const graph_pass *pass = table->passes; pass < table->passes + table->count; pass++)
      if (!is_skipped(skipped, pass)) STATUS_RETURN_IF_ERROR(pass->run(self));
  }
  return TF_OK;
}

static bool needs_schedule(const graph *of) {
  int blocking = 0;
  for (size_t id = 0; id < of->nodes.count; id++) blocking += of->nodes.items[id]->may_block;
  return blocking > 1;
}

TF_Code compiler_finish(compiler *self, program **out) {
  const char *skipped = getenv(VARIABLE);
  STATUS_RETURN_IF_ERROR(check_names(skipped, self->status));
  /* A schedule is made from the control edges, which the passes lose. */
  bool is_scheduled = needs_schedule(&self->graph);
  if (!is_scheduled) STATUS_RETURN_IF_ERROR(rewrite(self, skipped));
  STATUS_RETURN_IF_ERROR(compiler_emit(self, is_scheduled));
  if (!is_scheduled && !is_skipped(skipped, &after_emitting))
    STATUS_RETURN_IF_ERROR(after_emitting.run(self));
  *out = self->out;
  self->out = NULL;
  return TF_OK;
}
