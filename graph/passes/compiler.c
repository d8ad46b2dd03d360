#include "graph/passes/compiler.h"

#include "graph/passes/passes.h"
#include "graph/v1/reference_call.h"

static TF_Code init(compiler *self, opyard_registry *registry, const plan_settings *settings,
                    TF_Status *status) {
  *self =
      (compiler){.out = mem_zeroed(1, sizeof *self->out), .settings = settings, .status = status};
  graph_init(&self->graph, registry);
  self->rewritten = self->graph.outermost;
  return self->out ? TF_OK : status_no_memory(status);
}

TF_Code compiler_init(compiler *self, linker *owner, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(init(self, owner->context->registry, &owner->context->settings, status));
  self->graph.library.fallback = linker_functions(owner);
  self->out->linker = owner;
  return TF_OK;
}

TF_Code compiler_init_for_report(compiler *self, const graph *source, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(init(self, source->registry, NULL, status));
  self->source = source;
  return TF_OK;
}

void compiler_destroy(compiler *self) {
  pass_freeze_forget(self);
  program_delete(self->out);
  graph_destroy(&self->graph);
}

/* Building */

TF_Code compiler_add_parameter(compiler *self, TF_DataType dtype, device *home, graph_value **out) {
  STATUS_RETURN_IF_ERROR(
      graph_add_argument(&self->graph, NULL, dtype, &self->graph.outermost, out, self->status));
  (*out)->device = home;
  self->out->parameter_count++;
  return TF_OK;
}

bool graph_writes_resources(const graph_node *node) {
  if (node->signature->role != GRAPH_OP || graph_runs_function(node) || node->signature->v1 ||
      graph_has_trait(node, OP_CHANGES_NO_STATE | OP_FORWARDS_INPUTS))
    return false;
  for (uint32_t i = 0; i < node->input_count; i++)
    if (node->inputs[i]->dtype == TF_RESOURCE) return true;
  return false;
}

TF_Code compiler_append(compiler *self, graph_node *node) {
  STATUS_RETURN_IF_ERROR(graph_append(&self->graph, node, self->status));
  for (uint32_t i = 0; i < node->input_count; i++) node->inputs[i]->readers++;
  for (uint32_t i = 0; i < node->control_count; i++) graph_controls(node)[i]->is_awaited = true;
  node->has_effects |= graph_is_stateful(node);
  self->out->writes_resources |= graph_writes_resources(node);
  return TF_OK;
}

TF_Code compiler_add_results(compiler *self, graph_value *const *values, size_t count) {
  program *out = self->out;
  out->result_count = (uint32_t)count;
  if (!(out->result_args = arena_zeroed(&out->memory, count, sizeof *out->result_args)))
    return status_no_memory(self->status);
  STATUS_RETURN_IF_ERROR(graph_new_node(&self->graph, NULL, &graph_barrier_signature,
                                        &self->graph.outermost, &self->results, self->status));
  STATUS_RETURN_IF_ERROR(graph_make_edges(&self->graph, self->results, count, 0, self->status));
  for (size_t i = 0; i < count; i++) {
    self->results->inputs[i] = values[i];
    out->result_args[i].dtype = graph_base_type(values[i]->dtype);
  }
  self->results->has_effects = true;
  return compiler_append(self, self->results);
}

static TF_Code name_functions(const graph_signature *signature, call_site *site,
                              TF_Status *status) {
  const control_op *op = signature->control;
  if (op == &control_direct_call)
    return attr_make_func(site->functions, signature->op, strlen(signature->op), &signature->attrs,
                          status);
  attr_value named;
  for (uint32_t i = 0; i < site->function_count; i++) {
    if (i == 0 || !site->is_case)
      STATUS_RETURN_IF_ERROR(attr_set_get(&signature->attrs, op->functions[i], ATTR_FUNC,
                                          site->is_case, &named, status));
    site->functions[i] = attr_retain(site->is_case ? attr_items(named)[i] : named);
  }
  return TF_OK;
}

