/* Which nodes are refused, and why. */
#include "core/text.h"
#include "proto/model.pb-c.h"
#include "tests/support/graphs.h"
#include "tests/support/messages.h"

#define NEG(name, input) NODE(name, "Neg", IN(input) TYPE("T", FLOAT))
#define FLOAT_CALL(function, input) IN(input) CALL(function, "DT_FLOAT", "DT_FLOAT")
#define CALLER(function) FEED("x", FLOAT) NODE("call", "PartitionedCall", FLOAT_CALL(function, "x"))
#define FINE(name) \
  FUNCTION(name, FLOAT, FLOAT, "neg:y:0", INNER("neg", "Neg", IN("x") TYPE("T", FLOAT)))
#define TEXT INNER("text", "AsString", IN("x") TYPE("T", FLOAT))
#define PRINTING(name) \
  FUNCTION(name, FLOAT, FLOAT, "x", TEXT "control_ret { key: 'text' value: 'text' }")
#define FORWARDING(name, callee)                 \
  FUNCTION(name, FLOAT, FLOAT, "inner:output:0", \
           INNER("inner", "PartitionedCall", FLOAT_CALL(callee, "x")))
#define GENERIC                                                                \
  "function { signature { name: 'Gram' input_arg { name: 'x' type_attr: 'T' }" \
  " output_arg { name: 'y' type_attr: 'T' } attr { name: 'T' type: 'type' } }" \
  " ret { key: 'y' value: 'm:product:0' }" INNER(                              \
      "m", "MatMul", IN("x") IN("x") ATTR("T", "placeholder: 'T'")) "}"
#define CHOOSING                                                                     \
  "function { signature { name: 'Choose' input_arg { name: 'i' type: DT_INT32 }"     \
  " input_arg { name: 'x' type_attr: 'U' } attr { name: 'U' type: 'type' } }" INNER( \
      "case", "Case",                                                                \
      IN("i") IN("x") TYPES("Tin", "DT_INT64") TYPES("Tout", "DT_INT64")             \
          ATTR("branches", "list { func { name: 'Gram' " ATTR("T", "placeholder: 'U'") "} }")) "}"
#define LIST_SUM                                                                                  \
  "function { signature { name: 'Total' input_arg { name: 'x' type: DT_FLOAT number_attr: 'N' }"  \
  " output_arg { name: 'y' type: DT_FLOAT } attr { name: 'N' type: 'int' default_value { i: 2 } " \
  "} }"                                                                                           \
  " ret { key: 'y' value: 'add:sum' }" INNER(                                                     \
      "add", "AddN", IN("x") TYPE("T", FLOAT) ATTR("N", "placeholder: 'N'")) "}"

