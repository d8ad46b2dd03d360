#include "runtime/plan/decomposition.h"

#include "attrs/signature.h"
#include "registry/match.h"
#include "registry/recipe.h"

enum { MAX_INPUTS = 16 };

typedef struct planned_part {
  plan plan;
  const op_entry *entry;
  uint64_t revision; /* of the entry, before its kernel was chosen */
  /* For each output, the last part that reads it; RECIPE_MAX_PARTS if it is an output of the op. */
  int last_readers[RECIPE_MAX_OUTPUTS];
} planned_part;

typedef struct planned_recipe {
  recipe recipe;
  int planned; /* how many of the parts */
  planned_part parts[RECIPE_MAX_PARTS];
} planned_recipe;

static TF_Code plan_part(planned_part *self, const recipe_part *part, const plan *outer,
                         TF_Status *status) {
  opyard_registry *registry = registry_or_default(outer->settings.registry, status);
  if (!registry) return TF_RESOURCE_EXHAUSTED;
  placement where = {outer->device, NULL};
  TF_Code code = TF_OK;
  int pin = registry_pin(registry);
  registry_lock_shared(registry);
  if ((self->entry = match_part_locked(registry, part->op))) {
    self->revision = op_entry_revision(self->entry);
    match_query query = match_query_of(self->entry, &part->attrs);
    code = match_kernel_locked(&query, outer->device->name.type, &where.kernel, status);
  }
  registry_unlock(registry);
  if (code == TF_OK && !where.kernel)
    code = status_set(status, TF_NOT_FOUND, "it is made of %s, which has no kernel here", part->op);
  if (code == TF_OK) code = signature_validate(op_entry_def(self->entry), &part->attrs, status);
  if (code == TF_OK)
    code = plan_init(&self->plan, op_entry_def(self->entry), &part->attrs, where, &outer->settings,
                     status);
  registry_unpin(registry, pin);
  return code;
}

/* Notes that `reader` needs the value. Returns whether there is such a value, of the type. */
static bool note_reader(planned_recipe *self, const plan *outer, recipe_value value, int reader,
                        TF_DataType type) {
  if (value.part == RECIPE_INPUT)
    return value.index < outer->input_count && outer->inputs[value.index].dtype == type;
  planned_part *source = &self->parts[value.part];
  if (value.index >= source->plan.output_count) return false;
  source->last_readers[value.index] = reader;
  return source->plan.outputs[value.index].dtype == type;
}

/* Returns whether the parts fit each other and the op, since kernels trust their inputs' types. */
static bool connect_parts(planned_recipe *self, const plan *outer) {
  const recipe *written = &self->recipe;
  bool fits = written->output_count == outer->output_count && outer->input_count <= MAX_INPUTS;
  for (int i = 0; fits && i < written->part_count; i++) {
    const plan *part = &self->parts[i].plan;
    fits = part->input_count == written->parts[i].input_count &&
           part->output_count <= RECIPE_MAX_OUTPUTS;
    for (int k = 0; fits && k < part->input_count; k++)
      fits = note_reader(self, outer, written->parts[i].inputs[k], i, part->inputs[k].dtype);
  }
  for (int i = 0; fits && i < written->output_count; i++)
    fits = note_reader(self, outer, written->outputs[i], RECIPE_MAX_PARTS, outer->outputs[i].dtype);
  return fits;
}

void *decomposition_create(TF_OpKernelConstruction *construction) {
  const plan *outer = construction->plan;
  TF_Status *status = &construction->status;
  planned_recipe *self = mem_zeroed(1, sizeof *self);
  if (!self) {
    status_no_memory(status);
    return NULL;
  }
  if (recipe_write(&self->recipe, outer->code.decompose, outer->def, &outer->attrs, status) !=
      TF_OK)
    return self;
  for (; self->planned < self->recipe.part_count; self->planned++)
    if (plan_part(&self->parts[self->planned], &self->recipe.parts[self->planned], outer, status) !=
        TF_OK)
      return self;
  if (!connect_parts(self, outer))
    status_format(status, TF_INTERNAL, "the parts of its decomposition do not fit together");
  return self;
}

