#include "graph/exec/compile.h"

#include "core/log.h"
#include "graph/constant.h"
#include "graph/exec/slice.h"
#include "graph/import/inline.h"
#include "graph/passes/passes.h"
#include "graph/place/judge.h"
#include "graph/v1/raise.h"
#include "graph/v1/structure.h"
#include "runtime/plan/jit.h"

/* Placing */

/* As for an eager op, a private registry may compile a kernel that is missing. */
static TF_Code offer_misses(const graph *of, TFE_Context *context, TF_Status *status) {
  TF_Code code = TF_OK;
  for (size_t id = 0; of->registry->layer && id < of->nodes.count && code == TF_OK; id++) {
    const graph_node *node = of->nodes.items[id];
    if (!node->signature->entry) continue;
    attr_set attrs;
    attr_set_init(&attrs);
    code = graph_node_attrs(node, &attrs, status);
    if (code == TF_OK)
      code = jit_offer_miss(context, node->signature->entry, &attrs, node->request, status);
    attr_set_destroy(&attrs);
  }
  return code;
}

static void log_placement(const graph *of) {
  for (size_t id = 0; id < of->nodes.count; id++) {
    const graph_node *node = of->nodes.items[id];
    if (node->where.device && node->scope->body == &of->outermost)
      log_line(OPYARD_LOG_INFO, "node %s runs on %s", QUOTED(node->name),
               node->where.device->name.canonical);
  }
}

TF_Code place_for_linker(linker *owner, graph *of, graph_flow *out_flow, TF_Status *status) {
  placer_options machine = linker_machine(owner);
  STATUS_RETURN_IF_ERROR(flow_init(out_flow, of, status));
  STATUS_RETURN_IF_ERROR(offer_misses(of, owner->context, status));
  STATUS_RETURN_IF_ERROR(graph_place(of, out_flow, &machine, status));
  if (owner->context->detours & DETOUR_LOG) log_placement(of);
  return TF_OK;
}

/* A program in the making */

typedef struct compilation {
  graph_needs needs;
  compiler compiler;
  slice slice;
} compilation;

static TF_Code require_structure(const graph *of, const graph_needs *needs, const graph_ends *ends,
                                 TF_Status *status) {
  const graph_node *culprit;
  TF_Code code = v1_check_structure(of, needs, ends, &culprit, status);
  if (culprit) program_name_node(status, culprit->name, graph_function_name(culprit));
  return code;
}

/* Leaves the slice ready for its parameters. End it whatever the outcome. */
static TF_Code begin(compilation *self, linker *owner, const graph *placed, const graph_ends *ends,
                     TF_Status *status) {
  self->needs = (graph_needs){0};
  self->slice = (slice){0};
  placer_options machine = linker_machine(owner);
  STATUS_RETURN_IF_ERROR(compiler_init(&self->compiler, owner, status));
  self->compiler.source = placed;
  self->compiler.ends = ends;
  STATUS_RETURN_IF_ERROR(graph_find_needs(placed, ends, &self->needs, status));
  STATUS_RETURN_IF_ERROR(graph_require_runnable(placed, &machine, &self->needs,
                                                owner->context->places_pruned_graph, status));
  STATUS_RETURN_IF_ERROR(require_structure(placed, &self->needs, ends, status));
  return slice_init(&self->slice, &self->compiler, placed, &self->needs);
}

static TF_Code finish(compilation *self, program **out) {
  return (self->compiler.graph.has_v1_flow ? v1_raise : compiler_finish)(&self->compiler, out);
}

static void end(compilation *self) {
  slice_destroy(&self->slice);
  compiler_destroy(&self->compiler);
  graph_needs_destroy(&self->needs);
}

static graph_value *last_parameter(const compiler *of) {
  return of->graph.nodes.items[of->out->parameter_count - 1]->outputs;
}

static TF_Code fix_last_parameter(compiler *of, const TF_Tensor *constant) {
  STATUS_RETURN_IF_ERROR(graph_set_constant(last_parameter(of), constant, of->status));
  compiler_remove(last_parameter(of)->node);
  return TF_OK;
}

/* Sessions and plans */

