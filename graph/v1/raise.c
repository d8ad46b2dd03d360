/* A part is compiled after the program that enters it, which by then knows what constants it
 * passes. Parts wait in a list for that, so nothing recurses. */
#include "graph/v1/raise.h"

#include "graph/constant.h"
#include "graph/passes/passes.h"
#include "graph/v1/raiser.h"

/* Whether a part's parameter keeps the value that it was first given. */
static bool is_invariant(const raiser *self, uint32_t index) {
  if (index >= self->current->site->variable_count) return true;
  const graph_value *variable = self->current->parameters.items[index];
  const graph_node *next = variable->node->inputs[v1_back_edge(variable->node)]->node;
  return self->structure.origins[graph_value_id(next->inputs[0])] == variable;
}

static TF_Code add_parameters(raiser *self) {
  const part *current = self->current;
  const call_site *site = current->site;
  for (uint32_t i = 0; i < current->parameters.count; i++) {
    const graph_value *original = current->parameters.items[i];
    graph_value *parameter;
    STATUS_RETURN_IF_ERROR(
        compiler_add_parameter(self->into, site ? site->dtypes[i] : original->dtype,
                               site ? site->terms.homes[i].device : original->device, &parameter));
    if (!original) continue;
    raiser_set_value(self, original, parameter);
    if (!site) parameter->shape = original->shape;
    const TF_Tensor *constant = !site ? compiler_constant(original)
                                : site->constants && is_invariant(self, i) ? &site->constants[i]
                                                                           : NULL;
    if (!constant || !constant->storage) continue;
    STATUS_RETURN_IF_ERROR(graph_set_constant(parameter, constant, self->status));
    compiler_remove(parameter->node);
  }
  return TF_OK;
}

/* A round of a loop gives its next state, and then what its Exits get. */
static TF_Code find_state(raiser *self, uint32_t index, graph_value **out) {
  *out = self->into->graph.nodes.items[index]->outputs;
  if (index >= self->current->site->variable_count) return TF_OK;
  const graph_node *merge = self->current->parameters.items[index]->node;
  const graph_node *next = merge->inputs[v1_back_edge(merge)]->node;
  return raiser_find_guarded(self, next->inputs[0], raiser_guard_of(self, next), out);
}

static TF_Code add_results(raiser *self) {
  const part *current = self->current;
  bool is_loop = current->site && current->frame;
  value_list results;
  STATUS_RETURN_IF_ERROR(
      raiser_new_values(self, current->parameters.count + current->results.count, &results));
  for (; is_loop && results.count < current->parameters.count; results.count++)
    STATUS_RETURN_IF_ERROR(find_state(self, results.count, &results.items[results.count]));
  for (uint32_t i = 0; i < current->results.count; i++) {
    const graph_value *result = current->results.items[i];
    graph_value **made = &results.items[results.count++];
    STATUS_RETURN_IF_ERROR(
        is_loop         ? raiser_find_guarded(self, result->node->inputs[0],
                                              self->structure.inner_guards[result->node->id], made)
        : current->site ? raiser_find_value(self, result, made)
                        : raiser_find_fetch(self, result, made));
  }
  return compiler_add_results(self->into, results.items, results.count);
}

static TF_Code describe_program(raiser *self) {
  const compiler *flat = self->flat;
  compiler *into = self->into;
  program *out = into->out;
  into->graph.producer_version = flat->graph.producer_version;
  into->config = flat->config;
  into->is_laid_out = flat->is_laid_out && !self->current->site;
  into->source = self->current->site ? NULL : flat->source;
  into->ends = self->current->site ? NULL : flat->ends;
  into->callees_write_resources = self->parts_write_resources;
  into->callees_may_block = self->parts_may_block;
  out->writes_resources = flat->out->writes_resources;
  const char *name = self->current->site ? self->structure.order.items[self->current->first]->name
                                         : flat->out->function;
  if (name && !(out->function = arena_string(&out->memory, name, strlen(name))))
    return status_no_memory(self->status);
  return TF_OK;
}

