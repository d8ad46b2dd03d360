#include "graph/partition/compiled.h"

#include "core/lock.h"
#include "core/log.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static compiled_partition *table; /* of all contexts; it holds no references */

static void destroy(compiled_partition *self) {
  if (self->kernel) plan_destroy(&self->plan);
  kernel_def_delete(self->kernel);
  intern_refs_destroy(&self->def.names);
  arena_destroy(&self->def.memory);
  partition_release(self->partition);
  delegate_release(self->delegate);
  text_destroy(&self->key);
  mem_free(self);
}

void compiled_partition_release(compiled_partition *self) {
  if (!self) return;
  mutex_lock(&table_lock);
  bool was_last = --self->holders == 0;
  if (was_last) HASH_DELETE(hh, table, self);
  mutex_unlock(&table_lock);
  if (was_last) destroy(self);
}

static compiled_partition *find(const text *key) {
  compiled_partition *found;
  mutex_lock(&table_lock);
  HASH_FIND(hh, table, key->data, key->length, found);
  if (found) found->holders++;
  mutex_unlock(&table_lock);
  return found;
}

static TF_Code add(compiled_partition *self, TF_Status *status) {
  mutex_lock(&table_lock);
  HASH_ADD_KEYPTR(hh, table, self->key.data, self->key.length, self);
  bool was_added = TABLE_WAS_ADDED(self);
  mutex_unlock(&table_lock);
  return was_added ? TF_OK : status_no_memory(status);
}

/* The partition keeps the constants whose addresses are in the key, and the entry its delegate. */
static TF_Code write_key(compiled_partition *self, const device *where, TF_Status *status) {
  const uint64_t owners[] = {(uintptr_t)self->delegate, self->context_serial, (uintptr_t)where};
  text_add_bytes(&self->key, owners, sizeof owners);
  const char *function = self->partition->base.function;
  return partition_write_function(self->partition, function ? function : "", true, &self->key,
                                  status);
}

/* In the delegate's turn. */
static TF_Code compile(compiled_partition *self, const TFE_Context *context, device *where,
                       TF_Status *status) {
  opyard_delegate *by = self->delegate;
  partition *part = self->partition;
  STATUS_RETURN_IF_ERROR(partition_set_name(part, by->compiled_count++, status));
  STATUS_RETURN_IF_ERROR(compiled_partition_define(self, status));
  TF_Status why = {0};
  TF_KernelBuilder *builder = by->def.compile(by->def.arg, &part->base, &why);
  if (why.code != TF_OK)
    TF_DeleteKernelBuilder(builder);
  else
    compiled_partition_create_kernel(self, builder, context, where, &why);
  if (!self->kernel)
    part->base.failure = partition_keep(part, *TF_Message(&why) ? TF_Message(&why) : "it failed");
  status_destroy(&why);
  return part->memory.failed ? status_no_memory(status) : add(self, status);
}

static void log_failure(const opyard_partition *part, const TFE_Context *context) {
  if (part->failure && (log_has_handler() || (context->detours & DETOUR_LOG)))
    log_line(OPYARD_LOG_WARNING,
             "the delegate %s did not compile the partition that starts at %s, so its nodes run as "
             "usual: %s",
             part->delegate, QUOTED(part->nodes[0]->name), part->failure);
}

TF_Code compiled_partition_get(opyard_delegate *delegate, partition *part, TFE_Context *context,
                               device *where, compiled_partition **out, TF_Status *status) {
  *out = NULL;
  compiled_partition *self = mem_alloc(sizeof *self);
  if (!self) return status_no_memory(status);
  refcount_retain(&delegate->refs);
  refcount_retain(&part->refs);
  *self = (compiled_partition){
      .partition = part, .delegate = delegate, .context_serial = context->serial, .holders = 1};
  TF_Code code = write_key(self, where, status);
  if (code == TF_OK && delegate_begin_turn(delegate)) {
    if (!(*out = find(&self->key)) && (code = compile(self, context, where, status)) == TF_OK)
      *out = self;
    delegate_end_turn(delegate);
  }
  if (*out == self)
    log_failure(&part->base, context);
  else
    destroy(self);
  return code;
}

opyard_partitions *opyard_context_delegated(TFE_Context *ctx, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return NULL;
  opyard_partitions *list = mem_zeroed(1, sizeof *list);
  TF_Code code = list ? TF_OK : status_no_memory(status);
  mutex_lock(&table_lock);
  for (const compiled_partition *each = table; each && code == TF_OK; each = each->hh.next)
    if (each->context_serial == ctx->serial) code = partitions_add(list, each->partition, status);
  mutex_unlock(&table_lock);
  if (code == TF_OK) return list;
  opyard_partitions_delete(list);
  return NULL;
}
