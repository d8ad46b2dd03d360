#include "devices/cpu/fusion/fusion.h"

#include "attrs/rules.h"
#include "devices/cpu/elementwise.h"
#include "ops/workspace.h"
#include "runtime/kernel_api/kernel.h"

/* Running the parts */

static TF_Code run_part(const fused_kernel *self, int index, int input_count, slot *slots,
                        TF_Tensor *output, TF_Status *status) {
  const fused_part *part = &self->parts[index];
  TF_Tensor *inputs[FUSION_MAX_INPUTS];
  for (int k = 0; k < part->plan->input_count; k++) {
    int which = part->operands[k];
    inputs[k] = &slots[which].tensor;
    slots[which].is_spent =
        which >= input_count && self->parts[which - input_count].last_reader == index;
  }
  TF_Code code = kernel_run(part->plan, inputs, &output, slot_is_spent, NULL, status);
  for (int k = 0; k < part->plan->input_count; k++)
    if (slot_is_spent(inputs[k])) tensor_clear(inputs[k]);
  return code;
}

NOINLINE void fused_run_apart(const fused_kernel *self, TF_OpKernelContext *context) {
  int input_count = context->plan->input_count, count = self->part_count;
  workspace space = {.context = context};
  slot *slots = workspace_zeroed(&space, input_count + count, sizeof *slots);
  if (!slots) return;
  slot *made = slots + input_count;
  for (int i = 0; i < input_count; i++) slots[i].tensor = *context->inputs[i]; /* borrowed */
  TF_Code code = TF_OK;
  for (int i = 0; i < count && code == TF_OK; i++)
    code = run_part(self, i, input_count, slots,
                    i + 1 < count ? &made[i].tensor : context->outputs[0], &context->status);
  for (int i = 0; i < count; i++) tensor_clear(&made[i].tensor);
  workspace_release(&space);
}

/* Collecting nodes */

bool fusion_can_end_in(const graph_node *node) {
  return compiler_may_replace(node) && !node->where.device->driver &&
         graph_output_count(node) == 1 && node->outputs->dtype == TF_FLOAT;
}

/* The number of nodes if it has no such one. */
static int index_of_node(const fusion *self, const graph_node *node) {
  int index = 0;
  while (index < self->node_count && self->nodes[index] != node) index++;
  return index;
}

bool fusion_has(const fusion *self, const graph_node *node) {
  return index_of_node(self, node) < self->node_count;
}

bool fusion_add(fusion *self, graph_node *node) {
  if (fusion_has(self, node)) return true;
  uint32_t edges = node->input_count;
  for (int i = 0; i < self->node_count; i++) edges += self->nodes[i]->input_count;
  if (node->where.device != self->device || graph_output_count(node) != 1 ||
      self->node_count == FUSION_MAX_NODES || edges > FUSION_MAX_INPUTS)
    return false;
  self->nodes[self->node_count++] = node;
  return true;
}

bool fusion_owns(const fusion *self, const graph_value *value) {
  uint32_t reads = 0;
  for (int i = 0; i < self->node_count; i++)
    for (uint32_t k = 0; k < self->nodes[i]->input_count; k++)
      reads += self->nodes[i]->inputs[k] == value;
  return reads == value->readers && !value->node->is_awaited;
}

bool fusion_owns_all(const fusion *self, int first, const graph_value *result) {
  for (int i = first; i < self->node_count; i++)
    if (self->nodes[i]->outputs != result && !fusion_owns(self, self->nodes[i]->outputs))
      return false;
  return true;
}

fused_input fusion_input(fusion *self, graph_value *value) {
  int index = 0;
  while (index < self->input_count && self->inputs[index] != value) index++;
  if (index == self->input_count) self->inputs[self->input_count++] = value;
  return (fused_input)index;
}

void *fusion_alloc(fusion *self, size_t count, size_t size) {
  return arena_zeroed(&self->from->out->memory, count, size);
}

/* Replacing them */

static void sort_nodes(fusion *self) {
  for (int i = 1; i < self->node_count; i++) {
    graph_node *node = self->nodes[i];
    int place = i;
    for (; place > 0 && self->nodes[place - 1]->id > node->id; place--)
      self->nodes[place] = self->nodes[place - 1];
    self->nodes[place] = node;
  }
}

