/* Gathering and scattering by index, segment reductions and counting in bins. */
#include <math.h>
#include <string.h>

#include "../sweeps.h"
#include "array.h"

/* Indices in [low, high]. */
static array *add_indices(draft *d, TF_DataType dtype, shape size, int64_t low, int64_t high) {
  array *indices = add_input(d, array_new(dtype, size), INDEX);
  for (int64_t i = shape_count(size); i-- > 0;) array_set_int(indices, i, pick(low, high));
  return indices;
}

static shape first_dims(shape size, int count) {
  size.rank = count;
  return size;
}

/* `outer`, followed by the dimensions of `size` from `from` on. */
static shape with_rows(shape outer, shape size, int from) {
  for (int i = from; i < size.rank; i++) outer.dims[outer.rank++] = size.dims[i];
  return outer;
}

static bool names(const draft *d, const char *word) { return strstr(d->call.op, word); }

static value_style style_for(const draft *d) {
  if (names(d, "Prod")) return FACTORS;
  if (names(d, "Update")) return ANY_VALUES;
  return names(d, "Min") || names(d, "Max") || types[d->dtype].kind != REAL ? FINITE : TERMS;
}

static void draft_gather(draft *d) {
  shape size = add_data(d, draw_shape(d, 1, MAX_RANK), ANY_VALUES)->shape;
  shape outer = chance(20) ? (shape){0} : SHAPE(pick(0, size.dims[0] + 1));
  add_indices(d, draw_index_type(), outer, 0, size.dims[0] - 1);
}

/* Adds indices into `size`, and returns the shape of the slices that they name. */
static shape add_nd_indices(draft *d, shape size, TF_DataType dtype, bool scatters) {
  int depth = pick(scatters, size.rank < 5 ? size.rank : 5);
  bool ignores = chance(20);
  shape outer = SHAPE(pick(chance(90), shape_count(first_dims(size, depth)) + 1));
  if (d->size < MEDIUM && chance(30)) outer = shape_insert(outer, 0, pick(1, 3));
  if (!scatters && chance(15)) outer.rank = 0;
  array *indices = add_input(d, array_new(dtype, shape_insert(outer, outer.rank, depth)), INDEX);
  for (int64_t i = shape_count(indices->shape); i-- > 0;)
    array_set_int(indices, i, pick(-ignores, size.dims[i % depth] - !ignores));
  if (ignores || chance(20))
    set_string(d, "bad_indices_policy", ignores ? "IGNORE" : chance(50) ? "ERROR" : "DEFAULT");
  d->terms = 30;
  return with_rows(outer, size, depth);
}

static void draft_gather_nd(draft *d) {
  shape size = add_data(d, draw_shape(d, 1, MAX_RANK), ANY_VALUES)->shape;
  add_nd_indices(d, size, d->size < LARGE && chance(15) ? TF_INT16 : draw_index_type(), false);
}

static void draft_scatter_nd(draft *d) {
  shape size = draw_shape(d, 1, MAX_RANK);
  TF_DataType index_type = draw_index_type();
  add_data(d, add_nd_indices(d, size, index_type, true), style_for(d));
  add_vector(d, index_type, size, EXTENT);
}

static void draft_tensor_scatter(draft *d) {
  shape size = add_data(d, draw_shape(d, 1, MAX_RANK), style_for(d))->shape;
  add_data(d, add_nd_indices(d, size, draw_index_type(), true), style_for(d));
}

static void draft_inplace(draft *d) {
  shape size = add_data(d, draw_shape(d, 1, MAX_RANK), style_for(d))->shape;
  shape outer = SHAPE(pick(0, size.dims[0] < 9 ? size.dims[0] : 9));
  add_indices(d, TF_INT32, outer, -9, 9);
  add_data(d, with_rows(outer, size, 1), style_for(d));
  d->terms = 9;
}

