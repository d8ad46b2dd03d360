/* Engines: the few things that a device can do with elements, over which every kernel is written.
 *
 * A kernel checks its arguments, sets its outputs and deals with empty tensors. It then hands the
 * elements to an engine of the device that it runs on:
 *
 *   kernel_engines(context)->copy(context, dtype, tensor_data(y), tensor_data(x), &map);
 *
 * Tensors and addresses are in that device's memory, unless noted. An engine that fails also fails
 * the op. It may only queue its work, so a kernel never reads what an engine has written.
 *
 * An engine whose name ends in _new does once what would slow every run. It gives a kernel's state,
 * for mem_free to end, or else fails the construction and gives NULL. */
#ifndef OPYARD_OPS_ENGINES_H
#define OPYARD_OPS_ENGINES_H

#include "ops/kept.h"
#include "ops/strided_map.h"
#include "runtime/kernel_api/kernel.h"

/* The numbers that every device computes with. Those that only move elements take any type. */
#define ENGINE_NUMBERS                                                                \
  (DTYPES_FLOATING | DTYPE_BIT(TF_INT8) | DTYPE_BIT(TF_UINT8) | DTYPE_BIT(TF_INT32) | \
   DTYPE_BIT(TF_INT64))

#define ENGINE_WIDE_NUMBERS (DTYPES_FLOATING | DTYPE_BIT(TF_INT32) | DTYPE_BIT(TF_INT64))

/* These are defined beside the ops that use them. */
struct batch_norm_attrs;
struct contraction;
struct gather_view;
struct map_state;
struct product;
struct product_dim;
struct window_attrs;
struct window_geometry;

/* Moving elements. No output is empty, here or below. */

/* Carries out a map between arrays that do not overlap. Returns whether it could. */
typedef bool copy_engine(TF_OpKernelContext *context, TF_DataType dtype, void *to, const void *from,
                         const strided_map *map);

/* Puts `*value`, which is in host memory, at each of the map's targets. NULL stands for zero, or
 * the empty string. */
typedef bool spread_engine(TF_OpKernelContext *context, TF_DataType dtype, void *to,
                           const void *value, const strided_map *map);

/* Copies pieces that lie side by side along `axis` into a whole that is not empty, or out of it. */
typedef void move_pieces_engine(TF_OpKernelContext *context, const TF_Tensor *whole, int axis,
                                TF_Tensor *const *pieces, int piece_count, bool joins);

/* An index out of range fails the op or, on a GPU, whatever reads the output. */
typedef void gather_engine(TF_OpKernelContext *context, TF_Tensor *output, const TF_Tensor *params,
                           const TF_Tensor *indices, const struct gather_view *view);

/* Sets output 0, of the shape `result`, to input 1 where input 0 is true and to input 2 elsewhere.
 * The inputs are read as having `shapes`. The result may be empty. */
typedef void select_engine(TF_OpKernelContext *context, const shape shapes[3], shape result);

/* Sets the output to `*on` where the position along `axis` is the index, and elsewhere to `*off`.
 */
typedef void one_hot_engine(TF_OpKernelContext *context, TF_Tensor *output, int axis,
                            const TF_Tensor *indices, const void *on, const void *off);

/* How many diagonals are kept below the main one and above it, at most the rows and the columns. */
typedef struct band_widths {
  int64_t lower, upper;
} band_widths;

/* Copies a band of each matrix, and zeroes the rest. The tensors may share their bytes. */
typedef void keep_band_engine(TF_OpKernelContext *context, TF_Tensor *output,
                              const TF_Tensor *input, band_widths widths);

/* Elementwise arithmetic. */

/* The code of a kernel whose `data` is an elementwise_op, and whose state starts with a map_state.
 * See ops/elementwise/map.h. */
typedef kernel_code map_kernel_engine(void);

/* Runs such a state: sets output 0, of the shape `result`, from two inputs that are read as having
 * `shapes`. The result may be empty. */
typedef void map_engine(TF_OpKernelContext *context, const struct map_state *state,
                        const shape *shapes, shape result);

/* Puts the sum of two or more inputs into output 0, whose bytes may be those of any of them. The
 * state is AddV2's. */
typedef void add_inputs_engine(TF_OpKernelContext *context, const struct map_state *state);

/* Converts from the type of input 0 to that of output 0, after clearing so many low bits. */
typedef void *cast_new_engine(TF_OpKernelConstruction *construction, int truncated_bits);
typedef void cast_engine(TF_OpKernelContext *context, const void *state, TF_Tensor *output,
                         const TF_Tensor *input);

/* Sets element i to start + i * delta. Those two are in host memory. */
typedef void range_engine(TF_OpKernelContext *context, TF_Tensor *output, const void *start,
                          const void *delta);

