/* Frees each tensor after its last reader, which may write over it, and gives its slot to another.
 * Without this, every value has a slot of its own and lasts until the program ends. */
#include "graph/exec/emit.h"

typedef struct value_use {
  operand *last;
  uint32_t last_step; /* one more than its index; 0 while there is none */
  bool is_repeated;   /* among that step's operands */
  uint32_t slot;
} value_use;

static void note_uses(value_use *uses, operand *operands, uint32_t count, uint32_t step) {
  for (operand *each = operands; each < operands + count; each++) {
    if (*each & OPERAND_CONSTANT) continue;
    value_use *use = &uses[*each];
    *use = (value_use){each, step + 1, use->last_step == step + 1, 0};
  }
}

typedef struct slot_pool {
  uint32_t *free;
  uint32_t free_count, total;
} slot_pool;

/* Outputs get their slots first, so that none is also an input's. */
static void assign_slots(value_use *uses, slot_pool *pool, operand *operands, uint32_t input_count,
                         uint32_t count) {
  for (uint32_t i = input_count; i < count; i++)
    uses[operands[i]].slot = pool->free_count ? pool->free[--pool->free_count] : pool->total++;
  for (uint32_t i = 0; i < count; i++) {
    if (operands[i] & OPERAND_CONSTANT) continue;
    const value_use *use = &uses[operands[i]];
    operands[i] = use->slot;
    if (use->last != &operands[i]) continue;
    operands[i] |= OPERAND_LAST | (i < input_count && !use->is_repeated ? OPERAND_SPENT : 0);
    pool->free[pool->free_count++] = use->slot;
  }
}

TF_Code pass_release(compiler *self) {
  program *code = self->out;
  value_use *uses = arena_zeroed(&self->graph.memory, code->slot_count, sizeof *uses);
  slot_pool pool = {arena_alloc(&self->graph.memory, code->slot_count * sizeof *pool.free), 0,
                    code->parameter_count};
  if (self->graph.memory.failed) return status_no_memory(self->status);
  for (uint32_t i = 0; i < code->step_count; i++) {
    const program_step *step = &code->steps[i];
    note_uses(uses, code->operands + step->first_operand, step->input_count + step->output_count,
              i);
  }
  note_uses(uses, code->results, code->result_count, code->step_count);

  for (uint32_t i = 0; i < code->parameter_count; i++) uses[i].slot = i;
  for (const program_step *step = code->steps; step < code->steps + code->step_count; step++)
    assign_slots(uses, &pool, code->operands + step->first_operand, step->input_count,
                 step->input_count + step->output_count);
  assign_slots(uses, &pool, code->results, code->result_count, code->result_count);
  code->slot_count = pool.total;
  return TF_OK;
}
