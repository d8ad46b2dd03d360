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
  /* A model that has state gives its example's output only the first time. */
  static bool has_run;
  bool is_first = has_state && !has_run;
  has_run = true;
  double error = runner_run(model, sample, is_first ? 1 : calls);
  if (is_first && calls > 1) runner_run(model, sample, calls - 1);
  bench_require(error <= EXAMPLE_TOLERANCE || (has_state && !is_first),
                "the output differs from TensorFlow's");
}
