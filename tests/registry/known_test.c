/* The ops that are merely known, because TensorFlow defines them. */
#include "registry/known.h"

#include "proto/model.pb-c.h"
#include "proto/wire.h"
#include "tests/support/heap.h"
#include "tests/support/messages.h"

/* These tests need ops that opyard will never have kernels for, and each uses up some. */

static bool is_listed(opyard_registry *registry, const char *name) {
  const opyard_op_def **ops = opyard_registry_ops(registry, test_status);
  bool found = false;
  for (const opyard_op_def **op = ops; *op; op++) found |= !strcmp(opyard_op_def_name(*op), name);
  opyard_free(ops);
  return found;
}

static const char *first_input(opyard_registry *registry, const char *op) {
  return opyard_op_def_part_name(opyard_registry_op(registry, op, NULL), OPYARD_PART_INPUT, 0);
}

static void define(opyard_registry *registry, const char *name, const char *input) {
  TF_OpDefinitionBuilder *builder = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(builder, input);
  TF_OpDefinitionBuilderAddOutput(builder, "y: float");
  opyard_registry_add_op(registry, builder, test_status);
}

static void knows_every_op_of_the_shipped_targets(void **state UNUSED) {
  for (int i = 0; opyard_target_name(i); i++) {
    opyard_registry *target = opyard_registry_load(opyard_target_name(i), test_status);
    const opyard_op_def **ops = opyard_registry_ops(target, test_status), **op = ops;
    for (; *op; op++) {
      const char *name = opyard_op_def_name(*op);
      const known_op *known;
      assert_int_equal(known_op_find(name, strlen(name), false, &known, test_status), TF_OK);
      if (!known) fail_msg("%s is not known", name);
      assert_int_equal(known->def->attr_count, ((const op_def *)*op)->attr_count);
    }
    assert_true(op - ops > 1500);
    opyard_free(ops);
    opyard_registry_release(target);
  }
}

static void is_listed_only_with_a_kernel(void **state UNUSED) {
  assert_string_equal(first_input(NULL, "TPUPartitionedOutput"), "inputs");
  assert_false(is_listed(NULL, "TPUPartitionedOutput"));
  assert_status(test_can_run("TPUPartitionedOutput", TF_FLOAT, "CPU"), TF_NOT_FOUND, "no kernel");

  test_register_kernel("TPUCopyWithDynamicShape");
  assert_true(is_listed(NULL, "TPUCopyWithDynamicShape"));
  assert_null(opyard_registry_op(NULL, "TPUPartitionedOutpot", test_status));
  assert_status(test_status, TF_NOT_FOUND, "closest name is 'TPUPartitionedOutput'");
}

static void runs_a_programs_kernel(void **state UNUSED) {
  test_register_kernel("CollectivePermute");
  TFE_Context *ctx = test_context(1);
  TFE_TensorHandle *x = test_float(3), *pairs = test_handle(TF_INT32, SCALAR, NULL);
  assert_true(test_take_float(test_run(test_op(ctx, "CollectivePermute", x, pairs))) == 3);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(pairs);
  TFE_DeleteContext(ctx);
}

static void imports_with_unknown_shapes(void **state UNUSED) {
  TF_Graph *graph = TF_NewGraph();
  TF_Operation *node =
      TF_FinishOperation(TF_NewOperation(graph, "TPUOrdinalSelector", "n"), test_status);
  assert_ok(test_status);
  assert_int_equal(TF_OperationOutputType((TF_Output){node, 0}), TF_INT32);
  assert_int_equal(TF_GraphGetTensorNumDims(graph, (TF_Output){node, 0}, test_status), -1);
  TF_DeleteGraph(graph);
}

static void gives_way_to_a_definition(void **state UNUSED) {
  const char *name = "CrossReplicaSum";
  opyard_registry *follows = opyard_registry_new(test_status), *own = opyard_registry_new(NULL);
  TFE_Context *ctx = test_context(1);
  const opyard_op_def *old = opyard_registry_op(NULL, name, test_status);
  TFE_Op *old_op = test_op(ctx, name);
  TF_AttrBuilder *builder = TF_NewAttrBuilder(name);
  assert_string_equal(first_input(follows, name), "input");
  define(own, name, "mine: float");
  assert_ok(test_status);
  assert_string_equal(first_input(NULL, name), "input");

  test_register_kernel(name);
  define(NULL, name, "x: float");
  assert_ok(test_status);
  assert_string_equal(first_input(NULL, name), "x");
  assert_string_equal(first_input(follows, name), "x");
  assert_string_equal(first_input(own, name), "mine");
  assert_string_equal(opyard_op_def_part_name(old, OPYARD_PART_INPUT, 0), "input");
  TF_AttrBuilderCheckCanRunOnDevice(builder, "CPU", test_status);
  assert_ok(test_status);

  TFE_TensorHandle *x = test_float(2), *groups = test_handle(TF_INT32, SCALAR, NULL);
  assert_true(test_take_float(test_run(test_op(ctx, name, x))) == 2);
  TFE_OpAddInput(old_op, x, test_status);
  TFE_OpAddInput(old_op, groups, test_status);
  assert_null(test_try(old_op));
  assert_status(test_status, TF_NOT_FOUND, "no kernel");

  define(NULL, name, "x: float");
  assert_status(test_status, TF_ALREADY_EXISTS, name);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(groups);
  TF_DeleteAttrBuilder(builder);
  TFE_DeleteContext(ctx);
  opyard_registry_release(follows);
  opyard_registry_release(own);
}

