/* ArgMax, ArgMin and TopKV2. Every type is first turned into int64 keys, of which the largest is
 * best, so the searches are written once. Of equal elements the first wins, and a NaN ranks with
 * the worst infinity. */
#include <math.h>

#include "devices/cpu/cast.h"
#include "devices/cpu/cpu.h"
#include "devices/cpu/half.h"
#include "devices/cpu/threads.h"
#include "ops/reduce/axes.h"

enum { TILE = LOOP_TILE_BYTES / sizeof(int64_t), WORK_PER_KEY = 16 };

/* Sign and magnitude become two's complement, which also makes both zeros equal. */
static ALWAYS_INLINE int64_t key_of_float(float x) {
  int32_t magnitude = (int32_t)(float_to_bits(x == x ? x : INFINITY) & INT32_MAX);
  return x > 0 ? magnitude : -magnitude;
}

static ALWAYS_INLINE int64_t key_of_double(double x) {
  double size = x == x ? fabs(x) : INFINITY;
  int64_t magnitude;
  memcpy(&magnitude, &size, sizeof magnitude);
  return x > 0 ? magnitude : -magnitude;
}

/* The parameter is -1 to reverse the order, and otherwise 1. */
LOOP_OF_ONE(SIMD_FUNCTION, keys_float, float, int64_t, key_of_float((x) * (parameter)))
LOOP_OF_ONE(SIMD_FUNCTION, keys_double, double, int64_t, key_of_double((x) * (parameter)))
LOOP_OF_ONE(SIMD_FUNCTION, keys_int32, int32_t, int64_t, parameter < 0 ? ~x : x)
LOOP_OF_ONE(SIMD_FUNCTION, keys_int64, int64_t, int64_t, parameter < 0 ? ~x : x)
LOOP_OF_ONE(SIMD_BASELINE_FUNCTION, keys_uint64, int64_t, int64_t,
            (parameter < 0 ? ~x : x) ^ INT64_MIN)

typedef struct ranking_job {
  const TF_Tensor *input;
  TF_Tensor *values, *indices; /* the first only for TopKV2 */
  axis_view view;
  int direction;
  int64_t panels; /* tasks for each outer index, where inner is above 1 */
  int64_t k;
} ranking_job;

/* At most TILE. */
static void load_keys(const ranking_job *job, int64_t first, int64_t count, int64_t *keys) {
  static const loop_fn loops[LOOP_DTYPES] = {FLOAT_LOOPS(keys),
                                             INTEGER_LOOPS(keys), [TF_UINT64] = keys_uint64};
  _Alignas(MEM_ALIGNMENT) char widened[LOOP_TILE_BYTES];
  TF_DataType dtype = job->input->dtype;
  const char *from = (char *)tensor_data(job->input) + (size_t)first * dtype_size(dtype);
  if (!loops[dtype]) {
    loop_apply(cast_widening(dtype), from, widened, count);
    from = widened;
    dtype = cast_wide_dtype(dtype);
  }
  loops[dtype](
      &(loop_run){.inputs = {from}, .output = keys, .count = count, .parameter = job->direction});
}

static void store_index(TF_Tensor *indices, int64_t at, int64_t index) {
  if (indices->dtype == TF_INT64)
    ((int64_t *)tensor_data(indices))[at] = index;
  else if (indices->dtype == TF_INT32)
    ((int32_t *)tensor_data(indices))[at] = (int32_t)index;
  else
    ((uint16_t *)tensor_data(indices))[at] = (uint16_t)index;
}

typedef struct candidate {
  int64_t key, index;
} candidate;

/* Replaces `best` if one of the keys, which are numbered from `first`, is larger. */
SIMD_FUNCTION(search_row, (const int64_t *keys, int64_t count, int64_t first, candidate *best),
              (keys, count, first, best)) {
  int64_t largest = best->key, place = count;
  for (int64_t i = 0; i < count; i++) largest = keys[i] > largest ? keys[i] : largest;
  if (largest == best->key) return;
  for (int64_t i = 0; i < count; i++) {
    int64_t here = keys[i] == largest ? i : count;
    place = here < place ? here : place;
  }
  *best = (candidate){largest, first + place};
}

static void search_rows(void *argument, int64_t begin, int64_t end) {
  const ranking_job *job = argument;
  _Alignas(MEM_ALIGNMENT) int64_t keys[TILE];
  int64_t length = job->view.length, batch = length < TILE ? TILE / length : 1;
  for (int64_t row = begin; row < end; row += batch) {
    int64_t rows = loop_min(batch, end - row);
    if (batch > 1) load_keys(job, row * length, rows * length, keys);
    for (int64_t r = 0; r < rows; r++) {
      candidate best = {INT64_MIN, 0};
      for (int64_t at = 0; at < length; at += TILE) {
        int64_t count = loop_min(TILE, length - at);
        if (batch <= 1) load_keys(job, row * length + at, count, keys);
        search_row(keys + r * length, count, at, &best);
      }
      store_index(job->indices, row + r, best.index);
    }
  }
}