static const struct row {
  const char *name, *model;
  size_t node_count;
  const char *refused; /* on the GPU, in the report's order */
  const char *problem; /* of the first finding, or NULL if there is none */
} rows[] = {
    {"all can run", FEED("x", FLOAT) NEG("y", "x"), 2, "", NULL},
    {"nodes in any order", NEG("z", "y:0") NEG("y", "x") FEED("x", FLOAT), 3, "", NULL},
    {"a type without a kernel",
     FEED("x", INT64) NODE("m", "MatMul", IN("x") IN("x") TYPE("T", INT64)), 2, "m",
     "MatMul has no GPU kernel for T=int64"},
    {"asking for the CPU does not make a GPU kernel",
     FEED("s", STRING) NODE("low", "StringLower", IN("s") ON("/cpu:0")), 2, "low",
     "StringLower has no kernel"},
    {"an unknown op does not refuse its readers", NODE("x", "Rellu", "") NEG("y", "x:7"), 2, "x",
     "no op named 'Rellu'"},
    {"a label",
     FEED("x", FLOAT) NODE("y", "Neg", IN("x") TYPE("T", FLOAT) ATTR("_kernel", "s: 'odd'")), 2,
     "y", "'odd'"},
    {"a missing attribute", NODE("x", "Placeholder", ""), 1, "x", "'dtype'"},
    {"a type that the op forbids", FEED("x", BOOL) NODE("y", "Neg", IN("x") TYPE("T", BOOL)), 2,
     "y", "bool"},
    {"too few inputs", FEED("x", FLOAT) NODE("y", "Mul", IN("x") TYPE("T", FLOAT)), 2, "y",
     "Mul takes 2 inputs, but was given 1"},
    {"a file without any inputs is a sketch, and gets a warning",
     NODE("y", "Mul", TYPE("T", FLOAT)), 1, "", "was given 0"},
    {"no inputs in a model", FEED("x", FLOAT) NEG("n", "x") NODE("y", "Mul", TYPE("T", FLOAT)), 3,
     "y", "was given 0"},
    {"a colocation with a node that is not there",
     FEED("x", FLOAT) NODE("y", "Neg", IN("x") TYPE("T", FLOAT) WITH("gone")), 2, "y",
     "'gone', which is not there"},
    {"a plain tensor on a reference input",
     FEED("x", FLOAT) NODE("y", "Assign", IN("x") IN("x") TYPE("T", FLOAT)), 2, "y",
     "must be float_ref, but is float"},
    {"a name that no import takes", FEED("_x", FLOAT), 1, "_x", "a name is made of"},
    {"a constant with too few bytes",
     NODE("c", "Const",
          TYPE("dtype", FLOAT) ATTR("value", "tensor { dtype: DT_FLOAT tensor_content: 'ab' }")),
     1, "c", "cannot have 2 bytes"},
    {"an input of another type", FEED("x", DOUBLE) NEG("y", "x"), 2, "y",
     "input 0 of Neg must be float, but is double"},
    {"an unknown attribute is a warning",
     NODE("x", "NoOp", ATTR("novel", "b: true") ATTR("_note", "b: true")), 1, "",
     "NoOp has no attribute 'novel'"},
    {"an op that was removed",
     FEED("x", FLOAT)
         NODE("y", "TopK", IN("x") TYPE("T", FLOAT) ATTR("k", "i: 1")) "versions { producer: 99 }",
     2, "y", "removed in GraphDef version 7"},
    {"a loop of the first kind",
     FEED("x", FLOAT) NODE("merge", "Merge", IN("x") IN("next") TYPE("T", FLOAT) ATTR("N", "i: 2"))
         NODE("next", "NextIteration", IN("merge") TYPE("T", FLOAT)),
     3, "", NULL},

    {"a placeholder inside a list of functions",
     FEED("i", INT32) FEED("x", INT64) NODE("call", "Choose", IN("i") IN("x") TYPE("U", INT64))
         LIBRARY(GENERIC CHOOSING),
     5, "call Choose/case Gram/m", "T=int64"},
    {"a function that nothing reaches", CALLER("f") LIBRARY(FINE("f") PRINTING("g")), 3, "", NULL},
    {"a node that its function never runs",
     CALLER("f") LIBRARY(FUNCTION("f", FLOAT, FLOAT, "x", TEXT)), 2, "", NULL},
    {"a call is refused with its body, at any depth",
     CALLER("f") LIBRARY(PRINTING("g") FORWARDING("f", "g")), 4, "call f/inner g/text", "AsString"},
    {"a function's name as the op",
     FEED("x", FLOAT) NODE("call", "g", IN("x")) LIBRARY(PRINTING("g")), 3, "call g/text",
     "AsString"},
    {"a function called twice counts once",
     CALLER("f") NODE("again", "f", IN("call")) LIBRARY(FINE("f")), 4, "", NULL},
    {"recursion", CALLER("f") LIBRARY(FORWARDING("f", "g") FORWARDING("g", "f")), 4, "", NULL},
    {"one bad branch",
     FEED("x", FLOAT) FEED("i", INT32)
         NODE("case", "Case",
              IN("i") IN("x") TYPES("Tin", "DT_FLOAT") TYPES("Tout", "DT_FLOAT")
                  ATTR("branches", "list { func { name: 'f' } func { name: 'g' } }"))
             LIBRARY(FINE("f") PRINTING("g")),
     5, "case g/text", "AsString"},
    {"a loop's condition",
     FEED("x", FLOAT)
         NODE("loop", "While", IN("x") TYPES("T", "DT_FLOAT") FUNC("cond", "g") FUNC("body", "f"))
             LIBRARY(FINE("f") PRINTING("g")),
     4, "loop g/text", "AsString"},
    {"a missing function", CALLER("f"), 2, "call", "no function named 'f'"},
    {"a call with too many arguments",
     FEED("x", FLOAT) NODE("call", "PartitionedCall",
                           IN("x") IN("x") CALL("f", "DT_FLOAT, DT_FLOAT", "DT_FLOAT"))
         LIBRARY(FINE("f")),
     2, "call", "has 2 arguments for function 'f', which has 1"},
    {"a generic function is checked for each type",
     FEED("x", FLOAT) FEED("i", INT64) NODE("a", "Gram", IN("x") TYPE("T", FLOAT))
         NODE("b", "Gram", IN("i") TYPE("T", INT64)) LIBRARY(GENERIC),
     6, "b Gram/m", "T=int64"},
    {"a generic function without its type",
     FEED("x", FLOAT) NODE("a", "Gram", IN("x")) LIBRARY(GENERIC), 2, "a",
     "attribute 'T' (type) is not set"},
    {"a list as an argument",
     FEED("x", FLOAT) NODE("a", "Total", IN("x") IN("x")) LIBRARY(LIST_SUM), 3, "", NULL},
};

