#include "core/attr_set.h"

#include "core/pool.h"

static void free_entries(attr_set *set) {
  pool_give(set->entries, set->capacity * sizeof *set->entries);
}

void attr_set_release_contents(attr_set *set) {
  for (uint32_t i = 0; i < set->count; i++) attr_release(set->entries[i].value);
  if (set->capacity <= ATTR_SET_INLINE) return;
  free_entries(set);
  intern_refs_destroy(&set->names);
}

TF_Code attr_set_grow(attr_set *set, TF_Status *status) {
  if (set->count == ATTR_SET_MAX)
    return status_invalid(status, "a node can have at most %d attributes", ATTR_SET_MAX);
  uint16_t capacity = set->capacity < 16 ? 16 : (uint16_t)(2 * set->capacity);
  attr_entry *entries = pool_take(capacity * sizeof *entries);
  if (!entries) return status_no_memory(status);
  memcpy(entries, set->entries, set->count * sizeof *entries);
  if (set->capacity > ATTR_SET_INLINE)
    free_entries(set);
  else
    set->names = (intern_refs){0};
  set->entries = entries;
  set->capacity = capacity;
  return TF_OK;
}

COLD TF_Code attr_set_add_counted(attr_set *set, const char *name, attr_value value,
                                  TF_Status *status) {
  TF_Code code = TF_OK;
  if (attr_set_lookup(set, name)) goto done;
  if (set->capacity == ATTR_SET_INLINE || set->count == set->capacity)
    STATUS_TRY(attr_set_grow(set, status));
  interned held = intern_held(&set->names, name, strlen(name));
  if (held) return attr_set_add_borrowed(set, held, value, status);
  code = status_no_memory(status);
done:
  attr_release(value);
  return code;
}

bool attr_set_equal(const attr_set *a, const attr_set *b) {
  if (a->hash != b->hash || a->count != b->count) return false;
  for (uint32_t i = 0; i < a->count; i++) {
    const attr_entry *entry = &a->entries[i];
    const attr_value *other = LIKELY(b->entries[i].name == entry->name)
                                  ? &b->entries[i].value
                                  : attr_set_find(b, entry->name);
    if (!other || !attr_equal(entry->value, *other)) return false;
  }
  return true;
}

const attr_value *attr_set_lookup(const attr_set *set, const char *name) {
  for (uint32_t i = 0; i < set->count; i++)
    if (strcmp(set->entries[i].name, name) == 0) return &set->entries[i].value;
  return NULL;
}

TF_Code attr_set_merge(attr_set *set, const attr_set *from, TF_Status *status) {
  for (uint32_t i = 0; i < from->count; i++)
    STATUS_RETURN_IF_ERROR(
        attr_set_add(set, from->entries[i].name, attr_retain(from->entries[i].value), status));
  return TF_OK;
}

TF_Code attr_set_get(const attr_set *set, const char *name, attr_kind kind, bool is_list,
                     attr_value *out_borrowed, TF_Status *status) {
  const attr_value *value = attr_set_lookup(set, name);
  if (!value) return status_set(status, TF_NOT_FOUND, "there is no attribute %s", QUOTED(name));
  if (!attr_is(*value, kind, is_list)) {
    status_format(status, TF_INVALID_ARGUMENT, "attribute %s is not %s %s, but the %s ",
                  QUOTED(name), is_list ? "a list of" : "of kind", attr_kind_name(kind),
                  attr_kind_name(value->kind));
    attr_describe(status_text(status), *value);
    return TF_INVALID_ARGUMENT;
  }
  *out_borrowed = *value;
  return TF_OK;
}
