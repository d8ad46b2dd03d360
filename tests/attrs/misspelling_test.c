/* An attribute that the op lacks is ignored, unless it is plainly a misspelling of an unset one. */
#include <string.h>

#include "core/text.h"
#include "opyard/plan.h"
#include "proto/framework.pb-c.h"
#include "registry/spelling.h"
#include "tests/support/messages.h"
#include "tests/support/running.h"

static TFE_Context *ctx;
static TFE_TensorHandle *matrix;

#define YES(name) ATTR(name, "b: true")

static const struct attr_row {
  const char *name;
  const char *attrs;    /* of a MatMul */
  const char *misspelt; /* what stands for transpose_a, or NULL if the op must run */
} attr_rows[] = {
    {"another case", YES("transpose_A"), "'transpose_A'"},
    {"another case and kind", ATTR("Transpose_a", "i: 1"), "'Transpose_a'"},
    {"a letter less", YES("transposea"), "'transposea'"},
    {"a letter more", YES("transposed_a"), "'transposed_a'"},
    {"swapped letters", YES("tranpsose_a"), "'tranpsose_a'"},
    {"beside the right name", YES("transpose_A") YES("transpose_a") YES("transpose_b"), NULL},
    {"a real name that is close", YES("transpose_b"), NULL},
    {"two edits", YES("transposed_aa"), NULL},
    {"an edit and another kind", ATTR("transposes_a", "list { b: true }"), NULL},
    {"an internal name", YES("_transpose_a"), NULL},
    {"a novel name", YES("from_the_future"), NULL},
};

static void assert_outcome(const struct attr_row *row) {
  if (row->misspelt)
    assert_status(test_status, TF_INVALID_ARGUMENT, row->misspelt, "'transpose_a'");
  else
    assert_ok(test_status);
}

static TF_AttrBuilder *builder_from(TF_Buffer *node_def) {
  TF_AttrBuilder *node =
      opyard_attr_builder_from_node_def(NULL, node_def->data, node_def->length, test_status);
  assert_ok(test_status);
  TF_DeleteBuffer(node_def);
  return node;
}

static void check_node(const struct attr_row *row, TF_AttrBuilder *node) {
  TF_AttrBuilderCheckCanRunOnDevice(node, "CPU", test_status);
  assert_outcome(row);
  opyard_verdict *verdict;
  opyard_attr_builder_check(node, NULL, NULL, NULL, 0, &verdict, test_status);
  assert_outcome(row);
  if (row->misspelt) {
    assert_non_null(strstr(row->misspelt, opyard_verdict_culprit(verdict)));
    assert_string_equal(opyard_verdict_close_name(verdict), "transpose_a");
    assert_null(opyard_verdict_warning(verdict, 0));
  }
  opyard_verdict_delete(verdict);
  opyard_plan_delete(opyard_plan_new(ctx, node, NULL, NULL, 0, test_status));
  assert_outcome(row);
  TFE_Op *op = test_op(ctx, "MatMul", matrix, matrix);
  TFE_OpAddAttrs(op, (const TFE_OpAttrs *)node);
  TFE_DeleteTensorHandle(test_try(op));
  assert_outcome(row);
}

/* Writing a NodeDef fills in defaults, which must not hide the mistake. */
static void test_one_op(void **state) {
  const struct attr_row *row = *state;
  text source = {0};
  text_format(&source, "op: 'MatMul' " FLOATS "%s", row->attrs);
  TF_AttrBuilder *node = builder_from(test_message(&pb__node_def__descriptor, source.data));
  check_node(row, node);
  TF_AttrBuilder *written = builder_from(opyard_attr_builder_to_node_def(node, test_status));
  check_node(row, written);
  TF_DeleteAttrBuilder(written);
  TF_DeleteAttrBuilder(node);
  text_destroy(&source);
}

static void check_model(const struct attr_row *row, const char *source) {
  opyard_report *report = test_check(source, "CPU");
  const opyard_report_finding *first = opyard_report_finding_at(report, 0);
  assert_int_equal(first && first->refuses, row->misspelt != NULL);
  if (row->misspelt && !strstr(source, "library")) assert_null(opyard_report_finding_at(report, 1));
  opyard_report_delete(report);

  opyard_model *model = opyard_model_from_bytes(source, strlen(source), NULL, test_status);
  TF_Buffer graph_def = opyard_model_graph_def(model);
  TF_Graph *graph = TF_NewGraph();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, &graph_def, options, test_status);
  if (TF_GetCode(test_status) == TF_OK) {
    TF_Session *session = test_session(graph);
    TF_DeleteTensor(test_fetch(session, graph, NULL, "y"));
    TF_DeleteSession(session, NULL);
  } else {
    TF_DeleteGraph(graph);
  }
  TF_DeleteImportGraphDefOptions(options);
  opyard_model_delete(model);
  assert_outcome(row);
}

