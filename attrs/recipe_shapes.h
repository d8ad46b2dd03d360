/* The shapes of a decomposed op's outputs, from the shape functions of its parts. */
#ifndef OPYARD_ATTRS_RECIPE_SHAPES_H
#define OPYARD_ATTRS_RECIPE_SHAPES_H

#include "attrs/shape_inference.h"
#include "registry/recipe.h"

/* The body of a shape function. The parts are the default registry's ops. */
void recipe_infer(TF_ShapeInferenceContext *context, decomposition decompose, TF_Status *status);

#endif
