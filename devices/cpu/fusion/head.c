#include "devices/cpu/fusion/head.h"

#include "devices/cpu/fusion/chain.h"
#include "ops/nn/slide_gradients.h"

/* Finding one */

static bool is_set(const graph_node *node, const char *attr) {
  const attr_value *value = attr_set_lookup(&node->signature->attrs, attr);
  return value && value->bits;
}

static bool find_center(const graph_node *node, stage_kind *out) {
  static const struct {
    const char *op;
    stage_kind kind;
    const char *transposes[2];
  } centers[] = {
      {"Conv2D", .kind = STAGE_CONVOLUTION},
      {"DepthwiseConv2dNative", .kind = STAGE_CONVOLUTION},
      {"Conv3D", .kind = STAGE_CONVOLUTION},
      {"Conv2DBackpropInput", .kind = STAGE_TRANSPOSED},
      {"Conv3DBackpropInputV2", .kind = STAGE_TRANSPOSED},
      {"MatMul", STAGE_PRODUCT, {"transpose_a", "transpose_b"}},
      {"BatchMatMulV2", STAGE_BATCHED_PRODUCT, {"adj_x", "adj_y"}},
  };
  if (!compiler_may_replace(node) || node->where.device->driver || node->input_count < 2)
    return false;
  const TF_Tensor *weights = compiler_constant(node->inputs[1]);
  if (!weights || weights->dtype != TF_FLOAT || weights->count == 0) return false;
  for (size_t i = 0; i < COUNT_OF(centers); i++) {
    if (!compiler_is_op(node, centers[i].op)) continue;
    const char *const *transposes = centers[i].transposes;
    *out = centers[i].kind;
    if (!transposes[0]) return has_channels_last(node);
    return weights->rank == 2 && !is_set(node, transposes[0]) &&
           (packed_matrix_of(weights) || !is_set(node, transposes[1]));
  }
  return false;
}

bool head_can_center_on(const graph_node *node) { return find_center(node, &(stage_kind){0}); }

/* A walk from a head's last node to its first, which notes the stages in that order. */
typedef struct walk {
  graph_node *next; /* NULL where something else needs that node too */
  found_head *found;
} walk;

static void take(walk *self, stage_kind kind) {
  graph_node *node = self->next;
  head *stages = &self->found->head;
  self->found->nodes[stages->stage_count] = node;
  stages->stages[stages->stage_count++].kind = kind;
  const graph_value *input = node->inputs[0];
  bool is_private = input->readers == 1 && !input->node->is_awaited &&
                    input->node->where.device == node->where.device;
  self->next = is_private ? input->node : NULL;
}

static bool take_op(walk *self, const char *op, stage_kind kind) {
  if (!self->next || !compiler_is_op(self->next, op)) return false;
  take(self, kind);
  return true;
}

/* Only the Squeeze that takes away the height of a row of pixels. */
static void take_squeeze(walk *self) {
  if (!self->next || !compiler_is_op(self->next, "Squeeze")) return;
  const attr_value *axes = attr_set_lookup(&self->next->signature->attrs, "squeeze_dims");
  if (axes && attr_length(*axes) == 1 &&
      (attr_items(*axes)->bits == 1 || attr_items(*axes)->bits == 1 - WINDOW_IMAGES))
    take(self, STAGE_SQUEEZE);
}

static bool take_stages(walk *self) {
  take_squeeze(self);
  bool is_dilated = take_op(self, "BatchToSpaceND", STAGE_TO_SPACE);
  if (is_dilated) take_squeeze(self);
  stage_kind center;
  if (!self->next || !find_center(self->next, &center)) return false;
  if (center != STAGE_CONVOLUTION &&
      (is_dilated || (center != STAGE_TRANSPOSED && self->found->head.stage_count > 0)))
    return false;
  take(self, center);
  if (!is_dilated) return true;
  take_op(self, "ExpandDims", STAGE_EXPAND);
  return take_op(self, "SpaceToBatchND", STAGE_TO_BATCH);
}

bool find_head(graph_node *last, found_head *out) {
  found_head backwards;
  backwards.head.stage_count = 0;
  if (!take_stages(&(walk){last, &backwards})) return false;
  out->head = (head){.stage_count = backwards.head.stage_count};
  for (int i = 0, from = out->head.stage_count - 1; from >= 0; i++, from--) {
    graph_node *node = out->nodes[i] = backwards.nodes[from];
    out->head.stages[i].kind = backwards.head.stages[from].kind;
    for (uint32_t k = i > 0; k < node->input_count; k++)
      out->inputs[out->head.input_count++] = node->inputs[k];
  }
  return true;
}

