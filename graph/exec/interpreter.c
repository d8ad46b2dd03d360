/* Runs steps in order. A call, a branch or a loop pushes a frame instead of recursing. */
#include "graph/exec/interpreter.h"

#include "attrs/rules.h"
#include "core/clock.h"
#include "core/tstring.h"
#include "graph/exec/control_kernel.h"
#include "graph/exec/linker.h"
#include "runtime/async/cancellation.h"
#include "runtime/async/deadline.h"
#include "runtime/kernel_api/kernel.h"
#include "runtime/plan/traced.h"
#include "runtime/resource/resources.h"

typedef struct frame {
  const program *code;
  const program_step *step, *end;
  slot *slots;
  struct frame *caller;
  int role; /* which of the functions of its caller's site it runs */
} frame;

/* Operands */

static inline slot *slot_of(const frame *self, operand which) {
  return (which & OPERAND_CONSTANT ? self->code->constants : self->slots) + (which & OPERAND_INDEX);
}

static inline TF_Tensor *tensor_of(const frame *self, operand which) {
  return &slot_of(self, which)->tensor;
}

static inline void release_operands(const frame *self, const operand *operands, uint32_t count) {
  for (uint32_t i = 0; i < count; i++) {
    if (!(operands[i] & OPERAND_LAST)) continue;
    slot *dead = &self->slots[operands[i] & OPERAND_INDEX];
    tensor_clear(&dead->tensor);
    dead->is_spent = false;
  }
}

static TF_Code hand_over(TF_Tensor *to, TF_Tensor *from, bool moves, TF_Status *status) {
  if (!moves && from->storage) return tensor_init_shared(to, from, status);
  *to = *from;
  if (moves) from->storage = NULL;
  return TF_OK;
}

static inline void finish_step(frame *self) {
  const program_step *step = self->step++;
  release_operands(self, program_operands(self->code, step),
                   step->input_count + step->output_count);
}

/* Kernels */

/* For the trace, or an observer. */
static NOINLINE TF_Code time_kernel(const run *self, const frame *top, TF_Tensor **inputs,
                                    TF_Status *status) {
  const run_options *options = &self->options;
  const char *node = top->step->node;
  const plan *kernel = top->step->plan;
  TF_Tensor **outputs = inputs + kernel->input_count;
  uint64_t start = clock_now();
  STATUS_RETURN_IF_ERROR(
      trace_is_on()
          ? traced_kernel_run(top->step->function ? "function" : "session", node, kernel, inputs,
                              outputs, slot_is_spent, options->cancellation, status)
          : kernel_run(kernel, inputs, outputs, slot_is_spent, options->cancellation, status));
  if (!options->observer) return TF_OK;
  const device_driver *driver = kernel->device->driver;
  if (driver) STATUS_RETURN_IF_ERROR(driver->synchronize(kernel->device, status));
  options->observer(options->observer_arg, node, kernel->def->name, kernel->device->name.canonical,
                    clock_now() - start);
  return TF_OK;
}

static inline TF_Code run_kernel(const run *self, const frame *top, TF_Status *status) {
  const program_step *step = top->step;
  const operand *operands = program_operands(top->code, step);
  uint32_t count = step->input_count + step->output_count;
  TF_Tensor *few[16], **tensors = few;
  if (UNLIKELY(count > COUNT_OF(few)) && !(tensors = pool_take(count * sizeof(void *))))
    return status_no_memory(status);
  for (uint32_t i = 0; i < count; i++) {
    slot *place = slot_of(top, operands[i]);
    if (operands[i] & OPERAND_SPENT) place->is_spent = true;
    tensors[i] = &place->tensor;
  }
  TF_OpKernelContext context = {step->plan, tensors, tensors + step->input_count, slot_is_spent,
                                .cancellation = self->options.cancellation};
  bool switches_mode = !step->plan->code.ignores_float_mode && !self->options.keeps_float_mode;
  TF_Code code = UNLIKELY(self->options.observer) || trace_is_on()
                     ? time_kernel(self, top, tensors, status)
                     : kernel_run_in(&context, switches_mode, status);
  if (UNLIKELY(tensors != few)) pool_give(tensors, count * sizeof(void *));
  return code;
}

/* Frames */

static size_t frame_size(const program *code) {
  return sizeof(frame) + code->slot_count * sizeof(slot);
}

static frame *frame_new(const program *code) {
  frame *self = pool_take(frame_size(code));
  if (!self) return NULL;
  *self = (frame){code, code->steps, code->steps + code->step_count, .slots = (slot *)(self + 1)};
  for (slot *each = self->slots; each < self->slots + code->slot_count; each++) {
    each->tensor.storage = NULL;
    each->is_spent = false;
  }
  return self;
}

