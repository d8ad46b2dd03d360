/* Ops that factor matrices, or solve linear systems. */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "../judge.h"

static int draw_matrix_side(const draft *d) {
  if (d->size == LEAST || (d->size == EMPTY && chance(50))) return d->size == LEAST;
  return d->size == LARGE ? pick(30, 70) : d->size == MEDIUM ? pick(5, 20) : pick(1, 4);
}

static shape draw_matrix_batch(const draft *d) {
  shape batch = {.rank = d->size == HIGH_RANK ? pick(3, 5) : pick(0, d->size == SMALL ? 2 : 1)};
  for (int i = 0; i < batch.rank; i++)
    batch.dims[i] = pick(d->size != EMPTY, batch.rank > 2 ? 2 : 3);
  return batch;
}

static array *add_batch(draft *d, shape batch, int rows, int columns) {
  batch = shape_insert(batch, batch.rank, rows);
  return add_data(d, shape_insert(batch, batch.rank, columns), FINITE);
}

/* One matrix of a batch. */
typedef struct matrix {
  const array *values;
  int64_t start, rows, columns;
} matrix;

static matrix matrix_at(const array *values, int64_t index) {
  const int64_t *last = values->shape.dims + values->shape.rank - 1;
  return (matrix){values, index * last[-1] * last[0], last[-1], last[0]};
}

static int64_t count_matrices(const array *values) {
  matrix first = matrix_at(values, 0);
  return shape_count(values->shape) == 0
             ? 0
             : shape_count(values->shape) / (first.rows * first.columns);
}

static double complex get(matrix m, int64_t row, int64_t column) {
  return array_complex(m.values, m.start + row * m.columns + column);
}

static void set(matrix m, int64_t row, int64_t column, double complex value) {
  array_set_complex(m.values, m.start + row * m.columns + column, value);
}

/* Makes the matrices well conditioned, with one large element in each row and column. Those are on
 * the diagonal, or else in places that call for pivoting. */
static void strengthen(const array *values, bool on_diagonal) {
  for (int64_t k = count_matrices(values); k-- > 0;) {
    matrix m = matrix_at(values, k);
    int64_t least = m.rows < m.columns ? m.rows : m.columns,
            shift = on_diagonal ? 0 : pick(0, least);
    for (int64_t i = 0; i < least; i++) {
      double size = uniform(5, 8) * sqrt((double)(m.rows + m.columns));
      set(m, i, (i + shift) % least, on_diagonal || chance(50) ? size : -size);
    }
  }
}

/* At times clears a column of the last matrix. */
static void maybe_make_singular(const array *values) {
  if (count_matrices(values) == 0 || chance(90)) return;
  matrix m = matrix_at(values, count_matrices(values) - 1);
  for (int64_t i = 0, column = pick(0, m.columns - 1); i < m.rows; i++) set(m, i, column, 0);
}

static array *add_square(draft *d, shape batch, int side, bool on_diagonal) {
  array *a = add_batch(d, batch, side, side);
  strengthen(a, on_diagonal);
  maybe_make_singular(a);
  return a;
}

static void draft_square(draft *d) {
  shape batch = draw_matrix_batch(d);
  add_square(d, batch, draw_matrix_side(d), strcmp(d->call.op, "Cholesky") == 0);
}

static void draft_inverse(draft *d) {
  draft_square(d);
  draw_flag(d, "adjoint", false);
}

static void draft_solve(draft *d) {
  shape batch = draw_matrix_batch(d);
  int side = draw_matrix_side(d);
  add_square(d, batch, side, false);
  add_batch(d, batch, side, draw_matrix_side(d));
  draw_flag(d, "adjoint", false);
}

static void draft_triangular_solve(draft *d) {
  shape batch = draw_matrix_batch(d);
  int side = draw_matrix_side(d), columns = draw_matrix_side(d);
  strengthen(add_batch(d, chance(50) ? batch : draw_narrower(batch), side, side), true);
  add_batch(d, chance(50) ? batch : draw_narrower(batch), side, columns);
  draw_flag(d, "lower", true);
  draw_flag(d, "adjoint", false);
}

static array *add_rectangles(draft *d) {
  shape batch = draw_matrix_batch(d);
  int rows = draw_matrix_side(d);
  return add_batch(d, batch, rows, chance(25) ? rows : draw_matrix_side(d));
}

