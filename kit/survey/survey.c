/* The regions of one point are merged along the last axis, those along the one before, and so on.
 */
#include "kit/survey/survey.h"

#include "registry/match.h"

/* More regions than this are not compared with each other, so that a survey stays quick. */
enum { REMEMBERED_ANSWERS = 512, MOST_COMPARED = 256 };

typedef struct survey_answer {
  attr_value part; /* as a function; ATTR_NONE at first */
  bool fits;
} survey_answer;

static void delete_regions(survey_region *region) {
  for (survey_region *next; region; region = next) {
    next = region->next;
    recipe_destroy(&region->written);
    status_destroy(&region->failure);
    mem_free(region);
  }
}

/* One point */

static bool part_fits(survey *self, const match_query *whole, const recipe_part *part) {
  size_t length = strlen(part->op);
  survey_answer *known =
      &self->answers[hash_mix(part->attrs.hash, hash_bytes(part->op, length)) % REMEMBERED_ANSWERS];
  if (known->part.kind == ATTR_FUNC && strcmp(attr_bytes(known->part), part->op) == 0 &&
      known->part.blob->func_attrs && attr_set_equal(known->part.blob->func_attrs, &part->attrs))
    return known->fits;
  attr_release(known->part);
  match_query query;
  const kernel_def *kernel;
  TF_Code code = match_part(whole, self->kernel, part, self->device_type, &query, &kernel, NULL);
  self->lacks_memory |= code == TF_RESOURCE_EXHAUSTED;
  self->lacks_memory |=
      attr_make_func(&known->part, part->op, length, &part->attrs, NULL) == TF_RESOURCE_EXHAUSTED;
  return known->fits = code == TF_OK && kernel;
}

static bool have_same_names(const recipe_part *a, const recipe_part *b) {
  bool are_same = strcmp(a->op, b->op) == 0 && a->attrs.count == b->attrs.count;
  for (uint32_t i = 0; are_same && i < a->attrs.count; i++)
    are_same = a->attrs.entries[i].name == b->attrs.entries[i].name;
  return are_same;
}

static bool are_equal(attr_value a, attr_value b) {
  return (survey_ignores(a) && survey_ignores(b)) || attr_equal(a, b);
}

static bool is_repeat(const recipe_part *part, recipe_part *const *earlier, int count) {
  for (int k = 0; k < count; k++) {
    bool is_same = have_same_names(part, earlier[k]);
    for (uint32_t i = 0; is_same && i < part->attrs.count; i++)
      is_same = are_equal(part->attrs.entries[i].value, earlier[k]->attrs.entries[i].value);
    if (is_same) return true;
  }
  return false;
}

static void drop_repeats(recipe *written) {
  int kept = 0;
  for (int i = 0; i < written->part_count; i++) {
    if (is_repeat(written->parts[i], written->parts, kept))
      attr_set_destroy(&written->parts[i]->attrs);
    else
      written->parts[kept++] = written->parts[i];
  }
  written->part_count = kept;
}

/* Returns whether the point belongs to a region. */
static bool write_point(survey *self, const attr_set *attrs, survey_region *region) {
  recipe *written = &region->written;
  match_query query = match_query_of(self->entry, attrs);
  TF_Code code = recipe_write(written, &self->kernel->code, self->entry->registry, query.def, attrs,
                              &region->failure);
  self->lacks_memory |= code == TF_RESOURCE_EXHAUSTED;
  bool belongs = code == TF_OK ? !written->is_declined : !self->device_type;
  for (int i = 0; belongs && self->device_type && i < written->part_count; i++)
    belongs = part_fits(self, &query, written->parts[i]);
  if (code != TF_OK || self->device_type) recipe_destroy(written);
  drop_repeats(written);
  return belongs;
}

/* `at` has the index of a value for each axis. */
static survey_region *try_point(survey *self, const int *at) {
  survey_region *region =
      mem_zeroed(1, sizeof *region + (size_t)self->axis_count * sizeof *region->values);
  self->lacks_memory |= !region;
  attr_set attrs;
  attr_set_init(&attrs);
  for (int i = 0; i < self->axis_count && !self->lacks_memory; i++) {
    const survey_axis *axis = &self->axes[i];
    region->values[i] = UINT64_C(1) << at[i];
    self->lacks_memory = attr_set_add_borrowed(&attrs, axis->attr->name,
                                               attr_retain(axis->values[at[i]]), NULL) != TF_OK;
  }
  bool belongs = !self->lacks_memory && write_point(self, &attrs, region);
  attr_set_destroy(&attrs);
  if (belongs) return region;
  delete_regions(region);
  return NULL;
}

/* Merging */

