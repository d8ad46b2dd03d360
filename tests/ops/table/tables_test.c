/* What tests/compare/tables.c cannot show: the hash map under many changes, threads, failing
 * allocations, and where opyard differs from TensorFlow on purpose. */
#include <stdio.h>

#include "ops/table/table.h"
#include "tests/support/heap.h"
#include "tests/support/model_files.h"

static TFE_Context *ctx;

/* Every third is too long to lie in its element. */
static void spell_key(TF_TString *out, int64_t number) {
  char spelling[64];
  int length = snprintf(spelling, sizeof spelling, "%0*d", number % 3 ? 1 : 40, (int)number);
  TF_StringCopy(out, spelling, (size_t)length);
}

typedef struct churn_row {
  const char *name;
  TF_DataType key_dtype;
  int key_count;
} churn_row;

static const churn_row churns[] = {{"few strings", TF_STRING, 12},
                                   {"strings", TF_STRING, 1000},
                                   {"int32", TF_INT32, 1000},
                                   {"more int64 than a cache holds", TF_INT64, 60000}};

static void a_map_agrees_with_an_array(void **state) {
  const churn_row *row = *state;
  hash_map map = {.key = hash_part_of(row->key_dtype, 1), .value = hash_part_of(TF_INT64, 1)};
  size_t count = (size_t)row->key_count;
  char *keys = test_calloc(count, map.key.size);
  int64_t *wanted = test_calloc(count, sizeof *wanted), *found = test_calloc(count, sizeof *found);
  for (size_t i = 0; i < count; i++) {
    if (row->key_dtype == TF_STRING)
      spell_key((TF_TString *)(void *)keys + i, (int64_t)i);
    else
      memcpy(keys + i * map.key.size, &(int64_t){(int64_t)i << 12}, map.key.size);
  }
  uint64_t seed = 1;
  int64_t present = 0;
  for (int64_t step = 1; step <= 200000; step++) {
    size_t i = test_random(&seed, count);
    present -= wanted[i] != 0;
    wanted[i] = test_random(&seed, 3) ? step : 0;
    present += wanted[i] != 0;
    if (wanted[i])
      assert_int_equal(hash_map_put(&map, keys + i * map.key.size, &step, NULL), TF_OK);
    else
      hash_map_remove(&map, keys + i * map.key.size);
    assert_int_equal(map.count, present);
    if (step % row->key_count != 0) continue;
    hash_lookup all = {keys, (const char *)&(int64_t){0}, 0, (char *)found};
    assert_true(hash_map_look_up(&map, all, row->key_count));
    assert_memory_equal(found, wanted, count * sizeof *found);
  }
  hash_map_destroy(&map);
  for (size_t i = 0; row->key_dtype == TF_STRING && i < count; i++)
    TF_StringDealloc((TF_TString *)(void *)keys + i);
  test_free(keys);
  test_free(wanted);
  test_free(found);
}

static TFE_Op *with_types(TFE_Op *op, TF_DataType key, TF_DataType value) {
  TFE_OpSetAttrType(op, "key_dtype", key);
  TFE_OpSetAttrType(op, "value_dtype", value);
  return op;
}

static TFE_TensorHandle *new_table(const char *op, TF_DataType key, TF_DataType value) {
  return test_run(with_types(test_op(ctx, op), key, value));
}

static void delete_handles(TFE_TensorHandle **handles) {
  for (; *handles; handles++) TFE_DeleteTensorHandle(*handles);
}

#define DELETE_HANDLES(...) delete_handles((TFE_TensorHandle *[]){__VA_ARGS__, NULL})
#define IDS(...) \
  test_handle(TF_INT64, DIMS(COUNT_OF(((int64_t[]){__VA_ARGS__}))), (int64_t[]){__VA_ARGS__})

/* An op on a table and two handles, which it deletes. */
static TFE_Op *table_op(const char *name, TFE_TensorHandle *table, TFE_TensorHandle *keys,
                        TFE_TensorHandle *values) {
  TFE_Op *op = test_op(ctx, name, table, keys, values);
  DELETE_HANDLES(keys, values);
  return op;
}

static TFE_Op *export_op(TFE_TensorHandle *table, TF_DataType key, TF_DataType value) {
  TFE_Op *op = test_op(ctx, "LookupTableExportV2", table);
  TFE_OpSetAttrType(op, "Tkeys", key);
  TFE_OpSetAttrType(op, "Tvalues", value);
  return op;
}