/* A site that passes the node's inputs from `first` on. */
static TF_Code add_site(compiler *self, graph_node *node, control_kind kind, uint32_t first,
                        size_t function_count, const device_name *request) {
  arena *memory = &self->out->memory;
  uint32_t count = node->input_count - first, outputs = (uint32_t)graph_output_count(node);
  call_site *site = arena_alloc(memory, sizeof *site);
  argument_home *homes = arena_alloc(memory, count * sizeof *homes);
  TF_DataType *dtypes = arena_alloc(memory, (count + outputs) * sizeof *dtypes);
  attr_value *functions = arena_zeroed(memory, function_count, sizeof *functions);
  void *programs = arena_zeroed(memory, function_count, sizeof *site->programs);
  if (memory->failed) return status_no_memory(self->status);
  device_name_retain(request);
  *site = (call_site){
      .kind = kind,
      .function_count = (uint32_t)function_count,
      .functions = functions,
      .programs = programs,
      .terms = {.request = request, .homes = homes, .count = count, .config = self->config},
      .dtypes = dtypes,
      .next = self->out->sites};
  self->out->sites = node->site = site;
  node->has_site = true;
  for (uint32_t i = 0; i < count; i++) {
    const graph_value *passed = node->inputs[first + i];
    homes[i] = (argument_home){passed->dtype == TF_RESOURCE ? passed->device : NULL, 0};
    dtypes[i] = passed->dtype;
  }
  for (uint32_t i = 0; i < outputs; i++) dtypes[count + i] = node->outputs[i].dtype;
  return TF_OK;
}

TF_Code compiler_add_site(compiler *self, graph_node *node, const device_name *request) {
  const graph_signature *signature = node->signature;
  const control_op *op = signature->control;
  bool is_case = op->kind == CONTROL_BRANCH && !op->functions[1];
  size_t count = is_case && signature->function_count ? signature->function_count
                 : op->functions[1]                   ? 2
                                                      : 1;
  STATUS_RETURN_IF_ERROR(add_site(self, node, op->kind, control_own_inputs(op), count, request));
  node->site->is_case = is_case;
  return name_functions(signature, node->site, self->status);
}

TF_Code compiler_add_part(compiler *self, graph_node *node, control_kind kind) {
  STATUS_RETURN_IF_ERROR(add_site(self, node, kind, 0, 1, &device_name_any));
  node->site->is_part = true;
  return TF_OK;
}

/* Plans */

TF_Code compiler_keep_plan(compiler *self, cached_plan *made) {
  program *out = self->out;
  cached_plan **plans =
      made ? mem_grow((void *)out->plans, out->plan_count, &out->plan_capacity, sizeof(void *))
           : NULL;
  if (!plans) {
    cached_plan_release(made);
    return status_no_memory(self->status);
  }
  (out->plans = plans)[out->plan_count++] = made;
  return TF_OK;
}

static TF_Code add_name(attr_set *attrs, const char *attr, const char *name, TF_Status *status) {
  attr_value value;
  interned key = intern(attr);
  if (!key) return status_no_memory(status);
  STATUS_RETURN_IF_ERROR(attr_make_bytes(&value, ATTR_STRING, name, strlen(name), status));
  return attr_set_add(attrs, key, value, status);
}

/* Sets apart the copies of a node whose function was inlined more than once. */
static TF_Code add_callers(attr_set *attrs, const graph_node *node, TF_Status *status) {
  text path = {0};
  for (const graph_scope *scope = node->scope; scope->caller && scope->body != scope;
       scope = scope->caller->scope) {
    const char *function = graph_function_name(scope->caller);
    text_format(&path, "%s@%s ", scope->caller->name, function ? function : "");
  }
  TF_Code code = path.failed   ? status_no_memory(status)
                 : path.length ? add_name(attrs, "_callers", path.data, status)
                               : TF_OK;
  text_destroy(&path);
  return code;
}

static TF_Code add_serial(attr_set *attrs, TF_Status *status) {
  static _Atomic int64_t last;
  return attr_set_add_named(attrs, "_instance", attr_int(++last), status);
}

