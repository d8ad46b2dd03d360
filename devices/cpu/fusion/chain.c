#include "devices/cpu/fusion/chain.h"

#include "devices/cpu/threads.h"

enum { TILE = LOOP_TILE_BYTES / sizeof(float) };

/* Which inputs suit tiles */

/* NULL for the fed one. */
static const TF_Tensor *input_of(const chain *self, TF_Tensor *const *inputs, int index) {
  return index == self->fed ? NULL : inputs[self->inputs[index]];
}

/* Gives the one period that all the periodic inputs have, or 0. */
static int64_t find_forms(chain_job *job, TF_Tensor *const *inputs, shape result) {
  int64_t period = 1;
  for (int i = 0; i < job->chain->input_count; i++) {
    const TF_Tensor *input = input_of(job->chain, inputs, i);
    job->forms[i] = CHAIN_WHOLE;
    job->inputs[i] = input ? tensor_data(input) : NULL;
    if (!input || shape_equal(tensor_shape(input), result)) continue;
    if (!shape_is_end_of(tensor_shape(input), result)) return 0;
    job->forms[i] = input->count == 1 ? CHAIN_SCALAR : CHAIN_PERIODIC;
    if (input->count == 1) continue;
    if (period != 1 && period != input->count) return 0;
    period = input->count;
  }
  return period;
}

static bool is_whole(const chain_job *job, int which) {
  return which >= CHAIN_MAX_INPUTS || job->forms[which] == CHAIN_WHOLE;
}

/* A link with a smaller result would be computed many times over. BiasAdd does not broadcast, and
 * nor do gradients. */
static bool links_fit(const chain_job *job, TF_Tensor *const *inputs, shape result) {
  for (const chain_link *link = job->chain->links;
       link < job->chain->links + job->chain->link_count; link++) {
    if (!is_whole(job, link->operands[0]) && !is_whole(job, link->operands[1])) return false;
    if (!link->broadcasts &&
        !(is_whole(job, link->operands[0]) && is_whole(job, link->operands[1])))
      return false;
    if (!link->is_bias_add) continue;
    const TF_Tensor *bias =
        is_whole(job, link->operands[1]) ? NULL : input_of(job->chain, inputs, link->operands[1]);
    if (!bias || result.rank < 2 || bias->rank != 1 || bias->count != result.dims[result.rank - 1])
      return false;
  }
  return true;
}

/* Tiles */

bool chain_begin(chain_job *job, const chain *self, int threads, TF_Tensor *const *inputs,
                 shape result) {
  job->chain = self;
  int64_t count, period = find_forms(job, inputs, result);
  if (period == 0 || !links_fit(job, inputs, result) ||
      shape_count(result, &count, NULL) != TF_OK || count == 0)
    return false;
  job->span = count <= TILE ? count : period > TILE ? period : TILE / period * period;
  job->tile = loop_min(job->span, TILE);

  int buffers = self->buffer_count * threads;
  for (int i = 0; i < self->input_count; i++) buffers += job->forms[i] != CHAIN_WHOLE;
  if (!(job->scratch = storage_new((size_t)(buffers * job->tile) * sizeof(float)))) return false;
  job->buffers = job->scratch->data;
  for (int i = 0; i < self->input_count; i++) {
    int64_t length = job->forms[i] == CHAIN_SCALAR ? 1 : period;
    if (job->forms[i] == CHAIN_WHOLE || length >= job->tile) continue;
    loop_repeat(job->buffers, job->tile * (int64_t)sizeof(float), job->inputs[i],
                length * (int64_t)sizeof(float));
    job->inputs[i] = job->buffers;
    job->buffers += job->tile;
  }
  return true;
}

static void run_tile(const chain_job *job, float *buffers, int64_t at, int64_t phase,
                     int64_t length) {
  const chain *self = job->chain;
  const float *operands[CHAIN_MAX_INPUTS + CHAIN_MAX_LINKS];
  for (int i = 0; i < self->input_count; i++)
    operands[i] = job->inputs[i] + (job->forms[i] == CHAIN_WHOLE      ? at
                                    : job->forms[i] == CHAIN_PERIODIC ? phase
                                                                      : 0);
  for (int i = 0; i < self->link_count; i++) {
    const chain_link *link = &self->links[i];
    float *output =
        i + 1 < self->link_count ? buffers + link->buffer * job->tile : job->output + at;
    loop_run run = {.inputs = {operands[link->operands[0]], operands[link->operands[1]]},
                    .output = output,
                    .count = length,
                    .parameter = link->kernel ? link->kernel->parameter : 0};
    if (link->kernel)
      link->kernel->loop(&run);
    else
      gate_apply(&link->gate, &run);
    operands[CHAIN_MAX_INPUTS + i] = output;
  }
}

void chain_apply(void *argument, int64_t begin, int64_t end, int thread) {
  const chain_job *job = argument;
  float *buffers = job->buffers + (int64_t)thread * job->chain->buffer_count * job->tile;
  for (int64_t at = begin, phase = at ? at % job->span : 0, length; at < end; at += length) {
    length = loop_min(loop_min(job->tile, job->span - phase), end - at);
    run_tile(job, buffers, at, phase, length);
    phase = phase + length == job->span ? 0 : phase + length;
  }
}

void chain_end(chain_job *job) { storage_release(job->scratch); }

/* Kernels */

typedef struct chain_pieces {
  chain_job *job;
  int64_t count, size;
} chain_pieces;

static void apply_piece(void *argument, int64_t piece, int thread) {
  const chain_pieces *self = argument;
  chain_apply(self->job, piece * self->size, loop_min((piece + 1) * self->size, self->count),
              thread);
}

static NOINLINE void apply_on_threads(chain_job *job, int threads, int64_t count) {
  int64_t pieces = threads_pieces(threads, threads_total_work(count, job->chain->work));
  chain_pieces cut = {job, count, loop_parts(loop_parts(count, TILE), pieces) * TILE};
  threads_run(threads, loop_parts(count, cut.size), apply_piece, &cut);
}

void chain_compute(void *state, TF_OpKernelContext *context) {
  const chain *self = &((const chain_kernel *)state)->chain;
  const TF_Tensor *largest = context->inputs[0];
  for (int i = 1; i < self->input_count; i++)
    if (context->inputs[i]->count > largest->count) largest = context->inputs[i];
  chain_job job;
  int threads = threads_wanted(context, largest->count, self->work);
  if (!chain_begin(&job, self, threads, context->inputs, tensor_shape(largest))) {
    fused_run_apart(state, context);
    return;
  }
  TF_Tensor *output =
      kernel_forward_or_allocate_output(context, 0, tensor_shape(largest), self->input_count);
  if (output) {
    job.output = tensor_data(output);
    if (threads > 1)
      apply_on_threads(&job, threads, output->count);
    else
      chain_apply(&job, 0, output->count, 0);
  }
  chain_end(&job);
}
