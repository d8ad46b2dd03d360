#include "graph/exec/library.h"

#include "attrs/builder.h"
#include "core/buffer.h"
#include "core/lock.h"
#include "graph/function_def.h"
#include "graph/plan/program_plan.h"
#include "proto/model.pb-c.h"
#include "proto/text_wire.h"

typedef struct function_library {
  callee_library base;
  _Atomic uint64_t removals;
  pthread_mutex_t lock;
  stored_function *functions; /* a table, which holds references */
} function_library;

static function_library *library_of(const TFE_Context *context) {
  return (function_library *)context->functions;
}

uint64_t stored_function_removals(const TFE_Context *context) {
  const function_library *library = library_of(context);
  return library ? library->removals : 0;
}

static callee *find(callee_library *base, const char *name) {
  function_library *library = (function_library *)base;
  stored_function *function;
  mutex_lock(&library->lock);
  HASH_FIND_STR(library->functions, name, function);
  if (function) refcount_retain(&function->base.refs);
  mutex_unlock(&library->lock);
  return (callee *)function;
}

stored_function *stored_function_find(TFE_Context *context, const char *name) {
  callee_library *library = context->functions;
  return library ? (stored_function *)find(library, name) : NULL;
}

static void forget_plans(callee_library *base) {
  function_library *library = (function_library *)base;
  call_leftovers leftovers = {0};
  mutex_lock(&library->lock);
  for (stored_function *each = library->functions; each; each = each->hh.next)
    call_plan_take_all(each, &leftovers);
  mutex_unlock(&library->lock);
  call_leftovers_release(leftovers);
}

static void delete_library(callee_library *base) {
  function_library *library = (function_library *)base;
  stored_function *function = library->functions;
  HASH_CLEAR(hh, library->functions);
  for (stored_function *next; function; function = next) {
    next = function->hh.next;
    function->is_removed = true;
    stored_function_release(function);
  }
  pthread_mutex_destroy(&library->lock);
  mem_free(library);
}

static void delete_function(callee *base) {
  stored_function *function = (stored_function *)base;
  pthread_mutex_destroy(&function->lock);
  op_def_delete(function->def);
  arena_destroy(&function->memory);
  mem_free(function);
}

static TF_Code serialize(callee_library *base, TF_Buffer *out, TF_Status *status) {
  function_library *library = (function_library *)base;
  text wire = {0};
  mutex_lock(&library->lock);
  for (const stored_function *each = library->functions; each; each = each->hh.next)
    text_wire_add_field(&wire, WIRE_LIBRARY_FUNCTION, each->wire.at, wire_length(each->wire));
  mutex_unlock(&library->lock);
  TF_Code code =
      wire.failed ? status_no_memory(status) : buffer_fill(out, wire.data, wire.length, status);
  text_destroy(&wire);
  return code;
}

static bool has_function(TFE_Context *context, attr_value named) {
  return named.kind == ATTR_FUNC && TFE_ContextHasFunction(context, attr_bytes(named));
}

/* Whether the context has the function, or each of the list, that an attribute names. */
static bool has_functions(TFE_Context *context, const TF_AttrBuilder *node, const char *attr) {
  const attr_value *named = attr_set_lookup(&node->attrs, attr);
  if (!named || named->kind != ATTR_LIST) return named && has_function(context, *named);
  for (size_t i = 0; i < attr_length(*named); i++)
    if (!has_function(context, attr_items(*named)[i])) return false;
  return true;
}

static bool is_called(TFE_Context *context, const TF_AttrBuilder *node) {
  const char *name = builder_op_name(node);
  const control_op *op = control_op_find(name);
  if (op)
    return has_functions(context, node, op->functions[0]) &&
           (!op->functions[1] || has_functions(context, node, op->functions[1]));
  return !op_entry_is_taken(registry_find(context->registry, name)) &&
         TFE_ContextHasFunction(context, name);
}

static const callee_methods methods = {
    find,      forget_plans,         delete_library,  call_plan_get,
    is_called, program_plan_of_call, delete_function, serialize};

/* Adding */

static TF_Code read_function(stored_function *self, opyard_registry *registry, proto_reader wire,
                             TF_Status *status) {
  const char *bytes = arena_string(&self->memory, wire_chars(wire), wire_length(wire));
  if (!bytes) return status_no_memory(status);
  self->wire = wire_of(bytes, wire_length(wire));
  op_def *def;
  STATUS_RETURN_IF_ERROR(function_def_signature(self->wire, &def, status));
  self->def = def;
  /* Each of its kernels has already had its say on which errors mean a lost peer. */
  def->flags = OP_STATEFUL | OP_DISTRIBUTED_COMMUNICATION;
  STATUS_RETURN_IF_ERROR(function_def_check_name(def->name, registry, status));
  size_t length = strlen(def->name);
  op_entry *entry = self->base.entry = arena_zeroed(&self->memory, 1, sizeof *entry + length + 1);
  if (!entry) return status_no_memory(status);
  entry->registry = registry;
  entry->def = def;
  entry->name_length = length;
  memcpy(entry->name, def->name, length);
  return TF_OK;
}

