/* Finds how much temporary memory a program's kernels take. That follows from the shapes, but only
 * each kernel knows how. So each of opyard's own is run once, on zeros. Users' kernels and those
 * with state are not, since someone might notice. This also starts the threads that they need. */
#include "core/region.h"
#include "graph/plan/layout.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/plan/held_plan.h"

typedef struct rehearsal {
  const program_layout *layout;
  char *zeros, *outputs;
  lent_tensor *lent;
  TF_Tensor *results;
  TF_Tensor **tensors; /* the inputs and the buffers, and then the results */
} rehearsal;

static bool can_rehearse(const action *self) {
  bool can = self->kind == ACTION_KERNEL && !(self->step->plan->def->flags & OP_STATEFUL);
  for (uint32_t i = 0; can && i < self->operand_count; i++)
    can = self->operands[i].kind == PLACE_CONSTANT ||
          (self->operands[i].form && self->operands[i].form->tensor.rank <= TENSOR_INLINE_RANK);
  return can;
}

/* A kernel may refuse zeros, and has then taken what it takes on the way. */
static TF_Code measure(const rehearsal *self, const action *fixed, size_t *out_bytes) {
  uint32_t outputs = fixed->operand_count - fixed->input_count;
  char *next = self->outputs;
  for (uint32_t i = 0; i < fixed->operand_count; i++) {
    const place *own = &fixed->operands[i];
    if (own->kind == PLACE_CONSTANT) {
      self->tensors[i] = &self->layout->code->constants[own->where & OPERAND_INDEX].tensor;
      continue;
    }
    self->lent[i].tensor = own->form->tensor;
    self->tensors[i] = lent_tensor_set(&self->lent[i], i < fixed->input_count ? self->zeros : next,
                                       own->form->bytes);
    if (i >= fixed->input_count) next += mem_padded(own->form->bytes);
  }
  TF_Tensor **results = self->tensors + fixed->operand_count;
  for (uint32_t i = 0; i < outputs; i++) (results[i] = &self->results[i])->storage = NULL;
  TF_OpKernelContext context = {fixed->step->plan, self->tensors, results, kernel_never_spent,
                                .buffers = self->tensors + fixed->input_count};
  region measured = {0}, *outer = region_of_this_thread;
  region_of_this_thread = &measured;
  TF_Code code = kernel_run_in(&context, true, NULL);
  for (uint32_t i = 0; i < outputs; i++) tensor_clear(results[i]);
  region_of_this_thread = outer;
  if (measured.peak > *out_bytes) *out_bytes = measured.peak;
  return code == TF_RESOURCE_EXHAUSTED ? code : TF_OK;
}

/* The largest input, and the most that the outputs of one step take together. */
static void find_sizes(const program_layout *self, size_t *input, size_t *outputs) {
  for (const action *each = self->actions; each < self->actions + self->action_count; each++) {
    size_t sum = 0;
    for (uint32_t i = 0, count = can_rehearse(each) ? each->operand_count : 0; i < count; i++) {
      const place *own = &each->operands[i];
      if (i >= each->input_count && __builtin_add_overflow(sum, mem_padded(own->form->bytes), &sum))
        sum = SIZE_MAX;
      if (i < each->input_count && own->kind != PLACE_CONSTANT && own->form->bytes > *input)
        *input = own->form->bytes;
    }
    if (sum > *outputs) *outputs = sum;
  }
}

TF_Code layout_rehearse(program_layout *self, TF_Status *status) {
  size_t input = 0, outputs = 0, count = self->most_operands;
  find_sizes(self, &input, &outputs);
  arena memory = {0};
  rehearsal state = {self,
                     mem_aligned(input),
                     mem_aligned(outputs),
                     arena_alloc(&memory, count * sizeof(lent_tensor)),
                     arena_alloc(&memory, count * sizeof(TF_Tensor)),
                     (TF_Tensor **)arena_alloc(&memory, 2 * count * sizeof(void *))};
  TF_Code code = state.zeros && state.outputs && !memory.failed ? TF_OK : TF_RESOURCE_EXHAUSTED;
  if (code == TF_OK) memset(state.zeros, 0, input);
  for (uint32_t i = 0; i < self->action_count && code == TF_OK; i++)
    if (can_rehearse(&self->actions[i]))
      code = measure(&state, &self->actions[i], &self->temporary_bytes);
  mem_free(state.zeros);
  mem_free(state.outputs);
  arena_destroy(&memory);
  return code == TF_OK ? TF_OK : status_no_memory(status);
}
