/* ResizeBilinear and ResizeNearestNeighbor. */
#include "ops/host.h"
#include "ops/image/resample/grid.h"

typedef struct resizing {
  const image_engines *engines;
  const TF_Tensor *input;
  TF_Tensor *output;
  const image_tap *taps;
} resizing;

static bool keeps_size(const TF_Tensor *input, shape resized) {
  return shape_equal(tensor_shape(input), resized);
}

static void interpolate_rows(void *job, int64_t begin, int64_t end, void *scratch) {
  const resizing *self = job;
  image_dims to = image_dims_of(self->output);
  int64_t stride = to.width * to.channels;
  for (resize_band band; begin < end; begin += band.row_count) {
    band = resize_band_at(begin, end, to.height);
    image_interpolation rows = {.source = resize_view(self->input, band.image),
                                .rows = self->taps + band.first_row,
                                .columns = self->taps + to.height,
                                .row_count = band.row_count,
                                .column_count = to.width,
                                .takes_lower = keeps_size(self->input, tensor_shape(self->output)),
                                .output = (float *)tensor_data(self->output) + begin * stride,
                                .output_stride = stride};
    self->engines->interpolate(&rows, scratch);
  }
}

static ALWAYS_INLINE void pick_pixels(char *to, const char *from, const image_tap *columns,
                                      int64_t count, size_t pixel_bytes) {
  for (int64_t x = 0; x < count; x++, to += pixel_bytes)
    memcpy(to, from + (size_t)columns[x].lower * pixel_bytes, pixel_bytes);
}

/* A copy of a constant size is a move or two. These are one to four bytes or floats. */
static void pick_row(char *to, const char *from, const image_tap *columns, int64_t count,
                     size_t pixel_bytes) {
  switch (pixel_bytes) {
    case 1: pick_pixels(to, from, columns, count, 1); break;
    case 2: pick_pixels(to, from, columns, count, 2); break;
    case 3: pick_pixels(to, from, columns, count, 3); break;
    case 4: pick_pixels(to, from, columns, count, 4); break;
    case 8: pick_pixels(to, from, columns, count, 8); break;
    case 12: pick_pixels(to, from, columns, count, 12); break;
    case 16: pick_pixels(to, from, columns, count, 16); break;
    default: pick_pixels(to, from, columns, count, pixel_bytes);
  }
}

static void pick_rows(void *job, int64_t begin, int64_t end) {
  const resizing *self = job;
  image_dims from = image_dims_of(self->input), to = image_dims_of(self->output);
  size_t pixel_bytes = (size_t)to.channels * dtype_size(self->input->dtype);
  size_t row_bytes = (size_t)to.width * pixel_bytes;
  char *row = (char *)tensor_data(self->output) + (size_t)begin * row_bytes;
  for (resize_band band; begin < end; begin += band.row_count) {
    band = resize_band_at(begin, end, to.height);
    const char *image = resize_view(self->input, band.image).data;
    const image_tap *taps = self->taps + band.first_row;
    for (int64_t y = 0; y < band.row_count; y++, row += row_bytes) {
      if (y > 0 && taps[y].lower == taps[y - 1].lower)
        memcpy(row, row - row_bytes, row_bytes);
      else
        pick_row(row, image + (size_t)(taps[y].lower * from.width) * pixel_bytes,
                 self->taps + to.height, to.width, pixel_bytes);
    }
  }
}

static void resize(TF_OpKernelContext *context, resize_alignment alignment, shape_rule rule,
                   bool nearest) {
  const TF_Tensor *input = context->inputs[0];
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  if (rule(&inputs, &result, &context->status) != TF_OK) return;
  if (keeps_size(input, shape_of(&result)) && (nearest || input->dtype == TF_FLOAT)) {
    kernel_share_output(context, 0, input);
    return;
  }
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (!output || output->count == 0) return;
  image_dims to = image_dims_of(output);
  workspace space = {.context = context};
  image_tap *taps = resize_new_taps(&space, alignment, nearest, image_dims_of(input), to);
  if (!taps) return;
  resizing job = {kernel_host_engines(context)->image, input, output, taps};
  int64_t rows = to.batch * to.height,
          pixel_bytes = to.channels * (int64_t)dtype_size(output->dtype);
  if (nearest)
    kernel_parallel_for(context, rows, to.width * (20 + 2 * pixel_bytes), pick_rows, &job);
  else
    kernel_parallel_for_with_scratch(
        context, rows, to.width * (40 + 3 * pixel_bytes),
        image_interpolation_scratch(image_dims_of(input).width, to.width, to.channels),
        interpolate_rows, &job);
  workspace_release(&space);
}

/* A float cannot tell the positions of more pixels apart. */
static TF_Code nearest_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(resize_rule(inputs, out, status));
  return image_rule_sides(rule_shape(inputs, 0), (1 << 24) - 1, "images", status);
}

static void infer_nearest(TF_ShapeInferenceContext *context, TF_Status *status) {
  resize_infer_by(context, nearest_rule, status);
}

static void compute_bilinear(void *state, TF_OpKernelContext *context) {
  resize(context, *(const resize_alignment *)state, resize_rule, false);
}

static void compute_nearest(void *state, TF_OpKernelContext *context) {
  resize(context, *(const resize_alignment *)state, nearest_rule, true);
}

static const builtin_op ops[] = {
    OP("ResizeBilinear", resize_infer,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), RESIZE_CODE(compute_bilinear))),
    OP("ResizeNearestNeighbor", infer_nearest,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), RESIZE_CODE(compute_nearest))),
};

OP_TABLE(image_resize_ops, ops);
