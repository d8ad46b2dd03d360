/* The sum of many inputs, a tile at a time. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/elementwise.h"
#include "devices/cpu/threads.h"

typedef struct add_n_job {
  const elementwise_kernel *kernel;
  const TF_OpKernelContext *context;
  int64_t tile_length;
} add_n_job;

/* A narrow type adds up in its wide one. Only a tile's last step writes the output, whose bytes may
 * be those of any input. */
static void add_n_tiles(void *argument, int64_t begin, int64_t end) {
  const add_n_job *job = argument;
  const elementwise_kernel *kernel = job->kernel;
  TF_Tensor *const *inputs = job->context->inputs, *output = job->context->outputs[0];
  int last = job->context->plan->input_count - 1;
  _Alignas(MEM_ALIGNMENT) char partial[LOOP_TILE_BYTES], widened[LOOP_TILE_BYTES];
  for (int64_t tile = begin; tile < end; tile++) {
    int64_t first = tile * job->tile_length, at = first * kernel->output_size;
    int64_t count = loop_min(job->tile_length, output->count - first);
    char *result = (char *)tensor_data(output) + at;
    const char *sum = NULL;
    for (int i = 0; i <= last; i++) {
      const char *term = (char *)tensor_data(inputs[i]) + at;
      if (kernel->widen) {
        char *to = i == 0 ? partial : widened;
        loop_apply(kernel->widen, term, to, count);
        term = to;
      }
      char *total = i == last && !kernel->narrow ? result : partial;
      if (i > 0) kernel->loop(&(loop_run){.inputs = {sum, term}, .output = total, .count = count});
      sum = i > 0 ? total : term;
    }
    if (kernel->narrow) loop_apply(kernel->narrow, partial, result, count);
  }
}

void cpu_add_inputs(TF_OpKernelContext *context, const map_state *state) {
  const elementwise_kernel *kernel = (const elementwise_kernel *)state;
  add_n_job job = {kernel, context, elementwise_tile_capacity(kernel)};
  threads_for(context, loop_parts(context->outputs[0]->count, job.tile_length),
              job.tile_length * kernel->work * (context->plan->input_count - 1), add_n_tiles, &job);
}
