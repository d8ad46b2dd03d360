#include "graph/exec/linker.h"

#include "core/lock.h"
#include "graph/exec/compile.h"
#include "graph/exec/library.h"
#include "graph/function_def.h"
#include "graph/partition/delegate.h"

typedef struct linked_function {
  proto_reader wire;
  stored_function *stored; /* a reference; NULL for a graph's function */
  UT_hash_handle hh;
} linked_function;

typedef struct linked_program {
  program *prepared;
  attr_value function; /* of which the key has only a hash; or ATTR_NONE */
  UT_hash_handle hh;
  char key[];
} linked_program;

linker *linker_new(TFE_Context *context, TF_Status *status) {
  linker *self = mem_alloc(sizeof *self);
  const device_set *devices = context->devices;
  if (self)
    *self = (linker){.refs = 1,
                     .context = context,
                     .has_one_memory = !devices->items[devices->count - 1]->driver,
                     .context_epoch = context->epoch,
                     .registry_revision = context->registry->revision,
                     .delegates_revision = delegates_revision(),
                     .removals = stored_function_removals(context),
                     .constants = CONSTANT_POOL_INIT,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
  else
    status_no_memory(status);
  return self;
}

static void delete_program(linked_program *entry) {
  program_delete(entry->prepared);
  attr_release(entry->function);
  mem_free(entry);
}

void linker_release(linker *self) {
  if (!self || !refcount_release(&self->refs)) return;
  linked_program *entry = self->programs;
  HASH_CLEAR(hh, self->programs);
  for (linked_program *next; entry; entry = next) {
    next = entry->hh.next;
    delete_program(entry);
  }
  linked_function *function = self->functions;
  HASH_CLEAR(hh, self->functions);
  for (linked_function *next; function; function = next) {
    next = function->hh.next;
    stored_function_release(function->stored);
    mem_free(function);
  }
  constant_pool_destroy(&self->constants);
  pthread_mutex_destroy(&self->lock);
  mem_free(self);
}

bool linker_is_current(linker *self) {
  TFE_Context *context = self->context;
  if (self->context_epoch != context->epoch ||
      self->registry_revision != context->registry->revision ||
      self->delegates_revision != delegates_revision())
    return false;
  uint64_t removals = stored_function_removals(context);
  if (self->removals == removals) return true;
  bool has_all = true;
  mutex_lock(&self->lock);
  for (linked_function *each = self->functions; each && has_all; each = each->hh.next)
    has_all = !each->stored || !each->stored->is_removed;
  mutex_unlock(&self->lock);
  if (has_all) self->removals = removals;
  return has_all;
}

linker *linker_renew(linker **current, pthread_mutex_t *lock, TFE_Context *context,
                     TF_Status *status) {
  linker *outdated = NULL;
  mutex_lock(lock);
  if (!*current || !linker_is_current(*current)) {
    outdated = *current;
    *current = linker_new(context, status);
  }
  linker *self = *current;
  if (self) refcount_retain(&self->refs);
  mutex_unlock(lock);
  linker_release(outdated);
  return self;
}

placer_options linker_machine(const linker *self) {
  const device_set *devices = self->context->devices;
  return (placer_options){devices->items, devices->count, .soft = self->context->soft_placement};
}

/* Functions */

/* The entry that has the function's name, new or not. NULL if memory ran out. */
static linked_function *add_function(linker *self, proto_reader wire, stored_function *stored) {
  proto_reader name = function_def_name(wire);
  linked_function *function;
  mutex_lock(&self->lock);
  HASH_FIND(hh, self->functions, name.at, wire_length(name), function);
  if (!function && (function = mem_alloc(sizeof *function))) {
    *function = (linked_function){.wire = wire, .stored = stored};
    HASH_ADD_KEYPTR(hh, self->functions, name.at, wire_length(name), function);
    if (TABLE_WAS_ADDED(function)) {
      stored = NULL;
    } else {
      mem_free(function);
      function = NULL;
    }
  }
  mutex_unlock(&self->lock);
  stored_function_release(stored);
  return function;
}

TF_Code linker_add_function(linker *self, proto_reader function, TF_Status *status) {
  return add_function(self, function, NULL) ? TF_OK : status_no_memory(status);
}

static TF_Code find_function(void *owner, const char *name, proto_reader *out, TF_Status *status) {
  linker *self = owner;
  linked_function *function;
  mutex_lock(&self->lock);
  HASH_FIND(hh, self->functions, name, strlen(name), function);
  mutex_unlock(&self->lock);
  stored_function *stored = function ? NULL : stored_function_find(self->context, name);
  if (stored && !(function = add_function(self, stored->wire, stored)))
    return status_no_memory(status);
  if (function) *out = function->wire;
  return TF_OK;
}

function_source linker_functions(linker *self) { return (function_source){find_function, self}; }

/* Programs. They are prepared without the lock, since that runs users' create functions. */

static linked_program *find_program(linker *self, const text *key) {
  linked_program *entry;
  mutex_lock(&self->lock);
  HASH_FIND(hh, self->programs, key->data, key->length, entry);
  mutex_unlock(&self->lock);
  return entry;
}

/* NULL if memory ran out. */
static linked_program *keep_program(linker *self, const text *key, program *prepared,
                                    attr_value function) {
  linked_program *entry = mem_alloc(sizeof *entry + key->length), *kept;
  if (!entry) {
    program_delete(prepared);
    return NULL;
  }
  *entry = (linked_program){.prepared = prepared, .function = attr_retain(function)};
  memcpy(entry->key, key->data, key->length);
  mutex_lock(&self->lock);
  HASH_FIND(hh, self->programs, key->data, key->length, kept);
  if (!kept) {
    HASH_ADD(hh, self->programs, key, key->length, entry);
    if (TABLE_WAS_ADDED(entry)) kept = entry;
  }
  mutex_unlock(&self->lock);
  if (kept != entry) delete_program(entry);
  return kept;
}

const program *linker_find(linker *self, const text *key) {
  linked_program *entry = find_program(self, key);
  return entry ? entry->prepared : NULL;
}

TF_Code linker_keep(linker *self, const text *key, program *prepared, const program **out,
                    TF_Status *status) {
  linked_program *entry = keep_program(self, key, prepared, (attr_value){0});
  if (!entry) return status_no_memory(status);
  *out = entry->prepared;
  return TF_OK;
}

size_t linker_program_count(linker *self) {
  mutex_lock(&self->lock);
  size_t count = HASH_COUNT(self->programs);
  mutex_unlock(&self->lock);
  return count;
}

/* Constants are told apart by their bytes' address, which their call site keeps alive. */
static void write_terms(text *key, const call_terms *terms) {
  text_add_bytes(key, (const void *)&terms->request, sizeof(void *));
  text_add_bytes(key, &terms->config, sizeof terms->config);
  if (terms->count) text_add_bytes(key, terms->homes, terms->count * sizeof *terms->homes);
  for (uint32_t i = 0; terms->constants && i < terms->count; i++) {
    const TF_Tensor *value = &terms->constants[i];
    if (!value->storage) continue;
    const uint64_t words[] = {i, terms->is_loop_body, (uintptr_t)value->storage,
                              (uint64_t)value->rank};
    text_add_bytes(key, words, sizeof words);
    text_add_bytes(key, tensor_dims(value), (size_t)value->rank * sizeof(int64_t));
  }
}

TF_Code linker_prepare(linker *self, attr_value function, const call_terms *terms,
                       const program **out, TF_Status *status) {
  TF_Code code = TF_OK;
  text key = {0};
  linked_program *entry = NULL;
  for (uint64_t hash = attr_hash(function); !entry || !attr_equal(entry->function, function);
       hash++) {
    text_clear(&key);
    text_add_bytes(&key, (const uint64_t[]){0, hash}, 2 * sizeof(uint64_t));
    write_terms(&key, terms);
    if (key.failed) STATUS_TRY(status_no_memory(status));
    if ((entry = find_program(self, &key))) continue;
    program *prepared;
    STATUS_TRY(compile_function(self, function, terms, &prepared, status));
    if (!(entry = keep_program(self, &key, prepared, function)))
      STATUS_TRY(status_no_memory(status));
  }
  *out = entry->prepared;
done:
  text_destroy(&key);
  return code;
}

static TF_Code check_dtype(const program *callee, const char *what, uint32_t index,
                           TF_DataType declared, TF_DataType used, TF_Status *status) {
  if (declared == used) return TF_OK;
  return status_invalid(status, "%s %u of function %s is %s, but the op has %s in its place", what,
                        index, QUOTED(callee->function), dtype_name(declared), dtype_name(used));
}

TF_Code linker_bind(linker *self, const program_step *step, int role, const program **out,
                    TF_Status *status) {
  call_site *site = step->site;
  bool is_condition = site->kind == CONTROL_LOOP && role == CONTROL_CONDITION;
  call_terms terms = site->terms;
  terms.constants = is_condition ? NULL : site->constants;
  terms.is_loop_body = site->kind == CONTROL_LOOP;
  STATUS_RETURN_IF_ERROR(linker_prepare(self, site->functions[role], &terms, out, status));
  const program *callee = *out;
  uint32_t expected = is_condition ? 1 : step->output_count;
  if (callee->result_count != expected)
    return status_invalid(status, "function %s has %u results, but must have %u",
                          QUOTED(callee->function), callee->result_count, expected);
  for (uint32_t i = 0; i < site->terms.count; i++)
    STATUS_RETURN_IF_ERROR(
        check_dtype(callee, "argument", i, callee->parameter_dtypes[i], site->dtypes[i], status));
  for (uint32_t i = 0; !is_condition && i < expected; i++)
    STATUS_RETURN_IF_ERROR(check_dtype(callee, "result", i, callee->result_args[i].dtype,
                                       site->dtypes[site->terms.count + i], status));
  atomic_store_explicit(&site->programs[role], callee, memory_order_release);
  return TF_OK;
}
