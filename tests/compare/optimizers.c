/* The ops that apply an optimizer's step to variables. */
#include <complex.h>

#include "transcript.h"

static TFE_Context *context;

/* Its inputs are spelled with 'v' for a variable, 's' for a scalar, 'p' for a negative one, 'g' for
 * the gradient and 'i' for indices. */
static const struct optimizer {
  const char *op, *inputs, *flag;
  bool is_real;
} optimizers[] = {
    {.op = "ResourceApplyGradientDescent", .inputs = "vsg"},
    {.op = "ResourceApplyMomentum", .inputs = "vvsgs", .flag = "use_nesterov"},
    {.op = "ResourceApplyKerasMomentum", .inputs = "vvsgs", .flag = "use_nesterov"},
    {.op = "ResourceApplyAdam", .inputs = "vvvssssssg", .flag = "use_nesterov"},
    {.op = "ResourceApplyAdamWithAmsgrad", .inputs = "vvvvssssssg", .is_real = true},
    {.op = "ResourceApplyAdaMax", .inputs = "vvvsssssg", .is_real = true},
    {.op = "ResourceApplyRMSProp", .inputs = "vvvssssg"},
    {.op = "ResourceApplyCenteredRMSProp", .inputs = "vvvvssssg"},
    {.op = "ResourceApplyAdagrad", .inputs = "vvsg", .flag = "update_slots"},
    {.op = "ResourceApplyAdagradV2", .inputs = "vvssg", .flag = "update_slots"},
    {.op = "ResourceApplyAdadelta", .inputs = "vvvsssg"},
    {.op = "ResourceApplyFtrl",
     .inputs = "vvvgsssp",
     .flag = "multiply_linear_by_lr",
     .is_real = true},
    {.op = "ResourceApplyFtrlV2",
     .inputs = "vvvgssssp",
     .flag = "multiply_linear_by_lr",
     .is_real = true},
    {.op = "ResourceSparseApplyMomentum", .inputs = "vvsgis", .flag = "use_nesterov"},
    {.op = "ResourceSparseApplyKerasMomentum", .inputs = "vvsgis", .flag = "use_nesterov"},
    {.op = "ResourceSparseApplyRMSProp", .inputs = "vvvssssgi"},
    {.op = "ResourceSparseApplyCenteredRMSProp", .inputs = "vvvvssssgi"},
    {.op = "ResourceSparseApplyAdagrad", .inputs = "vvsgi", .flag = "update_slots"},
    {.op = "ResourceSparseApplyAdagradV2", .inputs = "vvssgi", .flag = "update_slots"},
    {.op = "ResourceSparseApplyAdadelta", .inputs = "vvvsssgi"},
    {.op = "ResourceSparseApplyFtrl",
     .inputs = "vvvgisssp",
     .flag = "multiply_linear_by_lr",
     .is_real = true},
    {.op = "ResourceSparseApplyFtrlV2",
     .inputs = "vvvgissssp",
     .flag = "multiply_linear_by_lr",
     .is_real = true},
};

enum { LENGTH = 3, MAX_VARIABLES = 4 };

/* Consumes `value`. */
static TFE_TensorHandle *cast(TFE_TensorHandle *value, TF_DataType dtype) {
  TFE_Op *op = new_op(context, "Cast", value);
  TFE_OpSetAttrType(op, "DstT", dtype);
  TFE_DeleteTensorHandle(value);
  return take_result(op);
}