static void test_row(void **state) {
  const struct row *row = *state;
  opyard_report *report = test_check(row->model, "GPU");
  text refused = {0};
  size_t count = 0;
  for (const opyard_report_node *node; (node = opyard_report_node_at(report, count)); count++) {
    if (!node->refusal) continue;
    text_format(&refused, "%s%s%s%s", refused.length ? " " : "",
                node->function ? node->function : "", node->function ? "/" : "", node->name);
    assert_int_equal(node->culprit != NULL, node->refusal->kind == OPYARD_FINDING_BODY);
    if (node->culprit) assert_int_equal(node->culprit->refusal->kind, OPYARD_FINDING_NO_KERNEL);
  }
  const opyard_report_finding *first = opyard_report_finding_at(report, 0);
  if (first && !(row->problem && strstr(first->problem, row->problem)))
    fail_msg("%s", first->problem);
  assert_int_equal(first != NULL, row->problem != NULL);
  assert_string_equal(text_string(&refused), row->refused);
  assert_int_equal(count, row->node_count);
  text_destroy(&refused);
  opyard_report_delete(report);
}

static void nodes_with_one_cause_share_a_finding(void **state UNUSED) {
#define PRODUCT(name, rest) NODE(name, "MatMul", IN("x") IN("x") rest TYPE("T", INT64))
  opyard_report *report =
      test_check(NODE("typo", "Rellu", "") FEED("x", INT64) PRODUCT("a", "") PRODUCT("b", "")
                     PRODUCT("c", ATTR("transpose_a", "b: true")) PRODUCT("d", ""),
                 "GPU");
  const opyard_report_finding *common = opyard_report_finding_at(report, 0);
  assert_int_equal(common->node_count, 4);
  assert_string_equal(common->examples[2]->name, "c");
  assert_non_null(strstr(common->fix, "run it on CPU"));
  assert_string_equal(opyard_report_finding_at(report, 1)->fix, "The closest name is 'Relu'");
  assert_null(opyard_report_finding_at(report, 2));
  opyard_report_delete(report);
}

static void the_order_of_attributes_does_not_matter(void **state UNUSED) {
#define LOOP(first, second) \
  FEED("x", FLOAT)          \
  NODE("loop", "While", IN("x") TYPES("T", "DT_FLOAT") first second) LIBRARY(FINE("f") FINE("g"))
  const char *models[] = {LOOP(FUNC("cond", "g"), FUNC("body", "f")),
                          LOOP(FUNC("body", "f"), FUNC("cond", "g"))};
  for (size_t i = 0; i < COUNT_OF(models); i++) {
    opyard_report *report = test_check(models[i], "GPU");
    assert_string_equal(opyard_report_node_at(report, 2)->function, "f");
    opyard_report_delete(report);
  }
}

/* Text cannot have a key twice, so the second gets its name in the bytes. */
static void the_last_of_two_attributes_wins(void **state UNUSED) {
  TF_Buffer *bytes =
      test_message(&pb__graph_def__descriptor,
                   FEED("x", FLOAT) NODE("y", "Neg", IN("x") TYPE("T", BOOL) TYPE("U", FLOAT)));
  *(char *)memchr(bytes->data, 'U', bytes->length) = 'T';
  opyard_report *report = test_try_check(bytes->data, bytes->length, "GPU");
  assert_ok(test_status);
  assert_null(opyard_report_finding_at(report, 0));
  opyard_report_delete(report);
  TF_DeleteBuffer(bytes);
}

static void a_report_outlives_its_model_and_registry(void **state UNUSED) {
  static const char source[] = CALLER("g") LIBRARY(PRINTING("g"));
  opyard_registry *target = opyard_registry_load("tensorflow-cuda", test_status);
  opyard_model *model = opyard_model_from_bytes(source, strlen(source), NULL, test_status);
  opyard_report *report =
      opyard_model_check(model, target, "GPU", NULL, OPYARD_CHECK_STRICT, test_status);
  opyard_model_delete(model);
  opyard_registry_release(target);
  const opyard_report_node *culprit = opyard_report_node_at(report, 1)->culprit;
  assert_string_equal(culprit->function, "g");
  assert_string_equal(culprit->op, "AsString");
  assert_string_equal(culprit->device, "/job:localhost/replica:0/task:0/device:CPU:0");
  opyard_report_delete(report);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(nodes_with_one_cause_share_a_finding),
      cmocka_unit_test(the_order_of_attributes_does_not_matter),
      cmocka_unit_test(the_last_of_two_attributes_wins),
      cmocka_unit_test(a_report_outlives_its_model_and_registry),
  };
  return test_run_rows(rows, test_row) + cmocka_run_group_tests(tests, NULL, NULL);
}
