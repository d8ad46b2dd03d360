/* What a parsing op's attributes and the shapes of its inputs say about its features. */
#include "ops/parsing/features.h"

typedef struct attr_names {
  /* An op has one of each pair. */
  const char *sparse_count[2], *dense_count;
  const char *sparse_types, *dense_types, *dense_shapes, *ragged_types, *split_types;
} attr_names;

static const attr_names names_by_group[] = {
    [FEATURES_OF_EXAMPLE] = {{"num_sparse", "Nsparse"},
                             "Ndense",
                             "sparse_types",
                             "Tdense",
                             "dense_shapes",
                             "ragged_value_types",
                             "ragged_split_types"},
    [FEATURES_OF_CONTEXT] = {{"Ncontext_sparse"},
                             "Ncontext_dense",
                             "context_sparse_types",
                             "Tcontext_dense",
                             "context_dense_shapes",
                             "context_ragged_value_types",
                             "context_ragged_split_types"},
    [FEATURE_LISTS] = {{"Nfeature_list_sparse"},
                       "Nfeature_list_dense",
                       "feature_list_sparse_types",
                       "feature_list_dense_types",
                       "feature_list_dense_shapes",
                       "feature_list_ragged_value_types",
                       "feature_list_ragged_split_types"},
};

/* If the op has this attribute, its value or its length must be `count`, as is that of `other`. */
static TF_Code check_count(const attr_set *attrs, const char *name, int count, const char *other,
                           TF_Status *status) {
  const attr_value *value = name ? attr_set_lookup(attrs, name) : NULL;
  if (!value) return TF_OK;
  int64_t given = value->kind == ATTR_LIST ? (int64_t)attr_length(*value) : value->bits;
  if (given == count) return TF_OK;
  return status_invalid(status, "%s is for %lld features, but %s for %d", name, (long long)given,
                        other, count);
}

static int list_length(const attr_set *attrs, const char *name) {
  const attr_value *value = attr_set_lookup(attrs, name);
  return value && value->kind == ATTR_LIST ? (int)attr_length(*value) : 0;
}

/* Only an example's feature may leave its first size open, and is then padded. */
static TF_Code check_dense_shape(shape given, bool may_be_padded, const char *name, int index,
                                 TF_Status *status) {
  bool is_valid = given.rank >= 0 && given.rank <= SHAPE_MAX_RANK - 2;
  int first = is_valid && may_be_padded && given.rank > 0 && given.dims[0] == SHAPE_UNKNOWN;
  if (is_valid &&
      shape_count((shape){given.rank - first, given.dims + first}, &(int64_t){0}, NULL) == TF_OK)
    return TF_OK;
  return status_invalid(status, "%s[%d] is %s, but must be a tensor's shape with %s known", name,
                        index, SHAPE_STRING(given),
                        may_be_padded ? "all sizes after the first" : "all its sizes");
}

TF_Code feature_layout_read(const attr_set *attrs, feature_group group, int first_output,
                            feature_layout *out, TF_Status *status) {
  const attr_names *names = &names_by_group[group];
  attr_value shapes;
  STATUS_RETURN_IF_ERROR(
      attr_set_get(attrs, names->dense_shapes, ATTR_SHAPE, true, &shapes, status));
  int sparse = list_length(attrs, names->sparse_types), dense = (int)attr_length(shapes);
  int ragged = list_length(attrs, names->ragged_types);
  *out = (feature_layout){group, {sparse, dense, ragged}, attr_items(shapes), first_output, 0};
  out->end_output = feature_output(out, FEATURE_RAGGED, 0, group == FEATURE_LISTS ? 3 : 2);
  for (int i = 0; i < 2; i++)
    STATUS_RETURN_IF_ERROR(
        check_count(attrs, names->sparse_count[i], sparse, names->sparse_types, status));
  STATUS_RETURN_IF_ERROR(
      check_count(attrs, names->dense_count, dense, names->dense_shapes, status));
  STATUS_RETURN_IF_ERROR(
      check_count(attrs, names->dense_types, dense, names->dense_shapes, status));
  STATUS_RETURN_IF_ERROR(
      check_count(attrs, names->split_types, ragged, names->ragged_types, status));
  for (int i = 0; i < dense; i++)
    STATUS_RETURN_IF_ERROR(check_dense_shape(attr_as_shape(out->dense_shapes[i]),
                                             group == FEATURES_OF_EXAMPLE, names->dense_shapes, i,
                                             status));
  return TF_OK;
}

int feature_output(const feature_layout *self, feature_kind kind, int number, int part) {
  int first = self->first_output;
  if (kind > FEATURE_SPARSE) first += 3 * self->counts[FEATURE_SPARSE];
  if (kind > FEATURE_DENSE)
    first += (self->group == FEATURE_LISTS ? 2 : 1) * self->counts[FEATURE_DENSE];
  return first + part * self->counts[kind] + number;
}

