/* The form in which a dense table is exported, and so lies in a checkpoint.
 *
 * TensorFlow's dense table is two matrices, of keys and of values, with a row for each bucket of
 * its hash table. Buckets that are not in use have one of two reserved keys. It saves and restores
 * those matrices as they are. Here such a table is a hash_map like any other, and the matrices are
 * made when it is exported, with every key where TensorFlow will look for it. */
#ifndef OPYARD_OPS_TABLE_DENSE_H
#define OPYARD_OPS_TABLE_DENSE_H

#include "ops/table/table.h"

enum { DENSE_EMPTY_KEY, DENSE_DELETED_KEY }; /* the entries of a table's `reserved` */
enum { DENSE_LEAST_BUCKETS = 4 };

/* The power of two, from `bucket_count` up, that holds so many entries. */
int64_t dense_buckets_for(const lookup_table *table, int64_t bucket_count, int64_t entry_count);

/* Sets outputs 0 and 1. The caller holds the table's lock. */
TF_Code dense_export(const lookup_table *table, TF_OpKernelContext *context);

/* Replaces the table's entries with those of two such matrices. */
TF_Code dense_import(lookup_table *table, const TF_Tensor *keys, const TF_Tensor *values,
                     TF_Status *status);

#endif
