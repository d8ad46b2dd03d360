/* Convolutions, pooling and their gradients. */
#include "windows.h"

#include <math.h>
#include <string.h>

static bool op_has(const draft *d, const char *part) { return strstr(d->call.op, part); }

/* What they all share. The lists have a value for each of the `axes` that pixels lie along. */
typedef struct sliding {
  int axes;
  bool channels_first;
  int64_t window[3], strides[3], dilations[3];
  int64_t batch, input[3], output[3];
} sliding;

static shape per_axis(const sliding *s, int64_t batch, const int64_t *plane, int64_t depth) {
  shape size = {1, {batch}};
  for (int i = 0; i < s->axes; i++) size.dims[size.rank++] = plane[i];
  return shape_insert(size, s->channels_first ? 1 : size.rank, depth);
}

static shape filter_shape(const sliding *s, int64_t in, int64_t out) {
  shape size = {0};
  for (int i = 0; i < s->axes; i++) size.dims[size.rank++] = s->window[i];
  return shape_insert(shape_insert(size, size.rank, out), size.rank, in);
}

static sliding draw_sliding(draft *d, bool dilates) {
  static const char *const formats[2][2] = {{"NHWC", "NCHW"}, {"NDHWC", "NCDHW"}};
  bool has_format = !op_has(d, "Argmax") && !op_has(d, "Patches");
  sliding s = {.axes = op_has(d, "3D") || op_has(d, "Volume") ? 3 : 2,
               .channels_first = has_format && chance(20)};
  for (int i = 0; i < s.axes; i++) {
    bool square = i > 0 && chance(60);
    s.window[i] = square        ? s.window[0]
                  : s.axes == 3 ? ONE_OF(int, 1, 2, 2, 3, 3)
                                : ONE_OF(int, 1, 2, 3, 3, 3, 3, 4, 5, 7);
    s.strides[i] = square ? s.strides[0] : ONE_OF(int, 1, 1, 1, 2, 2, 3);
    if (op_has(d, "Volume") && s.strides[i] > s.window[i] + 1)
      s.strides[i] = 2; /* see crops_volume */
    s.dilations[i] = square ? s.dilations[0] : dilates ? ONE_OF(int, 1, 1, 1, 1, 2, 3) : 1;
  }
  if (s.channels_first || (has_format && chance(30)))
    set_string(d, "data_format", formats[s.axes == 3][s.channels_first]);
  return s;
}

static bool takes_explicit_padding(const draft *d) {
  return op_has(d, "Conv2") || strcmp(d->call.op, "MaxPool") == 0 ||
         strcmp(d->call.op, "MaxPoolGrad") == 0;
}

/* Draws the sizes of images with so many channels, and sets the padding. */
static void draw_images(draft *d, sliding *s, int64_t depth) {
  const char *padding = chance(50) ? "SAME" : "VALID";
  if (chance(20) && (d->will_be_spoiled || takes_explicit_padding(d))) padding = "EXPLICIT";
  s->batch = d->size == EMPTY && chance(50) ? 0 : pick(1, 3);
  shape paddings = {.rank = 8};
  int large = s->axes == 3 ? 8 : depth <= 4 ? 80 : depth <= 100 ? 28 : 6;
  for (int i = 0; i < s->axes; i++) {
    int64_t reach = (s->window[i] - 1) * s->dilations[i];
    int64_t *pads = &paddings.dims[(s->channels_first ? 4 : 2) + 2 * i];
    s->input[i] = draw_side(d, s->axes == 3 ? 4 : 12, large) +
                  (chance(padding[0] == 'S' ? 50 : 90) ? reach : 0);
    for (int j = 0; j < 2 && padding[0] == 'E'; j++) pads[j] = pick(0, reach + chance(15));
    int64_t starts = s->input[i] + pads[0] + pads[1] - (padding[0] == 'S' ? 0 : reach);
    s->output[i] = starts > 0 ? (starts - 1) / s->strides[i] + 1 : 0;
  }
  set_string(d, "padding", padding);
  if (padding[0] == 'E' && takes_explicit_padding(d))
    set_list(d, "explicit_paddings", ATTR_INTS, paddings);
}

