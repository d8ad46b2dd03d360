/* The ops that read or change some elements of a variable. */
#include "transcript.h"

static TFE_Context *context;

static void add_values(TFE_Op *op, TF_DataType dtype, shape size, const double *values) {
  give_input(op, new_handle(dtype, size, values));
}

/* One of the shape [3, 2] that holds 1 to 6, unless it is to have no value. */
static TFE_TensorHandle *new_variable(TF_DataType dtype, bool has_value) {
  const char *name = has_value ? ANONYMOUS_VARIABLE : "unset";
  TFE_Op *op = new_variable_op(context, name, dtype, (int64_t[]){3, 2}, 2);
  TFE_TensorHandle *variable = take_result(op);
  if (has_value) assign_variable(context, variable, new_handle(dtype, (shape){2, {3, 2}}, NULL));
  return variable;
}

/* Runs the op, and shows the variable if it succeeded, along with a value that was read before. */
static void change(const char *label, TFE_Op *op, TFE_TensorHandle *variable, TF_DataType dtype) {
  TFE_TensorHandle *before = variable_value(context, variable, dtype);
  if (execute_once(label, op)) {
    TFE_TensorHandle *after = variable_value(context, variable, dtype);
    print_handle("  was", before);
    print_handle("  is", after);
    TFE_DeleteTensorHandle(after);
  }
  TFE_DeleteTensorHandle(before);
  TFE_DeleteTensorHandle(variable);
}

typedef struct scatter_case {
  const char *label;
  shape indices;
  double index_values[4];
  shape updates;
  const char *policy;
} scatter_case;

static TFE_Op *scatter_op(const char *name, TFE_TensorHandle *variable, TF_DataType dtype,
                          const scatter_case *row) {
  TFE_Op *op = new_op(context, name, variable);
  add_values(op, dtype == TF_FLOAT ? TF_INT32 : TF_INT64, row->indices, row->index_values);
  add_values(op, dtype, row->updates, (const double[]){2, -3, 9, 1, 4, 7, 5, 8});
  if (row->policy) TFE_OpSetAttrString(op, "bad_indices_policy", row->policy, strlen(row->policy));
  return op;
}

/* Every op gets the first case in several types, and the first op gets all the cases. */
static void scatters(const char *const *names, const scatter_case *cases, int count) {
  static const TF_DataType dtypes[] = {TF_FLOAT, TF_DOUBLE, TF_INT32, TF_INT64, TF_BOOL};
  for (const char *const *name = names; *name; name++) {
    for (int i = 0; i < COUNT(dtypes); i++) {
      TFE_TensorHandle *variable = new_variable(dtypes[i], true);
      change(*name, scatter_op(*name, variable, dtypes[i], cases), variable, dtypes[i]);
    }
  }
  for (int i = 1; i < count; i++) {
    TFE_TensorHandle *variable = new_variable(TF_FLOAT, true);
    change(cases[i].label, scatter_op(*names, variable, TF_FLOAT, &cases[i]), variable, TF_FLOAT);
  }
  TFE_TensorHandle *unset = new_variable(TF_FLOAT, false);
  execute_once("no value", scatter_op(*names, unset, TF_FLOAT, cases));
  TFE_DeleteTensorHandle(unset);
}

