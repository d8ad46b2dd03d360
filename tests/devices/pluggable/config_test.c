/* What a ConfigProto does to a context's devices. The first context that takes a device numbers it
 * for the process, so the tests depend on their order. */
#include "devices/heap.h"
#include "registry/library.h"
#include "runtime/device/family.h"
#include "runtime/eager/context.h"
#include "tests/devices/pluggable/example.h"
#include "tests/support/gpu.h"
#include "tests/support/messages.h"
#include "tests/support/running.h"

#define NO_XPU "device_count { key: 'XPU' value: 0 } "
#define NO_GPU "device_count { key: 'GPU' value: 0 } "
#define CPUS(count) "device_count { key: 'CPU' value: " #count " } "
#define XPU(options) NO_GPU "pluggable_device_options { " options " } "

/* A failure is left in test_status, and gives NULL. Deletes the config. */
static TFE_Context *open_with(TF_Buffer *config) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_ContextOptionsSetConfig(options, config->data, config->length, test_status);
  assert_ok(test_status);
  TFE_Context *ctx = TFE_NewContext(options, test_status);
  TFE_DeleteContextOptions(options);
  TF_DeleteBuffer(config);
  return ctx;
}

static TFE_Context *open_context(const char *config) {
  return open_with(test_message(&pb__config__descriptor, config));
}

static void assert_devices(const TFE_Context *ctx, const char *expected) {
  assert_ok(test_status);
  const device_set *set = ctx->devices;
  text names = {0};
  for (int i = 0; i < set->count; i++)
    text_format(&names, "%s%s:%d", i ? " " : "", set->items[i]->name.type, set->items[i]->name.id);
  assert_string_equal(text_string(&names), expected);
  text_destroy(&names);
}

static void a_graph_numbers_no_device(void **state UNUSED) {
  TF_Graph *graph = test_import(ONES("a", "") NODE("b", "Neg", IN("a") FLOATS));
  TF_Tensor *value;
  assert_true(TF_TryEvaluateConstant(graph, (TF_Output){TF_GraphOperationByName(graph, "b"), 0},
                                     &value, test_status));
  assert_false(device_family_of("XPU")->devices[0]->is_numbered);
  TF_DeleteTensor(value);
  TF_DeleteGraph(graph);
}

static void a_visible_list_renumbers_a_plugins_devices(void **state UNUSED) {
  TFE_Context *ctx = open_context(XPU("visible_device_list: '1'"));
  assert_devices(ctx, "CPU:0 XPU:0");
  assert_ptr_equal(ctx->devices->items[1], device_family_of("XPU")->devices[1]);
  TFE_DeleteContext(ctx);
}

static void a_visible_list_renumbers_gpus(void **state UNUSED) {
  test_enable_gpus();
  device *const *gpus;
  int count;
  device_builtin_gpus(&gpus, &count, test_status);
  TFE_Context *ctx = open_context(NO_XPU "gpu_options { visible_device_list: '1' }");
  assert_devices(ctx, "CPU:0 GPU:0");
  TFE_TensorHandle *moved = test_move(ctx, "GPU:0", test_float(3));
  assert_placed(moved, TEST_GPU, TEST_GPU);
  assert_int_equal(heap_measure(gpus[0]).in_use, 0);
  assert_int_not_equal(heap_measure(gpus[1]).in_use, 0);
  assert_null(TFE_TensorHandleCopyToDevice(moved, ctx, "GPU:1", test_status));

  TFE_Context *all = open_context(NO_XPU);
  assert_ptr_equal(all->devices->items[1], gpus[1]);
  assert_ptr_equal(all->devices->items[2], gpus[0]);
  moved = test_move(all, "GPU:1", moved);
  assert_placed(moved, TEST_OTHER_GPU, TEST_OTHER_GPU);
  assert_true(test_take_float(moved) == 3);
  TFE_DeleteContext(all);
  TFE_DeleteContext(ctx);
}

static bool has_room(TFE_Context *ctx, const char *device, int64_t bytes) {
  TFE_TensorHandle *source = test_handle(TF_UINT8, DIMS(bytes), NULL);
  TFE_TensorHandle *copy = TFE_TensorHandleCopyToDevice(source, ctx, device, test_status);
  if (!copy) assert_status(test_status, TF_RESOURCE_EXHAUSTED, "its limit");
  TFE_DeleteTensorHandle(source);
  TFE_DeleteTensorHandle(copy);
  return copy != NULL;
}

