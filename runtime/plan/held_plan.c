/* Making an opyard_plan, and asking about it. */
#include "runtime/plan/held_plan.h"

#include "attrs/inference.h"
#include "registry/explain.h"
#include "runtime/dlpack/tensor.h"
#include "runtime/eager/callee.h"
#include "runtime/eager/dispatch.h"

void opyard_plan_delete(opyard_plan *self) {
  if (!self) return;
  trace_unwatch(&self->watcher);
  mem_free(self->bound_state);
  cached_plan_release(self->cached);
  TF_DeleteShapeAndTypeList(self->inputs);
  TF_DeleteShapeAndTypeList(self->outputs);
  mem_free(self);
}

/* Whether the shape is whole, and has elements unless it is a program's. */
static bool is_fixed(const opyard_plan *self, const DLTensor *pattern) {
  int64_t count;
  return shape_count(dl_tensor_shape(pattern), &count, NULL) == TF_OK &&
         (count > 0 || self->program.call);
}

static bool names_a_function(const attr_set *attrs) {
  for (uint32_t i = 0; i < attrs->count; i++)
    if (attrs->entries[i].value.kind == ATTR_FUNC) return true;
  return false;
}

bool held_plan_kernel_shares_state(const plan *resolved) {
  const op_def *def = resolved->def;
  bool shares = def->flags & OP_STATEFUL &&
                (resolved->kernel->origin || !(def->traits & OP_CHANGES_NO_STATE));
  for (int i = 0; i < resolved->input_count; i++)
    shares |= resolved->inputs[i].dtype == TF_RESOURCE;
  return shares || names_a_function(&resolved->attrs);
}

TF_Code held_plan_describe_arguments(opyard_plan *self, TF_Status *status) {
  const plan *resolved = &self->cached->plan;
  bool all_fixed = true;
  for (int i = 0; i < self->input_count + self->output_count; i++) {
    const TF_ShapeAndType *item = i < self->input_count
                                      ? &self->inputs->items[i]
                                      : &self->outputs->items[i - self->input_count];
    self->patterns[i] = (DLTensor){.device = dl_device_of(resolved->inputs[i].memory),
                                   .ndim = item->num_dims,
                                   .dtype = dl_dtype_of(item->dtype),
                                   .shape = item->dims};
    if (self->patterns[i].dtype.bits == 0)
      return status_set(
          status, TF_UNIMPLEMENTED,
          "%s has an argument of %s, which no DLTensor can hold; use TFE_Execute or TF_SessionRun",
          resolved->def->name, dtype_name(item->dtype));
    self->alignment_mask |= (uint8_t)(dtype_size(item->dtype) - 1);
    all_fixed &= is_fixed(self, &self->patterns[i]);
  }
  const kernel_code *code = &resolved->code;
  if (!all_fixed) return TF_OK;
  self->direct = code->bind_direct ? code->bind_direct(resolved, self->patterns, &self->bound_state)
                                   : code->direct;
  if (self->bound_state) self->state = self->bound_state;
  return TF_OK;
}

opyard_plan *held_plan_new(TFE_Context *context, cached_plan *cached, unsigned flags,
                           TF_Status *status) {
  const plan *resolved = &cached->plan;
  size_t count = (size_t)resolved->input_count + (size_t)resolved->output_count;
  opyard_plan *self = mem_alloc(sizeof *self + count * sizeof(DLTensor));
  if (!self) {
    cached_plan_release(cached);
    status_no_memory(status);
    return NULL;
  }
  *self = (opyard_plan){.state = resolved->state,
                        .input_count = resolved->input_count,
                        .output_count = resolved->output_count,
                        .context = context,
                        .cached = cached};
  if (!resolved->code.ignores_float_mode && !(flags & OPYARD_PLAN_KEEP_FLOAT_MODE))
    self->detours = HELD_PLAN_SWITCHES_FLOAT_MODE;
  trace_watch(&self->watcher, &self->detours);
  return self;
}

