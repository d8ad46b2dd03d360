/* What opyard's registry says of its ops. */
#ifndef OPYARD_TESTS_COMPARE_OPS_REGISTRY_CHECKS_H
#define OPYARD_TESTS_COMPARE_OPS_REGISTRY_CHECKS_H

#include "call.h"

bool has_kernels(const char *op);

/* Holds each op that `is_chosen` and that both libraries define to TensorFlow's definition, prints
 * those that differ and returns their number. */
int compare_definitions(bool (*is_chosen)(const char *op));

/* Runs each op with one attribute left out, or all. Returns how many status codes differ. */
int compare_missing_attributes(bool (*is_chosen)(const char *op));

#endif