static void draft_sorted_segments(draft *d) {
  int64_t count = add_data(d, draw_shape(d, 1, MAX_RANK), style_for(d))->shape.dims[0], id = 0;
  array *ids = add_input(d, array_new(draw_index_type(), SHAPE(count)), EXTENT);
  int percent = ONE_OF(int, 0, 10, 50);
  for (int64_t i = 0; i < count; i++) array_set_int(ids, i, id += chance(percent) ? pick(1, 2) : 0);
  if (names(d, "V2")) add_scalar(d, draw_index_type(), id + pick(1, 3), EXTENT);
  d->terms = (double)count;
}

static void draft_unsorted_segments(draft *d) {
  shape size = add_data(d, draw_shape(d, 0, MAX_RANK), style_for(d))->shape;
  shape outer = first_dims(size, size.rank > 0 && chance(60) ? 1 : pick(0, size.rank));
  int segments = pick(chance(95), chance(50) ? 3 : shape_count(outer) + 1);
  bool is_narrow = names(d, "Sum") && segments < 30000 && chance(15);
  add_indices(d, is_narrow ? TF_INT16 : draw_index_type(), outer, -1, segments - 1);
  add_scalar(d, draw_index_type(), segments, EXTENT);
  d->terms = (double)shape_count(outer);
}

/* TensorFlow has the V2 ops only under XLA, where they are the unsorted ones. */
static bool as_unsorted(const trial *t, call *request, outcome *ours) {
  if (t->execution || (ours->code != TF_OK && strstr(ours->message, "segment_ids"))) return false;
  int length = (int)strlen(t->call->op) - 2;
  (void)snprintf(request->op, sizeof request->op, "Unsorted%.*s", length, t->call->op);
  return true;
}

static bool refuses_unsorted_ids(const trial *t) {
  const array *ids = &t->call->inputs[1];
  if (t->execution || t->ours.code != TF_INVALID_ARGUMENT) return false;
  if (ids->shape.rank != 1 || t->call->inputs[0].shape.rank == 0 ||
      ids->shape.dims[0] != t->call->inputs[0].shape.dims[0])
    return true;
  int64_t last = 0;
  for (int64_t i = 0; i < ids->shape.dims[0]; last = array_int(ids, i++))
    if (array_int(ids, i) < last) return true;
  return last >= array_int(&t->call->inputs[2], 0);
}

/* The mean of narrow integers, whose sum TensorFlow lets wrap. */
static bool as_int64_mean(const trial *t, call *request, outcome *ours) {
  type_kind kind = types[t->draft->dtype].kind;
  if (t->execution || ours->code != TF_OK || (kind != SIGNED && kind != UNSIGNED)) return false;
  array *both[] = {&request->inputs[0], &ours->outputs[0]};
  for (int k = 0; k < 2; k++) {
    array wide = array_new(TF_INT64, both[k]->shape);
    for (int64_t i = shape_count(wide.shape); i-- > 0;)
      array_set_int(&wide, i, array_int(both[k], i));
    *both[k] = wide;
  }
  return true;
}

static void draft_partition(draft *d) {
  shape size = add_data(d, draw_shape(d, 0, MAX_RANK), ANY_VALUES)->shape;
  int count = pick(1, 5);
  add_indices(d, TF_INT32, first_dims(size, pick(0, size.rank)), 0, count - 1);
  set_int(d, "num_partitions", count);
}

/* Each index is there once, so that no row is left unset and no two race. */
static void draft_stitch(draft *d) {
  shape size = draw_shape(d, 1, 4), outers[4];
  int count = pick(1, COUNT(outers));
  int64_t left = size.dims[0], next = 0, *order = scratch((size_t)left * sizeof *order);
  for (int64_t i = 0; i < left; i++) order[i] = i;
  shuffle(order, (int)left);
  for (int k = 0; k < count; k++) {
    int64_t rows = k == count - 1 ? left : pick(0, left);
    left -= rows;
    outers[k] = rows == 1 ? (shape){0} : rows % 2 || chance(50) ? SHAPE(rows) : SHAPE(2, rows / 2);
    array *indices = add_input(d, array_new(TF_INT32, outers[k]), KEPT);
    for (int64_t i = 0; i < rows; i++) array_set_int(indices, i, order[next++]);
  }
  for (int k = 0; k < count; k++) add_data(d, with_rows(outers[k], size, 1), ANY_VALUES);
  /* The inputs are added one by one, because TensorFlow infers T from the wrong list. */
  set_int(d, "N", count);
  set_type(d, "T", d->dtype);
}

