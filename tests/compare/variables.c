/* Resource variables, and the helpers for kernels that update them. */
#include <tensorflow/c/kernels_experimental.h>

#include "transcript.h"

static TFE_Context *context;

static TFE_TensorHandle *new_variable(const char *container, const char *name, const char *device) {
  TFE_Op *op = new_variable_op(context, name, TF_FLOAT, (int64_t[]){2}, 1);
  TFE_OpSetAttrString(op, "container", container, strlen(container));
  TFE_OpSetDevice(op, device, status);
  return take_result(op);
}

static TFE_Op *read_op(TFE_TensorHandle *variable, TF_DataType dtype) {
  TFE_Op *op = new_op(context, "ReadVariableOp", variable);
  TFE_OpSetAttrType(op, "dtype", dtype);
  return op;
}

static void show(const char *label, TFE_TensorHandle *variable) {
  execute_once(label, read_op(variable, TF_FLOAT));
}

static TFE_Op *write_op(const char *name, TFE_TensorHandle *variable, TF_DataType dtype, int size) {
  TFE_Op *op = new_op(context, name, variable);
  TFE_TensorHandle *value = new_handle(dtype, (shape){1, {size}}, NULL);
  TFE_OpAddInput(op, value, status);
  TFE_DeleteTensorHandle(value);
  return op;
}

static void update(const char *name, TFE_TensorHandle *variable, TF_DataType dtype, int size) {
  char label[100];
  (void)snprintf(label, sizeof label, "%s with %d of dtype %d", name, size, dtype);
  execute_once(label, write_op(name, variable, dtype, size));
}

static void destroy(TFE_TensorHandle *variable, bool ignore_lookup_error) {
  TFE_Op *op = new_op(context, "DestroyResourceOp", variable);
  TFE_OpSetAttrBool(op, "ignore_lookup_error", ignore_lookup_error);
  execute_once(ignore_lookup_error ? "destroy" : "destroy strictly", op);
}

static void query(TFE_TensorHandle *variable) {
  execute_once("shape", new_op(context, "VariableShape", variable));
  TFE_Op *op = new_op(context, "VariableShape", variable);
  TFE_OpSetAttrType(op, "out_type", TF_INT64);
  execute_once("shape as int64", op);
  execute_once("disable copies", new_op(context, "DisableCopyOnRead", variable));
}

static void life_cycle(const char *name) {
  say("-- shared_name '%s'", name);
  TFE_TensorHandle *variable = new_variable("", name, "/cpu:1");
  say("dtype %d, rank %d, on %s, backed by %s", TFE_TensorHandleDataType(variable),
      TFE_TensorHandleNumDims(variable, status), TFE_TensorHandleDeviceName(variable, status),
      TFE_TensorHandleBackingDeviceName(variable, status));
  execute_once("initialized", new_op(context, "VarIsInitializedOp", variable));
  /* TensorFlow reads an unnamed variable that has no value as an empty tensor. */
  if (strcmp(name, ANONYMOUS_VARIABLE) != 0) {
    show("read too early", variable);
    query(variable);
  }
  destroy(variable, false);
  update("AssignVariableOp", variable, TF_FLOAT, 2);
  execute_once("initialized", new_op(context, "VarIsInitializedOp", variable));
  TFE_TensorHandle *earlier = take_result(read_op(variable, TF_FLOAT));
  update("AssignAddVariableOp", variable, TF_FLOAT, 2);
  update("AssignAddVariableOp", variable, TF_FLOAT, 2);
  update("AssignSubVariableOp", variable, TF_FLOAT, 2);
  print_handle("what was read", earlier);
  TFE_DeleteTensorHandle(earlier);
  TFE_Op *op = read_op(variable, TF_FLOAT);
  TFE_OpSetDevice(op, "/cpu:0", status);
  execute_once("pinned", op);

  execute_once("read as int32", read_op(variable, TF_INT32));
  update("AssignVariableOp", variable, TF_INT32, 2);
  update("AssignAddVariableOp", variable, TF_FLOAT, 1);
  update("AssignAddVariableOp", variable, TF_BOOL, 2);
  op = write_op("AssignVariableOp", variable, TF_FLOAT, 3);
  TFE_OpSetAttrBool(op, "validate_shape", true);
  execute_once("another shape, validated", op);
  update("AssignVariableOp", variable, TF_FLOAT, 3);
  TFE_ContextClearCaches(context);
  show("after clearing caches", variable);
  query(variable);

  destroy(variable, false);
  execute_once("initialized", new_op(context, "VarIsInitializedOp", variable));
  show("read too late", variable);
  destroy(variable, true);
  TFE_DeleteTensorHandle(variable);
}

