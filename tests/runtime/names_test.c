/* Made-up names cost a bounded amount of memory, whichever way they come in, and leave real names
 * as they were. The first row uses up the budget, so the rest meet counted names. */
#include <pthread.h>
#include <stdio.h>

#include "core/intern.h"
#include "runtime/plan/cache.h"
#include "tests/support/gpu.h"
#include "tests/support/heap.h"
#include "tests/support/running.h"
#include "tests/support/state.h"

#define LOCAL "/job:localhost/replica:0/task:0"

static TFE_Context *ctx;
static TFE_TensorHandle *one;

/* Valid until the next call on this thread. `format` takes one name, any number of times. */
static const char *with_new_name(const char *format) {
  static _Atomic long last;
  static THREAD_LOCAL char result[2048];
  char name[48];
  (void)snprintf(name, sizeof name, "a_name_that_was_made_up_%ld", ++last);
  char *end = result;
  for (const char *at = format; *at; at++) {
    if (*at == '$')
      end = stpcpy(end, name);
    else
      *end++ = *at;
  }
  *end = '\0';
  return result;
}

static void set_attribute(void) {
  TFE_Op *op = test_op(ctx, "Neg", one);
  TFE_OpSetAttrInt(op, with_new_name("$"), 1);
  TFE_DeleteOp(op);
}

static void set_device(void) {
  TFE_Op *op = test_op(ctx, "Neg", one);
  TFE_OpSetDevice(op, with_new_name("/job:$"), test_status);
  TFE_OpReset(op, "Neg", with_new_name("/device:$:0"), test_status);
  TFE_OpSetDevice(op, with_new_name("/job:$/task:1"), test_status);
  assert_non_null(strstr(TFE_OpGetDevice(op, test_status), "/task:1"));
  TFE_DeleteOp(op);
}

static void execute(void) {
  TFE_Op *op = test_on(with_new_name("/device:$:0"), test_op(ctx, "Neg", one));
  TFE_OpSetAttrInt(op, with_new_name("_$"), 1);
  assert_true(test_take_float(test_run(op)) == -1); /* by soft placement */
}

static void call_function(void) {
  assert_true(test_take_float(test_run(
                  test_on(with_new_name("/device:$:0"), test_op(ctx, "negate", one)))) == -1);
}

static void fail_in_many_ways(void) {
  assert_null(TFE_NewOp(ctx, with_new_name("Op_$"), test_status));
  assert_null(TFE_TensorHandleCopyToDevice(one, ctx, with_new_name(LOCAL "/device:$:0"), NULL));
  assert_null(test_try(test_on(with_new_name("/job:$"), test_op(ctx, "Neg", one))));
  TFE_Op *op = test_op(ctx, "Neg", one);
  TFE_OpSetDevice(op, with_new_name("/job:$/nonsense"), test_status);
  const char *label = with_new_name("$");
  TFE_OpSetAttrString(op, "_kernel", label, strlen(label));
  assert_null(test_try(op));
  assert_status(test_can_run("Neg", TF_FLOAT, with_new_name("$")), TF_NOT_FOUND, "");
}

static void check_on_a_machine(void) {
  TF_AttrBuilder *node = TF_NewAttrBuilder("NoOp");
  opyard_placement_options *machine = opyard_placement_options_new(test_status);
  opyard_placement_options_set_device_count(machine, with_new_name("$"), 2, test_status);
  opyard_placement_options_set_device_count(machine, "CPU", 2, test_status);
  opyard_verdict *verdict;
  opyard_attr_builder_check(node, NULL, machine, NULL, 0, &verdict, test_status);
  opyard_placement_options_delete(machine);
  assert_non_null(strstr(opyard_verdict_device(verdict), "made_up"));
  opyard_verdict_delete(verdict);
  TF_DeleteAttrBuilder(node);
}

#define MODEL                                                                             \
  FEED("x", FLOAT)                                                                        \
  NODE("y", "PartitionedCall",                                                            \
       IN("x") ON("/device:$:0") ATTR("_$", "i: 1") CALL("f", "DT_FLOAT", "DT_FLOAT"))    \
  LIBRARY(                                                                                \
      "function { signature { name: 'f' input_arg { name: 'x' type_attr: '$' } "          \
      "output_arg { name: 'y' type_attr: '$' } attr { name: '$' type: 'type' "            \
      "default_value { type: DT_FLOAT } } } attr { key: '_noinline' value { b: true } } " \
      "ret { key: 'y' value: 'n:y:0' } " INNER("n", "Neg",                                \
                                               IN("x") ATTR("T", "placeholder: '$'")) "}")

