/* LowerBound, UpperBound and Bucketize, which search sorted numbers by bisection. */
#include "ops/elements.h"
#include "ops/family.h"
#include "ops/host.h"

enum { WORK_PER_SEARCH = 1000 };

typedef struct search_job {
  TF_DataType sorted_dtype;
  const void *sorted;
  int64_t length;         /* of each row of `sorted` */
  int64_t values_per_row; /* that are looked for in it */
  bool is_upper;
  const TF_Tensor *values, *output;
} search_job;

/* Bucketize compares an integer with a boundary as a float, as TensorFlow does. */
static ALWAYS_INLINE double as_real(TF_DataType dtype, const void *data, int64_t position) {
  if (dtype_set_has(DTYPES_FLOATING, dtype)) return real_at(dtype, data, position);
  return (float)integer_at(dtype, data, position);
}

/* How many of the row's elements are less than the value or, for an upper bound, not greater. */
static ALWAYS_INLINE int64_t bisect(const search_job *job, TF_DataType dtype, bool is_upper,
                                    int64_t row_start, int64_t index) {
  const TF_Tensor *values = job->values;
  bool is_real = dtype_set_has(DTYPES_FLOATING, dtype);
  /* Flipping the top bit gives unsigned numbers the order of signed ones. */
  int64_t flip = dtype == TF_UINT64 ? INT64_MIN : 0, first = row_start;
  double real = is_real ? as_real(values->dtype, tensor_data(values), index) : 0;
  int64_t integer = is_real ? 0 : integer_at(dtype, tensor_data(values), index) ^ flip;
  for (int64_t length = job->length; length > 0;) {
    int64_t half = length / 2;
    bool is_after;
    if (is_real) {
      double middle = real_at(dtype, job->sorted, first + half);
      is_after = is_upper ? !(real < middle) : middle < real;
    } else {
      int64_t middle = integer_at(dtype, job->sorted, first + half) ^ flip;
      is_after = is_upper ? middle <= integer : middle < integer;
    }
    /* Arithmetic instead of a branch, which would be mispredicted half of the time. */
    first += -(int64_t)is_after & (half + 1);
    length = (length - is_after) / 2;
  }
  return first - row_start;
}

static ALWAYS_INLINE void search_as(const search_job *job, TF_DataType dtype, int64_t begin,
                                    int64_t end) {
  for (int64_t row = begin / job->values_per_row; begin < end; row++) {
    int64_t row_end = (row + 1) * job->values_per_row, start = row * job->length;
    for (; begin < end && begin < row_end; begin++)
      index_set(job->output, begin,
                job->is_upper ? bisect(job, dtype, true, start, begin)
                              : bisect(job, dtype, false, start, begin));
  }
}

static void search(void *state, int64_t begin, int64_t end) {
  const search_job *job = state;
  if (job->sorted_dtype == TF_FLOAT)
    search_as(job, TF_FLOAT, begin, end);
  else
    search_as(job, job->sorted_dtype, begin, end);
}

static TF_Code bound_rule(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape sorted = rule_shape(inputs, 0), values = rule_shape(inputs, 1);
  STATUS_RETURN_IF_ERROR(rule_rank(sorted, 2, "sorted_inputs", status));
  STATUS_RETURN_IF_ERROR(rule_rank(values, 2, "values", status));
  shape_buffer_set(out, (shape){2, (int64_t[]){rule_dim(values, 0), rule_dim(values, 1)}});
  if (rule_merge_dim(&out->dims[0], rule_dim(sorted, 0))) return TF_OK;
  return status_invalid(status, "sorted_inputs %s and values %s must have the same number of rows",
                        SHAPE_STRING(sorted), SHAPE_STRING(values));
}

SHAPE_FUNCTION(infer_bound, bound_rule)

static void compute_bound(void *is_upper, TF_OpKernelContext *context) {
  const TF_Tensor *sorted = context->inputs[0], *values = context->inputs[1];
  TF_Tensor *output = kernel_output_by_rule(context, bound_rule);
  if (!output) return;
  search_job job = {sorted->dtype,
                    tensor_data(sorted),
                    tensor_dims(sorted)[1],
                    tensor_dims(values)[1],
                    *(const bool *)is_upper,
                    values,
                    output};
  if (job.length > INT32_MAX && output->dtype == TF_INT32)
    status_format(&context->status, TF_INVALID_ARGUMENT,
                  "the rows have %lld elements, so out_type must be int64", (long long)job.length);
  else
    kernel_parallel_for(context, output->count, WORK_PER_SEARCH, search, &job);
}

static TF_Code read_boundaries(const attr_set *attrs, attr_value *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "boundaries", ATTR_FLOAT, true, out, status));
  const attr_value *items = attr_items(*out);
  for (size_t i = 1; i < attr_length(*out); i++)
    if (attr_as_float(items[i]) < attr_as_float(items[i - 1]))
      return status_invalid(status, "boundaries must be sorted, but %g follows %g",
                            attr_as_float(items[i]), attr_as_float(items[i - 1]));
  return TF_OK;
}

static void infer_bucketize(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (read_boundaries(&context->attrs, &(attr_value){0}, status) == TF_OK)
    rule_infer_unchanged(context, status);
}

typedef struct boundaries {
  int64_t count;
  float values[];
} boundaries;

static void *create_bucketize(TF_OpKernelConstruction *construction) {
  attr_value list;
  if (read_boundaries(&construction->attrs, &list, &construction->status) != TF_OK) return NULL;
  boundaries *self =
      kernel_new_state(construction, sizeof *self + attr_length(list) * sizeof(float));
  for (size_t i = 0; self && i < attr_length(list); i++)
    self->values[self->count++] = attr_as_float(attr_items(list)[i]);
  return self;
}

static void compute_bucketize(void *state, TF_OpKernelContext *context) {
  const boundaries *self = state;
  const TF_Tensor *input = context->inputs[0];
  TF_Tensor *output = kernel_allocate_output(context, 0, tensor_shape(input));
  search_job job = {TF_FLOAT, self->values, self->count, input->count, true, input, output};
  if (output) kernel_parallel_for(context, output->count, WORK_PER_SEARCH, search, &job);
}

#define BOUND_KERNEL(is_upper)                                                 \
  KERNEL(.devices = ON_CPU, TYPES("T", DTYPES_REAL), .index_attr = "out_type", \
         .code = {.compute = compute_bound, .data = &(const bool){is_upper}})

static const builtin_op ops[] = {
    OP("LowerBound", infer_bound, BOUND_KERNEL(false)),
    OP("UpperBound", infer_bound, BOUND_KERNEL(true)),
    OP("Bucketize", infer_bucketize,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"),
              .code = {.create = create_bucketize,
                       .compute = compute_bucketize,
                       .destroy = mem_free})),
};

OP_TABLE(search_bounds_ops, ops);
