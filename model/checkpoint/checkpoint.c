/* A checkpoint's files and entries. */
#include "model/checkpoint/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/lock.h"
#include "proto/values.h"

enum { MOST_OPEN_SHARDS = 16 };

static TF_Code fail_with_errno(const char *path, TF_Status *status) {
  int error = errno;
  return status_of_file_error(status, error, "cannot read", QUOTED(path));
}

TF_Code checkpoint_open_file(const char *path, int *out_file, size_t *out_size, TF_Status *status) {
  /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat info = {0};
  TF_Code code = TF_OK;
  if (file < 0 || fstat(file, &info) != 0)
    code = fail_with_errno(path, status);
  else if (!S_ISREG(info.st_mode))
    code = status_set(status, TF_FAILED_PRECONDITION, "%s is no regular file", QUOTED(path));
  if (code != TF_OK && file >= 0) close(file);
  *out_file = code == TF_OK ? file : -1;
  *out_size = (size_t)info.st_size;
  return code;
}

static TF_Code read_at(int file, const char *path, size_t offset, char *out, size_t size,
                       TF_Status *status) {
  for (size_t done = 0; done < size;) {
    ssize_t count = pread(file, out + done, size - done, (off_t)(offset + done));
    if (count > 0) done += (size_t)count;
    if (count < 0 && errno != EINTR) return fail_with_errno(path, status);
    if (count == 0)
      return status_set(status, TF_OUT_OF_RANGE, "%s has been cut off since it was opened",
                        QUOTED(path));
  }
  return TF_OK;
}

/* Fills an empty text with the file's last `most` bytes, or all if it has fewer. */
static TF_Code read_tail(const char *path, size_t most, text *out, TF_Status *status) {
  int file;
  size_t size;
  STATUS_RETURN_IF_ERROR(checkpoint_open_file(path, &file, &size, status));
  size_t length = size < most ? size : most;
  TF_Code code = text_reserve(out, length)
                     ? read_at(file, path, size - length, out->data, length, status)
                     : status_no_memory(status);
  if (code == TF_OK) out->length = length;
  close(file);
  return code;
}

/* The index */

/* There is no PREFIX.index, but there is a PREFIX. */
static TF_Code refuse_prefix(const char *prefix, TF_Status *status) {
  const char *suffix = strrchr(prefix, '.');
  enum { FOOTER_ROOM = 4096 };
  text tail = {0};
  if (!suffix || strcmp(suffix, CHECKPOINT_INDEX_SUFFIX) != 0)
    read_tail(prefix, FOOTER_ROOM, &tail, NULL);
  bool is_old = sorted_table_has_footer(wire_of_text(&tail));
  text_destroy(&tail);
  if (is_old)
    return status_set(status, TF_UNIMPLEMENTED,
                      "%s is a checkpoint in the format from before TensorFlow 0.12, which only "
                      "the op Restore reads. Load it in "
                      "TensorFlow, and save it again",
                      QUOTED(prefix));
  return status_set(status, TF_DATA_LOSS,
                    "%s is no checkpoint's prefix. That is the path of the checkpoint's index "
                    "without '.index', such as MODEL/variables/variables",
                    QUOTED(prefix));
}

TF_Code checkpoint_check_version(const Pb__VersionDef *version, TF_Status *status) {
  if (!version) return TF_OK;
  bool is_readable = version->producer >= 0 && version->min_consumer <= CHECKPOINT_VERSION;
  for (size_t i = 0; i < version->n_bad_consumers; i++)
    is_readable &= version->bad_consumers[i] != CHECKPOINT_VERSION;
  if (is_readable) return TF_OK;
  return status_invalid(status,
                        "its format has version %d, which says that a reader of version %d, such "
                        "as this one, cannot read it",
                        version->producer, CHECKPOINT_VERSION);
}

TF_Code checkpoint_as_data_loss(TF_Code code, TF_Status *status) {
  return code == TF_INVALID_ARGUMENT ? status_recode(status, TF_DATA_LOSS) : code;
}

static TF_Code read_header(checkpoint *self, TF_Status *status) {
  const sorted_row *row = sorted_table_find(&self->index, wire_of("", 0));
  if (!row) return status_set(status, TF_DATA_LOSS, "it has no header");
  TF_Code code;
  arena memory = {0};
  Pb__BundleHeader *header;
  STATUS_TRY(
      checkpoint_as_data_loss(proto_decode(&pb__bundle_header__descriptor, row->value.at,
                                           wire_length(row->value), &memory, &header, status),
                              status));
  self->shard_count = header->num_shards;
  self->is_big_endian = header->endianness == 1;
  code = checkpoint_check_version(header->version, status);
done:
  arena_destroy(&memory);
  return code;
}

