#include "graph/exec/emit.h"

#include "graph/passes/passes.h"
#include "graph/place/copies.h"

#define NO_STEP UINT32_MAX

/* Where a value, or a copy of one, is. */
typedef struct location {
  bool is_set;
  operand where;
  uint32_t step; /* the one that makes it; NO_STEP for a parameter */
} location;

typedef struct precedence {
  uint32_t before, after;
} precedence;

typedef struct emitter {
  compiler *compiler;
  program *out;
  TF_Status *status;
  bool needs_schedule;
  graph_copies copies;
  location *values, *copied;            /* by value, and by copy */
  uint32_t *steps, *last_steps;         /* by node; the second may be its STEP_VERIFY */
  bool *passes_checks_on;               /* by value: some reader will report its errors */
  const char *function, *kept_function; /* the last function's name, and the program's copy */
  size_t operand_count, operand_capacity, step_capacity, constant_capacity;
  precedence *precedences;
  size_t precedence_count, precedence_capacity;
  bool failed; /* for lack of memory */
} emitter;

/* Makes room for one more item, or else notes the failure. */
static bool grow(emitter *self, void *array_pointer, size_t count, size_t *capacity, size_t size) {
  void *items;
  memcpy((void *)&items, array_pointer, sizeof items);
  if ((items = mem_grow(items, count, capacity, size)))
    memcpy(array_pointer, (void *)&items, sizeof items);
  else
    self->failed = true;
  return items;
}

static void add_operand(emitter *self, operand added) {
  if (grow(self, (void *)&self->out->operands, self->operand_count, &self->operand_capacity,
           sizeof added))
    self->out->operands[self->operand_count++] = added;
}

/* The step that is added next follows `before`. */
static void follow(emitter *self, uint32_t before) {
  if (self->needs_schedule && before != NO_STEP &&
      grow(self, (void *)&self->precedences, self->precedence_count, &self->precedence_capacity,
           sizeof(precedence)))
    self->precedences[self->precedence_count++] = (precedence){before, self->out->step_count};
}

static const char *keep_name(emitter *self, const char *name) {
  return name ? arena_string(&self->out->memory, name, strlen(name)) : NULL;
}

/* After its operands. */
static void add_step(emitter *self, program_step step, const graph_node *node) {
  program *out = self->out;
  step.first_operand = (uint32_t)self->operand_count - step.input_count - step.output_count;
  step.node = keep_name(self, node->name);
  if (self->function != graph_function_name(node))
    self->kept_function = keep_name(self, self->function = graph_function_name(node));
  step.function = self->kept_function;
  if (grow(self, (void *)&out->steps, out->step_count, &self->step_capacity, sizeof step))
    out->steps[out->step_count++] = step;
}

/* Inputs */

static TF_Code add_constant(emitter *self, const graph_value *value, device *memory, location *at) {
  program *out = self->out;
  if (!grow(self, (void *)&out->constants, out->constant_count, &self->constant_capacity,
            sizeof(slot)))
    return status_no_memory(self->status);
  slot *added = &out->constants[out->constant_count];
  *added = (slot){0};
  *at = (location){true, OPERAND_CONSTANT | out->constant_count++, self->steps[value->node->id]};
  return constant_pool_upload(&out->linker->constants, memory, &added->tensor, value->constant,
                              self->status);
}

/* CPUs share the host's memory, and boxed elements never leave it. */
static bool moves_bytes(const emitter *self, const graph_copy *copy) {
  const graph_value *value = copy->key.value;
  if (self->out->linker->has_one_memory || dtype_is_boxed(value->dtype)) return false;
  if (compiler_constant(value)) return device_memory(copy->key.to);
  return !copy->from || device_memory(copy->from) != device_memory(copy->key.to);
}

/* Where a node finds one of its inputs. Adds the constant or the copy on first need. */
static TF_Code locate(emitter *self, const graph_node *node, uint32_t input, const location **out) {
  const graph_value *value = node->inputs[input];
  const graph_copy *copy = graph_copy_for(&self->copies, node, input);
  if (copy && !moves_bytes(self, copy)) copy = NULL;
  location *made = &self->values[graph_value_id(value)];
  location *at = copy ? &self->copied[copy->index] : made;
  *out = at;
  if (at->is_set) return TF_OK;
  device *memory = copy ? device_memory(copy->key.to) : NULL;
  if (compiler_constant(value)) return add_constant(self, value, memory, at);
  *at = (location){true, self->out->slot_count++, self->out->step_count};
  follow(self, made->step);
  add_operand(self, made->where);
  add_operand(self, at->where);
  add_step(self, (program_step){STEP_COPY, 1, 1, .memory = memory}, node);
  return TF_OK;
}

