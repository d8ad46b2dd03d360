/* A SavedModel and its frozen twin, in turns. The cases are NAME/saved and NAME/frozen. Each
 * checks its output against TensorFlow's. */
#include "chosen_model.h"

static const char *path;
static example sample;
static runner saved, frozen;

static void load(const void *model) {
  if (sample.inputs.count == 0) sample = chosen_model_example();
  if (model == &saved) saved = runner_load_saved(path, &sample);
  if (model == &frozen) frozen = runner_load_frozen(path, &sample);
}

static void run(const void *model, long calls) { chosen_model_run(model, &sample, calls); }

int main(int argc, char **argv) {
  path = chosen_model_init(argc, argv);
  bench_case cases[] = {
      {chosen_model_case("saved"), run, &saved, load},
      {chosen_model_case("frozen"), run, &frozen, load},
  };
  return bench_main_in_turns(argc, argv, &(bench_program){cases, 2, "TF_SessionRun", NULL});
}
