/* Writing checkpoints and SavedModels for tests. The transcript programs use this too, so it needs
 * neither cmocka nor the library's internals, and libtensorflow vouches for what it writes.
 * A failure ends the program. */
#ifndef OPYARD_TESTS_SUPPORT_MODEL_FILES_H
#define OPYARD_TESTS_SUPPORT_MODEL_FILES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tensorflow/c/tf_datatype.h"

/* Makes an empty folder the current one. It is deleted when the program exits. */
void files_enter_scratch_folder(void);
void files_write(const char *path, const void *bytes, size_t length);
/* Changes a bit of a file, or cuts it off. A negative position counts from its end. */
void files_flip_bit(const char *path, long position);
void files_cut(const char *path, long position);

typedef struct stored_tensor {
  const char *name;
  TF_DataType dtype;
  int rank;
  int64_t dims[3];
  const void *data; /* for TF_STRING, an array of C strings */
  int shard;
  /* Tensors in a row with one name are slices of it. A length of -1 is the whole dimension. */
  bool is_slice;
  int64_t start[3], length[3];
  int64_t claimed_dim; /* unless 0, what the index says that the first dimension is */
} stored_tensor;

typedef struct stored_format {
  int last_shard;
  bool is_big_endian;
  bool is_compressed;
  int min_consumer;
} stored_format;

/* `tensors` ends with one that has no name. */
void files_write_checkpoint(const char *prefix, const stored_tensor *tensors, stored_format format);
/* A sorted table with one block of rows, which are given as they are stored. */
void files_write_table(const char *path, const void *block, size_t length, int compression);

/* Writes a SavedModel in text form, with the tags "serve" and "cpu", the asset words.txt, and a
 * checkpoint in which "w" is `weights`, of `count` floats. `rest` ends its MetaGraphDef.
 *
 * "y" is the placeholder "x" times the variable "w", which "restore" restores. "init" puts the
 * value of "path" in a variable, which "asset/read" reads. */
void files_write_saved_model(const char *folder, const float *weights, int count, const char *rest);

#define MODEL_SAVER "saver_def { filename_tensor_name: 'file:0' restore_op_name: 'restore' } "
#define MODEL_ASSET "asset_file_def { tensor_info { name: 'path:0' } filename: 'words.txt' } "
#define MODEL_INIT(node)                                                                        \
  "signature_def { key: '__saved_model_init_op' value { outputs { key: '__saved_model_init_op'" \
  "  value { name: '" node "' } } } } "
#define MODEL_WHOLE MODEL_SAVER MODEL_ASSET MODEL_INIT("init")

#endif
