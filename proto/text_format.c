/* One pass of recursive descent that writes wire bytes as it reads. A value of an unknown type,
 * such as a user's own message in an Any, takes the same path as all else, with a NULL field and
 * descriptor, and writes nothing. */
#include "proto/text_format.h"

#include "core/mem.h"
#include "core/spelling.h"
#include "proto/text_parser.h"
#include "proto/text_wire.h"
#include "proto/wire.h"

enum { MAX_FIELDS = 64 }; /* the bits of open_message.given */

typedef struct open_message {
  const ProtobufCMessageDescriptor *descriptor;
  uint64_t given; /* the singular fields that have a value, by index */
  /* Successive numbers of one repeated field are packed, which takes far less memory to decode. */
  const ProtobufCFieldDescriptor *packed_field;
  size_t packed_contents;
} open_message;

static TF_Code check_output(parser *self) {
  if (self->wire->failed) return status_no_memory(self->status);
  if (self->wire->length - self->wire_start <= PROTO_MAX_SIZE) return TF_OK;
  return fail_at(self, self->input.token.start, "the message grows past the limit of %zu bytes",
                 PROTO_MAX_SIZE);
}

/* Values */

static ProtobufCWireType wire_type_of_number(ProtobufCType type) {
  switch (type) {
    case PROTOBUF_C_TYPE_FLOAT:
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_SFIXED32: return PROTOBUF_C_WIRE_TYPE_32BIT;
    case PROTOBUF_C_TYPE_DOUBLE:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64: return PROTOBUF_C_WIRE_TYPE_64BIT;
    default: return PROTOBUF_C_WIRE_TYPE_VARINT;
  }
}

static bool is_oneof(const ProtobufCFieldDescriptor *field) {
  return field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF;
}

/* In proto3, zero or an empty string in such a field is the same as leaving the field out. */
static bool omits_default(const ProtobufCFieldDescriptor *field) {
  return field->label == PROTOBUF_C_LABEL_NONE && !is_oneof(field);
}

static void end_packing(parser *self, open_message *message) {
  if (message->packed_field) text_wire_close(self->wire, message->packed_contents);
  message->packed_field = NULL;
}

static TF_Code parse_number(parser *self, open_message *message,
                            const ProtobufCFieldDescriptor *field) {
  uint64_t bits = 0;
  STATUS_RETURN_IF_ERROR(parser_read_number(self, field, &bits));
  lexer_next(&self->input);
  if (bits == 0 && omits_default(field)) return TF_OK;
  ProtobufCWireType type = wire_type_of_number(field->type);
  if (field->label != PROTOBUF_C_LABEL_REPEATED) {
    text_wire_add_tag(self->wire, field->id, type);
  } else if (!message->packed_field) {
    message->packed_field = field;
    message->packed_contents = text_wire_open(self->wire, field->id);
  }
  text_wire_add_number(self->wire, type, bits);
  return TF_OK;
}

/* Joins adjacent strings in `out`, which may be NULL. */
static TF_Code read_strings(parser *self, text *out) {
  const lexer_token *token = &self->input.token;
  for (; token->kind == LEXER_STRING; lexer_next(&self->input)) {
    const char *bad = lexer_unescape(token, out);
    if (bad) {
      return fail_at(self, bad,
                     "expected an escape such as \\n, \\\\, \\377, \\xff or \\u00e9, found %s",
                     QUOTED_BYTES(bad, (size_t)(token->start + token->length - 1 - bad)));
    }
  }
  return TF_OK;
}

static TF_Code parse_string(parser *self, const ProtobufCFieldDescriptor *field) {
  if (self->input.token.kind != LEXER_STRING)
    return parser_expected(self, "a string in quotes", field);
  size_t before = self->wire->length;
  size_t contents = text_wire_open(self->wire, field->id);
  STATUS_RETURN_IF_ERROR(read_strings(self, self->wire));
  if (self->wire->length == contents && omits_default(field)) {
    text_wire_rewind(self->wire, before);
  } else {
    text_wire_close(self->wire, contents);
  }
  return TF_OK;
}

