#include <math.h>
#include <string.h>

#include "../rewrites.h"

static void draft_unary(draft *d) { add_data(d, draw_shape(d, 0, MAX_RANK), ANY_VALUES); }

/* No two neighbouring dimensions broadcast alike, so none can be merged. */
static void add_interleaved(draft *d) {
  shape x = {.rank = pick(5, 9)}, y = x;
  for (int i = 0; i < x.rank; i++) {
    int64_t dim = pick(2, 3);
    x.dims[i] = i % 2 ? 1 : dim;
    y.dims[i] = i % 2 || chance(30) ? dim : 1;
  }
  add_data(d, x, ANY_VALUES);
  add_data(d, y, ANY_VALUES);
}

static void draft_binary(draft *d) {
  if (d->size == HIGH_RANK && chance(40)) {
    add_interleaved(d);
    return;
  }
  shape size = draw_shape(d, 0, MAX_RANK);
  array *x = add_data(d, chance(55) ? size : draw_narrower(size), ANY_VALUES);
  if (chance(5)) {
    add_input(d, *x, DATA); /* the same tensor */
  } else {
    add_data(d, chance(45) ? size : draw_narrower(size), ANY_VALUES);
  }
}

/* Mostly replaces the integers on the right that would make the whole call fail. */
static void draft_binary_without(draft *d, int64_t low, int64_t high) {
  draft_binary(d);
  const array *y = &d->call.inputs[1];
  if ((types[y->dtype].kind != SIGNED && types[y->dtype].kind != UNSIGNED) || chance(10)) return;
  for (int64_t i = shape_count(y->shape); i-- > 0;) {
    if (array_int(y, i) >= low && array_int(y, i) <= high) array_set_int(y, i, pick(1, 70));
  }
}

static void draft_division(draft *d) { draft_binary_without(d, 0, 0); }

static void draft_log(draft *d) {
  draft_unary(d);
  drop_denormals(d);
}

static void draft_modulo(draft *d) {
  draft_division(d);
  drop_denormals(d);
}

static void draft_power(draft *d) {
  draft_binary_without(d, INT64_MIN, -1);
  drop_denormals(d);
}

/* TensorFlow's error in these is absolute, so it is relatively large near their zeros. */
static void draft_wave(draft *d) {
  draft_unary(d);
  d->terms = 1;
}

static void draft_equality(draft *d) {
  draft_binary(d);
  if (draw_flag(d, "incompatible_shape_error", true) || d->size != SMALL || chance(50)) return;
  d->call.inputs[1] = draw_array(d->dtype, draw_shape(d, 1, 4), ANY_VALUES);
}

static void draft_add_n(draft *d) {
  shape size = draw_shape(d, 0, MAX_RANK);
  int count = pick(1, d->size == LARGE ? 3 : 11);
  d->terms = count;
  begin_list(d);
  for (int i = 0; i < count; i++) {
    if (i > 0 && chance(15)) {
      add_input(d, d->call.inputs[i - 1], DATA);
    } else {
      add_data(d, size, types[d->dtype].kind == REAL ? TERMS : ANY_VALUES);
    }
  }
  end_list(d);
}

static void draft_cast(draft *d) {
  static const TF_DataType targets[] = {TF_FLOAT,  TF_DOUBLE, TF_HALF,  TF_BFLOAT16, TF_INT8,
                                        TF_UINT8,  TF_INT32,  TF_INT64, TF_BOOL,     TF_INT16,
                                        TF_UINT16, TF_UINT32, TF_UINT64};
  TF_DataType to = targets[d->number % COUNT(targets)];
  const array *x =
      add_data(d, draw_shape(d, 0, MAX_RANK), d->will_be_spoiled ? FINITE : ANY_VALUES);
  set_type(d, "DstT", to);
  draw_flag(d, "Truncate", false);
  bool is_signed = types[to].kind == SIGNED;
  if (types[d->dtype].kind != REAL || (!is_signed && types[to].kind != UNSIGNED)) return;
  /* C++ leaves the other conversions undefined, and TensorFlow's vary with the position. */
  double limit = exp2(8 * (double)types[to].size - is_signed), least = is_signed ? -limit : 0;
  for (int64_t i = shape_count(x->shape); i-- > 0;) {
    double whole = trunc(array_real(x, i));
    if (!(whole >= least && whole < limit)) array_set_real(x, i, uniform(0, 127));
  }
}

