/* The table of checks, and the sets of them that tensors carry. */
#include "core/lock.h"
#include "devices/gpu/driver.h"

enum { WORD_BITS = 64, SLOT_WORDS = GPU_CHECK_SLOTS / WORD_BITS };

typedef struct check_source {
  char op[32];
  gpu_complaint complaint;
} check_source;

typedef struct check_table {
  void *on_device; /* a gpu_fault for each slot */
  gpu_fault on_host[GPU_CHECK_SLOTS];
  check_source sources[GPU_CHECK_SLOTS];
} check_table;

typedef struct check_failure {
  struct check_failure *earlier;
  int slot;
  check_source source;
  gpu_fault fault;
} check_failure;

/* The outcomes of one filling of a stream's table, for the tensors that outlast it. Slots are used
 * in order, and all of one log's are read before the next log starts. */
typedef struct check_log {
  refcount refs;
  device *gpu;
  gpu_checker *checker;
  uint64_t serial;    /* greater in a later log, of any device */
  _Atomic int queued; /* the slots whose kernels are on the stream */
  _Atomic int read;   /* those whose outcome is known, and is in the next two fields */
  _Atomic uint64_t failed[SLOT_WORDS];
  _Atomic(check_failure *) last_failure;
} check_log;

/* Some of a log's checks. */
typedef struct check_group {
  check_log *log;
  int end; /* past the last slot */
  uint64_t slots[SLOT_WORDS];
} check_group;

/* The groups are in the order of their logs. When a set is made, those that have passed are left
 * out, and so are those after one that has failed. What remains is at most one for each table and
 * one more. */
typedef struct check_set {
  deferred_checks base;
  int count, capacity;
  check_group groups[];
} check_set;

static uint64_t bit_of(int slot) { return (uint64_t)1 << slot % WORD_BITS; }

/* Logs. */

/* Each log has a ticket of its own, so the table needs no clearing between them. None is 0. */
static uint32_t ticket_of(const check_log *log) { return (uint32_t)(log->serial % UINT32_MAX) + 1; }

static void release_log(check_log *log) {
  if (!log || !refcount_release(&log->refs)) return;
  for (check_failure *failure = log->last_failure, *earlier; failure; failure = earlier) {
    earlier = failure->earlier;
    mem_free(failure);
  }
  mem_free(log);
}

static TF_Code read_table(check_log *log, TF_Status *status) {
  device *base = log->gpu;
  check_table *table = log->checker->table;
  /* The copy must follow every check in the log, and a caller's stream follows only its own. */
  if (log->checker != &gpu_current_stream(base)->checker) gpu_use_own_stream(base);
  int queued = log->queued;
  STATUS_RETURN_IF_ERROR(base->driver->copy_out(base, table->on_host, table->on_device,
                                                (size_t)queued * sizeof(gpu_fault), status));
  for (int slot = log->read; slot < queued; log->read = ++slot) {
    if (table->on_host[slot].ticket != ticket_of(log)) continue;
    check_failure *failure = mem_alloc(sizeof *failure);
    if (!failure) return status_no_memory(status);
    *failure = (check_failure){log->last_failure, slot, table->sources[slot], table->on_host[slot]};
    log->last_failure = failure;
    log->failed[slot / WORD_BITS] |= bit_of(slot);
  }
  return TF_OK;
}

/* Waits until the outcome of each slot below `end` is known. */
static TF_Code read_until(check_log *log, int end, TF_Status *status) {
  if (log->read >= end) return TF_OK;
  mutex_lock(&log->checker->read_lock);
  TF_Code code = log->read >= end ? TF_OK : read_table(log, status);
  mutex_unlock(&log->checker->read_lock);
  return code;
}

static COLD TF_Code report(const check_log *log, int slot, TF_Status *status) {
  const check_failure *failure = log->last_failure;
  while (failure->slot != slot) failure = failure->earlier;
  gpu_complaint complaint = failure->source.complaint;
  text *message = status_begin(status, TF_INVALID_ARGUMENT);
  text_format(message, "the value depends on an op that failed. %s on GPU:%d: ", failure->source.op,
              log->gpu->name.id);
  if (complaint.reason)
    text_add(message, complaint.reason);
  else
    text_format(message, "element %lld of indices is %lld, but must be in [0, %lld)",
                failure->fault.position, failure->fault.value, (long long)complaint.index_limit);
  return TF_INVALID_ARGUMENT;
}

/* Groups. Neither of these two waits. */

/* The first slot that is known to have failed, or -1. */
static int first_failure(const check_group *group) {
  for (int w = 0; group->log->last_failure && w < SLOT_WORDS; w++) {
    uint64_t failed = group->slots[w] & group->log->failed[w];
    if (failed) return w * WORD_BITS + __builtin_ctzll(failed);
  }
  return -1;
}

