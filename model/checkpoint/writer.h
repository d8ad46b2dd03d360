/* Writing a checkpoint, in the format that checkpoint.h describes.
 *
 *   checkpoint_writer writer;
 *   checkpoint_writer_open(&writer, prefix, status);
 *   checkpoint_writer_add(&writer, name, tensor, NULL, status);
 *   checkpoint_writer_commit(&writer, status);
 *   checkpoint_writer_destroy(&writer);
 *
 * Whenever a failure or a crash comes, the prefix names either the earlier checkpoint or the new
 * one, and that one is whole. */
#ifndef OPYARD_MODEL_CHECKPOINT_WRITER_H
#define OPYARD_MODEL_CHECKPOINT_WRITER_H

#include "core/lock.h"
#include "model/atomic_file.h"
#include "model/checkpoint/checkpoint.h"

/* The rows of an index that is yet to be written, in any order. A zeroed one is empty. */
typedef struct checkpoint_rows {
  struct checkpoint_row {
    proto_reader key;
    Pb__BundleEntry *entry;
  } * items;
  size_t count, capacity;
  arena memory; /* of the keys and entries */
} checkpoint_rows;

typedef struct checkpoint_writer {
  const char *prefix;
  checkpoint_rows rows;
  atomic_file shard;
  int64_t shard_size;
} checkpoint_writer;

/* Makes the prefix's folder if only that is missing. Destroy `self` whatever the outcome. */
TF_Code checkpoint_writer_open(checkpoint_writer *self, const char *prefix, TF_Status *status);

/* Where a slice lies in the tensor that it is a part of. */
typedef struct checkpoint_part {
  shape whole;
  const int64_t *start;
  const int64_t *size; /* -1 stands for a whole dimension */
} checkpoint_part;

/* The tensor has numbers or strings, in host memory. `part` is NULL if it is no slice. */
TF_Code checkpoint_writer_add(checkpoint_writer *self, proto_reader name, const TF_Tensor *tensor,
                              const checkpoint_part *part, TF_Status *status);
TF_Code checkpoint_writer_commit(checkpoint_writer *self, TF_Status *status);
void checkpoint_writer_destroy(checkpoint_writer *self);

/* Makes one checkpoint of several, whose shards it takes over and whose indexes it removes. */
TF_Code checkpoint_merge(const char *const *sources, size_t count, const char *prefix,
                         TF_Status *status);

/* For this folder. */

/* Copies the key. `entry` lives in the rows' memory, and is NULL if that ran out. */
TF_Code checkpoint_rows_add(checkpoint_rows *self, proto_reader key, Pb__BundleEntry *entry,
                            TF_Status *status);
void checkpoint_rows_destroy(checkpoint_rows *self);

/* Held from reading an index until the files that it names have been moved. Two threads that saved
 * to one prefix could otherwise leave one's index with the other's data. */
extern pthread_mutex_t checkpoint_lock;

/* Puts a checkpoint at `prefix`. Its shards are the files `shards`, which are renamed. Rows that
 * list slices of one tensor become one row, and any other two with one key are refused. */
TF_Code checkpoint_commit_locked(const char *prefix, checkpoint_rows *rows,
                                 const char *const *shards, int count, TF_Status *status);

/* Makes the folder that `prefix` is in, if it can. A failure shows when a file is written there. */
void checkpoint_make_folder(const char *prefix);

#endif