static void draft_reduction_of(draft *d, value_style style) {
  shape size = add_data(d, draw_shape(d, 0, MAX_RANK), style)->shape, axes = {0};
  int percent = ONE_OF(int, 50, 50, 50, 100);
  d->terms = 1;
  for (int i = 0; i < size.rank; i++) {
    if (!chance(percent)) continue;
    axes.dims[axes.rank++] = either_end(i, size.rank);
    d->terms *= (double)size.dims[i];
  }
  shuffle(axes.dims, axes.rank);
  array *input = add_vector(d, draw_index_type(), axes, INDEX);
  if (axes.rank == 1 && chance(50)) input->shape.rank = 0;
  draw_flag(d, "keep_dims", false);
}

static value_style summands(const draft *d) {
  return types[d->dtype].kind == REAL || chance(50) ? TERMS : ANY_VALUES;
}

static void draft_sum(draft *d) { draft_reduction_of(d, summands(d)); }

static void draft_mean(draft *d) {
  draft_sum(d);
  d->terms = sqrt(d->terms);
}

static void draft_product(draft *d) { draft_reduction_of(d, FACTORS); }

static void draft_extreme(draft *d) { draft_reduction_of(d, chance(70) ? TERMS : ANY_VALUES); }

static void draft_arg_extreme(draft *d) {
  value_style style = ONE_OF(value_style, TERMS, TERMS, TIES, ANY_VALUES);
  int rank = add_data(d, draw_shape(d, 1, MAX_RANK), style)->shape.rank;
  bool takes_16_bits = strcmp(d->call.op, "ArgMax") == 0;
  add_scalar(d, takes_16_bits && chance(10) ? TF_INT16 : draw_index_type(), pick(-rank, rank - 1),
             INDEX);
  TF_DataType narrow = ONE_OF(TF_DataType, TF_INT16, TF_UINT16);
  bool is_narrow = takes_16_bits && d->size < LARGE && chance(20);
  if (chance(70)) set_type(d, "output_type", is_narrow ? narrow : draw_index_type());
}

static void draft_top_k(draft *d) {
  value_style style = ONE_OF(value_style, FINITE, FINITE, TIES, ANY_VALUES);
  const array *x = add_data(d, draw_shape(d, 1, MAX_RANK), style);
  /* TensorFlow sorts with <, so a NaN leaves the whole row in no defined order. */
  for (int64_t i = shape_count(x->shape); types[d->dtype].kind == REAL && i-- > 0;) {
    if (isnan(array_real(x, i))) array_set_real(x, i, 1);
  }
  int64_t length = x->shape.dims[x->shape.rank - 1];
  int64_t k = ONE_OF(int64_t, 1, length, pick(0, length), pick(0, length < 9 ? length : 9));
  bool narrow = d->size < LARGE;
  add_scalar(d, narrow && chance(15) ? TF_INT16 : draw_index_type(), k, INDEX);
  if (chance(50)) set_type(d, "index_type", narrow && chance(20) ? TF_INT16 : draw_index_type());
  draw_flag(d, "sorted", true);
}

static void draft_cumsum(draft *d) {
  shape size = add_data(d, draw_shape(d, 1, MAX_RANK), summands(d))->shape;
  int axis = pick(0, size.rank - 1);
  add_scalar(d, draw_index_type(), either_end(axis, size.rank), INDEX);
  draw_flag(d, "exclusive", false);
  draw_flag(d, "reverse", false);
  d->terms = (double)size.dims[axis];
}

static void draft_bias_add(draft *d) {
  shape size = add_data(d, draw_shape(d, 2, MAX_RANK), ANY_VALUES)->shape;
  bool channels_first = chance(40);
  add_data(d, (shape){1, {size.dims[channels_first ? 1 : size.rank - 1]}}, ANY_VALUES);
  if (channels_first || chance(50)) set_string(d, "data_format", channels_first ? "NCHW" : "NHWC");
}

