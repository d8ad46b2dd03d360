#include "ops/signal/plan.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#include "core/mem.h"

/* The longest line whose vectors stay in the cache, and the shortest that is worth making into a
 * matrix only to fill them. */
enum { MAX_DIRECT_LENGTH = 4096, MIN_MATRIX_LENGTH = 128 };

/* Roots of unity. Each is the product of two from short tables, which saves most of the sines. */

typedef struct roots {
  int shift;
  double (*fine)[2], (*coarse)[2];
} roots;

/* The angle is brought within an eighth of a circle first, so quarters are exact. */
static void compute_root(double *out, int64_t k, int64_t order) {
  int64_t quarters = (8 * k + order) / (2 * order);
  double angle = M_PI_2 * ((double)(4 * k - quarters * order) / (double)order);
  double c = cos(angle), s = sin(angle);
  const double turned[] = {c, -s, -c, s, c};
  out[0] = turned[quarters % 4];
  out[1] = turned[quarters % 4 + 1];
}

static bool roots_init(roots *self, int64_t order) {
  self->shift = order <= MAX_DIRECT_LENGTH ? 0 : (64 - __builtin_clzll(order)) / 2;
  int64_t fine_count = INT64_C(1) << self->shift, coarse_count = ((order - 1) >> self->shift) + 1;
  self->fine = mem_zeroed((size_t)(fine_count + coarse_count), sizeof *self->fine);
  if (!self->fine) return false;
  self->coarse = self->fine + fine_count;
  for (int64_t k = 0; k < fine_count; k++) compute_root(self->fine[k], k, order);
  for (int64_t k = 0; k < coarse_count; k++) compute_root(self->coarse[k], k << self->shift, order);
  return true;
}

static void roots_put(const roots *self, int64_t k, void *numbers, int64_t index, int64_t size) {
  const double *a = self->coarse[k >> self->shift];
  const double *b = self->fine[k & ((INT64_C(1) << self->shift) - 1)];
  fft_set(numbers, index, size, a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]);
}

/* Room for `count` numbers, and roots that the caller ends with mem_free(out_roots->fine). */
static void *table_new(int64_t count, int64_t number_size, roots *out_roots, int64_t order) {
  void *table = mem_aligned((size_t)(count * number_size));
  if (table && roots_init(out_roots, order)) return table;
  mem_free(table);
  return NULL;
}

void *fft_roots_new(int64_t number_size, int64_t order, int64_t count) {
  roots all;
  void *table = table_new(count, number_size, &all, order);
  if (!table) return NULL;
  for (int64_t k = 0; k < count; k++) roots_put(&all, k, table, k, number_size);
  mem_free(all.fine);
  return table;
}

/* Planning. */

