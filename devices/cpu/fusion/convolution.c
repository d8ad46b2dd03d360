#include "devices/cpu/fusion/convolution.h"

#include "devices/cpu/fusion/passes.h"
#include "devices/cpu/fusion/scaling.h"
#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/nn/winograd.h"
#include "devices/cpu/threads.h"

/* The kernel */

bool fused_convolution_measure(const fused_convolution *self, TF_Tensor *const *inputs,
                               shape_buffer *dims, window_job *job, epilogue *after) {
  if (!head_measure(&self->head, inputs, dims, job) ||
      (job->is_transposed ? job->geometry.channels : job->geometry.output_channels) !=
          self->columns)
    return false;
  *after = (epilogue){self->scaling, .gate = self->has_gate ? &self->gate : NULL};
  if (!self->has_residual) return true;
  after->scaling.residual = tensor_data(inputs[self->residual]);
  return shape_equal(tensor_shape(inputs[self->residual]), shape_of(dims));
}

int64_t fused_convolution_work(const fused_convolution *self, const window_job *job) {
  int64_t element_work = self->tail.work + (self->has_gate ? GATE_WORK : 0);
  int64_t pixel_work = window_pixel_work(job) + job->geometry.output_channels * element_work;
  /* With few pixels, the time goes into reading the weights. */
  return threads_total_work(window_pixels(&job->geometry) + (int64_t)sizeof(float), pixel_work);
}

/* False if the inputs do not suit it. */
static bool convolve(const fused_convolution *self, TF_OpKernelContext *context) {
  TF_Tensor *const *inputs = context->inputs;
  const TF_Tensor *images = inputs[self->source];
  prologue_job before = {&self->prologue, inputs};
  matrix_source source = {prologue_read, .data = &before};
  bool has_prologue = self->prologue.piece_count > 0, has_tail = self->tail.link_count > 0;
  shape_buffer dims;
  shape_buffer_set(&dims, tensor_shape(images));
  window_job job;
  epilogue after;
  if (!(has_prologue ? prologue_measure(&before, &dims) : images->count > 0) ||
      !fused_convolution_measure(self, inputs, &dims, &job, &after))
    return false;
  job.images = has_prologue ? NULL : tensor_data(images);
  job.source = has_prologue ? &source : NULL;
  after.threads = threads_wanted(context, fused_convolution_work(self, &job), 1);

  chain_job tail;
  if (has_tail && !chain_begin(&tail, &self->tail, after.threads, inputs, shape_of(&dims)))
    return false;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
  if (output) {
    job.output = tensor_data(output);
    if (has_tail) {
      tail.inputs[self->tail.fed] = tail.output = job.output;
      after.apply = chain_apply;
      after.job = &tail;
    }
    if (!(self->tries_winograd && winograd_suits(&job) && winograd_run(context, &job, &after)))
      convolution_run(context, &job, &after);
  }
  if (has_tail) chain_end(&tail);
  return true;
}

static void compute(void *state, TF_OpKernelContext *context) {
  if (!convolve(state, context)) fused_run_apart(state, context);
}

const fused_convolution *fused_convolution_of(const graph_node *node) {
  bool has_plan =
      !node->is_removed && !node->has_site && node->signature->role == GRAPH_OP && node->plan;
  return has_plan && node->plan->code.compute == compute ? node->plan->state : NULL;
}

/* The pass */

/* Of the heads that only the chain reads, finds the latest. */
static bool find_latest_head(const fusion *in, const found_chain *tail, found_head *out) {
  graph_node *latest = NULL;
  for (const found_link *link = tail->links; link < tail->links + tail->link_count; link++) {
    for (int k = 0; k < 2; k++) {
      graph_node *maker = link->operands[k]->node;
      if (!maker->is_removed && maker->where.device == in->device &&
          (!latest || maker->id > latest->id) && fusion_owns(in, link->operands[k]) &&
          find_head(maker, out))
        latest = maker;
    }
  }
  return latest && find_head(latest, out);
}

/* Whether the link at `index` reads the value, and no later one does. */
static bool is_last_reader(const found_chain *tail, int index, const graph_value *value) {
  for (int i = index; i < tail->link_count; i++) {
    graph_value *const *operands = tail->links[i].operands;
    if ((operands[0] == value || operands[1] == value) != (i == index)) return false;
  }
  return index < tail->link_count;
}

/* Makes the first links a scaling and a gate, as far as they can be, and the rest a chain. */
static TF_Code compile_epilogue(fusion *in, const found_chain *tail, const graph_value *x,
                                fused_convolution *out) {
  found_scaling found = {in, .columns = out->columns};
  int taken = 0;
  while (!out->has_gate && is_last_reader(tail, taken, x)) {
    const found_link *link = &tail->links[taken];
    if (!link->is_gate && !scaling_take(&found, link->node, x)) break;
    out->has_gate = link->is_gate;
    out->gate = link->gate;
    x = link->node->outputs;
    taken++;
  }
  out->scaling = found.scaling;
  out->has_residual = found.residual;
  if (found.residual) out->residual = fusion_input(in, found.residual);
  return found_chain_compile(tail, in, taken, x, &out->tail);
}

static TF_Code fuse_up_to(compiler *self, graph_node *last) {
  fusion whole;
  found_chain tail;
  found_head first;
  fusion_init(&whole, self, last);
  find_chain(&whole, last, &tail);
  if (!(tail.link_count > 0 ? find_latest_head(&whole, &tail, &first) : find_head(last, &first)))
    return TF_OK;
  const graph_value *result = first.nodes[0]->outputs;
  /* What is left out may be another head's to take. */
  found_chain_keep_readers(&tail, &whole, result);
  for (int i = 0; i < first.stage_count; i++)
    if (!fusion_add(&whole, first.nodes[i])) return TF_OK;

  fused_convolution made = {.columns = first.columns,
                            .is_depthwise = first.is_depthwise,
                            .is_pointwise = first.pointwise_channels > 0};
  if (first.pointwise_channels)
    find_prologue(&whole, first.source, first.pointwise_channels, &made.prologue);
  made.tries_winograd = !compiler_skips(self, CPU_WINOGRAD) &&
                        compiler_is_op(first.center, "Conv2D") &&
                        winograd_suits_filter(first.center->inputs[1]->constant);
  if (whole.node_count == 1 && !made.tries_winograd) return TF_OK;
  if (made.prologue.piece_count == 0) made.source = fusion_input(&whole, first.source);
  STATUS_RETURN_IF_ERROR(found_head_compile(&first, &whole, &made.head));
  STATUS_RETURN_IF_ERROR(compile_epilogue(&whole, &tail, result, &made));
  return fusion_replace(&whole, compute, &made.base, sizeof made);
}

TF_Code pass_fuse(compiler *self) {
  const node_list *nodes = &self->graph.nodes;
  size_t earliest = 0;
  while (earliest < nodes->count && !head_can_center_on(nodes->items[earliest])) earliest++;
  for (size_t id = nodes->count; id-- > earliest;)
    if (fusion_can_end_in(nodes->items[id]))
      STATUS_RETURN_IF_ERROR(fuse_up_to(self, nodes->items[id]));
  return TF_OK;
}
