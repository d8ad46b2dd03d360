/* The ops that hash strings into buckets, and Fingerprint. */
#include "ops/host.h"
#include "ops/string/hashes.h"
#include "ops/string/strings.h"

typedef struct bucketing {
  uint64_t (*hash)(const char *bytes, size_t length); /* NULL for SipHash */
  uint64_t key[2];
  uint64_t bucket_count;
} bucketing;

static TF_Code read_key(const attr_set *attrs, bucketing *out, TF_Status *status) {
  attr_value key;
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "key", ATTR_INT, true, &key, status));
  if (attr_length(key) != COUNT_OF(out->key))
    return status_invalid(status, "key has %zu numbers, but must have 2", attr_length(key));
  for (size_t i = 0; i < COUNT_OF(out->key); i++) out->key[i] = (uint64_t)attr_items(key)[i].bits;
  return TF_OK;
}

UNCHANGED_SHAPE_FUNCTION(infer_strong, bucketing, read_key)

static const bucketing with_murmur = {.hash = hashes_murmur64},
                       with_farmhash = {.hash = hashes_fingerprint64}, with_siphash = {0};

/* The row's data is one of those three. */
static void *create_buckets(TF_OpKernelConstruction *construction) {
  bucketing self = *(const bucketing *)construction->plan->code.data;
  self.bucket_count = (uint64_t)kernel_attr(construction, "num_buckets").bits;
  if (!self.hash && read_key(&construction->attrs, &self, &construction->status) != TF_OK)
    return NULL;
  bucketing *state = kernel_new_state(construction, sizeof *state);
  if (state) *state = self;
  return state;
}

typedef struct bucket_job {
  const bucketing *how;
  const TF_Tensor *input;
  uint64_t *output;
} bucket_job;

static void hash_range(void *job, int64_t begin, int64_t end) {
  const bucket_job *self = job;
  const bucketing *how = self->how;
  for (int64_t i = begin; i < end; i++) {
    TF_StringView string = string_at(self->input, i);
    uint64_t hash = how->hash ? how->hash(string.data, string.len)
                              : hashes_siphash(how->key, string.data, string.len);
    self->output[i] = hash % how->bucket_count;
  }
}

static void compute_buckets(void *state, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  TF_Tensor *output = kernel_allocate_output(context, 0, tensor_shape(input));
  if (output)
    kernel_parallel_for(context, input->count, strings_work(input, 0), hash_range,
                        &(bucket_job){state, input, tensor_data(output)});
}

static TF_Code rule_fingerprint(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank_at_least(rule_shape(inputs, 0), 1, "the data", status));
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 1), 0, "the method", status));
  const TF_Tensor *method = rule_value(inputs, 1);
  bool is_known = method && method->count == 1;
  if (is_known && method->dtype != TF_STRING)
    return status_invalid(status, "the method is %s, but must be a string",
                          dtype_name(method->dtype));
  if (is_known && !string_is(string_at(method, 0), "farmhash64"))
    return status_invalid(status, "the method is %s, but must be 'farmhash64'",
                          QUOTED_STRING(string_at(method, 0)));
  int64_t dims[] = {rule_dim(rule_shape(inputs, 0), 0),
                    is_known ? (int64_t)sizeof(uint64_t) : SHAPE_UNKNOWN};
  shape_buffer_set(out, (shape){2, dims});
  return TF_OK;
}

SHAPE_FUNCTION(infer_fingerprint, rule_fingerprint)

/* A row of several strings has the fingerprint of their fingerprints. */
static uint64_t fingerprint_strings(const TF_Tensor *input, int64_t first, int64_t count,
                                    uint64_t *scratch) {
  for (int64_t i = 0; i < count; i++) {
    TF_StringView string = string_at(input, first + i);
    scratch[i] = hashes_fingerprint64(string.data, string.len);
  }
  if (count == 1) return scratch[0];
  return hashes_fingerprint64((const char *)scratch, (size_t)count * sizeof *scratch);
}

static void compute_fingerprint(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  TF_Tensor *output = kernel_output_by_rule(context, rule_fingerprint);
  if (!output) return;
  int64_t rows = tensor_dims(input)[0], row_count = input->count / rows;
  size_t row_bytes = tensor_bytes(input) / (size_t)rows;
  uint64_t *scratch = NULL;
  if (input->dtype == TF_STRING && !(scratch = mem_zeroed((size_t)row_count, sizeof *scratch))) {
    status_no_memory(&context->status);
    return;
  }
  for (int64_t row = 0; row < rows; row++) {
    const char *bytes = row_bytes ? (const char *)tensor_data(input) + (size_t)row * row_bytes : "";
    uint64_t print = scratch ? fingerprint_strings(input, row * row_count, row_count, scratch)
                             : hashes_fingerprint64(bytes, row_bytes);
    memcpy((char *)tensor_data(output) + (size_t)row * sizeof print, &print, sizeof print);
  }
  mem_free(scratch);
}

#define BUCKETS_KERNEL(how, require_function)                       \
  KERNEL(.devices = ON_CPU, .code = {.require = (require_function), \
                                     .create = create_buckets,      \
                                     .compute = compute_buckets,    \
                                     .destroy = mem_free,           \
                                     .data = &(how),                \
                                     .ignores_float_mode = true})

static const builtin_op ops[] = {
    OP("StringToHashBucket", rule_infer_unchanged, BUCKETS_KERNEL(with_murmur, NULL)),
    OP("StringToHashBucketFast", rule_infer_unchanged,
       BUCKETS_KERNEL(with_farmhash, hashes_require_farmhash)),
    OP("StringToHashBucketStrong", infer_strong,
       BUCKETS_KERNEL(with_siphash, hashes_require_siphash)),
    OP_WITH_TRAITS(
        "Fingerprint", OP_CONSTRAINS_MORE, infer_fingerprint,
        KERNEL(.devices = ON_CPU, TYPES("T", (DTYPES_ALL & ~DTYPES_BOXED) | DTYPE_BIT(TF_STRING)),
               .code = {.require = hashes_require_farmhash, .compute = compute_fingerprint})),
};

OP_TABLE(string_buckets_ops, ops);