static void add_size_and_weights(draft *d, const array *values, int size) {
  add_scalar(d, values->dtype, size, EXTENT);
  add_data(d, chance(40) ? SHAPE(0) : values->shape, TERMS);
  if (strcmp(d->call.op, "Bincount") != 0) draw_flag(d, "binary_output", false);
  d->terms = (double)shape_count(values->shape);
}

static void draft_bincount(draft *d) {
  bool is_dense = names(d, "Dense");
  shape size = draw_shape(d, 0, is_dense ? 2 : 4);
  int bins = pick(0, 12);
  add_size_and_weights(d, add_indices(d, is_dense ? draw_index_type() : TF_INT32, size, 0, bins),
                       bins);
}

static void draft_sparse_bincount(draft *d) {
  int64_t count = draw_shape(d, 1, 1).dims[0];
  shape dense = chance(40) ? SHAPE(9) : SHAPE(pick(3, 5), 3);
  int bins = pick(0, 12);
  add_indices(d, TF_INT64, SHAPE(count, dense.rank), 0, 2);
  const array *values = add_indices(d, draw_index_type(), SHAPE(count), 0, bins);
  add_vector(d, TF_INT64, dense, EXTENT);
  add_size_and_weights(d, values, bins);
}

static void draft_ragged_bincount(draft *d) {
  int64_t count = draw_shape(d, 1, 1).dims[0];
  shape splits = {.rank = pick(2, 6)};
  for (int i = 1; i < splits.rank; i++) splits.dims[i] = pick(splits.dims[i - 1], count);
  splits.dims[splits.rank - 1] = count;
  int bins = pick(0, 12);
  add_vector(d, TF_INT64, splits, INDEX);
  add_size_and_weights(d, add_indices(d, draw_index_type(), SHAPE(count), 0, bins), bins);
}

static void draft_histogram(draft *d) {
  add_data(d, draw_shape(d, 0, MAX_RANK), TERMS);
  const array *range = add_data(d, SHAPE(2), FINITE);
  array_set_real(range, 0, pick(-6, 0) / 2.0);
  array_set_real(range, 1, pick(0, 8) / 2.0);
  add_scalar(d, TF_INT32, pick(1, 12), EXTENT);
  if (chance(50)) set_type(d, "dtype", draw_index_type());
}

static bool knows_no_such_policy(const trial *t) {
  return t->theirs.code == TF_NOT_FOUND && t->ours.code == TF_INVALID_ARGUMENT &&
         strstr(t->ours.message, "bad_indices_policy");
}

static bool refuses_stray_weights(const trial *t) {
  int64_t weights = shape_count(t->call->inputs[t->call->input_count - 1].shape);
  return !t->execution && t->ours.code == TF_INVALID_ARGUMENT && weights > 0 &&
         weights != shape_count(t->call->inputs[1].shape);
}

static bool refuses_for(const trial *t, const char *reason) {
  return !t->execution && t->ours.code == TF_INVALID_ARGUMENT && strstr(t->ours.message, reason);
}

static bool refuses_lowest_integer(const trial *t) {
  return refuses_for(t, " is -2147483648,") || refuses_for(t, " is -9223372036854775808,");
}

static bool refuses_vector(const trial *t) {
  return t->call->inputs[1].shape.rank == 1 && refuses_for(t, "rank at least 2");
}

static bool refuses_negative_value(const trial *t) { return refuses_for(t, "of the values is -"); }

static bool refuses_falling_splits(const trial *t) { return refuses_for(t, "splits must rise"); }

static bool refuses_nan_for_one_bin(const trial *t) {
  return refuses_for(t, "is NaN") && array_int(&t->call->inputs[2], 0) == 1;
}

static bool finds_too_large(const trial *t) {
  return t->ours.code == TF_RESOURCE_EXHAUSTED && array_int(&t->call->inputs[2], 0) == INT64_MAX;
}