/* Measuring a run. The stages take turns to change the shape. */

enum { MAX_BLOCK_RANK = 3 };

typedef struct measuring {
  window_job *job;
  shape_buffer *dims;
  /* What SpaceToBatchND did along the last `block_rank` axes of pixels. */
  int block_rank;
  int64_t blocks[MAX_BLOCK_RANK], lengths[MAX_BLOCK_RANK], before[MAX_BLOCK_RANK];
} measuring;

/* Reads a block shape and its paddings or crops. Each number fits 31 bits, so no sum overflows. */
static bool read_blocks(const measuring *self, TF_Tensor *const *pair, int64_t *blocks,
                        int64_t (*margins)[2]) {
  int rank = self->dims->rank - 2;
  rule_inputs inputs = rule_inputs_of_tensors(pair, 2);
  rule_ints lists[2];
  if (rank < 1 || rank > MAX_BLOCK_RANK ||
      rule_read_ints(&inputs, 0, 1, 1, "", &lists[0], NULL) != TF_OK || lists[0].count != rank ||
      rule_read_ints(&inputs, 1, 2, 2, "", &lists[1], NULL) != TF_OK ||
      !shape_equal(tensor_shape(pair[1]), (shape){2, (int64_t[]){rank, 2}}))
    return false;
  for (int64_t i = 0; i < rank; i++) {
    blocks[i] = rule_int_at(&lists[0], i);
    if (blocks[i] < 1 || blocks[i] > INT32_MAX) return false;
    for (int side = 0; side < 2; side++) {
      margins[i][side] = rule_int_at(&lists[1], 2 * i + side);
      if (margins[i][side] < 0 || margins[i][side] > INT32_MAX) return false;
    }
  }
  return true;
}

/* The batch stays as it is, since the blocks become a dilation. */
static bool measure_to_batch(measuring *self, TF_Tensor *const *others) {
  int64_t paddings[MAX_BLOCK_RANK][2], *lengths = self->dims->dims + 1;
  if (!read_blocks(self, others, self->blocks, paddings)) return false;
  self->block_rank = self->dims->rank - 2;
  for (int i = 0; i < self->block_rank; i++) {
    int64_t padded = paddings[i][0] + lengths[i] + paddings[i][1];
    if (padded % self->blocks[i] != 0) return false;
    self->lengths[i] = lengths[i];
    self->before[i] = paddings[i][0];
    lengths[i] = padded / self->blocks[i];
  }
  return true;
}

static bool measure_to_space(measuring *self, TF_Tensor *const *others) {
  window_geometry *geometry = &self->job->geometry;
  window_axis *axes[MAX_BLOCK_RANK] = {&geometry->z, &geometry->y, &geometry->x};
  int64_t blocks[MAX_BLOCK_RANK], crops[MAX_BLOCK_RANK][2];
  if (self->dims->rank - 2 != self->block_rank || !read_blocks(self, others, blocks, crops))
    return false;
  for (int i = 0; i < self->block_rank; i++) {
    window_axis *axis = axes[MAX_BLOCK_RANK - self->block_rank + i];
    if (blocks[i] != self->blocks[i] || axis->stride != 1 || axis->dilation != 1 ||
        axis->output != axis->input - axis->taps + 1)
      return false;
    int64_t output = axis->output * blocks[i] - crops[i][0] - crops[i][1];
    if (output <= 0 || axis->before != 0) return false;
    *axis = (window_axis){
        self->lengths[i], output, axis->taps, 1, blocks[i], self->before[i] - crops[i][0]};
    self->dims->dims[1 + i] = output;
  }
  return true;
}

static bool measure_expand(measuring *self, TF_Tensor *const *others) {
  rule_inputs inputs = rule_inputs_of_tensors(others, 1);
  rule_int axis;
  return self->dims->rank == WINDOW_IMAGES - 1 &&
         rule_read_int(&inputs, 0, 0, "", &axis, NULL) == TF_OK &&
         (axis.value == 1 || axis.value == 1 - WINDOW_IMAGES) &&
         shape_buffer_insert(self->dims, 1, 1, NULL) == TF_OK;
}

static bool measure_squeeze(measuring *self) {
  if (self->dims->rank != WINDOW_IMAGES || self->dims->dims[1] != 1) return false;
  shape_buffer_remove(self->dims, 1);
  return true;
}

