/* A transposed convolution, as several plain ones.
 *
 * With a stride of s, the results along an axis fall into s phases by their position modulo s. All
 * results of one phase get their terms through the same taps, so they are a convolution with a
 * stride of 1, by a filter that has those taps in reverse order and its channels transposed. No
 * time goes into the zeros that a stride would put between the pixels. */
#include "devices/cpu/loops.h"
#include "devices/cpu/move/planes.h"
#include "devices/cpu/move/strided.h"
#include "devices/cpu/nn/convolution.h"
#include "devices/cpu/threads.h"

/* Along one axis. */
typedef struct phase {
  window_axis axis;           /* of the plain convolution */
  int64_t first;              /* result */
  int64_t last_tap, tap_step; /* of the whole filter */
} phase;

/* How far apart the taps of one phase are. */
static int64_t tap_step(const window_axis *axis) {
  int64_t divisor = axis->stride;
  for (int64_t rest = axis->dilation; rest != 0;) {
    int64_t next = divisor % rest;
    divisor = rest;
    rest = next;
  }
  return axis->stride / divisor;
}

/* How many phases have taps. */
static int64_t phase_count(const window_axis *axis) { return loop_min(axis->taps, tap_step(axis)); }

/* The phase whose first tap is `tap`. It has no output if the result is too short. */
static phase find_phase(const window_axis *whole, int64_t tap) {
  int64_t stride = whole->stride, step = tap_step(whole), source = window_source(whole, 0, tap);
  int64_t first = (source % stride + stride) % stride;
  int64_t taps = loop_parts(whole->taps - tap, step), dilation = whole->dilation * step / stride;
  return (phase){
      .axis = {.input = whole->output,
               .output = first < whole->input ? loop_parts(whole->input - first, stride) : 0,
               .taps = taps,
               .stride = 1,
               .dilation = dilation,
               .before = (taps - 1) * dilation - (first - source) / stride},
      .first = first,
      .last_tap = tap + (taps - 1) * step,
      .tap_step = step};
}

typedef struct transposed_job {
  window_job whole;
  const void *filters; /* of all phases, one after another */
  window_job plain;    /* of the phase in progress */
  phase phases[3];     /* along x, y and z */
} transposed_job;

/* Sets `map` to copy the filter of the phase in progress out of the whole one. */
static void map_filter(const transposed_job *job, strided_map *map) {
  const window_geometry *whole = &job->whole.geometry;
  const window_axis *axes[] = {&whole->x, &whole->y, &whole->z};
  int64_t inputs = whole->channels / whole->groups,
          outputs = whole->output_channels / whole->groups;
  strided_map_init(map);
  strided_map_add(map, inputs, 1, whole->output_channels);
  strided_map_add(map, whole->groups, inputs, outputs);
  strided_map_add(map, outputs, whole->channels, 1);
  int64_t to = outputs * whole->channels, from = to;
  for (int i = 0; i < 3; i++) {
    const phase *part = &job->phases[i];
    if (part->axis.taps > 1) strided_map_add(map, part->axis.taps, to, -part->tap_step * from);
    map->from_offset += part->last_tap * from;
    to *= part->axis.taps;
    from *= axes[i]->taps;
  }
}

/* An epilogue, which moves a phase's results to their places. */
SIMD_FUNCTION(place_results, (void *data, int64_t begin, int64_t end, int thread),
              (data, begin, end, thread)) {
  const transposed_job *job = data;
  const window_geometry *whole = &job->whole.geometry, *plain = &job->plain.geometry;
  int64_t size = (int64_t)dtype_size(job->whole.dtype), pixel_bytes = whole->channels * size;
  int64_t skipped = begin % whole->channels * size, left = (end - begin) * size;
  const char *from = (const char *)job->plain.output + begin * size;
  (void)thread;
  for (window_pixel at = window_pixel_at(plain, begin / whole->channels); left > 0;) {
    int64_t pixel = window_input_pixel(
        whole, (window_pixel){at.image, job->phases[2].first + at.z * whole->z.stride,
                              job->phases[1].first + at.y * whole->y.stride,
                              job->phases[0].first + at.x * whole->x.stride});
    for (int64_t x = at.x, step = whole->x.stride; x < plain->x.output && left > 0;
         x++, pixel += step) {
      int64_t bytes = loop_min(pixel_bytes - skipped, left);
      plane_move((char *)job->whole.output + pixel * pixel_bytes + skipped, from, bytes);
      from += bytes;
      left -= bytes;
      skipped = 0;
    }
    at.x = plain->x.output - 1;
    window_advance(plain, &at);
  }
}

