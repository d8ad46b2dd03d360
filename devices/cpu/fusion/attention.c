#include "devices/cpu/fusion/attention.h"

#include "devices/cpu/linalg/tile.h"
#include "devices/cpu/reduce/float_rows.h"
#include "devices/cpu/threads.h"

/* Measuring */

/* The sizes and strides of a tensor. It counts as having two dimensions for the batch. */
enum { OUTER, INNER, ROWS, COLUMNS };

typedef struct strided {
  const char *data;
  int64_t sizes[ATTENTION_MAX_RANK];
  int64_t strides[ATTENTION_MAX_RANK]; /* 0 for a size of 1 */
} strided;

static strided see_strided(const void *data, shape dims, const int *axes) {
  strided self = {data, {1, 1, 1, 1}, {0}};
  for (int i = 0, role = ATTENTION_MAX_RANK - dims.rank; i < dims.rank; i++, role++) {
    int axis = axes ? axes[i] : i;
    self.sizes[role] = dims.dims[axis];
    self.strides[role] = dims.dims[axis] == 1 ? 0 : rule_span(dims, axis + 1, dims.rank);
  }
  return self;
}

static const char *address_in(const strided *self, const int64_t *position, int64_t size) {
  int64_t offset = 0;
  for (int role = OUTER; role <= ROWS; role++) offset += position[role] * self->strides[role];
  return self->data + offset * size;
}

typedef struct attention_job {
  const fused_attention *kernel;
  strided tensors[ATTENTION_RESULT + 1];
  strided operands[ATTENTION_MAX_EDITS][BROADCAST_MAX_OPERANDS];
  int64_t sizes[ATTENTION_MAX_RANK]; /* of the scores */
  product products[2];
  tile_method methods[2];
  /* A block of rows goes through the products, and a tile of those through the edits. */
  int64_t block_rows, blocks, tile_rows;
  size_t block_bytes, tile_bytes, engine_bytes;
} attention_job;

static bool measure_tensors(attention_job *job, TF_Tensor *const *inputs) {
  const fused_attention *self = job->kernel;
  for (int i = 0; i < ATTENTION_RESULT; i++) {
    const TF_Tensor *input = inputs[self->inputs[i]];
    if (input->rank != self->rank || input->count == 0) return false;
    job->tensors[i] = see_strided(tensor_data(input), tensor_shape(input), self->axes[i].of);
  }
  const int64_t *queries = job->tensors[ATTENTION_QUERIES].sizes,
                *keys = job->tensors[ATTENTION_KEYS].sizes,
                *values = job->tensors[ATTENTION_VALUES].sizes;
  memcpy(job->sizes, queries, sizeof job->sizes);
  job->sizes[COLUMNS] = keys[COLUMNS];
  for (int role = OUTER; role <= INNER; role++)
    if (keys[role] != queries[role] || values[role] != queries[role]) return false;
  return keys[ROWS] == queries[COLUMNS] && values[ROWS] == keys[COLUMNS] &&
         float_rows_suit(keys[COLUMNS]);
}

/* Each must broadcast to the scores, and be the same either along no row or along all of them. */
static bool measure_operands(attention_job *job, TF_Tensor *const *inputs, int *out_repeated) {
  const fused_attention *self = job->kernel;
  for (int i = 0; i < self->edit_count; i++) {
    for (int k = 0; k < self->edits[i].kernel->input_count; k++) {
      if (self->edits[i].operands[k] == ATTENTION_SCORES) continue;
      const TF_Tensor *input = inputs[self->edits[i].operands[k]];
      if (input->rank > self->rank || input->count == 0) return false;
      const strided *seen = &job->operands[i][k];
      job->operands[i][k] = see_strided(tensor_data(input), tensor_shape(input), NULL);
      for (int role = OUTER; role <= COLUMNS; role++)
        if (seen->sizes[role] != 1 && seen->sizes[role] != job->sizes[role]) return false;
      if (seen->sizes[COLUMNS] == 1 && seen->sizes[ROWS] != 1) return false;
      *out_repeated += seen->sizes[ROWS] == 1;
    }
  }
  return true;
}

