/* What the parts of the text format's parser share. text_format.c has the grammar. */
#ifndef OPYARD_PROTO_TEXT_PARSER_H
#define OPYARD_PROTO_TEXT_PARSER_H

#include "proto/text_format.h"
#include "proto/text_lexer.h"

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

/* Tokens */

static inline bool at_symbol(const parser *self, char symbol) {
  return self->input.token.kind == LEXER_SYMBOL && *self->input.token.start == symbol;
}

static inline bool at_message(const parser *self) {
  return at_symbol(self, '{') || at_symbol(self, '<');
}

static inline bool take_symbol(parser *self, char symbol) {
  if (!at_symbol(self, symbol)) return false;
  lexer_next(&self->input);
  return true;
}

/* Orders a name token as strcmp would. */
static inline int compare_name(const lexer_token *token, const char *name) {
  if (*token->start != *name) return *token->start - *name;
  int order = strncmp(token->start, name, token->length);
  return order ? order : -(name[token->length] != '\0');
}

static inline bool is_name(const lexer_token *token, const char *name) {
  return token->kind == LEXER_NAME && compare_name(token, name) == 0;
}

/* Not strncasecmp: in a Turkish locale, INF is not the capital of inf. */
static inline bool is_name_in_any_case(const lexer_token *token, const char *lower_case) {
  if (token->kind != LEXER_NAME || token->length != strlen(lower_case)) return false;
  for (size_t i = 0; i < token->length; i++)
    if ((token->start[i] | 0x20) != lower_case[i]) return false;
  return true;
}

static inline bool is_infinity(const lexer_token *token) {
  return is_name_in_any_case(token, "inf") || is_name_in_any_case(token, "infinity");
}

/* text_errors.c */

COLD PRINTF_LIKE(3) void parser_report(parser *self, const char *place, const char *format, ...);

#define fail_at(self, place, ...) (parser_report(self, place, __VA_ARGS__), TF_INVALID_ARGUMENT)

/* Fails on the current token. `field`, if there is one, is the field being read. */
TF_Code parser_expected(parser *self, const char *wanted, const ProtobufCFieldDescriptor *field);

/* text_numbers.c */

/* Gives the bits for the wire, and stops on the value's last token. */
TF_Code parser_read_number(parser *self, const ProtobufCFieldDescriptor *field, uint64_t *out_bits);

/* text_maps.c */

/* Remembers a message that has just been read, if its field is a map. */
TF_Code parser_note_entry(parser *self, map_entry entry);

/* Checks and forgets the entries from `first` on, which are those of one message. */
TF_Code parser_check_entries(parser *self, size_t first);

#endif