static bool has_small_factors(int64_t length) {
  for (int factor = 2; factor <= FFT_MAX_RADIX; factor++) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

/* The largest that is no more than the square root. */
static int64_t middle_divisor(int64_t length) {
  int64_t divisor = (int64_t)sqrt((double)length);
  while (length % divisor != 0) divisor--;
  return divisor;
}

/* The least multiple of 16 from `least` on whose other factors are 2, 3 and 5. */
static int64_t fast_length(int64_t least) {
  int64_t best = INT64_MAX;
  for (int64_t fives = 16; fives < 2 * least; fives *= 5) {
    for (int64_t threes = fives; threes < 2 * least; threes *= 3) {
      int64_t length = threes;
      while (length < least) length *= 2;
      if (length < best) best = length;
    }
  }
  return best;
}

static fft_plan *plan_part(const fft_plan *whole, int64_t length, bool has_few_lines) {
  return fft_plan_new(
      (fft_spec){whole->spec.loops, length, whole->spec.number_size, has_few_lines});
}

static bool plan_direct(fft_plan *self) {
  fft_passes *passes = &self->passes;
  int64_t rest = passes->length = self->spec.length;
  for (; rest % 8 == 0 && rest % 32 != 16; rest /= 8) passes->radices[passes->count++] = 8;
  for (; rest % 4 == 0; rest /= 4) passes->radices[passes->count++] = 4;
  for (int radix = 2; rest > 1; radix++) {
    for (; rest % radix == 0; rest /= radix) passes->radices[passes->count++] = radix;
  }
  self->method = FFT_DIRECT;
  self->group = FFT_GROUP;
  self->scratch_size = (size_t)fft_scratch_size(passes);
  passes->roots = fft_roots_new(self->spec.number_size, passes->length, passes->length);
  return passes->roots != NULL;
}

/* Rows that were a power of two apart would compete for a few lines of the cache. */
static int64_t row_step_of(const fft_plan *self) {
  size_t size = fft_aligned(self->rows->spec.length * self->spec.number_size);
  return (int64_t)(size | FFT_VECTOR_BYTES);
}

static bool plan_matrix(fft_plan *self, int64_t height) {
  int64_t length = self->spec.length, width = length / height, size = self->spec.number_size;
  roots all;
  self->method = FFT_AS_MATRIX;
  self->group = 1;
  if (!(self->factors = table_new(length, size, &all, length))) return false;
  for (int64_t row = 0; row < height; row++) {
    for (int64_t i = 0; i < width; i++)
      roots_put(&all, row * i, self->factors, row * width + i, size);
  }
  mem_free(all.fine);
  self->columns = plan_part(self, height, false);
  self->rows = plan_part(self, width, false);
  if (!self->columns || !self->rows) return false;
  size_t a = self->columns->scratch_size, b = self->rows->scratch_size;
  self->scratch_size = (size_t)(height * row_step_of(self)) + (a > b ? a : b);
  return true;
}

/* As jk = (j^2 + k^2 - (k - j)^2) / 2, a transform is a convolution between two multiplications by
 * the chirp exp(-pi i k^2 / length). */
static bool plan_convolution(fft_plan *self) {
  int64_t length = self->spec.length, padded = fast_length(2 * length - 1);
  int64_t size = self->spec.number_size;
  fft_convolution *with = &self->convolution;
  roots all;
  with->length = length;
  self->method = FFT_AS_CONVOLUTION;
  if (!(with->chirp = table_new(length, size, &all, 2 * length))) return false;
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length))
    roots_put(&all, square, with->chirp, k, size);
  mem_free(all.fine);
  self->rows = plan_part(self, padded, self->spec.has_few_lines);
  with->filter = mem_zeroed((size_t)padded, (size_t)size);
  char *scratch = self->rows && with->filter ? mem_aligned(self->rows->scratch_size) : NULL;
  if (!scratch) return false;
  for (int64_t k = 0; k < length; k++) {
    double complex chirp = fft_get(with->chirp, k, size);
    fft_set(with->filter, k, size, creal(chirp), -cimag(chirp));
    fft_set(with->filter, (padded - k) % padded, size, creal(chirp), -cimag(chirp));
  }
  fft_lines line = {with->filter, 0, size};
  fft_plan_run(self->rows, line, line, 1, (fft_direction){false, 1 / (double)padded}, scratch);
  mem_free(scratch);
  self->group = self->rows->group;
  self->scratch_size = self->rows->scratch_size;
  if (self->rows->method != FFT_DIRECT) self->scratch_size += (size_t)row_step_of(self);
  return true;
}

static bool plan_by_best_method(fft_plan *self) {
  int64_t length = self->spec.length, height = middle_divisor(length);
  bool is_alone = self->spec.has_few_lines;
  if (has_small_factors(length)) {
    bool is_short = is_alone ? length < MIN_MATRIX_LENGTH : length <= MAX_DIRECT_LENGTH;
    return is_short || height < 4 ? plan_direct(self) : plan_matrix(self, height);
  }
  bool is_short = !is_alone && 2 * length <= MAX_DIRECT_LENGTH;
  return is_short || height < FFT_GROUP ? plan_convolution(self) : plan_matrix(self, height);
}

