/* What an optimizer can ask: an item's lists of names, and the definitions of ops. */
#include "core/buffer.h"
#include "graph/grappler/item.h"
#include "graph/grappler/optimizers.h"
#include "proto/model.pb-c.h"
#include "registry/def_proto.h"

/* Lists of names. `list` is NULL if the item is. */

static void measure_list(const name_list *list, int *out_count, size_t *out_size,
                         TF_Status *status) {
  if (!status_require(list && out_count && out_size, "the item or a result", status)) return;
  *out_count = (int)list->count;
  *out_size = 0;
  for (size_t i = 0; i < list->count; i++) *out_size += strlen(list->items[i]);
}

static void copy_list(const name_list *list, char **values, size_t *lengths, int most,
                      char *storage, size_t room, TF_Status *status) {
  if (!status_require(list && (most <= 0 || !list->count || (values && lengths && storage)),
                      "the item or an array", status))
    return;
  for (size_t i = 0, used = 0; (int)i < most && i < list->count; used += lengths[i++]) {
    lengths[i] = strlen(list->items[i]);
    if (lengths[i] > room - used) {
      status_format(status, TF_INVALID_ARGUMENT,
                    "the storage has %zu bytes, but the first %zu names take %zu", room, i + 1,
                    used + lengths[i]);
      return;
    }
    values[i] = memcpy(storage + used, list->items[i], lengths[i]);
  }
}

void TF_GetNodesToPreserveListSize(const TF_GrapplerItem *item, int *num_values,
                                   size_t *storage_size, TF_Status *status) {
  measure_list(item ? &item->preserved : NULL, num_values, storage_size, status);
}

void TF_GetNodesToPreserveList(const TF_GrapplerItem *item, char **values, size_t *lengths,
                               int num_values, void *storage, size_t storage_size,
                               TF_Status *status) {
  copy_list(item ? &item->preserved : NULL, values, lengths, num_values, storage, storage_size,
            status);
}

void TF_GetFetchNodesListSize(const TF_GrapplerItem *item, int *num_values, size_t *storage_size,
                              TF_Status *status) {
  measure_list(item ? &item->fetched : NULL, num_values, storage_size, status);
}

void TF_GetFetchNodesList(const TF_GrapplerItem *item, char **values, size_t *lengths,
                          int num_values, void *storage, size_t storage_size, TF_Status *status) {
  copy_list(item ? &item->fetched : NULL, values, lengths, num_values, storage, storage_size,
            status);
}

/* Definitions */

struct TF_FunctionLibraryDefinition {
  name_entry *signatures;
  arena memory;
};

static void add_signature(TF_FunctionLibraryDefinition *self, proto_reader function) {
  proto_reader given = wire_get(function, WIRE_FUNCTION_SIGNATURE);
  const char *bytes = arena_string(&self->memory, wire_chars(given), wire_length(given));
  if (!bytes) return;
  proto_reader kept = wire_of(bytes, wire_length(given));
  name_entry *entry = name_table_enter(&self->signatures, wire_get(kept, WIRE_NAME), &self->memory);
  if (entry) entry->bytes = kept;
}

TF_FunctionLibraryDefinition *TF_NewFunctionLibraryDefinition(const TF_Buffer *graph_buf,
                                                              TF_Status *status) {
  if (!status_require(graph_buf && (graph_buf->data || !graph_buf->length), "the buffer", status))
    return NULL;
  proto_reader graph_def = wire_of(graph_buf->data ? graph_buf->data : "", graph_buf->length);
  if (proto_validate(&pb__graph_def__descriptor, graph_def, status) != TF_OK) return NULL;
  TF_FunctionLibraryDefinition *self = mem_zeroed(1, sizeof *self);
  for (proto_reader library; self && wire_next(&graph_def, WIRE_GRAPH_LIBRARY, &library);)
    for (proto_reader function; wire_next(&library, WIRE_LIBRARY_FUNCTION, &function);)
      add_signature(self, function);
  if (self && !self->memory.failed) return self;
  TF_DeleteFunctionLibraryDefinition(self);
  status_no_memory(status);
  return NULL;
}

void TF_DeleteFunctionLibraryDefinition(TF_FunctionLibraryDefinition *fn_lib) {
  if (!fn_lib) return;
  HASH_CLEAR(hh, fn_lib->signatures);
  arena_destroy(&fn_lib->memory);
  mem_free(fn_lib);
}

void TF_LookUpOpDef(TF_FunctionLibraryDefinition *fn_lib, const char *name, TF_Buffer *buf,
                    TF_Status *status) {
  if (!status_require(fn_lib && name && buf, "the library, the name or the buffer", status)) return;
  const name_entry *function = name_table_find(fn_lib->signatures, wire_of_string(name));
  const op_entry *op = function ? NULL : registry_require_op(optimizers_registry(), name, status);
  arena scratch = {0};
  if (function) buffer_fill(buf, function->bytes.at, wire_length(function->bytes), status);
  if (op) proto_finish_into(op_def_to_proto(op_entry_def(op), &scratch), &scratch, buf, status);
}
