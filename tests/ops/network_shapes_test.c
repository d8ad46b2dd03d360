/* The shape functions of products, windows and batch norm, on shapes that are only partly known. */
#include <string.h>

#include "core/shape.h"
#include "tests/support/testing.h"

enum { MAX_INPUTS = 5, U = SHAPE_UNKNOWN };

#define SHAPE(...) \
  { DIMS(__VA_ARGS__) }
#define ANY \
  { NULL, U }

/* Windows move by 2, and a pool's is 3 by 3. */
static const struct row {
  const char *name, *op, *attr, *value;
  struct {
    const int64_t *dims;
    int rank;
  } inputs[MAX_INPUTS];
  const char *want; /* the outputs' shapes, or a phrase of the refusal */
} rows[] = {
    {"a product of unknown ranks", "MatMul", NULL, NULL, {ANY, ANY}, "[?,?]"},
    {"an unknown depth fits", "MatMul", NULL, NULL, {SHAPE(2, U), SHAPE(3, 4)}, "[2,4]"},
    {"batches broadcast",
     "BatchMatMulV2",
     NULL,
     NULL,
     {SHAPE(U, 1, 2, 3), SHAPE(5, 3, U)},
     "[?,5,2,?]"},
    {"a batch of unknown rank", "BatchMatMulV2", NULL, NULL, {ANY, SHAPE(3, 4)}, "?"},
    {"depths differ in any batch",
     "BatchMatMulV2",
     NULL,
     NULL,
     {SHAPE(U, 2, 3), SHAPE(4, 5)},
     "inner sizes differ"},
    {"a label has one size",
     "Einsum",
     "equation",
     "bi,bj->bji",
     {SHAPE(U, 2), SHAPE(7, U)},
     "[7,?,2]"},
    {"labels give the rank", "Einsum", "equation", "ij,jk->ik", {ANY, SHAPE(3, 4)}, "[?,4]"},
    {"an ellipsis hides it", "Einsum", "equation", "...j,jk->...k", {ANY, SHAPE(3, 4)}, "?"},
    {"a convolution",
     "Conv2D",
     "padding",
     "VALID",
     {SHAPE(U, 9, U, 3), SHAPE(3, 3, 3, 8)},
     "[?,4,?,8]"},
    {"SAME needs no filter", "Conv2D", "padding", "SAME", {SHAPE(1, 9, 4, 3), ANY}, "[1,5,2,?]"},
    {"groups must divide",
     "Conv2D",
     "padding",
     "SAME",
     {SHAPE(U, U, U, 4), SHAPE(1, 1, 2, 3)},
     "2 groups"},
    {"a filter gives the channels",
     "DepthwiseConv2dNative",
     "padding",
     "SAME",
     {ANY, SHAPE(3, 3, 4, 2)},
     "[?,?,?,8]"},
    {"a pool", "MaxPool", "padding", "VALID", {SHAPE(U, 7, 8, 5)}, "[?,3,3,5]"},
    {"a pool larger than its image",
     "AvgPool",
     "padding",
     "VALID",
     {SHAPE(U, 2, U, U)},
     "the window spans 3"},
    {"a scale gives the channels",
     "FusedBatchNormV3",
     "data_format",
     "NCHW",
     {SHAPE(U, U, U, U), SHAPE(6), ANY, ANY, ANY},
     "[?,6,?,?][6][6][6][6]?"},
    {"the format gives no rank",
     "FusedBatchNormV3",
     "data_format",
     "NCHW",
     {ANY, SHAPE(6), ANY, ANY, ANY},
     "?[6][6][6][6]?"},
};

static TFE_Context *ctx;

static void test_row(void **state) {
  const struct row *row = *state;
  int count = 0;
  while (count < MAX_INPUTS && row->inputs[count].rank != 0) count++;
  TF_ShapeAndTypeList *inputs = TF_NewShapeAndTypeList(count), *outputs = NULL;
  for (int i = 0; i < count; i++) {
    if (row->inputs[i].dims)
      TF_ShapeAndTypeListSetShape(inputs, i, row->inputs[i].dims, row->inputs[i].rank);
    else
      TF_ShapeAndTypeListSetUnknownShape(inputs, i);
  }
  TFE_Op *op = test_op(ctx, row->op);
  if (row->attr) TFE_OpSetAttrString(op, row->attr, row->value, strlen(row->value));
  TFE_OpSetAttrInt(op, "N", count);
  TFE_OpSetAttrIntList(op, "strides", DIMS(1, 2, 2, 1));
  TFE_OpSetAttrIntList(op, "ksize", DIMS(1, 3, 3, 1));
  TFE_InferShapes(op, inputs, NULL, NULL, NULL, &outputs, NULL, test_status);
  text got = {0};
  for (int i = 0; outputs && i < outputs->num_items; i++)
    shape_describe(&got, (shape){outputs->items[i].num_dims, outputs->items[i].dims});
  TF_DeleteShapeAndTypeList(outputs);
  TF_DeleteShapeAndTypeList(inputs);
  TFE_DeleteOp(op);
  if (strchr("[?", row->want[0]))
    assert_string_equal(text_string(&got), row->want);
  else
    assert_status(test_status, TF_INVALID_ARGUMENT, row->want);
  text_destroy(&got);
}

int main(void) {
  ctx = test_context(1);
  int failures = test_run_rows(rows, test_row);
  TFE_DeleteContext(ctx);
  return failures;
}
