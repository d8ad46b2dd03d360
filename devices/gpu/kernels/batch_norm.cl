/* FusedBatchNormV3, given its statistics. Every vector is of floats, one for each channel. */

/* Numbers: float */

KERNEL normalize_channels(output y, input x, input scales, input offsets, input means,
                          input variances, ARGS gpu_norm_args args) {
  if (batch_index(0) >= args.count) return;
  gpu_index at[GPU_BATCH];
  float xs[GPU_BATCH], epsilon = number_of_bits(args.epsilon);
  FOR_BATCH(k) at[k] = batch_index_below(k, args.count);
  load_batch(xs, x, args.dtype, at);
  FOR_BATCH(k) {
    gpu_index plane = quotient(at[k], args.inner), c = peel(&plane, args.channels);
    float factor = READ(float, scales, c) * rsqrt(READ(float, variances, c) + epsilon);
    xs[k] = (xs[k] - READ(float, means, c)) * factor + READ(float, offsets, c);
  }
  FOR_BATCH(k) {
    if (batch_index(k) < args.count) store(y, args.dtype, at[k], xs[k]);
  }
}

/* The old statistics are not given if they have no weight. The running variance estimates the
 * population's, so it has Bessel's correction. */
KERNEL update_statistics(output new_means, output new_variances, input means, input variances,
                         input old_means, input old_variances, ARGS gpu_running_args args) {
  gpu_index c = ITEM_INDEX;
  if (c >= args.channels) return;
  float weight = number_of_bits(args.weight);
  float correction = args.samples > 1 ? (float)args.samples / (float)(args.samples - 1) : 1;
  float mean = weight * READ(float, means, c);
  float variance = weight * correction * READ(float, variances, c);
  if (old_means) {
    mean += (1 - weight) * READ(float, old_means, c);
    variance += (1 - weight) * READ(float, old_variances, c);
  }
  WRITE(float, new_means, c, mean);
  WRITE(float, new_variances, c, variance);
}
