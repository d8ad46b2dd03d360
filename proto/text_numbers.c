/* Numbers, booleans and enums. Each reader keeps to the contract of parser_read_number. */
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "core/spelling.h"
#include "proto/text_parser.h"
#include "proto/text_wire.h"

static TF_Code read_integer(parser *self, const ProtobufCFieldDescriptor *field, int64_t lowest,
                            uint64_t highest, uint64_t *out_bits) {
  const lexer_token *token = &self->input.token;
  const char *start = token->start;
  bool negative = take_symbol(self, '-');
  if (token->kind != LEXER_INTEGER) return parser_expected(self, "an integer", field);
  uint64_t magnitude;
  if (!lexer_integer(token, &magnitude) || (negative && lowest == 0) ||
      magnitude > (negative ? 0 - (uint64_t)lowest : highest)) {
    return fail_at(self, start,
                   "expected an integer from %" PRId64 " to %" PRIu64 " for field '%s', found %s",
                   lowest, highest, field->name,
                   QUOTED_BYTES(start, (size_t)(token->start - start) + token->length));
  }
  *out_bits = negative ? 0 - magnitude : magnitude;
  return TF_OK;
}

static TF_Code read_zigzag(parser *self, const ProtobufCFieldDescriptor *field, int64_t highest,
                           uint64_t *out_bits) {
  STATUS_RETURN_IF_ERROR(read_integer(self, field, -highest - 1, (uint64_t)highest, out_bits));
  *out_bits = (*out_bits << 1) ^ (0 - (*out_bits >> 63));
  return TF_OK;
}

static TF_Code convert_decimal(parser *self, double *out_value) {
  /* strtod needs a NUL after the digits, and the end of the output has one. */
  size_t length = self->wire->length;
  text_add_bytes(self->wire, self->input.token.start, self->input.token.length);
  locale_t c_locale = self->wire->failed ? NULL : newlocale(LC_ALL_MASK, "C", NULL);
  if (!c_locale) return status_no_memory(self->status);
  *out_value = strtod_l(self->wire->data + length, NULL, c_locale);
  freelocale(c_locale);
  text_wire_rewind(self->wire, length);
  return TF_OK;
}

static TF_Code read_real(parser *self, const ProtobufCFieldDescriptor *field, uint64_t *out_bits) {
  const lexer_token *token = &self->input.token;
  bool negative = take_symbol(self, '-');
  double value;
  if (token->kind == LEXER_FLOAT ||
      (token->kind == LEXER_INTEGER && (*token->start != '0' || token->length == 1))) {
    STATUS_RETURN_IF_ERROR(convert_decimal(self, &value));
  } else if (is_infinity(token)) {
    value = INFINITY;
  } else if (is_name_in_any_case(token, "nan")) {
    value = NAN;
  } else {
    return parser_expected(self, "a decimal number", field);
  }
  if (negative) value = -value;
  if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
    memcpy(out_bits, &value, sizeof value);
    return TF_OK;
  }
  float narrow = (float)value;
  uint32_t narrow_bits;
  memcpy(&narrow_bits, &narrow, sizeof narrow);
  *out_bits = narrow_bits;
  return TF_OK;
}

static TF_Code read_bool(parser *self, const ProtobufCFieldDescriptor *field, uint64_t *out_bits) {
  const lexer_token *token = &self->input.token;
  if (token->kind == LEXER_INTEGER) return read_integer(self, field, 0, 1, out_bits);
  *out_bits = is_name(token, "true") || is_name(token, "True") || is_name(token, "t");
  if (*out_bits || is_name(token, "false") || is_name(token, "False") || is_name(token, "f"))
    return TF_OK;
  return parser_expected(self, "true or false", field);
}

static int compare_enum_name(const void *token, const void *entry) {
  return compare_name(token, ((const ProtobufCEnumValueIndex *)entry)->name);
}

static COLD TF_Code refuse_enum_name(parser *self, const ProtobufCFieldDescriptor *field) {
  const lexer_token *token = &self->input.token;
  const ProtobufCEnumDescriptor *type = field->descriptor;
  parser_report(self, token->start, "expected a %s for field '%s', found the unknown name %s",
                type->short_name, field->name, QUOTED_BYTES(token->start, token->length));
  spelling search = spelling_of_bytes(token->start, token->length);
  for (unsigned i = 0; i < type->n_values; i++)
    spelling_consider(&search, type->values[i].name, strlen(type->values[i].name));
  spelling_suggest(status_text(self->status), search.closest);
  return TF_INVALID_ARGUMENT;
}

static TF_Code read_enum(parser *self, const ProtobufCFieldDescriptor *field, uint64_t *out_bits) {
  const lexer_token *token = &self->input.token;
  const ProtobufCEnumDescriptor *type = field->descriptor;
  if (token->kind == LEXER_INTEGER || at_symbol(self, '-'))
    return read_integer(self, field, INT32_MIN, INT32_MAX, out_bits);
  if (token->kind != LEXER_NAME) return parser_expected(self, "a name or an integer", field);
  const ProtobufCEnumValueIndex *entry =
      bsearch(token, type->values_by_name, type->n_value_names, sizeof *entry, compare_enum_name);
  if (!entry) return refuse_enum_name(self, field);
  *out_bits = (uint64_t)(int64_t)type->values[entry->index].value;
  return TF_OK;
}

TF_Code parser_read_number(parser *self, const ProtobufCFieldDescriptor *field,
                           uint64_t *out_bits) {
  switch (field->type) {
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_DOUBLE: return read_real(self, field, out_bits);
    case PROTOBUF_C_TYPE_BOOL: return read_bool(self, field, out_bits);
    case PROTOBUF_C_TYPE_ENUM: return read_enum(self, field, out_bits);
    case PROTOBUF_C_TYPE_SINT32: return read_zigzag(self, field, INT32_MAX, out_bits);
    case PROTOBUF_C_TYPE_SINT64: return read_zigzag(self, field, INT64_MAX, out_bits);
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SFIXED32: return read_integer(self, field, INT32_MIN, INT32_MAX, out_bits);
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32: return read_integer(self, field, 0, UINT32_MAX, out_bits);
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64: return read_integer(self, field, 0, UINT64_MAX, out_bits);
    default: return read_integer(self, field, INT64_MIN, INT64_MAX, out_bits);
  }
}