/* Makes phase `*number` the one in progress, and counts on. False after the last. Its filter
 * follows that of the phase before, so packed filters are one matrix. */
static bool next_phase(transposed_job *job, int64_t *number) {
  const window_geometry *whole = &job->whole.geometry;
  window_geometry *plain = &job->plain.geometry;
  int64_t xs = phase_count(&whole->x), ys = phase_count(&whole->y), zs = phase_count(&whole->z);
  int64_t i = (*number)++;
  if (i == xs * ys * zs) return false;
  if (i == 0) {
    job->plain.filter = job->filters;
  } else {
    const packed_matrix *packed = job->plain.packed;
    int64_t passed =
        packed ? packed_offset(packed, window_patch_count(plain), 0) : window_filter_count(plain);
    job->plain.filter =
        (const char *)job->plain.filter + passed * (int64_t)dtype_size(job->plain.dtype);
  }
  plain->x = (job->phases[0] = find_phase(&whole->x, i % xs)).axis;
  plain->y = (job->phases[1] = find_phase(&whole->y, i / xs % ys)).axis;
  plain->z = (job->phases[2] = find_phase(&whole->z, i / xs / ys)).axis;
  return true;
}

static transposed_job begin_job(const window_job *whole) {
  transposed_job job = {.whole = *whole, .plain = *whole};
  job.plain.is_transposed = false;
  job.plain.geometry.channels = whole->geometry.output_channels;
  job.plain.geometry.output_channels = whole->geometry.channels;
  return job;
}

/* The filters of the phases follow from the taps, strides and dilations alone. */
storage *transposed_pack(const plan *reader, const TF_Tensor *filter) {
  const window_attrs *attrs = reader->state;
  shape dims = tensor_shape(filter);
  window_job whole = {
      .dtype = filter->dtype,
      .geometry = {
          .channels = rule_dim(dims, -2), .output_channels = rule_dim(dims, -1), .groups = 1}};
  window_axis *axes[] = {&whole.geometry.x, &whole.geometry.y, &whole.geometry.z};
  for (int i = 0; i < 3; i++)
    *axes[i] = (window_axis){.taps = i < dims.rank - 2 ? rule_dim(dims, -3 - i) : 1,
                             .stride = attrs->strides[WINDOW_WIDTH - i],
                             .dilation = attrs->dilations[WINDOW_WIDTH - i]};
  storage *arranged = storage_new(tensor_bytes(filter));
  if (!arranged) return NULL;
  transposed_job job = begin_job(&whole);
  job.filters = arranged->data;
  strided_map map;
  for (int64_t number = 0; next_phase(&job, &number);) {
    map_filter(&job, &map);
    (void)strided_copy_alone(filter->dtype, (void *)job.plain.filter, tensor_data(filter), &map);
  }
  int64_t columns = whole.geometry.channels;
  storage *packed = packed_matrix_new(
      reader,
      (matrix_stack){filter->dtype, arranged->data, 1, filter->count / columns, columns, false});
  storage_release(arranged);
  if (packed) ((packed_header *)packed->data)->unpack = NULL; /* it would give them as arranged */
  return packed;
}

/* A filter is packed as if it had one group. This puts the groups of each tap side by side. */
static COLD void unpack_groups(workspace *space, const window_job *whole, void *to) {
  const window_geometry *geometry = &whole->geometry;
  int64_t inputs = whole->packed->columns, outputs = geometry->output_channels / geometry->groups;
  strided_map map;
  strided_map_init(&map);
  strided_map_add(&map, inputs, 1, 1);
  strided_map_add(&map, geometry->groups, inputs, outputs * inputs);
  strided_map_add(&map, outputs, geometry->channels, inputs);
  strided_map_add(&map, window_taps(geometry), outputs * geometry->channels,
                  outputs * geometry->channels);
  const void *rows = packed_matrix_unpack(whole->packed, space);
  if (rows) cpu_copy(space->context, whole->dtype, to, rows, &map);
}

/* Sets the filters of all phases. False if memory ran out. */
static bool arrange_filters(workspace *space, transposed_job *job) {
  const window_job *whole = &job->whole;
  job->filters = whole->filter;
  if (whole->packed && whole->geometry.groups == 1) return true;
  void *to = workspace_take(space, window_filter_count(&whole->geometry), dtype_size(whole->dtype));
  if (!to) return false;
  job->filters = to;
  job->plain.packed = NULL;
  if (whole->packed) {
    unpack_groups(space, whole, to);
    return space->context->status.code == TF_OK;
  }
  strided_map map;
  for (int64_t number = 0; next_phase(job, &number);) {
    map_filter(job, &map);
    cpu_copy(space->context, whole->dtype, (void *)job->plain.filter, whole->filter, &map);
  }
  return true;
}

