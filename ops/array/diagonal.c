/* The ops that take the diagonals of matrices, or put them there.
 *
 * Diagonal 0 is the main one, and those above it are positive. A band of them is packed as a row
 * for each, the uppermost first. The rows are as long as the longest diagonal, so the others are
 * padded on one side. A band of one diagonal has no dimension for its rows. */
#include "ops/array/fill.h"
#include "ops/array/in_place.h"

typedef struct band_alignment {
  bool upper_on_right, lower_on_right;
} band_alignment;

/* Each size may be unknown, in a shape function. */
typedef struct band {
  bool known;     /* `lower` and `upper` */
  bool is_single; /* it is sure to have one diagonal */
  int64_t lower, upper;
  int64_t rows, columns;
  int64_t length; /* of a packed row */
} band;

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }

/* The length of the longest of these diagonals, which is not positive if none is in the matrix. */
static int64_t longest_diagonal(const band *self, int64_t lower, int64_t upper) {
  return least(self->rows + least(upper, 0), self->columns - most(lower, 0));
}

/* Copies the band from a packed tensor into matrices or, with `packs`, out of them. */
static void move_band(TF_OpKernelContext *context, const band *self, band_alignment alignment,
                      const TF_Tensor *matrices, const TF_Tensor *packed, bool packs) {
  if (matrices->count == 0 || packed->count == 0) return;
  int64_t matrix_size = self->rows * self->columns;
  int64_t packed_size = (self->upper - self->lower + 1) * self->length;
  for (int64_t k = self->upper; k >= self->lower; k--) {
    int64_t length = longest_diagonal(self, k, k);
    if (length <= 0) continue;
    bool on_right = (k < 0 || alignment.upper_on_right) && (k > 0 || alignment.lower_on_right);
    int64_t offsets[] = {k < 0 ? -k * self->columns : k,
                         (self->upper - k) * self->length + (on_right ? self->length - length : 0)};
    int64_t steps[] = {self->columns + 1, 1}, sizes[] = {matrix_size, packed_size};
    void *data[] = {tensor_data(matrices), tensor_data(packed)};
    int to = packs, from = !packs;
    strided_map map;
    strided_map_init(&map);
    map.to_offset = offsets[to];
    map.from_offset = offsets[from];
    strided_map_add(&map, length, steps[to], steps[from]);
    strided_map_add(&map, matrices->count / matrix_size, sizes[to], sizes[from]);
    if (!kernel_engines(context)->copy(context, packed->dtype, data[to], data[from], &map)) return;
  }
}

/* The ops before V3 have no `align`, and put every diagonal on the left. */
static void *create_alignment(TF_OpKernelConstruction *construction) {
  band_alignment *alignment = kernel_new_state(construction, sizeof *alignment);
  if (alignment && strstr(construction->plan->def->name, "V3")) {
    const char *align = attr_bytes(kernel_attr(construction, "align"));
    *alignment = (band_alignment){strstr(align, "RIGHT_") != NULL, strstr(align, "_RIGHT") != NULL};
  }
  return alignment;
}

/* Reads `k`. An op that lacks the input takes the main diagonal. */
static TF_Code read_diagonals(const rule_inputs *inputs, int index, band *out, TF_Status *status) {
  *out = (band){.known = true, .is_single = true};
  if (index >= inputs->count) return TF_OK;
  rule_ints k;
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, index, 0, 1, "k", &k, status));
  if (k.count == 0 || k.count > 2)
    return status_invalid(status, "k has %lld elements, but must have one or two",
                          (long long)k.count);
  out->known = k.known;
  out->is_single = k.count == 1;
  if (!k.known) return TF_OK;
  out->lower = rule_int_at(&k, 0);
  out->upper = rule_int_at(&k, k.count - 1);
  if (out->lower <= out->upper && out->lower >= INT32_MIN && out->upper <= INT32_MAX) return TF_OK;
  return status_invalid(status, "k is [%lld, %lld], but must be in order and fit int32",
                        (long long)out->lower, (long long)out->upper);
}

/* The shape that the band of input 0 has when it is packed. */
static TF_Code packed_rule(const rule_inputs *inputs, int k_index, band *self, shape_buffer *out,
                           TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(input, 2, "input", status));
  STATUS_RETURN_IF_ERROR(read_diagonals(inputs, k_index, self, status));
  out->rank = SHAPE_UNKNOWN;
  if (!self->known || input.rank == SHAPE_UNKNOWN) return TF_OK;
  self->rows = rule_dim(input, -2);
  self->columns = rule_dim(input, -1);
  self->length = self->rows && self->columns ? SHAPE_UNKNOWN : 0;
  if (self->rows != SHAPE_UNKNOWN && self->columns != SHAPE_UNKNOWN) {
    if ((self->lower != 0 && (self->lower <= -self->rows || self->lower >= self->columns)) ||
        (self->upper != 0 && (self->upper <= -self->rows || self->upper >= self->columns)))
      return status_invalid(status, "diagonals %lld to %lld are not all within the matrices of %s",
                            (long long)self->lower, (long long)self->upper, SHAPE_STRING(input));
    self->length = longest_diagonal(self, self->lower, self->upper);
  }
  shape_buffer_set(out, (shape){input.rank - 2, input.dims});
  if (self->lower < self->upper) out->dims[out->rank++] = self->upper - self->lower + 1;
  out->dims[out->rank++] = self->length;
  return TF_OK;
}