static void a_fraction_limits_a_gpus_memory(void **state UNUSED) {
  test_enable_gpus();
  TFE_Context *ctx = open_context(NO_XPU "gpu_options { per_process_gpu_memory_fraction: 1e-4 }");
  int64_t limit = ctx->devices->items[1]->memory_bytes / 10000;
  assert_true(has_room(ctx, "GPU:0", limit / 2));
  assert_false(has_room(ctx, "GPU:0", limit + 1));
  assert_false(has_room(ctx, "GPU:1", limit + 1));
  TFE_DeleteContext(ctx);
}

/* The example's devices have 512 MB. */
static void each_way_of_limiting_memory_counts(void **state UNUSED) {
  const char *const two_megabytes[] = {
      "per_process_gpu_memory_fraction: 0.00390625",
      "experimental { virtual_devices { memory_limit_mb: 2 } virtual_devices {} }",
      "experimental { gpu_system_memory_size_in_mb: 510 }"};
  for (size_t i = 0; i < COUNT_OF(two_megabytes); i++) {
    TFE_DeleteContext(open_context(XPU("per_process_gpu_memory_fraction: 1")));
    text config = {0};
    text_format(&config, XPU("%s"), two_megabytes[i]);
    TFE_Context *ctx = open_context(config.data);
    assert_true(has_room(ctx, "XPU:0", 2 << 20));
    assert_false(has_room(ctx, "XPU:0", 3 << 20));
    TFE_DeleteContext(ctx);
    text_destroy(&config);
  }
}

/* TensorFlow's bytes for inter-op pools, allow_growth, allocator_type, optimizer and rewrite
 * options, rpc_options, use_tfrt, an empty cluster_def and more of that kind. */
static void tuning_fields_pass(void **state UNUSED) {
  static const char config[] =
      "\x18\x05\x28\x02\x32\x0d\x12\x03\x42\x46\x43\x20\x01\x40\x01\x4a\x02\x58\x01\x48\x01\x52\x16"
      "\x1a\x0d\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x28\x01\x28\x01\x52\x03\x98\x01\x01\x62"
      "\x02\x08\x01\x6a\x02\x18\x01\x72\x00\x78\x01\x82\x01\x08\x60\x01\x90\x01\x01\xba\x01\x00";
  TFE_Context *ctx = open_with(TF_NewBufferFromString(config, sizeof config - 1));
  assert_ok(test_status);
  TFE_DeleteContext(ctx);
}