#define MATRIX ONES("a", "dim { size: 2 } dim { size: 2 }")
#define PRODUCT(name)                                 \
  LIBRARY(FUNCTION(name, FLOAT, FLOAT, "m:product:0", \
                   INNER("m", "MatMul", IN("x") IN("x") FLOATS "%s")))

static void test_graphs(void **state) {
  const struct attr_row *row = *state;
  text source = {0};
  text_format(&source, MATRIX NODE("y", "MatMul", IN("a") IN("a") FLOATS "%s"), row->attrs);
  check_model(row, source.data);
  text_clear(&source);
  text_format(&source, MATRIX NODE("y", "product", IN("a")) PRODUCT("product"), row->attrs);
  check_model(row, source.data);
  text_clear(&source);
  text_format(&source, PRODUCT("product"), row->attrs);
  test_add_functions(ctx, source.data);
  TFE_DeleteTensorHandle(test_try(test_op(ctx, "product", matrix)));
  assert_outcome(row);
  TFE_ContextRemoveFunction(ctx, "product", test_status);
  text_destroy(&source);
}

static void a_short_name_must_be_equal_but_for_case(void **state UNUSED) {
  test_register_op("Short", .attrs = {"low: int = 0", "high: int = 0"});
  test_register_kernel("Short");
  const char *const names[] = {"row", "LOW", "hihg"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    TFE_Op *op = test_op(ctx, "Short");
    TFE_OpSetAttrInt(op, names[i], 1);
    test_try(op);
    assert_int_equal(TF_GetCode(test_status), i == 0 ? TF_OK : TF_INVALID_ARGUMENT);
  }
}

/* The length of a name without its "V2" or the like. */
static size_t stem_length(const char *name) {
  const char *version = strrchr(name, 'V');
  bool has_version = version && version[1] && !version[1 + strspn(version + 1, "0123456789")];
  return has_version ? (size_t)(version - name) : strlen(name);
}

/* Gives `def` each attribute of `other` alone, with a fitting value wherever the kinds agree. */
static void assert_takes_attrs_of(const op_def *def, const op_def *other) {
  attr_value string;
  assert_int_equal(attr_make_bytes(&string, ATTR_STRING, "", 0, NULL), TF_OK);
  for (const op_attr *given = other->attrs; given < other->attrs + other->attr_count; given++) {
    for (const op_attr *own = def->attrs; own < def->attrs + def->attr_count; own++) {
      bool is_alike = own->kind == given->kind && own->is_list == given->is_list;
      attr_entry entry = {given->name, own->default_value};
      if (!is_alike) entry.value = own->is_list ? attr_int(0) : (attr_value){0};
      if (given->kind == ATTR_STRING && !given->is_list) entry.value = string;
      if (spelling_misspelling_of(def, &(attr_set){.entries = &entry, .count = 1}, own))
        fail_msg("%s refuses %s of %s", def->name, given->name, other->name);
    }
  }
  attr_release(string);
}

static void no_attribute_of_an_ops_other_versions_is_refused(void **state UNUSED) {
  opyard_registry *cpu = opyard_registry_load("tensorflow-cpu", test_status);
  const opyard_op_def **lists[] = {opyard_registry_ops(NULL, test_status),
                                   opyard_registry_ops(cpu, test_status),
                                   opyard_registry_ops(test_cuda_target(), test_status)};
  size_t pairs = 0;
  for (size_t i = 0; i < COUNT_OF(lists) * COUNT_OF(lists); i++) {
    for (const opyard_op_def **a = lists[i / COUNT_OF(lists)]; *a; a++) {
      const op_def *def = (const op_def *)*a;
      size_t length = stem_length(def->name);
      for (const opyard_op_def **b = lists[i % COUNT_OF(lists)]; *b; b++) {
        const op_def *other = (const op_def *)*b;
        if (strncmp(def->name, other->name, length) != 0 || stem_length(other->name) != length)
          continue;
        assert_takes_attrs_of(def, other);
        pairs++;
      }
    }
  }
  assert_true(pairs > 6000);
  for (size_t i = 0; i < COUNT_OF(lists); i++) opyard_free(lists[i]);
  opyard_registry_release(cpu);
}

int main(void) {
  ctx = test_context(1);
  matrix = test_handle(TF_FLOAT, DIMS(2, 2), NULL);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_short_name_must_be_equal_but_for_case),
      cmocka_unit_test(no_attribute_of_an_ops_other_versions_is_refused),
  };
  int failures = test_run_rows(attr_rows, test_one_op) + test_run_rows(attr_rows, test_graphs) +
                 cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteTensorHandle(matrix);
  TFE_DeleteContext(ctx);
  return failures;
}
