/* The options of an import, and looking up the inputs that they map. */
#include <stdlib.h>

#include "graph/api/import.h"
#include "tensorflow/c/c_api_experimental.h"

TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void) {
  TF_ImportGraphDefOptions *opts = mem_alloc(sizeof *opts);
  if (opts)
    *opts = (TF_ImportGraphDefOptions){
        .prefix = "", .default_device = "", .validates_colocation = true};
  return opts;
}

void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *opts) {
  if (!opts) return;
  mem_free(opts->mappings.items);
  mem_free(opts->dependencies.items);
  mem_free(opts->outputs.items);
  mem_free(opts->operations.items);
  status_destroy(&opts->error);
  arena_destroy(&opts->memory);
  mem_free(opts);
}

static const char *keep(TF_ImportGraphDefOptions *opts, const char *string) {
  const char *copy = string ? arena_string(&opts->memory, string, strlen(string)) : NULL;
  if (!string)
    status_format(status_if_ok(&opts->error), TF_INVALID_ARGUMENT,
                  "a name in the import's options is NULL");
  else if (!copy)
    status_no_memory(status_if_ok(&opts->error));
  return copy ? copy : "";
}

static void add_ref(TF_ImportGraphDefOptions *opts, import_refs *list, const char *name, int index,
                    TF_Output target) {
  import_ref *items = mem_grow(list->items, list->count, &list->capacity, sizeof *items);
  if (!items) {
    status_no_memory(status_if_ok(&opts->error));
    return;
  }
  list->items = items;
  items[list->count] =
      (import_ref){wire_of_string(keep(opts, name)), index, target, list->count, false};
  list->count++;
}

void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *opts, const char *prefix) {
  if (opts) opts->prefix = keep(opts, prefix);
}

void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *opts, const char *device) {
  if (opts) opts->default_device = keep(opts, device);
}

void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *opts,
                                              unsigned char uniquify_names) {
  if (opts) opts->uniquifies_names = uniquify_names;
}

void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *opts,
                                               unsigned char uniquify_prefix) {
  if (opts) opts->uniquifies_prefix = uniquify_prefix;
}

void TF_ImportGraphDefOptionsSetValidateColocationConstraints(TF_ImportGraphDefOptions *opts,
                                                              unsigned char enable) {
  if (opts) opts->validates_colocation = enable;
}

void opyard_import_options_set_pruning(TF_ImportGraphDefOptions *options, bool prunes) {
  if (options) options->prunes = prunes;
}

void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *opts, const char *src_name,
                                             int src_index, TF_Output dst) {
  if (opts) add_ref(opts, &opts->mappings, src_name, src_index, dst);
}

void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions *opts,
                                                    const char *src_name, TF_Operation *dst) {
  if (opts) add_ref(opts, &opts->mappings, src_name, API_CONTROL, (TF_Output){dst, API_CONTROL});
}

void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *opts,
                                                  TF_Operation *oper) {
  if (opts) add_ref(opts, &opts->dependencies, "", API_CONTROL, (TF_Output){oper, API_CONTROL});
}

void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *opts, const char *oper_name,
                                             int index) {
  if (opts) add_ref(opts, &opts->outputs, oper_name, index, (TF_Output){0});
}

void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *opts,
                                                const char *oper_name) {
  if (opts) add_ref(opts, &opts->operations, oper_name, API_CONTROL, (TF_Output){0});
}

int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions *opts) {
  return opts ? (int)opts->outputs.count : 0;
}

int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions *opts) {
  return opts ? (int)opts->operations.count : 0;
}

/* Mappings */

static int compare_sources(const void *left, const void *right) {
  const import_ref *a = left, *b = right;
  size_t a_length = wire_length(a->name), b_length = wire_length(b->name);
  int order = memcmp(a->name.at, b->name.at, a_length < b_length ? a_length : b_length);
  if (order == 0) order = (a_length > b_length) - (a_length < b_length);
  return order ? order : (a->index > b->index) - (a->index < b->index);
}

static int compare_latest_first(const void *left, const void *right) {
  const import_ref *a = left, *b = right;
  int order = compare_sources(a, b);
  return order ? order : (a->sequence < b->sequence) - (a->sequence > b->sequence);
}

static TF_Code check_target(const api_import *self, const import_ref *ref) {
  STATUS_RETURN_IF_ERROR(api_check_operation(self->graph, ref->target.oper, self->status));
  int index = ref->target.index;
  if (ref->index == API_CONTROL
          ? index == API_CONTROL
          : index >= 0 && index < ref->target.oper->node->signature->outputs.count)
    return TF_OK;
  return status_invalid(self->status, "output %d of %s cannot be mapped to output %d of %s",
                        ref->index, WIRE_QUOTED(ref->name), index,
                        QUOTED(ref->target.oper->node->name));
}

TF_Code import_prepare_mappings(api_import *self) {
  const import_refs *given = &self->options->mappings, *dependencies = &self->options->dependencies;
  for (size_t i = 0; i < dependencies->count; i++)
    STATUS_RETURN_IF_ERROR(check_target(self, &dependencies->items[i]));
  if (given->count == 0) return TF_OK;
  import_ref *sorted = self->mappings = arena_alloc(&self->scratch, given->count * sizeof *sorted);
  if (!sorted) return status_no_memory(self->status);
  memcpy(sorted, given->items, given->count * sizeof *sorted);
  qsort(sorted, given->count, sizeof *sorted, compare_latest_first);
  for (size_t i = 0; i < given->count; i++) {
    if (i && compare_sources(&sorted[i], &sorted[self->mapping_count - 1]) == 0) continue;
    STATUS_RETURN_IF_ERROR(check_target(self, &sorted[i]));
    sorted[self->mapping_count++] = sorted[i];
  }
  return TF_OK;
}

import_ref *import_find_mapping(const api_import *self, proto_reader name, int index) {
  if (self->mapping_count == 0) return NULL;
  import_ref key = {.name = name, .index = index};
  return bsearch(&key, self->mappings, self->mapping_count, sizeof key, compare_sources);
}
