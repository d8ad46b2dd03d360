/* Rows for ops that are built from other ops. registry/recipe.h says how to write one. */
#ifndef OPYARD_OPS_DECOMPOSED_H
#define OPYARD_OPS_DECOMPOSED_H

#include "attrs/recipe_shapes.h"
#include "ops/family.h"
#include "runtime/plan/decomposition.h"

/* In the place of a KERNEL. The other arguments give its types, which every part must have on the
 * devices with engines, and what it `uses`. Any other device gets it if it has the parts. */
#define DECOMPOSITION(function, ...) \
  KERNEL(.devices = ON_CPU | ON_GPU | ON_DEFAULT, .code = DECOMPOSITION_CODE(function), __VA_ARGS__)

/* Defines a shape function that asks the parts. */
#define SHAPES_FROM_PARTS(name, function)                                  \
  static void name(TF_ShapeInferenceContext *context, TF_Status *status) { \
    recipe_infer(context, function, status);                               \
  }

#endif