/* As in TensorFlow, a node has a kernel of its own. Nodes share one where no one could tell. */
static bool can_share_kernel(const graph_node *node) {
  const kernel_def *kernel = node->where.kernel;
  return !kernel->origin && (!graph_is_stateful(node) || kernel->code.is_disposable);
}

TF_Code compiler_plan(compiler *self, graph_node *node) {
  if (node->plan) return TF_OK;
  const graph_signature *signature = node->signature;
  struct remembered_plan *known =
      &self->remembered_plans[hash_mix(0, (uintptr_t)signature) % COMPILER_REMEMBERED_PLANS];
  if (known->signature == signature && known->plan->device == node->where.device) {
    node->plan = known->plan;
    return TF_OK;
  }
  TF_Code code;
  TF_Status *status = self->status;
  TFE_Context *context = self->out->linker->context;
  bool shares = can_share_kernel(node);
  const char *function = graph_function_name(node);
  cached_plan *cached;
  attr_set attrs;
  attr_set_init(&attrs);
  if (!shares) STATUS_TRY(add_name(&attrs, PLAN_NODE_ATTR, node->name, status));
  if (!shares && function) STATUS_TRY(add_name(&attrs, PLAN_FUNCTION_ATTR, function, status));
  if (!shares && graph_is_stateful(node)) STATUS_TRY(add_callers(&attrs, node, status));
  if (!shares && node->scope == &self->rewritten) STATUS_TRY(add_serial(&attrs, status));
  STATUS_TRY(graph_node_attrs(node, &attrs, status));
  STATUS_TRY(plan_cache_get(&context->plans, signature->entry, &attrs, node->where,
                            &context->settings, &cached, status));
  STATUS_TRY(compiler_keep_plan(self, cached));
  node->plan = &cached->plan;
  if (signature->has_references) STATUS_TRY(v1_plan_reference_call(self, node));
  if (shares && !signature->is_abridged) *known = (struct remembered_plan){signature, node->plan};
done:
  if (code != TF_OK) program_name_node(status, node->name, function);
  attr_set_destroy(&attrs);
  return code;
}

/* Rewriting */

/* Counts one reader less, and lets a constant go after its last. */
static void unread(graph_value *value) {
  value->readers -= 1;
  if (value->readers || !value->node->is_removed) return;
  TF_DeleteTensor(value->constant);
  value->constant = NULL;
}

void compiler_remove(graph_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++) unread(node->inputs[i]);
  node->inputs += node->input_count; /* which leaves the control inputs */
  node->input_count = 0;
  node->where = (placement){0};
  node->is_removed = true;
  node->may_block = false;
}

void compiler_redirect(graph_value *value, graph_value *stand_in, graph_value **stand_ins) {
  stand_ins[graph_value_id(value)] = stand_in;
  stand_in->readers += value->readers;
  value->readers = 0;
  stand_in->node->is_awaited |= value->node->is_awaited;
}

void compiler_take_stand_ins(graph_node *node, graph_value *const *stand_ins) {
  for (uint32_t i = 0; i < node->input_count; i++) {
    graph_value *stand_in = stand_ins[graph_value_id(node->inputs[i])];
    if (stand_in) node->inputs[i] = stand_in;
  }
}

void compiler_set_input(graph_node *node, uint32_t index, graph_value *value) {
  value->readers++;
  unread(node->inputs[index]);
  node->inputs[index] = value;
}

TF_Code compiler_set_inputs(compiler *self, graph_node *node, graph_value *const *inputs,
                            uint32_t count) {
  graph_value **earlier = node->inputs;
  uint32_t earlier_count = node->input_count;
  STATUS_RETURN_IF_ERROR(graph_make_edges(&self->graph, node, count, 0, self->status));
  for (uint32_t i = 0; i < count; i++) (node->inputs[i] = inputs[i])->readers++;
  for (uint32_t i = 0; i < earlier_count; i++) unread(earlier[i]);
  return TF_OK;
}

void compiler_reorder(compiler *self, node_list sorted) {
  mem_free((void *)self->graph.nodes.items);
  self->graph.nodes = sorted;
  for (uint32_t i = 0; i < sorted.count; i++) sorted.items[i]->id = i;
}
