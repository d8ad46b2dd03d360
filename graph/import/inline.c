#include "graph/import/inline.h"

#include "graph/import/importer.h"

/* A function's first call is always inlined. Further calls are while their functions have no more
 * bytes than this many, plus this many times those of the first. */
enum { FREE_REPEATED_BYTES = 1 << 20, REPEATS_PER_BYTE = 4, BYTES_PER_CALL = 64 };

/* A scope whose nodes are being appended. Frames form a stack, so that nothing recurses. */
typedef struct frame {
  graph_scope *scope;
  node_list sorted;
  size_t next;
} frame;

typedef struct inliner {
  graph *graph;
  inline_depth depth;
  frame *frames;
  size_t frame_count, frame_capacity;
  size_t first_bytes, repeated_bytes;
  TF_Status *status;
} inliner;

/* Which functions a node names. What fails here, short of a limit, becomes the node's defect. */

static TF_Code check_side(const graph_signature *call, const graph_side *own, int first,
                          const graph_signature *function, const graph_side *declared,
                          const char *what, TF_Status *why) {
  if (own->count - first != declared->count)
    return status_invalid(why, "%s has %d %ss for function %s, which has %d", call->op,
                          own->count - first, what, QUOTED(function->op), declared->count);
  for (int i = 0; i < declared->count; i++) {
    TF_DataType used = graph_base_type(graph_side_slot(own, first + i).dtype);
    TF_DataType wanted = graph_base_type(graph_side_slot(declared, i).dtype);
    if (used != wanted)
      return status_invalid(why, "%s %d of function %s is %s, but %s has %s in its place", what, i,
                            QUOTED(function->op), dtype_name(wanted), call->op, dtype_name(used));
  }
  return TF_OK;
}

static TF_Code check_callee(const graph_signature *call, const char *attr,
                            const graph_signature *function, TF_Status *why) {
  const control_op *control = call->control;
  STATUS_RETURN_IF_ERROR(check_side(call, &call->inputs, (int)control_own_inputs(control), function,
                                    &function->inputs, "argument", why));
  if (control->kind != CONTROL_LOOP || strcmp(attr, control->functions[CONTROL_CONDITION]) != 0)
    return check_side(call, &call->outputs, 0, function, &function->outputs, "result", why);
  if (function->outputs.count == 1) return TF_OK;
  return status_invalid(why, "function %s has %d results, but must have 1", QUOTED(function->op),
                        function->outputs.count);
}

/* Gives NULL for a value that stands for no function. */
static TF_Code find_instance(graph *owner, const graph_signature *call, const char *attr,
                             attr_value named, graph_instance **out, TF_Status *why) {
  const char *name = attr_bytes(named);
  graph_function *function;
  *out = NULL;
  STATUS_RETURN_IF_ERROR(graph_find_function(owner, name, &function, why));
  /* An empty name stands for no function, and gradient ops name an op. */
  if (!function && !call->control && (!name[0] || registry_find(owner->registry, name)))
    return TF_OK;
  if (!function)
    return status_set(why, TF_NOT_FOUND, "there is no function named %s", QUOTED(name));
  STATUS_RETURN_IF_ERROR(graph_instantiate(owner, function, named.blob->func_attrs, out, why));
  return call->control ? check_callee(call, attr, &(*out)->signature, why) : TF_OK;
}

