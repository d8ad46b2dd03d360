#include "devices/cpu/fusion/convolution.h"

#include "devices/cpu/onednn/onednn.h"
#include "ops/family.h"

/* Its inputs are the head's two, and then the chain's, with the weights for the head's output. */
typedef struct layer {
  const plan *head;
  const window_attrs *window; /* NULL for a product */
  bool takes_batches;         /* of matrices */
  bool keeps_weights;
  onednn_weights kept;
  chain tail; /* may have no links */
  int fed;    /* the chain's input that is the head's output */
} layer;

/* Running */

/* A product is a convolution of one row of pixels by a window of one. */
static bool measure_product(const layer *self, const TF_Tensor *rows, const TF_Tensor *weights,
                            window_geometry *geometry, shape_buffer *dims) {
  const int64_t *sizes = tensor_dims(weights);
  if ((self->takes_batches ? rows->rank < 2 : rows->rank != 2) ||
      tensor_dims(rows)[rows->rank - 1] != sizes[0])
    return false;
  int64_t count = rows->count / sizes[0];
  *geometry = (window_geometry){.batch = 1,
                                .y = {1, 1, 1, 1, 1, 0},
                                .x = {count, count, 1, 1, 1, 0},
                                .channels = sizes[0],
                                .output_channels = sizes[1],
                                .groups = 1};
  dims->rank = rows->rank;
  memcpy(dims->dims, tensor_dims(rows), (size_t)rows->rank * sizeof(int64_t));
  dims->dims[rows->rank - 1] = sizes[1];
  return true;
}

/* False for what is wrong or empty, which the head's own kernel deals with. */
static bool measure(const layer *self, const TF_OpKernelContext *context, window_job *job,
                    shape_buffer *dims) {
  TF_Tensor *const *inputs = context->inputs;
  *job = (window_job){.op = self->window ? self->window->op : WINDOW_CONV,
                      .dtype = TF_FLOAT,
                      .images = tensor_data(inputs[0]),
                      .filter = tensor_data(inputs[1])};
  if (inputs[0]->count == 0) return false;
  if (!self->window) return measure_product(self, inputs[0], inputs[1], &job->geometry, dims);
  rule_inputs pair = rule_inputs_of_tensors(inputs, 2);
  return window_rule(self->window, &pair, &job->geometry, dims, NULL) == TF_OK &&
         job->geometry.y.output > 0 && job->geometry.x.output > 0;
}

/* Equal parts need only one of oneDNN's primitives. */
static int64_t images_per_part(int64_t batch, int64_t floats_per_image) {
  enum { PART_FLOATS = 1 << 19 };
  int64_t images = loop_min(batch, PART_FLOATS / floats_per_image);
  while (images > 1 && batch % images != 0) images--;
  return images > 1 ? images : 1;
}

static void run_in_parts(layer *self, TF_OpKernelContext *context, window_job job,
                         chain_job *tail) {
  const TF_Tensor *output = context->outputs[0];
  int64_t batch = job.geometry.batch, read = context->inputs[0]->count / batch;
  int64_t written = output->count / batch;
  int64_t part = job.geometry.batch = tail ? images_per_part(batch, written) : batch;
  float *results = tensor_data(output);
  if (tail) tail->inputs[self->fed] = results;
  for (int64_t image = 0; image < batch && context->status.code == TF_OK; image += part) {
    job.images = (const float *)tensor_data(context->inputs[0]) + image * read;
    job.output = results + image * written;
    if (!self->keeps_weights || !onednn_convolve_kept(context, &job, &self->kept))
      convolution_run(context, &job);
    if (tail) chain_apply(tail, results, image * written, (image + part) * written);
  }
}

static void compute(void *state, TF_OpKernelContext *context) {
  layer *self = state;
  bool has_tail = self->tail.link_count > 0;
  TF_Tensor *chained[CHAIN_MAX_INPUTS] = {0};
  for (int i = 0; i < self->tail.input_count; i++)
    if (i != self->fed) chained[i] = context->inputs[2 + i];

  window_job job;
  shape_buffer dims;
  chain_job tail;
  bool is_tiled = false;
  if (measure(self, context, &job, &dims)) {
    is_tiled = has_tail && chain_begin(&tail, &self->tail, context, chained, shape_of(&dims));
    if (kernel_allocate_output(context, 0, shape_of(&dims)))
      run_in_parts(self, context, job, is_tiled ? &tail : NULL);
    if (is_tiled) chain_end(&tail);
  } else {
    self->head->code.compute(self->head->state, context);
  }
  if (!has_tail || is_tiled || context->status.code != TF_OK) return;

  TF_Tensor unfinished = *context->outputs[0];
  context->outputs[0]->storage = NULL;
  chained[self->fed] = &unfinished;
  chain_run_apart(&self->tail, context, chained);
  tensor_clear(&unfinished);
}

static void destroy(void *state) {
  layer *self = state;
  onednn_weights_destroy(&self->kept);
  mem_free(self);
}

/* In a draft */

static bool is_convolution(const draft_step *step) {
  return draft_is_our_op(step, "Conv2D") || draft_is_our_op(step, "DepthwiseConv2dNative");
}

static bool is_set(const draft_step *step, const char *attr) {
  const attr_value *value = attr_set_lookup(&step->node->kind->attrs, attr);
  return value && value->bits;
}

bool layer_can_start(const draft *from, const draft_step *step) {
  if (!draft_is_ours(step) || step->where.device->driver || step->input_count != 2) return false;
  const TF_Tensor *weights = draft_constant(from, draft_inputs(from, step)[1]);
  if (!weights || weights->dtype != TF_FLOAT || weights->count == 0) return false;
  if (is_convolution(step)) return draft_is_channels_last(step);
  if (weights->rank != 2) return false;
  if (draft_is_our_op(step, "MatMul"))
    return !is_set(step, "transpose_a") && !is_set(step, "transpose_b");
  return draft_is_our_op(step, "BatchMatMulV2") && !is_set(step, "adj_x") && !is_set(step, "adj_y");
}

TF_Code layer_replace(draft *from, draft_step *head, const chain_draft *tail) {
  STATUS_RETURN_IF_ERROR(draft_plan(from, head));
  layer made = {.head = head->plan,
                .window = is_convolution(head) ? head->plan->state : NULL,
                .takes_batches = draft_is_our_op(head, "BatchMatMulV2"),
                .kept = ONEDNN_WEIGHTS_INIT};
  value_id inputs[2 + CHAIN_MAX_INPUTS] = {draft_inputs(from, head)[0],
                                           draft_inputs(from, head)[1]};
  if (tail) made.tail = tail->chain;
  for (int i = 0; tail && i < made.tail.input_count; i++) {
    if (tail->inputs[i] == head->first_output) made.fed = i;
    inputs[2 + i] = tail->inputs[i] == head->first_output ? inputs[1] : tail->inputs[i];
  }
  layer *state = mem_alloc(sizeof *state);
  if (state) *state = made;
  return chain_replace(from, head, tail, inputs, 2 + (uint32_t)made.tail.input_count,
                       (kernel_code){.compute = compute, .destroy = destroy}, state);
}

void layer_keep_weights(const draft_step *step) {
  if (step->kind == STEP_KERNEL && step->plan && step->plan->code.compute == compute)
    ((layer *)step->plan->state)->keeps_weights = true;
}
