#include "core/mem.h"

#if OPYARD_ONEDNN
#include "devices/cpu/onednn/primitive.h"

/* A window as oneDNN describes one. Its gaps are dilations less 1. */
typedef struct window_form {
  dnnl_alg_kind_t algorithm;
  dnnl_dims_t taps, strides, gaps, before, after;
} window_form;

static window_form form_of(const onednn_task *task) {
  window_form form = {.algorithm = task->kind == ONEDNN_MAX_POOL ? dnnl_pooling_max
                                   : task->kind == ONEDNN_AVG_POOL
                                       ? dnnl_pooling_avg_exclude_padding
                                       : dnnl_convolution_direct};
  for (int i = 0; i < 2; i++) {
    const window_axis *axis = i == 0 ? &task->geometry.y : &task->geometry.x;
    int64_t after = window_overhang(axis);
    form.taps[i] = axis->taps;
    form.strides[i] = axis->stride;
    form.gaps[i] = axis->dilation - 1;
    form.before[i] = axis->before;
    form.after[i] = after > 0 ? after : 0;
  }
  return form;
}

/* What differs between the major versions. A layout is NULL, as is a description, on failure. */
#if DNNL_VERSION_MAJOR >= 3

typedef dnnl_memory_desc_t layout;

static layout layout_new(int rank, const dnnl_dims_t dims, dnnl_format_tag_t order) {
  layout self;
  return onednn.memory_desc_create_with_tag(&self, rank, dims, dnnl_f32, order) ? NULL : self;
}

static void layout_delete(layout self) {
  if (self) onednn.memory_desc_destroy(self);
}

static dnnl_primitive_desc_t describe(const onednn_task *task, layout source, layout weights,
                                      layout target, dnnl_primitive_attr_t attrs) {
  window_form form = form_of(task);
  dnnl_primitive_desc_t out;
  dnnl_status_t failed;
  if (task->kind == ONEDNN_PRODUCT)
    failed = onednn.matmul_primitive_desc_create(&out, onednn.engine, source, weights, NULL, target,
                                                 attrs);
  else if (task->kind == ONEDNN_CONVOLUTION)
    failed = onednn.convolution_forward_primitive_desc_create(
        &out, onednn.engine, dnnl_forward_inference, form.algorithm, source, weights, NULL, target,
        form.strides, form.gaps, form.before, form.after, attrs);
  else
    failed = onednn.pooling_forward_primitive_desc_create(
        &out, onednn.engine, dnnl_forward_inference, form.algorithm, source, target, form.strides,
        form.taps, form.gaps, form.before, form.after, attrs);
  return failed ? NULL : out;
}

#else

typedef dnnl_memory_desc_t *layout;

static layout layout_new(int rank, const dnnl_dims_t dims, dnnl_format_tag_t order) {
  layout self = mem_alloc(sizeof *self);
  if (self && !onednn.memory_desc_init_by_tag(self, rank, dims, dnnl_f32, order)) return self;
  mem_free(self);
  return NULL;
}

static void layout_delete(layout self) { mem_free(self); }

static dnnl_primitive_desc_t describe(const onednn_task *task, layout source, layout weights,
                                      layout target, dnnl_primitive_attr_t attrs) {
  /* oneDNN may read a pooling's descriptor as the later, longer kind. */
  union {
    dnnl_convolution_desc_t convolution;
    dnnl_matmul_desc_t product;
    dnnl_pooling_desc_t pooling;
    dnnl_pooling_v2_desc_t dilated_pooling;
  } op = {0};
  window_form form = form_of(task);
  dnnl_primitive_desc_t out;
  dnnl_status_t failed;
  if (task->kind == ONEDNN_PRODUCT)
    failed = onednn.matmul_desc_init(&op.product, source, weights, NULL, target);
  else if (task->kind == ONEDNN_CONVOLUTION)
    failed = onednn.dilated_convolution_forward_desc_init(
        &op.convolution, dnnl_forward_inference, form.algorithm, source, weights, NULL, target,
        form.strides, form.gaps, form.before, form.after);
  else
    failed = onednn.pooling_forward_desc_init(&op.pooling, dnnl_forward_inference, form.algorithm,
                                              source, target, form.strides, form.taps, form.before,
                                              form.after);
  return failed || onednn.primitive_desc_create(&out, &op, attrs, onednn.engine, NULL) ? NULL : out;
}

#endif

static layout matrix_layout(int64_t rows, int64_t columns, bool is_transposed) {
  return layout_new(2, (dnnl_dims_t){rows, columns}, is_transposed ? dnnl_ba : dnnl_ab);
}

static layout images_layout(int64_t batch, int64_t height, int64_t width, int64_t channels) {
  return layout_new(4, (dnnl_dims_t){batch, channels, height, width}, dnnl_nhwc);
}

/* TensorFlow's, or else left for oneDNN to choose. */
static layout filter_layout(const window_geometry *geometry, bool is_given) {
  int64_t groups = geometry->groups;
  const int64_t dims[DNNL_MAX_NDIMS + 1] = {groups, geometry->output_channels / groups,
                                            geometry->channels / groups, geometry->y.taps,
                                            geometry->x.taps};
  if (groups == 1) return layout_new(4, dims + 1, is_given ? dnnl_hwio : dnnl_format_tag_any);
  return layout_new(5, dims, is_given ? dnnl_hwigo : dnnl_format_tag_any);
}

static size_t bytes_of(const onednn_step *step, dnnl_query_t argument) {
  return onednn.memory_desc_get_size(
      onednn.primitive_desc_query_md(step->description, argument, 0));
}

