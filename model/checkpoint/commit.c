/* Putting a new checkpoint in the place of an earlier one.
 *
 * Only one file can be replaced at a time, so that of the index must be what switches from one to
 * the other, and no shard of the earlier checkpoint may be touched before. An index finds its
 * shards by a name that includes their number, as in data-00000-of-00002. So if both checkpoints
 * have N shards, the new one first goes in as if it had N + 1, the last of which no entry uses.
 * Then its shards get their usual names as second links, and an index that says N replaces the
 * first. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/checkpoint/writer.h"

/* Rows */

TF_Code checkpoint_rows_add(checkpoint_rows *self, proto_reader key, Pb__BundleEntry *entry,
                            TF_Status *status) {
  const char *kept = arena_string(&self->memory, wire_chars(key), wire_length(key));
  struct checkpoint_row *grown =
      kept && entry && !self->memory.failed
          ? mem_grow(self->items, self->count, &self->capacity, sizeof *grown)
          : NULL;
  if (!grown) return status_no_memory(status);
  self->items = grown;
  grown[self->count++] = (struct checkpoint_row){wire_of(kept, wire_length(key)), entry};
  return TF_OK;
}

void checkpoint_rows_destroy(checkpoint_rows *self) {
  mem_free(self->items);
  arena_destroy(&self->memory);
}

static int compare_rows(const void *a, const void *b) {
  return sorted_table_compare(((const struct checkpoint_row *)a)->key,
                              ((const struct checkpoint_row *)b)->key);
}

static bool list_slices_of_one_tensor(const Pb__BundleEntry *a, const Pb__BundleEntry *b) {
  bool agree = a->n_slices && b->n_slices && a->dtype == b->dtype && a->shape && b->shape &&
               a->shape->n_dim == b->shape->n_dim;
  for (size_t i = 0; agree && i < a->shape->n_dim; i++)
    agree = a->shape->dim[i]->size == b->shape->dim[i]->size;
  return agree;
}

/* Gives the first of `count` rows with one key the slices of them all. */
static TF_Code join_slices(const struct checkpoint_row *rows, size_t count, arena *memory,
                           TF_Status *status) {
  size_t total = 0;
  for (size_t i = 0; i < count; i++) {
    if (!list_slices_of_one_tensor(rows[0].entry, rows[i].entry))
      return status_invalid(status, "%s would be in the checkpoint twice",
                            *rows->key.at ? WIRE_QUOTED(rows->key) : "a slice of a tensor");
    total += rows[i].entry->n_slices;
  }
  Pb__TensorSlice **slices = arena_zeroed(memory, total, sizeof(void *)), **next = slices;
  if (!slices) return status_no_memory(status);
  for (size_t i = 0; i < count; i++)
    for (size_t k = 0; k < rows[i].entry->n_slices; k++) *next++ = rows[i].entry->slices[k];
  rows->entry->slices = slices;
  rows->entry->n_slices = total;
  return TF_OK;
}

static TF_Code sort_rows(checkpoint_rows *self, TF_Status *status) {
  if (self->count) qsort(self->items, self->count, sizeof *self->items, compare_rows);
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < self->count; first = end) {
    while (end < self->count && wire_equal(self->items[first].key, self->items[end].key)) end++;
    if (end - first > 1)
      STATUS_RETURN_IF_ERROR(join_slices(&self->items[first], end - first, &self->memory, status));
    self->items[kept++] = self->items[first];
  }
  self->count = kept;
  return TF_OK;
}

/* The index */

static void add_message(sorted_table_writer *table, proto_reader key, const void *message,
                        text *packed) {
  text_clear(packed);
  if (!text_reserve(packed, protobuf_c_message_get_packed_size(message))) return;
  size_t length = protobuf_c_message_pack(message, (uint8_t *)packed->data);
  sorted_table_add(table, key, wire_of(packed->data, length));
}

/* Leaves a finished file, which is not yet committed. */
static TF_Code write_index(atomic_file *file, const char *prefix, const checkpoint_rows *rows,
                           int shard_count, TF_Status *status) {
  TF_Code code;
  Pb__VersionDef version = PB__VERSION_DEF__INIT;
  Pb__BundleHeader header = PB__BUNDLE_HEADER__INIT;
  version.producer = CHECKPOINT_VERSION;
  header.version = &version;
  header.num_shards = shard_count;
  sorted_table_writer table = {0};
  text packed = {0}, path = {0};
  add_message(&table, wire_of("", 0), &header, &packed);
  for (size_t i = 0; i < rows->count && !packed.failed; i++)
    add_message(&table, rows->items[i].key, rows->items[i].entry, &packed);
  text_format(&path, "%s" CHECKPOINT_INDEX_SUFFIX, prefix);
  bool is_whole = sorted_table_finish(&table) && !packed.failed && !path.failed;
  STATUS_TRY(is_whole ? atomic_file_open(file, path.data, status) : status_no_memory(status));
  STATUS_TRY(atomic_file_write(file, table.file.data, table.file.length, status));
  code = atomic_file_finish(file, status);
done:
  sorted_table_writer_destroy(&table);
  text_destroy(&packed);
  text_destroy(&path);
  return code;
}

