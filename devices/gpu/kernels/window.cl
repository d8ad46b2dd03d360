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
  number sum = 0;
  for (gpu_index i = 0, y = at.y; i < args.y.taps.value; i++, y += args.y.dilation) {
    for (gpu_index j = 0, x = at.x; j < args.x.taps.value; j++, x += args.x.dilation) {
      bool is_inside = y >= 0 && y < args.y.input && x >= 0 && x < args.x.input;
      /* Padding is multiplied too, so that a NaN in the filter shows, as in any convolution. */
      number pixel = is_inside ? load_pixel(images, &args, at.image, y, x, channel) : 0;
      sum = plus_product(sum, pixel, load(filter, args.dtype, weight));
      weight += args.output_channels.value;
    }
  }
  store(result, args.dtype, ITEM_INDEX, sum);
}

FUNCTION number lowest_finite(int dtype) {
#if defined NUMBER_float
  return dtype == GPU_HALF ? -65504 : FLOAT_OF_BITS(dtype == GPU_FLOAT ? 0xff7fffffU : 0xff7f0000U);
#elif defined NUMBER_double
  return -1.7976931348623157e308;
#else
  return lowest(dtype);
#endif
}

/* The padding is left out. A maximum passes over NaN. It starts from the lowest finite value, or
 * across channels from the first of them. */
KERNEL pool_windows(output result, input images, ARGS gpu_window_args args) {
  if (ITEM_INDEX >= args.count) return;
  number value;
  if (args.pooling == GPU_MAX_ACROSS_CHANNELS) {
    gpu_index first = ITEM_INDEX * args.multiplier.value;
    value = load(images, args.dtype, first);
    for (gpu_index tap = 1; tap < args.multiplier.value; tap++) {
      number next = load(images, args.dtype, first + tap);
      if (next > value) value = next;
    }
  } else {
    window at = find_window(&args);
    gpu_index top = at.y > 0 ? at.y : 0, bottom = lesser(at.y + args.y.taps.value, args.y.input);
    gpu_index left = at.x > 0 ? at.x : 0, right = lesser(at.x + args.x.taps.value, args.x.input);
    bool averages = NUMBER_IS_REAL && args.pooling == GPU_AVERAGE_POOL;
    value = averages ? 0 : lowest_finite(args.dtype);
    for (gpu_index y = top; y < bottom; y++) {
      for (gpu_index x = left; x < right; x++) {
        number next = load_pixel(images, &args, at.image, y, x, at.output_channel);
        value = averages ? value + next : next > value ? next : value;
      }
    }
    if (averages) value /= (number)((bottom - top) * (right - left));
  }
  store(result, args.dtype, ITEM_INDEX, value);
}
