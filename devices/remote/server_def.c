/* From a ServerDef to a context's workers. */
#include <stdlib.h>

#include "core/clock.h"
#include "core/lock.h"
#include "core/trace.h"
#include "devices/remote/cluster.h"
#include "proto/text_format.h"
#include "proto/text_server.pb-c.h"
#include "runtime/device/selection.h"

enum { MOST_TASKS = 4096 };

typedef struct listed_task {
  const device_name *name;
  const char *address;
} listed_task;

typedef struct definition {
  arena memory;
  intern_refs names;
  Pb__ServerDef *message;
  const device_name *own_task;
  listed_task *others; /* in the order of their names */
  int other_count;
} definition;

/* Reading. */

static TF_Code name_task(definition *self, const char *job, int index, const device_name **out,
                         TF_Status *status) {
  text name = {0};
  text_format(&name, "/job:%s/replica:0/task:%d", job, index);
  TF_Code code = name.failed ? status_no_memory(status)
                             : device_name_parse(&self->names, name.data, out, status);
  text_destroy(&name);
  if (code == TF_INVALID_ARGUMENT ||
      (code == TF_OK && (!(*out)->job || strcmp((*out)->job, job) != 0)))
    return status_invalid(status,
                          "there can be no task %d of a job %s: an index is not negative, and a "
                          "name is a letter followed by letters, digits and underscores",
                          index, QUOTED(job));
  return code;
}

static int by_name(const void *a, const void *b) {
  const device_name *x = ((const listed_task *)a)->name, *y = ((const listed_task *)b)->name;
  return x->job != y->job ? strcmp(x->job, y->job) : (x->task > y->task) - (x->task < y->task);
}

static TF_Code add_task(definition *self, const char *job, const Pb__ServerDef__Task *task,
                        bool *has_own, TF_Status *status) {
  const device_name *name;
  STATUS_RETURN_IF_ERROR(name_task(self, job, task->key, &name, status));
  if (name->canonical == self->own_task->canonical) {
    *has_own = true;
    return TF_OK;
  }
  if (strcmp(name->canonical, DEVICE_LOCAL_TASK) == 0)
    return status_invalid(status, "a worker cannot be " DEVICE_LOCAL_TASK
                                  ", since this program's own devices are called that");
  if (!task->value[0]) return status_invalid(status, "%s has no address", name->canonical);
  self->others[self->other_count++] = (listed_task){name, task->value};
  return TF_OK;
}

static TF_Code list_tasks(definition *self, const Pb__ServerDef__Cluster *listed,
                          TF_Status *status) {
  size_t count = 0;
  for (size_t i = 0; i < listed->n_job; i++) count += listed->job[i]->n_tasks;
  if (count > MOST_TASKS)
    return status_invalid(status, "a cluster has at most %d tasks, not %zu", MOST_TASKS, count);
  if (!(self->others = arena_zeroed(&self->memory, count, sizeof *self->others)))
    return status_no_memory(status);
  bool has_own = false;
  for (size_t i = 0; i < listed->n_job; i++)
    for (size_t j = 0; j < listed->job[i]->n_tasks; j++)
      STATUS_RETURN_IF_ERROR(
          add_task(self, listed->job[i]->name, listed->job[i]->tasks[j], &has_own, status));
  if (!has_own)
    return status_invalid(status, "the cluster lacks this program's own task, %s",
                          self->own_task->canonical);
  qsort(self->others, (size_t)self->other_count, sizeof *self->others, by_name);
  for (int i = 1; i < self->other_count; i++)
    if (by_name(&self->others[i - 1], &self->others[i]) == 0)
      return status_invalid(status, "the cluster lists %s twice", self->others[i].name->canonical);
  return TF_OK;
}

