/* What tests/compare cannot show of the string ops: where opyard differs from TensorFlow on
 * purpose, absurd sizes, the host's locale, failing allocations and a full disk. */
#include <glob.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "runtime/kernel_api/kernel.h"
#include "tests/support/heap.h"
#include "tests/support/model_files.h"
#include "tests/support/process.h"
#include "tests/support/running.h"

static TFE_Context *ctx;

#define BYTES(literal) \
  { (literal), sizeof(literal) - 1 }
#define LONG "A text that is too long to lie in its element, which holds 22 bytes"

/* A vector of one string, or a scalar. */
static TFE_TensorHandle *string_handle(TF_StringView string, int rank) {
  TF_Tensor *tensor = test_tensor(TF_STRING, &(int64_t){1}, rank, (const char *[]){""});
  TF_StringAssignView(tensor_data(tensor), string.data, string.len);
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, test_status);
  TF_DeleteTensor(tensor);
  return handle;
}

/* Deletes the handle. */
static void assert_string(TFE_TensorHandle *handle, TF_StringView wanted) {
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, test_status);
  assert_ok(test_status);
  assert_int_equal(TF_StringGetSize(tensor_data(tensor)), wanted.len);
  assert_memory_equal(TF_StringGetDataPointer(tensor_data(tensor)), wanted.data, wanted.len);
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(handle);
}

/* A call of an op on one string. */
typedef struct call_row {
  const char *name, *op;
  TF_StringView input;
  const char *attrs[3][2]; /* names and values of strings */
  const char *int_attr;
  int64_t int_value;
  TF_StringView output;
  const char *refusal; /* a phrase, if the call is TF_INVALID_ARGUMENT */
} call_row;

#define TRANSCODE(from)                                      \
  {                                                          \
    {"input_encoding", from}, { "output_encoding", "UTF-8" } \
  }

static const call_row calls[] = {
    {"lower case goes on after a NUL",
     "StringLower",
     BYTES("É\0B"),
     {{"encoding", "utf-8"}},
     .output = BYTES("é\0b")},
    {"a sigma after a long word is final",
     "StringLower",
     BYTES("ΣΣΣª'Σ. Σ"),
     {{"encoding", "utf-8"}},
     .output = BYTES("σσσª'ς. σ")},
    {"padding keeps what follows a NUL", "AsString", BYTES("a\0b"), .int_attr = "width", 5,
     .output = BYTES("  a\0b")},
    {"an absurd width", "AsString", BYTES("a"), .int_attr = "width", INT32_MAX,
     .refusal = "65536]"},
    {"a byte order mark alone", "UnicodeTranscode", BYTES("\xfe\xff"), TRANSCODE("UTF-16"),
     .output = BYTES("")},
    {"UTF-16 without a mark", "UnicodeTranscode", BYTES("\0a"), TRANSCODE("UTF-16"),
     .output = BYTES("a")},
    {"an encoding with states", "UnicodeTranscode", BYTES("a\x1b$B@$\x1b(Bb"),
     TRANSCODE("ISO-2022-JP"), .output = BYTES("a世b")},
    {"a character that is cut off", "UnicodeTranscode", BYTES("a\xc0"), TRANSCODE("EUC-JP"),
     .output = BYTES("a\xef\xbf\xbd")},
    {"a last letter that waits for an accent", "UnicodeTranscode", BYTES("ab"), TRANSCODE("CP1258"),
     .output = BYTES("ab")},
    {"iconv's options", "UnicodeTranscode", BYTES("a"), TRANSCODE("ASCII//IGNORE"),
     .refusal = "is unknown"},
    {"the locale's encoding", "UnicodeTranscode", BYTES("a"), TRANSCODE(""),
     .refusal = "is unknown"},
    {"a bad pattern",
     "StaticRegexFullMatch",
     BYTES("a"),
     {{"pattern", "(\x1b"}},
     .refusal = "'(\\x1b' is not in RE2's"},
    {"a bad digit", "DecodeBase64", BYTES("YQ+a"), .refusal = "element 0: byte 2 is '+'"},
    {"no number", "StringToNumber", BYTES("1\0"), .refusal = "'1\\x00' is not a number"},
    {"a NUL in a file's name", "ReadFile", BYTES("a\0b"), .refusal = "has a NUL"},
};

