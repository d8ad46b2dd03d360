/* Calls that add up about a million terms, for the sweep of sweeps.h. */
#include <math.h>

#include "../sweeps.h"

/* The terms are small enough for their sum to fit half. */
static long double add_terms(long_call *c, shape size) {
  return add_equal(&c->draft, c->draft.dtype, size, 0.1 / 16);
}

static void add_ones(long_call *c, shape size) { add_equal(&c->draft, c->draft.dtype, size, 1); }

static long double add_columns(long_call *c, int64_t width) {
  long double term = add_terms(c, SHAPE(TERMS_IN_ALL, width));
  add_scalar(&c->draft, TF_INT32, 0, INDEX);
  return term;
}

static void sum(long_call *c, int64_t width) { c->start = add_columns(c, width) * TERMS_IN_ALL; }

static void mean(long_call *c, int64_t width) { c->start = add_columns(c, width); }

/* A 16-bit float has no factor so close to 1, and gets fewer of them. */
static void product(long_call *c, int64_t width) {
  bool is_narrow = types[c->draft.dtype].size == 2;
  int64_t count = is_narrow ? SIDE : TERMS_IN_ALL;
  long double factor =
      add_equal(&c->draft, c->draft.dtype, SHAPE(count, width), is_narrow ? 1.008 : 1.00001);
  add_scalar(&c->draft, TF_INT32, 0, INDEX);
  c->start = powl(factor, (long double)count);
}

static void cumsum(long_call *c, int64_t width) {
  c->start = c->step = add_columns(c, width);
  c->run = width;
}

static void cumsum_backwards(long_call *c, int64_t width) {
  c->step = -add_columns(c, width);
  c->start = -c->step * (TERMS_IN_ALL - 1);
  c->run = width;
  add_attr(&c->draft.call, "reverse", ATTR_BOOL)->number = true;
  add_attr(&c->draft.call, "exclusive", ATTR_BOOL)->number = true;
}

static void add_n(long_call *c, int64_t width) {
  c->draft.call.list_repeats = 40001;
  begin_list(&c->draft);
  c->start = add_terms(c, SHAPE(width)) * c->draft.call.list_repeats;
  end_list(&c->draft);
}

static void l2_loss(long_call *c, int64_t width) {
  long double term = add_equal(&c->draft, c->draft.dtype, SHAPE(TERMS_IN_ALL, width), 0.1);
  c->start = term * term / 2 * TERMS_IN_ALL * width;
}

/* The first logit is the largest, so that the others' powers are not 1. */
static long double add_logits(long_call *c, int64_t width) {
  long double logit = add_equal(&c->draft, c->draft.dtype, SHAPE(TERMS_IN_ALL * width), -14);
  array_set_real(&c->draft.call.inputs[0], 0, 0);
  c->run = 0;
  return 1 + expl(logit) * (long double)(TERMS_IN_ALL * width - 1);
}

static void softmax(long_call *c, int64_t width) { c->start = 1 / add_logits(c, width); }

static void log_softmax(long_call *c, int64_t width) { c->start = -logl(add_logits(c, width)); }

static void range(long_call *c, int64_t width) {
  double count = types[c->draft.dtype].size == 2 ? 20000 : (double)(TERMS_IN_ALL * width);
  c->start = add_equal(&c->draft, c->draft.dtype, (shape){0}, 1);
  add_equal(&c->draft, c->draft.dtype, (shape){0}, count / 10);
  c->step = add_equal(&c->draft, c->draft.dtype, (shape){0}, 0.1);
}

/* The wide case is shallower, and has enough rows and columns for tiles and for libraries. */
static int64_t depth_for(int64_t width) { return width == 1 ? TERMS_IN_ALL : 40001; }
static int64_t side_for(int64_t width) { return width == 1 ? 1 : 17; }

static void matmul(long_call *c, int64_t width) {
  c->start = add_terms(c, SHAPE(side_for(width), depth_for(width))) * depth_for(width);
  add_ones(c, SHAPE(depth_for(width), side_for(width)));
}