static bool has_passed(const check_group *group) {
  return group->log->read >= group->end && first_failure(group) < 0;
}

/* Sets. */

static size_t set_size(int groups) {
  return sizeof(check_set) + (size_t)groups * sizeof(check_group);
}

static TF_Code verify_set(const deferred_checks *checks, TF_Status *status) {
  const check_set *self = (const check_set *)checks;
  for (const check_group *group = self->groups; group < self->groups + self->count; group++) {
    STATUS_RETURN_IF_ERROR(read_until(group->log, group->end, status));
    int slot = first_failure(group);
    if (slot >= 0) return report(group->log, slot, status);
  }
  return TF_OK;
}

static void destroy_set(deferred_checks *checks) {
  check_set *self = (check_set *)checks;
  for (int i = 0; i < self->count; i++) release_log(self->groups[i].log);
  pool_give(self, set_size(self->capacity));
}

static check_set *new_set(int capacity) {
  check_set *self = pool_take(set_size(capacity));
  if (self) *self = (check_set){{1, verify_set, destroy_set}, 0, capacity};
  return self;
}

/* Adds a group whose log is not older than those of the set. */
static void append(check_set *self, const check_group *group) {
  check_group *last = self->count ? &self->groups[self->count - 1] : NULL;
  if (has_passed(group)) return;
  if (last && last->log == group->log) {
    if (last->end < group->end) last->end = group->end;
    for (int w = 0; w < SLOT_WORDS; w++) last->slots[w] |= group->slots[w];
  } else if (!last || first_failure(last) < 0) {
    refcount_retain(&group->log->refs);
    self->groups[self->count++] = *group;
  }
}

static check_set *new_union(const check_set *a, const check_set *b) {
  check_set *self = new_set(a->count + b->count);
  for (int i = 0, j = 0; self && (i < a->count || j < b->count);) {
    bool takes_a =
        j == b->count || (i < a->count && a->groups[i].log->serial < b->groups[j].log->serial);
    append(self, takes_a ? &a->groups[i++] : &b->groups[j++]);
  }
  return self;
}

static bool has_group(const check_set *self, const check_group *group) {
  for (int i = 0; self && i < self->count; i++) {
    if (self->groups[i].log != group->log) continue;
    uint64_t missing = 0;
    for (int w = 0; w < SLOT_WORDS; w++) missing |= group->slots[w] & ~self->groups[i].slots[w];
    return !missing;
  }
  return false;
}

/* Whether `self` has each check of `other` that is not known to have passed. NULL is empty. */
static bool covers(const check_set *self, const check_set *other) {
  for (int i = 0; other && other != self && i < other->count; i++)
    if (!has_passed(&other->groups[i]) && !has_group(self, &other->groups[i])) return false;
  return true;
}

/* Adds the checks of `more` to `*checks`, which it may replace. Both may be NULL. */
static TF_Code add_checks(deferred_checks **checks, deferred_checks *more, TF_Status *status) {
  const check_set *a = (const check_set *)*checks, *b = (const check_set *)more;
  if (covers(a, b)) return TF_OK;
  deferred_checks *both =
      !a || covers(b, a) ? deferred_checks_retain(more) : (deferred_checks *)new_union(a, b);
  if (!both) return status_no_memory(status);
  deferred_checks_release(*checks);
  *checks = both;
  return TF_OK;
}

static void add_to_output(TF_OpKernelContext *context, TF_Tensor *output, deferred_checks *more) {
  deferred_checks *checks = deferred_checks_retain(output->storage->checks);
  add_checks(&checks, more, status_if_ok(&context->status));
  storage_set_checks(output->storage, checks);
}

/* Making a check. */

void gpu_checker_init(gpu_checker *self) {
  pthread_mutex_init(&self->queue_lock, NULL);
  pthread_mutex_init(&self->read_lock, NULL);
}

static bool is_exhausted(TF_Code code) { return code == TF_RESOURCE_EXHAUSTED; }

/* The table lasts for good, so it is kept out of the heap, whose limit is for tensors. */
static COLD TF_Code make_table(gpu_checker *self, device *base, TF_Status *status) {
  const heap_source *source = base->heap->source;
  check_table *table = mem_zeroed(1, sizeof *table);
  if (!table) return status_no_memory(status);
  TF_Code code;
  STATUS_TRY(GPU_RETRY(base, is_exhausted,
                       source->obtain(base, sizeof table->on_host, &table->on_device, status)));
  status_clear(status);
  code = gpu_upload(base, table->on_device, table->on_host, sizeof table->on_host, status);
  if (code == TF_OK) {
    self->table = table;
    return TF_OK;
  }
  source->release(base, table->on_device);
done:
  mem_free(table);
  return code;
}

