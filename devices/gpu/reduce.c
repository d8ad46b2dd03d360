/* The reduction engine, Cumsum and Softmax. A pass reduces the middle of [outer, length, inner], a
 * chunk of `length` at a time, and passes repeat until nothing is left to reduce. */
#include "devices/gpu/gpu.h"

GPU_FUNCTION(reduce, reduce_lines);
GPU_FUNCTION(reduce, multiply_lines);
GPU_FUNCTION(reduce, scan_lines);
GPU_FUNCTION(reduce, softmax_lines);

#define SAME_OP(ours, theirs) ((int)GPU_##ours == (int)REDUCE_##theirs)
_Static_assert(SAME_OP(ADD, SUM) && SAME_OP(MULTIPLY, PRODUCT) && SAME_OP(MAXIMUM, MAX) &&
                   SAME_OP(MINIMUM, MIN) && SAME_OP(COMBINATION_COUNT, OP_COUNT),
               "the device code is given a reduce_op as it is, and must know them all");

enum {
  WARP_BITS = 5,
  FEWEST_TERMS = 16, /* for an item, to be worth its part in combining the group's results */
  MOST_TERMS = 128,  /* for an item, to keep the rounding error small */
  BUSY_GROUPS = 2048 /* enough for a large GPU */
};

static void cut_into_chunks(gpu_lines *lines, int64_t outer, int64_t chunk) {
  lines->chunk = gpu_min(chunk, lines->length);
  lines->chunks = gpu_divisor_of(lines->length > 0 ? gpu_pieces(lines->length, lines->chunk) : 1);
  lines->tasks = outer * lines->chunks.value * lines->panels.value;
}

gpu_lines gpu_lines_of(axis_view view, bool in_chunks, TF_DataType dtype) {
  /* A warp reads neighbouring elements, even if that leaves each item few terms. */
  int64_t across = gpu_min(gpu_bits_for(view.inner), WARP_BITS);
  int64_t along = gpu_min(gpu_bits_for(view.length / FEWEST_TERMS), GPU_GROUP_BITS - across);
  if (across + along < WARP_BITS) along = gpu_min(WARP_BITS - across, gpu_bits_for(view.length));
  gpu_lines lines = {.lanes = {across, along},
                     .length = view.length,
                     .inner = view.inner,
                     .panels = gpu_divisor_of(gpu_pieces(view.inner, (int64_t)1 << across)),
                     .dtype = dtype,
                     .result_dtype = gpu_number_of(dtype)};
  int64_t terms = FEWEST_TERMS;
  /* A length just above a chunk's is not worth a second pass. */
  bool is_one_chunk = !in_chunks || view.length <= 2 * terms << along;
  cut_into_chunks(&lines, view.outer, is_one_chunk ? view.length : terms << along);
  while (!is_one_chunk && terms < MOST_TERMS &&
         gpu_lines_groups(&lines) >= 2 * (int64_t)BUSY_GROUPS)
    cut_into_chunks(&lines, view.outer, (terms *= 2) << along);
  return lines;
}

static void run_pass(TF_OpKernelContext *context, TF_DataType number, gpu_reduce_args args,
                     gpu_array results, gpu_array x) {
  args.lines.result_dtype = results.dtype;
  gpu_run(context, &reduce_lines, number,
          GPU_LAUNCH(gpu_lines_groups(&args.lines), args, results.buffer, x.buffer));
}

/* What one pass hands to the next. Only a product of floats has `lows`: see long_product. */
typedef struct partial_results {
  gpu_array values, lows;
} partial_results;

static bool is_long_product(gpu_index op, TF_DataType number) {
  return op == GPU_MULTIPLY && (number == TF_FLOAT || number == TF_DOUBLE);
}

/* Runs a pass, and releases `x`. */
static void pass_on(TF_OpKernelContext *context, TF_DataType number, gpu_reduce_args args,
                    partial_results results, partial_results x) {
  if (is_long_product(args.op, number)) {
    args.lines.result_dtype = results.values.dtype;
    gpu_run(context, &multiply_lines, number,
            GPU_LAUNCH(gpu_lines_groups(&args.lines), args.lines, results.values.buffer,
                       results.lows.buffer, x.values.buffer, x.lows.buffer));
  } else {
    run_pass(context, number, args, results.values, x.values);
  }
  gpu_array_release(x.values);
  gpu_array_release(x.lows);
}

