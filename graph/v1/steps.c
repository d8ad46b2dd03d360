/* Fills one part of a raised program: with copies of its own nodes, and with the steps that switch,
 * merge and enter other parts. */
#include "graph/constant.h"
#include "graph/v1/raiser.h"

static void set_node(raiser *self, const graph_node *original, graph_node *made) {
  self->nodes[original->id] = (counterpart){self->current, .node = made};
  made->is_awaited |= original->is_awaited;
}

static bool is_constant(const graph_value *value) {
  return compiler_constant(value) && value->node->signature->role == GRAPH_OP;
}

/* Nodes */

/* Adds to the `controls` what the node waits for in this part, beyond the makers of its inputs. */
static TF_Code note_controls(raiser *self, const graph_node *original) {
  for (uint32_t i = 0; i < graph_edge_count(original); i++) {
    if (i < original->input_count && !is_constant(original->inputs[i])) continue;
    const counterpart *source = &self->nodes[graph_source(original, i)->id];
    const node_list *controls = &self->controls;
    if (source->owner != self->current || (i < original->input_count && !source->node->has_site) ||
        (controls->count && controls->items[controls->count - 1] == source->node))
      continue;
    STATUS_RETURN_IF_ERROR(node_list_add(&self->controls, source->node, self->status));
  }
  return TF_OK;
}

/* Gives a node these inputs, and appends it. With `waits`, it takes the `controls`. */
static TF_Code append(raiser *self, graph_node *node, value_list inputs, bool waits) {
  size_t controls = waits ? self->controls.count : 0;
  STATUS_RETURN_IF_ERROR(
      graph_make_edges(&self->into->graph, node, inputs.count, controls, self->status));
  for (uint32_t i = 0; i < inputs.count; i++) node->inputs[i] = inputs.items[i];
  for (size_t i = 0; i < controls; i++) graph_controls(node)[i] = self->controls.items[i];
  self->controls.count -= controls;
  return compiler_append(self->into, node);
}

/* A node for one of the interpreter's own steps. Each output is of `dtype`.
 *
 * A part may have effects. A Switch keeps its turn before the parts too: each branch may have its
 * own for one list, which a part can change in place only once all of them have let it go. */
static TF_Code new_step(raiser *self, graph_role role, const graph_node *named_after, int outputs,
                        TF_DataType dtype, graph_node **out) {
  static const op_def keeps_its_turn = {.flags = OP_STATEFUL};
  graph *into = &self->into->graph;
  graph_signature *signature = arena_alloc(&into->memory, sizeof *signature);
  if (!signature) return status_no_memory(self->status);
  *signature =
      (graph_signature){.role = role,
                        .op = named_after->signature->op,
                        .def = role == GRAPH_PART || role == GRAPH_SWITCH ? &keeps_its_turn : NULL,
                        .outputs.count = outputs};
  STATUS_RETURN_IF_ERROR(
      graph_new_node(into, named_after->name, signature, named_after->scope, out, self->status));
  for (int i = 0; i < outputs; i++) (*out)->outputs[i].dtype = dtype;
  return TF_OK;
}

/* Makes `*value` one that is live only if `token` is. */
static TF_Code gate(raiser *self, const graph_node *named_after, graph_value *token,
                    graph_value **value) {
  graph_node *step;
  STATUS_RETURN_IF_ERROR(new_step(self, GRAPH_SWITCH, named_after, 1, (*value)->dtype, &step));
  STATUS_RETURN_IF_ERROR(
      append(self, step, (value_list){(graph_value *[]){*value, token}, 2}, false));
  step->outputs->device = (*value)->device;
  *value = step->outputs;
  return TF_OK;
}

static TF_Code copy_constant(raiser *self, const graph_node *original, bool waits,
                             graph_node **out) {
  STATUS_RETURN_IF_ERROR(graph_copy_node(&self->into->graph, original, out, self->status));
  STATUS_RETURN_IF_ERROR(append(self, *out, (value_list){0}, waits));
  compiler_remove(*out);
  raiser_set_value(self, original->outputs, (*out)->outputs);
  return graph_set_constant((*out)->outputs, original->outputs->constant, self->status);
}

/* A constant is never passed: each part that reads it has a node of its own for it. */
TF_Code raiser_find_value(raiser *self, const graph_value *original, graph_value **out) {
  const counterpart *known = &self->values[graph_value_id(original)];
  graph_node *copy;
  if (known->owner != self->current)
    STATUS_RETURN_IF_ERROR(copy_constant(self, original->node, false, &copy));
  *out = known->value;
  return TF_OK;
}