static TFE_Op *op_of(const call_row *row, TFE_TensorHandle *input) {
  TFE_Op *op = test_op(ctx, row->op, input);
  for (size_t i = 0; i < COUNT_OF(row->attrs) && row->attrs[i][0]; i++)
    TFE_OpSetAttrString(op, row->attrs[i][0], row->attrs[i][1], strlen(row->attrs[i][1]));
  if (row->int_attr) TFE_OpSetAttrInt(op, row->int_attr, row->int_value);
  return op;
}

static void skip_without_library(void) {
  if (TF_GetCode(test_status) == TF_NOT_FOUND && strstr(TF_Message(test_status), "On Debian"))
    skip();
}

static void gives_its_result(void **state) {
  const call_row *row = *state;
  TFE_TensorHandle *input = string_handle(row->input, 0), *output = test_try(op_of(row, input));
  TFE_DeleteTensorHandle(input);
  skip_without_library();
  if (row->refusal)
    assert_status(test_status, TF_INVALID_ARGUMENT, row->refusal);
  else
    assert_string(output, row->output);
}

/* Under threads too, the first element that fails is the one that is named. */
static void the_first_failure_is_reported(void **state UNUSED) {
  enum { COUNT = 100000 };
  static const char *strings[COUNT];
  for (int i = 0; i < COUNT; i++) strings[i] = i >= 30001 && i % 2 ? "Y" : "YWJjYWJj";
  TFE_TensorHandle *input = test_handle(TF_STRING, DIMS(COUNT), strings);
  test_try(test_op(ctx, "DecodeBase64", input));
  assert_status(test_status, TF_INVALID_ARGUMENT, "element 30001:");
  TFE_DeleteTensorHandle(input);
}

static TFE_Op *ngrams_op(TFE_TensorHandle *tokens, TFE_TensorHandle *splits, int64_t width) {
  TFE_Op *op = test_op(ctx, "StringNGrams", tokens, splits);
  for (const char *const *name = (const char *[]){"separator", "left_pad", "right_pad", NULL};
       *name; name++)
    TFE_OpSetAttrString(op, *name, "_", 1);
  TFE_OpSetAttrIntList(op, "ngram_widths", &width, 1);
  TFE_OpSetAttrInt(op, "pad_width", -1);
  TFE_OpSetAttrBool(op, "preserve_short_sequences", false);
  return op;
}

static void absurd_padding_takes_no_memory(void **state UNUSED) {
  TFE_TensorHandle *tokens = string_handle(kernel_string_view("a"), 1);
  TFE_TensorHandle *splits = test_handle(TF_INT64, DIMS(2), (int64_t[]){0, 1});
  test_heap_take_largest();
  test_try(ngrams_op(tokens, splits, 1 << 24));
  assert_status(test_status, TF_INVALID_ARGUMENT, "ngram_widths has 16777216");
  assert_in_range(test_heap_take_largest(), 0, 1 << 20);
  TFE_DeleteTensorHandle(tokens);
  TFE_DeleteTensorHandle(splits);
}