static TF_Code read_definition(definition *self, const void *bytes, size_t length,
                               TF_Status *status) {
  STATUS_RETURN_IF_ERROR(proto_decode(&pb__server_def__descriptor, bytes, length, &self->memory,
                                      &self->message, status));
  const Pb__ServerDef *message = self->message;
  if (!message->cluster) return status_invalid(status, "the ServerDef has no cluster");
  if (strcmp(message->protocol, "grpc") != 0)
    return status_set(status, TF_NOT_FOUND,
                      "the ServerDef's protocol is %s, but only 'grpc' is known",
                      QUOTED(message->protocol));
  STATUS_RETURN_IF_ERROR(
      name_task(self, message->job_name, message->task_index, &self->own_task, status));
  return list_tasks(self, message->cluster, status);
}

/* Leaves out the tasks that none of a ConfigProto's device_filters allows, if it has any. */
static TF_Code apply_filters(definition *self, attr_value config_bytes, TF_Status *status) {
  Pb__Config *config;
  STATUS_RETURN_IF_ERROR(proto_decode(&pb__config__descriptor, attr_bytes(config_bytes),
                                      attr_length(config_bytes), &self->memory, &config, status));
  int kept = 0;
  for (int i = 0; i < self->other_count; i++) {
    bool is_allowed = config->n_device_filters == 0;
    for (size_t f = 0; f < config->n_device_filters && !is_allowed; f++) {
      const device_name *filter;
      STATUS_RETURN_IF_ERROR(
          device_filter_parse(&self->names, config->device_filters[f], &filter, status));
      device_name tasks = *filter;
      tasks.type = NULL;
      tasks.id = DEVICE_ANY;
      is_allowed = device_name_fits(&tasks, self->others[i].name);
    }
    if (is_allowed) self->others[kept++] = self->others[i];
  }
  self->other_count = kept;
  return TF_OK;
}

TF_Buffer *TFE_GetServerDef(const char *text_proto, TF_Status *status) {
  if (!status_require(text_proto, "the text", status)) return NULL;
  text wire = {0};
  TF_Buffer *buffer = NULL;
  if (proto_text_to_wire(&pb_text__server_def__descriptor, text_proto, strlen(text_proto), &wire,
                         status) == TF_OK &&
      !(buffer = TF_NewBufferFromString(text_string(&wire), wire.length)))
    status_no_memory(status);
  text_destroy(&wire);
  return buffer;
}

/* Connecting. */

typedef struct change {
  bool is_update;
  int keep_alive_secs;
  int64_t timeout_ms;
  int retries;
  bool clears_contexts;
} change;

static int64_t ms_until(uint64_t deadline) {
  int64_t left = (int64_t)(deadline - clock_now()) / NS_PER_MS;
  return left > 0 ? left : 1;
}

static worker *find_same(const roster *members, const listed_task *wanted) {
  for (int i = 0; members && i < members->count; i++) {
    worker *each = members->workers[i];
    if (each->name->canonical == wanted->name->canonical &&
        strcmp(each->link.address, wanted->address) == 0)
      return each;
  }
  return NULL;
}

/* `former` has the workers that may be kept. */
static TF_Code join(const listed_task *wanted, const roster *former, worker_options options,
                    uint64_t deadline, worker **out, TF_Status *status) {
  worker *same = find_same(former, wanted);
  if (same) {
    TF_Code code = worker_resume(same, ms_until(deadline), status);
    if (code == TF_OK) *out = worker_retain(same);
    /* Only its own answer shows that it has lost the context. */
    if (code == TF_OK || code == TF_DEADLINE_EXCEEDED) return code;
  }
  options.connect_ms = ms_until(deadline);
  return worker_open(wanted->name, wanted->address, &options, out, status);
}

