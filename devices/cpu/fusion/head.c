/* Measuring a run of a head. The stages take turns to change the shape. */
#include "devices/cpu/fusion/head.h"

#include "ops/nn/slide_gradients.h"

enum { MAX_BLOCK_RANK = 3 };

typedef struct measuring {
  window_job *job;
  shape_buffer *dims;
  /* What SpaceToBatchND did along the last `block_rank` axes of pixels. */
  int block_rank;
  int64_t blocks[MAX_BLOCK_RANK], lengths[MAX_BLOCK_RANK], before[MAX_BLOCK_RANK];
  /* Likewise for Pad. */
  int pad_rank;
  int64_t pads[MAX_BLOCK_RANK][2];
} measuring;

static window_axis *pixel_axis(window_geometry *geometry, int rank, int index) {
  return (window_axis *[]){&geometry->z, &geometry->y, &geometry->x}[MAX_BLOCK_RANK - rank + index];
}

/* Reads `rank` pairs of paddings or crops. Each fits 31 bits, so no sum overflows. */
static bool read_margins(TF_Tensor *table, int rank, int64_t (*out)[2]) {
  rule_inputs inputs = rule_inputs_of_tensors(&table, 1);
  rule_ints list;
  if (rule_read_ints(&inputs, 0, 2, 2, "", &list, NULL) != TF_OK ||
      !shape_equal(tensor_shape(table), (shape){2, (int64_t[]){rank, 2}}))
    return false;
  for (int i = 0; i < 2 * rank; i++) {
    int64_t margin = out[i / 2][i % 2] = rule_int_at(&list, i);
    if (margin < 0 || margin > INT32_MAX) return false;
  }
  return true;
}

static bool measure_pad(measuring *self, TF_Tensor *table) {
  int64_t pads[MAX_BLOCK_RANK + 2][2];
  int rank = self->dims->rank - 2;
  if (rank < 1 || rank > MAX_BLOCK_RANK || !read_margins(table, rank + 2, pads) ||
      pads[0][0] + pads[0][1] + pads[rank + 1][0] + pads[rank + 1][1] > 0)
    return false;
  self->pad_rank = rank;
  memcpy(self->pads, pads + 1, (size_t)rank * sizeof *pads);
  for (int i = 1; i <= rank; i++) self->dims->dims[i] += pads[i][0] + pads[i][1];
  return true;
}

/* Once the window is known, Pad's zeros become a part of its padding. */
static void take_off_pads(measuring *self) {
  for (int i = 0; i < self->pad_rank; i++) {
    window_axis *axis = pixel_axis(&self->job->geometry, self->pad_rank, i);
    axis->input -= self->pads[i][0] + self->pads[i][1];
    axis->before += self->pads[i][0];
  }
}