static void check_model(void) {
  const char *source = with_new_name(MODEL NODE("far", "NoOp", ON("/job:$")));
  opyard_model *model = opyard_model_from_bytes(source, strlen(source), NULL, test_status);
  opyard_report *report = opyard_model_check(model, NULL, "CPU", NULL, 0, test_status);
  assert_ok(test_status);
  opyard_model_delete(model);
  bool has_far_device = false;
  const opyard_report_partition *each;
  for (size_t i = 0; (each = opyard_report_partition_at(report, i)); i++)
    has_far_device |= strstr(each->device, "made_up") != NULL;
  assert_true(has_far_device);
  opyard_report_delete(report);
}

static void run_model(void) {
  static const char soft_placement[] = {7 << 3, 1};
  TF_Graph *graph = test_import(with_new_name(MODEL));
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, soft_placement, sizeof soft_placement, test_status);
  TF_Session *session = TF_NewSession(graph, options, test_status);
  assert_true(test_fetch_float(session, graph, 2, "y") == -2);
  TF_DeleteSession(session, test_status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
}

static void define_and_drop(void) {
  TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("Neg"); /* taken, and so refused */
  TF_OpDefinitionBuilderAddAttr(op, with_new_name("$: int"));
  TF_OpDefinitionBuilderAddInput(op, with_new_name("$: float"));
  TF_RegisterOpDefinition(op, test_status);
  assert_status(test_status, TF_ALREADY_EXISTS, "");
  TF_KernelBuilder *kernel =
      TF_NewKernelBuilder("Neg", with_new_name("$"), NULL, test_pass_through, NULL);
  TF_KernelBuilder_TypeConstraint(kernel, with_new_name("$"), TF_FLOAT, test_status);
  TF_KernelBuilder_HostMemory(kernel, with_new_name("$"));
  TF_DeleteKernelBuilder(kernel);
}

static void outlive_a_custom_device(void) {
  TFE_Context *own = test_context(1);
  const char *name = with_new_name(LOCAL "/device:$:0");
  opyard_parallel_device_register(own, name, (const char *[]){"CPU:0"}, 1, test_status);
  TFE_Op *op = test_on(name, test_op(own, "TPUReplicatedInput"));
  TFE_OpAddInputList(op, &one, 1, test_status);
  TFE_TensorHandle *handle = test_run(op);
  TFE_DeleteContext(own);
  assert_string_equal(TFE_TensorHandleDeviceName(handle, test_status), name);
  TFE_DeleteTensorHandle(handle);
}

enum { MANY = TEST_BUILD_IS_SLOW ? 20000 : 1000000, SOME = 1000 };

static const struct flood_row {
  const char *name;
  void (*use_new_names)(void);
  int rounds;
  long most_bytes;
} flood_rows[] = {
    {"attributes", set_attribute, MANY, 1 << 20},
    {"requested devices", set_device, MANY / 5, 1 << 20},
    {"ops that run", execute, 3 * PLAN_CACHE_LIMIT, 1 << 20}, /* the thread remembers 512 */
    {"calls", call_function, SOME, 20000},
    {"errors", fail_in_many_ways, SOME, 20000},
    {"declared devices", check_on_a_machine, 2 * SOME, 3 << 19},
    {"declared devices, past their budget", check_on_a_machine, SOME, 20000},
    {"checked models", check_model, SOME, 20000},
    {"models that run", run_model, SOME, 40000},
    {"definitions", define_and_drop, SOME, 20000},
    {"custom devices", outlive_a_custom_device, SOME, 40000},
};

static void test_flood(void **state) {
  const struct flood_row *row = *state;
  row->use_new_names();
  TFE_ContextClearCaches(ctx);
  long before = test_heap_in_use().bytes;
  for (int i = 0; i < row->rounds; i++) row->use_new_names();
  TFE_ContextClearCaches(ctx);
  long growth = test_heap_in_use().bytes - before;
  if (growth > row->most_bytes) fail_msg("the heap grew by %ld bytes", growth);
}

static void run_late_op(void) {
  TFE_Op *op = test_on("/task:0/cpu:0", test_op(ctx, "Late", one));
  TFE_OpSetAttrInt(op, "a_late_attribute_with_a_long_enough_name", 1);
  TFE_OpSetAttrInt(op, "_a_late_hint_that_no_op_declares_at_all", 1);
  assert_true(test_take_float(test_run(op)) == 1);
}