/* `out` has room for all. The one that gives a control op's outputs comes first. */
static TF_Code find_instances(graph *owner, const graph_signature *call, graph_instance **out,
                              uint32_t *out_count, TF_Status *why) {
  *out_count = 0;
  if (call->control == &control_direct_call) {
    graph_function *function;
    STATUS_RETURN_IF_ERROR(graph_find_function(owner, call->op, &function, why));
    /* It may have been removed since the node was added, and another put in its place. */
    if (!function)
      return status_set(why, TF_NOT_FOUND, "there is no function named %s", QUOTED(call->op));
    STATUS_RETURN_IF_ERROR(graph_instantiate(owner, function, &call->attrs, out, why));
    *out_count = 1;
    return check_callee(call, "", &(*out)->signature, why);
  }
  /* A placeholder in the place of one of two functions would let the other pass for it. */
  const control_op *op = call->control;
  attr_value unused;
  for (size_t i = 0; op && op->functions[1] && i < COUNT_OF(op->functions); i++)
    STATUS_RETURN_IF_ERROR(
        attr_set_get(&call->attrs, op->functions[i], ATTR_FUNC, false, &unused, why));
  for (int round = 0; round < 2; round++) {
    for (const attr_entry *entry = call->attrs.entries;
         entry < call->attrs.entries + call->attrs.count; entry++) {
      bool is_first = call->control && strcmp(entry->name, call->control->functions[0]) == 0;
      const attr_value *named;
      size_t count = is_first == (round == 0) ? graph_functions_in(call, entry, &named) : 0;
      for (size_t i = 0; i < count; i++) {
        STATUS_RETURN_IF_ERROR(
            find_instance(owner, call, entry->name, named[i], &out[*out_count], why));
        *out_count += out[*out_count] != NULL;
      }
    }
  }
  return TF_OK;
}

/* Frames */

static TF_Code push_frame(inliner *self, graph_scope *scope, node_list sorted) {
  frame *frames = mem_grow(self->frames, self->frame_count, &self->frame_capacity, sizeof *frames);
  if (!frames) return status_no_memory(self->status);
  self->frames = frames;
  frames[self->frame_count++] = (frame){scope, sorted, 0};
  if (scope->instance) scope->instance->key.function->is_being_inlined = true;
  return TF_OK;
}

static void pop_frame(inliner *self) {
  frame *top = &self->frames[--self->frame_count];
  if (!top->scope->instance) return; /* those nodes are the caller's */
  top->scope->instance->key.function->is_being_inlined = false;
  mem_free((void *)top->sorted.items);
}

/* Imports the function of a scope that has its arguments, and makes it the top frame. */
static TF_Code enter(inliner *self, graph_scope *scope) {
  importer nodes = {.graph = self->graph, .scope = scope};
  TF_Code code = importer_read(&nodes, scope->instance->key.function->wire, self->status);
  if (code == TF_OK) code = importer_add_all(&nodes, self->status);
  if (code == TF_OK) code = push_frame(self, scope, nodes.sorter.sorted);
  if (code == TF_OK)
    nodes.sorter.sorted = (node_list){0};
  else
    status_prefix(self->status, "function %s: ", QUOTED(scope->instance->signature.op));
  importer_destroy(&nodes);
  return code;
}

static TF_Code append(inliner *self, graph_node *node) {
  self->graph->has_v1_flow |= node->follows_v1_flow = node->signature->v1 != V1_NONE;
  for (uint32_t i = 0; self->graph->has_v1_flow && i < graph_edge_count(node); i++)
    node->follows_v1_flow |= graph_source(node, i)->follows_v1_flow;
  return graph_append(self->graph, node, self->status);
}

/* Calls */

static bool has_users_kernel(const op_entry *entry) {
  const kernel_def *kernel = NULL;
  for (size_t i = 0; entry && (kernel = op_entry_kernel(entry, i)) && !kernel->origin;) i++;
  return kernel != NULL;
}

static bool has_flag(const graph_function *function, const char *attr) {
  return wire_get_int(wire_lookup(function->wire, WIRE_FUNCTION_ATTR, attr), WIRE_ATTR_BOOL);
}

/* Counts the function against the allowance if it says yes. */
static bool decide_to_inline(inliner *self, const graph_node *call, graph_function *function) {
  const graph_signature *signature = call->signature;
  if (!signature->control || signature->control->kind != CONTROL_CALL ||
      function->is_being_inlined || has_users_kernel(signature->entry))
    return false;
  size_t bytes = BYTES_PER_CALL + wire_length(function->wire);
  if (function->was_inlined &&
      self->repeated_bytes + bytes > FREE_REPEATED_BYTES + REPEATS_PER_BYTE * self->first_bytes)
    return false;
  /* jit_compile sets both, and the first only to keep the function whole for XLA. */
  if (!self->graph->ignores_noinline && has_flag(function, "_noinline") &&
      !has_flag(function, "_XlaMustCompile"))
    return false;
  *(function->was_inlined ? &self->repeated_bytes : &self->first_bytes) += bytes;
  return function->was_inlined = true;
}