TF_Code raiser_find_guarded(raiser *self, const graph_value *original, const v1_guard *guard,
                            graph_value **out) {
  STATUS_RETURN_IF_ERROR(raiser_find_value(self, original, out));
  bool follows_guard =
      !is_constant(original) && self->structure.value_guards[graph_value_id(original)] == guard;
  return follows_guard || !guard->parent ? TF_OK : gate(self, original->node, guard->token, out);
}

static TF_Code copy_site(raiser *self, const graph_node *original, graph_node *node) {
  const call_terms *terms = &original->site->terms;
  STATUS_RETURN_IF_ERROR(compiler_add_site(self->into, node, terms->request));
  if (terms->count)
    memcpy(node->site->terms.homes, terms->homes, terms->count * sizeof *terms->homes);
  node->site->terms.is_checked = terms->is_checked;
  node->site->terms.may_block = terms->may_block;
  return TF_OK;
}

static TF_Code copy_node(raiser *self, const graph_node *original) {
  graph_node *node;
  STATUS_RETURN_IF_ERROR(note_controls(self, original));
  if (original->is_removed) {
    STATUS_RETURN_IF_ERROR(copy_constant(self, original, true, &node));
    set_node(self, original, node);
    return TF_OK;
  }
  value_list inputs;
  STATUS_RETURN_IF_ERROR(raiser_new_values(self, original->input_count, &inputs));
  /* A barrier's inputs have only given it its guard. */
  for (; original->signature->role == GRAPH_OP && inputs.count < original->input_count;
       inputs.count++)
    STATUS_RETURN_IF_ERROR(
        raiser_find_value(self, original->inputs[inputs.count], &inputs.items[inputs.count]));
  STATUS_RETURN_IF_ERROR(graph_copy_node(&self->into->graph, original, &node, self->status));
  node->has_effects = original->has_effects;
  node->may_block = original->may_block;
  STATUS_RETURN_IF_ERROR(append(self, node, inputs, true));
  set_node(self, original, node);
  for (int i = 0; i < graph_output_count(node); i++)
    raiser_set_value(self, &original->outputs[i], &node->outputs[i]);
  return original->has_site ? copy_site(self, original, node) : TF_OK;
}

/* Switch and Merge */

/* The first Switch of a fork also makes the tokens of its branches, by switching the predicate. */
static TF_Code add_switch(raiser *self, const graph_node *original) {
  graph_value *inputs[3] = {[2] = raiser_guard_of(self, original)->token};
  value_list all = {inputs, inputs[2] ? 3 : 2};
  v1_guard *branches = self->structure.value_guards[original->first_value];
  int count = graph_output_count(original);
  graph_node *step;
  STATUS_RETURN_IF_ERROR(raiser_find_value(self, original->inputs[1], &inputs[1]));
  if (!branches->token) {
    inputs[0] = inputs[1];
    STATUS_RETURN_IF_ERROR(new_step(self, GRAPH_SWITCH, original, count, inputs[1]->dtype, &step));
    STATUS_RETURN_IF_ERROR(append(self, step, all, false));
    for (int i = 0; i < count; i++) branches[i].token = &step->outputs[i];
  }
  STATUS_RETURN_IF_ERROR(raiser_find_value(self, original->inputs[0], &inputs[0]));
  STATUS_RETURN_IF_ERROR(new_step(self, GRAPH_SWITCH, original, count, inputs[0]->dtype, &step));
  STATUS_RETURN_IF_ERROR(note_controls(self, original));
  STATUS_RETURN_IF_ERROR(append(self, step, all, true));
  set_node(self, original, step);
  for (int i = 0; i < count; i++) {
    step->outputs[i].device = inputs[0]->device;
    raiser_set_value(self, &original->outputs[i], &step->outputs[i]);
  }
  return TF_OK;
}

static TF_Code add_merge(raiser *self, const graph_node *original) {
  value_list inputs;
  STATUS_RETURN_IF_ERROR(raiser_new_values(self, original->input_count, &inputs));
  for (; inputs.count < original->input_count; inputs.count++) {
    const graph_value *input = original->inputs[inputs.count];
    STATUS_RETURN_IF_ERROR(raiser_find_guarded(self, input,
                                               self->structure.value_guards[graph_value_id(input)],
                                               &inputs.items[inputs.count]));
  }
  const graph_value *index = &original->outputs[1];
  v1_guard *guard = raiser_guard_of(self, original);
  bool gives_index = index->readers || guard->witness == index;
  graph_node *step;
  STATUS_RETURN_IF_ERROR(new_step(self, GRAPH_MERGE, original, 1 + gives_index, TF_INT32, &step));
  STATUS_RETURN_IF_ERROR(note_controls(self, original));
  STATUS_RETURN_IF_ERROR(append(self, step, inputs, true));
  step->outputs->dtype = inputs.items[0]->dtype;
  step->outputs->device = inputs.items[0]->device;
  set_node(self, original, step);
  for (int i = 0; i <= gives_index; i++)
    raiser_set_value(self, &original->outputs[i], &step->outputs[i]);
  if (guard->witness == index) guard->token = &step->outputs[1];
  return TF_OK;
}

