/* What the host and the kernels agree on. It compiles as C, OpenCL C and CUDA, and every field has
 * 64 bits, so that all three lay a struct out alike. With its buffers, a struct must fit the 1,024
 * bytes of arguments that every device takes. */
#ifndef OPYARD_DEVICES_GPU_KERNELS_ARGUMENTS_H
#define OPYARD_DEVICES_GPU_KERNELS_ARGUMENTS_H

#ifdef __OPENCL_VERSION__
typedef long gpu_index;
#else
typedef long long gpu_index;
#endif

#define GPU_GROUP_BITS 8
#define GPU_GROUP_SIZE 256

/* A kernel that memory bounds has each item load this many elements before it uses one. */
#define GPU_BATCH 4

/* TF_DataType's numbers. */
enum {
  GPU_FLOAT = 1,
  GPU_DOUBLE = 2,
  GPU_INT32 = 3,
  GPU_UINT8 = 4,
  GPU_INT16 = 5,
  GPU_INT8 = 6,
  GPU_INT64 = 9,
  GPU_BOOL = 10,
  GPU_BFLOAT16 = 14,
  GPU_UINT16 = 17,
  GPU_HALF = 19
};

/* A GPU has no instruction to divide integers, so the host turns a divisor into a multiplier. */
typedef struct gpu_divisor {
  gpu_index value, multiplier, shift;
} gpu_divisor;

#define GPU_WALK_RANK 12
#define GPU_WALK_OPERANDS 4

/* `count` places, each of which is an element of every operand. Operand 0 is the result. */
typedef struct gpu_walk {
  gpu_index count, rank;
  gpu_index starts[GPU_WALK_OPERANDS];
  struct {
    gpu_divisor size;
    gpu_index strides[GPU_WALK_OPERANDS];
  } dims[GPU_WALK_RANK]; /* the innermost first */
} gpu_walk;

/* A kernel that checks values is given an array of gpu_fault, and a gpu_check that says which of
 * them is its own. The check has failed if the kernel leaves its ticket there. */
typedef struct gpu_check {
  gpu_index slot, ticket; /* a ticket has 32 bits */
} gpu_check;

typedef struct gpu_fault {
  gpu_index ticket;
  gpu_index position, value; /* of one bad element */
} gpu_fault;

/* How a reduction combines two numbers. */
enum { GPU_ADD, GPU_MULTIPLY, GPU_MAXIMUM, GPU_MINIMUM, GPU_COMBINATION_COUNT };

/* elementwise.cl */

typedef struct gpu_formula {
  gpu_index op; /* a map_function */
  gpu_index x_dtype, y_dtype, z_dtype;
  gpu_index parameter; /* the bits of the op's alpha; how many bits Cast clears */
} gpu_formula;

/* z[i] = f(x[i & x_mask], y[i & y_mask]), where a mask is 0 or -1. */
typedef struct gpu_flat_args {
  gpu_index count, x_mask, y_mask;
  gpu_formula formula;
} gpu_flat_args;

typedef struct gpu_broadcast_args {
  gpu_walk walk;
  gpu_formula formula;
  gpu_check check;
} gpu_broadcast_args;

#define GPU_MAX_TERMS 8

typedef struct gpu_terms_args {
  gpu_index count, terms;
  gpu_index first_dtype, dtype, sum_dtype; /* the first term may be an earlier sum */
} gpu_terms_args;

typedef struct gpu_range_args {
  gpu_index count, dtype;
  gpu_index start, delta; /* the bits of numbers */
} gpu_range_args;

/* move.cl. A `size` is that of a word: 1, 2, 4, 8 or 16 bytes. */

typedef struct gpu_move_args {
  gpu_walk walk;
  gpu_index size;
  gpu_index value[2]; /* for filling */
} gpu_move_args;

#define GPU_TRANSPOSE_TILE 32

/* At each place, to[row * to_stride + column] = from[column * from_stride + row]. */
typedef struct gpu_transpose_args {
  gpu_walk walk;
  gpu_index size; /* at most 8 */
  gpu_index rows, columns, to_stride, from_stride;
  gpu_divisor tiles, tiles_across;
} gpu_transpose_args;