/* One node that waits for the call's control inputs, so that not each of the function's must. It
 * also reads those inputs that may be dead or in a frame, since all of the function then is. */
static TF_Code add_entry(inliner *self, const graph_node *call, graph_scope *scope) {
  scope->entry = call->scope->entry;
  uint32_t inputs = 0;
  for (uint32_t i = 0; self->graph->has_v1_flow && i < call->input_count; i++)
    inputs += call->inputs[i]->node->follows_v1_flow;
  if (inputs == 0 && (call->control_count == 0 ||
                      (call->control_count == 1 && graph_controls(call)[0] == scope->entry)))
    return TF_OK;
  graph_node *entry;
  STATUS_RETURN_IF_ERROR(graph_new_node(self->graph, call->name, &graph_barrier_signature,
                                        call->scope, &entry, self->status));
  STATUS_RETURN_IF_ERROR(graph_make_edges(self->graph, entry, inputs, 0, self->status));
  for (uint32_t i = call->input_count; inputs && i--;)
    if (call->inputs[i]->node->follows_v1_flow) entry->inputs[--inputs] = call->inputs[i];
  STATUS_RETURN_IF_ERROR(graph_add_controls(self->graph, entry, graph_controls(call),
                                            call->control_count, self->status));
  STATUS_RETURN_IF_ERROR(
      graph_add_controls(self->graph, entry, &scope->entry, scope->entry != NULL, self->status));
  return append(self, scope->entry = entry);
}

static TF_Code inline_call(inliner *self, graph_node *call, graph_instance *instance) {
  graph_scope *scope = graph_add_scope(self->graph, instance, call);
  if (!scope) return status_no_memory(self->status);
  scope->body = call->scope->body;
  scope->arguments = call->inputs;
  call->call->returning = call->call->callees[call->call->callee_count++] = scope;
  STATUS_RETURN_IF_ERROR(add_entry(self, call, scope));
  return enter(self, scope);
}

static bool returns_resource(const graph_node *node) {
  for (int i = 0; i < graph_output_count(node); i++)
    if (node->outputs[i].dtype == TF_RESOURCE) return true;
  return false;
}

/* Their nodes are imported last of all. */
static TF_Code add_bodies(inliner *self, graph_node *node, graph_instance **instances,
                          uint32_t count) {
  graph_call *call = node->call;
  if (self->depth == INLINE_WITHOUT_BODIES && !returns_resource(node)) return TF_OK;
  for (uint32_t i = 0; i < count; i++) {
    graph_instance *instance = instances[i];
    if (!instance->body && !(instance->body = graph_add_scope(self->graph, instance, node)))
      return status_no_memory(self->status);
    call->callees[call->callee_count++] = instance->body;
  }
  if (count && node->signature->control) call->returning = call->callees[0];
  return TF_OK;
}

/* Sets the node's `call`, and pushes a frame if it is inlined. */
static TF_Code bind_functions(inliner *self, graph_node *node) {
  graph *owner = self->graph;
  size_t most = node->signature->function_count + 1;
  graph_instance **instances = mem_alloc(most * sizeof(void *));
  graph_call *call = arena_zeroed(&owner->memory, 1, sizeof *call + most * sizeof(void *));
  TF_Status why = {0};
  uint32_t count;
  TF_Code code;
  if (!instances || !call) STATUS_TRY(status_no_memory(self->status));
  if (find_instances(owner, node->signature, instances, &count, &why) != TF_OK) {
    code = graph_new_defect(owner, DEFECT_FAILS_TO_RUN, &why, &node->defect, self->status);
    goto done;
  }
  node->call = call;
  node->has_call = true;
  code = count == 1 && decide_to_inline(self, node, instances[0]->key.function)
             ? inline_call(self, node, instances[0])
             : add_bodies(self, node, instances, count);
done:
  mem_free((void *)instances);
  return code;
}

