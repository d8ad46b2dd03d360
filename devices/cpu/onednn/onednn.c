/* Which jobs go to oneDNN. */
#include "devices/cpu/onednn/onednn.h"

bool onednn_is_allowed = true;

#if OPYARD_ONEDNN
#include "devices/cpu/half.h"
#include "devices/cpu/onednn/cache.h"
#include "devices/cpu/simd.h"
#include "devices/cpu/threads.h"

/* Offsets within a matrix, an image or a filter have 32 bits in its generated code. */
enum { MAX_COUNT = INT32_MAX / sizeof(float) / 2 };

/* A new reference, or NULL. */
static storage *pack(const onednn_primitive *primitive, const float *weights, void *scratch) {
  storage *packed = storage_new(primitive->packed_bytes);
  if (!packed || onednn_primitive_pack(primitive, weights, packed->data, scratch)) return packed;
  storage_release(packed);
  return NULL;
}

static void forget_packed(onednn_weights *kept) {
  if (kept->packed) storage_release(kept->packed);
  onednn_cache_release(kept->primitive);
}

static storage *pack_once(onednn_weights *kept, const onednn_primitive *primitive,
                          const float *weights, void *scratch) {
  pthread_mutex_lock(&kept->lock);
  if (!kept->packed || !onednn_primitive_packs_alike(primitive, kept->primitive)) {
    forget_packed(kept);
    kept->primitive = onednn_cache_retain(primitive);
    kept->packed = pack(primitive, weights, scratch);
    if (kept->source) storage_page_out(kept->source);
  }
  storage *packed = kept->packed;
  if (packed) refcount_retain(&packed->refs);
  pthread_mutex_unlock(&kept->lock);
  return packed;
}

static bool run_primitive(const onednn_primitive *primitive, const float *source,
                          const float *weights, onednn_weights *kept, float *target) {
  storage *scratch = storage_new(primitive->scratch_bytes), *packed = NULL;
  bool ok = scratch;
  if (ok && primitive->packed_bytes > 0) {
    packed = kept ? pack_once(kept, primitive, weights, scratch->data)
                  : pack(primitive, weights, scratch->data);
    ok = packed;
  }
  ok = ok && onednn_primitive_run(primitive, source, packed ? packed->data : weights, target,
                                  scratch->data);
  if (scratch) storage_release(scratch);
  if (packed) storage_release(packed);
  return ok;
}

static bool run_task(const onednn_task *task, const float *source, const float *weights,
                     onednn_weights *kept, float *target) {
  if (!onednn_is_allowed || !onednn_open()) return false;
  onednn_scope scope = onednn_enter(task->threads);
  const onednn_primitive *primitive = onednn_cache_acquire(task);
  bool done = primitive && run_primitive(primitive, source, weights, kept, target);
  onednn_cache_release(primitive);
  onednn_leave(scope);
  return done;
}

static bool is_dense(int64_t rows, int64_t columns, matrix_strides strides) {
  return rows * columns < MAX_COUNT && ((strides.row == columns && strides.column == 1) ||
                                        (strides.row == 1 && strides.column == rows));
}

bool onednn_multiply(const TF_OpKernelContext *context, const product *job) {
  /* Our loops are as fast for a vector, and for what takes less than about ten microseconds. */
  enum { MIN_MULTIPLY_ADDS = 1 << 20, MIN_SIDE = 2, MIN_WIDTH = 8 };
  matmul_sizes n = job->sizes;
  if (job->dtype != TF_FLOAT || product_multiply_adds(n) < MIN_MULTIPLY_ADDS || n.rows < MIN_SIDE ||
      n.depth < MIN_SIDE || n.columns < MIN_WIDTH || !is_dense(n.rows, n.depth, job->a_strides) ||
      !is_dense(n.depth, n.columns, job->b_strides) || job->c_row_stride != n.columns ||
      n.rows * n.columns >= MAX_COUNT)
    return false;
  onednn_task task = {.kind = ONEDNN_PRODUCT,
                      .threads = threads_wanted(context, product_multiply_adds(n), 1),
                      .sizes = n,
                      .transposes = {job->a_strides.column != 1, job->b_strides.column != 1}};
  return run_task(&task, job->a, job->b, NULL, job->c);
}

/* oneDNN's code grows with the window and the padding, and is least tried where a window is larger
 * than its image or sees only padding. */
