/* llvm_compare MODEL [SIZE]...
 *
 * Plans a SavedModel's default signature, or a GraphDef, without the delegate and with it. Prints
 * the partitions, how far apart the outputs are, and the times. The SIZEs are for each input's open
 * dimensions, in order, such as a batch and a length. Any others are 1. */
#include <math.h>
#include <opyard/plan.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "delegate.h"

enum { MAX_TENSORS = 64 };

typedef struct tensors {
  DLTensor items[MAX_TENSORS];
  int count;
} tensors;

static TF_Status *status;

static _Noreturn void fail(const char *message) {
  fprintf(stderr, "llvm_compare: %s\n", message);
  exit(EXIT_FAILURE);
}

static void require_ok(void) {
  if (TF_GetCode(status) != TF_OK) fail(TF_Message(status));
}

static struct timespec now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return time;
}

static double milliseconds_since(struct timespec start) {
  struct timespec end = now();
  return (double)(end.tv_sec - start.tv_sec) * 1e3 + (double)(end.tv_nsec - start.tv_nsec) / 1e6;
}

/* Both plans use one session, so they share the weights. */
static TF_Session *new_session(const opyard_model *model) {
  TF_Graph *graph = TF_NewGraph();
  TF_Buffer graph_def = opyard_model_graph_def(model);
  TF_ImportGraphDefOptions *import = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, &graph_def, import, status);
  TF_DeleteImportGraphDefOptions(import);
  require_ok();
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = TF_NewSession(graph, options, status);
  TF_DeleteSessionOptions(options);
  require_ok();
  opyard_model_run_startup(model, graph, session, status);
  require_ok();
  TF_DeleteGraph(graph); /* the session keeps it */
  return session;
}

static opyard_plan *new_plan(const opyard_model *model, TF_Session *session,
                             const TF_ShapeAndTypeList *shapes) {
  opyard_plan *plan = opyard_plan_from_signature(model, NULL, session, shapes, 0, status);
  require_ok();
  return plan;
}

static int64_t parse_size(const char *text) {
  char *end;
  long size = strtol(text, &end, 10);
  if (*end || size < 1 || size > 1 << 20) fail("a SIZE is a number from 1 to 1048576");
  return size;
}

/* A plan that is given no shapes tells what the model declares. `sizes` ends with NULL. */
static TF_ShapeAndTypeList *choose_shapes(const opyard_model *model, TF_Session *session,
                                          char **sizes) {
  opyard_plan *open = new_plan(model, session, NULL);
  int count = 0;
  while (opyard_plan_input(open, count)) count++;
  TF_ShapeAndTypeList *shapes = TF_NewShapeAndTypeList(count);
  for (int i = 0; i < count; i++) {
    const DLTensor *input = opyard_plan_input(open, i);
    if (input->ndim < 0) fail("the model must declare the rank of each input");
    TF_ShapeAndTypeListSetDtype(shapes, i, opyard_dtype_from_dlpack(input->dtype));
    TF_ShapeAndTypeListSetShape(shapes, i, input->shape, input->ndim);
    char **next = sizes;
    for (int d = 0; d < input->ndim; d++)
      if (input->shape[d] < 0) shapes->items[i].dims[d] = *next ? parse_size(*next++) : 1;
  }
  opyard_plan_delete(open);
  return shapes;
}

static size_t element_count(const DLTensor *tensor) {
  size_t count = 1;
  for (int d = 0; d < tensor->ndim; d++) count *= (size_t)tensor->shape[d];
  return count;
}

/* A plan's inputs or outputs, with buffers of zeros. */
static tensors allocate(const opyard_plan *plan, const DLTensor *(*at)(const opyard_plan *, int)) {
  tensors list = {0};
  for (; at(plan, list.count); list.count++) {
    if (list.count == MAX_TENSORS) fail("the model has too many inputs or outputs");
    DLTensor *each = &list.items[list.count];
    *each = *at(plan, list.count);
    bool is_fixed = each->ndim >= 0;
    for (int d = 0; d < each->ndim; d++) is_fixed &= each->shape[d] >= 0;
    if (!is_fixed) fail("the shape of an output depends on the values of the inputs");
    if (!(each->data = calloc(element_count(each) + 1, each->dtype.bits / 8)))
      fail("out of memory");
  }
  return list;
}

