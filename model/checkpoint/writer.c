/* From tensors to the bytes of a shard, and the entries that describe them. */
#include "model/checkpoint/writer.h"

#include "model/checkpoint/crc32c.h"
#include "proto/text_wire.h"
#include "proto/values.h"

TF_Code checkpoint_writer_open(checkpoint_writer *self, const char *prefix, TF_Status *status) {
  *self = (checkpoint_writer){.prefix = prefix};
  checkpoint_make_folder(prefix);
  text path = {0};
  checkpoint_shard_path(&path, wire_of_string(prefix), 0, 1);
  TF_Code code =
      path.failed ? status_no_memory(status) : atomic_file_open(&self->shard, path.data, status);
  text_destroy(&path);
  return code;
}

static TF_Code append(checkpoint_writer *self, const void *bytes, size_t size, TF_Status *status) {
  self->shard_size += (int64_t)size;
  return atomic_file_write(&self->shard, bytes, size, status);
}

/* values.c describes how strings are stored. */
static TF_Code append_strings(checkpoint_writer *self, const TF_Tensor *tensor, uint32_t *crc,
                              TF_Status *status) {
  const TF_TString *strings = tensor_data(tensor);
  text lengths = {0};
  for (int64_t i = 0; i < tensor->count; i++) {
    uint64_t length = TF_StringGetSize(&strings[i]);
    text_wire_add_number(&lengths, PROTOBUF_C_WIRE_TYPE_VARINT, length);
    *crc = crc32c_extend(*crc, &length, length > UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t));
  }
  uint32_t stored = crc32c_mask(*crc);
  text_add_bytes(&lengths, &stored, sizeof stored);
  *crc = crc32c_extend(*crc, &stored, sizeof stored);
  TF_Code code = lengths.failed ? status_no_memory(status)
                                : append(self, lengths.data, lengths.length, status);
  text_destroy(&lengths);
  for (int64_t i = 0; code == TF_OK && i < tensor->count; i++) {
    const char *bytes = TF_StringGetDataPointer(&strings[i]);
    *crc = crc32c_extend(*crc, bytes, TF_StringGetSize(&strings[i]));
    code = append(self, bytes, TF_StringGetSize(&strings[i]), status);
  }
  return code;
}

static Pb__BundleEntry *new_entry(TF_DataType dtype, shape dims, arena *memory) {
  Pb__BundleEntry *entry = proto_new(&pb__bundle_entry__descriptor, memory);
  if (!entry) return NULL;
  entry->dtype = (Pb__DataType)dtype;
  entry->shape = proto_from_shape(dims, memory);
  return entry;
}

static TF_Code add_bytes(checkpoint_writer *self, proto_reader key, const TF_Tensor *tensor,
                         TF_Status *status) {
  Pb__BundleEntry *entry = new_entry(tensor->dtype, tensor_shape(tensor), &self->rows.memory);
  STATUS_RETURN_IF_ERROR(checkpoint_rows_add(&self->rows, key, entry, status));
  uint32_t crc = 0;
  entry->offset = self->shard_size;
  if (tensor->dtype == TF_STRING) {
    STATUS_RETURN_IF_ERROR(append_strings(self, tensor, &crc, status));
  } else {
    size_t size = (size_t)tensor->count * dtype_size(tensor->dtype);
    crc = crc32c_extend(0, tensor_data(tensor), size);
    STATUS_RETURN_IF_ERROR(append(self, tensor_data(tensor), size, status));
  }
  entry->size = self->shard_size - entry->offset;
  entry->crc32c = crc32c_mask(crc);
  return TF_OK;
}

/* The entry of a whole tensor that lists this one slice; NULL if memory ran out. */
static Pb__BundleEntry *new_listing(TF_DataType dtype, const checkpoint_part *part, arena *memory) {
  Pb__BundleEntry *entry = new_entry(dtype, part->whole, memory);
  Pb__TensorSlice **slices = arena_alloc(memory, sizeof(void *));
  Pb__TensorSlice *slice = proto_new(&pb__tensor_slice__descriptor, memory);
  Pb__TensorSlice__Extent **extents =
      arena_zeroed(memory, (size_t)part->whole.rank, sizeof(void *));
  if (!entry || !slices || !slice || !extents) return NULL;
  for (int i = 0; i < part->whole.rank; i++) {
    if (!(extents[i] = proto_new(&pb__tensor_slice__extent__descriptor, memory))) return NULL;
    if (part->size[i] < 0) continue;
    extents[i]->start = part->start[i];
    extents[i]->length = part->size[i];
    extents[i]->has_length_case = PB__TENSOR_SLICE__EXTENT__HAS_LENGTH_LENGTH;
  }
  slice->extent = extents;
  slice->n_extent = (size_t)part->whole.rank;
  *slices = slice;
  entry->slices = slices;
  entry->n_slices = 1;
  return entry;
}

TF_Code checkpoint_writer_add(checkpoint_writer *self, proto_reader name, const TF_Tensor *tensor,
                              const checkpoint_part *part, TF_Status *status) {
  /* Such keys are the header's and the slices'. */
  if (wire_length(name) == 0 || *name.at == '\0')
    return status_invalid(status,
                          "a tensor's name is %s, but must start with a byte other than NUL",
                          WIRE_QUOTED(name));
  if (!part || shape_equal(part->whole, tensor_shape(tensor)))
    return add_bytes(self, name, tensor, status);
  Pb__BundleEntry *listing = new_listing(tensor->dtype, part, &self->rows.memory);
  STATUS_RETURN_IF_ERROR(checkpoint_rows_add(&self->rows, name, listing, status));
  text key = {0};
  checkpoint_slice_key(&key, name, listing->slices[0]);
  TF_Code code =
      key.failed ? status_no_memory(status) : add_bytes(self, wire_of_text(&key), tensor, status);
  text_destroy(&key);
  return code;
}

TF_Code checkpoint_writer_commit(checkpoint_writer *self, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(atomic_file_finish(&self->shard, status));
  const char *shard = self->shard.temporary.data;
  mutex_lock(&checkpoint_lock);
  TF_Code code = checkpoint_commit_locked(self->prefix, &self->rows, &shard, 1, status);
  mutex_unlock(&checkpoint_lock);
  return code;
}

void checkpoint_writer_destroy(checkpoint_writer *self) {
  atomic_file_destroy(&self->shard);
  checkpoint_rows_destroy(&self->rows);
}
