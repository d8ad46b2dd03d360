/* Each allocation fails in turn while ops and kernels are registered, listed and written out. */
#include <stdio.h>
#include <string.h>

#include "tests/support/heap.h"
#include "tests/support/messages.h"

static TF_Buffer *target_bytes, *kernel_bytes;
static int held_data;

static void add_op(opyard_registry *registry, const char *name) {
  TF_OpDefinitionBuilder *op;
  RETRY_IF_NULL(op = TF_NewOpDefinitionBuilder(name));
  TF_OpDefinitionBuilderAddInput(op, "x: N * T");
  TF_OpDefinitionBuilderAddOutput(op, "y: T");
  TF_OpDefinitionBuilderAddAttr(op, "N: int >= 1");
  TF_OpDefinitionBuilderAddAttr(op, "T: {float, half} = DT_HALF");
  TF_OpDefinitionBuilderAddAttr(op, "mode: list({'a', 'b'}) = ['a']");
  TF_OpDefinitionBuilderAddAttr(op, "size: shape = { dim { size: 2 } }");
  TF_OpDefinitionBuilderDeprecated(op, 9, "old");
  opyard_registry_add_op(registry, op, test_status);
}

static void release_data(void *count) { --*(int *)count; }

static TF_KernelBuilder *new_kernel(const char *op) {
  TF_KernelBuilder *kernel;
  RETRY_IF_NULL(kernel = TF_NewKernelBuilder(op, "CPU", NULL, test_pass_through, NULL));
  TF_KernelBuilder_TypeConstraint(kernel, "T", TF_HALF, NULL);
  TF_KernelBuilder_HostMemory(kernel, "x");
  TF_KernelBuilder_Label(kernel, "slow");
  return kernel;
}

static void add_kernel_with_data(opyard_registry *registry, const char *op, uint64_t *out_id) {
  TF_KernelBuilder *kernel = new_kernel(op);
  held_data++;
  opyard_kernel_builder_set_user_data(kernel, &held_data, release_data);
  opyard_registry_add_kernel(registry, "Own", kernel, out_id, test_status);
}

/* A failed attempt has added nothing, and the one that succeeded has lost nothing. */
static void check_registered_once(opyard_registry *registry, const char *name) {
  const opyard_op_def *op;
  const opyard_kernel_def **kernels;
  RETRY(op = opyard_registry_op(registry, name, test_status));
  assert_string_equal(opyard_op_def_part_name(op, OPYARD_PART_ATTR, 3), "size");
  RETRY(kernels = opyard_registry_kernels(registry, name, test_status));
  assert_string_equal(opyard_kernel_def_constraint(kernels[0], 0), "T");
  assert_string_equal(opyard_kernel_def_host_memory(kernels[0], 0), "x");
  assert_string_equal(opyard_kernel_def_label(kernels[0]), "slow");
  assert_string_equal(opyard_kernel_def_name(kernels[0]), "Own");
  assert_null(kernels[1]);
  opyard_free(kernels);
}

static void use_a_private_registry(void) {
  opyard_registry *own;
  uint64_t id;
  RETRY(own = opyard_registry_new(test_status));
  RETRY(add_op(own, "Private"));
  RETRY(add_kernel_with_data(own, "Private", &id));
  check_registered_once(own, "Private");
  assert_int_equal(held_data, 1);
  RETRY(opyard_registry_remove_kernel(own, id, test_status));
  assert_int_equal(held_data, 0);
  RETRY(add_kernel_with_data(own, "Private", NULL));
  opyard_registry_release(own);
  assert_int_equal(held_data, 0);
}

static opyard_registry *new_target(void) {
  opyard_registry *target;
  RETRY(target =
            opyard_registry_from_target(target_bytes->data, target_bytes->length, test_status));
  return target;
}

static void copy_a_target(void) {
  opyard_registry *target = new_target();
  TF_Buffer *copy;
  RETRY(copy = opyard_registry_to_target(target, test_status));
  assert_int_equal(copy->length, target_bytes->length);
  assert_memory_equal(copy->data, target_bytes->data, copy->length);
  TF_DeleteBuffer(copy);
  opyard_registry_release(target);
}

static void declare_plugins_in_a_target(void) {
  opyard_registry *target = new_target();
  RETRY(opyard_registry_add_plugins(target, test_status));
  check_registered_once(target, "Plugged");
  opyard_registry_release(target);
}

#define assert_first_name(call, expected)    \
  do {                                       \
    const char **names;                      \
    RETRY(names = (call));                   \
    assert_string_equal(names[0], expected); \
    opyard_free(names);                      \
  } while (0)