/* The second versions of MaxPool and its gradient take these lists as their last inputs. */
static void set_window(draft *d, const sliding *s) {
  shape sizes = per_axis(s, 1, s->window, 1), strides = per_axis(s, 1, s->strides, 1);
  if (op_has(d, "Pool") && op_has(d, "V2")) {
    add_vector(d, TF_INT32, sizes, INDEX);
    add_vector(d, TF_INT32, strides, INDEX);
    return;
  }
  set_list(d, "strides", ATTR_INTS, strides);
  if (op_has(d, "Pool")) set_list(d, "ksize", ATTR_INTS, sizes);
  if (op_has(d, "Patches")) set_list(d, "ksizes", ATTR_INTS, sizes);
  shape dilations = per_axis(s, 1, s->dilations, 1);
  if (op_has(d, "ImagePatches"))
    set_list(d, "rates", ATTR_INTS, dilations);
  else if (shape_count(dilations) > 1)
    set_list(d, "dilations", ATTR_INTS, dilations);
}

/* Adds the inputs of a convolution or of one of its gradients. */
static void add_operands(draft *d, sliding *s, int64_t channels, shape filter, int64_t outputs) {
  draw_images(d, s, channels);
  shape images = per_axis(s, s->batch, s->input, channels);
  shape output = per_axis(s, s->batch, s->output, outputs);
  if (op_has(d, "BackpropInput")) {
    if (op_has(d, "Conv2DB") && channels == filter.dims[2] && chance(10))
      images = SHAPE(s->input[0], s->input[1]);
    add_vector(d, s->axes == 3 ? draw_index_type() : TF_INT32, images, EXTENT);
    add_data(d, filter, FINITE);
    add_data(d, output, FINITE);
    d->terms = (double)shape_count(filter) / fmax((double)channels, 1);
  } else if (op_has(d, "BackpropFilter")) {
    add_data(d, images, FINITE);
    add_vector(d, TF_INT32, filter, EXTENT);
    add_data(d, output, FINITE);
    d->terms = (double)shape_count(output) / fmax((double)outputs, 1);
  } else {
    add_data(d, images, s->axes == 3 ? FINITE : operand_values(d));
    add_data(d, filter, s->axes == 3 ? FINITE : TERMS);
    d->terms = (double)shape_count(filter) / fmax((double)outputs, 1);
  }
  set_window(d, s);
}

/* Calls that only plain loops can check are kept few and small. */
static void draft_conv(draft *d) {
  bool is_plain = strcmp(d->call.op, "Conv2D") == 0,
       is_rare = is_plain || (d->size < LARGE && chance(40));
  sliding s = draw_sliding(d, is_rare);
  int groups = is_rare ? ONE_OF(int, 1, 1, 1, 1, 2, 3) : 1,
      most = is_plain || !s.channels_first ? 48 : 8;
  int64_t in = draw_side(d, 20, most * 3 / 4 / groups), out = draw_side(d, 36, most / groups);
  if (d->size == LARGE && chance(40)) in = !is_plain || chance(50) ? 3 : pick(110, 160);
  add_operands(d, &s, in * groups, filter_shape(&s, in, out * groups), out * groups);
  if (s.axes == 2) draw_flag(d, "use_cudnn_on_gpu", true);
}

static void draft_depthwise(draft *d) {
  sliding s = draw_sliding(d, chance(40));
  if (chance(90)) s.strides[1] = s.strides[0];
  int64_t depth = draw_side(d, 40, 100), copies = ONE_OF(int, 1, 1, 1, 2, 3);
  add_operands(d, &s, depth, filter_shape(&s, depth, copies), depth * copies);
}

static void draft_pool(draft *d) {
  sliding s = draw_sliding(d, op_has(d, "ImagePatches"));
  int64_t depth = op_has(d, "Patches") ? draw_side(d, 8, 16) : draw_side(d, 40, 100);
  draw_images(d, &s, depth);
  value_style style = op_has(d, "Argmax")                ? ONE_OF(value_style, TIES, FINITE)
                      : s.axes == 3 && op_has(d, "Pool") ? FINITE
                      : types[d->dtype].kind == REAL     ? TERMS
                                                         : ANY_VALUES;
  if (op_has(d, "V2") && style == ANY_VALUES) style = FINITE;
  add_data(d, per_axis(&s, s.batch, s.input, depth), style);
  set_window(d, &s);
  /* A spoiled stride might make TensorFlow crop it. */
  if (op_has(d, "Volume") && call_has_string(&d->call, "padding", "SAME"))
    d->will_be_spoiled = false;
  if (op_has(d, "Argmax")) draw_flag(d, "include_batch_in_index", false);
  if (op_has(d, "Argmax") && chance(60)) set_type(d, "Targmax", draw_index_type());
  d->terms = 4;
}

