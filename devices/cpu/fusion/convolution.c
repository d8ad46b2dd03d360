#include "devices/cpu/fusion/convolution.h"

#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/threads.h"

/* Its inputs are the head's, and then the chain's. Where the chain reads the head's output, the
 * head's second input fills the place, and is not read. */
typedef struct fused_convolution {
  head head;
  chain tail;
  int fed; /* the chain's input that is the head's output */
} fused_convolution;

/* Returns whether the chain was applied too. */
static bool convolve(const fused_convolution *self, TF_OpKernelContext *context, window_job *job,
                     shape dims, TF_Tensor *const *chained) {
  TF_Tensor *output = kernel_allocate_output(context, 0, dims);
  if (!output) return false;
  int64_t pixel_work = window_pixel_work(job) + job->geometry.output_channels * self->tail.work;
  int64_t work = threads_total_work(window_pixels(&job->geometry), pixel_work);
  chain_job tail;
  epilogue after = {chain_apply, &tail, threads_wanted(context, work, 1)};
  bool is_tiled =
      self->tail.link_count > 0 && chain_begin(&tail, &self->tail, after.threads, chained, dims);
  tail.inputs[self->fed] = tail.output = job->output = tensor_data(output);
  convolution_run(context, job, is_tiled ? &after : NULL);
  if (is_tiled) chain_end(&tail);
  return is_tiled;
}

static void compute(void *state, TF_OpKernelContext *context) {
  fused_convolution *self = state;
  TF_Tensor *chained[CHAIN_MAX_INPUTS] = {0};
  for (int i = 0; i < self->tail.input_count; i++)
    if (i != self->fed) chained[i] = context->inputs[self->head.input_count + i];

  window_job job;
  shape_buffer dims;
  if (!head_measure(&self->head, context->inputs, &job, &dims))
    head_run_apart(&self->head, context, context->outputs[0]);
  else if (convolve(self, context, &job, shape_of(&dims), chained))
    return;
  if (self->tail.link_count == 0 || context->status.code != TF_OK) return;

  TF_Tensor unfinished = *context->outputs[0];
  context->outputs[0]->storage = NULL;
  chained[self->fed] = &unfinished;
  chain_run_apart(&self->tail, context, chained);
  tensor_clear(&unfinished);
}

TF_Code fused_replace(compiler *from, const found_head *first, const found_chain *tail) {
  fused_convolution made = {.head = first->head, .tail = tail->chain};
  graph_node *nodes[HEAD_MAX_STAGES + CHAIN_MAX_LINKS];
  graph_value *inputs[HEAD_MAX_INPUTS + CHAIN_MAX_INPUTS];
  fusion whole = {.nodes = nodes, .inputs = inputs};
  for (int i = 0; i < made.head.stage_count; i++) {
    STATUS_RETURN_IF_ERROR(compiler_plan(from, first->nodes[i]));
    made.head.stages[i].plan = first->nodes[i]->plan;
    nodes[whole.node_count++] = first->nodes[i];
  }
  const graph_value *fed = first->nodes[made.head.stage_count - 1]->outputs;
  for (int i = 0; i < made.tail.link_count; i++) nodes[whole.node_count++] = tail->nodes[i];
  for (int i = 0; i < made.head.input_count; i++) inputs[whole.input_count++] = first->inputs[i];
  for (int i = 0; i < made.tail.input_count; i++) {
    if (tail->inputs[i] == fed) made.fed = i;
    inputs[whole.input_count++] = tail->inputs[i] == fed ? first->inputs[1] : tail->inputs[i];
  }
  fused_convolution *state = mem_alloc(sizeof *state);
  if (state) *state = made;
  return fusion_replace(from, whole, (kernel_code){.compute = compute, .destroy = mem_free}, state);
}
