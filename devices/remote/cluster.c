#include "devices/remote/cluster.h"

#include "core/lock.h"
#include "devices/remote/batch.h"
#include "runtime/eager/callee.h"

enum { DEFAULT_TIMEOUT_MS = 30000 };

/* Members. */

roster *cluster_members(cluster *self) {
  if (!self) return NULL;
  mutex_lock(&self->lock);
  roster *members = self->members;
  if (members) refcount_retain(&members->refs);
  mutex_unlock(&self->lock);
  return members;
}

void roster_release(roster *self) {
  if (!self || !refcount_release(&self->refs)) return;
  for (int i = 0; i < self->count; i++) worker_release(self->workers[i]);
  device_name_release(self->own_task);
  mem_free(self);
}

bool roster_has(const roster *self, const worker *member) {
  for (int i = 0; self && i < self->count; i++)
    if (self->workers[i] == member) return true;
  return false;
}

void cluster_replace_members(cluster *self, roster *members) {
  mutex_lock(&self->lock);
  roster *former = self->members;
  self->members = members;
  mutex_unlock(&self->lock);
  for (int i = 0; former && i < former->count; i++)
    if (!roster_has(members, former->workers[i])) worker_close(former->workers[i]);
  roster_release(former);
}

/* The local devices and then the workers', for the caller to mem_free. NULL if memory ran out. */
static device **all_devices(TFE_Context *context, int *out_count) {
  const device_set *local = context->devices;
  roster *members = cluster_members(cluster_of(context));
  int count = local->count, worker_count = members ? members->count : 0;
  for (int i = 0; i < worker_count; i++) count += members->workers[i]->device_count;
  device **devices = mem_zeroed((size_t)count, sizeof(void *)), **next = devices;
  if (devices) next = mempcpy(next, local->items, (size_t)local->count * sizeof(void *));
  for (int i = 0; devices && i < worker_count; i++)
    next = mempcpy(next, members->workers[i]->devices,
                   (size_t)members->workers[i]->device_count * sizeof(void *));
  roster_release(members);
  *out_count = count;
  return devices;
}

static TF_DeviceList *list_devices(TFE_Context *context, TF_Status *status) {
  int count;
  device **devices = all_devices(context, &count);
  TF_DeviceList *list = devices ? device_list_new(devices, count, status) : NULL;
  if (!devices) status_no_memory(status);
  mem_free(devices);
  return list;
}

void cluster_describe_devices(TFE_Context *context, text *out) {
  int count;
  device **devices = all_devices(context, &count);
  if (devices) device_describe_all(out, devices, count);
  mem_free(devices);
}

/* Targets. */

opyard_registry *cluster_registry(const TFE_Context *context, const worker *member) {
  for (const task_target *each = cluster_of(context)->targets; each; each = each->next)
    if (cluster_name_allows(each->tasks, member->name)) return each->registry;
  return context->registry;
}

static TF_Code refuse_locally(const TFE_Op *op, cached_plan **out UNUSED, TF_Status *status) {
  return status_set(status, TF_NOT_FOUND,
                    "%s is known only from the target of a remote task, so it needs a device there",
                    op->def->name);
}

static void delete_target_op(callee *self) {
  opyard_registry_release(self->entry->registry);
  mem_free(self);
}

static callee *find_op(remote_cluster *base, const char *name) {
  static const callee_methods methods = {.plan = refuse_locally, .delete_callee = delete_target_op};
  for (const task_target *each = ((cluster *)base)->targets; each; each = each->next) {
    op_entry *entry = registry_find(each->registry, name);
    callee *found = entry && op_entry_def(entry) ? mem_alloc(sizeof *found) : NULL;
    if (!found) continue;
    registry_retain(each->registry);
    *found = (callee){&methods, .refs = 1, .is_op = true, .entry = entry};
    return found;
  }
  return NULL;
}

/* The cluster itself. */