/* Late errors. A GPU's error travels with the values that depend on it, until one is read. A
 * control edge carries no value, and a target has no reader, so in such places the program asks
 * itself. */

static void find_who_passes_checks_on(emitter *self) {
  const node_list *nodes = &self->compiler->graph.nodes;
  for (size_t id = 0; id < nodes->count; id++) {
    const graph_node *reader = nodes->items[id];
    /* A function need not use its arguments. */
    if (graph_has_trait(reader, OP_READS_ONLY_SHAPES) || (reader->has_site && reader->is_awaited))
      continue;
    for (uint32_t i = 0; i < reader->input_count; i++)
      self->passes_checks_on[graph_value_id(reader->inputs[i])] = true;
  }
}

static bool may_carry_checks(const emitter *self, const graph_node *node) {
  if (self->out->linker->has_one_memory || node->is_removed) return false;
  return node->has_site || !node->where.device || node->where.device->driver;
}

/* Adds a step for the outputs of a node that is awaited, or whose errors no reader would report. */
static void verify_outputs(emitter *self, const graph_node *node) {
  self->last_steps[node->id] = self->steps[node->id];
  if (!may_carry_checks(self, node)) return;
  const bool *is_passed_on = self->passes_checks_on + node->first_value;
  int outputs = graph_output_count(node);
  /* An argument's errors are its caller's, and all of a kernel's outputs have the same ones. */
  bool is_covered = node->signature->role != GRAPH_OP;
  for (int i = 0; i < outputs && !node->has_site; i++) is_covered |= is_passed_on[i];
  uint32_t count = 0;
  for (int i = 0; i < outputs; i++) {
    if (!node->is_awaited && (is_covered || is_passed_on[i])) continue;
    add_operand(self, self->values[graph_value_id(&node->outputs[i])].where);
    count++;
  }
  if (count == 0) return;
  follow(self, self->steps[node->id]);
  self->last_steps[node->id] = self->out->step_count;
  add_step(self, (program_step){.kind = STEP_VERIFY, .input_count = count}, node);
}

/* Steps */

/* A Switch gives its input, or nothing. */
static const TF_Tensor *constant_through_switches(const graph_value *value) {
  enum { MOST_STEPS = 64 };
  for (int i = 0; i < MOST_STEPS && value->node->signature->role == GRAPH_SWITCH; i++)
    value = value->node->inputs[0];
  return compiler_constant(value);
}

/* A body is compiled for the weights and the read-only variables that it is given. A call that is
 * still one may be recursive, and would then be compiled at every depth. A part has only one
 * caller, so even its small arguments are worth it. */
static TF_Code pass_constants(emitter *self, const graph_node *node) {
  enum { SMALLEST_WEIGHTS = 256 };
  call_site *site = node->site;
  uint32_t first = node->input_count - site->terms.count;
  for (uint32_t i = 0; (site->kind != CONTROL_CALL || site->is_part) && i < site->terms.count;
       i++) {
    const TF_Tensor *value = constant_through_switches(node->inputs[first + i]);
    if (!value || (value->dtype == TF_RESOURCE
                       ? !self->out->linker->watch || !pass_freeze_allows(self->compiler, value)
                       : dtype_is_boxed(value->dtype) ||
                             (!site->is_part && tensor_bytes(value) < SMALLEST_WEIGHTS)))
      continue;
    if (!site->constants)
      site->constants = arena_zeroed(&self->out->memory, site->terms.count, sizeof(TF_Tensor));
    if (!site->constants) return status_no_memory(self->status);
    STATUS_RETURN_IF_ERROR(tensor_init_shared(&site->constants[i], value, self->status));
  }
  return TF_OK;
}

