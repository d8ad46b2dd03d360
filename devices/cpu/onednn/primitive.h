/* oneDNN's code for one task, ready to run from any number of threads at once. Create and run it
 * inside an onednn_scope of the task's number of threads. */
#ifndef OPYARD_DEVICES_CPU_ONEDNN_PRIMITIVE_H
#define OPYARD_DEVICES_CPU_ONEDNN_PRIMITIVE_H

#include "devices/cpu/onednn/api.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/window.h"

typedef enum onednn_kind {
  ONEDNN_PRODUCT,
  ONEDNN_CONVOLUTION,
  ONEDNN_MAX_POOL,
  ONEDNN_AVG_POOL,
} onednn_kind;

/* All that a primitive depends on. Tasks are compared as bytes, so there is no padding here, and
 * what a kind does not use is 0. */
typedef struct onednn_task {
  onednn_kind kind;
  int32_t threads;
  matmul_sizes sizes;
  int32_t transposes[2];
  window_geometry geometry; /* of NHWC images */
} onednn_task;

typedef struct onednn_step {
  dnnl_primitive_desc_t description;
  dnnl_primitive_t primitive;
} onednn_step;

typedef struct onednn_primitive {
  onednn_step compute;
  onednn_step pack;     /* puts weights into the layout that `compute` wants */
  size_t packed_bytes;  /* 0 if there are no weights, or they are read as they are */
  size_t scratch_bytes; /* enough for either step */
} onednn_primitive;

/* Also fails if oneDNN has only its slow reference code for the task. Destroying is then optional.
 */
bool onednn_primitive_init(onednn_primitive *self, const onednn_task *task);
void onednn_primitive_destroy(onednn_primitive *self);

/* Weights are a filter or a product's right matrix. Once packed, they serve any number of runs. */
bool onednn_primitive_pack(const onednn_primitive *self, const float *weights, float *packed,
                           void *scratch);
/* Whether weights that were packed for one serve the other. */
bool onednn_primitive_packs_alike(const onednn_primitive *a, const onednn_primitive *b);
bool onednn_primitive_run(const onednn_primitive *self, const float *source, const float *weights,
                          float *target, void *scratch);

#endif
