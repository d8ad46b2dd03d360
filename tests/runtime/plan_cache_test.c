/* When kernel instances are created, kept, replaced and deleted. */
#include <stdio.h>
#include <stdlib.h>

#include "runtime/eager/dispatch.h"
#include "tests/support/testing.h"

static int created, alive;

static void *create_counter(TF_OpKernelConstruction *kernel UNUSED) {
  created++;
  alive++;
  return calloc(1, sizeof(float));
}

static void delete_counter(void *runs) {
  alive--;
  free(runs);
}

static void count_runs(void *runs, TF_OpKernelContext *kernel) {
  test_output_float(kernel, ++*(float *)runs);
}

static void give_minus_one(void *state UNUSED, TF_OpKernelContext *kernel) {
  test_output_float(kernel, -1);
}

static void register_counter(const char *op, bool stateful) {
  test_register_op(op, .outputs = {"runs: float"}, .attrs = {"id: int"}, .stateful = stateful);
  test_register_kernel(op, .create = create_counter, .compute = count_runs,
                       .destroy = delete_counter);
  created = 0;
}

/* How often this instance has run, this time included. */
static int run(TFE_Context *ctx, const char *name, int id) {
  TFE_Op *op = test_op(ctx, name);
  TFE_OpSetAttrInt(op, "id", id);
  return (int)test_take_float(test_run(op));
}

static void the_cache_is_bounded_and_keeps_stateful_kernels(void **state UNUSED) {
  enum { STATEFUL = PLAN_CACHE_LIMIT + 10 };
  register_counter("Stateful", true);
  register_counter("Stateless", false);
  TFE_Context *ctx = test_context(1);
  for (int id = 0; id < STATEFUL; id++) assert_int_equal(run(ctx, "Stateful", id), 1);
  for (int id = 0; id < 4 * PLAN_CACHE_LIMIT; id++) assert_int_equal(run(ctx, "Stateless", id), 1);
  assert_in_range(alive - STATEFUL, 1, PLAN_CACHE_LIMIT + DISPATCH_SETS * DISPATCH_WAYS);
  assert_int_equal(run(ctx, "Stateless", 0), 1);
  for (int id = 0; id < STATEFUL; id++) assert_int_equal(run(ctx, "Stateful", id), 2);
  TFE_DeleteContext(ctx);
  assert_int_equal(alive, 0);
}

/* Runs with one more attribute, which the op lacks. Its name is made up unless one is given. */
static int run_with_extra(TFE_Context *ctx, const char *name, const char *extra, int number) {
  char made_up[32];
  (void)snprintf(made_up, sizeof made_up, "%sextra%d", number % 2 ? "_" : "", number);
  TFE_Op *op = test_op(ctx, name);
  TFE_OpSetAttrInt(op, "id", 0);
  TFE_OpSetAttrInt(op, extra ? extra : made_up, number);
  return (int)test_take_float(test_run(op));
}

static void attributes_that_nothing_reads_make_a_bounded_number_of_instances(void **state UNUSED) {
  register_counter("Deaf", true);
  TFE_Context *ctx = test_context(1);
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < 4 * PLAN_CACHE_LIMIT; i++) run_with_extra(ctx, "Deaf", NULL, i);
    assert_true(alive <= 2 * PLAN_CACHE_LIMIT + DISPATCH_SETS * DISPATCH_WAYS);
    for (int i = 0; i < PLAN_CACHE_LIMIT; i++)
      assert_int_equal(run_with_extra(ctx, "Deaf", NULL, i), 2);
    TFE_ContextClearCaches(ctx);
  }
  TFE_DeleteContext(ctx);
}

static void *create_from_undeclared(TF_OpKernelConstruction *kernel) {
  int64_t value;
  TF_OpKernelConstruction_GetAttrInt64(kernel, "undeclared", &value, test_status);
  assert_ok(test_status);
  return create_counter(kernel);
}

static void a_stateful_kernel_that_reads_an_undeclared_attribute_is_kept(void **state UNUSED) {
  test_register_op("Reader", .outputs = {"runs: float"}, .attrs = {"id: int"}, .stateful = true);
  test_register_kernel("Reader", .create = create_from_undeclared, .compute = count_runs,
                       .destroy = delete_counter);
  TFE_Context *ctx = test_context(1);
  for (int runs = 1; runs <= 2; runs++)
    for (int i = 0; i < 3 * PLAN_CACHE_LIMIT; i++)
      assert_int_equal(run_with_extra(ctx, "Reader", "undeclared", i), runs);
  TFE_DeleteContext(ctx);
}

