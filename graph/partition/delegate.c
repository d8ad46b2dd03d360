/* The list of delegates. */
#include "graph/partition/delegate.h"

#include <utlist.h>

#include "core/lock.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static opyard_delegate *delegates; /* the oldest first */
static _Atomic uint64_t revision;

/* The one whose turn this thread has. Waiting for a second turn meanwhile could deadlock. */
static THREAD_LOCAL opyard_delegate *current;

uint64_t delegates_revision(void) { return atomic_load_explicit(&revision, memory_order_acquire); }

static bool serves(const opyard_delegate *self, const opyard_registry *registry) {
  return self->registry == registry || (self->registry->is_default && registry->layer);
}

bool delegates_serve(const opyard_registry *registry) {
  if (current || delegates_revision() == 0) return false;
  mutex_lock(&list_lock);
  const opyard_delegate *each = delegates;
  while (each && !serves(each, registry)) each = each->next;
  mutex_unlock(&list_lock);
  return each;
}

TF_Code delegates_list(delegation *into, const opyard_registry *registry, TF_Status *status) {
  if (!delegates_serve(registry)) return TF_OK;
  mutex_lock(&list_lock);
  size_t count;
  opyard_delegate *each;
  LL_COUNT(delegates, each, count);
  into->claims = mem_zeroed(count, sizeof *into->claims);
  for (each = delegates; each && into->claims; each = each->next) {
    if (!serves(each, registry)) continue;
    refcount_retain(&each->refs);
    into->claims[into->claim_count++].delegate = each;
  }
  mutex_unlock(&list_lock);
  return into->claims ? TF_OK : status_no_memory(status);
}

bool delegate_begin_turn(opyard_delegate *self) {
  mutex_lock(&self->turn);
  if (self->is_deleted) {
    mutex_unlock(&self->turn);
    return false;
  }
  current = self;
  return true;
}

void delegate_end_turn(opyard_delegate *self) {
  current = NULL;
  mutex_unlock(&self->turn);
}

void delegate_release(opyard_delegate *self) {
  if (!self || !refcount_release(&self->refs)) return;
  if (self->def.release) self->def.release(self->def.arg);
  opyard_registry_release(self->registry);
  pthread_mutex_destroy(&self->turn);
  mem_free(self);
}

/* Adding and deleting */

static bool is_word(const char *name) {
  bool is = (name[0] | 0x20) >= 'a' && (name[0] | 0x20) <= 'z';
  while (is && *name) is = text_is_word_byte(*name++);
  return is;
}

static TF_Code validate(const opyard_delegate_def *def, TF_Status *status) {
  if (!def->name || !def->takes || !def->compile)
    return status_invalid(status,
                          "a delegate needs `name`, `takes` and `compile`, but one is NULL");
  if (is_word(def->name)) return TF_OK;
  return status_invalid(status,
                        "a delegate's name is a letter and then letters, digits and underscores, "
                        "and not %s",
                        QUOTED(def->name));
}

static TF_Code create(opyard_registry *registry, const opyard_delegate_def *def,
                      opyard_delegate **out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(validate(def, status));
  const char *type = def->device_type ? def->device_type : "CPU";
  size_t name_size = strlen(def->name) + 1, type_size = strlen(type) + 1;
  registry = registry_or_default(registry, status);
  opyard_delegate *self = *out = registry ? mem_alloc(sizeof *self + name_size + type_size) : NULL;
  if (!self) return status_no_memory(status);
  registry_retain(registry);
  *self = (opyard_delegate){
      .refs = 1, .def = *def, .registry = registry, .turn = PTHREAD_MUTEX_INITIALIZER};
  char *strings = (char *)(self + 1);
  self->def.name = memcpy(strings, def->name, name_size);
  self->def.device_type = memcpy(strings + name_size, type, type_size);
  return TF_OK;
}

static bool clashes(const opyard_delegate *a, const opyard_delegate *b) {
  return strcmp(a->def.name, b->def.name) == 0 &&
         (serves(a, b->registry) || serves(b, a->registry));
}

static TF_Code add(opyard_delegate *self, TF_Status *status) {
  mutex_lock(&list_lock);
  opyard_delegate **end = &delegates;
  while (*end && !clashes(*end, self)) end = &(*end)->next;
  bool is_new = !*end;
  if (is_new) {
    *end = self;
    revision++;
  }
  mutex_unlock(&list_lock);
  if (is_new) return TF_OK;
  return status_set(status, TF_ALREADY_EXISTS, "there is a delegate named %s already",
                    QUOTED(self->def.name));
}

opyard_delegate *opyard_delegate_new(opyard_registry *registry, const opyard_delegate_def *def,
                                     TF_Status *status) {
  if (!status_require(def, "the delegate's definition", status)) return NULL;
  if (def->struct_size < sizeof *def) {
    status_format(status, TF_INVALID_ARGUMENT,
                  "struct_size is %zu, but must be sizeof(opyard_delegate_def)", def->struct_size);
    return NULL;
  }
  opyard_delegate *self = NULL;
  if (create(registry, def, &self, status) == TF_OK && add(self, status) == TF_OK) return self;
  if (!self && def->release) def->release(def->arg);
  delegate_release(self);
  return NULL;
}

void opyard_delegate_delete(opyard_delegate *self) {
  if (!self) return;
  mutex_lock(&list_lock);
  LL_DELETE(delegates, self);
  revision++;
  mutex_unlock(&list_lock);
  if (current != self) mutex_lock(&self->turn);
  self->is_deleted = true;
  if (current != self) mutex_unlock(&self->turn);
  delegate_release(self);
}
