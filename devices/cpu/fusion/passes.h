/* The passes that put the CPU's fused kernels into a graph. */
#ifndef OPYARD_DEVICES_CPU_FUSION_PASSES_H
#define OPYARD_DEVICES_CPU_FUSION_PASSES_H

#include "graph/passes/passes.h"

extern device_passes cpu_passes;

/* A part of `fuse` that can be switched off by itself. */
#define CPU_WINOGRAD "winograd"

/* Each is in the file of its name, or for `fuse`, in convolution.c. */
TF_Code pass_attention(compiler *self);
TF_Code pass_read_ahead(compiler *self);
TF_Code pass_bands(compiler *self);
TF_Code pass_fuse(compiler *self);
TF_Code pass_batch_norm(compiler *self);
TF_Code pass_layer_norm(compiler *self);

#endif
