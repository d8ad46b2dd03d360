#include "chosen_model.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MODEL_VARIABLE "BENCH_MODEL" /* how the start-up case's new process learns the name */

static char name[256], path[PATH_MAX];
static bool has_state;

const char *chosen_model_init(int argc, char **argv) {
  const char *inherited = getenv(MODEL_VARIABLE), *folder = getenv("OPYARD_BENCH_MODELS");
  const char *chosen = argc > 2 && strchr(argv[2], '/') ? argv[2] : inherited ? inherited : "MODEL";
  snprintf(name, sizeof name, "%.*s", (int)strcspn(chosen, "/"), chosen);
  snprintf(path, sizeof path, "%s/%s", folder ? folder : ".", name);
  setenv(MODEL_VARIABLE, name, 1);
  has_state = example_has_state(path);
  return path;
}

const char *chosen_model_case(const char *suffix) {
  char *joined;
  bench_require(asprintf(&joined, "%s/%s", name, suffix) >= 0, "out of memory");
  return joined;
}

example chosen_model_example(void) {
  example sample;
  bench_require(example_read(path, 0, &sample), "OPYARD_BENCH_MODELS lacks the model");
  return sample;
}

void chosen_model_run(const runner *model, const example *sample, long calls) {
  /* Checking a large output takes longer than making it, so only batches 1, 2, 4, 8 and so on are
   * checked, and the median one is not. A model with state gives its example's output only once. */
  static _Thread_local unsigned batches;
  batches++;
  bool checks = has_state ? batches == 1 : (batches & (batches - 1)) == 0;
  if (checks)
    bench_require(runner_run(model, sample) <= EXAMPLE_TOLERANCE,
                  "the output differs from TensorFlow's");
  runner_repeat(model, sample, calls - checks);
}