static TF_Code describe_step(emitter *self, graph_node *node, program_step *out) {
  *out = (program_step){.kind = STEP_NOTHING};
  graph_role role = node->signature->role;
  if (node->is_removed || role == GRAPH_ARGUMENT || role == GRAPH_BARRIER) return TF_OK;
  out->input_count = node->input_count;
  out->output_count = (uint32_t)graph_output_count(node);
  if (node->has_site) {
    out->kind = STEP_SITE;
    out->site = node->site;
    return pass_constants(self, node);
  }
  if (role != GRAPH_OP) {
    out->kind = role == GRAPH_SWITCH ? STEP_SWITCH : role == GRAPH_MERGE ? STEP_MERGE : STEP_FETCH;
    return TF_OK;
  }
  STATUS_RETURN_IF_ERROR(compiler_plan(self->compiler, node));
  out->kind = STEP_KERNEL;
  out->plan = node->plan;
  return TF_OK;
}

static TF_Code emit_node(emitter *self, graph_node *node) {
  program_step step;
  STATUS_RETURN_IF_ERROR(describe_step(self, node, &step));
  /* The first round adds the copies, so that the second finds every input in its place. */
  for (int round = 0; round < 2; round++) {
    for (uint32_t i = 0; i < step.input_count; i++) {
      const location *at;
      STATUS_RETURN_IF_ERROR(locate(self, node, i, &at));
      if (round == 0) continue;
      add_operand(self, at->where);
      follow(self, at->step);
    }
  }
  for (uint32_t i = 0; i < node->control_count; i++)
    follow(self, self->last_steps[graph_controls(node)[i]->id]);

  uint32_t index = self->steps[node->id] = self->out->step_count;
  for (uint32_t i = 0; i < step.output_count; i++) {
    location *at = &self->values[node->first_value + i];
    *at = (location){true, self->out->slot_count++, index};
    add_operand(self, at->where);
  }
  if (step.kind != STEP_NOTHING || self->needs_schedule) add_step(self, step, node);
  verify_outputs(self, node);
  return self->failed ? status_no_memory(self->status) : TF_OK;
}

static void count_readers(uint32_t *readers, const operand *operands, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    if (!(operands[i] & OPERAND_CONSTANT)) readers[operands[i]]++;
}

static void add_schedule(emitter *self) {
  program *out = self->out;
  arena *memory = &out->memory;
  program_schedule *kept = arena_alloc(memory, sizeof *kept);
  program_schedule made = {arena_zeroed(memory, out->step_count, sizeof(bool)),
                           arena_zeroed(memory, out->step_count, sizeof(uint32_t)),
                           arena_zeroed(memory, out->step_count + 1, sizeof(uint32_t)),
                           arena_zeroed(memory, self->precedence_count, sizeof(uint32_t)),
                           arena_zeroed(memory, out->slot_count, sizeof(uint32_t))};
  if (memory->failed) return;
  const node_list *nodes = &self->compiler->graph.nodes;
  for (size_t i = 0; i < nodes->count; i++)
    if (nodes->items[i]->may_block) made.may_block[self->steps[i]] = true;
  for (size_t i = 0; i < self->precedence_count; i++) {
    made.awaited[self->precedences[i].after]++;
    made.first_follower[self->precedences[i].before]++;
  }
  /* Each count becomes the end of its run of followers and, as they are filled in, its start. */
  for (uint32_t i = 0; i < out->step_count; i++)
    made.first_follower[i + 1] += made.first_follower[i];
  for (size_t i = self->precedence_count; i--;)
    made.followers[--made.first_follower[self->precedences[i].before]] = self->precedences[i].after;
  for (const program_step *step = out->steps; step < out->steps + out->step_count; step++)
    count_readers(made.readers, program_operands(out, step), step->input_count);
  count_readers(made.readers, out->results, out->result_count);
  *kept = made;
  out->schedule = kept;
}

/* Values */

static void describe_value(emitter *self, program_values *out, const graph_value *value,
                           location at) {
  if (!at.is_set || (at.where & OPERAND_CONSTANT)) return;
  value_type *type = &out->types[at.where];
  size_t size = value->shape.rank > 0 ? (size_t)value->shape.rank * sizeof(int64_t) : 0;
  int64_t *dims = size ? arena_alloc(&self->out->memory, size) : NULL;
  if (dims) memcpy(dims, value->shape.dims, size);
  *type = (value_type){{value->shape.rank, dims}, graph_base_type(value->dtype), false};
}