/* Counting from the start for each would take many minutes. */
static void a_long_string_is_cut_at_each_character(void **state UNUSED) {
  enum { COUNT = 1 << 20 };
  static char bytes[2 * COUNT];
  static int32_t positions[COUNT], lengths[COUNT];
  for (int32_t i = 0; i < COUNT; i++) {
    bytes[2 * (size_t)i] = '\xc3';
    bytes[2 * (size_t)i + 1] = (char)(0x80 + i % 61);
    positions[i] = i % 2 ? i : i - COUNT;
    lengths[i] = 1;
  }
  TFE_TensorHandle *inputs[] = {string_handle((TF_StringView){bytes, sizeof bytes}, 0),
                                test_handle(TF_INT32, DIMS(COUNT), positions),
                                test_handle(TF_INT32, DIMS(COUNT), lengths)};
  TFE_Op *op = test_op(ctx, "Substr", inputs[0], inputs[1], inputs[2]);
  TFE_OpSetAttrString(op, "unit", "UTF8_CHAR", strlen("UTF8_CHAR"));
  TFE_TensorHandle *output = test_run(op);
  TF_Tensor *parts = TFE_TensorHandleResolve(output, test_status);
  for (size_t i = 0; i < COUNT; i++) {
    const TF_TString *part = (const TF_TString *)TF_TensorData(parts) + i;
    assert_int_equal(TF_StringGetSize(part), 2);
    assert_memory_equal(TF_StringGetDataPointer(part), &bytes[2 * i], 2);
  }
  TF_DeleteTensor(parts);
  TFE_DeleteTensorHandle(output);
  for (size_t i = 0; i < COUNT_OF(inputs); i++) TFE_DeleteTensorHandle(inputs[i]);
}

/* Few machines have a locale with a decimal comma, so this one is compiled from a description. */
static void convert_with_a_decimal_comma(void) {
  static const char description[] =
      "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n";
  files_write("comma.txt", description, sizeof description - 1);
  /* NOLINTNEXTLINE(cert-env33-c): a fixed command. It warns of the categories that are left out. */
  assert_int_not_equal(system("localedef --force -i comma.txt ./comma 2>/dev/null"), -1);
  setenv("LOCPATH", ".", 1);
  if (!setlocale(LC_NUMERIC, "comma")) return;
  assert_string_equal(localeconv()->decimal_point, ",");
  TFE_TensorHandle *number = test_float(1.5F),
                   *spelled = test_run(test_op(ctx, "AsString", number));
  assert_true(test_take_float(test_run(test_op(ctx, "StringToNumber", spelled))) == 1.5F);
  assert_string(spelled, kernel_string_view("1.500000"));
  TFE_Op *format = test_op(ctx, "StringFormat");
  TFE_OpAddInputList(format, &number, 1, test_status);
  assert_string(test_run(format), kernel_string_view("1.5"));
  TFE_Op *assertion = test_op(ctx, "Assert", test_handle(TF_BOOL, SCALAR, &(bool){false}));
  TFE_OpAddInputList(assertion, &number, 1, test_status);
  TFE_Execute(assertion, NULL, &(int){0}, test_status);
  assert_non_null(strstr(TF_Message(test_status), "[1.5]"));
  assert_string_equal(localeconv()->decimal_point, ",");
}

static void numbers_ignore_the_locale(void **state UNUSED) {
  test_in_child(convert_with_a_decimal_comma);
  struct stat info;
  if (stat("comma/LC_NUMERIC", &info) != 0) skip();
}

static void write_file(const char *name, const char *contents) {
  TFE_TensorHandle *path = string_handle(kernel_string_view(name), 0);
  TFE_TensorHandle *bytes = string_handle(kernel_string_view(contents), 0);
  test_try(test_op(ctx, "WriteFile", path, bytes));
  TFE_DeleteTensorHandle(path);
  TFE_DeleteTensorHandle(bytes);
}

static void write_beyond_a_limit(void) {
  (void)signal(SIGXFSZ, SIG_IGN);
  assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){10, 10}), 0);
  write_file("kept/file", LONG);
  assert_status(test_status, TF_OUT_OF_RANGE, "kept/file");
}

static void a_failed_write_keeps_the_old_file(void **state UNUSED) {
  write_file("kept/file", "old");
  assert_ok(test_status);
  test_in_child(write_beyond_a_limit);
  TFE_TensorHandle *path = string_handle(kernel_string_view("file://kept/file"), 0);
  assert_string(test_run(test_op(ctx, "ReadFile", path)), kernel_string_view("old"));
  TFE_DeleteTensorHandle(path);
  glob_t found;
  assert_int_equal(glob("kept/*", GLOB_PERIOD, NULL, &found), 0);
  assert_int_equal(found.gl_pathc, 3); /* with . and .. */
  globfree(&found);
}

