/* Runs a model on its examples through TensorFlow's C API alone, so on either library.
 * Any failure ends the program. */
#ifndef OPYARD_TESTS_COMPARE_SAVED_MODELS_RUNNER_H
#define OPYARD_TESTS_COMPARE_SAVED_MODELS_RUNNER_H

#include "example.h"

typedef struct runner {
  TF_Status *status;
  TF_Graph *graph;
  TF_Session *session;
  TF_Buffer *meta_graph;                                              /* NULL for a frozen model */
  TF_Output feeds[EXAMPLE_MAX_TENSORS], fetches[EXAMPLE_MAX_TENSORS]; /* in an example's order */
} runner;

/* Loads the SavedModel MODEL, and prepares it for `keys`. */
runner runner_load_saved(const char *model, const example *keys);
/* Finds the keys of an example in its signature, so that examples like it can run. */
void runner_prepare(runner *self, const example *keys);
/* Imports the GraphDef MODEL.pb, in which those keys are the names of nodes. */
runner runner_load_frozen(const char *model, const example *keys);
void runner_close(runner *self);

/* Runs the example, and returns its example_error(). It then overwrites the results, as their owner
 * may, so a later run shows if the library still used them. */
double runner_run(const runner *self, const example *sample);
/* Runs it so many times without looking at the results. */
void runner_repeat(const runner *self, const example *sample, long times);

#endif
