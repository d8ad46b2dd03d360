/* An epilogue is what a product or a convolution does to its results before they leave the cache.
 *
 * It has three stages, each of which is optional. The scaling is done in the registers that hold
 * the sums, wherever a loop can. The gate and the callback follow on each finished block. */
#ifndef OPYARD_DEVICES_CPU_LINALG_EPILOGUE_H
#define OPYARD_DEVICES_CPU_LINALG_EPILOGUE_H

#include "devices/cpu/map/vector_math.h"

/* clamp(x * scale + offset + residual, least, most), on a matrix of floats. A NaN stays a NaN. */
typedef struct scaling {
  const float *scales, *offsets; /* one for each column; both are NULL for no scaling at all */
  const float *residual;         /* NULL, or a matrix that is laid out as the result is */
  bool clamps;
  float least, most;
} scaling;

/* For the part of the matrix that starts at this column, and so many elements into the result. */
static inline scaling scaling_from(scaling whole, int64_t column, int64_t element) {
  if (!whole.scales) return whole;
  whole.scales += column;
  whole.offsets += column;
  if (whole.residual) whole.residual += element;
  return whole;
}

/* `to` may be `from`. The strides are those between rows. */
typedef struct scaled_rows {
  const float *from;
  float *to;
  int64_t rows, columns, from_stride, to_stride;
} scaled_rows;

void scaling_apply(const scaling *self, const scaled_rows *block);

typedef struct epilogue {
  scaling scaling;
  const gate *gate;
  /* The elements are numbered from the result's first, and `thread` is below `threads`. */
  void (*apply)(void *job, int64_t begin, int64_t end, int thread);
  void *job;
  int threads; /* how many to use for the whole op */
} epilogue;

/* The stages after the scaling, for `count` elements of `result` from `begin` on. */
static inline void epilogue_finish(const epilogue *self, void *result, int64_t begin, int64_t count,
                                   int thread) {
  if (self->gate) {
    float *at = (float *)result + begin;
    gate_apply(self->gate, &(loop_run){.inputs = {at}, .output = at, .count = count});
  }
  if (self->apply) self->apply(self->job, begin, begin + count, thread);
}

#endif
