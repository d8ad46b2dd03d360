/* The second pass over a batch, which decodes each feature's values into its outputs. */
#include "ops/host.h"
#include "ops/parsing/features.h"

typedef struct output_job {
  const feature_table *table;
  TF_Tensor *const *outputs;
  atomic_bool lacked_memory;
} output_job;

static feature_cell cell_of(const feature_table *table, const feature *self, int64_t example) {
  return table->cells[example * table->count + (self - table->features)];
}

static int output_index(const feature_table *table, const feature *self, int part) {
  return feature_output(table->layout, self->kind, self->number, part);
}

static TF_Tensor *output_of(const output_job *job, const feature *self, int part) {
  return job->outputs[output_index(job->table, self, part)];
}

static void add_row(int64_t *total, int64_t *longest, int64_t count) {
  *total += count;
  if (count > *longest) *longest = count;
}

static void measure(const feature_table *table, feature *self) {
  bool is_list = table->layout->group == FEATURE_LISTS;
  if (self->kind == FEATURE_DENSE && !self->is_padded && !is_list) return;
  for (int64_t i = 0; i < table->examples->count; i++) {
    feature_cell cell = cell_of(table, self, i);
    if (!is_list) {
      add_row(&self->total, &self->longest, cell.count);
      continue;
    }
    add_row(&self->total_steps, &self->most_steps, cell.count);
    proto_reader steps = feature_cell_bytes(cell), values;
    while (self->kind != FEATURE_DENSE && example_take(&steps, EXAMPLE_TAG(1), &values))
      add_row(&self->total, &self->longest, example_count_values(values, self->dtype));
  }
}

static void allocate_dense(TF_OpKernelContext *context, const feature_table *table,
                           const feature *self) {
  bool is_list = table->layout->group == FEATURE_LISTS;
  shape batch = tensor_shape(table->examples);
  int64_t length = is_list ? self->most_steps : self->longest ? self->longest / self->size : 0;
  shape_buffer dims;
  feature_dense_shape(table->layout, self->number, batch, length, &dims);
  TF_Tensor *values = rows_output(context, output_index(table, self, 0), shape_of(&dims));
  if (values && (is_list || self->is_padded))
    kernel_fill(context, values, is_list ? NULL : tensor_data(self->default_value));
  if (is_list) rows_output(context, output_index(table, self, 1), batch);
}

static void allocate(TF_OpKernelContext *context, const feature_table *table, const feature *self) {
  bool is_list = table->layout->group == FEATURE_LISTS;
  int64_t examples = table->examples->count;
  if (self->kind == FEATURE_DENSE) {
    allocate_dense(context, table, self);
  } else if (self->kind == FEATURE_RAGGED) {
    rows_output_vector(context, output_index(table, self, 0), self->total);
    rows_output_splits(context, output_index(table, self, 1), examples,
                       is_list ? self->total_steps : self->total);
    if (is_list)
      rows_output_splits(context, output_index(table, self, 2), self->total_steps, self->total);
  } else {
    sparse_output out;
    if (!sparse_allocate(context, output_index(table, self, 0),
                         table->layout->counts[FEATURE_SPARSE], self->total,
                         table->examples->rank + is_list + 1, &out))
      return;
    if (table->examples->rank) *out.dims++ = examples;
    if (is_list) *out.dims++ = self->most_steps;
    *out.dims = self->longest;
  }
}

/* Each of these returns false if memory ran out. */

static bool write_dense(const output_job *job, const feature *self) {
  TF_Tensor *output = output_of(job, self, 0);
  int64_t stride = self->is_padded ? self->longest : self->size;
  for (int64_t i = 0; i < job->table->examples->count; i++) {
    feature_cell cell = cell_of(job->table, self, i);
    if (cell.at) {
      if (!example_read_values(feature_cell_bytes(cell), output, i * stride)) return false;
    } else if (!self->is_padded) {
      void *row = (char *)tensor_data(output) + i * stride * dtype_size(self->dtype);
      if (tensor_copy_elements(row, tensor_data(self->default_value), self->dtype, (size_t)stride,
                               NULL) != TF_OK)
        return false;
    }
  }
  return true;
}

/* Adds the coordinates of a row's values, which are those of the row and then 0, 1, 2... */
static inline int64_t *write_entries(int64_t *entry, const int64_t *row, int row_rank,
                                     int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (row_rank > 0) *entry++ = row[0];
    if (row_rank > 1) *entry++ = row[1];
    *entry++ = i;
  }
  return entry;
}

static bool write_sparse_or_ragged(const output_job *job, const feature *self) {
  bool is_sparse = self->kind == FEATURE_SPARSE;
  TF_Tensor *values = output_of(job, self, is_sparse), *places = output_of(job, self, !is_sparse);
  int64_t *entry = tensor_data(places);
  for (int64_t i = 0, at = 0; i < job->table->examples->count; i++) {
    feature_cell cell = cell_of(job->table, self, i);
    if (cell.count && !example_read_values(feature_cell_bytes(cell), values, at)) return false;
    at += cell.count;
    if (is_sparse)
      entry = write_entries(entry, (int64_t[2]){i}, job->table->examples->rank, cell.count);
    else
      index_set(places, i + 1, at);
  }
  return true;
}

static bool write_list(const output_job *job, const feature *self) {
  int batch_rank = job->table->examples->rank;
  TF_Tensor *values = output_of(job, self, self->kind == FEATURE_SPARSE);
  int64_t *entry = tensor_data(output_of(job, self, 0)), at = 0, all_steps = 0;
  for (int64_t i = 0; i < job->table->examples->count; i++) {
    proto_reader steps = feature_cell_bytes(cell_of(job->table, self, i)), given;
    int64_t step = 0;
    if (self->kind == FEATURE_DENSE) at = i * self->most_steps * self->size;
    for (; example_take(&steps, EXAMPLE_TAG(1), &given); step++) {
      int64_t count = example_count_values(given, self->dtype), row[] = {i, step};
      if (!example_read_values(given, values, at)) return false;
      at += count;
      if (self->kind == FEATURE_SPARSE)
        entry = write_entries(entry, row + !batch_rank, batch_rank + 1, count);
      if (self->kind == FEATURE_RAGGED) index_set(output_of(job, self, 2), ++all_steps, at);
    }
    if (self->kind == FEATURE_DENSE) index_set(output_of(job, self, 1), i, step);
    if (self->kind == FEATURE_RAGGED) index_set(output_of(job, self, 1), i + 1, all_steps);
  }
  return true;
}

static void write_features(void *argument, int64_t begin, int64_t end) {
  output_job *job = argument;
  for (int64_t i = begin; i < end; i++) {
    const feature *self = &job->table->features[i];
    if (!(job->table->layout->group == FEATURE_LISTS ? write_list
          : self->kind == FEATURE_DENSE              ? write_dense
                                                     : write_sparse_or_ragged)(job, self))
      job->lacked_memory = true;
  }
}

bool feature_table_output(feature_table *self, TF_OpKernelContext *context) {
  enum { CELL_WORK = 600 };
  for (feature *each = self->features; each < self->features + self->count; each++) {
    measure(self, each);
    allocate(context, self, each);
    if (context->status.code != TF_OK) return false;
  }
  output_job job = {self, context->outputs, false};
  kernel_parallel_for(context, self->count, (self->examples->count + 1) * CELL_WORK, write_features,
                      &job);
  if (job.lacked_memory) status_no_memory(&context->status);
  return !job.lacked_memory;
}