static TF_Code read_index(checkpoint *self, const char *prefix, TF_Status *status) {
  text_format(&self->index_path, "%s" CHECKPOINT_INDEX_SUFFIX, prefix);
  if (self->index_path.failed) return status_no_memory(status);
  TF_Code code = read_tail(self->index_path.data, SIZE_MAX, &self->index_file, status);
  if (code == TF_NOT_FOUND && access(prefix, F_OK) == 0) return refuse_prefix(prefix, status);
  if (code != TF_OK) return code;
  code = sorted_table_read(&self->index, wire_of_text(&self->index_file), status);
  if (code == TF_OK) code = read_header(self, status);
  if (code != TF_OK) status_prefix(status, "cannot read %s: ", QUOTED(self->index_path.data));
  return code;
}

TF_Code checkpoint_open(const char *prefix, checkpoint **out, TF_Status *status) {
  if (!(*out = mem_alloc(sizeof **out))) return status_no_memory(status);
  **out = (checkpoint){.lock = PTHREAD_MUTEX_INITIALIZER};
  TF_Code code = read_index(*out, prefix, status);
  if (code == TF_OK) return TF_OK;
  checkpoint_close(*out);
  *out = NULL;
  return code;
}

static void delete_shard(checkpoint_shard *shard) {
  if (shard->descriptor >= 0) close(shard->descriptor);
  text_destroy(&shard->path);
  mem_free(shard);
}

void checkpoint_close(checkpoint *self) {
  if (!self) return;
  checkpoint_shard *shard = self->shards;
  HASH_CLEAR(hh, self->shards);
  for (checkpoint_shard *next; shard; shard = next) {
    next = shard->hh.next;
    delete_shard(shard);
  }
  sorted_table_destroy(&self->index);
  checkpoint_forget_twins(self);
  text_destroy(&self->index_file);
  text_destroy(&self->index_path);
  pthread_mutex_destroy(&self->lock);
  mem_free(self);
}

/* Entries */

TF_Code checkpoint_blame(const text *path, proto_reader name, TF_Code code, TF_Status *status) {
  if (code != TF_OK)
    status_prefix(status, "cannot read tensor %s from %s: ", WIRE_QUOTED(name), QUOTED(path->data));
  return code;
}

static TF_Code decode(proto_reader value, arena *memory, checkpoint_entry *out, TF_Status *status) {
  Pb__BundleEntry *message;
  STATUS_RETURN_IF_ERROR(proto_decode(&pb__bundle_entry__descriptor, value.at, wire_length(value),
                                      memory, &message, status));
  out->message = message;
  int64_t dims[SHAPE_MAX_RANK];
  shape whole;
  STATUS_RETURN_IF_ERROR(proto_to_shape(message->shape, dims, &whole, status));
  TF_Code code = tensor_layout_init(&out->layout, (TF_DataType)message->dtype, whole, status);
  if (code != TF_OK) return status_recode(status, TF_DATA_LOSS);
  size_t size = (size_t)whole.rank * sizeof *dims;
  int64_t *kept = arena_alloc(memory, size);
  if (!kept) return status_no_memory(status);
  out->layout.shape.dims = memcpy(kept, dims, size);
  return TF_OK;
}

TF_Code checkpoint_decode(const checkpoint *self, const sorted_row *row, arena *memory,
                          checkpoint_entry *out, TF_Status *status) {
  out->name = row->key;
  TF_Code code = checkpoint_as_data_loss(decode(row->value, memory, out, status), status);
  if (code != TF_OK) checkpoint_blame(&self->index_path, row->key, code, status);
  return code;
}

TF_Code checkpoint_find_row(const checkpoint *self, proto_reader name, const sorted_row **out,
                            TF_Status *status) {
  *out = sorted_table_find(&self->index, name);
  if (*out && checkpoint_names_tensor(*out)) return TF_OK;
  return status_set(status, TF_NOT_FOUND, "the checkpoint %s has no tensor %s",
                    QUOTED(self->index_path.data), WIRE_QUOTED(name));
}

/* Shards */

void checkpoint_shard_path(text *out, proto_reader prefix, int number, int shard_count) {
  text_add_bytes(out, prefix.at, wire_length(prefix));
  text_format(out, ".data-%05d-of-%05d", number, shard_count);
}

