/* A convolution and the nodes around it become one kernel, which gives what they give apart. */
#include <stdlib.h>

#include "tests/support/running.h"

#define INTS(name, values, dims) \
  NODE(name, "Const", SCALAR_VALUE(INT32, "int_val: [" values "] tensor_shape { " dims " }"))
#define LIST(name, values) ATTR(name, "list { i: [" values "] }")
#define PADDING(which) ATTR("padding", "s: '" which "'")

/* Whole numbers, so that every order of adding gives the same sums. The last one repeats. */
#define WEIGHTS(dims) \
  NODE(               \
      "w", "Const",   \
      SCALAR_VALUE(   \
          FLOAT,      \
          "float_val: [1, -2, 3, 0, 2, -1, 4, -3, 1, 2, -2, 5, 3, -1] tensor_shape { " dims " }"))

/* Node "in" holds the blocks of `input`. */
#define TO_BATCH(input, rank, blocks, paddings, crops) \
  INTS("blocks", blocks, DIM(rank))                    \
  INTS("paddings", paddings, DIM(rank) DIM(2))         \
  INTS("crops", crops, DIM(rank) DIM(2))               \
  NODE("in", "SpaceToBatchND", IN(input) IN("blocks") IN("paddings") FLOATS)
#define TO_SPACE(name, input) \
  NODE(name, "BatchToSpaceND", IN(input) IN("blocks") IN("crops") FLOATS)
#define EXPAND(name, input) \
  INTS("axis", "-3", "") NODE(name, "ExpandDims", IN(input) IN("axis") FLOATS)
#define SQUEEZE(name, input) NODE(name, "Squeeze", IN(input) FLOATS LIST("squeeze_dims", "-3"))
#define CONVOLVE(op, input, strides, padding) \
  NODE("c", op, IN(input) IN("w") FLOATS LIST("strides", strides) PADDING(padding))
#define PLAIN(op, input) CONVOLVE(op, input, "1, 1, 1, 1", "VALID")
#define RELU(input) NODE("y", "Relu", IN(input) FLOATS)
#define TRANSPOSED(op, input, rank, sizes, strides) \
  INTS("sizes", sizes, DIM(rank))                   \
  NODE("c", op, IN("sizes") IN("w") IN(input) FLOATS LIST("strides", strides) PADDING("SAME"))

#define X FEED("x", FLOAT)
#define SQUARE WEIGHTS(DIM(3) DIM(2) DIM(2) DIM(2))
#define ROW WEIGHTS(DIM(1) DIM(3) DIM(2) DIM(2))
#define CUBE WEIGHTS(DIM(2) DIM(1) DIM(2) DIM(2) DIM(2))
#define DILATED(paddings, crops) X SQUARE TO_BATCH("x", 2, "2, 3", paddings, crops)
#define WHOLE DILATED("2, 3, 1, 4", "0, 1, 0, 2") PLAIN("Conv2D", "in") TO_SPACE("y", "c")
#define DILATES "SpaceToBatchND+Conv2D+BatchToSpaceND "

