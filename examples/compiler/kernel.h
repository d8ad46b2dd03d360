/* The kernel of a compiled partition. Its state is a program, and it allocates nothing. */
#ifndef KERNEL_H
#define KERNEL_H

#include <opyard/plan.h>

#include "jit.h"
#include "nest.h"

typedef struct program {
  loop_nest *nests;
  int nest_count;
  jit *code;
} program;

/* Shares the rows among opyard's threads. The shape function must have checked the inputs and
 * allocated the outputs. */
void kernel_compute(void *state, TF_OpKernelContext *context);

/* A plan that knows every shape comes here instead. */
TF_Code kernel_call_directly(void *state, const DLTensor *inputs, const DLTensor *outputs,
                             TF_Status *status);

#endif