static void a_pipe_is_written_and_not_replaced(void **state UNUSED) {
  char received[8] = "";
  assert_int_equal(mkfifo("pipe", S_IRWXU), 0);
  FILE *pipe = fopen("pipe", "r+e");
  assert_non_null(pipe);
  write_file("pipe", "line\n");
  assert_ok(test_status);
  struct stat info;
  assert_true(stat("pipe", &info) == 0 && S_ISFIFO(info.st_mode));
  assert_string_equal(fgets(received, sizeof received, pipe), "line\n");
  (void)fclose(pipe);
}

static void an_open_file_is_written_and_not_replaced(void **state UNUSED) {
  char name[32], received[8] = "";
  FILE *file = fopen("open", "w+e");
  assert_non_null(file);
  (void)snprintf(name, sizeof name, "/dev/fd/%d", fileno(file));
  write_file(name, "line\n");
  assert_ok(test_status);
  assert_non_null(fgets(received, sizeof received, file));
  assert_string_equal(received, "line\n");
  (void)fclose(file);
}

static void collect_line(void *lines, opyard_log_level level, const char *line) {
  text_format(lines, "%d %s|", level, line);
}

static void printing_can_go_to_the_log(void **state UNUSED) {
  text lines = {0};
  opyard_set_log_handler(collect_line, &lines);
  TFE_TensorHandle *message = string_handle(kernel_string_view("one\ntwo"), 0);
  test_try(
      op_of(&(call_row){.op = "PrintV2", .attrs = {{"output_stream", "log(error)"}}}, message));
  opyard_set_log_handler(NULL, NULL);
  assert_ok(test_status);
  assert_string_equal(text_string(&lines), "1 one|1 two|");
  text_destroy(&lines);
  TFE_DeleteTensorHandle(message);
}

/* The pattern has so many states that RE2 spends its time adding them, under a lock of its own. */
static void match_with_many_states(void) {
  char letters[4096];
  uint64_t seed = 1;
  static const char pattern[] = "[ab]*a[ab]{20}";
  TF_Status *status = TF_NewStatus();
  TF_Tensor *tensor = test_tensor(TF_STRING, SCALAR, (const char *[]){""});
  TFE_Op *op = TFE_NewOp(ctx, "StaticRegexFullMatch", status);
  TFE_OpSetAttrString(op, "pattern", pattern, strlen(pattern));
  for (int round = 0; round < 4; round++) {
    for (size_t i = 0; i < sizeof letters; i++) letters[i] = "ab"[test_random(&seed, 2)];
    TF_StringCopy(tensor_data(tensor), letters, sizeof letters);
    TFE_TensorHandle *input = TFE_NewTensorHandle(tensor, status), *output = NULL;
    TFE_OpAddInput(op, input, status);
    TFE_Execute(op, &output, &(int){1}, status);
    assert_ok(status);
    TFE_DeleteTensorHandle(input);
    TFE_DeleteTensorHandle(output);
  }
  TFE_DeleteOp(op);
  TF_DeleteTensor(tensor);
  TF_DeleteStatus(status);
}

static void *keep_matching(void *must_stop) {
  while (!*(atomic_bool *)must_stop) match_with_many_states();
  return NULL;
}

static void a_child_can_use_a_pattern_that_was_in_use(void **state UNUSED) {
  TFE_TensorHandle *input = string_handle(kernel_string_view(""), 0);
  TFE_DeleteTensorHandle(test_try(
      op_of(&(call_row){.op = "StaticRegexFullMatch", .attrs = {{"pattern", ""}}}, input)));
  TFE_DeleteTensorHandle(input);
  skip_without_library();
  match_with_many_states();
  atomic_bool must_stop = false;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, keep_matching, &must_stop), 0);
  for (int i = 0; i < 4; i++) test_in_busy_child(match_with_many_states);
  must_stop = true;
  pthread_join(thread, NULL);
}

