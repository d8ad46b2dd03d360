/* opyard's own functions of floats, at each width of vector, beside libm's functions of doubles. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "devices/cpu/map/vector_math.h"
#include "devices/cpu/simd.h"
#include "tests/support/testing.h"

/* The first are special, and the others are spread evenly over all patterns of bits. */
enum { COUNT = TEST_BUILD_IS_SLOW ? 40009 : 400009 };
static float xs[COUNT], ys[COUNT];

static void choose_arguments(void) {
  static const float special[] = {0,   INFINITY,    NAN,     FLT_MAX,       FLT_MIN,
                                  1,   (float)M_PI, 88.72F,  88.73F,        87.33F,
                                  500, 1e5F,        0x1p27F, 0x1.fffffep26F};
  for (uint32_t i = 0; i < COUNT; i++) {
    uint32_t bits = i * (UINT32_MAX / COUNT);
    memcpy(&xs[i], &bits, sizeof bits);
    if (i < 2 * COUNT_OF(special)) xs[i] = i % 2 ? -special[i / 2] : special[i / 2];
    if (fpclassify(xs[i]) == FP_SUBNORMAL) xs[i] = (float)i / 64 - 12; /* kernels read them as 0 */
  }
}

static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static const struct function_row {
  const char *name;
  void (*loop)(loop_run *run);
  double (*exact)(double);
  bool is_within_one;
} functions[] = {
    {"exp", vector_exp_float, exp, false},       {"sigmoid", vector_sigmoid_float, sigmoid, true},
    {"tanh", vector_tanh_float, tanh, true},     {"erf", vector_erf_float, erf, true},
    {"erfc", vector_erfc_float, erfc, false},    {"sin", vector_sin_float, sin, true},
    {"cos", vector_cos_float, cos, true},        {"tan", vector_tan_float, tan, false},
    {"log", vector_log_float, log, false},       {"log1p", vector_log1p_float, log1p, false},
    {"expm1", vector_expm1_float, expm1, false}, {"sinh", vector_sinh_float, sinh, false},
    {"cosh", vector_cosh_float, cosh, false},    {"asin", vector_asin_float, asin, false},
    {"acos", vector_acos_float, acos, false},    {"acosh", vector_acosh_float, acosh, false},
    {"asinh", vector_asinh_float, asinh, false}, {"atanh", vector_atanh_float, atanh, false},
};

static void assert_within(int i, double exact, double error) {
  float rounded = (float)exact;
  if (isnan(exact) ? isnan(ys[i]) : ys[i] == rounded || fabs(ys[i] - exact) <= error) return;
  fail_msg("%.9g gives %.9g, not %.9g, at level %d", xs[i], ys[i], exact, simd_in_use);
}

static void a_function_is_accurate(void **state) {
  const struct function_row *row = *state;
  const simd_level best = simd_in_use;
  for (int level = 0; level <= (int)best; level++) {
    simd_in_use = (simd_level)level;
    row->loop(&(loop_run){.inputs = {xs}, .output = ys, .count = COUNT});
    for (int i = 0; i < COUNT; i++) {
      double exact = row->exact(xs[i]);
      assert_within(i, exact, 4 * FLT_EPSILON * fabs(exact) + 2 * FLT_MIN);
      /* What has reached its limit is just that, and a zero keeps its sign. */
      if (fabsf(xs[i]) >= 20 && fabs(exact) == 1 && row->exact(2 * xs[i]) == exact)
        assert_within(i, exact, 0);
      if (xs[i] == 0) assert_within(i, exact, 0);
      if (xs[i] == 0 && exact == 0) assert_int_equal(!signbit(ys[i]), !signbit(exact));
      if (row->is_within_one) assert_false(fabsf(ys[i]) > 1);
    }
  }
}

static double swish(double x) { return x * sigmoid(1.702 * x); }
static double cubic_swish(double x) { return x * sigmoid(1.5 * x + 0.0625 * x * x * x); }
static double gelu(double x) { return x * erfc(-x * M_SQRT1_2) / 2; }
static double hard_swish(double x) { return x * fmin(fmax(x / 4 + 0.5, 0), 1); }

static const struct gate_row {
  const char *name;
  gate gate;
  double (*exact)(double);
} gates[] = {
    {"swish", {GATE_SWISH, {1.702F}}, swish},
    {"cubic swish", {GATE_CUBIC_SWISH, {1.5F, 0.0625F}}, cubic_swish},
    {"GELU", {.kind = GATE_GELU}, gelu},
    {"hard swish", {GATE_HARD_SWISH, {0.25F, 0.5F, 1}}, hard_swish},
};

static void a_gate_is_accurate(void **state) {
  const struct gate_row *row = *state;
  const simd_level best = simd_in_use;
  for (int level = 0; level <= (int)best; level++) {
    simd_in_use = (simd_level)level;
    gate_apply(&row->gate, &(loop_run){.inputs = {xs}, .output = ys, .count = COUNT});
    for (int i = 0; i < COUNT; i++) {
      double x = xs[i], size = x > 0 ? x : fmin(-x, 20);
      assert_within(i, row->exact(x), 4 * FLT_EPSILON * size + FLT_MIN);
    }
  }
}

int main(void) {
  choose_arguments();
  int failures = test_run_rows(functions, a_function_is_accurate);
  return failures + test_run_rows(gates, a_gate_is_accurate);
}
