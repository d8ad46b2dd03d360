#include "ops/sparse/crossing.h"

#include "core/tstring.h"
#include "ops/ragged/ragged.h"
#include "ops/string/hashes.h"

static TF_Code check_column(const cross_column *self, int64_t rows, TF_Status *status) {
  if (self->splits)
    return ragged_check_splits(self->splits, self->values->count, RAGGED_ALL, status);
  for (int64_t i = 0, previous = 0; self->indices && i < self->values->count; i++) {
    int64_t row = index_at(self->indices, 2 * i);
    if (row < previous || row >= rows)
      return status_invalid(status,
                            "entry %lld of a sparse column is in row %lld, but must be in [%lld, "
                            "%lld), since the rows may not decrease",
                            (long long)i, (long long)row, (long long)previous, (long long)rows);
    previous = row;
  }
  return TF_OK;
}

/* Moves on to a row after the current one, and to its first value. */
static void seek_row(cross_column *self, int64_t row) {
  if (self->splits) {
    self->begin = index_at(self->splits, row);
    self->end = index_at(self->splits, row + 1);
  } else if (self->indices) {
    const int64_t *entries = tensor_data(self->indices), count = self->values->count;
    while (self->end < count && entries[2 * self->end] < row) self->end++;
    self->begin = self->end;
    while (self->end < count && entries[2 * self->end] == row) self->end++;
  } else {
    self->begin = row * tensor_dims(self->values)[1];
    self->end = self->begin + tensor_dims(self->values)[1];
  }
  self->at = self->begin;
}

/* The number of crosses in a row; INT64_MAX if that is too large to count. */
static int64_t start_row(const crossing *self, int64_t row) {
  int64_t crosses = self->count > 0;
  for (cross_column *column = self->columns; column < self->columns + self->count; column++) {
    seek_row(column, row);
    if (__builtin_mul_overflow(crosses, column->end - column->begin, &crosses)) crosses = INT64_MAX;
  }
  return crosses;
}

/* The first row from `row` on that may have a cross. Sparse and empty tensors can declare any
 * number of rows, so those must not all be visited. */
static int64_t skip_empty_rows(const crossing *self, int64_t row) {
  for (cross_column *column = self->columns; column < self->columns + self->count; column++) {
    if (column->values->count == 0 || (column->indices && column->end == column->values->count))
      return self->rows;
    int64_t next = column->indices ? index_at(column->indices, 2 * column->end) : 0;
    if (next > row) row = next;
  }
  return row;
}

/* The last column changes fastest. */
static void next_cross(const crossing *self) {
  for (int i = self->count - 1; i >= 0 && ++self->columns[i].at == self->columns[i].end; i--)
    self->columns[i].at = self->columns[i].begin;
}

static uint64_t hash_value(const crossing *self, const cross_column *column, int64_t at) {
  const char *bytes =
      (const char *)tensor_data(column->values) + at * dtype_size(column->values->dtype);
  /* Where TensorFlow hashes an int64 at all, it takes only the low half. */
  size_t size = sizeof(int32_t);
  if (column->values->dtype == TF_STRING) {
    size = TF_StringGetSize((const TF_TString *)bytes);
    bytes = TF_StringGetDataPointer((const TF_TString *)bytes);
  } else if (!self->salt || (!column->indices && !self->is_strong)) {
    return (uint64_t)index_at(column->values, at);
  }
  return self->is_strong ? hashes_siphash(self->salt, bytes, size)
                         : hashes_fingerprint64(bytes, size);
}

/* Hashes each value once, however many crosses it is in. */
static void hash_columns(workspace *space, const crossing *self) {
  int64_t total = 0;
  for (int i = 0; i < self->count; i++) total += self->columns[i].values->count;
  uint64_t *next = workspace_take(space, total, sizeof *next);
  for (cross_column *column = self->columns; next && column < self->columns + self->count;
       column++) {
    column->hashes = next;
    for (int64_t i = 0; i < column->values->count; i++) *next++ = hash_value(self, column, i);
  }
}

