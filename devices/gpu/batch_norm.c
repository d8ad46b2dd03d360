#include "ops/nn/batch_norm.h"
#include "core/half.h"
#include "devices/gpu/gpu.h"

GPU_FUNCTION(batch_norm, normalize_channels);
GPU_FUNCTION(batch_norm, update_statistics);

#define INPUT(name) gpu_array_of(context->inputs[BATCH_NORM_##name])
#define OUTPUT(name) gpu_array_of(context->outputs[BATCH_NORM_##name])

/* The variance comes from distances to the mean, which a large mean cannot swamp. */
static void measure(TF_OpKernelContext *context, const batch_norm_attrs *attrs, axis_view view) {
  static const bool is_reduced[] = {true, false, true};
  static const reduction average = {.op = REDUCE_SUM, .averages = true};
  shape dims = {3, (int64_t[]){view.outer, view.length, view.inner}};
  shape spread = {2, (int64_t[]){view.length, 1}};
  gpu_array x = INPUT(X), mean = OUTPUT(SAVED_MEAN), variance = OUTPUT(SAVED_VARIANCE);
  gpu_array squares = gpu_array_new(context, TF_FLOAT, x.count);
  gpu_reduce_array(context, average, mean, x, dims, is_reduced);
  gpu_map_arrays(context, &(gpu_mapping){.function = MAP_SquaredDifference}, squares, x, mean,
                 (shape[]){dims, spread, dims});
  gpu_reduce_array(context, average, variance, squares, dims, is_reduced);
  gpu_array_release(squares);

  bool blends = batch_norm_reads_statistics(attrs);
  gpu_running_args args = {view.length, view.outer * view.inner,
                           float_to_bits(attrs->average_factor)};
  gpu_run(context, &update_statistics, TF_FLOAT,
          GPU_LAUNCH(gpu_items(view.length), args, OUTPUT(RUNNING_MEAN).buffer,
                     OUTPUT(RUNNING_VARIANCE).buffer, mean.buffer, variance.buffer,
                     blends ? INPUT(MEAN).buffer : NULL, blends ? INPUT(VARIANCE).buffer : NULL));
}

void gpu_batch_norm(TF_OpKernelContext *context, const batch_norm_attrs *attrs, int64_t channels) {
  shape dims = tensor_shape(context->inputs[BATCH_NORM_X]);
  axis_view view = axis_view_of(dims, attrs->channels_first ? 1 : dims.rank - 1);
  if (attrs->is_training) measure(context, attrs, view);
  gpu_array x = INPUT(X);
  gpu_norm_args args = {x.count, x.dtype, float_to_bits(attrs->epsilon), gpu_divisor_of(channels),
                        gpu_divisor_of(view.inner)};
  gpu_run(
      context, &normalize_channels, x.dtype,
      GPU_LAUNCH(gpu_batches(x.count), args, OUTPUT(Y).buffer, x.buffer, INPUT(SCALE).buffer,
                 INPUT(OFFSET).buffer, OUTPUT(SAVED_MEAN).buffer, OUTPUT(SAVED_VARIANCE).buffer));
}
