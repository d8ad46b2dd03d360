/* The table of features, and the first pass over a batch, which finds and counts their values. */
#include "core/hash.h"
#include "ops/host.h"
#include "ops/parsing/features.h"

static void describe_dense(feature *self, shape dims, const TF_Tensor *default_value) {
  self->shape = dims;
  self->is_padded = dims.rank > 0 && dims.dims[0] == SHAPE_UNKNOWN;
  self->size = rule_span(dims, self->is_padded, dims.rank);
  self->default_value = default_value;
  self->may_be_missing = default_value && default_value->count > 0;
}

bool feature_table_init(feature_table *self, TF_OpKernelContext *context,
                        const feature_layout *layout, TF_Tensor *const *defaults) {
  const int *counts = layout->counts;
  *self = (feature_table){
      layout, context->inputs[0],
      .count = counts[FEATURE_SPARSE] + counts[FEATURE_DENSE] + counts[FEATURE_RAGGED]};
  size_t count = (size_t)self->count, slots = 4, cell_bytes;
  while (slots < 4 * count) slots *= 2;
  self->slot_mask = slots - 1;
  self->features = mem_zeroed(1, count * sizeof(feature) + slots * sizeof(feature *));
  if (!self->features) return status_no_memory(&context->status) == TF_OK;
  self->slots = (feature **)(self->features + count);
  feature *next = self->features;
  for (int kind = 0; kind < FEATURE_KINDS; kind++) {
    for (int i = 0; i < counts[kind]; i++, next++) {
      int values = feature_output(layout, kind, i, kind == FEATURE_SPARSE);
      *next = (feature){.kind = kind, .number = i, .dtype = context->plan->outputs[values].dtype};
      if (kind == FEATURE_DENSE)
        describe_dense(next, attr_as_shape(layout->dense_shapes[i]), defaults ? defaults[i] : NULL);
    }
  }
  if (!__builtin_mul_overflow(count * sizeof(feature_cell), self->examples->count, &cell_bytes))
    self->cells = mem_alloc(cell_bytes);
  return self->cells || status_no_memory(&context->status) == TF_OK;
}

void feature_table_destroy(feature_table *self) {
  mem_free(self->features);
  mem_free(self->cells);
}

void feature_keys_from_vectors(feature_table *self, TF_Tensor *const *vectors) {
  for (feature *each = self->features; each < self->features + self->count; each++)
    each->key = string_reader_at(vectors[each->kind], each->number);
}

void feature_keys_from_list(feature_table *self, feature_kind kind, attr_value list) {
  for (feature *each = self->features; each < self->features + self->count; each++) {
    if (each->kind != kind) continue;
    attr_value key = attr_items(list)[each->number];
    each->key = wire_of(attr_bytes(key), attr_length(key));
  }
}

/* The slot that has this key, or else the empty one where it belongs. */
static ALWAYS_INLINE feature **slot_for(const feature_table *self, proto_reader key) {
  size_t length = wire_length(key);
  for (size_t at = hash_bytes(wire_chars(key), length);; at++) {
    feature **slot = &self->slots[at & self->slot_mask];
    if (!*slot || (wire_length((*slot)->key) == length &&
                   hash_bytes_equal(wire_chars((*slot)->key), wire_chars(key), length)))
      return slot;
  }
}

feature *feature_table_find(const feature_table *self, proto_reader key) {
  return *slot_for(self, key);
}

TF_Code feature_table_index(feature_table *self, TF_Status *status) {
  for (feature *each = self->features; each < self->features + self->count; each++) {
    feature **slot = slot_for(self, each->key);
    /* The codes are TensorFlow's. */
    TF_Code code = self->layout->group == FEATURES_OF_EXAMPLE ? TF_INTERNAL : TF_INVALID_ARGUMENT;
    if (*slot)
      return status_set(status, code, "the feature %s is asked for twice; the keys must differ",
                        WIRE_QUOTED(each->key));
    *slot = each;
  }
  return TF_OK;
}

/* Notes where each wanted feature is. Of several entries with one key the last counts. */
static bool find_features(const feature_table *self, proto_reader example, feature_cell *cells) {
  bool is_list = self->layout->group == FEATURE_LISTS;
  bool skips_blanks = self->layout->group == FEATURES_OF_EXAMPLE;
  while (example.at < example.end) {
    proto_field field;
    if (!proto_read_field(&example, &field)) return false;
    if (field.number != 1U + is_list || !field.has_length) continue;
    for (proto_reader map = field.bytes, key, value; map.at < map.end;) {
      if (!example_take_entry(&map, &key, &value)) return false;
      const feature *found = *slot_for(self, key);
      if (!found) continue;
      /* As in TensorFlow, one that does not even have an empty list may count as missing. */
      if (value.at == value.end && skips_blanks &&
          (found->kind == FEATURE_DENSE || self->examples->rank == 0))
        continue;
      cells[found - self->features] = (feature_cell){value.at, (uint32_t)wire_length(value), 0};
    }
  }
  return true;
}