TF_Code compile_run(linker *owner, const graph *placed, const graph_ends *ends,
                    const run_terms *terms, program **out, TF_Status *status) {
  compilation self;
  TF_Code code;
  STATUS_TRY(begin(&self, owner, placed, ends, status));
  self.compiler.config = rewriter_config_of(&owner->context->settings.config);
  self.compiler.is_laid_out = owner->is_for_plan;
  if (graph_find_bad_feed(&self.needs, ends, status)) STATUS_TRY(TF_INVALID_ARGUMENT);
  for (size_t i = 0; i < ends->feed_count; i++) {
    const graph_value *fed = ends->feeds[i];
    STATUS_TRY(slice_add_parameter(&self.slice, fed, &(argument_home){fed->device, 0}));
    last_parameter(&self.compiler)->shape = terms->shapes[i];
    if (terms->constants && terms->constants[i].storage)
      STATUS_TRY(fix_last_parameter(&self.compiler, &terms->constants[i]));
  }
  STATUS_TRY(slice_add_nodes(&self.slice, ends));
  code = finish(&self, out);
done:
  end(&self);
  return code;
}

/* Functions */

/* A function's nodes go to devices that follow from where its arguments are. */
static TF_Code pin_arguments(graph *body, const call_terms *terms, TF_Status *status) {
  uint32_t declared = (uint32_t)body->outermost.instance->signature.inputs.count, given = 0;
  body->outermost.request = terms->request;
  for (const argument_home *home = terms->homes; home < terms->homes + terms->count;
       home += home->parts ? home->parts : 1, given++) {
    if (given >= declared) continue;
    graph_value *argument = body->outermost.arguments[given];
    argument->device = home->device;
    argument->node->is_packed = home->parts > 0;
    if (home->device && !home->parts) argument->node->request = &home->device->name;
  }
  if (given == declared) return TF_OK;
  return status_invalid(status, "it takes %u arguments, but was given %u", declared, given);
}

/* Whether a loop's body returns an argument as it got it. */
static bool returns_unchanged(const graph_scope *body, uint32_t index) {
  if (index >= (uint32_t)body->instance->signature.outputs.count) return false;
  const graph_value *value = body->results[index];
  for (;;) {
    const graph_node *node = value->node;
    if (graph_inlined(node))
      value = graph_inlined(node)->results[graph_value_index(value)];
    else if (graph_has_trait(node, OP_FORWARDS_INPUTS) && !graph_defect_of(node))
      value = node->inputs[graph_value_index(value)];
    else
      return value == body->arguments[index];
  }
}

static TF_Code add_arguments(compilation *self, const graph_scope *body, const call_terms *terms) {
  const argument_home *homes = terms->homes;
  for (uint32_t i = 0; i < (uint32_t)body->instance->signature.inputs.count; i++) {
    STATUS_RETURN_IF_ERROR(slice_add_parameter(&self->slice, body->arguments[i], homes));
    homes += homes->parts ? homes->parts : 1;
    graph_value *parameter = last_parameter(&self->compiler);
    const TF_Tensor *constant = terms->constants ? &terms->constants[i] : NULL;
    if (!constant || !constant->storage || constant->dtype != parameter->dtype ||
        (terms->is_loop_body && !returns_unchanged(body, i)))
      continue;
    STATUS_RETURN_IF_ERROR(fix_last_parameter(&self->compiler, constant));
  }
  return TF_OK;
}

static void describe_results(compilation *self, const graph_scope *body, const graph_flow *flow) {
  const graph_node *results = self->compiler.results;
  for (uint32_t i = 0; i < results->input_count; i++) {
    const graph_value *origin = flow_origin(flow, body->results[i]), *value = results->inputs[i];
    bool is_bound =
        value->dtype == TF_RESOURCE || self->slice.values[graph_value_id(body->results[i])].packed;
    plan_arg *arg = &self->compiler.out->result_args[i];
    arg->device = is_bound && value->device ? value->device : origin->device;
    if (is_bound || !device_name_is_open(origin->node->request)) arg->home = arg->device;
    arg->on_host = origin->is_on_host;
  }
}

