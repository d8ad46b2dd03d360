/* Puts the parts of a decomposed op in its place, on its device, so that the other passes can fold
 * and fuse them. See registry/recipe.h. */
#include "graph/constant.h"
#include "graph/passes/passes.h"
#include "graph/place/place.h"
#include "graph/shapes/shapes.h"
#include "registry/recipe.h"

typedef struct decomposer {
  compiler *compiler;
  const kernel_code *code; /* that writes the parts; NULL for each node's own kernel */
  graph_value **stand_ins; /* by the id that a value had at the start */
  node_list sorted;
  graph_node **parts; /* of the node that is being expanded */
} decomposer;

static graph_value *value_of(const decomposer *self, const graph_node *whole, recipe_value value) {
  return value.part == RECIPE_INPUT ? whole->inputs[value.index]
                                    : &self->parts[value.part]->outputs[value.index];
}

static TF_Code place_part(const graph_node *whole, const graph_node *part, placement *out,
                          TF_Status *status) {
  device *home = whole->where.device;
  return placer_choose(part->signature->entry, &part->signature->attrs, &device_name_any,
                       &(placer_options){&home, 1, .soft = false}, out, status);
}

static TF_Code add_part(decomposer *self, const graph_node *whole, const recipe_part *part,
                        graph_node **out) {
  graph *into = &self->compiler->graph;
  TF_Status *status = self->compiler->status;
  STATUS_RETURN_IF_ERROR(graph_new_op(into, part->op, &part->attrs, out, status));
  graph_node *node = *out;
  node->name = whole->name;
  node->scope = whole->scope;
  node->position = whole->position;
  STATUS_RETURN_IF_ERROR(graph_make_edges(into, node, (size_t)part->input_count, 0, status));
  for (int i = 0; i < part->input_count; i++)
    node->inputs[i] = value_of(self, whole, part->inputs[i]);
  STATUS_RETURN_IF_ERROR(
      graph_add_controls(into, node, graph_controls(whole), whole->control_count, status));
  STATUS_RETURN_IF_ERROR(compiler_append(self->compiler, node));
  STATUS_RETURN_IF_ERROR(node_list_add(&self->sorted, node, status));
  if (graph_has_trait(node, OP_IS_CONSTANT)) {
    STATUS_RETURN_IF_ERROR(graph_decode_constant(node, status));
    compiler_remove(node);
  } else {
    placement where;
    STATUS_RETURN_IF_ERROR(place_part(whole, node, &where, status));
    graph_place_node(node, where);
  }
  /* Shapes that do not fit are the part's kernel's to report. */
  return graph_infer_node(into, node, SHAPES_IF_CERTAIN, NULL) == TF_RESOURCE_EXHAUSTED
             ? status_no_memory(status)
             : TF_OK;
}

/* What waited for the node waits, through it, for the makers of its outputs. */
static TF_Code expand(decomposer *self, graph_node *whole, const recipe *parts) {
  self->parts = (graph_node **)arena_alloc(
      &self->compiler->graph.memory,
      (size_t)(parts->part_count + parts->output_count) * sizeof(void *));
  if (!self->parts) return status_no_memory(self->compiler->status);
  graph_node **makers = self->parts + parts->part_count;
  for (int i = 0; i < parts->part_count; i++)
    STATUS_RETURN_IF_ERROR(add_part(self, whole, parts->parts[i], &self->parts[i]));
  for (int i = 0; i < parts->output_count; i++) {
    graph_value *stand_in = value_of(self, whole, parts->outputs[i]);
    compiler_redirect(&whole->outputs[i], stand_in, self->stand_ins);
    makers[i] = stand_in->node;
  }
  compiler_remove(whole);
  return graph_add_controls(&self->compiler->graph, whole, makers,
                            whole->is_awaited ? (size_t)parts->output_count : 0,
                            self->compiler->status);
}

static bool is_decomposed(const compiler *self UNUSED, const graph_node *node) {
  const kernel_def *kernel = node->where.kernel;
  if (!kernel || !kernel->code.decompose) return false;
  return compiler_may_replace(node) || (kernel->origin && !node->is_removed && !node->has_site);
}

