#include "registry/spelling.h"

const char *spelling_closest_attr(const op_def *def, const char *name) {
  spelling search = spelling_of(name);
  for (int i = 0; i < def->attr_count; i++)
    spelling_consider(&search, def->attrs[i].name, strlen(def->attrs[i].name));
  return search.closest;
}

const char *spelling_closest_arg(const op_def *def, const char *name) {
  spelling search = spelling_of(name);
  for (int i = 0; i < def->input_count; i++)
    spelling_consider(&search, def->inputs[i].name, strlen(def->inputs[i].name));
  for (int i = 0; i < def->output_count; i++)
    spelling_consider(&search, def->outputs[i].name, strlen(def->outputs[i].name));
  return search.closest;
}

const char *spelling_stray_attr(const op_def *def, const attr_set *attrs, interned wanted) {
  for (uint32_t i = 0; def && i < attrs->count; i++) {
    interned name = attrs->entries[i].name;
    if (!op_def_find_attr(def, name) && spelling_closest_attr(def, name) == wanted) return name;
  }
  return NULL;
}

void spelling_point_out_stray(text *out, const op_def *def, const attr_set *attrs,
                              interned missing) {
  const char *stray = spelling_stray_attr(def, attrs, missing);
  if (stray) text_format(out, ". Is %s a slip for %s?", QUOTED(stray), QUOTED(missing));
}

const char *spelling_misspelling_of(const op_def *def, const attr_set *attrs, const op_attr *attr) {
  enum { SHORTEST_WITH_EDIT = 4 };
  if (attr->default_value.kind == ATTR_NONE || attr_set_find(attrs, attr->name)) return NULL;
  spelling search = spelling_of(attr->name);
  for (const attr_entry *given = attrs->entries; given < attrs->entries + attrs->count; given++) {
    if (given->name[0] == '_' || op_def_find_attr(def, given->name)) continue;
    /* A string may be the text of any value, as on a command line. */
    search.distance = search.length >= SHORTEST_WITH_EDIT &&
                      (given->value.kind == ATTR_STRING ||
                       op_attr_check_value(attr, given->value, NULL) == TF_OK);
    if (spelling_is_close(&search, given->name, strlen(given->name))) return given->name;
  }
  return NULL;
}