static void frame_delete(frame *self) {
  for (uint32_t i = 0; i < self->code->slot_count; i++) tensor_clear(&self->slots[i].tensor);
  pool_give(self, frame_size(self->code));
}

static void pop(run *self, frame **top) {
  frame *finished = *top;
  *top = finished->caller;
  self->depth--;
  frame_delete(finished);
}

/* Starts one of the functions of the site that `*top` is at. A loop keeps its variables in the
 * step's outputs, which its body takes and its condition only reads. */
static TF_Code push(run *self, frame **top, int role, TF_Status *status) {
  frame *caller = *top;
  const program_step *step = caller->step;
  call_site *site = step->site;
  const program *code = atomic_load_explicit(&site->programs[role], memory_order_acquire);
  if (!code) STATUS_RETURN_IF_ERROR(linker_bind(caller->code->linker, step, role, &code, status));
  if (self->depth >= PROGRAM_MAX_DEPTH)
    return status_set(status, TF_RESOURCE_EXHAUSTED,
                      "calling %s would nest more than %d calls. Does its recursion ever end?",
                      QUOTED(code->function), PROGRAM_MAX_DEPTH);
  frame *callee = frame_new(code);
  if (!callee) return status_no_memory(status);
  callee->caller = caller;
  callee->role = role;
  *top = callee;
  self->depth++;

  bool is_loop = site->kind == CONTROL_LOOP;
  const operand *operands = program_operands(caller->code, step);
  const operand *passed = operands + (is_loop ? step->input_count : site->kind == CONTROL_BRANCH);
  for (uint32_t i = 0; i < site->terms.count; i++)
    STATUS_RETURN_IF_ERROR(hand_over(&callee->slots[i].tensor, tensor_of(caller, passed[i]),
                                     is_loop ? role == CONTROL_BODY : passed[i] & OPERAND_SPENT,
                                     status));
  release_operands(caller, operands, step->input_count);
  if (!code->schedule) return TF_OK;
  callee->step = callee->end;
  return concurrent_run(*self, code, callee->slots, status);
}

/* Sites */

TF_Code control_read_condition(const TF_Tensor *condition, bool *out, TF_Status *status) {
  *out = condition->count > 0;
  if (condition->rank > 0) return TF_OK;
  TF_Tensor value = {0};
  STATUS_RETURN_IF_ERROR(device_transfer(NULL, &value, condition, status));
  const void *data = tensor_data(&value);
  TF_Code code = TF_OK;
  switch (value.dtype) {
    case TF_FLOAT: *out = *(const float *)data != 0; break;
    case TF_DOUBLE: *out = *(const double *)data != 0; break;
    case TF_STRING: *out = TF_StringGetSize(data) > 0; break;
    default:
      if (dtype_set_has(DTYPES_INTEGER | DTYPE_BIT(TF_BOOL), value.dtype))
        *out = memcmp(data, &(uint64_t){0}, dtype_size(value.dtype)) != 0;
      else
        code = status_invalid(status, "a scalar of %s is neither true nor false",
                              dtype_name(value.dtype));
  }
  tensor_clear(&value);
  return code;
}

/* Reads the scalar bool or int32 that chooses among `count` ways. The last is for any other number.
 */
static TF_Code read_choice(const TF_Tensor *choice, uint32_t count, uint32_t *out,
                           TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(tensor_shape(choice), 0,
                                   choice->dtype == TF_BOOL ? "pred" : "the index of the branch",
                                   status));
  TF_Tensor on_host = {0};
  if (UNLIKELY(choice->storage->device))
    STATUS_RETURN_IF_ERROR(device_transfer(NULL, &on_host, choice, status));
  const void *data = tensor_data(on_host.storage ? &on_host : choice);
  *out = choice->dtype == TF_BOOL ? *(const uint8_t *)data : *(const uint32_t *)data;
  if (*out >= count) *out = count - 1;
  tensor_clear(&on_host);
  return TF_OK;
}

static bool has_dead_input(const frame *self, const operand *inputs) {
  for (uint32_t i = 0; i < self->step->input_count; i++)
    if (!tensor_of(self, inputs[i])->storage) return true;
  return false;
}

static TF_Code enter_site(run *self, frame **top, TF_Status *status) {
  const program_step *step = (*top)->step;
  const operand *inputs = program_operands((*top)->code, step);
  if (step->site->is_part && has_dead_input(*top, inputs)) {
    finish_step(*top);
    return TF_OK;
  }
  if (step->site->kind == CONTROL_CALL) return push(self, top, 0, status);
  if (step->site->is_case) {
    uint32_t index;
    STATUS_RETURN_IF_ERROR(
        read_choice(tensor_of(*top, inputs[0]), step->site->function_count, &index, status));
    return push(self, top, (int)index, status);
  }
  if (step->site->kind == CONTROL_BRANCH) {
    bool holds;
    STATUS_RETURN_IF_ERROR(control_read_condition(tensor_of(*top, inputs[0]), &holds, status));
    return push(self, top, holds ? CONTROL_THEN : CONTROL_ELSE, status);
  }
  for (uint32_t i = 0; i < step->input_count; i++)
    STATUS_RETURN_IF_ERROR(hand_over(tensor_of(*top, inputs[step->input_count + i]),
                                     tensor_of(*top, inputs[i]), inputs[i] & OPERAND_SPENT,
                                     status));
  return push(self, top, step->site->is_part ? CONTROL_BODY : CONTROL_CONDITION, status);
}

