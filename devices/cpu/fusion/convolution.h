/* A fused convolution is a head (see head.h) and the chain that follows it, as one kernel. It
 * applies the chain to each tile of the result in place, while that is still in the cache. */
#ifndef OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H
#define OPYARD_DEVICES_CPU_FUSION_CONVOLUTION_H

#include "devices/cpu/fusion/chain.h"
#include "devices/cpu/fusion/head.h"

/* Puts one in the place of `first` and of `tail`, which is the only reader of its output, or has no
 * links. */
TF_Code fused_replace(compiler *from, const found_head *first, const found_chain *tail);

#endif
