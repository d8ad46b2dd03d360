#include "ops/training/optimizer.h"

#include <tgmath.h>

#include "core/half.h"
#include "ops/host.h"
#include "ops/kept.h"
#include "ops/sparse/rows.h"

/* What formulas.inc is written with. A list of the scalars' names is filled up to six. */
#define VAR(index) ((NUMBER *)run.variables[index])[i]
#define SCALAR(index) (run.scalars[index] ? *(const NUMBER *)run.scalars[index] : 0)
#define NAME_SCALARS(...) NAME_SIX(__VA_ARGS__, unused1, unused2, unused3, unused4, unused5, )
#define NAME_SIX(a, b, c, d, e, f, ...)                                      \
  const NUMBER(a) = SCALAR(0), (b)UNUSED = SCALAR(1), (c)UNUSED = SCALAR(2), \
        (d)UNUSED = SCALAR(3), (e)UNUSED = SCALAR(4), (f)UNUSED = SCALAR(5)

#define STEP(name, scalar_names, ...)                          \
  static TUNING void TYPED(name)(const optimizer_run *given) { \
    const optimizer_run run = *given;                          \
    const bool flag UNUSED = run.flag;                         \
    NAME_SCALARS scalar_names;                                 \
    for (int64_t i = 0; i < run.count; i++) {                  \
      const NUMBER g = ((const NUMBER *)run.gradient)[i];      \
      __VA_ARGS__                                              \
    }                                                          \
  }

#define NUMBER float
#define TYPED(name) name##_float
#define TUNING
#define IS_REAL 1
#include "ops/training/formulas.inc"

/* The other types are rare, so their loops are made small rather than fast. */
#define NUMBER double
#define TYPED(name) name##_double
#define TUNING COLD
#define IS_REAL 1
#include "ops/training/formulas.inc"

#define NUMBER float complex
#define TYPED(name) name##_complex64
#define TUNING COLD
#define IS_REAL 0
#include "ops/training/formulas.inc"

#define NUMBER double complex
#define TYPED(name) name##_complex128
#define TUNING COLD
#define IS_REAL 0
#include "ops/training/formulas.inc"

/* The shape functions refer to the optimizers too, which alone must not keep the loops. */
#define LOOP(name, type, op) \
  .for_##type =              \
      KEPT_OP("ResourceApply" op) || KEPT_OP("ResourceSparseApply" op) ? name##_##type : NULL
#define REAL_LOOPS(name, op) LOOP(name, float, op), LOOP(name, double, op)
#define LOOPS(name, op) REAL_LOOPS(name, op), LOOP(name, complex64, op), LOOP(name, complex128, op)

const optimizer optimizer_gradient_descent = {1, 2, LOOPS(gradient_descent, "GradientDescent")};
const optimizer optimizer_momentum = {2, 3, "use_nesterov", LOOPS(momentum, "Momentum")};
const optimizer optimizer_keras_momentum = {2, 3, "use_nesterov",
                                            LOOPS(keras_momentum, "KerasMomentum")};
const optimizer optimizer_adam = {3, 9, "use_nesterov", LOOPS(adam, "Adam")};
const optimizer optimizer_amsgrad = {4, 10, REAL_LOOPS(amsgrad, "AdamWithAmsgrad")};
const optimizer optimizer_adamax = {3, 8, REAL_LOOPS(adamax, "AdaMax")};
const optimizer optimizer_rms_prop = {3, 7, LOOPS(rms_prop, "RMSProp")};
const optimizer optimizer_centered_rms_prop = {4, 8, LOOPS(centered_rms_prop, "CenteredRMSProp")};
const optimizer optimizer_adagrad = {2, 3, "update_slots", LOOPS(adagrad, "Adagrad")};
const optimizer optimizer_adagrad_v2 = {2, 4, "update_slots", LOOPS(adagrad_v2, "AdagradV2")};
const optimizer optimizer_adadelta = {3, 6, LOOPS(adadelta, "Adadelta")};
const optimizer optimizer_ftrl = {3, 3, "multiply_linear_by_lr", REAL_LOOPS(ftrl, "Ftrl")};
const optimizer optimizer_ftrl_v2 = {3, 3, "multiply_linear_by_lr", REAL_LOOPS(ftrl_v2, "FtrlV2")};

