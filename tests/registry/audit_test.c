/* The audit: each flaw, what only looks like one, and agreement with the matcher. */
#include <stdio.h>
#include <string.h>

#include "core/text.h"
#include "tests/support/messages.h"

#define KERNEL(device, rest) "kernel { op: 'Scale' device_type: '" device "' " rest " } "
#define CPU(rest) KERNEL("CPU", rest)
#define WITH(attr, values) "constraint { name: '" attr "' allowed_values { list { " values " } } } "
#define T(types) WITH("T", "type: [" types "]")

static opyard_registry *target_with(const char *kernels) {
  text source = {0};
  text_format(
      &source,
      "format_version: 1 ops { op { name: 'Scale' input_arg { name: 'value' type_attr: 'T' }"
      "  attr { name: 'T' type: 'type' allowed_values { list { type: [1, 2, 3] } } }"
      "  attr { name: 'Tidx' type: 'type' allowed_values { list { type: [1, 2, 3] } } }"
      "  attr { name: 'mode' type: 'string' default_value { s: 'a' } } } } kernels { %s }",
      kernels);
  TF_Buffer *file = test_message(&pb__target__descriptor, source.data);
  opyard_registry *target = opyard_registry_from_target(file->data, file->length, test_status);
  assert_ok(test_status);
  TF_DeleteBuffer(file);
  text_destroy(&source);
  return target;
}

typedef struct findings {
  int counts[OPYARD_FLAW_REGISTRATION + 1];
  int total;
  char last[512];
} findings;

static void note(void *arg, opyard_flaw flaw, const opyard_kernel_def *kernel,
                 const char *message) {
  findings *found = arg;
  assert_non_null(opyard_kernel_def_op(kernel));
  found->counts[flaw]++;
  found->total++;
  (void)snprintf(found->last, sizeof found->last, "%s", message);
}

static findings audit(opyard_registry *registry) {
  findings found = {0};
  assert_int_equal(opyard_registry_audit(registry, note, &found, test_status), TF_OK);
  return found;
}

static const struct row {
  const char *name, *kernels;
  opyard_flaw flaw;
  const char *phrase; /* NULL if there is no flaw */
} rows[] = {
    {"twins", CPU(T("DT_FLOAT")) CPU(T("DT_FLOAT")), OPYARD_FLAW_TIE, "fail for T=float"},
    {"an overlap", CPU(T("1, 2")) CPU(T("2, 3")), OPYARD_FLAW_TIE, "fail for T=double"},
    {"constraints on different attributes", CPU(T("1")) CPU(WITH("Tidx", "type: 3")),
     OPYARD_FLAW_TIE, "T=float, Tidx=int32"},
    {"being more specific", CPU("") CPU(WITH("mode", "s: 'b'")), OPYARD_FLAW_TIE, "mode='b'"},
    {"DEFAULT ignores priority", KERNEL("DEFAULT", "") KERNEL("DEFAULT", "priority: 1"),
     OPYARD_FLAW_TIE, "ties with"},
    {"no op", "kernel { op: 'Sacle' device_type: 'CPU' }", OPYARD_FLAW_NO_OP, "is 'Scale'"},
    {"a type that the op forbids", CPU(T("DT_STRING")), OPYARD_FLAW_UNREACHABLE, "no such value"},
    {"one constraint per type", CPU(T("1") T("2")), OPYARD_FLAW_UNREACHABLE, "a kernel each"},
    {"hidden by two others", CPU(T("1, 2")) CPU(T("1") "priority: 1") CPU(T("2") "priority: 2"),
     OPYARD_FLAW_UNREACHABLE, "higher priority"},
    {"a misspelt constraint", CPU(WITH("TIdx", "type: 3")), OPYARD_FLAW_CONSTRAINT, "is 'Tidx'"},
    {"a constraint of another type", CPU(WITH("mode", "type: 3")), OPYARD_FLAW_CONSTRAINT,
     "string"},
    {"an empty constraint", CPU(WITH("T", "")), OPYARD_FLAW_CONSTRAINT, "to []"},
    {"misspelt host memory", CPU("host_memory_arg: 'values'"), OPYARD_FLAW_HOST_MEMORY,
     "is 'value'"},
    {.name = "different types", CPU(T("1")) CPU(T("2"))},
    {.name = "different devices and labels", CPU("") CPU("label: 'a'") KERNEL("GPU", "")},
    {.name = "a better kernel for some types", CPU("") CPU(T("1") "priority: 1")},
    {.name = "an overlap that the op forbids", CPU(T("1, 7")) CPU(T("2, 7"))},
    {.name = "an overlap that a better kernel takes",
     CPU(T("1, 2")) CPU(T("2, 3")) CPU(T("2") "priority: 1")},
    {.name = "a private attribute", CPU(WITH("_hint", "b: true"))},
};

