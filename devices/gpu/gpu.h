/* The GPU kernels' host side, which is the same for every driver. The engines here queue work and
 * never wait for it. One that fails also fails the op, and none does anything once the op has
 * failed, so a series of steps needs no checks between them. */
#ifndef OPYARD_DEVICES_GPU_GPU_H
#define OPYARD_DEVICES_GPU_GPU_H

#include "devices/gpu/launch.h"
#include "devices/kept_ops.h"
#include "devices/kernel_helpers.h"
#include "devices/product.h"
#include "ops/reduction.h"
#include "ops/strided_map.h"

extern const kernel_table gpu_elementwise_kernels;
extern const kernel_table gpu_generate_kernels;
extern const kernel_table gpu_pick_kernels;
extern const kernel_table gpu_ranking_kernels;
extern const kernel_table gpu_reduction_kernels;

#define GPU_NUMBER_TYPES                                                              \
  (DTYPES_FLOATING | DTYPE_BIT(TF_INT8) | DTYPE_BIT(TF_UINT8) | DTYPE_BIT(TF_INT32) | \
   DTYPE_BIT(TF_INT64))
#define GPU_MOVED_TYPES (DTYPES_ALL & ~DTYPES_BOXED)

/* Moving elements of any of GPU_MOVED_TYPES. They return whether the op is still sound. */

DECLARE_ENGINES(gpu)

/* The same for a whole array or tensor, where NULL is zero. */
bool gpu_fill_array(TF_OpKernelContext *context, gpu_array to, const void *value);
bool gpu_fill(TF_OpKernelContext *context, TF_Tensor *tensor, const void *value);

/* How many elements to move as one word, where every run's start and length is a multiple of
 * `run`. Bitwise or gives such a number for several. */
int64_t gpu_elements_per_word(TF_DataType dtype, int64_t run, const void *to, const void *from);

/* Arithmetic, on arrays that are not empty. */

void gpu_convert(TF_OpKernelContext *context, gpu_array to, gpu_array from);

/* z = op(x, y), computed in the number type of x. `shapes` are those of x, y and z. */
void gpu_map(TF_OpKernelContext *context, int op, gpu_array z, gpu_array x, gpu_array y,
             const shape shapes[3]);

typedef struct gpu_reduction {
  int op; /* as in gpu_reduce_form */
  bool averages;
} gpu_reduction;

/* `x` has the shape `dims`, and may be empty. */
void gpu_reduce(TF_OpKernelContext *context, gpu_reduction how, gpu_array results, gpu_array x,
                shape dims, const bool *is_reduced);

/* Deals a view out to items, in chunks of its length or else in whole lines. */
gpu_lines gpu_lines_of(axis_view view, bool in_chunks, TF_DataType dtype);

static inline int64_t gpu_lines_groups(const gpu_lines *lines) {
  return gpu_pieces(lines->tasks, GPU_GROUP_SIZE >> (lines->lanes.across + lines->lanes.along));
}

/* Does `first`, whose result starts at element `c_start`, and the others of a batch. */
void gpu_multiply(TF_OpKernelContext *context, const product *first, int64_t c_start,
                  const product_dim *batch, int rank);

#endif
