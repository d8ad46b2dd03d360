/* MatMul, and BatchMatMul in its three versions. */
#include "ops/linalg/matmul.h"

#include "ops/broadcast.h"
#include "ops/decomposed.h"
#include "ops/linalg/product.h"
#include "ops/nn/engines.h"
#include "ops/numbers.h"

void matmul_refuse(shape a, shape b, bool transpose_a, bool transpose_b, TF_Status *status) {
  status_format(status, TF_INVALID_ARGUMENT, "cannot multiply %s%s by %s%s: %s", SHAPE_STRING(a),
                transpose_a ? " transposed" : "", SHAPE_STRING(b), transpose_b ? " transposed" : "",
                a.rank == 2 && b.rank == 2 ? "the inner sizes differ" : "both must be matrices");
}

static shape last_two(shape matrices) {
  return matrices.rank == SHAPE_UNKNOWN ? matrices : (shape){2, matrices.dims + matrices.rank - 2};
}

/* The dimensions in front of the matrices, in a shape of rank 2 or more. */
static inline shape matmul_batch(shape matrices) {
  return matrices.rank == SHAPE_UNKNOWN ? matrices : (shape){matrices.rank - 2, matrices.dims};
}

/* Measures the last two dimensions of each. The others broadcast, and lead the product's. */
static TF_Code batch_matmul_rule(shape a, shape b, bool transpose_a, bool transpose_b,
                                 matmul_sizes *sizes, shape_buffer *product, TF_Status *status) {
  shape batch;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(a, 2, "x", status));
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(b, 2, "y", status));
  STATUS_RETURN_IF_ERROR(
      matmul_measure(last_two(a), last_two(b), transpose_a, transpose_b, sizes, status));
  STATUS_RETURN_IF_ERROR(
      broadcast_shapes(matmul_batch(a), matmul_batch(b), product->dims, &batch, status));
  product->rank = batch.rank;
  if (batch.rank == SHAPE_UNKNOWN) return TF_OK;
  product->dims[product->rank++] = sizes->rows;
  product->dims[product->rank++] = sizes->columns;
  return TF_OK;
}

static void infer_matmul(TF_ShapeInferenceContext *context, TF_Status *status) {
  bool transpose_a, transpose_b;
  matmul_sizes sizes;
  if (rule_attr_bool(&context->attrs, "transpose_a", &transpose_a, status) == TF_OK &&
      rule_attr_bool(&context->attrs, "transpose_b", &transpose_b, status) == TF_OK &&
      matmul_measure(context->inputs[0], context->inputs[1], transpose_a, transpose_b, &sizes,
                     status) == TF_OK)
    rule_set_outputs(context, (shape){2, (int64_t[]){sizes.rows, sizes.columns}}, status);
}

static void infer_batch_matmul(TF_ShapeInferenceContext *context, TF_Status *status) {
  bool adj_x, adj_y;
  matmul_sizes sizes;
  shape_buffer product;
  if (rule_attr_bool(&context->attrs, "adj_x", &adj_x, status) == TF_OK &&
      rule_attr_bool(&context->attrs, "adj_y", &adj_y, status) == TF_OK &&
      batch_matmul_rule(context->inputs[0], context->inputs[1], adj_x, adj_y, &sizes, &product,
                        status) == TF_OK)
    rule_set_outputs(context, shape_of(&product), status);
}

/* The first version does not broadcast. Gives the batch that both operands must have. */
static TF_Code match_batches(shape a, shape b, shape_buffer *batch, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(a, 2, "x", status));
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(b, 2, "y", status));
  shape_buffer_set(batch, matmul_batch(a));
  return rule_merge_shape(batch, matmul_batch(b), "the batches of x and y", status);
}

static void infer_equal_batches(TF_ShapeInferenceContext *context, TF_Status *status) {
  shape a = context->inputs[0], b = context->inputs[1];
  bool adj_x, adj_y;
  matmul_sizes sizes;
  shape_buffer product;
  if (rule_attr_bool(&context->attrs, "adj_x", &adj_x, status) != TF_OK ||
      rule_attr_bool(&context->attrs, "adj_y", &adj_y, status) != TF_OK ||
      match_batches(a, b, &product, status) != TF_OK ||
      matmul_measure(last_two(a), last_two(b), adj_x, adj_y, &sizes, status) != TF_OK)
    return;
  if (product.rank != SHAPE_UNKNOWN) {
    product.dims[product.rank++] = sizes.rows;
    product.dims[product.rank++] = sizes.columns;
  }
  rule_set_outputs(context, shape_of(&product), status);
}