static TF_Code describe_parts(fusion *self, fused_kernel *out) {
  size_t edges = 0;
  for (int i = 0; i < self->node_count; i++) {
    graph_node *node = self->nodes[i];
    STATUS_RETURN_IF_ERROR(compiler_plan(self->from, node));
    edges += node->input_count;
    for (uint32_t k = 0; k < node->input_count; k++)
      if (!fusion_has(self, node->inputs[k]->node)) fusion_input(self, node->inputs[k]);
  }
  fused_part *parts = fusion_alloc(self, (size_t)self->node_count, sizeof *parts);
  uint16_t *operands = fusion_alloc(self, edges, sizeof *operands);
  if (!parts || !operands) return status_no_memory(self->from->status);
  for (int i = 0; i < self->node_count; i++) {
    const graph_node *node = self->nodes[i];
    parts[i] = (fused_part){node->plan, operands, 0};
    for (uint32_t k = 0; k < node->input_count; k++) {
      int maker = index_of_node(self, node->inputs[k]->node);
      if (maker < i) parts[maker].last_reader = i;
      *operands++ =
          (uint16_t)(maker < i ? self->input_count + maker : fusion_input(self, node->inputs[k]));
    }
  }
  *out = (fused_kernel){self->node_count, parts};
  return TF_OK;
}

/* Named as "Conv2D+BiasAdd+Relu", and without repeats. NULL if memory ran out. */
static const op_def *define(arena *memory, const fused_kernel *kernel) {
  text name = {0};
  for (int i = 0; i < kernel->part_count; i++) {
    const op_def *part = kernel->parts[i].plan->def;
    if (i == 0 || part != kernel->parts[i - 1].plan->def)
      text_format(&name, "%s%s", i ? "+" : "", part->name);
  }
  op_def *def = arena_zeroed(memory, 1, sizeof *def);
  if (def && !name.failed) def->name = arena_string(memory, name.data, name.length);
  text_destroy(&name);
  return def && def->name ? def : NULL;
}

TF_Code fusion_replace(fusion *self, void (*compute)(void *, TF_OpKernelContext *),
                       const fused_kernel *state, size_t size) {
  compiler *from = self->from;
  arena *memory = &from->out->memory;
  fused_kernel *kept = arena_alloc(memory, size);
  if (memory->failed) return status_no_memory(from->status);
  memcpy(kept, state, size);
  sort_nodes(self);
  STATUS_RETURN_IF_ERROR(describe_parts(self, kept));

  uint32_t count = (uint32_t)self->input_count;
  const op_def *def = define(memory, kept);
  cached_plan *made = def ? cached_plan_new(def, self->device, from->settings, count, 1) : NULL;
  if (!made) return status_no_memory(from->status);
  STATUS_RETURN_IF_ERROR(compiler_keep_plan(from, made));
  made->plan.code = (kernel_code){.compute = compute};
  made->plan.state = kept;
  for (uint32_t i = 0; i <= count; i++)
    made->plan.inputs[i] = (plan_arg){.dtype = i < count ? self->inputs[i]->dtype : TF_FLOAT,
                                      .home = self->device,
                                      .device = self->device};

  graph_node *last = self->nodes[self->node_count - 1];
  STATUS_RETURN_IF_ERROR(compiler_set_inputs(from, last, self->inputs, count));
  last->where.kernel = NULL;
  last->plan = &made->plan;
  for (int i = self->node_count - 1; i-- > 0;) {
    graph_node *node = self->nodes[i];
    if (node->outputs->readers || node->is_awaited) continue;
    last->name = node->name;
    last->scope = node->scope;
    compiler_remove(node);
  }
  return TF_OK;
}

/* Reading nodes */

const elementwise_op *elementwise_op_of(const graph_node *node) {
  if (!fusion_can_end_in(node)) return NULL;
  const kernel_code *code = &node->where.kernel->code;
  const elementwise_op *op = code->data;
  return code->create == elementwise_create && code->compute == elementwise_compute &&
                 node->inputs[0]->dtype == TF_FLOAT && !op->real.failure
             ? op
             : NULL;
}

bool has_channels_last(const graph_node *node) {
  const attr_value *format = attr_set_lookup(&node->signature->attrs, "data_format");
  return !format || strcmp(attr_bytes(*format), "NHWC") == 0 ||
         strcmp(attr_bytes(*format), "NDHWC") == 0;
}

bool has_flag(const graph_node *node, const char *attr) {
  const attr_value *value = attr_set_lookup(&node->signature->attrs, attr);
  return value && value->bits;
}

bool is_last_axis(const graph_value *axis, shape of) {
  const TF_Tensor *constant = compiler_constant(axis);
  rule_inputs inputs = {NULL, &constant, 1};
  rule_int number;
  return constant && rule_read_int(&inputs, 0, 1, "", &number, NULL) == TF_OK &&
         (number.value == -1 || (of.rank > 0 && number.value == of.rank - 1));
}