static void large_attributes_count_toward_the_bound(void **state UNUSED) {
  enum { WEIGHT = 64, FITTING = PLAN_CACHE_LIMIT / WEIGHT, COUNT = 2 * FITTING };
  static char bytes[(WEIGHT - 1) * PLAN_WEIGHT_BYTES];
  register_counter("Heavy", false);
  TFE_Context *ctx = test_context(1);
  for (int i = 0; i <= COUNT; i++) {
    TFE_Op *op = test_op(ctx, "Heavy");
    TFE_OpSetAttrInt(op, "id", i < COUNT ? i : COUNT - 1);
    TFE_OpSetAttrStringList(op, "load", (const void *[]){bytes}, (size_t[]){sizeof bytes}, 1);
    assert_int_equal(test_take_float(test_run(op)), i < COUNT ? 1 : 2);
  }
  assert_int_equal(alive, FITTING);
  TFE_DeleteContext(ctx);
}

static void a_kernel_in_regular_use_is_not_evicted(void **state UNUSED) {
  register_counter("Popular", false);
  TFE_Context *ctx = test_context(1);
  for (int id = 1, runs = 0; id < 3 * PLAN_CACHE_LIMIT; id++) {
    run(ctx, "Popular", id);
    if (id % 100 == 0) assert_int_equal(run(ctx, "Popular", 0), ++runs);
  }
  TFE_DeleteContext(ctx);
}

static void each_context_and_device_has_its_own_instance(void **state UNUSED) {
  register_counter("Separate", true);
  TFE_Context *first = test_context(2), *second = test_context(1);
  assert_int_equal(run(first, "Separate", 0), 1);
  assert_int_equal(run(second, "Separate", 0), 1);
  const char *const devices[] = {"/cpu:1", "/cpu:0"};
  for (int i = 0; i < 2; i++) {
    TFE_Op *op = test_op(first, "Separate");
    TFE_OpSetAttrInt(op, "id", 0);
    TFE_OpSetDevice(op, devices[i], test_status);
    assert_int_equal(test_take_float(test_run(op)), 1 + i);
  }
  TFE_ContextClearCaches(first);
  assert_int_equal(alive, 1);
  assert_int_equal(run(first, "Separate", 0), 1);
  assert_int_equal(run(second, "Separate", 0), 2);
  TFE_DeleteContext(first);
  TFE_DeleteContext(second);
}

static void the_order_of_attributes_does_not_matter_and_their_kinds_do(void **state UNUSED) {
  register_counter("Keyed", false);
  TFE_Context *ctx = test_context(1);
  TFE_Op *ops[3];
  for (size_t i = 0; i < COUNT_OF(ops); i++) ops[i] = test_op(ctx, "Keyed");
  TFE_OpSetAttrInt(ops[0], "extra", 1);
  for (size_t i = 0; i < COUNT_OF(ops); i++) TFE_OpSetAttrInt(ops[i], "id", 0);
  TFE_OpSetAttrInt(ops[1], "extra", 1);
  TFE_OpSetAttrBool(ops[2], "extra", 1); /* which has the int's hash */
  for (size_t i = 0; i < COUNT_OF(ops); i++)
    assert_int_equal(test_take_float(test_run(ops[i])), i == 1 ? 2 : 1);
  TFE_DeleteContext(ctx);
}

static void a_better_kernel_is_used_from_the_next_op_on(void **state UNUSED) {
  register_counter("Outranked", true);
  TFE_Context *ctx = test_context(1);
  TFE_Op *made_earlier = test_op(ctx, "Outranked");
  TFE_OpSetAttrInt(made_earlier, "id", 0);
  assert_int_equal(run(ctx, "Outranked", 0), 1);
  assert_int_equal(run(ctx, "Outranked", 0), 2);
  test_register_kernel("Outranked", .compute = give_minus_one, .priority = 1);
  assert_true(test_take_float(test_run(made_earlier)) == -1);
  assert_int_equal(run(ctx, "Outranked", 0), -1);
  TFE_DeleteContext(ctx);
  assert_int_equal(alive, 0);
}

static void a_later_kernel_replaces_a_default_one_or_a_refusal(void **state UNUSED) {
  test_register_op("Awaited", .outputs = {"runs: float"});
  TFE_Context *ctx = test_context(1);
  assert_null(test_try(test_op(ctx, "Awaited")));
  assert_status(test_status, TF_NOT_FOUND, "Awaited");
  test_register_kernel("Awaited", .device = "DEFAULT", .compute = give_minus_one);
  assert_int_equal(run(ctx, "Awaited", 0), -1);
  test_register_kernel("Awaited", .create = create_counter, .compute = count_runs,
                       .destroy = delete_counter, .priority = -1);
  assert_int_equal(run(ctx, "Awaited", 0), 1);
  TFE_DeleteContext(ctx);
}

