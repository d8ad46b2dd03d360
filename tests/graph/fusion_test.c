/* Layers as exporters write them become few kernels, and networks of them give the same results
 * with any of the passes. */
#include <math.h>
#include <stdlib.h>

#include "core/text.h"
#include "devices/cpu/simd.h"
#include "tests/support/heap.h"
#include "tests/support/network.h"

/* Parts. Their arguments are evaluated in the compiler's order, which gives a seed other weights
 * and nothing else. */

#define UNIT_STRIDES "strides list { i: [1, 1, 1, 1] }; "
#define SAME UNIT_STRIDES "padding s: 'SAME'"
#define VALID UNIT_STRIDES "padding s: 'VALID'"
#define HALVING "strides list { i: [1, 2, 2, 1] }; padding s: 'VALID'"

static TF_Output convolve(network *net, TF_Output x, int64_t taps, int64_t in, int64_t out) {
  return APPLY_WITH("Conv2D", SAME, x, WEIGHTS(taps, taps, in, out));
}

static TF_Output depthwise(network *net, TF_Output x, int64_t taps, int64_t c, const char *attrs) {
  return APPLY_WITH("DepthwiseConv2dNative", attrs, x, WEIGHTS(taps, taps, c, 1));
}

static TF_Output pad(network *net, TF_Output x, int32_t before, int32_t after) {
  const int32_t amounts[] = {0, 0, before, after, before, after, 0, 0};
  return APPLY("Pad", x, network_constant(net, test_tensor(TF_INT32, DIMS(4, 2), amounts)));
}

static TF_Output scale(network *net, TF_Output x, int64_t c) {
  return APPLY("AddV2", APPLY("Mul", APPLY("Sub", x, WEIGHTS(c)), WEIGHTS(c)), WEIGHTS(1, 1, c));
}

static TF_Output row_mean(network *net, TF_Output x) {
  return APPLY_WITH("Mean", "keep_dims b: true", x, WHOLES(-1));
}

/* Layers, each of which keeps the number `c` of channels. */

#define LAYER(name) static TF_Output name(network *net, TF_Output x, int64_t c UNUSED)

LAYER(swish) { return APPLY("Mul", x, APPLY("Sigmoid", x)); }

LAYER(hard_swish) {
  return APPLY("Mul", APPLY("RealDiv", APPLY("Relu6", APPLY("AddV2", x, REAL(3))), REAL(6)), x);
}

LAYER(gelu_by_erf) {
  TF_Output erf = APPLY("Erf", APPLY("RealDiv", x, REAL(M_SQRT2)));
  return APPLY("Mul", APPLY("Mul", REAL(0.5), x), APPLY("AddV2", REAL(1), erf));
}

LAYER(gelu_by_erfc) {
  return APPLY("Mul", APPLY("Mul", REAL(0.5), x),
               APPLY("Erfc", APPLY("Mul", APPLY("Neg", x), REAL(M_SQRT1_2))));
}

LAYER(gelu_by_tanh) {
  TF_Output cubic = APPLY("AddV2", x, APPLY("Mul", REAL(0.044715), APPLY("Pow", x, REAL(3))));
  TF_Output tanh = APPLY("Tanh", APPLY("Mul", REAL(0.7978845608), cubic));
  return APPLY("Mul", x, APPLY("Mul", REAL(0.5), APPLY("AddV2", REAL(1), tanh)));
}

LAYER(nearly_a_gelu) {
  TF_Output erf = APPLY("Erf", APPLY("Mul", x, REAL(0.7)));
  return APPLY("Mul", APPLY("Mul", REAL(0.5), x), APPLY("AddV2", REAL(1), erf));
}

LAYER(residual) {
  TF_Output branch = scale(net, APPLY("BiasAdd", convolve(net, x, 3, c, c), WEIGHTS(c)), c);
  return APPLY("Relu", APPLY("AddV2", x, branch));
}

LAYER(batch_norm) {
  return APPLY("Relu6",
               APPLY_WITH("FusedBatchNormV3", "is_training b: false", convolve(net, x, 1, c, c),
                          WEIGHTS(c), WEIGHTS(c), WEIGHTS(c), APPLY("Exp", WEIGHTS(c))));
}

