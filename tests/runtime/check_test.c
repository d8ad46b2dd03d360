/* The strict check's verdicts, on a target, so that no device has to exist. */
#include <string.h>

#include "tests/support/gpu.h"
#include "tests/support/messages.h"

#define TYPES(list) "allowed_values { list { type: [" list "] } }"
#define KERNEL(op, device, rest) "kernel { op: '" op "' device_type: '" device "' " rest " }"
#define FOR_T(list) "constraint { name: 'T' " TYPES(list) " }"

/* clang-format off */
static const char target_text[] =
    "format_version: 1 ops {"
    "  op { name: 'Scale' input_arg { name: 'x' type_attr: 'T' }"
    "       input_arg { name: 'axis' type: DT_INT32 } output_arg { name: 'y' type_attr: 'T' }"
    "       attr { name: 'T' type: 'type' " TYPES("DT_FLOAT, DT_HALF, DT_INT64, DT_BOOL") " }"
    "       attr { name: 'keep_dims' type: 'bool' default_value { b: false } } }"
    "  op { name: 'Lower' } op { name: 'Twins' } op { name: 'Anywhere' }"
    "  op { name: 'Read' input_arg { name: 'variable' type: DT_RESOURCE } }"
    "  op { name: 'Assign' input_arg { name: 'ref' type: DT_FLOAT is_ref: true } }"
    "  op { name: 'Sloppy' input_arg { name: 'shape' type: DT_INT32 } }"
    "} kernels {"
    KERNEL("Scale", "CPU", FOR_T("DT_FLOAT, DT_INT64"))
    KERNEL("Scale", "GPU", FOR_T("DT_FLOAT") "host_memory_arg: 'axis'")
    KERNEL("Scale", "GPU", FOR_T("DT_HALF, DT_STRING"))
    KERNEL("Scale", "GPU", FOR_T("DT_FLOAT") "priority: -1")
    KERNEL("Scale", "GPU", "label: 'fast'")
    KERNEL("Lower", "CPU", "") KERNEL("Twins", "CPU", "") KERNEL("Twins", "CPU", "")
    KERNEL("Anywhere", "DEFAULT", "") KERNEL("Read", "DEFAULT", "") KERNEL("Assign", "CPU", "")
    KERNEL("Sloppy", "CPU", "host_memory_arg: 'shap'") KERNEL("Lower", "NPU", "label: 'x'")
    "}";
/* clang-format on */

static opyard_registry *target;

static TF_AttrBuilder *node(const char *op, const char *attr, TF_DataType dtype) {
  TF_AttrBuilder *builder = opyard_attr_builder_new(target, op);
  if (attr) TF_AttrBuilderSetType(builder, attr, dtype);
  return builder;
}

/* Deletes the builder, and leaves the outcome in test_status. */
static opyard_verdict *check(TF_AttrBuilder *builder, const char *device,
                             const opyard_placement_options *options, const char *const *inputs,
                             int input_count) {
  opyard_verdict *verdict;
  opyard_attr_builder_check(builder, device, options, inputs, input_count, &verdict, test_status);
  TF_DeleteAttrBuilder(builder);
  return verdict;
}

static void assert_text(const char *actual, const char *expected) {
  assert_string_equal(actual ? actual : "(none)", expected ? expected : "(none)");
}