static void query_a_target(void) {
  opyard_registry *target = new_target();
  const opyard_op_def **ops;
  const opyard_kernel_def **kernels;
  char *spec;
  TF_DataType *dtypes;
  RETRY(ops = opyard_registry_ops(target, test_status));
  RETRY(kernels = opyard_registry_kernels(target, NULL, test_status));
  assert_first_name(opyard_op_def_allowed(ops[0], "T", test_status), "half");
  assert_first_name(opyard_op_def_default(ops[0], "T", test_status), "half");
  assert_first_name(opyard_kernel_def_allowed(kernels[1], "T", test_status), "half");
  assert_first_name(opyard_registry_device_types(target, NULL, test_status), "GPU");
  RETRY(spec = opyard_op_def_part_spec(ops[0], OPYARD_PART_ATTR, 0, test_status));
  assert_string_equal(spec, "T: {half} = half");
  RETRY(dtypes = opyard_registry_dtypes(target, "A", "GPU", "T", test_status));
  assert_int_equal(dtypes[0], TF_HALF);
  opyard_free(dtypes);
  opyard_free(spec);
  opyard_free(kernels);
  opyard_free(ops);
  opyard_registry_release(target);
}

static void note_flaw(void *flaws, opyard_flaw flaw, const opyard_kernel_def *kernel UNUSED,
                      const char *message) {
  assert_true(strlen(message) > 10);
  *(unsigned *)flaws |= 1U << flaw;
}

static void audit_a_target(void) {
  opyard_registry *target = new_target();
  unsigned flaws;
  RETRY(flaws = 0, opyard_registry_audit(target, note_flaw, &flaws, test_status));
  assert_int_equal(flaws,
                   1U << OPYARD_FLAW_TIE | 1U << OPYARD_FLAW_NO_OP | 1U << OPYARD_FLAW_HOST_MEMORY);
  opyard_registry_release(target);
}

static void check_listed(TF_Buffer *listing, const char *name) {
  assert_non_null(memmem(listing->data, listing->length, name, strlen(name)));
  TF_DeleteBuffer(listing);
}

static void list_the_default_registry(void) {
  TF_Buffer *listing;
  RETRY(listing = TF_GetAllRegisteredKernels(test_status));
  check_listed(listing, "Plugged");
  RETRY(listing = TF_GetRegisteredKernelsForOp("Plugged", test_status));
  check_listed(listing, "slow");
}

static const test_scenario scenarios[] = {
    {"a private registry", use_a_private_registry},
    {"copying a target", copy_a_target},
    {"declaring plug-ins in a target", declare_plugins_in_a_target},
    {"queries", query_a_target},
    {"the audit", audit_a_target},
    {"listings", list_the_default_registry},
};

static opyard_registry *follower;

static void add_to_the_default_registry(void) {
  static int runs;
  char name[32];
  (void)snprintf(name, sizeof name, "Attempt%d", runs++);
  RETRY(add_op(NULL, name));
  RETRY(TF_RegisterKernelBuilder("Own", new_kernel(name), test_status));
  check_registered_once(NULL, name);
  check_registered_once(follower, name);
}

static void the_default_registry_and_its_followers_gain_all_or_nothing(void **state UNUSED) {
  follower = opyard_registry_new(test_status);
  assert_true(test_fail_each_allocation(add_to_the_default_registry, true) > 10);
  opyard_registry_release(follower);
}

static void add_a_serialized_kernel(void) {
  char terminated[64] = "";
  memcpy(terminated, kernel_bytes->data, kernel_bytes->length);
  RETRY(TF_RegisterKernelBuilderWithKernelDef(terminated, "Own", new_kernel("Any"), test_status));
}

static void a_serialized_kernel_is_added_once_for_each_success(void **state UNUSED) {
  long allocations = test_fail_each_allocation(add_a_serialized_kernel, true), count = 0;
  const opyard_kernel_def **kernels = opyard_registry_kernels(NULL, "Serialized", test_status);
  while (kernels[count])
    assert_string_equal(opyard_kernel_def_host_memory(kernels[count++], 0), "x");
  assert_in_range(count, 2 * allocations + 2, 2 * allocations + 3);
  opyard_free(kernels);
}

int main(void) {
  test_heap_install();
  target_bytes = test_message(
      &pb__target__descriptor,
      "format_version: 1 producer: 'p' ops { op { name: 'A' input_arg { name: 'x' type_attr: 'T' }"
      "  attr { name: 'T' type: 'type' default_value { type: DT_HALF }"
      "    allowed_values { list { type: DT_HALF } } } } }"
      "kernels { kernel { op: 'A' device_type: 'GPU' } kernel { op: 'A' device_type: 'GPU'"
      "    constraint { name: 'T' allowed_values { list { type: DT_HALF } } } host_memory_arg: 'y' "
      "}"
      "  kernel { op: 'B' device_type: 'GPU' label: 'l' } }");
  kernel_bytes = test_message(&pb__kernel_def__descriptor,
                              "op: 'Serialized' device_type: 'CPU' host_memory_arg: 'x'");
  add_op(NULL, "Plugged");
  TF_RegisterKernelBuilder("Own", new_kernel("Plugged"), test_status);
  const struct CMUnitTest growing[] = {
      cmocka_unit_test(the_default_registry_and_its_followers_gain_all_or_nothing),
      cmocka_unit_test(a_serialized_kernel_is_added_once_for_each_success),
  };
  int failures = test_run_rows(scenarios, test_scenario_without_memory);
  return failures + cmocka_run_group_tests(growing, NULL, NULL);
}
