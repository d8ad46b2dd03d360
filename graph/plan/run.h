/* Runs a program as its layout says. All that a call needs on the host is in one block: its tables,
 * its kernels' temporaries and its tensors. Any number of threads can do so, each with a block. */
#ifndef OPYARD_GRAPH_PLAN_RUN_H
#define OPYARD_GRAPH_PLAN_RUN_H

#include "graph/plan/layout.h"

/* The parts of a block, as offsets into it. */
typedef struct block_map {
  size_t operands, slots, temporaries, tensors, size;
} block_map;

typedef struct planned_program {
  program_layout layout;
  block_map block;
  /* The parameters that are no constants, which are the caller's inputs. */
  const uint32_t *inputs;
  uint32_t input_count;
} planned_program;

/* For a layout that has been rehearsed. */
block_map block_map_of(const program_layout *layout);

/* For a layout without slots, and tensors that fit it. `block` is MEM_ALIGNMENT-aligned. */
TF_Code planned_call(const planned_program *planned, const DLTensor *inputs,
                     const DLTensor *outputs, char *block, TF_Status *status);

/* For any layout, as held_program.compute. `device_scratch` is the caller's, or NULL. */
void planned_compute(const planned_program *planned, TF_OpKernelContext *context, char *block,
                     void *device_scratch);

#endif
