/* Plans of a function, and of an op with constants. Each is compiled as a graph of one node, whose
 * inputs are fed. */
#include "attrs/inference.h"
#include "graph/exec/compile.h"
#include "graph/import/inline.h"
#include "graph/plan/program_plan.h"
#include "runtime/eager/callee.h"
#include "runtime/resource/variable.h"

typedef struct request {
  TFE_Context *context;
  const TF_AttrBuilder *builder;
  const char *device_name;
  const TF_ShapeAndTypeList *inputs;
  const TF_Tensor *const *constants; /* may be NULL */
  unsigned flags;
  TF_Status *status;
} request;

typedef struct one_node {
  const request *asked;
  attr_set attrs;
  TF_ShapeAndTypeList *inputs; /* with every dtype */
  linker *linker;
  graph graph;
  graph_node *node;
} one_node;

/* The list of inputs in which a constant's item describes that. It borrows, and is in `memory`. */
static const TF_ShapeAndTypeList *describe_constants(const request *asked, arena *memory) {
  const TF_ShapeAndTypeList *given = asked->inputs;
  if (!asked->constants || given->num_items <= 0 || !given->items) return given;
  TF_ShapeAndTypeList *list = arena_alloc(memory, sizeof *list);
  TF_ShapeAndType *items = arena_alloc(memory, (size_t)given->num_items * sizeof *items);
  if (memory->failed) return NULL;
  for (int i = 0; i < given->num_items; i++) {
    const TF_Tensor *value = asked->constants[i];
    items[i] = value ? (TF_ShapeAndType){value->rank, (int64_t *)tensor_dims(value), value->dtype}
                     : given->items[i];
  }
  *list = (TF_ShapeAndTypeList){given->num_items, items};
  return list;
}

static TF_Code infer_attrs(one_node *self) {
  const request *asked = self->asked;
  TF_Status *status = asked->status;
  const TF_ShapeAndTypeList *given = describe_constants(asked, &self->graph.memory);
  if (self->graph.memory.failed) return status_no_memory(status);
  callee *function;
  const op_entry *entry =
      callee_or_op(asked->context, builder_op_name(asked->builder), &function, status);
  if (!entry) return status->code;
  const op_def *def = op_entry_def(entry);
  TF_Code code = inference_attrs(def, asked->builder, given, &self->attrs, status);
  if (code == TF_OK) code = inference_inputs(def, &self->attrs, given, &self->inputs, status);
  callee_release(function);
  return code;
}

static TF_Code add_node(one_node *self) {
  const request *asked = self->asked;
  TF_Status *status = asked->status;
  graph *into = &self->graph;
  STATUS_RETURN_IF_ERROR(
      graph_new_op(into, builder_op_name(asked->builder), &self->attrs, &self->node, status));
  graph_node *node = self->node;
  const builder_node *parts = asked->builder->node;
  node->name = parts && parts->name ? parts->name : node->signature->op;
  STATUS_RETURN_IF_ERROR(device_name_parse(
      &into->requests, asked->device_name || !parts ? asked->device_name : parts->device,
      &node->request, status));
  STATUS_RETURN_IF_ERROR(graph_make_edges(into, node, (size_t)self->inputs->num_items, 0, status));
  for (uint32_t i = 0; i < node->input_count; i++) {
    STATUS_RETURN_IF_ERROR(graph_add_argument(into, "input", self->inputs->items[i].dtype,
                                              &into->outermost, &node->inputs[i], status));
    const variable *known =
        asked->constants && asked->constants[i] ? variable_behind(asked->constants[i]) : NULL;
    if (known) node->inputs[i]->node->request = &(node->inputs[i]->device = known->device)->name;
  }
  STATUS_RETURN_IF_ERROR(graph_check_node(into, node, status));
  return graph_append_inlined(into, &(node_list){&self->node, 1, 1}, INLINE_WITH_BODIES, status);
}

/* The caller may write to a tensor afterwards. An object is shared, as in any copy of its handle.
 */
static TF_Code copy_constant(const TF_Tensor *given, TF_Tensor *out, TF_Status *status) {
  return given->storage->device ? device_transfer(NULL, out, given, status)
                                : device_duplicate(out, given, status);
}

