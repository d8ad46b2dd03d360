/* From the bytes in a shard to a tensor. */
#include "core/tstring.h"
#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/crc32c.h"

/* A smaller tensor is copied, so that a small model does not depend on its files once it is loaded.
 */
enum { LEAST_MAPPED = 16 << 10 };

/* The file is read in steps, each of which then leaves memory. So a copy is never held twice, and
 * weights that a run does not read are not held at all. */
enum { STEP = 1 << 20 };

static TF_Code check_sum(uint32_t crc, uint32_t stored, TF_Status *status) {
  if (crc32c_mask(crc) == stored) return TF_OK;
  return status_set(status, TF_DATA_LOSS,
                    "its bytes fail their checksum, so the file is corrupt, or is another "
                    "checkpoint's");
}

static void swap_bytes(char *bytes, size_t size, size_t width) {
  for (char *end = bytes + size; bytes < end; bytes += width) {
    for (size_t i = 0; i < width / 2; i++) {
      char first = bytes[i];
      bytes[i] = bytes[width - 1 - i];
      bytes[width - 1 - i] = first;
    }
  }
}

/* Numbers */

/* Also copies the bytes, unless `to` is NULL. */
static TF_Code check_numbers(storage *file, const Pb__BundleEntry *entry, char *to,
                             TF_Status *status) {
  uint32_t crc = 0;
  for (size_t done = 0, size = (size_t)entry->size; done < size; done += STEP) {
    storage *step =
        storage_span(file, (size_t)entry->offset + done, size - done < STEP ? size - done : STEP);
    if (!step) return status_no_memory(status);
    crc =
        crc32c_extend(crc, to ? memcpy(to + done, step->data, step->size) : step->data, step->size);
    storage_page_out(step);
    storage_release(step);
  }
  return check_sum(crc, entry->crc32c, status);
}

static TF_Code read_numbers(const checkpoint *self, storage *file, const checkpoint_entry *entry,
                            size_t alignment, TF_Tensor *out, TF_Status *status) {
  const tensor_layout *layout = &entry->layout;
  size_t offset = (size_t)entry->message->offset, width = dtype_size(layout->dtype);
  if (alignment != CHECKPOINT_COPY && offset % alignment == 0 && offset % width == 0 &&
      layout->bytes >= LEAST_MAPPED && !self->is_big_endian) {
    STATUS_RETURN_IF_ERROR(check_numbers(file, entry->message, NULL, status));
    storage *span = storage_span(file, offset, layout->bytes);
    return span ? tensor_init(out, layout, span, status) : status_no_memory(status);
  }
  STATUS_RETURN_IF_ERROR(tensor_init_host(out, layout, status));
  STATUS_RETURN_IF_ERROR(check_numbers(file, entry->message, tensor_data(out), status));
  bool is_complex = layout->dtype == TF_COMPLEX64 || layout->dtype == TF_COMPLEX128;
  if (self->is_big_endian)
    swap_bytes(tensor_data(out), layout->bytes, is_complex ? width / 2 : width);
  return TF_OK;
}

/* Strings are stored as all their lengths, as varints, then a checksum of the lengths, and then all
 * their bytes. Both checksums take each length as a number of fixed width. */

/* Moves `in` on to the strings' bytes. */
static TF_Code check_strings(const checkpoint *self, const checkpoint_entry *entry,
                             proto_reader *in, TF_Status *status) {
  uint32_t crc = 0, stored;
  uint64_t total = 0, length;
  bool fits = true;
  for (int64_t i = 0; fits && i < entry->layout.count; i++) {
    fits = proto_read_varint(in, &length) && !__builtin_add_overflow(total, length, &total);
    size_t width = length > UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
    if (self->is_big_endian) swap_bytes((char *)&length, width, width);
    crc = crc32c_extend(crc, &length, width);
  }
  if (!fits || wire_length(*in) < sizeof stored || total != wire_length(*in) - sizeof stored)
    return status_set(status, TF_DATA_LOSS,
                      "its strings' lengths do not add up to its size, so the file is corrupt, or "
                      "is another checkpoint's");
  memcpy(&stored, in->at, sizeof stored);
  STATUS_RETURN_IF_ERROR(
      check_sum(crc, self->is_big_endian ? __builtin_bswap32(stored) : stored, status));
  crc = crc32c_extend(crc, in->at, wire_length(*in));
  in->at += sizeof stored;
  return check_sum(crc, entry->message->crc32c, status);
}

static TF_Code read_strings(const checkpoint *self, const storage *file,
                            const checkpoint_entry *entry, TF_Tensor *out, TF_Status *status) {
  size_t size = (size_t)entry->message->size;
  proto_reader lengths = wire_of(size ? (char *)file->data + entry->message->offset : "", size);
  proto_reader bytes = lengths;
  STATUS_RETURN_IF_ERROR(check_strings(self, entry, &bytes, status));
  STATUS_RETURN_IF_ERROR(tensor_init_host(out, &entry->layout, status));
  TF_TString *strings = tensor_data(out);
  for (int64_t i = 0; i < out->count; i++) {
    uint64_t length;
    proto_read_varint(&lengths, &length);
    if (!tstring_assign(&strings[i], wire_chars(bytes), length)) return status_no_memory(status);
    bytes.at += length;
  }
  return TF_OK;
}

TF_Code checkpoint_read_bytes(checkpoint *self, const checkpoint_entry *entry, size_t alignment,
                              TF_Tensor *out, TF_Status *status) {
  const checkpoint_shard *shard;
  STATUS_RETURN_IF_ERROR(checkpoint_locate(self, entry, &shard, status));
  TF_Code code = entry->layout.dtype == TF_STRING
                     ? read_strings(self, shard->file, entry, out, status)
                     : read_numbers(self, shard->file, entry, alignment, out, status);
  if (code != TF_OK) tensor_clear(out);
  return checkpoint_blame(&shard->path, entry->name, code, status);
}
