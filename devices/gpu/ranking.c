/* ArgMax, ArgMin and TopKV2. */
#include "devices/gpu/gpu.h"

GPU_FUNCTION(reduce, search_lines);
GPU_FUNCTION(reduce, rank_in_runs);
GPU_FUNCTION(reduce, merge_runs);

/* Each pass leaves the best of every chunk, until a line is one chunk. */
static void search(TF_OpKernelContext *context, axis_view view, bool wants_least, gpu_array result,
                   gpu_array x) {
  gpu_array earlier = {0};
  do {
    gpu_search_args args = {gpu_lines_of(view, true, x.dtype), wants_least};
    view.length = args.lines.chunks.value;
    gpu_array indices = result, keys = {0};
    if (view.length > 1) {
      indices = gpu_array_new(context, TF_INT64, result.count * view.length);
      keys = gpu_array_new(context, gpu_number_of(x.dtype), indices.count);
    }
    args.lines.result_dtype = indices.dtype;
    gpu_run(context, &search_lines, x.dtype,
            GPU_LAUNCH(gpu_lines_groups(&args.lines), args, indices.buffer, keys.buffer, x.buffer,
                       earlier.buffer));
    gpu_array_release(x);
    gpu_array_release(earlier);
    x = keys;
    earlier = indices;
    wants_least = false; /* the keys are in that order already */
  } while (view.length > 1);
}

void gpu_arg_extreme(TF_OpKernelContext *context, bool wants_least, TF_Tensor *indices,
                     const TF_Tensor *input, int axis) {
  search(context, axis_view_of(tensor_shape(input), axis), wants_least, gpu_array_of(indices),
         gpu_array_of(input));
}

static gpu_runs runs_of(int64_t length, int64_t span, int64_t k) {
  return (gpu_runs){span, gpu_divisor_of(gpu_pieces(length, span)),
                    gpu_divisor_of(gpu_min(k, span))};
}

void gpu_top_k(TF_OpKernelContext *context, TF_Tensor *best_values, TF_Tensor *best_indices,
               const TF_Tensor *input) {
  enum { FIRST_SPAN = 32 };
  gpu_array x = gpu_array_of(input), best = gpu_array_of(best_indices);
  int64_t length = rule_dim(tensor_shape(input), -1);
  int64_t rows = x.count / length, k = best.count / rows;
  gpu_sort_args args = {
      .length = length, .dtype = x.dtype, .index_dtype = best.dtype, .to = runs_of(length, 1, k)};
  gpu_array earlier = {0};
  for (int64_t span = FIRST_SPAN;; span *= 2) {
    args.from = args.to;
    args.to = runs_of(length, span, k);
    args.count = rows * args.from.runs.value * args.from.kept.value;
    bool is_last = span >= length;
    gpu_array indices = is_last ? best
                                : gpu_array_new(context, best.dtype,
                                                rows * args.to.runs.value * args.to.kept.value);
    void *values = is_last ? tensor_data(best_values) : NULL;
    if (span == FIRST_SPAN)
      gpu_run(context, &rank_in_runs, x.dtype,
              GPU_LAUNCH(gpu_items(args.count), args, indices.buffer, values, x.buffer));
    else
      gpu_run(context, &merge_runs, x.dtype,
              GPU_LAUNCH(gpu_items(args.count), args, indices.buffer, values, x.buffer,
                         earlier.buffer));
    gpu_array_release(earlier);
    if (is_last) return;
    earlier = indices;
  }
}
