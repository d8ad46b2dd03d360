/* A chain is several elementwise ops on floats as one kernel. It takes a tile through all of their
 * loops while that is in the nearest cache. Each link is one op, which gives the same bits as it
 * would apart, or a whole gate. */
#ifndef OPYARD_DEVICES_CPU_FUSION_CHAIN_H
#define OPYARD_DEVICES_CPU_FUSION_CHAIN_H

#include "devices/cpu/elementwise.h"
#include "devices/cpu/fusion/gate.h"

enum { CHAIN_MAX_LINKS = 16, CHAIN_MAX_INPUTS = CHAIN_MAX_LINKS + 1 };

/* Operands are numbered as the chain's inputs and, from CHAIN_MAX_INPUTS on, its links. */
typedef struct chain_link {
  const elementwise_kernel *kernel; /* NULL for a gate */
  gate gate;
  bool broadcasts, is_bias_add;
  uint8_t operands[2]; /* the same twice for an op of one */
  uint8_t buffer;      /* which holds its tile */
} chain_link;

/* The last link gives the output. */
typedef struct chain {
  int input_count, link_count, buffer_count;
  int work; /* per element */
  int fed;  /* the input that lies in the output, or -1 */
  fused_input inputs[CHAIN_MAX_INPUTS];
  const chain_link *links;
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

/* Takes the fused kernel's inputs. False if they do not suit tiles, or memory ran out. Otherwise
 * chain_end follows. The caller sets the fed one's entry in `job->inputs`. */
bool chain_begin(chain_job *job, const chain *self, int threads, TF_Tensor *const *inputs,
                 shape result);
/* Computes elements `begin` to `end - 1` of a chain_job, as one of its threads. */
void chain_apply(void *argument, int64_t begin, int64_t end, int thread);
void chain_end(chain_job *job);

/* A chain that is a kernel by itself. */
typedef struct chain_kernel {
  fused_kernel base;
  chain chain;
} chain_kernel;

void chain_compute(void *state, TF_OpKernelContext *context);

/* find_chain.c */

typedef struct found_link {
  graph_node *node; /* the last, if it is a gate */
  graph_value *operands[2];
  bool is_gate;
  gate gate;
} found_link;

/* Each link comes after those that it reads. */
typedef struct found_chain {
  int link_count;
  found_link links[CHAIN_MAX_LINKS];
} found_chain;

/* Finds the longest chain that ends in `last`, and whose other links nothing else reads, and adds
 * its nodes to an empty fusion. It has no links if that node cannot be one. */
void find_chain(fusion *into, graph_node *last, found_chain *out);

/* Drops the links, and their nodes, that do not depend on `source`. */
void found_chain_keep_readers(found_chain *self, fusion *in, const graph_value *source);

/* Makes a chain of the links from `first` on. `fed` may be NULL. */
TF_Code found_chain_compile(const found_chain *self, fusion *in, int first, const graph_value *fed,
                            chain *out);

#endif
