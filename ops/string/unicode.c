/* Decoding strings into code points, encoding those, and doing both at once. */
#include "ops/ragged/ragged.h"
#include "ops/string/encoding.h"

typedef enum error_policy { ERRORS_REPLACED, ERRORS_IGNORED, ERRORS_FAIL } error_policy;

typedef struct unicode_options {
  encoding from, to;
  error_policy errors;
  int replacement;
  bool replaces_controls;
  bool counts_controls_as_errors; /* those that it would replace, as only UnicodeTranscode does */
} unicode_options;

static TF_Code read_errors(const attr_set *attrs, unicode_options *out, TF_Status *status) {
  TF_StringView errors;
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "errors", &errors, status));
  out->errors = string_is(errors, "strict")   ? ERRORS_FAIL
                : string_is(errors, "ignore") ? ERRORS_IGNORED
                                              : ERRORS_REPLACED;
  return rule_attr_int_between(attrs, "replacement_char", 0, CODE_POINT_LAST, &out->replacement,
                               status);
}

static TF_Code read_encoding(const attr_set *attrs, const char *attr, encoding *out,
                             TF_Status *status) {
  TF_StringView name;
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, attr, &name, status));
  return encoding_find(name, out, status);
}

static TF_Code read_decoding(const attr_set *attrs, unicode_options *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(read_errors(attrs, out, status));
  STATUS_RETURN_IF_ERROR(
      rule_attr_bool(attrs, "replace_control_characters", &out->replaces_controls, status));
  return read_encoding(attrs, "input_encoding", &out->from, status);
}

static TF_Code read_encoding_options(const attr_set *attrs, unicode_options *out,
                                     TF_Status *status) {
  STATUS_RETURN_IF_ERROR(read_errors(attrs, out, status));
  return read_encoding(attrs, "output_encoding", &out->to, status);
}

static TF_Code read_transcoding(const attr_set *attrs, unicode_options *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(read_decoding(attrs, out, status));
  out->counts_controls_as_errors = true;
  return read_encoding(attrs, "output_encoding", &out->to, status);
}

CREATE_FUNCTION(create_decode, unicode_options, read_decoding)
CREATE_FUNCTION(create_encode, unicode_options, read_encoding_options)
CREATE_FUNCTION(create_transcode, unicode_options, read_transcoding)
UNCHANGED_SHAPE_FUNCTION(infer_transcode, unicode_options, read_transcoding)

/* decoder_next, with the options' treatment of errors and control characters. If it fails `status`,
 * it returns false. */
static bool next_character(const unicode_options *options, decoder *reader, int32_t *out,
                           size_t *out_start, TF_Status *status) {
  while (decoder_next(reader, out, out_start)) {
    if (*out >= (options->replaces_controls ? ' ' : 0)) return true;
    bool is_invalid = *out == CODE_POINT_INVALID;
    if (options->errors == ERRORS_FAIL && (is_invalid || options->counts_controls_as_errors)) {
      status_format(status, TF_INVALID_ARGUMENT, "%s, read as %s, has %s at byte %zu",
                    QUOTED_STRING(reader->input), options->from.name,
                    is_invalid ? "an invalid sequence" : "a control character", *out_start);
      return false;
    }
    *out = options->replacement;
    if (options->errors != ERRORS_IGNORED) return true;
  }
  return false;
}

static void compute_transcode(void *state, TF_OpKernelContext *context) {
  const unicode_options *options = state;
  const TF_Tensor *input = context->inputs[0];
  TF_Status *status = &context->status;
  TF_Tensor *output = kernel_allocate_output(context, 0, tensor_shape(input));
  decoder reader;
  if (!output || decoder_init(&reader, options->from, status) != TF_OK) return;
  text element = {0};
  for (int64_t i = 0; i < input->count && status->code == TF_OK; i++) {
    decoder_start(&reader, string_at(input, i));
    int32_t character;
    for (size_t start; next_character(options, &reader, &character, &start, status);)
      encoding_append(&element, options->to.unit_size, character);
    if (status->code == TF_OK) string_set_text(output, i, &element, status);
  }
  text_destroy(&element);
  decoder_destroy(&reader);
}

static void infer_decode(TF_ShapeInferenceContext *context, TF_Status *status) {
  shape input = context->inputs[0];
  int64_t splits = input.rank == SHAPE_UNKNOWN ? SHAPE_UNKNOWN : 1;
  for (int i = 0; i < input.rank; i++)
    if (rule_multiply_dims(splits, input.dims[i], &splits, status) != TF_OK) return;
  if (read_decoding(&context->attrs, &(unicode_options){0}, status) == TF_OK &&
      rule_add_dims(splits, 1, &splits, status) == TF_OK &&
      rule_set_outputs(context, (shape){1, &(int64_t){SHAPE_UNKNOWN}}, status) == TF_OK)
    shape_inference_set_output(context, 0, (shape){1, &splits}, status);
}

