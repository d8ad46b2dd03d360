#include "devices/cpu/fusion/convolution.h"

#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/threads.h"
#include "ops/family.h"

/* Its inputs are the head's two, and then the chain's. Where the chain reads the head's output,
 * the weights fill the place, and are not read. */
typedef struct fused_convolution {
  const plan *head;
  const window_attrs *window; /* NULL for a product */
  bool takes_batches;         /* of matrices */
  chain tail;
  int fed; /* the chain's input that is the head's output */
} fused_convolution;

/* Running */

/* A product is a convolution of one row of pixels by a window of one. */
static bool measure_product(const fused_convolution *self, const TF_Tensor *rows,
                            const TF_Tensor *weights, window_geometry *geometry,
                            shape_buffer *dims) {
  const int64_t *sizes = tensor_dims(weights);
  if ((self->takes_batches ? rows->rank < 2 : rows->rank != 2) ||
      tensor_dims(rows)[rows->rank - 1] != sizes[0])
    return false;
  int64_t count = rows->count / sizes[0];
  *geometry = (window_geometry){.batch = 1,
                                .z = WINDOW_UNIT_AXIS,
                                .y = WINDOW_UNIT_AXIS,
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
static bool measure(const fused_convolution *self, const TF_OpKernelContext *context,
                    window_job *job, shape_buffer *dims) {
  TF_Tensor *const *inputs = context->inputs;
  *job = (window_job){.op = self->window ? self->window->op : WINDOW_CONV,
                      .dtype = TF_FLOAT,
                      .images = tensor_data(inputs[0]),
                      .filter = tensor_data(inputs[1])};
  if (inputs[0]->count == 0) return false;
  if (!self->window) return measure_product(self, inputs[0], inputs[1], &job->geometry, dims);
  return window_rule(self->window, tensor_shape(inputs[0]), tensor_shape(inputs[1]), true,
                     &job->geometry, dims, NULL) == TF_OK &&
         job->geometry.y.output > 0 && job->geometry.x.output > 0;
}

static void compute(void *state, TF_OpKernelContext *context) {
  fused_convolution *self = state;
  TF_Tensor *chained[CHAIN_MAX_INPUTS] = {0};
  for (int i = 0; i < self->tail.input_count; i++)
    if (i != self->fed) chained[i] = context->inputs[2 + i];

  window_job job;
  shape_buffer dims;
  chain_job tail;
  bool is_tiled = false;
  if (measure(self, context, &job, &dims)) {
    int64_t pixel_work = window_pixel_work(&job) + job.geometry.output_channels * self->tail.work;
    epilogue after = {
        chain_apply, &tail,
        threads_wanted(context, threads_total_work(window_pixels(&job.geometry), pixel_work), 1)};
    is_tiled = chain_begin(&tail, &self->tail, after.threads, chained, shape_of(&dims));
    TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
    if (output) {
      tail.inputs[self->fed] = tail.output = job.output = tensor_data(output);
      convolution_run(context, &job, is_tiled ? &after : NULL);
    }
    if (is_tiled) chain_end(&tail);
  } else {
    self->head->code.compute(self->head->state, context);
  }
  if (is_tiled || context->status.code != TF_OK) return;

  TF_Tensor unfinished = *context->outputs[0];
  context->outputs[0]->storage = NULL;
  chained[self->fed] = &unfinished;
  chain_run_apart(&self->tail, context, chained);
  tensor_clear(&unfinished);
}

/* In a compiler */

static bool is_convolution(const graph_node *node) {
  return compiler_is_op(node, "Conv2D") || compiler_is_op(node, "DepthwiseConv2dNative");
}

static bool is_set(const graph_node *node, const char *attr) {
  const attr_value *value = attr_set_lookup(&node->signature->attrs, attr);
  return value && value->bits;
}

bool fused_can_start(const graph_node *node) {
  if (!compiler_may_replace(node) || node->where.device->driver || node->input_count != 2)
    return false;
  const TF_Tensor *weights = compiler_constant(node->inputs[1]);
  if (!weights || weights->dtype != TF_FLOAT || weights->count == 0) return false;
  if (is_convolution(node)) return has_channels_last(node);
  if (weights->rank != 2) return false;
  if (compiler_is_op(node, "MatMul"))
    return !is_set(node, "transpose_a") && !is_set(node, "transpose_b");
  return compiler_is_op(node, "BatchMatMulV2") && !is_set(node, "adj_x") && !is_set(node, "adj_y");
}

TF_Code fused_replace(compiler *from, graph_node *head, const found_chain *tail) {
  STATUS_RETURN_IF_ERROR(compiler_plan(from, head));
  fused_convolution made = {.head = head->plan,
                            .window = is_convolution(head) ? head->plan->state : NULL,
                            .takes_batches = compiler_is_op(head, "BatchMatMulV2"),
                            .tail = tail->chain};
  graph_value *inputs[2 + CHAIN_MAX_INPUTS] = {head->inputs[0], head->inputs[1]};
  for (int i = 0; i < made.tail.input_count; i++) {
    if (tail->inputs[i] == head->outputs) made.fed = i;
    inputs[2 + i] = tail->inputs[i] == head->outputs ? inputs[1] : tail->inputs[i];
  }
  fused_convolution *state = mem_alloc(sizeof *state);
  if (state) *state = made;
  /* The head's own kernel may run in this one's context, and then looks there for its engines. */
  kernel_code code = {.compute = compute, .destroy = mem_free, .engines = head->plan->code.engines};
  return chain_replace(from, head, tail, inputs, 2 + (uint32_t)made.tail.input_count, code, state);
}