typedef struct transposes {
  bool a, b;
} transposes;

/* The row's data names the two attributes. */
static void *create(TF_OpKernelConstruction *construction) {
  static const transposes choices[2][2] = {{{false, false}, {false, true}},
                                           {{true, false}, {true, true}}};
  const char *const *names = construction->plan->code.data;
  return (void *)&choices[kernel_attr(construction, names[0]).bits]
                         [kernel_attr(construction, names[1]).bits];
}

/* The types that only the CPU multiplies. */
#define OTHER_TYPES (DTYPE_BIT(TF_INT16) | DTYPES_COMPLEX)

/* Fills an output that is not empty. A batch's transposes also conjugate. */
static ALWAYS_INLINE void multiply(TF_OpKernelContext *context, transposes transposed,
                                   matmul_sizes n, const product_dim *batch, int rank) {
  TF_Tensor *output = context->outputs[0];
  product job = {.dtype = output->dtype,
                 .sizes = n,
                 .a = tensor_data(context->inputs[0]),
                 .b = tensor_data(context->inputs[1]),
                 .c = tensor_data(output),
                 .a_strides = matrix_strides_dense(n.rows, n.depth, transposed.a),
                 .b_strides = matrix_strides_dense(n.depth, n.columns, transposed.b),
                 .c_row_stride = n.columns};
  if (UNLIKELY(n.depth == 0))
    kernel_fill(context, output, NULL);
  else if (UNLIKELY(dtype_set_has(OTHER_TYPES, job.dtype)))
    kernel_nn_engines(context)->multiply_other_types(
        context, &job, batch, rank, (bool[]){batch && transposed.a, batch && transposed.b});
  else
    kernel_engines(context)->multiply(context, &job, batch, rank);
}

static void compute(void *state, TF_OpKernelContext *context) {
  transposes transposed = *(const transposes *)state;
  matmul_sizes n;
  if (matmul_measure(tensor_shape(context->inputs[0]), tensor_shape(context->inputs[1]),
                     transposed.a, transposed.b, &n, &context->status) != TF_OK)
    return;
  TF_Tensor *output =
      kernel_allocate_output(context, 0, (shape){2, (int64_t[]){n.rows, n.columns}});
  if (output && output->count > 0) multiply(context, transposed, n, NULL, 0);
}

static void compute_batch(void *state, TF_OpKernelContext *context) {
  transposes transposed = *(const transposes *)state;
  shape a = tensor_shape(context->inputs[0]), b = tensor_shape(context->inputs[1]);
  matmul_sizes n;
  shape_buffer dims;
  if (batch_matmul_rule(a, b, transposed.a, transposed.b, &n, &dims, &context->status) != TF_OK)
    return;
  TF_Tensor *output = kernel_allocate_output(context, 0, shape_of(&dims));
  if (!output || output->count == 0) return;

  broadcast_walk walk;
  broadcast_walk_init(&walk, matmul_batch(a), matmul_batch(b), matmul_batch(shape_of(&dims)));
  product_dim batch[SHAPE_MAX_RANK];
  int64_t passed = n.rows * n.columns;
  for (int i = 0; i < walk.rank; i++) {
    batch[i] = (product_dim){walk.dims[i].size, walk.dims[i].strides[0] * n.rows * n.depth,
                             walk.dims[i].strides[1] * n.depth * n.columns, passed};
    passed *= walk.dims[i].size;
  }
  multiply(context, transposed, n, batch, walk.rank);
}

static void compute_equal_batches(void *state, TF_OpKernelContext *context) {
  shape_buffer batch;
  if (match_batches(tensor_shape(context->inputs[0]), tensor_shape(context->inputs[1]), &batch,
                    &context->status) == TF_OK)
    compute_batch(state, context);
}

/* Gives the latest part, a batched product, the op's own transposes. */
static void pass_transposes(recipe *r) {
  bool is_batched = strcmp(r->def->name, "MatMul") != 0;
  recipe_set(r, "adj_x",
             attr_bool(recipe_attr(r, is_batched ? "adj_x" : "transpose_a", ATTR_BOOL).bits));
  recipe_set(r, "adj_y",
             attr_bool(recipe_attr(r, is_batched ? "adj_y" : "transpose_b", ATTR_BOOL).bits));
}

