/* The ops that make, describe and move the elements of tensors without computing on them. */
#include "ops/generate.h"
#include "ops/ops.h"
#include "ops/rearrange.h"
#include "ops/reshape.h"
#include "ops/slice.h"
#include "proto/values.h"

/* The rest of the constant is not expanded: a few bytes can stand for a huge one. */
static void infer_const(TF_ShapeInferenceContext *context, TF_Status *status) {
  attr_value value;
  arena memory = {0};
  Pb__Tensor *message;
  int64_t dims[SHAPE_MAX_RANK], count;
  shape result;
  if (attr_set_get(&context->attrs, "value", ATTR_TENSOR, false, &value, status) == TF_OK &&
      proto_decode(&pb__tensor__descriptor, attr_bytes(value), attr_length(value), &memory,
                   &message, status) == TF_OK &&
      proto_to_shape(message->tensor_shape, dims, &result, status) == TF_OK &&
      shape_count(result, &count, status) == TF_OK)
    rule_set_outputs(context, result, status);
  arena_destroy(&memory);
}

/* The result is the declared shape, even where a default says more: another value may be fed. */
static void infer_placeholder(TF_ShapeInferenceContext *context, TF_Status *status) {
  attr_value declared;
  if (attr_set_get(&context->attrs, "shape", ATTR_SHAPE, false, &declared, status) != TF_OK) return;
  shape_buffer merged;
  shape_buffer_set(&merged, attr_as_shape(declared));
  if (context->input_count == 0 ||
      rule_merge_shape(&merged, context->inputs[0], "the placeholder and its default", status) ==
          TF_OK)
    rule_set_outputs(context, attr_as_shape(declared), status);
}

static void infer_shapes(TF_ShapeInferenceContext *context, TF_Status *status) {
  for (int i = 0; i < context->output_count; i++) {
    int64_t rank = context->inputs[i].rank;
    if (shape_inference_set_output(context, i, (shape){1, &rank}, status) != TF_OK) return;
  }
}

#define DEFINE_INFER(op)                                                         \
  static void infer_##op(TF_ShapeInferenceContext *context, TF_Status *status) { \
    rule_infer(context, op##_rule, status);                                      \
  }

DEFINE_INFER(reshape)
DEFINE_INFER(expand_dims)
DEFINE_INFER(fill)
DEFINE_INFER(range)
DEFINE_INFER(tile)
DEFINE_INFER(broadcast_to)