static void draft_max_pool(draft *d) {
  if (chance(88)) {
    draft_pool(d);
    return;
  }
  /* Across channels. */
  shape size = draw_shape(d, 4, 4), window = {4, {1, 1, 1, pick(2, 3)}};
  size.dims[3] *= window.dims[3];
  add_data(d, size, TERMS);
  set_list(d, "ksize", ATTR_INTS, window);
  if (chance(30)) window.dims[pick(1, 2)] = 2; /* a stride that the kernel ignores */
  set_list(d, "strides", ATTR_INTS, window);
  set_string(d, "padding", chance(50) ? "SAME" : "VALID");
}

/* TensorFlow's MaxPool3DGrad finds the maxima by their values in the output, and gives each of
 * equal ones the whole gradient. So no window has two equal values, and the output is the true one.
 */
static void make_maxima_unique(draft *d, const sliding *s) {
  array *images = &d->call.inputs[0];
  int64_t order[27], inner = s->channels_first ? 1 : images->shape.dims[4];
  for (int i = 0; i < COUNT(order); i++) order[i] = i;
  shuffle(order, COUNT(order));
  for (int64_t i = shape_count(images->shape); i-- > 0;) {
    int64_t x = i / inner, y = x / s->input[2], z = y / s->input[1];
    int64_t place = z % s->input[0] % 3 * 9 + y % s->input[1] % 3 * 3 + x % s->input[2] % 3;
    array_set_real(images, i, (double)order[(place + i % inner) % COUNT(order)]);
  }
  call forward = d->call;
  strcpy(forward.op, "MaxPool3D");
  forward.input_count = 1;
  outcome pooled = evaluate(&forward);
  if (pooled.code == TF_OK) d->call.inputs[1] = pooled.outputs[0];
}

static void draft_pool_gradient(draft *d) {
  sliding s = draw_sliding(d, false);
  int64_t depth = draw_side(d, 40, 60);
  draw_images(d, &s, depth);
  /* Plain loops in double would round the largest of these. */
  if (d->dtype == TF_UINT64 && s.channels_first) depth = 0;
  shape images = per_axis(&s, s.batch, s.input, depth),
        output = per_axis(&s, s.batch, s.output, depth);
  if (op_has(d, "Avg")) {
    add_vector(d, TF_INT32, images, EXTENT);
  } else {
    add_data(d, images, ONE_OF(value_style, TIES, FINITE));
    add_data(d, output, FINITE);
  }
  add_data(d, output, FINITE);
  set_window(d, &s);
  if (op_has(d, "MaxPool3D")) make_maxima_unique(d, &s);
  d->terms = 49;
}

/* Conv2D cannot stand in here: without elements, the two ops have different rules. */
static bool empty_depthwise(const trial *t) {
  const array *result = &t->ours.outputs[0];
  if (shape_count(t->call->inputs[0].shape) * shape_count(t->call->inputs[1].shape) != 0)
    return false;
  return t->theirs.code != TF_OK && has_inferred_shape(t) &&
         memcmp(result->data, array_new(result->dtype, result->shape).data, array_bytes(result)) ==
             0;
}

static bool refuses_unused_filter(const trial *t) {
  return !t->execution && t->theirs.code == TF_OK && shape_count(t->theirs.outputs[0].shape) == 0 &&
         t->ours.code == TF_INVALID_ARGUMENT && strstr(t->ours.message, "filter");
}

static bool forbidden_padding(const trial *t) {
  return call_has_string(t->call, "padding", "EXPLICIT") && t->theirs.code == TF_INTERNAL &&
         t->ours.code == TF_INVALID_ARGUMENT;
}

static bool finds_another_fault_first(const trial *t) {
  return t->draft->will_be_spoiled && t->ours.code != TF_OK && t->theirs.code != TF_OK &&
         (t->execution ? strstr(t->ours.message, "padding") != NULL
                       : t->theirs.code == TF_UNIMPLEMENTED && t->ours.code == TF_INVALID_ARGUMENT);
}

/* The sweep for values that are not finite checks where opyard's are. */
static bool pools_to_no_number(const trial *t) {
  if (t->execution || t->ours.code != TF_OK || t->theirs.code != TF_OK) return false;
  const array *ours = &t->ours.outputs[0], *theirs = &t->theirs.outputs[0];
  if (types[ours->dtype].kind != REAL || !shape_equals(ours->shape, theirs->shape)) return false;
  for (int64_t i = shape_count(ours->shape); i-- > 0;) {
    double value = array_real(ours, i), other = array_real(theirs, i);
    bool is_lowest = value == -INFINITY && other == -types[ours->dtype].max;
    if (value != other && !is_lowest && !isnan(value)) return false;
  }
  return true;
}

