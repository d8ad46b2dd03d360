#include "graph/passes/passes.h"

#include <stdlib.h>

#include "graph/exec/emit.h"
#include "graph/shapes/shapes.h"

#define VARIABLE "OPYARD_SKIP_PASSES"

static TF_Code infer_shapes(compiler *self) {
  return graph_infer_shapes(&self->graph, SHAPES_IF_CERTAIN, self->status);
}

/* A plan whose shapes do not fit could never be called, so it is refused when it is made. Other
 * programs leave that to the kernel. */
static TF_Code require_fit(compiler *self) {
  if (!self->is_laid_out || self->graph.has_v1_flow) return TF_OK;
  STATUS_RETURN_IF_ERROR(infer_shapes(self));
  for (size_t id = 0; id < self->graph.nodes.count; id++) {
    graph_node *node = self->graph.nodes.items[id];
    if (!node->cannot_be_evaluated || !compiler_may_replace(node) || !graph_is_pure(node)) continue;
    TF_Code code = graph_infer_node(&self->graph, node, SHAPES_IF_CERTAIN, self->status);
    if (code == TF_OK) continue;
    program_name_node(self->status, node->name, graph_function_name(node));
    return code;
  }
  return TF_OK;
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

enum {
  FREEZE,
  FIT,
  DELEGATES,
  SHAPES,
  DECOMPOSE,
  ORDER,
  FORWARD,
  FOLD,
  PRUNE,
  SHARE,
  COMMON_COUNT
};

static const graph_pass common[COMMON_COUNT] = {
    [FREEZE] = {"freeze", pass_freeze},
    [FIT] = {"fit", require_fit},
    [DELEGATES] = {"delegates", pass_delegate},
    [SHAPES] = {"shapes", infer_shapes},
    [DECOMPOSE] = {"decompose", pass_decompose},
    [ORDER] = {"order", pass_order},
    [FORWARD] = {"forward", pass_forward},
    [FOLD] = {"fold", pass_fold},
    [PRUNE] = {"prune", pass_prune},
    [SHARE] = {"share", share_constants},
};

static const graph_pass after_emitting = {"release", pass_release};

/* The passes of a phase run in the order of this list. Delegates end theirs, so that they are
 * offered what the others have made. */
static device_passes before_program = {NULL, PHASE_PROGRAM, common + SHAPES, COMMON_COUNT - SHAPES,
                                       NULL};
static device_passes delegates = {NULL, PHASE_MODEL, common + DELEGATES, 1, &before_program};
static device_passes all_passes = {NULL, PHASE_MODEL, common + FREEZE, DELEGATES - FREEZE,
                                   &delegates};

void graph_register_passes(device_passes *table) {
  const device_passes *end = table->phase == PHASE_MODEL ? &delegates : NULL;
  device_passes *last = &all_passes;
  while (last != table && last->next != end) last = last->next;
  if (last == table) return;
  table->next = last->next;
  last->next = table;
}

/* OPYARD_SKIP_PASSES */

static bool next_name(const char **list, proto_reader *out) {
  if (!*list || !*(*list += strspn(*list, ", "))) return false;
  *out = wire_of(*list, strcspn(*list, ", "));
  *list += wire_length(*out);
  return true;
}

bool compiler_skips(const compiler *self, const char *pass) {
  const char *list = self->skipped;
  for (proto_reader name; next_name(&list, &name);)
    if (wire_spells(name, pass) || wire_spells(name, "all")) return true;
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

bool compiler_uses_device_type(const compiler *self, const char *type) {
  for (size_t id = 0; id < self->graph.nodes.count; id++) {
    const device *where = self->graph.nodes.items[id]->where.device;
    if (where && strcmp(where->name.type, type) == 0) return true;
  }
  return false;
}

static TF_Code run(compiler *self, const graph_pass *pass) {
  return !pass->run || compiler_skips(self, pass->name) ? TF_OK : pass->run(self);
}

TF_Code compiler_simplify(compiler *self, bool forwards, bool folds) {
  STATUS_RETURN_IF_ERROR(run(self, &common[SHAPES]));
  if (forwards) STATUS_RETURN_IF_ERROR(run(self, &common[FORWARD]));
  if (folds) STATUS_RETURN_IF_ERROR(run(self, &common[FOLD]));
  STATUS_RETURN_IF_ERROR(run(self, &common[PRUNE]));
  return pass_order_by_edges(self);
}

static TF_Code run_phase(compiler *self, pass_phase phase) {
  for (const device_passes *table = &all_passes; table; table = table->next) {
    if (table->phase != phase ||
        (table->device_type && !compiler_uses_device_type(self, table->device_type)))
      continue;
    for (size_t i = 0; i < table->count; i++) STATUS_RETURN_IF_ERROR(run(self, &table->passes[i]));
  }
  return TF_OK;
}

static bool needs_schedule(const graph *of) {
  int blocking = 0;
  for (size_t id = 0; id < of->nodes.count; id++) blocking += of->nodes.items[id]->may_block;
  return blocking > 1;
}

TF_Code compiler_finish(compiler *self, program **out) {
  self->skipped = getenv(VARIABLE);
  self->graph.checks_shapes = self->is_laid_out;
  STATUS_RETURN_IF_ERROR(check_names(self->skipped, self->status));
  /* A schedule is made from the control edges, which the passes lose. */
  bool is_scheduled = needs_schedule(&self->graph);
  if (!is_scheduled) STATUS_RETURN_IF_ERROR(run_phase(self, PHASE_MODEL));
  if (!is_scheduled) STATUS_RETURN_IF_ERROR(run_phase(self, PHASE_PROGRAM));
  STATUS_RETURN_IF_ERROR(compiler_emit(self, is_scheduled));
  if (!is_scheduled) STATUS_RETURN_IF_ERROR(run(self, &after_emitting));
  *out = self->out;
  self->out = NULL;
  return TF_OK;
}
