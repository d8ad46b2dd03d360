/* Building networks of floats with seeded weights, as exporters write their layers. */
#ifndef OPYARD_TESTS_SUPPORT_NETWORK_H
#define OPYARD_TESTS_SUPPORT_NETWORK_H

#include "tests/support/running.h"

typedef struct network {
  uint64_t seed;
  TF_Graph *graph;
  int node_count;
  TF_Output last; /* images with the channels last; at first the placeholder "x" */
} network;

/* The placeholder has any number of images of any size. */
network network_new(uint64_t seed, int64_t channels);
/* Names the last images "y". The graph is the caller's. */
TF_Graph *network_end(network *self);

static inline int64_t network_pick(network *self, int64_t bound) {
  return (int64_t)test_random(&self->seed, (uint64_t)bound);
}

/* Each of these adds nodes to the `network *net` that is in scope. `attrs` has the form
 * "keep_dims b: true; axis i: 1". */
#define APPLY_WITH(op, attrs, ...)                          \
  network_apply(net, op, attrs, (TF_Output[]){__VA_ARGS__}, \
                (int)COUNT_OF(((TF_Output[]){__VA_ARGS__})))
#define APPLY(op, ...) APPLY_WITH(op, "", __VA_ARGS__)
#define REAL(value) network_constant(net, test_tensor(TF_FLOAT, SCALAR, &(float){(float)(value)}))
#define WHOLE(value) network_constant(net, test_tensor(TF_INT32, SCALAR, &(int32_t){value}))
#define WHOLES(...)                                                                       \
  network_constant(net, test_tensor(TF_INT32, DIMS(COUNT_OF(((int32_t[]){__VA_ARGS__}))), \
                                    (int32_t[]){__VA_ARGS__}))
#define WEIGHTS(...) network_weights(net, DIMS(__VA_ARGS__))

TF_Output network_apply(network *self, const char *op, const char *attrs, const TF_Output *inputs,
                        int count);
/* Takes over the value. */
TF_Output network_constant(network *self, TF_Tensor *value);
/* They keep a product's results about as large as its inputs. Some are computed from constants. */
TF_Output network_weights(network *net, const int64_t *dims, int rank);

/* From -1 to 1. */
TF_Tensor *network_input(uint64_t seed, const int64_t *dims, int rank);

/* Fetches "y" in a new session with so many threads, and deletes the graph. Unless `first` is NULL,
 * that is fed before, so that the run on `x` meets what another has kept. */
TF_Tensor *network_evaluate(TF_Graph *graph, int threads, TF_Tensor *first, TF_Tensor *x);

/* The tolerance is relative to the largest finite element. NaN equals NaN. Deletes `got`. */
#define assert_near(got, wanted, tolerance) \
  network_check_near(got, wanted, tolerance, __FILE__, __LINE__)
void network_check_near(TF_Tensor *got, const TF_Tensor *wanted, float tolerance, const char *file,
                        int line);

#endif
