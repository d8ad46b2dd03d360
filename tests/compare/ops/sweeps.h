/* Sweeps hold every op to a property that needs no other library, on one device. Each returns the
 * number of failures, which it has printed. */
#ifndef OPYARD_TESTS_COMPARE_OPS_SWEEPS_H
#define OPYARD_TESTS_COMPARE_OPS_SWEEPS_H

#include "subjects.h"

/* No result is a finite number that was made up from a NaN or an infinity. This plants those among
 * the inputs of a drafted call. See sweep_non_finite.c. */
long sweep_non_finite(const char *device, const subject *op, draft *d, const char *case_name);

/* The error of an op that adds up many terms does not grow with their number. Fails for such an op
 * if sweep_drift.c has no row for it. */
long sweep_drift(const char *device, const subject *op, TF_DataType dtype);

#endif