#define CUTS_SIZE \
  { "TensorFlow cuts a 64-bit size to 32 bits", .accepts = finds_too_large }
#define TAKES_LOWEST \
  { "TensorFlow takes the lowest integer for 0", .accepts = refuses_lowest_integer }
#define CHECKS_WEIGHTS \
  { "TensorFlow does not count the weights", .accepts = refuses_stray_weights }
#define SEGMENTS_V2                                                                              \
  DIFFERENCES(                                                                                   \
      {"TensorFlow has the op only under XLA", .rewrite = as_unsorted},                          \
      {"opyard checks the ids of an op that TensorFlow lacks", .accepts = refuses_unsorted_ids}, \
      TAKES_LOWEST, CUTS_SIZE)
#define UNSORTED DIFFERENCES(TAKES_LOWEST, CUTS_SIZE)

static const subject rows[] = {
    {"Gather", draft_gather, MOVED, 1, FLOATS_AND_STRINGS},
    {"GatherNd", draft_gather_nd, MOVED, 2, FLOATS_AND_STRINGS,
     DIFFERENCES(
         {"TensorFlow has no kernel for an unknown policy", .accepts = knows_no_such_policy})},
    {"ScatterNd", draft_scatter_nd, SELECTED, 2, FLOATS_AND_STRINGS, DIFFERENCES(REFUSES_LATER)},
    {"ScatterNdNonAliasingAdd", draft_tensor_scatter, SELECTED, 1,
     .types = TYPE(TF_FLOAT) | TYPE(TF_BOOL),
     DIFFERENCES(REFUSES_LATER, {"TensorFlow uses only the first of a vector of indices",
                                 .accepts = refuses_vector})},
    {"TensorScatterUpdate", draft_tensor_scatter, EXACT, 2, FLOATS_AND_STRINGS,
     DIFFERENCES(REFUSES_LATER)},
    {"TensorScatterAdd", draft_tensor_scatter, SELECTED, 1, DIFFERENCES(REFUSES_LATER)},
    {"TensorScatterSub", draft_tensor_scatter, SELECTED, 1, FEW_TYPES, DIFFERENCES(REFUSES_LATER)},
    {"TensorScatterMin", draft_tensor_scatter, SELECTED, 1, DIFFERENCES(REFUSES_LATER)},
    {"TensorScatterMax", draft_tensor_scatter, SELECTED, 1, FEW_TYPES, DIFFERENCES(REFUSES_LATER)},
    {"InplaceUpdate", draft_inplace, EXACT, 1, FEW_TYPES},
    {"InplaceAdd", draft_inplace, SELECTED, 1, FEW_TYPES},
    {"InplaceSub", draft_inplace, SELECTED, 1, FEW_TYPES},
    {"SegmentSum", draft_sorted_segments, ACCUMULATED, 1, FEW_TYPES},
    {"SegmentMean", draft_sorted_segments, ACCUMULATED, 1,
     DIFFERENCES({"TensorFlow lets the sum of a mean wrap", .rewrite = as_int64_mean})},
    {"SegmentProd", draft_sorted_segments, ACCUMULATED, 1, FEW_TYPES},
    {"SegmentMin", draft_sorted_segments, SELECTED, 1, FEW_TYPES},
    {"SegmentMax", draft_sorted_segments, SELECTED, 1, FEW_TYPES},
    {"SegmentSumV2", draft_sorted_segments, ACCUMULATED, 1, FEW_TYPES, SEGMENTS_V2},
    {"SegmentProdV2", draft_sorted_segments, ACCUMULATED, 1, FEW_TYPES, SEGMENTS_V2},
    {"SegmentMinV2", draft_sorted_segments, SELECTED, 1, FEW_TYPES, SEGMENTS_V2},
    {"SegmentMaxV2", draft_sorted_segments, SELECTED, 1, FEW_TYPES, SEGMENTS_V2},
    {"UnsortedSegmentSum", draft_unsorted_segments, ACCUMULATED, 2,
     .types = TYPE(TF_FLOAT) | TYPE(TF_HALF) | TYPE(TF_COMPLEX64), UNSORTED},
    {"UnsortedSegmentProd", draft_unsorted_segments, ACCUMULATED, 1, UNSORTED},
    {"UnsortedSegmentMin", draft_unsorted_segments, SELECTED, 1, FEW_TYPES, UNSORTED},
    {"UnsortedSegmentMax", draft_unsorted_segments, SELECTED, 1, UNSORTED},
    {"DynamicPartition", draft_partition, MOVED, 1, FLOATS_AND_STRINGS},
    {"DynamicStitch", draft_stitch, EXACT, 1, FLOATS_AND_STRINGS},
    {"ParallelDynamicStitch", draft_stitch, EXACT, 1, FEW_TYPES},
    {"Bincount", draft_bincount, ACCUMULATED, 1},
    {"DenseBincount", draft_bincount, ACCUMULATED, 2, DIFFERENCES(TAKES_LOWEST, REFUSES_LATER)},
    {"SparseBincount", draft_sparse_bincount, ACCUMULATED, 2,
     DIFFERENCES({"TensorFlow counts a negative value in the row before",
                  .accepts = refuses_negative_value},
                 CHECKS_WEIGHTS, TAKES_LOWEST, REFUSES_LATER)},
    {"RaggedBincount", draft_ragged_bincount, ACCUMULATED, 2,
     DIFFERENCES({"TensorFlow takes splits that fall", .accepts = refuses_falling_splits},
                 CHECKS_WEIGHTS, TAKES_LOWEST, REFUSES_LATER)},
    {"HistogramFixedWidth", draft_histogram, EXACT, 2,
     DIFFERENCES(
         {"TensorFlow counts a NaN if there is one bin", .accepts = refuses_nan_for_one_bin})},
};
SUBJECT_TABLE(rows);

