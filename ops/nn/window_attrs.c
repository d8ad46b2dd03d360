/* Reading and checking the attributes of ops that slide a window. */
#include "ops/attributes.h"
#include "ops/nn/window.h"

const char *const window_axis_names[WINDOW_AXES] = {"batch", "depth", "height", "width",
                                                    "channels"};

int window_position(const window_attrs *attrs, int axis) {
  bool channels_last = attrs->format == WINDOW_NHWC;
  if (axis == WINDOW_BATCH) return 0;
  if (axis == WINDOW_CHANNELS) return channels_last ? attrs->rank - 1 : 1;
  if (axis == WINDOW_DEPTH && attrs->rank == WINDOW_IMAGES) return -1;
  return axis - (WINDOW_VOLUMES - attrs->rank) + !channels_last;
}

static TF_Code check_length(int64_t length, const char *name, const window_attrs *self,
                            TF_Status *status) {
  if (length == self->rank) return TF_OK;
  return status_invalid(status, "%s has %lld values, but needs %d", name, (long long)length,
                        self->rank);
}

TF_Code window_read_list(const attr_set *attrs, const char *name, const window_attrs *self,
                         int64_t out[WINDOW_AXES], TF_Status *status) {
  attr_value list;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_INT, true, &list, status));
  STATUS_RETURN_IF_ERROR(check_length((int64_t)attr_length(list), name, self, status));
  for (int axis = 0; axis < WINDOW_AXES; axis++) {
    int position = window_position(self, axis);
    out[axis] = position < 0 ? 1 : attr_items(list)[position].bits;
    if (out[axis] < INT32_MIN || out[axis] > INT32_MAX)
      return status_invalid(status, "%s has %lld, which does not fit in 32 bits", name,
                            (long long)out[axis]);
  }
  return TF_OK;
}

TF_Code window_read_inputs(const rule_inputs *inputs, int first, window_attrs *attrs,
                           bool *out_known, TF_Status *status) {
  static const char *const names[] = {"ksize", "strides"};
  rule_ints lists[2];
  for (int i = 0; i < 2; i++) {
    STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, first + i, 1, 1, names[i], &lists[i], status));
    if (lists[i].count != SHAPE_UNKNOWN)
      STATUS_RETURN_IF_ERROR(check_length(lists[i].count, names[i], attrs, status));
  }
  *out_known = lists[0].known && lists[1].known;
  for (int axis = 0; *out_known && axis < WINDOW_AXES; axis++) {
    int position = window_position(attrs, axis);
    if (position < 0) continue;
    attrs->sizes[axis] = (int32_t)rule_int_at(&lists[0], position);
    attrs->strides[axis] = (int32_t)rule_int_at(&lists[1], position);
  }
  return TF_OK;
}

static TF_Code read_pads(const attr_set *attrs, window_attrs *out, TF_Status *status) {
  attr_value list;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "explicit_paddings", ATTR_INT, true, &list, status));
  size_t wanted = out->padding == WINDOW_EXPLICIT ? 2 * WINDOW_IMAGES : 0;
  if (attr_length(list) != wanted)
    return status_invalid(status,
                          "explicit_paddings has %zu values, but needs 8 with 'EXPLICIT' padding "
                          "and none with any other",
                          attr_length(list));
  for (int i = 0; wanted && i < 2 * WINDOW_AXES; i++) {
    int axis = i / 2;
    if (axis == WINDOW_DEPTH) continue;
    int64_t pad = attr_items(list)[2 * window_position(out, axis) + i % 2].bits;
    bool spatial = axis == WINDOW_HEIGHT || axis == WINDOW_WIDTH;
    if (pad < 0 || (pad > 0 && !spatial))
      return status_invalid(status, "explicit_paddings has %lld for the %s, but needs 0%s",
                            (long long)pad, window_axis_names[axis], spatial ? " or more" : "");
    out->pads[axis][i % 2] = pad;
  }
  return TF_OK;
}

static bool has_attr(const op_def *def, const char *name) {
  return op_def_find_attr(def, intern_existing(name));
}

static TF_Code read_all(const op_def *def, const attr_set *attrs, window_kind kind, bool for_kernel,
                        window_attrs *out, TF_Status *status) {
  static const char *const image_formats[] = {"NHWC", "NCHW", "NCHW_VECT_C"};
  static const char *const volume_formats[] = {"NDHWC", "NCDHW"};
  static const char *const paddings[] = {"VALID", "SAME", "EXPLICIT"};
  bool has_images = kind.rank == WINDOW_IMAGES;
  int format = WINDOW_NHWC, padding;
  if (has_attr(def, "data_format"))
    STATUS_RETURN_IF_ERROR(rule_attr_choice(
        attrs, "data_format", has_images ? image_formats : volume_formats,
        has_images && kind.op == WINDOW_MAX_POOL ? 3 : 2, TF_INVALID_ARGUMENT, &format, status));
  STATUS_RETURN_IF_ERROR(
      rule_attr_choice(attrs, "padding", paddings, 3, TF_NOT_FOUND, &padding, status));
  *out = (window_attrs){.op = kind.op, .rank = kind.rank, .format = format, .padding = padding};
  for (int axis = 0; axis < WINDOW_AXES; axis++)
    out->sizes[axis] = out->strides[axis] = out->dilations[axis] = 1;
  if (has_attr(def, "strides"))
    STATUS_RETURN_IF_ERROR(window_read_list(attrs, "strides", out, out->strides, status));
  if (has_attr(def, "ksize"))
    STATUS_RETURN_IF_ERROR(window_read_list(attrs, "ksize", out, out->sizes, status));
  if (has_attr(def, "dilations"))
    STATUS_RETURN_IF_ERROR(window_read_list(attrs, "dilations", out, out->dilations, status));
  if (!has_attr(def, "explicit_paddings"))
    return padding == WINDOW_EXPLICIT
               ? status_invalid(status, "padding is 'EXPLICIT', but must be 'VALID' or 'SAME'")
               : TF_OK;
  /* TensorFlow's MaxPool kernel does not look at paddings that it has no use for. */
  bool unread = kind.op == WINDOW_MAX_POOL && for_kernel && padding != WINDOW_EXPLICIT;
  return unread ? TF_OK : read_pads(attrs, out, status);
}