/* A complex number gets an imaginary part of an eighth. */
static TFE_TensorHandle *numbers(TF_DataType dtype, shape size, const double *values) {
  if (dtype != TF_COMPLEX128) return cast(new_handle(TF_DOUBLE, size, values), dtype);
  size_t count = size.rank ? (size_t)size.dims[0] : 1;
  TF_Tensor *tensor =
      TF_AllocateTensor(dtype, size.dims, size.rank, count * sizeof(double complex));
  for (size_t i = 0; i < count; i++)
    ((double complex *)TF_TensorData(tensor))[i] = values[i] + I / 8;
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

static TFE_TensorHandle *new_variable(TF_DataType dtype, int length, double scale) {
  TFE_Op *op = new_variable_op(context, ANONYMOUS_VARIABLE, dtype, NULL, -1);
  TFE_TensorHandle *variable = take_result(op);
  if (length >= 0)
    assign_variable(context, variable,
                    numbers(dtype, (shape){1, {length}}, (double[]){scale, scale / 2, scale * 2}));
  return variable;
}

/* Prints as many digits as the order of roundings cannot change, and consumes `value`. */
static void show(const char *label, TFE_TensorHandle *value) {
  TF_DataType dtype = TFE_TensorHandleDataType(value);
  if (dtype != TF_COMPLEX128) value = cast(value, TF_DOUBLE);
  TF_Tensor *tensor = TFE_TensorHandleResolve(value, status);
  const double *parts = TF_TensorData(tensor);
  char line[200] = "";
  for (size_t i = 0, used = 0; i < TF_TensorByteSize(tensor) / sizeof *parts; i++)
    used += (size_t)snprintf(line + used, sizeof line - used, " %.*f", dtype == TF_FLOAT ? 3 : 9,
                             parts[i]);
  say("  %s:%s", label, line);
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(value);
}

typedef struct trial {
  TF_DataType dtype;
  bool flag;
  int slot_length, gradient_length; /* the first is that of the first slot, or -1 for no value */
  int scalar_rank;
} trial;

static void step(const struct optimizer *self, trial how, TFE_TensorHandle *const *variables) {
  TFE_Op *op = new_op(context, self->op, NULL);
  for (int i = 0; self->inputs[i]; i++) {
    if (self->inputs[i] == 'v')
      TFE_OpAddInput(op, variables[i], status);
    else if (self->inputs[i] == 'g')
      give_input(op,
                 numbers(how.dtype, (shape){1, {how.gradient_length}}, (double[]){0.7, -1.3, 2.1}));
    else if (self->inputs[i] == 'i')
      give_input(op, new_handle(how.flag ? TF_INT32 : TF_INT64, (shape){1, {LENGTH}},
                                (double[]){2, 0, 1}));
    else
      give_input(op, numbers(how.dtype, (shape){how.scalar_rank, {1}},
                             (double[]){self->inputs[i] == 'p' ? -0.4 : 0.93 - 0.07 * i}));
  }
  if (self->flag) TFE_OpSetAttrBool(op, self->flag, how.flag);
  execute_once("  step", op);
}

static void try_steps(const char *label, const struct optimizer *self, trial how) {
  static const double scales[MAX_VARIABLES] = {1.1, 0.3, 1.7, 0.9};
  say("%s, %s", self->op, label);
  TFE_TensorHandle *variables[MAX_VARIABLES] = {0};
  int count = (int)strspn(self->inputs, "v");
  for (int i = 0; i < count; i++)
    variables[i] = new_variable(how.dtype, i == (count > 1) ? how.slot_length : LENGTH, scales[i]);
  TFE_TensorHandle *earlier =
      how.slot_length >= 0 ? variable_value(context, variables[0], how.dtype) : NULL;
  step(self, how, variables);
  step(self, how, variables);
  if (earlier) show("read earlier", earlier);
  for (int i = 0; i < count; i++) {
    if (how.slot_length >= 0) show("variable", variable_value(context, variables[i], how.dtype));
    TFE_DeleteTensorHandle(variables[i]);
  }
}

/* These steps round nothing. */
static void try_halves(TF_DataType dtype) {
  TFE_TensorHandle *variable = new_variable(dtype, LENGTH, 2);
  TFE_Op *op = new_op(context, "ResourceApplyGradientDescent", variable);
  give_input(op, numbers(dtype, (shape){0}, (double[]){0.25}));
  give_input(op, numbers(dtype, (shape){1, {LENGTH}}, (double[]){1, -2, 3}));
  execute_once("16 bits", op);
  show("variable", variable_value(context, variable, dtype));
  TFE_DeleteTensorHandle(variable);
}

/* A variable has three rows of two. */
static void try_rows(const char *label, const double indices[LENGTH]) {
  TFE_TensorHandle *variables[] = {new_variable(TF_FLOAT, -1, 0), new_variable(TF_FLOAT, -1, 0)};
  const shape matrix = {2, {LENGTH, 2}};
  TFE_Op *step = new_op(context, "ResourceSparseApplyMomentum", NULL);
  for (int i = 0; i < 2; i++) {
    assign_variable(context, variables[i], new_handle(TF_FLOAT, matrix, NULL));
    TFE_OpAddInput(step, variables[i], status);
  }
  give_input(step, numbers(TF_FLOAT, (shape){0}, (double[]){0.25}));
  give_input(step, new_handle(TF_FLOAT, matrix, NULL));
  give_input(step, new_handle(TF_INT32, (shape){1, {LENGTH}}, indices));
  give_input(step, numbers(TF_FLOAT, (shape){0}, (double[]){0.5}));
  execute_once(label, step);
  for (int i = 0; i < 2; i++) {
    show("variable", variable_value(context, variables[i], TF_FLOAT));
    TFE_DeleteTensorHandle(variables[i]);
  }
}

void transcript(void) {
  context = new_context(new_options(1, false));
  for (const struct optimizer *self = optimizers; self < optimizers + COUNT(optimizers); self++) {
    try_steps("float", self, (trial){TF_FLOAT, true, LENGTH, LENGTH, 0});
    try_steps("double", self, (trial){TF_DOUBLE, true, LENGTH, LENGTH, 0});
    if (self->flag)
      try_steps("without its flag", self, (trial){TF_DOUBLE, false, LENGTH, LENGTH, 0});
    if (!self->is_real) try_steps("complex", self, (trial){TF_COMPLEX128, true, LENGTH, LENGTH, 0});
    try_steps("a short gradient", self, (trial){TF_FLOAT, true, LENGTH, 2, 0});
    try_steps("a short variable", self, (trial){TF_FLOAT, true, 2, LENGTH, 0});
    try_steps("a variable without a value", self, (trial){TF_FLOAT, true, -1, LENGTH, 0});
    try_steps("vectors for scalars", self, (trial){TF_FLOAT, true, LENGTH, LENGTH, 1});
  }
  try_steps("empty", &optimizers[0], (trial){TF_FLOAT, true, 0, 0, 0});
  try_rows("a row twice", (double[]){2, 0, 2});
  try_rows("a negative index", (double[]){-1, 0, 2});
  try_halves(TF_HALF);
  try_halves(TF_BFLOAT16);
  TFE_DeleteContext(context);
}
