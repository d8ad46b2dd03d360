/* Messages, styles, and users' text in terminals. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

void cli_fail_for_memory(void) {
  (void)fputs("opyard: out of memory\n", stderr);
  exit(CLI_ERROR);
}

char *cli_format_list(const char *format, va_list arguments) {
  char *text;
  return cli_require(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *cli_format(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = cli_format_list(format, arguments);
  va_end(arguments);
  return text;
}

FILE *cli_buffer_start(cli_buffer *self) {
  return self->out = cli_require(open_memstream(&self->text, &self->length));
}

char *cli_buffer_finish(cli_buffer *self) {
  bool failed = ferror(self->out);
  if (fclose(self->out) != 0 || failed) cli_fail_for_memory();
  return cli_require(self->text);
}

size_t cli_character_length(const char *string) {
  const unsigned char *text = (const unsigned char *)string;
  if (text[0] < 0x80) return 1;
  if (text[0] < 0xc2 || text[0] > 0xf4) return 0;
  size_t length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
  /* The second byte's range rules out long forms, surrogates, and what is beyond Unicode. */
  int lowest = text[0] == 0xe0 ? 0xa0 : text[0] == 0xf0 ? 0x90 : 0x80;
  int highest = text[0] == 0xed ? 0x9f : text[0] == 0xf4 ? 0x8f : 0xbf;
  if (text[1] < lowest || text[1] > highest) return 0;
  for (size_t i = 2; i < length; i++)
    if ((text[i] & 0xc0) != 0x80) return 0;
  return length;
}

/* C0 and C1 controls, and the characters that reorder or break lines. */
static bool is_control(const unsigned char *character) {
  if (character[0] == 0xc2) return character[1] < 0xa0;
  if (character[0] == 0xe2 && character[1] == 0x80)
    return character[2] >= 0xa8 && character[2] <= 0xae;
  if (character[0] == 0xe2 && character[1] == 0x81)
    return character[2] >= 0xa6 && character[2] <= 0xa9;
  return character[0] < 0x20 || character[0] == 0x7f;
}

void cli_put_text(FILE *out, const char *text) {
  const unsigned char *at = (const unsigned char *)text;
  while (*at) {
    const unsigned char *start = at;
    size_t length;
    while ((length = cli_character_length((const char *)at)) && !is_control(at)) at += length;
    (void)fwrite(start, 1, (size_t)(at - start), out);
    if (*at) (void)fprintf(out, "\\x%02x", *at++);
  }
}

static void report(const char *format, va_list arguments) {
  char *message = cli_format_list(format, arguments);
  (void)fputs("opyard: ", stderr);
  cli_put_text(stderr, message);
  (void)fputc('\n', stderr);
  free(message);
}

void cli_warn(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(format, arguments);
  va_end(arguments);
}

void cli_fail(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(format, arguments);
  va_end(arguments);
  exit(CLI_ERROR);
}

TF_Status *cli_status(void) {
  static TF_Status *status;
  if (!status) status = cli_require(TF_NewStatus());
  return status;
}

void cli_require_ok(void) {
  if (TF_GetCode(cli_status()) != TF_OK) cli_fail("%s", TF_Message(cli_status()));
}

static bool wants_colour(void) {
  const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
  return isatty(STDOUT_FILENO) && !(refusal && refusal[0]) &&
         !(terminal && strcmp(terminal, "dumb") == 0);
}

/* Only for a terminal, and unless NO_COLOR is set. */
static void set_style(cli_style style) {
  static const char *const codes[] = {
      [CLI_PLAIN] = "0",  [CLI_BOLD] = "0;1",   [CLI_DIM] = "0;2",
      [CLI_RED] = "1;31", [CLI_GREEN] = "1;32", [CLI_YELLOW] = "1;33",
  };
  static int coloured = -1;
  if (coloured < 0) coloured = wants_colour();
  if (coloured) printf("\033[%sm", codes[style]);
}

void cli_print(cli_style style, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = cli_format_list(format, arguments);
  va_end(arguments);
  const char *line_ends = format + strlen(format);
  while (line_ends > format && line_ends[-1] == '\n') line_ends--;
  text[strlen(text) - strlen(line_ends)] = '\0';

  if (style != CLI_PLAIN) set_style(style);
  cli_put_text(stdout, text);
  if (style != CLI_PLAIN) set_style(CLI_PLAIN);
  (void)fputs(line_ends, stdout);
  free(text);
}
