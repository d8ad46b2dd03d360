/* Finding chains in a draft, and putting kernels in their place. */
#include "devices/cpu/fusion/chain.h"

static bool can_link(const draft *from, const draft_step *step) {
  if (!draft_is_ours(step) || step->output_count != 1 ||
      from->values[step->first_output].dtype != TF_FLOAT)
    return false;
  const kernel_code *code = &step->where.kernel->code;
  if (code->create == elementwise_create && code->compute == elementwise_compute)
    return !((const elementwise_op *)code->data)->real.failure;
  return !step->where.device->driver && draft_is_our_op(step, "BiasAdd") &&
         draft_is_channels_last(step);
}

static int index_of_input(const chain_draft *self, value_id value) {
  int index = 0;
  while (index < self->chain.input_count && self->inputs[index] != value) index++;
  return index;
}

/* There must be room for two more inputs. */
static void add_step(const draft *from, chain_draft *self, draft_step *step) {
  self->steps[self->chain.link_count++] = step;
  for (uint32_t i = 0; i < step->input_count; i++) {
    value_id value = draft_inputs(from, step)[i];
    int index = index_of_input(self, value);
    if (index == self->chain.input_count) self->reads[self->chain.input_count++] = 0;
    self->inputs[index] = value;
    self->reads[index]++;
  }
}

/* Takes in the maker of an input that only the chain reads. Each is taken after its readers. */
static bool grow(const draft *from, chain_draft *self) {
  int *count = &self->chain.input_count;
  if (self->chain.link_count == CHAIN_MAX_LINKS || *count == CHAIN_MAX_INPUTS) return false;
  for (int i = 0; i < *count; i++) {
    const draft_value *input = &from->values[self->inputs[i]];
    if (input->producer == DRAFT_NONE || input->readers != self->reads[i]) continue;
    draft_step *maker = &from->steps[input->producer];
    if (maker->is_awaited || !can_link(from, maker) ||
        maker->where.device != self->steps[0]->where.device)
      continue;
    --*count;
    self->inputs[i] = self->inputs[*count];
    self->reads[i] = self->reads[*count];
    add_step(from, self, maker);
    return true;
  }
  return false;
}

static uint8_t operand_for(const chain_draft *self, value_id value) {
  for (int i = 0; i < self->chain.link_count; i++)
    if (self->steps[i]->first_output == value) return (uint8_t)(CHAIN_MAX_INPUTS + i);
  return (uint8_t)index_of_input(self, value);
}

/* A link takes the first buffer whose tile no later link reads. */
static void assign_buffers(chain *self) {
  int busy_until[CHAIN_MAX_LINKS] = {0};
  for (int i = 0; i + 1 < self->link_count; i++) {
    uint8_t buffer = 0;
    while (busy_until[buffer] > i) buffer++;
    self->links[i].buffer = buffer;
    busy_until[buffer] = self->links[i].last_reader;
    if (buffer == self->buffer_count) self->buffer_count++;
  }
}

TF_Code chain_gather(draft *from, draft_step *last, chain_draft *out) {
  chain *self = &out->chain;
  self->input_count = self->link_count = self->buffer_count = self->work = 0;
  if (!can_link(from, last)) return TF_OK;
  add_step(from, out, last);
  while (grow(from, out)) continue;
  for (int i = 0, j = self->link_count - 1; i < j; i++, j--) {
    draft_step *earlier = out->steps[j];
    out->steps[j] = out->steps[i];
    out->steps[i] = earlier;
  }
  for (int i = 0; i < self->link_count; i++) {
    draft_step *step = out->steps[i];
    STATUS_RETURN_IF_ERROR(draft_plan(from, step));
    const value_id *inputs = draft_inputs(from, step);
    self->links[i] = (chain_link){
        step->plan, step->plan->code.compute != elementwise_compute,
        .operands = {operand_for(out, inputs[0]), operand_for(out, inputs[step->input_count - 1])}};
    for (int k = 0; k < 2; k++)
      if (self->links[i].operands[k] >= CHAIN_MAX_INPUTS)
        self->links[self->links[i].operands[k] - CHAIN_MAX_INPUTS].last_reader = (uint8_t)i;
    self->work += ((const elementwise_kernel *)step->plan->state)->work;
  }
  assign_buffers(self);
  return TF_OK;
}

/* Named as "Conv2D+BiasAdd+Relu". NULL if memory ran out. */
static const op_def *define(arena *memory, draft_step *const *steps, int count) {
  text name = {0};
  for (int i = 0; i < count; i++) {
    if (i) text_add(&name, "+");
    text_add(&name, steps[i]->node->kind->op);
  }
  op_def *def = arena_zeroed(memory, 1, sizeof *def);
  if (def && !name.failed) def->name = arena_string(memory, name.data, name.length);
  text_destroy(&name);
  return def && def->name ? def : NULL;
}

TF_Code chain_replace(draft *from, draft_step *head, const chain_draft *found,
                      const value_id *inputs, uint32_t count, kernel_code code, void *state) {
  draft_step *last = found ? found->steps[found->chain.link_count - 1] : head;
  device *where = last->where.device;
  const graph_node *node = (head ? head : found->steps[0])->node;
  draft_step *steps[1 + CHAIN_MAX_LINKS] = {head};
  int step_count = head != NULL;
  for (int i = 0; found && i < found->chain.link_count; i++) steps[step_count++] = found->steps[i];
  const op_def *def = state ? define(&from->out->memory, steps, step_count) : NULL;
  cached_plan *made =
      def ? cached_plan_new(def, where, &from->out->linker->context->settings, count, 1) : NULL;
  if (made) {
    made->plan.code = code;
    made->plan.state = state;
    for (uint32_t i = 0; i <= count; i++)
      made->plan.inputs[i] = (plan_arg){.dtype = TF_FLOAT, .home = where, .device = where};
  } else if (state) {
    code.destroy(state);
  }
  STATUS_RETURN_IF_ERROR(draft_keep_plan(from, made));
  STATUS_RETURN_IF_ERROR(draft_set_inputs(from, last, inputs, count));
  last->node = node;
  last->where.kernel = NULL;
  last->plan = &made->plan;
  for (int i = 0; i + 1 < step_count; i++) draft_remove(from, steps[i]);
  return TF_OK;
}