/* One step of MurmurHash64A and its ending, which TensorFlow calls FingerprintCat64. */
static uint64_t combine_hashes(uint64_t first, uint64_t second) {
  const uint64_t factor = 0xc6a4a7935bd1e995;
  second *= factor;
  uint64_t hash = (first ^ factor ^ (second ^ second >> 47) * factor) * factor;
  hash = (hash ^ hash >> 47) * factor;
  return hash ^ hash >> 47;
}

static int64_t hash_cross(const crossing *self) {
  uint64_t hash = self->hash_key;
  for (int i = 0; i < self->count; i++) {
    uint64_t next = self->columns[i].hashes[self->columns[i].at];
    hash = i == 0 && self->salt ? next : combine_hashes(hash, next);
  }
  return (int64_t)(hash % (uint64_t)(self->buckets > 0 ? self->buckets : INT64_MAX));
}

static bool join_cross(const crossing *self, text *joined, TF_TString *out) {
  text_clear(joined);
  for (const cross_column *column = self->columns; column < self->columns + self->count; column++) {
    if (column > self->columns) text_add_bytes(joined, self->separator, self->separator_size);
    if (column->values->dtype == TF_INT64) {
      text_add_int(joined, index_at(column->values, column->at));
    } else {
      const TF_TString *value = (const TF_TString *)tensor_data(column->values) + column->at;
      text_add_bytes(joined, TF_StringGetDataPointer(value), TF_StringGetSize(value));
    }
  }
  return !joined->failed && tstring_assign(out, joined->data, joined->length);
}

/* `places` is the splits or the indices. */
static bool write_crosses(const crossing *self, TF_Tensor *values, TF_Tensor *places) {
  text joined = {0};
  bool succeeded = true;
  for (int64_t row = 0, at = 0; succeeded; row++) {
    if (!self->is_ragged) row = skip_empty_rows(self, row);
    if (row == self->rows) break;
    for (int64_t i = 0, count = start_row(self, row); succeeded && i < count; i++, at++) {
      if (values->dtype == TF_INT64)
        index_set(values, at, hash_cross(self));
      else
        succeeded = join_cross(self, &joined, (TF_TString *)tensor_data(values) + at);
      next_cross(self);
      if (self->is_ragged) continue;
      index_set(places, 2 * at, row);
      index_set(places, 2 * at + 1, i);
    }
    if (self->is_ragged) index_set(places, row + 1, at);
  }
  text_destroy(&joined);
  return succeeded;
}

void crossing_run(TF_OpKernelContext *context, crossing *self) {
  for (int i = 0; i < self->count; i++)
    if (check_column(&self->columns[i], self->rows, &context->status) != TF_OK) return;
  int64_t total = 0, longest = 0;
  for (int64_t row = 0; (row = skip_empty_rows(self, row)) < self->rows; row++) {
    int64_t count = start_row(self, row);
    if (__builtin_add_overflow(total, count, &total)) total = INT64_MAX;
    if (count > longest) longest = count;
  }
  for (int i = 0; i < self->count; i++) self->columns[i].end = 0;
  TF_Tensor *places = self->is_ragged ? rows_output_splits(context, 1, self->rows, total)
                                      : rows_output_matrix(context, 0, total, 2);
  TF_Tensor *values = rows_output_vector(context, !self->is_ragged, total);
  TF_Tensor *dense_shape = self->is_ragged ? NULL : rows_output_vector(context, 2, 2);
  if (!places || !values || context->status.code != TF_OK) return;
  if (dense_shape) {
    index_set(dense_shape, 0, self->rows);
    index_set(dense_shape, 1, longest);
  }
  workspace space = {.context = context};
  if (values->dtype == TF_INT64) hash_columns(&space, self);
  if (context->status.code == TF_OK && !write_crosses(self, values, places))
    status_no_memory(&context->status);
  workspace_release(&space);
}
