/* A checkpoint holds tensors by name, in TensorFlow's "tensor bundle" format.
 *
 * PREFIX.index is a sorted table. Its first row is a header, and each other is the entry of a
 * tensor: its dtype, its shape, its checksum, and where its bytes lie in one of the shards, which
 * are the files PREFIX.data-00000-of-00002 and so on. The entry of a partitioned variable has no
 * bytes, but lists slices, each of which has an entry of its own.
 *
 *   checkpoint_open(prefix, &file, status);
 *   checkpoint_find_row(file, name, &row, status);
 *   checkpoint_decode(file, row, &memory, &entry, status);
 *   checkpoint_read(file, &entry, NULL, &tensor, status);
 *   checkpoint_close(file); // the tensor stays valid
 *
 * No file is mapped, so one that changes gives an error at worst, and no tensor that has been read
 * depends on it. Any thread may read an open checkpoint. Every error names the file that is at
 * fault. */
#ifndef OPYARD_MODEL_CHECKPOINT_CHECKPOINT_H
#define OPYARD_MODEL_CHECKPOINT_CHECKPOINT_H

#include <pthread.h>

#include "core/table.h"
#include "core/tensor.h"
#include "model/checkpoint/sorted_table.h"
#include "proto/checkpoint.pb-c.h"

typedef struct checkpoint {
  text index_path;
  text index_file;
  sorted_table index;
  int shard_count;
  bool is_big_endian;
  /* NULL, or the large tensors that have been read, by checksum: see checkpoint_share_equals. */
  struct checkpoint_twins *twins;
  pthread_mutex_t lock;            /* for what follows */
  struct checkpoint_shard *shards; /* those that have been needed, by number */
  _Atomic size_t shard_bytes;      /* their sizes together */
} checkpoint;

/* Reads the index, and no shard. Errors: TF_NOT_FOUND; TF_DATA_LOSS; TF_INVALID_ARGUMENT for a
 * newer version of the format, and TF_UNIMPLEMENTED for the format before TensorFlow 0.12. */
TF_Code checkpoint_open(const char *prefix, checkpoint **out, TF_Status *status);
void checkpoint_close(checkpoint *self);

/* Whether a row of the index is a tensor's, and neither the header nor a slice's. */
static inline bool checkpoint_names_tensor(const sorted_row *row) { return *row->key.at != '\0'; }

typedef struct checkpoint_entry {
  proto_reader name; /* for a slice, that of its whole tensor */
  tensor_layout layout;
  const Pb__BundleEntry *message;
} checkpoint_entry;

/* Errors: TF_NOT_FOUND. */
TF_Code checkpoint_find_row(const checkpoint *self, proto_reader name, const sorted_row **out,
                            TF_Status *status);
/* The entry lives in `memory`. Errors: TF_DATA_LOSS. */
TF_Code checkpoint_decode(const checkpoint *self, const sorted_row *row, arena *memory,
                          checkpoint_entry *out, TF_Status *status);

/* A box within a tensor. Both arrays have an item for each of the tensor's dimensions. */
typedef struct checkpoint_region {
  const int64_t *start;
  const int64_t *size;
} checkpoint_region;

/* From now on, large tensors that have the same bytes may get the same storage. Keras 3 saves each
 * weight twice. Only one thread at a time may then read the entries of one lane. */
TF_Code checkpoint_share_equals(checkpoint *self, TF_Status *status);

enum { CHECKPOINT_LANES = 32 };

/* Entries with the same bytes are in the same lane. One that has slices is in none, and gives -1.
 */
static inline int checkpoint_lane(const checkpoint_entry *entry) {
  return entry->message->n_slices ? -1 : (int)(entry->message->crc32c % CHECKPOINT_LANES);
}

/* Initializes an unset tensor with an entry's value or, unless `region` is NULL, that part of it.
 * Errors: TF_NOT_FOUND for a missing shard, and TF_OUT_OF_RANGE for one that is cut off;
 * TF_DATA_LOSS; TF_INVALID_ARGUMENT if slices are missing; TF_UNIMPLEMENTED for variants. */
TF_Code checkpoint_read(checkpoint *self, const checkpoint_entry *entry,
                        const checkpoint_region *region, TF_Tensor *out, TF_Status *status);

/* Checks that each entry's bytes are within a shard that exists, without reading them. */
TF_Code checkpoint_check_shards(checkpoint *self, TF_Status *status);

/* For this folder. */

#define CHECKPOINT_INDEX_SUFFIX ".index"

enum { CHECKPOINT_VERSION = 1 };

/* Opens a regular file for reading. */
TF_Code checkpoint_open_file(const char *path, int *out_file, size_t *out_size, TF_Status *status);
TF_Code checkpoint_check_version(const Pb__VersionDef *version, TF_Status *status);
/* In a checkpoint, a message that cannot be decoded is damage. */
TF_Code checkpoint_as_data_loss(TF_Code code, TF_Status *status);

/* These append a shard's path, and the key of the row that has a slice's bytes. */
void checkpoint_shard_path(text *out, proto_reader prefix, int number, int shard_count);
void checkpoint_slice_key(text *key, proto_reader name, const Pb__TensorSlice *slice);

typedef struct checkpoint_shard {
  int number;
  unsigned order; /* how many others were needed before it */
  text path;
  int descriptor; /* negative if too many are open, and then each read opens the file */
  size_t size;
  UT_hash_handle hh;
} checkpoint_shard;

/* Finds the shard of an entry that has no slices, and checks the entry's size and place. */
TF_Code checkpoint_locate(checkpoint *self, const checkpoint_entry *entry,
                          const checkpoint_shard **out, TF_Status *status);

/* Errors: TF_OUT_OF_RANGE if the file has shrunk; those of a failed read. */
TF_Code checkpoint_read_shard(const checkpoint_shard *shard, size_t offset, void *out, size_t size,
                              TF_Status *status);

void checkpoint_forget_twins(checkpoint *self);

/* checkpoint_read for the whole of an entry that has no slices. */
TF_Code checkpoint_read_bytes(checkpoint *self, const checkpoint_entry *entry, TF_Tensor *out,
                              TF_Status *status);

/* Puts "cannot read tensor NAME from PATH: " before a failure's message, and returns `code`. */
TF_Code checkpoint_blame(const text *path, proto_reader name, TF_Code code, TF_Status *status);

#define checkpoint_refuse(path, name, status, code, ...) \
  (status_format(status, code, __VA_ARGS__), checkpoint_blame(path, name, code, status), code)

#endif
