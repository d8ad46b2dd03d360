/* What a user's shape function calls, and running it for a kernel. */
#include "attrs/builder.h"
#include "attrs/rules.h"
#include "attrs/signature.h"
#include "kit/context.h"
#include "registry/builders.h"

/* The builder shares the context's attributes, and so is never destroyed. */
const TF_AttrBuilder *opyard_shape_context_attrs(TF_ShapeInferenceContext *ctx) {
  struct {
    TF_AttrBuilder builder;
    builder_node node;
  } *made = ctx ? arena_alloc(&ctx->memory, sizeof *made) : NULL;
  if (!made) return NULL;
  builder_init(&made->builder, NULL, NULL);
  made->builder.attrs = ctx->attrs;
  made->builder.node = &made->node;
  made->node = (builder_node){.op_name = (char *)ctx->def->name};
  return &made->builder;
}

/* The argument that an input belongs to. `*index` becomes its place in that. */
static const op_arg *find_argument(const TF_ShapeInferenceContext *context, int *index) {
  const op_def *def = context->def;
  for (const op_arg *arg = def->inputs;; arg++) {
    int length = 1;
    if (op_arg_length_attr(arg)) signature_count(def, &context->attrs, arg, 1, &length, NULL);
    if (*index < length) return arg;
    *index -= length;
  }
}

/* The attributes of an inference have not been validated, and its types may be missing. */
static TF_DataType input_dtype(const TF_ShapeInferenceContext *context, int index) {
  const op_arg *arg = find_argument(context, &index);
  interned name = arg->type_attr ? arg->type_attr : arg->type_list_attr;
  if (!name) return arg->type;
  const attr_value *value = attr_set_find(&context->attrs, name);
  if (value && arg->type_list_attr) value = &attr_items(*value)[index];
  return value && value->kind == ATTR_TYPE ? attr_as_type(*value) : DTYPE_NONE;
}

static bool has_input(const TF_ShapeInferenceContext *context, int index) {
  return context && index >= 0 && index < context->input_count;
}

opyard_view opyard_shape_context_input(TF_ShapeInferenceContext *ctx, int index) {
  if (!has_input(ctx, index)) return (opyard_view){.count = SHAPE_UNKNOWN, .rank = SHAPE_UNKNOWN};
  shape dims = ctx->inputs[index];
  opyard_view view = {.dims = dims.dims, .rank = dims.rank, .dtype = input_dtype(ctx, index)};
  /* TFE_InferShapes can be given any tensor as a value. */
  const TF_Tensor *value = ctx->input_values ? ctx->input_values[index] : NULL;
  if (value && !value->storage->device && shape_fits(dims, tensor_shape(value)) &&
      (value->dtype == view.dtype || view.dtype == DTYPE_NONE))
    return kit_view_of(value);
  if (rule_count(dims, &view.count, NULL) != TF_OK) view.count = SHAPE_UNKNOWN;
  return view;
}

static bool can_be_equal(shape a, shape b) {
  if (a.rank < 0 || b.rank < 0) return true;
  bool equal = a.rank == b.rank;
  for (int i = 0; equal && i < a.rank; i++)
    equal = rule_merge_dim(&(int64_t){a.dims[i]}, b.dims[i]);
  return equal;
}

TF_Code opyard_shape_context_check_input(TF_ShapeInferenceContext *ctx, int index,
                                         const int64_t *dims, int num_dims, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return TF_INVALID_ARGUMENT;
  if (!has_input(ctx, index))
    return status_invalid(status, "there is no input %d among %d", index, ctx->input_count);
  shape given = ctx->inputs[index], wanted = {num_dims, dims};
  STATUS_RETURN_IF_ERROR(shape_check_partial(wanted, status));
  if (LIKELY(can_be_equal(given, wanted))) return TF_OK;
  const op_arg *arg = find_argument(ctx, &index);
  text *message = status_begin(status, TF_INVALID_ARGUMENT);
  text_add(message, arg->name);
  if (op_arg_length_attr(arg)) text_format(message, "[%d]", index);
  text_format(message, " has shape %s, but must have %s", SHAPE_STRING(given),
              SHAPE_STRING(wanted));
  return TF_INVALID_ARGUMENT;
}

TF_Code opyard_shape_context_set_output(TF_ShapeInferenceContext *ctx, int index,
                                        const int64_t *dims, int num_dims, TF_Status *status) {
  if (!status_require(ctx, "the context", status)) return TF_INVALID_ARGUMENT;
  STATUS_RETURN_IF_ERROR(shape_check_partial((shape){num_dims, dims}, status));
  return shape_inference_set_output(ctx, index, (shape){num_dims, dims}, status);
}

