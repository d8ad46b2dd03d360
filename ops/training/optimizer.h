/* An optimizer's step changes a variable and its slots, such as Adam's moments, element by element.
 *
 * Its op takes those variables first. Of its other inputs one is the gradient, and the rest are
 * scalars, such as the learning rate. formulas.inc has the arithmetic.
 *
 * A sparse op changes only some rows. Their indices are one more input, right after the gradient,
 * which has a row for each. */
#ifndef OPYARD_OPS_TRAINING_OPTIMIZER_H
#define OPYARD_OPS_TRAINING_OPTIMIZER_H

#include "runtime/kernel_api/kernel.h"

enum { OPTIMIZER_MAX_VARIABLES = 4, OPTIMIZER_MAX_SCALARS = 6 };

/* The arrays have `count` elements of one type, and the scalars that type too. */
typedef struct optimizer_run {
  void *variables[OPTIMIZER_MAX_VARIABLES];
  const void *gradient;
  const void *scalars[OPTIMIZER_MAX_SCALARS]; /* in the order of the op's inputs */
  int64_t count;
  bool flag;
} optimizer_run;

typedef void (*optimizer_loop)(const optimizer_run *run);

typedef struct optimizer {
  int variable_count;
  int gradient;     /* the number of that input */
  const char *flag; /* the attribute that changes its formula, or NULL */
  optimizer_loop for_float, for_double, for_complex64, for_complex128;
} optimizer;

extern const optimizer optimizer_gradient_descent, optimizer_momentum, optimizer_keras_momentum,
    optimizer_adam, optimizer_amsgrad, optimizer_adamax, optimizer_rms_prop,
    optimizer_centered_rms_prop, optimizer_adagrad, optimizer_adagrad_v2, optimizer_adadelta,
    optimizer_ftrl, optimizer_ftrl_v2;

/* Whether the op is a sparse one. */
bool optimizer_is_sparse(const optimizer *self, const op_def *def);

/* Writes to `values`, which are the variables' and fit the gradient and any indices. The other
 * inputs are the op's own. */
void optimizer_step(TF_OpKernelContext *context, const optimizer *self, bool flag,
                    TF_Tensor *const *values);

#endif