static void a_static_table_is_never_silently_wrong(void **state UNUSED) {
  TFE_TensorHandle *table = new_table("AnonymousHashTable", TF_INT64, TF_INT64);
  test_try(table_op("InitializeTableV2", table, IDS(9, 7, 7), IDS(1, 2, 3)));
  assert_status(test_status, TF_FAILED_PRECONDITION, "values are given for the key 7");
  test_run(table_op("InitializeTableV2", table, IDS(1, 2), IDS(10, 20)));
  test_try(table_op("InitializeTableV2", table, IDS(1, 2), IDS(10, 21)));
  assert_status(test_status, TF_FAILED_PRECONDITION, "with other entries");
  TFE_TensorHandle *found =
      test_run(table_op("LookupTableFindV2", table, IDS(9, 2, 3), IDS(-1, -2, -3)));
  assert_handle(found, TF_INT64, DIMS(3), ((int64_t[]){-1, 20, -3}));
  test_try(export_op(table, TF_STRING, TF_INT64));
  assert_status(test_status, TF_INVALID_ARGUMENT, "maps int64 to int64, not string to int64");
  DELETE_HANDLES(table, found);
}

static TFE_Op *from_file_op(const void *contents) {
  files_write("words.txt", contents, strlen(contents));
  TFE_TensorHandle *table = new_table("AnonymousHashTable", TF_STRING, TF_INT64);
  TFE_TensorHandle *name = test_handle(TF_STRING, SCALAR, (const char *[]){"words.txt"});
  TFE_Op *op = test_op(ctx, "InitializeTableFromTextFileV2", table, name);
  TFE_OpSetAttrInt(op, "key_index", -2);
  TFE_OpSetAttrInt(op, "value_index", -1);
  DELETE_HANDLES(table, name);
  return op;
}