/* A thread can place an op just before a registration, and reach the cache well after it. */
static void a_late_placement_does_not_displace_a_better_kernel(void **state UNUSED) {
  test_register_op("Raced", .outputs = {"runs: float"}, .stateful = true);
  const op_entry *entry = registry_find(registry_or_default(NULL, NULL), "Raced");
  TFE_Context *ctx = test_context(1);
  attr_set none;
  attr_set_init(&none);
  const char *const devices[] = {"DEFAULT", "CPU", "CPU"};
  const int priorities[] = {5, 0, 1};
  for (size_t best = 0; best < COUNT_OF(devices); best++) {
    test_register_kernel("Raced", .device = devices[best], .priority = priorities[best],
                         .create = create_counter, .compute = count_runs,
                         .destroy = delete_counter);
    assert_true(test_take_float(test_run(test_op(ctx, "Raced"))) == 1);
    for (size_t stale = 0; stale < best; stale++) {
      cached_plan *cached;
      placement where = {device_cpu(0, NULL), entry->kernels[stale]};
      assert_int_equal(
          plan_cache_get(&ctx->plans, entry, &none, where, &ctx->settings, &cached, NULL), TF_OK);
      cached_plan_release(cached);
    }
    assert_true(test_take_float(test_run(test_op(ctx, "Raced"))) == 2);
  }
  TFE_DeleteContext(ctx);
}

static void state_survives_a_worse_kernel_and_a_change_of_placement(void **state UNUSED) {
  register_counter("Undisturbed", true);
  TFE_Context *ctx = test_context(1);
  assert_int_equal(run(ctx, "Undisturbed", 0), 1);
  test_register_kernel("Undisturbed", .compute = give_minus_one, .priority = -1);
  assert_int_equal(run(ctx, "Undisturbed", 0), 2);
  TFE_ContextSetSoftDevicePlacement(ctx, 1, test_status);
  assert_int_equal(run(ctx, "Undisturbed", 0), 3);
  TFE_DeleteContext(ctx);
}

static void *fail_the_first_time(TF_OpKernelConstruction *kernel) {
  TF_SetStatus(test_status, created ? TF_OK : TF_ABORTED, "not yet");
  TF_OpKernelConstruction_Failure(kernel, test_status);
  return create_counter(kernel);
}

static void a_failed_create_is_deleted_and_tried_again(void **state UNUSED) {
  test_register_op("Shy", .outputs = {"runs: float"});
  test_register_kernel("Shy", .create = fail_the_first_time, .compute = count_runs,
                       .destroy = delete_counter);
  created = 0;
  TFE_Context *ctx = test_context(1);
  assert_null(test_try(test_op(ctx, "Shy")));
  assert_status(test_status, TF_ABORTED, "Shy", "not yet");
  assert_int_equal(alive, 0);
  assert_true(test_take_float(test_run(test_op(ctx, "Shy"))) == 1);
  TFE_DeleteContext(ctx);
}

static TFE_Context *to_clear;

static void clear_then_count(void *runs, TF_OpKernelContext *kernel) {
  TFE_ContextClearCaches(to_clear);
  count_runs(runs, kernel);
}

static void a_running_kernel_outlasts_the_clearing_of_the_cache(void **state UNUSED) {
  test_register_op("Clearing", .outputs = {"runs: float"});
  test_register_kernel("Clearing", .create = create_counter, .compute = clear_then_count,
                       .destroy = delete_counter);
  to_clear = test_context(1);
  for (int round = 0; round < 2; round++) {
    assert_int_equal(run(to_clear, "Clearing", 0), 1);
    assert_int_equal(alive, 0);
  }
  TFE_DeleteContext(to_clear);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_cache_is_bounded_and_keeps_stateful_kernels),
      cmocka_unit_test(attributes_that_nothing_reads_make_a_bounded_number_of_instances),
      cmocka_unit_test(a_stateful_kernel_that_reads_an_undeclared_attribute_is_kept),
      cmocka_unit_test(large_attributes_count_toward_the_bound),
      cmocka_unit_test(a_kernel_in_regular_use_is_not_evicted),
      cmocka_unit_test(each_context_and_device_has_its_own_instance),
      cmocka_unit_test(the_order_of_attributes_does_not_matter_and_their_kinds_do),
      cmocka_unit_test(a_better_kernel_is_used_from_the_next_op_on),
      cmocka_unit_test(a_later_kernel_replaces_a_default_one_or_a_refusal),
      cmocka_unit_test(a_late_placement_does_not_displace_a_better_kernel),
      cmocka_unit_test(state_survives_a_worse_kernel_and_a_change_of_placement),
      cmocka_unit_test(a_failed_create_is_deleted_and_tried_again),
      cmocka_unit_test(a_running_kernel_outlasts_the_clearing_of_the_cache),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
