/* A small network: eight dense layers of 256 units with Relu, on a batch of 64. */
#ifndef OPYARD_BENCH_DENSE_NETWORK_H
#define OPYARD_BENCH_DENSE_NETWORK_H

#include "../tests/compare/saved_models/runner.h"

/* Builds it in a session, and works out an example's output in plain C. */
runner dense_network(example *out_example);

#endif