/* Reads a block shape and its paddings or crops. */
static bool read_blocks(const measuring *self, TF_Tensor *const *pair, int64_t *blocks,
                        int64_t (*margins)[2]) {
  int rank = self->dims->rank - 2;
  rule_inputs inputs = rule_inputs_of_tensors(pair, 1);
  rule_ints list;
  if (rank < 1 || rank > MAX_BLOCK_RANK ||
      rule_read_ints(&inputs, 0, 1, 1, "", &list, NULL) != TF_OK || list.count != rank)
    return false;
  for (int64_t i = 0; i < rank; i++) {
    blocks[i] = rule_int_at(&list, i);
    if (blocks[i] < 1 || blocks[i] > INT32_MAX) return false;
  }
  return read_margins(pair[1], rank, margins);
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
  int64_t blocks[MAX_BLOCK_RANK], crops[MAX_BLOCK_RANK][2];
  if (self->dims->rank - 2 != self->block_rank || !read_blocks(self, others, blocks, crops))
    return false;
  for (int i = 0; i < self->block_rank; i++) {
    window_axis *axis = pixel_axis(&self->job->geometry, self->block_rank, i);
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
                               TF_Tensor *const *others) {
  TF_Tensor images = {.dtype = TF_FLOAT, .rank = self->dims->rank};
  if (images.rank != attrs->rank) return false;
  memcpy(images.inline_dims, self->dims->dims, (size_t)images.rank * sizeof(int64_t));
  TF_Tensor *tensors[] = {others[0], others[1], &images}; /* of which the rule reads only a shape */
  rule_inputs all = rule_inputs_of_tensors(tensors, COUNT_OF(tensors));
  int64_t count;
  self->job->is_transposed = true;
  window_set_filter(self->job, others[1]);
  return transposed_convolution_rule(attrs, &all, &self->job->geometry, self->dims, NULL) ==
             TF_OK &&
         shape_count(shape_of(self->dims), &count, NULL) == TF_OK && count > 0;
}

/* A product is a convolution of one row of pixels by a window of one. */
static bool measure_product(measuring *self, const TF_Tensor *weights) {
  window_set_filter(self->job, weights);
  const packed_matrix *packed = self->job->packed;
  const int64_t *sizes = packed ? (int64_t[]){packed->rows, packed->columns} : tensor_dims(weights);
  int last = self->dims->rank - 1;
  if (last < 1 || self->dims->dims[last] != sizes[0]) return false;
  int64_t count = rule_span(shape_of(self->dims), 0, last);
  self->job->geometry = (window_geometry){.batch = 1,
                                          .z = WINDOW_UNIT_AXIS,
                                          .y = WINDOW_UNIT_AXIS,
                                          .x = {count, count, 1, 1, 1, 0},
                                          .channels = sizes[0],
                                          .output_channels = sizes[1],
                                          .groups = 1};
  self->dims->dims[last] = sizes[1];
  return true;
}

static bool measure_reshape(measuring *self, TF_Tensor *const *others) {
  rule_inputs inputs = rule_inputs_of_tensors(others, 1);
  int64_t count, *open = NULL;
  if (shape_count(shape_of(self->dims), &count, NULL) != TF_OK ||
      rule_read_shape(&inputs, 0, 1, "", self->dims, NULL) != TF_OK)
    return false;
  for (int64_t *dim = self->dims->dims; dim < self->dims->dims + self->dims->rank; dim++) {
    if (*dim == SHAPE_UNKNOWN && !open)
      open = dim;
    else if (*dim > 0 && count % *dim == 0)
      count /= *dim;
    else
      return false;
  }
  if (open) *open = count;
  return open || count == 1;
}

static bool measure_stage(measuring *self, const head_stage *stage, TF_Tensor *const *others) {
  switch (stage->kind) {
    case STAGE_PAD: return measure_pad(self, others[0]);
    case STAGE_TO_BATCH: return measure_to_batch(self, others);
    case STAGE_EXPAND: return measure_expand(self, others);
    case STAGE_CONVOLUTION: return measure_convolution(self, stage->attrs, others[0]);
    case STAGE_TRANSPOSED: return measure_transposed(self, stage->attrs, others);
    case STAGE_PRODUCT: return self->dims->rank == 2 && measure_product(self, others[0]);
    case STAGE_BATCHED_PRODUCT: return measure_product(self, others[0]);
    case STAGE_SQUEEZE: return measure_squeeze(self);
    case STAGE_TO_SPACE: return measure_to_space(self, others);
    case STAGE_RESHAPE: return measure_reshape(self, others);
  }
  return false;
}

bool head_measure(const head *self, TF_Tensor *const *inputs, shape_buffer *dims, window_job *job) {
  *job = (window_job){.op = WINDOW_CONV, .dtype = TF_FLOAT};
  measuring state = {.job = job, .dims = dims};
  for (const head_stage *stage = self->stages; stage < self->stages + self->stage_count; stage++) {
    TF_Tensor *others[] = {inputs[stage->others[0]], inputs[stage->others[1]]};
    if (!measure_stage(&state, stage, others)) return false;
  }
  take_off_pads(&state);
  return true;
}
