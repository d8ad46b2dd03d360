/* A gate is x * (p * g + q), where g is a saturating function of a polynomial of x. */
#include "devices/cpu/fusion/gate.h"

#include <math.h>

#include "devices/cpu/fusion/arithmetic.h"

static const monomial X = MONOMIAL(0), G = MONOMIAL(1);

static bool saturates(const graph_node *node) {
  return compiler_is_op(node, "Sigmoid") || compiler_is_op(node, "Erfc") ||
         compiler_is_op(node, "Erf") || compiler_is_op(node, "Tanh") ||
         compiler_is_op(node, "Relu6");
}

/* Whether `whole` is x * (p * g + q). */
static bool has_factors(const polynomial *whole, double p, double q) {
  double found[2];
  return polynomial_has_terms(whole, (monomial[]){X + G, X}, q == 0 ? 1 : 2, found) &&
         coefficient_is(found[0], p) && (q == 0 || coefficient_is(found[1], q));
}

/* (1 + tanh(u)) / 2 is sigmoid(2 * u), so that gives `times` as 2. */
static bool is_swish(const polynomial *argument, double times, gate *out) {
  double found[2] = {0};
  bool is_cubic = polynomial_has_terms(argument, (monomial[]){X, 3 * X}, 2, found);
  if (!is_cubic && !polynomial_has_terms(argument, &X, 1, found)) return false;
  *out = (gate){is_cubic ? GATE_CUBIC_SWISH : GATE_SWISH,
                {(float)(times * found[0]), (float)(times * found[1])}};
  return true;
}

static bool is_gelu(const polynomial *argument, double sign, gate *out) {
  double slope;
  *out = (gate){.kind = GATE_GELU};
  return polynomial_has_terms(argument, &X, 1, &slope) && coefficient_is(slope, sign * M_SQRT1_2);
}

static bool is_hard_swish(const polynomial *whole, const polynomial *argument, gate *out) {
  double p, line[2];
  if (!polynomial_has_terms(whole, (monomial[]){X + G}, 1, &p) || p <= 0 ||
      !polynomial_has_terms(argument, (monomial[]){X, 0}, 2, line))
    return false;
  *out = (gate){GATE_HARD_SWISH, {(float)(p * line[0]), (float)(p * line[1]), (float)(p * 6)}};
  return true;
}

static bool name_gate(const graph_node *g, const polynomial *whole, const polynomial *argument,
                      gate *out) {
  if (compiler_is_op(g, "Sigmoid")) return has_factors(whole, 1, 0) && is_swish(argument, 1, out);
  if (compiler_is_op(g, "Tanh")) return has_factors(whole, 0.5, 0.5) && is_swish(argument, 2, out);
  if (compiler_is_op(g, "Erf")) return has_factors(whole, 0.5, 0.5) && is_gelu(argument, 1, out);
  if (compiler_is_op(g, "Erfc")) return has_factors(whole, 0.5, 0) && is_gelu(argument, -1, out);
  return is_hard_swish(whole, argument, out);
}

static bool is_gate_of(const graph_value *x, graph_node *g, graph_node *last, fusion *found,
                       gate *out) {
  expansion symbols = {found, 1, 2, .symbols = {x, g->outputs}};
  polynomial whole, argument;
  found->node_count = 0;
  return fusion_add(found, g) && polynomial_of(&symbols, last->outputs, &whole) &&
         polynomial_of(&symbols, g->inputs[0], &argument) && name_gate(g, &whole, &argument, out) &&
         isfinite(out->numbers[0] + out->numbers[1] + out->numbers[2]) &&
         fusion_owns_all(found, 0, last->outputs);
}

graph_value *find_gate(fusion *into, graph_node *last, gate *out) {
  enum { FACTOR_DEPTH = 4, ARGUMENT_DEPTH = 6 };
  arithmetic_op op = arithmetic_of(last);
  graph_node *g = op == ARITHMETIC_MULTIPLY || op == ARITHMETIC_DIVIDE
                      ? arithmetic_find(last->outputs, saturates, FACTOR_DEPTH)
                      : NULL;
  if (!g) return NULL;
  fusion found;
  fusion_init(&found, into->from, last);
  graph_value *x = g->inputs[0];
  for (int depth = 0; !is_gate_of(x, g, last, &found, out); depth++) {
    const graph_node *maker = x->node;
    if (depth == ARGUMENT_DEPTH || !arithmetic_of(maker)) return NULL;
    x = maker->inputs[compiler_constant(maker->inputs[0]) ? maker->input_count - 1 : 0];
  }
  for (int i = 0, before = into->node_count; i < found.node_count; i++) {
    if (fusion_add(into, found.nodes[i])) continue;
    into->node_count = before;
    return NULL;
  }
  return x;
}
