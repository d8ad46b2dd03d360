/* What the two ways of running a program's steps share: in order, and as a schedule allows. */
#ifndef OPYARD_GRAPH_EXEC_INTERPRETER_H
#define OPYARD_GRAPH_EXEC_INTERPRETER_H

#include "graph/exec/program.h"

typedef struct run {
  run_options options;
  int depth;            /* of calls */
  _Atomic int *threads; /* how many the whole run has started, and not yet joined */
} run;

/* Runs `count` steps from `first` on, with all that they call. */
TF_Code interpreter_run(run self, const program *code, slot *slots, const program_step *first,
                        uint32_t count, TF_Status *status);

/* Runs all the steps of a program that has a schedule. */
TF_Code concurrent_run(run self, const program *code, slot *slots, TF_Status *status);

#endif