static TF_Code skip_scalar(parser *self) {
  const lexer_token *token = &self->input.token;
  if (token->kind == LEXER_STRING) return read_strings(self, NULL);
  bool negative = take_symbol(self, '-');
  bool is_number = token->kind == LEXER_INTEGER || token->kind == LEXER_FLOAT ||
                   is_infinity(token) || is_name_in_any_case(token, "nan");
  if (!is_number && (negative || token->kind != LEXER_NAME))
    return parser_expected(self, negative ? "a number" : "a value", NULL);
  lexer_next(&self->input);
  return TF_OK;
}

/* Messages */

static TF_Code parse_fields(parser *self, const ProtobufCMessageDescriptor *descriptor,
                            const char *opening);

/* `contents` is where the message starts in the output, and `opening` where it does in the text. */
static TF_Code check_message(parser *self, const ProtobufCMessageDescriptor *type, size_t contents,
                             const char *opening) {
  const uint8_t *wire = (const uint8_t *)self->wire->data;
  TF_Code code =
      self->check(type, (proto_reader){wire + contents, wire + self->wire->length}, self->status);
  if (code == TF_OK) return TF_OK;
  lexer_position position = lexer_locate(&self->input, opening);
  status_prefix(self->status, "line %zu, column %zu: ", position.line, position.column);
  return code;
}

static TF_Code parse_message(parser *self, const ProtobufCFieldDescriptor *field) {
  const char *opening = self->input.token.start;
  if (self->depth == PROTO_MAX_DEPTH)
    return fail_at(self, opening, "messages are nested more than %d deep", PROTO_MAX_DEPTH);
  lexer_next(&self->input);
  size_t contents = field ? text_wire_open(self->wire, field->id) : 0;
  self->depth++;
  STATUS_RETURN_IF_ERROR(parse_fields(self, field ? field->descriptor : NULL, opening));
  self->depth--;
  if (!field) return TF_OK;
  if (self->check)
    STATUS_RETURN_IF_ERROR(check_message(self, field->descriptor, contents, opening));
  size_t length = self->wire->length - contents;
  text_wire_close(self->wire, contents);
  size_t end = self->wire->length;
  return parser_note_entry(self, (map_entry){field, end - length, end, opening});
}

static bool takes_messages(const ProtobufCFieldDescriptor *field) {
  return !field || field->type == PROTOBUF_C_TYPE_MESSAGE;
}

static TF_Code parse_value(parser *self, open_message *message,
                           const ProtobufCFieldDescriptor *field, bool had_colon) {
  if (at_message(self) && takes_messages(field)) return parse_message(self, field);
  if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) return parser_expected(self, "'{'", field);
  if (!had_colon) return parser_expected(self, field ? "':'" : "':' or '{'", field);
  if (!field) return skip_scalar(self);
  if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES)
    return parse_string(self, field);
  return parse_number(self, message, field);
}

/* What follows a field's name: one value, or a list of them. */
static TF_Code parse_values(parser *self, open_message *message,
                            const ProtobufCFieldDescriptor *field) {
  bool had_colon = take_symbol(self, ':');
  if (!had_colon && !takes_messages(field)) return parser_expected(self, "':'", field);
  bool is_list = (!field || field->label == PROTOBUF_C_LABEL_REPEATED) && take_symbol(self, '[');
  if (is_list && take_symbol(self, ']')) return TF_OK;
  do {
    STATUS_RETURN_IF_ERROR(parse_value(self, message, field, had_colon));
    STATUS_RETURN_IF_ERROR(check_output(self));
  } while (is_list && take_symbol(self, ','));
  return !is_list || take_symbol(self, ']') ? TF_OK : parser_expected(self, "',' or ']'", field);
}

/* Fields */