static TF_Code return_results(const frame *callee, TF_Status *status) {
  const frame *caller = callee->caller;
  const operand *outputs = program_operands(caller->code, caller->step) + caller->step->input_count;
  for (uint32_t i = 0; i < callee->code->result_count; i++) {
    operand result = callee->code->results[i];
    STATUS_RETURN_IF_ERROR(hand_over(tensor_of(caller, outputs[i]), tensor_of(callee, result),
                                     result & OPERAND_SPENT, status));
  }
  return TF_OK;
}

/* After a round of a TensorFlow 1 loop. What its Exits gave counts only if that was the last. */
static TF_Code end_round(const frame *self, bool *out_goes_on, TF_Status *status) {
  const program_step *step = self->step;
  const operand *outputs = program_operands(self->code, step) + step->input_count;
  uint32_t live = 0;
  for (uint32_t i = 0; i < step->site->variable_count; i++)
    live += tensor_of(self, outputs[i])->storage != NULL;
  *out_goes_on = live > 0;
  for (uint32_t i = step->input_count; live && i < step->output_count; i++)
    tensor_clear(tensor_of(self, outputs[i]));
  if (live == 0 || live == step->site->variable_count) return TF_OK;
  return status_invalid(status,
                        "only %u of the loop's %u variables have reached their NextIteration", live,
                        step->site->variable_count);
}

static TF_Code leave_function(run *self, frame **top, TF_Status *status) {
  const frame *callee = *top;
  bool goes_on = callee->caller->step->site->kind == CONTROL_LOOP;
  bool has_tested = goes_on && callee->role == CONTROL_CONDITION;
  TF_Code code = has_tested ? control_read_condition(tensor_of(callee, callee->code->results[0]),
                                                     &goes_on, status)
                            : return_results(callee, status);
  pop(self, top);
  if (code != TF_OK) return code;
  bool is_part = (*top)->step->site->is_part;
  if (goes_on && is_part) STATUS_RETURN_IF_ERROR(end_round(*top, &goes_on, status));
  if (goes_on)
    return push(self, top, has_tested || is_part ? CONTROL_BODY : CONTROL_CONDITION, status);
  finish_step(*top);
  return TF_OK;
}

/* Dead values */

static TF_Code run_switch(const frame *self, TF_Status *status) {
  const program_step *step = self->step;
  const operand *inputs = program_operands(self->code, step);
  uint32_t chosen = 0;
  if (has_dead_input(self, inputs)) return TF_OK;
  if (step->output_count > 1)
    STATUS_RETURN_IF_ERROR(
        read_choice(tensor_of(self, inputs[1]), step->output_count, &chosen, status));
  return hand_over(tensor_of(self, inputs[step->input_count + chosen]), tensor_of(self, inputs[0]),
                   inputs[0] & OPERAND_SPENT, status);
}

static TF_Code run_merge(const frame *self, TF_Status *status) {
  const program_step *step = self->step;
  const operand *inputs = program_operands(self->code, step), *outputs = inputs + step->input_count;
  uint32_t live = 0;
  while (live < step->input_count && !tensor_of(self, inputs[live])->storage) live++;
  if (live == step->input_count)
    return step->kind == STEP_MERGE
               ? TF_OK
               : status_invalid(status,
                                "it has no value, since it is in a branch that was not taken");
  STATUS_RETURN_IF_ERROR(hand_over(tensor_of(self, outputs[0]), tensor_of(self, inputs[live]),
                                   inputs[live] & OPERAND_SPENT, status));
  if (step->output_count == 1) return TF_OK;
  TF_Tensor *index = tensor_of(self, outputs[1]);
  STATUS_RETURN_IF_ERROR(
      tensor_init_host(index, &(tensor_layout){TF_INT32, {0}, 1, sizeof live}, status));
  memcpy(tensor_data(index), &live, sizeof live);
  return TF_OK;
}

/* The loop */

static inline TF_Code check_interruption(const run_options *options, TF_Status *status) {
  if (options->cancellation && UNLIKELY(cancellation_has_begun(options->cancellation)))
    return status_set(status, TF_CANCELLED, "the run was cancelled");
  return deadline_has_passed(options->deadline) ? deadline_refuse(status) : TF_OK;
}

