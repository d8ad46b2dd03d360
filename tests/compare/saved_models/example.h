/* An example is a model's inputs, with the outputs that TensorFlow computed from them.
 * scripts/make-models writes examples, and the comparison and the benchmarks read them here.
 * Any failure ends the program. */
#ifndef OPYARD_TESTS_COMPARE_SAVED_MODELS_EXAMPLE_H
#define OPYARD_TESTS_COMPARE_SAVED_MODELS_EXAMPLE_H

#include <stdbool.h>
#include <tensorflow/c/c_api.h>

enum { EXAMPLE_MAX_TENSORS = 16 };

/* The most that example_error() may return for results that are right. */
#define EXAMPLE_TOLERANCE 1e-4

/* In the order of their keys, which are those of the example's signature. */
typedef struct example_tensors {
  int count;
  char *keys[EXAMPLE_MAX_TENSORS];
  TF_Tensor *values[EXAMPLE_MAX_TENSORS];
} example_tensors;

typedef struct example {
  char signature[64];
  example_tensors inputs, outputs;
} example;

/* Reads the folder MODEL.examples/NUMBER. False if there is none. */
bool example_read(const char *model, int number, example *out_example);
void example_clear(example *self);

/* Whether the examples hold only for a fresh session that runs each once, in order. */
bool example_has_state(const char *model);

/* Makes the batch, which is every tensor's first dimension, this many times as large. It is not
 * for strings. */
void example_repeat(example *self, int times);

/* How far `results`, one for each output, are from TensorFlow's: the largest difference over the
 * largest magnitude in that output. It is infinite for a NaN, and for unequal integers or strings.
 */
double example_error(const example *self, TF_Tensor *const *results);

/* The whole file. Delete it with TF_DeleteBuffer. */
TF_Buffer *example_read_file(const char *path);

__attribute__((noreturn, format(printf, 1, 2))) void example_fail(const char *format, ...);

#endif
