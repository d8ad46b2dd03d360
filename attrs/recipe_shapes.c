#include "attrs/recipe_shapes.h"

#include "proto/tensor.h"
#include "registry/explain.h"

/* What is known of one part's outputs. */
typedef struct inferred_part {
  TF_ShapeInferenceContext context;
  TF_Tensor constant; /* unset unless the part is one */
} inferred_part;

static shape shape_of_value(const TF_ShapeInferenceContext *whole, const inferred_part *parts,
                            recipe_value value) {
  return value.part == RECIPE_INPUT ? whole->inputs[value.index]
                                    : parts[value.part].context.outputs[value.index];
}

static const TF_Tensor *known_value(const TF_ShapeInferenceContext *whole,
                                    const inferred_part *parts, recipe_value value) {
  if (value.part == RECIPE_INPUT)
    return whole->input_values ? whole->input_values[value.index] : NULL;
  return parts[value.part].constant.storage ? &parts[value.part].constant : NULL;
}

static TF_Code infer_part(const TF_ShapeInferenceContext *whole, inferred_part *parts, int index,
                          const op_def *def, const recipe_part *part, TF_Status *status) {
  shape inputs[RECIPE_MAX_OPERANDS];
  const TF_Tensor *values[RECIPE_MAX_OPERANDS];
  for (int k = 0; k < part->input_count; k++) {
    inputs[k] = shape_of_value(whole, parts, part->inputs[k]);
    values[k] = known_value(whole, parts, part->inputs[k]);
  }
  inferred_part *self = &parts[index];
  self->constant.storage = NULL;
  STATUS_RETURN_IF_ERROR(shape_inference_run(&self->context, def, &part->attrs, inputs, values,
                                             part->input_count, status));
  if (!(def->traits & OP_IS_CONSTANT)) return TF_OK;
  attr_value value = *attr_set_lookup(&part->attrs, "value");
  return proto_decode_tensor(attr_bytes(value), attr_length(value), &self->constant, status);
}

void recipe_infer(TF_ShapeInferenceContext *context, decomposition decompose, TF_Status *status) {
  recipe written;
  inferred_part parts[RECIPE_MAX_PARTS];
  TF_Code code = recipe_write(&written, decompose, context->def, &context->attrs, status);
  int started = 0;
  while (code == TF_OK && started < written.part_count) {
    const recipe_part *part = &written.parts[started];
    const op_entry *entry = registry_require_op(NULL, part->op, status);
    code = entry ? infer_part(context, parts, started++, op_entry_def(entry), part, status)
                 : status->code;
  }
  for (int i = 0; code == TF_OK && i < written.output_count; i++)
    code = shape_inference_set_output(context, i,
                                      shape_of_value(context, parts, written.outputs[i]), status);
  while (started-- > 0) {
    tensor_clear(&parts[started].constant);
    shape_inference_destroy(&parts[started].context);
  }
  recipe_destroy(&written);
}
