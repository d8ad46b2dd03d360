/* DecodeCSV splits each record into fields as RFC 4180 says, and gives an output for each column.
 */
#include "ops/string/numbers.h"

typedef struct csv_format {
  char delimiter;
  bool has_quotes;
  TF_StringView missing; /* a field that is this, or empty, takes its default */
  attr_value selected;   /* the wanted columns, in order; empty for all */
} csv_format;

static TF_Code read_format(const attr_set *attrs, csv_format *out, TF_Status *status) {
  TF_StringView delimiter;
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "field_delim", &delimiter, status));
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "na_value", &out->missing, status));
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "use_quote_delim", &out->has_quotes, status));
  STATUS_RETURN_IF_ERROR(
      attr_set_get(attrs, "select_cols", ATTR_INT, true, &out->selected, status));
  if (delimiter.len != 1)
    return status_invalid(status, "field_delim is %s, but must be one byte",
                          QUOTED_STRING(delimiter));
  out->delimiter = delimiter.data[0];
  const attr_value *columns = attr_items(out->selected);
  for (size_t i = 0; i < attr_length(out->selected); i++)
    if (columns[i].bits <= (i ? columns[i - 1].bits : -1))
      return status_invalid(status, "select_cols[%zu] is %lld, but they must rise, from 0 or more",
                            i, (long long)columns[i].bits);
  return TF_OK;
}
CREATE_FUNCTION(create_csv, csv_format, read_format)

static TF_Code csv_rule(const csv_format *format, const rule_inputs *inputs, TF_Status *status) {
  size_t selected = attr_length(format->selected);
  if (selected && selected != (size_t)inputs->count - 1)
    return status_invalid(status, "select_cols has %zu columns, but there are %d defaults",
                          selected, inputs->count - 1);
  for (int i = 1; i < inputs->count; i++) {
    shape given = rule_shape(inputs, i);
    if (given.rank > 1 || (given.rank == 1 && given.dims[0] > 1))
      return status_invalid(status, "default %d has shape %s, but must be one value or none", i - 1,
                            SHAPE_STRING(given));
  }
  return TF_OK;
}

static void infer_csv(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  csv_format format;
  if (read_format(&context->attrs, &format, status) == TF_OK &&
      csv_rule(&format, &inputs, status) == TF_OK)
    rule_set_outputs(context, context->inputs[0], status);
}

typedef struct csv_reader {
  const csv_format *format;
  const char *at, *end;
  bool has_field; /* one that is empty can still follow the last delimiter */
  text unquoted;
} csv_reader;

static bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

/* Starts after the opening quote, and ends after the closing one. */
static TF_Code read_quoted(csv_reader *self, TF_StringView *out, TF_Status *status) {
  text_clear(&self->unquoted);
  for (;;) {
    const char *quote = memchr(self->at, '"', (size_t)(self->end - self->at));
    if (!quote) return status_invalid(status, "a quote is never closed");
    text_add_bytes(&self->unquoted, self->at, (size_t)(quote - self->at));
    self->at = quote + 1;
    if (self->at == self->end || *self->at == self->format->delimiter) break;
    if (*self->at++ != '"') return status_invalid(status, "a quote inside quotes must be doubled");
    text_add(&self->unquoted, "\"");
  }
  *out = (TF_StringView){text_string(&self->unquoted), self->unquoted.length};
  return self->unquoted.failed ? status_no_memory(status) : TF_OK;
}

/* Line ends before a field are skipped. False if the record has no more fields. */
static bool find_field(csv_reader *self) {
  const char *start = self->at;
  while (self->at < self->end && is_line_end(*self->at)) self->at++;
  return self->at < self->end || (self->has_field && self->at == start);
}

/* The result lasts until the next call. */
static TF_Code read_field(csv_reader *self, TF_StringView *out, TF_Status *status) {
  const csv_format *format = self->format;
  const char *start = self->at;
  if (format->has_quotes && start < self->end && *start == '"') {
    self->at++;
    STATUS_RETURN_IF_ERROR(read_quoted(self, out, status));
  } else {
    for (; self->at < self->end && *self->at != format->delimiter; self->at++)
      if (is_line_end(*self->at) || (format->has_quotes && *self->at == '"'))
        return status_invalid(status, "a field with a quote or a line end must be in quotes");
    *out = (TF_StringView){start, (size_t)(self->at - start)};
  }
  self->has_field = self->at < self->end;
  self->at += self->has_field;
  return TF_OK;
}

static TF_Code store_field(const csv_format *format, TF_StringView field, const TF_Tensor *fallback,
                           TF_Tensor *output, int64_t record, TF_Status *status) {
  void *element = (char *)tensor_data(output) + record * dtype_size(output->dtype);
  if (field.len == 0 ||
      (field.len == format->missing.len && !memcmp(field.data, format->missing.data, field.len))) {
    if (fallback->count == 0) return status_invalid(status, "it is missing, and has no default");
    return tensor_copy_elements(element, tensor_data(fallback), output->dtype, 1, status);
  }
  return output->dtype == TF_STRING ? string_set(output, record, field, status)
                                    : number_parse(field, output->dtype, element, status);
}

static TF_Code read_record(csv_reader *self, TF_OpKernelContext *context, int64_t record) {
  TF_Status *status = &context->status;
  bool takes_all = attr_length(self->format->selected) == 0;
  int wanted = context->plan->output_count, stored = 0;
  for (int64_t column = 0; stored < wanted && find_field(self); column++) {
    TF_StringView field;
    TF_Code code = read_field(self, &field, status);
    if (code == TF_OK && (takes_all || attr_items(self->format->selected)[stored].bits == column)) {
      code = store_field(self->format, field, context->inputs[1 + stored], context->outputs[stored],
                         record, status);
      stored++;
    }
    if (code == TF_OK) continue;
    status_prefix(status, "field %lld of record %lld: ", (long long)column, (long long)record);
    return code;
  }
  if (stored == wanted && !(takes_all && find_field(self))) return TF_OK;
  return status_invalid(status, "record %lld has too %s fields for the %d that are wanted",
                        (long long)record, stored < wanted ? "few" : "many", wanted);
}

static void compute_csv(void *format, TF_OpKernelContext *context) {
  rule_inputs inputs = kernel_rule_inputs(context);
  const TF_Tensor *records = context->inputs[0];
  if (csv_rule(format, &inputs, &context->status) != TF_OK) return;
  for (int i = 0; i < context->plan->output_count; i++)
    if (!kernel_allocate_output(context, i, tensor_shape(records))) return;
  csv_reader reader = {.format = format};
  for (int64_t i = 0; i < records->count; i++) {
    TF_StringView record = string_at(records, i);
    reader.at = record.data;
    reader.end = record.data + record.len;
    reader.has_field = false;
    if (read_record(&reader, context, i) != TF_OK) break;
  }
  text_destroy(&reader.unquoted);
}

static const builtin_op ops[] = {
    OP("DecodeCSV", infer_csv, KERNEL(.devices = ON_CPU, KERNEL_CREATED(create_csv, compute_csv))),
};

OP_TABLE(parsing_csv_ops, ops);