/* Long segments. */

static void add_zeros(long_call *c, TF_DataType dtype, shape size) {
  add_input(&c->draft, array_new(dtype, size), INDEX);
}

static void one_segment(long_call *c, int64_t width) {
  draft *d = &c->draft;
  int64_t count = names(d, "Prod") ? SIDE : TERMS_IN_ALL;
  long double term = add_equal(d, d->dtype, SHAPE(count, width), names(d, "Prod") ? 1.008 : 0.006);
  add_zeros(c, TF_INT32, SHAPE(count));
  if (names(d, "V2") || names(d, "Unsorted")) add_scalar(d, TF_INT32, 1, EXTENT);
  c->start = names(d, "Prod") ? powl(term, count) : names(d, "Mean") ? term : term * count;
}

static void one_bin(long_call *c, int64_t width) {
  draft *d = &c->draft;
  int64_t count = TERMS_IN_ALL + width;
  if (names(d, "Sparse")) add_zeros(c, TF_INT64, SHAPE(count, 1));
  if (names(d, "Ragged")) add_vector(d, TF_INT64, SHAPE(0, count), INDEX);
  add_zeros(c, TF_INT32, SHAPE(count));
  if (names(d, "Sparse")) add_vector(d, TF_INT64, SHAPE(1), EXTENT);
  add_scalar(d, TF_INT32, 1, EXTENT);
  c->start = add_equal(d, d->dtype, SHAPE(count), 0.006) * count;
}

static const long_sum long_sums[] = {
    {"SegmentSum", one_segment, SUM_ERROR},          {"SegmentSumV2", one_segment, SUM_ERROR},
    {"SegmentMean", one_segment, SUM_ERROR},         {"SegmentProd", one_segment, SUM_ERROR},
    {"SegmentProdV2", one_segment, SUM_ERROR},       {"UnsortedSegmentSum", one_segment, SUM_ERROR},
    {"UnsortedSegmentProd", one_segment, SUM_ERROR}, {"Bincount", one_bin, SUM_ERROR},
    {"DenseBincount", one_bin, SUM_ERROR},           {"SparseBincount", one_bin, SUM_ERROR},
    {"RaggedBincount", one_bin, SUM_ERROR},
};
LONG_SUM_TABLE(long_sums);
