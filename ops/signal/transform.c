/* A real line of even length is read as a complex one of half that length, and one more loop then
 * separates the spectra of its even and odd elements. A real line of odd length is made complex. */
#include "ops/signal/transform.h"

#include <complex.h>

#include "core/lock.h"
#include "ops/signal/plan.h"

typedef struct cached_plan {
  refcount refs;
  fft_plan *plan;
  void *weights; /* for mix_mirrored, if the lines are real ones of twice the plan's length */
} cached_plan;

static void cached_plan_release(cached_plan *self) {
  if (!self || !refcount_release(&self->refs)) return;
  fft_plan_delete(self->plan);
  mem_free(self->weights);
  mem_free(self);
}

/* (1 - i w) / 2 for each root w. */
static void *weights_new(fft_spec spec) {
  void *weights = fft_roots_new(spec.number_size, 2 * spec.length, spec.length);
  for (int64_t k = 0; weights && k < spec.length; k++) {
    double complex root = fft_get(weights, k, spec.number_size);
    fft_set(weights, k, spec.number_size, (1 + cimag(root)) / 2, -creal(root) / 2);
  }
  return weights;
}

static cached_plan *cached_plan_new(fft_spec spec, bool is_halved) {
  cached_plan *self = mem_alloc(sizeof *self);
  if (!self) return NULL;
  *self = (cached_plan){1, fft_plan_new(spec), is_halved ? weights_new(spec) : NULL};
  if (self->plan && (self->weights || !is_halved)) return self;
  cached_plan_release(self);
  return NULL;
}

static bool cached_plan_is_for(const cached_plan *self, fft_spec spec, bool is_halved) {
  const fft_spec *own = &self->plan->spec;
  return own->length == spec.length && own->loops == spec.loops &&
         own->has_few_lines == spec.has_few_lines && (self->weights != NULL) == is_halved;
}

void fft_cache_init(fft_cache *self) { *self = (fft_cache){.lock = PTHREAD_MUTEX_INITIALIZER}; }

void fft_cache_destroy(fft_cache *self) {
  for (int i = 0; i < FFT_CACHE_SIZE; i++) cached_plan_release(self->plans[i]);
  pthread_mutex_destroy(&self->lock);
}

/* Puts `plan` first in place of the one at `index`, and gives the caller a reference. */
static void fft_cache_use(fft_cache *self, int index, cached_plan *plan) {
  for (; index > 0; index--) self->plans[index] = self->plans[index - 1];
  self->plans[0] = plan;
  refcount_retain(&plan->refs);
}

/* A reference for the caller to release, or NULL if memory ran out. */
static cached_plan *fft_cache_get(fft_cache *self, fft_spec spec, bool is_halved) {
  cached_plan *found = NULL;
  mutex_lock(&self->lock);
  for (int i = 0; !found && i < FFT_CACHE_SIZE && self->plans[i]; i++) {
    if (cached_plan_is_for(self->plans[i], spec, is_halved))
      fft_cache_use(self, i, found = self->plans[i]);
  }
  mutex_unlock(&self->lock);
  if (found || !(found = cached_plan_new(spec, is_halved))) return found;
  mutex_lock(&self->lock);
  cached_plan *oldest = self->plans[FFT_CACHE_SIZE - 1];
  fft_cache_use(self, FFT_CACHE_SIZE - 1, found);
  mutex_unlock(&self->lock);
  cached_plan_release(oldest);
  return found;
}

/* Lines come in sheets: all rows are one sheet, and the columns of each matrix are one. A piece is
 * a few lines of one sheet. */
typedef struct fft_job {
  const fft_axis *axis;
  const fft_plan *plan;
  const void *weights;
  fft_lines to, from;
  int64_t sheet_step, sheet_lines, piece_lines, sheet_pieces;
  char *scratch;
  size_t rows_size, scratch_size; /* each thread has room for a real transform's rows, and more */
} fft_job;

/* Each of these four moves one line between the array and `row`, which the plan transforms. */

static void finish_halved(const fft_job *job, char *spectrum, const char *row) {
  const fft_spec *spec = &job->plan->spec;
  double complex first = fft_get(row, 0, spec->number_size);
  spec->loops->mix_mirrored(spectrum, row, job->weights, spec->length, false);
  fft_set(spectrum, 0, spec->number_size, creal(first) + cimag(first), 0);
  fft_set(spectrum, spec->length, spec->number_size, creal(first) - cimag(first), 0);
}

static void prepare_halved_inverse(const fft_job *job, char *row, const char *spectrum) {
  const fft_spec *spec = &job->plan->spec;
  double first = creal(fft_get(spectrum, 0, spec->number_size)) / 2;
  double last = creal(fft_get(spectrum, spec->length, spec->number_size)) / 2;
  spec->loops->mix_mirrored(row, spectrum, job->weights, spec->length, true);
  fft_set(row, 0, spec->number_size, first + last, first - last);
}

/* The missing half of a spectrum would add as much to the real parts as the half that is there. So
 * it is left out, the result is doubled, and the constant term is halved to make up for that. */
static void prepare_odd(const fft_job *job, char *row, const char *from) {
  int64_t length = job->axis->length, size = job->plan->spec.number_size;
  memset(row, 0, (size_t)(length * size));
  if (job->axis->is_inverse) {
    memcpy(row, from, (size_t)((length / 2 + 1) * size));
    fft_set(row, 0, size, creal(fft_get(from, 0, size)) / 2, 0);
  } else {
    fft_copy(row, size, from, size / 2, length, size / 2);
  }
}

