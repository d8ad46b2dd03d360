#include "ops/linalg/matrices.h"

#include <math.h>

#include "core/half.h"
#include "core/lock.h"
#include "ops/broadcast.h"
#include "ops/host.h"

/* LAPACK counts its workspaces in 32 bits, and they can be several times a matrix. */
enum { MAX_SIDE = 1 << 24, MAX_ELEMENTS = 1 << 28 };

/* Tasks. */

void task_fail(matrix_task *task, TF_Code code, const char *fault) {
  if (task->code != TF_OK) return;
  task->code = code;
  task->fault = fault;
}

void *task_alloc(matrix_task *task, int64_t count, size_t size) {
  if (count > 8 * (int64_t)MAX_ELEMENTS - 1) task_fail(task, TF_UNIMPLEMENTED, "is too large");
  if (task->code != TF_OK) return NULL;
  void *zeros = arena_zeroed(&task->memory, (size_t)count + 1, size);
  if (!zeros) task_fail(task, TF_RESOURCE_EXHAUSTED, "needs more memory than there is");
  return zeros;
}

static matrix new_matrix(matrix_task *task, int rows, int columns, bool is_complex) {
  void *data = task_alloc(task, (int64_t)rows * columns, (1 + is_complex) * sizeof(double));
  return data ? (matrix){data, rows, columns, rows > 0 ? rows : 1, is_complex} : (matrix){0};
}

matrix task_matrix(matrix_task *task, int rows, int columns) {
  TF_DataType dtype = task->context->inputs[0]->dtype;
  return new_matrix(task, rows, columns, dtype_is_complex(dtype));
}

matrix task_identity(matrix_task *task, int rows, int columns) {
  matrix m = task_matrix(task, rows, columns);
  for (int i = 0; i < m.rows && i < m.columns; i++) matrix_set(m, i, i, 1);
  return m;
}

matrix task_real_row(matrix_task *task, int length) { return new_matrix(task, 1, length, false); }

static double complex load(const TF_Tensor *tensor, int64_t index) {
  const void *data = tensor_data(tensor);
  switch (tensor->dtype) {
    case TF_HALF: return half_to_float(((const uint16_t *)data)[index]);
    case TF_FLOAT: return ((const float *)data)[index];
    case TF_DOUBLE: return ((const double *)data)[index];
    case TF_COMPLEX64: return ((const float complex *)data)[index];
    default: return ((const double complex *)data)[index];
  }
}

static void store(TF_Tensor *tensor, int64_t index, double complex value) {
  void *data = tensor_data(tensor);
  switch (tensor->dtype) {
    case TF_INT32: ((int32_t *)data)[index] = (int32_t)creal(value); break;
    case TF_INT64: ((int64_t *)data)[index] = (int64_t)creal(value); break;
    case TF_HALF: ((uint16_t *)data)[index] = half_from_float((float)creal(value)); break;
    case TF_FLOAT: ((float *)data)[index] = (float)creal(value); break;
    case TF_DOUBLE: ((double *)data)[index] = creal(value); break;
    case TF_COMPLEX64: ((float complex *)data)[index] = (float complex)value; break;
    default: ((double complex *)data)[index] = value;
  }
}

matrix task_read(matrix_task *task, int input, bool is_adjoint) {
  const TF_Tensor *tensor = task->context->inputs[input];
  int rows = (int)rule_dim(tensor_shape(tensor), -2),
      columns = (int)rule_dim(tensor_shape(tensor), -1);
  matrix m = is_adjoint ? task_matrix(task, columns, rows) : task_matrix(task, rows, columns);
  int64_t at = task->input_index[input] * rows * columns;
  for (int i = 0; m.data && i < rows; i++) {
    for (int j = 0; j < columns; j++, at++) {
      if (is_adjoint)
        matrix_set(m, j, i, conj(load(tensor, at)));
      else
        matrix_set(m, i, j, load(tensor, at));
    }
  }
  return m;
}

void task_write(matrix_task *task, int output, matrix m, matrix_part part) {
  TF_Tensor *tensor = task->context->outputs[output];
  if (task->code != TF_OK || tensor->count == 0) return;
  int rank = tensor->rank - task->batch_rank;
  int rows = rank == 2 ? (int)rule_dim(tensor_shape(tensor), -2) : 1;
  int columns = rank > 0 ? (int)rule_dim(tensor_shape(tensor), -1) : 1;
  int64_t at = task->index * rows * columns;
  for (int i = 0; i < rows; i++) {
    for (int j = 0; j < columns; j++, at++) {
      bool is_outside = part == LOWER_TRIANGLE ? j > i : part == UPPER_TRIANGLE && j < i;
      store(tensor, at,
            is_outside        ? 0
            : part == ADJOINT ? conj(matrix_get(m, j, i))
                              : matrix_get(m, i, j));
    }
  }
}

void matrix_copy(matrix to, matrix from) {
  for (int j = 0; j < to.columns && j < from.columns; j++) {
    for (int i = 0; i < to.rows && i < from.rows; i++) matrix_set(to, i, j, matrix_get(from, i, j));
  }
}

