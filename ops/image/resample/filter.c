/* Running a filter, and the two that are resize ops of their own: ResizeBicubic and ResizeArea. */
#include "ops/image/resample/filter.h"

#include <float.h>

#include "ops/host.h"

void filter_normalize(float *weights, int64_t count) {
  float sum = 0;
  for (int64_t i = 0; i < count; i++) sum += weights[i];
  if (fabsf(sum) < 1000 * FLT_MIN) return;
  float inverse = 1 / sum;
  for (int64_t i = 0; i < count; i++) weights[i] *= inverse;
}

/* Fills in `count` spans. False without memory for their weights. */
static bool set_spans(workspace *space, const filter_axis *axis, image_span *spans, int64_t count,
                      int64_t *out_total) {
  *out_total = 0;
  for (int64_t i = 0; i < count; i++) {
    spans[i] = axis->locate(axis, i);
    *out_total += spans[i].count;
  }
  float *all = workspace_take(space, *out_total, sizeof *all), *weights = all;
  for (int64_t i = 0; all && i < count; weights += spans[i++].count) {
    axis->weigh(axis, i, spans[i], weights);
    spans[i].weights = weights;
  }
  return all;
}

/* Finds the columns that the spans read. A short gap costs less to compute than to skip. */
static int64_t find_used(const image_span *spans, int64_t count, image_dims source,
                         image_range *used) {
  enum { SHORT_GAP = 48 }; /* elements */
  int64_t found = 0;
  for (int64_t i = 0; i < count; i++) {
    if (spans[i].count == 0) continue;
    int64_t begin = image_clamp(spans[i].start, 0, source.width - 1);
    int64_t end = image_clamp((int64_t)spans[i].start + spans[i].count, begin + 1, source.width);
    if (found == 0 || (begin - used[found - 1].end) * source.channels > SHORT_GAP)
      used[found++] = (image_range){begin, end};
    else if (end > used[found - 1].end)
      used[found - 1].end = end;
  }
  return found;
}

typedef struct filtering {
  const image_engines *engines;
  const TF_Tensor *input;
  image_filter whole; /* of the first image */
} filtering;

static void filter_rows(void *job, int64_t begin, int64_t end, void *scratch) {
  const filtering *self = job;
  for (resize_band band; begin < end; begin += band.row_count) {
    band = resize_band_at(begin, end, self->whole.row_count);
    image_filter part = self->whole;
    part.source = resize_view(self->input, band.image);
    part.rows += band.first_row;
    part.row_count = band.row_count;
    part.output += begin * part.column_count * part.source.channels;
    self->engines->filter(&part, scratch);
  }
}

void filter_images(TF_OpKernelContext *context, const filter_axis axes[2], float factor) {
  const TF_Tensor *input = context->inputs[0];
  TF_Tensor *output = context->outputs[0];
  image_dims from = image_dims_of(input), to = image_dims_of(output);
  int64_t row_terms = 0, column_terms = 0;
  workspace space = {.context = context};
  image_span *spans = workspace_take(&space, to.height + to.width, sizeof *spans);
  image_range *used = workspace_take(&space, to.width, sizeof *used);
  if (spans && used && set_spans(&space, &axes[0], spans, to.height, &row_terms) &&
      set_spans(&space, &axes[1], spans + to.height, to.width, &column_terms)) {
    filtering job = {kernel_host_engines(context)->image,
                     input,
                     {.rows = spans,
                      .columns = spans + to.height,
                      .row_count = to.height,
                      .column_count = to.width,
                      .used = used,
                      .used_count = find_used(spans + to.height, to.width, from, used),
                      .factor = factor,
                      .output = tensor_data(output)}};
    int64_t work = row_terms / to.height * from.width * from.channels * 4 +
                   column_terms * (20 + 4 * from.channels);
    kernel_parallel_for_with_scratch(context, to.batch * to.height, work,
                                     image_filter_scratch(from.width, from.channels), filter_rows,
                                     &job);
  }
  workspace_release(&space);
}

