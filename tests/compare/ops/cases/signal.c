#include <string.h>

#include "../judge.h"

/* Lengths that reach each way of planning: small and large factors, and large primes. */
static int64_t draw_fft_length(const draft *d, int rank) {
  if (d->size == LEAST) return pick(1, 2);
  if (d->size != MEDIUM && d->size != LARGE) return pick(1, rank == 1 ? 20 : 6);
  if (rank == 3) return pick(1, d->size == MEDIUM ? 12 : 30);
  if (rank == 2) return d->size == MEDIUM ? pick(1, 40) : ONE_OF(int, 3, 64, 128, 131, 150, 262);
  if (d->size == MEDIUM) return chance(70) ? pick(1, 600) : ONE_OF(int, 256, 400, 512, 254, 1024);
  return chance(50) ? pick(1000, 9000) : ONE_OF(int, 2048, 4096, 16000, 10007, 131 * 137, 65536);
}

static void draft_fft(draft *d) {
  const char *op = d->call.op, *digit = strpbrk(op, "23");
  int rank = digit ? *digit - '0' : 1;
  bool is_real = strchr(op, 'R'), is_inverse = op[0] == 'I';
  shape size = {.rank = d->size == HIGH_RANK ? pick(2, 5) : pick(0, 1)}, lengths = {.rank = rank};
  for (int i = 0; i < size.rank; i++) size.dims[i] = pick(1, size.rank > 1 ? 2 : 4);
  if (size.rank == 1 && rank == 1 && chance(60)) size.dims[0] = pick(5, 19);
  for (int i = 0; i < rank; i++) {
    int64_t dim = lengths.dims[i] = draw_fft_length(d, rank);
    if (dim > 10000 && size.rank == 1) size.dims[0] = pick(1, 2);
    if (is_real && is_inverse && i == rank - 1) dim = dim / 2 + 1;
    size = shape_insert(size, size.rank, is_real && chance(25) ? dim + pick(1, 3) : dim);
  }
  if (d->size == EMPTY) {
    int axis = pick(0, size.rank - 1), transformed = axis - (size.rank - rank);
    if (transformed < 0 || !is_real || chance(70)) size.dims[axis] = 0;
    if (transformed >= 0 && chance(70)) lengths.dims[transformed] = 0;
  }
  add_data(d, size, FINITE);
  if (!is_real) return;
  add_vector(d, TF_INT32, lengths, EXTENT);
  bool is_double = (d->dtype == TF_DOUBLE || d->dtype == TF_COMPLEX128) != chance(4);
  if (is_inverse) set_type(d, "Treal", is_double ? TF_DOUBLE : TF_FLOAT);
  if (!is_inverse) set_type(d, "Tcomplex", is_double ? TF_COMPLEX128 : TF_COMPLEX64);
}

static bool is_all_zeros(const array *values) {
  array zeros = array_new(values->dtype, values->shape);
  return arrays_equal(values, &zeros);
}

static bool pads_empty_input(const trial *t) {
  return shape_count(t->call->inputs[0].shape) == 0 && has_inferred_shape(t) &&
         is_all_zeros(&t->ours.outputs[0]);
}

static bool gives_nothing(const trial *t) {
  return t->theirs.crashed && has_inferred_shape(t) && shape_count(t->ours.outputs[0].shape) == 0;
}

#define FFT(op, type, weight)                                                                \
  {                                                                                          \
    op, draft_fft, FUNCTION, weight,                                                         \
        .type_attr = (type), .tolerance = {.ulps_of_largest = 8}, .skips = NON_FINITE_SWEEP, \
        DIFFERENCES({"TensorFlow leaves the transform of an empty input unset",              \
                     .accepts = pads_empty_input},                                           \
                    {"TensorFlow aborts on an fft_length of 0", .accepts = gives_nothing})   \
  }

static const subject rows[] = {
    FFT("FFT", "Tcomplex", 2),   FFT("FFT2D", "Tcomplex", 1),   FFT("FFT3D", "Tcomplex", 1),
    FFT("IFFT", "Tcomplex", 2),  FFT("IFFT2D", "Tcomplex", 1),  FFT("IFFT3D", "Tcomplex", 1),
    FFT("RFFT", "Treal", 2),     FFT("RFFT2D", "Treal", 1),     FFT("RFFT3D", "Treal", 1),
    FFT("IRFFT", "Tcomplex", 2), FFT("IRFFT2D", "Tcomplex", 1), FFT("IRFFT3D", "Tcomplex", 1),
};
SUBJECT_TABLE(rows);