static bool is_placeholder(attr_value value, const survey_axis *axis) {
  return value.kind == ATTR_PLACEHOLDER && strcmp(attr_bytes(value), axis->attr->name) == 0;
}

/* Whether each attribute of a part is the same in both regions, or has the axis's value in each.
 * With `does_merge`, those of the second sort become placeholders in `region`. */
static bool unify(survey *self, survey_region *region, const survey_region *added, int along,
                  bool does_merge) {
  const survey_axis *axis = &self->axes[along];
  uint64_t so_far = region->values[along];
  bool has_one = (so_far & (so_far - 1)) == 0;
  attr_value first = axis->values[__builtin_ctzll(so_far)];
  attr_value next = axis->values[__builtin_ctzll(added->values[along])];
  for (int p = 0; p < region->written.part_count; p++) {
    recipe_part *part = region->written.parts[p];
    const recipe_part *other = added->written.parts[p];
    if (!have_same_names(part, other)) return false;
    for (uint32_t i = 0; i < part->attrs.count; i++) {
      attr_value *own = &part->attrs.entries[i].value, theirs = other->attrs.entries[i].value;
      if (are_equal(*own, theirs)) continue;
      if (!attr_equal(theirs, next)) return false;
      if (is_placeholder(*own, axis)) continue;
      if (!has_one || !attr_equal(*own, first)) return false;
      if (!does_merge) continue;
      attr_release(*own);
      part->attrs.has_blobs = true;
      interned name = axis->attr->name;
      self->lacks_memory |=
          attr_make_bytes(own, ATTR_PLACEHOLDER, name, strlen(name), NULL) != TF_OK;
    }
  }
  return true;
}

static bool merge(survey *self, survey_region *region, const survey_region *added, int along) {
  if ((region->values[along] & added->values[along]) ||
      region->written.part_count != added->written.part_count ||
      (region->failure.code == TF_OK) != (added->failure.code == TF_OK))
    return false;
  for (int i = along + 1; i < self->axis_count; i++)
    if (region->values[i] != added->values[i]) return false;
  if (!unify(self, region, added, along, false)) return false;
  unify(self, region, added, along, true);
  region->values[along] |= added->values[along];
  return true;
}

/* The regions of the points that have the values `at` on the axes before `along`. */
static survey_region *explore(survey *self, int *at, int along) {
  if (along == self->axis_count) return try_point(self, at);
  survey_region *regions = NULL, **end = &regions;
  for (at[along] = 0; at[along] < self->axes[along].count && !self->lacks_memory; at[along]++) {
    for (survey_region *added = explore(self, at, along + 1), *next; added; added = next) {
      next = added->next;
      added->next = NULL;
      bool is_merged = false;
      survey_region *region = regions;
      for (int i = 0; region && i < MOST_COMPARED && !is_merged; region = region->next, i++)
        is_merged = merge(self, region, added, along);
      if (is_merged) {
        delete_regions(added);
      } else {
        *end = added;
        end = &added->next;
      }
    }
  }
  return regions;
}

TF_Code survey_run(survey *out, const op_entry *entry, const kernel_def *kernel,
                   const char *device_type, TF_Status *status) {
  *out = (survey){entry, kernel, .device_type = device_type};
  STATUS_RETURN_IF_ERROR(survey_choose_axes(out, status));
  int *at = mem_zeroed((size_t)out->axis_count, sizeof *at);
  out->answers = mem_zeroed(REMEMBERED_ANSWERS, sizeof *out->answers);
  out->lacks_memory = !at || !out->answers;
  if (!out->lacks_memory) out->regions = explore(out, at, 0);
  mem_free(at);
  return out->lacks_memory ? status_no_memory(status) : TF_OK;
}

void survey_destroy(survey *self) {
  delete_regions(self->regions);
  for (int i = 0; i < self->axis_count; i++)
    for (int k = 0; k < self->axes[i].count; k++) attr_release(self->axes[i].values[k]);
  for (int i = 0; self->answers && i < REMEMBERED_ANSWERS; i++) attr_release(self->answers[i].part);
  mem_free(self->axes);
  mem_free(self->answers);
}

bool survey_is_narrow(const survey *self, const survey_region *region, int axis) {
  return self->axes[axis].is_cut ||
         __builtin_popcountll(region->values[axis]) < self->axes[axis].count;
}

TF_Code survey_values(const survey *self, const survey_region *region, int axis, attr_value *out,
                      TF_Status *status) {
  uint64_t values = region->values[axis];
  STATUS_RETURN_IF_ERROR(attr_begin_list(out, __builtin_popcountll(values), status));
  for (attr_value *item = attr_items(*out); values; values &= values - 1)
    *item++ = attr_retain(self->axes[axis].values[__builtin_ctzll(values)]);
  return attr_end_list(out, TF_OK);
}
