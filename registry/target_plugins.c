/* Declaring in a target the ops and kernels that the program and its plug-ins have registered. */
#include "core/lock.h"
#include "registry/def_proto.h"

static TF_Code declare_op(opyard_registry *target, op_entry *source, TF_Status *status) {
  const op_def *def = op_entry_def(source);
  const op_entry *present = registry_find(target, source->name);
  if (!def || !def->origin || op_entry_is_taken(present)) return TF_OK;
  arena memory = {0};
  const Pb__OpList *list = op_list_to_proto((op_entry *[]){source, NULL}, &memory);
  op_def *copy = NULL;
  TF_Code code =
      memory.failed ? status_no_memory(status) : op_def_from_proto(list->op[0], &copy, status);
  arena_destroy(&memory);
  if (code != TF_OK) return code;
  copy->origin = def->origin;
  return registry_add_op(target, copy, status);
}

/* A copy has no code, and its `code.data` remembers the original. */
static bool is_declared(opyard_registry *target, const kernel_def *original) {
  const op_entry *entry = registry_find(target, original->op);
  const kernel_def *kernel;
  for (size_t i = 0; entry && (kernel = op_entry_kernel(entry, i)); i++)
    if (kernel->code.data == original) return true;
  return false;
}

static TF_Code declare_kernel(opyard_registry *target, const kernel_def *original,
                              TF_Status *status) {
  if (!original->origin || is_declared(target, original)) return TF_OK;
  TF_Code code;
  kernel_def *copy;
  STATUS_TRY(kernel_def_new(original->op, original->device_type, &copy, status));
  copy->priority = original->priority;
  copy->origin = original->origin;
  copy->code.data = original;
  if (original->name && !(copy->name = mem_strdup(original->name)))
    STATUS_TRY(status_no_memory(status));
  if (original->label) STATUS_TRY(kernel_def_set_label(copy, original->label, status));
  for (size_t i = 0; i < original->constraint_count; i++)
    STATUS_TRY(kernel_def_constrain(copy, original->constraints[i].attr,
                                    attr_retain(original->constraints[i].allowed), status));
  for (size_t i = 0; i < original->host_memory_count; i++)
    STATUS_TRY(kernel_def_add_host_memory(copy, original->host_memory[i], status));
  return registry_add_kernel(target, copy, status);
done:
  kernel_def_delete(copy);
  return code;
}

TF_Code opyard_registry_add_plugins(opyard_registry *target, TF_Status *status) {
  /* Without it, two calls could both add a kernel. */
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  status_clear(status);
  if (!target || target->is_default || target->layer) return TF_OK;
  opyard_registry *source = registry_or_default(NULL, status);
  if (!source) return TF_RESOURCE_EXHAUSTED;
  target->has_plugins = true;
  arena memory = {0};
  op_entry **entry = registry_list(source, &memory);
  TF_Code code = entry ? TF_OK : status_no_memory(status);
  mutex_lock(&lock);
  for (; code == TF_OK && *entry; entry++) {
    code = declare_op(target, *entry, status);
    const kernel_def *kernel;
    for (size_t i = 0; code == TF_OK && (kernel = op_entry_kernel(*entry, i)); i++)
      code = declare_kernel(target, kernel, status);
  }
  mutex_unlock(&lock);
  arena_destroy(&memory);
  return code;
}
