/* Makes constants of the variables that a session's run only reads, so that the other passes treat
 * a SavedModel like its frozen twin. The session's variable_watch notices when one is assigned.
 *
 * First the handles become constants. A read of a constant handle is then a constant, in this
 * program and in the bodies that it passes the handle to. */
#include "graph/constant.h"
#include "graph/passes/passes.h"
#include "registry/recipe.h"
#include "runtime/resource/variable.h"

typedef struct written_variable {
  const variable *variable;
  UT_hash_handle hh;
} written_variable;

bool pass_freeze_allows(const compiler *self, const TF_Tensor *handle) {
  const variable *behind = handle->count == 1 ? variable_behind(handle) : NULL;
  written_variable *found;
  HASH_FIND_PTR(self->written, &behind, found);
  return behind && !found && !self->may_write_any_variable && !self->callees_write_resources;
}

void pass_freeze_forget(compiler *self) { HASH_CLEAR(hh, self->written); }

/* An unnamed variable is a new one in each run. */
static TF_Code make_handle_constant(compiler *self, graph_node *node) {
  attr_value name = *attr_set_lookup(&node->signature->attrs, "shared_name");
  if (text_spells(attr_bytes(name), attr_length(name), VARIABLE_UNNAMED)) return TF_OK;
  STATUS_RETURN_IF_ERROR(compiler_plan(self, node));
  TF_Tensor *handle = tensor_new(self->status);
  if (!handle) return TF_RESOURCE_EXHAUSTED;
  TF_Code code = kernel_run(node->plan, NULL, &handle, kernel_never_spent, NULL, self->status);
  if ((node->outputs->constant = tensor_finish(handle, code))) compiler_remove(node);
  return code;
}

static TF_Code note_written(compiler *self, const TF_Tensor *handle) {
  const variable *behind = handle && handle->count == 1 ? variable_behind(handle) : NULL;
  self->may_write_any_variable |= !behind;
  if (!behind || !pass_freeze_allows(self, handle)) return TF_OK;
  written_variable *added = arena_alloc(&self->graph.memory, sizeof *added);
  if (!added) return status_no_memory(self->status);
  added->variable = behind;
  HASH_ADD_PTR(self->written, variable, added);
  return TABLE_WAS_ADDED(added) ? TF_OK : status_no_memory(self->status);
}

static TF_Code follow_handles(compiler *self, graph_node *node) {
  /* A body knows nothing of what its caller writes, so it trusts only the handles that it gets. */
  if (graph_has_trait(node, OP_NAMES_VARIABLE) && !self->out->function)
    return make_handle_constant(self, node);
  bool writes = graph_writes_resources(node);
  for (uint32_t i = 0; i < node->input_count; i++) {
    const graph_value *input = node->inputs[i];
    if (input->dtype != TF_RESOURCE) continue;
    if (writes)
      STATUS_RETURN_IF_ERROR(note_written(self, input->constant));
    else if (input->constant && graph_has_trait(node, OP_FORWARDS_INPUTS))
      STATUS_RETURN_IF_ERROR(graph_set_constant(&node->outputs[i], input->constant, self->status));
  }
  return TF_OK;
}

static void write_gather(recipe *r) {
  const attr_value *batch_dims = op_def_attr_value(r->def, r->attrs, intern_existing("batch_dims"));
  if (!batch_dims || batch_dims->bits < 0 || batch_dims->bits > SHAPE_MAX_RANK) return;
  recipe_value table = RECIPE_OP(r, "ReadVariableOp", DTYPE_NONE, recipe_input(0));
  recipe_set(r, "dtype", attr_type(recipe_type(r, "dtype")));
  recipe_value axis = recipe_scalar(r, TF_INT32, (double)batch_dims->bits);
  recipe_output(r, RECIPE_OP(r, "GatherV2", DTYPE_NONE, table, recipe_input(1), axis));
  recipe_set(r, "Tparams", attr_type(recipe_type(r, "dtype")));
  recipe_set(r, "Tindices", attr_type(recipe_type(r, "Tindices")));
  recipe_set(r, "Taxis", attr_type(TF_INT32));
  recipe_set(r, "batch_dims", *batch_dims);
}

