/* An equation, and after a NUL a byte for each input, which says what lies under its ellipsis. A
 * label's size follows from its byte. The result is compared with a plain sum over all labels. */
#include "ops/linalg/einsum.h"
#include "tests/fuzz/fuzz.h"

enum { MOST_TERMS_SUMMED = 512 };

typedef struct operand {
  const einsum_term *term;
  shape_buffer shape;
  double values[MOST_TERMS_SUMMED];
} operand;

static int64_t size_of(int label) { return label == '0' ? 0 : 1 + label % 3; }

static bool make_operand(const einsum_term *term, uint8_t choice, operand *out) {
  int rank = term->count + (term->ellipsis < 0 ? 0 : choice % 4);
  if (shape_buffer_set_rank(&out->shape, rank, NULL) != TF_OK) return false;
  out->term = term;
  for (int dim = 0; dim < rank; dim++) {
    int label = einsum_label(term, rank, dim);
    bool broadcasts = label >= EINSUM_ELLIPSIS && choice >> (label - EINSUM_ELLIPSIS) & 4;
    out->shape.dims[dim] = broadcasts ? 1 : size_of(label);
  }
  int64_t count;
  if (shape_count(shape_of(&out->shape), &count, NULL) != TF_OK || count > MOST_TERMS_SUMMED)
    return false;
  for (int i = 0; i < count; i++) out->values[i] = (i * 7 + choice) % 11 - 5;
  return true;
}

static double *element(operand *tensor, const int64_t *position) {
  int64_t index = 0;
  for (int dim = 0; dim < tensor->shape.rank; dim++) {
    int64_t size = tensor->shape.dims[dim];
    index = index * size + position[einsum_label(tensor->term, tensor->shape.rank, dim)] % size;
  }
  return &tensor->values[index];
}

/* False if that is too much work. */
static bool sum_plainly(operand *inputs, int input_count, operand *output) {
  int64_t sizes[EINSUM_LABELS], position[EINSUM_LABELS] = {0}, terms = 1, count;
  int labels[EINSUM_LABELS], label_count = 0;
  memset(sizes, 0xff, sizeof sizes);
  for (operand *input = inputs; input < inputs + input_count; input++) {
    for (int dim = 0; dim < input->shape.rank; dim++) {
      int label = einsum_label(input->term, input->shape.rank, dim);
      if (sizes[label] < 0) labels[label_count++] = label;
      if (sizes[label] < input->shape.dims[dim]) sizes[label] = input->shape.dims[dim];
    }
  }
  for (int i = 0; i < label_count && terms <= MOST_TERMS_SUMMED; i++) terms *= sizes[labels[i]];
  if (terms > MOST_TERMS_SUMMED || shape_count(shape_of(&output->shape), &count, NULL) != TF_OK ||
      count > MOST_TERMS_SUMMED)
    return false;
  memset(output->values, 0, sizeof output->values);
  while (terms-- > 0) {
    *element(output, position) +=
        *element(&inputs[0], position) * (input_count == 2 ? *element(&inputs[1], position) : 1);
    for (int i = 0; i < label_count && ++position[labels[i]] == sizes[labels[i]]; i++)
      position[labels[i]] = 0;
  }
  return true;
}

static void check_kernel(const char *equation, size_t length, const operand *inputs, int count,
                         const operand *wanted, TF_Status *status) {
  TFE_TensorHandle *handles[EINSUM_MAX_INPUTS], *result;
  for (int i = 0; i < count; i++) {
    shape dims = shape_of(&inputs[i].shape);
    size_t bytes = (size_t)rule_span(dims, 0, dims.rank) * sizeof(double);
    TF_Tensor *tensor = TF_AllocateTensor(TF_DOUBLE, dims.dims, dims.rank, bytes);
    if (bytes) memcpy(TF_TensorData(tensor), inputs[i].values, bytes);
    handles[i] = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
  }
  TFE_Op *op = TFE_NewOp(fuzz_context(), "Einsum", status);
  TFE_OpSetAttrString(op, "equation", equation, length);
  TFE_OpAddInputList(op, handles, count, status);
  TFE_Execute(op, &result, &(int){1}, status);
  FUZZ_CHECK_OK(status);
  TF_Tensor *got = TFE_TensorHandleResolve(result, status);
  FUZZ_CHECK(shape_equal(tensor_shape(got), shape_of(&wanted->shape)));
  for (int64_t i = 0; i < got->count; i++)
    FUZZ_CHECK(((const double *)tensor_data(got))[i] == wanted->values[i]);
  TF_DeleteTensor(got);
  TFE_DeleteTensorHandle(result);
  TFE_DeleteOp(op);
  for (int i = 0; i < count; i++) TFE_DeleteTensorHandle(handles[i]);
}

bool fuzz_einsum(const char *data, size_t size, TF_Status *status) {
  size_t length = strnlen(data, size);
  attr_set attrs;
  attr_value value;
  einsum_equation equation;
  attr_set_init(&attrs);
  attr_make_bytes(&value, ATTR_STRING, data, length, status);
  attr_set_add(&attrs, intern("equation"), value, status);
  TF_Code code = einsum_read_equation(&attrs, &equation, status);
  attr_set_destroy(&attrs);
  if (code != TF_OK) return false;

  static operand inputs[EINSUM_MAX_INPUTS], output;
  shape shapes[EINSUM_MAX_INPUTS];
  int count = equation.input_count;
  for (int i = 0; i < count; i++) {
    uint8_t choice = length + 1 + i < size ? (uint8_t)data[length + 1 + i] : 0;
    if (!make_operand(&equation.terms[i], choice, &inputs[i])) return false;
    shapes[i] = shape_of(&inputs[i].shape);
  }
  output.term = &equation.terms[EINSUM_OUTPUT];
  if (einsum_rule(&equation, &(rule_inputs){shapes, NULL, count}, &output.shape, status) != TF_OK ||
      !sum_plainly(inputs, count, &output))
    return false;
  check_kernel(data, length, inputs, count, &output, status);
  return true;
}
