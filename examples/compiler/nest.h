/* A loop nest computes one output of a partition, a row at a time. A row lies along the last axis,
 * and its length is the tensor's width.
 *
 * What is between the operands and the output never goes to memory. A reduction is one more loop
 * over the row, which computes again what it needs. A partition may hold unconnected pieces with
 * different shapes, and with a nest for each output those need no special care. */
#ifndef NEST_H
#define NEST_H

#include <opyard/kernel.h>
#include <opyard/partition.h>

/* With these, a run's tables fit on the stack, and compiling cannot take long. */
enum { MAX_OPERANDS = 64, MAX_NEST_NODES = 256 };

/* A tensor that a nest reads from memory. */
typedef struct operand {
  const opyard_graph_value *value;
  enum { FROM_INPUT, FROM_EARLIER_OUTPUT, FROM_CONSTANT } source;
  int index;            /* of that input or output */
  opyard_view constant; /* or its elements */
} operand;

/* Where the generated code finds some rows of an operand. It broadcasts across them with a stride
 * of 0, and along them with a width of 1. */
typedef struct operand_rows {
  const float *first;
  int64_t width, stride;
} operand_rows;

typedef void (*nest_function)(const operand_rows *operands, float *output, int64_t row_count);

typedef struct loop_nest {
  char name[24];
  int output; /* its index in the partition */
  int operand_count, node_count;
  operand operands[MAX_OPERANDS];
  const opyard_node *nodes[MAX_NEST_NODES]; /* each after those that it reads */
  nest_function run;                        /* once it is compiled */
} loop_nest;

/* An array to free, with a nest for each output, in the order in which they must run. */
loop_nest *nests_new(const opyard_partition *partition, TF_Status *status);

/* A value's number in a nest, where the operands come before the nodes' results. -1 if absent. */
int nest_find(const loop_nest *self, const opyard_graph_value *value);

#endif