void decomposition_destroy(void *state) {
  planned_recipe *self = state;
  if (!self) return;
  for (int i = 0; i < self->planned; i++) plan_destroy(&self->parts[i].plan);
  recipe_destroy(&self->recipe);
  mem_free(self);
}

bool decomposition_is_outdated(const plan *self) {
  const planned_recipe *state = self->state;
  for (int i = 0; i < state->planned; i++)
    if (op_entry_revision(state->parts[i].entry) != state->parts[i].revision) return true;
  return false;
}

/* The outputs of each part in one run. Those that are not needed any more are unset. */
typedef TF_Tensor part_outputs[RECIPE_MAX_OUTPUTS];

static TF_Tensor *tensor_of(const TF_OpKernelContext *context, part_outputs *values,
                            recipe_value value) {
  return value.part == RECIPE_INPUT ? context->inputs[value.index]
                                    : &values[value.part][value.index];
}

static bool is_spent(const TF_Tensor *operand UNUSED) { return true; }

/* A part gets references of its own to its operands. Where it is their last reader, the earlier
 * reference is dropped first, so that it can write over them. */
static TF_Code run_part(const planned_recipe *self, int index, part_outputs *values,
                        TF_OpKernelContext *context) {
  const recipe_part *part = &self->recipe.parts[index];
  const plan *planned = &self->parts[index].plan;
  TF_Tensor operands[RECIPE_MAX_OPERANDS], *inputs[RECIPE_MAX_OPERANDS],
      *outputs[RECIPE_MAX_OUTPUTS];
  int input_count = part->input_count;
  TF_Code code = TF_OK;
  for (int k = 0; k < input_count; k++) {
    inputs[k] = &operands[k];
    operands[k].storage = NULL;
    if (code == TF_OK)
      code = device_transfer(planned->inputs[k].memory, &operands[k],
                             tensor_of(context, values, part->inputs[k]), &context->status);
  }
  for (int k = 0; k < input_count; k++) {
    recipe_value value = part->inputs[k];
    if (value.part != RECIPE_INPUT && self->parts[value.part].last_readers[value.index] == index)
      tensor_clear(tensor_of(context, values, value));
  }
  for (int k = 0; k < RECIPE_MAX_OUTPUTS; k++) {
    outputs[k] = &values[index][k];
    outputs[k]->storage = NULL;
  }
  if (code == TF_OK)
    code = kernel_run(planned, inputs, outputs, is_spent, context->cancellation, &context->status);
  for (int k = 0; k < input_count; k++) tensor_clear(&operands[k]);
  return code;
}

static TF_Code check_inputs(const recipe *written, TF_OpKernelContext *context) {
  shape shapes[MAX_INPUTS];
  for (int i = 0; i < context->plan->input_count; i++) shapes[i] = tensor_shape(context->inputs[i]);
  return written->check(shapes, &context->status);
}

void decomposition_compute(void *state, TF_OpKernelContext *context) {
  const planned_recipe *self = state;
  const recipe *written = &self->recipe;
  part_outputs values[RECIPE_MAX_PARTS];
  TF_Code code = written->check ? check_inputs(written, context) : TF_OK;
  int started = 0;
  while (code == TF_OK && started < written->part_count)
    code = run_part(self, started++, values, context);
  for (int i = 0; code == TF_OK && i < written->output_count; i++)
    code = device_transfer(context->plan->outputs[i].memory, context->outputs[i],
                           tensor_of(context, values, written->outputs[i]), &context->status);
  for (int i = 0; i < started; i++)
    for (int k = 0; k < RECIPE_MAX_OUTPUTS; k++) tensor_clear(&values[i][k]);
}