/* An extension's name or an Any's type URL, after its '['. Stops on the ']'. */
static TF_Code skip_bracketed_name(parser *self, lexer_token *out_last_part) {
  do {
    if (self->input.token.kind != LEXER_NAME)
      return parser_expected(self, "the name of an extension or a type", NULL);
    *out_last_part = self->input.token;
    lexer_next(&self->input);
  } while (take_symbol(self, '.') || take_symbol(self, '/'));
  return at_symbol(self, ']') ? TF_OK : parser_expected(self, "']'", NULL);
}

static const ProtobufCFieldDescriptor *find_field(const ProtobufCMessageDescriptor *descriptor,
                                                  const lexer_token *name) {
  for (unsigned i = 0; descriptor && i < descriptor->n_fields; i++)
    if (compare_name(name, descriptor->fields[i].name) == 0) return &descriptor->fields[i];
  return NULL;
}

static const char *closest_field(const ProtobufCMessageDescriptor *descriptor,
                                 const lexer_token *name) {
  spelling search = spelling_of_bytes(name->start, name->length);
  for (unsigned i = 0; i < descriptor->n_fields; i++)
    spelling_consider(&search, descriptor->fields[i].name, strlen(descriptor->fields[i].name));
  return search.closest;
}

static COLD TF_Code refuse_field(parser *self, const ProtobufCMessageDescriptor *descriptor,
                                 const lexer_token *name) {
  parser_report(self, name->start, "%s has no field %s", descriptor->short_name,
                QUOTED_BYTES(name->start, name->length));
  text *message = status_text(self->status);
  const char *closest = closest_field(descriptor, name);
  spelling_suggest(message, closest);
  for (unsigned i = 0; !closest && i < descriptor->n_fields; i++)
    text_format(message, "%s%s", i ? ", " : ". Its fields are: ", descriptor->fields[i].name);
  return TF_INVALID_ARGUMENT;
}

static TF_Code check_not_given(parser *self, const open_message *message,
                               const ProtobufCFieldDescriptor *field, const char *place) {
  for (uint64_t rest = message->given; rest; rest &= rest - 1) {
    const ProtobufCFieldDescriptor *earlier = &message->descriptor->fields[__builtin_ctzll(rest)];
    if (earlier == field)
      return fail_at(self, place, "field '%s' takes one value, and is given twice", field->name);
    if (is_oneof(field) && earlier->quantifier_offset == field->quantifier_offset) {
      return fail_at(self, place, "%s takes only one of the fields '%s' and '%s'",
                     message->descriptor->short_name, earlier->name, field->name);
    }
  }
  return TF_OK;
}

static bool is_any(const ProtobufCMessageDescriptor *descriptor) {
  return descriptor && strcmp(descriptor->short_name, "Any") == 0;
}

/* The message in an Any, from the ']' after its URL on. See Any in proto/text_model.proto. A type
 * that is not named there is a user's own, and its value is left empty. */
static TF_Code parse_any(parser *self, open_message *any, const char *url,
                         const lexer_token *type_name) {
  enum { TYPE_URL = 1, VALUE = 2 };
  const ProtobufCFieldDescriptor *type = find_field(any->descriptor, type_name);
  const char *meant = type ? NULL : closest_field(any->descriptor, type_name);
  if (meant && *meant <= 'Z') { /* a type, and not one of Any's own fields */
    return fail_at(self, type_name->start, "there is no type %s. The closest name is '%s'",
                   QUOTED_BYTES(type_name->start, type_name->length), meant);
  }
  text_wire_add_field(self->wire, TYPE_URL, url, (size_t)(self->input.token.start - url));
  lexer_next(&self->input);
  if (!type || type->id <= VALUE) return parse_values(self, any, NULL);
  ProtobufCFieldDescriptor value = *type;
  value.id = VALUE;
  return parse_values(self, any, &value);
}

