/* Float work that oneDNN does faster than our loops. The library is opened on first need.
 *
 * Each function returns false where the build or the machine lacks oneDNN, or where it cannot do
 * the job. The caller then does all of the job itself. */
#ifndef OPYARD_DEVICES_CPU_ONEDNN_ONEDNN_H
#define OPYARD_DEVICES_CPU_ONEDNN_ONEDNN_H

#include <pthread.h>

#include "devices/cpu/linalg/product.h"
#include "devices/cpu/nn/window.h"

/* Tests clear this to reach our own loops. */
extern bool onednn_is_allowed;

/* On as many threads as are worth it. */
bool onednn_multiply(const TF_OpKernelContext *context, const product *job);
bool onednn_slide(const TF_OpKernelContext *context, const window_job *job);

/* A filter that never changes, in the layout that its last primitive wanted. */
typedef struct onednn_weights {
  pthread_mutex_t lock;
  const struct onednn_primitive *primitive; /* held in the cache; NULL before the first run */
  const storage *source;                    /* the filter as it was given; may be NULL */
  storage *packed;
  _Atomic enum { WEIGHTS_UNSEEN, WEIGHTS_FINITE, WEIGHTS_NOT_FINITE } values;
} onednn_weights;

/* For a convolution whose filter is always the same. Any number of threads can share `kept`. */
bool onednn_convolve_kept(const TF_OpKernelContext *context, const window_job *job,
                          onednn_weights *kept);
void onednn_weights_destroy(onednn_weights *kept);

#endif
