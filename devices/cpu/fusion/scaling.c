#include "devices/cpu/fusion/scaling.h"

#include <math.h>

#include "devices/cpu/fusion/arithmetic.h"

bool scaling_begin(found_scaling *self) {
  if (self->scaling.scales) return true;
  float *scales = fusion_alloc(self->into, (size_t)self->columns, 2 * sizeof *scales);
  if (!scales) return false;
  float *offsets = scales + self->columns;
  for (int64_t j = 0; j < self->columns; j++) {
    scales[j] = 1;
    offsets[j] = -0.0F; /* which keeps the sign of any zero */
  }
  self->scaling = (scaling){scales, offsets, .least = -INFINITY, .most = INFINITY};
  return true;
}

typedef struct line {
  float scale, offset;
} line;

static line combine(line x, arithmetic_op op, float constant, bool is_first) {
  switch (op) {
    case ARITHMETIC_ADD: return (line){x.scale, x.offset + constant};
    case ARITHMETIC_SUBTRACT:
      return is_first ? (line){-x.scale, constant - x.offset}
                      : (line){x.scale, x.offset - constant};
    case ARITHMETIC_MULTIPLY: return (line){x.scale * constant, x.offset * constant};
    case ARITHMETIC_DIVIDE:
      return is_first ? (line){NAN, NAN} : (line){x.scale / constant, x.offset / constant};
    default: return (line){NAN, NAN};
  }
}

/* The first round makes sure that no number overflows or vanishes. */
static bool take_constant(found_scaling *self, arithmetic_op op, const TF_Tensor *constant,
                          bool is_first) {
  const float *numbers = tensor_data(constant);
  for (int round = 0; round < 2; round++) {
    if (round == 1 && !scaling_begin(self)) return false;
    float *scales = (float *)self->scaling.scales, *offsets = (float *)self->scaling.offsets;
    for (int64_t j = 0, i = 0; j < self->columns; j++, i = i + 1 < constant->count ? i + 1 : 0) {
      line before = scales ? (line){scales[j], offsets[j]} : (line){1, 0};
      line after = combine(before, op, numbers[i], is_first);
      bool is_zero = before.scale == 0 || (op == ARITHMETIC_MULTIPLY && numbers[i] == 0);
      if (!(is_zero ? after.scale == 0 : isnormal(after.scale)) || !isfinite(after.offset))
        return false;
      if (round == 0) continue;
      scales[j] = after.scale;
      offsets[j] = after.offset;
    }
  }
  return true;
}

/* False where the shapes suggest that one is broadcast. */
static bool may_be_equal(shape x, shape y) {
  if (x.rank == SHAPE_UNKNOWN || y.rank == SHAPE_UNKNOWN) return true;
  bool may = x.rank == y.rank;
  for (int i = 0; may && i < x.rank; i++) may = (x.dims[i] == 1) == (y.dims[i] == 1);
  return may;
}

static bool take_bounds(found_scaling *self, float least, float most) {
  if (!scaling_begin(self)) return false;
  scaling *made = &self->scaling;
  made->clamps = true;
  made->least = fminf(fmaxf(made->least, least), most);
  made->most = fminf(fmaxf(made->most, least), most);
  return true;
}

bool scaling_take(found_scaling *self, const graph_node *node, const graph_value *x) {
  if (compiler_is_op(node, "Relu")) return take_bounds(self, 0, INFINITY);
  if (compiler_is_op(node, "Relu6")) return take_bounds(self, 0, 6);
  if (node->input_count != 2 || node->inputs[0] == node->inputs[1]) return false;
  bool is_first = node->inputs[1] == x;
  graph_value *other = node->inputs[!is_first];
  const TF_Tensor *constant = arithmetic_row_constant(other, x->shape, self->columns);
  if (constant && constant->count == 1) {
    float bound = *(const float *)tensor_data(constant);
    if (compiler_is_op(node, "Maximum")) return take_bounds(self, bound, INFINITY);
    if (compiler_is_op(node, "Minimum")) return take_bounds(self, -INFINITY, bound);
  }

  arithmetic_op op = arithmetic_of(node);
  if (!op || self->scaling.clamps || (self->residual && op != ARITHMETIC_ADD)) return false;
  if (constant) return take_constant(self, op, constant, is_first);
  if (op != ARITHMETIC_ADD || self->residual || compiler_constant(other) ||
      compiler_is_op(node, "BiasAdd") || !may_be_equal(x->shape, other->shape) ||
      !scaling_begin(self))
    return false;
  self->residual = other;
  return true;
}
