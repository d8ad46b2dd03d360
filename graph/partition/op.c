/* The op that stands for a compiled partition: its definition, its shape function and its kernel.
 */
#include <stdio.h>

#include "attrs/builder.h"
#include "attrs/rules.h"
#include "graph/partition/compiled.h"
#include "registry/builders.h"
#include "runtime/kernel_api/kernel.h"

static const compiled_partition *owner_of(const op_def *def) {
  return (const compiled_partition *)def;
}

/* Shapes. The arrays are by the id of a value. */

typedef struct inference {
  TF_ShapeInferenceContext *outer;
  shape *shapes;
  const TF_Tensor **values;
} inference;

static bool has_whole_shapes(const opyard_graph_value *const *values, int count) {
  for (int i = 0; i < count; i++)
    if (!shape_is_whole(partition_shape(values[i]))) return false;
  return true;
}

static TF_Code keep_shape(inference *self, int id, shape inferred, TF_Status *status) {
  if (shape_is_whole(self->shapes[id]) || inferred.rank == SHAPE_UNKNOWN) return TF_OK;
  size_t size = (size_t)inferred.rank * sizeof(int64_t);
  int64_t *dims = arena_alloc(&self->outer->memory, size);
  if (!dims) return status_no_memory(status);
  self->shapes[id] = (shape){inferred.rank, size ? memcpy(dims, inferred.dims, size) : NULL};
  return TF_OK;
}

static TF_Code infer_node(inference *self, const opyard_node *node, TF_Status *status) {
  const op_def *def = op_entry_def(node->attrs->entry);
  if (!def->shape_fn || (has_whole_shapes(node->inputs, node->num_inputs) &&
                         has_whole_shapes(node->outputs, node->num_outputs)))
    return TF_OK;
  size_t count = (size_t)node->num_inputs;
  shape *shapes = arena_alloc(&self->outer->memory, count * (sizeof(shape) + sizeof(void *)));
  if (!shapes) return status_no_memory(status);
  const TF_Tensor **values = (const TF_Tensor **)(shapes + count);
  for (size_t i = 0; i < count; i++) {
    shapes[i] = self->shapes[node->inputs[i]->id];
    values[i] = self->values[node->inputs[i]->id];
  }
  TF_ShapeInferenceContext inner;
  TF_Code code = shape_inference_run(&inner, def, &node->attrs->attrs, shapes, values,
                                     node->num_inputs, status);
  for (int i = 0; i < node->num_outputs && code == TF_OK; i++)
    code = keep_shape(self, node->outputs[i]->id, inner.outputs[i], status);
  shape_inference_destroy(&inner);
  if (code != TF_OK) program_name_node(status, node->name, NULL);
  return code;
}

static TF_Code infer_nodes(TF_ShapeInferenceContext *context, TF_Status *status) {
  const partition *part = owner_of(context->def)->partition;
  size_t count = (size_t)part->base.num_values;
  inference self = {context, arena_alloc(&context->memory, count * sizeof(shape)),
                    (const TF_Tensor **)arena_alloc(&context->memory, count * sizeof(void *))};
  if (context->memory.failed) return status_no_memory(status);
  for (int id = 0; id < part->base.num_values; id++) {
    const opyard_graph_value *value = &part->values[id]->base;
    bool is_input = id < part->base.num_inputs;
    self.shapes[id] = is_input ? context->inputs[id] : partition_shape(value);
    self.values[id] =
        is_input && context->input_values ? context->input_values[id] : value->constant;
  }
  for (int i = 0; i < part->base.num_nodes; i++)
    STATUS_RETURN_IF_ERROR(infer_node(&self, part->base.nodes[i], status));
  for (int i = 0; i < part->base.num_outputs; i++)
    context->outputs[i] = self.shapes[part->base.outputs[i]->id];
  return TF_OK;
}

static void infer(TF_ShapeInferenceContext *context, TF_Status *status) {
  infer_nodes(context, status);
}

/* The definition */

static op_arg *define_args(op_def *def, const char *stem, const opyard_graph_value *const *values,
                           int count) {
  op_arg *args = arena_zeroed(&def->memory, (size_t)count, sizeof *args);
  for (int i = 0; args && i < count; i++) {
    char name[sizeof "output_2147483647"];
    int length = snprintf(name, sizeof name, "%s_%d", stem, i);
    args[i].type = values[i]->dtype;
    if (!(args[i].name = intern_held(&def->names, name, (size_t)length))) return NULL;
  }
  return args;
}

TF_Code compiled_partition_define(compiled_partition *self, TF_Status *status) {
  const opyard_partition *part = &self->partition->base;
  op_def *def = &self->def;
  *def = (op_def){.name = part->name,
                  .input_count = part->num_inputs,
                  .output_count = part->num_outputs,
                  .shape_fn = infer,
                  .origin = self->delegate};
  def->inputs = define_args(def, "input", part->inputs, part->num_inputs);
  def->outputs = define_args(def, "output", part->outputs, part->num_outputs);
  return def->inputs && def->outputs ? TF_OK : status_no_memory(status);
}

/* The kernel */

/* The rest of the program was compiled for the shapes that the nodes would have given. */
static void compute_and_check(void *state, TF_OpKernelContext *context) {
  const compiled_partition *self = owner_of(context->plan->def);
  if (self->compute)
    self->compute(state, context);
  else
    kernel_run_async(context);
  if (UNLIKELY(context->pending > 0)) kernel_wait(context);
  for (int i = 0; i < self->def.output_count && context->status.code == TF_OK; i++) {
    const TF_Tensor *output = context->outputs[i];
    const opyard_graph_value *expected = self->partition->base.outputs[i];
    if (UNLIKELY(output->storage && !shape_fits(partition_shape(expected), tensor_shape(output))))
      status_format(&context->status, TF_INTERNAL,
                    "the delegate's kernel gave %s the shape %s, but it must have %s",
                    QUOTED(expected->name), SHAPE_STRING(tensor_shape(output)),
                    SHAPE_STRING(partition_shape(expected)));
  }
}

static TF_Code take_kernel(TF_KernelBuilder *ticket, kernel_def **out, TF_Status *status) {
  kernel_builder *builder = kernel_builder_of(ticket);
  if (!builder)
    return status_invalid(status, "`compile` set no status, but gave no builder or a deleted one");
  if (builder->error.code != TF_OK) return status_copy(status, &builder->error);
  if (builder->kernel->kind != OPYARD_KIND_KERNEL)
    return status_invalid(status, "`compile` gave a decomposition or a fallback, and no kernel");
  *out = builder->kernel;
  builder->kernel = NULL;
  return TF_OK;
}

TF_Code compiled_partition_create_kernel(compiled_partition *self, TF_KernelBuilder *builder,
                                         const TFE_Context *context, device *where,
                                         TF_Status *status) {
  kernel_def *kernel = NULL;
  TF_Code code = take_kernel(builder, &kernel, status);
  TF_DeleteKernelBuilder(builder);
  attr_set none;
  attr_set_init(&none);
  if (code == TF_OK)
    code = plan_init(&self->plan, &self->def, &none, (placement){where, kernel}, &context->settings,
                     status);
  if (code != TF_OK) {
    kernel_def_delete(kernel);
    return code;
  }
  self->kernel = kernel;
  self->compute = self->plan.code.compute;
  self->plan.code.compute = compute_and_check;
  return TF_OK;
}
