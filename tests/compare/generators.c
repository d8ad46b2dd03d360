/* Random ops that keep state between runs: seeded streams, and the variable of a generator, which
 * RngReadAndSkip and RngSkip move on. */
#include "inputs.h"

static TFE_Context *context;

static void streams(void) {
  static const char *const names[] = {"RandomUniform", "RandomStandardNormal", "TruncatedNormal",
                                      "Multinomial", "RandomShuffle"};
  for (int i = 0; i < COUNT(names); i++) {
    for (int size = 3; size <= 9; size += 3) {
      TFE_Op *op = new_op(context, names[i], NULL);
      if (i < 3) {
        ADD_VECTOR(op, TF_INT32, size);
        TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
      } else if (i == 3) {
        add(op, TF_FLOAT, (shape){2, {2, 4}}, (double[]){0, 0, 1, 0, 1, 0, 0, 0});
        add_scalar(op, TF_INT32, size);
      } else {
        add(op, TF_INT32, (shape){1, {size}}, NULL);
      }
      TFE_OpSetAttrInt(op, "seed", 7);
      execute_once(names[i], op);
    }
  }
}

static void skip(TFE_TensorHandle *generator, int algorithm, uint64_t numbers) {
  TFE_Op *op = new_op(context, "RngReadAndSkip", generator);
  add_scalar(op, TF_INT32, algorithm);
  TF_Tensor *tensor = TF_AllocateTensor(TF_UINT64, NULL, 0, sizeof numbers);
  memcpy(TF_TensorData(tensor), &numbers, sizeof numbers);
  TFE_TensorHandle *delta = TFE_NewTensorHandle(tensor, status);
  TFE_OpAddInput(op, delta, status);
  execute_once("RngReadAndSkip", op);
  TFE_DeleteTensorHandle(delta);
  TF_DeleteTensor(tensor);
}

static void generator(TF_DataType dtype, shape size) {
  TFE_Op *op = new_variable_op(context, ANONYMOUS_VARIABLE, dtype, size.dims, size.rank);
  TFE_TensorHandle *variable = take_result(op);
  op = new_op(context, "AssignVariableOp", variable);
  add(op, dtype, size, (double[]){-300, 5, 42});
  execute_once("AssignVariableOp", op);
  skip(variable, 1, 1);
  skip(variable, 3, 2); /* carries into the counter's high half */
  if (dtype == TF_INT64 && size.rank == 1) skip(variable, 2, 1);
  skip(variable, 9, 1);
  op = new_op(context, "RngSkip", variable);
  add_scalar(op, TF_INT64, 1);
  add_scalar(op, TF_INT64, 10);
  execute_once("RngSkip", op);
  skip(variable, 1, 0);
  TFE_DeleteTensorHandle(variable);
}

void transcript(void) {
  context = new_context(new_options(1, false));
  streams();
  generator(TF_INT64, (shape){1, {3}});
  generator(TF_INT64, (shape){1, {2}});
  generator(TF_INT64, (shape){2, {3, 1}});
  generator(TF_FLOAT, (shape){1, {3}});
  TFE_DeleteContext(context);
}