static COLD TF_Code refuse_values(const feature *self, proto_reader values, int64_t count,
                                  TF_Status *status) {
  TF_DataType given = example_feature_type(values);
  if (count < 0 && given != DTYPE_NONE && given != self->dtype)
    return status_invalid(status, "holds %s values, but must hold %s", dtype_name(given),
                          dtype_name(self->dtype));
  if (count < 0) return status_invalid(status, "is malformed or cut off");
  return status_invalid(status, "has %lld values, but its shape %s needs %s%lld", (long long)count,
                        SHAPE_STRING(self->shape), self->is_padded ? "a multiple of " : "",
                        (long long)self->size);
}

/* Checks one Feature. */
static ALWAYS_INLINE TF_Code count_values(const feature *self, proto_reader values, uint32_t *out,
                                          TF_Status *status) {
  int64_t count = example_count_values(values, self->dtype);
  *out = (uint32_t)count;
  if (LIKELY(self->kind == FEATURE_DENSE ? count == self->size : count >= 0)) return TF_OK;
  if (self->is_padded && count >= 0 && self->size > 0 && count % self->size == 0) return TF_OK;
  return refuse_values(self, values, count, status);
}

static TF_Code count_steps(const feature *self, proto_reader steps, uint32_t *out,
                           TF_Status *status) {
  for (proto_reader values; steps.at < steps.end; ++*out) {
    if (!example_take(&steps, EXAMPLE_TAG(1), &values))
      return refuse_values(self, (proto_reader){0}, -1, status);
    if (count_values(self, values, &(uint32_t){0}, status) == TF_OK) continue;
    status_prefix(status, "at step %u ", *out);
    return TF_INVALID_ARGUMENT;
  }
  return TF_OK;
}

static TF_Code scan_example(const feature_table *self, int64_t index, TF_Status *status) {
  proto_reader example = string_reader_at(self->examples, index);
  feature_cell *cell = self->cells + index * self->count;
  bool is_list = self->layout->group == FEATURE_LISTS;
  memset(cell, 0, self->count * sizeof *cell);
  if (wire_length(example) > PROTO_MAX_SIZE || !find_features(self, example, cell))
    return status_invalid(
        status, "%s is no serialized %s, or is cut off", WIRE_QUOTED(example),
        self->layout->group == FEATURES_OF_EXAMPLE ? "tf.Example" : "tf.SequenceExample");
  for (const feature *each = self->features; each < self->features + self->count; each++, cell++) {
    TF_Code code = TF_OK;
    if (cell->at && is_list)
      code = count_steps(each, feature_cell_bytes(*cell), &cell->count, status);
    else if (cell->at)
      code = count_values(each, feature_cell_bytes(*cell), &cell->count, status);
    else if (each->kind == FEATURE_DENSE && !each->may_be_missing)
      code = status_invalid(status, "is missing, and has no default");
    if (LIKELY(code == TF_OK)) continue;
    status_prefix(status, "the feature %s ", WIRE_QUOTED(each->key));
    return code;
  }
  return TF_OK;
}

typedef struct scan_job {
  const feature_table *table;
  atomic_bool has_failed;
} scan_job;

static void scan_examples(void *job, int64_t begin, int64_t end) {
  scan_job *self = job;
  while (begin < end && scan_example(self->table, begin, NULL) == TF_OK) begin++;
  if (begin < end) self->has_failed = true;
}

/* Finds the first example that is wrong, and says why. */
static COLD void explain_failure(const feature_table *self, TF_Status *status) {
  int64_t index = 0;
  while (index + 1 < self->examples->count && scan_example(self, index, NULL) == TF_OK) index++;
  scan_example(self, index, status);
  if (self->names && self->names->count > 0)
    status_prefix(status, "example %lld, named %s: ", (long long)index,
                  WIRE_QUOTED(string_reader_at(self->names, index)));
  else
    status_prefix(status, "example %lld: ", (long long)index);
}

bool feature_table_scan(feature_table *self, TF_OpKernelContext *context) {
  enum { CELL_WORK = 800 };
  scan_job job = {self, false};
  kernel_parallel_for(context, self->examples->count, (int64_t)(self->count + 1) * CELL_WORK,
                      scan_examples, &job);
  if (job.has_failed) explain_failure(self, &context->status);
  return !job.has_failed;
}