static void gives_way_to_a_function(void **state UNUSED) {
  TF_Buffer *def = test_message(
      &pb__function_def__descriptor,
      "signature { name: 'AllToAll' input_arg { name: 'x' type: DT_FLOAT }"
      "            output_arg { name: 'y' type: DT_FLOAT } } ret { key: 'y' value: 'x' }");
  TF_Function *function = TF_FunctionImportFunctionDef(def->data, def->length, test_status);
  TF_DeleteBuffer(def);
  TFE_Context *ctx = test_context(1);
  TFE_ContextAddFunction(ctx, function, test_status);
  assert_ok(test_status);
  TFE_TensorHandle *x = test_float(5);
  assert_true(test_take_float(test_run(test_op(ctx, "AllToAll", x))) == 5);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteContext(ctx);
  TF_DeleteFunction(function);
}

static void stays_known_in_a_snapshot(void **state UNUSED) {
  TF_Buffer *file = opyard_registry_to_target(NULL, test_status);
  opyard_registry *target = opyard_registry_from_target(file->data, file->length, test_status);
  assert_non_null(opyard_registry_op(target, "TPUExecute", test_status));
  assert_false(is_listed(target, "TPUExecute"));
  opyard_registry_release(target);
  TF_DeleteBuffer(file);

  target = opyard_registry_load("tensorflow-cpu", test_status);
  assert_null(opyard_registry_op(target, "_CopyFromGpuToHost", test_status));
  opyard_registry_release(target);
}

/* A file says what the build that wrote it had, whatever this one has. */
static void a_snapshot_gains_no_kernel_from_this_build(void **state UNUSED) {
  TF_Buffer *file =
      test_message(&pb__target__descriptor, "format_version: 1 knows_tensorflow_ops: true");
  opyard_registry *target = opyard_registry_from_target(file->data, file->length, test_status);
  assert_ok(test_status);
  TF_AttrBuilder *node = opyard_attr_builder_new(target, "Relu");
  TF_AttrBuilderSetType(node, "T", TF_FLOAT);
  TF_AttrBuilderCheckCanRunOnDevice(node, "CPU", test_status);
  assert_status(test_status, TF_NOT_FOUND, "no kernel");
  assert_false(is_listed(target, "Relu"));
  TF_DeleteAttrBuilder(node);
  opyard_registry_release(target);
  TF_DeleteBuffer(file);
}

static void a_kernel_may_come_before_a_builtins_first_use(void **state UNUSED) {
  opyard_registry *early = opyard_registry_new(test_status);
  test_register_kernel("Atanh", .device = "XPU");
  define(early, "Asinh", "x: float");
  assert_status(test_status, TF_ALREADY_EXISTS, "Asinh");
  for (int i = 0; i < 2; i++) {
    TF_AttrBuilder *node = opyard_attr_builder_new(early, "Atanh");
    TF_AttrBuilderSetType(node, "T", TF_FLOAT);
    TF_AttrBuilderCheckCanRunOnDevice(node, i ? "XPU" : "CPU", test_status);
    assert_ok(test_status);
    TF_DeleteAttrBuilder(node);
  }
  opyard_registry_release(early);
}

static void first_use_without_memory_can_be_tried_again(void **state UNUSED) {
  for (long nth = 1;; nth++) {
    test_heap_fail(nth, true);
    const opyard_op_def *op = opyard_registry_op(NULL, "TPUCompile", test_status);
    test_heap_heal();
    if (op && nth > 1) return;
    assert_int_equal(TF_GetCode(test_status), TF_RESOURCE_EXHAUSTED);
  }
}

static void is_in_the_list_of_all_ops(void **state UNUSED) {
  TF_Buffer *list = NULL;
  for (long nth = 1; !list; nth *= 2) {
    test_heap_fail(nth, true);
    list = TF_GetAllOpList();
    assert_int_equal(test_heap_heal(), !list);
  }
  int count = 0;
  for (proto_reader rest = wire_of(list->data, list->length), op; wire_next(&rest, 1, &op);)
    count += wire_spells(wire_get(op, WIRE_NAME), "InfeedDequeue");
  assert_int_equal(count, 1);
  assert_false(is_listed(NULL, "InfeedDequeue"));
  TF_DeleteBuffer(list);
}

int main(void) {
  test_heap_install();
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_kernel_may_come_before_a_builtins_first_use),
      cmocka_unit_test(a_snapshot_gains_no_kernel_from_this_build),
      cmocka_unit_test(is_listed_only_with_a_kernel),
      cmocka_unit_test(first_use_without_memory_can_be_tried_again),
      cmocka_unit_test(runs_a_programs_kernel),
      cmocka_unit_test(imports_with_unknown_shapes),
      cmocka_unit_test(gives_way_to_a_definition),
      cmocka_unit_test(gives_way_to_a_function),
      cmocka_unit_test(stays_known_in_a_snapshot),
      cmocka_unit_test(is_in_the_list_of_all_ops),
      cmocka_unit_test(knows_every_op_of_the_shipped_targets),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