static bool measure_convolution(measuring *self, const window_attrs *attrs,
                                const TF_Tensor *filter) {
  int64_t images[WINDOW_VOLUMES];
  if (self->dims->rank != attrs->rank) return false;
  memcpy(images, self->dims->dims, (size_t)attrs->rank * sizeof *images);
  window_job *job = self->job;
  job->op = attrs->op;
  window_set_filter(job, filter);
  return window_rule(attrs, (shape){attrs->rank, images}, tensor_shape(filter), true,
                     &job->geometry, self->dims, NULL) == TF_OK &&
         job->geometry.z.output > 0 && job->geometry.y.output > 0 && job->geometry.x.output > 0;
}

static bool measure_transposed(measuring *self, const window_attrs *attrs,
                               TF_Tensor *const *inputs) {
  rule_inputs all = rule_inputs_of_tensors(inputs, 3);
  int64_t count;
  self->job->is_transposed = true;
  window_set_filter(self->job, inputs[1]);
  self->job->images = tensor_data(inputs[2]);
  return inputs[2]->count > 0 &&
         transposed_convolution_rule(attrs, &all, &self->job->geometry, self->dims, NULL) ==
             TF_OK &&
         shape_count(shape_of(self->dims), &count, NULL) == TF_OK && count > 0;
}

/* A product is a convolution of one row of pixels by a window of one. */
static bool measure_product(measuring *self, const TF_Tensor *rows, const TF_Tensor *weights) {
  window_set_filter(self->job, weights);
  const packed_matrix *packed = self->job->packed;
  const int64_t *sizes = packed ? (int64_t[]){packed->rows, packed->columns} : tensor_dims(weights);
  if (rows->rank < 2 || tensor_dims(rows)[rows->rank - 1] != sizes[0]) return false;
  int64_t count = rows->count / sizes[0];
  self->job->geometry = (window_geometry){.batch = 1,
                                          .z = WINDOW_UNIT_AXIS,
                                          .y = WINDOW_UNIT_AXIS,
                                          .x = {count, count, 1, 1, 1, 0},
                                          .channels = sizes[0],
                                          .output_channels = sizes[1],
                                          .groups = 1};
  self->dims->dims[rows->rank - 1] = sizes[1];
  return true;
}

/* `others` are the stage's inputs from the second on. */
static bool measure_stage(measuring *self, stage_kind kind, const plan *own,
                          TF_Tensor *const *others) {
  switch (kind) {
    case STAGE_TO_BATCH: return measure_to_batch(self, others);
    case STAGE_EXPAND: return measure_expand(self, others);
    case STAGE_CONVOLUTION: return measure_convolution(self, own->state, others[0]);
    case STAGE_TRANSPOSED: return measure_transposed(self, own->state, others - 1);
    case STAGE_PRODUCT:
      return self->dims->rank == 2 && measure_product(self, others[-1], others[0]);
    case STAGE_BATCHED_PRODUCT: return measure_product(self, others[-1], others[0]);
    case STAGE_SQUEEZE: return measure_squeeze(self);
    case STAGE_TO_SPACE: return measure_to_space(self, others);
  }
  return false;
}

bool head_measure(const head *self, TF_Tensor *const *inputs, window_job *job, shape_buffer *dims) {
  if (inputs[0]->count == 0) return false;
  *job = (window_job){.op = WINDOW_CONV, .dtype = TF_FLOAT, .images = tensor_data(inputs[0])};
  shape_buffer_set(dims, tensor_shape(inputs[0]));
  measuring state = {.job = job, .dims = dims};
  TF_Tensor *const *others = inputs + 1;
  for (int i = 0; i < self->stage_count; others += self->stages[i++].plan->input_count - 1)
    if (!measure_stage(&state, self->stages[i].kind, self->stages[i].plan, others)) return false;
  return true;
}

void head_run_apart(const head *self, TF_OpKernelContext *context, TF_Tensor *output) {
  TF_Tensor *const *others = context->inputs + 1, *inputs[HEAD_MAX_INPUTS] = {context->inputs[0]};
  TF_Tensor previous = {0};
  for (int i = 0; i < self->stage_count && context->status.code == TF_OK; i++) {
    const plan *own = self->stages[i].plan;
    TF_Tensor next = {0};
    for (int k = 1; k < own->input_count; k++) inputs[k] = *others++;
    kernel_run(own, inputs, &(TF_Tensor *){&next}, kernel_never_spent, NULL, &context->status);
    tensor_clear(&previous);
    previous = next;
    inputs[0] = &previous;
  }
  *output = previous;
}
