#include "graph/exec/variable_watch.h"

#include "core/lock.h"
#include "runtime/resource/variable.h"

/* Preparing anew costs as much as a few runs. So the patience doubles whenever constants turn out
 * to have lasted for less than this many times it. */
enum { FIRST_PATIENCE = 8, WORTHWHILE_LIFE = 4 };

typedef struct watched_variable {
  variable *variable;
  uint64_t version;
  TF_Tensor handle; /* keeps the variable alive */
  TF_Tensor value;  /* in host memory, and perhaps packed; unset if it is changing */
  UT_hash_handle hh;
} watched_variable;

static bool has_changed(const watched_variable *entry) {
  return atomic_load_explicit(&entry->variable->version, memory_order_acquire) != entry->version;
}

static void delete_entry(watched_variable *entry) {
  tensor_clear(&entry->value);
  tensor_clear(&entry->handle);
  mem_free(entry);
}

static TF_Code take_value(watched_variable *entry, TF_Status *status) {
  TF_Tensor value = {0};
  TF_Code code = variable_snapshot(entry->variable, &value, &entry->version, status);
  if (value.storage) code = device_transfer(NULL, &entry->value, &value, status);
  tensor_clear(&value);
  return code;
}

static TF_Code add(variable_watch *self, const TF_Tensor *handle, bool is_changing,
                   watched_variable **out, TF_Status *status) {
  watched_variable *entry = mem_zeroed(1, sizeof *entry);
  if (!entry) return status_no_memory(status);
  entry->variable = variable_behind(handle);
  entry->version = entry->variable->version;
  TF_Code code;
  STATUS_TRY(tensor_init_shared(&entry->handle, handle, status));
  if (!is_changing) STATUS_TRY(take_value(entry, status));
  HASH_ADD_PTR(self->table, variable, entry);
  if (!TABLE_WAS_ADDED(entry)) STATUS_TRY(status_no_memory(status));
  self->changing_count += !entry->value.storage;
  *out = entry;
  return TF_OK;
done:
  delete_entry(entry);
  return code;
}

static TF_Code inherit_locked(variable_watch *self, const variable_watch *earlier,
                              TF_Status *status) {
  bool have_settled = earlier->quiet_runs > earlier->patience, was_wrong = false;
  for (watched_variable *entry = earlier->table, *added; entry; entry = entry->hh.next) {
    bool was_frozen = entry->value.storage;
    was_wrong |= was_frozen && has_changed(entry);
    if (has_changed(entry) || !(was_frozen || have_settled))
      STATUS_RETURN_IF_ERROR(add(self, &entry->handle, true, &added, status));
  }
  bool was_too_soon = was_wrong && earlier->runs < WORTHWHILE_LIFE * earlier->patience;
  self->patience = earlier->patience << (was_too_soon && earlier->patience < UINT32_MAX);
  return TF_OK;
}

TF_Code variable_watch_init(variable_watch *self, variable_watch *earlier, TF_Status *status) {
  *self = (variable_watch){.lock = PTHREAD_MUTEX_INITIALIZER, .patience = FIRST_PATIENCE};
  if (!earlier) return TF_OK;
  mutex_lock(&earlier->lock);
  TF_Code code = inherit_locked(self, earlier, status);
  mutex_unlock(&earlier->lock);
  return code;
}

void variable_watch_destroy(variable_watch *self) {
  watched_variable *entry = self->table;
  HASH_CLEAR(hh, self->table);
  for (watched_variable *next; entry; entry = next) {
    next = entry->hh.next;
    delete_entry(entry);
  }
  pthread_mutex_destroy(&self->lock);
}

bool variable_watch_begin_run(variable_watch *self) {
  bool holds = true;
  mutex_lock(&self->lock);
  self->runs++;
  self->quiet_runs += self->changing_count > 0;
  for (watched_variable *entry = self->table; entry; entry = entry->hh.next) {
    if (LIKELY(!has_changed(entry))) continue;
    self->quiet_runs = 0;
    if (entry->value.storage)
      holds = false;
    else
      entry->version = entry->variable->version;
  }
  holds &= self->quiet_runs <= self->patience;
  mutex_unlock(&self->lock);
  return holds;
}

const variable *variable_watch_find_change(variable_watch *self, bool may_be_compiled) {
  if (may_be_compiled) mutex_lock(&self->lock);
  const watched_variable *entry = self->table;
  while (entry && !(has_changed(entry) && entry->value.storage)) entry = entry->hh.next;
  if (may_be_compiled) mutex_unlock(&self->lock);
  return entry ? entry->variable : NULL;
}

TF_Code variable_watch_freeze(variable_watch *self, const TF_Tensor *handle, TF_Tensor *out,
                              TF_Status *status) {
  variable *wanted = variable_behind(handle);
  watched_variable *entry;
  mutex_lock(&self->lock);
  HASH_FIND_PTR(self->table, &wanted, entry);
  TF_Code code = entry ? TF_OK : add(self, handle, false, &entry, status);
  if (code == TF_OK && entry->value.storage) code = tensor_init_shared(out, &entry->value, status);
  mutex_unlock(&self->lock);
  if (out->storage && out->storage->is_packed && (code = tensor_unpack(out, status)) != TF_OK)
    tensor_clear(out);
  return code;
}

size_t variable_watch_trade_bytes(variable_watch *self, const storage *original, storage *packed) {
  size_t count = 0;
  mutex_lock(&self->lock);
  for (watched_variable *entry = self->table; entry; entry = entry->hh.next) {
    if (entry->value.storage != original) continue;
    count++;
    if (packed) tensor_trade_storage(&entry->value, packed);
  }
  mutex_unlock(&self->lock);
  return count;
}
