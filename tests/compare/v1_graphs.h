/* For the transcripts that build many small computations in one graph, and run each at once. */
#ifndef OPYARD_TESTS_COMPARE_V1_GRAPHS_H
#define OPYARD_TESTS_COMPARE_V1_GRAPHS_H

#include "bodies.h"

static TF_Graph *graph;
static TF_Session *session;
static TF_Output x; /* of any shape, and fed a scalar float in every run */

static inline const char *new_name(void) {
  static char name[16];
  static unsigned count;
  snprintf(name, sizeof name, "n%u", count++);
  return name;
}

static inline TF_OperationDescription *begin(const char *op, int count, const TF_Output *inputs) {
  return describe(graph, op, new_name(), count, inputs);
}

#define OP(op, ...) finish(begin(op, OUTPUTS(__VA_ARGS__)))

static inline TF_Output second(TF_Output first) { return (TF_Output){first.oper, 1}; }
static inline TF_Output number(double value) { return add_number(graph, new_name(), value); }

/* A vector of up to 3 floats that count up from `first`. */
static inline TF_Output numbers(int count, double first) {
  return add_constant(graph, new_name(), TF_FLOAT, (shape){1, {count}},
                      (double[]){first, first + 1, first + 2});
}

static inline TF_Output to_integer(TF_Output value) {
  TF_OperationDescription *description = begin("Cast", OUTPUTS(value));
  TF_SetAttrType(description, "DstT", TF_INT32);
  return finish(description);
}

static inline void run(const char *label, double value, int count, const TF_Output *fetches) {
  TF_Tensor *fed = new_tensor(TF_FLOAT, scalar, &value), *results[MAX_OUTPUTS];
  TF_SessionRun(session, NULL, &x, &fed, 1, fetches, results, count, NULL, 0, NULL, status);
  bool succeeded = report("%s, given %g", label, value);
  for (int i = 0; i < count; i++) {
    if (succeeded) print_tensor("  fetched", results[i]);
    TF_DeleteTensor(results[i]);
  }
  TF_DeleteTensor(fed);
}

/* The session leaves graphs as they are: its ConfigProto sets disable_meta_optimizer. */
static inline void in_new_session(void (*part)(void)) {
  wire_writer rewrites = {0}, graph_options = {0}, config = {0};
  wire_put_int(&rewrites, 19, 1);
  wire_put_message(&graph_options, 10, &rewrites);
  wire_put_message(&config, 10, &graph_options);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, config.data, config.size, status);
  require("TF_SetConfig");
  graph = TF_NewGraph();
  session = TF_NewSession(graph, options, status);
  require("TF_NewSession");
  x = add_placeholder(graph, "x", TF_FLOAT, UNKNOWN_RANK);
  part();
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
}

#endif
