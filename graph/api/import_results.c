/* What an import gives back. */
#include "graph/api/import.h"

/* Its `oper` is NULL if the GraphDef has no such node or output. */
static TF_Output find_imported(const api_import *self, const import_ref *ref) {
  const graph_node *node = importer_find(&self->importer, ref->name);
  TF_Operation *operation = node ? node->operation : NULL;
  bool is_there = ref->index >= API_CONTROL && ref->index < TF_OperationNumOutputs(operation);
  return (TF_Output){is_there ? operation : NULL, ref->index};
}

TF_Code import_fill_results(api_import *self, TF_ImportGraphDefResults *out) {
  const import_refs *outputs = &self->options->outputs, *operations = &self->options->operations;
  out->outputs = arena_alloc(&out->memory, outputs->count * sizeof(TF_Output));
  out->operations = arena_alloc(&out->memory, operations->count * sizeof(void *));
  out->missing_names = arena_alloc(&out->memory, self->mapping_count * sizeof(void *));
  out->missing_indexes = arena_alloc(&out->memory, self->mapping_count * sizeof(int));
  if (out->memory.failed) return status_no_memory(self->status);

  for (size_t i = 0; i < outputs->count; i++) {
    const import_ref *ref = &outputs->items[i],
                     *mapping = import_find_mapping(self, ref->name, ref->index);
    out->outputs[out->output_count] = mapping ? mapping->target : find_imported(self, ref);
    if (!out->outputs[out->output_count++].oper)
      return status_invalid(self->status, "the GraphDef has no output %d of %s", ref->index,
                            WIRE_QUOTED(ref->name));
  }
  for (size_t i = 0; i < operations->count; i++)
    if (!(out->operations[out->operation_count++] =
              find_imported(self, &operations->items[i]).oper))
      return status_invalid(self->status, "the GraphDef has no node %s",
                            WIRE_QUOTED(operations->items[i].name));
  for (size_t i = 0; i < self->mapping_count; i++) {
    const import_ref *ref = &self->mappings[i];
    const graph_node *node = importer_find(&self->importer, ref->name);
    if (ref->was_used || (node && !node->operation) || find_imported(self, ref).oper) continue;
    out->missing_names[out->missing_count] =
        arena_string(&out->memory, wire_chars(ref->name), wire_length(ref->name));
    out->missing_indexes[out->missing_count++] = ref->index;
  }
  return out->memory.failed ? status_no_memory(self->status) : TF_OK;
}

void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results, int *num_outputs,
                                           TF_Output **outputs) {
  if (num_outputs) *num_outputs = results ? results->output_count : 0;
  if (outputs) *outputs = results ? results->outputs : NULL;
}

void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results, int *num_opers,
                                              TF_Operation ***opers) {
  if (num_opers) *num_opers = results ? results->operation_count : 0;
  if (opers) *opers = results ? results->operations : NULL;
}

void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults *results,
                                                        int *num_missing_unused_input_mappings,
                                                        const char ***src_names,
                                                        int **src_indexes) {
  if (num_missing_unused_input_mappings)
    *num_missing_unused_input_mappings = results ? results->missing_count : 0;
  if (src_names) *src_names = results ? results->missing_names : NULL;
  if (src_indexes) *src_indexes = results ? results->missing_indexes : NULL;
}

void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results) {
  if (!results) return;
  arena_destroy(&results->memory);
  mem_free(results);
}