/* BatchMatMulV3 multiplies in the type of its result. */
static void decompose_mixed_types(recipe *r) {
  TF_DataType type = recipe_type(r, "Tout");
  recipe_value x = recipe_cast(r, recipe_input(0), recipe_type(r, "Ta"), type);
  recipe_value y = recipe_cast(r, recipe_input(1), recipe_type(r, "Tb"), type);
  recipe_output(r, RECIPE_OP(r, "BatchMatMulV2", type, x, y));
  pass_transposes(r);
}

static void multiply_by(recipe *r, const char *op, TF_DataType type) {
  recipe_output(r, RECIPE_OP(r, op, type, recipe_input(0), recipe_input(1)));
  pass_transposes(r);
}

static void decompose_into_v1(recipe *r) {
  r->check = recipe_check_ranks;
  multiply_by(r, "BatchMatMul", recipe_type(r, "T"));
}

static void decompose_into_v2(recipe *r) {
  r->check = strcmp(r->def->name, "MatMul") == 0 ? recipe_check_ranks : recipe_check_shapes;
  multiply_by(r, "BatchMatMulV2", recipe_type(r, "T"));
}

static void decompose_into_v3(recipe *r) {
  static const char *const types[] = {"Ta", "Tb", "Tout"};
  multiply_by(r, "BatchMatMulV3", DTYPE_NONE);
  for (size_t i = 0; i < COUNT_OF(types); i++)
    recipe_set(r, types[i], attr_type(recipe_type(r, "T")));
}

static void decompose_into_einsum(recipe *r) {
  static const char *const equations[2][2] = {{"...ik,...kj->...ij", "...ik,...jk->...ij"},
                                              {"...ki,...kj->...ij", "...ki,...jk->...ij"}};
  const char *chosen =
      equations[recipe_attr(r, "adj_x", ATTR_BOOL).bits][recipe_attr(r, "adj_y", ATTR_BOOL).bits];
  r->check = recipe_check_ranks;
  recipe_output(r, RECIPE_OP(r, "Einsum", recipe_type(r, "T"), recipe_input(0), recipe_input(1)));
  recipe_set(r, "N", attr_int(2));
  attr_value equation;
  if (attr_make_bytes(&equation, ATTR_STRING, chosen, strlen(chosen), &r->failure) == TF_OK)
    recipe_set(r, "equation", equation);
}

/* Not for complex numbers, which only some of these ops conjugate. */
#define OR_ELSE(function) \
  OPTIONAL_DECOMPOSITION(function, TYPES("T", DECOMPOSED_REALS &ENGINE_WIDE_NUMBERS))

#define MULTIPLIES(function, ...) \
  .code = {.create = create, .compute = (function), .data = (const char *const[]){__VA_ARGS__}}
#define KERNELS(...)                                                       \
  KERNEL(.devices = ON_CPU, TYPES("T", ENGINE_WIDE_NUMBERS | OTHER_TYPES), \
         MULTIPLIES(__VA_ARGS__)),                                         \
      KERNEL(.devices = ON_GPU, TYPES("T", ENGINE_WIDE_NUMBERS), MULTIPLIES(__VA_ARGS__))

#define MIXED_TYPES COMPUTABLE(DTYPES_NUMBERS)

static const builtin_op ops[] = {
    OP("MatMul", infer_matmul, KERNELS(compute, "transpose_a", "transpose_b"),
       OR_ELSE(decompose_into_v2), OR_ELSE(decompose_into_v1)),
    OP("BatchMatMul", infer_equal_batches, KERNELS(compute_equal_batches, "adj_x", "adj_y"),
       OR_ELSE(decompose_into_v2)),
    OP("BatchMatMulV2", infer_batch_matmul, KERNELS(compute_batch, "adj_x", "adj_y"),
       OR_ELSE(decompose_into_v3), OR_ELSE(decompose_into_einsum)),
    OP("BatchMatMulV3", infer_batch_matmul,
       DECOMPOSITION(
           decompose_mixed_types,
           .constraints = {{"Ta", MIXED_TYPES}, {"Tb", MIXED_TYPES}, {"Tout", MIXED_TYPES}},
           .uses = "Cast BatchMatMulV2")),
};

OP_TABLE(linalg_matmul_ops, ops);