static bool refuses_what_is_malformed(const trial *t) {
  static const char *const faults[] = {"ksize has",      "strides has",   "sizes has",
                                       "rates has",      "dilations has", "the window spans",
                                       "the gradient is"};
  if (!t->draft->will_be_spoiled || t->theirs.code != TF_OK || t->ours.code != TF_INVALID_ARGUMENT)
    return false;
  for (int i = 0; i < COUNT(faults); i++) {
    if (strstr(t->ours.message, faults[i])) return true;
  }
  return false;
}

static bool fails_on_empty_filter(const trial *t) {
  return t->theirs.code == TF_INTERNAL && t->ours.code == TF_INVALID_ARGUMENT &&
         strstr(t->ours.message, "the filter is");
}

static bool refuses_layout_first(const trial *t) {
  return (t->draft->will_be_spoiled || strstr(t->ours.message, "the window spans")) &&
         t->ours.code != TF_OK && strstr(t->theirs.message, "only support");
}

static bool ignores_dilations(const trial *t) {
  return strstr(t->call->op, "Depthwise") && call_attr(t->call, "dilations") &&
         follows_definition(t);
}

static bool shrinks_window(const trial *t) {
  const attr *sizes = call_attr(t->call, "ksize");
  if (strcmp(t->call->op, "AvgPoolGrad") != 0 || !follows_definition(t)) return false;
  shape images = t->ours.outputs[0].shape;
  return sizes->list.dims[1] > images.dims[1] || sizes->list.dims[2] > images.dims[2];
}

/* Where 'SAME' needs less than no padding, it crops a volume. */
static bool crops_volume(const trial *t) {
  const attr *strides = call_attr(t->call, "strides");
  bool is_long = false;
  for (int i = 0; strides && strides->list.rank == 5 && i < 5; i++)
    is_long |= strides->list.dims[i] > 2;
  return is_long && call_has_string(t->call, "padding", "SAME") && follows_definition(t);
}

static bool mixes_up_dilations(const trial *t) {
  return t->execution && t->execution->ours.code != TF_OK && t->ours.code == TF_OK &&
         strcmp(t->call->op, "Conv3D") == 0 && call_attr(t->call, "dilations");
}

static bool as_bytes(const trial *t, call *request, outcome *ours) {
  if (t->draft->dtype != TF_BOOL || request->inputs[0].dtype != TF_BOOL) return false;
  request->inputs[0].dtype = ours->outputs[0].dtype = TF_UINT8;
  return true;
}

static bool has_empty_gradient(const trial *t) {
  return t->call->input_count >= 3 && shape_count(t->call->inputs[2].shape) == 0 &&
         follows_definition(t);
}

static bool has_equal_maxima(const trial *t) {
  return t->draft->will_be_spoiled && strcmp(t->call->op, "MaxPool3DGrad") == 0 &&
         follows_definition(t);
}

static bool is_beyond_tensorflow(const trial *t) {
  return (t->theirs.code != TF_OK || t->theirs.crashed) && follows_definition(t);
}

#define LACKS_NCHW \
  { "TensorFlow's CPU lacks NCHW", .rewrite = as_channels_last }
#define OTHER_FAULT \
  { "of two reasons to refuse, opyard gives the other", .accepts = finds_another_fault_first }
#define FORBIDDEN \
  { "TensorFlow blames itself for a forbidden padding", .accepts = forbidden_padding }
#define NO_NUMBER                                                     \
  {                                                                   \
    "TensorFlow makes a finite maximum of NaN and of minus infinity", \
        .accepts = pools_to_no_number                                 \
  }
#define DEFINED \
  { "TensorFlow's CPU lacks some layouts, dilations and groups", .accepts = is_beyond_tensorflow }

#define MALFORMED \
  { "TensorFlow takes some malformed windows and gradients", .accepts = refuses_what_is_malformed }
#define LAYOUT_FIRST \
  { "TensorFlow refuses a layout before other faults", .accepts = refuses_layout_first }

static const difference of_patches[] = {
    MALFORMED,
    OTHER_FAULT,
    FORBIDDEN,
    {"TensorFlow does not move every dtype", .rewrite = as_bytes},
    {0}};

