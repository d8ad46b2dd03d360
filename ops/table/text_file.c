/* InitializeTableFromTextFileV2. */
#include "ops/table/text_file.h"

#include "ops/string/files.h"
#include "ops/string/numbers.h"

static TF_Code check_source(int64_t index, TF_DataType dtype, const char *what, TF_Status *status) {
  dtype_set allowed = DTYPE_BIT(TF_INT64);
  if (index != TEXT_LINE_NUMBER) allowed |= DTYPE_BIT(TF_INT32) | DTYPE_BIT(TF_STRING);
  if (index >= 0) allowed |= DTYPE_BIT(TF_FLOAT) | DTYPE_BIT(TF_DOUBLE);
  if (dtype_set_has(allowed, dtype)) return TF_OK;
  status_format(status, TF_INVALID_ARGUMENT,
                "the table's %ss are %s, but %s_index %lld needs one of ", what, dtype_name(dtype),
                what, (long long)index);
  dtype_set_describe(status_text(status), allowed);
  return TF_INVALID_ARGUMENT;
}

/* One element of any dtype. A string is a view of the file. */
typedef union field {
  TF_TString string;
  int64_t int64;
  int32_t int32;
} field;

static TF_Code find_column(TF_StringView line, char delimiter, int64_t index, TF_StringView *out,
                           TF_Status *status) {
  const char *start = line.data, *end = start + line.len;
  for (int64_t column = 0;; column++) {
    const char *stop = memchr(start, delimiter, (size_t)(end - start));
    *out = (TF_StringView){start, (size_t)((stop ? stop : end) - start)};
    if (column == index) return TF_OK;
    if (!stop)
      return status_invalid(status, "%s has no column %lld, counting from 0 and splitting at %s",
                            QUOTED_STRING(line), (long long)index, QUOTED_BYTES(&delimiter, 1));
    start = stop + 1;
  }
}

static TF_Code read_field(TF_StringView line, int64_t line_number, const text_file_layout *layout,
                          int64_t index, TF_DataType dtype, field *out, TF_Status *status) {
  bool overflows = false;
  TF_StringView spelling = line;
  if (index >= 0)
    STATUS_RETURN_IF_ERROR(find_column(line, layout->delimiter, index, &spelling, status));
  if (index == TEXT_LINE_NUMBER) {
    overflows = __builtin_add_overflow(line_number, layout->offset, &out->int64);
  } else if (dtype == TF_STRING) {
    TF_StringAssignView(&out->string, spelling.data, spelling.len);
  } else {
    STATUS_RETURN_IF_ERROR(number_parse(spelling, dtype, out, status));
    overflows =
        dtype == TF_INT32 && __builtin_add_overflow(out->int32, layout->offset, &out->int32);
  }
  if (!overflows) return TF_OK;
  return status_invalid(status, "adding the offset %lld overflows %s", (long long)layout->offset,
                        dtype_name(dtype));
}

static TF_Code add_line(TF_StringView line, int64_t number, const text_file_layout *layout,
                        hash_map *out, TF_Status *status) {
  if (line.len == 0)
    return status_invalid(status, "it is empty, but every line must have an entry");
  field key = {0}, value = {0};
  STATUS_RETURN_IF_ERROR(
      read_field(line, number, layout, layout->key_index, out->key.dtype, &key, status));
  STATUS_RETURN_IF_ERROR(
      read_field(line, number, layout, layout->value_index, out->value.dtype, &value, status));
  return table_add_once(out, &key, &value, status);
}

/* Takes the first line off `*rest`. False if there is none. */
static bool take_line(TF_StringView *rest, TF_StringView *out) {
  const char *newline = rest->len ? memchr(rest->data, '\n', rest->len) : NULL;
  *out = (TF_StringView){rest->data, newline ? (size_t)(newline - rest->data) : rest->len};
  size_t taken = out->len + (newline != NULL);
  *rest = (TF_StringView){rest->data + taken, rest->len - taken};
  if (out->len > 0 && out->data[out->len - 1] == '\r') out->len--;
  return newline || out->len > 0;
}

static bool starts_with(TF_StringView string, const char *start) {
  return string.len >= strlen(start) && memcmp(string.data, start, strlen(start)) == 0;
}

