/* Defining ops. What TensorFlow accepts is compared in tests/compare; this is what it aborts on. */
#include <stdlib.h>

#include "registry/explain.h"
#include "registry/op_spec.h"
#include "tests/support/messages.h"

#define INPUT(spec, ...)                              \
  {                                                   \
    "Bad", .inputs = {spec}, .attrs = { __VA_ARGS__ } \
  }
#define ATTR(spec)           \
  {                          \
    "Bad", .attrs = { spec } \
  }

static const struct bad_op {
  const char *name;
  test_op_spec spec;
  const char *culprit;
} bad_ops[] = {
    {"an empty op name", {.name = ""}, "name"},
    {"a lower-case op name", {.name = "foo"}, "foo"},
    {"an op name with a space", {.name = "Foo Bar"}, "Foo Bar"},
    {"an op name that starts with a digit", {.name = "2D"}, "2D"},
    {"an op name with an empty part", {.name = "Foo>"}, "Foo>"},
    {"an internal op name with a control character", {.name = "_foo\x1b[2J"}, "_foo\\x1b[2J"},
    {"a NULL op name", {.name = NULL}, "NULL"},

    {"an empty input", INPUT("", NULL), "input"},
    {"an input without a colon", INPUT("x float", NULL), "x float"},
    {"an input without a type", INPUT("x:", NULL), "x:"},
    {"an input with a capital", INPUT("X: float", NULL), "X: float"},
    {"an input of an unknown dtype", INPUT("x: flaot", NULL), "flaot"},
    {"an input with trailing text", INPUT("x: float y", NULL), "x: float y"},
    {"an unclosed reference", INPUT("x: Ref(float", NULL), "')'"},
    {"a reference dtype", INPUT("x: float_ref", NULL), "Ref("},
    {"an undeclared type attribute", INPUT("x: T", NULL), "x: T"},
    {"an int for a type", INPUT("x: T", "T: int"), "'T'"},
    {"an undeclared length", INPUT("x: N * float", NULL), "N * float"},
    {"a type for a length", INPUT("x: N * float", "N: type"), "'N'"},
    {"a length that may be negative", INPUT("x: N * float", "N: int >= -1"), "'N'"},
    {"a repeated list of types", INPUT("x: N * T", "N: int", "T: list(type)"), "'x'"},
    {"a bad output", {"Bad", .outputs = {"y: nothing"}}, "output"},
    {"an input and an output of one name",
     {"Bad", .inputs = {"x: float"}, .outputs = {"x: float"}},
     "twice"},
    {"an input and an attribute of one name", INPUT("x: float", "x: int"), "twice"},

    {"an attribute without a name", ATTR(": int"), ": int"},
    {"an attribute named as a dtype", ATTR("float: int"), "dtype"},
    {"an unknown kind", ATTR("a: integer"), "integer"},
    {"a list of lists", ATTR("a: list(list(int))"), "list(list(int))"},
    {"an unclosed list", ATTR("a: list(int"), "')'"},
    {"an empty set", ATTR("a: {}"), "a: {}"},
    {"an unclosed set", ATTR("a: {float, int32"), "'}'"},
    {"a set of strings and types", ATTR("a: {'x', float}"), "quoted string"},
    {"an unclosed string", ATTR("a: {'x\\'}"), "quote"},
    {"a minimum on a float", ATTR("a: float >= 1"), "minimum"},
    {"a minimum that overflows", ATTR("a: int >= 9223372036854775808"), "integer"},
    {"a negative length of a list", ATTR("a: list(int) >= -1"), "minimum"},
    {"a missing default", ATTR("a: int ="), "a: int ="},
    {"a default of another kind", ATTR("a: int = 'x'"), "is no int"},
    {"two defaults", ATTR("a: int = 1 s: 'x'"), "is no int"},
    {"a default below the minimum", ATTR("a: int >= 2 = 1"), "at least 2"},
    {"a default that is too short", ATTR("a: list(int) >= 2 = [1]"), "at least 2"},
    {"a default without brackets", ATTR("a: list(int) = 1"), "brackets"},
    {"a default type that is not allowed", ATTR("a: {float} = DT_INT32"), "int32"},
    {"a default string that is not allowed", ATTR("a: {'x'} = 'y'"), "'y'"},
};