static TF_Code describe_op(opyard_plan *self, const TF_ShapeAndTypeList *inputs,
                           TF_Status *status) {
  const plan *resolved = &self->cached->plan;
  const op_def *def = resolved->def;
  self->shares_state = held_plan_kernel_shares_state(resolved);
  if (names_a_function(&resolved->attrs))
    self->context_serial = self->context->serial;
  else
    self->keeps_no_tensors = plan_is_own_host_kernel(resolved) && !(def->flags & OP_STATEFUL);
  STATUS_RETURN_IF_ERROR(inference_inputs(def, &resolved->attrs, inputs, &self->inputs, status));
  STATUS_RETURN_IF_ERROR(
      inference_outputs(def, &resolved->attrs, self->inputs, NULL, &self->outputs, status));
  return held_plan_describe_arguments(self, status);
}

TF_Code held_plan_check_flags(unsigned flags, unsigned known, TF_Status *status) {
  if (!(flags & ~known)) return TF_OK;
  return status_invalid(status, "the flags are %#x, but this plan takes only %#x", flags, known);
}

opyard_plan *opyard_plan_new(TFE_Context *ctx, TF_AttrBuilder *node, const char *device,
                             const TF_ShapeAndTypeList *inputs, unsigned flags, TF_Status *status) {
  if (!status_require(ctx && node, "the context or the node", status) ||
      builder_check_error(node, status) != TF_OK ||
      held_plan_check_flags(flags, OPYARD_PLAN_KEEP_FLOAT_MODE, status) != TF_OK)
    return NULL;
  const callee_library *functions = ctx->functions;
  if (functions && functions->methods->is_called(ctx, node))
    return functions->methods->hold(ctx, node, device, inputs, flags, status);
  const op_entry *entry = registry_require_op(ctx->registry, builder_op_name(node), status);
  if (!entry) return NULL;

  TF_Code code;
  attr_set attrs;
  intern_refs names = {0};
  const device_name *request;
  dispatch_lease lease;
  opyard_plan *self = NULL;
  STATUS_TRY(inference_attrs(op_entry_def(entry), node, inputs, &attrs, status));
  STATUS_TRY(device_name_parse(&names, device || !node->node ? device : node->node->device,
                               &request, status));
  STATUS_TRY(dispatch_borrow(ctx, entry, &attrs, request, &lease, status));
  refcount_retain(&lease.cached->refs);
  dispatch_return(lease);
  self = held_plan_new(ctx, lease.cached, flags, status);
  code = self ? describe_op(self, inputs, status) : TF_RESOURCE_EXHAUSTED;
done:
  intern_refs_destroy(&names);
  attr_set_destroy(&attrs);
  if (code != TF_OK) {
    opyard_plan_delete(self);
    return NULL;
  }
  status_clear(status); /* a callback may have used it */
  return self;
}

const opyard_kernel_def *opyard_plan_kernel(const opyard_plan *self) {
  const kernel_def *kernel = self ? self->cached->plan.kernel : NULL;
  return kernel && kernel->op[0] ? (const opyard_kernel_def *)kernel : NULL;
}

size_t opyard_plan_scratch_size(const opyard_plan *self) {
  return self ? self->program.scratch_size : 0;
}

const char *opyard_plan_device(const opyard_plan *self) {
  return self ? self->cached->plan.device->name.canonical : NULL;
}

void *opyard_plan_stream(const opyard_plan *self) {
  if (!self) return NULL;
  device *where = self->cached->plan.device;
  const device_driver *driver = where->driver;
  /* CUDA makes its stream when the device is first entered. */
  if (driver && driver->enter && driver->enter(where, NULL) == TF_OK) driver->leave(where);
  return where->stream;
}

const DLTensor *opyard_plan_input(const opyard_plan *self, int index) {
  return self && index >= 0 && index < self->input_count ? &self->patterns[index] : NULL;
}

const DLTensor *opyard_plan_output(const opyard_plan *self, int index) {
  if (!self || index < 0 || index >= self->output_count) return NULL;
  return &self->patterns[self->input_count + index];
}

TF_DataType opyard_dtype_from_dlpack(DLDataType dtype) { return dl_dtype_to_ours(dtype); }
