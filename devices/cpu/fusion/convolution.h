/* A fused convolution is a float convolution or matrix product with constant weights, its head, and
 * the chain that follows it, as one kernel. It applies the chain to each tile of the result in
 * place, while that is still in the cache. */
#ifndef OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H
#define OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H

#include "devices/cpu/fusion/chain.h"

/* Whether the node can be the head of one. */
bool fused_can_start(const graph_node *node);

/* Puts one in the place of `head` and of `tail`, which is the only reader of its output. */
TF_Code fused_replace(compiler *from, graph_node *head, const found_chain *tail);

#endif