/* TensorFlow reads files in these forms too, but then never finds their first word, or any. */
static TF_Code check_form(TF_StringView *file, TF_Status *status) {
  if (starts_with(*file, "\xff\xfe") || starts_with(*file, "\xfe\xff"))
    return status_invalid(status, "it is in UTF-16; save it as UTF-8");
  if (file->len > 0 && !memchr(file->data, '\n', file->len) &&
      memchr(file->data, '\r', file->len - 1))
    return status_invalid(status, "its lines end with CR alone; save it with LF or CRLF");
  if (starts_with(*file, "\xef\xbb\xbf")) *file = (TF_StringView){file->data + 3, file->len - 3};
  return TF_OK;
}

TF_Code text_file_parse(TF_StringView file, const text_file_layout *layout, hash_map *out,
                        TF_Status *status) {
  STATUS_RETURN_IF_ERROR(check_source(layout->key_index, out->key.dtype, "key", status));
  STATUS_RETURN_IF_ERROR(check_source(layout->value_index, out->value.dtype, "value", status));
  STATUS_RETURN_IF_ERROR(check_form(&file, status));
  int64_t count = 0;
  for (TF_StringView line; count != layout->line_count && take_line(&file, &line); count++) {
    TF_Code code = add_line(line, count, layout, out, status);
    if (code == TF_OK) continue;
    status_prefix(status, "line %lld: ", (long long)count + 1);
    return code;
  }
  if (count < layout->line_count)
    return status_invalid(status, "it has %lld lines, but vocab_size is %lld", (long long)count,
                          (long long)layout->line_count);
  if (count > 0) return TF_OK;
  return status_set(status, TF_OUT_OF_RANGE, "no line was read, but a static table needs an entry");
}

static TF_Code read_layout(const attr_set *attrs, text_file_layout *out, TF_Status *status) {
  TF_StringView delimiter;
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "key_index", &out->key_index, status));
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "value_index", &out->value_index, status));
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "vocab_size", &out->line_count, status));
  STATUS_RETURN_IF_ERROR(rule_attr_int(attrs, "offset", &out->offset, status));
  STATUS_RETURN_IF_ERROR(rule_attr_string(attrs, "delimiter", &delimiter, status));
  out->delimiter = delimiter.data[0];
  if (delimiter.len == 1) return TF_OK;
  return status_invalid(status, "delimiter is %s, but must be one byte", QUOTED_STRING(delimiter));
}

CREATE_FUNCTION(create_from_file, text_file_layout, read_layout)

static void infer_from_file(TF_ShapeInferenceContext *context, TF_Status *status) {
  if (read_layout(&context->attrs, &(text_file_layout){0}, status) == TF_OK &&
      table_check_handle(context, status) == TF_OK)
    rule_rank(context->inputs[1], 0, "the filename", status);
}

static TF_Code initialize_from_file(lookup_table *table, const void *layout,
                                    TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  STATUS_RETURN_IF_ERROR(table_check_static(table, status));
  STATUS_RETURN_IF_ERROR(rule_rank(tensor_shape(context->inputs[1]), 0, "the filename", status));
  TF_StringView name = string_at(context->inputs[1], 0);
  if (name.len == 0) return status_invalid(status, "the filename is empty");
  text file = {0};
  hash_map contents = hash_map_like(&table->map);
  TF_Code code;
  STATUS_TRY(files_read(name, &file, status));
  code = text_file_parse((TF_StringView){file.data, file.length}, layout, &contents, status);
  if (code == TF_OK) code = table_set_contents(table, &contents, status);
  if (code != TF_OK) status_prefix(status, "%s: ", QUOTED_STRING(name));
done:
  hash_map_destroy(&contents);
  text_destroy(&file);
  return code;
}

TABLE_COMPUTE_FUNCTION(compute_from_file, initialize_from_file)

static const builtin_op ops[] = {
    OP_WITH_TRAITS("InitializeTableFromTextFileV2", OP_TOUCHES_FILES, infer_from_file,
                   KERNEL(.devices = ON_CPU, .code = {.create = create_from_file,
                                                      .compute = compute_from_file,
                                                      .destroy = mem_free,
                                                      .is_disposable = true})),
};

OP_TABLE(table_text_file_ops, ops);