static bool gathers_from_constant(const compiler *self, const graph_node *node) {
  if (node->is_removed || !node->where.kernel || !graph_is_op(node, "ResourceGather") ||
      node->where.device->driver || dtype_is_boxed(node->outputs->dtype))
    return false;
  if (!self->out->linker) return !self->out->writes_resources && !self->source->outermost.instance;
  const TF_Tensor *handle = node->inputs[0]->constant;
  TF_Tensor value = {0};
  bool is = handle && pass_freeze_allows(self, handle) &&
            variable_behind(handle)->device == node->where.device &&
            variable_watch_freeze(self->out->linker->watch, handle, &value, NULL) == TF_OK &&
            value.storage && value.dtype == node->outputs->dtype;
  tensor_clear(&value);
  return is;
}

TF_Code compiler_split_gathers(compiler *self) {
  static const kernel_code code = {.decompose = write_gather};
  return compiler_decompose(self, gathers_from_constant, &code);
}

enum { READ_BY_HOST_FALLBACK = 1, READ_OTHERWISE = 2 };

/* Who reads the elements of each value, by its id. NULL if memory ran out. */
static uint8_t *find_readers(const graph *of) {
  uint8_t *readers = mem_zeroed(of->value_count, sizeof *readers);
  for (size_t id = of->nodes.count; readers && id-- > 0;) {
    const graph_node *node = of->nodes.items[id];
    if (graph_has_trait(node, OP_READS_ONLY_SHAPES)) continue;
    const kernel_def *kernel = node->where.kernel;
    bool is_on_host = kernel && kernel->kind == OPYARD_KIND_FALLBACK && kernel->host_memory_count;
    uint8_t reader = is_on_host ? READ_BY_HOST_FALLBACK : READ_OTHERWISE;
    bool forwards = graph_has_trait(node, OP_FORWARDS_INPUTS);
    for (uint32_t i = 0; i < node->input_count; i++)
      readers[graph_value_id(node->inputs[i])] |=
          forwards ? readers[graph_value_id(&node->outputs[i])] : reader;
  }
  return readers;
}

/* Constants are in host memory. So a variable on another device stays a variable, unless the value
 * would only be copied to the host in every run. */
static TF_Code freeze_read(compiler *self, graph_node *read, const uint8_t *readers) {
  const TF_Tensor *handle = read->inputs[0]->constant;
  graph_value *output = read->outputs;
  if (read->where.device->driver && readers[graph_value_id(output)] != READ_BY_HOST_FALLBACK)
    return TF_OK;
  if (!handle || !pass_freeze_allows(self, handle) ||
      variable_behind(handle)->device != read->where.device || dtype_is_boxed(output->dtype))
    return TF_OK;
  TF_Tensor value = {0};
  TF_Code code = variable_watch_freeze(self->out->linker->watch, handle, &value, self->status);
  /* Otherwise the kernel says what is wrong. */
  if (value.storage && value.dtype == output->dtype &&
      (code = graph_set_constant(output, &value, self->status)) == TF_OK)
    compiler_remove(read);
  tensor_clear(&value);
  return code;
}

TF_Code pass_freeze(compiler *self) {
  const node_list *nodes = &self->graph.nodes;
  if (!self->out->linker->watch) return TF_OK;
  for (size_t id = 0; id < nodes->count; id++)
    STATUS_RETURN_IF_ERROR(follow_handles(self, nodes->items[id]));
  STATUS_RETURN_IF_ERROR(compiler_split_gathers(self));
  uint8_t *readers = find_readers(&self->graph);
  TF_Code code = readers ? TF_OK : status_no_memory(self->status);
  for (size_t id = 0; id < nodes->count && code == TF_OK; id++)
    if (graph_has_trait(nodes->items[id], OP_READS_VARIABLE))
      code = freeze_read(self, nodes->items[id], readers);
  mem_free(readers);
  return code;
}
