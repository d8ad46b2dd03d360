/* Fourier transforms along one axis of an array, for kernels: real or complex, on several threads,
 * and with the plans of the last few lengths kept. */
#ifndef OPYARD_OPS_SIGNAL_TRANSFORM_H
#define OPYARD_OPS_SIGNAL_TRANSFORM_H

#include <pthread.h>

#include "ops/host.h"

enum { FFT_CACHE_SIZE = 4 };

/* A part of a kernel's state. */
typedef struct fft_cache {
  pthread_mutex_t lock;
  struct cached_plan *plans[FFT_CACHE_SIZE]; /* the most recently used first */
} fft_cache;

void fft_cache_init(fft_cache *self);
void fft_cache_destroy(fft_cache *self);

/* Transforms the middle axis of an array of the shape [outer, length, inner], none of them 0.
 *
 * In a real transform `inner` is 1, and a row of the complex side has length / 2 + 1 elements. The
 * input's rows can be longer than what is read. A complex transform can work in place. */
typedef struct fft_axis {
  bool is_double, is_real, is_inverse;
  int64_t outer, length, inner;
  void *to;
  const void *from;
  int64_t from_length; /* of the input's middle axis */
} fft_axis;

/* Returns whether it could, and fails the op otherwise. */
bool fft_transform(TF_OpKernelContext *context, fft_cache *cache, const fft_axis *axis);

#endif
