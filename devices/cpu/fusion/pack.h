/* The pass that packs the constant weights of products and convolutions (linalg/packed.h).
 *
 * A node keeps its kernel, and gets the packed tensor as input 1. Only the CPU's engines can read
 * that, so no pass that follows may give the node a kernel that does not end in those. */
#ifndef OPYARD_DEVICES_CPU_FUSION_PACK_H
#define OPYARD_DEVICES_CPU_FUSION_PACK_H

#include "graph/passes/compiler.h"

TF_Code pass_pack(compiler *self);

#endif
