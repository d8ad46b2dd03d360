/* What the check answers about whole models. agreement_test.c compares it with sessions at random;
 * these are the cases by name, with their messages. */
#include <stdio.h>

#include "core/text.h"
#include "tests/support/model_files.h"
#include "tests/support/running.h"

#define INDEX "m/variables/variables.index"
#define SHARD "m/variables/variables.data-00000-of-00001"

/* Leaves the first refusal, or the check's error, in test_status. Deletes the model. */
static TF_Status *verdict_of(opyard_model *model, opyard_registry *registry, const char *device,
                             const char *signature) {
  assert_ok(test_status);
  opyard_report *report = opyard_model_check(model, registry, device, signature, 0, test_status);
  const opyard_report_finding *first = report ? opyard_report_finding_at(report, 0) : NULL;
  if (first && first->refuses) TF_SetStatus(test_status, TF_INVALID_ARGUMENT, first->problem);
  opyard_report_delete(report);
  opyard_model_delete(model);
  return test_status;
}

static opyard_model *read_text(const char *source) {
  return opyard_model_from_bytes(source, strlen(source), NULL, test_status);
}

static void assert_verdict(const TF_Status *verdict, const char *problem) {
  assert_status(verdict, problem ? TF_INVALID_ARGUMENT : TF_OK, problem ? problem : "");
}

/* Graphs */

#define X FEED("x", FLOAT)
#define NEG(name, input, rest) NODE(name, "Neg", IN(input) FLOATS rest)
#define FROZEN NODE("v", "Const", NUMBER(1))
#define CALLING(function) X NODE("y", function, IN("x"))
#define FORWARDING(name, callee) \
  FUNCTION(name, FLOAT, FLOAT, "inner:y:0", INNER("inner", callee, IN("x")))
#define GRADIENT(name) "gradient { function_name: 'f' gradient_func: '" name "' }"
#define SQUARING(versions)                                                 \
  NODE("x", "Placeholder", TYPE("dtype", FLOAT) ATTR("shape", "shape {}")) \
  NODE("y", "MatMul", IN("x") IN("x") FLOATS) versions
#define FOUR(name, values) ATTR(name, "list { i: [" values "] }")

static const struct graph_row {
  const char *name, *source;
  const char *problem; /* NULL if it passes */
  enum { IMPORTS, NO_LIBRARY_RUNS, NO_LIBRARY_IMPORTS, ONLY_A_TARGET_TAKES } reach;
} graphs[] = {
    {"a lost colocation", X NEG("y", "x", WITH("gone")), "'gone'", NO_LIBRARY_IMPORTS},
    {"one lost colocation of two",
     X NEG("y", "x", ATTR("_class", "list { s: ['loc:@x', 'loc:@gone'] }")), "'gone'",
     NO_LIBRARY_IMPORTS},
    {"a colocation with a later node", X NEG("y", "x", WITH("z")) NEG("z", "y", ""), NULL, IMPORTS},
    {"a lost colocation in a function",
     CALLING("f") LIBRARY(
         FUNCTION("f", FLOAT, FLOAT, "n:y:0", INNER("n", "Neg", IN("x") FLOATS WITH("gone")))),
     NULL, IMPORTS},
    {"an update of a frozen variable", X FROZEN NODE("y", "AssignSub", IN("v") IN("x") FLOATS),
     "must be float_ref", NO_LIBRARY_IMPORTS},
    {"a RefSwitch of a frozen variable",
     FEED("x", BOOL) FROZEN NODE("y", "RefSwitch", IN("v") IN("x") FLOATS), "must be float_ref",
     NO_LIBRARY_IMPORTS},
    {"a read of a frozen resource",
     FROZEN NODE("y", "ReadVariableOp", IN("v") TYPE("dtype", FLOAT)), "must be resource",
     NO_LIBRARY_IMPORTS},
    {"a loop whose body is a placeholder",
     X NODE("y", "While",
            IN("x") IN("x") TYPES("T", "DT_FLOAT, DT_FLOAT") FUNC("cond", "f")
                ATTR("body", "placeholder: 'g'"))
         LIBRARY("function { signature { name: 'f' input_arg { name: 'x' type: DT_FLOAT } "
                 "input_arg { name: 'z' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT } } "
                 "ret { key: 'y' value: 'x' } }"),
     "'body' is placeholder", NO_LIBRARY_RUNS},
    {"the highest min_consumer", X "versions { producer: 9000 min_consumer: 2129 }", NULL, IMPORTS},
    {"a min_consumer that is too high", X "versions { producer: 9000 min_consumer: 2130 }",
     "min_consumer of 2130", NO_LIBRARY_IMPORTS},
    {"two gradients of a function", X LIBRARY(GRADIENT("g") GRADIENT("h")),
     "already has the gradient", NO_LIBRARY_IMPORTS},
    {"an empty shape is unknown without a version", SQUARING(""), NULL, IMPORTS},
    {"an empty shape is unknown in version 21", SQUARING("versions { producer: 21 }"), NULL,
     IMPORTS},
    {"an empty shape is a scalar in version 22", SQUARING("versions { producer: 22 }"),
     "must be matrices", ONLY_A_TARGET_TAKES},
    {"no inputs in a file without edges", NODE("y", "Mul", FLOATS), "was given 0",
     ONLY_A_TARGET_TAKES},
    {"an unknown attribute names no function", X NEG("y", "x", FUNC("novel", "gone")), NULL,
     IMPORTS},
    {"attributes that only the kernel refuses",
     X NODE("y", "Conv2D",
            IN("x") IN("x") FLOATS FOUR("strides", "2, 1, 1, 1") ATTR("padding", "s: 'SAME'")),
     "strides has 2 for the batch", IMPORTS},
    {"endless recursion", CALLING("f") LIBRARY(FORWARDING("f", "g") FORWARDING("g", "f")),
     "recursion", IMPORTS},
    {"recursion through a branch",
     CALLING("f") LIBRARY(FUNCTION("g", FLOAT, FLOAT, "x", "") FUNCTION(
         "f", FLOAT, FLOAT, "if:output:0",
         INNER("if", "If",
               IN("x") IN("x") TYPE("Tcond", FLOAT) TYPES("Tin", "DT_FLOAT")
                   TYPES("Tout", "DT_FLOAT") FUNC("then_branch", "f") FUNC("else_branch", "g")))),
     NULL, IMPORTS},
};

