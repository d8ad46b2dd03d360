/* The rule of Einsum. */
#ifndef OPYARD_OPS_LINALG_EINSUM_H
#define OPYARD_OPS_LINALG_EINSUM_H

#include "attrs/rules.h"

/* Any byte but a period or a comma is a label. The dimensions under an ellipsis get the labels from
 * EINSUM_ELLIPSIS on, counted from the last one, so that they line up as in broadcasting. */
enum { EINSUM_ELLIPSIS = 256, EINSUM_LABELS = EINSUM_ELLIPSIS + SHAPE_MAX_RANK };

enum { EINSUM_MAX_INPUTS = 2, EINSUM_OUTPUT = EINSUM_MAX_INPUTS };

typedef struct einsum_term {
  int count;    /* of named labels */
  int ellipsis; /* how many of them come before it; -1 if there is none */
  uint8_t labels[SHAPE_MAX_RANK];
} einsum_term;

typedef struct einsum_equation {
  int input_count;
  einsum_term terms[EINSUM_OUTPUT + 1];
} einsum_equation;

TF_Code einsum_read_equation(const attr_set *attrs, einsum_equation *out, TF_Status *status);

/* The label of a dimension of a tensor of `rank` that fits the term. */
static inline int einsum_label(const einsum_term *term, int rank, int dim) {
  if (term->ellipsis < 0 || dim < term->ellipsis) return term->labels[dim];
  int hidden = rank - term->count, end = term->ellipsis + hidden;
  return dim < end ? EINSUM_ELLIPSIS + end - 1 - dim : term->labels[dim - hidden];
}

TF_Code einsum_rule(const einsum_equation *equation, const rule_inputs *inputs,
                    shape_buffer *output, TF_Status *status);

#endif
