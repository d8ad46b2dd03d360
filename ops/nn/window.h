/* The ops that slide a window over images or volumes: convolutions, pooling and their gradients. */
#ifndef OPYARD_OPS_NN_WINDOW_H
#define OPYARD_OPS_NN_WINDOW_H

#include "attrs/rules.h"

struct TF_OpKernelConstruction;

typedef enum window_op {
  WINDOW_CONV,
  WINDOW_DEPTHWISE_CONV,
  WINDOW_MAX_POOL,
  WINDOW_AVG_POOL,
} window_op;

static inline bool window_is_pooling(window_op op) {
  return op == WINDOW_MAX_POOL || op == WINDOW_AVG_POOL;
}

typedef enum window_padding { WINDOW_VALID, WINDOW_SAME, WINDOW_EXPLICIT } window_padding;

typedef enum window_format { WINDOW_NHWC, WINDOW_NCHW, WINDOW_NCHW_VECT_C } window_format;

/* Images have no depth, and volumes do. */
enum { WINDOW_BATCH, WINDOW_DEPTH, WINDOW_HEIGHT, WINDOW_WIDTH, WINDOW_CHANNELS, WINDOW_AXES };
enum { WINDOW_IMAGES = 4, WINDOW_VOLUMES = 5 };

extern const char *const window_axis_names[WINDOW_AXES];

#define WINDOW_POOLED_VOLUMES (DTYPE_BIT(TF_FLOAT) | DTYPE_BIT(TF_BFLOAT16))

/* What an op's row says of it. A gradient has the kind of the op that it is the gradient of. */
typedef struct window_kind {
  window_op op;
  int rank; /* WINDOW_IMAGES or WINDOW_VOLUMES */
} window_kind;

/* The lists are in the order above, whatever the format. What the op lacks is 1. */
typedef struct window_attrs {
  window_op op;
  int rank;
  window_format format; /* named as for images */
  window_padding padding;
  int64_t sizes[WINDOW_AXES];
  int64_t strides[WINDOW_AXES];
  int64_t dilations[WINDOW_AXES];
  int64_t pads[WINDOW_AXES][2]; /* before and after; 0 unless the padding is explicit */
} window_attrs;

/* Where an axis stands in a shape or a list attribute; -1 for the depth of images. */
int window_position(const window_attrs *attrs, int axis);

/* Reads those of the usual attributes that the op has, and checks only their form. */
TF_Code window_read_attrs(const op_def *def, const attr_set *attrs, window_kind kind,
                          window_attrs *out, TF_Status *status);

/* Reads another list attribute that has a value for each axis. */
TF_Code window_read_list(const attr_set *attrs, const char *name, const window_attrs *self,
                         int64_t out[WINDOW_AXES], TF_Status *status);

/* For a pooling that has no attributes for its sizes and strides, but inputs `first` and the next.
 * Leaves them at 1 unless `*out_known`. */
TF_Code window_read_inputs(const rule_inputs *inputs, int first, window_attrs *attrs,
                           bool *out_known, TF_Status *status);

/* Errors: also TF_UNIMPLEMENTED, for a window that moves along the batch, say. */
TF_Code window_check_attrs(const window_attrs *attrs, TF_Status *status);
/* The same for a pooling that cannot go across channels. */
TF_Code window_check_pixel_pooling(const window_attrs *attrs, TF_Status *status);
TF_Code window_check_positive(const int64_t values[WINDOW_AXES], int first, int last,
                              const char *name, TF_Status *status);

/* A kernel's `create`, for a row whose `data` is a window_kind. The state is a window_attrs. */
void *window_create(struct TF_OpKernelConstruction *construction);

#define WINDOW_CODE(function, op, rank) \
  .code = {.create = window_create,     \
           .compute = (function),       \
           .destroy = mem_free,         \
           .data = &(const window_kind){op, rank}}

/* Defines a shape function that calls `body` with the attributes. */
#define WINDOW_SHAPE_FUNCTION(name, body, op, rank)                                       \
  static void name(TF_ShapeInferenceContext *context, TF_Status *status) {                \
    window_attrs attrs;                                                                   \
    if (window_read_attrs(context->def, &context->attrs, (window_kind){op, rank}, &attrs, \
                          status) == TF_OK)                                               \
      body(context, &attrs, status);                                                      \
  }

