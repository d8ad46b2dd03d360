/* The host side of the GPU's engines, which is the same for every driver. They queue work and
 * never wait for it. One that fails also fails the op, and none does anything once the op has
 * failed, so a series of steps needs no checks between them. */
#ifndef OPYARD_DEVICES_GPU_GPU_H
#define OPYARD_DEVICES_GPU_GPU_H

#include "devices/gpu/launch.h"
#include "ops/elementwise/map.h"
#include "ops/family.h"
#include "ops/linalg/product.h"
#include "ops/reduce/axes.h"
#include "ops/strided_map.h"

DECLARE_ENGINES(gpu)

/* Sets every element to `*value`, which is in host memory, or to zero if that is NULL. */
bool gpu_fill_array(TF_OpKernelContext *context, gpu_array to, const void *value);

/* How many elements to move as one word, where every run's start and length is a multiple of
 * `run`. Bitwise or gives such a number for several. */
int64_t gpu_elements_per_word(TF_DataType dtype, int64_t run, const void *to, const void *from);

/* Arithmetic, on arrays that are not empty. */

void gpu_convert(TF_OpKernelContext *context, gpu_array to, gpu_array from);

/* The state of an elementwise kernel. */
typedef struct gpu_mapping {
  map_state base;
  map_function function;
  bool is_heavy;       /* as its row says, or because it is CHECKED */
  const char *failure; /* of a CHECKED formula, whose result must be output 0 */
  gpu_index alpha;     /* the bits of a number */
} gpu_mapping;

/* z = function(x, y), computed in the number type of x. `shapes` are those of x, y and z. */
void gpu_map_arrays(TF_OpKernelContext *context, const gpu_mapping *how, gpu_array z, gpu_array x,
                    gpu_array y, const shape shapes[3]);

/* `x` has the shape `dims`, and may be empty. */
void gpu_reduce_array(TF_OpKernelContext *context, reduction how, gpu_array results, gpu_array x,
                      shape dims, const bool *is_reduced);

/* Splits a view among work-items. Each takes a chunk of a line along the axis, or a whole line. */
gpu_lines gpu_lines_of(axis_view view, bool in_chunks, TF_DataType dtype);

static inline int64_t gpu_lines_groups(const gpu_lines *lines) {
  return gpu_pieces(lines->tasks, GPU_GROUP_SIZE >> (lines->lanes.across + lines->lanes.along));
}

/* Does `first`, whose result starts at element `c_start`, and the others of a batch. */
void gpu_multiply_at(TF_OpKernelContext *context, const product *first, int64_t c_start,
                     const product_dim *batch, int rank);

#endif
