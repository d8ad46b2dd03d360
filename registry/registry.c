#include "registry/registry.h"

#include <stdlib.h>

#include "core/lock.h"
#include "registry/known.h"
#include "registry/layer.h"
#include "registry/memo.h"

uint64_t registry_next_serial(void) {
  static _Atomic uint64_t last_serial;
  return ++last_serial;
}

TF_Code registry_new(opyard_registry **out, TF_Status *status) {
  *out = NULL;
  interned label_attr = intern("_kernel"), any_device_type = intern("DEFAULT");
  opyard_registry *registry = label_attr && any_device_type ? mem_alloc(sizeof *registry) : NULL;
  if (!registry) return status_no_memory(status);
  *registry = (opyard_registry){
      .serial = registry_next_serial(),
      .label_attr = label_attr,
      .any_device_type = any_device_type,
      .refs = 1,
      /* So that a stream of checks cannot keep a registration waiting. */
      .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
  };
  *out = registry;
  return TF_OK;
}

static void delete_entry(op_entry *entry) {
  if (entry->successor) delete_entry(entry->successor);
  if (entry->owns_def) op_def_delete((op_def *)entry->def);
  for (size_t i = 0; !entry->registry->layer && i < entry->kernel_count; i++)
    kernel_def_delete(entry->kernels[i]);
  mem_free(entry->kernels);
  mem_free(entry);
}

void opyard_registry_release(opyard_registry *registry) {
  if (!registry || registry->is_default || !refcount_release(&registry->refs)) return;
  if (registry->layer) registry_stop_following(registry);
  op_entry *entry = registry->entries;
  HASH_CLEAR(hh, registry->entries);
  for (op_entry *next; entry; entry = next) {
    next = entry->hh.next;
    delete_entry(entry);
  }
  layer_delete(registry->layer);
  pthread_rwlock_destroy(&registry->lock);
  mem_free(registry->producer);
  mem_free(registry);
}

static _Atomic(opyard_registry *) default_registry;

/* Not pthread_once, so that a first attempt without memory is not the last. */
static COLD opyard_registry *create_default(TF_Status *status) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  mutex_lock(&lock);
  opyard_registry *registry = default_registry;
  if (!registry && registry_new(&registry, status) == TF_OK) {
    registry->is_default = registry->knows_tensorflow_ops = true;
    default_registry = registry;
  }
  mutex_unlock(&lock);
  return registry;
}

opyard_registry *registry_or_default(opyard_registry *registry, TF_Status *status) {
  if (!registry) registry = atomic_load_explicit(&default_registry, memory_order_acquire);
  return LIKELY(registry) ? registry : create_default(status);
}

op_entry *registry_find_locked(opyard_registry *registry, const char *name, size_t length) {
  op_entry *entry;
  HASH_FIND(hh, registry->entries, name, length, entry);
  return entry ? op_entry_current(entry) : NULL;
}

THREAD_LOCAL op_memo *registry_thread_memo;

static void forget(thread_hook *hook UNUSED) {
  mem_free(registry_thread_memo);
  registry_thread_memo = NULL;
}

static NOINLINE op_entry *find_and_remember(opyard_registry *registry, const char *name,
                                            size_t length, size_t set) {
  uint64_t serial = registry->serial;
  registry_lock_shared(registry);
  op_entry *entry = registry_find_locked(registry, name, length);
  registry_unlock(registry);
  if (!entry || !op_entry_def(entry)) {
    op_entry *known = registry_add_known(registry, name, length);
    if (!known) return entry;
    entry = known;
  }
  if (!registry_thread_memo) registry_thread_memo = thread_state_new(sizeof(op_memo), forget);
  op_memo *memo = registry_thread_memo;
  if (memo) {
    memo->sets[set][1] = memo->sets[set][0];
    memo->sets[set][0] = (op_memo_slot){serial, entry};
  }
  return entry;
}

static NOINLINE op_entry *find_by_hash(opyard_registry *registry, const char *op_name) {
  op_memo *memo = registry_thread_memo;
  size_t length = strlen(op_name), set = hash_bytes(op_name, length) % OP_MEMO_SETS;
  for (int way = 0; LIKELY(memo) && way < 2; way++) {
    op_memo_slot slot = memo->sets[set][way];
    if (slot.serial == atomic_load_explicit(&registry->serial, memory_order_relaxed) &&
        slot.entry->name_length == length && hash_bytes_equal(slot.entry->name, op_name, length)) {
      *op_memo_at_address(memo, op_name) = slot;
      return slot.entry;
    }
  }
  return find_and_remember(registry, op_name, length, set);
}

op_entry *registry_find(opyard_registry *registry, const char *op_name) {
  op_entry *entry = registry_find_again(registry, op_name);
  return LIKELY(entry) ? entry : find_by_hash(registry, op_name);
}

void op_entry_note_change(op_entry *entry) {
  opyard_registry *registry = entry->registry;
  entry->revision++;
  registry->revision++;
  for (op_entry *each = registry->decomposed; each; each = each->next_decomposed) each->revision++;
  if (!op_entry_is_for_any_op(entry)) return;
  for (op_entry *each = registry->entries; each; each = each->hh.next)
    op_entry_current(each)->revision++;
}

static int compare_names(const void *a, const void *b) {
  return strcmp((*(op_entry *const *)a)->name, (*(op_entry *const *)b)->name);
}

static op_entry **list(opyard_registry *registry, bool all, arena *memory) {
  registry_lock_shared(registry);
  size_t count = 0;
  op_entry **entries =
      arena_zeroed(memory, (size_t)HASH_COUNT(registry->entries) + 1, sizeof(void *));
  for (op_entry *each = registry->entries; entries && each; each = each->hh.next) {
    op_entry *entry = op_entry_current(each);
    bool is_listed = entry->is_taken || entry->kernel_count || !entry->def;
    if (all || (is_listed && !op_entry_is_for_any_op(entry))) entries[count++] = entry;
  }
  registry_unlock(registry);
  if (entries) qsort(entries, count, sizeof(void *), compare_names);
  return entries;
}

op_entry **registry_list(opyard_registry *registry, arena *memory) {
  const char *name;
  for (size_t i = 0; registry_has_builtins(registry) && (name = builtin_op_name(i)); i++) {
    if (registry_find(registry, name)) continue;
    memory->failed = true;
    return NULL;
  }
  return list(registry, false, memory);
}

op_entry **registry_list_found(opyard_registry *registry, arena *memory) {
  return list(registry, true, memory);
}
