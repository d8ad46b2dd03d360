/* The sum of many inputs, a tile at a time. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/elementwise.h"
#include "devices/cpu/reduce/long_sum.h"
#include "devices/cpu/threads.h"

typedef struct add_n_job {
  const elementwise_kernel *kernel;
  const TF_OpKernelContext *context;
  int64_t tile_length;
} add_n_job;

typedef struct tile_span {
  int64_t offset; /* in bytes of the tensors */
  int64_t count;
} tile_span;

/* Sets `result` to the sum of inputs `begin` to `end - 1`, two or more, in the wide type. Many are
 * added in groups, and those in groups again, so that rounding errors do not pile up. Only the last
 * step writes `result`, whose bytes may be those of any input. */
static void add_range(const add_n_job *job, tile_span tile, int begin, int end, char *result) {
  const elementwise_kernel *kernel = job->kernel;
  _Alignas(MEM_ALIGNMENT) char partial[LOOP_TILE_BYTES], spare[LOOP_TILE_BYTES];
  int group = 1;
  while (group * SUM_BLOCK < end - begin) group *= SUM_BLOCK;
  const char *sum = NULL;
  for (int first = begin, next; first < end; first = next) {
    next = (int)loop_min(first + group, end);
    char *room = sum ? spare : partial;
    const char *term = room,
               *input = (char *)tensor_data(job->context->inputs[first]) + tile.offset;
    if (next - first > 1)
      add_range(job, tile, first, next, room);
    else if (kernel->widen)
      loop_apply(kernel->widen, input, room, tile.count);
    else
      term = input;
    char *total = next == end ? result : partial;
    if (sum) kernel->loop(&(loop_run){.inputs = {sum, term}, .output = total, .count = tile.count});
    sum = sum ? total : term;
  }
}

static void add_n_tiles(void *argument, int64_t begin, int64_t end) {
  const add_n_job *job = argument;
  const elementwise_kernel *kernel = job->kernel;
  TF_Tensor *output = job->context->outputs[0];
  _Alignas(MEM_ALIGNMENT) char wide[LOOP_TILE_BYTES];
  for (int64_t first = begin * job->tile_length; begin++ < end; first += job->tile_length) {
    tile_span tile = {first * kernel->output_size,
                      loop_min(job->tile_length, output->count - first)};
    char *result = (char *)tensor_data(output) + tile.offset;
    add_range(job, tile, 0, job->context->plan->input_count, kernel->narrow ? wide : result);
    if (kernel->narrow) loop_apply(kernel->narrow, wide, result, tile.count);
  }
}

void cpu_add_inputs(TF_OpKernelContext *context, const map_state *state) {
  const elementwise_kernel *kernel = (const elementwise_kernel *)state;
  add_n_job job = {kernel, context, elementwise_tile_capacity(kernel)};
  threads_for(context, loop_parts(context->outputs[0]->count, job.tile_length),
              job.tile_length * kernel->work * (context->plan->input_count - 1), add_n_tiles, &job);
}