static void test_graph(void **state) {
  const struct graph_row *row = *state;
  assert_verdict(verdict_of(read_text(row->source), NULL, "CPU", NULL), row->problem);
  assert_verdict(
      verdict_of(read_text(row->source), test_cuda_target(), "CPU", NULL),
      row->reach == NO_LIBRARY_IMPORTS || row->reach == NO_LIBRARY_RUNS ? row->problem : NULL);

  opyard_model *model = read_text(row->source);
  TF_Buffer graph_def = opyard_model_graph_def(model);
  TF_Graph *graph = TF_NewGraph();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(graph, &graph_def, options, test_status);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteGraph(graph);
  opyard_model_delete(model);
  assert_verdict(test_status,
                 row->reach == IMPORTS || row->reach == NO_LIBRARY_RUNS ? NULL : row->problem);
}

/* A string constant on a GPU */

#define ASSERTING                                                 \
  FEED("x", BOOL)                                                 \
  NODE("text", "Const", SCALAR_VALUE(STRING, "string_val: 'no'")) \
  NODE("assert", "Assert", IN("x") IN("text") TYPES("T", "DT_STRING"))

static void a_message_is_no_obstacle_unless_others_read_it(void **state UNUSED) {
  opyard_registry *cuda = test_cuda_target();
  assert_ok(verdict_of(read_text(ASSERTING), cuda, "GPU", NULL));
  opyard_report *report = test_check(ASSERTING NODE("low", "StringLower", IN("text")), "GPU");
  assert_non_null(opyard_report_node_at(report, 1)->refusal);
  assert_null(opyard_report_node_at(report, 2)->refusal);
  opyard_report_delete(report);
}

/* SavedModels */

#define SIGNATURE(name, ports) "signature_def { key: '" name "' value { " ports " } } "
#define PORT(side, key, tensor) side " { key: '" key "' value { name: '" tensor "' } } "
#define X_TO(tensor) PORT("inputs", "in", "x:0") PORT("outputs", "out", tensor)

