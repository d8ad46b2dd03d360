/* Depthwise convolution and pooling, with an item for each element of the output. */

/* Numbers: float double int32 int64 */

/* The first tap's row and column, which may be in the padding. */
typedef struct window {
  gpu_index image, y, x, output_channel;
} window;

FUNCTION window find_window(const gpu_window_args *args) {
  window self;
  self.image = ITEM_INDEX;
  self.output_channel = peel(&self.image, args->output_channels);
  self.x = peel(&self.image, args->x.output) * args->x.stride - args->x.before;
  self.y = peel(&self.image, args->y.output) * args->y.stride - args->y.before;
  return self;
}

FUNCTION number load_pixel(input images, const gpu_window_args *args, gpu_index image, gpu_index y,
                           gpu_index x, gpu_index channel) {
  gpu_index pixel = (image * args->y.input + y) * args->x.input + x;
  return load(images, args->dtype, pixel * args->channels + channel);
}

KERNEL convolve_channels(output result, input images, input filter, ARGS gpu_window_args args) {
  if (ITEM_INDEX >= args.count) return;
  window at = find_window(&args);
  gpu_index channel = quotient(at.output_channel, args.multiplier), weight = at.output_channel;
  long_sum sum = {0, 0, 0};
  for (gpu_index i = 0, y = at.y; i < args.y.taps.value; i++, y += args.y.dilation) {
    for (gpu_index j = 0, x = at.x; j < args.x.taps.value; j++, x += args.x.dilation) {
      bool is_inside = y >= 0 && y < args.y.input && x >= 0 && x < args.x.input;
      /* Padding is multiplied too, so that a NaN in the filter shows, as in any convolution. */
      number pixel = is_inside ? load_pixel(images, &args, at.image, y, x, channel) : 0;
      sum.low = plus_product(sum.low, pixel, load(filter, args.dtype, weight));
      count_term(&sum);
      weight += args.output_channels.value;
    }
  }
  store(result, args.dtype, ITEM_INDEX, sum.high + sum.low);
}

/* The padding is left out. A NaN wins a maximum. */
KERNEL pool_windows(output result, input images, ARGS gpu_window_args args) {
  if (ITEM_INDEX >= args.count) return;
  number value = lowest(args.dtype);
  if (args.pooling == GPU_MAX_ACROSS_CHANNELS) {
    gpu_index first = ITEM_INDEX * args.multiplier.value;
    for (gpu_index tap = 0; tap < args.multiplier.value; tap++)
      value = combine(GPU_MAXIMUM, load(images, args.dtype, first + tap), value);
  } else {
    window at = find_window(&args);
    gpu_index top = at.y > 0 ? at.y : 0, bottom = lesser(at.y + args.y.taps.value, args.y.input);
    gpu_index left = at.x > 0 ? at.x : 0, right = lesser(at.x + args.x.taps.value, args.x.input);
    bool averages = NUMBER_IS_REAL && args.pooling == GPU_AVERAGE_POOL;
    long_sum sum = {0, 0, 0};
    for (gpu_index y = top; y < bottom; y++) {
      for (gpu_index x = left; x < right; x++) {
        number next = load_pixel(images, &args, at.image, y, x, at.output_channel);
        if (averages) {
          sum.low += next;
          count_term(&sum);
        } else {
          value = combine(GPU_MAXIMUM, next, value);
        }
      }
    }
    if (averages) value = (sum.high + sum.low) / (number)((bottom - top) * (right - left));
  }
  store(result, args.dtype, ITEM_INDEX, value);
}