static void draft_leaky_relu(draft *d) {
  draft_unary(d);
  if (chance(80)) set_float(d, "alpha", ONE_OF(double, 0, 1, uniform(0, 1), uniform(-3, 3)));
}

static void draft_softmax(draft *d) {
  const array *x = add_data(d, draw_shape(d, 1, MAX_RANK), TERMS);
  if (types[d->dtype].kind != REAL) return;
  /* Whole numbers subtract exactly, so the offset tests overflow and not rounding. */
  double offset = ONE_OF(double, 0, 0, 0, 200, -200);
  for (int64_t i = shape_count(x->shape); offset != 0 && i-- > 0;) {
    array_set_real(x, i, offset + round(array_real(x, i) * 25));
  }
}

static void draft_log_softmax(draft *d) {
  draft_softmax(d);
  d->terms = 8;
}

/* TensorFlow's answer for a NaN varies with the shapes of the bounds. */
static void draft_clip(draft *d) {
  shape size = add_data(d, draw_shape(d, 0, MAX_RANK), FINITE)->shape;
  for (int i = 0; i < 2; i++) add_data(d, chance(50) ? size : (shape){0}, FINITE);
}

static void draft_l2_loss(draft *d) {
  d->terms = (double)shape_count(add_data(d, draw_shape(d, 0, MAX_RANK), TERMS)->shape);
}

static bool may_give_a_scalar(const trial *t) {
  const attr *is_strict = call_attr(t->call, "incompatible_shape_error");
  return t->execution && is_strict && !is_strict->number && t->ours.code == TF_OK &&
         t->ours.outputs[0].shape.rank == UNKNOWN;
}

static bool agrees_with_libm(const trial *t) {
  if (t->execution || t->ours.code != TF_OK || t->theirs.code != TF_OK ||
      t->draft->dtype != TF_DOUBLE)
    return false;
  outcome exact = t->theirs;
  array x = array_broadcast(&t->call->inputs[0], exact.outputs[0].shape);
  array y = array_broadcast(&t->call->inputs[1], exact.outputs[0].shape);
  for (int64_t i = shape_count(x.shape); i-- > 0;)
    array_set_real(&x, i, pow(array_real(&x, i), array_real(&y, i)));
  exact.outputs[0] = x;
  return !judge(t, t->call, &t->ours, &exact).what;
}