static matrix_strides matrix_strides_of(const strided *self) {
  return (matrix_strides){self->strides[ROWS],
                          self->sizes[COLUMNS] == 1 ? 1 : self->strides[COLUMNS]};
}

static void choose_blocks(attention_job *job, int threads) {
  enum { BLOCK_ELEMENTS = 32 * 1024, LEAST_ROWS = 8 * PANEL_STEP_ROWS };
  const strided *tensors = job->tensors;
  int64_t rows = job->sizes[ROWS], keys = job->sizes[COLUMNS],
          heads = job->sizes[OUTER] * job->sizes[INNER];
  job->products[0] = (product){TF_FLOAT,
                               {rows, tensors[ATTENTION_KEYS].sizes[ROWS], keys},
                               .a_strides = matrix_strides_of(&tensors[ATTENTION_QUERIES]),
                               .b_strides = matrix_strides_of(&tensors[ATTENTION_KEYS]),
                               .c_row_stride = keys};
  job->products[1] = (product){TF_FLOAT,
                               {rows, keys, tensors[ATTENTION_VALUES].sizes[COLUMNS]},
                               .a_strides = {keys, 1},
                               .b_strides = matrix_strides_of(&tensors[ATTENTION_VALUES]),
                               .c_row_stride = tensors[ATTENTION_RESULT].strides[ROWS]};
  int64_t most = BLOCK_ELEMENTS / keys > LEAST_ROWS ? BLOCK_ELEMENTS / keys : LEAST_ROWS;
  if (heads < threads) most = loop_min(most, loop_parts(rows, loop_parts(threads, heads)));
  job->block_rows = loop_parts(rows, loop_parts(rows, most));
  job->blocks = loop_parts(rows, job->block_rows);
  job->tile_rows = loop_min(loop_parts(LOOP_TILE_BYTES / sizeof(float), keys), job->block_rows);
  job->block_bytes = mem_padded((size_t)(job->block_rows * keys) * sizeof(float));
  job->tile_bytes = mem_padded((size_t)(job->tile_rows * keys) * sizeof(float));
  job->engine_bytes = 0;
  for (int i = 0; i < 2; i++) {
    job->methods[i] = tile_choose_method(&job->products[i], NULL, NULL);
    size_t bytes = tile_rows_scratch_bytes(&job->methods[i], &job->products[i], job->block_rows);
    if (bytes > job->engine_bytes) job->engine_bytes = bytes;
  }
}

/* Running */

/* Sets the operands of a block's first tile. One that is the same for all rows is repeated, to fill
 * one of `tiles`. */
static void stage_operands(const attention_job *job, const int64_t *position, char *tiles,
                           loop_run *runs) {
  for (int i = 0; i < job->kernel->edit_count; i++) {
    const attention_edit *edit = &job->kernel->edits[i];
    runs[i] = (loop_run){.parameter = edit->kernel->parameter};
    for (int k = 0; k < edit->kernel->input_count; k++) {
      if (edit->operands[k] == ATTENTION_SCORES) continue;
      const strided *operand = &job->operands[i][k];
      int64_t size = edit->kernel->input_sizes[k];
      runs[i].inputs[k] = address_in(operand, position, size);
      if (operand->sizes[ROWS] > 1) continue;
      loop_repeat(tiles, job->tile_rows * job->sizes[COLUMNS] * size, runs[i].inputs[k],
                  operand->sizes[COLUMNS] * size);
      runs[i].inputs[k] = tiles;
      tiles += job->tile_bytes;
    }
  }
}