LAYER(padded) { return APPLY_WITH("Conv2D", HALVING, pad(net, x, 1, 2), WEIGHTS(3, 3, c, c)); }

LAYER(inverted_residual) {
  TF_Output wide = APPLY("Relu6", scale(net, convolve(net, x, 1, c, 4 * c), 4 * c));
  wide = APPLY("Relu6", scale(net, depthwise(net, wide, 3, 4 * c, SAME), 4 * c));
  return APPLY("AddV2", x, scale(net, convolve(net, wide, 1, 4 * c, c), c));
}

LAYER(halving_bottleneck) {
  TF_Output wide = swish(net, convolve(net, x, 1, c, 6 * c), 0);
  wide = swish(net, depthwise(net, pad(net, wide, 2, 3), 5, 6 * c, HALVING), 0);
  return APPLY("BiasAdd", convolve(net, wide, 1, 6 * c, c), WEIGHTS(c));
}

LAYER(excitation) {
  TF_Output means = APPLY_WITH("Mean", "keep_dims b: true", x, WHOLES(1, 2));
  TF_Output factors = APPLY("Sigmoid", convolve(net, means, 1, c, c));
  return convolve(net, APPLY("Mul", x, factors), 1, c, c);
}

LAYER(dense_block) {
  TF_Output joined = APPLY("ConcatV2", x, convolve(net, x, 3, c, 5), WHOLE(3));
  joined = APPLY("ConcatV2", joined, APPLY("Tanh", x), WHOLE(-1));
  return convolve(net, APPLY("Relu", scale(net, joined, 2 * c + 5)), 1, 2 * c + 5, c);
}

LAYER(tensordot) {
  TF_Output rows = APPLY("Reshape", x, WHOLES(-1, (int32_t)c));
  TF_Output back = APPLY("Reshape", APPLY("MatMul", rows, WEIGHTS(c, c)), APPLY("Shape", x));
  return gelu_by_erf(net, APPLY("BiasAdd", back, WEIGHTS(c)), c);
}

LAYER(norm_by_moments) {
  TF_Output mean = row_mean(net, x);
  TF_Output variance = row_mean(net, APPLY("SquaredDifference", x, APPLY("StopGradient", mean)));
  TF_Output factor = APPLY("Mul", APPLY("Rsqrt", APPLY("AddV2", variance, REAL(1e-2))), WEIGHTS(c));
  return APPLY("AddV2", APPLY("Mul", x, factor),
               APPLY("Sub", WEIGHTS(c), APPLY("Mul", mean, factor)));
}

LAYER(norm_by_division) {
  TF_Output centered = APPLY("Sub", x, row_mean(net, x));
  TF_Output variance = row_mean(net, APPLY("Square", centered));
  return APPLY("RealDiv", centered, APPLY("Sqrt", APPLY("AddV2", variance, REAL(1e-2))));
}

LAYER(rms_norm) {
  TF_Output root = APPLY("Rsqrt", APPLY("AddV2", row_mean(net, APPLY("Square", x)), REAL(1e-2)));
  return APPLY("Mul", WEIGHTS(c), APPLY("Mul", x, root));
}

LAYER(norm_without_centering) {
  TF_Output variance = row_mean(net, APPLY("SquaredDifference", x, row_mean(net, x)));
  return APPLY("Mul", x, APPLY("Rsqrt", APPLY("AddV2", variance, REAL(1e-2))));
}

LAYER(attention_by_products) {
  TF_Output queries = APPLY("Transpose", x, WHOLES(0, 2, 1, 3));
  TF_Output keys = APPLY("Transpose", APPLY("Sin", x), WHOLES(0, 2, 1, 3));
  TF_Output values = APPLY("Transpose", APPLY("Tanh", x), WHOLES(0, 2, 1, 3));
  TF_Output mask = APPLY("Transpose", row_mean(net, x), WHOLES(0, 2, 3, 1));
  TF_Output scores =
      APPLY_WITH("BatchMatMulV2", "adj_y b: true", APPLY("Mul", queries, REAL(0.25)), keys);
  TF_Output shares = APPLY("Softmax", APPLY("Sub", scores, mask));
  return APPLY("Transpose", APPLY("BatchMatMulV2", shares, values), WHOLES(0, 2, 1, 3));
}

