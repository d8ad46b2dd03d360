/* The model that a process times. Its cases are named MODEL/CASE, and MODEL is one of those that
 * scripts/make-models has put in the folder OPYARD_BENCH_MODELS. */
#ifndef OPYARD_BENCH_CHOSEN_MODEL_H
#define OPYARD_BENCH_CHOSEN_MODEL_H

#include "../tests/compare/saved_models/runner.h"
#include "harness.h"

/* Takes the model from the first case on the command line, and returns its path. */
const char *chosen_model_init(int argc, char **argv);

/* "MODEL/" and `suffix`. It lasts as long as the process. */
const char *chosen_model_case(const char *suffix);

/* The batch of one. */
example chosen_model_example(void);

/* Checks an output now and then, and ends the program unless that is TensorFlow's. */
void chosen_model_run(const runner *model, const example *sample, long calls);

#endif
