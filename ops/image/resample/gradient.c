/* ResizeBilinearGrad and ResizeNearestNeighborGrad, which add each resized pixel's gradient to the
 * original pixels that it was made of. */
#include "ops/image/resample/grid.h"

typedef struct spreading {
  const TF_Tensor *gradients;
  TF_Tensor *output;
  const image_tap *taps;
  bool nearest;
} spreading;

/* Adds a row of gradients, times `weight`, to the sums of an original row. */
static ALWAYS_INLINE void spread_row(const spreading *self, TF_DataType dtype, int64_t row,
                                     double weight, double *sums) {
  image_dims from = image_dims_of(self->gradients);
  const void *gradients = tensor_data(self->gradients);
  int64_t index = row * from.width * from.channels;
  for (int64_t x = 0; x < from.width; x++, index += from.channels) {
    image_tap tap = self->taps[from.height + x];
    double *lower = sums + tap.lower * from.channels, *upper = sums + tap.upper * from.channels;
    for (int64_t c = 0; c < from.channels; c++)
      lower[c] += image_load(dtype, gradients, index + c) * (weight * (1 - tap.fraction));
    for (int64_t c = 0; !self->nearest && c < from.channels; c++)
      upper[c] += image_load(dtype, gradients, index + c) * (weight * tap.fraction);
  }
}

static void add_row(const spreading *self, int64_t row, double weight, double *sums) {
  if (self->gradients->dtype == TF_FLOAT)
    spread_row(self, TF_FLOAT, row, weight, sums);
  else
    spread_row(self, self->gradients->dtype, row, weight, sums);
}

/* Each original row gathers from the resized rows whose taps touch it, and those are in order. */
static void sum_rows(void *job, int64_t begin, int64_t end, void *scratch) {
  const spreading *self = job;
  image_dims from = image_dims_of(self->gradients), to = image_dims_of(self->output);
  int64_t length = to.width * to.channels, first = 0;
  double *sums = scratch;
  for (int64_t row = begin; row < end; row++) {
    int64_t y = row % to.height, image_start = row / to.height * from.height;
    if (y == 0) first = 0;
    while (first < from.height && self->taps[first].upper < y) first++;
    memset(sums, 0, (size_t)length * sizeof *sums);
    for (int64_t i = first; i < from.height && self->taps[i].lower <= y; i++) {
      image_tap tap = self->taps[i];
      if (tap.lower == y) add_row(self, image_start + i, 1 - tap.fraction, sums);
      if (tap.upper == y && !self->nearest) add_row(self, image_start + i, tap.fraction, sums);
    }
    for (int64_t i = 0; i < length; i++)
      image_store(self->output->dtype, tensor_data(self->output), row * length + i, sums[i]);
  }
}

static void spread(TF_OpKernelContext *context, resize_alignment alignment, shape_rule rule,
                   bool nearest) {
  const TF_Tensor *gradients = context->inputs[0];
  TF_Tensor *output = kernel_output_by_rule(context, rule);
  if (!output) return;
  if (gradients->count == 0) {
    kernel_fill(context, output, NULL);
    return;
  }
  image_dims to = image_dims_of(output);
  workspace space = {.context = context};
  image_tap *taps = resize_new_taps(&space, alignment, nearest, to, image_dims_of(gradients));
  if (!taps) return;
  int64_t rows = to.batch * to.height;
  kernel_parallel_for_with_scratch(context, rows, (gradients->count + output->count) / rows * 50,
                                   (size_t)(to.width * to.channels) * sizeof(double), sum_rows,
                                   &(spreading){gradients, output, taps, nearest});
  workspace_release(&space);
}

static TF_Code bilinear_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(shape_buffer_set_rank(out, IMAGE_RANK, status));
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, 0, "grads", IMAGE_RANK, out->dims, status));
  STATUS_RETURN_IF_ERROR(image_rule_sides(shape_of(out), INT64_MAX, "grads", status));
  out->dims[IMAGE_HEIGHT] = out->dims[IMAGE_WIDTH] = SHAPE_UNKNOWN;
  STATUS_RETURN_IF_ERROR(
      image_rule_input(inputs, 1, "original_image", IMAGE_RANK, out->dims, status));
  return image_rule_sides(shape_of(out), INT32_MAX - 1, "original_image", status);
}

static TF_Code nearest_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return image_rule_resized(inputs, 1, "size", out, status);
}

static void infer_bilinear(TF_ShapeInferenceContext *context, TF_Status *status) {
  resize_infer_by(context, bilinear_rule, status);
}

static void infer_nearest(TF_ShapeInferenceContext *context, TF_Status *status) {
  resize_infer_by(context, nearest_rule, status);
}

static void compute_bilinear(void *state, TF_OpKernelContext *context) {
  spread(context, *(const resize_alignment *)state, bilinear_rule, false);
}

static void compute_nearest(void *state, TF_OpKernelContext *context) {
  spread(context, *(const resize_alignment *)state, nearest_rule, true);
}

static const builtin_op ops[] = {
    OP("ResizeBilinearGrad", infer_bilinear,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), RESIZE_CODE(compute_bilinear))),
    OP("ResizeNearestNeighborGrad", infer_nearest,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), RESIZE_CODE(compute_nearest))),
};

OP_TABLE(image_gradient_ops, ops);