static inline TF_Code advance(run *self, frame **top, TF_Status *status) {
  frame *current = *top;
  const program_step *step = current->step;
  if (LIKELY(step->kind == STEP_KERNEL)) {
    STATUS_RETURN_IF_ERROR(run_kernel(self, current, status));
  } else if (step->kind == STEP_SITE) {
    return enter_site(self, top, status);
  } else if (step->kind == STEP_COPY) {
    const operand *operands = program_operands(current->code, step);
    STATUS_RETURN_IF_ERROR(device_transfer(step->memory, tensor_of(current, operands[1]),
                                           tensor_of(current, operands[0]), status));
  } else if (step->kind == STEP_VERIFY) {
    const operand *operands = program_operands(current->code, step);
    for (uint32_t i = 0; i < step->input_count; i++)
      if (tensor_of(current, operands[i])->storage)
        STATUS_RETURN_IF_ERROR(storage_verify(tensor_of(current, operands[i])->storage, status));
  } else if (step->kind != STEP_NOTHING) {
    STATUS_RETURN_IF_ERROR(step->kind == STEP_SWITCH ? run_switch(current, status)
                                                     : run_merge(current, status));
  }
  finish_step(current);
  return TF_OK;
}

TF_Code interpreter_run(run self, const program *code, slot *slots, const program_step *first,
                        uint32_t count, TF_Status *status) {
  frame base = {code, first, first + count, .slots = slots}, *top = &base;
  uint64_t outer_deadline = deadline_of_this_thread;
  deadline_of_this_thread = self.options.deadline;
  TF_Code outcome;
  while ((outcome = check_interruption(&self.options, status)) == TF_OK) {
    bool has_ended = top->step == top->end;
    if (has_ended && !top->caller) break;
    outcome = has_ended ? leave_function(&self, &top, status) : advance(&self, &top, status);
    if (UNLIKELY(outcome != TF_OK)) break;
  }
  /* Only the innermost node is named, since a recursion may be thousands deep. */
  if (outcome != TF_OK && top->step != top->end && top->step->node)
    program_name_node(status, top->step->node, top->step->function);
  while (top->caller) pop(&self, &top);
  deadline_of_this_thread = outer_deadline;
  return outcome;
}

/* Only a user's kernel that executes a function can nest runs on one stack. */
static THREAD_LOCAL int nested_runs;

static COLD bool has_stack_for_another_run(void) {
  enum { MOST_NESTED_RUNS = 100, RESERVE = 48 * 1024 };
  static THREAD_LOCAL uintptr_t stack_end;
  pthread_attr_t attributes;
  if (!stack_end && pthread_getattr_np(pthread_self(), &attributes) == 0) {
    void *lowest;
    size_t size;
    if (pthread_attr_getstack(&attributes, &lowest, &size) == 0) stack_end = (uintptr_t)lowest;
    pthread_attr_destroy(&attributes);
  }
  return nested_runs < MOST_NESTED_RUNS &&
         (uintptr_t)__builtin_frame_address(0) - stack_end > RESERVE;
}

run_options run_options_of_kernel(const TF_OpKernelContext *context) {
  return (run_options){context->cancellation,
                       .deadline = deadline_inherit(context->plan->settings.resources->timeout_ms)};
}

TF_Code program_run(const program *self, TF_Tensor *const *inputs, TF_Tensor *const *outputs,
                    const plan_arg *memories, const run_options *options, TF_Status *status) {
  if (UNLIKELY(nested_runs) && !has_stack_for_another_run())
    return status_set(status, TF_RESOURCE_EXHAUSTED,
                      "kernels and functions have run each other %d times over, and the thread's "
                      "stack has no room for more",
                      nested_runs);
  frame *top = frame_new(self);
  if (!top) return status_no_memory(status);
  nested_runs++;
  _Atomic int threads = 0;
  run whole = {*options, .threads = &threads};
  TF_Code code;
  for (uint32_t i = 0; i < self->parameter_count; i++)
    STATUS_TRY(device_transfer(self->linker->has_one_memory ? NULL : inputs[i]->storage->device,
                               &top->slots[i].tensor, inputs[i], status));
  STATUS_TRY(self->schedule
                 ? concurrent_run(whole, self, top->slots, status)
                 : interpreter_run(whole, self, top->slots, self->steps, self->step_count, status));
  for (uint32_t i = 0; i < self->result_count; i++)
    STATUS_TRY(device_transfer(memories ? memories[i].memory : NULL, outputs[i],
                               tensor_of(top, self->results[i]), status));
done:
  for (uint32_t i = 0; code != TF_OK && i < self->result_count; i++) tensor_clear(outputs[i]);
  nested_runs--;
  frame_delete(top);
  return code;
}
