/* A host that brings its own kernels for standard ops, and runs a graph, a function and a plan on
 * them. */
#include <opyard/delegate.h>
#include <opyard/graph.h>
#include <opyard/kernel.h>
#include <opyard/opyard.h>
#include <opyard/plan.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static TF_Status *status;

static void require_ok(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(EXIT_FAILURE);
}

static void add(void *state, TF_OpKernelContext *context) {
  (void)state;
  opyard_view x = opyard_kernel_context_input(context, 0);
  opyard_view y = opyard_kernel_context_input(context, 1);
  float *sum = opyard_kernel_context_output(context, 0).data;
  if (x.count != y.count)
    opyard_kernel_context_fail(context, TF_UNIMPLEMENTED, "this kernel does not broadcast");
  else
    for (int64_t i = 0; i < x.count; i++) sum[i] = ((float *)x.data)[i] + ((float *)y.data)[i];
}

static void multiply(void *state, TF_OpKernelContext *context) {
  (void)state;
  opyard_view x = opyard_kernel_context_input(context, 0);
  const float *left = x.data, *right = opyard_kernel_context_input(context, 1).data;
  opyard_view product = opyard_kernel_context_output(context, 0);
  int64_t depth = x.dims[1], columns = product.dims[1];
  for (int64_t i = 0; i < product.count; i++) {
    float sum = 0;
    for (int64_t k = 0; k < depth; k++)
      sum += left[i / columns * depth + k] * right[k * columns + i % columns];
    ((float *)product.data)[i] = sum;
  }
}

static void register_kernel(const char *op, void (*compute)(void *, TF_OpKernelContext *)) {
  TF_KernelBuilder *builder = TF_NewKernelBuilder(op, "CPU", NULL, compute, NULL);
  TF_KernelBuilder_TypeConstraint(builder, "T", TF_FLOAT, status);
  opyard_kernel_builder_use_shape_function(builder);
  TF_RegisterKernelBuilder(op, builder, status);
  require_ok();
}

static TF_Tensor *new_tensor(TF_DataType dtype, int rank, const int64_t *dims, const void *elements,
                             size_t bytes) {
  TF_Tensor *tensor = TF_AllocateTensor(dtype, dims, rank, bytes);
  memcpy(TF_TensorData(tensor), elements, bytes);
  return tensor;
}

static TF_OperationDescription *begin(TF_Graph *graph, const char *op) {
  static int count;
  char name[32];
  snprintf(name, sizeof name, "node%d", count++);
  return TF_NewOperation(graph, op, name);
}

static TF_Output finish(TF_OperationDescription *description) {
  TF_Operation *node = TF_FinishOperation(description, status);
  require_ok();
  return (TF_Output){node, 0};
}

static TF_Output apply(TF_Graph *graph, const char *op, int count, const TF_Output *inputs) {
  TF_OperationDescription *description = begin(graph, op);
  for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
  return finish(description);
}

static TF_Output placeholder(TF_Graph *graph, const int64_t dims[2]) {
  TF_OperationDescription *description = begin(graph, "Placeholder");
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", dims, 2);
  return finish(description);
}

static TF_Output constant(TF_Graph *graph, TF_Tensor *value) {
  TF_OperationDescription *description = begin(graph, "Const");
  TF_SetAttrType(description, "dtype", TF_TensorType(value));
  TF_SetAttrTensor(description, "value", value, status);
  return finish(description);
}

