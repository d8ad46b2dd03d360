/* Convolutions, pooling and their gradients as plain loops in double, for the layouts, dilations
 * and groups that TensorFlow's CPU lacks. */
#include <math.h>
#include <string.h>

#include "windows.h"

enum { IMAGES, FILTER, OUTPUT };

/* The three tensors of the forward op, with their channels last and three axes of pixels. */
typedef struct definition {
  bool is_pooling, is_average;
  int unknown; /* the tensor that is to be found, or whose gradient is */
  int64_t dims[3][5], strides[3], dilations[3], before[3];
  array values[3], result;
} definition;

static bool has_channels_first(const call *request) {
  const attr *format = call_attr(request, "data_format");
  return format && format->string[1] == 'C';
}

static array channels_last(const call *request, array values) {
  static const int orders[][5] = {{0, 2, 3, 1}, {0, 2, 3, 4, 1}};
  return has_channels_first(request) ? array_transpose(&values, orders[values.shape.rank - 4])
                                     : values;
}

/* Element `item` of the `width` that a list has for an axis of pixels, or `otherwise`. */
static int64_t listed(const call *request, shape list, int rank, int axis, int width, int item,
                      int64_t otherwise) {
  int position = axis - (5 - rank);
  if (list.rank != rank * width || position < 0) return otherwise;
  return list.dims[(position + 1 + has_channels_first(request)) * width + item];
}

/* An attribute, or else the input that MaxPoolV2 and its gradient have in its place. */
static shape list_of(const call *request, const char *name, int from_end) {
  const attr *value = call_attr(request, name);
  if (value) return value->list;
  if (!from_end || !strstr(request->op, "Pool")) return (shape){0};
  const array *input = &request->inputs[request->input_count - from_end];
  shape list = {.rank = (int)shape_count(input->shape)};
  for (int i = 0; i < list.rank; i++) list.dims[i] = array_int(input, i);
  return list;
}

/* Returns whether the output has the size that the attributes give it. */
static bool read_axes(definition *self, const call *request, int rank) {
  shape pads = list_of(request, "explicit_paddings", 0);
  for (int axis = 0; axis < 3; axis++) {
    int64_t *taps = &self->dims[FILTER][axis], input = self->dims[IMAGES][axis + 1];
    int64_t stride = listed(request, list_of(request, "strides", 1), rank, axis, 1, 0, 1);
    if (self->is_pooling)
      *taps = listed(request, list_of(request, "ksize", 2), rank, axis, 1, 0, 1);
    self->strides[axis] = stride;
    self->dilations[axis] = listed(request, list_of(request, "dilations", 0), rank, axis, 1, 0, 1);
    self->before[axis] = listed(request, pads, rank, axis, 2, 0, 0);
    int64_t extent = (*taps - 1) * self->dilations[axis] + 1;
    int64_t padded = input + self->before[axis] + listed(request, pads, rank, axis, 2, 1, 0);
    int64_t output = (padded - extent + stride) / stride;
    if (call_has_string(request, "padding", "SAME")) {
      output = (input + stride - 1) / stride;
      int64_t missing = (output - 1) * stride + extent - input;
      self->before[axis] = missing > 0 ? missing / 2 : 0;
    }
    if (output != self->dims[OUTPUT][axis + 1]) return false;
  }
  return self->dims[IMAGES][0] == self->dims[OUTPUT][0];
}

static bool read_call_into(definition *self, const call *request, const array *ours) {
  const char *op = request->op;
  const array *inputs = request->inputs;
  self->is_pooling = strstr(op, "Pool");
  self->is_average = strstr(op, "Avg");
  self->unknown = strstr(op, "Filter")                        ? FILTER
                  : strstr(op, "Grad") || strstr(op, "Input") ? IMAGES
                                                              : OUTPUT;
  self->values[IMAGES] = inputs[0];
  self->values[FILTER] = inputs[!self->is_pooling];
  self->values[OUTPUT] = inputs[self->unknown == OUTPUT ? 0 : self->is_average ? 1 : 2];
  if (self->unknown != IMAGES || !self->is_pooling || self->is_average)
    self->values[self->unknown] = *ours;
  int rank = ours->shape.rank;
  for (int k = IMAGES; k <= OUTPUT; k++) {
    if (k != FILTER) self->values[k] = channels_last(request, self->values[k]);
    shape size = self->values[k].shape;
    if (rank == 4) size = shape_insert(size, k != FILTER, 1);
    memcpy(self->dims[k], size.dims, sizeof self->dims[k]);
  }
  if (self->is_pooling || strstr(op, "Depthwise")) self->dims[FILTER][3] = 1;
  self->result = array_new(TF_DOUBLE, self->values[self->unknown].shape);
  return read_axes(self, request, rank);
}