static void files_of_other_editors_are_not_misread(void **state UNUSED) {
  test_try(from_file_op("\xef\xbb\xbfword\nother\nword\n"));
  assert_status(test_status, TF_FAILED_PRECONDITION, "'words.txt': line 3:", "the key 'word'");
  test_try(from_file_op("\xff\xfew"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "UTF-16");
  test_try(from_file_op("one\rtwo\r"));
  assert_status(test_status, TF_INVALID_ARGUMENT, "CR alone");
}

static TFE_Op *dense_op(const void *bucket_count) {
  TFE_TensorHandle *empty = test_handle(TF_STRING, SCALAR, (const char *[]){""});
  TFE_TensorHandle *deleted = test_handle(TF_STRING, SCALAR, (const char *[]){"$"});
  TFE_Op *op = test_op(ctx, "AnonymousMutableDenseHashTable", empty, deleted);
  TFE_OpSetAttrType(op, "value_dtype", TF_STRING);
  TFE_OpSetAttrInt(op, "initial_num_buckets", *(const int64_t *)bucket_count);
  DELETE_HANDLES(empty, deleted);
  return op;
}

static void absurd_buckets_take_no_memory(void **state UNUSED) {
  test_heap_take_largest();
  TFE_TensorHandle *table = test_run(dense_op(&(int64_t){INT64_C(1) << 62}));
  test_try(export_op(table, TF_STRING, TF_STRING));
  assert_status(test_status, TF_RESOURCE_EXHAUSTED, "too large");
  assert_in_range(test_heap_take_largest(), 0, 1 << 22);
  TFE_DeleteTensorHandle(table);
}

static TFE_Op *op_on_dense_table(const void *name) {
  TFE_TensorHandle *table = test_run(dense_op(&(int64_t){4}));
  const char *words[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
  TFE_TensorHandle *vector = test_handle(TF_STRING, DIMS(9), words);
  TFE_TensorHandle *matrix = test_handle(TF_STRING, DIMS(9, 1), words);
  TFE_Op *op = strstr(name, "Export")   ? export_op(table, TF_STRING, TF_STRING)
               : strstr(name, "Import") ? test_op(ctx, name, table, matrix, matrix)
                                        : test_op(ctx, name, table, vector, vector);
  DELETE_HANDLES(table, vector, matrix);
  return op;
}

static TFE_Op *own_table_op(const void *name) {
  return with_types(test_op(ctx, name), TF_INT64, TF_INT64);
}

static void tables_survive_failing_allocations(void **state UNUSED) {
  assert_true(test_fail_each_allocation_of_op(own_table_op, "HashTableV2") > 0);
  assert_true(test_fail_each_allocation_of_op(dense_op, &(int64_t){4}) > 0);
  assert_true(test_fail_each_allocation_of_op(from_file_op, "a\nb\nc\nd\ne\nf\ng\nh\ni\n") > 0);
  static const char *const names[] = {"LookupTableInsertV2", "LookupTableImportV2",
                                      "LookupTableExportV2", "LookupTableFindV2"};
  for (size_t i = 0; i < COUNT_OF(names); i++)
    assert_true(test_fail_each_allocation_of_op(op_on_dense_table, names[i]) > 0);
}

enum { SHARED_KEYS = 500 };

typedef struct reader {
  pthread_t thread;
  TFE_TensorHandle *inputs[3];
  atomic_bool *is_done;
  int wrong;
} reader;

/* Each change gives all keys one value, so a lookup must find no two that differ. */
static void *read_until_done(void *arg) {
  reader *self = arg;
  TF_Status *status = TF_NewStatus();
  TFE_Op *op = TFE_NewOp(ctx, "LookupTableFindV2", status);
  do {
    TFE_TensorHandle *result = NULL;
    for (size_t i = 0; i < COUNT_OF(self->inputs); i++) TFE_OpAddInput(op, self->inputs[i], status);
    TFE_Execute(op, &result, &(int){1}, status);
    TF_Tensor *values = TFE_TensorHandleResolve(result, status);
    const int64_t *found = values ? tensor_data(values) : NULL;
    self->wrong += !found || memcmp(found, found + 1, (SHARED_KEYS - 1) * sizeof *found) != 0;
    TF_DeleteTensor(values);
    TFE_DeleteTensorHandle(result);
  } while (!*self->is_done);
  TFE_DeleteOp(op);
  TF_DeleteStatus(status);
  return NULL;
}

static void lookups_see_whole_changes(void **state UNUSED) {
  int64_t numbers[SHARED_KEYS];
  for (int i = 0; i < SHARED_KEYS; i++) numbers[i] = i;
  TFE_TensorHandle *table = new_table("AnonymousMutableHashTable", TF_INT64, TF_INT64);
  TFE_TensorHandle *keys = test_handle(TF_INT64, DIMS(SHARED_KEYS), numbers);
  TFE_TensorHandle *zero = test_handle(TF_INT64, SCALAR, NULL);
  atomic_bool is_done = false;
  reader readers[3];
  for (reader *each = readers; each < readers + COUNT_OF(readers); each++) {
    *each = (reader){.inputs = {table, keys, zero}, .is_done = &is_done};
    assert_int_equal(pthread_create(&each->thread, NULL, read_until_done, each), 0);
  }
  for (int round = 1; round <= 150; round++) {
    for (int i = 0; i < SHARED_KEYS; i++) numbers[i] = round;
    TFE_TensorHandle *values = test_handle(TF_INT64, DIMS(SHARED_KEYS), numbers);
    test_run(round % 3 == 0
                 ? test_op(ctx, "LookupTableRemoveV2", table, keys)
                 : test_op(ctx, round % 2 ? "LookupTableInsertV2" : "LookupTableImportV2", table,
                           keys, values));
    TFE_DeleteTensorHandle(values);
  }
  is_done = true;
  for (reader *each = readers; each < readers + COUNT_OF(readers); each++) {
    assert_int_equal(pthread_join(each->thread, NULL), 0);
    assert_int_equal(each->wrong, 0);
  }
  DELETE_HANDLES(table, keys, zero);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_static_table_is_never_silently_wrong),
                                     cmocka_unit_test(files_of_other_editors_are_not_misread),
                                     cmocka_unit_test(absurd_buckets_take_no_memory),
                                     cmocka_unit_test(tables_survive_failing_allocations),
                                     cmocka_unit_test(lookups_see_whole_changes)};
  test_heap_install();
  files_enter_scratch_folder();
  ctx = test_context(1);
  int failures =
      test_run_rows(churns, a_map_agrees_with_an_array) + cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