fft_plan *fft_plan_new(fft_spec spec) {
  fft_plan *self = mem_zeroed(1, sizeof *self);
  if (!self) return NULL;
  self->spec = spec;
  if (plan_by_best_method(self)) return self;
  fft_plan_delete(self);
  return NULL;
}

void fft_plan_delete(fft_plan *self) {
  if (!self) return;
  fft_plan_delete(self->columns);
  fft_plan_delete(self->rows);
  mem_free(self->passes.roots);
  mem_free(self->factors);
  mem_free(self->convolution.chirp);
  mem_free(self->convolution.filter);
  mem_free(self);
}

/* Running. */

void fft_copy(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
              int64_t size) {
  if (to_step == size && from_step == size) {
    memcpy(to, from, (size_t)(count * size));
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    if (size == 4) memcpy(to + i * to_step, from + i * from_step, 4);
    if (size == 8) memcpy(to + i * to_step, from + i * from_step, 8);
    if (size == 16) memcpy(to + i * to_step, from + i * from_step, 16);
  }
}

/* Does one line. Its elements are read row by row, and its results written column by column. */
static void run_as_matrix(const fft_plan *self, fft_lines to, fft_lines from,
                          fft_direction direction, char *scratch) {
  int64_t height = self->columns->spec.length, width = self->rows->spec.length;
  int64_t size = self->spec.number_size, row_step = row_step_of(self);
  char *matrix = scratch, *rest = scratch + height * row_step;
  fft_plan_run(self->columns, (fft_lines){matrix, size, row_step},
               (fft_lines){from.data, from.step, width * from.step}, width,
               (fft_direction){direction.is_inverse, 1}, rest);
  for (int64_t first = 0; first < height; first += FFT_GROUP) {
    int64_t count = height - first < FFT_GROUP ? height - first : FFT_GROUP;
    for (int64_t row = first; row < first + count; row++) {
      self->spec.loops->multiply(matrix + row * row_step,
                                 (char *)self->factors + row * width * size, width,
                                 direction.is_inverse);
    }
    fft_plan_run(self->rows, (fft_lines){to.data + first * to.step, to.step, height * to.step},
                 (fft_lines){matrix + first * row_step, row_step, size}, count, direction, rest);
  }
}

/* Does one line, whose padded length is itself a matrix. */
static void run_long_convolution(const fft_plan *self, fft_lines to, fft_lines from,
                                 fft_direction direction, char *scratch) {
  const fft_loops *loops = self->spec.loops;
  const fft_convolution *with = &self->convolution;
  int64_t length = with->length, padded = self->rows->spec.length, size = self->spec.number_size;
  fft_lines line = {scratch, 0, size};
  char *rest = scratch + row_step_of(self);
  fft_copy(line.data, size, from.data, from.step, length, size);
  memset(line.data + length * size, 0, (size_t)((padded - length) * size));
  loops->multiply(line.data, with->chirp, length, direction.is_inverse);
  fft_plan_run(self->rows, line, line, 1, (fft_direction){false, 1}, rest);
  loops->multiply(line.data, with->filter, padded, direction.is_inverse);
  fft_plan_run(self->rows, line, line, 1, (fft_direction){true, direction.scale}, rest);
  loops->multiply(line.data, with->chirp, length, direction.is_inverse);
  fft_copy(to.data, to.step, line.data, size, length, size);
}

void fft_plan_run(const fft_plan *self, fft_lines to, fft_lines from, int64_t count,
                  fft_direction direction, char *scratch) {
  bool convolves = self->method == FFT_AS_CONVOLUTION;
  const fft_plan *inner = convolves ? self->rows : self;
  if (inner->method == FFT_DIRECT) {
    self->spec.loops->transform(&inner->passes, convolves ? &self->convolution : NULL, to, from,
                                count, direction, scratch);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    fft_lines target = {to.data + i * to.line_step, 0, to.step};
    fft_lines source = {from.data + i * from.line_step, 0, from.step};
    (convolves ? run_long_convolution : run_as_matrix)(self, target, source, direction, scratch);
  }
}