/* A graph would run parts with state in any order, and drop those whose outputs nothing reads. The
 * decomposition's own kernel runs them all, in turn. */
static bool has_state(const graph_node *whole, const recipe *parts) {
  bool found = graph_is_stateful(whole);
  for (int i = 0; !found && i < parts->part_count; i++) {
    const op_entry *entry = registry_find(whole->signature->entry->registry, parts->parts[i]->op);
    const op_def *def = entry ? op_entry_def(entry) : NULL;
    found = !def || def->flags & OP_STATEFUL || def->traits & OP_TOUCHES_FILES;
    for (int k = 0; !found && k < def->attr_count; k++) found = def->attrs[k].kind == ATTR_FUNC;
  }
  return found;
}

/* The matcher has made sure of this for a kernel's own parts. A build or a target can lack ops. */
static bool has_builtin_kernels(graph *in, const graph_node *whole, const recipe *parts) {
  for (int i = 0; i < parts->part_count; i++) {
    graph_node *part;
    if (graph_new_op(in, parts->parts[i]->op, &parts->parts[i]->attrs, &part, NULL) != TF_OK)
      return false;
    if (graph_has_trait(part, OP_IS_CONSTANT)) continue;
    if (place_part(whole, part, &part->where, NULL) != TF_OK || !graph_is_builtin(part))
      return false;
  }
  return parts->part_count > 0;
}

static TF_Code decompose_by_code(decomposer *self, graph_node *node) {
  const graph_signature *signature = node->signature;
  recipe parts;
  TF_Code code = recipe_write(&parts, self->code, signature->entry->registry, signature->def,
                              &signature->attrs, self->compiler->status);
  if (code == TF_OK && has_builtin_kernels(&self->compiler->graph, node, &parts))
    code = expand(self, node, &parts);
  recipe_destroy(&parts);
  return code;
}

static TF_Code decompose(decomposer *self, graph_node *node) {
  if (self->code) return decompose_by_code(self, node);
  TF_Status *status = self->compiler->status;
  shape *shapes = arena_alloc(&self->compiler->graph.memory, node->input_count * sizeof *shapes);
  if (!shapes) return status_no_memory(status);
  for (uint32_t i = 0; i < node->input_count; i++) shapes[i] = node->inputs[i]->shape;
  const graph_signature *signature = node->signature;
  const kernel_def *kernel = node->where.kernel;
  recipe parts;
  TF_Code code = recipe_of_kernel(&parts, kernel, signature->entry, &signature->attrs, shapes,
                                  (int)node->input_count, status);
  if (code == TF_OK && parts.part_count && !(kernel->origin && has_state(node, &parts)))
    code = expand(self, node, &parts);
  if (code != TF_OK) program_name_node(status, node->name, graph_function_name(node));
  recipe_destroy(&parts);
  return code;
}

TF_Code compiler_decompose(compiler *self, node_test is_wanted, const kernel_code *by) {
  const node_list *nodes = &self->graph.nodes;
  size_t count = nodes->count, first = 0;
  while (first < count && !is_wanted(self, nodes->items[first])) first++;
  if (first == count) return TF_OK;
  decomposer pass = {self, by, .stand_ins = mem_zeroed(self->graph.value_count, sizeof(void *))};
  TF_Code code = pass.stand_ins ? TF_OK : status_no_memory(self->status);
  for (size_t id = 0; id < count && code == TF_OK; id++) {
    graph_node *node = nodes->items[id];
    compiler_take_stand_ins(node, pass.stand_ins);
    if (is_wanted(self, node)) code = decompose(&pass, node);
    if (code == TF_OK) code = node_list_add(&pass.sorted, node, self->status);
  }
  if (code == TF_OK)
    compiler_reorder(self, pass.sorted);
  else
    mem_free((void *)pass.sorted.items);
  mem_free((void *)pass.stand_ins);
  return code;
}

TF_Code pass_decompose(compiler *self) { return compiler_decompose(self, is_decomposed, NULL); }
