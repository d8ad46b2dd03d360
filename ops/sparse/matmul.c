/* SparseTensorDenseMatMul. The sparse matrix's entries may come in any order. */
#include "ops/sparse/combine.h"
#include "ops/sparse/number.h"
#include "ops/sparse/sparse.h"

typedef struct sparse_product {
  sparse_tensor a;
  bool adjoint_a, adjoint_b;
  int64_t dims[2], depth; /* the result's, and the size that is summed over */
} sparse_product;

static TF_Code product_rule(const rule_inputs *inputs, const attr_set *attrs, sparse_product *out,
                            TF_Status *status) {
  shape b = rule_shape(inputs, 3);
  rule_ints a_shape;
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "adjoint_a", &out->adjoint_a, status));
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "adjoint_b", &out->adjoint_b, status));
  STATUS_RETURN_IF_ERROR(sparse_rule(inputs, 0, 1, &out->a, status));
  if (!rule_merge_dim(&out->a.rank, 2))
    return status_invalid(status, "a has rank %lld, but must be a matrix", (long long)out->a.rank);
  STATUS_RETURN_IF_ERROR(rule_rank(b, 2, "b", status));
  STATUS_RETURN_IF_ERROR(rule_read_ints(inputs, 2, 1, 1, "a_shape", &a_shape, status));
  int64_t a[] = {SHAPE_UNKNOWN, SHAPE_UNKNOWN};
  for (int i = 0; i < 2 && a_shape.known && a_shape.count == 2; i++)
    if ((a[i] = rule_int_at(&a_shape, i)) < 0)
      return status_invalid(status, "a_shape[%d] is %lld, but may not be negative", i,
                            (long long)a[i]);
  out->dims[0] = a[out->adjoint_a];
  out->dims[1] = rule_dim(b, !out->adjoint_b);
  out->depth = a[!out->adjoint_a];
  if (rule_merge_dim(&out->depth, rule_dim(b, out->adjoint_b))) return TF_OK;
  return status_invalid(status, "a of shape %s%s cannot be multiplied by b of shape %s%s",
                        SHAPE_STRING(((shape){2, a})), out->adjoint_a ? ", transposed," : "",
                        SHAPE_STRING(b), out->adjoint_b ? ", transposed" : "");
}

static void infer_product(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  sparse_product product;
  if (product_rule(&inputs, &context->attrs, &product, status) == TF_OK)
    rule_set_outputs(context, (shape){2, product.dims}, status);
}

/* Sorts the entries by their row of the result. `starts` has two zeros more than there are rows. */
static void group_by_row(TF_OpKernelContext *context, const sparse_product *self, int64_t *starts,
                         int64_t *picks, TF_Tensor *weights) {
  const sparse_tensor *a = &self->a;
  for (int64_t i = 0; i < a->count; i++)
    starts[index_at(a->indices, 2 * i + self->adjoint_a) + 2]++;
  for (int64_t row = 0; row < self->dims[0]; row++) starts[row + 2] += starts[row + 1];
  bool conjugates = self->adjoint_a && dtype_is_complex(weights->dtype);
  for (int64_t i = 0; i < a->count; i++) {
    int64_t term = starts[index_at(a->indices, 2 * i + self->adjoint_a) + 1]++;
    picks[term] = index_at(a->indices, 2 * i + !self->adjoint_a);
    if (conjugates) {
      wide_number value = wide_at(a->values, i);
      wide_set(weights, term, (wide_number){0, value.real, -value.imaginary});
    } else {
      rows_copy(context, weights, term, a->values, i, 1);
    }
  }
}

/* Initializes an unset tensor with b's elements, in an order that has those of a term together. */
static bool arrange_b(TF_OpKernelContext *context, bool transposes, TF_Tensor *out) {
  const TF_Tensor *b = context->inputs[3];
  if (!transposes || b->count == 0) return tensor_init_shared(out, b, &context->status) == TF_OK;
  strided_map map;
  strided_map_transpose(&map, tensor_shape(b), (int[]){1, 0});
  return rows_temporary(context, b->dtype, tensor_shape(b), out) &&
         kernel_engines(context)->copy(context, b->dtype, tensor_data(out), tensor_data(b), &map);
}

static void compute_product(void *attrs, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  sparse_product self;
  if (product_rule(&inputs, attrs, &self, &context->status) != TF_OK) return;
  /* As in TensorFlow, an entry is not looked at when there is nothing to multiply it by. */
  if (context->inputs[3]->count == 0 || self.dims[0] == 0) self.a.count = 0;
  if (!sparse_check_entries(context, &self.a)) return;
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){2, self.dims});
  if (!output || output->count == 0) return;
  TF_Tensor weights = {0}, b = {0};
  workspace space = {.context = context};
  int64_t *starts = workspace_zeroed(&space, self.dims[0] + 2 + self.a.count, sizeof *starts);
  if (starts && rows_temporary(context, output->dtype, (shape){1, &self.a.count}, &weights) &&
      arrange_b(context, self.adjoint_b, &b)) {
    int64_t *picks = starts + self.dims[0] + 2;
    group_by_row(context, &self, starts, picks, &weights);
    combination_run(context, &(combination){output, tensor_data(&b), self.dims[1], starts, picks,
                                            &weights, COMBINE_SUM, self.adjoint_b});
  }
  tensor_clear(&b);
  tensor_clear(&weights);
  workspace_release(&space);
}

static const builtin_op ops[] = {
    OP("SparseTensorDenseMatMul", infer_product,
       KERNEL(TYPES("T", DTYPES_FLOATING | DTYPES_COMPLEX | DTYPE_BIT(TF_INT32)),
              .index_attr = "Tindices", HOST_CODE_WITH_ATTRS(compute_product))),
};

OP_TABLE(sparse_matmul_ops, ops);