/* For a node that computes nothing where it is: others can still wait for it. */
static TF_Code add_barrier(raiser *self, const graph_node *original) {
  graph_node *barrier;
  STATUS_RETURN_IF_ERROR(new_step(self, GRAPH_BARRIER, original, 0, DTYPE_NONE, &barrier));
  STATUS_RETURN_IF_ERROR(note_controls(self, original));
  set_node(self, original, barrier);
  return append(self, barrier, (value_list){0}, true);
}

/* Entering parts */

static TF_Code new_part(raiser *self, size_t first, size_t end, size_t most_parameters,
                        size_t most_results, part **out) {
  part *made = *out = arena_zeroed(&self->structure.memory, 1, sizeof *made);
  if (!made) return status_no_memory(self->status);
  made->first = first;
  made->end = end;
  self->last = self->last->next = made;
  STATUS_RETURN_IF_ERROR(raiser_new_values(self, most_parameters + 1, &made->parameters));
  return raiser_new_values(self, most_results, &made->results);
}

/* Adds the step that enters a part under a guard. `inputs` has room for a token. A loop's step has
 * its state, which is all that it passes, as its first outputs. */
static TF_Code add_site(raiser *self, part *entered, const v1_guard *guard, value_list inputs) {
  if (guard->parent) {
    inputs.items[inputs.count++] = guard->token;
    entered->parameters.items[entered->parameters.count++] = NULL;
  }
  uint32_t state = entered->frame ? inputs.count : 0;
  graph_node *step;
  STATUS_RETURN_IF_ERROR(new_step(self, GRAPH_PART, self->structure.order.items[entered->first],
                                  (int)(state + entered->results.count), DTYPE_NONE, &step));
  for (uint32_t i = 0; i < state; i++) step->outputs[i].dtype = inputs.items[i]->dtype;
  for (uint32_t i = 0; i < entered->results.count; i++) {
    const graph_value *result = entered->results.items[i];
    step->outputs[state + i].dtype = result->dtype;
    step->outputs[state + i].device = result->device;
    raiser_set_value(self, result, &step->outputs[state + i]);
  }
  step->may_block = self->parts_may_block;
  STATUS_RETURN_IF_ERROR(append(self, step, inputs, true));
  STATUS_RETURN_IF_ERROR(
      compiler_add_part(self->into, step, entered->frame ? CONTROL_LOOP : CONTROL_CALL));
  entered->site = step->site;
  for (size_t i = entered->first; !entered->frame && i < entered->end; i++)
    set_node(self, self->structure.order.items[i], step);
  for (uint32_t i = 0; entered->frame && i < entered->results.count; i++)
    set_node(self, entered->results.items[i]->node, step);
  return TF_OK;
}

static TF_Code add_guarded_part(raiser *self, size_t first, size_t end) {
  graph_node **nodes = self->structure.order.items;
  size_t input_count = 0, output_count = 0;
  for (size_t i = first; i < end; i++) {
    input_count += nodes[i]->input_count;
    output_count += (size_t)graph_output_count(nodes[i]);
  }
  part *made;
  value_list inputs;
  STATUS_RETURN_IF_ERROR(new_part(self, first, end, input_count, output_count, &made));
  STATUS_RETURN_IF_ERROR(raiser_new_values(self, input_count + 1, &inputs));
  for (graph_node **each = nodes + first; each < nodes + end; each++) {
    graph_node *node = *each;
    STATUS_RETURN_IF_ERROR(note_controls(self, node));
    for (uint32_t i = 0; node->signature->role == GRAPH_OP && i < node->input_count; i++) {
      graph_value *input = node->inputs[i];
      const part **passed_to = &self->passed_to[graph_value_id(input)];
      if (self->places[input->node->id] >= first || is_constant(input) || *passed_to == made)
        continue;
      *passed_to = made;
      made->parameters.items[made->parameters.count++] = input;
      STATUS_RETURN_IF_ERROR(raiser_find_value(self, input, &inputs.items[inputs.count++]));
    }
    for (graph_value *output = node->outputs; output < node->outputs + graph_output_count(node);
         output++)
      if (self->read_until[graph_value_id(output)] > end && !is_constant(output))
        made->results.items[made->results.count++] = output;
  }
  return add_site(self, made, raiser_guard_of(self, nodes[first]), inputs);
}

static TF_Code pass_to_loop(raiser *self, part *loop, graph_value *parameter,
                            const graph_node *enter, value_list *inputs) {
  loop->parameters.items[loop->parameters.count++] = parameter;
  return raiser_find_value(self, enter->inputs[0], &inputs->items[inputs->count++]);
}