static TF_Code compile(one_node *self, program **out) {
  const request *asked = self->asked;
  graph_node *node = self->node;
  size_t inputs = node->input_count, outputs = (size_t)graph_output_count(node);
  arena *memory = &self->graph.memory;
  graph_value **fetches = arena_alloc(memory, outputs * sizeof(void *));
  shape *shapes = arena_alloc(memory, inputs * sizeof *shapes);
  TF_Tensor *constants = arena_zeroed(memory, inputs, sizeof *constants);
  if (memory->failed) return status_no_memory(asked->status);
  for (size_t i = 0; i < outputs; i++) fetches[i] = &node->outputs[i];
  TF_Code code = TF_OK;
  for (size_t i = 0; i < inputs && code == TF_OK; i++) {
    shapes[i] = (shape){self->inputs->items[i].num_dims, self->inputs->items[i].dims};
    if (asked->constants && asked->constants[i])
      code = copy_constant(asked->constants[i], &constants[i], asked->status);
  }
  graph_ends ends = {node->inputs, fetches, &self->node, inputs, outputs, outputs == 0};
  if (code == TF_OK)
    code = compile_run(self->linker, &self->graph, &ends, &(run_terms){shapes, constants}, out,
                       asked->status);
  for (size_t i = 0; i < inputs; i++) tensor_clear(&constants[i]);
  return code;
}

static void release_linker(void *owner) { linker_release(owner); }

static opyard_plan *make_plan(one_node *self) {
  const request *asked = self->asked;
  graph_flow flow = {0};
  program *code = NULL;
  self->linker->is_for_plan = self->graph.ignores_noinline = true;
  self->graph.library.fallback = linker_functions(self->linker);
  if (infer_attrs(self) == TF_OK && add_node(self) == TF_OK &&
      place_for_linker(self->linker, &self->graph, &flow, asked->status) == TF_OK)
    compile(self, &code);
  flow_destroy(&flow);
  if (!code) return NULL;
  const graph_node *node = self->node;
  bool names_device = !graph_runs_function(node) || !device_name_is_open(node->request);
  refcount_retain(&self->linker->refs);
  return program_plan_new(
      &(program_plan_parts){code, node->signature->op, names_device ? node->where.device : NULL,
                            node->where.kernel, asked->flags, self->linker, release_linker},
      asked->status);
}

static opyard_plan *new_plan(request asked, TF_Status *status) {
  TF_Status outcome = {0};
  opyard_registry *registry = asked.context->registry;
  asked.status = &outcome;
  one_node self = {&asked, .linker = linker_new(asked.context, &outcome)};
  attr_set_init(&self.attrs);
  graph_init(&self.graph, registry);
  int pin = registry_pin(registry);
  opyard_plan *made = self.linker ? make_plan(&self) : NULL;
  graph_destroy(&self.graph);
  registry_unpin(registry, pin);
  linker_release(self.linker);
  TF_DeleteShapeAndTypeList(self.inputs);
  attr_set_destroy(&self.attrs);
  if (made) status_clear(&outcome);
  status_clear(status);
  status_finish(&outcome, status);
  return made;
}

opyard_plan *program_plan_of_call(TFE_Context *context, const TF_AttrBuilder *node,
                                  const char *device_name, const TF_ShapeAndTypeList *inputs,
                                  unsigned flags, TF_Status *status) {
  return new_plan((request){context, node, device_name, inputs, .flags = flags}, status);
}

opyard_plan *opyard_plan_new_with_constants(TFE_Context *ctx, TF_AttrBuilder *node,
                                            const char *device_name,
                                            const TF_ShapeAndTypeList *inputs,
                                            const TF_Tensor *const *constants, unsigned flags,
                                            TF_Status *status) {
  if (!constants) return opyard_plan_new(ctx, node, device_name, inputs, flags, status);
  if (!status_require(ctx && node && inputs, "the context, the node or the list of inputs",
                      status) ||
      builder_check_error(node, status) != TF_OK ||
      held_plan_check_flags(flags, OPYARD_PLAN_KEEP_FLOAT_MODE, status) != TF_OK)
    return NULL;
  return new_plan((request){ctx, node, device_name, inputs, constants, .flags = flags}, status);
}
