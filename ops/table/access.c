/* The ops that read and change a table's entries. */
#include "ops/host.h"
#include "ops/table/dense.h"

/* The shape of the values for a tensor of keys: its own, with a value's in the place of a key's. */
static TF_Code shape_of_values(const lookup_table *table, const TF_Tensor *keys, shape_buffer *out,
                               TF_Status *status) {
  shape_buffer_set(out, tensor_shape(keys));
  if (table->key_rank == 1 && (keys->rank < 2 || out->dims[--out->rank] != table->map.key.count))
    return status_invalid(status, "the keys have shape %s, but must be rows of %lld",
                          SHAPE_STRING(tensor_shape(keys)), (long long)table->map.key.count);
  if (table->value_rank == 0) return TF_OK;
  return shape_buffer_insert(out, out->rank, table->map.value.count, status);
}

static int64_t count_keys(const lookup_table *table, const TF_Tensor *keys) {
  return keys->count / table->map.key.count;
}

static TF_Code refuse_reserved(const lookup_table *table, const TF_Tensor *keys,
                               TF_Status *status) {
  const hash_map *reserved = &table->reserved;
  for (int64_t entry = 0; entry < reserved->count; entry++)
    for (int64_t i = 0, count = count_keys(table, keys); i < count; i++)
      if (hash_parts_equal(reserved->key, table_part_at(keys, reserved->key, i),
                           hash_map_key(reserved, entry)))
        return status_invalid(status, "key %lld is the table's %s, which cannot be used",
                              (long long)i, entry == DENSE_EMPTY_KEY ? "empty_key" : "deleted_key");
  return TF_OK;
}

/* Checks inputs 1 and 2 as keys and their values. */
static TF_Code check_entries(const lookup_table *table, TF_OpKernelContext *context) {
  const TF_Tensor *keys = context->inputs[1], *values = context->inputs[2];
  TF_Status *status = &context->status;
  shape_buffer wanted;
  STATUS_RETURN_IF_ERROR(table_check_dtypes(table, keys->dtype, values->dtype, status));
  STATUS_RETURN_IF_ERROR(shape_of_values(table, keys, &wanted, status));
  if (shape_equal(tensor_shape(values), shape_of(&wanted))) return TF_OK;
  return status_invalid(status, "the values have shape %s, but these keys need %s",
                        SHAPE_STRING(tensor_shape(values)), SHAPE_STRING(shape_of(&wanted)));
}

static TF_Code check_mutable(const lookup_table *table, TF_Status *status) {
  if (table->kind != TABLE_STATIC) return TF_OK;
  return status_set(status, TF_UNIMPLEMENTED, "a static table cannot change; use a mutable one");
}

static void infer_from_handle(TF_ShapeInferenceContext *context, TF_Status *status) {
  table_check_handle(context, status);
}

/* Lookups */

/* A scalar default shows that values are scalars. Only a matrix can hold keys that are vectors. */
static void infer_find(TF_ShapeInferenceContext *context, TF_Status *status) {
  shape keys = context->inputs[1];
  if (table_check_handle(context, status) == TF_OK && context->inputs[2].rank == 0 &&
      keys.rank <= 1)
    rule_set_outputs(context, keys, status);
}

typedef struct lookups {
  const hash_map *map;
  hash_lookup all;
  atomic_bool ran_out;
} lookups;

static void look_up_range(void *job, int64_t begin, int64_t end) {
  lookups *self = job;
  hash_lookup part = self->all;
  part.keys += (size_t)begin * self->map->key.size;
  part.defaults += (size_t)begin * part.default_stride;
  part.values += (size_t)begin * self->map->value.size;
  if (!hash_map_look_up(self->map, part, end - begin)) self->ran_out = true;
}