static TF_Code add_loop(raiser *self, v1_frame *frame) {
  graph_node **enters = self->structure.order.items + frame->first;
  size_t most = frame->merges.count + frame->enter_count;
  part *loop;
  value_list inputs;
  STATUS_RETURN_IF_ERROR(new_part(self, frame->first, frame->end, most, frame->exits.count, &loop));
  STATUS_RETURN_IF_ERROR(raiser_new_values(self, most + 1, &inputs));
  loop->frame = frame;
  for (graph_node *merge = frame->merges.first; merge;
       merge = v1_next_in_list(&self->structure, merge))
    STATUS_RETURN_IF_ERROR(pass_to_loop(self, loop, merge->outputs,
                                        merge->inputs[1 - v1_back_edge(merge)]->node, &inputs));
  for (graph_node **enter = enters; enter < enters + frame->enter_count; enter++) {
    STATUS_RETURN_IF_ERROR(note_controls(self, *enter));
    if (self->read_until[(*enter)->first_value])
      STATUS_RETURN_IF_ERROR(pass_to_loop(self, loop, (*enter)->outputs, *enter, &inputs));
  }
  for (graph_node *exit = frame->exits.first; exit; exit = v1_next_in_list(&self->structure, exit))
    loop->results.items[loop->results.count++] = exit->outputs;
  STATUS_RETURN_IF_ERROR(add_site(self, loop, frame->entry, inputs));
  loop->site->variable_count = (uint32_t)frame->merges.count;
  for (uint32_t i = 0; i < loop->results.count; i++) {
    const graph_value *result = loop->results.items[i];
    v1_guard *guard = raiser_guard_of(self, result->node);
    if (guard->witness == result) guard->token = self->values[graph_value_id(result)].value;
  }
  return TF_OK;
}

/* Filling parts */

static TF_Code add_tokens(raiser *self, v1_frame *frame, size_t place) {
  for (v1_guard *both; (both = frame->first_conjunction) && both->first_use <= place;) {
    both->token = both->parent->token;
    STATUS_RETURN_IF_ERROR(gate(self, both->token->node, both->other->token, &both->token));
    frame->first_conjunction = both->next_conjunction;
  }
  return TF_OK;
}

/* Adds what starts at `*place` in the current frame, and moves on past it. */
static TF_Code add_next(raiser *self, size_t *place) {
  graph_node **nodes = self->structure.order.items;
  size_t first = (*place)++;
  const graph_node *node = nodes[first];
  const v1_guard *guard = raiser_guard_of(self, node);
  switch (node->signature->v1) {
    case V1_SWITCH: return add_switch(self, node);
    case V1_MERGE: return v1_back_edge(node) < 0 ? add_merge(self, node) : TF_OK;
    case V1_TRIGGER: return add_barrier(self, node);
    case V1_ENTER: *place = guard->frame->end; return add_loop(self, guard->frame);
    case V1_EXIT:
    case V1_NEXT_ITERATION: return TF_OK;
    case V1_NONE: break;
  }
  if (node->signature->role == GRAPH_ARGUMENT) return TF_OK;
  if (!guard->parent) return copy_node(self, node);
  while (*place < self->current->end && !nodes[*place]->signature->v1 &&
         raiser_guard_of(self, nodes[*place]) == guard)
    ++*place;
  return add_guarded_part(self, first, *place);
}

TF_Code raiser_add_nodes(raiser *self) {
  const part *current = self->current;
  v1_frame *frame = current->frame;
  if (!frame) {
    for (size_t i = current->first; i < current->end; i++)
      STATUS_RETURN_IF_ERROR(copy_node(self, self->structure.order.items[i]));
    return TF_OK;
  }
  for (size_t place = frame->first + frame->enter_count;;) {
    STATUS_RETURN_IF_ERROR(add_tokens(self, frame, place));
    if (place == frame->end) return TF_OK;
    STATUS_RETURN_IF_ERROR(add_next(self, &place));
  }
}

TF_Code raiser_find_fetch(raiser *self, const graph_value *fetch, graph_value **out) {
  const v1_guard *guard = self->structure.value_guards[graph_value_id(fetch)];
  STATUS_RETURN_IF_ERROR(raiser_find_guarded(self, fetch, guard, out));
  if (!guard->parent) return TF_OK;
  graph_node *step;
  STATUS_RETURN_IF_ERROR(new_step(self, GRAPH_FETCH, fetch->node, 1, fetch->dtype, &step));
  STATUS_RETURN_IF_ERROR(append(self, step, (value_list){out, 1}, false));
  *out = step->outputs;
  return TF_OK;
}
