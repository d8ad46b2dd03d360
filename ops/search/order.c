/* NthElement and InTopK, which ask where an element stands in the order of its row. */
#include <math.h>

#include "core/hash.h"
#include "ops/elements.h"
#include "ops/family.h"
#include "ops/host.h"

/* In ascending order, or descending if `is_reversed`. A NaN comes last either way. */
static uint64_t sort_key(const TF_Tensor *tensor, int64_t position, bool is_reversed) {
  const uint64_t top = UINT64_C(1) << 63;
  uint64_t key;
  if (dtype_set_has(DTYPES_FLOATING, tensor->dtype)) {
    double value = real_at(tensor->dtype, tensor_data(tensor), position);
    if (isnan(value)) return UINT64_MAX;
    memcpy(&key, &value, sizeof key);
    key = key & top ? ~key : key | top;
  } else {
    key = (uint64_t)integer_at(tensor->dtype, tensor_data(tensor), position);
    if (tensor->dtype != TF_UINT64) key ^= top;
  }
  return is_reversed ? ~key : key;
}

/* Quickselect, which spoils the keys. Its pivots are random, so no input makes it quadratic. */
static uint64_t select_key(uint64_t *keys, int64_t count, int64_t n) {
  for (uint64_t random = (uintptr_t)keys; count > 1;) {
    random = hash_mix(random, (uint64_t)count);
    uint64_t pivot = keys[random % (uint64_t)count];
    int64_t less = 0, greater = 0, kept = 0;
    for (int64_t i = 0; i < count; i++) {
      less += keys[i] < pivot;
      greater += keys[i] > pivot;
    }
    if (n >= less && n < count - greater) return pivot;
    uint64_t flip = n < less ? 0 : UINT64_MAX;
    if (n >= less) n -= count - greater;
    for (int64_t i = 0; i < count; i++) {
      uint64_t key = keys[i];
      keys[kept] = key;
      kept += (key ^ flip) < (pivot ^ flip);
    }
    count = kept;
  }
  return keys[0];
}

typedef struct nth_job {
  const TF_Tensor *input, *output;
  int64_t length, n;
  bool is_reversed;
} nth_job;

static void select_in_rows(void *state, int64_t begin, int64_t end, void *scratch) {
  const nth_job *job = state;
  size_t size = dtype_size(job->input->dtype);
  uint64_t *keys = scratch;
  for (int64_t row = begin; row < end; row++) {
    int64_t at = row * job->length;
    for (int64_t i = 0; i < job->length; i++)
      keys[i] = sort_key(job->input, at + i, job->is_reversed);
    uint64_t chosen = select_key(keys, job->length, job->n);
    while (sort_key(job->input, at, job->is_reversed) != chosen) at++;
    set_bits(tensor_data(job->output), row, size, bits_at(tensor_data(job->input), at, size));
  }
}

static TF_Code nth_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape input = rule_shape(inputs, 0);
  rule_int n;
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(input, 1, "input", status));
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, 1, 0, "n", &n, status));
  if (n.known && (uint64_t)n.value >= ((uint64_t)rule_dim(input, -1) & INT64_MAX))
    return status_invalid(status, "n is %lld, but must be an index of the last dimension of %s",
                          (long long)n.value, SHAPE_STRING(input));
  shape_buffer_set(out, input);
  shape_buffer_remove(out, out->rank - 1);
  return TF_OK;
}

SHAPE_FUNCTION(infer_nth, nth_rule)

static void compute_nth(void *reverse, TF_OpKernelContext *context) {
  enum { WORK_PER_ELEMENT = 300 };
  const TF_Tensor *input = context->inputs[0];
  TF_Tensor *output = kernel_output_by_rule(context, nth_rule);
  if (!output) return;
  nth_job job = {.input = input,
                 .output = output,
                 .length = input->count / output->count,
                 .n = *(const int32_t *)tensor_data(context->inputs[1]),
                 .is_reversed = ((const attr_value *)reverse)->bits};
  kernel_parallel_for_with_scratch(context, output->count, job.length * WORK_PER_ELEMENT,
                                   (size_t)job.length * sizeof(uint64_t), select_in_rows, &job);
}

static TF_Code in_top_k_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape predictions = rule_shape(inputs, 0);
  STATUS_RETURN_IF_ERROR(rule_rank(predictions, 2, "predictions", status));
  if (inputs->count > 2) STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 2), 0, "k", status));
  shape_buffer_set(out, (shape){1, &(int64_t){rule_dim(predictions, 0)}});
  return rule_merge_shape(out, rule_shape(inputs, 1), "a column of predictions and targets",
                          status);
}

SHAPE_FUNCTION(infer_in_top_k, in_top_k_rule)

/* Ties count in the target's favour. A row with a number that is not finite has no top. */
static bool is_in_top_k(const float *row, int64_t classes, int64_t target, int64_t k) {
  if (target < 0 || target >= classes) return false;
  enum { BLOCK = 64 }; /* for a vector loop, between looks at the answer */
  for (int64_t begin = 0; begin < classes; begin += BLOCK) {
    int greater = 0, not_finite = 0;
    for (int64_t i = begin; i < (classes - begin < BLOCK ? classes : begin + BLOCK); i++) {
      greater += row[i] > row[target];
      not_finite |= !isfinite(row[i]);
    }
    if (not_finite || greater >= k) return false;
    k -= greater;
  }
  return true;
}

/* The state is InTopK's attribute. */
static void compute_in_top_k(void *state, TF_OpKernelContext *context) {
  TF_Tensor *const *inputs = context->inputs;
  TF_Tensor *output = kernel_output_by_rule(context, in_top_k_rule);
  if (!output) return;
  int64_t k = state ? ((const attr_value *)state)->bits
                    : integer_at(inputs[2]->dtype, tensor_data(inputs[2]), 0);
  int64_t classes = tensor_dims(inputs[0])[1];
  rule_ints targets = indices_of(inputs[1]);
  const float *predictions = tensor_data(inputs[0]);
  for (int64_t i = 0; i < output->count; i++)
    ((bool *)tensor_data(output))[i] =
        is_in_top_k(predictions + i * classes, classes, rule_int_at(&targets, i), k);
}

#define COMPUTES_WITH(function, attr) \
  .code = {.create = kernel_keep_attr, .compute = (function), .destroy = mem_free, .data = (attr)}

static const builtin_op ops[] = {
    OP("NthElement", infer_nth,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), COMPUTES_WITH(compute_nth, "reverse"))),
    OP("InTopK", infer_in_top_k,
       KERNEL(.devices = ON_CPU, .index_attr = "T", COMPUTES_WITH(compute_in_top_k, "k"))),
    OP("InTopKV2", infer_in_top_k,
       KERNEL(.devices = ON_CPU, .index_attr = "T", .code = {.compute = compute_in_top_k})),
};

OP_TABLE(search_order_ops, ops);