static TF_Code compile_part(raiser *self, program **out) {
  compiler into;
  TF_Code code;
  self->into = &into;
  STATUS_TRY(compiler_init(&into, self->flat->out->linker, self->status));
  STATUS_TRY(describe_program(self));
  STATUS_TRY(add_parameters(self));
  STATUS_TRY(raiser_add_nodes(self));
  STATUS_TRY(add_results(self));
  for (uint32_t i = 0; !self->current->site && i < into.out->result_count; i++)
    into.out->result_args[i] = self->flat->out->result_args[i];
  code = compiler_finish(&into, out);
done:
  compiler_destroy(&into);
  self->into = NULL;
  return code;
}

/* The whole */

static void survey(raiser *self) {
  const node_list *order = &self->structure.order;
  self->parts_write_resources = self->flat->callees_write_resources;
  self->parts_may_block = self->flat->callees_may_block;
  for (size_t place = 0; place < order->count; place++) {
    const graph_node *node = order->items[place];
    self->places[node->id] = place;
    for (uint32_t i = 0, count = v1_back_edge(node) < 0 ? node->input_count : 0; i < count; i++)
      self->read_until[graph_value_id(node->inputs[i])] = place + 1;
    if (raiser_guard_of(self, node) == &self->structure.outermost.always) continue;
    self->parts_write_resources |= graph_writes_resources(node);
    self->parts_may_block |= node->may_block;
  }
  const graph_node *results = self->flat->results;
  for (uint32_t i = 0; i < results->input_count; i++)
    self->read_until[graph_value_id(results->inputs[i])] = SIZE_MAX;
}

static TF_Code prepare(raiser *self, part *whole) {
  graph *of = &self->flat->graph;
  const graph_node *results = self->flat->results;
  graph_ends ends = {.fetches = results->inputs, .fetch_count = results->input_count};
  of->nodes.count--; /* the results, which may have different guards */
  TF_Code code = v1_find_structure(of, NULL, &ends, &self->structure, self->status);
  const graph_node *culprit = self->structure.culprit;
  if (culprit) program_name_node(self->status, culprit->name, graph_function_name(culprit));
  if (code != TF_OK) return code;
  arena *memory = &self->structure.memory;
  self->values = arena_zeroed(memory, of->value_count, sizeof *self->values);
  self->nodes = arena_zeroed(memory, of->nodes.count, sizeof *self->nodes);
  self->places = arena_alloc(memory, of->nodes.count * sizeof *self->places);
  self->read_until = arena_zeroed(memory, of->value_count, sizeof *self->read_until);
  self->passed_to = arena_zeroed(memory, of->value_count, sizeof(void *));
  if (memory->failed) return status_no_memory(self->status);
  survey(self);
  *whole = (part){.end = of->nodes.count,
                  .frame = &self->structure.outermost,
                  .results = {results->inputs, results->input_count}};
  value_list *parameters = &whole->parameters;
  STATUS_RETURN_IF_ERROR(raiser_new_values(self, self->flat->out->parameter_count, parameters));
  for (; parameters->count < self->flat->out->parameter_count; parameters->count++)
    parameters->items[parameters->count] = of->nodes.items[parameters->count]->outputs;
  return TF_OK;
}

TF_Code v1_raise(compiler *flat, program **out) {
  part whole;
  raiser self = {flat, .current = &whole, .last = &whole, .status = flat->status};
  program *top = NULL, *made;
  TF_Code code;
  STATUS_TRY(prepare(&self, &whole));
  STATUS_TRY(compile_part(&self, &top));
  while ((self.current = self.current->next)) {
    STATUS_TRY(compile_part(&self, &made));
    self.current->site->programs[0] = made;
    made->next_part = top->next_part;
    top->next_part = made;
  }
  *out = top;
  top = NULL;
done:
  program_delete(top);
  mem_free((void *)self.controls.items);
  v1_structure_destroy(&self.structure);
  return code;
}