static int64_t count_parts(matrix m) { return (int64_t)m.rows * m.columns * (1 + m.is_complex); }

void matrix_scale(matrix m, double factor) {
  for (int64_t i = count_parts(m); i-- > 0;) ((double *)m.data)[i] *= factor;
}

double matrix_normalize(matrix m) {
  double largest = 0;
  for (int64_t i = count_parts(m); i-- > 0;) {
    double size = fabs(((const double *)m.data)[i]);
    if (!isfinite(size)) return NAN;
    if (size > largest) largest = size;
  }
  /* Neither the factor nor its inverse may be denormal. */
  double factor = largest > 0 ? ldexp(1, ilogb(fmin(largest, 0x1p1000))) : 1;
  matrix_scale(m, 1 / factor);
  return factor;
}

/* Shapes. */

typedef struct matrix_shapes {
  shape_buffer batch;
  matrix_sizes sizes;
  matrix_result results[MATRIX_MAX_OUTPUTS];
} matrix_shapes;

static shape batch_of(shape matrices) {
  return matrices.rank == SHAPE_UNKNOWN ? matrices : (shape){matrices.rank - 2, matrices.dims};
}

static TF_Code merge_rhs(const matrix_op *op, shape lhs, shape rhs, matrix_shapes *out,
                         TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(rhs, 2, "the right-hand side", status));
  out->sizes.rhs_columns = rule_dim(rhs, -1);
  if (!rule_merge_dim(&out->sizes.rows, rule_dim(rhs, -2)))
    return status_invalid(status, "the matrix is %s and the right-hand side %s, whose rows differ",
                          SHAPE_STRING(lhs), SHAPE_STRING(rhs));
  if (!op->broadcasts) return rule_merge_shape(&out->batch, batch_of(rhs), "the batches", status);
  shape both;
  STATUS_RETURN_IF_ERROR(
      broadcast_shapes(batch_of(lhs), batch_of(rhs), out->batch.dims, &both, status));
  out->batch.rank = both.rank;
  return TF_OK;
}

/* The only third input is MatrixSolveLs's. */
static TF_Code check_regularizer(const rule_inputs *inputs, TF_Status *status) {
  const TF_Tensor *tensor = rule_value(inputs, 2);
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 2), 0, "l2_regularizer", status));
  if (!tensor || tensor->dtype != TF_DOUBLE || tensor->count != 1) return TF_OK;
  double value = *(const double *)tensor_data(tensor);
  if (value >= 0) return TF_OK;
  return status_invalid(status, "l2_regularizer is %g, but must be 0 or more", value);
}

static TF_Code matrix_rule(const matrix_op *op, const bool *flags, const rule_inputs *inputs,
                           matrix_shapes *out, TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  matrix_sizes *sizes = &out->sizes;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(input, 2, "the matrix", status));
  shape_buffer_set(&out->batch, batch_of(input));
  *sizes = (matrix_sizes){rule_dim(input, -2), rule_dim(input, -1), 0, 0};
  if (op->has_rhs) STATUS_RETURN_IF_ERROR(merge_rhs(op, input, rule_shape(inputs, 1), out, status));
  if (inputs->count > 2) STATUS_RETURN_IF_ERROR(check_regularizer(inputs, status));
  if (op->is_square && !rule_merge_dim(&sizes->columns, sizes->rows))
    return status_invalid(status, "the matrices are %lld by %lld, but must be square",
                          (long long)sizes->rows, (long long)sizes->columns);
  if (op->is_square) sizes->rows = sizes->columns;
  sizes->least = sizes->rows < sizes->columns ? sizes->rows : sizes->columns;
  if (sizes->rows == 0 || sizes->columns == 0) sizes->least = 0;
  out->results[0] =
      (matrix_result){2, {sizes->columns, op->has_rhs ? sizes->rhs_columns : sizes->columns}};
  if (op->results) op->results(*sizes, flags, out->results);
  return TF_OK;
}

static shape result_shape(const matrix_shapes *shapes, int output, shape_buffer *buffer) {
  const matrix_result *result = &shapes->results[output];
  if (result->rank == UNWANTED_RESULT.rank) return (shape){1, result->dims};
  shape_buffer_set(buffer, shape_of(&shapes->batch));
  for (int i = 0; buffer->rank != SHAPE_UNKNOWN && i < result->rank; i++)
    buffer->dims[buffer->rank++] = result->dims[i];
  return shape_of(buffer);
}

static TF_Code read_flags(const matrix_op *op, const attr_set *attrs, bool *flags,
                          TF_Status *status) {
  for (size_t i = 0; i < COUNT_OF(op->flags) && op->flags[i]; i++)
    STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, op->flags[i], &flags[i], status));
  return TF_OK;
}

void matrix_op_infer(const matrix_op *op, TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  bool flags[COUNT_OF(op->flags)];
  matrix_shapes shapes;
  shape_buffer buffer;
  TF_Code code = read_flags(op, &context->attrs, flags, status);
  if (code == TF_OK) code = matrix_rule(op, flags, &inputs, &shapes, status);
  for (int i = 0; code == TF_OK && i < context->output_count; i++)
    code = shape_inference_set_output(context, i, result_shape(&shapes, i, &buffer), status);
}

