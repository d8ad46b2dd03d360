/* TF_CheckpointReader. */
#include "model/checkpoint/checkpoint.h"
#include "tensorflow/c/c_api_experimental.h"

struct TF_CheckpointReader {
  checkpoint *file;
  /* The tensors' rows come last in the index, after the header and the slices. */
  const sorted_row *rows;
  checkpoint_entry *entries; /* parallel to `rows` */
  ptrdiff_t count;
  arena memory;
};

static TF_Code decode_entries(TF_CheckpointReader *self, TF_Status *status) {
  const sorted_table *index = &self->file->index;
  const sorted_row *end = index->rows + index->count;
  for (self->rows = index->rows; self->rows < end && !checkpoint_names_tensor(self->rows);)
    self->rows++;
  self->entries = arena_zeroed(&self->memory, (size_t)(end - self->rows), sizeof *self->entries);
  if (!self->entries) return status_no_memory(status);
  for (; self->rows + self->count < end; self->count++)
    STATUS_RETURN_IF_ERROR(checkpoint_decode(self->file, &self->rows[self->count], &self->memory,
                                             &self->entries[self->count], status));
  return TF_OK;
}

TF_CheckpointReader *TF_NewCheckpointReader(const char *filename, TF_Status *status) {
  if (!status_require(filename, "the file name", status)) return NULL;
  TF_CheckpointReader *self = mem_zeroed(1, sizeof *self);
  if (!self) status_no_memory(status);
  if (self && checkpoint_open(filename, &self->file, status) == TF_OK &&
      decode_entries(self, status) == TF_OK)
    return self;
  TF_DeleteCheckpointReader(self);
  return NULL;
}

void TF_DeleteCheckpointReader(TF_CheckpointReader *reader) {
  if (!reader) return;
  checkpoint_close(reader->file);
  arena_destroy(&reader->memory);
  mem_free(reader);
}

static const checkpoint_entry *find(const TF_CheckpointReader *self, const char *name,
                                    TF_Status *status) {
  const sorted_row *row;
  if (!self || !name ||
      checkpoint_find_row(self->file, wire_of_string(name), &row, status) != TF_OK)
    return NULL;
  return &self->entries[row - self->rows];
}

int TF_CheckpointReaderHasTensor(TF_CheckpointReader *reader, const char *name) {
  return find(reader, name, NULL) != NULL;
}

int TF_CheckpointReaderSize(TF_CheckpointReader *reader) { return reader ? (int)reader->count : 0; }

const char *TF_CheckpointReaderGetVariable(TF_CheckpointReader *reader, int index) {
  return reader && index >= 0 && index < reader->count ? wire_chars(reader->rows[index].key) : NULL;
}

TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader *reader, const char *name) {
  const checkpoint_entry *entry = find(reader, name, NULL);
  return entry ? entry->layout.dtype : DTYPE_NONE;
}

int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader *reader, const char *name) {
  const checkpoint_entry *entry = find(reader, name, NULL);
  return entry ? entry->layout.shape.rank : SHAPE_UNKNOWN;
}

void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader *reader, const char *name,
                                         int64_t *dims, int num_dims, TF_Status *status) {
  if (!status_require(reader && name && (dims || num_dims <= 0), "an argument", status)) return;
  const checkpoint_entry *entry = find(reader, name, status);
  if (!entry) return;
  shape stored = entry->layout.shape;
  if (num_dims != stored.rank)
    status_format(status, TF_INVALID_ARGUMENT, "the shape of %s is %s, so its rank is not %d",
                  QUOTED(name), SHAPE_STRING(stored), num_dims);
  else if (num_dims > 0)
    memcpy(dims, stored.dims, (size_t)num_dims * sizeof *dims);
}

TF_Tensor *TF_CheckpointReaderGetTensor(TF_CheckpointReader *reader, const char *name,
                                        TF_Status *status) {
  if (!status_require(reader && name, "the reader or the name", status)) return NULL;
  const checkpoint_entry *entry = find(reader, name, status);
  TF_Tensor *tensor = entry ? tensor_new(status) : NULL;
  if (!tensor) return NULL;
  return tensor_finish(tensor, checkpoint_read(reader->file, entry, NULL, tensor, status));
}