static void draft_least_squares(draft *d) {
  const array *a = add_rectangles(d);
  strengthen(a, false);
  matrix first = matrix_at(a, 0);
  if (first.rows >= first.columns) maybe_make_singular(a);
  shape batch = a->shape;
  batch.rank -= 2;
  add_batch(d, batch, (int)first.rows, draw_matrix_side(d));
  array *regularizer =
      add_input(d, array_new(TF_DOUBLE, (shape){0}), shape_count(batch) > 0 ? DATA : KEPT);
  if (chance(50))
    array_set_real(regularizer, 0, shape_count(batch) > 0 && chance(10) ? -1 : uniform(1, 9));
  draw_flag(d, "fast", true);
}

static void draft_qr(draft *d) {
  strengthen(add_rectangles(d), true);
  draw_flag(d, "full_matrices", false);
}

static void draft_svd(draft *d) {
  maybe_make_singular(add_rectangles(d));
  draw_flag(d, "compute_uv", true);
  draw_flag(d, "full_matrices", false);
}

/* The upper triangle is not to be read. */
static void draft_eigen(draft *d) {
  shape batch = draw_matrix_batch(d);
  int side = draw_matrix_side(d);
  const array *a = add_batch(d, batch, side, side);
  for (int64_t k = count_matrices(a); k-- > 0;) {
    for (int i = 0; i < side; i++) set(matrix_at(a, k), i, i, uniform(-2, 2));
  }
  draw_flag(d, "compute_v", true);
}

/* Vectors are right only up to a factor of modulus 1, so they are held to their definition. */

static bool are_orthonormal(const trial *t, const array *vectors) {
  shape size = vectors->shape;
  size.dims[size.rank - 2] = size.dims[size.rank - 1];
  array products = array_new(vectors->dtype, size), identity = array_new(vectors->dtype, size);
  for (int64_t k = count_matrices(vectors); k-- > 0;) {
    matrix v = matrix_at(vectors, k);
    for (int64_t i = 0; i < v.columns * v.columns; i++) {
      double complex sum = 0;
      for (int64_t row = 0; row < v.rows; row++)
        sum += conj(get(v, row, i / v.columns)) * get(v, row, i % v.columns);
      set(matrix_at(&products, k), 0, i, sum);
      set(matrix_at(&identity, k), 0, i, i / v.columns == i % v.columns);
    }
  }
  return !judge_values(t, 0, &products, &identity).what;
}

/* Whether u * diagonal(values) * adjoint(v) is the input, or its lower triangle. */
static bool give_the_input(const trial *t, const array *input, const array *u, const array *values,
                           const array *v) {
  array product = array_new(input->dtype, input->shape);
  int64_t count = values->shape.dims[values->shape.rank - 1];
  for (int64_t k = count_matrices(input); k-- > 0;) {
    matrix a = matrix_at(input, k);
    for (int64_t i = 0; i < a.rows * a.columns; i++) {
      int64_t row = i / a.columns, column = i % a.columns;
      double complex sum = 0;
      for (int64_t j = 0; j < count; j++) {
        sum += get(matrix_at(u, k), row, j) * array_real(values, k * count + j) *
               conj(get(matrix_at(v, k), column, j));
      }
      set(matrix_at(&product, k), row, column, u == v && column > row ? get(a, row, column) : sum);
    }
  }
  return !judge_values(t, 0, &product, input).what;
}

static mismatch compare_vectors(const trial *t, const call *request, const outcome *ours,
                                const outcome *theirs) {
  const array *values = &ours->outputs[0], *u = values + 1, *v = values + ours->output_count - 1;
  mismatch found = judge_values(t, 0, values, &theirs->outputs[0]);
  if (found.what || u->shape.rank < 2) return found;
  if (!are_orthonormal(t, u) || !are_orthonormal(t, v))
    return (mismatch){"the vectors are not orthonormal", 1, -1};
  if (give_the_input(t, &request->inputs[0], u, values, v)) return found;
  return (mismatch){"the factors' product is not the input", 1, -1};
}

