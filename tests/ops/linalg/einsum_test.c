/* Einsum, against a sum over every value of every label. */
#include <stdio.h>
#include <string.h>

#include "tests/support/numbers.h"

static TFE_Context *ctx;

static TFE_TensorHandle *einsum(const char *equation, TF_DataType dtype, const numbers *inputs,
                                int count) {
  TFE_Op *op = test_op(ctx, "Einsum");
  TFE_OpSetAttrString(op, "equation", equation, strlen(equation));
  TFE_TensorHandle *handles[3];
  for (int i = 0; i < count; i++) handles[i] = numbers_handle(dtype, inputs[i]);
  TFE_OpAddInputList(op, handles, count, test_status);
  for (int i = 0; i < count; i++) TFE_DeleteTensorHandle(handles[i]);
  assert_ok(test_status);
  return test_try(op);
}

#define EINSUM(equation, ...) \
  einsum(equation, TF_FLOAT, (numbers[]){__VA_ARGS__}, COUNT_OF(((numbers[]){__VA_ARGS__})))

static void test_known_values(void **state UNUSED) {
  numbers square = NUMBERS((2, 2), 1, 2, 3, 4), pair = NUMBERS((2), 5, 6);
  assert_numbers(EINSUM("ij->ji", square), NUMBERS((2, 2), 1, 3, 2, 4), 0);
  assert_numbers(EINSUM("ii->i", square), NUMBERS((2), 1, 4), 0);
  assert_numbers(EINSUM("ii->", square), ((numbers){0, {0}, 1, (double[]){5}}), 0);
  assert_numbers(EINSUM("i->ii", pair), NUMBERS((2, 2), 5, 0, 0, 6), 0);
  assert_numbers(EINSUM("ij,j->i", square, pair), NUMBERS((2), 17, 39), 0);
  assert_numbers(EINSUM("i,j->ji", pair, NUMBERS((1), 2)), NUMBERS((1, 2), 10, 12), 0);
}

static void test_ellipses_broadcast(void **state UNUSED) {
  numbers a = NUMBERS((2, 1, 2), 1, 2, 3, 4), b = NUMBERS((2, 3), 1, 0, 1, 0, 1, 1);
  assert_numbers(EINSUM("...i,i...->...", a, b), NUMBERS((2, 3), 1, 2, 3, 3, 4, 7), 0);
  assert_numbers(EINSUM("i...->...i", b), NUMBERS((3, 2), 1, 0, 0, 1, 1, 1), 0);
}

static void test_empty(void **state UNUSED) {
  numbers none = {2, {2, 0}, 0, NULL};
  assert_numbers(EINSUM("ij->i", none), NUMBERS((2), 0, 0), 0);
  assert_numbers(EINSUM("ij,kj->ik", none, none), NUMBERS((2, 2), 0, 0, 0, 0), 0);
  assert_numbers(EINSUM("ij->ji", none), ((numbers){2, {0, 2}, 0, NULL}), 0);
}

/* The inputs are all [2,3]. */
static const struct bad_row {
  const char *equation;
  int count;
  const char *phrase;
} bad_rows[] = {
    {"ij,jk", 2, "exactly one '->'"},
    {"ij->i->j", 1, "exactly one '->'"},
    {"", 1, "exactly one '->'"},
    {"ij,ij,ij->i", 3, "too many commas"},
    {"ij->i,j", 1, "too many commas"},
    {"i..j->i", 1, "period outside an ellipsis"},
    {"...i...->i", 1, "two ellipses"},
    {"ij->k", 1, "that no input has"},
    {"ij,ij->i", 1, "there are 1 inputs, but the equation has 2"},
    {"ijk->i", 1, "input 0 is [2,3], but the equation has 3 labels"},
    {"ij,jk->ik", 2, "label 'j' has size 2 in input 1, but was 3"},
    {"ii->i", 1, "label 'i' has size 3"},
    {"...j->j", 1, "the output has none"},
    {"i...,...j->...", 2, "cannot be broadcast"},
};

static void test_bad_equation(void **state) {
  const struct bad_row *row = *state;
  numbers input = NUMBERS((2, 3), 1, 2, 3, 4, 5, 6);
  assert_null(einsum(row->equation, TF_FLOAT, (numbers[]){input, input, input}, row->count));
  assert_status(test_status, TF_INVALID_ARGUMENT, row->phrase);
}

enum { LABELS = 5, OUTPUT = 2 };