static const difference beyond_tensorflow[] = {
    DEFINED,
    FORBIDDEN,
    OTHER_FAULT,
    MALFORMED,
    LAYOUT_FIRST,
    {"TensorFlow's shape function takes a volume's dilations in the wrong order",
     .accepts = mixes_up_dilations},
    {"TensorFlow blames itself for an empty filter", .accepts = fails_on_empty_filter},
    {"TensorFlow's depthwise gradients ignore dilations", .accepts = ignores_dilations},
    {"TensorFlow's AvgPoolGrad shrinks a window to the image", .accepts = shrinks_window},
    {"TensorFlow crops a volume where strides are longer than the window", .accepts = crops_volume},
    {"TensorFlow leaves its result unset if the gradient is empty", .accepts = has_empty_gradient},
    {"TensorFlow gives each of equal maxima in a volume the whole gradient",
     .accepts = has_equal_maxima},
    {0}};

/* Their sums are those of the forward ops, or have a window's few terms. */
#define GRADIENT(op, draft) \
  { op, draft, ACCUMULATED, 1, .differences = beyond_tensorflow, .skips = DRIFT_SWEEP }
/* The images only choose where the gradient goes. */
#define MAX_GRADIENT(op) \
  { op, draft_pool_gradient, ACCUMULATED, 1, .differences = beyond_tensorflow, .skips = ALL_SWEEPS }

static const subject rows[] = {
    {"Conv2D", draft_conv, ACCUMULATED, 4,
     DIFFERENCES(LACKS_NCHW,
                 {"TensorFlow does not check the filter of an empty result",
                  .accepts = refuses_unused_filter},
                 OTHER_FAULT)},
    {"DepthwiseConv2dNative", draft_depthwise, ACCUMULATED, 4,
     DIFFERENCES(LACKS_NCHW,
                 {"TensorFlow's CPU lacks dilations and unequal strides",
                  .rewrite = as_grouped_convolution},
                 {"TensorFlow refuses dilations before other faults", .rewrite = as_undilated},
                 {"TensorFlow refuses dilations and unequal strides of empty tensors",
                  .accepts = empty_depthwise},
                 OTHER_FAULT)},
    {"MaxPool", draft_max_pool, SELECTED, 3, DIFFERENCES(LACKS_NCHW, NO_NUMBER, OTHER_FAULT)},
    {"MaxPoolV2", draft_pool, SELECTED, 1,
     DIFFERENCES(DEFINED, NO_NUMBER, MALFORMED, LAYOUT_FIRST, FORBIDDEN, OTHER_FAULT)},
    {"MaxPoolWithArgmax", draft_pool, SELECTED, 1, .differences = beyond_tensorflow},
    {"AvgPool", draft_pool, ACCUMULATED, 3, DIFFERENCES(LACKS_NCHW, FORBIDDEN, OTHER_FAULT)},
    {"Conv3D", draft_conv, ACCUMULATED, 2, .differences = beyond_tensorflow},
    {"MaxPool3D", draft_pool, SELECTED, 1, .differences = beyond_tensorflow},
    {"AvgPool3D", draft_pool, ACCUMULATED, 1, .differences = beyond_tensorflow},
    {"ExtractImagePatches", draft_pool, MOVED, 1, .differences = of_patches},
    {"ExtractVolumePatches", draft_pool, MOVED, 1, .differences = of_patches},
    {"Conv2DBackpropInput", draft_conv, ACCUMULATED, 2, .differences = beyond_tensorflow},
    GRADIENT("Conv3DBackpropInputV2", draft_conv),
    GRADIENT("DepthwiseConv2dNativeBackpropInput", draft_depthwise),
    {"Conv2DBackpropFilter", draft_conv, ACCUMULATED, 1, .differences = beyond_tensorflow},
    GRADIENT("Conv3DBackpropFilterV2", draft_conv),
    {"DepthwiseConv2dNativeBackpropFilter", draft_depthwise, ACCUMULATED, 1,
     .differences = beyond_tensorflow},
    GRADIENT("AvgPoolGrad", draft_pool_gradient),
    GRADIENT("AvgPool3DGrad", draft_pool_gradient),
    MAX_GRADIENT("MaxPoolGrad"),
    MAX_GRADIENT("MaxPoolGradV2"),
    MAX_GRADIENT("MaxPool3DGrad"),
};
SUBJECT_TABLE(rows);