static void later_names_are_as_fast_as_the_first(void **state UNUSED) {
  test_register_op("Late", .inputs = {"x: float"}, .outputs = {"y: float"},
                   .attrs = {"a_late_attribute_with_a_long_enough_name: int"});
  test_register_kernel("Late");
  assert_true(intern_is_kept(
      intern_record_of(intern_existing("a_late_attribute_with_a_long_enough_name"))));
  for (int i = 0; i < 100; i++) run_late_op();
  assert_true(
      intern_is_kept(intern_record_of(intern_existing("_a_late_hint_that_no_op_declares_at_all"))));
  if (TEST_BUILD_IS_SLOW) return; /* AddressSanitizer turns the free lists off */
  long requests = test_heap_requests();
  run_late_op();
  assert_int_equal(test_heap_requests(), requests);
}

/* A freed name's address goes to the next, which must not inherit its plan. */
static void a_new_name_is_not_taken_for_a_freed_one(void **state UNUSED) {
  TFE_Context *own = test_context(2);
  for (int i = 0; i < 200; i++) {
    const char *spelling = with_new_name(i % 2 ? "/device:$:0/cpu:1" : "/device:$:0/cpu:0");
    TFE_TensorHandle *result = test_run(test_on(spelling, test_op(own, "Neg", one)));
    assert_int_equal(TFE_TensorHandleDeviceID(result, test_status), i % 2);
    TFE_DeleteTensorHandle(result);
  }
  TFE_DeleteContext(own);
}

/* All threads go through the same names, so each is added, shared, promoted or freed by several. */
static void *share_names(void *failures) {
  TF_Status *status = TF_NewStatus();
  for (int i = 0; i < 4000; i++) {
    char name[80];
    (void)snprintf(name, sizeof name, "/device:a_name_that_all_the_threads_share_%d:0",
                   i < 2000 ? i : i / 40);
    TFE_Op *op = TFE_NewOp(ctx, "Neg", status);
    TFE_OpAddInput(op, one, status);
    TFE_OpSetDevice(op, name, status);
    TFE_OpSetAttrInt(op, name, i);
    TFE_TensorHandle *result = NULL;
    if (i % 2) TFE_Execute(op, &result, &(int){1}, status);
    *(_Atomic int *)failures += TF_GetCode(status) != TF_OK;
    TFE_DeleteTensorHandle(result);
    TFE_DeleteOp(op);
  }
  TF_DeleteStatus(status);
  return NULL;
}

static void threads_share_counted_names(void **state UNUSED) {
  _Atomic int failures = 0;
  pthread_t threads[4];
  for (size_t i = 0; i < COUNT_OF(threads); i++)
    pthread_create(&threads[i], NULL, share_names, (void *)&failures);
  for (size_t i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  assert_int_equal(failures, 0);
}

static void name_things(void) {
  TFE_Op *op;
  RETRY(op = TFE_NewOp(ctx, "Neg", test_status));
  RETRY(TFE_OpSetDevice(op, with_new_name("/job:$/device:$:0"), test_status));
  RETRY(TFE_OpSetAttrShape(op, with_new_name("$"), NULL, 0, test_status));
  RETRY(TFE_OpReset(op, "Neg", with_new_name("/job:$"), test_status));
  TFE_DeleteOp(op);
  opyard_placement_options *machine;
  RETRY(machine = opyard_placement_options_new(test_status));
  RETRY(opyard_placement_options_set_device_count(machine, with_new_name("$"), 2, test_status));
  opyard_placement_options_delete(machine);
}

static void counted_names_survive_a_lack_of_memory(void **state UNUSED) {
  assert_true(test_fail_each_allocation(name_things, false) > 10);
}

int main(void) {
  test_heap_install();
  ctx = test_context(1);
  TFE_ContextSetSoftDevicePlacement(ctx, true, test_status);
  test_add_functions(
      ctx, LIBRARY(FUNCTION("negate", FLOAT, FLOAT, "n:y:0", INNER("n", "Neg", IN("x") FLOATS))));
  one = test_float(1);
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(counted_names_survive_a_lack_of_memory),
      cmocka_unit_test(later_names_are_as_fast_as_the_first),
      cmocka_unit_test(a_new_name_is_not_taken_for_a_freed_one),
      cmocka_unit_test(threads_share_counted_names),
  };
  int failures = test_run_rows(flood_rows, test_flood);
  failures += cmocka_run_group_tests(tests, NULL, NULL);
  TFE_DeleteTensorHandle(one);
  TFE_DeleteContext(ctx);
  return failures;
}