static function_library *open_library(TFE_Context *context) {
  mutex_lock(&context->lock);
  function_library *library = library_of(context);
  if (!library && (library = mem_alloc(sizeof *library))) {
    *library = (function_library){{&methods}, .lock = PTHREAD_MUTEX_INITIALIZER};
    context->functions = &library->base;
  }
  mutex_unlock(&context->lock);
  return library;
}

static TF_Code insert_locked(function_library *library, stored_function *function,
                             TF_Status *status) {
  const op_entry *entry = function->base.entry;
  stored_function *present;
  HASH_FIND(hh, library->functions, entry->name, entry->name_length, present);
  if (present) {
    STATUS_RETURN_IF_ERROR(function_def_check_same(present->wire, function->wire, status));
    present->additions++;
    return TF_OK;
  }
  HASH_ADD_KEYPTR(hh, library->functions, entry->name, entry->name_length, function);
  if (!TABLE_WAS_ADDED(function)) return status_no_memory(status);
  refcount_retain(&function->base.refs);
  return TF_OK;
}

static void add(TFE_Context *context, proto_reader wire, TF_Status *status) {
  function_library *library = open_library(context);
  stored_function *function = library ? mem_alloc(sizeof *function) : NULL;
  if (!function) {
    status_no_memory(status);
    return;
  }
  *function =
      (stored_function){{&methods, .refs = 1}, .additions = 1, .lock = PTHREAD_MUTEX_INITIALIZER};
  if (read_function(function, context->registry, wire, status) == TF_OK) {
    mutex_lock(&library->lock);
    insert_locked(library, function, status);
    mutex_unlock(&library->lock);
  }
  stored_function_release(function);
}

void TFE_ContextAddFunctionDef(TFE_Context *ctx, const char *serialized_function_def, size_t size,
                               TF_Status *status) {
  if (!status_require(ctx && serialized_function_def, "the context or the FunctionDef", status))
    return;
  proto_reader wire = wire_of(serialized_function_def, size);
  if (proto_validate(&pb__function_def__descriptor, wire, status) == TF_OK) add(ctx, wire, status);
}

void TFE_ContextAddFunction(TFE_Context *ctx, TF_Function *function, TF_Status *status) {
  if (status_require(ctx && function, "the context or the function", status))
    add(ctx, function_def_of(function), status);
}

/* Asking and removing */

static void report_missing(const char *name, TF_Code code, TF_Status *status) {
  status_format(status, code, "the context has no function named %s", QUOTED(name));
}

void TFE_ContextRemoveFunction(TFE_Context *ctx, const char *name, TF_Status *status) {
  if (!status_require(ctx && name, "the context or the name", status)) return;
  stored_function *function = stored_function_find(ctx, name);
  if (!function) {
    report_missing(name, TF_INVALID_ARGUMENT, status);
    return;
  }
  function_library *library = library_of(ctx);
  mutex_lock(&library->lock);
  bool was_last = !function->is_removed && --function->additions == 0;
  if (was_last) {
    HASH_DELETE(hh, library->functions, function);
    function->is_removed = true;
    library->removals++;
  }
  mutex_unlock(&library->lock);
  if (was_last) {
    call_plan_forget_all(function);
    plan_cache_forget_function(&ctx->plans, name);
    stored_function_release(function);
  }
  stored_function_release(function);
}

unsigned char TFE_ContextHasFunction(TFE_Context *ctx, const char *name) {
  stored_function *function = ctx && name ? stored_function_find(ctx, name) : NULL;
  stored_function_release(function);
  return function != NULL;
}

void TFE_ContextGetFunctionDef(TFE_Context *ctx, const char *function_name, TF_Buffer *buf,
                               TF_Status *status) {
  if (!status_require(ctx && function_name && buf, "an argument", status)) return;
  stored_function *function = stored_function_find(ctx, function_name);
  if (function)
    buffer_fill(buf, function->wire.at, wire_length(function->wire), status);
  else
    report_missing(function_name, TF_NOT_FOUND, status);
  stored_function_release(function);
}

TF_Function *TFE_ContextGetFunction(TFE_Context *ctx, const char *name, TF_Status *status) {
  if (!status_require(ctx && name, "the context or the name", status)) return NULL;
  stored_function *function = stored_function_find(ctx, name);
  if (!function) {
    report_missing(name, TF_NOT_FOUND, status);
    return NULL;
  }
  TF_Function *copy =
      TF_FunctionImportFunctionDef(function->wire.at, wire_length(function->wire), status);
  stored_function_release(function);
  return copy;
}