static void assert_ops_are(TF_Buffer *before) {
  TF_Buffer *after = TF_GetAllOpList();
  assert_int_equal(after->length, before->length);
  assert_memory_equal(after->data, before->data, before->length);
  TF_DeleteBuffer(before);
  TF_DeleteBuffer(after);
}

static void is_an_error_and_registers_nothing(void **state) {
  const struct bad_op *row = *state;
  TF_Buffer *before = TF_GetAllOpList();
  assert_status(test_try_register_op(&row->spec), TF_INVALID_ARGUMENT, row->culprit);
  assert_ops_are(before);
}

static void a_duplicate_op_is_an_error_and_the_first_stays(void **state UNUSED) {
  test_register_op("Taken", .inputs = {"x: float"});
  TF_Buffer *before = TF_GetAllOpList();
  assert_status(test_try_register_op(&(test_op_spec){"Taken", .stateful = true}), TF_ALREADY_EXISTS,
                "Taken");
  assert_status(test_try_register_op(&(test_op_spec){.name = "Identity"}), TF_ALREADY_EXISTS,
                "Identity");
  assert_ops_are(before);
}

static void a_refused_name_can_be_used_again(void **state UNUSED) {
  assert_status(test_try_register_op(&(test_op_spec){"Retried", .inputs = {"?"}}),
                TF_INVALID_ARGUMENT, "Retried");
  test_register_op("Retried", .inputs = {"x: float"});
}

static void the_forms_in_the_manual_are_accepted(void **state UNUSED) {
  test_register_op(
      "Addons>Gelu",
      .inputs = {"a: float", "b: T", "c: N * float", "d: N * T", "e: L", "f: Ref(T)"},
      .attrs = {"T: type = DT_FLOAT", "N: int", "L: list(type)", "i: int >= -1 = -1",
                "r: float = 0.5", "on: bool = true", "s: string = 'NHWC'",
                "padding: {'SAME', 'VALID'} = 'SAME'", "U: {float, int32} = DT_INT32",
                "V: realnumbertype", "W: {numbertype, quantizedtype, bool}",
                "whole: shape = { dim { size: 2 } }", "partial: shape = { unknown_rank: true }",
                "t: tensor = { dtype: DT_INT32 int_val: 5 }", "g: func = { name: 'f' }",
                "pair: list(int) >= 2 = [1, 1]", "none: list({'a'}) = []"});
  test_register_op("_any printable-ASCII!", .inputs = {"r: resource"});
  assert_true(TF_OpIsStateful("_any printable-ASCII!", test_status));
}

static void no_shapes(TF_ShapeInferenceContext *ctx UNUSED, TF_Status *status UNUSED) {}

static void a_misused_builder_registers_nothing(void **state UNUSED) {
  const char *const faults[] = {"spec string is NULL", "set twice", "function is NULL",
                                "deprecated twice", "at most"};
  TF_OpDefinitionBuilder *builders[COUNT_OF(faults)];
  for (size_t i = 0; i < COUNT_OF(faults); i++) builders[i] = TF_NewOpDefinitionBuilder("Misused");
  TF_OpDefinitionBuilderAddInput(builders[0], NULL);
  for (int i = 0; i < 2; i++)
    TF_OpDefinitionBuilderSetShapeInferenceFunction(builders[1], no_shapes);
  TF_OpDefinitionBuilderSetShapeInferenceFunction(builders[2], NULL);
  for (int i = 0; i < 2; i++) TF_OpDefinitionBuilderDeprecated(builders[3], 1, "old");
  for (int i = 0; i <= OP_MAX_PARTS; i++) TF_OpDefinitionBuilderAddAttr(builders[4], "a: int");

  TF_Buffer *before = TF_GetAllOpList();
  for (size_t i = 0; i < COUNT_OF(faults); i++) {
    TF_RegisterOpDefinition(builders[i], test_status);
    assert_status(test_status, TF_INVALID_ARGUMENT, "Misused", faults[i]);
  }
  assert_ops_are(before);
}

