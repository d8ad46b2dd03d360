/* The elementwise engine: runs a loop over operands that broadcast, in tiles that fit the cache.
 *
 * An op is its loops and a row:
 *   FOR_FLOATS(UNARY_LOOP, cube, x * x * x)
 *   ELEMENTWISE_ROW("Cube", DTYPES_FLOATING, .loops = {FLOAT_LOOPS(cube)}) */
#ifndef OPYARD_DEVICES_CPU_ELEMENTWISE_H
#define OPYARD_DEVICES_CPU_ELEMENTWISE_H

#include "devices/cpu/loops.h"
#include "runtime/kernel_api/kernel.h"

typedef struct elementwise_op {
  loop_fn loops[LOOP_DTYPES]; /* a type without one is computed as its wide type */
  int cost;                   /* of the arithmetic, as a multiple of the time to move the data */
  const char *failure;        /* what it means that a loop failed */
  const char *parameter;      /* the float attribute that is the loops' parameter */
} elementwise_op;

/* An op resolved for its types: the state of a kernel. */
typedef struct elementwise_kernel {
  loop_fn loop;
  loop_fn widen;  /* for every input, or NULL */
  loop_fn narrow; /* for the output, or NULL */
  int input_count;
  /* Of an element: in each input, in the output, and after `widen`. */
  int input_sizes[BROADCAST_MAX_OPERANDS], output_size, wide_size;
  int work; /* per element, for threads_for */
  double parameter;
  const char *failure;
  bool flag; /* for a compute function that has a setting of its own */
} elementwise_kernel;

/* A kernel with the sizes and work of its first inputs and its output, but no loops yet. Free it
 * with mem_free. On failure it fails the construction, and returns NULL. */
elementwise_kernel *elementwise_kernel_new(TF_OpKernelConstruction *construction, int input_count);

/* A kernel's functions, for a row whose data is an elementwise_op. */
void *elementwise_create(TF_OpKernelConstruction *construction);
void elementwise_compute(void *state, TF_OpKernelContext *context);

bool elementwise_suits_direct(const void *state, const DLTensor *inputs);
TF_Code elementwise_direct(void *state, const DLTensor *inputs, const DLTensor *outputs,
                           TF_Status *status);

/* Sets output 0, of the shape `result`, from inputs that are read as having `shapes`. */
void elementwise_broadcast(const elementwise_kernel *kernel, TF_OpKernelContext *context,
                           const shape *shapes, shape result);

/* How many elements a tile can have. */
int64_t elementwise_tile_capacity(const elementwise_kernel *kernel);

#define ELEMENTWISE_CODE(create_fn, compute_fn, ...)                     \
  {                                                                      \
    .create = (create_fn), .compute = (compute_fn), .destroy = mem_free, \
    .data = &(const elementwise_op) {                                    \
      __VA_ARGS__                                                        \
    }                                                                    \
  }

/* The arguments after the types initialize an elementwise_op. */
#define ELEMENTWISE_ROW(name, types, ...)                    \
  {                                                          \
    .op = (name), .constraints = {{"T", (types)}}, .code = { \
      .create = elementwise_create,                          \
      .compute = elementwise_compute,                        \
      .destroy = mem_free,                                   \
      .direct = elementwise_direct,                          \
      .suits_direct = elementwise_suits_direct,              \
      .data = &(const elementwise_op){__VA_ARGS__}           \
    }                                                        \
  }

#endif
