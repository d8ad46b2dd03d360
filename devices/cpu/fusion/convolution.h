/* A fused convolution is a float convolution or matrix product with constant weights, its head, and
 * the chain that follows it, as one kernel. It works through a batch in parts, and applies the
 * chain to each part in place, while that is still in the cache. oneDNN's own activations would
 * turn a NaN into 0. */
#ifndef OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H
#define OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H

#include "devices/cpu/fusion/chain.h"

/* Whether the node can be the head of one. */
bool fused_can_start(const graph_node *node);

/* Puts one in the place of `head` and, unless that is NULL, of `tail`, which is the only reader of
 * its output. */
TF_Code fused_replace(compiler *from, graph_node *head, const found_chain *tail);

/* If the node is one, has it keep its weights in oneDNN's layout from its first run on. */
TF_Code fused_keep_weights(compiler *from, const graph_node *node);

#endif
