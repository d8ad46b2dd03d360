#include "kernel.h"

/* A nest, with its tensors in one run. */
typedef struct job {
  const loop_nest *nest;
  opyard_view output, operands[MAX_OPERANDS];
  int operand_count;
} job;

/* Broadcasting lines shapes up at their ends, so here the last axis is 1 and the one before is 2.
 */
static int64_t size_of(const opyard_view *tensor, int axis) {
  return axis <= tensor->rank ? tensor->dims[tensor->rank - axis] : 1;
}

static int64_t row_count(const opyard_view *tensor) {
  int64_t count = size_of(tensor, 1) != 0;
  for (int axis = 2; axis <= tensor->rank; axis++) count *= size_of(tensor, axis);
  return count;
}

/* The rows of an operand that go into a row of the output and those that follow it on axis 2. */
static operand_rows locate(const opyard_view *tensor, const opyard_view *output, int64_t row) {
  int64_t width = size_of(tensor, 1), offset = 0, stride = width;
  for (int axis = 2; axis <= tensor->rank; axis++) {
    if (size_of(tensor, axis) != 1) offset += row % size_of(output, axis) * stride;
    stride *= size_of(tensor, axis);
    row /= size_of(output, axis);
  }
  const float *first = offset ? (const float *)tensor->data + offset : tensor->data;
  return (operand_rows){first, width, size_of(tensor, 2) == 1 ? 0 : width};
}

static void run_rows(void *arg, int64_t begin, int64_t end) {
  const job *self = arg;
  int64_t width = size_of(&self->output, 1), height = size_of(&self->output, 2);
  operand_rows rows[MAX_OPERANDS];
  for (int64_t row = begin, count; row < end; row += count) {
    count = height - row % height;
    if (count > end - row) count = end - row;
    for (int i = 0; i < self->operand_count; i++)
      rows[i] = locate(&self->operands[i], &self->output, row);
    self->nest->run(rows, (float *)self->output.data + row * width, count);
  }
}

/* A rough measure in bytes: each node is taken to move one float for each element. */
static int64_t row_cost(const job *self) {
  int64_t widest = 1;
  for (int i = 0; i < self->operand_count; i++)
    if (size_of(&self->operands[i], 1) > widest) widest = size_of(&self->operands[i], 1);
  return widest * (self->nest->node_count + 1) * (int64_t)sizeof(float);
}

/* The two ways into the kernel keep their arguments differently. */
typedef opyard_view (*argument_finder)(void *arguments, bool is_output, int index);

static void prepare(job *self, const loop_nest *nest, argument_finder find, void *arguments) {
  self->nest = nest;
  self->output = find(arguments, true, nest->output);
  self->operand_count = nest->operand_count;
  for (int i = 0; i < self->operand_count; i++) {
    const operand *each = &nest->operands[i];
    self->operands[i] = each->source == FROM_CONSTANT
                            ? each->constant
                            : find(arguments, each->source == FROM_EARLIER_OUTPUT, each->index);
  }
}

static opyard_view find_in_context(void *context, bool is_output, int index) {
  return is_output ? opyard_kernel_context_output(context, index)
                   : opyard_kernel_context_input(context, index);
}

void kernel_compute(void *state, TF_OpKernelContext *context) {
  const program *self = state;
  TF_Code code = TF_OK;
  for (int i = 0; i < self->nest_count && code == TF_OK; i++) {
    job work;
    prepare(&work, &self->nests[i], find_in_context, context);
    code = opyard_kernel_context_parallel_for(context, row_count(&work.output), row_cost(&work),
                                              run_rows, &work);
  }
}

static opyard_view find_in_lists(void *lists, bool is_output, int index) {
  const DLTensor *tensor = &((const DLTensor **)lists)[is_output][index];
  return (opyard_view){.data = tensor->data, .dims = tensor->shape, .rank = tensor->ndim};
}

TF_Code kernel_call_directly(void *state, const DLTensor *inputs, const DLTensor *outputs,
                             TF_Status *status) {
  (void)status;
  const program *self = state;
  for (int i = 0; i < self->nest_count; i++) {
    job work;
    prepare(&work, &self->nests[i], find_in_lists, (const DLTensor *[]){inputs, outputs});
    run_rows(&work, 0, row_count(&work.output));
  }
  return TF_OK;
}