/* Allocates the output of a resize op, and makes two axes like `model`. False if that is all. */
static bool begin_resize(TF_OpKernelContext *context, filter_axis model, filter_axis axes[2]) {
  const TF_Tensor *output = kernel_output_by_rule(context, resize_rule);
  for (int i = 0; output && i < 2; i++) {
    axes[i] = model;
    axes[i].size = tensor_dims(context->inputs[0])[IMAGE_HEIGHT + i];
    axes[i].step = resize_step(*(const resize_alignment *)model.attrs, axes[i].size,
                               tensor_dims(output)[IMAGE_HEIGHT + i]);
  }
  return output;
}

/* ResizeBicubic. */

static float cubic_position(const filter_axis *axis, int64_t index) {
  return resize_position(*(const resize_alignment *)axis->attrs, axis->step, index);
}

static image_span locate_cubic(const filter_axis *axis, int64_t index) {
  int64_t lower = image_clamp((int64_t)floorf(cubic_position(axis, index)), -1, axis->size - 1);
  return (image_span){.start = (int32_t)(lower - 1), .count = 4};
}

/* Keys's cubic convolution kernel, whose slope at a distance of 1 is `a`. */
static float cubic(double a, double distance) {
  double x = distance;
  return (float)(x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : a * (((x - 5) * x + 8) * x - 4));
}

/* TensorFlow rounds a position to 1/1024 of a pixel. With half_pixel_centers it has another slope,
 * and leaves out the pixels past the edge instead of repeating the last. */
static void weigh_cubic(const filter_axis *axis, int64_t index, image_span span, float *weights) {
  bool is_modern = *(const resize_alignment *)axis->attrs == RESIZE_EDGES;
  float position = cubic_position(axis, index);
  double fraction = rintf((position - floorf(position)) * 1024) / 1024;
  for (int64_t i = 0; i < span.count; i++) {
    bool is_outside = span.start + i < 0 || span.start + i >= axis->size;
    double distance = fabs((double)(i - 1) - fraction);
    weights[i] = is_modern && is_outside ? 0 : cubic(is_modern ? -0.5 : -0.75, distance);
  }
  if (is_modern) filter_normalize(weights, span.count);
}

static void compute_bicubic(void *state, TF_OpKernelContext *context) {
  filter_axis axes[2], model = {.locate = locate_cubic, .weigh = weigh_cubic, .attrs = state};
  if (begin_resize(context, model, axes)) filter_images(context, axes, 1);
}

/* ResizeArea. A resized pixel is the mean of the area that it covers. With align_corners that area
 * can go past the last pixel, which then stands for the rest. */

static image_span locate_area(const filter_axis *axis, int64_t index) {
  int64_t begin = image_clamp((int64_t)((float)index * axis->step), 0, axis->size - 1);
  int64_t end = image_clamp((int64_t)ceilf((float)(index + 1) * axis->step), begin + 1, axis->size);
  return (image_span){.start = (int32_t)begin, .count = (int32_t)(end - begin)};
}

static void weigh_area(const filter_axis *axis, int64_t index, image_span span, float *weights) {
  double begin = (float)index * axis->step, end = (float)(index + 1) * axis->step;
  for (int32_t i = 0; i < span.count; i++) {
    double pixel = span.start + i;
    weights[i] = (float)((i == span.count - 1 ? end : pixel + 1) - (i == 0 ? begin : pixel));
  }
  /* The ends are rounded, but the length of an area within one pixel is known. */
  if (begin > span.start && end < span.start + 1) weights[0] = axis->step;
}

static void compute_area(void *state, TF_OpKernelContext *context) {
  filter_axis axes[2], model = {.locate = locate_area, .weigh = weigh_area, .attrs = state};
  if (begin_resize(context, model, axes))
    filter_images(context, axes, 1 / (axes[0].step * axes[1].step));
}

static const builtin_op ops[] = {
    OP("ResizeBicubic", resize_infer,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), RESIZE_CODE(compute_bicubic))),
    OP("ResizeArea", resize_infer,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), RESIZE_CODE(compute_area))),
};

OP_TABLE(image_filter_ops, ops);