static TF_Code ensure_free_slot(gpu_checker *self, device *gpu, TF_Status *status) {
  static _Atomic uint64_t log_count;
  if (LIKELY(self->log && self->log->queued < GPU_CHECK_SLOTS)) return TF_OK;
  if (!self->table) STATUS_RETURN_IF_ERROR(make_table(self, gpu, status));
  if (self->log) STATUS_RETURN_IF_ERROR(read_until(self->log, GPU_CHECK_SLOTS, status));
  check_log *next = mem_alloc(sizeof *next);
  if (!next) return status_no_memory(status);
  *next = (check_log){.refs = 1, .gpu = gpu, .checker = self, .serial = log_count++};
  release_log(self->log);
  self->log = next;
  return TF_OK;
}

void *gpu_check_begin(TF_OpKernelContext *context, gpu_complaint complaint, gpu_check *out_check) {
  if (context->status.code != TF_OK) return NULL;
  device *gpu = context->plan->device;
  gpu_checker *self = &gpu_current_stream(gpu)->checker;
  mutex_lock(&self->queue_lock);
  if (ensure_free_slot(self, gpu, &context->status) != TF_OK) {
    mutex_unlock(&self->queue_lock);
    return NULL;
  }
  *out_check = (gpu_check){self->log->queued, ticket_of(self->log)};
  check_source *source = &self->table->sources[out_check->slot];
  *source = (check_source){.complaint = complaint};
  const char *op = context->plan->def->name;
  memcpy(source->op, op, strnlen(op, sizeof source->op - 1));
  return self->table->on_device;
}

void gpu_check_end(TF_OpKernelContext *context, TF_Tensor *output) {
  gpu_checker *self = &gpu_current_stream(context->plan->device)->checker;
  check_log *log = self->log;
  refcount_retain(&log->refs);
  int slot = log->queued++;
  mutex_unlock(&self->queue_lock);

  check_set *own = new_set(1);
  if (!own) {
    release_log(log);
    status_no_memory(status_if_ok(&context->status));
    return;
  }
  own->groups[own->count++] = (check_group){log, slot + 1, {0}};
  own->groups->slots[slot / WORD_BITS] = bit_of(slot);
  add_to_output(context, output, &own->base);
  deferred_checks_release(&own->base);
}

/* Passing checks on. */

/* Whether the kernel may leave something of its inputs' values where no check can follow: in host
 * memory, or in state that only a user's kernel knows of. */
static bool leaks_inputs(const plan *self) {
  bool leaks = self->kernel->origin && (self->def->flags & OP_STATEFUL || !self->output_count);
  for (int i = 0; i < self->output_count; i++) leaks |= !self->outputs[i].memory;
  return leaks;
}

/* Whether only this run can see the output's storage: it is new, or an input's that is spent. */
static bool is_private(const TF_OpKernelContext *context, const TF_Tensor *output) {
  uint32_t holders = 1;
  for (int i = 0; holders == 1 && i < context->plan->input_count; i++)
    holders += context->inputs[i]->storage == output->storage &&
               context->input_is_spent(context->inputs[i]);
  return output->storage->refs == holders;
}

static void pass_on(TF_OpKernelContext *context, deferred_checks *checks) {
  for (int i = 0; i < context->plan->output_count && context->status.code == TF_OK; i++) {
    TF_Tensor *output = context->outputs[i];
    if (!kernel_output_is_right(output, &context->plan->outputs[i]) || output->count == 0 ||
        covers((const check_set *)output->storage->checks, (const check_set *)checks))
      continue;
    /* Bytes that others hold too must not get errors that are none of theirs. */
    if (is_private(context, output))
      add_to_output(context, output, checks);
    else
      verify_set(checks, &context->status);
  }
}

void gpu_compute_with_checks(void *state, TF_OpKernelContext *context) {
  const plan *self = context->plan;
  TF_Status *status = &context->status;
  deferred_checks *checks = NULL;
  /* A decomposition's parts pass them on themselves. */
  bool needs_none =
      self->code.decompose || self->def->traits & (OP_FORWARDS_INPUTS | OP_READS_ONLY_SHAPES);
  for (int i = 0; !needs_none && i < self->input_count && status->code == TF_OK; i++)
    if (context->inputs[i]->storage->checks)
      add_checks(&checks, context->inputs[i]->storage->checks, status);
  if (checks && status->code == TF_OK && leaks_inputs(self)) verify_set(checks, status);
  if (status->code == TF_OK) plan_compute(state, context);
  if (!checks) return;
  if (context->pending > 0) kernel_wait(context);
  pass_on(context, checks);
  deferred_checks_release(checks);
}