static void delete_cluster(remote_cluster *base) {
  cluster *self = (cluster *)base;
  cluster_replace_members(self, NULL);
  for (task_target *each = self->targets, *next; each; each = next) {
    next = each->next;
    opyard_registry_release(each->registry);
    intern_refs_destroy(&each->names);
    mem_free(each);
  }
  pthread_mutex_destroy(&self->changing);
  pthread_mutex_destroy(&self->lock);
  mem_free(self);
}

cluster *cluster_open(TFE_Context *context, TF_Status *status) {
  static const remote_methods methods = {route_execute,  route_copy, list_devices,     find_op,
                                         delete_cluster, batch_run,  route_delete_work};
  mutex_lock(&context->lock);
  cluster *self = cluster_of(context);
  if (!self && (self = mem_alloc(sizeof *self))) {
    *self = (cluster){{&methods},
                      .changing = PTHREAD_MUTEX_INITIALIZER,
                      .timeout_ms = DEFAULT_TIMEOUT_MS,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    context->cluster = &self->base;
  }
  mutex_unlock(&context->lock);
  if (!self) status_no_memory(status);
  return self;
}

TF_Code opyard_remote_set_timeout(TFE_Context *ctx, int64_t milliseconds, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return TF_INVALID_ARGUMENT;
  if (milliseconds < 1 || milliseconds > INT32_MAX)
    return status_invalid(status, "a time-out is from 1 to %d milliseconds, not %lld", INT32_MAX,
                          (long long)milliseconds);
  cluster *self = cluster_open(ctx, status);
  if (!self) return TF_RESOURCE_EXHAUSTED;
  mutex_lock(&self->changing);
  self->timeout_ms = milliseconds;
  for (int i = 0; self->members && i < self->members->count; i++)
    self->members->workers[i]->link.timeout_ms = milliseconds;
  mutex_unlock(&self->changing);
  return TF_OK;
}

TF_Code opyard_remote_set_target(TFE_Context *ctx, const char *tasks, opyard_registry *target,
                                 TF_Status *status) {
  if (!status_require(ctx && tasks && target, "an argument", status)) return TF_INVALID_ARGUMENT;
  TF_Code code;
  intern_refs names = {0};
  const device_name *name;
  STATUS_TRY(device_name_parse(&names, tasks, &name, status));
  if (name->type)
    STATUS_TRY(status_invalid(status, "a target is for whole tasks, like '/job:worker', not for %s",
                              QUOTED(tasks)));
  cluster *self = cluster_open(ctx, status);
  task_target *added = self ? mem_alloc(sizeof *added) : NULL;
  if (!added) STATUS_TRY(status_no_memory(status));
  registry_retain(target);
  *added = (task_target){name, names, target, self->targets};
  while (!atomic_compare_exchange_weak(&self->targets, &added->next, added)) continue;
  return TF_OK;
done:
  intern_refs_destroy(&names);
  return code;
}

bool TFE_ContextCheckAlive(TFE_Context *ctx, const char *worker_name, TF_Status *status) {
  intern_refs names = {0};
  const device_name *name;
  if (!status_require(ctx && worker_name, "the context or the name", status) ||
      device_name_parse(&names, worker_name, &name, status) != TF_OK)
    return false;
  roster *members = name->job && name->task != DEVICE_ANY ? cluster_members(cluster_of(ctx)) : NULL;
  worker *asked = NULL;
  for (int i = 0; members && i < members->count; i++)
    if (cluster_name_allows(name, members->workers[i]->name)) asked = members->workers[i];
  bool is_own = members && cluster_name_allows(name, members->own_task);
  if (!asked && !is_own)
    status_format(status, TF_INVALID_ARGUMENT, "the context's cluster has no task %s",
                  QUOTED(worker_name));
  bool is_alive = asked ? channel_is_alive(&asked->link) : is_own;
  roster_release(members);
  intern_refs_destroy(&names);
  return is_alive;
}
