/* Elementwise ops in a session, where the CPU joins them into chains of loops over floats. */
#include "tests/support/running.h"

#define X FEED("x", FLOAT)
#define RELU(input) NODE("y", "Relu", IN(input) FLOATS)
#define TWO NODE("two", "Const", SCALAR_VALUE(FLOAT, "float_val: 2"))

static const struct row {
  const char *name, *graph;
  const char *kernels; /* NULL if the run fails */
  float wanted[2];
} rows[] = {
    {"a gradient is a link",
     X NODE("g", "TanhGrad", IN("x") IN("x") FLOATS) RELU("g"),
     "TanhGrad+Relu ",
     {24, 0}},
    {"a gradient does not broadcast there either",
     X TWO NODE("g", "ReluGrad", IN("x") IN("two") FLOATS) RELU("g"),
     NULL,
     {0}},
    {"a function of complex numbers is no link",
     X NODE("z", "Complex", IN("x") IN("x") FLOATS) NODE("part", "Imag", IN("z")) RELU("part"),
     "Complex Imag Relu ",
     {0, 4}},
};

static void a_chain_gives_what_its_ops_give(void **state) {
  const struct row *row = *state;
  TF_Graph *graph = test_import(row->graph);
  TF_Session *session = test_session(graph);
  const char *kernels = test_watch_kernels(session);
  TF_Tensor *x = test_tensor(TF_FLOAT, DIMS(2), (float[]){-3, 4});
  TF_Tensor *y = test_fetch(session, graph, x, "y");
  if (row->kernels) {
    assert_ok(test_status);
    assert_string_equal(kernels, row->kernels);
    assert_memory_equal(TF_TensorData(y), row->wanted, sizeof row->wanted);
  } else {
    assert_status(test_status, TF_INVALID_ARGUMENT, "[2] and []", "same shape");
  }
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteSession(session, test_status);
}

int main(void) { return test_run_rows(rows, a_chain_gives_what_its_ops_give); }
