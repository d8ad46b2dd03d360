/* The ops that parse tf.Example and tf.SequenceExample. They differ in where their keys come from:
 * vectors, scalars or attributes. */
#include "ops/parsing/features.h"

typedef enum key_source { KEYS_IN_VECTORS, KEYS_IN_SCALARS, KEYS_IN_ATTRS } key_source;

typedef struct parser_form {
  key_source keys;
  bool is_sequence, is_single;
  /* For KEYS_IN_ATTRS: the sparse and the dense keys of each group. */
  const char *key_attrs[2][2];
} parser_form;

static const parser_form example_v2 = {.keys = KEYS_IN_VECTORS},
                         example_v1 = {.keys = KEYS_IN_SCALARS};
static const parser_form single_example = {
    .keys = KEYS_IN_ATTRS, .is_single = true, .key_attrs = {{"sparse_keys", "dense_keys"}}};
static const parser_form sequence_v2 = {.keys = KEYS_IN_VECTORS, .is_sequence = true};
static const parser_form sequence_v1 = {
    .keys = KEYS_IN_ATTRS,
    .is_sequence = true,
    .key_attrs = {{"context_sparse_keys", "context_dense_keys"},
                  {"feature_list_sparse_keys", "feature_list_dense_keys"}}};

enum { FIRST_KEYS = 2, MAY_BE_MISSING = FIRST_KEYS + 2 * FEATURE_KINDS };

/* What the attributes say. A sequence has two groups of features: its context, and its lists. */
typedef struct parser {
  const parser_form *form;
  int group_count, first_default;
  feature_layout layouts[2];
  attr_value keys[2][2], missing_keys;
} parser;

static TF_Code read_key_attrs(const attr_set *attrs, parser *self, TF_Status *status) {
  for (int group = 0; group < self->group_count; group++) {
    for (int kind = FEATURE_SPARSE; kind <= FEATURE_DENSE; kind++) {
      const char *name = self->form->key_attrs[group][kind];
      attr_value *keys = &self->keys[group][kind];
      STATUS_RETURN_IF_ERROR(attr_set_get(attrs, name, ATTR_STRING, true, keys, status));
      if (attr_length(*keys) != (size_t)self->layouts[group].counts[kind])
        return status_invalid(status, "%s has %zu keys for %d features", name, attr_length(*keys),
                              self->layouts[group].counts[kind]);
    }
  }
  if (!self->form->is_sequence) return TF_OK;
  return attr_set_get(attrs, "feature_list_dense_missing_assumed_empty", ATTR_STRING, true,
                      &self->missing_keys, status);
}

static TF_Code read_parser(const attr_set *attrs, const parser_form *form, parser *out,
                           TF_Status *status) {
  feature_layout *first = &out->layouts[0];
  *out = (parser){.form = form,
                  .group_count = 1 + form->is_sequence,
                  .first_default = form->is_single ? 1 : FIRST_KEYS};
  STATUS_RETURN_IF_ERROR(feature_layout_read(
      attrs, form->is_sequence ? FEATURES_OF_CONTEXT : FEATURES_OF_EXAMPLE, 0, first, status));
  if (form->is_sequence)
    STATUS_RETURN_IF_ERROR(
        feature_layout_read(attrs, FEATURE_LISTS, first->end_output, &out->layouts[1], status));
  if (form->keys == KEYS_IN_ATTRS) return read_key_attrs(attrs, out, status);
  if (form->keys == KEYS_IN_SCALARS)
    out->first_default += first->counts[FEATURE_SPARSE] + first->counts[FEATURE_DENSE];
  else
    out->first_default = form->is_sequence ? MAY_BE_MISSING + 1 : FIRST_KEYS + FEATURE_KINDS;
  return TF_OK;
}

/* Gives the shape of the batch. */
static TF_Code parser_rule(const parser *self, const rule_inputs *inputs, shape *out,
                           TF_Status *status) {
  static const int64_t unknown = SHAPE_UNKNOWN;
  const parser_form *form = self->form;
  STATUS_RETURN_IF_ERROR(
      feature_defaults_rule(&self->layouts[0], inputs, self->first_default, status));
  *out = rule_shape(inputs, 0);
  if (form->is_single) {
    STATUS_RETURN_IF_ERROR(rule_rank(*out, 0, "serialized", status));
    *out = (shape){0};
    return TF_OK;
  }
  STATUS_RETURN_IF_ERROR(
      feature_batch_rule(&self->layouts[0], inputs, form->keys != KEYS_IN_VECTORS, status));
  if (form->keys != KEYS_IN_VECTORS && out->rank == SHAPE_UNKNOWN) *out = (shape){1, &unknown};
  for (int i = FIRST_KEYS; form->keys == KEYS_IN_SCALARS && i < self->first_default; i++)
    STATUS_RETURN_IF_ERROR(rows_single_rule(rule_shape(inputs, i), "a key", status));
  if (form->keys != KEYS_IN_VECTORS) return TF_OK;
  for (int group = 0; group < self->group_count; group++)
    STATUS_RETURN_IF_ERROR(feature_keys_rule(&self->layouts[group], inputs,
                                             FIRST_KEYS + group * FEATURE_KINDS, status));
  if (!form->is_sequence) return TF_OK;
  int64_t flags;
  STATUS_RETURN_IF_ERROR(rule_count(rule_shape(inputs, MAY_BE_MISSING), &flags, status));
  if (rule_merge_dim(&flags, self->layouts[1].counts[FEATURE_DENSE])) return TF_OK;
  return status_invalid(status,
                        "feature_list_dense_missing_assumed_empty has %lld flags for %d features",
                        (long long)flags, self->layouts[1].counts[FEATURE_DENSE]);
}

