/* The vector loops that Fourier transforms are made of: a host engine, as ops/host.h describes.
 *
 * All numbers are complex, of one precision, and need no more alignment than their parts. */
#ifndef OPYARD_OPS_SIGNAL_ENGINES_H
#define OPYARD_OPS_SIGNAL_ENGINES_H

#include <stdbool.h>
#include <stdint.h>

enum {
  FFT_VECTOR_BYTES = 64, /* the widest vector, which holds one number from each of several lines */
  FFT_MAX_RADIX = 61,
  FFT_MAX_PASSES = 12
};

/* Sequences that are transformed alike. The steps are in bytes. */
typedef struct fft_lines {
  char *data;
  int64_t line_step, step;
} fft_lines;

/* A transform whose length is the product of radices that are 2, 4, 8 or odd. */
typedef struct fft_passes {
  int64_t length;
  int count, radices[FFT_MAX_PASSES];
  void *roots; /* exp(-2 pi i k / length) for each k below the length */
} fft_passes;

/* Bluestein's method: a line is multiplied by the chirp, padded, convolved with a filter through
 * two longer transforms, and multiplied by the chirp again. An inverse uses their conjugates. */
typedef struct fft_convolution {
  int64_t length; /* of a line, and of the chirp */
  void *chirp;
  void *filter; /* its spectrum, divided by the padded length */
} fft_convolution;

typedef struct fft_direction {
  bool is_inverse;
  double scale; /* multiplies the results */
} fft_direction;

/* Two buffers of vectors, and a gap that keeps them from competing for the same part of the cache.
 */
enum { FFT_BUFFER_GAP = 5 };

static inline int64_t fft_scratch_size(const fft_passes *passes) {
  return (2 * passes->length + FFT_BUFFER_GAP) * FFT_VECTOR_BYTES;
}

typedef struct fft_loops {
  /* Transforms `count` lines, in place or not. With a convolution, the passes are those of the
   * padded length. `scratch` is aligned, and has fft_scratch_size bytes. */
  void (*transform)(const fft_passes *passes, const fft_convolution *convolution, fft_lines to,
                    fft_lines from, int64_t count, fft_direction direction, void *scratch);
  /* Multiplies each value by its factor, or by that's conjugate. */
  void (*multiply)(void *values, const void *factors, int64_t count, bool conjugates);
  /* Sets to[k] = c + weights[k] * (from[k] - c) for 0 < k < half, where c is the conjugate of
   * from[half - k]. It can conjugate the weights too. The arrays do not overlap. */
  void (*mix_mirrored)(void *to, const void *from, const void *weights, int64_t half,
                       bool conjugates);
} fft_loops;

typedef struct signal_engines {
  const fft_loops *(*fft_loops)(bool is_double);
} signal_engines;

#endif