static const struct refusal {
  const char *name, *op, *attr;
  TF_DataType dtype;
  const char *device;
  TF_Code code;
  opyard_cause cause;
  const char *culprit, *close_name, *fix, *phrase;
} refusals[] = {
    {"a misspelt op", "Sclae", NULL, 0, "", TF_NOT_FOUND, OPYARD_CAUSE_OP, "Sclae", "Scale",
     "The closest name is 'Scale'", "no op named 'Sclae'"},
    {"an op like no other", "Frobnicate", NULL, 0, "", TF_NOT_FOUND, OPYARD_CAUSE_OP, "Frobnicate",
     NULL, NULL, "no op named"},
    {"a type that another device has", "Scale", "T", TF_INT64, "/gpu:0", TF_INVALID_ARGUMENT,
     OPYARD_CAUSE_ATTR, "T", NULL, "GPU has Scale for T in {float, half}; or run it on CPU",
     "Scale has no GPU kernel for T=int64. GPU has Scale for T in {float, half}; or run it on "
     "CPU."},
    {"a type that no device has", "Scale", "T", TF_BOOL, "", TF_NOT_FOUND, OPYARD_CAUSE_ATTR, "T",
     NULL, "CPU has Scale for T in {float, int64}", "no CPU kernel for T=bool"},
    {"a type that only a kernel allows", "Scale", "T", TF_STRING, "/gpu:0", TF_INVALID_ARGUMENT,
     OPYARD_CAUSE_ATTR, "T", NULL, "Scale takes T: {float, half, int64, bool}", "must be one of"},
    {"a missing attribute", "Scale", NULL, 0, "", TF_INVALID_ARGUMENT, OPYARD_CAUSE_ATTR, "T", NULL,
     "Scale takes T: {float, half, int64, bool}", "is not set"},
    {"a misspelt attribute", "Scale", "t", TF_FLOAT, "", TF_INVALID_ARGUMENT, OPYARD_CAUSE_ATTR,
     "t", "T", "Scale takes T: {float, half, int64, bool}", "Is 't' a slip for 'T'?"},
    {"a device without the op", "Lower", NULL, 0, "/gpu:0", TF_INVALID_ARGUMENT,
     OPYARD_CAUSE_DEVICE, "GPU", NULL, "Run it on CPU", "Soft placement would let it move"},
    {"a misspelt device, despite a DEFAULT kernel", "Anywhere", NULL, 0, "/device:gpu:0",
     TF_INVALID_ARGUMENT, OPYARD_CAUSE_DEVICE, "gpu", "GPU", NULL, "The closest type is 'GPU'"},
    {"another job", "Lower", NULL, 0, "/job:worker", TF_INVALID_ARGUMENT, OPYARD_CAUSE_DEVICE,
     "/job:worker", NULL, NULL, "no such device"},
    {"a missing label", "Lower", NULL, 0, "/device:NPU:0", TF_INVALID_ARGUMENT, OPYARD_CAUSE_ATTR,
     "_kernel", NULL, "NPU has Lower for _kernel='x'; or run it on CPU", "without a label"},
    {"a tie", "Twins", NULL, 0, "", TF_INVALID_ARGUMENT, OPYARD_CAUSE_KERNEL, NULL, NULL, NULL,
     "equally well"},
    {"a misspelt host-memory name", "Sloppy", NULL, 0, "", TF_INVALID_ARGUMENT, OPYARD_CAUSE_KERNEL,
     "shap", "shape", NULL, "no argument 'shap'"},
    {"a reference argument", "Assign", NULL, 0, "", TF_INVALID_ARGUMENT, OPYARD_CAUSE_OP, "Assign",
     NULL, NULL, "reference"},
};

static void is_refused(void **state) {
  const struct refusal *row = *state;
  opyard_verdict *verdict = check(node(row->op, row->attr, row->dtype), row->device, NULL, NULL, 0);
  assert_status(test_status, row->code, row->phrase);
  assert_int_equal(opyard_verdict_cause(verdict), row->cause);
  assert_text(opyard_verdict_culprit(verdict), row->culprit);
  assert_text(opyard_verdict_close_name(verdict), row->close_name);
  assert_text(opyard_verdict_fix(verdict), row->fix);
  opyard_verdict_delete(verdict);
}

static void both_checks_use_one_text(void **state UNUSED) {
  TF_AttrBuilder *builder = node("Scale", "T", TF_INT64);
  TF_Status *compatible = TF_NewStatus();
  TF_AttrBuilderCheckCanRunOnDevice(builder, "GPU", compatible);
  assert_status(compatible, TF_NOT_FOUND, "or run it on CPU");
  opyard_verdict_delete(check(builder, "/gpu:0", NULL, NULL, 0));
  assert_status(test_status, TF_INVALID_ARGUMENT, TF_Message(compatible));

  builder = node("Scale", "t", TF_FLOAT);
  TF_AttrBuilderCheckCanRunOnDevice(builder, "GPU", compatible);
  assert_status(compatible, TF_INVALID_ARGUMENT, "Is 't' a slip for 'T'?");
  TF_AttrBuilderCheckCanRunOnDevice(builder, "/device:gpu:0", compatible);
  assert_status(compatible, TF_NOT_FOUND, "The closest name is 'GPU'");
  TF_DeleteAttrBuilder(builder);
  TF_DeleteStatus(compatible);
}