/* Kernels. */

typedef struct matrix_kernel {
  const matrix_op *op;
  bool flags[2];
} matrix_kernel;

void *matrix_op_create(TF_OpKernelConstruction *construction) {
  matrix_kernel *self = kernel_new_state(construction, sizeof *self);
  if (!self) return NULL;
  self->op = construction->plan->code.data;
  read_flags(self->op, &construction->attrs, self->flags, &construction->status);
  return self;
}

typedef struct matrix_job {
  const matrix_kernel *kernel;
  TF_OpKernelContext *context;
  shape batch;
  pthread_mutex_t lock;
  matrix_task failed; /* the first in the batch, if its code is not OK */
} matrix_job;

/* Which of an input's matrices goes with the one at `index` of a batch that it broadcasts to. */
static int64_t source_index(shape own, shape batch, int64_t index) {
  int64_t source = 0, step = 1;
  for (int i = 0; i < own.rank; i++) {
    int64_t dim = broadcast_dim_from_end(batch, i);
    if (broadcast_dim_from_end(own, i) == dim) {
      source += index % dim * step;
      step *= dim;
    }
    index /= dim;
  }
  return source;
}

static void run_tasks(void *shared, int64_t begin, int64_t end) {
  matrix_job *job = shared;
  const matrix_op *op = job->kernel->op;
  for (int64_t index = begin; index < end; index++) {
    matrix_task task = {.context = job->context,
                        .flags = job->kernel->flags,
                        .batch_rank = job->batch.rank,
                        .index = index,
                        .input_index = {index, index}};
    for (int i = 0; op->broadcasts && i < 2; i++) {
      shape own = batch_of(tensor_shape(job->context->inputs[i]));
      task.input_index[i] = source_index(own, job->batch, index);
    }
    op->run(&task);
    arena_destroy(&task.memory);
    if (task.code == TF_OK) continue;
    mutex_lock(&job->lock);
    if (job->failed.code == TF_OK || index < job->failed.index) job->failed = task;
    mutex_unlock(&job->lock);
    return;
  }
}

static TF_Code check_size(int64_t rows, int64_t columns, TF_Status *status) {
  if (rows <= MAX_SIDE && columns <= MAX_SIDE && rows * columns <= MAX_ELEMENTS) return TF_OK;
  return status_set(status, TF_UNIMPLEMENTED,
                    "a matrix of %lld by %lld is too large for LAPACK, which is given at most 2^28 "
                    "elements and 2^24 on a side",
                    (long long)rows, (long long)columns);
}

/* Before anything is allocated. An empty batch may have matrices of any size. */
static TF_Code check_sizes(const matrix_shapes *shapes, int output_count, TF_Status *status) {
  for (int i = 0; i < shapes->batch.rank; i++) {
    if (shapes->batch.dims[i] == 0) return TF_OK;
  }
  for (const matrix_result *result = shapes->results; output_count-- > 0; result++) {
    if (result->rank == 2)
      STATUS_RETURN_IF_ERROR(check_size(result->dims[0], result->dims[1], status));
  }
  STATUS_RETURN_IF_ERROR(check_size(shapes->sizes.rows, shapes->sizes.columns, status));
  return check_size(shapes->sizes.rows, shapes->sizes.rhs_columns, status);
}

void matrix_op_compute(void *state, TF_OpKernelContext *context) {
  enum { TASK_WORK = 10000, WORK_PER_PRODUCT = 30 };
  const matrix_kernel *self = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  matrix_shapes shapes;
  shape_buffer buffer;
  int output_count = context->plan->output_count;
  if (matrix_rule(self->op, self->flags, &inputs, &shapes, &context->status) != TF_OK ||
      check_sizes(&shapes, output_count, &context->status) != TF_OK)
    return;
  bool is_empty = true;
  for (int i = 0; i < output_count; i++) {
    if (!kernel_allocate_output(context, i, result_shape(&shapes, i, &buffer))) return;
    is_empty &= context->outputs[i]->count == 0;
  }
  if (is_empty) return;
  const matrix_sizes *sizes = &shapes.sizes;
  int64_t products = sizes->rows * sizes->columns * (sizes->least + sizes->rhs_columns);
  matrix_job job = {self, context, shape_of(&shapes.batch), PTHREAD_MUTEX_INITIALIZER, {0}};
  kernel_parallel_for(context, rule_span(job.batch, 0, job.batch.rank),
                      TASK_WORK + products * WORK_PER_PRODUCT, run_tasks, &job);
  pthread_mutex_destroy(&job.lock);
  if (job.failed.code == TF_OK) return;
  if (job.batch.rank == 0)
    status_format(&context->status, job.failed.code, "the matrix %s", job.failed.fault);
  else
    status_format(&context->status, job.failed.code, "matrix %lld of the batch %s",
                  (long long)job.failed.index, job.failed.fault);
}
