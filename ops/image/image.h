/* What the image ops share. A batch of images has the shape [batch, height, width, channels]. */
#ifndef OPYARD_OPS_IMAGE_IMAGE_H
#define OPYARD_OPS_IMAGE_IMAGE_H

#include <math.h>

#include "core/half.h"
#include "ops/attributes.h"
#include "ops/family.h"
#include "ops/host.h"
#include "ops/workspace.h"

enum { IMAGE_BATCH, IMAGE_HEIGHT, IMAGE_WIDTH, IMAGE_CHANNELS, IMAGE_RANK };

typedef struct image_dims {
  int64_t batch, height, width, channels;
} image_dims;

static inline image_dims image_dims_of(const TF_Tensor *images) {
  const int64_t *dims = tensor_dims(images);
  return (image_dims){dims[IMAGE_BATCH], dims[IMAGE_HEIGHT], dims[IMAGE_WIDTH],
                      dims[IMAGE_CHANNELS]};
}

/* Rules. */

/* Checks an input's rank and dimensions. It is merged with `dims`, which may have unknown ones. */
TF_Code image_rule_input(const rule_inputs *inputs, int index, const char *what, int rank,
                         int64_t *dims, TF_Status *status);

/* The shape of input 0, a batch, at the height and width that input `size_index` holds. */
TF_Code image_rule_resized(const rule_inputs *inputs, int size_index, const char *size_name,
                           shape_buffer *out, TF_Status *status);

/* Checks that the height and width of a batch are in [1, most]. */
TF_Code image_rule_sides(shape images, int64_t most, const char *what, TF_Status *status);

/* Elements of the real types, one at a time. With a constant `dtype` the choice costs nothing. */

static ALWAYS_INLINE double image_load(TF_DataType dtype, const void *data, int64_t index) {
  switch (dtype) {
    case TF_FLOAT: return ((const float *)data)[index];
    case TF_DOUBLE: return ((const double *)data)[index];
    case TF_UINT8: return ((const uint8_t *)data)[index];
    case TF_INT8: return ((const int8_t *)data)[index];
    case TF_UINT16: return ((const uint16_t *)data)[index];
    case TF_INT16: return ((const int16_t *)data)[index];
    case TF_INT32: return ((const int32_t *)data)[index];
    case TF_INT64: return (double)((const int64_t *)data)[index];
    default: return half_widen(dtype, ((const uint16_t *)data)[index]);
  }
}

/* An integer gets the low bits of the value's whole part. */
static ALWAYS_INLINE void image_store(TF_DataType dtype, void *data, int64_t index, double value) {
  int64_t whole = fabs(value) < 0x1p63 ? (int64_t)value : INT64_MIN;
  switch (dtype) {
    case TF_FLOAT: ((float *)data)[index] = (float)value; break;
    case TF_DOUBLE: ((double *)data)[index] = value; break;
    case TF_UINT8:
    case TF_INT8: ((uint8_t *)data)[index] = (uint8_t)whole; break;
    case TF_INT32: ((uint32_t *)data)[index] = (uint32_t)whole; break;
    case TF_INT64: ((int64_t *)data)[index] = whole; break;
    default: ((uint16_t *)data)[index] = half_narrow(dtype, (float)value);
  }
}

static inline int64_t image_clamp(int64_t value, int64_t least, int64_t most) {
  return value < least ? least : value > most ? most : value;
}

#endif
