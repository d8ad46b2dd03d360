/* The ops that apply an optimizer's step to variables. */
#include "ops/decomposed.h"
#include "ops/elements.h"
#include "ops/numbers.h"
#include "ops/sparse/number.h"
#include "ops/training/optimizer.h"
#include "runtime/resource/writable.h"

static TF_Code check_shapes(const op_def *def, const optimizer *self, const rule_inputs *inputs,
                            TF_Status *status) {
  bool is_sparse = optimizer_is_sparse(self, def);
  for (int i = self->variable_count; i < inputs->count; i++)
    if (i != self->gradient)
      STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, i), i == self->gradient + is_sparse,
                                       def->inputs[i].name, status));
  if (!is_sparse) return TF_OK;
  shape gradient = rule_shape(inputs, self->gradient);
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(gradient, 1, "grad", status));
  int64_t count = rule_dim(rule_shape(inputs, self->gradient + 1), 0);
  if (rule_merge_dim(&count, rule_dim(gradient, 0))) return TF_OK;
  return status_invalid(status, "grad has shape %s, but must have a row for each of %lld indices",
                        SHAPE_STRING(gradient), (long long)count);
}

/* Checks a variable of a sparse op against `first`, which may be itself, and against the inputs. */
static TF_Code check_rows(const variable *self, const variable *first, const TF_Tensor *gradient,
                          const TF_Tensor *indices, TF_Status *status) {
  if (self != first) return variable_check_update(self, &first->value, status);
  STATUS_RETURN_IF_ERROR(variable_check_value(self, gradient->dtype, TF_INVALID_ARGUMENT, status));
  shape value = tensor_shape(&self->value), rows = tensor_shape(gradient);
  if (value.rank != rows.rank ||
      !shape_equal((shape){value.rank - 1, value.dims + 1}, (shape){rows.rank - 1, rows.dims + 1}))
    return status_invalid(status, "grad has shape %s, but its rows must be like those of var, %s",
                          SHAPE_STRING(rows), SHAPE_STRING(value));
  STATUS_RETURN_IF_ERROR(storage_verify(gradient->storage, status));
  return check_indices(indices_of(indices), 0, value.dims[0], "indices", status);
}

/* FTRL's scalars are the last inputs: the rate first, and its power last. */
static TF_Code check_ftrl(TF_OpKernelContext *context, const optimizer *self, bool flag) {
  const op_def *def = context->plan->def;
  int first = self->gradient + 1 + optimizer_is_sparse(self, def);
  for (int i = first, last = context->plan->input_count - 1; i <= last; i++) {
    double value = wide_at(context->inputs[i], 0).real;
    bool is_positive = i == first && !flag;
    if (!(is_positive ? value > 0 : i == last ? value <= 0 : value >= 0))
      return status_invalid(&context->status, "%s is %g, but must be %s 0", def->inputs[i].name,
                            value,
                            is_positive ? "above"
                            : i == last ? "at most"
                                        : "at least");
  }
  return TF_OK;
}

