/* From the bytes in a shard to a tensor. */
#include "core/large_pool.h"
#include "core/tstring.h"
#include "model/checkpoint/checkpoint.h"
#include "model/checkpoint/crc32c.h"

/* Checksums are taken in steps, while the bytes that were read are in the processor's cache. */
enum { CHECKSUM_STEP = 256 << 10 };

static size_t step_of(size_t left, size_t step) { return left < step ? left : step; }

static TF_Code check_sum(uint32_t crc, uint32_t stored, TF_Status *status) {
  if (crc32c_mask(crc) == stored) return TF_OK;
  return status_set(status, TF_DATA_LOSS,
                    "its bytes fail their checksum, so the file is corrupt, or is another "
                    "checkpoint's");
}

static void reverse_bytes(char *bytes, size_t size, size_t width) {
  for (char *end = bytes + size; bytes < end; bytes += width) {
    for (size_t i = 0; i < width / 2; i++) {
      char first = bytes[i];
      bytes[i] = bytes[width - 1 - i];
      bytes[width - 1 - i] = first;
    }
  }
}

/* Numbers */

static TF_Code read_summing(const checkpoint_shard *shard, size_t offset, char *out, size_t size,
                            uint32_t *crc, TF_Status *status) {
  for (size_t done = 0; done < size; done += CHECKSUM_STEP) {
    size_t step = step_of(size - done, CHECKSUM_STEP);
    STATUS_RETURN_IF_ERROR(checkpoint_read_shard(shard, offset + done, out + done, step, status));
    *crc = crc32c_extend(*crc, out + done, step);
  }
  return TF_OK;
}

enum { LEAST_SHARED = 16 << 10, TWIN_SLOTS = 128 * CHECKPOINT_LANES };

/* Twins are tensors with the same bytes. This hash table of the tensors that have been read finds
 * them by their checksums. Where two collide, the later one stays. */
typedef struct checkpoint_twins {
  struct twin {
    uint32_t checksum;
    storage *bytes; /* a reference, or NULL */
  } slots[TWIN_SLOTS];
} checkpoint_twins;

TF_Code checkpoint_share_equals(checkpoint *self, TF_Status *status) {
  if (!(self->twins = mem_alloc(sizeof *self->twins))) return status_no_memory(status);
  memset(self->twins->slots, 0, sizeof self->twins->slots);
  return TF_OK;
}

void checkpoint_forget_twins(checkpoint *self) {
  for (size_t i = 0; self->twins && i < TWIN_SLOTS; i++)
    if (self->twins->slots[i].bytes) storage_release(self->twins->slots[i].bytes);
  mem_free(self->twins);
}

static bool has_same_bytes(const checkpoint_shard *shard, const Pb__BundleEntry *entry,
                           const struct twin *earlier) {
  size_t size = (size_t)entry->size;
  bool is_same =
      earlier->bytes && earlier->bytes->size == size && earlier->checksum == entry->crc32c;
  char *buffer = is_same ? large_pool_take(CHECKSUM_STEP) : NULL;
  if (!buffer) return false;
  for (size_t done = 0; is_same && done < size; done += CHECKSUM_STEP) {
    size_t step = step_of(size - done, CHECKSUM_STEP);
    is_same =
        checkpoint_read_shard(shard, (size_t)entry->offset + done, buffer, step, NULL) == TF_OK &&
        memcmp(buffer, (char *)earlier->bytes->data + done, step) == 0;
  }
  large_pool_give(buffer);
  return is_same;
}

static TF_Code read_numbers(const checkpoint *self, const checkpoint_shard *shard,
                            const checkpoint_entry *entry, TF_Tensor *out, TF_Status *status) {
  const tensor_layout *layout = &entry->layout;
  uint32_t crc = 0;
  STATUS_RETURN_IF_ERROR(tensor_init_host(out, layout, status));
  STATUS_RETURN_IF_ERROR(read_summing(shard, (size_t)entry->message->offset, tensor_data(out),
                                      layout->bytes, &crc, status));
  STATUS_RETURN_IF_ERROR(check_sum(crc, entry->message->crc32c, status));
  size_t width = dtype_size(layout->dtype);
  bool is_complex = layout->dtype == TF_COMPLEX64 || layout->dtype == TF_COMPLEX128;
  if (self->is_big_endian)
    reverse_bytes(tensor_data(out), layout->bytes, is_complex ? width / 2 : width);
  return TF_OK;
}

static TF_Code read_or_share_numbers(checkpoint *self, const checkpoint_shard *shard,
                                     const checkpoint_entry *entry, TF_Tensor *out,
                                     TF_Status *status) {
  if (!self->twins || self->is_big_endian || entry->layout.bytes < LEAST_SHARED)
    return read_numbers(self, shard, entry, out, status);
  struct twin *slot = &self->twins->slots[entry->message->crc32c % TWIN_SLOTS];
  if (has_same_bytes(shard, entry->message, slot)) {
    refcount_retain(&slot->bytes->refs);
    return tensor_init(out, &entry->layout, slot->bytes, status);
  }
  STATUS_RETURN_IF_ERROR(read_numbers(self, shard, entry, out, status));
  if (slot->bytes) storage_release(slot->bytes);
  *slot = (struct twin){entry->message->crc32c, out->storage};
  refcount_retain(&slot->bytes->refs);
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
    if (self->is_big_endian) reverse_bytes((char *)&length, width, width);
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

static TF_Code decode_strings(const checkpoint *self, proto_reader lengths,
                              const checkpoint_entry *entry, TF_Tensor *out, TF_Status *status) {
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

static TF_Code read_strings(const checkpoint *self, const checkpoint_shard *shard,
                            const checkpoint_entry *entry, TF_Tensor *out, TF_Status *status) {
  size_t size = (size_t)entry->message->size;
  char *bytes = mem_alloc(size + 1);
  if (!bytes) return status_no_memory(status);
  TF_Code code = checkpoint_read_shard(shard, (size_t)entry->message->offset, bytes, size, status);
  if (code == TF_OK) code = decode_strings(self, wire_of(bytes, size), entry, out, status);
  mem_free(bytes);
  return code;
}

TF_Code checkpoint_read_bytes(checkpoint *self, const checkpoint_entry *entry, TF_Tensor *out,
                              TF_Status *status) {
  const checkpoint_shard *shard;
  STATUS_RETURN_IF_ERROR(checkpoint_locate(self, entry, &shard, status));
  TF_Code code = entry->layout.dtype == TF_STRING
                     ? read_strings(self, shard, entry, out, status)
                     : read_or_share_numbers(self, shard, entry, out, status);
  if (code != TF_OK) tensor_clear(out);
  return checkpoint_blame(&shard->path, entry->name, code, status);
}
