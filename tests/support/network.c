#include "tests/support/network.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/tensor.h"
#include "proto/framework.pb-c.h"
#include "tests/support/messages.h"

static TF_OperationDescription *describe(network *self, const char *op) {
  char name[16];
  (void)snprintf(name, sizeof name, "n%d", self->node_count++);
  return TF_NewOperation(self->graph, op, name);
}

static TF_Output finish(TF_OperationDescription *description) {
  TF_Output output = {TF_FinishOperation(description, test_status), 0};
  assert_ok(test_status);
  return output;
}

network network_new(uint64_t seed, int64_t channels) {
  network self = {.seed = seed, .graph = TF_NewGraph()};
  TF_OperationDescription *x = TF_NewOperation(self.graph, "Placeholder", "x");
  TF_SetAttrType(x, "dtype", TF_FLOAT);
  TF_SetAttrShape(x, "shape", DIMS(-1, -1, -1, channels));
  self.last = finish(x);
  return self;
}

TF_Graph *network_end(network *self) {
  TF_OperationDescription *y = TF_NewOperation(self->graph, "Identity", "y");
  TF_AddInput(y, self->last);
  finish(y);
  return self->graph;
}

TF_Output network_apply(network *self, const char *op, const char *attrs, const TF_Output *inputs,
                        int count) {
  TF_OperationDescription *description = describe(self, op);
  int listed = strcmp(op, "Einsum") == 0 ? count : strcmp(op, "ConcatV2") == 0 ? count - 1 : 0;
  if (listed) TF_AddInputList(description, inputs, listed);
  for (int i = listed; i < count; i++) TF_AddInput(description, inputs[i]);
  char *copy = strdup(attrs);
  for (char *rest = copy; rest && *(rest += strspn(rest, " "));) {
    const char *name = strsep(&rest, " ");
    TF_Buffer *value = test_message(&pb__attr_value__descriptor, strsep(&rest, ";"));
    TF_SetAttrValueProto(description, name, value->data, value->length, test_status);
    TF_DeleteBuffer(value);
  }
  free(copy);
  return finish(description);
}

TF_Output network_constant(network *self, TF_Tensor *value) {
  TF_OperationDescription *constant = describe(self, "Const");
  TF_SetAttrType(constant, "dtype", TF_TensorType(value));
  TF_SetAttrTensor(constant, "value", value, test_status);
  TF_DeleteTensor(value);
  return finish(constant);
}

TF_Tensor *network_input(uint64_t seed, const int64_t *dims, int rank) {
  TF_Tensor *tensor = test_tensor(TF_FLOAT, dims, rank, NULL);
  float *elements = TF_TensorData(tensor);
  for (int64_t i = 0; i < tensor->count; i++)
    elements[i] = ((float)test_random(&seed, 2000) + 0.5F) / 1000 - 1;
  return tensor;
}

TF_Output network_weights(network *net, const int64_t *dims, int rank) {
  TF_Tensor *value = network_input(test_random(&net->seed, UINT32_MAX), dims, rank);
  float *elements = TF_TensorData(value);
  bool is_depthwise = rank == 4 && dims[3] == 1;
  int64_t terms = rank < 2 ? 1 : value->count / dims[is_depthwise ? 2 : rank - 1];
  for (int64_t i = 0; i < value->count; i++) elements[i] *= sqrtf(3 / (float)terms);
  TF_Output made = network_constant(net, value);
  return network_pick(net, 4) ? made : APPLY("Neg", made);
}

TF_Tensor *network_evaluate(TF_Graph *graph, int threads, TF_Tensor *first, TF_Tensor *x) {
  const uint8_t config[] = {2 << 3 /* intra_op_parallelism_threads */, (uint8_t)threads};
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, config, sizeof config, test_status);
  TF_Session *session = TF_NewSession(graph, options, test_status);
  TF_DeleteSessionOptions(options);
  if (first) TF_DeleteTensor(test_fetch(session, graph, first, "y"));
  TF_Tensor *y = test_fetch(session, graph, x, "y");
  assert_ok(test_status);
  TF_DeleteSession(session, test_status);
  TF_DeleteGraph(graph);
  return y;
}

void network_check_near(TF_Tensor *got, const TF_Tensor *wanted, float tolerance, const char *file,
                        int line) {
  assert_true(shape_equal(tensor_shape(got), tensor_shape(wanted)));
  const float *a = TF_TensorData(got), *b = TF_TensorData(wanted);
  float largest = 0;
  for (int64_t i = 0; i < got->count; i++)
    if (isfinite(b[i]) && fabsf(b[i]) > largest) largest = fabsf(b[i]);
  for (int64_t i = 0; i < got->count; i++) {
    if (isnan(b[i]) ? isnan(a[i]) : a[i] == b[i] || fabsf(a[i] - b[i]) <= tolerance * largest)
      continue;
    print_error("element %ld is %.9g, not %.9g; the largest is %g\n", i, a[i], b[i], largest);
    _fail(file, line);
  }
  TF_DeleteTensor(got);
}