static void setting_a_flag_to_false_clears_it(void **state UNUSED) {
  TF_OpDefinitionBuilder *builder = TF_NewOpDefinitionBuilder("Unflagged");
  for (int on = 1; on >= 0; on--) {
    TF_OpDefinitionBuilderSetIsStateful(builder, on);
    TF_OpDefinitionBuilderSetIsCommutative(builder, on);
    TF_OpDefinitionBuilderSetIsAggregate(builder, on);
    TF_OpDefinitionBuilderSetAllowsUninitializedInput(builder, on);
  }
  TF_RegisterOpDefinition(builder, test_status);
  assert_false(TF_OpIsStateful("Unflagged", test_status));
  assert_ok(test_status);
  assert_int_equal(op_entry_def(registry_require_op(NULL, "Unflagged", NULL))->flags, 0);
}

static void an_input_index_out_of_range_is_an_error(void **state UNUSED) {
  test_register_op("Counted", .inputs = {"x: N * float"}, .attrs = {"N: int"});
  assert_string_equal(TF_GetNumberAttrForOpListInput("Counted", 0, test_status), "N");
  for (int index = -1; index <= 1; index += 2) {
    assert_null(TF_GetNumberAttrForOpListInput("Counted", index, test_status));
    assert_status(test_status, TF_INVALID_ARGUMENT, "Counted");
  }
}

static void a_damaged_spec_is_refused_or_valid(void **state UNUSED) {
  const char *const specs[] = {
      "x: Ref(N * T)",
      "T: {float, numbertype} = DT_FLOAT",
      "N: int >= 2 = 3",
      "p: list({'a\\'', \"b\"}) >= 1 = ['b']",
      "t: tensor = { dtype: DT_INT32 tensor_shape { dim { size: 1 } } int_val: 5 }",
  };
  uint64_t seed = 1;
  int accepted = 0, rounds = 10000;
  for (int round = 0; round < rounds; round++) {
    const char *chosen[COUNT_OF(specs) + 1] = {0};
    memcpy(chosen, specs, sizeof specs);
    size_t victim = test_random(&seed, COUNT_OF(specs));
    TF_Buffer *damaged =
        test_mutate(&(TF_Buffer){specs[victim], strlen(specs[victim]), NULL}, &seed);
    char *spec = strndup(damaged->data, damaged->length);
    chosen[victim] = spec;
    op_def *def;
    if (op_spec_parse(
            &(op_spec){"Damaged", (const char *const[]){chosen[0], NULL}, .attrs = chosen + 1},
            &def, test_status) == TF_OK)
      accepted++;
    else
      assert_status(test_status, TF_INVALID_ARGUMENT, "Damaged");
    op_def_delete(def);
    free(spec);
    TF_DeleteBuffer(damaged);
  }
  assert_in_range(accepted, rounds / 100, rounds / 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_duplicate_op_is_an_error_and_the_first_stays),
      cmocka_unit_test(a_refused_name_can_be_used_again),
      cmocka_unit_test(the_forms_in_the_manual_are_accepted),
      cmocka_unit_test(a_misused_builder_registers_nothing),
      cmocka_unit_test(setting_a_flag_to_false_clears_it),
      cmocka_unit_test(an_input_index_out_of_range_is_an_error),
      cmocka_unit_test(a_damaged_spec_is_refused_or_valid),
  };
  return cmocka_run_group_tests(tests, NULL, NULL) +
         test_run_rows(bad_ops, is_an_error_and_registers_nothing);
}
