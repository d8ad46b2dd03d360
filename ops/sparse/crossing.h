/* A feature cross. Each column has some values for each row, and a row of the result has every way
 * to take one value from each column. Those are joined into a string, or hashed to an int64. */
#ifndef OPYARD_OPS_SPARSE_CROSSING_H
#define OPYARD_OPS_SPARSE_CROSSING_H

#include "ops/sparse/sparse.h"

typedef struct cross_column {
  const TF_Tensor *values; /* strings or int64 */
  const TF_Tensor *splits,
      *indices; /* a ragged column has the first, and a sparse one the second */
  /* While it runs: the values of the current row, and the one that is taken. */
  int64_t begin, end, at;
  uint64_t *hashes;
} cross_column;

typedef struct crossing {
  cross_column *columns; /* their shapes have been checked, but not their splits or indices */
  int count;
  int64_t rows;
  bool is_ragged; /* the outputs are values and splits, and not a sparse tensor */

  const char *separator;
  size_t separator_size;

  int64_t buckets; /* 0 or less for no limit */
  uint64_t hash_key;
  const uint64_t *salt; /* two words, for SparseCrossHashed alone */
  bool is_strong;
} crossing;

/* Sets the op's outputs. */
void crossing_run(TF_OpKernelContext *context, crossing *self);

#endif