static operand *copy_operands(emitter *self, const operand *operands, size_t count) {
  operand *copy = arena_alloc(&self->out->memory, count * sizeof *copy);
  return copy && count ? memcpy(copy, operands, count * sizeof *copy) : copy;
}

/* Until the pass "release", each value has a slot of its own. */
static void describe_values(emitter *self) {
  program *out = self->out;
  program_values *values = arena_alloc(&out->memory, sizeof *values);
  value_type *types = arena_alloc(&out->memory, out->slot_count * sizeof *types);
  if (out->memory.failed) return;
  *values = (program_values){types, out->slot_count,
                             copy_operands(self, out->operands, self->operand_count),
                             copy_operands(self, out->results, out->result_count)};
  for (uint32_t i = 0; i < out->parameter_count; i++)
    types[i] = (value_type){SHAPE_OF_UNKNOWN_RANK, out->parameter_dtypes[i], true};
  const node_list *nodes = &self->compiler->graph.nodes;
  for (size_t id = 0; id < nodes->count; id++)
    for (int i = 0; i < graph_output_count(nodes->items[id]); i++)
      describe_value(self, values, &nodes->items[id]->outputs[i],
                     self->values[nodes->items[id]->first_value + (uint32_t)i]);
  for (const graph_copy *copy = self->copies.table; copy; copy = copy->hh.next)
    describe_value(self, values, copy->key.value, self->copied[copy->index]);
  out->values = values;
}

static TF_Code emit_all(emitter *self) {
  const compiler *from = self->compiler;
  const graph *of = &from->graph;
  program *out = self->out;
  for (uint32_t i = 0; i < out->parameter_count; i++) {
    const graph_value *parameter = of->nodes.items[i]->outputs;
    out->parameter_dtypes[i] = parameter->dtype;
    self->steps[i] = NO_STEP;
    self->values[graph_value_id(parameter)] =
        (location){!parameter->node->is_removed, out->slot_count++, NO_STEP};
  }
  if (!out->linker->has_one_memory) find_who_passes_checks_on(self);
  for (uint32_t i = 0; i < out->parameter_count; i++) verify_outputs(self, of->nodes.items[i]);
  for (size_t id = out->parameter_count; id < from->results->id; id++)
    STATUS_RETURN_IF_ERROR(emit_node(self, of->nodes.items[id]));
  for (uint32_t i = 0; i < out->result_count; i++) {
    const location *at;
    STATUS_RETURN_IF_ERROR(locate(self, from->results, i, &at));
    out->results[i] = at->where;
  }
  if (self->needs_schedule) add_schedule(self);
  if (from->is_laid_out) describe_values(self);
  return out->memory.failed ? status_no_memory(self->status) : TF_OK;
}

TF_Code compiler_emit(compiler *self, bool needs_schedule) {
  program *out = self->out;
  graph *of = &self->graph;
  placer_options machine = linker_machine(out->linker);
  graph_flow flow = {0};
  emitter emit = {self, out, self->status, .needs_schedule = needs_schedule};
  TF_Code code;
  STATUS_TRY(graph_find_copies(of, &flow, &machine, NULL, &emit.copies, self->status));
  emit.values = arena_zeroed(&of->memory, of->value_count, sizeof(location));
  emit.copied = arena_zeroed(&of->memory, HASH_COUNT(emit.copies.table), sizeof(location));
  emit.steps = arena_alloc(&of->memory, of->nodes.count * sizeof(uint32_t));
  emit.last_steps = arena_alloc(&of->memory, of->nodes.count * sizeof(uint32_t));
  emit.passes_checks_on = arena_zeroed(&of->memory, of->value_count, sizeof(bool));
  out->parameter_dtypes = arena_alloc(&out->memory, out->parameter_count * sizeof(TF_DataType));
  out->results = arena_alloc(&out->memory, out->result_count * sizeof *out->results);
  code = of->memory.failed || out->memory.failed ? status_no_memory(self->status) : emit_all(&emit);
done:
  graph_copies_destroy(&emit.copies);
  mem_free(emit.precedences);
  return code;
}
