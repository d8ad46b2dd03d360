/* run_as_plan MODEL
 *
 * Makes a plan of a SavedModel's signature for the shapes of each example. Two new threads then
 * call it at once, each with a scratch buffer of its own. Prints the most allocations that the
 * library made for such a pair of calls, or "-" if no example can be a plan. Fails if an output is
 * not TensorFlow's. */
#include <opyard/plan.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../runner.h"

enum { THREADS = 2 };

static atomic_long allocations;

static void *allocate(void *arg, size_t size, size_t alignment) {
  (void)arg;
  allocations++;
  return aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

static void *reallocate(void *arg, void *block, size_t size) {
  (void)arg;
  allocations++;
  return realloc(block, size);
}

static void deallocate(void *arg, void *block) {
  (void)arg;
  free(block);
}

typedef struct caller {
  const opyard_plan *plan;
  const example *sample;
  DLTensor inputs[EXAMPLE_MAX_TENSORS], outputs[EXAMPLE_MAX_TENSORS];
  int64_t dims[EXAMPLE_MAX_TENSORS][8];
  TF_Tensor *results[EXAMPLE_MAX_TENSORS];
  opyard_call_options options;
  TF_Status *status;
} caller;

static TF_ShapeAndType describe(const TF_Tensor *tensor, int64_t *dims) {
  for (int d = 0; d < TF_NumDims(tensor); d++) dims[d] = TF_Dim(tensor, d);
  return (TF_ShapeAndType){TF_NumDims(tensor), dims, TF_TensorType(tensor)};
}

static void prepare(caller *self, const opyard_plan *plan, const example *sample) {
  size_t size = opyard_plan_scratch_size(plan);
  void *scratch = memset(aligned_alloc(OPYARD_SCRATCH_ALIGNMENT, size), 0xff, size);
  *self = (caller){plan, sample,
                   .options = {sizeof self->options, .scratch = scratch, .scratch_size = size},
                   .status = TF_NewStatus()};
  for (int i = 0; i < sample->inputs.count; i++) {
    self->inputs[i] = *opyard_plan_input(plan, i);
    self->inputs[i].data = TF_TensorData(sample->inputs.values[i]);
  }
  for (int i = 0; i < sample->outputs.count; i++) {
    const TF_Tensor *expected = sample->outputs.values[i];
    TF_ShapeAndType item = describe(expected, self->dims[i]);
    self->results[i] =
        TF_AllocateTensor(item.dtype, item.dims, item.num_dims, TF_TensorByteSize(expected));
    self->outputs[i] = *opyard_plan_output(plan, i);
    self->outputs[i].data = TF_TensorData(self->results[i]);
    self->outputs[i].ndim = item.num_dims;
    self->outputs[i].shape = item.dims;
  }
}

static void *call(void *argument) {
  caller *self = argument;
  opyard_plan_call_with(self->plan, self->inputs, self->sample->inputs.count, self->outputs,
                        self->sample->outputs.count, &self->options, self->status);
  return NULL;
}

static void finish(caller *self) {
  if (TF_GetCode(self->status) != TF_OK) example_fail("%s", TF_Message(self->status));
  double error = example_error(self->sample, self->results);
  if (error > EXAMPLE_TOLERANCE) example_fail("%.1e is above %.0e", error, EXAMPLE_TOLERANCE);
  for (int i = 0; i < self->sample->outputs.count; i++) TF_DeleteTensor(self->results[i]);
  free(self->options.scratch);
  TF_DeleteStatus(self->status);
}

/* Returns the number of allocations, or -1 if the example has strings. */
static long run_example(const runner *saved, const example *sample) {
  TF_ShapeAndType items[EXAMPLE_MAX_TENSORS];
  int64_t dims[EXAMPLE_MAX_TENSORS][8];
  for (int i = 0; i < sample->inputs.count; i++)
    items[i] = describe(sample->inputs.values[i], dims[i]);
  opyard_plan *plan = opyard_plan_from_session(
      saved->session, saved->feeds, sample->inputs.count, saved->fetches, sample->outputs.count,
      &(TF_ShapeAndTypeList){sample->inputs.count, items}, 0, saved->status);
  if (!plan && strstr(TF_Message(saved->status), "string, which no DLTensor can hold")) return -1;
  if (!plan) example_fail("%s", TF_Message(saved->status));
  static caller callers[THREADS];
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) prepare(&callers[i], plan, sample);
  long before = allocations;
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, call, &callers[i]) != 0) example_fail("no thread");
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  long made = allocations - before;
  for (int i = 0; i < THREADS; i++) finish(&callers[i]);
  opyard_plan_delete(plan);
  return made;
}

int main(int argc, char **argv) {
  if (argc != 2) example_fail("usage: %s MODEL", argv[0]);
  opyard_allocator counting = {sizeof counting, .allocate = allocate, .reallocate = reallocate,
                               .deallocate = deallocate};
  if (opyard_set_allocator(&counting) != TF_OK) example_fail("the allocator was refused");
  long most = -1;
  example sample;
  if (!example_has_state(argv[1]) && example_read(argv[1], 0, &sample)) {
    runner saved = runner_load_saved(argv[1], &sample);
    example_clear(&sample);
    for (int number = 0; example_read(argv[1], number, &sample); number++) {
      runner_prepare(&saved, &sample);
      long made = run_example(&saved, &sample);
      if (made > most) most = made;
      example_clear(&sample);
    }
    runner_close(&saved);
  }
  return most < 0 ? puts("-") < 0 : printf("%ld\n", most) < 0;
}
