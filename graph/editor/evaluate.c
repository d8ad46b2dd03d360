/* Computing the tensors that depend on constants and known shapes alone, with the CPU's kernels. */
#include "attrs/rules.h"
#include "graph/editor/editor.h"
#include "proto/tensor.h"
#include "proto/values.h"
#include "runtime/eager/context.h"
#include "tensorflow/c/eager/c_api_experimental.h"

typedef struct evaluation {
  bool is_for_shapes; /* then only small tensors are computed, and what fails is not tried again */
  struct visit {
    TF_Operation *operation;
    int next_input;
    size_t reader; /* the visit to go back to */
  } * visits;
  size_t count, capacity;
  TF_Status *status;
} evaluation;

static bool has_only_small_outputs(const TF_Operation *operation) {
  int64_t count, total = 0;
  for (int i = 0; i < operation->form->output_count; i++) {
    if (rule_count(operation->outputs[i].shape, &count, NULL) != TF_OK || count == SHAPE_UNKNOWN ||
        count > EDITOR_SMALL_TENSOR - total)
      return false;
    total += count;
  }
  return true;
}

static bool is_pure(const TF_Operation *operation) {
  const node_form *form = operation->form;
  for (int i = 0; i < form->def->attr_count; i++)
    if (form->def->attrs[i].kind == ATTR_FUNC) return false;
  return !form->is_function && !(form->def->flags & OP_STATEFUL) && form->output_count > 0 &&
         (form->input_count > 0 || editor_is(operation, "Const")) &&
         !editor_is(operation, "PlaceholderWithDefault");
}

/* Values that need no kernel */

static TF_Code set_integers(TF_Output output, shape dims, const int64_t *numbers,
                            TF_Status *status) {
  TF_DataType dtype = editor_type_of(output);
  tensor_layout layout;
  STATUS_RETURN_IF_ERROR(tensor_layout_init(&layout, dtype, dims, status));
  for (int64_t i = 0; i < layout.count; i++)
    if (numbers[i] == SHAPE_UNKNOWN || (dtype != TF_INT64 && numbers[i] > INT32_MAX)) return TF_OK;
  TF_Tensor *value = tensor_new(status);
  if (!value || !(value = tensor_finish(value, tensor_init_host(value, &layout, status))))
    return TF_RESOURCE_EXHAUSTED;
  for (int64_t i = 0; i < layout.count; i++) {
    if (dtype == TF_INT64)
      ((int64_t *)tensor_data(value))[i] = numbers[i];
    else
      ((int32_t *)tensor_data(value))[i] = (int32_t)numbers[i];
  }
  editor_output_of(output)->value = value;
  return TF_OK;
}

static TF_Code read_constant(TF_Operation *constant, TF_Status *status) {
  TF_Tensor *value = tensor_new(status);
  if (!value) return TF_RESOURCE_EXHAUSTED;
  attr_value wire;
  TF_Code code = attr_set_get(&constant->form->attrs, "value", ATTR_TENSOR, false, &wire, status);
  if (code == TF_OK)
    code = constant->weights
               ? tensor_init_shared(value, constant->weights, status)
               : proto_decode_tensor(attr_bytes(wire), attr_length(wire), value, status);
  if (code == TF_OK && value->dtype != constant->form->output_types[0])
    code = status_invalid(status, "its value is a tensor of %s, which is not its dtype",
                          dtype_name(value->dtype));
  constant->outputs[0].value = tensor_finish(value, code);
  return code;
}

/* Sets the output's value if it follows from an attribute or from shapes. */
static TF_Code look_up(TF_Output output, TF_Status *status) {
  TF_Operation *operation = output.oper;
  if (editor_is(operation, "Const")) return read_constant(operation, status);
  bool is_shape = editor_is(operation, "Shape") || editor_is(operation, "ShapeN");
  int64_t number = SHAPE_UNKNOWN;
  if (is_shape || editor_is(operation, "Size") || editor_is(operation, "Rank")) {
    shape of = editor_output_of(operation->inputs[output.index].from)->shape;
    if (of.rank == SHAPE_UNKNOWN) return TF_OK;
    if (is_shape) return set_integers(output, (shape){1, &(int64_t){of.rank}}, of.dims, status);
    number = of.rank;
    if (editor_is(operation, "Size")) STATUS_RETURN_IF_ERROR(rule_count(of, &number, status));
  } else if (editor_is(operation, "StridedSlice") && editor_output_of(output)->shape.rank == 0 &&
             editor_is(operation->inputs[0].from.oper, "Shape") &&
             editor_is(operation->inputs[1].from.oper, "Const") &&
             editor_is(operation->inputs[2].from.oper, "Const") &&
             editor_is(operation->inputs[3].from.oper, "Const")) {
    shape_buffer one; /* size of a shape, whose others may be unknown */
    STATUS_RETURN_IF_ERROR(evaluate_slice_of_sizes(operation, &one, status));
    if (one.rank == 1) number = one.dims[0];
  }
  return number == SHAPE_UNKNOWN ? TF_OK : set_integers(output, (shape){0}, &number, status);
}

/* Running kernels */

static TF_Code start_evaluator(TF_Graph *owner, TF_Status *status) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  if (!options) return status_no_memory(status);
  options->gpu_limit = 0;
  owner->evaluator = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
  return status->code;
}

