#include "core/intern.h"

#include "core/lock.h"
#include "core/pool.h"
#include "core/table.h"

enum {
  FIRST_SLOTS = 256,
  /* Roughly what is needed beside a string's own bytes. */
  BYTES_PER_RECORD = 64,
  BYTES_PER_VALUE = 640,
  /* A table keeps any string while it has spent less than this, and one that has been asked for
   * OFTEN times while it has spent less than twice this. */
  BUDGET = 512 << 10,
  OFTEN = 64,
};

/* What lies in front of a record that began as a counted one. */
typedef struct counted_string {
  UT_hash_handle hh;
  intern_table *table;
  _Atomic size_t refs; /* falls only under the table's lock */
  size_t requests;
} counted_string;

intern_table intern_names = INTERN_TABLE_INIT;

static counted_string *counted_of(const intern_record *record) {
  return (counted_string *)(void *)record - 1;
}

static intern_record *record_of(counted_string *counted) { return (intern_record *)(counted + 1); }

/* Everything down to `add_locked` needs the table's lock. */

static void insert(intern_slots *slots, const intern_record *record) {
  size_t i = record->hash;
  while (atomic_load_explicit(&slots->records[i & slots->mask], memory_order_relaxed)) i++;
  atomic_store_explicit(&slots->records[i & slots->mask], record, memory_order_release);
}

/* Slots that stay at most half full with one more record. */
static intern_slots *slots_with_room(intern_table *table) {
  intern_slots *old = atomic_load_explicit(&table->slots, memory_order_relaxed);
  if (old && table->kept_count < old->mask / 2) return old;
  size_t count = old ? 2 * (old->mask + 1) : FIRST_SLOTS;
  intern_slots *slots = mem_zeroed(1, sizeof *slots + count * sizeof slots->records[0]);
  if (!slots) return NULL;
  slots->mask = count - 1;
  slots->outgrown = old;
  for (size_t i = 0; old && i <= old->mask; i++) {
    const intern_record *record = atomic_load_explicit(&old->records[i], memory_order_relaxed);
    if (record) insert(slots, record);
  }
  atomic_store_explicit(&table->slots, slots, memory_order_release);
  return slots;
}

static bool keep(intern_table *table, intern_record *record) {
  intern_slots *slots = slots_with_room(table);
  if (!slots) return false;
  record->is_kept = true;
  insert(slots, record);
  table->kept_count++;
  return true;
}

static bool start_counting(intern_table *table, counted_string *counted) {
  const intern_record *record = record_of(counted);
  *counted = (counted_string){.table = table};
  HASH_ADD_KEYPTR(hh, table->counted, record->string, record->length, counted);
  if (!TABLE_WAS_ADDED(counted)) return false;
  TABLE_LIMIT_GROWTH(counted);
  table->has_counted = true;
  return true;
}

static void stop_counting(counted_string *counted) {
  intern_table *table = counted->table;
  HASH_DELETE(hh, table->counted, counted);
  table->has_counted = table->counted != NULL;
}

static bool promote(counted_string *counted) {
  if (record_of(counted)->is_kept) return true;
  if (!keep(counted->table, record_of(counted))) return false;
  stop_counting(counted);
  return true;
}

static intern_record *find_locked(intern_table *table, const char *bytes, size_t length) {
  const intern_record *kept = intern_find(table, bytes, length);
  if (kept) return (intern_record *)kept;
  counted_string *counted;
  HASH_FIND(hh, table->counted, bytes, length, counted);
  return counted ? record_of(counted) : NULL;
}

/* Pays for keeping a string that no one has insisted on, if `budget` allows. */
static bool spend(intern_table *table, size_t length, const intern_value *value, size_t budget) {
  size_t total = table->spent_bytes + length + BYTES_PER_RECORD + (value ? BYTES_PER_VALUE : 0);
  if (total <= budget) table->spent_bytes = total;
  return total <= budget;
}

static intern_record *record_new(intern_table *table, bool is_kept, const char *bytes,
                                 size_t length, intern_value *value) {
  size_t front = is_kept ? 0 : sizeof(counted_string);
  void *block = mem_alloc(front + sizeof(intern_record) + length + 1);
  if (!block) return NULL;
  intern_record *record = is_kept ? block : record_of(block);
  *record = (intern_record){hash_bytes(bytes, length), length, .value = value};
  memcpy(record->string, bytes, length);
  record->string[length] = '\0';
  if (value) value->record = record;
  if (is_kept ? keep(table, record) : start_counting(table, block)) return record;
  mem_free(block);
  return NULL;
}

