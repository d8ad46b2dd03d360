/* Runs the steps whose inputs are all constants, and keeps their outputs as constants. One that
 * fails is left to fail when the program runs. */
#include "attrs/rules.h"
#include "graph/run/passes.h"
#include "runtime/kernel_api/kernel.h"

/* An output may be this much larger than the inputs that it replaces. */
enum { MOST_GROWTH = 1 << 20 };

static bool is_foldable(const draft *self, const draft_step *step) {
  if (!draft_is_ours(step) || step->input_count == 0) return false;
  for (uint32_t i = 0; i < step->input_count; i++)
    if (!draft_constant(self, draft_inputs(self, step)[i])) return false;
  return true;
}

static size_t room_for_outputs(const draft *self, const draft_step *step) {
  size_t room = MOST_GROWTH;
  for (uint32_t i = 0; i < step->input_count; i++)
    room += tensor_bytes(draft_constant(self, draft_inputs(self, step)[i]));
  return room;
}

static bool outgrows(const draft *self, const draft_step *step, const shape *outputs) {
  size_t room = room_for_outputs(self, step), size;
  for (uint32_t i = 0; i < step->output_count; i++, room -= size) {
    int64_t count;
    if (rule_count(outputs[i], &count, NULL) != TF_OK) return true;
    size_t element = dtype_size(self->values[step->first_output + i].dtype);
    if (__builtin_mul_overflow(count == SHAPE_UNKNOWN ? 0 : count, element, &size) || size > room)
      return true;
  }
  return false;
}

/* Asks the shape function, so that a huge output is not computed only to be thrown away. */
static TF_Code foresee_growth(draft *self, const draft_step *step, bool *out_is_too_large) {
  shape *shapes = mem_alloc(step->input_count * (sizeof(shape) + sizeof(void *)));
  if (!shapes) return status_no_memory(self->status);
  const TF_Tensor **values = (const TF_Tensor **)(shapes + step->input_count);
  for (uint32_t i = 0; i < step->input_count; i++) {
    const TF_Tensor *input = draft_constant(self, draft_inputs(self, step)[i]);
    shapes[i] = tensor_shape(input);
    values[i] = input->storage->device ? NULL : input;
  }
  const graph_signature *signature = step->node->kind->signature;
  TF_ShapeInferenceContext inference;
  TF_Code code = shape_inference_run(&inference, signature->def, signature->attrs, shapes, values,
                                     (int)step->input_count, NULL);
  *out_is_too_large = code == TF_OK && outgrows(self, step, inference.outputs);
  shape_inference_destroy(&inference);
  mem_free(shapes);
  return code == TF_RESOURCE_EXHAUSTED ? status_no_memory(self->status) : TF_OK;
}

static bool is_never_spent(const TF_Tensor *input UNUSED) { return false; }

/* `tensors` has room for the inputs and the outputs, each unset. */
static bool compute(const draft *self, const draft_step *step, TF_Tensor **tensors) {
  TF_Tensor **outputs = tensors + step->input_count;
  for (uint32_t i = 0; i < step->input_count; i++) {
    const TF_Tensor *input = draft_constant(self, draft_inputs(self, step)[i]);
    if (device_transfer(step->plan->inputs[i].memory, tensors[i], input, NULL) != TF_OK)
      return false;
  }
  if (kernel_run(step->plan, tensors, outputs, is_never_spent, NULL, NULL) != TF_OK) return false;
  size_t size = 0;
  for (uint32_t i = 0; i < step->output_count; i++) size += tensor_bytes(outputs[i]);
  return size <= room_for_outputs(self, step);
}

static TF_Code fold(draft *self, draft_step *step) {
  uint32_t count = step->input_count + step->output_count, made = 0;
  TF_Tensor **tensors = mem_zeroed(count, sizeof(void *));
  while (tensors && made < count && (tensors[made] = tensor_new(NULL))) made++;
  if (tensors && made == count && compute(self, step, tensors)) {
    for (uint32_t i = 0; i < step->output_count; i++) {
      self->values[step->first_output + i].constant = tensors[step->input_count + i];
      tensors[step->input_count + i] = NULL;
    }
    draft_remove(self, step);
  }
  for (uint32_t i = 0; i < made; i++) TF_DeleteTensor(tensors[i]);
  mem_free((void *)tensors);
  return made == count ? TF_OK : status_no_memory(self->status);
}

TF_Code pass_fold(draft *self) {
  for (draft_step *step = self->steps; step < self->steps + self->step_count; step++) {
    if (!is_foldable(self, step)) continue;
    bool is_too_large;
    STATUS_RETURN_IF_ERROR(foresee_growth(self, step, &is_too_large));
    if (is_too_large) continue;
    STATUS_RETURN_IF_ERROR(draft_plan(self, step));
    STATUS_RETURN_IF_ERROR(fold(self, step));
  }
  return TF_OK;
}
