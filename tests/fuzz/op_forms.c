#include "tests/fuzz/op_forms.h"

#include <stdio.h>
#include <string.h>

static const struct {
  const char *ops;
  const char *inputs[5];
} forms[] = {
    {" MatMul ", {"ab", "bc"}},
    {" BatchMatMulV2 ", {"mnab", "nbc"}},
    {" Conv2D DepthwiseConv2dNative MaxPool AvgPool ", {"nhwc", "yxco"}},
    {" FusedBatchNormV3 BiasAdd ", {"nhwc", "c", "c", "c", "c"}},
    {" Sum Mean Prod Max Min All Any ArgMax ArgMin Cumsum TopKV2 ExpandDims ", {"*", ""}},
    {" OneHot MatrixBandPart ", {"*", "", "", ""}},
    {" Slice StridedSlice Tile ", {"*", "R", "R", "R"}},
    {" Pad PadV2 ", {"*", "R2", ""}},
    {" Transpose ", {"*", "P"}},
    {" Reshape BroadcastTo ", {"*", "D"}},
    {" Fill ", {"a", ""}},
    {" Range ", {"", "", ""}},
    {" GatherV2 ", {"*", "*", ""}},
    {" ConcatV2 ", {"=", ""}},
    {" Split ", {"", "*"}},
    {" SplitV ", {"*", "N", ""}},
    {" Conv3D MaxPool3D AvgPool3D ", {"ndhwc", "zyxco"}},
    {" Cholesky MatrixInverse MatrixSolve MatrixTriangularSolve SelfAdjointEigV2 ", {"naa", "nab"}},
    {" MatrixDeterminant LogMatrixDeterminant Lu ", {"naa"}},
    {" RFFT IRFFT ", {"*", "1"}},
    {" RFFT2D IRFFT2D ", {"*", "2"}},
    {" RFFT3D IRFFT3D ", {"abc", "3"}},
    {" Mfcc EncodeJpeg EncodePng ", {"ab3"}},
    {" TensorArrayV3 ", {"#3"}},
    {" TensorListResize ", {"", "#3"}},
    {" TensorListFromTensor ", {"3ab"}},
};

/* Where its op has no form, an input's name often tells. */
static const struct {
  const char *names, *form;
} forms_by_name[] = {
    {" axis dim depth k alg sample_rate l2_regularizer num_segments nbins contents serialized "
     "destination_prefix input_bytes "
     "filename prefix default_value index flow_in num_samples "
     "max_output_size iou_threshold score_threshold soft_nms_sigma minval maxval pattern rewrite "
     "sep delimiter lr momentum beta1 beta2 beta1_power beta2_power epsilon scale delta ",
     ""},
    {" shape dense_shape output_shape new_shape input_shape segment_ids scores "
     "box_ind keys row_splits rt_nested_splits input_splits checkpoint_prefixes indices lengths ",
     "a"},
    {" key tensor_names shape_and_slices ", "1"},
    {" element_shape max_num_elements ", "#-1"},
    {" num_elements ", "#3"},
    {" seed counter size crop_size value_range translation ", "2"},
    {" boxes ", "a4"},
    {" images image ", "nhw3"},
};

static bool has_word(const char *list, const char *word) {
  char spaced[96];
  (void)snprintf(spaced, sizeof spaced, " %s ", word);
  return strstr(list, spaced) != NULL;
}

const char *op_form_of(const op_def *def, const op_arg *input) {
  size_t index = (size_t)(input - def->inputs);
  for (size_t i = 0; i < COUNT_OF(forms) && index < COUNT_OF(forms[i].inputs); i++)
    if (has_word(forms[i].ops, def->name) && forms[i].inputs[index]) return forms[i].inputs[index];
  for (size_t i = 0; i < COUNT_OF(forms_by_name); i++)
    if (has_word(forms_by_name[i].names, input->name)) return forms_by_name[i].form;
  return NULL;
}
