/* What a refusal says about devices, unknown ops and failed registrations, by each way to an op. */
#include <stdio.h>
#include <string.h>

#include "registry/failures.h"
#include "tests/support/testing.h"

static void ask_eagerly(const char *name, const char *device) {
  TFE_Context *ctx = test_context(1);
  TFE_Op *op = TFE_NewOp(ctx, name, test_status);
  if (op) TFE_OpSetDevice(op, device, test_status);
  if (op) test_try(op);
  TFE_DeleteContext(ctx);
}

static void ask_for_plan(const char *name, const char *device) {
  TFE_Context *ctx = test_context(1);
  TF_AttrBuilder *node = TF_NewAttrBuilder(name);
  assert_null(opyard_plan_new(ctx, node, device, NULL, 0, test_status));
  TF_DeleteAttrBuilder(node);
  TFE_DeleteContext(ctx);
}

static void ask_check(const char *name, const char *device) {
  TF_AttrBuilder *node = TF_NewAttrBuilder(name);
  opyard_placement_options *machine = opyard_placement_options_new(test_status);
  opyard_placement_options_set_device_count(machine, "CPU", 1, test_status);
  opyard_attr_builder_check(node, device, machine, NULL, 0, NULL, test_status);
  opyard_placement_options_delete(machine);
  TF_DeleteAttrBuilder(node);
}

static void ask_session(const char *name, const char *device) {
  TF_Graph *graph = TF_NewGraph();
  TF_SetRequireShapeInferenceFns(graph, false);
  TF_OperationDescription *description = TF_NewOperation(graph, name, "node");
  TF_SetDevice(description, device);
  const TF_Operation *node = TF_FinishOperation(description, test_status);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = TF_NewSession(graph, options, NULL);
  if (node) TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, &node, 1, NULL, test_status);
  TF_DeleteSession(session, NULL);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
}

static void assert_says(const char *phrase, const char *unwanted) {
  const char *message = TF_Message(test_status);
  if (!strstr(message, phrase) || strstr(message, unwanted)) fail_msg("it said: %s", message);
}

static const struct row {
  const char *name, *op, *device, *phrase, *unwanted;
} rows[] = {
    {"an absent device", "OnNpu", "/device:NPU:0",
     "asked to run on '/device:NPU:0', but there is no such device", "no kernel"},
    {"an absent device that was not asked for", "OnNpu", "",
     "OnNpu runs on 'NPU', but there is no such device. The devices are", "It would run"},
    {"an absent GPU that was not asked for", "OnGpu", "",
     "CPU:0. `opyard devices` says why there is no GPU", "It would run"},
    {"a device that was asked for in its place", "OnGpu", "/device:CPU:0",
     "`opyard devices` says why there is no GPU", "Run it on"},
    {"a type that has kernels for other ops", "OnCpu", "/device:NPU:0", "no such device",
     "closest"},
    {"a slip for that type", "OnCpu", "/device:npu:0", "The closest type is 'NPU'", "no kernel"},
    {"an unknown op", "Frobnicate", "", "If a library defines it, load that first", "failed"},
    {"an unknown op like another", "OnCpu2", "", "'OnCpu'. If a library defines it", "failed"},
    {"an op that was refused", "Refused", "", "bfloat", "closest"},
    {"a kernel that was refused", "Bare", "", "dtype number 99", "closest"},
};

static void each_way_says(void **state) {
  const struct row *row = *state;
  void (*const ways[])(const char *, const char *) = {ask_eagerly, ask_for_plan, ask_check,
                                                      ask_session};
  for (size_t i = 0; i < COUNT_OF(ways); i++) {
    ways[i](row->op, row->device);
    assert_says(row->phrase, row->unwanted);
  }
}

static void a_builders_check_says_the_same(void **state UNUSED) {
  test_can_run("OnCpu", 0, "NPU");
  assert_says("no kernel for device type 'NPU'. Run it on CPU", "closest");
  test_can_run("OnCpu", 0, "npu:0");
  assert_says("The closest name is 'NPU'", "Run it");
  test_can_run("Frobnicate", 0, "CPU");
  assert_says("load that first", "failed");
  test_can_run("Refused", 0, "CPU");
  assert_says("bfloat", "closest");
  test_can_run("Bare", 0, "CPU");
  assert_says("dtype number 99", "closest");
}

static void the_default_kernel_is_not_called_the_devices_own(void **state UNUSED) {
  test_can_run("Neg", TF_FLOAT, "TPU");
  assert_says("Only the DEFAULT kernel serves TPU, for T in {int32}", "TPU has");
}

