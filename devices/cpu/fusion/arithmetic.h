/* Seeing through arithmetic.
 *
 * Exporters write one formula, such as a GELU or a layer normalization, in many ways. So a pass
 * does not match its nodes one by one. It multiplies them out into a polynomial of a few values,
 * the symbols, and looks at the terms. */
#ifndef OPYARD_DEVICES_CPU_FUSION_ARITHMETIC_H
#define OPYARD_DEVICES_CPU_FUSION_ARITHMETIC_H

#include "devices/cpu/fusion/fusion.h"

typedef enum arithmetic_op {
  ARITHMETIC_NONE,
  ARITHMETIC_ADD,
  ARITHMETIC_SUBTRACT,
  ARITHMETIC_MULTIPLY,
  ARITHMETIC_DIVIDE,
  ARITHMETIC_NEGATE,
  ARITHMETIC_SQUARE,
  ARITHMETIC_SQUARED_DIFFERENCE,
  ARITHMETIC_POWER,
} arithmetic_op;

/* Of a node that fusion_can_end_in. A BiasAdd adds if its shapes are certain to fit. */
arithmetic_op arithmetic_of(const graph_node *node);

/* The constant, if the value is one of finite floats that repeats along a tensor of the partial
 * shape `dims` and leaves that shape as it is; else NULL. If that tensor is read as rows of
 * `columns`, then column `j` meets the constant's element `j % count`. */
const TF_Tensor *arithmetic_row_constant(const graph_value *value, shape dims, int64_t columns);

/* Of the nodes that pass the test and are at most `depth` arithmetic nodes before the value, the
 * latest; or NULL. */
graph_node *arithmetic_find(const graph_value *value, bool (*test)(const graph_node *), int depth);

enum { POLYNOMIAL_MAX_SYMBOLS = 6, POLYNOMIAL_MAX_TERMS = 6 };

/* A product of symbols, with four bits for the power of each. So adding two multiplies them. */
typedef uint32_t monomial;
#define MONOMIAL(symbol) ((monomial)1 << 4 * (symbol))

/* A term stays when its coefficient becomes 0, since it might be a NaN. */
typedef struct polynomial {
  int count;
  struct polynomial_term {
    monomial powers;
    double coefficient;
  } terms[POLYNOMIAL_MAX_TERMS];
} polynomial;

typedef struct expansion {
  fusion *into; /* gets the nodes that are multiplied out */
  /* For arithmetic_row_constant, with the first symbol's shape. A constant of more than one element
   * becomes another symbol. */
  int64_t columns;
  int symbol_count;
  const graph_value *symbols[POLYNOMIAL_MAX_SYMBOLS];
  monomial divisors; /* the symbols that stand for one over their values */
} expansion;

/* False if the value is not such a polynomial, or is too long a one. */
bool polynomial_of(expansion *self, const graph_value *value, polynomial *out);

/* Whether its terms are just these, in any order. Gives their coefficients. */
bool polynomial_has_terms(const polynomial *self, const monomial *terms, int count,
                          double *out_coefficients);

/* Whether a coefficient is the wanted one, but for the rounding of a few floats. */
bool coefficient_is(double coefficient, double wanted);

#endif
