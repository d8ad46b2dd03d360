/* Sweeps hold every op to a property that needs no other library, on one device. Each returns the
 * number of failures, which it has printed. */
#ifndef OPYARD_TESTS_COMPARE_OPS_SWEEPS_H
#define OPYARD_TESTS_COMPARE_OPS_SWEEPS_H

#include "subjects.h"

/* No result is a finite number that was made up from a NaN or an infinity. This plants those among
 * the inputs of a drafted call. See sweep_non_finite.c. */
long sweep_non_finite(const char *device, const subject *op, draft *d, const char *case_name);

/* The error of an op that adds up many terms does not grow with their number. Fails for an op whose
 * results are ACCUMULATED, unless it skips this sweep or some file in cases/ has a long_sum for it.
 * cases/long_sums.c has examples. */
long sweep_drift(const char *device, const subject *op, TF_DataType dtype);

enum { SIDE = 1001, TERMS_IN_ALL = SIDE * SIDE };

/* A call, and the exact value that all of one output has: `start + step * (i / run)` at index i. */
typedef struct long_call {
  draft draft;
  int output;
  long double start, step;
  int64_t run;
} long_call;

/* Adds an input that is all `value`, and returns what its type makes of that. */
long double add_equal(draft *d, TF_DataType dtype, shape size, double value);

/* How many epsilons of the type that sums are kept in a result may be off. Sums in order are off by
 * 10,000 or more. Products may add some thousands of terms in order, as libraries do for speed. */
enum { SUM_ERROR = 32, PRODUCT_ERROR = 512 };

typedef struct long_sum {
  const char *op;
  void (*draft)(long_call *c, int64_t width); /* `width` is how many sums lie side by side */
  double epsilons;
} long_sum;

void long_sums_add(const long_sum *table, int count);

#define LONG_SUM_TABLE(rows)                                     \
  __attribute__((constructor)) static void add_long_sums(void) { \
    long_sums_add(rows, COUNT(rows));                            \
  }                                                              \
  _Static_assert(COUNT(rows) > 0, "a table has rows")

#endif
