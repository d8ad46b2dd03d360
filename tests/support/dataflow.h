/* Random graphs that always run, for comparing two ways of running one.
 *
 * Node number i is named "n<i>", and its output 0 is a 2 by 2 matrix of floats. The first
 * DATAFLOW_FEEDS are placeholders. Nodes have control edges, and some are made of several ops, such
 * as a split and a join. With state, some read or add to one variable, which "init" sets. */
#ifndef OPYARD_TESTS_SUPPORT_DATAFLOW_H
#define OPYARD_TESTS_SUPPORT_DATAFLOW_H

#include "tests/support/running.h"

enum { DATAFLOW_FEEDS = 2, DATAFLOW_FETCHES = 3, DATAFLOW_NODES = 24 };

typedef struct dataflow {
  TF_Graph *graph;
  TF_Output feeds[DATAFLOW_FEEDS], fetches[DATAFLOW_FETCHES];
  float inputs[DATAFLOW_FEEDS][4];
  bool has_state, has_branch;
} dataflow;

typedef float dataflow_results[DATAFLOW_FETCHES][4];

/* The graph is the caller's to delete. */
dataflow dataflow_new(uint64_t seed);

/* A new session, in which the variable has been set. */
TF_Session *dataflow_session(const dataflow *self);

void dataflow_run(const dataflow *self, TF_Session *session, dataflow_results out);

#endif
