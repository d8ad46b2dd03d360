/* One pass of recursive descent that writes wire bytes as it reads. A value of an unknown type,
 * such as a user's own message in an Any, takes the same path as all else, with a NULL field and
 * descriptor, and writes nothing. */
#include "proto/text_format.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "core/mem.h"
#include "core/spelling.h"
#include "proto/text_lexer.h"
#include "proto/text_wire.h"
#include "proto/wire.h"

enum { MAX_FIELDS = 64 }; /* the bits of open_message.given */

/* Where an entry of a map is, in the output and in the text. */
typedef struct map_entry {
  const ProtobufCFieldDescriptor *map;
  size_t start, end;
  const char *opening;
} map_entry;

typedef struct parser {
  lexer input;
  text *wire;
  size_t wire_start;
  int depth;
  proto_text_check check; /* may be NULL */
  map_entry *entries;     /* of the open messages, the innermost's last */
  size_t entry_count, entry_capacity;
  TF_Status *status;
} parser;

typedef struct open_message {
  const ProtobufCMessageDescriptor *descriptor;
  uint64_t given; /* the singular fields that have a value, by index */
  /* Successive numbers of one repeated field are packed, which takes far less memory to decode. */
  const ProtobufCFieldDescriptor *packed_field;
  size_t packed_contents;
} open_message;

/* Errors */

static COLD PRINTF_LIKE(3) void report(parser *self, const char *place, const char *format, ...) {
  lexer_position position = lexer_locate(&self->input, place);
  text *message = status_begin(self->status, TF_INVALID_ARGUMENT);
  text_format(message, "line %zu, column %zu: ", position.line, position.column);
  va_list arguments;
  va_start(arguments, format);
  text_vformat(message, format, arguments);
  va_end(arguments);
}

#define fail_at(self, place, ...) (report(self, place, __VA_ARGS__), TF_INVALID_ARGUMENT)

/* Fails on the current token. `field`, if there is one, is the field being read. */
static TF_Code expected(parser *self, const char *wanted, const ProtobufCFieldDescriptor *field) {
  const lexer_token *token = &self->input.token;
  text *message = status_text(self->status);
  report(self, token->start, "expected %s", wanted);
  if (field) text_format(message, " for field '%s'", field->name);
  text_add(message, ", found ");
  if (token->kind == LEXER_BAD_NUMBER) text_add(message, "the malformed number ");
  if (token->kind == LEXER_OPEN_STRING) text_add(message, "the unclosed string ");
  if (token->kind == LEXER_END) {
    text_add(message, "the end of the text");
  } else {
    text_add_quoted_bytes(message, token->start, token->length);
  }
  return TF_INVALID_ARGUMENT;
}

static TF_Code check_output(parser *self) {
  if (self->wire->failed) return status_no_memory(self->status);
  if (self->wire->length - self->wire_start <= PROTO_MAX_SIZE) return TF_OK;
  return fail_at(self, self->input.token.start, "the message grows past the limit of %zu bytes",
                 PROTO_MAX_SIZE);
}

/* Tokens */

static bool at_symbol(const parser *self, char symbol) {
  return self->input.token.kind == LEXER_SYMBOL && *self->input.token.start == symbol;
}

static bool at_message(const parser *self) { return at_symbol(self, '{') || at_symbol(self, '<'); }

static bool take_symbol(parser *self, char symbol) {
  if (!at_symbol(self, symbol)) return false;
  lexer_next(&self->input);
  return true;
}

/* Orders a name token as strcmp would. */
static int compare_name(const lexer_token *token, const char *name) {
  if (*token->start != *name) return *token->start - *name;
  int order = strncmp(token->start, name, token->length);
  return order ? order : -(name[token->length] != '\0');
}

static bool is_name(const lexer_token *token, const char *name) {
  return token->kind == LEXER_NAME && compare_name(token, name) == 0;
}

/* Not strncasecmp: in a Turkish locale, INF is not the capital of inf. */
static bool is_name_in_any_case(const lexer_token *token, const char *lower_case) {
  if (token->kind != LEXER_NAME || token->length != strlen(lower_case)) return false;
  for (size_t i = 0; i < token->length; i++)
    if ((token->start[i] | 0x20) != lower_case[i]) return false;
  return true;
}

static bool is_infinity(const lexer_token *token) {
  return is_name_in_any_case(token, "inf") || is_name_in_any_case(token, "infinity");
}

/* Numbers. Each reader gives the bits for the wire, and stops on the value's last token. */

static TF_Code read_integer(parser *self, const ProtobufCFieldDescriptor *field, int64_t lowest,
                            uint64_t highest, uint64_t *out_bits) {
  const lexer_token *token = &self->input.token;
  const char *start = token->start;
  bool negative = take_symbol(self, '-');
  if (token->kind != LEXER_INTEGER) return expected(self, "an integer", field);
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
    return expected(self, "a decimal number", field);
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
  return expected(self, "true or false", field);
}

static int compare_enum_name(const void *token, const void *entry) {
  return compare_name(token, ((const ProtobufCEnumValueIndex *)entry)->name);
}

