/* No op may have a kernel unless something holds it against TensorFlow.
 *
 * That is a row in cases/, or a transcript program in tests/compare that has a recording and names
 * the op. An op without state, handles or functions could have a row, so a program that compares it
 * instead must name it in its opening comment. */
#ifndef OPYARD_TESTS_COMPARE_OPS_COVERAGE_H
#define OPYARD_TESTS_COMPARE_OPS_COVERAGE_H

/* Prints each op that has a kernel and no comparison, and returns how many there are. `folder` is
 * tests/compare. */
int count_uncompared_ops(const char *folder);

#endif
