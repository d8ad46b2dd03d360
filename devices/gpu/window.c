/* Convolution and pooling, on NHWC images. */
#include "ops/nn/window.h"
#include "devices/gpu/gpu.h"

GPU_FUNCTION(move, cut_patch_words);
GPU_FUNCTION(window, convolve_channels);
GPU_FUNCTION(window, pool_windows);

/* The most that a convolution's patches take at once, unless a single one is larger. */
enum { PATCH_BYTES = 64 << 20 };

static gpu_window_axis axis_form(const window_axis *axis) {
  return (gpu_window_axis){axis->input,
                           axis->stride,
                           axis->dilation,
                           axis->before,
                           gpu_divisor_of(axis->output),
                           gpu_divisor_of(axis->taps)};
}

/* Multiplies the patches of `pixels` pixels, from `first` on, by each group's part of the filter.
 */
static void multiply_patches(TF_OpKernelContext *context, const window_geometry *geometry,
                             gpu_array output, const void *patches, int64_t first, int64_t pixels) {
  int64_t depth = window_patch_count(geometry), width = geometry->output_channels;
  int64_t columns = width / geometry->groups;
  product job = {.dtype = output.dtype,
                 .sizes = {pixels, depth, columns},
                 .a = patches,
                 .b = tensor_data(context->inputs[1]),
                 .c = output.buffer,
                 .a_strides = {depth * geometry->groups, 1},
                 .b_strides = {width, 1},
                 .c_row_stride = width};
  gpu_multiply_at(context, &job, first * width,
                  &(product_dim){geometry->groups, depth, columns, columns}, 1);
}

static bool takes_each_pixel_once(const window_axis *axis) {
  return axis->taps == 1 && axis->stride == 1 && axis->output == axis->input;
}

static void convolve(TF_OpKernelContext *context, const window_geometry *geometry, gpu_array output,
                     gpu_array images) {
  int64_t pixels = window_pixels(geometry);
  if (takes_each_pixel_once(&geometry->y) && takes_each_pixel_once(&geometry->x)) {
    multiply_patches(context, geometry, output, images.buffer, 0, pixels);
    return;
  }
  int64_t size = (int64_t)dtype_size(images.dtype), depth = geometry->channels / geometry->groups;
  int64_t per_pixel = window_patch_count(geometry) * geometry->groups;
  int64_t most = PATCH_BYTES / size / per_pixel;
  int64_t step = gpu_pieces(pixels, gpu_pieces(pixels, most > 0 ? most : 1));
  gpu_array patches = gpu_array_new(context, images.dtype, step * per_pixel);
  int64_t per_word = gpu_elements_per_word(images.dtype, depth, patches.buffer, images.buffer);
  gpu_patches_args args = {.size = per_word * size,
                           .y = axis_form(&geometry->y),
                           .x = axis_form(&geometry->x),
                           .groups = gpu_divisor_of(geometry->groups),
                           .depth = gpu_divisor_of(depth / per_word)};
  for (; args.first < pixels; args.first += step) {
    int64_t count = gpu_min(step, pixels - args.first);
    args.count = count * per_pixel / per_word;
    gpu_run(context, &cut_patch_words, DTYPE_NONE,
            GPU_LAUNCH(gpu_items(args.count), args, patches.buffer, images.buffer));
    multiply_patches(context, geometry, output, patches.buffer, args.first, count);
  }
  gpu_array_release(patches);
}

static void slide(TF_OpKernelContext *context, window_op op, const window_geometry *geometry,
                  gpu_array output, gpu_array images) {
  bool is_depthwise = geometry->groups > 1 && geometry->groups == geometry->channels;
  if (!window_is_pooling(op) && !is_depthwise) {
    convolve(context, geometry, output, images);
    return;
  }
  gpu_window_args args = {.count = output.count,
                          .dtype = output.dtype,
                          .channels = geometry->channels,
                          .y = axis_form(&geometry->y),
                          .x = axis_form(&geometry->x),
                          .output_channels = gpu_divisor_of(geometry->output_channels)};
  if (is_depthwise) {
    args.multiplier = gpu_divisor_of(geometry->output_channels / geometry->channels);
    gpu_run(context, &convolve_channels, output.dtype,
            GPU_LAUNCH(gpu_items(args.count), args, output.buffer, images.buffer,
                       tensor_data(context->inputs[1])));
    return;
  }
  args.multiplier = gpu_divisor_of(geometry->channels / geometry->output_channels);
  args.pooling = op == WINDOW_AVG_POOL       ? GPU_AVERAGE_POOL
                 : args.multiplier.value > 1 ? GPU_MAX_ACROSS_CHANNELS
                                             : GPU_MAX_POOL;
  gpu_run(context, &pool_windows, output.dtype,
          GPU_LAUNCH(gpu_items(args.count), args, output.buffer, images.buffer));
}

static void move_channels(TF_OpKernelContext *context, gpu_array to, gpu_array from,
                          const TF_Tensor *like, bool to_end) {
  if (like->count == 0) return;
  strided_map map;
  strided_map_move_channels(&map, tensor_shape(like), to_end);
  gpu_copy(context, to.dtype, to.buffer, from.buffer, &map);
}

void gpu_slide(TF_OpKernelContext *context, const window_attrs *attrs,
               const window_geometry *geometry) {
  gpu_array images = gpu_array_of(context->inputs[0]), output = gpu_array_of(context->outputs[0]);
  if (attrs->format != WINDOW_NCHW) {
    slide(context, attrs->op, geometry, output, images);
    return;
  }
  gpu_array moved_images = gpu_array_new(context, images.dtype, images.count);
  gpu_array moved_output = gpu_array_new(context, output.dtype, output.count);
  move_channels(context, moved_images, images, context->inputs[0], true);
  slide(context, attrs->op, geometry, moved_output, moved_images);
  move_channels(context, output, moved_output, context->outputs[0], false);
  gpu_array_release(moved_images);
  gpu_array_release(moved_output);
}
