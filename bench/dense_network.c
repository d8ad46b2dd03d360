#include "dense_network.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "eager.h"

enum { LAYERS = 8, UNITS = 256, BATCH = 64 };

/* Uniform between -limit and limit. With no rows, it is a vector. */
static TF_Tensor *random_rows(int64_t rows, double limit) {
  static unsigned short seed[3];
  size_t count = (size_t)(rows ? rows : 1) * UNITS;
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, (int64_t[]){rows, UNITS} + !rows, 2 - !rows,
                                        count * sizeof(float));
  float *values = TF_TensorData(tensor);
  for (size_t i = 0; i < count; i++) values[i] = (float)(limit * (2 * erand48(seed) - 1));
  return tensor;
}

static TF_OperationDescription *begin(const runner *self, const char *op) {
  static int count;
  char name[32];
  snprintf(name, sizeof name, "node%d", count++);
  return TF_NewOperation(self->graph, op, name);
}

static TF_Output finish(const runner *self, TF_OperationDescription *node) {
  TF_Operation *operation = TF_FinishOperation(node, self->status);
  eager_require_ok(self->status);
  return (TF_Output){operation, 0};
}

/* `constant` is the op's second input, or NULL. */
static TF_Output apply(const runner *self, const char *op, TF_Output x, TF_Tensor *constant) {
  TF_OperationDescription *node = begin(self, op);
  TF_AddInput(node, x);
  if (constant) {
    TF_OperationDescription *second = begin(self, "Const");
    TF_SetAttrType(second, "dtype", TF_FLOAT);
    TF_SetAttrTensor(second, "value", constant, self->status);
    TF_AddInput(node, finish(self, second));
    TF_DeleteTensor(constant);
  }
  return finish(self, node);
}

static void compute_layer(float (*rows)[UNITS], const float *weights, const float *bias) {
  for (int i = 0; i < BATCH; i++) {
    double sums[UNITS] = {0};
    for (int k = 0; k < UNITS; k++)
      for (int j = 0; j < UNITS; j++) sums[j] += (double)rows[i][k] * weights[k * UNITS + j];
    for (int j = 0; j < UNITS; j++) rows[i][j] = (float)fmax(sums[j] + bias[j], 0);
  }
}

runner dense_network(example *out_example) {
  runner self = {.status = TF_NewStatus(), .graph = TF_NewGraph()};
  TF_Tensor *input = random_rows(BATCH, 1), *output = random_rows(BATCH, 0);
  memcpy(TF_TensorData(output), TF_TensorData(input), TF_TensorByteSize(input));
  *out_example = (example){.inputs = {1, {"x"}, {input}}, .outputs = {1, {"y"}, {output}}};

  TF_OperationDescription *placeholder = begin(&self, "Placeholder");
  TF_SetAttrType(placeholder, "dtype", TF_FLOAT);
  TF_Output x = self.feeds[0] = finish(&self, placeholder);
  for (int layer = 0; layer < LAYERS; layer++) {
    /* Weights in this range keep the activations' size from layer to layer. */
    TF_Tensor *weights = random_rows(UNITS, sqrt(6.0 / UNITS)), *bias = random_rows(0, 0.1);
    compute_layer(TF_TensorData(output), TF_TensorData(weights), TF_TensorData(bias));
    x = apply(&self, "Relu", apply(&self, "BiasAdd", apply(&self, "MatMul", x, weights), bias),
              NULL);
  }
  self.fetches[0] = x;

  TF_SessionOptions *options = TF_NewSessionOptions();
  self.session = TF_NewSession(self.graph, options, self.status);
  eager_require_ok(self.status);
  TF_DeleteSessionOptions(options);
  return self;
}
