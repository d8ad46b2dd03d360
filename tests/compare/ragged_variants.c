/* RaggedTensorToVariant and RaggedTensorFromVariant. */
#include "inputs.h"

static TFE_Context *context;

/* Packs the last `levels` levels of one ragged tensor, whose values have 6 rows or none. */
static TFE_TensorHandle *pack(int levels, bool is_batch, int rows) {
  TFE_Op *op = new_op(context, "RaggedTensorToVariant", NULL);
  TFE_OpSetAttrInt(op, "RAGGED_RANK", levels);
  TFE_OpSetAttrType(op, "Tvalues", TF_FLOAT);
  TFE_OpSetAttrType(op, "Tsplits", TF_INT64);
  TFE_OpSetAttrBool(op, "batched_input", is_batch);
  for (int i = 0; !rows && i < levels; i++) ADD_VECTOR(op, TF_INT64, 0);
  if (rows && levels > 1) ADD_VECTOR(op, TF_INT64, 0, 1, 1, 3, 4);
  if (rows && levels > 0) ADD_VECTOR(op, TF_INT64, 0, 2, 2, 3, 6);
  add(op, TF_FLOAT, (shape){2, {rows, 2}}, NULL);
  return take_result(op);
}

static void unpack(TFE_TensorHandle *variants, int given, int wanted, TF_DataType dtype) {
  TFE_Op *op = new_op(context, "RaggedTensorFromVariant", variants);
  TFE_OpSetAttrInt(op, "input_ragged_rank", given);
  TFE_OpSetAttrInt(op, "output_ragged_rank", wanted);
  TFE_OpSetAttrType(op, "Tvalues", dtype);
  say("ragged rank %d to %d", given, wanted);
  execute_once("RaggedTensorFromVariant", op);
}

void transcript(void) {
  context = new_context(new_options(1, false));
  for (int levels = 0; levels <= 2; levels++) {
    TFE_TensorHandle *whole = pack(levels, false, 6), *rows = pack(levels, true, 6);
    unpack(whole, levels, levels, TF_FLOAT);
    unpack(whole, -1, levels + 1, TF_FLOAT);
    unpack(whole, -1, levels, TF_INT32);
    unpack(rows, -1, levels, TF_FLOAT);
    unpack(rows, 2, levels, TF_FLOAT);
    TFE_Op *op = new_op(context, "Reshape", rows);
    ADD_VECTOR(op, TF_INT32, 2, -1);
    TFE_TensorHandle *matrix = take_result(op);
    unpack(matrix, -1, levels ? levels + 1 : 2, TF_FLOAT);
    TFE_TensorHandle *none = pack(levels, true, 0);
    unpack(none, -1, levels, TF_FLOAT);
    TFE_DeleteTensorHandle(whole);
    TFE_DeleteTensorHandle(rows);
    TFE_DeleteTensorHandle(matrix);
    TFE_DeleteTensorHandle(none);
  }
  TFE_DeleteContext(context);
}
