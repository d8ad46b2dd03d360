#include "ops/linalg/einsum.h"

#include "ops/attributes.h"
#include "ops/broadcast.h"
#include "ops/linalg/contraction.h"
#include "ops/types/complex.h"

/* These two give what is wrong, or NULL. */

static const char *parse_term(const char *at, const char *end, einsum_term *out) {
  out->count = 0;
  out->ellipsis = -1;
  while (at < end) {
    if (*at == ',') return "has too many commas: it can have one or two inputs, and one output";
    if (*at != '.') {
      if (out->count == SHAPE_MAX_RANK) return "names more dimensions than a tensor can have";
      out->labels[out->count++] = (uint8_t)*at++;
      continue;
    }
    if (end - at < 3 || memcmp(at, "...", 3) != 0) return "has a period outside an ellipsis";
    if (out->ellipsis >= 0) return "has two ellipses for one tensor";
    out->ellipsis = out->count;
    at += 3;
  }
  return NULL;
}

static const char *parse(const char *start, size_t length, einsum_equation *out) {
  const char *end = start + length, *arrow = memmem(start, length, "->", 2);
  if (!arrow || memmem(arrow + 2, (size_t)(end - arrow - 2), "->", 2))
    return "needs exactly one '->'";
  const char *comma = memchr(start, ',', (size_t)(arrow - start));
  einsum_term *output = &out->terms[EINSUM_OUTPUT];
  out->input_count = comma ? 2 : 1;
  const char *fault = parse_term(start, comma ? comma : arrow, &out->terms[0]);
  if (!fault && comma) fault = parse_term(comma + 1, arrow, &out->terms[1]);
  if (!fault) fault = parse_term(arrow + 2, end, output);
  for (int i = 0; !fault && i < output->count; i++)
    if (!memchr(start, output->labels[i], (size_t)(arrow - start)))
      fault = "has a label in its output that no input has";
  return fault;
}

TF_Code einsum_read_equation(const attr_set *attrs, einsum_equation *out, TF_Status *status) {
  attr_value source;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "equation", ATTR_STRING, false, &source, status));
  const char *fault = parse(attr_bytes(source), attr_length(source), out);
  if (!fault) return TF_OK;
  return status_invalid(status, "equation %s %s",
                        QUOTED_BYTES(attr_bytes(source), attr_length(source)), fault);
}

/* Records the sizes of an input's named labels, and gives the dimensions under its ellipsis. */
static TF_Code bind_input(const einsum_term *term, shape input, int index,
                          int64_t sizes[EINSUM_ELLIPSIS], shape *hidden, TF_Status *status) {
  bool open = term->ellipsis >= 0;
  *hidden = (shape){open ? SHAPE_UNKNOWN : 0, NULL};
  if (input.rank == SHAPE_UNKNOWN) return TF_OK;
  if (open ? input.rank < term->count : input.rank != term->count)
    return status_invalid(status, "input %d is %s, but the equation has %d labels for it", index,
                          SHAPE_STRING(input), term->count);
  if (input.rank > term->count)
    *hidden = (shape){input.rank - term->count, input.dims + term->ellipsis};
  else
    hidden->rank = 0;
  for (int dim = 0; dim < input.rank; dim++) {
    int label = einsum_label(term, input.rank, dim);
    if (label < EINSUM_ELLIPSIS && !rule_merge_dim(&sizes[label], input.dims[dim]))
      return status_invalid(status, "label %s has size %lld in input %d, but was %lld before",
                            QUOTED_BYTES(&(char){(char)label}, 1), (long long)input.dims[dim],
                            index, (long long)sizes[label]);
  }
  return TF_OK;
}

TF_Code einsum_rule(const einsum_equation *equation, const rule_inputs *inputs,
                    shape_buffer *output, TF_Status *status) {
  if (inputs->count != equation->input_count)
    return status_invalid(status, "there are %d inputs, but the equation has %d", inputs->count,
                          equation->input_count);
  int64_t sizes[EINSUM_LABELS], broadcast_dims[SHAPE_MAX_RANK];
  for (int label = 0; label < EINSUM_ELLIPSIS; label++) sizes[label] = SHAPE_UNKNOWN;
  shape hidden[EINSUM_MAX_INPUTS] = {{0}}, broadcast;
  for (int i = 0; i < equation->input_count; i++)
    STATUS_RETURN_IF_ERROR(
        bind_input(&equation->terms[i], rule_shape(inputs, i), i, sizes, &hidden[i], status));
  STATUS_RETURN_IF_ERROR(
      broadcast_shapes(hidden[0], hidden[1], broadcast_dims, &broadcast, status));
  for (int i = 0; i < broadcast.rank; i++) sizes[EINSUM_ELLIPSIS + i] = rule_dim(broadcast, -1 - i);

  const einsum_term *term = &equation->terms[EINSUM_OUTPUT];
  int rank = term->count;
  if (term->ellipsis >= 0)
    rank = broadcast.rank == SHAPE_UNKNOWN ? SHAPE_UNKNOWN : rank + broadcast.rank;
  else if (broadcast.rank > 0)
    return status_invalid(status, "the inputs have %s under an ellipsis, but the output has none",
                          SHAPE_STRING(broadcast));
  STATUS_RETURN_IF_ERROR(shape_buffer_set_rank(output, rank, status));
  for (int dim = 0; dim < rank; dim++) output->dims[dim] = sizes[einsum_label(term, rank, dim)];
  return TF_OK;
}

static void infer_einsum(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  einsum_equation equation;
  shape_buffer output;
  if (einsum_read_equation(&context->attrs, &equation, status) == TF_OK &&
      einsum_rule(&equation, &inputs, &output, status) == TF_OK)
    rule_set_outputs(context, shape_of(&output), status);
}

CREATE_FUNCTION(create_einsum, einsum_equation, einsum_read_equation)

static void compute_einsum(void *equation, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer dims;
  if (einsum_rule(equation, &inputs, &dims, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
  if (!output || output->count == 0) return;
  if (context->inputs[0]->count == 0 || context->inputs[inputs.count - 1]->count == 0) {
    kernel_fill(context, output, NULL);
    return;
  }
  contraction job;
  contraction_init(&job, context, equation);
  kernel_engines(context)->contract(&job);
}

static const builtin_op ops[] = {
    OP("Einsum", infer_einsum,
       KERNEL(TYPES("T", ENGINE_WIDE_NUMBERS),
              .code = {.create = create_einsum, .compute = compute_einsum, .destroy = mem_free}),
       KERNEL(.devices = ON_CPU, TYPES("T", DTYPES_COMPLEX), .uses = "Real Imag Complex AddV2 Sub",
              .code = DECOMPOSITION_CODE(decompose_complex_einsum))),
};

OP_TABLE(linalg_einsum_ops, ops);