typedef struct equation {
  int input_count;
  char terms[OUTPUT + 1][NUMBERS_MAX_RANK + 1];
  int64_t sizes[LABELS];
} equation;

static numbers new_tensor(const equation *self, int tensor, uint64_t *seed) {
  int64_t dims[NUMBERS_MAX_RANK];
  int rank = 0;
  for (const char *at = self->terms[tensor]; *at; at++) dims[rank++] = self->sizes[*at - 'a'];
  return tensor == OUTPUT ? numbers_new(dims, rank) : numbers_random(dims, rank, seed);
}

static int64_t offset(const equation *self, int tensor, const int64_t *values) {
  int64_t sum = 0;
  for (const char *at = self->terms[tensor]; *at; at++)
    sum = sum * self->sizes[*at - 'a'] + values[*at - 'a'];
  return sum;
}

static void check(const equation *self, TF_DataType dtype, uint64_t *seed) {
  numbers tensors[OUTPUT + 1];
  for (int i = 0; i <= OUTPUT; i++) tensors[i] = new_tensor(self, i, seed);
  int64_t values[LABELS] = {0};
  for (int carry = 0; carry < LABELS;) {
    double term = 1;
    for (int i = 0; i < self->input_count; i++) term *= tensors[i].values[offset(self, i, values)];
    tensors[OUTPUT].values[offset(self, OUTPUT, values)] += term;
    for (carry = 0; carry < LABELS && ++values[carry] == self->sizes[carry]; carry++)
      values[carry] = 0;
  }
  char text[40];
  snprintf(text, sizeof text, "%s%s%s->%s", self->terms[0], self->input_count == 2 ? "," : "",
           self->terms[1], self->terms[OUTPUT]);
  TFE_TensorHandle *result = einsum(text, dtype, tensors, self->input_count);
  assert_ok(test_status);
  assert_numbers(result, tensors[OUTPUT], 0);
  for (int i = 0; i <= OUTPUT; i++) numbers_delete(tensors[i]);
}

static void test_random_equations(void **state UNUSED) {
  static const TF_DataType dtypes[] = {TF_FLOAT, TF_DOUBLE, TF_INT32,
                                       TF_INT64, TF_HALF,   TF_BFLOAT16};
  uint64_t seed = 1;
  for (size_t round = 0; round < 3000; round++) {
    equation self = {.input_count = test_random(&seed, 5) ? 2 : 1, .sizes = {1, 1, 1, 1, 1}};
    char used[2 * NUMBERS_MAX_RANK];
    size_t used_count = 0;
    for (int i = 0; i < self.input_count; i++) {
      for (uint64_t dim = 0, rank = test_random(&seed, 5); dim < rank; dim++) {
        uint64_t label = test_random(&seed, LABELS);
        self.terms[i][dim] = used[used_count++] = (char)('a' + label);
        self.sizes[label] = 1 + (int64_t)test_random(&seed, 6);
      }
    }
    for (uint64_t dim = 0, rank = used_count ? test_random(&seed, 5) : 0; dim < rank; dim++)
      self.terms[OUTPUT][dim] = used[test_random(&seed, used_count)];
    check(&self, dtypes[round % COUNT_OF(dtypes)], &seed);
  }
}

static void test_sizes_for_threads(void **state UNUSED) {
  static const equation large[] = {
      {2, {"aecd", "abcd", "acbe"}, {1, 48, 3, 32, 50}},
      {2, {"acbe", "aecd", "abcd"}, {2, 33, 3, 32, 35}},
      {2, {"abc", "cde", "abde"}, {2, 40, 130, 4, 26}},
      {2, {"cab", "dce", "ebda"}, {2, 40, 130, 4, 26}},
      {1, {"abc", "", "b"}, {40, 50, 60, 1, 1}},
      {1, {"ab", "", "b"}, {300, 1100, 1, 1, 1}},
  };
  uint64_t seed = 2;
  for (size_t i = 0; i < COUNT_OF(large); i++) check(&large[i], TF_FLOAT, &seed);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_known_values),
      cmocka_unit_test(test_ellipses_broadcast),
      cmocka_unit_test(test_empty),
      cmocka_unit_test(test_random_equations),
      cmocka_unit_test(test_sizes_for_threads),
  };
  ctx = numbers_context(0);
  int failures =
      cmocka_run_group_tests(tests, NULL, NULL) + test_run_rows(bad_rows, test_bad_equation);
  TFE_DeleteContext(ctx);
  return failures;
}
