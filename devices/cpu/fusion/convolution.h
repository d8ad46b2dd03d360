/* A layer is a float convolution or matrix product with constant weights, and the chain that
 * follows it, as one kernel. It works through a batch in parts, and applies the chain to each part
 * in place, while that is still in the cache. oneDNN's own activations would turn a NaN into 0. */
#ifndef OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H
#define OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H

#include "devices/cpu/fusion/chain.h"

/* Whether the step can be the head of a layer. */
bool layer_can_start(const draft *from, const draft_step *step);

/* Puts a layer in the place of `head` and, unless that is NULL, of `tail`, which is the only reader
 * of its output. */
TF_Code layer_replace(draft *from, draft_step *head, const chain_draft *tail);

/* If the step is a layer, has it keep its weights in oneDNN's layout from its first run on. */
void layer_keep_weights(const draft_step *step);

#endif
