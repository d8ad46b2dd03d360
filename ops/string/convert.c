/* AsString and StringToNumber. */
#include <stdio.h>

#include "ops/numbers.h"
#include "ops/string/numbers.h"

/* The largest width and precision, so that an attribute cannot ask for gigabytes. */
enum { MOST_CHARACTERS = 1 << 16 };

typedef struct number_style {
  int width, precision; /* a negative precision is printf's default */
  char flag;            /* one of printf's, or NUL */
  char format[16];      /* printf's, which takes the width, the precision and a number */
} number_style;

static TF_Code read_flag(const attr_set *attrs, char *out, TF_Status *status) {
  TF_StringView fill;
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "fill", &fill, status));
  *out = fill.data[0];
  if (fill.len == 0 || (fill.len == 1 && *out && strchr(" +-0#", *out))) return TF_OK;
  return status_invalid(status,
                        "fill is %s, but must be empty or one of ' ', '+', '-', '0' and '#'",
                        QUOTED_STRING(fill));
}

static TF_Code read_style(const attr_set *attrs, number_style *out, TF_Status *status) {
  bool scientific, shortest;
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "scientific", &scientific, status));
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "shortest", &shortest, status));
  STATUS_RETURN_IF_ERROR(
      rule_attr_int_between(attrs, "width", INT32_MIN, MOST_CHARACTERS, &out->width, status));
  STATUS_RETURN_IF_ERROR(rule_attr_int_between(attrs, "precision", INT32_MIN, MOST_CHARACTERS,
                                               &out->precision, status));
  STATUS_RETURN_IF_ERROR(read_flag(attrs, &out->flag, status));
  if (scientific && shortest)
    return status_invalid(status, "scientific and shortest are both set, but exclude each other");
  TF_DataType dtype = rule_attr_type(attrs, "T");
  bool is_whole = dtype_set_has(DTYPES_INTEGER | DTYPE_BIT(TF_BOOL), dtype);
  if (is_whole && (scientific || shortest || out->precision >= 0))
    return status_invalid(status, "scientific, shortest and precision are for floats, not for %s",
                          dtype_name(dtype));
  if (out->width < 0) out->width = 0;
  const char *conversion = shortest ? "g" : scientific ? "e" : "f";
  if (is_whole) conversion = number_is_signed(dtype) ? "lld" : "llu";
  if (is_whole && out->flag == '#') out->flag = '\0';
  (void)snprintf(out->format, sizeof out->format, "%%%.1s*.*%s", &out->flag, conversion);
  return TF_OK;
}

CREATE_FUNCTION(create_as_string, number_style, read_style)
UNCHANGED_SHAPE_FUNCTION(infer_as_string, number_style, read_style)

typedef struct spelling {
  const number_style *style;
  const TF_Tensor *input;
} spelling;

static void append_real(const spelling *self, int64_t index, text *out) {
  const number_style *style = self->style;
  text_format(out, style->format, style->width, style->precision,
              number_real_at(self->input, index));
}

/* Hashing and crossing an integer feature start with this, and printf is several times slower. */
static void append_plain_integer(uint64_t bits, bool is_signed, text *out) {
  char digits[24], *first = digits + sizeof digits;
  bool is_negative = is_signed && bits > INT64_MAX;
  uint64_t rest = is_negative ? -bits : bits;
  do *--first = (char)('0' + rest % 10);
  while (rest /= 10);
  if (is_negative) *--first = '-';
  string_append(out, (TF_StringView){first, (size_t)(digits + sizeof digits - first)});
}

/* As in TensorFlow, a precision cuts the string short only if there is a width too. */
static void append_padded(const number_style *style, TF_StringView string, text *out) {
  if (style->width > 0 && style->precision >= 0 && string.len > (size_t)style->precision)
    string.len = (size_t)style->precision;
  int padding = (size_t)style->width > string.len ? style->width - (int)string.len : 0;
  if (style->flag == '-') string_append(out, string);
  if (padding > 0) text_format(out, "%*s", padding, "");
  if (style->flag != '-') string_append(out, string);
}

static TF_Code spell(const void *job, int64_t index, text *out, TF_Status *status UNUSED) {
  const spelling *self = job;
  const number_style *style = self->style;
  TF_DataType dtype = self->input->dtype;
  if (dtype_set_has(DTYPES_INTEGER, dtype)) {
    uint64_t bits = number_integer_at(self->input, index);
    if (style->width == 0 && !style->flag)
      append_plain_integer(bits, number_is_signed(dtype), out);
    else
      text_format(out, style->format, style->width, -1, (unsigned long long)bits);
  } else if (dtype == TF_BOOL) {
    text_add(out, number_integer_at(self->input, index) ? "true" : "false");
  } else if (dtype == TF_STRING) {
    append_padded(style, string_at(self->input, index), out);
  } else if (dtype_is_complex(dtype)) {
    text_add(out, "(");
    append_real(self, 2 * index, out);
    text_add(out, ",");
    append_real(self, 2 * index + 1, out);
    text_add(out, ")");
  } else {
    append_real(self, index, out);
  }
  return TF_OK;
}

static void compute_as_string(void *style, TF_OpKernelContext *context) {
  enum { WORK_PER_INTEGER = 1500, WORK_PER_FLOAT = 10000 };
  const TF_Tensor *input = context->inputs[0];
  strings_fill(context, kernel_allocate_output(context, 0, tensor_shape(input)),
               dtype_set_has(DTYPES_INTEGER, input->dtype) ? WORK_PER_INTEGER : WORK_PER_FLOAT,
               spell, &(spelling){style, input});
}

static void compute_to_number(void *state UNUSED, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  TF_Tensor *output = kernel_allocate_output(context, 0, tensor_shape(input));
  for (int64_t i = 0; output && i < input->count; i++) {
    void *number = (char *)tensor_data(output) + (size_t)i * dtype_size(output->dtype);
    if (number_parse(string_at(input, i), output->dtype, number, &context->status) == TF_OK)
      continue;
    status_prefix(&context->status, "element %lld: ", (long long)i);
    return;
  }
}

static const builtin_op ops[] = {
    OP_WITH_TRAITS("AsString", OP_CONSTRAINS_MORE, infer_as_string,
                   KERNEL(.devices = ON_CPU, TYPES("T", DTYPES_ALL & ~DTYPE_BIT(TF_VARIANT)),
                          KERNEL_CREATED(create_as_string, compute_as_string))),
    OP("StringToNumber", rule_infer_unchanged,
       KERNEL(.devices = ON_CPU, ANY_TYPE("out_type"), .code = {.compute = compute_to_number})),
};

OP_TABLE(string_convert_ops, ops);
