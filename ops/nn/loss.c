/* Losses. */
#include "ops/decomposed.h"

/* Each square is halved before the sum, which could otherwise overflow. */
static void decompose_l2_loss(recipe *r) {
  TF_DataType type = recipe_type(r, "T");
  recipe_value any_length = recipe_constant(r, TF_INT32, (shape){1, &(int64_t){1}}, -1);
  recipe_value flat = RECIPE_OP(r, "Reshape", type, recipe_input(0), any_length);
  recipe_value squares = RECIPE_OP(r, "Square", type, flat);
  recipe_value halves = RECIPE_OP(r, "Mul", type, squares, recipe_scalar(r, type, 0.5));
  recipe_output(r, RECIPE_OP(r, "Sum", type, halves, recipe_scalar(r, TF_INT32, 0)));
}

SHAPES_FROM_PARTS(infer_l2_loss, decompose_l2_loss)

static const builtin_op ops[] = {
    OP("L2Loss", infer_l2_loss,
       DECOMPOSITION(decompose_l2_loss, TYPES("T", DTYPES_FLOATING),
                     .uses = "Const Reshape Square Mul Sum")),
};

OP_TABLE(nn_loss_ops, ops);