/* The images' pixel that a tap of the output's pixel reads, or -1 in the padding. */
static int64_t source_of(const definition *self, int64_t pixel, int64_t tap) {
  int64_t source = 0, scale = 1;
  for (int axis = 2; axis >= 0; axis--) {
    int64_t outputs = self->dims[OUTPUT][axis + 1], taps = self->dims[FILTER][axis];
    int64_t at = pixel % outputs * self->strides[axis] + tap % taps * self->dilations[axis] -
                 self->before[axis];
    if (at < 0 || at >= self->dims[IMAGES][axis + 1]) return -1;
    source += at * scale;
    scale *= self->dims[IMAGES][axis + 1];
    pixel /= outputs;
    tap /= taps;
  }
  return source + pixel * scale;
}

static void convolve_tap(const definition *self, int64_t pixel, int64_t tap, int64_t source) {
  int64_t channels = self->dims[IMAGES][4], outputs = self->dims[OUTPUT][4];
  int64_t depth = self->dims[FILTER][3];
  const array *first = &self->values[(self->unknown + 1) % 3],
              *second = &self->values[(self->unknown + 2) % 3];
  for (int64_t i = 0; channels > 0 && i < depth * outputs; i++) {
    int64_t output = i % outputs, group = output * (channels / depth) / outputs;
    int64_t at[] = {source * channels + group * depth + i / outputs, tap * depth * outputs + i,
                    pixel * outputs + output};
    ((double *)self->result.data)[at[self->unknown]] +=
        array_real(first, at[(self->unknown + 1) % 3]) *
        array_real(second, at[(self->unknown + 2) % 3]);
  }
}

static void pool(const definition *self, int64_t output, const int64_t *sources, int64_t count) {
  const array *images = &self->values[IMAGES];
  int64_t channels = self->dims[IMAGES][4], channel = output % channels, best = -1;
  double *result = self->result.data, given = array_real(&self->values[OUTPUT], output);
  for (int64_t i = 0; i < count; i++) {
    int64_t at = sources[i] * channels + channel;
    if (self->is_average && self->unknown == OUTPUT)
      result[output] += array_real(images, at) / (double)count;
    if (self->is_average && self->unknown == IMAGES) result[at] += given / (double)count;
    if (best < 0 || array_real(images, at) > array_real(images, best) ||
        isnan(array_real(images, at)))
      best = at;
  }
  if (self->is_average || best < 0) return;
  if (self->unknown == OUTPUT)
    result[output] = array_real(images, best);
  else
    result[best] += given;
}

static void compute(const definition *self) {
  int64_t taps = self->dims[FILTER][0] * self->dims[FILTER][1] * self->dims[FILTER][2];
  int64_t outputs = self->dims[OUTPUT][4], elements = shape_count(self->values[OUTPUT].shape);
  int64_t *sources = scratch((size_t)taps * sizeof *sources);
  for (int64_t pixel = 0; pixel * outputs < elements; pixel++) {
    int64_t count = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
      if ((sources[count] = source_of(self, pixel, tap)) < 0) continue;
      if (!self->is_pooling) convolve_tap(self, pixel, tap, sources[count]);
      count++;
    }
    for (int64_t i = 0; self->is_pooling && i < outputs; i++)
      pool(self, pixel * outputs + i, sources, count);
  }
}

bool follows_definition(const trial *t) {
  enum { MOST_TAPS = 100000 };
  if (t->execution || t->ours.code != TF_OK || strstr(t->call->op, "Patches")) return false;
  definition self = {0};
  array ours = t->ours.outputs[0];
  if (!read_call_into(&self, t->call, &ours)) return false;
  const int64_t *filter = self.dims[FILTER];
  /* A spoiled window can be too large to walk, and then only the shape is checked. */
  if ((double)filter[0] * (double)filter[1] * (double)filter[2] > MOST_TAPS) return true;
  compute(&self);
  if (self.unknown != FILTER) ours = channels_last(t->call, ours);
  array expected = array_new(ours.dtype, self.result.shape);
  for (int64_t i = shape_count(ours.shape); i-- > 0;) {
    double value = array_real(&self.result, i);
    if (types[ours.dtype].kind == REAL)
      array_set_real(&expected, i, value);
    else
      array_set_int(&expected, i, (int64_t)value);
  }
  return shape_equals(ours.shape, expected.shape) && !judge_values(t, 0, &ours, &expected).what;
}