/* Gives a new reference. */
static intern_record *add_locked(intern_table *table, const char *bytes, size_t length,
                                 bool must_keep, intern_value *value) {
  intern_record *record = find_locked(table, bytes, length);
  if (!record)
    record =
        record_new(table, must_keep || spend(table, length, value, BUDGET), bytes, length, value);
  if (!record || record->is_kept) return record;
  counted_string *counted = counted_of(record);
  if (must_keep) return promote(counted) ? record : NULL;
  counted->refs++;
  if (++counted->requests >= OFTEN && spend(table, length, record->value, 2 * (size_t)BUDGET))
    promote(counted);
  return record;
}

/* References */

void intern_value_delete(intern_value *value) {
  if (value) intern_refs_destroy(&value->parts);
  mem_free(value);
}

void intern_retain(const intern_record *record) {
  if (!intern_is_kept(record)) counted_of(record)->refs++;
}

void intern_release(const intern_record *record) {
  if (intern_is_kept(record)) return;
  counted_string *counted = counted_of(record);
  intern_table *table = counted->table;
  mutex_lock(&table->lock);
  bool is_unused = !record->is_kept && --counted->refs == 0;
  if (is_unused) stop_counting(counted);
  mutex_unlock(&table->lock);
  if (!is_unused) return;
  intern_value_delete(record->value);
  mem_free(counted);
}

static bool keep_record(const intern_record *record) {
  if (intern_is_kept(record)) return true;
  intern_table *table = counted_of(record)->table;
  mutex_lock(&table->lock);
  bool is_kept = promote(counted_of(record));
  mutex_unlock(&table->lock);
  return is_kept;
}

static void free_items(const intern_refs *holder) {
  if (holder->items) pool_give((void *)holder->items, holder->capacity * sizeof(void *));
}

static bool make_room(intern_refs *holder) {
  if (holder->count < holder->capacity) return true;
  uint32_t capacity = holder->capacity ? 2 * holder->capacity : 8;
  const intern_record **items = capacity ? pool_take(capacity * sizeof(void *)) : NULL;
  if (!items) return false;
  if (holder->count)
    memcpy((void *)items, (const void *)holder->items, holder->count * sizeof(void *));
  free_items(holder);
  *holder = (intern_refs){items, holder->count, capacity};
  return true;
}

bool intern_hold(intern_refs *holder, const intern_record *record) {
  if (!holder) return keep_record(record);
  if (intern_is_kept(record) || (holder->count && holder->items[holder->count - 1] == record))
    return true;
  if (!make_room(holder)) return false;
  intern_retain(holder->items[holder->count++] = record);
  return true;
}

void intern_refs_truncate(intern_refs *holder, uint32_t count) {
  while (holder->count > count) intern_release(holder->items[--holder->count]);
  if (count) return;
  free_items(holder);
  *holder = (intern_refs){0};
}

void intern_refs_keep(const intern_refs *holder) {
  for (uint32_t i = 0; i < holder->count; i++) keep_record(holder->items[i]);
}

NOINLINE const intern_record *intern_add(intern_table *table, intern_refs *holder,
                                         const char *bytes, size_t length, intern_value *value) {
  mutex_lock(&table->lock);
  const intern_record *record = add_locked(table, bytes, length, !holder, value);
  mutex_unlock(&table->lock);
  if (!record || record->value != value) intern_value_delete(value);
  if (!record) return NULL;
  bool is_held = intern_hold(holder, record);
  intern_release(record);
  return is_held ? record : NULL;
}

/* Names */

interned intern_held(intern_refs *holder, const char *bytes, size_t length) {
  const intern_record *record = intern_find(&intern_names, bytes, length);
  if (UNLIKELY(!record)) record = intern_add(&intern_names, holder, bytes, length, NULL);
  return record ? record->string : NULL;
}

interned intern(const char *name) { return intern_held(NULL, name, strlen(name)); }

/* A string that is promoted meanwhile is kept before `has_counted` falls, so it is looked for once
 * more. */
static NOINLINE const intern_record *find_counted(const char *name, size_t length) {
  if (!intern_names.has_counted) return intern_find(&intern_names, name, length);
  mutex_lock(&intern_names.lock);
  const intern_record *record = find_locked(&intern_names, name, length);
  mutex_unlock(&intern_names.lock);
  return record;
}

interned intern_existing(const char *name) {
  size_t length = strlen(name);
  const intern_record *record = intern_find(&intern_names, name, length);
  if (UNLIKELY(!record)) record = find_counted(name, length);
  return record ? record->string : NULL;
}