static COLD TF_Code refuse_enum_name(parser *self, const ProtobufCFieldDescriptor *field) {
  const lexer_token *token = &self->input.token;
  const ProtobufCEnumDescriptor *type = field->descriptor;
  report(self, token->start, "expected a %s for field '%s', found the unknown name %s",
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
  if (token->kind != LEXER_NAME) return expected(self, "a name or an integer", field);
  const ProtobufCEnumValueIndex *entry =
      bsearch(token, type->values_by_name, type->n_value_names, sizeof *entry, compare_enum_name);
  if (!entry) return refuse_enum_name(self, field);
  *out_bits = (uint64_t)(int64_t)type->values[entry->index].value;
  return TF_OK;
}

static TF_Code read_number(parser *self, const ProtobufCFieldDescriptor *field,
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

/* Values */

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
  STATUS_RETURN_IF_ERROR(read_number(self, field, &bits));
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
  if (self->input.token.kind != LEXER_STRING) return expected(self, "a string in quotes", field);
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
    return expected(self, negative ? "a number" : "a value", NULL);
  lexer_next(&self->input);
  return TF_OK;
}

/* Maps. In protobuf the last value of a key wins, but no program writes a key twice. A person who
 * does has overlooked one of the values. */

/* protobuf-c describes a map as a list of messages. */
static bool is_map(const ProtobufCFieldDescriptor *field) {
  const ProtobufCMessageDescriptor *type = field->descriptor;
  return type->n_fields == 2 && strcmp(type->fields[0].name, "key") == 0 &&
         strstr(type->short_name, "Entry");
}

static TF_Code note_entry(parser *self, map_entry entry) {
  map_entry *entries =
      mem_grow(self->entries, self->entry_count, &self->entry_capacity, sizeof entry);
  if (!entries) return status_no_memory(self->status);
  (self->entries = entries)[self->entry_count++] = entry;
  return TF_OK;
}

/* The bytes of an entry's WIRE_KEY or WIRE_VALUE, of any type, with their tag. */
static proto_reader part_of(const map_entry *entry, uint32_t number, const text *wire) {
  proto_reader rest = wire_of(wire->data + entry->start, entry->end - entry->start);
  const uint8_t *start = rest.at;
  for (proto_field field; proto_read_field(&rest, &field); start = rest.at)
    if (field.number == number) break;
  return (proto_reader){start, rest.at};
}

static int compare_keys(const map_entry *a, const map_entry *b, const text *wire) {
  if (a->map != b->map) return a->map < b->map ? -1 : 1;
  proto_reader x = part_of(a, WIRE_KEY, wire), y = part_of(b, WIRE_KEY, wire);
  if (wire_length(x) != wire_length(y)) return wire_length(x) < wire_length(y) ? -1 : 1;
  return memcmp(x.at, y.at, wire_length(x));
}

static int compare_entries(const void *left, const void *right, void *wire) {
  const map_entry *a = left, *b = right;
  int order = compare_keys(a, b, wire);
  return order ? order : (a->start > b->start) - (a->start < b->start);
}

/* Checks and forgets the entries from `first` on, which are those of one message. */
static TF_Code check_entries(parser *self, size_t first) {
  size_t count = self->entry_count - first;
  self->entry_count = first;
  if (count < 2) return TF_OK;
  text *wire = self->wire;
  map_entry *entries = self->entries + first;
  qsort_r(entries, count, sizeof *entries, compare_entries, wire);
  for (const map_entry *later = entries + 1; later < entries + count; later++) {
    if (compare_keys(later - 1, later, wire) != 0 ||
        wire_equal(part_of(later - 1, WIRE_VALUE, wire), part_of(later, WIRE_VALUE, wire)))
      continue;
    proto_reader name = wire_get(part_of(later, WIRE_KEY, wire), WIRE_KEY);
    return fail_at(self, later->opening, "'%s' has %s twice, and with another value on line %zu",
                   later->map->name, wire_length(name) ? WIRE_QUOTED(name) : "a key",
                   lexer_locate(&self->input, later[-1].opening).line);
  }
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
  return is_map(field) ? note_entry(self, (map_entry){field, end - length, end, opening}) : TF_OK;
}

static bool takes_messages(const ProtobufCFieldDescriptor *field) {
  return !field || field->type == PROTOBUF_C_TYPE_MESSAGE;
}

static TF_Code parse_value(parser *self, open_message *message,
                           const ProtobufCFieldDescriptor *field, bool had_colon) {
  if (at_message(self) && takes_messages(field)) return parse_message(self, field);
  if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) return expected(self, "'{'", field);
  if (!had_colon) return expected(self, field ? "':'" : "':' or '{'", field);
  if (!field) return skip_scalar(self);
  if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_BYTES)
    return parse_string(self, field);
  return parse_number(self, message, field);
}

/* What follows a field's name: one value, or a list of them. */
static TF_Code parse_values(parser *self, open_message *message,
                            const ProtobufCFieldDescriptor *field) {
  bool had_colon = take_symbol(self, ':');
  if (!had_colon && !takes_messages(field)) return expected(self, "':'", field);
  bool is_list = (!field || field->label == PROTOBUF_C_LABEL_REPEATED) && take_symbol(self, '[');
  if (is_list && take_symbol(self, ']')) return TF_OK;
  do {
    STATUS_RETURN_IF_ERROR(parse_value(self, message, field, had_colon));
    STATUS_RETURN_IF_ERROR(check_output(self));
  } while (is_list && take_symbol(self, ','));
  return !is_list || take_symbol(self, ']') ? TF_OK : expected(self, "',' or ']'", field);
}

/* Fields */

/* An extension's name or an Any's type URL, after its '['. Stops on the ']'. */
static TF_Code skip_bracketed_name(parser *self, lexer_token *out_last_part) {
  do {
    if (self->input.token.kind != LEXER_NAME)
      return expected(self, "the name of an extension or a type", NULL);
    *out_last_part = self->input.token;
    lexer_next(&self->input);
  } while (take_symbol(self, '.') || take_symbol(self, '/'));
  return at_symbol(self, ']') ? TF_OK : expected(self, "']'", NULL);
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
  report(self, name->start, "%s has no field %s", descriptor->short_name,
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
  if (!opening) return expected(self, "a field name", NULL);
  TF_Code code =
      expected(self, *opening == '{' ? "a field name or '}'" : "a field name or '>'", NULL);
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
  return check_entries(self, first_entry);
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