SIMD_FUNCTION(search_down,
              (const int64_t *keys, int64_t rows, int64_t width, int64_t first, int64_t *best,
               int64_t *places),
              (keys, rows, width, first, best, places)) {
  for (int64_t r = 0; r < rows; r++, keys += width) {
    SIMD_LOOP for (int64_t j = 0; j < width; j++) {
      int64_t key = keys[j], largest = best[j], place = places[j];
      places[j] = key > largest ? first + r : place;
      best[j] = key > largest ? key : largest;
    }
  }
}

static void search_columns(void *argument, int64_t begin, int64_t end) {
  const ranking_job *job = argument;
  _Alignas(MEM_ALIGNMENT) int64_t keys[TILE], best[TILE], places[TILE];
  int64_t length = job->view.length, inner = job->view.inner;
  int64_t batch = inner < TILE ? TILE / inner : 1;
  for (int64_t task = begin; task < end; task++) {
    int64_t outer = task / job->panels, column = task % job->panels * TILE;
    int64_t width = loop_min(TILE, inner - column);
    for (int64_t j = 0; j < width; j++) {
      best[j] = INT64_MIN;
      places[j] = 0;
    }
    for (int64_t row = 0; row < length; row += batch) {
      int64_t rows = loop_min(batch, length - row);
      load_keys(job, (outer * length + row) * inner + column, rows * width, keys);
      search_down(keys, rows, width, row, best, places);
    }
    for (int64_t j = 0; j < width; j++)
      store_index(job->indices, outer * inner + column + j, places[j]);
  }
}

void cpu_arg_extreme(TF_OpKernelContext *context, bool wants_least, TF_Tensor *indices,
                     const TF_Tensor *input, int axis) {
  ranking_job job = {.input = input, .indices = indices, .direction = wants_least ? -1 : 1};
  job.view = axis_view_of(tensor_shape(job.input), axis);
  job.panels = loop_parts(job.view.inner, TILE);
  threads_for(context, job.view.outer * job.panels,
              job.view.length * loop_min(job.view.inner, TILE) * WORK_PER_KEY,
              job.view.inner == 1 ? search_rows : search_columns, &job);
}

static inline bool is_worse(candidate a, candidate b) {
  return (a.key < b.key) | ((a.key == b.key) & (a.index > b.index));
}

/* Puts `item` at `hole` or below it, in a heap that has its worst on top. */
static void sift_down(candidate *heap, int64_t count, int64_t hole, candidate item) {
  for (int64_t child; (child = 2 * hole + 1) < count; hole = child) {
    if (child + 1 < count) child += is_worse(heap[child + 1], heap[child]);
    if (!is_worse(heap[child], item)) break;
    heap[hole] = heap[child];
  }
  heap[hole] = item;
}

static void select_from_row(const ranking_job *job, int64_t row, candidate *heap) {
  _Alignas(MEM_ALIGNMENT) int64_t keys[TILE];
  int64_t length = job->view.length, k = job->k;
  for (int64_t at = 0; at < length; at += TILE) {
    int64_t count = loop_min(TILE, length - at), i = 0;
    load_keys(job, row * length + at, count, keys);
    for (; i < count && at + i < k; i++) heap[at + i] = (candidate){keys[i], at + i};
    if (i > 0 && at + i == k)
      for (int64_t parent = k / 2; parent-- > 0;) sift_down(heap, k, parent, heap[parent]);
    for (; i < count; i++)
      if (keys[i] > heap[0].key) sift_down(heap, k, 0, (candidate){keys[i], at + i});
  }
  size_t size = dtype_size(job->input->dtype);
  const char *from = (char *)tensor_data(job->input) + (size_t)(row * length) * size;
  char *to = (char *)tensor_data(job->values) + (size_t)(row * k) * size;
  for (int64_t left = k; left-- > 0; sift_down(heap, left, 0, heap[left])) {
    memcpy(to + (size_t)left * size, from + (size_t)heap[0].index * size, size);
    store_index(job->indices, row * k + left, heap[0].index);
  }
}

static void select_from_rows(void *job, int64_t begin, int64_t end, void *heap) {
  for (int64_t row = begin; row < end; row++) select_from_row(job, row, heap);
}

void cpu_top_k(TF_OpKernelContext *context, TF_Tensor *values, TF_Tensor *indices,
               const TF_Tensor *input) {
  ranking_job job = {input, values, indices, .direction = 1};
  job.view = axis_view_of(tensor_shape(job.input), job.input->rank - 1);
  job.k = rule_dim(tensor_shape(job.indices), -1);
  threads_for_with_scratch(context, job.view.outer,
                           (job.view.length * 2 + job.k * 128) * WORK_PER_KEY,
                           (size_t)job.k * sizeof(candidate), select_from_rows, &job);
}