static void sharing(void) {
  TFE_TensorHandle *first = new_variable("", "w", "");
  update("AssignAddVariableOp", first, TF_FLOAT, 2);
  update("AssignVariableOp", first, TF_FLOAT, 2);
  TFE_DeleteTensorHandle(first);
  const char *const others[][3] = {{"", "w", ""},       {"localhost", "w", ""}, {"box", "w", ""},
                                   {"", "w", "/cpu:1"}, {"", "W", ""},          {"", "", ""}};
  for (int i = 0; i < COUNT(others); i++) {
    say("container '%s', name '%s', device '%s'", others[i][0], others[i][1], others[i][2]);
    TFE_TensorHandle *other = new_variable(others[i][0], others[i][1], others[i][2]);
    show("  read", other);
    TFE_DeleteTensorHandle(other);
  }

  const char *const names[] = {"", ANONYMOUS_VARIABLE};
  for (int i = 0; i < COUNT(names); i++) {
    TFE_TensorHandle *a = new_variable("", names[i], ""), *b = new_variable("", names[i], "");
    update("AssignVariableOp", a, TF_FLOAT, 2);
    execute_once("a second variable of that name", new_op(context, "VarIsInitializedOp", b));
    TFE_TensorHandle *alias = take_result(new_op(context, "Identity", a));
    TFE_DeleteTensorHandle(a);
    show("through Identity", alias);
    TFE_TensorHandle *moved = TFE_TensorHandleCopyToDevice(alias, context, "CPU:1", status);
    report("copy the handle");
    show("through the copy", moved);
    TFE_DeleteTensorHandle(moved);
    TFE_DeleteTensorHandle(alias);
    TFE_DeleteTensorHandle(b);
  }

  TFE_TensorHandle *words = new_variable("", "words", ""), *text = new_string_handle("some text");
  TFE_Op *op = new_op(context, "AssignVariableOp", words);
  TFE_OpAddInput(op, text, status);
  execute_once("the first value decides the dtype", op);
  execute_once("read", read_op(words, TF_STRING));
  TFE_DeleteTensorHandle(text);
  TFE_DeleteTensorHandle(words);

  say("but not that of an unnamed variable:");
  TFE_TensorHandle *unnamed = new_variable("", ANONYMOUS_VARIABLE, "");
  update("AssignAddVariableOp", unnamed, TF_FLOAT, 2);
  update("AssignVariableOp", unnamed, TF_INT32, 2);
  update("AssignVariableOp", unnamed, TF_FLOAT, 2);
  TFE_DeleteTensorHandle(unnamed);
}

/* The bytes are normal numbers in every floating type, and the integers' sums wrap. */
static void every_number_type(void) {
  const TF_DataType dtypes[] = {TF_INT8,   TF_UINT8, TF_INT16,    TF_UINT16,    TF_UINT32,
                                TF_UINT64, TF_HALF,  TF_BFLOAT16, TF_COMPLEX64, TF_COMPLEX128};
  const char *const steps[] = {"AssignVariableOp", "AssignAddVariableOp", "AssignAddVariableOp",
                               "AssignSubVariableOp"};
  for (int i = 0; i < COUNT(dtypes); i++) {
    size_t size = 2 * TF_DataTypeSize(dtypes[i]);
    TF_Tensor *tensor = TF_AllocateTensor(dtypes[i], (int64_t[]){2}, 1, size);
    for (size_t k = 0; k < size; k++) ((uint8_t *)TF_TensorData(tensor))[k] = (uint8_t)(0xb0 + k);
    TFE_TensorHandle *value = TFE_NewTensorHandle(tensor, status);
    TFE_TensorHandle *variable = new_variable("", "number", "");
    for (int k = 0; k < COUNT(steps); k++) {
      TFE_Op *op = new_op(context, steps[k], variable);
      TFE_OpAddInput(op, value, status);
      execute_once(steps[k], op);
    }
    execute_once("read", read_op(variable, dtypes[i]));
    destroy(variable, false);
    TFE_DeleteTensorHandle(variable);
    TFE_DeleteTensorHandle(value);
    TF_DeleteTensor(tensor);
  }
}