/* Tap `t` of output `o` reads input `o * stride + t * dilation - before`, if there is one. */
typedef struct window_axis {
  int64_t input;
  int64_t output;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;
} window_axis;

/* The depth of images. */
#define WINDOW_UNIT_AXIS ((window_axis){1, 1, 1, 1, 1, 0})

/* Whether each output reads just the input at its own position. */
static inline bool window_is_pointwise(const window_axis *axis) {
  return axis->taps == 1 && axis->stride == 1 && axis->before == 0 && axis->output == axis->input;
}

/* A depthwise convolution has a group for each channel, as its filter is laid out like that of
 * such a Conv2D. Pooling has one group. */
typedef struct window_geometry {
  int64_t batch;
  window_axis z;
  window_axis y;
  window_axis x;
  int64_t channels;
  int64_t output_channels; /* fewer than `channels` in pooling, if it is across them */
  int64_t groups;
} window_geometry;

/* A pooling has no filter, and ignores that argument. */
TF_Code window_rule(const window_attrs *attrs, shape images, shape filter, bool for_kernel,
                    window_geometry *geometry, shape_buffer *output, TF_Status *status);

/* The rest is for kernels, whose output is not empty. */

/* The position that a tap reads, which is outside the input where it meets the padding. */
static inline int64_t window_source(const window_axis *axis, int64_t output, int64_t tap) {
  return output * axis->stride + tap * axis->dilation - axis->before;
}

static inline int64_t window_taps(const window_geometry *geometry) {
  return geometry->z.taps * geometry->y.taps * geometry->x.taps;
}

/* How many inputs one output of a convolution reads. */
static inline int64_t window_patch_count(const window_geometry *geometry) {
  return window_taps(geometry) * (geometry->channels / geometry->groups);
}

static inline int64_t window_filter_count(const window_geometry *geometry) {
  return window_patch_count(geometry) * geometry->output_channels;
}

static inline int64_t window_input_count(const window_geometry *geometry) {
  return geometry->batch * geometry->z.input * geometry->y.input * geometry->x.input *
         geometry->channels;
}

/* The output's pixels, numbered through the whole batch. */

typedef struct window_pixel {
  int64_t image, z, y, x;
} window_pixel;

static inline int64_t window_pixels(const window_geometry *geometry) {
  return geometry->batch * geometry->z.output * geometry->y.output * geometry->x.output;
}

static inline window_pixel window_pixel_at(const window_geometry *geometry, int64_t index) {
  int64_t row = index / geometry->x.output, plane = row / geometry->y.output;
  return (window_pixel){plane / geometry->z.output, plane % geometry->z.output,
                        row % geometry->y.output, index % geometry->x.output};
}

static inline void window_advance(const window_geometry *geometry, window_pixel *pixel) {
  if (++pixel->x < geometry->x.output) return;
  pixel->x = 0;
  if (++pixel->y < geometry->y.output) return;
  pixel->y = 0;
  if (++pixel->z < geometry->z.output) return;
  pixel->z = 0;
  pixel->image++;
}

/* The number of the input's pixel at this position, which is inside it. */
static inline int64_t window_input_pixel(const window_geometry *geometry, window_pixel at) {
  return ((at.image * geometry->z.input + at.z) * geometry->y.input + at.y) * geometry->x.input +
         at.x;
}

/* Returns how many inputs along the axis a pooling's window covers, and sets the first of them. */
static ALWAYS_INLINE int64_t window_cover(const window_axis *axis, int64_t output,
                                          int64_t *out_first) {
  int64_t first = window_source(axis, output, 0), end = first + axis->taps;
  *out_first = first < 0 ? 0 : first;
  return (end < axis->input ? end : axis->input) - *out_first;
}

/* The outputs from `begin` to `end - 1`, for which a tap is not in the padding. May be empty. */
typedef struct window_range {
  int64_t begin, end;
} window_range;

static inline window_range window_readers(const window_axis *axis, int64_t tap) {
  int64_t first = window_source(axis, 0, tap), room = axis->input - first;
  int64_t begin = first >= 0 ? 0 : (-first - 1) / axis->stride + 1;
  int64_t end = room <= 0 ? 0 : (room - 1) / axis->stride + 1;
  return (window_range){begin, end < axis->output ? end : axis->output};
}

#endif