/* LAPACK measures a complex pivot by the sum of its parts, and may choose another. */
static mismatch compare_lu(const trial *t, const call *request, const outcome *ours,
                           const outcome *theirs) {
  const array *input = &request->inputs[0], *order = &ours->outputs[1];
  if (arrays_equal(order, &theirs->outputs[1]))
    return judge_values(t, 0, &ours->outputs[0], &theirs->outputs[0]);
  if (types[input->dtype].kind != COMPLEX) return judge_values(t, 1, order, &theirs->outputs[1]);
  array product = array_new(input->dtype, input->shape);
  for (int64_t k = count_matrices(input); k-- > 0;) {
    matrix lu = matrix_at(&ours->outputs[0], k);
    for (int64_t i = 0; i < lu.rows * lu.rows; i++) {
      int64_t row = i / lu.rows, column = i % lu.rows;
      double complex sum = row <= column ? get(lu, row, column) : 0;
      for (int64_t j = 0; j < row && j <= column; j++) sum += get(lu, row, j) * get(lu, j, column);
      set(matrix_at(&product, k), array_int(order, k * lu.rows + row) % lu.rows, column, sum);
    }
  }
  return (mismatch){judge_values(t, 0, &product, input).what, 0, -1};
}

static void draft_lu(draft *d) {
  draft_square(d);
  if (chance(60)) set_type(d, "output_idx_type", draw_index_type());
}

static bool leaves_vectors_empty(const trial *t) {
  if (t->execution || t->ours.code != TF_OK || t->theirs.code != TF_OK) return false;
  outcome settled = t->theirs;
  for (int i = 1; i < settled.output_count; i++) {
    if (settled.outputs[i].shape.rank == 0)
      settled.outputs[i] = array_new(settled.outputs[i].dtype, SHAPE(0));
  }
  return !judge(t, t->call, &t->ours, &settled).what;
}

/* A drafted matrix that is not positive definite has a zero in its diagonal. */
static bool has_no_factor(const trial *t) {
  const array *input = &t->call->inputs[0];
  if (t->execution || t->ours.code != TF_OK || t->theirs.code != TF_OK) return false;
  outcome settled = t->theirs;
  settled.outputs[0] = array_convert(&t->theirs.outputs[0], input->dtype);
  for (int64_t k = count_matrices(input); k-- > 0;) {
    matrix a = matrix_at(input, k);
    bool is_singular = false;
    for (int64_t i = 0; i < a.rows; i++) is_singular |= get(a, i, i) == 0;
    for (int64_t i = 0; is_singular && i < a.rows * a.rows; i++)
      set(matrix_at(&settled.outputs[0], k), 0, i, i % a.rows > i / a.rows ? 0 : NAN);
  }
  return !judge(t, t->call, &t->ours, &settled).what;
}

#define UNWANTED_VECTORS                                                \
  {                                                                     \
    "TensorFlow gives an unset scalar where it infers an empty vector", \
        .accepts = leaves_vectors_empty                                 \
  }
/* A NaN or an infinity reaches the results in ways that depend on the pivots. */
#define WITHIN(ulps) .tolerance = {.ulps_of_largest = (ulps)}, .skips = NON_FINITE_SWEEP

static const subject rows[] = {
    {"Cholesky", draft_square, FUNCTION, 1, WITHIN(16),
     DIFFERENCES({"TensorFlow leaves parts of its work in a factor that it could not find",
                  .accepts = has_no_factor})},
    {"MatrixInverse", draft_inverse, FUNCTION, 1, WITHIN(16)},
    {"MatrixSolve", draft_solve, FUNCTION, 1, WITHIN(16)},
    {"MatrixTriangularSolve", draft_triangular_solve, FUNCTION, 1, WITHIN(16)},
    {"MatrixSolveLs", draft_least_squares, FUNCTION, 2, WITHIN(128),
     DIFFERENCES({"TensorFlow leaves the solution of no equations unset",
                  .accepts = gives_zeros_for_nothing})},
    /* TensorFlow takes the exponential of a sum of logarithms. */
    {"MatrixDeterminant", draft_square, FUNCTION, 1, WITHIN(2048)},
    {"LogMatrixDeterminant", draft_square, FUNCTION, 1, WITHIN(32)},
    {"Lu", draft_lu, FUNCTION, 1, WITHIN(16), .compare = compare_lu},
    {"Qr", draft_qr, FUNCTION, 1, WITHIN(16)},
    {"Svd", draft_svd, FUNCTION, 1, WITHIN(256), .compare = compare_vectors,
     DIFFERENCES(UNWANTED_VECTORS)},
    {"SelfAdjointEigV2", draft_eigen, FUNCTION, 1, WITHIN(256), .compare = compare_vectors,
     DIFFERENCES(UNWANTED_VECTORS)},
};
SUBJECT_TABLE(rows);
