/* The elementwise engine: runs a loop over operands that broadcast, in tiles that fit the cache.
 * The loops are those of map/, which come from the rows of ops/elementwise/. */
#ifndef OPYARD_DEVICES_CPU_ELEMENTWISE_H
#define OPYARD_DEVICES_CPU_ELEMENTWISE_H

#include "devices/cpu/loops.h"
#include "ops/elementwise/map.h"

/* An op resolved for its types: the state of a kernel. */
typedef struct elementwise_kernel {
  map_state base;
  bool broadcasts;          /* its op does */
  TF_DataType widened_from; /* the inputs' type, if they are widened */
  loop_fn loop;
  loop_fn widen;  /* for every input, or NULL */
  loop_fn narrow; /* for the output, or NULL */
  int input_count;
  /* Of an element: in each input, in the output, and after `widen`. */
  int input_sizes[BROADCAST_MAX_OPERANDS], output_size, wide_size;
  int work; /* per element, for threads_for */
  double parameter;
  const char *failure; /* what it means that the loop failed; NULL if it cannot */
} elementwise_kernel;

/* A kernel's functions, for a row whose data is an elementwise_op. */
void *elementwise_create(TF_OpKernelConstruction *construction);
void elementwise_compute(void *state, TF_OpKernelContext *context);

/* Sets output 0, of the shape `result`, from inputs that are read as having `shapes`. */
void elementwise_broadcast(const elementwise_kernel *kernel, TF_OpKernelContext *context,
                           const shape *shapes, shape result);

/* For a condition and two inputs whose elements have this size. NULL if they are too large. */
const elementwise_kernel *select_kernel(size_t size);

/* How many elements a tile can have. */
int64_t elementwise_tile_capacity(const elementwise_kernel *kernel);

#endif