TF_Code window_read_attrs(const op_def *def, const attr_set *attrs, window_kind kind,
                          window_attrs *out, TF_Status *status) {
  return read_all(def, attrs, kind, false, out, status);
}

TF_Code window_check_positive(const int64_t values[WINDOW_AXES], int first, int last,
                              const char *name, TF_Status *status) {
  for (int axis = first; axis <= last; axis++)
    if (values[axis] < 1)
      return status_invalid(status, "%s has %lld for the %s, but needs 1 or more", name,
                            (long long)values[axis], window_axis_names[axis]);
  return TF_OK;
}

static TF_Code check_one(const int64_t values[WINDOW_AXES], int axis, const char *name,
                         TF_Code code, TF_Status *status) {
  if (values[axis] == 1) return TF_OK;
  return status_set(status, code, "%s has %lld for the %s, where only 1 is supported", name,
                    (long long)values[axis], window_axis_names[axis]);
}

static TF_Code check_pooling(const window_attrs *attrs, TF_Status *status) {
  const int64_t *sizes = attrs->sizes;
  if (attrs->format == WINDOW_NCHW_VECT_C)
    return status_invalid(status, "data_format 'NCHW_VECT_C' has no kernel: use 'NHWC' or 'NCHW'");
  int first =
      attrs->op == WINDOW_AVG_POOL && attrs->rank == WINDOW_IMAGES ? WINDOW_DEPTH : WINDOW_BATCH;
  STATUS_RETURN_IF_ERROR(window_check_positive(sizes, first, WINDOW_CHANNELS, "ksize", status));
  STATUS_RETURN_IF_ERROR(check_one(sizes, WINDOW_BATCH, "ksize", TF_UNIMPLEMENTED, status));
  STATUS_RETURN_IF_ERROR(
      check_one(attrs->strides, WINDOW_BATCH, "strides", TF_UNIMPLEMENTED, status));
  STATUS_RETURN_IF_ERROR(
      window_check_positive(attrs->strides, WINDOW_DEPTH, WINDOW_WIDTH, "strides", status));
  if (attrs->rank == WINDOW_VOLUMES)
    STATUS_RETURN_IF_ERROR(
        check_one(attrs->strides, WINDOW_CHANNELS, "strides", TF_UNIMPLEMENTED, status));
  if (attrs->op == WINDOW_AVG_POOL || attrs->rank == WINDOW_VOLUMES)
    return check_one(sizes, WINDOW_CHANNELS, "ksize", TF_UNIMPLEMENTED, status);
  if (sizes[WINDOW_CHANNELS] > 1 &&
      (sizes[WINDOW_HEIGHT] > 1 || sizes[WINDOW_WIDTH] > 1 || attrs->padding == WINDOW_EXPLICIT ||
       sizes[WINDOW_CHANNELS] != attrs->strides[WINDOW_CHANNELS]))
    return status_set(status, TF_UNIMPLEMENTED,
                      "pooling across channels needs a window of one pixel, a stride equal to its "
                      "size and no explicit padding");
  for (int axis = WINDOW_HEIGHT; axis <= WINDOW_WIDTH; axis++)
    for (int side = 0; side < 2; side++)
      if (attrs->pads[axis][side] >= sizes[axis])
        return status_invalid(
            status, "the %s is padded by %lld, which must be less than the window's %lld",
            window_axis_names[axis], (long long)attrs->pads[axis][side], (long long)sizes[axis]);
  return TF_OK;
}

TF_Code window_check_attrs(const window_attrs *attrs, TF_Status *status) {
  if (window_is_pooling(attrs->op)) return check_pooling(attrs, status);
  bool has_images = attrs->rank == WINDOW_IMAGES;
  TF_Code for_dilations = has_images ? TF_UNIMPLEMENTED : TF_INVALID_ARGUMENT;
  TF_Code for_strides = attrs->op == WINDOW_CONV ? for_dilations : TF_INVALID_ARGUMENT;
  for (int axis = WINDOW_BATCH; axis < WINDOW_AXES; axis += WINDOW_CHANNELS) {
    STATUS_RETURN_IF_ERROR(check_one(attrs->strides, axis, "strides", for_strides, status));
    STATUS_RETURN_IF_ERROR(check_one(attrs->dilations, axis, "dilations", for_dilations, status));
  }
  STATUS_RETURN_IF_ERROR(
      window_check_positive(attrs->strides, WINDOW_DEPTH, WINDOW_WIDTH, "strides", status));
  return window_check_positive(attrs->dilations, WINDOW_DEPTH, WINDOW_WIDTH, "dilations", status);
}

TF_Code window_check_pixel_pooling(const window_attrs *attrs, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_pooling(attrs, status));
  return check_one(attrs->sizes, WINDOW_CHANNELS, "ksize", TF_UNIMPLEMENTED, status);
}

void *window_create(TF_OpKernelConstruction *construction) {
  const window_kind *kind = construction->plan->code.data;
  window_attrs *attrs = kernel_new_state(construction, sizeof *attrs);
  if (attrs)
    read_all(construction->plan->def, &construction->attrs, *kind, true, attrs,
             &construction->status);
  return attrs;
}
