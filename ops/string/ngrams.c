/* StringNGrams, which joins each run of neighbouring tokens in the rows of a ragged tensor. */
#include "ops/host.h"
#include "ops/ragged/ragged.h"
#include "ops/string/strings.h"

/* The output grows with the square of the padding, which only an attribute declares. */
enum { MOST_PADDING = 1024 };

typedef struct ngram_options {
  TF_StringView separator, left_pad, right_pad;
  attr_value widths;
  int pad_width; /* negative for as much as leaves one token in an n-gram */
  bool keeps_short;
} ngram_options;

static int64_t padding_for(const ngram_options *options, int64_t width) {
  return options->pad_width < 0 || options->pad_width >= width ? width - 1 : options->pad_width;
}

static TF_Code read_options(const attr_set *attrs, ngram_options *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "separator", &out->separator, status));
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "left_pad", &out->left_pad, status));
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "right_pad", &out->right_pad, status));
  STATUS_RETURN_IF_ERROR(
      rule_attr_bool(attrs, "preserve_short_sequences", &out->keeps_short, status));
  STATUS_RETURN_IF_ERROR(
      rule_attr_int_between(attrs, "pad_width", INT32_MIN, MOST_PADDING, &out->pad_width, status));
  STATUS_RETURN_IF_ERROR(attr_set_get(attrs, "ngram_widths", ATTR_INT, true, &out->widths, status));
  int most = out->pad_width < 0 ? MOST_PADDING + 1 : INT32_MAX;
  for (size_t i = 0; i < attr_length(out->widths); i++) {
    int64_t width = attr_items(out->widths)[i].bits;
    if (width < 1 || width > most)
      return status_invalid(status, "ngram_widths has %lld, but each must be in [1, %d]",
                            (long long)width, most);
  }
  return TF_OK;
}

CREATE_FUNCTION(create_ngrams, ngram_options, read_options)

static void infer_ngrams(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (read_options(&context->attrs, &(ngram_options){0}, status) == TF_OK &&
      rule_rank(context->inputs[0], 1, "the data", status) == TF_OK &&
      rule_rank(context->inputs[1], 1, "data_splits", status) == TF_OK &&
      shape_inference_set_output(context, 0, (shape){1, &(int64_t){SHAPE_UNKNOWN}}, status) ==
          TF_OK)
    shape_inference_set_output(context, 1, (shape){1, &(int64_t){rule_dim(context->inputs[1], 0)}},
                               status);
}

typedef struct ngram_job {
  const ngram_options *options;
  const TF_Tensor *tokens, *splits;
  TF_Tensor *ngrams, *ngram_splits;
  atomic_bool ran_out;
} ngram_job;

static int64_t count_of_width(const ngram_options *options, int64_t length, int64_t width) {
  int64_t count = length + 2 * padding_for(options, width) - width + 1;
  return count > 0 ? count : 0;
}

static TF_Code count_ngrams(const ngram_job *self, int64_t *out_total, TF_Status *status) {
  const ngram_options *options = self->options;
  *out_total = 0;
  for (int64_t row = 0; row < self->splits->count; row++) {
    STATUS_RETURN_IF_ERROR(strings_set_split(self->ngram_splits, row, *out_total, status));
    /* As in TensorFlow, if no row has a token then padding alone makes no n-grams. */
    if (row + 1 == self->splits->count || self->tokens->count == 0) continue;
    int64_t length = index_at(self->splits, row + 1) - index_at(self->splits, row), count = 0;
    for (size_t i = 0; i < attr_length(options->widths); i++)
      count += count_of_width(options, length, attr_items(options->widths)[i].bits);
    bool is_short = options->keeps_short && length > 0 && count == 0;
    if (is_short && options->pad_width < 0)
      return status_invalid(status,
                            "pad_width is %d, but without ngram_widths must not be negative",
                            options->pad_width);
    *out_total += count + is_short;
  }
  return TF_OK;
}

/* Joins `width` places from `first` on, of which those outside [begin, end) are padding. */
static void join_places(const ngram_job *self, int64_t begin, int64_t end, int64_t first,
                        int64_t width, text *out) {
  const ngram_options *options = self->options;
  for (int64_t i = first; i < first + width; i++) {
    if (i > first) string_append(out, options->separator);
    string_append(out, i < begin  ? options->left_pad
                       : i >= end ? options->right_pad
                                  : string_at(self->tokens, i));
  }
}

static bool write_row(const ngram_job *self, int64_t row, text *ngram) {
  const ngram_options *options = self->options;
  int64_t begin = index_at(self->splits, row), end = index_at(self->splits, row + 1);
  int64_t place = index_at(self->ngram_splits, row);
  for (size_t i = 0; i < attr_length(options->widths); i++) {
    int64_t width = attr_items(options->widths)[i].bits,
            first = begin - padding_for(options, width);
    for (int64_t count = count_of_width(options, end - begin, width); count > 0; count--) {
      join_places(self, begin, end, first++, width, ngram);
      if (string_set_text(self->ngrams, place++, ngram, NULL) != TF_OK) return false;
    }
  }
  if (place == index_at(self->ngram_splits, row + 1)) return true;
  /* The row is too short for any width, and is kept whole. */
  int64_t padding = options->pad_width;
  join_places(self, begin, end, begin - padding, end - begin + 2 * padding, ngram);
  return string_set_text(self->ngrams, place, ngram, NULL) == TF_OK;
}

static void write_rows(void *job, int64_t begin, int64_t end) {
  ngram_job *self = job;
  text ngram = {0};
  for (int64_t row = begin; row < end && !self->ran_out; row++)
    if (!write_row(self, row, &ngram)) self->ran_out = true;
  text_destroy(&ngram);
}

static void compute_ngrams(void *options, TF_OpKernelContext *context) {
  enum { WORK_PER_NGRAM = 2000 };
  ngram_job job = {options, context->inputs[0], context->inputs[1], NULL, NULL, false};
  int64_t total, rows = job.splits->count - 1;
  if (rule_rank(tensor_shape(job.splits), 1, "data_splits", &context->status) != TF_OK ||
      ragged_check_splits(job.splits, job.tokens->count, RAGGED_ALL, &context->status) != TF_OK ||
      !(job.ngram_splits = kernel_allocate_output(context, 1, tensor_shape(job.splits))) ||
      count_ngrams(&job, &total, &context->status) != TF_OK ||
      !(job.ngrams = kernel_allocate_output(context, 0, (shape){1, &total})) || total == 0)
    return;
  kernel_parallel_for(context, rows, WORK_PER_NGRAM * (total / rows + 1), write_rows, &job);
  if (job.ran_out) status_no_memory(&context->status);
}

static const builtin_op ops[] = {
    OP("StringNGrams", infer_ngrams,
       KERNEL(.devices = ON_CPU, .index_attr = "Tsplits",
              KERNEL_CREATED(create_ngrams, compute_ngrams))),
};

OP_TABLE(string_ngrams_ops, ops);