static void predicts_device_kernel_and_copies(void **state UNUSED) {
  opyard_verdict *verdict =
      check(node("Scale", "T", TF_FLOAT), "/gpu:1", NULL, (const char *[]){"GPU:0", TEST_CPU}, 2);
  assert_ok(test_status);
  assert_string_equal(opyard_verdict_device(verdict), TEST_OTHER_GPU);
  assert_string_equal(opyard_kernel_def_host_memory(opyard_verdict_kernel(verdict), 0), "axis");
  bool copied;
  assert_string_equal(opyard_verdict_input(verdict, 0, &copied), TEST_OTHER_GPU);
  assert_true(copied);
  assert_string_equal(opyard_verdict_input(verdict, 1, &copied), TEST_CPU);
  assert_false(copied);
  assert_null(opyard_verdict_input(verdict, 2, NULL));
  assert_string_equal(opyard_verdict_output(verdict, 0), TEST_OTHER_GPU);
  assert_null(opyard_verdict_output(verdict, 1));
  assert_null(opyard_verdict_output(verdict, -1));
  opyard_verdict_delete(verdict);
}

static void says_why_each_candidate_lost(void **state UNUSED) {
  static const struct {
    opyard_cause cause;
    const char *reason;
  } expected[] = {
      {OPYARD_CAUSE_DEVICE, "another type of device was requested"},
      {OPYARD_CAUSE_NONE, NULL},
      {OPYARD_CAUSE_ATTR, "needs T in {string, half}"},
      {OPYARD_CAUSE_RANK, "its priority, -1, is below 0"},
      {OPYARD_CAUSE_ATTR, "needs _kernel='fast'"},
  };
  opyard_verdict *verdict = check(node("Scale", "T", TF_FLOAT), "/gpu:0", NULL, NULL, 0);
  for (int i = 0; i < (int)COUNT_OF(expected); i++) {
    opyard_cause cause;
    const char *reason;
    assert_non_null(opyard_verdict_candidate(verdict, i, &cause, &reason));
    assert_int_equal(cause, expected[i].cause);
    assert_text(reason, expected[i].reason);
  }
  assert_null(opyard_verdict_candidate(verdict, COUNT_OF(expected), NULL, NULL));
  opyard_verdict_delete(verdict);
}

static void assert_goes_to(opyard_verdict *verdict, const char *device) {
  assert_ok(test_status);
  assert_string_equal(opyard_verdict_device(verdict), device);
  opyard_verdict_delete(verdict);
}

static void follows_the_options(void **state UNUSED) {
  opyard_placement_options *options = opyard_placement_options_new(test_status);
  assert_goes_to(check(node("Scale", "T", TF_FLOAT), "", options, NULL, 0), TEST_CPU);
  opyard_placement_options_set_device_count(options, "GPU", 1, test_status);
  assert_goes_to(check(node("Scale", "T", TF_FLOAT), "", options, NULL, 0), TEST_GPU);
  opyard_verdict_delete(check(node("Scale", "T", TF_FLOAT), "/gpu:1", options, NULL, 0));
  assert_status(test_status, TF_INVALID_ARGUMENT, "no such device");
  opyard_placement_options_set_soft(options, true);
  assert_goes_to(check(node("Scale", "T", TF_INT64), "/gpu:0", options, NULL, 0), TEST_CPU);
  assert_goes_to(check(node("Read", NULL, 0), "/cpu:0", options, (const char *[]){"GPU:0"}, 1),
                 TEST_GPU);

  opyard_placement_options_set_policy(options, TFE_DEVICE_PLACEMENT_EXPLICIT);
  opyard_verdict *verdict =
      check(node("Scale", "T", TF_FLOAT), "", options, (const char *[]){NULL, "GPU:0"}, 2);
  opyard_placement_options_delete(options);
  assert_status(test_status, TF_INVALID_ARGUMENT, "input 1", opyard_verdict_fix(verdict));
  assert_int_equal(opyard_verdict_cause(verdict), OPYARD_CAUSE_INPUT);
  assert_string_equal(opyard_verdict_culprit(verdict), "axis");
  opyard_verdict_delete(verdict);
}