static bool names_functions(const graph_node *node) {
  const graph_signature *signature = node->signature;
  return (signature->function_count || signature->control == &control_direct_call) &&
         !graph_defect_of(node);
}

/* Appends the nodes of all frames. A call comes up twice: to be bound, and after its function. */
static TF_Code drain(inliner *self) {
  while (self->frame_count) {
    frame *top = &self->frames[self->frame_count - 1];
    if (top->next == top->sorted.count) {
      pop_frame(self);
      continue;
    }
    graph_node *node = top->sorted.items[top->next];
    if (!node->has_call && names_functions(node)) {
      STATUS_RETURN_IF_ERROR(bind_functions(self, node));
    } else {
      top->next++;
      STATUS_RETURN_IF_ERROR(append(self, node));
    }
  }
  return TF_OK;
}

static TF_Code import_body(inliner *self, graph_scope *scope) {
  graph *owner = self->graph;
  const graph_side *side = &scope->instance->signature.inputs;
  if (!(scope->arguments = arena_alloc(&owner->memory, (size_t)side->count * sizeof(void *))))
    return status_no_memory(self->status);
  for (int i = 0; i < side->count; i++) {
    graph_slot slot = graph_side_slot(side, i);
    STATUS_RETURN_IF_ERROR(graph_add_argument(owner, slot.arg->name, slot.dtype, scope,
                                              &scope->arguments[i], self->status));
    scope->arguments[i]->node->position = (uint32_t)i;
  }
  STATUS_RETURN_IF_ERROR(enter(self, scope));
  return drain(self);
}

/* Imports the bodies, which may reach more of them, and ends the inliner. */
static TF_Code finish(inliner *self, TF_Code code) {
  for (graph_scope *scope = &self->graph->outermost; scope && code == TF_OK; scope = scope->next)
    if (scope->instance && scope->body == scope) code = import_body(self, scope);
  while (self->frame_count) pop_frame(self);
  mem_free(self->frames);
  return code;
}

TF_Code graph_append_inlined(graph *owner, const node_list *sorted, inline_depth depth,
                             TF_Status *status) {
  inliner self = {.graph = owner, .depth = depth, .status = status};
  TF_Code code = push_frame(&self, &owner->outermost, *sorted);
  return finish(&self, code == TF_OK ? drain(&self) : code);
}

TF_Code graph_import(graph *owner, proto_reader graph_def, TF_Status *status) {
  graph_versions versions;
  STATUS_RETURN_IF_ERROR(import_read_versions(graph_def, &versions, status));
  owner->producer_version = versions.producer;
  STATUS_RETURN_IF_ERROR(graph_add_functions_of(owner, graph_def, status));
  importer nodes = {.graph = owner, .scope = &owner->outermost, .validates_colocation = true};
  TF_Code code = importer_read(&nodes, graph_def, status);
  if (code == TF_OK) code = importer_add_all(&nodes, status);
  node_list sorted = nodes.sorter.sorted;
  nodes.sorter.sorted = (node_list){0};
  importer_destroy(&nodes);
  if (code == TF_OK) code = graph_append_inlined(owner, &sorted, INLINE_WITH_BODIES, status);
  mem_free((void *)sorted.items);
  return code;
}

TF_Code graph_import_function(graph *owner, attr_value function, inline_depth depth,
                              TF_Status *status) {
  graph_function *found;
  STATUS_RETURN_IF_ERROR(graph_find_function(owner, attr_bytes(function), &found, status));
  if (!found)
    return status_set(status, TF_NOT_FOUND, "there is no function named %s",
                      QUOTED(attr_bytes(function)));
  STATUS_RETURN_IF_ERROR(graph_instantiate(owner, found, function.blob->func_attrs,
                                           &owner->outermost.instance, status));
  return finish(&(inliner){.graph = owner, .depth = depth, .status = status}, TF_OK);
}