/* Starts on a name or a '['. */
static TF_Code parse_field(parser *self, open_message *message) {
  const lexer_token *token = &self->input.token;
  lexer_token name = *token;
  if (take_symbol(self, '[')) {
    const char *url = token->start;
    lexer_token last_part = {0};
    STATUS_RETURN_IF_ERROR(skip_bracketed_name(self, &last_part));
    if (is_any(message->descriptor)) return parse_any(self, message, url, &last_part);
    name.length = (size_t)(token->start + 1 - name.start);
  }
  const ProtobufCFieldDescriptor *field = find_field(message->descriptor, &name);
  lexer_next(&self->input);
  if (!field) {
    /* The value comes first, so that text of another sort gets a syntax error. */
    STATUS_RETURN_IF_ERROR(parse_values(self, message, NULL));
    return message->descriptor ? refuse_field(self, message->descriptor, &name) : TF_OK;
  }

  if (field != message->packed_field) end_packing(self, message);
  if (field->label == PROTOBUF_C_LABEL_REPEATED) return parse_values(self, message, field);
  STATUS_RETURN_IF_ERROR(check_not_given(self, message, field, name.start));
  size_t before = self->wire->length;
  STATUS_RETURN_IF_ERROR(parse_values(self, message, field));
  if (self->wire->length > before)
    message->given |= UINT64_C(1) << (field - message->descriptor->fields);
  return TF_OK;
}

static TF_Code expected_field(parser *self, const char *opening) {
  if (!opening) return parser_expected(self, "a field name", NULL);
  TF_Code code =
      parser_expected(self, *opening == '{' ? "a field name or '}'" : "a field name or '>'", NULL);
  if (self->input.token.kind == LEXER_END) {
    text_format(status_text(self->status), "; the '%c' on line %zu is not closed", *opening,
                lexer_locate(&self->input, opening).line);
  }
  return code;
}

/* Reads past the bracket that matches `opening`; without one, to the end of the text. */
static TF_Code parse_fields(parser *self, const ProtobufCMessageDescriptor *descriptor,
                            const char *opening) {
  if (descriptor && descriptor->n_fields > MAX_FIELDS) {
    return status_invalid(self->status, "%s has more than %d fields, too many to read from text",
                          descriptor->short_name, MAX_FIELDS);
  }
  const lexer_token *token = &self->input.token;
  open_message message = {.descriptor = descriptor};
  size_t first_entry = self->entry_count;
  while (token->kind == LEXER_NAME || at_symbol(self, '[')) {
    STATUS_RETURN_IF_ERROR(parse_field(self, &message));
    if (!take_symbol(self, ',')) take_symbol(self, ';');
  }
  end_packing(self, &message);
  bool is_closed =
      opening ? take_symbol(self, *opening == '{' ? '}' : '>') : token->kind == LEXER_END;
  if (!is_closed) return expected_field(self, opening);
  STATUS_RETURN_IF_ERROR(check_output(self));
  return parser_check_entries(self, first_entry);
}

static bool has_utf16_mark(const char *source, size_t length) {
  return length >= 2 && (memcmp(source, "\xff\xfe", 2) == 0 || memcmp(source, "\xfe\xff", 2) == 0);
}

TF_Code proto_text_to_wire(const ProtobufCMessageDescriptor *descriptor, const char *source,
                           size_t length, text *wire, TF_Status *status) {
  return proto_text_to_checked_wire(descriptor, NULL, source, length, wire, status);
}

TF_Code proto_text_to_checked_wire(const ProtobufCMessageDescriptor *descriptor,
                                   proto_text_check check, const char *source, size_t length,
                                   text *wire, TF_Status *status) {
  if (length > PROTO_MAX_SIZE) {
    return status_invalid(status, "the text has %zu bytes, and the limit is %zu", length,
                          PROTO_MAX_SIZE);
  }
  parser self = {.input = lexer_start(source, length),
                 .wire = wire,
                 .wire_start = wire->length,
                 .check = check,
                 .status = status};
  if (has_utf16_mark(source, length))
    return fail_at(&self, source, "the text has a UTF-16 byte-order mark; save it as UTF-8");
  TF_Code code = parse_fields(&self, descriptor, NULL);
  mem_free(self.entries);
  if (code != TF_OK) text_wire_rewind(wire, self.wire_start);
  return code;
}
