/* What a failed Assert says. tests/compare/ops holds its status codes against TensorFlow's. */
#include <string.h>

#include "tests/support/testing.h"

static TFE_Context *ctx;

/* Deletes `data`. The outcome is left in test_status. */
static void fail_with(TFE_TensorHandle *data, int64_t summarize) {
  TFE_TensorHandle *no = test_handle(TF_BOOL, SCALAR, NULL);
  TFE_Op *op = test_op(ctx, "Assert", no);
  TFE_OpAddInputList(op, (TFE_TensorHandle *[]){data, no}, 2, test_status);
  TFE_OpSetAttrInt(op, "summarize", summarize);
  test_try(op);
  TFE_DeleteTensorHandle(no);
  TFE_DeleteTensorHandle(data);
}

typedef struct message_row {
  const char *name;
  TF_DataType dtype;
  const void *three_elements;
  int summarize;
  const char *shown;
} message_row;

static const message_row rows[] = {
    {"floats", TF_FLOAT, (const float[]){1.5F, -2, 0}, 3, "assertion failed: [1.5 -2 0] [false]"},
    {"halves", TF_HALF, (const uint16_t[]){0x3c00, 0xc000, 0}, 3, "[1 -2 0]"},
    {"signed bytes", TF_INT8, (const int8_t[]){-1, 2, 3}, 3, "[-1 2 3]"},
    {"the largest integer", TF_UINT64, (const uint64_t[]){UINT64_MAX, 0, 1}, 3,
     "[18446744073709551615 0 1]"},
    {"cut short", TF_INT32, (const int32_t[]){1, 2, 3}, 2, "[1 2 ...]"},
    {"a negative limit is none", TF_INT64, (const int64_t[]){1, 2, 3}, -1, "[1 2 3]"},
    {"text stays text", TF_STRING, (const char *const[]){"x < y", "%s", "\x1b[2J"}, 3,
     "['x < y' '%s' '\\x1b[2J']"},
    {"other types by their shape", TF_COMPLEX64, NULL, 3, "<complex64[3]>"},
};

static void shows_its_data(void **state) {
  const message_row *row = *state;
  fail_with(test_handle(row->dtype, DIMS(3), row->three_elements), row->summarize);
  assert_status(test_status, TF_INVALID_ARGUMENT, row->shown);
}

static void a_huge_tensor_gives_a_short_message(void **state UNUSED) {
  fail_with(test_handle(TF_INT8, DIMS(1 << 20), NULL), -1);
  assert_status(test_status, TF_INVALID_ARGUMENT, "0 0 ...]");
  assert_in_range(strlen(TF_Message(test_status)), 2000, 2100);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_huge_tensor_gives_a_short_message)};
  ctx = test_context(1);
  int failures = test_run_rows(rows, shows_its_data) + cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteContext(ctx);
  return failures;
}