static const struct config_row {
  const char *name;
  const char *config;
  TF_Code code;
  const char *outcome; /* the devices, or a phrase of the error */
} config_rows[] = {
    {"the same list again", XPU("visible_device_list: '1'"), TF_OK, "CPU:0 XPU:0"},
    {"a longer list", XPU("visible_device_list: '1, 0'"), TF_OK, "CPU:0 XPU:0 XPU:1"},
    {"a list and a count", XPU("visible_device_list: '1,0'") "device_count { key: 'XPU' value: 1 }",
     TF_OK, "CPU:0 XPU:0"},
    {"another numbering", XPU("visible_device_list: '0'"), TF_ALREADY_EXISTS, "device 1 XPU:0"},
    {"an absent device", XPU("visible_device_list: '2'"), TF_INVALID_ARGUMENT, "from 0 to 1"},
    {"a negative number", XPU("visible_device_list: '-1'"), TF_INVALID_ARGUMENT, "list is '-1'"},
    {"a repeated device", XPU("visible_device_list: '1,1'"), TF_INVALID_ARGUMENT, "list is '1,1'"},
    {"no list", XPU("visible_device_list: '1;0'"), TF_INVALID_ARGUMENT, "list is '1;0'"},
    {"a last comma", XPU("visible_device_list: '1,'"), TF_INVALID_ARGUMENT, "list is '1,'"},
    {"options for no device", NO_GPU NO_XPU "gpu_options { visible_device_list: '7' }", TF_OK,
     "CPU:0"},
    {"a negative fraction", XPU("per_process_gpu_memory_fraction: -1"), TF_INVALID_ARGUMENT,
     "per_process_gpu_memory_fraction is -1"},
    {"a fraction above 1", XPU("per_process_gpu_memory_fraction: 2"), TF_UNIMPLEMENTED,
     "per_process_gpu_memory_fraction"},
    {"unified memory", XPU("experimental { use_unified_memory: true }"), TF_UNIMPLEMENTED,
     "use_unified_memory"},
    {"no memory left", XPU("experimental { gpu_system_memory_size_in_mb: 512 }"),
     TF_INVALID_ARGUMENT, "gpu_system_memory_size_in_mb"},
    {"a divided device", XPU("experimental { virtual_devices { memory_limit_mb: [1, 1] } }"),
     TF_UNIMPLEMENTED, "virtual_devices"},
    {"divided devices", XPU("experimental { num_virtual_devices_per_gpu: 2 }"), TF_UNIMPLEMENTED,
     "num_virtual_devices_per_gpu"},
    {"too few limits", XPU("experimental { virtual_devices { memory_limit_mb: 1 } }"),
     TF_INVALID_ARGUMENT, "each of the 2"},
    {"filters for a type", NO_GPU CPUS(2) "device_filters: ['/cpu:1', '/device:XPU:1']", TF_OK,
     "CPU:0 CPU:1 XPU:0 XPU:1"},
    {"a filter for the CPU", "device_filters: '/device:CPU:*'", TF_OK, "CPU:0"},
    {"a short filter", "device_filters: 'XPU:0'", TF_OK, "CPU:0 XPU:0 XPU:1"},
    {"a filter for an absent type", CPUS(2) "device_filters: 'NPU:0'", TF_OK, "CPU:0 CPU:1"},
    {"filters for other tasks", NO_GPU "device_filters: ['/job:ps', '/job:worker/task:0']", TF_OK,
     "CPU:0 XPU:0 XPU:1"},
    {"a count for 'gpu'", "device_count { key: 'gpu' value: 0 }", TF_INVALID_ARGUMENT,
     "key 'gpu', but the type is written 'GPU'"},
    {"a count for 'Cpu'", "device_count { key: 'Cpu' value: 2 }", TF_INVALID_ARGUMENT, "'Cpu'"},
    {"a count for 'xpu'", NO_GPU "device_count { key: 'xpu' }", TF_INVALID_ARGUMENT, "'XPU'"},
    {"a count for an absent type", NO_GPU NO_XPU "device_count { key: 'TPU' }", TF_OK, "CPU:0"},
    {"an unknown executor", "experimental { executor_type: 'NOPE' }", TF_NOT_FOUND,
     "executor_type is 'NOPE'"},
    {"TensorFlow's other executor",
     NO_GPU NO_XPU "experimental { executor_type: 'SINGLE_THREADED_EXECUTOR' }", TF_OK, "CPU:0"},
    {"a filter that is no name", NO_GPU "device_filters: 'CPU'", TF_INVALID_ARGUMENT,
     "device_filters: 'CPU' is not"},
    {"a cluster", "cluster_def { job { name: 'worker' } }", TF_UNIMPLEMENTED, "cluster_def"},
    {"coordination", "experimental { coordination_config { service_type: 'standalone' } }",
     TF_UNIMPLEMENTED, "coordination_config"},
    {"several hosts", "experimental { enable_multi_host: true }", TF_UNIMPLEMENTED,
     "enable_multi_host"},
    {"a TPU", "experimental { target_tpu: true }", TF_UNIMPLEMENTED, "target_tpu"},
};

static void test_config(void **state) {
  const struct config_row *row = *state;
  TFE_Context *ctx = open_context(row->config);
  if (row->code == TF_OK)
    assert_devices(ctx, row->outcome);
  else
    assert_status(test_status, row->code, row->outcome);
  assert_int_equal(ctx != NULL, row->code == TF_OK);
  TFE_DeleteContext(ctx);
}

int main(void) {
  if (library_add_devices(example_init, NULL) != TF_OK) return 1;
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_graph_numbers_no_device),
      cmocka_unit_test(a_visible_list_renumbers_a_plugins_devices),
      cmocka_unit_test(a_visible_list_renumbers_gpus),
      cmocka_unit_test(a_fraction_limits_a_gpus_memory),
      cmocka_unit_test(each_way_of_limiting_memory_counts),
      cmocka_unit_test(tuning_fields_pass),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  return failures + test_run_rows(config_rows, test_config);
}
