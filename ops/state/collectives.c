/* All-reduce among the devices of one context. The values go to the host, are combined there in the
 * order of their devices, and the result goes back: so every member gets the very same bits. */
#include "core/half.h"
#include "ops/family.h"
#include "runtime/plan/subkernel.h"
#include "runtime/resource/rendezvous.h"

typedef struct reducer {
  rendezvous_params params; /* without the size and keys, if those are inputs */
  plan merge;
  plan divide;
  bool divides;
} reducer;

static const char *merge_op_name(const char *merge_op) {
  if (strcmp(merge_op, "Add") == 0) return "AddV2";
  if (strcmp(merge_op, "Min") == 0) return "Minimum";
  return strcmp(merge_op, "Max") == 0 ? "Maximum" : "Mul";
}

static TF_Code read_key_attrs(const TF_OpKernelConstruction *construction,
                              rendezvous_params *params, TF_Status *status) {
  const char *const names[] = {"group_size", "group_key", "instance_key"};
  int32_t *const keys[] = {&params->group_size, &params->group_key, &params->instance_key};
  for (size_t i = 0; i < COUNT_OF(keys); i++) {
    int64_t value = kernel_attr(construction, names[i]).bits;
    if (value < INT32_MIN || value > INT32_MAX)
      return status_invalid(status, "%s is %lld, but must fit int32", names[i], (long long)value);
    *keys[i] = (int32_t)value;
  }
  return TF_OK;
}

static TF_Code read_key_inputs(TF_Tensor *const *inputs, rendezvous_params *params,
                               TF_Status *status) {
  const char *const names[] = {"group_size", "group_key", "instance_key"};
  int32_t *const keys[] = {&params->group_size, &params->group_key, &params->instance_key};
  for (size_t i = 0; i < COUNT_OF(keys); i++) {
    const TF_Tensor *input = inputs[i + 1];
    if (input->rank != 0)
      return status_invalid(status, "%s must be a scalar, but has shape %s", names[i],
                            SHAPE_STRING(tensor_shape(input)));
    *keys[i] = *(const int32_t *)tensor_data(input);
  }
  return TF_OK;
}

static bool keys_are_inputs(const plan *self) { return self->input_count > 1; }

static TF_Code init_reducer(reducer *self, const TF_OpKernelConstruction *construction,
                            TF_Status *status) {
  const plan *outer = construction->plan;
  self->params = (rendezvous_params){
      .merge_op = attr_bytes(kernel_attr(construction, "merge_op")),
      .final_op = attr_bytes(kernel_attr(construction, "final_op")),
      .timeout_seconds = attr_as_float(kernel_attr(construction, "timeout_seconds"))};
  if (!keys_are_inputs(outer))
    STATUS_RETURN_IF_ERROR(read_key_attrs(construction, &self->params, status));
  TF_DataType dtype = outer->inputs[0].dtype;
  device *host = device_cpu(0, status);
  if (!host) return TF_RESOURCE_EXHAUSTED;
  STATUS_RETURN_IF_ERROR(subkernel_init(&self->merge, outer, merge_op_name(self->params.merge_op),
                                        dtype, host, status));
  self->divides = strcmp(self->params.final_op, "Div") == 0;
  TF_Code code =
      self->divides ? subkernel_init(&self->divide, outer, "Div", dtype, host, status) : TF_OK;
  if (code != TF_OK) plan_destroy(&self->merge);
  return code;
}

static void *create_reducer(TF_OpKernelConstruction *construction) {
  reducer *self = kernel_new_state(construction, sizeof *self);
  if (self && init_reducer(self, construction, &construction->status) == TF_OK) return self;
  mem_free(self);
  return NULL;
}

static void destroy_reducer(void *state) {
  reducer *self = state;
  if (!self) return;
  plan_destroy(&self->merge);
  if (self->divides) plan_destroy(&self->divide);
  mem_free(self);
}

