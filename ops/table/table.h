/* Lookup tables, which map keys to values: a vocabulary's words to their numbers, say.
 *
 * A table is a counted object (core/object.h), and the value of a resource variable. Its handle is
 * that variable's. So a table is shared by name, lasts, and is destroyed just as a variable is: see
 * runtime/resource/variable.h. A kernel takes the variable's lock only to get the table, which has
 * a lock of its own that lookups share. */
#ifndef OPYARD_OPS_TABLE_TABLE_H
#define OPYARD_OPS_TABLE_TABLE_H

#include "core/lock.h"
#include "ops/family.h"
#include "ops/table/hash_map.h"
#include "runtime/resource/variable.h"

typedef enum table_kind {
  TABLE_STATIC,  /* it is filled once */
  TABLE_MUTABLE, /* keys come and go */
  TABLE_DENSE,   /* the same, but exported as TensorFlow's buckets: see dense.h */
} table_kind;

typedef struct lookup_table {
  table_kind kind;
  int key_rank, value_rank; /* 0 or 1 */
  /* A dense table's empty key and deleted key, which it refuses; without values. */
  hash_map reserved;
  float max_load_factor;

  /* It guards what follows. The map's `key` and `value` never change, and need no lock. */
  pthread_rwlock_t lock;
  hash_map map;
  bool is_initialized;  /* false only in a static table */
  int64_t bucket_count; /* that a dense table is exported with */
} lookup_table;

extern const object_type lookup_table_type;

/* NULL if the variable, whose lock the caller holds, has no table for its value. */
lookup_table *table_held_by(const variable *holder);

/* Runs `work` on the table that input 0 stands for, without its lock, or fails the kernel. */
typedef TF_Code (*table_work)(lookup_table *table, const void *state, TF_OpKernelContext *context);
void table_run(TF_OpKernelContext *context, table_work work, const void *state);

/* Defines a kernel's `compute` that does so. */
#define TABLE_COMPUTE_FUNCTION(name, work) \
  static void name(void *state, TF_OpKernelContext *context) { table_run(context, work, state); }

/* The shape function's check of input 0. */
static inline TF_Code table_check_handle(const TF_ShapeInferenceContext *context,
                                         TF_Status *status) {
  return rule_rank(context->inputs[0], 0, "the table's handle", status);
}

TF_Code table_check_dtypes(const lookup_table *table, TF_DataType key, TF_DataType value,
                           TF_Status *status);

/* Adds an entry to what will be a static table's contents. Another value for a key that is there
 * already is TF_FAILED_PRECONDITION. */
TF_Code table_add_once(hash_map *contents, const void *key, const void *value, TF_Status *status);

/* TF_INVALID_ARGUMENT unless the table is static. */
TF_Code table_check_static(const lookup_table *table, TF_Status *status);

/* Gives the table these entries, under its lock, and leaves its old ones in `contents`. A static
 * table that has been initialized with other ones is TF_FAILED_PRECONDITION. */
TF_Code table_set_contents(lookup_table *table, hash_map *contents, TF_Status *status);

/* Where key or value number `index` of a tensor starts. */
static inline char *table_part_at(const TF_Tensor *tensor, hash_part part, int64_t index) {
  return part.size ? (char *)tensor_data(tensor) + (size_t)index * part.size : tensor_data(tensor);
}

#endif