/* The epilogue of whole pixels, from `begin` to `end - 1`. */
typedef struct finishing {
  const epilogue *after;
  float *output;
  int64_t channels, begin, end, piece_pixels;
} finishing;

static void finish_piece(void *data, int64_t piece, int thread) {
  const finishing *job = data;
  int64_t first = job->begin + piece * job->piece_pixels, start = first * job->channels;
  int64_t pixels = loop_min(job->piece_pixels, job->end - first), channels = job->channels;
  scaling how = scaling_from(job->after->scaling, 0, start);
  float *at = job->output + start;
  if (how.scales) scaling_apply(&how, &(scaled_rows){at, at, pixels, channels, channels, channels});
  epilogue_finish(job->after, job->output, start, pixels * channels, thread);
}

static void finish_images(const window_job *whole, const epilogue *after, int64_t first,
                          int64_t count) {
  enum { ELEMENTS_AT_ONCE = 16 * 1024 };
  const window_geometry *geometry = &whole->geometry;
  int64_t pixels = geometry->z.input * geometry->y.input * geometry->x.input;
  finishing job = {after,
                   whole->output,
                   geometry->channels,
                   first * pixels,
                   (first + count) * pixels,
                   loop_parts(ELEMENTS_AT_ONCE, geometry->channels)};
  threads_run(after->threads, loop_parts(count * pixels, job.piece_pixels), finish_piece, &job);
}

/* Takes a few images at a time through all phases, so that their results stay in the cache. */
static void run_phases(TF_OpKernelContext *context, transposed_job *job, const epilogue *after) {
  const window_job whole = job->whole;
  const window_geometry *geometry = &whole.geometry;
  const window_axis *z = &geometry->z, *y = &geometry->y, *x = &geometry->x;
  int64_t size = (int64_t)dtype_size(whole.dtype), step = job->plain.geometry.batch;
  int64_t given = z->output * y->output * x->output * geometry->output_channels;
  int64_t made = window_input_count(geometry) / geometry->batch;
  if (phase_count(x) < x->stride || phase_count(y) < y->stride || phase_count(z) < z->stride)
    window_clear_result(context, &whole); /* for the phases that have no taps */
  for (int64_t image = 0; image < geometry->batch; image += step) {
    int64_t count = job->plain.geometry.batch = loop_min(step, geometry->batch - image);
    job->plain.images = (const char *)whole.images + image * given * size;
    job->whole.output = (char *)whole.output + image * made * size;
    for (int64_t number = 0; next_phase(job, &number);) {
      if (window_pixels(&job->plain.geometry) == 0) continue;
      int64_t work =
          threads_total_work(window_pixels(&job->plain.geometry), window_pixel_work(&job->plain));
      convolution_run(
          context, &job->plain,
          &(epilogue){
              .apply = place_results, .job = job, .threads = threads_wanted(context, work, 1)});
      if (context->status.code != TF_OK) return;
    }
    if (after) finish_images(&whole, after, image, count);
  }
}

void transposed_run(TF_OpKernelContext *context, const window_job *whole, const epilogue *after) {
  /* Enough for one product to run at full speed. This cannot follow the number of threads, since
   * the order of a sum follows from the product's sizes. */
  enum { GOOD_PIXELS = 2048 };
  const window_geometry *geometry = &whole->geometry;
  const window_axis *z = &geometry->z, *y = &geometry->y, *x = &geometry->x;
  size_t size = dtype_size(whole->dtype);
  workspace space = {.context = context};
  transposed_job job = begin_job(whole);
  if (!arrange_filters(&space, &job)) {
    workspace_release(&space);
    return;
  }
  if (z->stride == 1 && y->stride == 1 && x->stride == 1) {
    next_phase(&job, &(int64_t){0});
    convolution_run(context, &job.plain, after);
  } else {
    int64_t pixels = loop_parts(z->input, z->stride) * loop_parts(y->input, y->stride) *
                     loop_parts(x->input, x->stride);
    int64_t images = loop_parts(GOOD_PIXELS, pixels);
    job.plain.geometry.batch = loop_min(images, geometry->batch);
    job.plain.output = workspace_take(&space, job.plain.geometry.batch * pixels,
                                      (size_t)geometry->channels * size);
    if (job.plain.output) run_phases(context, &job, after);
  }
  workspace_release(&space);
}
