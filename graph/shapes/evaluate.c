/* Computes the values that depend on constants and known shapes alone, with the CPU's kernels. */
#include "graph/constant.h"
#include "graph/shapes/shapes.h"
#include "runtime/kernel_api/kernel.h"

bool graph_is_pure(const graph_node *node) {
  const graph_signature *signature = node->signature;
  if (graph_has_trait(node, OP_IS_CONSTANT)) return !signature->defect;
  return signature->entry && !graph_defect_of(node) && !graph_is_stateful(node) &&
         !signature->function_count && !signature->control && !signature->v1 &&
         !signature->has_references && signature->outputs.count > 0 && node->input_count > 0;
}

/* Running a kernel */

static const plan_settings one_thread = {.intra_op_threads = 1};

static TF_Code run_plan(const plan *kernel, graph_node *node, TF_Status *status) {
  uint32_t inputs = node->input_count, outputs = (uint32_t)graph_output_count(node), made = 0;
  TF_Tensor **tensors = mem_alloc((inputs + outputs) * sizeof(void *));
  if (!tensors) return status_no_memory(status);
  for (uint32_t i = 0; i < inputs; i++) tensors[i] = node->inputs[i]->constant;
  TF_Tensor **results = tensors + inputs;
  while (made < outputs && (results[made] = tensor_new(status))) made++;
  TF_Code code = made == outputs
                     ? kernel_run(kernel, tensors, results, kernel_never_spent, NULL, status)
                     : TF_RESOURCE_EXHAUSTED;
  for (uint32_t i = 0; i < made; i++) {
    if (code == TF_OK && !node->outputs[i].constant)
      node->outputs[i].constant = results[i];
    else
      TF_DeleteTensor(results[i]);
  }
  mem_free((void *)tensors);
  return code;
}

static TF_Code run_kernel(graph_node *node, const attr_set *attrs, const plan_settings *settings,
                          bool runs_any_kernel, TF_Status *status) {
  const graph_signature *signature = node->signature;
  device *host = device_cpu(0, status);
  if (!host) return TF_RESOURCE_EXHAUSTED;
  placement where;
  STATUS_RETURN_IF_ERROR(placer_choose(signature->entry, attrs, &device_name_any,
                                       &(placer_options){&host, 1, .soft = false}, &where, status));
  if (!runs_any_kernel && where.kernel->origin)
    return status_set(status, TF_UNIMPLEMENTED, "%s has a kernel of the program's", signature->op);
  plan kernel;
  STATUS_RETURN_IF_ERROR(
      plan_init(&kernel, signature->def, attrs, where, settings ? settings : &one_thread, status));
  TF_Code code = run_plan(&kernel, node, status);
  plan_destroy(&kernel);
  return code;
}

TF_Code graph_evaluate_node(graph_node *node, const plan_settings *settings, bool runs_any_kernel,
                            TF_Status *status) {
  if (graph_has_trait(node, OP_IS_CONSTANT)) return graph_decode_constant(node, status);
  TF_Code code = TF_OK;
  if (graph_has_trait(node, OP_FORWARDS_INPUTS)) {
    for (uint32_t i = 0; i < node->input_count && code == TF_OK; i++)
      if (!node->outputs[i].constant)
        code = graph_set_constant(&node->outputs[i], node->inputs[i]->constant, status);
    return code;
  }
  attr_set attrs;
  attr_set_init(&attrs);
  code = graph_node_attrs(node, &attrs, status);
  if (code == TF_OK) code = run_kernel(node, &attrs, settings, runs_any_kernel, status);
  attr_set_destroy(&attrs);
  return code;
}

TF_Code graph_try_kernel(const graph_node *node, TF_Status *status) {
  const graph_signature *signature = node->signature;
  plan kernel;
  placement where = {device_cpu(0, status), node->where.kernel};
  if (!where.device) return TF_RESOURCE_EXHAUSTED;
  STATUS_RETURN_IF_ERROR(
      plan_init(&kernel, signature->def, &signature->attrs, where, &one_thread, status));
  plan_destroy(&kernel);
  return TF_OK;
}

/* Values that follow from shapes */

static TF_Code set_integers(graph_value *output, shape dims, const int64_t *numbers,
                            TF_Status *status) {
  TF_DataType dtype = output->dtype;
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
  output->constant = value;
  return TF_OK;
}

static bool takes_one_size(const graph_node *node) {
  if (!graph_is_op(node, "StridedSlice") || node->outputs->shape.rank != 0) return false;
  const graph_node *whole = node->inputs[0]->node;
  if (!graph_is_op(whole, "Shape") || graph_defect_of(whole) || whole->is_removed) return false;
  for (uint32_t i = 1; i < node->input_count; i++)
    if (!graph_has_trait(node->inputs[i]->node, OP_IS_CONSTANT)) return false;
  return true;
}

/* Sets the value if it follows from shapes, without its node's inputs being known. */
static TF_Code look_up(graph_value *output, TF_Status *status) {
  const graph_node *node = output->node;
  int64_t number = SHAPE_UNKNOWN;
  if (graph_has_trait(node, OP_READS_ONLY_SHAPES)) {
    shape of = node->inputs[graph_value_index(output)]->shape;
    if (of.rank == SHAPE_UNKNOWN) return TF_OK;
    if (graph_is_op(node, "Rank"))
      number = of.rank;
    else if (graph_is_op(node, "Size"))
      STATUS_RETURN_IF_ERROR(rule_count(of, &number, status));
    else
      return set_integers(output, (shape){1, &(int64_t){of.rank}}, of.dims, status);
  } else if (takes_one_size(node)) {
    shape_buffer one; /* size of a shape, whose others may be unknown */
    STATUS_RETURN_IF_ERROR(graph_evaluate_slice_of_shape(node, &one, status));
    if (one.rank == 1) number = one.dims[0];
  }
  return number == SHAPE_UNKNOWN ? TF_OK : set_integers(output, (shape){0}, &number, status);
}