static void batch_matmul(long_call *c, int64_t width) {
  c->start = add_terms(c, SHAPE(2, 1, depth_for(width))) * depth_for(width);
  add_ones(c, SHAPE(2, width, depth_for(width)));
  add_attr(&c->draft.call, "adj_y", ATTR_BOOL)->number = true;
}

static void einsum(long_call *c, int64_t width) {
  begin_list(&c->draft);
  matmul(c, width);
  end_list(&c->draft);
  set_string(&c->draft, "equation", "ij,jk->ik");
}

static void einsum_of_one(long_call *c, int64_t width) {
  begin_list(&c->draft);
  c->start = add_terms(c, SHAPE(TERMS_IN_ALL, width)) * TERMS_IN_ALL;
  end_list(&c->draft);
  set_string(&c->draft, "equation", "ij->j");
}

/* One window covers the image. */
static long double add_image(long_call *c, shape size) {
  set_list(&c->draft, "strides", ATTR_INTS, SHAPE(1, 1, 1, 1));
  set_string(&c->draft, "padding", "VALID");
  return add_terms(c, size);
}

static void convolution(long_call *c, int64_t width) {
  int64_t channels = depth_for(width) / 9;
  c->start = add_image(c, SHAPE(1, 3, 2 + side_for(width), channels)) * 9 * channels;
  add_ones(c, SHAPE(3, 3, channels, side_for(width)));
}

static void depthwise(long_call *c, int64_t width) {
  c->start = add_image(c, SHAPE(1, SIDE, SIDE, width)) * TERMS_IN_ALL;
  add_ones(c, SHAPE(SIDE, SIDE, width, 1));
}

static void average_pool(long_call *c, int64_t width) {
  c->start = add_image(c, SHAPE(1, SIDE, SIDE, width));
  set_list(&c->draft, "ksize", ATTR_INTS, SHAPE(1, SIDE, SIDE, 1));
}

static void batch_mean(long_call *c, int64_t width) {
  c->start = add_terms(c, SHAPE(1, SIDE - 1, SIDE, width));
  for (int i = 0; i < 4; i++) add_equal(&c->draft, TF_FLOAT, SHAPE(width), 1);
  c->output = 3;
}

/* Half of the pixels are negated, so that the mean is 0. */
static void batch_variance(long_call *c, int64_t width) {
  batch_mean(c, width);
  const array *x = &c->draft.call.inputs[0];
  for (int64_t i = shape_count(x->shape) / 2; i-- > 0;) array_set_real(x, i, (double)-c->start);
  c->start *= c->start;
  c->output = 4;
}

static const long_sum rows[] = {
    {"Sum", sum, SUM_ERROR},
    {"Mean", mean, SUM_ERROR},
    {"Cumsum", cumsum, SUM_ERROR},
    {"Cumsum", cumsum_backwards, SUM_ERROR},
    {"AddN", add_n, SUM_ERROR},
    {"L2Loss", l2_loss, SUM_ERROR},
    {"Softmax", softmax, SUM_ERROR},
    {"LogSoftmax", log_softmax, SUM_ERROR},
    {"Range", range, SUM_ERROR},
    {"AvgPool", average_pool, SUM_ERROR},
    {"FusedBatchNormV3", batch_mean, SUM_ERROR},
    {"FusedBatchNormV3", batch_variance, SUM_ERROR},
    {"Einsum", einsum_of_one, PRODUCT_ERROR},
    {"Einsum", einsum, PRODUCT_ERROR},
    {"MatMul", matmul, PRODUCT_ERROR},
    {"BatchMatMulV2", batch_matmul, PRODUCT_ERROR},
    {"Conv2D", convolution, PRODUCT_ERROR},
    {"DepthwiseConv2dNative", depthwise, PRODUCT_ERROR},
    {"Prod", product, SUM_ERROR},
};
LONG_SUM_TABLE(rows);