static bool is_ordinary(const window_axis *axis) {
  enum { MAX_EXTENT = 128 };
  int64_t extent = window_extent(axis);
  return extent <= axis->input && extent <= MAX_EXTENT && axis->stride <= axis->input &&
         axis->dilation <= axis->input && axis->before < extent && window_overhang(axis) < extent;
}

static bool has_small_offsets(window_op op, const window_geometry *geometry) {
  const window_axis *y = &geometry->y, *x = &geometry->x;
  int64_t inputs = y->input * x->input * geometry->channels;
  int64_t outputs = y->output * x->output * geometry->output_channels;
  return inputs < MAX_COUNT && outputs < MAX_COUNT &&
         (window_is_pooling(op) || window_filter_count(geometry) < MAX_COUNT) &&
         geometry->batch < INT32_MAX / (inputs > outputs ? inputs : outputs);
}

typedef struct finite_check {
  const float *values;
  atomic_bool failed;
} finite_check;

SIMD_FUNCTION(check_finite, (void *job, int64_t begin, int64_t end), (job, begin, end)) {
  enum { EXPONENT = 0x7f800000 };
  finite_check *check = job;
  uint32_t highest = 0;
  for (int64_t i = begin; i < end; i++) {
    uint32_t exponent = float_to_bits(check->values[i]) & EXPONENT;
    highest = exponent > highest ? exponent : highest;
  }
  if (highest == EXPONENT) atomic_store(&check->failed, true);
}

/* oneDNN skips the padding, which differs from multiplying it if a weight is infinite or NaN. */
static bool padding_matters(const TF_OpKernelContext *context, const window_job *job,
                            onednn_weights *kept) {
  if (window_is_pooling(job->op) || !window_is_padded(&job->geometry)) return false;
  if (kept && kept->values != WEIGHTS_UNSEEN) return kept->values == WEIGHTS_NOT_FINITE;
  finite_check check = {.values = job->filter};
  threads_for(context, window_filter_count(&job->geometry), sizeof(float), check_finite, &check);
  if (kept) kept->values = check.failed ? WEIGHTS_NOT_FINITE : WEIGHTS_FINITE;
  return check.failed;
}

static bool slide(const TF_OpKernelContext *context, const window_job *job, onednn_weights *kept) {
  /* Our loops do less than this in a few microseconds, without loading or generating anything. */
  enum { MIN_WORK = 32 * 1024 };
  const window_geometry *geometry = &job->geometry;
  if (job->dtype != TF_FLOAT || !is_ordinary(&geometry->y) || !is_ordinary(&geometry->x) ||
      !has_small_offsets(job->op, geometry))
    return false;
  int64_t pixels = window_pixels(geometry), pixel_work = window_pixel_work(job);
  if (pixels * pixel_work < MIN_WORK || padding_matters(context, job, kept)) return false;
  onednn_task task = {.kind = job->op == WINDOW_MAX_POOL   ? ONEDNN_MAX_POOL
                              : job->op == WINDOW_AVG_POOL ? ONEDNN_AVG_POOL
                                                           : ONEDNN_CONVOLUTION,
                      .threads = threads_wanted(context, pixels * pixel_work, 1),
                      .geometry = *geometry};
  return run_task(&task, job->images, job->filter, kept, job->output);
}

bool onednn_slide(const TF_OpKernelContext *context, const window_job *job) {
  return slide(context, job, NULL);
}

bool onednn_convolve_kept(const TF_OpKernelContext *context, const window_job *job,
                          onednn_weights *kept) {
  /* For one pixel, our loops read the weights as fast, and need no second copy of them. */
  return window_pixels(&job->geometry) > 1 && slide(context, job, kept);
}

void onednn_weights_destroy(onednn_weights *kept) {
  forget_packed(kept);
  pthread_mutex_destroy(&kept->lock);
}

#else

bool onednn_multiply(const TF_OpKernelContext *context UNUSED, const product *job UNUSED) {
  return false;
}

bool onednn_slide(const TF_OpKernelContext *context UNUSED, const window_job *job UNUSED) {
  return false;
}

bool onednn_convolve_kept(const TF_OpKernelContext *context UNUSED, const window_job *job UNUSED,
                          onednn_weights *kept UNUSED) {
  return false;
}

void onednn_weights_destroy(onednn_weights *kept) { pthread_mutex_destroy(&kept->lock); }

#endif