static void a_failure_that_cannot_be_the_cause_is_left_out(void **state UNUSED) {
  test_try_register_op(&(test_op_spec){.name = "Neg"});
  test_try_register_kernel(&(test_kernel_spec){"Neg", "NPU", .T = (TF_DataType)99});
  test_can_run("Neg", TF_UINT16, "CPU");
  assert_says("no CPU kernel for T=uint16", "failed");
  test_can_run("Neg", TF_UINT16, "NPU");
  assert_says("dtype number 99", "already");
  test_try_register_kernel(&(test_kernel_spec){"Undefined", .T = (TF_DataType)99});
  test_can_run("Undefined", 0, "CPU");
  assert_says("no op named", "failed");
  test_try_register_kernel(&(test_kernel_spec){"Sqrt", "DEFAULT", .T = (TF_DataType)99});
  test_can_run("Sqrt", TF_UINT16, "CPU");
  assert_says("dtype number 99", "closest");
}

static void count_failure(void *count, opyard_flaw flaw, const opyard_kernel_def *kernel,
                          const char *message) {
  assert_int_equal(flaw, OPYARD_FLAW_REGISTRATION);
  assert_non_null(opyard_kernel_def_origin(kernel));
  if (++*(int *)count == FAILURES_MAX) assert_non_null(strstr(message, "After it, 2 more failed"));
}

static int audited_failures(opyard_registry *registry) {
  int count = 0;
  opyard_registry_audit(registry, count_failure, &count, test_status);
  return count;
}

static void register_badly(opyard_registry *registry) {
  TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("Own");
  TF_OpDefinitionBuilderAddAttr(op, "n: integer");
  assert_int_equal(opyard_registry_add_op(registry, op, NULL), TF_INVALID_ARGUMENT);
  TF_KernelBuilder *kernel = TF_NewKernelBuilder("OnCpu", "XPU", NULL, NULL, NULL);
  assert_int_equal(opyard_registry_add_kernel(registry, "OnXpu", kernel, NULL, NULL),
                   TF_INVALID_ARGUMENT);
}

static void only_the_default_registry_remembers(void **state UNUSED) {
  int before = audited_failures(NULL);
  opyard_registry *own = opyard_registry_new(test_status);
  register_badly(own);
  opyard_registry_release(own);
  assert_int_equal(audited_failures(NULL), before);
  register_badly(NULL);
  assert_int_equal(audited_failures(NULL), before + 2);
  test_can_run("Own", 0, "CPU");
  assert_says("integer", "OnXpu");
  test_can_run("OnCpu", 0, "XPU");
  assert_says("OnXpu", "closest");
}

static void failures_are_bounded(void **state UNUSED) {
  int before = audited_failures(NULL);
  test_try_register_kernel(&(test_kernel_spec){"Bare", .T = (TF_DataType)99});
  assert_int_equal(audited_failures(NULL), before); /* a repeat */
  char name[24];
  for (int i = before; i < FAILURES_MAX + 2; i++) {
    (void)snprintf(name, sizeof name, "lower%d", i);
    test_try_register_op(&(test_op_spec){.name = name});
  }
  assert_int_equal(audited_failures(NULL), FAILURES_MAX);
  test_can_run(name, 0, "CPU");
  assert_says("too many to keep", "closest");
  test_can_run("Abs", TF_UINT16, "CPU");
  assert_says("no CPU kernel", "failed");
  test_can_run("Frobnicate", 0, "CPU");
  assert_says("no op named", "failed");

  opyard_registry *target = opyard_registry_from_target("\x08\x01", 2, test_status);
  assert_int_equal(audited_failures(target), 0);
  opyard_registry_add_plugins(target, test_status);
  assert_int_equal(audited_failures(target), FAILURES_MAX);
  opyard_registry_release(target);
}

int main(void) {
  test_register_op("OnCpu", .stateful = true);
  test_register_kernel("OnCpu");
  test_register_op("OnNpu", .stateful = true);
  test_register_kernel("OnNpu", "NPU");
  test_register_op("OnGpu", .stateful = true);
  test_register_kernel("OnGpu", "GPU");
  test_try_register_op(&(test_op_spec){"Refused", .attrs = {"T: {float, bfloat}"}});
  test_register_op("Bare", .stateful = true);
  test_try_register_kernel(&(test_kernel_spec){"Bare", .T = (TF_DataType)99});
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_builders_check_says_the_same),
      cmocka_unit_test(the_default_kernel_is_not_called_the_devices_own),
      cmocka_unit_test(a_failure_that_cannot_be_the_cause_is_left_out),
      cmocka_unit_test(only_the_default_registry_remembers),
      cmocka_unit_test(failures_are_bounded),
  };
  int failures = test_run_rows(rows, each_way_says);
  return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
