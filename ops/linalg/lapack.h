/* The routines of LAPACK that the ops of matrices.h use, for real and complex matrices alike.
 *
 * LAPACK ends the process when it dislikes an argument. So these pass it no empty matrix, and take
 * every workspace from the task. After the task has failed they do nothing. */
#ifndef OPYARD_OPS_LINALG_LAPACK_H
#define OPYARD_OPS_LINALG_LAPACK_H

#include "ops/linalg/matrices.h"

/* A kernel's `require`. */
TF_Code lapack_require(const attr_set *attrs, TF_Status *status);

/* Reads and replaces the lower triangle. False if the matrix is not positive definite. */
bool lapack_cholesky(matrix_task *task, matrix a);

/* Replaces a square matrix with its two triangular factors. Row i was swapped with the result's
 * element i, which counts from 1. */
const int *lapack_lu(matrix_task *task, matrix a);

/* These replace `rhs` with the solution. */
void lapack_solve_with_lu(matrix_task *task, matrix lu, const int *swaps, matrix rhs);
void lapack_solve_triangular(matrix_task *task, matrix a, bool is_lower, matrix rhs);

/* Leaves R in the upper triangle of `a`. `q` has its rows, and at least R's rows as columns. */
void lapack_qr(matrix_task *task, matrix a, matrix q);

/* The rest spoil `a`, all of whose elements must be finite. */

/* `u` and `v_adjoint` are both NULL, or have the economy or the full size. */
void lapack_svd(matrix_task *task, matrix a, matrix values, const matrix *u,
                const matrix *v_adjoint);

/* Reads the lower triangle. The values ascend, and `a` becomes their vectors if those are wanted.
 */
void lapack_eigen(matrix_task *task, matrix a, matrix values, bool wants_vectors);

/* Puts the least-squares solution of least norm into the first rows of `rhs`, which has as many as
 * the longer side of `a`. Returns the rank of `a`, to the relative precision `epsilon`. */
int lapack_least_squares(matrix_task *task, matrix a, matrix rhs, double epsilon);

#endif