/* Running it for a kernel */

/* Shapes whose inputs and attributes a plan has checked, so less is left to do than in
 * shape_inference_run. The attributes are shared, and not to be destroyed. */
static TF_Code infer(TF_ShapeInferenceContext *inference, TF_OpKernelContext *context) {
  const plan *self = context->plan;
  TF_Status *status = &context->status;
  /* The matcher refuses such a kernel, but `opyard test` runs it without asking. */
  if (UNLIKELY(!self->def->shape_fn))
    return status_set(status, TF_INTERNAL, "its kernel uses the shape function, but it has none");
  const TF_AttrBuilder *node = kit_node_of(self);
  size_t inputs = (size_t)self->input_count, outputs = (size_t)self->output_count;
  shape *shapes = arena_alloc(&inference->memory, (inputs + outputs) * sizeof *shapes);
  const TF_Tensor **values =
      (const TF_Tensor **)arena_alloc(&inference->memory, inputs * sizeof(void *));
  if (!node || !shapes || !values) return status_no_memory(status);
  for (size_t i = 0; i < inputs; i++) {
    shapes[i] = tensor_shape(context->inputs[i]);
    values[i] = context->inputs[i]->storage->device ? NULL : context->inputs[i];
  }
  for (size_t i = 0; i < outputs; i++) shapes[inputs + i] = SHAPE_OF_UNKNOWN_RANK;
  inference->def = self->def;
  inference->attrs = node->attrs;
  inference->input_count = self->input_count;
  inference->output_count = self->output_count;
  inference->inputs = shapes;
  inference->input_values = values;
  inference->outputs = shapes + inputs;
  self->def->shape_fn(inference, status);
  return inference->memory.failed ? status_no_memory(status) : status->code;
}

static bool allocate_outputs(TF_OpKernelContext *context, const shape *shapes) {
  for (int i = 0; i < context->plan->output_count; i++) {
    if (UNLIKELY(!shape_is_whole(shapes[i]))) {
      status_format(&context->status, TF_INTERNAL,
                    "the shape function gives output %d the shape %s, which cannot be allocated. "
                    "An input whose value it needs must be marked as host memory",
                    i, SHAPE_STRING(shapes[i]));
      return false;
    }
    if (!kernel_allocate_output(context, i, shapes[i])) return false;
  }
  return true;
}

/* Passes rely on the shapes, so a kernel cannot be let to change one. */
static void check_outputs(TF_OpKernelContext *context, const shape *shapes) {
  for (int i = 0; i < context->plan->output_count && context->status.code == TF_OK; i++) {
    const TF_Tensor *output = context->outputs[i];
    if (UNLIKELY(output->storage && !shape_equal(tensor_shape(output), shapes[i])))
      status_format(&context->status, TF_INTERNAL,
                    "the kernel gave output %d the shape %s, but the shape function says %s", i,
                    SHAPE_STRING(tensor_shape(output)), SHAPE_STRING(shapes[i]));
  }
}

static void compute_with_shapes(void *state, TF_OpKernelContext *context) {
  /* The arena starts here, so that a call with a few arguments needs no malloc. */
  uint64_t room[192];
  TF_ShapeInferenceContext inference;
  inference.memory = (arena){.next = (char *)room, .left = sizeof room};
  if (infer(&inference, context) == TF_OK && allocate_outputs(context, inference.outputs)) {
    if (context->plan->code.users_compute)
      context->plan->code.users_compute(state, context);
    else
      kernel_run_async(context);
    if (UNLIKELY(context->pending > 0)) kernel_wait(context);
    check_outputs(context, inference.outputs);
  }
  if (UNLIKELY(inference.memory.chunks)) arena_destroy(&inference.memory);
}

void opyard_kernel_builder_use_shape_function(TF_KernelBuilder *builder) {
  kernel_builder *self = kernel_builder_if_usable(builder);
  if (!self || self->kernel->code.uses_shape_fn) return;
  if (self->kernel->kind != OPYARD_KIND_KERNEL) {
    status_format(&self->error, TF_INVALID_ARGUMENT,
                  "a decomposition or a fallback cannot have its outputs allocated for it");
    return;
  }
  kernel_code *code = &self->kernel->code;
  code->uses_shape_fn = true;
  code->users_compute = code->compute;
  code->compute = compute_with_shapes;
}
