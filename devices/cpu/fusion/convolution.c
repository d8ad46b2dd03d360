#include "devices/cpu/fusion/convolution.h"

#include "devices/cpu/onednn/onednn.h"
#include "ops/family.h"

/* The forms of one node's constant weights. Each is made by the first run that needs it. */
typedef struct kept_weights {
  onednn_weights packed;
  void *_Atomic aligned;
} kept_weights;

/* Its inputs are the head's two, and then the chain's, with the weights for the head's output. */
typedef struct fused_convolution {
  const plan *head;
  const window_attrs *window; /* NULL for a product */
  bool takes_batches;         /* of matrices */
  kept_weights *kept;         /* shared with other programs; NULL to pack the weights in each run */
  chain tail;                 /* may have no links */
  int fed;                    /* the chain's input that is the head's output */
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
static bool measure(const fused_convolution *self, const TF_OpKernelContext *context,
                    window_job *job, shape_buffer *dims) {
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

/* A checkpoint does not align its tensors. Our own loops read weights as they lie, and for those
 * that stay in the processor's cache, loads that straddle its lines cost a tenth of the time. */
static const void *aligned_weights(kept_weights *kept, const TF_Tensor *weights) {
  enum { MOST_CACHED = 2 << 20 };
  const void *own = tensor_data(weights);
  if (!kept || (uintptr_t)own % MEM_ALIGNMENT == 0 || tensor_bytes(weights) > MOST_CACHED)
    return own;
  void *found = atomic_load(&kept->aligned);
  void *copy = found ? NULL : mem_aligned(tensor_bytes(weights));
  if (!copy) return found ? found : own;
  memcpy(copy, own, tensor_bytes(weights));
  storage_page_out(weights->storage);
  if (atomic_compare_exchange_strong(&kept->aligned, &found, copy)) return copy;
  mem_free(copy);
  return found;
}

static void run_in_parts(fused_convolution *self, TF_OpKernelContext *context, window_job job,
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
    if (!self->kept || !onednn_convolve_kept(context, &job, &self->kept->packed)) {
      job.filter = aligned_weights(self->kept, context->inputs[1]);
      convolution_run(context, &job);
    }
    if (tail) chain_apply(tail, results, image * written, (image + part) * written);
  }
}

static void compute(void *state, TF_OpKernelContext *context) {
  fused_convolution *self = state;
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
                            .takes_batches = compiler_is_op(head, "BatchMatMulV2")};
  graph_value *inputs[2 + CHAIN_MAX_INPUTS] = {head->inputs[0], head->inputs[1]};
  if (tail) made.tail = tail->chain;
  for (int i = 0; tail && i < made.tail.input_count; i++) {
    if (tail->inputs[i] == head->outputs) made.fed = i;
    inputs[2 + i] = tail->inputs[i] == head->outputs ? inputs[1] : tail->inputs[i];
  }
  fused_convolution *state = mem_alloc(sizeof *state);
  if (state) *state = made;
  /* The head's own kernel may run in this one's context, and then looks there for its engines. */
  kernel_code code = {.compute = compute, .destroy = mem_free, .engines = head->plan->code.engines};
  return chain_replace(from, head, tail, inputs, 2 + (uint32_t)made.tail.input_count, code, state);
}

static void *create_kept(const TF_Tensor *weights) {
  kept_weights *kept = mem_alloc(sizeof *kept);
  if (kept)
    *kept =
        (kept_weights){.packed = {.lock = PTHREAD_MUTEX_INITIALIZER, .source = weights->storage}};
  return kept;
}

static void destroy_kept(void *state) {
  kept_weights *kept = state;
  onednn_weights_destroy(&kept->packed);
  mem_free(kept->aligned);
  mem_free(kept);
}

static uint64_t hash_string(const char *string) {
  return string ? hash_bytes(string, strlen(string)) : 0;
}

TF_Code fused_keep_weights(compiler *from, const graph_node *node) {
  static const derived_type packed_weights = {create_kept, destroy_kept};
  if (node->is_removed || node->has_site || !node->plan || node->plan->code.compute != compute)
    return TF_OK;
  const TF_Tensor *weights = compiler_constant(node->inputs[1]);
  /* Two nodes with the same weights may want them in different layouts. */
  uint64_t use = hash_mix(hash_string(node->name), hash_string(graph_function_name(node)));
  use = hash_mix(
      use, hash_bytes((const char *)tensor_dims(weights), (size_t)weights->rank * sizeof(int64_t)));
  fused_convolution *self = node->plan->state;
  self->kept = constant_pool_derive(&from->out->linker->constants, weights, &packed_weights, use);
  return self->kept ? TF_OK : status_no_memory(from->status);
}