static TF_Code add_shard_locked(checkpoint *self, int number, checkpoint_shard **out,
                                TF_Status *status) {
  checkpoint_shard *shard = mem_zeroed(1, sizeof *shard);
  if (!shard) return status_no_memory(status);
  TF_Code code;
  shard->number = number;
  shard->descriptor = -1;
  shard->order = HASH_COUNT(self->shards);
  size_t prefix_length = self->index_path.length - strlen(CHECKPOINT_INDEX_SUFFIX);
  checkpoint_shard_path(&shard->path, wire_of(self->index_path.data, prefix_length), number,
                        self->shard_count);
  STATUS_TRY(shard->path.failed ? status_no_memory(status) : TF_OK);
  STATUS_TRY(checkpoint_open_file(shard->path.data, &shard->descriptor, &shard->size, status));
  if (HASH_COUNT(self->shards) >= MOST_OPEN_SHARDS) {
    close(shard->descriptor);
    shard->descriptor = -1;
  }
  HASH_ADD(hh, self->shards, number, sizeof number, shard);
  STATUS_TRY(TABLE_WAS_ADDED(shard) ? TF_OK : status_no_memory(status));
  self->shard_bytes += shard->size;
  *out = shard;
  return TF_OK;
done:
  delete_shard(shard);
  return code;
}

static TF_Code check_size(const checkpoint_entry *entry, TF_Status *status) {
  const tensor_layout *layout = &entry->layout;
  int64_t offset = entry->message->offset, size = entry->message->size;
  /* A string takes at least the byte of its length. */
  bool fits =
      dtype_is_boxed(layout->dtype) ? size >= layout->count : size == (int64_t)layout->bytes;
  if (fits && offset >= 0) return TF_OK;
  return status_set(status, TF_DATA_LOSS, "%s%s cannot be stored in %lld bytes at offset %lld",
                    dtype_name(layout->dtype), SHAPE_STRING(layout->shape), (long long)size,
                    (long long)offset);
}

TF_Code checkpoint_locate(checkpoint *self, const checkpoint_entry *entry,
                          const checkpoint_shard **out, TF_Status *status) {
  int number = entry->message->shard_id;
  if (check_size(entry, status) != TF_OK) {
    checkpoint_blame(&self->index_path, entry->name, TF_DATA_LOSS, status);
    return TF_DATA_LOSS;
  }
  checkpoint_shard *shard;
  mutex_lock(&self->lock);
  HASH_FIND(hh, self->shards, &number, sizeof number, shard);
  TF_Code code = shard ? TF_OK : add_shard_locked(self, number, &shard, status);
  mutex_unlock(&self->lock);
  if (code != TF_OK) {
    status_prefix(status, "tensor %s is in shard %d of the checkpoint: ", WIRE_QUOTED(entry->name),
                  number);
    return code;
  }
  uint64_t end = (uint64_t)entry->message->offset + (uint64_t)entry->message->size;
  if (entry->message->size && end > shard->size)
    return checkpoint_refuse(&shard->path, entry->name, status, TF_OUT_OF_RANGE,
                             "the file is cut off, or is another checkpoint's. It has %zu bytes, "
                             "and the tensor ends at byte %llu",
                             shard->size, (unsigned long long)end);
  *out = shard;
  return TF_OK;
}

TF_Code checkpoint_read_shard(const checkpoint_shard *shard, size_t offset, void *out, size_t size,
                              TF_Status *status) {
  const char *path = shard->path.data;
  int file = shard->descriptor;
  if (file < 0) STATUS_RETURN_IF_ERROR(checkpoint_open_file(path, &file, &(size_t){0}, status));
  TF_Code code = read_at(file, path, offset, out, size, status);
  if (shard->descriptor < 0) close(file);
  return code;
}

TF_Code checkpoint_check_shards(checkpoint *self, TF_Status *status) {
  TF_Code code = TF_OK;
  for (size_t i = 1; code == TF_OK && i < self->index.count; i++) { /* row 0 is the header */
    arena memory = {0};
    checkpoint_entry entry;
    const checkpoint_shard *shard;
    code = checkpoint_decode(self, &self->index.rows[i], &memory, &entry, status);
    if (code == TF_OK && entry.message->n_slices == 0)
      code = checkpoint_locate(self, &entry, &shard, status);
    arena_destroy(&memory);
  }
  return code;
}