/* params is [tables, choices, run], and the result [tables, picks, run]. */
typedef struct gpu_gather_args {
  gpu_index count, size, index_dtype, choices;
  gpu_divisor run, picks, tables_per_batch;
  gpu_check check;
} gpu_gather_args;

/* The result is [outer, depth, inner], and the indices [outer, inner]. */
typedef struct gpu_one_hot_args {
  gpu_index count, size, index_dtype;
  gpu_divisor depth, inner;
} gpu_one_hot_args;

typedef struct gpu_band_args {
  gpu_index count, size, lower, upper;
  gpu_divisor rows, columns;
} gpu_band_args;

/* As window_axis in ops/window.h. */
typedef struct gpu_window_axis {
  gpu_index input, stride, dilation, before;
  gpu_divisor output, taps;
} gpu_window_axis;

/* NHWC images to [pixels, groups, y taps, x taps, depth], from pixel `first` of the output on. */
typedef struct gpu_patches_args {
  gpu_index count, size, first;
  gpu_window_axis y, x;
  gpu_divisor groups, depth;
} gpu_patches_args;

/* window.cl, for NHWC images. */

enum { GPU_MAX_POOL, GPU_AVERAGE_POOL, GPU_MAX_ACROSS_CHANNELS };

typedef struct gpu_window_args {
  gpu_index count, dtype, pooling, channels;
  gpu_window_axis y, x;
  gpu_divisor output_channels;
  gpu_divisor multiplier; /* outputs for each channel, or channels for each output */
} gpu_window_args;

/* batch_norm.cl. x is [outer, channels, inner]. */

typedef struct gpu_norm_args {
  gpu_index count, dtype, epsilon; /* the bits of a float */
  gpu_divisor channels, inner;
} gpu_norm_args;

typedef struct gpu_running_args {
  gpu_index channels, samples, weight; /* the bits of a float */
} gpu_running_args;

/* How a group's items are dealt. The lowest `across` bits of an item's number choose among
 * neighbouring results, the next `along` bits choose a share of the terms of one, and the rest
 * choose a task. */
typedef struct gpu_lanes {
  gpu_index across, along;
} gpu_lanes;

/* reduce.cl. The input is [outer, length, inner]. A task is a chunk of the length in a panel of the
 * inner columns, and its results go to [outer, chunks, inner]. */
typedef struct gpu_lines {
  gpu_lanes lanes;
  gpu_index tasks, length, inner, chunk;
  gpu_divisor chunks, panels;
  gpu_index dtype, result_dtype;
} gpu_lines;

typedef struct gpu_reduce_args {
  gpu_lines lines;
  gpu_index op; /* GPU_ADD, GPU_MULTIPLY, GPU_MAXIMUM or GPU_MINIMUM */
  gpu_index averages, terms;
} gpu_reduce_args;

typedef struct gpu_search_args {
  gpu_lines lines;
  gpu_index wants_least;
} gpu_search_args;

typedef struct gpu_scan_args {
  gpu_lines lines;
  gpu_index exclusive, reverse;
} gpu_scan_args;

typedef struct gpu_softmax_args {
  gpu_lines lines;
  gpu_index takes_log;
} gpu_softmax_args;

/* Each row is cut into runs of `span` elements, and `kept` slots hold the indices of a run's best.
 */
typedef struct gpu_runs {
  gpu_index span;
  gpu_divisor runs, kept;
} gpu_runs;

typedef struct gpu_sort_args {
  gpu_index count, length, dtype, index_dtype;
  gpu_runs from, to;
} gpu_sort_args;

/* matmul.cl. The operands of a walk are c, a and b. */

/* One group computes a square of the product with this side. */
#define GPU_MATMUL_TILE 64

/* An operand, as `size` lines along the depth. */
typedef struct gpu_factor {
  gpu_index size, stride, depth_stride;
} gpu_factor;

/* A place is a matrix. */
typedef struct gpu_tiles_args {
  gpu_walk walk;
  gpu_index dtype, c_dtype, depth, c_row_stride;
  gpu_factor a, b;
  gpu_divisor tiles, tiles_across;
} gpu_tiles_args;

/* A place is an element of c. */
typedef struct gpu_dots_args {
  gpu_walk walk;
  gpu_lanes lanes;
  gpu_index dtype, c_dtype, depth, a_stride, b_stride;
} gpu_dots_args;

#endif