static void prepare_op(TFE_Op *op, const TF_Operation *operation, TF_Status *status) {
  const node_form *form = operation->form;
  TFE_OpSetDevice(op, "/device:CPU:0", status);
  for (uint32_t i = 0; i < form->attrs.count && status->code == TF_OK; i++) {
    arena scratch = {0};
    const attr_entry *entry = &form->attrs.entries[i];
    TF_Buffer *bytes = proto_finish(proto_from_attr(entry->value, &scratch), &scratch, status);
    if (bytes) TFE_OpSetAttrValueProto(op, entry->name, bytes->data, bytes->length, status);
    TF_DeleteBuffer(bytes);
  }
  for (int i = 0; i < form->input_count && status->code == TF_OK; i++) {
    TFE_TensorHandle *input =
        TFE_NewTensorHandle(editor_output_of(operation->inputs[i].from)->value, status);
    if (input) TFE_OpAddInput(op, input, status);
    TFE_DeleteTensorHandle(input);
  }
}

static TF_Code run_kernel(TF_Operation *operation, TF_Status *status) {
  TF_Graph *owner = editor_root(operation->graph);
  if (!owner->evaluator) STATUS_RETURN_IF_ERROR(start_evaluator(owner, status));
  int count = operation->form->output_count;
  TFE_TensorHandle **results = mem_zeroed((size_t)count, sizeof(void *));
  if (!results) return status_no_memory(status);
  TFE_Op *op = TFE_NewOp(owner->evaluator, operation->form->def->name, status);
  if (op) prepare_op(op, operation, status);
  if (status->code == TF_OK) TFE_Execute(op, results, &count, status);
  for (int i = 0; i < count; i++) {
    editor_output *output = &operation->outputs[i];
    if (status->code == TF_OK && !output->value)
      output->value = TFE_TensorHandleResolve(results[i], status);
    TFE_DeleteTensorHandle(results[i]);
  }
  TFE_DeleteOp(op);
  mem_free((void *)results);
  return status->code;
}

/* The walk. It ends with the target's value set, or at the first tensor that cannot have one. */

/* Finds the value at once, or starts a visit to its operation, or does neither. */
static TF_Code reach(evaluation *self, TF_Output output, size_t reader) {
  TF_Operation *operation = output.oper;
  if (operation->is_being_evaluated || !is_pure(operation) ||
      (self->is_for_shapes && (operation->is_opaque || !has_only_small_outputs(operation))))
    return TF_OK;
  struct visit *visits = mem_grow(self->visits, self->count, &self->capacity, sizeof *visits);
  if (!visits) return status_no_memory(self->status);
  self->visits = visits;
  visits[self->count++] = (struct visit){operation, 0, reader};
  operation->graph->has_evaluated = true;
  STATUS_RETURN_IF_ERROR(look_up(output, self->status));
  operation->is_being_evaluated = !editor_output_of(output)->value;
  return TF_OK;
}

static TF_Code walk(evaluation *self, TF_Output target) {
  STATUS_RETURN_IF_ERROR(reach(self, target, 0));
  for (size_t at = 0; self->count && !editor_output_of(target)->value;) {
    struct visit *visit = &self->visits[at];
    TF_Operation *operation = visit->operation;
    if (visit->next_input == operation->form->input_count) {
      TF_Code code = run_kernel(operation, self->status);
      if (code != TF_OK) status_prefix(self->status, "node %s: ", QUOTED(operation->name));
      if (code != TF_OK) return code;
      operation->is_being_evaluated = false;
      at = visit->reader;
      continue;
    }
    TF_Output input = operation->inputs[visit->next_input++].from;
    size_t visited = self->count;
    if (!editor_output_of(input)->value) STATUS_RETURN_IF_ERROR(reach(self, input, at));
    if (editor_output_of(input)->value) continue;
    if (self->count == visited) break;
    at = visited;
  }
  return TF_OK;
}

static void forget_values(TF_Operation *operation, int64_t most_kept) {
  for (editor_output *output = operation->outputs;
       output < operation->outputs + operation->form->output_count; output++) {
    if (!output->value || output->value->count <= most_kept) continue;
    TF_DeleteTensor(output->value);
    output->value = NULL;
  }
}

static void finish(evaluation *self) {
  bool would_fail_again = self->status->code != TF_RESOURCE_EXHAUSTED;
  for (size_t i = 0; i < self->count; i++) {
    TF_Operation *operation = self->visits[i].operation;
    operation->is_opaque |= operation->is_being_evaluated && would_fail_again;
    operation->is_being_evaluated = false;
    forget_values(operation, EDITOR_SMALL_TENSOR);
  }
  mem_free(self->visits);
}

TF_Code evaluate_small(TF_Output output, const TF_Tensor **out, TF_Status *status) {
  TF_Status outcome = {0};
  if (!editor_output_of(output)->value) {
    evaluation self = {.is_for_shapes = true, .status = &outcome};
    walk(&self, output);
    finish(&self);
  }
  *out = editor_output_of(output)->value;
  /* Any other failure is the run's to report, if that tensor is ever needed. */
  TF_Code code = outcome.code == TF_RESOURCE_EXHAUSTED ? status_copy(status, &outcome) : TF_OK;
  status_destroy(&outcome);
  return code;
}

void evaluate_forget(TF_Graph *self) {
  for (size_t i = 0; self->has_evaluated && i < self->operation_count; i++) {
    forget_values(self->operations[i], -1);
    self->operations[i]->is_opaque = false;
  }
  self->has_evaluated = false;
}

unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output, TF_Tensor **result,
                                     TF_Status *status) {
  if (!status_require(graph && result, "the graph or the result", status)) return false;
  *result = NULL;
  if (editor_check_output(graph, output, status) != TF_OK) return false;
  TF_Status outcome = {0};
  evaluation self = {.status = &outcome};
  editor_lock(graph);
  const editor_output *target = editor_output_of(output);
  if (!target->value) walk(&self, output);
  if (target->value) *result = editor_copy_tensor(target->value, &outcome);
  finish(&self);
  editor_unlock(graph);
  if (outcome.code != TF_OK) status_copy(status, &outcome);
  status_destroy(&outcome);
  return *result != NULL;
}
