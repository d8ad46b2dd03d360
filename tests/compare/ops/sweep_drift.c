/* Each op whose results are ACCUMULATED adds up about a million equal terms here. That is the worst
 * case for adding in order, since the rounding errors all go one way: the sum of so many 0.1s comes
 * out 1% high in float. The reference is the exact value, in long double. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "sweeps.h"

enum { SIDE = 1001, TERMS_IN_ALL = SIDE * SIDE };

/* A call, and the exact value that all of one output has: `start + step * (i / run)` at index i. */
typedef struct long_call {
  draft draft;
  int output;
  long double start, step;
  int64_t run;
} long_call;

#define SHAPE(...) ((shape){COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})

/* Adds an input that is all `value`, and returns what its type makes of that. */
static long double add_equal(draft *d, TF_DataType dtype, shape size, double value) {
  const array *input = add_input(d, array_new(dtype, size), DATA);
  array_set_real(input, 0, value);
  char *bytes = input->data;
  for (size_t done = types[dtype].size, all = array_bytes(input); done < all; done *= 2)
    memcpy(bytes + done, bytes, done < all - done ? done : all - done);
  return array_real(input, 0);
}

/* The terms are small enough for their sum to fit half. */
static long double add_terms(long_call *c, shape size) {
  return add_equal(&c->draft, c->draft.dtype, size, 0.1 / 16);
}

static void add_ones(long_call *c, shape size) { add_equal(&c->draft, c->draft.dtype, size, 1); }

/* In all of these, `width` is how many sums lie side by side. */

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
  call *request = &c->draft.call;
  request->list_length = 1;
  request->list_repeats = 40001;
  c->start = add_terms(c, SHAPE(width)) * request->list_repeats;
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
  matmul(c, width);
  c->draft.call.list_length = 2;
  set_string(&c->draft, "equation", "ij,jk->ik");
}

static void einsum_of_one(long_call *c, int64_t width) {
  c->start = add_terms(c, SHAPE(TERMS_IN_ALL, width)) * TERMS_IN_ALL;
  c->draft.call.list_length = 1;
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

/* How many epsilons of the type that sums are kept in a result may be off. Sums in order are off by
 * 10,000 or more. Products may add some thousands of terms in order, as libraries do for speed. */
enum { SUM_ERROR = 32, PRODUCT_ERROR = 512 };

static const struct {
  const char *op;
  void (*draft)(long_call *c, int64_t width);
  double epsilons;
} rows[] = {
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

static long try_row(const char *device, int row, TF_DataType dtype, int64_t width) {
  long_call c = {.draft.dtype = dtype, .run = 1};
  snprintf(c.draft.call.op, sizeof c.draft.call.op, "%s", rows[row].op);
  c.draft.call.gives_inputs = true;
  rows[row].draft(&c, width);
  outcome got = evaluate_on(device, &c.draft.call);
  if (got.code != TF_OK) {
    printf("FAILED %s:%s: %s\n", rows[row].op, types[dtype].name, got.message);
    return 1;
  }
  const array *output = &got.outputs[c.output];
  double allowed = rows[row].epsilons * (dtype == TF_DOUBLE ? DBL_EPSILON : FLT_EPSILON) +
                   2 * types[output->dtype].epsilon;
  /* With a run of 0 only the first element counts. Of very many, the last and a sample do. */
  int64_t count = c.run ? shape_count(output->shape) : 1;
  for (int64_t i = count - 1; i >= 0; i -= count > SIDE ? 97 : 1) {
    int64_t steps = c.run ? i / c.run : 0;
    long double exact = c.start + c.step * steps;
    if (c.step < 0) exact = -c.step * (TERMS_IN_ALL - 1 - steps); /* without cancelling */
    double error = (double)fabsl(array_real(output, i) - exact);
    if (error <= allowed * fabsl(exact)) continue;
    printf("FAILED %s:%s: element %ld of output %d, of width %ld, is %.17g instead of %.17Lg\n",
           rows[row].op, types[dtype].name, (long)i, c.output, (long)width, array_real(output, i),
           exact);
    return 1;
  }
  return 0;
}

long sweep_drift(const char *device, const subject *op, TF_DataType dtype) {
  long failures = 0;
  bool has_row = false;
  for (int row = 0; row < COUNT(rows); row++) {
    if (strcmp(rows[row].op, op->op) != 0) continue;
    has_row = true;
    for (int64_t width = 1; width <= 4; width *= 4) {
      failures += try_row(device, row, dtype, width);
      scratch_release();
    }
  }
  if (has_row || op->accuracy != ACCUMULATED) return failures;
  printf("FAILED %s: it adds up terms, so give it a row in sweep_drift.c\n", op->op);
  return 1;
}