/* Also moves the operands on to the next tile. */
static void edit_tile(const attention_job *job, int index, loop_run *run, float *scores,
                      int64_t count) {
  const attention_edit *edit = &job->kernel->edits[index];
  run->output = scores;
  run->count = count;
  for (int k = 0; k < edit->kernel->input_count; k++)
    if (edit->operands[k] == ATTENTION_SCORES) run->inputs[k] = scores;
  if (edit->kernel->input_count == 1) run->inputs[1] = scores;
  edit->kernel->loop(run);
  for (int k = 0; k < edit->kernel->input_count; k++)
    if (edit->operands[k] != ATTENTION_SCORES && job->operands[index][k].sizes[ROWS] > 1)
      run->inputs[k] = (const char *)run->inputs[k] + count * edit->kernel->input_sizes[k];
}

static void run_block(const attention_job *job, const int64_t *position, char *scratch) {
  const fused_attention *self = job->kernel;
  const int64_t head[] = {position[OUTER], position[INNER], 0}, keys = job->sizes[COLUMNS];
  int64_t rows = loop_min(job->block_rows, job->sizes[ROWS] - position[ROWS]);
  float *scores = (void *)scratch;
  char *engine = scratch + job->block_bytes;
  product first = job->products[0], second = job->products[1];
  first.a = address_in(&job->tensors[ATTENTION_QUERIES], position, sizeof(float));
  first.b = address_in(&job->tensors[ATTENTION_KEYS], head, sizeof(float));
  tile_run_rows(&job->methods[0], &first, 0, rows, &(tile_output){.c = scores}, engine);

  loop_run runs[ATTENTION_MAX_EDITS];
  stage_operands(job, position, engine + job->engine_bytes, runs);
  for (int64_t top = 0; top < rows; top += job->tile_rows) {
    float *tile = scores + top * keys;
    int64_t count = loop_min(job->tile_rows, rows - top);
    for (int i = 0; i <= self->edit_count; i++) {
      if (i == self->edits_before_softmax)
        float_rows_softmax((float_rows){tile, tile, count, keys});
      if (i < self->edit_count) edit_tile(job, i, &runs[i], tile, count * keys);
    }
  }

  second.a = scores;
  second.b = address_in(&job->tensors[ATTENTION_VALUES], head, sizeof(float));
  void *result = (void *)address_in(&job->tensors[ATTENTION_RESULT], position, sizeof(float));
  tile_run_rows(&job->methods[1], &second, 0, rows, &(tile_output){.c = result}, engine);
}

static void run_blocks(void *data, int64_t begin, int64_t end, void *scratch) {
  const attention_job *job = data;
  for (int64_t item = begin; item < end; item++) {
    int64_t head = item / job->blocks;
    run_block(job,
              (int64_t[]){head / job->sizes[INNER], head % job->sizes[INNER],
                          item % job->blocks * job->block_rows},
              scratch);
  }
}

void attention_compute(void *state, TF_OpKernelContext *context) {
  enum { SCORE_WORK = 64 };
  const fused_attention *self = state;
  attention_job job;
  job.kernel = self;
  int repeated = 0;
  if (!measure_tensors(&job, context->inputs) ||
      !measure_operands(&job, context->inputs, &repeated)) {
    fused_run_apart(state, context);
    return;
  }
  const int *axes = self->axes[ATTENTION_RESULT].of;
  int64_t dims[ATTENTION_MAX_RANK], width = job.tensors[ATTENTION_VALUES].sizes[COLUMNS];
  for (int i = 0; i < self->rank; i++)
    dims[axes[i]] = i + 1 < self->rank ? job.sizes[ATTENTION_MAX_RANK - self->rank + i] : width;
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){self->rank, dims});
  if (!output) return;
  job.tensors[ATTENTION_RESULT] = see_strided(tensor_data(output), tensor_shape(output), axes);

  int64_t heads = job.sizes[OUTER] * job.sizes[INNER];
  int64_t row_work =
      job.sizes[COLUMNS] * (job.tensors[ATTENTION_KEYS].sizes[ROWS] + width + SCORE_WORK);
  choose_blocks(&job, threads_wanted(context, heads * job.sizes[ROWS], row_work));
  threads_for_with_scratch(context, heads * job.blocks, job.block_rows * row_work,
                           job.block_bytes + job.engine_bytes + (size_t)repeated * job.tile_bytes,
                           run_blocks, &job);
}