static TF_Code find(lookup_table *table, const void *state UNUSED, TF_OpKernelContext *context) {
  enum { WORK_PER_KEY = 300 };
  const TF_Tensor *keys = context->inputs[1], *defaults = context->inputs[2];
  const hash_map *map = &table->map;
  TF_Status *status = &context->status;
  shape_buffer result;
  STATUS_RETURN_IF_ERROR(table_check_dtypes(table, keys->dtype, defaults->dtype, status));
  STATUS_RETURN_IF_ERROR(shape_of_values(table, keys, &result, status));
  shape one_value = {table->value_rank, &map->value.count};
  bool has_one_default = shape_equal(tensor_shape(defaults), one_value);
  if (!has_one_default && !shape_equal(tensor_shape(defaults), shape_of(&result)))
    return status_invalid(status, "default_value has shape %s, but must have %s or %s",
                          SHAPE_STRING(tensor_shape(defaults)), SHAPE_STRING(one_value),
                          SHAPE_STRING(shape_of(&result)));
  STATUS_RETURN_IF_ERROR(refuse_reserved(table, keys, status));
  TF_Tensor *values = kernel_allocate_output(context, 0, shape_of(&result));
  if (!values) return status->code;
  lookups job = {map,
                 {tensor_data(keys), tensor_data(defaults), has_one_default ? 0 : map->value.size,
                  tensor_data(values)},
                 false};
  rwlock_read(&table->lock);
  bool is_initialized = table->is_initialized;
  if (is_initialized && values->count > 0)
    kernel_parallel_for(context, count_keys(table, keys),
                        WORK_PER_KEY + 2 * (int64_t)map->value.size, look_up_range, &job);
  rwlock_unlock(&table->lock);
  if (!is_initialized) /* callers match on the first three words */
    return status_set(status, TF_FAILED_PRECONDITION,
                      "Table not initialized: run its initializer, or the model's init op, first");
  return job.ran_out ? status_no_memory(status) : TF_OK;
}

static void infer_size(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (table_check_handle(context, status) == TF_OK) rule_infer_scalar(context, status);
}

static TF_Code measure(lookup_table *table, const void *state UNUSED, TF_OpKernelContext *context) {
  rwlock_read(&table->lock);
  int64_t count = table->map.count;
  rwlock_unlock(&table->lock);
  TF_Tensor *size = kernel_allocate_output(context, 0, (shape){0});
  if (size) *(int64_t *)tensor_data(size) = count;
  return context->status.code;
}

/* Changes */

typedef TF_Code (*entry_adder)(hash_map *map, const void *key, const void *value,
                               TF_Status *status);

static TF_Code add_entries(hash_map *map, entry_adder add, TF_OpKernelContext *context) {
  const TF_Tensor *keys = context->inputs[1], *values = context->inputs[2];
  for (int64_t i = 0, count = keys->count / map->key.count; i < count; i++)
    STATUS_RETURN_IF_ERROR(add(map, table_part_at(keys, map->key, i),
                               table_part_at(values, map->value, i), &context->status));
  return TF_OK;
}

static TF_Code insert(lookup_table *table, const void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *keys = context->inputs[1];
  STATUS_RETURN_IF_ERROR(check_entries(table, context));
  STATUS_RETURN_IF_ERROR(check_mutable(table, &context->status));
  STATUS_RETURN_IF_ERROR(refuse_reserved(table, keys, &context->status));
  rwlock_write(&table->lock);
  if (table->kind == TABLE_DENSE)
    table->bucket_count =
        dense_buckets_for(table, table->bucket_count, table->map.count + count_keys(table, keys));
  TF_Code code = add_entries(&table->map, hash_map_put, context);
  rwlock_unlock(&table->lock);
  return code;
}

static TF_Code remove_keys(lookup_table *table, const void *state UNUSED,
                           TF_OpKernelContext *context) {
  const TF_Tensor *keys = context->inputs[1];
  TF_Status *status = &context->status;
  shape_buffer unused;
  STATUS_RETURN_IF_ERROR(table_check_dtypes(table, keys->dtype, table->map.value.dtype, status));
  STATUS_RETURN_IF_ERROR(shape_of_values(table, keys, &unused, status));
  STATUS_RETURN_IF_ERROR(check_mutable(table, status));
  STATUS_RETURN_IF_ERROR(refuse_reserved(table, keys, status));
  rwlock_write(&table->lock);
  for (int64_t i = 0, count = count_keys(table, keys); i < count; i++)
    hash_map_remove(&table->map, table_part_at(keys, table->map.key, i));
  rwlock_unlock(&table->lock);
  return TF_OK;
}