static void gather(TFE_TensorHandle *variable, TF_DataType dtype, int batch_dims, shape size,
                   const double *values) {
  for (int wide = 0; wide < 2; wide++) {
    TFE_TensorHandle *indices = new_handle(wide ? TF_INT64 : TF_INT32, size, values);
    TFE_Op *op = new_op(context, "ResourceGather", variable);
    TFE_OpAddInput(op, indices, status);
    TFE_OpSetAttrType(op, "dtype", dtype);
    TFE_OpSetAttrInt(op, "batch_dims", batch_dims);
    TFE_OpSetAttrBool(op, "validate_indices", wide);
    printf("batch_dims %d, indices of rank %d: ", batch_dims, size.rank);
    execute_once("gather", op);
    TFE_DeleteTensorHandle(indices);
  }
}

static void assign(TFE_TensorHandle *variable, TFE_TensorHandle *value) {
  TFE_Op *op = new_op(context, "AssignVariableOp", variable);
  TFE_OpAddInput(op, value, status);
  execute_once("assign", op);
  TFE_DeleteTensorHandle(value);
}

static void gathers(void) {
  static const double picks[] = {1, 0, 1, 1, 0, 0};
  TFE_TensorHandle *table = new_variable("", "table", "");
  gather(table, TF_FLOAT, 0, (shape){0}, picks);
  assign(table, new_handle(TF_FLOAT, (shape){0}, NULL));
  gather(table, TF_FLOAT, 0, (shape){0}, picks);
  assign(table, new_handle(TF_FLOAT, (shape){3, {2, 3, 2}}, NULL));
  const struct {
    int batch_dims;
    shape size;
  } cases[] = {{0, {0}},          {0, {1, {3}}},    {0, {2, {2, 1}}}, {0, {2, {2, 0}}},
               {1, {1, {2}}},     {1, {2, {2, 3}}}, {2, {2, {2, 3}}}, {2, {3, {2, 3, 1}}},
               {-1, {2, {2, 3}}}, {4, {1, {2}}}};
  for (int i = 0; i < COUNT(cases); i++)
    gather(table, TF_FLOAT, cases[i].batch_dims, cases[i].size, picks);
  gather(table, TF_FLOAT, 0, (shape){1, {2}}, (double[]){0, 2});
  gather(table, TF_FLOAT, 0, (shape){1, {1}}, (double[]){-1});
  destroy(table, false);

  TFE_TensorHandle *word = new_string_handle("too long to be kept inside a TF_TString");
  TFE_Op *pack = new_op(context, "Pack", NULL);
  TFE_OpAddInputList(pack, (TFE_TensorHandle *[]){word, word}, 2, status);
  assign(table, take_result(pack));
  gather(table, TF_STRING, 0, (shape){1, {1}}, picks);
  TFE_DeleteTensorHandle(word);
  TFE_DeleteTensorHandle(table);
}

static void copy_tensor(TF_OpKernelContext *kernel, TF_Tensor *source, TF_Tensor *dest) {
  (void)kernel;
  memcpy(TF_TensorData(dest), TF_TensorData(source), TF_TensorByteSize(source));
  TF_DeleteTensor(source);
  TF_DeleteTensor(dest);
}

static void add_scaled(TF_OpKernelContext *kernel, TF_Tensor *tensor, TF_Tensor *value, int scale) {
  (void)kernel;
  float *sums = TF_TensorData(tensor), *terms = TF_TensorData(value);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) sums[i] += (float)scale * terms[i];
  TF_DeleteTensor(tensor);
  TF_DeleteTensor(value);
}

