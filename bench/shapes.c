/* A SavedModel whose batch size and, if that is open, sequence length keep changing. The one case,
 * NAME/shapes, prints these after its name:
 *
 *   /median, /worst   a new shape's first run over the faster of the next two
 *   /early, /late     the resident bytes once the largest shape has run, and after all the others
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chosen_model.h"

enum { MOST_BATCH = 8, LENGTHS = 3, LATER_RUNS = 40 };

static example sample;
static runner model;
static int64_t longest; /* 0 if the length is fixed */

static void find_length(void) {
  int64_t dims[2];
  if (TF_NumDims(sample.inputs.values[0]) != 2) return;
  TF_GraphGetTensorShape(model.graph, model.feeds[0], dims, 2, model.status);
  if (dims[1] < 0) longest = TF_Dim(sample.inputs.values[0], 1);
}

/* Copies of the example's one row, or of its start. */
static TF_Tensor *resize(const TF_Tensor *row, int64_t batch, int64_t length) {
  int64_t dims[8];
  size_t bytes = TF_TensorByteSize(row);
  for (int i = 0; i < TF_NumDims(row); i++) dims[i] = TF_Dim(row, i);
  dims[0] = batch;
  if (longest) bytes = bytes / (size_t)longest * (size_t)(dims[1] = length);
  TF_Tensor *rows =
      TF_AllocateTensor(TF_TensorType(row), dims, TF_NumDims(row), (size_t)batch * bytes);
  for (size_t i = 0; i < (size_t)batch; i++)
    memcpy((char *)TF_TensorData(rows) + i * bytes, TF_TensorData(row), bytes);
  return rows;
}

static double time_run(int64_t batch, int64_t length) {
  example resized = sample;
  for (int i = 0; i < sample.inputs.count; i++)
    resized.inputs.values[i] = resize(sample.inputs.values[i], batch, length);
  double start = bench_now_ns();
  runner_repeat(&model, &resized, 1);
  double time = bench_now_ns() - start;
  for (int i = 0; i < sample.inputs.count; i++) TF_DeleteTensor(resized.inputs.values[i]);
  return time;
}

static double resident_bytes(void) {
  char line[128];
  FILE *statm = fopen("/proc/self/statm", "r");
  bench_require(statm && fgets(line, sizeof line, statm), "cannot read /proc/self/statm");
  fclose(statm);
  return strtod(strchr(line, ' '), NULL) * (double)sysconf(_SC_PAGESIZE);
}

int main(int argc, char **argv) {
  const char *path = chosen_model_init(argc, argv);
  bench_print_library("TF_SessionRun");
  sample = chosen_model_example();
  model = runner_load_saved(path, &sample);
  chosen_model_run(&model, &sample, 1);
  find_length();

  /* The batches go up and down, and the longer sequences come later. */
  static const int64_t batches[] = {3, 2, 6, 4, MOST_BATCH, 5, 7};
  enum { BATCHES = sizeof batches / sizeof *batches };
  double ratios[BATCHES * LENGTHS];
  int count = longest ? BATCHES * LENGTHS : BATCHES;
  for (int i = 0; i < count; i++) {
    int64_t batch = batches[i % BATCHES], length = 1 + (longest - 1) * (i + 1) / count;
    double first = time_run(batch, length);
    ratios[i] = first / fmin(time_run(batch, length), time_run(batch, length));
  }
  bench_sort(ratios, (size_t)count);
  bench_print_figure(chosen_model_case("shapes/median"), ratios[count / 2]);
  bench_print_figure(chosen_model_case("shapes/worst"), ratios[count - 1]);

  time_run(MOST_BATCH, longest);
  bench_print_figure(chosen_model_case("shapes/early"), resident_bytes());
  unsigned seed = 1;
  for (int i = 0; i < LATER_RUNS; i++) {
    int64_t batch = 1 + rand_r(&seed) % MOST_BATCH;
    time_run(batch, longest ? 1 + rand_r(&seed) % longest : 0);
  }
  bench_print_figure(chosen_model_case("shapes/late"), resident_bytes());
  chosen_model_run(&model, &sample, 1);
  return 0;
}