/* A failure leaves the table as it was. */
static TF_Code import(lookup_table *table, const void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *keys = context->inputs[1], *values = context->inputs[2];
  TF_Status *status = &context->status;
  if (table->kind == TABLE_DENSE) {
    STATUS_RETURN_IF_ERROR(table_check_dtypes(table, keys->dtype, values->dtype, status));
    return dense_import(table, keys, values, status);
  }
  STATUS_RETURN_IF_ERROR(check_entries(table, context));
  bool is_static = table->kind == TABLE_STATIC;
  if (is_static && keys->count == 0)
    return status_invalid(status, "there are no keys, but a static table needs at least one");
  hash_map contents = hash_map_like(&table->map);
  TF_Code code;
  STATUS_TRY(hash_map_reserve(&contents, keys->count, status));
  STATUS_TRY(add_entries(&contents, is_static ? table_add_once : hash_map_put, context));
  STATUS_TRY(table_set_contents(table, &contents, status));
done:
  hash_map_destroy(&contents);
  return code;
}

static TF_Code check_vectors(const rule_inputs *inputs, TF_Status *status) {
  shape_buffer both;
  shape_buffer_set(&both, rule_shape(inputs, 1));
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(&both, rule_shape(inputs, 2), "the keys and values", status));
  return rule_rank(shape_of(&both), 1, "the keys", status);
}

static void infer_initialize(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  if (table_check_handle(context, status) == TF_OK) check_vectors(&inputs, status);
}

static TF_Code initialize(lookup_table *table, const void *state, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  STATUS_RETURN_IF_ERROR(table_check_static(table, &context->status));
  STATUS_RETURN_IF_ERROR(check_vectors(&inputs, &context->status));
  return import(table, state, context);
}

/* Export */

static TF_Code export_entries(const lookup_table *table, TF_OpKernelContext *context) {
  const hash_map *map = &table->map;
  TF_Status *status = &context->status;
  if (!table->is_initialized)
    return status_set(status, TF_ABORTED, "the table cannot be exported before it is initialized");
  int64_t dims[] = {map->count, map->value.count};
  TF_Tensor *keys = kernel_allocate_output(context, 0, (shape){1, dims});
  TF_Tensor *values =
      keys ? kernel_allocate_output(context, 1, (shape){1 + table->value_rank, dims}) : NULL;
  for (int64_t i = 0; values && i < map->count; i++) {
    STATUS_RETURN_IF_ERROR(
        hash_part_copy(map->key, table_part_at(keys, map->key, i), hash_map_key(map, i), status));
    STATUS_RETURN_IF_ERROR(hash_part_copy(map->value, table_part_at(values, map->value, i),
                                          hash_map_value(map, i), status));
  }
  return status->code;
}

static TF_Code export(lookup_table *table, const void *state UNUSED, TF_OpKernelContext *context) {
  const plan_arg *outputs = context->plan->outputs;
  STATUS_RETURN_IF_ERROR(
      table_check_dtypes(table, outputs[0].dtype, outputs[1].dtype, &context->status));
  rwlock_read(&table->lock);
  TF_Code code = (table->kind == TABLE_DENSE ? dense_export : export_entries)(table, context);
  rwlock_unlock(&table->lock);
  return code;
}

TABLE_COMPUTE_FUNCTION(compute_find, find)
TABLE_COMPUTE_FUNCTION(compute_size, measure)
TABLE_COMPUTE_FUNCTION(compute_export, export)
TABLE_COMPUTE_FUNCTION(compute_insert, insert)
TABLE_COMPUTE_FUNCTION(compute_remove, remove_keys)
TABLE_COMPUTE_FUNCTION(compute_import, import)
TABLE_COMPUTE_FUNCTION(compute_initialize, initialize)

#define TABLE_KERNEL(function) \
  KERNEL(.devices = ON_CPU, .code = {.compute = (function), .is_disposable = true})

static const builtin_op ops[] = {
    OP_WITH_TRAITS("LookupTableFindV2", OP_CHANGES_NO_STATE, infer_find,
                   TABLE_KERNEL(compute_find)),
    OP_WITH_TRAITS("LookupTableSizeV2", OP_CHANGES_NO_STATE, infer_size,
                   TABLE_KERNEL(compute_size)),
    OP_WITH_TRAITS("LookupTableExportV2", OP_CHANGES_NO_STATE, infer_from_handle,
                   TABLE_KERNEL(compute_export)),
    OP("LookupTableInsertV2", infer_from_handle, TABLE_KERNEL(compute_insert)),
    OP("LookupTableRemoveV2", infer_from_handle, TABLE_KERNEL(compute_remove)),
    OP("LookupTableImportV2", infer_from_handle, TABLE_KERNEL(compute_import)),
    OP("InitializeTableV2", infer_initialize, TABLE_KERNEL(compute_initialize)),
};

OP_TABLE(table_access_ops, ops);
