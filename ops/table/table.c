#include "ops/table/table.h"

#include "ops/string/strings.h"

static void destroy_table(void *fields) {
  lookup_table *self = fields;
  hash_map_destroy(&self->map);
  hash_map_destroy(&self->reserved);
  pthread_rwlock_destroy(&self->lock);
}

const object_type lookup_table_type = {"table", sizeof(lookup_table), destroy_table, NULL};

lookup_table *table_held_by(const variable *holder) {
  const TF_Tensor *value = &holder->value;
  return value->storage && value->dtype == TF_RESOURCE && value->count == 1
             ? object_in(tensor_data(value), &lookup_table_type)
             : NULL;
}

void table_run(TF_OpKernelContext *context, table_work work, const void *state) {
  variable_access access;
  if (variable_lock(context, 0, &access, &context->status) != TF_OK) return;
  const TF_Tensor *value = &access.variable->value;
  bool exists = value->storage != NULL;
  lookup_table *table = table_held_by(access.variable);
  TF_TString reference = {0}; /* in case another thread destroys it meanwhile */
  if (table) tstring_copy(&reference, tensor_data(value));
  variable_unlock(access);
  if (table)
    work(table, state, context);
  else if (exists)
    status_format(&context->status, TF_INVALID_ARGUMENT, "input 0 is a variable, not a table");
  else
    status_format(&context->status, TF_NOT_FOUND, "the table was never made, or is destroyed");
  TF_StringDealloc(&reference);
}

TF_Code table_check_dtypes(const lookup_table *table, TF_DataType key, TF_DataType value,
                           TF_Status *status) {
  const hash_map *map = &table->map;
  if (key == map->key.dtype && value == map->value.dtype) return TF_OK;
  return status_invalid(status, "the table maps %s to %s, not %s to %s", dtype_name(map->key.dtype),
                        dtype_name(map->value.dtype), dtype_name(key), dtype_name(value));
}

TF_Code table_check_static(const lookup_table *table, TF_Status *status) {
  if (table->kind == TABLE_STATIC) return TF_OK;
  return status_invalid(status,
                        "a mutable table takes no initializer; insert or import its entries");
}

TF_Code table_add_once(hash_map *contents, const void *key, const void *value, TF_Status *status) {
  int64_t entry = hash_map_find(contents, key);
  if (entry == HASH_MAP_ABSENT) return hash_map_put(contents, key, value, status);
  if (hash_parts_equal(contents->value, value, hash_map_value(contents, entry))) return TF_OK;
  text *message = status_begin(status, TF_FAILED_PRECONDITION);
  text_add(message, "two different values are given for the key ");
  if (contents->key.dtype == TF_STRING)
    text_add(message, QUOTED_STRING(string_of(key)));
  else
    text_add_int(message, rule_int_at(&(rule_ints){.dtype = contents->key.dtype, .data = key}, 0));
  return TF_FAILED_PRECONDITION;
}

static bool have_same_entries(const hash_map *a, const hash_map *b) {
  bool same = a->count == b->count;
  for (int64_t entry = 0; same && entry < a->count; entry++) {
    int64_t other = hash_map_find(b, hash_map_key(a, entry));
    same = other != HASH_MAP_ABSENT &&
           hash_parts_equal(a->value, hash_map_value(a, entry), hash_map_value(b, other));
  }
  return same;
}

#define SWAP(a, b)             \
  do {                         \
    __typeof__(a) first = (a); \
    (a) = (b);                 \
    (b) = first;               \
  } while (0)

TF_Code table_set_contents(lookup_table *table, hash_map *contents, TF_Status *status) {
  hash_map *map = &table->map;
  rwlock_write(&table->lock);
  bool is_final = table->kind == TABLE_STATIC && table->is_initialized;
  bool conflicts = is_final && !have_same_entries(map, contents);
  if (!is_final) {
    /* Not the whole map, since other threads read its first fields without the lock. */
    SWAP(map->count, contents->count);
    SWAP(map->capacity, contents->capacity);
    SWAP(map->entries, contents->entries);
    SWAP(map->slots, contents->slots);
    table->is_initialized = true;
  }
  rwlock_unlock(&table->lock);
  if (!conflicts) return TF_OK;
  return status_set(status, TF_FAILED_PRECONDITION,
                    "the table is already initialized, and with other entries");
}