void gpu_reduce_array(TF_OpKernelContext *context, reduction how, gpu_array results, gpu_array x,
                      shape dims, const bool *is_reduced) {
  TF_DataType number = gpu_number_of(x.dtype);
  if (how.averages && number == TF_INT32) number = TF_INT64;
  gpu_reduce_args last = {.op = how.op, .averages = how.averages, .terms = x.count / results.count};
  if (last.terms <= 1) {
    last.lines = gpu_lines_of((axis_view){results.count, last.terms, 1}, true, x.dtype);
    run_pass(context, number, last, results, x);
    return;
  }

  merged_axes axes;
  merge_axes(&axes, dims, is_reduced);
  x.owned = NULL;
  partial_results rest = {.values = x};
  for (int axis; (axis = longest_reduced_axis(&axes)) >= 0;) {
    shape merged = {axes.rank, axes.sizes};
    axis_view view = axis_view_of(merged, axis);
    last.lines = gpu_lines_of(view, true, rest.values.dtype);
    int64_t count = view.outer * last.lines.chunks.value * view.inner;
    if (count == results.count) break;
    partial_results partial = {.values = gpu_array_new(context, number, count)};
    if (is_long_product(how.op, number)) partial.lows = gpu_array_new(context, number, count);
    pass_on(context, number, (gpu_reduce_args){.lines = last.lines, .op = how.op}, partial, rest);
    rest = partial;
    axes.sizes[axis] = last.lines.chunks.value;
    merge_axes(&axes, merged, axes.is_reduced);
  }
  pass_on(context, number, last, (partial_results){.values = results}, rest);
}

reduction *gpu_reduction_new(TF_OpKernelConstruction *construction, reduction how) {
  reduction *state = kernel_new_state(construction, sizeof *state);
  if (state) *state = how;
  return state;
}

void gpu_reduce(TF_OpKernelContext *context, const reduction *state, TF_Tensor *output,
                const TF_Tensor *input, const bool *is_reduced) {
  gpu_reduce_array(context, *state, gpu_array_of(output), gpu_array_of(input), tensor_shape(input),
                   is_reduced);
}

/* Each chunk starts from the sum of those before it, which is a smaller scan of their totals. Each
 * level is at least FEWEST_TERMS times shorter. */
static void scan_array(TF_OpKernelContext *context, gpu_scan_args args, axis_view view,
                       gpu_array sums, gpu_array x) {
  args.lines = gpu_lines_of(view, true, x.dtype);
  gpu_array carries = {0};
  if (args.lines.chunks.value > 1) {
    view.length = args.lines.chunks.value;
    carries = gpu_array_new(context, gpu_number_of(x.dtype), view.outer * view.length * view.inner);
    run_pass(context, x.dtype, (gpu_reduce_args){.lines = args.lines, .op = GPU_ADD}, carries, x);
    scan_array(context, (gpu_scan_args){.exclusive = true, .reverse = args.reverse}, view, carries,
               carries);
  }
  args.lines.result_dtype = sums.dtype;
  gpu_run(context, &scan_lines, x.dtype,
          GPU_LAUNCH(gpu_lines_groups(&args.lines), args, sums.buffer, x.buffer, carries.buffer));
  gpu_array_release(carries);
}

void *gpu_scan_new(TF_OpKernelConstruction *construction, scan how) {
  gpu_scan_args *args = kernel_new_state(construction, sizeof *args);
  if (!args) return NULL;
  args->exclusive = how.exclusive;
  args->reverse = how.reverse;
  return args;
}

void gpu_scan(TF_OpKernelContext *context, const void *state, TF_Tensor *output,
              const TF_Tensor *input, int axis) {
  scan_array(context, *(const gpu_scan_args *)state, axis_view_of(tensor_shape(input), axis),
             gpu_array_of(output), gpu_array_of(input));
}

void gpu_softmax(TF_OpKernelContext *context, bool takes_log, TF_Tensor *output,
                 const TF_Tensor *input) {
  gpu_softmax_args args = {
      gpu_lines_of(axis_view_of(tensor_shape(input), input->rank - 1), false, input->dtype),
      takes_log};
  gpu_run(context, &softmax_lines, input->dtype,
          GPU_LAUNCH(gpu_lines_groups(&args.lines), args, tensor_data(output), tensor_data(input)));
}
