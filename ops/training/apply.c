/* The ops that apply an optimizer's step to variables. */
#include "ops/family.h"
#include "ops/state/writable.h"
#include "ops/training/optimizer.h"

static TF_Code check_scalars(const op_def *def, const optimizer *self, const rule_inputs *inputs,
                             TF_Status *status) {
  for (int i = self->variable_count; i < inputs->count; i++)
    if (i != self->gradient)
      STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, i), 0, def->inputs[i].name, status));
  return TF_OK;
}

static void infer_step(TF_ShapeInferenceContext *context, const optimizer *self,
                       TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  check_scalars(context->def, self, &inputs, status);
}

#define STEP_SHAPES(name)                                                          \
  static void infer_##name(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer_step(context, &optimizer_##name, status);                                \
  }

STEP_SHAPES(gradient_descent)
STEP_SHAPES(momentum)
STEP_SHAPES(keras_momentum)
STEP_SHAPES(adam)
STEP_SHAPES(amsgrad)
STEP_SHAPES(adamax)
STEP_SHAPES(rms_prop)
STEP_SHAPES(centered_rms_prop)
STEP_SHAPES(adagrad)
STEP_SHAPES(adagrad_v2)
STEP_SHAPES(adadelta)

/* The state is NULL if the optimizer's flag is false. */
static void *create(TF_OpKernelConstruction *construction) {
  const optimizer *self = construction->plan->code.data;
  return self->flag && kernel_attr(construction, self->flag).bits ? (void *)self : NULL;
}

/* Takes the locks in the order of their addresses, as every kernel that holds several does. */
static void lock_all(const variable_access *opened, int count) {
  variable *sorted[OPTIMIZER_MAX_VARIABLES];
  for (int i = 0; i < count; i++) {
    int at = i;
    for (; at > 0 && (uintptr_t)sorted[at - 1] > (uintptr_t)opened[i].variable; at--)
      sorted[at] = sorted[at - 1];
    sorted[at] = opened[i].variable;
  }
  for (int i = 0; i < count; i++) mutex_lock(&sorted[i]->lock);
}

/* A step that fails changes no variable. */
static TF_Code step_locked(TF_OpKernelContext *context, const optimizer *self, bool flag,
                           const variable_access *locked, int count) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  TF_Tensor *values[OPTIMIZER_MAX_VARIABLES] = {0};
  for (int i = 0; i < count; i++)
    STATUS_RETURN_IF_ERROR(
        variable_check_update(locked[i].variable, context->inputs[self->gradient], status));
  STATUS_RETURN_IF_ERROR(check_scalars(context->plan->def, self, &inputs, status));
  for (int i = 0; i < count; i++) {
    STATUS_RETURN_IF_ERROR(variable_make_writable(locked[i].variable, status));
    values[i] = &locked[i].variable->value;
  }
  optimizer_step(context, self, flag, values);
  return TF_OK;
}

/* The locks are taken whatever use_locking says. */
static void compute(void *flag, TF_OpKernelContext *context) {
  const optimizer *self = context->plan->code.data;
  variable_access opened[OPTIMIZER_MAX_VARIABLES];
  int count = 0;
  while (count < self->variable_count &&
         variable_open(context, count, &opened[count], &context->status) == TF_OK)
    count++;
  if (count < self->variable_count) {
    while (count > 0) variable_close(opened[--count]);
    return;
  }
  lock_all(opened, count);
  step_locked(context, self, flag != NULL, opened, count);
  while (count > 0) variable_unlock(opened[--count]);
}

#define WITH_COMPLEX (DTYPES_FLOATING | DTYPE_BIT(TF_COMPLEX64) | DTYPE_BIT(TF_COMPLEX128))

#define APPLY(op, name, types)                    \
  OP(op, infer_##name,                            \
     KERNEL(.devices = ON_CPU, TYPES("T", types), \
            .code = {.create = create,            \
                     .compute = compute,          \
                     .data = &optimizer_##name,   \
                     .is_disposable = true}))

static const builtin_op ops[] = {
    APPLY("ResourceApplyGradientDescent", gradient_descent, WITH_COMPLEX),
    APPLY("ResourceApplyMomentum", momentum, WITH_COMPLEX),
    APPLY("ResourceApplyKerasMomentum", keras_momentum, WITH_COMPLEX),
    APPLY("ResourceApplyAdam", adam, WITH_COMPLEX),
    APPLY("ResourceApplyAdamWithAmsgrad", amsgrad, DTYPES_FLOATING),
    APPLY("ResourceApplyAdaMax", adamax, DTYPES_FLOATING),
    APPLY("ResourceApplyRMSProp", rms_prop, WITH_COMPLEX),
    APPLY("ResourceApplyCenteredRMSProp", centered_rms_prop, WITH_COMPLEX),
    APPLY("ResourceApplyAdagrad", adagrad, WITH_COMPLEX),
    APPLY("ResourceApplyAdagradV2", adagrad_v2, WITH_COMPLEX),
    APPLY("ResourceApplyAdadelta", adadelta, WITH_COMPLEX),
};

OP_TABLE(training_apply_ops, ops);
