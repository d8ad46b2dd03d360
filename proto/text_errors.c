/* Syntax errors, with their line and column. */
#include "proto/text_parser.h"

void parser_report(parser *self, const char *place, const char *format, ...) {
  lexer_position position = lexer_locate(&self->input, place);
  text *message = status_begin(self->status, TF_INVALID_ARGUMENT);
  text_format(message, "line %zu, column %zu: ", position.line, position.column);
  va_list arguments;
  va_start(arguments, format);
  text_vformat(message, format, arguments);
  va_end(arguments);
}

TF_Code parser_expected(parser *self, const char *wanted, const ProtobufCFieldDescriptor *field) {
  const lexer_token *token = &self->input.token;
  text *message = status_text(self->status);
  parser_report(self, token->start, "expected %s", wanted);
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