/* The function of a matrix x that gives op(x, x). */
static TF_Function *new_function(const char *name, const char *op) {
  TF_Graph *body = TF_NewGraph();
  TF_Output x = placeholder(body, (int64_t[]){-1, -1}), y = apply(body, op, 2, (TF_Output[]){x, x});
  TF_Function *function =
      TF_GraphToFunction(body, name, 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
  require_ok();
  return function;
}

static TF_Output choose(TF_Graph *graph, TF_Output condition, TF_Output x) {
  TF_OperationDescription *description = begin(graph, "StatelessIf");
  TF_AddInput(description, condition);
  TF_AddInputList(description, &x, 1);
  TF_SetAttrTypeList(description, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
  TF_SetAttrFuncName(description, "then_branch", "square", strlen("square"));
  TF_SetAttrFuncName(description, "else_branch", "twice", strlen("twice"));
  return finish(description);
}

static void print(const char *label, const TF_Tensor *tensor) {
  require_ok();
  printf("%s:", label);
  for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++)
    printf(" %g", ((const float *)TF_TensorData(tensor))[i]);
  puts("");
}

static void run_graph(TF_Function *twice, TF_Tensor *fed) {
  TF_Graph *graph = TF_NewGraph();
  TF_GraphCopyFunction(graph, twice, NULL, status);
  TF_GraphCopyFunction(graph, new_function("square", "MatMul"), NULL, status);
  TF_Output x = placeholder(graph, (int64_t[]){2, 3});
  TF_Output weights =
      constant(graph, new_tensor(TF_FLOAT, 2, (int64_t[]){3, 2}, (float[]){1, 0, 0, 1, 1, 1}, 24));
  TF_Output product = apply(graph, "MatMul", 2, (TF_Output[]){x, weights});
  TF_Output shape = apply(graph, "Shape", 1, &product);
  TF_Output doubled = apply(graph, "twice", 1, &product);
  TF_Output results[] = {apply(graph, "Reshape", 2, (TF_Output[]){doubled, shape}),
                         choose(graph, x, product)};

  /* An op without a kernel still has its shape function. */
  TF_Output axis = constant(graph, new_tensor(TF_INT32, 0, NULL, &(int32_t){0}, 4));
  TF_Output sum = apply(graph, "Sum", 2, (TF_Output[]){x, axis});
  int64_t dims[3];
  TF_GraphGetTensorShape(graph, product, dims, 2, status);
  require_ok();
  TF_GraphGetTensorShape(graph, sum, dims + 2, 1, status);
  require_ok();
  printf("shapes: [%d,%d] [%d]\n", (int)dims[0], (int)dims[1], (int)dims[2]);

  TF_Session *session = TF_NewSession(graph, TF_NewSessionOptions(), status);
  require_ok();
  TF_Tensor *fetched[2];
  TF_SessionRun(session, NULL, &x, &fed, 1, results, fetched, 2, NULL, 0, NULL, status);
  print("call", fetched[0]);
  print("branch", fetched[1]);
  TF_SessionRun(session, NULL, &x, &fed, 1, &sum, fetched, 1, NULL, 0, NULL, status);
  printf("Sum %s\n", strstr(TF_Message(status), "no kernel") ? "has no kernel" : "has one");
}

static void run_function(TF_Function *twice, TF_Tensor *argument) {
  TFE_Context *context = TFE_NewContext(TFE_NewContextOptions(), status);
  require_ok();
  TFE_ContextAddFunction(context, twice, status);
  TFE_Op *op = TFE_NewOp(context, "twice", status);
  TFE_OpAddInput(op, TFE_NewTensorHandle(argument, status), status);
  TFE_TensorHandle *result = NULL;
  TFE_Execute(op, &result, &(int){1}, status);
  require_ok();
  print("function", TFE_TensorHandleResolve(result, status));
}

static bool takes_sums(void *arg, const opyard_node *node) {
  (void)arg;
  return strcmp(node->op, "AddV2") == 0;
}

static void double_it(void *state, TF_OpKernelContext *context) {
  (void)state;
  opyard_view x = opyard_kernel_context_input(context, 0);
  float *y = opyard_kernel_context_output(context, 0).data;
  for (int64_t i = 0; i < x.count; i++) y[i] = 2 * ((float *)x.data)[i];
}

/* The only sum that it meets is x + x. */
static TF_KernelBuilder *compile(void *arg, const opyard_partition *part, TF_Status *unused) {
  (void)arg, (void)unused;
  printf("compiled: %s\n", part->nodes[0]->op);
  TF_KernelBuilder *builder = TF_NewKernelBuilder(part->name, "CPU", NULL, double_it, NULL);
  opyard_kernel_builder_use_shape_function(builder);
  return builder;
}

static void run_plan(TF_Function *twice, TF_Tensor *argument) {
  opyard_delegate_def def = {
      .struct_size = sizeof def, .name = "sums", .takes = takes_sums, .compile = compile};
  opyard_delegate_new(NULL, &def, status);
  opyard_report *report = opyard_function_place(twice, NULL, status);
  require_ok();
  printf("placed: %s\n", opyard_partitions_at(opyard_report_partitions(report), 0)->delegate);

  TFE_Context *context = TFE_NewContext(TFE_NewContextOptions(), status);
  TFE_ContextAddFunction(context, twice, status);
  TF_ShapeAndTypeList inputs = {1, &(TF_ShapeAndType){2, (int64_t[]){2, 3}, TF_FLOAT}};
  opyard_plan *plan =
      opyard_plan_new(context, TF_NewAttrBuilder("twice"), NULL, &inputs, 0, status);
  require_ok();
  DLTensor x = *opyard_plan_input(plan, 0);
  x.data = TF_TensorData(argument);
  TF_Tensor *y = NULL;
  opyard_call_options options = {.struct_size = sizeof options, .allocated = &y};
  opyard_plan_call_with(plan, &x, 1, NULL, 1, &options, status);
  print("plan", y);
}

/* Prints the ops that the library has kernels for. */
static void list_kernels(void) {
  const opyard_kernel_def **kernels = opyard_registry_kernels(NULL, NULL, status);
  require_ok();
  for (int i = 0; kernels[i]; i++) puts(opyard_kernel_def_op(kernels[i]));
}

int main(int argc, char **argv) {
  status = TF_NewStatus();
  if (argc > 1 && strcmp(argv[1], "--list") == 0) {
    list_kernels();
    return 0;
  }
  register_kernel("AddV2", add);
  register_kernel("MatMul", multiply);
  TF_Function *twice = new_function("twice", "AddV2");
  TF_Tensor *x = new_tensor(TF_FLOAT, 2, (int64_t[]){2, 3}, (float[]){1, 2, 3, 4, 5, 6}, 24);
  run_graph(twice, x);
  run_function(twice, x);
  run_plan(twice, x);
  return 0;
}