/* The walk. It ends with the target's value set, or at the first value that cannot be known. */

typedef struct evaluation {
  /* NULL if it is for shapes. Then only small tensors are computed, and only with our own kernels,
   * and what fails is not tried again. */
  const plan_settings *settings;
  struct visit {
    graph_node *node;
    uint32_t next_input;
    size_t reader; /* the visit to go back to */
  } * visits;
  size_t count, capacity;
  TF_Status *status;
} evaluation;

static bool has_only_small_outputs(const graph_node *node) {
  int64_t count, total = 0;
  for (int i = 0; i < graph_output_count(node); i++) {
    if (rule_count(node->outputs[i].shape, &count, NULL) != TF_OK || count == SHAPE_UNKNOWN ||
        count > SHAPES_SMALL_TENSOR - total)
      return false;
    total += count;
  }
  return true;
}

static bool can_evaluate(const evaluation *self, const graph_node *node) {
  /* Until it is known what is fed, a default is no constant. */
  if (node->is_being_evaluated || node->is_removed || !graph_is_pure(node) ||
      (graph_is_op(node, "PlaceholderWithDefault") && !node->where.device))
    return false;
  return self->settings ||
         (!node->cannot_be_evaluated && graph_is_builtin(node) && has_only_small_outputs(node));
}

/* Takes the value of an inlined call's output from its function, as far as that is known. */
static TF_Code take_result(graph_value *output, TF_Status *status) {
  const TF_Tensor *result = graph_through_calls(output)->constant;
  return result && !output->constant ? graph_set_constant(output, result, status) : TF_OK;
}

/* Finds the value at once, or starts a visit to its node, or does neither. */
static TF_Code reach(evaluation *self, graph_value *value, size_t reader) {
  value = graph_through_calls(value);
  graph_node *node = value->node;
  if (value->constant || !can_evaluate(self, node)) return TF_OK;
  struct visit *visits = mem_grow(self->visits, self->count, &self->capacity, sizeof *visits);
  if (!visits) return status_no_memory(self->status);
  self->visits = visits;
  visits[self->count++] = (struct visit){node, 0, reader};
  STATUS_RETURN_IF_ERROR(look_up(value, self->status));
  node->is_being_evaluated = !value->constant;
  return TF_OK;
}

static TF_Code finish_visit(evaluation *self, graph_node *node) {
  for (uint32_t i = 0; i < node->input_count; i++)
    STATUS_RETURN_IF_ERROR(take_result(node->inputs[i], self->status));
  TF_Code code = graph_evaluate_node(node, self->settings, self->settings != NULL, self->status);
  if (code != TF_OK) status_prefix(self->status, "node %s: ", QUOTED(node->name));
  node->is_being_evaluated = code != TF_OK;
  return code;
}

static TF_Code walk(evaluation *self, const graph_value *target) {
  for (size_t at = 0; self->count && !target->constant;) {
    struct visit *visit = &self->visits[at];
    graph_node *node = visit->node;
    if (visit->next_input == node->input_count) {
      STATUS_RETURN_IF_ERROR(finish_visit(self, node));
      at = visit->reader;
      continue;
    }
    graph_value *input = graph_through_calls(node->inputs[visit->next_input++]);
    size_t visited = self->count;
    STATUS_RETURN_IF_ERROR(reach(self, input, at));
    if (input->constant) continue;
    if (self->count == visited) break;
    at = visited;
  }
  return TF_OK;
}

static void forget_values(graph_node *node, int64_t most_kept) {
  for (int i = 0; !node->has_weights && i < graph_output_count(node); i++) {
    TF_Tensor **constant = &node->outputs[i].constant;
    if (!*constant || (*constant)->count <= most_kept) continue;
    TF_DeleteTensor(*constant);
    *constant = NULL;
  }
}

static TF_Code evaluate(graph_value *value, const plan_settings *settings, TF_Tensor *out,
                        TF_Status *status) {
  evaluation self = {.settings = settings, .status = status};
  TF_Code code = reach(&self, value, 0);
  if (code == TF_OK) code = walk(&self, value);
  if (code == TF_OK && out && value->constant)
    code = tensor_init_shared(out, value->constant, status);
  for (size_t i = 0; i < self.count; i++) {
    graph_node *node = self.visits[i].node;
    node->cannot_be_evaluated |= node->is_being_evaluated && code != TF_RESOURCE_EXHAUSTED;
    node->is_being_evaluated = false;
    forget_values(node, SHAPES_SMALL_TENSOR);
  }
  mem_free(self.visits);
  return code;
}

TF_Code graph_evaluate_small(graph_value *value, const TF_Tensor **out, TF_Status *status) {
  value = graph_through_calls(value);
  /* Any other failure is the run's to report, if that tensor is ever needed. */
  if (!value->constant && evaluate(value, NULL, NULL, NULL) == TF_RESOURCE_EXHAUSTED)
    return status_no_memory(status);
  *out = value->constant;
  return TF_OK;
}

TF_Code graph_evaluate(graph_value *value, const plan_settings *settings, TF_Tensor *out,
                       TF_Status *status) {
  return evaluate(graph_through_calls(value), settings, out, status);
}

void graph_forget_values(graph *owner) {
  for (size_t i = 0; i < owner->nodes.count; i++) {
    forget_values(owner->nodes.items[i], -1);
    owner->nodes.items[i]->cannot_be_evaluated = false;
  }
}