static const struct saved_row {
  const char *name, *rest;
  const char *missing;   /* a file, or NULL */
  const char *problem;   /* with the signature serving_default */
  const char *otherwise; /* without a signature, where that differs */
} saved_models[] = {
    {"a whole model", .rest = MODEL_WHOLE},
    {"no checkpoint", MODEL_SAVER, INDEX, .problem = INDEX},
    {"no shard", MODEL_WHOLE, SHARD, .problem = SHARD},
    {"no asset", MODEL_WHOLE, "m/assets/words.txt", .problem = "words.txt"},
    {"an init op that needs a feed", MODEL_SAVER MODEL_INIT("y"),
     .problem = "loading the model needs"},
    {"an init op that is not there", MODEL_SAVER MODEL_INIT("gone"), .problem = "'gone'"},
    {"another signature lacks an input",
     MODEL_WHOLE SIGNATURE("bad", PORT("outputs", "out", "y:0")),
     .otherwise = "the signature 'bad' needs a placeholder"},
    {"another signature fetches its input", MODEL_WHOLE SIGNATURE("bad", X_TO("x")),
     .otherwise = "both fed and fetched"},
    {"another signature has one input twice",
     MODEL_WHOLE SIGNATURE("bad", PORT("inputs", "again", "x") X_TO("y")),
     .otherwise = "fed twice"},
};

/* RestoreV2 runs only on a CPU, which is no reason to refuse a GPU. */
static void test_saved_model(void **state) {
  const struct saved_row *row = *state;
  files_write_saved_model("m", (float[]){1, 2}, 2, row->rest);
  if (row->missing) assert_int_equal(remove(row->missing), 0);
  for (int i = 0; i < 4; i++) {
    const char *signature = i % 2 ? "serving_default" : NULL;
    const char *problem = !signature && row->otherwise ? row->otherwise : row->problem;
    opyard_model *model = opyard_model_load("m", "serve,cpu", test_status);
    if (i < 2)
      assert_verdict(verdict_of(model, NULL, "CPU", signature), problem);
    else /* a target may be on a machine that has the files */
      assert_verdict(verdict_of(model, test_cuda_target(), "GPU", signature),
                     row->missing ? NULL : problem);
  }
}

#define TEXT(name) NODE(name, "Const", SCALAR_VALUE(STRING, ""))
#define SAVING                                                                                  \
  X NEG("y", "x", "") TEXT("file") NODE("one", "Const", NUMBER(1)) NODE(                        \
      "save", "SaveV2", IN("file") IN("file") IN("file") IN("one") TYPES("dtypes", "DT_FLOAT")) \
      NODE("saved", "Identity", IN("file") IN("^save") TYPE("T", STRING))
#define SAVED_MODEL(graph, rest) "meta_graphs { graph_def { " graph " } " rest " }"

static void ops_that_only_save_fail_no_saved_model(void **state UNUSED) {
  opyard_registry *cuda = test_cuda_target();
  assert_verdict(verdict_of(read_text(SAVING), cuda, "GPU", NULL), "no GPU kernel");
  const char *served = SAVED_MODEL(SAVING, SIGNATURE("run", X_TO("y:0")));
  assert_ok(verdict_of(read_text(served), cuda, "GPU", "run"));
  assert_ok(verdict_of(read_text(served), cuda, "GPU", NULL));
  assert_ok(verdict_of(read_text(SAVED_MODEL(SAVING, "")), cuda, "GPU", NULL));
  const char *other = SAVED_MODEL(SAVING NODE("now", "Timestamp", ""), "");
  assert_verdict(verdict_of(read_text(other), cuda, "GPU", NULL), "Timestamp");
}

static void the_init_op_must_run_on_some_device(void **state UNUSED) {
  const char *source = SAVED_MODEL(X NEG("y", "x", "") NODE("now", "Timestamp", ""),
                                   SIGNATURE("run", X_TO("y:0")) MODEL_INIT("now"));
  assert_ok(verdict_of(read_text(source), test_cuda_target(), "GPU", "run"));
  assert_verdict(verdict_of(read_text(source), NULL, "CPU", "run"), "Timestamp has no kernel");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_message_is_no_obstacle_unless_others_read_it),
      cmocka_unit_test(ops_that_only_save_fail_no_saved_model),
      cmocka_unit_test(the_init_op_must_run_on_some_device),
  };
  files_enter_scratch_folder();
  return test_run_rows(graphs, test_graph) + test_run_rows(saved_models, test_saved_model) +
         cmocka_run_group_tests(tests, NULL, NULL);
}
