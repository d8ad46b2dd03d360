/* StringFormat, which puts tensors into the placeholders of a template. */
#include "ops/string/format.h"

#include "ops/string/numbers.h"

/* As a literal of C, but that bytes beyond ASCII stay as they are. */
static void append_quoted(text *out, TF_StringView string) {
  static const char special[] = "\n\r\t\"'\\", letters[] = "nrt\"'\\";
  text_add(out, "\"");
  for (size_t i = 0; i < string.len; i++) {
    uint8_t byte = (uint8_t)string.data[i];
    const char *found = memchr(special, byte, sizeof special - 1);
    if (found)
      text_format(out, "\\%c", letters[found - special]);
    else if (byte < ' ' || byte == 0x7f)
      text_format(out, "\\%03o", byte);
    else
      text_add_bytes(out, &byte, 1);
  }
  text_add(out, "\"");
}

static bool has_spelling(TF_DataType dtype) {
  return dtype_set_has(DTYPES_REAL | DTYPE_BIT(TF_BOOL) | DTYPE_BIT(TF_STRING), dtype);
}

static void append_element(text *out, const TF_Tensor *tensor, int64_t index) {
  if (tensor->dtype == TF_STRING)
    append_quoted(out, string_at(tensor, index));
  else if (has_spelling(tensor->dtype))
    number_append(out, tensor, index);
  else if (dtype_is_boxed(tensor->dtype))
    text_format(out, "<%s>", dtype_name(tensor->dtype));
  else
    text_add(out, "?");
}

/* What stands between two entries of a dimension: a space, or line breaks and an indent. */
static void append_gap(text *out, int axis, int rank) {
  for (int i = axis + 1; i < rank; i++) text_add(out, "\n");
  text_format(out, "%*s", axis + 1 == rank ? 1 : axis + 1, "");
}

/* `index` counts the blocks that the dimensions before `axis` select. */
static void append_block(text *out, const TF_Tensor *tensor, int axis, int64_t index,
                         int64_t at_ends) {
  if (axis == tensor->rank) {
    append_element(out, tensor, index);
    return;
  }
  int64_t size = tensor_dims(tensor)[axis];
  text_add(out, "[");
  for (int64_t i = 0; i < size && !out->failed; i++) {
    bool skips = i == at_ends && size - at_ends > at_ends;
    if (i > 0 || skips) append_gap(out, axis, tensor->rank);
    if (skips) {
      text_add(out, "...");
      i = size - at_ends - 1;
    } else {
      append_block(out, tensor, axis + 1, index * size + i, at_ends);
    }
  }
  text_add(out, "]");
}

void format_tensor(text *out, const TF_Tensor *tensor, int64_t at_ends) {
  if (at_ends < 0 || at_ends > tensor->count) at_ends = tensor->count;
  if (tensor->rank > 0 && has_spelling(tensor->dtype)) {
    append_block(out, tensor, 0, 0, at_ends);
    return;
  }
  if (tensor->rank > 0) text_add(out, "[");
  for (int64_t i = 0; i < at_ends; i++) {
    if (i > 0) text_add(out, " ");
    append_element(out, tensor, i);
  }
  if (at_ends < tensor->count) text_add(out, "...");
  if (tensor->rank > 0) text_add(out, "]");
}

typedef struct format_options {
  TF_StringView template, placeholder;
  int at_ends;
} format_options;

/* Takes the text before the next placeholder off `*rest`, or all of it if there is none. Returns
 * whether there was one. An empty placeholder stands between any two bytes. */
static bool take_piece(TF_StringView placeholder, TF_StringView *rest, TF_StringView *out) {
  const char *found = placeholder.len
                          ? memmem(rest->data, rest->len, placeholder.data, placeholder.len)
                      : rest->len > 1 ? rest->data + 1
                                      : NULL;
  *out = (TF_StringView){rest->data, found ? (size_t)(found - rest->data) : rest->len};
  if (found)
    *rest = (TF_StringView){found + placeholder.len, rest->len - out->len - placeholder.len};
  return found != NULL;
}

static TF_Code read_options(const attr_set *attrs, int input_count, format_options *out,
                            TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "template", &out->template, status));
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "placeholder", &out->placeholder, status));
  size_t count = 0;
  for (TF_StringView rest = out->template, piece; take_piece(out->placeholder, &rest, &piece);)
    count++;
  if (count != (size_t)input_count)
    return status_invalid(status, "the template %s has %zu placeholders, but there are %d inputs",
                          QUOTED_STRING(out->template), count, input_count);
  return rule_attr_int_between(attrs, "summarize", INT32_MIN, INT32_MAX, &out->at_ends, status);
}

static void infer_format(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (read_options(&context->attrs, context->input_count, &(format_options){0}, status) == TF_OK)
    rule_infer_scalar(context, status);
}

static TF_Code read_kernel_options(const attr_set *attrs, format_options *out, TF_Status *status) {
  return read_options(attrs, (int)attr_length(*attr_set_lookup(attrs, "T")), out, status);
}

CREATE_FUNCTION(create_format, format_options, read_kernel_options)

static void compute_format(void *state, TF_OpKernelContext *context) {
  const format_options *options = state;
  TF_Tensor *output = kernel_allocate_output(context, 0, (shape){0});
  if (!output) return;
  text result = {0};
  TF_StringView rest = options->template, piece;
  for (int i = 0; take_piece(options->placeholder, &rest, &piece); i++) {
    string_append(&result, piece);
    format_tensor(&result, context->inputs[i], options->at_ends);
  }
  string_append(&result, piece);
  string_set_text(output, 0, &result, &context->status);
  text_destroy(&result);
}

static const builtin_op ops[] = {
    OP("StringFormat", infer_format,
       KERNEL(.devices = ON_CPU, KERNEL_CREATED(create_format, compute_format))),
};

OP_TABLE(string_format_ops, ops);
