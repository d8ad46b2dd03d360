/* A chain is several elementwise ops on floats as one kernel. It takes a tile through all of their
 * loops while that is in the nearest cache, and so gives the same bits as they would apart. */
#ifndef OPYARD_DEVICES_CPU_FUSION_CHAIN_H
#define OPYARD_DEVICES_CPU_FUSION_CHAIN_H

#include "devices/cpu/elementwise.h"
#include "graph/passes/compiler.h"

enum { CHAIN_MAX_LINKS = 16, CHAIN_MAX_INPUTS = 12 };

/* Operands are numbered as the chain's inputs and, from CHAIN_MAX_INPUTS on, its links. */
typedef struct chain_link {
  const plan *plan; /* its state is an elementwise_kernel */
  bool is_bias_add;
  uint8_t operands[2]; /* the same twice for an op of one */
  uint8_t last_reader; /* a link */
  uint8_t buffer;      /* which holds its tile */
} chain_link;

/* The last link gives the output. */
typedef struct chain {
  int input_count, link_count, buffer_count;
  int work; /* per element */
  chain_link links[CHAIN_MAX_LINKS];
} chain;

/* One run. Tiles need every input to have the result's shape, its last dimensions, or one element.
 */
typedef struct chain_job {
  const chain *chain;
  const float *inputs[CHAIN_MAX_INPUTS];
  enum { CHAIN_WHOLE, CHAIN_PERIODIC, CHAIN_SCALAR } forms[CHAIN_MAX_INPUTS];
  int64_t span; /* after which the periodic inputs start over */
  int64_t tile;
  storage *scratch;
  float *buffers; /* for each thread */
  float *output;  /* set by the caller; it may be one of the whole inputs */
} chain_job;

/* False if the inputs do not suit tiles, or memory ran out. Otherwise chain_end follows. A NULL
 * input has the result's shape, and the caller sets its entry in `job->inputs`. */
bool chain_begin(chain_job *job, const chain *self, int threads, TF_Tensor *const *inputs,
                 shape result);
/* Computes elements `begin` to `end - 1` of a chain_job, as one of its threads. */
void chain_apply(void *argument, int64_t begin, int64_t end, int thread);
void chain_end(chain_job *job);

/* Sets output 0 from inputs of any shapes, by running each link's own kernel. */
void chain_run_apart(const chain *self, TF_OpKernelContext *context, TF_Tensor *const *inputs);

/* A kernel's function, whose state is a chain. */
void chain_compute(void *state, TF_OpKernelContext *context);

/* find_chain.c */

/* A chain, and the nodes that it stands for. */
typedef struct found_chain {
  chain chain;
  graph_node *nodes[CHAIN_MAX_LINKS];
  graph_value *inputs[CHAIN_MAX_INPUTS];
  uint32_t reads[CHAIN_MAX_INPUTS]; /* how often the links read each input */
} found_chain;

/* Whether the node has no "data_format", or one with the channels last. */
bool has_channels_last(const graph_node *node);

/* Finds the longest chain that ends in `last`, and whose other links nothing else reads. It has no
 * links if that node cannot be one. */
TF_Code find_chain(compiler *from, graph_node *last, found_chain *out);

/* Nodes on the host that one kernel can stand for. The last gives its output, a float. */
typedef struct fusion {
  graph_node *const *nodes;
  graph_value *const *inputs; /* of that kernel */
  int node_count, input_count;
} fusion;

/* Puts the kernel in their place. Takes over `state`, which is NULL if memory ran out. */
TF_Code fusion_replace(compiler *from, fusion whole, kernel_code code, void *state);

#endif