/* ReadFile is not stateful by its definition, but must not be folded or merged like a pure op. */
static void a_session_reads_a_file_in_every_run(void **state UNUSED) {
  TF_Graph *graph =
      test_import(NODE("name", "Const", SCALAR_VALUE(STRING, "string_val: 'number'"))
                      NODE("text", "Const", SCALAR_VALUE(STRING, "string_val: '100'"))
                          NODE("before", "ReadFile", IN("name"))
                              NODE("write", "WriteFile", IN("name") IN("text") IN("^before"))
                                  NODE("after", "ReadFile", IN("name") IN("^write"))
                                      NODE("a", "StringToNumber", IN("before"))
                                          NODE("b", "StringToNumber", IN("after"))
                                              NODE("sum", "AddV2", IN("a") IN("b") FLOATS)
                                                  NODE("x", "Placeholder", TYPE("dtype", FLOAT)));
  TF_Session *session = test_session(graph);
  for (int digit = 1; digit <= 2; digit++) {
    files_write("number", &(char){(char)('0' + digit)}, 1);
    assert_true(test_fetch_float(session, graph, 0, "a") == (float)digit);
    assert_true(test_fetch_float(session, graph, 0, "sum") == (float)(100 + digit));
  }
  TF_DeleteSession(session, test_status);
}

/* Each takes a vector of one string and, if `output` is set, that as a scalar. */
static const call_row scenarios[] = {
    {"lower", "StringLower", BYTES("É" LONG), .attrs = {{"encoding", "utf-8"}}},
    {"split", "StringSplitV2", BYTES(LONG), .output = BYTES(",")},
    {"replace", "StaticRegexReplace", BYTES(LONG), .attrs = {{"pattern", "o+"}, {"rewrite", "0"}}},
    {"match", "RegexFullMatch", BYTES(LONG), .output = BYTES("A.*")},
    {"a long number", "StringToNumber",
     .input = BYTES("0.0000000000000000000000000000000000000000"
                    "000000000000000000000000000001")},
    {"transcode", "UnicodeTranscode", BYTES(LONG), .attrs = TRANSCODE("EUC-JP")},
    {"decode", "UnicodeDecodeWithOffsets", BYTES(LONG), .attrs = {{"input_encoding", "UTF-8"}}},
    {"fingerprint", "Fingerprint", BYTES(LONG), .output = BYTES("farmhash64")},
    {"base64", "EncodeBase64", .input = BYTES(LONG)},
};

static TFE_Op *make_scenario(const void *arg) {
  const call_row *row = arg;
  TFE_TensorHandle *inputs[] = {string_handle(row->input, 1), string_handle(row->output, 0)};
  TFE_Op *op = op_of(row, inputs[0]);
  if (row->output.data) TFE_OpAddInput(op, inputs[1], test_status);
  for (size_t i = 0; i < COUNT_OF(inputs); i++) TFE_DeleteTensorHandle(inputs[i]);
  return op;
}

static void survives_each_failed_allocation(void **state) {
  TFE_DeleteTensorHandle(test_try(make_scenario(*state)));
  skip_without_library();
  assert_true(test_fail_each_allocation_of_op(make_scenario, *state) > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(numbers_ignore_the_locale),
                                     cmocka_unit_test(a_failed_write_keeps_the_old_file),
                                     cmocka_unit_test(a_pipe_is_written_and_not_replaced),
                                     cmocka_unit_test(an_open_file_is_written_and_not_replaced),
                                     cmocka_unit_test(a_long_string_is_cut_at_each_character),
                                     cmocka_unit_test(printing_can_go_to_the_log),
                                     cmocka_unit_test(a_child_can_use_a_pattern_that_was_in_use),
                                     cmocka_unit_test(absurd_padding_takes_no_memory),
                                     cmocka_unit_test(a_session_reads_a_file_in_every_run),
                                     cmocka_unit_test(the_first_failure_is_reported)};
  test_heap_install();
  files_enter_scratch_folder();
  ctx = test_context(1);
  int failures = test_run_rows(calls, gives_its_result) +
                 test_run_rows(scenarios, survives_each_failed_allocation) +
                 cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
