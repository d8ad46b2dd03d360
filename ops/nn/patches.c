/* ExtractImagePatches and ExtractVolumePatches, which lay out each window's pixels as channels. */
#include "ops/family.h"
#include "ops/nn/window.h"

/* Their geometry is a depthwise convolution's. */
static TF_Code read_attrs(const op_def *def, const attr_set *attrs, window_attrs *out,
                          TF_Status *status) {
  bool has_images = op_def_find_attr(def, intern_existing("rates"));
  window_kind kind = {WINDOW_DEPTHWISE_CONV, has_images ? WINDOW_IMAGES : WINDOW_VOLUMES};
  STATUS_RETURN_IF_ERROR(window_read_attrs(def, attrs, kind, out, status));
  STATUS_RETURN_IF_ERROR(window_read_list(attrs, "ksizes", out, out->sizes, status));
  if (has_images)
    STATUS_RETURN_IF_ERROR(window_read_list(attrs, "rates", out, out->dilations, status));
  return TF_OK;
}

static TF_Code check_list(const int64_t values[WINDOW_AXES], const char *name, TF_Status *status) {
  if (values[WINDOW_BATCH] != 1 || values[WINDOW_CHANNELS] != 1)
    return status_set(status, TF_UNIMPLEMENTED,
                      "%s has %lld for the batch and %lld for the channels, but needs 1 for both",
                      name, (long long)values[WINDOW_BATCH], (long long)values[WINDOW_CHANNELS]);
  if (window_check_positive(values, WINDOW_DEPTH, WINDOW_WIDTH, name, status) == TF_OK)
    return TF_OK;
  return status->code = TF_OUT_OF_RANGE;
}

static TF_Code check_attrs(const window_attrs *attrs, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_list(attrs->sizes, "ksizes", status));
  STATUS_RETURN_IF_ERROR(check_list(attrs->strides, "strides", status));
  return check_list(attrs->dilations, "rates", status);
}

static TF_Code patches_rule(const window_attrs *attrs, const rule_inputs *inputs,
                            window_geometry *geometry, shape_buffer *out, TF_Status *status) {
  shape images = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_rank(images, attrs->rank, "the input", status));
  const int64_t *sizes = attrs->sizes;
  int64_t dims[] = {sizes[WINDOW_DEPTH], sizes[WINDOW_HEIGHT], sizes[WINDOW_WIDTH],
                    rule_dim(images, -1), 1};
  shape filter = {attrs->rank, dims + (WINDOW_VOLUMES - attrs->rank)};
  window_attrs convolution = *attrs;
  convolution.sizes[WINDOW_CHANNELS] = 1;
  STATUS_RETURN_IF_ERROR(window_rule(&convolution, images, filter, true, geometry, out, status));
  return rule_count(filter, &out->dims[attrs->rank - 1], status);
}

static void infer_patches(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  window_attrs attrs;
  window_geometry geometry;
  shape_buffer dims;
  if (read_attrs(context->def, &context->attrs, &attrs, status) == TF_OK &&
      window_check_positive(attrs.sizes, WINDOW_DEPTH, WINDOW_WIDTH, "ksizes", status) == TF_OK &&
      patches_rule(&attrs, &inputs, &geometry, &dims, status) == TF_OK &&
      check_attrs(&attrs, status) == TF_OK)
    rule_set_outputs(context, shape_of(&dims), status);
}

static void *create(TF_OpKernelConstruction *construction) {
  window_attrs *attrs = kernel_new_state(construction, sizeof *attrs);
  TF_Status *status = &construction->status;
  if (attrs && read_attrs(construction->plan->def, &construction->attrs, attrs, status) == TF_OK)
    check_attrs(attrs, status);
  return attrs;
}

/* Neighbouring taps along one axis that the same outputs read. */
typedef struct tap_run {
  int64_t first, count;
  window_range readers;
} tap_run;

/* Moves on from a run that starts zeroed. Skips taps that are always in the padding. */
static bool next_run(const window_axis *axis, tap_run *run) {
  for (run->first += run->count; run->first < axis->taps; run->first++) {
    run->readers = window_readers(axis, run->first);
    if (run->readers.begin >= run->readers.end) continue;
    for (run->count = 1; run->first + run->count < axis->taps; run->count++) {
      window_range next = window_readers(axis, run->first + run->count);
      if (next.begin != run->readers.begin || next.end != run->readers.end) break;
    }
    return true;
  }
  return false;
}

/* The runs are those along x, y and z. */
static bool copy_runs(TF_OpKernelContext *context, const window_geometry *geometry,
                      const tap_run runs[3]) {
  const window_axis *axes[] = {&geometry->x, &geometry->y, &geometry->z};
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, geometry->channels, 1, 1);
  int64_t to = geometry->channels, from = geometry->channels;
  for (int i = 0; i < 3; to *= axes[i]->taps, from *= axes[i]->input, i++) {
    if (runs[i].count > 1) strided_map_add(&map, runs[i].count, to, axes[i]->dilation * from);
    map.to_offset += runs[i].first * to;
    map.from_offset += window_source(axes[i], runs[i].readers.begin, runs[i].first) * from;
  }
  from = geometry->channels;
  for (int i = 0; i < 3; to *= axes[i]->output, from *= axes[i]->input, i++) {
    int64_t readers = runs[i].readers.end - runs[i].readers.begin;
    if (readers > 1) strided_map_add(&map, readers, to, axes[i]->stride * from);
    map.to_offset += runs[i].readers.begin * to;
  }
  strided_map_add(&map, geometry->batch, to, from);
  const TF_Tensor *images = context->inputs[0];
  return kernel_engines(context)->copy(context, images->dtype, tensor_data(context->outputs[0]),
                                       tensor_data(images), &map);
}

static void compute(void *state, TF_OpKernelContext *context) {
  const window_attrs *attrs = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  window_geometry geometry;
  shape_buffer dims;
  if (patches_rule(attrs, &inputs, &geometry, &dims, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
  if (!output || output->count == 0) return;
  if (attrs->padding == WINDOW_SAME && !kernel_fill(context, output, NULL)) return;
  for (tap_run z = {0}; next_run(&geometry.z, &z);)
    for (tap_run y = {0}; next_run(&geometry.y, &y);)
      for (tap_run x = {0}; next_run(&geometry.x, &x);)
        if (!copy_runs(context, &geometry, (tap_run[]){x, y, z})) return;
}

#define EXTRACTS     \
  KERNEL(            \
      ANY_TYPE("T"), \
      .code = {      \
          .create = create, .compute = compute, .destroy = mem_free, .ignores_float_mode = true})

static const builtin_op ops[] = {
    OP("ExtractImagePatches", infer_patches, EXTRACTS),
    OP("ExtractVolumePatches", infer_patches, EXTRACTS),
};

OP_TABLE(nn_patch_ops, ops);
