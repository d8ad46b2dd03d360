/* A copy is cut into tiles: planes along two of its dimensions, small enough for the first-level
 * cache. Threads share the tiles, and planes.h moves each. */
#include "devices/cpu/move/strided.h"

#include "devices/cpu/move/planes.h"
#include "devices/cpu/threads.h"

enum { TRANSPOSED_ROW_BYTES = 256, FAR_BYTES = 12 << 20 };

static const TF_TString strided_zero;

typedef struct copy_job {
  char *to;
  const char *from;
  plane_copier copier;
  int64_t unit, total_bytes;
  int64_t tile[2]; /* its sizes along the first two dimensions */
  atomic_bool failed;
  int rank;                           /* at least 2 */
  strided_dim dims[STRIDED_MAX_RANK]; /* with strides in bytes */
} copy_job;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

/* Makes the dimension that is dense in the source the second one, if there is such a one. */
static bool find_transposition(copy_job *job) {
  int found = 1;
  while (found < job->rank && job->dims[found].from != job->unit) found++;
  if (found == job->rank) return false;
  strided_dim dense = job->dims[found];
  for (int i = found; i > 1; i--) job->dims[i] = job->dims[i - 1];
  job->dims[1] = dense;
  return true;
}

static plane_copier choose_copier(copy_job *job) {
  strided_dim inner = job->dims[0];
  if (inner.to != job->unit) return plane_copy_units;
  if (inner.from == job->unit) return plane_copy_rows;
  if (inner.from == 0) return plane_fill_rows;
  return find_transposition(job) ? plane_transpose : plane_copy_units;
}

static ALWAYS_INLINE void job_init(copy_job *job, TF_DataType dtype, void *to, const void *from,
                                   const strided_map *map) {
  int64_t size = (int64_t)dtype_size(dtype);
  const strided_dim *dim = map->dims, *end = dim + map->rank;
  job->to = (char *)to + map->to_offset * size;
  job->from = (const char *)from + map->from_offset * size;
  job->unit = size;
  if (dim < end && dim->to == 1 && dim->from == 1 && dim->size * size <= PLANE_SHORT_RUN &&
      !dtype_is_boxed(dtype))
    job->unit *= dim++->size;
  job->total_bytes = job->unit;
  for (job->rank = 0; dim < end; dim++) {
    job->dims[job->rank++] = (strided_dim){dim->size, dim->to * size, dim->from * size};
    job->total_bytes *= dim->size;
  }
  while (job->rank < 2) job->dims[job->rank++] = (strided_dim){1, 0, 0};
  job->copier = dtype_is_boxed(dtype) ? plane_copy_strings : choose_copier(job);
  atomic_init(&job->failed, false);
}

static int64_t steps_along(const copy_job *job, int dim) {
  int64_t size = job->dims[dim].size;
  return dim < 2 ? (size - 1) / job->tile[dim] + 1 : size;
}

/* Returns the number of tiles. */
static int64_t cut_into_tiles(copy_job *job) {
  int64_t units = PLANE_MAX_BYTES / job->unit, widest = units;
  if (job->copier == plane_transpose) {
    /* Roughly square, unless the other dimension is too short to fill the tile. */
    widest = TRANSPOSED_ROW_BYTES / job->unit;
    if (widest * job->dims[1].size < units) widest *= units / (widest * job->dims[1].size);
  }
  job->tile[0] = least(job->dims[0].size, widest);
  job->tile[1] = least(job->dims[1].size, units / job->tile[0]);
  int64_t tiles = 1;
  for (int i = 0; i < job->rank; i++) tiles *= steps_along(job, i);
  return tiles;
}

static void copy_tiles(void *state, int64_t begin, int64_t end) {
  copy_job *job = state;
  const strided_dim *dims = job->dims;
  strided_dim steps[STRIDED_MAX_RANK];
  int64_t at[STRIDED_MAX_RANK], to = 0, from = 0, rest = begin;
  int rank = 0;
  do {
    int64_t length = rank < 2 ? job->tile[rank] : 1;
    strided_dim step = {steps_along(job, rank), dims[rank].to * length, dims[rank].from * length};
    steps[rank] = step;
    at[rank] = rest % step.size;
    rest /= step.size;
    to += at[rank] * step.to;
    from += at[rank] * step.from;
  } while (++rank < 2 || rank < job->rank);

  plane tile = {dims[0], dims[1], job->unit, job->total_bytes >= FAR_BYTES};
  for (int64_t index = begin; index < end; index++) {
    tile.inner.size = least(job->tile[0], dims[0].size - at[0] * job->tile[0]);
    tile.outer.size = least(job->tile[1], dims[1].size - at[1] * job->tile[1]);
    if (!job->copier(job->to + to, job->from + from, &tile)) {
      job->failed = true;
      return;
    }
    for (int i = 0; i < rank; i++) {
      to += steps[i].to;
      from += steps[i].from;
      if (++at[i] < steps[i].size) break;
      to -= steps[i].size * steps[i].to;
      from -= steps[i].size * steps[i].from;
      at[i] = 0;
    }
  }
}

/* Without a context, on this thread. */
static bool run(const TF_OpKernelContext *context, TF_DataType dtype, void *to, const void *from,
                const strided_map *map) {
  copy_job job;
  job_init(&job, dtype, to, from, map);
  /* Rows gain nothing from tiles, and memcpy does best when it knows their whole length. */
  bool is_one_tile =
      job.total_bytes <= PLANE_MAX_BYTES || (!context && job.copier == plane_copy_rows);
  if (job.rank == 2 && is_one_tile)
    return job.copier(job.to, job.from, &(plane){job.dims[0], job.dims[1], job.unit, false});
  int64_t tiles = cut_into_tiles(&job);
  if (context)
    threads_for(context, tiles, job.total_bytes / tiles * 2, copy_tiles, &job);
  else
    copy_tiles(&job, 0, tiles);
  return !job.failed;
}

bool cpu_copy(TF_OpKernelContext *context, TF_DataType dtype, void *to, const void *from,
              const strided_map *map) {
  if (LIKELY(run(context, dtype, to, from, map))) return true;
  status_no_memory(&context->status);
  return false;
}

bool strided_copy_alone(TF_DataType dtype, void *to, const void *from, const strided_map *map) {
  return run(NULL, dtype, to, from, map);
}

bool cpu_spread(TF_OpKernelContext *context, TF_DataType dtype, void *to, const void *value,
                const strided_map *map) {
  return cpu_copy(context, dtype, to, value ? value : &strided_zero, map);
}
