/* Normalizing rows of floats, each in a few passes while it is in the nearest cache. */
#ifndef OPYARD_DEVICES_CPU_REDUCE_FLOAT_ROWS_H
#define OPYARD_DEVICES_CPU_REDUCE_FLOAT_ROWS_H

#include <stdbool.h>
#include <stdint.h>

/* A row must fill the widest vector, and a sum over a longer one would drift. */
static inline bool float_rows_suit(int64_t length) { return length >= 16 && length <= 16384; }

/* The rows follow each other. `output` may be `input`. */
typedef struct float_rows {
  const float *input;
  float *output;
  int64_t count, length;
} float_rows;

void float_rows_softmax(float_rows rows);

/* (x - mean) / sqrt(variance + epsilon) * scale + offset. Unless it `centers`, the mean counts as
 * zero, which makes it a normalization by the root mean square. */
typedef struct layer_norm {
  bool centers;
  float epsilon;
  const float *scales, *offsets; /* as long as a row */
} layer_norm;

void float_rows_normalize(float_rows rows, const layer_norm *how);

#endif