static bool is_reference_code(dnnl_primitive_desc_t description) {
  const char *name;
  return onednn.primitive_desc_query(description, dnnl_query_impl_info_str, 0, &name) ||
         strstr(name, "ref");
}

static bool finish_step(onednn_primitive *self, onednn_step *step) {
  size_t scratch_bytes = bytes_of(step, dnnl_query_scratchpad_md);
  if (scratch_bytes > self->scratch_bytes) self->scratch_bytes = scratch_bytes;
  return !onednn.primitive_create(&step->primitive, step->description);
}

static bool init_compute(onednn_primitive *self, const onednn_task *task,
                         dnnl_primitive_attr_t attrs) {
  const window_geometry *geometry = &task->geometry;
  const window_axis *y = &geometry->y, *x = &geometry->x;
  layout source, weights = NULL, target;
  if (task->kind == ONEDNN_PRODUCT) {
    source = matrix_layout(task->sizes.rows, task->sizes.depth, task->transposes[0]);
    weights = matrix_layout(task->sizes.depth, task->sizes.columns, task->transposes[1]);
    target = matrix_layout(task->sizes.rows, task->sizes.columns, false);
  } else {
    source = images_layout(geometry->batch, y->input, x->input, geometry->channels);
    if (task->kind == ONEDNN_CONVOLUTION) weights = filter_layout(geometry, false);
    target = images_layout(geometry->batch, y->output, x->output, geometry->output_channels);
  }
  if (source && target &&
      (weights || task->kind == ONEDNN_MAX_POOL || task->kind == ONEDNN_AVG_POOL))
    self->compute.description = describe(task, source, weights, target, attrs);
  layout_delete(source);
  layout_delete(weights);
  layout_delete(target);
  return self->compute.description && !is_reference_code(self->compute.description) &&
         finish_step(self, &self->compute);
}

static bool init_pack(onednn_primitive *self, const window_geometry *geometry,
                      dnnl_primitive_attr_t attrs) {
  self->packed_bytes = bytes_of(&self->compute, dnnl_query_weights_md);
  layout given = filter_layout(geometry, true);
  bool described = given && !onednn.reorder_primitive_desc_create(
                                &self->pack.description, given, onednn.engine,
                                onednn.primitive_desc_query_md(self->compute.description,
                                                               dnnl_query_weights_md, 0),
                                onednn.engine, attrs);
  layout_delete(given);
  return described && finish_step(self, &self->pack);
}

bool onednn_primitive_init(onednn_primitive *self, const onednn_task *task) {
  *self = (onednn_primitive){0};
  dnnl_primitive_attr_t attrs;
  if (onednn.primitive_attr_create(&attrs)) return false;
  /* With scratch memory of its own, a primitive would serve only the thread that made it. */
  bool ready = !onednn.primitive_attr_set_scratchpad_mode(attrs, dnnl_scratchpad_mode_user) &&
               init_compute(self, task, attrs) &&
               (task->kind != ONEDNN_CONVOLUTION || init_pack(self, &task->geometry, attrs));
  onednn.primitive_attr_destroy(attrs);
  if (!ready) onednn_primitive_destroy(self);
  return ready;
}

static void destroy_step(onednn_step *step) {
  if (step->primitive) onednn.primitive_destroy(step->primitive);
  if (step->description) onednn.primitive_desc_destroy(step->description);
  *step = (onednn_step){0};
}

void onednn_primitive_destroy(onednn_primitive *self) {
  destroy_step(&self->compute);
  destroy_step(&self->pack);
}

/* On the CPU a primitive has finished when the call returns. */
static bool run_step(const onednn_step *step, const float *source, const float *weights,
                     float *target, void *scratch) {
  const struct {
    int role;
    dnnl_query_t layout;
    const void *data;
  } buffers[] = {{DNNL_ARG_SRC, dnnl_query_src_md, source},
                 {DNNL_ARG_WEIGHTS, dnnl_query_weights_md, weights},
                 {DNNL_ARG_DST, dnnl_query_dst_md, target},
                 {DNNL_ARG_SCRATCHPAD, dnnl_query_scratchpad_md, scratch}};
  dnnl_exec_arg_t args[COUNT_OF(buffers)];
  int count = 0;
  dnnl_stream_t stream;
  if (onednn.stream_create(&stream, onednn.engine, dnnl_stream_default_flags)) return false;
  bool ok = true;
  for (size_t i = 0; ok && i < COUNT_OF(buffers); i++) {
    if (bytes_of(step, buffers[i].layout) == 0) continue;
    args[count].arg = buffers[i].role;
    ok = !onednn.memory_create(
        &args[count].memory,
        onednn.primitive_desc_query_md(step->description, buffers[i].layout, 0), onednn.engine,
        (void *)buffers[i].data);
    count += ok;
  }
  ok = ok && !onednn.primitive_execute(step->primitive, stream, count, args);
  while (count > 0) onednn.memory_destroy(args[--count].memory);
  onednn.stream_destroy(stream);
  return ok;
}

bool onednn_primitive_pack(const onednn_primitive *self, const float *weights, float *packed,
                           void *scratch) {
  return run_step(&self->pack, weights, NULL, packed, scratch);
}

bool onednn_primitive_packs_alike(const onednn_primitive *a, const onednn_primitive *b) {
  return a == b ||
         onednn.memory_desc_equal(
             onednn.primitive_desc_query_md(a->compute.description, dnnl_query_weights_md, 0),
             onednn.primitive_desc_query_md(b->compute.description, dnnl_query_weights_md, 0));
}

bool onednn_primitive_run(const onednn_primitive *self, const float *source, const float *weights,
                          float *target, void *scratch) {
  return run_step(&self->compute, source, weights, target, scratch);
}

#endif