/* Shards */

/* The paths of the first `count` shards, for an index that says it has `stated`. */
static const char **name_shards(const char *prefix, int count, int stated, arena *memory) {
  const char **paths = arena_zeroed(memory, (size_t)count + 1, sizeof(void *));
  text path = {0};
  for (int i = 0; paths && i < count; i++) {
    text_clear(&path);
    checkpoint_shard_path(&path, wire_of_string(prefix), i, stated);
    memory->failed |= path.failed;
    paths[i] = arena_string(memory, text_string(&path), path.length);
  }
  text_destroy(&path);
  return paths;
}

static void remove_files(const char *const *paths) {
  for (; *paths; paths++) unlink(*paths);
}

/* A failure puts the shards back where they were. */
static TF_Code switch_over(const char *const *from, const char *const *to, atomic_file *index,
                           TF_Status *status) {
  TF_Code code = TF_OK;
  int moved = 0;
  while (to[moved] && (code = atomic_file_rename(from[moved], to[moved], status)) == TF_OK) moved++;
  if (code == TF_OK) code = atomic_file_commit(index, status);
  while (code != TF_OK && moved-- > 0) atomic_file_rename(to[moved], from[moved], NULL);
  return code;
}

/* Where this fails, as on a file system without links, the checkpoint keeps the names it has. */
static void take_usual_names(const char *const *interim, const char *const *usual,
                             atomic_file *index) {
  bool is_linked = true;
  for (int i = 0; is_linked && usual[i]; i++) is_linked = atomic_file_link(interim[i], usual[i]);
  remove_files(is_linked && atomic_file_commit(index, NULL) == TF_OK ? interim : usual);
}

/* The number of shards that the checkpoint at `prefix` states; 0 if there is no readable one. */
static TF_Code count_earlier_shards(const char *prefix, int *out, TF_Status *status) {
  enum { MOST_SHARDS = 99999 };
  checkpoint *earlier;
  TF_Code code = checkpoint_open(prefix, &earlier, NULL);
  *out = code == TF_OK && earlier->shard_count <= MOST_SHARDS ? earlier->shard_count : 0;
  if (*out < 0) *out = 0;
  checkpoint_close(earlier);
  return code == TF_RESOURCE_EXHAUSTED ? status_no_memory(status) : TF_OK;
}

pthread_mutex_t checkpoint_lock = PTHREAD_MUTEX_INITIALIZER;

TF_Code checkpoint_commit_locked(const char *prefix, checkpoint_rows *rows,
                                 const char *const *shards, int count, TF_Status *status) {
  TF_Code code;
  int earlier_count;
  atomic_file index = {0}, usual_index = {0};
  STATUS_RETURN_IF_ERROR(sort_rows(rows, status));
  STATUS_RETURN_IF_ERROR(count_earlier_shards(prefix, &earlier_count, status));
  int stated = count + (count == earlier_count);
  const char **earlier = name_shards(prefix, earlier_count, earlier_count, &rows->memory);
  const char **paths = name_shards(prefix, count, stated, &rows->memory);
  if (!earlier || !paths || rows->memory.failed) return status_no_memory(status);
  /* Whatever needs room on the disk is done before anything is renamed. */
  STATUS_TRY(write_index(&index, prefix, rows, stated, status));
  if (stated != count) STATUS_TRY(write_index(&usual_index, prefix, rows, count, status));
  STATUS_TRY(switch_over(shards, paths, &index, status));
  if (stated != count)
    take_usual_names(paths, earlier, &usual_index);
  else
    remove_files(earlier);
done:
  atomic_file_destroy(&index);
  atomic_file_destroy(&usual_index);
  return code;
}

void checkpoint_make_folder(const char *prefix) {
  const char *slash = strrchr(prefix, '/');
  text folder = {0};
  if (slash) text_add_bytes(&folder, prefix, (size_t)(slash - prefix));
  if (folder.length) mkdir(folder.data, ACCESSPERMS);
  text_destroy(&folder);
}
