#include "devices/cpu/fusion/arithmetic.h"

#include <math.h>

#include "attrs/rules.h"
#include "ops/broadcast.h"

static bool bias_fits(const graph_node *node) {
  shape x = node->inputs[0]->shape, bias = node->inputs[1]->shape;
  return has_channels_last(node) && x.rank >= 2 && bias.rank == 1 &&
         bias.dims[0] != SHAPE_UNKNOWN && bias.dims[0] == rule_dim(x, -1);
}

arithmetic_op arithmetic_of(const graph_node *node) {
  static const struct {
    const char *name;
    arithmetic_op op;
  } ops[] = {{"AddV2", ARITHMETIC_ADD},
             {"Mul", ARITHMETIC_MULTIPLY},
             {"Sub", ARITHMETIC_SUBTRACT},
             {"Add", ARITHMETIC_ADD},
             {"RealDiv", ARITHMETIC_DIVIDE},
             {"Div", ARITHMETIC_DIVIDE},
             {"Neg", ARITHMETIC_NEGATE},
             {"Square", ARITHMETIC_SQUARE},
             {"SquaredDifference", ARITHMETIC_SQUARED_DIFFERENCE},
             {"Pow", ARITHMETIC_POWER}};
  if (!fusion_can_end_in(node)) return ARITHMETIC_NONE;
  for (size_t i = 0; i < COUNT_OF(ops); i++)
    if (strcmp(node->signature->op, ops[i].name) == 0) return ops[i].op;
  return compiler_is_op(node, "BiasAdd") && bias_fits(node) ? ARITHMETIC_ADD : ARITHMETIC_NONE;
}

const TF_Tensor *arithmetic_row_constant(const graph_value *value, shape dims, int64_t columns) {
  const TF_Tensor *constant = compiler_constant(value);
  if (!constant || constant->dtype != TF_FLOAT || constant->storage->is_packed ||
      constant->count == 0 || columns % constant->count != 0 ||
      (constant->rank > 0 && !shape_is_end_of(tensor_shape(constant), dims)))
    return NULL;
  for (int64_t i = 0; i < constant->count; i++)
    if (!isfinite(((const float *)tensor_data(constant))[i])) return NULL;
  return constant;
}

graph_node *arithmetic_find(const graph_value *value, bool (*test)(const graph_node *), int depth) {
  graph_node *node = value->node, *latest = NULL;
  if (!fusion_can_end_in(node)) return NULL;
  if (test(node)) return node;
  if (depth == 0 || !arithmetic_of(node)) return NULL;
  for (uint32_t i = 0; i < node->input_count; i++) {
    graph_node *found = arithmetic_find(node->inputs[i], test, depth - 1);
    if (found && (!latest || found->id > latest->id)) latest = found;
  }
  return latest;
}

/* Polynomials */

static polynomial single(monomial powers, double coefficient) {
  return (polynomial){1, {{powers, coefficient}}};
}

/* Adds `other` times one term. No power may pass 7, so that the sum of two fits its bits. */
static bool add_multiple(polynomial *sum, const polynomial *other, struct polynomial_term factor) {
  for (const struct polynomial_term *term = other->terms; term < other->terms + other->count;
       term++) {
    monomial powers = term->powers + factor.powers;
    int i = 0;
    while (i < sum->count && sum->terms[i].powers != powers) i++;
    if (i == POLYNOMIAL_MAX_TERMS || (powers & 0x88888888)) return false;
    if (i == sum->count) sum->terms[sum->count++] = (struct polynomial_term){powers, 0};
    sum->terms[i].coefficient += term->coefficient * factor.coefficient;
  }
  return true;
}

static bool multiply(polynomial x, polynomial y, polynomial *out) {
  out->count = 0;
  for (int i = 0; i < y.count; i++)
    if (!add_multiple(out, &x, y.terms[i])) return false;
  return true;
}

static bool combine(arithmetic_op op, polynomial x, polynomial y, polynomial *out) {
  const struct polynomial_term one = {0, 1}, minus_one = {0, -1};
  double number = y.count == 1 && y.terms[0].powers == 0 ? y.terms[0].coefficient : 0;
  *out = x;
  switch (op) {
    case ARITHMETIC_ADD: return add_multiple(out, &y, one);
    case ARITHMETIC_SUBTRACT: return add_multiple(out, &y, minus_one);
    case ARITHMETIC_MULTIPLY:
    case ARITHMETIC_SQUARE: return multiply(x, y, out);
    case ARITHMETIC_DIVIDE: return number != 0 && multiply(x, single(0, 1 / number), out);
    case ARITHMETIC_NEGATE: return multiply(x, single(0, -1), out);
    case ARITHMETIC_SQUARED_DIFFERENCE:
      return add_multiple(&x, &y, minus_one) && multiply(x, x, out);
    case ARITHMETIC_POWER:
      return (number == 2 || number == 3) && multiply(x, x, out) &&
             (number == 2 || multiply(*out, x, out));
    case ARITHMETIC_NONE: break;
  }
  return false;
}

/* 0 if it is none. */
static monomial find_symbol(const expansion *self, const graph_value *value) {
  for (int i = 0; i < self->symbol_count; i++)
    if (self->symbols[i] == value) return MONOMIAL(i);
  return 0;
}

/* `steps_left` bounds the recursion, and the work on a shared subgraph. */
static bool expand(expansion *self, const graph_value *value, int *steps_left, polynomial *out) {
  monomial symbol = find_symbol(self, value);
  *out = single(symbol, 1);
  if (symbol) return !(symbol & self->divisors);
  const TF_Tensor *constant =
      arithmetic_row_constant(value, self->symbols[0]->shape, self->columns);
  if (constant && constant->count == 1) {
    *out = single(0, *(const float *)tensor_data(constant));
    return true;
  }
  if (constant && self->symbol_count < POLYNOMIAL_MAX_SYMBOLS) {
    *out = single(MONOMIAL(self->symbol_count), 1);
    self->symbols[self->symbol_count++] = value;
    return true;
  }

  graph_node *node = value->node;
  arithmetic_op op = arithmetic_of(node);
  polynomial x, y;
  if (!op || --*steps_left < 0 || !fusion_add(self->into, node) ||
      !expand(self, node->inputs[0], steps_left, &x))
    return false;
  if (node->input_count == 1) return combine(op, x, x, out);
  symbol = find_symbol(self, node->inputs[1]) & self->divisors;
  if (symbol && op == ARITHMETIC_DIVIDE) return multiply(x, single(symbol, 1), out);
  return expand(self, node->inputs[1], steps_left, &y) && combine(op, x, y, out);
}

bool polynomial_of(expansion *self, const graph_value *value, polynomial *out) {
  enum { MOST_STEPS = 16 };
  return expand(self, value, &(int){MOST_STEPS}, out);
}

bool polynomial_has_terms(const polynomial *self, const monomial *terms, int count,
                          double *out_coefficients) {
  int found = 0;
  for (int i = 0; i < count; i++) {
    for (int k = 0; k < self->count; k++) {
      if (self->terms[k].powers != terms[i]) continue;
      out_coefficients[i] = self->terms[k].coefficient;
      found++;
    }
  }
  return found == count && count == self->count;
}

bool coefficient_is(double coefficient, double wanted) {
  return fabs(coefficient - wanted) <= 0x1p-22 * fabs(wanted);
}