static void reads_the_nodes_own_device_and_inputs(void **state UNUSED) {
  TF_AttrBuilder *builder = node("Scale", "T", TF_FLOAT);
  opyard_attr_builder_set_device(builder, "/gpu:0");
  opyard_attr_builder_add_input(builder, "a");
  opyard_attr_builder_add_input(builder, "^b");
  opyard_attr_builder_check(builder, NULL, NULL, NULL, 0, NULL, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "takes 2 inputs, but was given 1");
  opyard_attr_builder_add_input(builder, "c:1");
  assert_goes_to(check(builder, NULL, NULL, NULL, 0), TEST_GPU);
}

static void warns_of_attributes_that_execution_ignores(void **state UNUSED) {
  TF_AttrBuilder *builder = node("Scale", "T", TF_FLOAT);
  opyard_attr_builder_set_bool(builder, "keepdim", true);
  opyard_attr_builder_set_bool(builder, "_private", true);
  opyard_verdict *verdict = check(builder, "", NULL, NULL, 0);
  assert_string_equal(
      opyard_verdict_warning(verdict, 0),
      "Scale has no attribute 'keepdim', so it is ignored. The closest name is 'keep_dims'");
  assert_null(opyard_verdict_warning(verdict, 1));
  assert_goes_to(verdict, TEST_CPU);
}

static void a_malformed_question_gets_no_verdict(void **state UNUSED) {
  assert_null(check(NULL, "", NULL, NULL, 0));
  assert_status(test_status, TF_INVALID_ARGUMENT, "NULL");
  assert_null(check(node("Lower", NULL, 0), "GPU", NULL, NULL, 0));
  assert_status(test_status, TF_INVALID_ARGUMENT, "not a device name");
  assert_null(check(node("Read", NULL, 0), "", NULL, (const char *[]){"FPGA:0"}, 1));
  assert_status(test_status, TF_INVALID_ARGUMENT, "'FPGA:0'", "no such device");
  assert_null(check(node("Read", NULL, 0), "", NULL, (const char *[]){"CPU:0"}, -1));
  assert_status(test_status, TF_INVALID_ARGUMENT, "-1 inputs");
  assert_null(opyard_verdict_device(NULL));

  opyard_placement_options *options = opyard_placement_options_new(test_status);
  opyard_placement_options_set_device_count(options, "CPU", 0, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "from 1 to 1024");
  opyard_placement_options_set_device_count(options, "GPU:0", 1, test_status);
  assert_status(test_status, TF_INVALID_ARGUMENT, "GPU:0");
  /* Those changed nothing, so a device is still there for the asking. */
  assert_goes_to(check(node("Anywhere", NULL, 0), "/gpu:0", options, NULL, 0), TEST_GPU);
  opyard_placement_options_set_policy(options, (TFE_ContextDevicePlacementPolicy)9);
  assert_null(check(node("Lower", NULL, 0), "", options, NULL, 0));
  assert_status(test_status, TF_INVALID_ARGUMENT, "policy");
  opyard_placement_options_delete(options);
}

static void a_verdict_outlives_its_registry(void **state UNUSED) {
  opyard_verdict *verdict = check(node("Lower", NULL, 0), "", NULL, NULL, 0);
  opyard_registry_release(target);
  assert_string_equal(opyard_kernel_def_op(opyard_verdict_kernel(verdict)), "Lower");
  opyard_verdict_delete(verdict);
}

int main(void) {
  TF_Buffer *file = test_message(&pb__target__descriptor, target_text);
  target = opyard_registry_from_target(file->data, file->length, test_status);
  TF_DeleteBuffer(file);
  assert_ok(test_status);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(both_checks_use_one_text),
      cmocka_unit_test(predicts_device_kernel_and_copies),
      cmocka_unit_test(says_why_each_candidate_lost),
      cmocka_unit_test(follows_the_options),
      cmocka_unit_test(reads_the_nodes_own_device_and_inputs),
      cmocka_unit_test(warns_of_attributes_that_execution_ignores),
      cmocka_unit_test(a_malformed_question_gets_no_verdict),
      cmocka_unit_test(a_verdict_outlives_its_registry),
  };
  int failures = test_run_rows(refusals, is_refused);
  return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