static void row_scatters(void) {
  static const scatter_case cases[] = {
      {"rows", {1, {3}}, {2, 0, 2}, {2, {3, 2}}, NULL},
      {"one row", {0}, {1}, {1, {2}}, NULL},
      {"a matrix of indices", {2, {2, 2}}, {2, 0, 1, 1}, {3, {2, 2, 2}}, NULL},
      {"a scalar for all", {1, {3}}, {2, 0, 2}, {0}, NULL},
      {"no indices", {1, {0}}, {0}, {2, {0, 2}}, NULL},
      {"too high", {1, {2}}, {0, 3}, {2, {2, 2}}, NULL},
      {"negative", {1, {1}}, {-1}, {2, {1, 2}}, NULL},
      {"updates of another rank", {1, {2}}, {0, 1}, {1, {4}}, NULL},
      {"too few updates", {1, {2}}, {0, 1}, {2, {1, 2}}, NULL},
  };
  scatters((const char *const[]){"ResourceScatterAdd", "ResourceScatterUpdate",
                                 "ResourceScatterSub", "ResourceScatterMul", "ResourceScatterDiv",
                                 "ResourceScatterMin", "ResourceScatterMax", NULL},
           cases, COUNT(cases));
  TFE_TensorHandle *variable = new_variable(TF_INT32, true);
  TFE_Op *op = new_op(context, "ResourceScatterDiv", variable);
  add_values(op, TF_INT32, (shape){1, {1}}, NULL);
  add_values(op, TF_INT32, (shape){2, {1, 2}}, (const double[]){1, 0});
  change("division by zero", op, variable, TF_INT32);
}

static void nd_scatters(void) {
  static const scatter_case cases[] = {
      {"rows", {2, {3, 1}}, {2, 0, 2}, {2, {3, 2}}, NULL},
      {"elements", {2, {2, 2}}, {2, 0, 1, 1}, {1, {2}}, NULL},
      {"a vector of one row", {1, {1}}, {2}, {2, {1, 2}}, NULL},
      {"no indices", {2, {0, 2}}, {0}, {1, {0}}, NULL},
      {"too high", {2, {2, 2}}, {2, 0, 1, 2}, {1, {2}}, NULL},
      {"ignored", {2, {2, 2}}, {2, 0, 1, 2}, {1, {2}}, "IGNORE"},
      {"an unknown policy", {2, {2, 2}}, {2, 0, 1, 1}, {1, {2}}, "SHRUG"},
      {"too deep", {2, {1, 3}}, {0, 0, 0}, {1, {1}}, NULL},
      {"too few updates", {2, {2, 1}}, {0, 1}, {2, {1, 2}}, NULL},
  };
  scatters((const char *const[]){"ResourceScatterNdAdd", "ResourceScatterNdUpdate",
                                 "ResourceScatterNdSub", "ResourceScatterNdMin",
                                 "ResourceScatterNdMax", NULL},
           cases, COUNT(cases));
  TFE_TensorHandle *variable = new_variable(TF_FLOAT, true);
  for (int i = 0; i < COUNT(cases); i++) {
    TFE_Op *op = new_op(context, "ResourceGatherNd", variable);
    add_values(op, TF_INT32, cases[i].indices, cases[i].index_values);
    TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
    execute_once("ResourceGatherNd", op);
  }
  TFE_DeleteTensorHandle(variable);
}

static void slice_assignments(void) {
  static const struct {
    const char *label;
    double begin_end_stride[3];
    shape value;
  } cases[] = {
      {"two rows", {1, 3, 1}, {2, {2, 2}}},   {"backwards", {2, -9, -2}, {2, {2, 2}}},
      {"a row for all", {0, 3, 1}, {1, {2}}}, {"a scalar", {0, 1, 1}, {0}},
      {"nothing", {1, 1, 1}, {2, {0, 2}}},    {"too many", {0, 1, 1}, {2, {2, 2}}},
      {"no stride", {0, 1, 0}, {2, {1, 2}}},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    TFE_TensorHandle *variable = new_variable(TF_FLOAT, true);
    TFE_Op *op = new_op(context, "ResourceStridedSliceAssign", variable);
    for (int j = 0; j < 3; j++)
      add_values(op, TF_INT32, (shape){1, {1}}, &cases[i].begin_end_stride[j]);
    add_values(op, TF_FLOAT, cases[i].value, (const double[]){-1, -2, -3, -4});
    change(cases[i].label, op, variable, TF_FLOAT);
  }
}

void transcript(void) {
  context = new_context(new_options(1, false));
  row_scatters();
  nd_scatters();
  slice_assignments();
  TFE_DeleteContext(context);
}
