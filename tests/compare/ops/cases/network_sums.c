/* Long sums in volumes, gradients and losses, for the sweep of sweeps.h. */
#include <math.h>

#include "../sweeps.h"

/* The terms are small enough for their sum to fit half. */
static long double add_terms(long_call *c, shape size) {
  return add_equal(&c->draft, c->draft.dtype, size, 0.1 / 16);
}

static void add_ones(long_call *c, shape size) { add_equal(&c->draft, c->draft.dtype, size, 1); }

static void set_valid_window(long_call *c, int rank) {
  set_list(&c->draft, "strides", ATTR_INTS, (shape){rank, {1, 1, 1, 1, 1}});
  set_string(&c->draft, "padding", "VALID");
}

/* 7 * 143 is SIDE. */
static void conv_3d(long_call *c, int64_t width) {
  c->start = add_terms(c, SHAPE(1, 7, 143, SIDE, 1)) * TERMS_IN_ALL;
  add_ones(c, SHAPE(7, 143, SIDE, 1, width));
  set_valid_window(c, 5);
}

static void avg_pool_3d(long_call *c, int64_t width) {
  c->start = add_terms(c, SHAPE(1, SIDE, 143, 7, width));
  set_list(&c->draft, "ksize", ATTR_INTS, SHAPE(1, SIDE, 143, 7, 1));
  set_valid_window(c, 5);
}

static void images_gradient(long_call *c, int64_t width) {
  add_vector(&c->draft, TF_INT32, SHAPE(1, 1, 1, width), EXTENT);
  add_ones(c, SHAPE(1, 1, width, TERMS_IN_ALL));
  c->start = add_terms(c, SHAPE(1, 1, 1, TERMS_IN_ALL)) * TERMS_IN_ALL;
  set_valid_window(c, 4);
}

static void filter_gradient(long_call *c, int64_t width) {
  add_ones(c, SHAPE(1, SIDE, SIDE + 1, 1));
  add_vector(&c->draft, TF_INT32, SHAPE(1, 2, 1, width), EXTENT);
  c->start = add_terms(c, SHAPE(1, SIDE, SIDE, width)) * TERMS_IN_ALL;
  set_valid_window(c, 4);
}

static void bias_gradient(long_call *c, int64_t width) {
  c->start = add_terms(c, SHAPE(TERMS_IN_ALL, width)) * TERMS_IN_ALL;
}

static void offset_gradient(long_call *c, int64_t width) {
  c->start = add_terms(c, SHAPE(1, SIDE, SIDE, width)) * TERMS_IN_ALL;
  add_ones(c, SHAPE(1, SIDE, SIDE, width));
  for (int i = 0; i < 4; i++) add_equal(&c->draft, TF_FLOAT, SHAPE(width), 1);
  c->output = 2;
}

static void cross_entropy(long_call *c, int64_t width) {
  add_ones(c, SHAPE(width, TERMS_IN_ALL));
  long double label = add_equal(&c->draft, c->draft.dtype, SHAPE(width, TERMS_IN_ALL), 0.001);
  c->start = label * TERMS_IN_ALL * logl(TERMS_IN_ALL);
}

static const long_sum sums[] = {
    {"Conv3D", conv_3d, PRODUCT_ERROR},
    {"AvgPool3D", avg_pool_3d, SUM_ERROR},
    {"Conv2DBackpropInput", images_gradient, PRODUCT_ERROR},
    {"Conv2DBackpropFilter", filter_gradient, PRODUCT_ERROR},
    {"DepthwiseConv2dNativeBackpropFilter", filter_gradient, PRODUCT_ERROR},
    {"BiasAddGrad", bias_gradient, SUM_ERROR},
    {"FusedBatchNormGradV3", offset_gradient, SUM_ERROR},
    {"SoftmaxCrossEntropyWithLogits", cross_entropy, SUM_ERROR},
};
LONG_SUM_TABLE(sums);
