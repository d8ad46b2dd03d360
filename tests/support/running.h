/* Running the graphs and functions that graphs.h writes. */
#ifndef OPYARD_TESTS_SUPPORT_RUNNING_H
#define OPYARD_TESTS_SUPPORT_RUNNING_H

#include "tests/support/graphs.h"

#define FLOATS TYPE("T", FLOAT)
#define SCALAR_VALUE(dtype, value) \
  TYPE("dtype", dtype) ATTR("value", "tensor { dtype: DT_" #dtype " " value " }")
#define NUMBER(value) SCALAR_VALUE(FLOAT, "float_val: " #value)
#define DIM(size) "dim { size: " #size " } "
#define ONES(name, dims) \
  NODE(name, "Const", SCALAR_VALUE(FLOAT, "float_val: 1 tensor_shape { " dims " }"))

/* Adds the functions of a LIBRARY. */
void test_add_functions(TFE_Context *ctx, const char *library);

TF_Graph *test_import(const char *graph_def);
TF_Graph *test_import_into(opyard_registry *registry, const char *graph_def);
/* With two CPUs, and the GPUs that test_enable_gpus has opened. Deletes the graph, which the
 * session keeps. */
TF_Session *test_session(TF_Graph *graph);

/* Feeds node "x", unless `x` is NULL, and fetches output 0 of a node. A failure is left in
 * test_status, and gives NULL. */
TF_Tensor *test_fetch(TF_Session *session, TF_Graph *graph, TF_Tensor *x, const char *node);
/* The same, but runs the node as a target, which must succeed. */
void test_run_target(TF_Session *session, TF_Graph *graph, TF_Tensor *x, const char *node);
/* test_fetch for float scalars, where the run must succeed. */
float test_fetch_float(TF_Session *session, TF_Graph *graph, float x, const char *node);

/* Has the session note the op of each kernel, followed by a space. The result lists those of the
 * last test_fetch. */
const char *test_watch_kernels(TF_Session *session);

/* Runs `work` on a thread whose stack is a small one. It must leave cmocka alone. */
void test_on_small_stack(void *(*work)(void *), void *argument);

#endif