/* Working along axes. */

/* Of bools, the least is their conjunction and the greatest their disjunction. */
typedef enum reduce_op {
  REDUCE_SUM,
  REDUCE_PRODUCT,
  REDUCE_MAX,
  REDUCE_MIN,
  REDUCE_OP_COUNT
} reduce_op;

typedef struct reduction {
  reduce_op op;
  bool averages;
  bool keep_dims; /* the engine ignores it */
} reduction;

/* The state starts with a copy of `how`. The input is empty, or larger than the output. */
typedef reduction *reduction_new_engine(TF_OpKernelConstruction *construction, reduction how);
typedef void reduce_engine(TF_OpKernelContext *context, const reduction *state, TF_Tensor *output,
                           const TF_Tensor *input, const bool *is_reduced);

/* Only the CPU has other scans than the sum. The last is the logarithm of a sum of exponentials. */
typedef enum scan_op { SCAN_SUM, SCAN_PRODUCT, SCAN_LOG_SUM_EXP } scan_op;

typedef struct scan {
  scan_op op;
  bool exclusive, reverse;
} scan;

/* Running totals. The tensors may share their bytes. */
typedef void *scan_new_engine(TF_OpKernelConstruction *construction, scan how);
typedef void scan_engine(TF_OpKernelContext *context, const void *state, TF_Tensor *output,
                         const TF_Tensor *input, int axis);

/* Along the last axis. The tensors may share their bytes. */
typedef void softmax_engine(TF_OpKernelContext *context, bool takes_log, TF_Tensor *output,
                            const TF_Tensor *input);

/* In these two, the first of equal elements wins, and a NaN ranks last. The second works along the
 * last axis, and sorts its results. */
typedef void arg_extreme_engine(TF_OpKernelContext *context, bool wants_least, TF_Tensor *indices,
                                const TF_Tensor *input, int axis);
typedef void top_k_engine(TF_OpKernelContext *context, TF_Tensor *values, TF_Tensor *indices,
                          const TF_Tensor *input);

/* Products and windows. These work on the op's own inputs, and on its outputs, which are set. */

/* Does `first`, and the others of a batch that has `rank` dimensions, the innermost first. */
typedef void multiply_engine(TF_OpKernelContext *context, const struct product *first,
                             const struct product_dim *batch, int rank);

/* Gives a contraction its memory and tools, and runs it. */
typedef void contract_engine(struct contraction *self);

/* A convolution or a pooling. Only the images of a max pooling may be empty. */
typedef void slide_engine(TF_OpKernelContext *context, const struct window_attrs *attrs,
                          const struct window_geometry *geometry);

typedef void batch_norm_engine(TF_OpKernelContext *context, const struct batch_norm_attrs *attrs,
                               int64_t channels);

/* clang-format off */
#define FOR_EACH_ENGINE(X, device)                                                               \
  X(device, copy) X(device, spread) X(device, move_pieces) X(device, gather) X(device, select)   \
  X(device, one_hot) X(device, keep_band) X(device, map_kernel) X(device, map)                   \
  X(device, add_inputs) X(device, cast_new) X(device, cast) X(device, range)                     \
  X(device, reduction_new) X(device, reduce) X(device, scan_new) X(device, scan)                 \
  X(device, softmax) X(device, arg_extreme) X(device, top_k) X(device, multiply)                 \
  X(device, contract) X(device, slide) X(device, batch_norm)
/* clang-format on */

#define ENGINE_MEMBER(device, name) name##_engine *(name);

typedef struct engines {
  FOR_EACH_ENGINE(ENGINE_MEMBER, )
  const struct host_engines *host; /* the CPU's alone: see ops/host.h */
} engines;

/* A device defines a function DEVICE_NAME for each engine, such as cpu_copy. These declare them all
 * and initialize its table, so a device that lacks one does not link. */
#define ENGINE_DECLARATION(device, name) name##_engine device##_##name;
#define DECLARE_ENGINES(device) FOR_EACH_ENGINE(ENGINE_DECLARATION, device)
#define ENGINE_ENTRY(device, name) .name = KEPT_ENGINE(#name) ? device##_##name : NULL,
#define ENGINES_OF(device) FOR_EACH_ENGINE(ENGINE_ENTRY, device)

static inline const engines *kernel_engines(const TF_OpKernelContext *context) {
  return context->plan->code.engines;
}

/* Sets every element to `*value`, as for a spread_engine. */
static inline bool kernel_fill(TF_OpKernelContext *context, TF_Tensor *tensor, const void *value) {
  if (tensor->count == 0) return true;
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, tensor->count, 1, 0);
  return kernel_engines(context)->spread(context, tensor->dtype, tensor_data(tensor), value, &map);
}

#endif
