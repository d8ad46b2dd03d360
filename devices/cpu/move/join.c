/* Joining and cutting. The whole is a matrix, with the dimensions before the axis as its rows, and
 * the pieces are bands of columns side by side. */
#include "attrs/rules.h"
#include "devices/cpu/move/strided.h"
#include "devices/cpu/threads.h"

/* All pieces take their turn at this much of the whole while it is in the cache. */
enum { BLOCK_BYTES = 32 * 1024, FEWEST_ROWS = 16 };

typedef struct join_job {
  const TF_Tensor *whole;
  TF_Tensor *const *pieces;
  int piece_count;
  bool joins;
  int64_t rows, columns;
  atomic_bool failed;
} join_job;

/* Moves the rows [top, top + height) of the columns [left, right). */
static void move_block(join_job *job, int64_t top, int64_t height, int64_t left, int64_t right) {
  int64_t start = 0;
  for (int i = 0; i < job->piece_count && start < right; i++) {
    const TF_Tensor *piece = job->pieces[i];
    int64_t width = job->rows == 1 ? piece->count : piece->count / job->rows;
    int64_t first = left > start ? left : start,
            last = right < start + width ? right : start + width;
    int64_t in_whole = top * job->columns + first, in_piece = top * width + first - start;
    start += width;
    if (first >= last) continue;
    bool joins = job->joins;
    strided_map map;
    strided_map_init(&map);
    map.to_offset = joins ? in_whole : in_piece;
    map.from_offset = joins ? in_piece : in_whole;
    strided_map_add(&map, last - first, 1, 1);
    strided_map_add(&map, height, joins ? job->columns : width, joins ? width : job->columns);
    if (!strided_copy_alone(piece->dtype, tensor_data(joins ? job->whole : piece),
                            tensor_data(joins ? piece : job->whole), &map))
      job->failed = true;
  }
}

static void move_columns(void *state, int64_t begin, int64_t end) {
  join_job *job = state;
  move_block(job, 0, job->rows, begin, end);
}

static void move_rows(void *state, int64_t begin, int64_t end) {
  join_job *job = state;
  int64_t height = BLOCK_BYTES / (job->columns * (int64_t)dtype_size(job->whole->dtype));
  if (height < FEWEST_ROWS) height = FEWEST_ROWS;
  for (int64_t top = begin; top < end; top += height)
    move_block(job, top, end - top < height ? end - top : height, 0, job->columns);
}

void cpu_move_pieces(TF_OpKernelContext *context, const TF_Tensor *whole, int axis,
                     TF_Tensor *const *pieces, int piece_count, bool joins) {
  shape dims = tensor_shape(whole);
  join_job job = {
      whole, pieces, piece_count, joins, rule_span(dims, 0, axis), rule_span(dims, axis, dims.rank),
      false};
  int64_t work = 2 * (int64_t)dtype_size(whole->dtype);
  if (job.rows < FEWEST_ROWS)
    threads_for(context, job.columns, job.rows * work, move_columns, &job);
  else
    threads_for(context, job.rows, job.columns * work, move_rows, &job);
  if (job.failed) status_no_memory(&context->status);
}
