/* ClipByValue. */
#include "ops/decomposed.h"

/* Minimum and Maximum would broadcast any bounds, but this op takes only two kinds. */
static TF_Code check_bounds(const shape *inputs, TF_Status *status) {
  for (int i = 1; i <= 2; i++) {
    bool fits = inputs[i].rank == inputs[0].rank && inputs[i].rank != SHAPE_UNKNOWN;
    for (int d = 0; fits && d < inputs[i].rank; d++)
      fits = inputs[i].dims[d] == inputs[0].dims[d] && inputs[i].dims[d] != SHAPE_UNKNOWN;
    if (!fits && inputs[i].rank != 0)
      return status_invalid(status, "%s has shape %s, but must be a scalar or have the shape %s",
                            i == 1 ? "clip_value_min" : "clip_value_max", SHAPE_STRING(inputs[i]),
                            SHAPE_STRING(inputs[0]));
  }
  return TF_OK;
}

static void decompose_clip(recipe *r) {
  TF_DataType type = recipe_type(r, "T");
  r->check = check_bounds;
  recipe_value capped = RECIPE_OP(r, "Minimum", type, recipe_input(0), recipe_input(2));
  recipe_output(r, RECIPE_OP(r, "Maximum", type, capped, recipe_input(1)));
}

/* The check makes the result's shape that of the first input, which the parts cannot know. */
static const builtin_op ops[] = {
    OP_WITH_TRAITS(
        "ClipByValue", OP_IS_ELEMENTWISE, rule_infer_unchanged,
        DECOMPOSITION(decompose_clip, TYPES("T", ENGINE_NUMBERS), .uses = "Minimum Maximum")),
};

OP_TABLE(elementwise_clip_ops, ops);