LAYER(attention_by_einsum) {
  TF_Output scores = APPLY_WITH("Einsum", "equation s: 'aecd,abcd->acbe'", APPLY("Sin", x), x);
  TF_Output sizes = APPLY("Transpose", APPLY("OnesLike", row_mean(net, x)), WHOLES(0, 2, 3, 1));
  TF_Output positions = APPLY("Cumsum", sizes, WHOLE(3));
  TF_Output mask = APPLY("Less", positions, REAL(4.5));
  TF_Output masked = APPLY("SelectV2", mask, APPLY("Mul", scores, REAL(0.125)), REAL(-1e9));
  return APPLY_WITH("Einsum", "equation s: 'acbe,aecd->abcd'", APPLY("Softmax", masked), x);
}

LAYER(attention_that_shows_its_scores) {
  TF_Output shares = APPLY(
      "Softmax", APPLY_WITH("BatchMatMulV2", "adj_y b: true", APPLY("Tanh", x), APPLY("Sin", x)));
  return APPLY("AddV2", APPLY("BatchMatMulV2", shares, x), row_mean(net, shares));
}

LAYER(any_product) {
  int64_t kind = network_pick(net, 3), taps = 1 + 2 * network_pick(net, 3);
  return kind == 0   ? APPLY("BatchMatMulV2", x, WEIGHTS(c, c))
         : kind == 1 ? depthwise(net, x, taps, c, SAME)
                     : convolve(net, x, taps, c, c);
}

LAYER(any_elementwise) {
  static const char *const unary[] = {"Relu", "Relu6", "Sigmoid", "LeakyRelu", "Identity", "Tanh"};
  static const char *const binary[] = {"Mul", "AddV2", "Sub", "Maximum", "Minimum"};
  TF_Output earlier = x;
  for (int64_t count = network_pick(net, network_pick(net, 4) ? 6 : 24); count--;) {
    const char *op = binary[network_pick(net, COUNT_OF(binary))];
    switch (network_pick(net, 8)) {
      case 0: x = APPLY("BiasAdd", x, WEIGHTS(c)); break;
      case 1: x = APPLY(op, x, WEIGHTS(1, 1, c)); break;
      case 2: x = APPLY(op, network_weights(net, SCALAR), x); break;
      case 3: x = APPLY(op, earlier, x); break;
      case 4: x = APPLY(op, x, WEIGHTS(2, 1, 1, 1)); break;
      default: x = APPLY(unary[network_pick(net, COUNT_OF(unary))], x);
    }
    if (network_pick(net, 3) == 0) earlier = x;
  }
  return x;
}