TF_Code feature_defaults_rule(const feature_layout *self, const rule_inputs *inputs, int first,
                              TF_Status *status) {
  if (inputs->count - first != self->counts[FEATURE_DENSE])
    return status_invalid(status, "there are %d defaults for %d dense features",
                          inputs->count - first, self->counts[FEATURE_DENSE]);
  for (int i = 0; first + i < inputs->count; i++) {
    shape wanted = attr_as_shape(self->dense_shapes[i]), given = rule_shape(inputs, first + i);
    int64_t count;
    STATUS_RETURN_IF_ERROR(rule_count(given, &count, status));
    bool is_padded = wanted.rank > 0 && wanted.dims[0] == SHAPE_UNKNOWN;
    if (count == SHAPE_UNKNOWN || (is_padded ? count == 1 : !count || shape_equal(given, wanted)))
      continue;
    return status_invalid(
        status, "default %d has shape %s, but for a feature of shape %s must %s", i,
        SHAPE_STRING(given), SHAPE_STRING(wanted),
        is_padded ? "be the one value to pad it with" : "have that shape, or be empty");
  }
  return TF_OK;
}

TF_Code feature_keys_rule(const feature_layout *self, const rule_inputs *inputs, int first,
                          TF_Status *status) {
  static const char *const kinds[] = {"sparse", "dense", "ragged"};
  for (int kind = 0; kind < FEATURE_KINDS; kind++) {
    int64_t count;
    STATUS_RETURN_IF_ERROR(rule_count(rule_shape(inputs, first + kind), &count, status));
    if (!rule_merge_dim(&count, self->counts[kind]))
      return status_invalid(status, "there are %lld keys for %d %s features", (long long)count,
                            self->counts[kind], kinds[kind]);
  }
  return TF_OK;
}

TF_Code feature_batch_rule(const feature_layout *self, const rule_inputs *inputs, int least_rank,
                           TF_Status *status) {
  shape examples = rule_shape(inputs, 0), names = rule_shape(inputs, 1);
  int64_t count, name_count;
  STATUS_RETURN_IF_ERROR(rule_rank_between(examples, least_rank, 1, "serialized", status));
  if (!rule_is_in_kernel(inputs))
    STATUS_RETURN_IF_ERROR(rule_rank_between(names, least_rank, 1, "the tensor of names", status));
  STATUS_RETURN_IF_ERROR(rule_count(examples, &count, status));
  STATUS_RETURN_IF_ERROR(rule_count(names, &name_count, status));
  if (name_count <= 0 || count == SHAPE_UNKNOWN ||
      (self->group == FEATURES_OF_EXAMPLE ? shape_equal(names, examples) : name_count == count))
    return TF_OK;
  return status_invalid(
      status, "the names have shape %s, but must be empty or have the examples' shape, %s",
      SHAPE_STRING(names), SHAPE_STRING(examples));
}

void feature_layout_infer(const feature_layout *self, TF_ShapeInferenceContext *context,
                          shape batch, TF_Status *status) {
  bool is_list = self->group == FEATURE_LISTS;
  int64_t rank = batch.rank == SHAPE_UNKNOWN ? SHAPE_UNKNOWN : batch.rank + 1 + is_list;
  for (int i = 0; i < self->counts[FEATURE_SPARSE]; i++)
    sparse_infer(context, feature_output(self, FEATURE_SPARSE, i, 0), self->counts[FEATURE_SPARSE],
                 SHAPE_UNKNOWN, rank, status);
  for (int i = 0; batch.rank != SHAPE_UNKNOWN && i < self->counts[FEATURE_DENSE]; i++) {
    shape_buffer dense;
    feature_dense_shape(self, i, batch, SHAPE_UNKNOWN, &dense);
    rows_infer(context, feature_output(self, FEATURE_DENSE, i, 0), shape_of(&dense), status);
    if (is_list) rows_infer(context, feature_output(self, FEATURE_DENSE, i, 1), batch, status);
  }
  int64_t splits = rows_split_count(batch.rank == 0 ? 1 : rule_dim(batch, 0));
  for (int i = 0; i < self->counts[FEATURE_RAGGED]; i++)
    for (int part = 0; part < 2 + is_list; part++)
      rows_infer_vector(context, feature_output(self, FEATURE_RAGGED, i, part),
                        part == 1 ? splits : SHAPE_UNKNOWN, status);
}

void feature_dense_shape(const feature_layout *self, int number, shape batch, int64_t length,
                         shape_buffer *out) {
  shape own = attr_as_shape(self->dense_shapes[number]);
  shape_buffer_set(out, batch);
  if (self->group == FEATURE_LISTS) out->dims[out->rank++] = length;
  for (int i = 0; i < own.rank; i++)
    out->dims[out->rank++] = own.dims[i] == SHAPE_UNKNOWN ? length : own.dims[i];
}