static TF_Code init_count(TF_Tensor *scalar, TF_DataType dtype, int count, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(
      tensor_init_host(scalar, &(tensor_layout){dtype, {0}, 1, dtype_size(dtype)}, status));
  void *data = tensor_data(scalar);
  if (dtype_is_half(dtype)) *(uint16_t *)data = half_narrow(dtype, (float)count);
  if (dtype == TF_FLOAT) *(float *)data = (float)count;
  if (dtype == TF_DOUBLE) *(double *)data = count;
  if (dtype == TF_INT32) *(int32_t *)data = count;
  if (dtype == TF_INT64) *(int64_t *)data = count;
  return TF_OK;
}

/* Merges pairwise, so that rounding errors do not pile up in a large group. */
static TF_Code merge_values(const reducer *self, TF_Tensor **values, int count, TF_Tensor *out,
                            TF_Status *status) {
  if (count == 1) return tensor_init_shared(out, values[0], status);
  TF_Tensor left = {0}, right = {0};
  int split = count - count / 2;
  TF_Code code = merge_values(self, values, split, &left, status);
  if (code == TF_OK) code = merge_values(self, values + split, count - split, &right, status);
  if (code == TF_OK) code = subkernel_run(&self->merge, &left, &right, out, status);
  tensor_clear(&left);
  tensor_clear(&right);
  return code;
}

static TF_Code combine(void *state, TF_Tensor **values, int count, TF_Tensor *out,
                       TF_Status *status) {
  const reducer *self = state;
  /* Whatever kept a value from reaching the host is every member's error. */
  for (int i = 0; i < count; i++) {
    TF_Tensor on_host = {0};
    STATUS_RETURN_IF_ERROR(device_transfer(NULL, &on_host, values[i], status));
    tensor_clear(values[i]);
    *values[i] = on_host;
  }
  if (!self->divides) return merge_values(self, values, count, out, status);
  TF_Tensor total = {0}, divisor = {0};
  TF_Code code = merge_values(self, values, count, &total, status);
  if (code == TF_OK) code = init_count(&divisor, total.dtype, count, status);
  if (code == TF_OK) code = subkernel_run(&self->divide, &total, &divisor, out, status);
  tensor_clear(&total);
  tensor_clear(&divisor);
  return code;
}

static void compute_reduce(void *state, TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  rendezvous_params params = ((const reducer *)state)->params;
  if (keys_are_inputs(context->plan) && read_key_inputs(context->inputs, &params, status) != TF_OK)
    return;
  if (params.group_size < 1) {
    status_format(status, TF_INVALID_ARGUMENT, "group_size is %d, but must be at least 1",
                  params.group_size);
    return;
  }
  TF_Tensor value = {0}, result = {0};
  /* A member whose copy fails joins all the same, or the others would wait for it. */
  if ((device_transfer(NULL, &value, context->inputs[0], NULL) == TF_OK ||
       tensor_init_shared(&value, context->inputs[0], status) == TF_OK) &&
      rendezvous_join(context, &params, &value, combine, state, &result) == TF_OK)
    device_transfer(context->plan->outputs[0].memory, context->outputs[0], &result, status);
  tensor_clear(&value);
  tensor_clear(&result);
}

static void infer_like_first(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_set_outputs(context, context->inputs[0], status);
}

static TF_Code merge_replicas(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  return rule_merge_inputs(inputs, "the replicas", out, status);
}

SHAPE_FUNCTION(infer_merged, merge_replicas)

#define REDUCER                                                        \
  .devices = ON_CPU | ON_DEFAULT, .code = {.create = create_reducer,   \
                                           .compute = compute_reduce,  \
                                           .destroy = destroy_reducer, \
                                           .ignores_float_mode = true, \
                                           .is_disposable = true}

static const builtin_op ops[] = {
    OP("CollectiveReduce", infer_like_first,
       KERNEL(REDUCER, .uses = "AddV2 Div Maximum Minimum Mul")),
    OP("CollectiveReduceV2", infer_like_first,
       KERNEL(REDUCER, .uses = "AddV2 Div Maximum Minimum Mul",
              .host_memory = {"group_size", "group_key", "instance_key"})),

    /* These go on and off a parallel device. Only that runs them, so they have no kernels. */
    OP("TPUReplicatedInput", infer_merged, NULL),
    OP("TPUReplicatedOutput", infer_like_first, NULL),
};

OP_TABLE(state_collective_ops, ops);
