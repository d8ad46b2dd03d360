/* No op may have a kernel unless something holds it against TensorFlow. */
#ifndef OPYARD_TESTS_COMPARE_OPS_COVERAGE_H
#define OPYARD_TESTS_COMPARE_OPS_COVERAGE_H

/* Prints each op that has a kernel and no comparison, and returns how many there are. `folder` is
 * tests/compare. */
int count_uncompared_ops(const char *folder);

#endif