static void infer_squeeze(TF_ShapeInferenceContext *context, TF_Status *status) {
  attr_value axes;
  shape_buffer result;
  if (attr_set_get(&context->attrs, "squeeze_dims", ATTR_INT, true, &axes, status) == TF_OK &&
      squeeze_rule(context->inputs[0], axes, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void infer_bitcast(TF_ShapeInferenceContext *context, TF_Status *status) {
  shape_buffer result;
  attr_value type;
  if (attr_set_get(&context->attrs, "type", ATTR_TYPE, false, &type, status) == TF_OK &&
      bitcast_rule(context->inputs[0], rule_attr_type(&context->attrs, "T"),
                   rule_attr_type(&context->attrs, "type"), &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void infer_transpose(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  int order[SHAPE_MAX_RANK];
  if (transpose_rule(&inputs, &result, order, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

/* For Pack and OneHot, whose attribute `axis` places a new dimension. */
static void infer_with_new_axis(TF_ShapeInferenceContext *context,
                                TF_Code (*rule)(const rule_inputs *inputs, int64_t axis,
                                                shape_buffer *out, int *out_axis,
                                                TF_Status *status),
                                TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int64_t axis;
  shape_buffer result;
  if (rule_attr_int(&context->attrs, "axis", &axis, status) == TF_OK &&
      rule(&inputs, axis, &result, &(int){0}, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void infer_one_hot(TF_ShapeInferenceContext *context, TF_Status *status) {
  infer_with_new_axis(context, one_hot_rule, status);
}

static void infer_slice(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  slice_box box;
  if (slice_rule(&inputs, &box, status) == TF_OK)
    rule_set_outputs(context, shape_of(&box.result), status);
}

static void infer_strided_slice(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  slice_masks masks;
  slice_box box;
  if (slice_read_masks(&context->attrs, &masks, status) == TF_OK &&
      strided_slice_rule(&inputs, &masks, &box, status) == TF_OK)
    rule_set_outputs(context, shape_of(&box.result), status);
}

static void infer_pad(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  rule_ints paddings;
  shape_buffer result;
  if (pad_rule(&inputs, &result, &paddings, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void infer_gather(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int64_t batch_dims;
  gather_axes axes;
  shape_buffer result;
  if (rule_attr_int(&context->attrs, "batch_dims", &batch_dims, status) == TF_OK &&
      gather_rule(&inputs, batch_dims, &result, &axes, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

#define INDEX_TYPE "{int32, int64} = DT_INT32"
#define BITCAST_TYPES                                                                          \
  "{bfloat16, half, float, double, int64, int32, uint8, uint16, uint32, uint64, int8, int16, " \
  "complex64, complex128, qint8, quint8, qint16, quint16, qint32}"

static const op_spec specs[] = {
    {.name = "Const",
     .traits = OP_IS_CONSTANT,
     .outputs = SPECS("output: dtype"),
     .attrs = SPECS("value: tensor", "dtype: type"),
     .shape_fn = infer_const},
    {.name = "Placeholder",
     .traits = OP_IS_PLACEHOLDER,
     .outputs = SPECS("output: dtype"),
     .attrs = SPECS("dtype: type", "shape: shape = { unknown_rank: true }"),
     .shape_fn = infer_placeholder},
    {.name = "PlaceholderWithDefault",
     .traits = OP_FORWARDS_INPUTS,
     .inputs = SPECS("input: dtype"),
     .outputs = SPECS("output: dtype"),
     .attrs = SPECS("dtype: type", "shape: shape"),
     .shape_fn = infer_placeholder},
    {.name = "NoOp", .traits = OP_FORWARDS_INPUTS, .shape_fn = rule_infer_unchanged},
    {.name = "Identity",
     .traits = OP_FORWARDS_INPUTS,
     .inputs = SPECS("input: T"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type"),
     .shape_fn = rule_infer_unchanged},
    {.name = "IdentityN",
     .traits = OP_FORWARDS_INPUTS,
     .inputs = SPECS("input: T"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: list(type)"),
     .shape_fn = rule_infer_unchanged},
    {.name = "StopGradient",
     .traits = OP_FORWARDS_INPUTS,
     .inputs = SPECS("input: T"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type"),
     .shape_fn = rule_infer_unchanged},
    {.name = "Shape",
     .traits = OP_READS_ONLY_SHAPES,
     .inputs = SPECS("input: T"),
     .outputs = SPECS("output: out_type"),
     .attrs = SPECS("T: type", "out_type: " INDEX_TYPE),
     .shape_fn = infer_shapes},
    {.name = "ShapeN",
     .traits = OP_READS_ONLY_SHAPES,
     .inputs = SPECS("input: N * T"),
     .outputs = SPECS("output: N * out_type"),
     .attrs = SPECS("N: int", "T: type", "out_type: " INDEX_TYPE),
     .shape_fn = infer_shapes},
    {.name = "Size",
     .traits = OP_READS_ONLY_SHAPES,
     .inputs = SPECS("input: T"),
     .outputs = SPECS("output: out_type"),
     .attrs = SPECS("T: type", "out_type: " INDEX_TYPE),
     .shape_fn = rule_infer_scalar},
    {.name = "Rank",
     .traits = OP_READS_ONLY_SHAPES,
     .inputs = SPECS("input: T"),
     .outputs = SPECS("output: int32"),
     .attrs = SPECS("T: type"),
     .shape_fn = rule_infer_scalar},
    {.name = "Reshape",
     .traits = OP_SHAPED_BY_INPUT_1,
     .inputs = SPECS("tensor: T", "shape: Tshape"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "Tshape: " INDEX_TYPE),
     .shape_fn = infer_reshape},
    {.name = "Squeeze",
     .inputs = SPECS("input: T"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "squeeze_dims: list(int) >= 0 = []"),
     .shape_fn = infer_squeeze},
    {.name = "ExpandDims",
     .inputs = SPECS("input: T", "dim: Tdim"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "Tdim: " INDEX_TYPE),
     .shape_fn = infer_expand_dims},
    {.name = "Bitcast",
     .inputs = SPECS("input: T"),
     .outputs = SPECS("output: type"),
     .attrs = SPECS("T: " BITCAST_TYPES, "type: " BITCAST_TYPES),
     .shape_fn = infer_bitcast},
    {.name = "Fill",
     .traits = OP_SHAPED_BY_INPUT_0,
     .inputs = SPECS("dims: index_type", "value: T"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "index_type: " INDEX_TYPE),
     .shape_fn = infer_fill},
    {.name = "ZerosLike",
     .inputs = SPECS("x: T"),
     .outputs = SPECS("y: T"),
     .attrs = SPECS("T: type"),
     .shape_fn = rule_infer_unchanged},
    {.name = "OnesLike",
     .inputs = SPECS("x: T"),
     .outputs = SPECS("y: T"),
     .attrs = SPECS("T: {bfloat16, half, float, double, int8, uint8, int16, uint16, int32, uint32, "
                    "int64, uint64, complex64, complex128, bool}"),
     .shape_fn = rule_infer_unchanged},
    {.name = "Range",
     .inputs = SPECS("start: Tidx", "limit: Tidx", "delta: Tidx"),
     .outputs = SPECS("output: Tidx"),
     .attrs = SPECS("Tidx: {bfloat16, half, float, double, int8, int16, int32, int64, uint16, "
                    "uint32} = DT_INT32"),
     .shape_fn = infer_range},
    {.name = "Transpose",
     .inputs = SPECS("x: T", "perm: Tperm"),
     .outputs = SPECS("y: T"),
     .attrs = SPECS("T: type", "Tperm: " INDEX_TYPE),
     .shape_fn = infer_transpose},
    {.name = "Slice",
     .inputs = SPECS("input: T", "begin: Index", "size: Index"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "Index: {int32, int64}"),
     .shape_fn = infer_slice},
    {.name = "StridedSlice",
     .inputs = SPECS("input: T", "begin: Index", "end: Index", "strides: Index"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "Index: {int16, int32, int64}", "begin_mask: int = 0",
                    "end_mask: int = 0", "ellipsis_mask: int = 0", "new_axis_mask: int = 0",
                    "shrink_axis_mask: int = 0"),
     .shape_fn = infer_strided_slice},
    {.name = "Pad",
     .inputs = SPECS("input: T", "paddings: Tpaddings"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "Tpaddings: " INDEX_TYPE),
     .shape_fn = infer_pad},
    {.name = "PadV2",
     .inputs = SPECS("input: T", "paddings: Tpaddings", "constant_values: T"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "Tpaddings: " INDEX_TYPE),
     .shape_fn = infer_pad},
    {.name = "Tile",
     .inputs = SPECS("input: T", "multiples: Tmultiples"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "Tmultiples: " INDEX_TYPE),
     .shape_fn = infer_tile},
    {.name = "BroadcastTo",
     .traits = OP_SHAPED_BY_INPUT_1,
     .inputs = SPECS("input: T", "shape: Tidx"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("T: type", "Tidx: " INDEX_TYPE),
     .shape_fn = infer_broadcast_to},
    {.name = "GatherV2",
     .inputs = SPECS("params: Tparams", "indices: Tindices", "axis: Taxis"),
     .outputs = SPECS("output: Tparams"),
     .attrs = SPECS("batch_dims: int = 0", "Tparams: type", "Tindices: {int16, int32, int64}",
                    "Taxis: {int32, int64}"),
     .shape_fn = infer_gather},
    {.name = "OneHot",
     .inputs = SPECS("indices: TI", "depth: int32", "on_value: T", "off_value: T"),
     .outputs = SPECS("output: T"),
     .attrs = SPECS("axis: int = -1", "T: type", "TI: {uint8, int8, int32, int64} = DT_INT64"),
     .shape_fn = infer_one_hot},
    {.name = "MatrixBandPart",
     .inputs = SPECS("input: T", "num_lower: Tindex", "num_upper: Tindex"),
     .outputs = SPECS("band: T"),
     .attrs = SPECS("T: type", "Tindex: {int32, int64} = DT_INT64"),
     .shape_fn = rule_infer_unchanged},
};

const op_table array_ops = {specs, COUNT_OF(specs)};