static void infer_step(TF_ShapeInferenceContext *context, const optimizer *self,
                       TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  check_shapes(context->def, self, &inputs, status);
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
STEP_SHAPES(ftrl)
STEP_SHAPES(ftrl_v2)

/* The state is NULL if the optimizer's flag is false. */
static void *create(TF_OpKernelConstruction *construction) {
  const optimizer *self = construction->plan->code.data;
  return self->flag && kernel_attr(construction, self->flag).bits ? (void *)self : NULL;
}

/* Takes the locks in the order of their addresses, as every kernel that holds several does. */
static TF_Code lock_all(const variable_access *opened, int count, TF_Status *status) {
  variable *sorted[OPTIMIZER_MAX_VARIABLES];
  for (int i = 0; i < count; i++) {
    int at = i;
    for (; at > 0 && (uintptr_t)sorted[at - 1] > (uintptr_t)opened[i].variable; at--)
      sorted[at] = sorted[at - 1];
    sorted[at] = opened[i].variable;
  }
  TF_Code code = TF_OK;
  for (int i = 0; i < count; i++)
    if (variable_take_lock(sorted[i], status) != TF_OK) code = TF_RESOURCE_EXHAUSTED;
  return code;
}

/* A step that fails changes no variable. */
static TF_Code step_locked(TF_OpKernelContext *context, const optimizer *self, bool flag,
                           const variable_access *locked, int count) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  TF_Tensor *values[OPTIMIZER_MAX_VARIABLES] = {0};
  TF_Tensor *const *gradient = &context->inputs[self->gradient];
  bool is_sparse = optimizer_is_sparse(self, context->plan->def);
  STATUS_RETURN_IF_ERROR(check_shapes(context->plan->def, self, &inputs, status));
  for (int i = 0; i < count; i++)
    STATUS_RETURN_IF_ERROR(
        is_sparse ? check_rows(locked[i].variable, locked->variable, *gradient, gradient[1], status)
                  : variable_check_update(locked[i].variable, *gradient, status));
  if (self == &optimizer_ftrl || self == &optimizer_ftrl_v2)
    STATUS_RETURN_IF_ERROR(check_ftrl(context, self, flag));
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
  if (lock_all(opened, count, &context->status) == TF_OK)
    step_locked(context, self, flag != NULL, opened, count);
  while (count > 0) variable_unlock(opened[--count]);
}

/* The other optimizers have no decomposition, since their parts could not lock all the variables
 * for a whole step. */
static void decompose_gradient_descent(recipe *r) {
  TF_DataType type = recipe_type(r, "T");
  r->check = recipe_check_ranks;
  recipe_value step = RECIPE_OP(r, "Mul", type, recipe_input(2), recipe_input(1));
  RECIPE_OP(r, "AssignSubVariableOp", DTYPE_NONE, recipe_input(0), step);
  recipe_set(r, "dtype", attr_type(type));
}

#define WITH_COMPLEX (DTYPES_FLOATING | DTYPES_COMPLEX)

#define STEPS_BY(name, types, indices)                                  \
  KERNEL(.devices = ON_CPU, TYPES("T", types), .index_attr = (indices), \
         .code = {.create = create,                                     \
                  .compute = compute,                                   \
                  .data = &optimizer_##name,                            \
                  .is_disposable = true})
#define APPLY(op, name, types) OP(op, infer_##name, STEPS_BY(name, types, NULL))
#define APPLY_SPARSE(op, name, types) OP(op, infer_##name, STEPS_BY(name, types, "Tindices"))

static const builtin_op ops[] = {
    OP("ResourceApplyGradientDescent", infer_gradient_descent,
       STEPS_BY(gradient_descent, WITH_COMPLEX, NULL),
       OPTIONAL_DECOMPOSITION(decompose_gradient_descent,
                              TYPES("T", DTYPE_BIT(TF_FLOAT) | DTYPE_BIT(TF_DOUBLE)))),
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
    APPLY("ResourceApplyFtrl", ftrl, DTYPES_FLOATING),
    APPLY("ResourceApplyFtrlV2", ftrl_v2, DTYPES_FLOATING),
    APPLY_SPARSE("ResourceSparseApplyMomentum", momentum, WITH_COMPLEX),
    APPLY_SPARSE("ResourceSparseApplyKerasMomentum", keras_momentum, WITH_COMPLEX),
    APPLY_SPARSE("ResourceSparseApplyRMSProp", rms_prop, WITH_COMPLEX),
    APPLY_SPARSE("ResourceSparseApplyCenteredRMSProp", centered_rms_prop, WITH_COMPLEX),
    APPLY_SPARSE("ResourceSparseApplyAdagrad", adagrad, WITH_COMPLEX),
    APPLY_SPARSE("ResourceSparseApplyAdagradV2", adagrad_v2, WITH_COMPLEX),
    APPLY_SPARSE("ResourceSparseApplyAdadelta", adadelta, WITH_COMPLEX),
    APPLY_SPARSE("ResourceSparseApplyFtrl", ftrl, DTYPES_FLOATING),
    APPLY_SPARSE("ResourceSparseApplyFtrlV2", ftrl_v2, DTYPES_FLOATING),
};

OP_TABLE(training_apply_ops, ops);