static void infer_parse(TF_ShapeInferenceContext *context, const parser_form *form,
                        TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  parser self;
  shape batch;
  if (read_parser(&context->attrs, form, &self, status) != TF_OK ||
      parser_rule(&self, &inputs, &batch, status) != TF_OK)
    return;
  for (int group = 0; group < self.group_count; group++)
    feature_layout_infer(&self.layouts[group], context, batch, status);
}

static void *create_parser(TF_OpKernelConstruction *construction) {
  parser *self = kernel_new_state(construction, sizeof *self);
  if (self)
    read_parser(&construction->attrs, construction->plan->code.data, self, &construction->status);
  return self;
}

static TF_Code give_keys(const parser *self, int group, TF_OpKernelContext *context,
                         feature_table *table) {
  TF_Tensor *const *keys = context->inputs + FIRST_KEYS;
  if (self->form->keys == KEYS_IN_VECTORS)
    feature_keys_from_vectors(table, keys + (ptrdiff_t)group * FEATURE_KINDS);
  for (int i = 0; self->form->keys == KEYS_IN_SCALARS && i < table->count; i++)
    table->features[i].key = string_reader_at(keys[i], 0);
  for (int kind = FEATURE_SPARSE; self->form->keys == KEYS_IN_ATTRS && kind <= FEATURE_DENSE;
       kind++)
    feature_keys_from_list(table, kind, self->keys[group][kind]);
  return feature_table_index(table, &context->status);
}

static void allow_missing_lists(const parser *self, const TF_OpKernelContext *context,
                                feature_table *table) {
  if (self->form->keys == KEYS_IN_VECTORS) {
    const bool *flags = tensor_data(context->inputs[MAY_BE_MISSING]);
    for (feature *each = table->features; each < table->features + table->count; each++)
      if (each->kind == FEATURE_DENSE) each->may_be_missing = flags[each->number];
    return;
  }
  for (size_t i = 0; i < attr_length(self->missing_keys); i++) {
    attr_value key = attr_items(self->missing_keys)[i];
    feature *found = feature_table_find(table, wire_of(attr_bytes(key), attr_length(key)));
    if (found) found->may_be_missing = true;
  }
}

static bool scan_group(const parser *self, int group, TF_OpKernelContext *context,
                       feature_table *table) {
  TF_Tensor *const *defaults = group == 0 ? context->inputs + self->first_default : NULL;
  if (!feature_table_init(table, context, &self->layouts[group], defaults) ||
      give_keys(self, group, context, table) != TF_OK)
    return false;
  if (!self->form->is_single) table->names = context->inputs[1];
  if (group == 1) allow_missing_lists(self, context, table);
  return feature_table_scan(table, context);
}

static void compute_parse(void *state, TF_OpKernelContext *context) {
  const parser *self = state;
  rule_inputs inputs = kernel_rule_inputs(context);
  feature_table tables[2] = {0};
  bool is_good = parser_rule(self, &inputs, &(shape){0}, &context->status) == TF_OK;
  for (int group = 0; is_good && group < self->group_count; group++)
    is_good = scan_group(self, group, context, &tables[group]);
  for (int group = 0; is_good && group < self->group_count; group++)
    is_good = feature_table_output(&tables[group], context);
  for (int group = 0; group < 2; group++) feature_table_destroy(&tables[group]);
}

#define SHAPE_FUNCTION_OF(form)                                                    \
  static void infer_##form(TF_ShapeInferenceContext *context, TF_Status *status) { \
    infer_parse(context, &(form), status);                                         \
  }
SHAPE_FUNCTION_OF(example_v1)
SHAPE_FUNCTION_OF(example_v2)
SHAPE_FUNCTION_OF(single_example)
SHAPE_FUNCTION_OF(sequence_v1)
SHAPE_FUNCTION_OF(sequence_v2)

#define PARSER(form)                                           \
  KERNEL(.devices = ON_CPU, .code = {.create = create_parser,  \
                                     .compute = compute_parse, \
                                     .destroy = mem_free,      \
                                     .data = &(form),          \
                                     .ignores_float_mode = true})

static const builtin_op ops[] = {
    OP("ParseExample", infer_example_v1, PARSER(example_v1)),
    OP("ParseExampleV2", infer_example_v2, PARSER(example_v2)),
    OP("ParseSingleExample", infer_single_example, PARSER(single_example)),
    OP("ParseSequenceExample", infer_sequence_v1, PARSER(sequence_v1)),
    OP("ParseSequenceExampleV2", infer_sequence_v2, PARSER(sequence_v2)),
};

OP_TABLE(parsing_example_ops, ops);
