/* A user's plug-in with a delegate. It takes elementwise nodes, but compiles only partitions of
 * AddV2, Mul and Neg on floats of one shape. Its kernel interprets the partition. */
#include <opyard/delegate.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_VALUES = 64 };

static bool is_op(const opyard_node *node, const char *op) { return strcmp(node->op, op) == 0; }

static bool can_compile(const opyard_node *node) {
  return is_op(node, "AddV2") || is_op(node, "Mul") || is_op(node, "Neg");
}

static bool takes(void *arg, const opyard_node *node) {
  (void)arg;
  return node->outputs[0]->dtype == TF_FLOAT && (can_compile(node) || is_op(node, "Tanh"));
}

static void compute_element(const opyard_partition *partition, float *values) {
  for (int i = 0; i < partition->num_nodes; i++) {
    const opyard_node *node = partition->nodes[i];
    float a = values[node->inputs[0]->id], b = values[node->inputs[node->num_inputs - 1]->id];
    values[node->outputs[0]->id] = is_op(node, "Neg") ? -a : is_op(node, "Mul") ? a * b : a + b;
  }
}

static void compute(void *state, TF_OpKernelContext *context) {
  const opyard_partition *partition = state;
  const opyard_graph_value *result = partition->outputs[0];
  TF_Status *status = TF_NewStatus();
  TF_Tensor *inputs[MOST_VALUES] = {0};
  for (int i = 0; i < partition->num_inputs; i++) TF_GetInput(context, i, &inputs[i], status);
  TF_Tensor *output = TF_AllocateOutput(context, 0, TF_FLOAT, result->dims, result->rank,
                                        (size_t)result->dims[0] * sizeof(float), status);
  for (int64_t k = 0; output && k < result->dims[0]; k++) {
    float values[MOST_VALUES] = {0};
    for (int i = 0; i < partition->num_inputs; i++)
      values[i] = ((const float *)TF_TensorData(inputs[i]))[k];
    compute_element(partition, values);
    ((float *)TF_TensorData(output))[k] = values[result->id];
  }
  if (!output) TF_OpKernelContext_Failure(context, status);
  TF_DeleteTensor(output);
  for (int i = 0; i < partition->num_inputs; i++) TF_DeleteTensor(inputs[i]);
  TF_DeleteStatus(status);
}

static const char *find_obstacle(const opyard_partition *partition) {
  if (partition->num_values > MOST_VALUES || partition->num_outputs != 1) return "it is too large";
  for (int i = 0; i < partition->num_nodes; i++) {
    const opyard_node *node = partition->nodes[i];
    if (!can_compile(node)) return "there is no \033[31mTanh here";
    for (int k = 0; k < node->num_inputs; k++) {
      const opyard_graph_value *input = node->inputs[k];
      if (input->constant || input->rank != 1 || input->dims[0] < 2) return "it is not of vectors";
    }
  }
  return NULL;
}

static TF_KernelBuilder *compile(void *arg, const opyard_partition *partition, TF_Status *status) {
  (void)arg;
  if (getenv("DELEGATE_MUST_NOT_COMPILE")) abort();
  const char *obstacle = find_obstacle(partition);
  if (obstacle) {
    TF_SetStatus(status, TF_UNIMPLEMENTED, obstacle);
    return NULL;
  }
  TF_KernelBuilder *builder = TF_NewKernelBuilder(partition->name, "CPU", NULL, compute, NULL);
  opyard_kernel_builder_set_user_data(builder, (void *)partition, NULL);
  return builder;
}

void TF_InitKernel(void) {
  opyard_delegate_def def = {sizeof def, "tiny", .takes = takes, .compile = compile};
  opyard_delegate_new(NULL, &def, NULL);
}