static TF_Code connect_all(cluster *self, const definition *wanted, const change *how,
                           TF_Status *status) {
  roster *members = mem_alloc(sizeof *members + (size_t)wanted->other_count * sizeof(void *));
  if (!members) return status_no_memory(status);
  device_name_retain(wanted->own_task);
  *members = (roster){.refs = 1, .own_task = wanted->own_task};
  worker_options options = {wanted->message, how->keep_alive_secs, how->clears_contexts,
                            .timeout_ms = self->timeout_ms};
  int64_t timeout_ms = how->timeout_ms > 0 ? how->timeout_ms : self->timeout_ms;
  uint64_t deadline =
      clock_now() + (uint64_t)(timeout_ms < INT32_MAX ? timeout_ms : INT32_MAX) * NS_PER_MS;
  TF_Code code = TF_OK;
  while (code == TF_OK && members->count < wanted->other_count) {
    code = join(&wanted->others[members->count], how->is_update ? self->members : NULL, options,
                deadline, &members->workers[members->count], status);
    members->count += code == TF_OK;
  }
  if (code == TF_OK) {
    cluster_replace_members(self, members);
    return TF_OK;
  }
  for (int i = 0; i < members->count; i++)
    if (!roster_has(self->members, members->workers[i])) worker_close(members->workers[i]);
  roster_release(members);
  return code;
}

static TF_Code connect_with_retries(cluster *self, const definition *wanted, const change *how,
                                    TF_Status *status) {
  if (how->is_update && !self->members)
    return status_invalid(status,
                          "the context has no server definition to update; "
                          "TFE_ContextSetServerDef gives it one");
  for (int left = how->retries;; left--) {
    TF_Code code = connect_all(self, wanted, how, status);
    if (left <= 0 || (code != TF_DEADLINE_EXCEEDED && code != TF_UNAVAILABLE)) return code;
  }
}

static void apply(TFE_Context *context, const void *bytes, size_t length, change how,
                  TF_Status *status) {
  definition wanted = {0};
  cluster *self = read_definition(&wanted, bytes, length, status) == TF_OK &&
                          apply_filters(&wanted, context->settings.config, status) == TF_OK
                      ? cluster_open(context, status)
                      : NULL;
  if (self) {
    context_wait(context, false, NULL);
    mutex_lock(&self->changing);
    if (connect_with_retries(self, &wanted, &how, status) == TF_OK) {
      context->detours |= DETOUR_CLUSTER;
      status_clear(status);
    }
    mutex_unlock(&self->changing);
  }
  intern_refs_destroy(&wanted.names);
  arena_destroy(&wanted.memory);
}

void TFE_ContextSetServerDefWithTimeoutAndRetries(TFE_Context *ctx, int keep_alive_secs,
                                                  const void *proto, size_t proto_len,
                                                  int64_t init_timeout_in_ms, int retries,
                                                  TF_Status *status, bool clear_existing_contexts) {
  if (status_require(ctx, "the context", status))
    apply(ctx, proto, proto_len,
          (change){false, keep_alive_secs, init_timeout_in_ms, retries, clear_existing_contexts},
          status);
}

void TFE_ContextSetServerDefWithTimeout(TFE_Context *ctx, int keep_alive_secs, const void *proto,
                                        size_t proto_len, int64_t init_timeout_in_ms,
                                        TF_Status *status, bool clear_existing_contexts) {
  TFE_ContextSetServerDefWithTimeoutAndRetries(ctx, keep_alive_secs, proto, proto_len,
                                               init_timeout_in_ms, 0, status,
                                               clear_existing_contexts);
}

void TFE_ContextSetServerDef(TFE_Context *ctx, int keep_alive_secs, const void *proto,
                             size_t proto_len, TF_Status *status) {
  TFE_ContextSetServerDefWithTimeout(ctx, keep_alive_secs, proto, proto_len, 0, status, false);
}

void TFE_ContextUpdateServerDefWithTimeout(TFE_Context *ctx, int keep_alive_secs, const void *proto,
                                           size_t proto_len, int64_t init_timeout_in_ms,
                                           TF_Status *status) {
  if (status_require(ctx, "the context", status))
    apply(ctx, proto, proto_len, (change){true, keep_alive_secs, .timeout_ms = init_timeout_in_ms},
          status);
}

void TFE_ContextUpdateServerDef(TFE_Context *ctx, int keep_alive_secs, const void *proto,
                                size_t proto_len, TF_Status *status) {
  TFE_ContextUpdateServerDefWithTimeout(ctx, keep_alive_secs, proto, proto_len, 0, status);
}