/* MatrixDiagPart */

static TF_Code part_rule(const rule_inputs *inputs, band *self, shape_buffer *out,
                         TF_Status *status) {
  /* TensorFlow's kernel takes one element of any rank. */
  if (inputs->count > 2 && !(rule_is_in_kernel(inputs) && rule_value(inputs, 2)->count == 1))
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 2), 0, "padding_value", status));
  return packed_rule(inputs, 1, self, out, status);
}

static void infer_part(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  if (part_rule(&inputs, &(band){0}, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_part(void *alignment, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  band self;
  if (part_rule(&inputs, &self, &result, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  if (output &&
      (self.lower == self.upper || kernel_fill(context, output, tensor_data(context->inputs[2]))))
    move_band(context, &self, *(band_alignment *)alignment, context->inputs[0], output, true);
}

/* MatrixSetDiag */

static TF_Code set_rule(const rule_inputs *inputs, band *self, shape_buffer *out,
                        TF_Status *status) {
  shape diagonal = rule_shape(inputs, 1);
  shape_buffer packed;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(diagonal, 1, "diagonal", status));
  STATUS_RETURN_IF_ERROR(packed_rule(inputs, 2, self, &packed, status));
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(&packed, diagonal, "the input's diagonals and the new ones", status));
  shape_buffer_set(out, rule_shape(inputs, 0));
  bool knows_band_rank = self->known || self->is_single;
  if (packed.rank == SHAPE_UNKNOWN || (!knows_band_rank && out->rank == SHAPE_UNKNOWN))
    return TF_OK;
  int batch_rank = knows_band_rank ? packed.rank - 1 - (self->lower < self->upper) : out->rank - 2;
  if (batch_rank < 0) return rule_rank_at_least(diagonal, 2, "diagonal", status);
  STATUS_RETURN_IF_ERROR(
      rule_rank_between(diagonal, batch_rank + 1, batch_rank + 2, "diagonal", status));
  if (out->rank == SHAPE_UNKNOWN)
    STATUS_RETURN_IF_ERROR(shape_buffer_set_rank(out, batch_rank + 2, status));
  STATUS_RETURN_IF_ERROR(rule_rank(shape_of(out), batch_rank + 2, "input", status));
  for (int i = 0; i < batch_rank; i++)
    if (!rule_merge_dim(&out->dims[i], packed.dims[i]))
      return status_invalid(status, "input %s and diagonal %s differ in batch dimension %d",
                            SHAPE_STRING(rule_shape(inputs, 0)), SHAPE_STRING(diagonal), i);
  return TF_OK;
}

static void infer_set(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  if (set_rule(&inputs, &(band){0}, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_set(void *alignment, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  band self;
  if (set_rule(&inputs, &self, &result, &context->status) != TF_OK) return;
  TF_Tensor *output = output_to_update(context);
  if (output)
    move_band(context, &self, *(band_alignment *)alignment, output, context->inputs[1], false);
}

/* MatrixDiag */

/* A size of -1 is to be worked out: the matrices are square if both are, and else the least that
 * hold the band. */
static TF_Code size_matrices(band *self, rule_int rows, rule_int columns, TF_Status *status) {
  self->rows = rows.known && rows.value >= 0 ? rows.value : SHAPE_UNKNOWN;
  self->columns = columns.known && columns.value >= 0 ? columns.value : SHAPE_UNKNOWN;
  if (self->length == SHAPE_UNKNOWN || !rows.known || !columns.known) return TF_OK;
  int64_t least_rows, least_columns;
  STATUS_RETURN_IF_ERROR(rule_add_dims(self->length, -least(self->upper, 0), &least_rows, status));
  STATUS_RETURN_IF_ERROR(rule_add_dims(self->length, most(self->lower, 0), &least_columns, status));
  int64_t square = rows.value == -1 && columns.value == -1 ? most(least_rows, least_columns) : 0;
  self->rows = rows.value == -1 ? most(least_rows, square) : rows.value;
  self->columns = columns.value == -1 ? most(least_columns, square) : columns.value;
  if (self->rows >= least_rows && self->columns >= least_columns &&
      (self->rows == least_rows || self->columns == least_columns))
    return TF_OK;
  return status_invalid(status,
                        "num_rows is %lld and num_cols %lld, but these diagonals need at least "
                        "%lld and %lld, and exactly one of those",
                        (long long)rows.value, (long long)columns.value, (long long)least_rows,
                        (long long)least_columns);
}

static TF_Code make_rule(const rule_inputs *inputs, band *self, shape_buffer *out,
                         TF_Status *status) {
  shape diagonal = rule_shape(inputs, 0);
  rule_int rows = {-1, true}, columns = {-1, true};
  STATUS_RETURN_IF_ERROR(read_diagonals(inputs, 1, self, status));
  if (inputs->count > 1) {
    STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 2, 0, "num_rows", &rows, status));
    STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 3, 0, "num_cols", &columns, status));
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 4), 0, "padding_value", status));
  }
  int packed_rank = self->lower < self->upper ? 2 : 1;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(diagonal, packed_rank, "diagonal", status));
  out->rank = SHAPE_UNKNOWN;
  if (!self->known || diagonal.rank == SHAPE_UNKNOWN) return TF_OK;
  int64_t count = self->upper - self->lower + 1;
  if (count > 1 && !rule_merge_dim(&count, rule_dim(diagonal, -2)))
    return status_invalid(status, "diagonal has shape %s, but k asks for %lld diagonals",
                          SHAPE_STRING(diagonal), (long long)count);
  self->length = rule_dim(diagonal, -1);
  STATUS_RETURN_IF_ERROR(size_matrices(self, rows, columns, status));
  shape_buffer_set(out, (shape){diagonal.rank - packed_rank, diagonal.dims});
  out->dims[out->rank++] = self->rows;
  return shape_buffer_insert(out, out->rank, self->columns, status);
}