/* Writes the splits and, where they are not NULL, the characters and their offsets. Returns the
 * number of characters. */
static int64_t decode_all(const unicode_options *options, decoder *reader,
                          TF_OpKernelContext *context, int32_t *characters, int64_t *offsets) {
  const TF_Tensor *input = context->inputs[0];
  int64_t count = 0;
  strings_set_split(context->outputs[0], 0, 0, &context->status);
  for (int64_t i = 0; i < input->count && context->status.code == TF_OK; i++) {
    decoder_start(reader, string_at(input, i));
    int32_t character;
    for (size_t start; next_character(options, reader, &character, &start, &context->status);
         count++) {
      if (characters) characters[count] = character;
      if (offsets) offsets[count] = (int64_t)start;
    }
    strings_set_split(context->outputs[0], i + 1, count, status_if_ok(&context->status));
  }
  return count;
}

/* It decodes twice, first to learn the outputs' size. */
static void compute_decode(void *state, TF_OpKernelContext *context) {
  const unicode_options *options = state;
  decoder reader;
  if (!kernel_allocate_output(context, 0, (shape){1, &(int64_t){context->inputs[0]->count + 1}}) ||
      decoder_init(&reader, options->from, &context->status) != TF_OK)
    return;
  int64_t count = decode_all(options, &reader, context, NULL, NULL);
  int outputs = context->plan->output_count;
  for (int i = 1; i < outputs && context->status.code == TF_OK; i++)
    kernel_allocate_output(context, i, (shape){1, &count});
  if (context->status.code == TF_OK)
    decode_all(options, &reader, context, tensor_data(context->outputs[1]),
               outputs > 2 ? tensor_data(context->outputs[2]) : NULL);
  decoder_destroy(&reader);
}

static TF_Code rule_encode(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 0), 1, "input_values", status));
  STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, 1), 1, "input_splits", status));
  int64_t splits = rule_dim(rule_shape(inputs, 1), 0);
  if (splits == 0) return status_invalid(status, "input_splits is empty, but must start with 0");
  out->rank = 1;
  out->dims[0] = splits == SHAPE_UNKNOWN ? SHAPE_UNKNOWN : splits - 1;
  return TF_OK;
}

static void infer_encode(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (read_encoding_options(&context->attrs, &(unicode_options){0}, status) == TF_OK)
    rule_infer(context, rule_encode, status);
}

typedef struct encode_job {
  const unicode_options *options;
  const int32_t *values;
  const TF_Tensor *splits;
} encode_job;

static bool is_noncharacter(int32_t value) {
  return (value >= 0xfdd0 && value <= 0xfdef) || (value & 0xfffe) == 0xfffe;
}

/* As in TensorFlow, ignoring errors drops only the numbers that are no code points. */
static TF_Code encode_row(const void *job, int64_t row, text *out, TF_Status *status) {
  const encode_job *self = job;
  const unicode_options *options = self->options;
  for (int64_t i = index_at(self->splits, row), end = index_at(self->splits, row + 1); i < end;
       i++) {
    int32_t value = self->values[i];
    bool is_code_point = value >= 0 && value <= CODE_POINT_LAST;
    if (!is_code_point || code_point_is_surrogate(value) || is_noncharacter(value)) {
      if (options->errors == ERRORS_FAIL)
        return status_invalid(status, "value %lld is %d, which is no Unicode character",
                              (long long)i, value);
      if (options->errors == ERRORS_REPLACED)
        value = options->replacement;
      else if (!is_code_point)
        continue;
    }
    encoding_append(out, options->to.unit_size, value);
  }
  return TF_OK;
}

static void compute_encode(void *options, TF_OpKernelContext *context) {
  enum { WORK_PER_CHARACTER = 400 };
  const TF_Tensor *values = context->inputs[0], *splits = context->inputs[1];
  TF_Tensor *output = kernel_output_by_rule(context, rule_encode);
  if (context->status.code == TF_OK &&
      ragged_check_splits(splits, values->count, RAGGED_ALL, &context->status) == TF_OK)
    strings_fill(context, output, WORK_PER_CHARACTER * (values->count / splits->count + 1),
                 encode_row, &(encode_job){options, tensor_data(values), splits});
}

#define SPLITS_KERNEL(create, compute) \
  KERNEL(.devices = ON_CPU, .index_attr = "Tsplits", KERNEL_CREATED(create, compute))

static const builtin_op ops[] = {
    OP("UnicodeDecode", infer_decode, SPLITS_KERNEL(create_decode, compute_decode)),
    OP("UnicodeDecodeWithOffsets", infer_decode, SPLITS_KERNEL(create_decode, compute_decode)),
    OP("UnicodeEncode", infer_encode, SPLITS_KERNEL(create_encode, compute_encode)),
    OP("UnicodeTranscode", infer_transcode,
       KERNEL(.devices = ON_CPU, KERNEL_CREATED(create_transcode, compute_transcode))),
};

OP_TABLE(string_unicode_ops, ops);