static void release(const tensors *list) {
  for (int i = 0; i < list->count; i++) free(list->items[i].data);
}

/* Integers get 0 or 1, which suits both tokens and masks. */
static void randomize(const DLTensor *tensor) {
  TF_DataType dtype = opyard_dtype_from_dlpack(tensor->dtype);
  for (size_t i = 0; i < element_count(tensor); i++) {
    if (dtype == TF_FLOAT) ((float *)tensor->data)[i] = (float)(rand() % 2001) / 1000 - 1;
    if (dtype == TF_INT32) ((int32_t *)tensor->data)[i] = rand() % 2;
    if (dtype == TF_INT64) ((int64_t *)tensor->data)[i] = rand() % 2;
  }
}

static double time_call(const opyard_plan *plan, const tensors *inputs, const tensors *outputs) {
  struct timespec start = now();
  opyard_plan_call(plan, inputs->items, inputs->count, outputs->items, outputs->count, status);
  require_ok();
  return milliseconds_since(start);
}

/* Among the outputs that are floats. It is infinite if only one side has a NaN. */
static double largest_difference(const tensors *these, const tensors *those) {
  double largest = 0;
  for (int i = 0; i < these->count; i++) {
    if (opyard_dtype_from_dlpack(these->items[i].dtype) != TF_FLOAT) continue;
    const float *x = these->items[i].data, *y = those->items[i].data;
    for (size_t j = 0; j < element_count(&these->items[i]); j++)
      largest = fmax(largest, !isnan(x[j]) != !isnan(y[j]) ? INFINITY : fabsf(x[j] - y[j]));
  }
  return largest;
}

static void print_partitions(TF_Session *session) {
  opyard_partitions *list = opyard_session_delegated(session, status);
  require_ok();
  const opyard_partition *each;
  for (size_t i = 0; (each = opyard_partitions_at(list, i)); i++) {
    printf("%s:", each->name);
    for (int j = 0; j < each->num_nodes; j++) printf(" %s", each->nodes[j]->op);
    putchar('\n');
    if (each->failure) printf("  was left to opyard: %s\n", each->failure);
  }
  opyard_partitions_delete(list);
}

/* The plans take turns, and each counts its best time: others on the machine only add to one. */
static void compare(const opyard_plan *plain, const opyard_plan *delegated) {
  tensors inputs = allocate(plain, opyard_plan_input);
  tensors expected = allocate(plain, opyard_plan_output);
  tensors results = allocate(delegated, opyard_plan_output);
  for (int i = 0; i < inputs.count; i++) randomize(&inputs.items[i]);
  double without = INFINITY, with = INFINITY;
  for (int turn = 0; turn < 20; turn++) {
    without = fmin(without, time_call(plain, &inputs, &expected));
    with = fmin(with, time_call(delegated, &inputs, &results));
  }
  printf("The largest difference is %.1e.\n", largest_difference(&expected, &results));
  printf("A call takes %.4g ms without the delegate, and %.4g ms with it.\n", without, with);
  release(&inputs);
  release(&expected);
  release(&results);
}

int main(int argc, char **argv) {
  if (argc < 2) fail("usage: llvm_compare MODEL [SIZE]...");
  status = TF_NewStatus();
  opyard_model *model = opyard_model_load(argv[1], NULL, status);
  require_ok();
  TF_Session *session = new_session(model);
  TF_ShapeAndTypeList *shapes = choose_shapes(model, session, argv + 2);

  /* A plan keeps its kernels, so the first is not changed by a delegate that comes later. */
  struct timespec start = now();
  opyard_plan *plain = new_plan(model, session, shapes);
  double without = milliseconds_since(start);
  start = now();
  opyard_delegate *delegate = llvm_delegate_new(NULL, status);
  require_ok();
  opyard_plan *delegated = new_plan(model, session, shapes);
  double with = milliseconds_since(start);

  print_partitions(session);
  compare(plain, delegated);
  printf("Planning took %.1f ms without it, and %.1f ms with it.\n", without, with);

  opyard_plan_delete(delegated);
  opyard_plan_delete(plain);
  opyard_delegate_delete(delegate);
  TF_DeleteShapeAndTypeList(shapes);
  TF_DeleteSession(session, status);
  opyard_model_delete(model);
  TF_DeleteStatus(status);
  return EXIT_SUCCESS;
}