static void infer_make(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  shape_buffer result;
  if (make_rule(&inputs, &(band){0}, &result, status) == TF_OK)
    rule_set_outputs(context, shape_of(&result), status);
}

static void compute_make(void *alignment, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  shape_buffer result;
  band self;
  if (make_rule(&inputs, &self, &result, &context->status) != TF_OK) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&result));
  const void *padding = inputs.count > 1 ? tensor_data(context->inputs[4]) : NULL;
  if (output && kernel_fill(context, output, padding))
    move_band(context, &self, *(band_alignment *)alignment, output, context->inputs[0], false);
}

/* Diag and DiagPart see the two halves of a shape as the rows and the columns of one matrix. */

static TF_Code diag_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape half = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_rank_between(half, 1, SHAPE_MAX_RANK / 2, "diagonal", status));
  out->rank = half.rank == SHAPE_UNKNOWN ? SHAPE_UNKNOWN : 2 * half.rank;
  for (int i = 0; i < half.rank; i++) out->dims[i] = out->dims[half.rank + i] = half.dims[i];
  return TF_OK;
}

static TF_Code diag_part_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  out->rank = SHAPE_UNKNOWN;
  if (input.rank == SHAPE_UNKNOWN) return TF_OK;
  if (input.rank == 0 || input.rank % 2 != 0)
    return status_invalid(status, "input has shape %s, but its rank must be even and not 0",
                          SHAPE_STRING(input));
  int half = input.rank / 2;
  shape_buffer_set(out, (shape){half, input.dims});
  return rule_merge_shape(out, (shape){half, input.dims + half}, "the halves of input", status);
}

SHAPE_FUNCTION(infer_diag, diag_rule)
SHAPE_FUNCTION(infer_diag_part, diag_part_rule)

static void move_main_diagonal(TF_OpKernelContext *context, const TF_Tensor *matrix,
                               const TF_Tensor *diagonal, bool packs) {
  band self = {.rows = diagonal->count, .columns = diagonal->count, .length = diagonal->count};
  move_band(context, &self, (band_alignment){0}, matrix, diagonal, packs);
}

static void compute_diag(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, diag_rule);
  if (output && kernel_fill(context, output, NULL))
    move_main_diagonal(context, output, context->inputs[0], false);
}

static void compute_diag_part(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, diag_part_rule);
  if (output) move_main_diagonal(context, context->inputs[0], output, true);
}

#define BAND_KERNEL(function, ...)                                  \
  KERNEL(TYPES("T", DTYPES_WITH_ONE), .host_memory = {__VA_ARGS__}, \
         .code = {.create = create_alignment,                       \
                  .compute = (function),                            \
                  .destroy = mem_free,                              \
                  .ignores_float_mode = true})

#define MAKES_MATRICES BAND_KERNEL(compute_make, "k", "num_rows", "num_cols", "padding_value")

static const builtin_op ops[] = {
    OP("Diag", infer_diag, KERNEL(ANY_TYPE("T"), KERNEL_MOVES(compute_diag))),
    OP("DiagPart", infer_diag_part, KERNEL(ANY_TYPE("T"), KERNEL_MOVES(compute_diag_part))),
    OP("MatrixDiag", infer_make, BAND_KERNEL(compute_make, NULL)),
    OP("MatrixDiagV2", infer_make, MAKES_MATRICES),
    OP("MatrixDiagV3", infer_make, MAKES_MATRICES),
    OP("MatrixDiagPart", infer_part, BAND_KERNEL(compute_part, NULL)),
    OP("MatrixDiagPartV2", infer_part, BAND_KERNEL(compute_part, "k", "padding_value")),
    OP("MatrixDiagPartV3", infer_part, BAND_KERNEL(compute_part, "k", "padding_value")),
    OP("MatrixSetDiag", infer_set, BAND_KERNEL(compute_set, NULL)),
    OP("MatrixSetDiagV2", infer_set, BAND_KERNEL(compute_set, "k")),
    OP("MatrixSetDiagV3", infer_set, BAND_KERNEL(compute_set, "k")),
};

OP_TABLE(array_diagonal_ops, ops);