static const struct row {
  const char *name, *graph, *kernels;
  int rank;
  int64_t dims[5];
  TF_Code code;
} rows[] = {
    {"dilated", WHOLE, DILATES, 4, {2, 7, 10, 2}, TF_OK},
    {"crops beyond the padding",
     DILATED("0, 1, 1, 1", "3, 0, 2, 1") PLAIN("Conv2D", "in") TO_SPACE("y", "c"),
     DILATES,
     4,
     {1, 11, 13, 2},
     TF_OK},
    {"a stride between the blocks",
     DILATED("2, 3, 1, 4", "0, 1, 0, 2") CONVOLVE("Conv2D", "in", "1, 2, 2, 1", "VALID")
         TO_SPACE("y", "c"),
     DILATES,
     4,
     {2, 7, 10, 2},
     TF_OK},
    {"padding within the blocks",
     DILATED("2, 3, 1, 4", "0, 1, 0, 2") CONVOLVE("Conv2D", "in", "1, 1, 1, 1", "SAME")
         TO_SPACE("y", "c"),
     DILATES,
     4,
     {2, 7, 10, 2},
     TF_OK},
    {"an empty batch", WHOLE, DILATES, 4, {0, 7, 10, 2}, TF_OK},
    {"a height that the blocks do not divide", WHOLE, NULL, 4, {2, 8, 10, 2}, TF_INVALID_ARGUMENT},
    {"too few channels", WHOLE, NULL, 4, {2, 7, 10, 1}, TF_INVALID_ARGUMENT},
    {"too few dimensions", WHOLE, NULL, 3, {2, 7, 10}, TF_INVALID_ARGUMENT},
    {"blocks that something else reads",
     DILATED("2, 3, 1, 4", "0, 1, 0, 2") PLAIN("Conv2D", "in") TO_SPACE("out", "c")
         INTS("all", "0, 1, 2, 3", DIM(4)) NODE("sum", "Sum", IN("in") IN("all") FLOATS)
             NODE("y", "AddV2", IN("out") IN("sum") FLOATS),
     "SpaceToBatchND Conv2D Sum BatchToSpaceND AddV2 ",
     4,
     {2, 7, 10, 2},
     TF_OK},
    {"one dimension",
     X ROW EXPAND("in", "x") PLAIN("Conv2D", "in") SQUEEZE("out", "c") RELU("out"),
     "ExpandDims Conv2D+Squeeze+Relu ",
     3,
     {2, 9, 2},
     TF_OK},
    {"a height that cannot be squeezed",
     X ROW PLAIN("Conv2D", "x") SQUEEZE("out", "c") RELU("out"),
     NULL,
     4,
     {1, 2, 9, 2},
     TF_INVALID_ARGUMENT},
    {"one dimension, dilated",
     X ROW TO_BATCH("x", 1, "4", "8, 3", "0, 3") EXPAND("row", "in") PLAIN("Conv2D", "row")
         SQUEEZE("flat", "c") TO_SPACE("out", "flat") RELU("out"),
     "SpaceToBatchND+ExpandDims+Conv2D+Squeeze+BatchToSpaceND+Relu ",
     3,
     {3, 21, 2},
     TF_OK},
    {"one dimension, dilated and depthwise",
     X ROW EXPAND("row", "x") TO_BATCH("row", 2, "1, 2", "0, 0, 2, 3", "0, 0, 0, 1")
         PLAIN("DepthwiseConv2dNative", "in") TO_SPACE("out", "c") SQUEEZE("y", "out"),
     "ExpandDims SpaceToBatchND+DepthwiseConv2dNative+BatchToSpaceND+Squeeze ",
     3,
     {2, 41, 2},
     TF_OK},
    {"a dilated volume",
     X CUBE TO_BATCH("x", 3, "2, 1, 3", "1, 2, 0, 0, 1, 3", "0, 1, 0, 0, 0, 1")
         CONVOLVE("Conv3D", "in", "1, 1, 1, 1, 1", "VALID") TO_SPACE("out", "c") RELU("out"),
     "SpaceToBatchND+Conv3D+BatchToSpaceND+Relu ",
     5,
     {2, 5, 3, 8, 2},
     TF_OK},
    {"transposed",
     X SQUARE TRANSPOSED("Conv2DBackpropInput", "x", 4, "5, 59, 90, 2", "1, 2, 3, 1") RELU("c"),
     "Conv2DBackpropInput+Relu ",
     4,
     {5, 30, 30, 2},
     TF_OK},
    {"transposed without a stride",
     X SQUARE TRANSPOSED("Conv2DBackpropInput", "x", 4, "1, 5, 6, 2", "1, 1, 1, 1") RELU("c"),
     "Conv2DBackpropInput+Relu ",
     4,
     {1, 5, 6, 2},
     TF_OK},
    {"transposed to the wrong size",
     X SQUARE TRANSPOSED("Conv2DBackpropInput", "x", 4, "1, 5, 7, 2", "1, 1, 1, 1") RELU("c"),
     NULL,
     4,
     {1, 5, 6, 2},
     TF_INVALID_ARGUMENT},
    {"a transposed volume",
     X CUBE TRANSPOSED("Conv3DBackpropInputV2", "x", 5, "1, 6, 4, 7, 2", "1, 2, 1, 2, 1") RELU("c"),
     "Conv3DBackpropInputV2+Relu ",
     5,
     {1, 3, 4, 4, 2},
     TF_OK},
};

static TF_Tensor *run(const struct row *row, const char *skipped, const char *wanted_kernels) {
  setenv("OPYARD_SKIP_PASSES", skipped, 1);
  TF_Graph *graph = test_import(row->graph);
  TF_Session *session = test_session(graph);
  const char *kernels = test_watch_kernels(session);
  TF_Tensor *x = test_tensor(TF_FLOAT, row->dims, row->rank, NULL);
  uint64_t seed = 1;
  for (int64_t i = 0; i < TF_TensorElementCount(x); i++)
    ((float *)TF_TensorData(x))[i] = (float)test_random(&seed, 9) - 4;
  TF_Tensor *y = test_fetch(session, graph, x, "y");
  assert_status(test_status, row->code, "");
  if (wanted_kernels) assert_string_equal(kernels, wanted_kernels);
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
  return y;
}

static void fusing_keeps_the_outcome(void **state) {
  const struct row *row = *state;
  TF_Tensor *apart = run(row, "fuse", NULL), *fused = run(row, "", row->kernels);
  if (row->code != TF_OK) return;
  assert_int_equal(TF_NumDims(fused), TF_NumDims(apart));
  for (int i = 0; i < TF_NumDims(apart); i++) assert_int_equal(TF_Dim(fused, i), TF_Dim(apart, i));
  for (int64_t i = 0; i < TF_TensorElementCount(apart); i++)
    assert_true(((float *)TF_TensorData(fused))[i] == ((float *)TF_TensorData(apart))[i]);
  TF_DeleteTensor(apart);
  TF_DeleteTensor(fused);
}

int main(void) { return test_run_rows(rows, fusing_keeps_the_outcome); }
