/* A plan transforms lines of complex numbers of one length, in time n log n for any length.
 *
 * The vector loops take short lines with small prime factors, several at a time. A long line, or
 * one that has no others beside it, is treated as a matrix, whose columns and rows are such lines
 * (the four-step method). A large prime length becomes a convolution (Bluestein's method). */
#ifndef OPYARD_OPS_SIGNAL_PLAN_H
#define OPYARD_OPS_SIGNAL_PLAN_H

#include <stddef.h>

#include "ops/signal/engines.h"

/* As many lines as fill any vector. */
enum { FFT_GROUP = FFT_VECTOR_BYTES / 8 };

typedef struct fft_spec {
  const fft_loops *loops;
  int64_t length;
  int64_t number_size; /* 8 or 16 bytes */
  bool has_few_lines;  /* too few to fill a vector */
} fft_spec;

typedef struct fft_plan {
  fft_spec spec;
  enum { FFT_DIRECT, FFT_AS_MATRIX, FFT_AS_CONVOLUTION } method;
  int64_t group;       /* how many lines it does at a time */
  size_t scratch_size; /* a multiple of FFT_VECTOR_BYTES */
  fft_passes passes;
  struct fft_plan *columns, *rows; /* a convolution has only rows, which are the padded lines */
  void *factors;                   /* between columns and rows */
  fft_convolution convolution;
} fft_plan;

/* NULL if memory ran out. */
fft_plan *fft_plan_new(fft_spec spec);
void fft_plan_delete(fft_plan *self);

/* `to` may be `from`. `scratch` is aligned. */
void fft_plan_run(const fft_plan *self, fft_lines to, fft_lines from, int64_t count,
                  fft_direction direction, char *scratch);

/* exp(-2 pi i k / order) for each k below `count`, for mem_free. NULL if memory ran out. */
void *fft_roots_new(int64_t number_size, int64_t order, int64_t count);

/* Copies `count` items of 4, 8 or 16 bytes. */
void fft_copy(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
              int64_t size);

static inline size_t fft_aligned(int64_t size) {
  return (size_t)(size + FFT_VECTOR_BYTES - 1) / FFT_VECTOR_BYTES * FFT_VECTOR_BYTES;
}

static inline double _Complex fft_get(const void *numbers, int64_t index, int64_t number_size) {
  if (number_size == 8) return ((const float _Complex *)numbers)[index];
  return ((const double _Complex *)numbers)[index];
}

static inline void fft_set(void *numbers, int64_t index, int64_t number_size, double real,
                           double imaginary) {
  if (number_size == 8) {
    ((float *)numbers)[2 * index] = (float)real;
    ((float *)numbers)[2 * index + 1] = (float)imaginary;
  } else {
    ((double *)numbers)[2 * index] = real;
    ((double *)numbers)[2 * index + 1] = imaginary;
  }
}

#endif
