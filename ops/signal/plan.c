#include "ops/signal/plan.h"

#include <complex.h>
#include <math.h>
#include <string.h>

#include "core/mem.h"

/* The longest line whose vectors stay in the cache, and the shortest that is worth making into a
 * matrix only to fill them. */
enum { MAX_DIRECT_LENGTH = 2048, MIN_MATRIX_LENGTH = 128 };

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
  self->shift = order <= 2 * (int64_t)MAX_DIRECT_LENGTH ? 0 : (64 - __builtin_clzll(order)) / 2;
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
  for (; rest % 4 == 0; rest /= 4) passes->radices[passes->count++] = 4;
  for (int radix = 2; rest > 1; radix++) {
    for (; rest % radix == 0; rest /= radix) passes->radices[passes->count++] = radix;
  }
  self->method = FFT_DIRECT;
  self->group = FFT_GROUP;
  self->scratch_size = 2 * (size_t)passes->length * FFT_VECTOR_BYTES;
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
  roots all;
  self->method = FFT_AS_CONVOLUTION;
  if (!(self->factors = table_new(length, size, &all, 2 * length))) return false;
  for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length))
    roots_put(&all, square, self->factors, k, size);
  mem_free(all.fine);
  self->rows = plan_part(self, padded, self->spec.has_few_lines);
  self->filter = mem_zeroed((size_t)padded, (size_t)size);
  char *scratch = self->rows && self->filter ? mem_aligned(self->rows->scratch_size) : NULL;
  if (!scratch) return false;
  for (int64_t k = 0; k < length; k++) {
    double complex chirp = fft_get(self->factors, k, size);
    fft_set(self->filter, k, size, creal(chirp), -cimag(chirp));
    fft_set(self->filter, (padded - k) % padded, size, creal(chirp), -cimag(chirp));
  }
  fft_lines line = {self->filter, 0, size};
  fft_plan_run(self->rows, line, line, 1, (fft_direction){false, 1 / (double)padded}, scratch);
  mem_free(scratch);
  self->group = self->rows->group;
  self->scratch_size = (size_t)(self->group * row_step_of(self)) + self->rows->scratch_size;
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
  mem_free(self->filter);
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

/* Does at most one group of lines. */
static void run_as_convolution(const fft_plan *self, fft_lines to, fft_lines from, int64_t count,
                               fft_direction direction, char *scratch) {
  const fft_loops *loops = self->spec.loops;
  int64_t length = self->spec.length, padded = self->rows->spec.length;
  int64_t size = self->spec.number_size;
  fft_lines rows = {scratch, row_step_of(self), size};
  char *rest = scratch + self->group * rows.line_step;
  for (int64_t i = 0; i < count; i++) {
    char *row = rows.data + i * rows.line_step;
    fft_copy(row, size, from.data + i * from.line_step, from.step, length, size);
    memset(row + length * size, 0, (size_t)((padded - length) * size));
    loops->multiply(row, self->factors, length, direction.is_inverse);
  }
  fft_plan_run(self->rows, rows, rows, count, (fft_direction){false, 1}, rest);
  for (int64_t i = 0; i < count; i++)
    loops->multiply(rows.data + i * rows.line_step, self->filter, padded, direction.is_inverse);
  fft_plan_run(self->rows, rows, rows, count, (fft_direction){true, direction.scale}, rest);
  for (int64_t i = 0; i < count; i++) {
    char *row = rows.data + i * rows.line_step;
    loops->multiply(row, self->factors, length, direction.is_inverse);
    fft_copy(to.data + i * to.line_step, to.step, row, size, length, size);
  }
}

void fft_plan_run(const fft_plan *self, fft_lines to, fft_lines from, int64_t count,
                  fft_direction direction, char *scratch) {
  if (self->method == FFT_DIRECT) {
    self->spec.loops->transform(&self->passes, to, from, count, direction, scratch);
    return;
  }
  for (int64_t done = 0; done < count; done += self->group) {
    fft_lines target = {to.data + done * to.line_step, to.line_step, to.step};
    fft_lines source = {from.data + done * from.line_step, from.line_step, from.step};
    int64_t lines = count - done < self->group ? count - done : self->group;
    if (self->method == FFT_AS_MATRIX)
      run_as_matrix(self, target, source, direction, scratch);
    else
      run_as_convolution(self, target, source, lines, direction, scratch);
  }
}