static const subject rows[] = {
    {"Cast", draft_cast, EXACT, 4},
    {"Add", draft_binary, EXACT, 1},
    {"AddV2", draft_binary, EXACT, 3},
    {"AddN", draft_add_n, ACCUMULATED, 1},
    {"Sub", draft_binary, EXACT, 2},
    {"Mul", draft_binary, EXACT, 1},
    {"Div", draft_division, EXACT, 1},
    {"RealDiv", draft_division, EXACT, 1},
    {"FloorDiv", draft_division, EXACT, 1,
     .skips = INFINITY_SWEEP /* -1 / inf is -0, whose floor is not that of a tiny quotient */},
    {"FloorMod", draft_modulo, EXACT, 1},
    {"Pow", draft_power, FUNCTION, 2,
     DIFFERENCES(
         {"TensorFlow loses digits of large powers of doubles", .accepts = agrees_with_libm})},
    {"Maximum", draft_binary, SELECTED, 1},
    {"Minimum", draft_binary, SELECTED, 1},
    {"SquaredDifference", draft_binary, FUNCTION, 1},
    {"ClipByValue", draft_clip, SELECTED, 2},
    {"Neg", draft_unary, EXACT, 1},
    {"Abs", draft_unary, EXACT, 1},
    {"Sign", draft_unary, SELECTED, 1},
    {"Square", draft_unary, EXACT, 1},
    {"Sqrt", draft_unary, FUNCTION, 1},
    {"Rsqrt", draft_unary, FUNCTION, 1},
    {"Reciprocal", draft_unary, FUNCTION, 1},
    {"Exp", draft_unary, FUNCTION, 1},
    {"Log", draft_log, FUNCTION, 1},
    {"Expm1", draft_unary, FUNCTION, 1},
    {"Log1p", draft_unary, FUNCTION, 1},
    {"Sin", draft_wave, FUNCTION, 1},
    {"Cos", draft_wave, FUNCTION, 1},
    {"Tanh", draft_unary, FUNCTION, 1},
    {"Sigmoid", draft_unary, FUNCTION, 1},
    {"Erf", draft_unary, FUNCTION, 1},
    {"Erfc", draft_unary, FUNCTION, 1},
    {"Floor", draft_unary, EXACT, 1},
    {"Ceil", draft_unary, EXACT, 1},
    {"Round", draft_unary, SELECTED, 1,
     DIFFERENCES({"TensorFlow rounds every integer to zero", .rewrite = as_identity})},
    {"IsNan", draft_unary, EXACT, 1},
    {"IsInf", draft_unary, EXACT, 1},
    {"IsFinite", draft_unary, EXACT, 1},
    {"Equal", draft_equality, EXACT, 1,
     DIFFERENCES({"TensorFlow's shape function takes two unknown sizes to broadcast",
                  .accepts = may_give_a_scalar})},
    {"NotEqual", draft_equality, EXACT, 1,
     DIFFERENCES({"TensorFlow's shape function takes two unknown sizes to broadcast",
                  .accepts = may_give_a_scalar})},
    {"Less", draft_binary, EXACT, 1},
    {"LessEqual", draft_binary, EXACT, 1},
    {"Greater", draft_binary, EXACT, 1},
    {"GreaterEqual", draft_binary, EXACT, 1},
    {"LogicalAnd", draft_binary, EXACT, 1},
    {"LogicalOr", draft_binary, EXACT, 1},
    {"LogicalNot", draft_unary, EXACT, 1},
    {"Sum", draft_sum, ACCUMULATED, 4},
    {"Mean", draft_mean, ACCUMULATED, 2},
    {"Prod", draft_product, ACCUMULATED, 1},
    {"Max", draft_extreme, SELECTED, 2},
    {"Min", draft_extreme, SELECTED, 1},
    {"All", draft_extreme, EXACT, 3},
    {"Any", draft_extreme, EXACT, 3},
    {"ArgMax", draft_arg_extreme, EXACT, 2,
     DIFFERENCES(
         {"TensorFlow reads a 16-bit axis as a wider one", .rewrite = as_wider_index},
         {"TensorFlow cuts a 64-bit argument to 32 bits", .accepts = refuses_wide_index},
         {"TensorFlow stops at a rank", .rewrite = as_middle_axis},
         {"TensorFlow ties the last finite value with infinity", .rewrite = as_less_extreme})},
    {"ArgMin", draft_arg_extreme, EXACT, 1,
     DIFFERENCES(
         {"TensorFlow cuts a 64-bit argument to 32 bits", .accepts = refuses_wide_index},
         {"TensorFlow stops at a rank", .rewrite = as_middle_axis},
         {"TensorFlow ties the last finite value with infinity", .rewrite = as_less_extreme})},
    {"TopKV2", draft_top_k, SELECTED, 2,
     .skips = NAN_SWEEP /* a NaN ranks last, so the best of the others are chosen */,
     DIFFERENCES({"TensorFlow cuts a 64-bit argument to 32 bits", .accepts = refuses_wide_index},
                 {"opyard sorts even where it need not", .rewrite = as_sorted})},
    {"Cumsum", draft_cumsum, ACCUMULATED, 2},
    {"BiasAdd", draft_bias_add, EXACT, 1,
     DIFFERENCES(
         {"TensorFlow's shape function refuses NCHW matrices", .rewrite = as_matrix_of_channels})},
    {"Relu", draft_unary, SELECTED, 1},
    {"Relu6", draft_unary, SELECTED, 1},
    {"LeakyRelu", draft_leaky_relu, FUNCTION, 1},
    {"Elu", draft_wave, FUNCTION, 1},
    {"Selu", draft_wave, FUNCTION, 1},
    {"Softplus", draft_unary, FUNCTION, 1},
    {"Softsign", draft_unary, FUNCTION, 1},
    {"L2Loss", draft_l2_loss, ACCUMULATED, 1},
    {"Softmax", draft_softmax, ACCUMULATED, 3},
    {"LogSoftmax", draft_log_softmax, ACCUMULATED, 2},
};
SUBJECT_TABLE(rows);
