/* SavedModels in a session. The cases are NAME/1 and NAME/16, by the size of the batch, and
 * NAME/startup. Each checks its output against TensorFlow's. */
#include "chosen_model.h"

typedef struct batch {
  int size;
  example sample;
} batch;

static batch batches[] = {{.size = 1}, {.size = 16}};
static const char *path;
static runner model;

static void prepare(const void *data) {
  batch *self = (batch *)data;
  self->sample = chosen_model_example();
  if (self->size > 1) example_repeat(&self->sample, self->size);
  if (!model.session) model = runner_load_saved(path, &self->sample);
}

static void run(const void *data, long calls) {
  chosen_model_run(&model, &((const batch *)data)->sample, calls);
}

static void first_result(void) {
  prepare(&batches[0]);
  run(&batches[0], 1);
}

int main(int argc, char **argv) {
  path = chosen_model_init(argc, argv);
  bench_startup_prefix = chosen_model_case("");
  bench_case cases[] = {
      {chosen_model_case("1"), run, &batches[0], prepare},
      {chosen_model_case("16"), run, &batches[1], prepare},
  };
  return bench_main(argc, argv, &(bench_program){cases, 2, "TF_SessionRun", first_result});
}