static void finds(void **state) {
  const struct row *row = *state;
  opyard_registry *target = target_with(row->kernels);
  findings found = audit(target);
  opyard_registry_release(target);
  if (!strstr(found.last, row->phrase ? row->phrase : "")) fail_msg("it said: %s", found.last);
  assert_int_equal(found.total, row->phrase != NULL);
  assert_int_equal(found.counts[row->flaw], found.total);
}

static void add_random_constraint(text *kernels, const char *attr, uint64_t *seed) {
  static const char *const sets[] = {"1", "2", "3", "1, 2", "2, 3", "1, 7"};
  if (test_random(seed, 4))
    text_format(kernels, WITH("%s", "type: [%s]"), attr, sets[test_random(seed, COUNT_OF(sets))]);
}

static bool some_lookup_ties(opyard_registry *target) {
  bool ties = false;
  for (int point = 0; point < 9; point++) {
    TF_AttrBuilder *builder = opyard_attr_builder_new(target, "Scale");
    TF_AttrBuilderSetType(builder, "T", (TF_DataType)(1 + point % 3));
    TF_AttrBuilderSetType(builder, "Tidx", (TF_DataType)(1 + point / 3));
    TF_AttrBuilderCheckCanRunOnDevice(builder, "CPU", test_status);
    ties |= TF_GetCode(test_status) == TF_INVALID_ARGUMENT;
    TF_DeleteAttrBuilder(builder);
  }
  return ties;
}

static void reports_a_tie_exactly_if_a_lookup_can_meet_one(void **state UNUSED) {
  uint64_t seed = 7;
  int tied = 0;
  for (int round = 0; round < 1000; round++) {
    text kernels = {0};
    for (uint64_t count = 2 + test_random(&seed, 4); count; count--) {
      text_format(&kernels, "kernel { op: 'Scale' device_type: 'CPU' priority: %d ",
                  (int)test_random(&seed, 3));
      add_random_constraint(&kernels, "T", &seed);
      add_random_constraint(&kernels, "Tidx", &seed);
      text_add(&kernels, "}");
    }
    opyard_registry *target = target_with(kernels.data);
    bool ties = some_lookup_ties(target);
    if (ties != (audit(target).counts[OPYARD_FLAW_TIE] > 0)) fail_msg("for %s", kernels.data);
    tied += ties;
    opyard_registry_release(target);
    text_destroy(&kernels);
  }
  assert_in_range(tied, 200, 800);
}

static void opyards_own_kernels_have_no_flaw(void **state UNUSED) {
  assert_string_equal(audit(NULL).last, "");
  assert_int_equal(opyard_registry_audit(NULL, NULL, NULL, NULL), TF_INVALID_ARGUMENT);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(reports_a_tie_exactly_if_a_lookup_can_meet_one),
      cmocka_unit_test(opyards_own_kernels_have_no_flaw),
  };
  int failures = test_run_rows(rows, finds);
  return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