#define ROW(name, kernels) \
  { #name, name, kernels }

static const struct layer_row {
  const char *name;
  TF_Output (*add)(network *net, TF_Output x, int64_t c);
  int kernels;
} layers[] = {
    ROW(swish, 1),
    ROW(hard_swish, 1),
    ROW(gelu_by_erf, 1),
    ROW(gelu_by_erfc, 1),
    ROW(gelu_by_tanh, 1),
    ROW(nearly_a_gelu, 1),
    ROW(residual, 1),
    ROW(batch_norm, 1),
    ROW(padded, 1),
    ROW(inverted_residual, 1),
    ROW(halving_bottleneck, 1),
    ROW(excitation, 3),
    ROW(dense_block, 3),
    ROW(tensordot, 3),
    ROW(norm_by_moments, 1),
    ROW(norm_by_division, 1),
    ROW(rms_norm, 1),
    ROW(norm_without_centering, 5),
    ROW(attention_by_products, 5),
    ROW(attention_by_einsum, 7),
    ROW(attention_that_shows_its_scores, 7),
};

static void skip_passes(const char *names) { setenv("OPYARD_SKIP_PASSES", names, 1); }

static simd_level best_level;

/* Each layer alone */

static TF_Graph *one_layer(const struct layer_row *row, int64_t channels) {
  network net = network_new(1, channels);
  net.last = row->add(&net, net.last, channels);
  return network_end(&net);
}

static void a_layer_is_few_kernels(void **state) {
  const struct layer_row *row = *state;
  skip_passes("");
  TF_Graph *graph = one_layer(row, 32);
  TF_Session *session = test_session(graph);
  const char *kernels = test_watch_kernels(session);
  TF_Tensor *x = network_input(1, DIMS(2, 6, 5, 32));
  TF_DeleteTensor(test_fetch(session, graph, x, "y"));
  assert_ok(test_status);
  int count = 0;
  for (const char *at = kernels; *at; at++) count += *at == ' ';
  if (count != row->kernels) fail_msg("%d kernels ran: %s", count, kernels);
  TF_DeleteTensor(x);
  TF_DeleteSession(session, test_status);
}

/* The large images are done in bands and by Winograd's method, unless they have an infinity. */
static void a_layer_keeps_its_result(void **state) {
  static const struct {
    int64_t dims[4];
    float odd_one;
  } inputs[] = {{{1, 1, 1, 32}, 300},        {{3, 5, 7, 19}, NAN},      {{2, 7, 3, 1}, -90},
                {{0, 4, 4, 32}, 0},          {{1, 45, 39, 40}, 0},      {{2, 34, 33, 32}, NAN},
                {{1, 20, 23, 32}, INFINITY}, {{2, 4, 4, 35}, -INFINITY}};
  for (size_t i = 0; i < COUNT_OF(inputs); i++) {
    int64_t channels = inputs[i].dims[3];
    TF_Tensor *x = network_input(i, inputs[i].dims, 4);
    if (inputs[i].dims[0]) ((float *)TF_TensorData(x))[11] = inputs[i].odd_one;
    skip_passes("all");
    TF_Tensor *wanted = network_evaluate(one_layer(*state, channels), 1, NULL, x);
    skip_passes("");
    for (int level = TEST_BUILD_IS_SLOW ? (int)best_level : 0; level <= (int)best_level; level++) {
      simd_in_use = (simd_level)level;
      TF_Tensor *alone = network_evaluate(one_layer(*state, channels), 1, NULL, x);
      assert_near(network_evaluate(one_layer(*state, channels), 3, NULL, x), alone, 0);
      assert_near(alone, wanted, 1e-5F);
    }
    TF_DeleteTensor(wanted);
    TF_DeleteTensor(x);
  }
}

/* Random networks */

static const char *const passes[] = {
    "freeze",     "shapes",     "decompose", "order",   "forward",
    "fold",       "prune",      "share",     "release", /* those that follow may round otherwise */
    "batch_norm", "layer_norm", "attention", "pack",    "read_ahead",
    "fuse",       "winograd",   "bands",     "chain"};
enum { EXACT_PASSES = 9 };

static void keep_passes(uint64_t mask) {
  text others = {0};
  for (size_t i = 0; i < COUNT_OF(passes); i++)
    if (!(mask >> i & 1)) text_format(&others, "%s,", passes[i]);
  skip_passes(others.data ? others.data : "");
  text_destroy(&others);
}

static TF_Graph *random_network(uint64_t seed, int64_t channels) {
  network net = network_new(seed, channels);
  for (int i = 0; i < 3; i++) {
    net.last = layers[network_pick(&net, COUNT_OF(layers))].add(&net, net.last, channels);
    if (network_pick(&net, 2)) net.last = any_product(&net, net.last, channels);
    net.last = any_elementwise(&net, net.last, channels);
  }
  return network_end(&net);
}

/* With all passes, without each, with each alone, and with random sets of them. */
static void random_networks_keep_their_results(void **state UNUSED) {
  const char *more = getenv("OPYARD_TEST_SEEDS");
  uint64_t count = more ? strtoul(more, NULL, 10) : TEST_BUILD_IS_SLOW ? 5 : 40;
  for (uint64_t seed = 1; seed <= count; seed++) {
    uint64_t choices = seed;
    int64_t channels = (const int64_t[]){3, 8, 20, 32, 33}[seed % 5], side = seed % 3 ? 15 : 3;
    TF_Tensor *first = network_input(seed, DIMS(2, 4, seed % 2 ? 4 : 0, channels));
    TF_Tensor *x = network_input(seed, DIMS(2, side, side + 1, channels));
    if (seed % 2)
      ((float *)TF_TensorData(x))[11] = (float[]){NAN, INFINITY, NAN, -INFINITY}[seed / 2 % 4];
    simd_in_use = seed % 4 ? best_level : (simd_level)(seed / 4 % (best_level + 1));
    skip_passes("all");
    TF_Tensor *wanted = network_evaluate(random_network(seed, channels), 2, first, x);
    for (size_t i = 0; i < 3 * COUNT_OF(passes); i++) {
      uint64_t one = 1U << i / 3;
      uint64_t mask = i % 3 == 0 ? one : i % 3 == 1 ? ~one : test_random(&choices, UINT32_MAX);
      keep_passes(i == 2 ? UINT32_MAX : mask);
      assert_near(network_evaluate(random_network(seed, channels), 2, first, x), wanted,
                  i != 2 && mask >> EXACT_PASSES == 0 ? 0 : 1e-4F);
    }
    TF_DeleteTensor(wanted);
    TF_DeleteTensor(first);
    TF_DeleteTensor(x);
  }
  simd_in_use = best_level;
}

/* Memory */

static TF_Graph *all_layers(int64_t channels) {
  network net = network_new(1, channels);
  for (size_t i = COUNT_OF(layers); i--;) net.last = layers[i].add(&net, net.last, channels);
  return network_end(&net);
}

static void a_new_shape_leaves_nothing_behind(void **state UNUSED) {
  skip_passes("");
  TF_Graph *graph = all_layers(16);
  TF_Session *session = test_session(graph);
  long after_first = 0;
  for (int64_t run = 0; run < 60; run++) {
    TF_Tensor *x = network_input(1, DIMS(1 + run % 4, 1 + run, 1 + run % 3, 16));
    TF_DeleteTensor(test_fetch(session, graph, x, "y"));
    assert_ok(test_status);
    TF_DeleteTensor(x);
    if (run == 0) after_first = test_heap_in_use().bytes;
  }
  /* Each thread keeps some small blocks. */
  assert_in_range(test_heap_in_use().bytes, 0, after_first + 64L * 1024);
  TF_DeleteSession(session, test_status);
}

static TF_Graph *small_graph;
static TF_Tensor *small_input, *small_result;
static TF_SessionOptions *default_options;

static void run_the_small_graph(void) {
  TF_Session *session;
  TF_Tensor *y;
  RETRY(session = TF_NewSession(small_graph, default_options, test_status));
  RETRY(y = test_fetch(session, small_graph, small_input, "y"));
  assert_near(y, small_result, 1e-5F);
  TF_DeleteSession(session, test_status);
}

static void a_layer_survives_a_lack_of_memory(void **state) {
  skip_passes("");
  default_options = TF_NewSessionOptions();
  small_input = network_input(1, DIMS(1, 3, 2, 8));
  small_result = network_evaluate(one_layer(*state, 8), 1, NULL, small_input);
  small_graph = one_layer(*state, 8);
  run_the_small_graph();
  test_fail_each_allocation(run_the_small_graph, false);
  TF_DeleteGraph(small_graph);
  TF_DeleteTensor(small_result);
  TF_DeleteTensor(small_input);
  TF_DeleteSessionOptions(default_options);
}

int main(void) {
  test_heap_install();
  best_level = simd_in_use;
  int failures = test_run_rows(layers, a_layer_keeps_its_result);
#ifdef __SANITIZE_THREAD__ /* the others are slow there, and too small to use threads */
  return failures;
#endif
  const struct CMUnitTest tests[] = {cmocka_unit_test(random_networks_keep_their_results),
                                     cmocka_unit_test(a_new_shape_leaves_nothing_behind)};
  failures += test_run_rows(layers, a_layer_is_few_kernels);
  failures += test_run_rows(layers, a_layer_survives_a_lack_of_memory);
  return failures + cmocka_run_group_tests(tests, NULL, NULL);
}