static TF_Code compile_body(linker *owner, const graph *placed, const graph_flow *flow,
                            const call_terms *terms, program **out, TF_Status *status) {
  const graph_scope *body = &placed->outermost;
  const char *name = body->instance->signature.op;
  graph_ends ends = graph_ends_of_scope(body);
  compilation self;
  TF_Code code;
  STATUS_TRY(begin(&self, owner, placed, &ends, status));
  self.compiler.callees_may_block = terms->may_block;
  self.compiler.config = terms->config;
  program *made = self.compiler.out;
  if (!(made->function = arena_string(&made->memory, name, strlen(name))))
    STATUS_TRY(status_no_memory(status));
  STATUS_TRY(add_arguments(&self, body, terms));
  STATUS_TRY(slice_add_nodes(&self.slice, &ends));
  describe_results(&self, body, flow);
  code = finish(&self, out);
done:
  end(&self);
  return code;
}

TF_Code compile_function(linker *owner, attr_value function, const call_terms *terms, program **out,
                         TF_Status *status) {
  opyard_registry *registry = owner->context->registry;
  int pin = registry_pin(registry);
  graph body;
  graph_flow flow = {0};
  graph_init(&body, registry);
  body.library.fallback = linker_functions(owner);
  TF_Code code;
  STATUS_TRY(graph_import_function(
      &body, function, terms->is_checked ? INLINE_WITHOUT_BODIES : INLINE_WITH_BODIES, status));
  code = pin_arguments(&body, terms, status);
  if (code == TF_OK) code = place_for_linker(owner, &body, &flow, status);
  if (code == TF_OK) code = compile_body(owner, &body, &flow, terms, out, status);
  if (code != TF_OK) status_prefix(status, "function %s: ", QUOTED(attr_bytes(function)));
done:
  flow_destroy(&flow);
  graph_destroy(&body);
  registry_unpin(registry, pin);
  return code;
}

TF_Code check_function(attr_value function, function_source source, opyard_registry *registry,
                       const placer_options *machine, TF_Status *status) {
  graph body;
  graph_flow flow = {0};
  graph_needs needs = {0};
  graph_init(&body, registry);
  body.library.fallback = source;
  TF_Code code;
  STATUS_TRY(graph_import_function(&body, function, INLINE_WITH_BODIES, status));
  STATUS_TRY(flow_init(&flow, &body, status));
  STATUS_TRY(graph_place(&body, &flow, machine, status));
  graph_ends ends = graph_ends_of_scope(&body.outermost);
  STATUS_TRY(graph_find_needs(&body, &ends, &needs, status));
  STATUS_TRY(graph_require_runnable(&body, machine, &needs, false, status));
  code = require_structure(&body, &needs, &ends, status);
done:
  graph_needs_destroy(&needs);
  flow_destroy(&flow);
  graph_destroy(&body);
  return code;
}

/* Eager control ops */

static TF_Code add_control_op(compiler *self, const plan *op, device *const *homes) {
  graph *of = &self->graph;
  graph_node *node;
  STATUS_RETURN_IF_ERROR(graph_new_op(of, op->def->name, &op->attrs, &node, self->status));
  STATUS_RETURN_IF_ERROR(graph_make_edges(of, node, (size_t)op->input_count, 0, self->status));
  for (int i = 0; i < op->input_count; i++)
    STATUS_RETURN_IF_ERROR(
        compiler_add_parameter(self, op->inputs[i].dtype, homes[i], &node->inputs[i]));
  graph_place_node(node, (placement){op->device, op->kernel});
  node->has_effects = true;
  STATUS_RETURN_IF_ERROR(compiler_append(self, node));
  STATUS_RETURN_IF_ERROR(compiler_add_site(self, node, &op->device->name));
  if (node->site->kind == CONTROL_CALL)
    node->site->terms.config = rewriter_config_of(attr_set_lookup(&op->attrs, "config_proto"));
  graph_value **results = arena_alloc(&of->memory, (size_t)op->output_count * sizeof(void *));
  if (!results) return status_no_memory(self->status);
  for (int i = 0; i < op->output_count; i++) results[i] = &node->outputs[i];
  return compiler_add_results(self, results, (size_t)op->output_count);
}

TF_Code compile_control_op(linker *owner, const plan *op, device *const *homes, program **out,
                           TF_Status *status) {
  compiler self;
  TF_Code code = compiler_init(&self, owner, status);
  if (code == TF_OK) code = add_control_op(&self, op, homes);
  if (code == TF_OK) code = compiler_finish(&self, out);
  compiler_destroy(&self);
  return code;
}