bool optimizer_is_sparse(const optimizer *self, const op_def *def) {
  int next = self->gradient + 1;
  return next < (int)def->input_count && strcmp(def->inputs[next].name, "indices") == 0;
}

typedef struct step_job {
  const optimizer *optimizer;
  TF_DataType dtype;
  optimizer_run whole;
} step_job;

/* The 16-bit floats are computed in float, a block at a time. */
enum { HALF_BLOCK = 256 };

static float *widen(TF_DataType dtype, const void *from, float *to, int64_t count) {
  for (int64_t i = 0; i < count; i++) to[i] = half_widen(dtype, ((const uint16_t *)from)[i]);
  return to;
}

static void step_halves(const step_job *job, const optimizer_run *run) {
  float variables[OPTIMIZER_MAX_VARIABLES][HALF_BLOCK], gradient[HALF_BLOCK];
  float scalars[OPTIMIZER_MAX_SCALARS];
  optimizer_run wide = *run;
  int variable_count = job->optimizer->variable_count;
  for (int i = 0; i < OPTIMIZER_MAX_SCALARS && run->scalars[i]; i++)
    wide.scalars[i] = widen(job->dtype, run->scalars[i], &scalars[i], 1);
  for (int i = 0; i < variable_count; i++)
    wide.variables[i] = widen(job->dtype, run->variables[i], variables[i], run->count);
  wide.gradient = widen(job->dtype, run->gradient, gradient, run->count);
  job->optimizer->for_float(&wide);
  for (int i = 0; i < variable_count; i++)
    for (int64_t k = 0; k < run->count; k++)
      ((uint16_t *)run->variables[i])[k] = half_narrow(job->dtype, variables[i][k]);
}

static void step_part(void *data, int64_t begin, int64_t end) {
  const step_job *job = data;
  const optimizer *self = job->optimizer;
  for (optimizer_run run = job->whole; begin < end; begin += run.count) {
    size_t offset = (size_t)begin * dtype_size(job->dtype);
    run.count = dtype_is_half(job->dtype) && end - begin > HALF_BLOCK ? HALF_BLOCK : end - begin;
    run.gradient = (const char *)job->whole.gradient + offset;
    for (int i = 0; i < self->variable_count; i++)
      run.variables[i] = (char *)job->whole.variables[i] + offset;
    switch (job->dtype) {
      case TF_FLOAT: self->for_float(&run); break;
      case TF_DOUBLE: self->for_double(&run); break;
      case TF_COMPLEX64: self->for_complex64(&run); break;
      case TF_COMPLEX128: self->for_complex128(&run); break;
      default: step_halves(job, &run);
    }
  }
}

/* A row that is named twice gets two steps, in order. */
static void step_rows(const step_job *whole, const TF_Tensor *indices, int64_t row_size) {
  size_t row_bytes = (size_t)row_size * dtype_size(whole->dtype);
  step_job row = *whole;
  for (int64_t k = 0; k < indices->count; k++) {
    row.whole.gradient = (const char *)whole->whole.gradient + (size_t)k * row_bytes;
    for (int i = 0; i < whole->optimizer->variable_count; i++)
      row.whole.variables[i] =
          (char *)whole->whole.variables[i] + (size_t)index_at(indices, k) * row_bytes;
    step_part(&row, 0, row_size);
  }
}

void optimizer_step(TF_OpKernelContext *context, const optimizer *self, bool flag,
                    TF_Tensor *const *values) {
  const TF_Tensor *gradient = context->inputs[self->gradient];
  step_job job = {self, gradient->dtype, {.gradient = tensor_data(gradient), .flag = flag}};
  for (int i = 0; i < self->variable_count; i++) job.whole.variables[i] = tensor_data(values[i]);
  bool is_sparse = optimizer_is_sparse(self, context->plan->def);
  for (int i = self->variable_count, count = 0; i < context->plan->input_count; i++)
    if (i != self->gradient && i != self->gradient + is_sparse)
      job.whole.scalars[count++] = tensor_data(context->inputs[i]);
  if (is_sparse) {
    const TF_Tensor *indices = context->inputs[self->gradient + 1];
    if (gradient->count > 0) step_rows(&job, indices, gradient->count / indices->count);
    return;
  }
  int64_t work = (3 * self->variable_count + 1) * (int64_t)dtype_size(job.dtype);
  kernel_parallel_for(context, gradient->count, work, step_part, &job);
}
