/* StringSplit and StringSplitV2, which give each string's tokens as a row of a sparse tensor.
 *
 * Every string is split twice: to count its tokens, and then to write them where the counts say. */
#include "ops/host.h"
#include "ops/string/strings.h"

typedef struct splitting splitting;

/* The tokens of one string. */
typedef struct row {
  splitting *of;
  int64_t index, count;
} row;

struct splitting {
  void (*split)(TF_StringView input, row *out);
  const TF_Tensor *input;
  TF_StringView separator;
  int64_t most_splits; /* negative for no limit */
  bool skips_empty;
  bool is_delimiter[UINT8_MAX + 1];
  int64_t *starts;  /* each row's count, and then the place of its first token */
  int64_t *indices; /* NULL while tokens are only counted */
  TF_Tensor *tokens;
  atomic_bool ran_out;
};

static ALWAYS_INLINE void add_token(row *self, const char *begin, const char *end) {
  splitting *job = self->of;
  if (job->indices) {
    int64_t place = job->starts[self->index] + self->count;
    job->indices[2 * place] = self->index;
    job->indices[2 * place + 1] = self->count;
    if (string_set(job->tokens, place, (TF_StringView){begin, (size_t)(end - begin)}, NULL) !=
        TF_OK)
      job->ran_out = true;
  }
  self->count++;
}

static void split_into_bytes(TF_StringView input, row *out) {
  for (size_t i = 0; i < input.len; i++) add_token(out, input.data + i, input.data + i + 1);
}

static void split_at_delimiters(TF_StringView input, row *out) {
  const splitting *job = out->of;
  size_t start = 0;
  for (size_t i = 0; input.len > 0 && i <= input.len; i++) {
    if (i < input.len && !job->is_delimiter[(uint8_t)input.data[i]]) continue;
    if (i > start || !job->skips_empty) add_token(out, input.data + start, input.data + i);
    start = i + 1;
  }
}

static void split_at_separator(TF_StringView input, row *out) {
  TF_StringView separator = out->of->separator;
  const char *at = input.data, *end = at + input.len, *found;
  while (out->count != out->of->most_splits &&
         (found = memmem(at, (size_t)(end - at), separator.data, separator.len))) {
    add_token(out, at, found);
    at = found + separator.len;
  }
  add_token(out, at, end);
}

static void split_at_spaces(TF_StringView input, row *out) {
  const bool *is_space = out->of->is_delimiter;
  const char *at = input.data, *end = at + input.len;
  for (;;) {
    while (at < end && is_space[(uint8_t)*at]) at++;
    if (out->count == out->of->most_splits) break;
    if (at == end) return;
    const char *begin = at;
    while (at < end && !is_space[(uint8_t)*at]) at++;
    add_token(out, begin, at);
  }
  add_token(out, at, end);
}

static void split_range(void *job, int64_t begin, int64_t end) {
  splitting *self = job;
  for (int64_t i = begin; i < end; i++) {
    row tokens = {self, i, 0};
    TF_StringView input = string_at(self->input, i);
    self->split(input.len ? input : (TF_StringView){"", 0}, &tokens);
    if (!self->indices) self->starts[i] = tokens.count;
  }
}

static void split_all(splitting *self, TF_OpKernelContext *context) {
  int64_t rows = self->input->count, total = 0, longest = 0;
  if (!(self->starts = mem_zeroed((size_t)rows, sizeof *self->starts))) {
    status_no_memory(&context->status);
    return;
  }
  kernel_parallel_for(context, rows, strings_work(self->input, 2), split_range, self);
  for (int64_t i = 0; i < rows; i++) {
    int64_t count = self->starts[i];
    self->starts[i] = total;
    total += count;
    if (count > longest) longest = count;
  }
  TF_Tensor *indices = rows_output_matrix(context, 0, total, 2);
  self->tokens = rows_output_vector(context, 1, total);
  TF_Tensor *dims = rows_output_vector(context, 2, 2);
  if (dims) memcpy(tensor_data(dims), (int64_t[]){rows, longest}, 2 * sizeof(int64_t));
  if (dims && total > 0) {
    self->indices = tensor_data(indices);
    kernel_parallel_for(context, rows, strings_work(self->input, 4), split_range, self);
    if (self->ran_out) status_no_memory(&context->status);
  }
  mem_free(self->starts);
}

static TF_Code check_ranks(shape input, shape separator, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(input, 1, "the input", status));
  return rule_rank(separator, 0, "the separator", status);
}

static void infer_split(TF_ShapeInferenceContext *context, TF_Status *status) {
  check_ranks(context->inputs[0], context->inputs[1], status);
  rows_infer_matrix(context, 0, SHAPE_UNKNOWN, 2, status);
  rows_infer_vector(context, 1, SHAPE_UNKNOWN, status);
  rows_infer_vector(context, 2, 2, status);
}

static bool read_inputs(splitting *self, TF_OpKernelContext *context) {
  self->input = context->inputs[0];
  if (check_ranks(tensor_shape(self->input), tensor_shape(context->inputs[1]), &context->status) !=
      TF_OK)
    return false;
  self->separator = string_at(context->inputs[1], 0);
  return true;
}

/* Each byte of the delimiter splits. */
static void compute_split(void *skip_empty, TF_OpKernelContext *context) {
  splitting job = {.skips_empty = ((const attr_value *)skip_empty)->bits};
  if (!read_inputs(&job, context)) return;
  for (size_t i = 0; i < job.separator.len; i++)
    job.is_delimiter[(uint8_t)job.separator.data[i]] = true;
  job.split = job.separator.len ? split_at_delimiters : split_into_bytes;
  split_all(&job, context);
}

static TF_Code read_most_splits(const attr_set *attrs, int *out, TF_Status *status) {
  return rule_attr_int_between(attrs, "maxsplit", INT32_MIN, INT32_MAX, out, status);
}

CREATE_FUNCTION(create_split_v2, int, read_most_splits)

static void infer_split_v2(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (read_most_splits(&context->attrs, &(int){0}, status) == TF_OK) infer_split(context, status);
}

/* The whole separator splits or, if it is empty, each run of white space. */
static void compute_split_v2(void *most_splits, TF_OpKernelContext *context) {
  splitting job = {.most_splits = *(const int *)most_splits};
  if (!read_inputs(&job, context)) return;
  for (int byte = 0; byte <= ' '; byte++) job.is_delimiter[byte] = string_is_space((char)byte);
  /* With no split at all, the white space at the start stays too. */
  job.split = job.separator.len || job.most_splits == 0 ? split_at_separator : split_at_spaces;
  split_all(&job, context);
}

static const builtin_op ops[] = {
    OP("StringSplit", infer_split,
       KERNEL(.devices = ON_CPU, KERNEL_MOVES_WITH(compute_split, "skip_empty"))),
    OP("StringSplitV2", infer_split_v2,
       KERNEL(.devices = ON_CPU, KERNEL_CREATED(create_split_v2, compute_split_v2))),
};

OP_TABLE(string_split_ops, ops);
