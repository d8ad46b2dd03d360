/* Joining checkpoints, which is how TensorFlow's savers finish. No tensor's bytes are read. */
#include <sys/stat.h>
#include <unistd.h>

#include "model/checkpoint/writer.h"

typedef struct merger {
  checkpoint_rows rows;
  const char **shards; /* the paths of those that hold something, by their new numbers */
  size_t shard_count, shard_capacity;
} merger;

/* Gives an entry the new number of its shard. The source's own shards start at `first`. */
static TF_Code renumber(merger *self, checkpoint *source, size_t first, const checkpoint_entry *in,
                        Pb__BundleEntry *entry, TF_Status *status) {
  const checkpoint_shard *shard;
  STATUS_RETURN_IF_ERROR(checkpoint_locate(source, in, &shard, status));
  size_t number = first + shard->order;
  entry->shard_id = (int32_t)number;
  if (number < self->shard_count) return TF_OK;
  const char *path = arena_string(&self->rows.memory, shard->path.data, shard->path.length);
  const char **grown =
      path ? mem_grow(self->shards, self->shard_count, &self->shard_capacity, sizeof path) : NULL;
  if (!grown) return status_no_memory(status);
  self->shards = grown;
  grown[self->shard_count++] = path;
  return TF_OK;
}

static TF_Code add_source(merger *self, const char *prefix, TF_Status *status) {
  TF_Code code = TF_OK;
  checkpoint *source;
  size_t first = self->shard_count;
  STATUS_RETURN_IF_ERROR(checkpoint_open(prefix, &source, status));
  if (source->is_big_endian)
    STATUS_TRY(status_set(status, TF_UNIMPLEMENTED, "%s is big-endian, and cannot be merged",
                          QUOTED(prefix)));
  for (size_t i = 1; i < source->index.count; i++) { /* row 0 is the header */
    checkpoint_entry in;
    STATUS_TRY(checkpoint_decode(source, &source->index.rows[i], &self->rows.memory, &in, status));
    Pb__BundleEntry *entry = (Pb__BundleEntry *)in.message;
    if (entry->n_slices == 0) STATUS_TRY(renumber(self, source, first, &in, entry, status));
    STATUS_TRY(checkpoint_rows_add(&self->rows, in.name, entry, status));
  }
done:
  checkpoint_close(source);
  return code;
}

static bool stat_index(const char *prefix, text *path, struct stat *out) {
  text_clear(path);
  text_format(path, "%s" CHECKPOINT_INDEX_SUFFIX, prefix);
  return !path->failed && lstat(path->data, out) == 0;
}

/* Its shards would have to be moved while the earlier index still names them. */
static TF_Code refuse_result_as_source(const char *const *sources, size_t count, const char *prefix,
                                       text *path, TF_Status *status) {
  struct stat result, source;
  bool exists = stat_index(prefix, path, &result);
  for (size_t i = 0; exists && !path->failed && i < count; i++)
    if (stat_index(sources[i], path, &source) && source.st_dev == result.st_dev &&
        source.st_ino == result.st_ino)
      return status_invalid(status, "the checkpoint %s cannot be merged into itself",
                            QUOTED(sources[i]));
  return path->failed ? status_no_memory(status) : TF_OK;
}

TF_Code checkpoint_merge(const char *const *sources, size_t count, const char *prefix,
                         TF_Status *status) {
  TF_Code code;
  merger self = {0};
  text path = {0};
  mutex_lock(&checkpoint_lock);
  STATUS_TRY(refuse_result_as_source(sources, count, prefix, &path, status));
  for (size_t i = 0; i < count; i++) STATUS_TRY(add_source(&self, sources[i], status));
  checkpoint_make_folder(prefix);
  STATUS_TRY(
      checkpoint_commit_locked(prefix, &self.rows, self.shards, (int)self.shard_count, status));
  for (size_t i = 0; i < count; i++)
    if (stat_index(sources[i], &path, &(struct stat){0})) unlink(path.data);
done:
  mutex_unlock(&checkpoint_lock);
  text_destroy(&path);
  mem_free(self.shards);
  checkpoint_rows_destroy(&self.rows);
  return code;
}