static void finish_odd(const fft_job *job, char *to, const char *row) {
  int64_t length = job->axis->length, size = job->plan->spec.number_size;
  if (job->axis->is_inverse) {
    fft_copy(to, size / 2, row, size, length, size / 2);
  } else {
    memcpy(to, row, (size_t)((length / 2 + 1) * size));
    fft_set(to, 0, size, creal(fft_get(row, 0, size)), 0);
  }
}

static void run_piece(void *shared, int64_t piece, int thread) {
  const fft_job *job = shared;
  const fft_spec *spec = &job->plan->spec;
  int64_t sheet = piece / job->sheet_pieces, first = piece % job->sheet_pieces * job->piece_lines;
  int64_t count = job->sheet_lines - first;
  if (count > job->piece_lines) count = job->piece_lines;
  fft_lines to = job->to, from = job->from;
  to.data += sheet * job->sheet_step + first * to.line_step;
  from.data += sheet * job->sheet_step + first * from.line_step;
  char *scratch = job->scratch + (size_t)thread * job->scratch_size;
  fft_lines rows = {scratch, spec->length * spec->number_size, spec->number_size};

  bool is_inverse = job->axis->is_inverse, is_odd = job->axis->is_real && !job->weights;
  bool prepares = is_odd || (job->weights && is_inverse);
  bool finishes = is_odd || (job->weights && !is_inverse);
  fft_direction direction = {is_inverse, is_inverse ? (1 + is_odd) / (double)spec->length : 1};
  for (int64_t i = 0; prepares && i < count; i++) {
    char *row = rows.data + i * rows.line_step;
    (is_odd ? prepare_odd : prepare_halved_inverse)(job, row, from.data + i * from.line_step);
  }
  fft_plan_run(job->plan, finishes ? rows : to, prepares ? rows : from, count, direction,
               scratch + job->rows_size);
  for (int64_t i = 0; finishes && i < count; i++) {
    char *row = rows.data + i * rows.line_step;
    (is_odd ? finish_odd : finish_halved)(job, to.data + i * to.line_step, row);
  }
}

static void describe_lines(fft_job *job, int64_t size) {
  const fft_axis *axis = job->axis;
  if (axis->inner > 1) {
    job->to = job->from = (fft_lines){axis->to, size, axis->inner * size};
    job->from.data = (char *)axis->from;
    job->sheet_step = axis->length * axis->inner * size;
    job->sheet_lines = axis->inner;
    return;
  }
  int64_t to_row = axis->length * size, from_row = axis->from_length * size;
  if (axis->is_real && axis->is_inverse) {
    to_row /= 2;
  } else if (axis->is_real) {
    to_row = (axis->length / 2 + 1) * size;
    from_row /= 2;
  }
  job->to = (fft_lines){axis->to, to_row, size};
  job->from = (fft_lines){(char *)axis->from, from_row, size};
  job->sheet_lines = axis->outer;
}

static bool run_job(TF_OpKernelContext *context, fft_job *job) {
  enum { LEAST_PIECE = 2048, WORK_PER_BYTE = 12 };
  const host_engines *host = kernel_host_engines(context);
  const fft_plan *plan = job->plan;
  int64_t length = plan->spec.length, line_size = length * plan->spec.number_size;
  job->piece_lines = plan->group * (1 + (LEAST_PIECE - 1) / (length * plan->group));
  if (job->piece_lines > job->sheet_lines) job->piece_lines = job->sheet_lines;
  job->sheet_pieces = (job->sheet_lines - 1) / job->piece_lines + 1;
  int64_t pieces = job->sheet_pieces * (job->axis->inner > 1 ? job->axis->outer : 1);
  int threads = host->threads_wanted(context, pieces, job->piece_lines * line_size * WORK_PER_BYTE);
  job->rows_size = job->axis->is_real ? fft_aligned(job->piece_lines * line_size) : 0;
  job->scratch_size = job->rows_size + plan->scratch_size;
  storage *scratch = storage_new((size_t)threads * job->scratch_size);
  if (!scratch) return false;
  job->scratch = scratch->data;
  host->threads_run(threads, pieces, run_piece, job);
  storage_release(scratch);
  return true;
}

bool fft_transform(TF_OpKernelContext *context, fft_cache *cache, const fft_axis *axis) {
  bool is_halved = axis->is_real && axis->length % 2 == 0;
  fft_spec spec = {kernel_host_engines(context)->signal->fft_loops(axis->is_double),
                   is_halved ? axis->length / 2 : axis->length, axis->is_double ? 16 : 8, false};
  fft_job job = {.axis = axis};
  describe_lines(&job, spec.number_size);
  spec.has_few_lines = job.sheet_lines * spec.number_size <= FFT_VECTOR_BYTES / 2;
  cached_plan *cached = fft_cache_get(cache, spec, is_halved);
  if (cached) {
    job.plan = cached->plan;
    job.weights = cached->weights;
  }
  bool is_done = cached && run_job(context, &job);
  cached_plan_release(cached);
  if (!is_done) status_no_memory(&context->status);
  return is_done;
}