/* These kernels leave it to the helpers to make them fail. */
static void compute_assign(void *state, TF_OpKernelContext *kernel) {
  (void)state;
  TF_AssignVariable(kernel, 0, 1, true, copy_tensor, status);
}

static void compute_update(void *state, TF_OpKernelContext *kernel) {
  (void)state;
  TF_AssignUpdateVariable(kernel, 0, 1, 10, 0, copy_tensor, add_scaled, status);
}

static void compute_peek(void *state, TF_OpKernelContext *kernel) {
  (void)state;
  TF_Tensor *weights = NULL;
  TF_GetInputTensorFromVariable(kernel, 0, false, false, false, copy_tensor, &weights, status);
  if (report("the variable's tensor")) TF_DeleteTensor(weights);
}

static void *create_descent(TF_OpKernelConstruction *construction) {
  int64_t dims[3] = {0};
  for (size_t rank = 2; rank <= 3; rank++) {
    TF_OpKernelConstruction_GetAttrTensorShape(construction, "tile", dims, rank, status);
    report("shape attribute as rank %zu: %" PRId64 " %" PRId64, rank, dims[0], dims[1]);
  }
  TF_OpKernelConstruction_GetAttrTensorShape(construction, "none", dims, 2, status);
  report("no such attribute");
  return NULL;
}

static void compute_descent(void *state, TF_OpKernelContext *kernel) {
  (void)state;
  TF_Tensor *weights = NULL, *gradient = NULL;
  TF_GetInputByName(kernel, "none", &gradient, status);
  report("no such input");
  TF_GetInputByName(kernel, "value", &gradient, status);
  report("by name; is a reference: %d", TF_IsRefInput(kernel, 0, status));
  TF_VariableInputLockHolder *locks = NULL;
  TF_MaybeLockVariableInputMutexesInOrder(kernel, true, false, (int[]){0, 0}, 2, copy_tensor,
                                          &locks, status);
  report("lock");
  TF_GetInputTensorFromVariable(kernel, 0, true, false, false, copy_tensor, &weights, status);
  if (report("the variable's tensor")) add_scaled(kernel, weights, gradient, -100);
  TF_ReleaseVariableInputLockHolder(locks);
}

static void kernel_helpers(void) {
  const struct {
    const char *name;
    void *(*create)(TF_OpKernelConstruction *);
    void (*compute)(void *, TF_OpKernelContext *);
  } kernels[] = {{"MyAssign", NULL, compute_assign},
                 {"MyUpdate", NULL, compute_update},
                 {"MyPeek", NULL, compute_peek},
                 {"MyDescent", create_descent, compute_descent}};
  TFE_TensorHandle *variable = new_variable("", "trained", "");
  for (int i = 0; i < COUNT(kernels); i++) {
    define_op(&(op_spec){.name = kernels[i].name,
                         .inputs = {"variable: resource", "value: float"},
                         .attrs = {"tile: shape = { dim { size: 4 } dim { size: 5 } }"}});
    register_kernel(
        TF_NewKernelBuilder(kernels[i].name, "CPU", kernels[i].create, kernels[i].compute, NULL));
    TFE_TensorHandle *earlier = i ? take_result(read_op(variable, TF_FLOAT)) : NULL;
    update(kernels[i].name, variable, TF_FLOAT, 2);
    if (!kernels[i].create) update(kernels[i].name, variable, TF_FLOAT, 3);
    show("now", variable);
    if (earlier) print_handle("what was read", earlier);
    TFE_DeleteTensorHandle(earlier);
  }
  destroy(variable, false);
  update("MyPeek", variable, TF_FLOAT, 2);
  TFE_DeleteTensorHandle(variable);
}

void transcript(void) {
  context = new_context(new_options(2, false));
  life_cycle("v");
  life_cycle(ANONYMOUS_VARIABLE);
  sharing();
  every_number_type();
  gathers();
  kernel_helpers();
  TFE_DeleteContext(context);
}
