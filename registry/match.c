#include "registry/match.h"

#include "registry/recipe.h"
#include "registry/spelling.h"

match_query match_query_of(const op_entry *entry, const attr_set *attrs) {
  const attr_value *label = attr_set_find(attrs, entry->registry->label_attr);
  bool labelled = label && label->kind == ATTR_STRING && attr_length(*label) > 0;
  return (match_query){entry, op_entry_def(entry), attrs, labelled ? attr_bytes(*label) : NULL,
                       labelled ? attr_length(*label) : 0};
}

static bool allows_type(const kernel_constraint *constraint, attr_value type) {
  if ((uint64_t)type.bits < 64) return dtype_set_has(constraint->types, attr_as_type(type));
  return attr_list_contains(constraint->allowed, type);
}

static constraint_verdict match_types(const kernel_constraint *constraint, attr_value value) {
  if (value.kind == ATTR_TYPE && attr_as_type(value) != DTYPE_NONE)
    return allows_type(constraint, value) ? CONSTRAINT_HOLDS : CONSTRAINT_FAILS;
  if (value.kind == ATTR_NONE) return CONSTRAINT_HOLDS; /* an early GraphDef's empty list */
  if (!attr_is(value, ATTR_TYPE, true)) return CONSTRAINT_ATTR_WRONG_KIND;
  constraint_verdict verdict = CONSTRAINT_HOLDS;
  for (size_t i = 0; i < attr_length(value); i++) {
    attr_value item = attr_items(value)[i];
    if (!dtype_is_named(attr_as_type(item))) return CONSTRAINT_ATTR_WRONG_KIND;
    if (!allows_type(constraint, item)) verdict = CONSTRAINT_FAILS;
  }
  return verdict;
}

constraint_verdict match_constraint(const match_query *query, const kernel_constraint *constraint) {
  if (constraint->kind == ATTR_NONE || constraint->kind == ATTR_LIST) return CONSTRAINT_UNUSABLE;
  const attr_value *value = op_def_attr_value(query->def, query->attrs, constraint->attr);
  if (!value) return CONSTRAINT_ATTR_MISSING;
  if (constraint->kind == ATTR_TYPE) return match_types(constraint, *value);
  if (value->kind != constraint->kind) return CONSTRAINT_ATTR_WRONG_KIND;
  return attr_list_contains(constraint->allowed, *value) ? CONSTRAINT_HOLDS : CONSTRAINT_FAILS;
}

bool match_label(const match_query *query, const kernel_def *kernel) {
  if (!query->label || !kernel->label) return query->label == kernel->label;
  return text_spells(query->label, query->label_length, kernel->label);
}

bool match_default_serves(const char *device_type) {
  /* These name compilers, not devices. */
  return device_type[0] != 'X' ||
         (strcmp(device_type, "XLA_CPU_JIT") != 0 && strcmp(device_type, "XLA_GPU_JIT") != 0 &&
          strcmp(device_type, "XLA_TPU_JIT") != 0);
}

static COLD TF_Code refuse_constraint(const match_query *query, const kernel_def *kernel,
                                      const kernel_constraint *constraint,
                                      constraint_verdict verdict, TF_Status *status) {
  TF_Code code = verdict == CONSTRAINT_UNUSABLE && constraint->kind == ATTR_NONE
                     ? TF_UNIMPLEMENTED
                     : TF_INVALID_ARGUMENT;
  text *message = status_begin(status, code);
  text_add_name(message, query->entry->name);
  text_format(message, ": attribute %s ", QUOTED(constraint->attr));
  if (verdict == CONSTRAINT_ATTR_MISSING) {
    bool declared = !query->def || op_def_find_attr(query->def, constraint->attr);
    text_add(message, declared ? "must be set, because it is constrained"
                               : "is not one of the op's, but is constrained");
  } else if (verdict == CONSTRAINT_ATTR_WRONG_KIND) {
    text_add(message, "is ");
    attr_describe(message, *op_def_attr_value(query->def, query->attrs, constraint->attr));
    text_format(message, ", but is constrained to values of kind %s",
                attr_kind_name(constraint->kind));
  } else {
    text_add(message, "is constrained to no values, or to values of mixed kinds,");
  }
  text_add(message, " by kernel ");
  kernel_def_describe(message, kernel);
  if (verdict == CONSTRAINT_ATTR_MISSING)
    spelling_point_out_stray(message, query->def, query->attrs, constraint->attr);
  return code;
}

static COLD TF_Code refuse_tie(const match_query *query, const kernel_def *first,
                               const kernel_def *second, TF_Status *status) {
  text *message = status_begin(status, TF_INVALID_ARGUMENT);
  text_add_name(message, query->entry->name);
  text_add(message, ": two kernels fit equally well, ");
  kernel_def_describe(message, first);
  text_add(message, " and ");
  kernel_def_describe(message, second);
  bool ranked = first->device_type != query->entry->registry->any_device_type;
  text_add(message,
           ranked ? ". Give one a higher priority." : ". Priorities do not rank DEFAULT kernels.");
  return TF_INVALID_ARGUMENT;
}

static TF_Code best_of_type(const match_query *query, interned device_type, bool by_priority,
                            bool decomposes, const kernel_def **out, TF_Status *status) {
  const kernel_def *best = NULL, *rival = NULL;
  for (size_t k = 0; k < query->entry->kernel_count; k++) {
    const kernel_def *kernel = query->entry->kernels[k];
    if (kernel->device_type != device_type || (kernel->code.decompose != NULL) != decomposes ||
        !match_label(query, kernel))
      continue;
    constraint_verdict verdict = CONSTRAINT_HOLDS;
    for (size_t i = 0; i < kernel->constraint_count && verdict == CONSTRAINT_HOLDS; i++) {
      verdict = match_constraint(query, &kernel->constraints[i]);
      if (verdict > CONSTRAINT_FAILS)
        return refuse_constraint(query, kernel, &kernel->constraints[i], verdict, status);
    }
    if (verdict != CONSTRAINT_HOLDS) continue;
    if (!best || (by_priority && kernel_def_rank(kernel) > kernel_def_rank(best))) {
      best = kernel;
      rival = NULL;
    } else if (!by_priority || kernel_def_rank(kernel) == kernel_def_rank(best)) {
      rival = kernel;
    }
  }
  if (rival) return refuse_tie(query, best, rival, status);
  *out = best;
  return TF_OK;
}

const op_entry *match_part_locked(opyard_registry *registry, const char *op) {
  const op_entry *entry = registry_find_locked(registry, op, strlen(op));
  const op_def *def = entry ? op_entry_def(entry) : NULL;
  /* A program's own op of that name may mean something else. */
  return def && !def->origin ? entry : NULL;
}

/* Forgets `*kernel`, a decomposition, unless each of its parts has a kernel on the device. No
 * built-in op is a part of itself, so this ends. */
static NOINLINE TF_Code require_parts(const match_query *query, const char *device_type,
                                      const kernel_def **kernel, TF_Status *status) {
  recipe parts;
  TF_Code code = recipe_write(&parts, (*kernel)->code.decompose, query->def, query->attrs, status);
  for (int i = 0; code == TF_OK && *kernel && i < parts.part_count; i++) {
    const char *op = parts.parts[i].op, *uses = (*kernel)->code.uses;
    /* Only the op itself, and the parts that it lists, are sure to have entries. */
    if (uses && op != query->def->name && !strstr(uses, op))
      code = status_set(status, TF_INTERNAL, "%s does not list its part %s", (*kernel)->op, op);
    const op_entry *entry = code == TF_OK ? match_part_locked(query->entry->registry, op) : NULL;
    const kernel_def *found = NULL;
    if (entry) {
      match_query part = match_query_of(entry, &parts.parts[i].attrs);
      code = match_kernel_locked(&part, device_type, &found, status);
    }
    if (!found) *kernel = NULL;
  }
  if (code != TF_OK) *kernel = NULL;
  recipe_destroy(&parts);
  return code;
}

TF_Code match_kernel_locked(const match_query *query, const char *device_type,
                            const kernel_def **out, TF_Status *status) {
  *out = NULL;
  /* A kernel with code of its own goes before a decomposition. */
  for (int decomposes = 0; !*out && decomposes <= query->entry->is_decomposed; decomposes++) {
    STATUS_RETURN_IF_ERROR(
        best_of_type(query, intern_existing(device_type), true, decomposes, out, status));
    if (!*out && match_default_serves(device_type))
      STATUS_RETURN_IF_ERROR(best_of_type(query, query->entry->registry->any_device_type, false,
                                          decomposes, out, status));
    if (*out && decomposes) return require_parts(query, device_type, out, status);
  }
  return TF_OK;
}

TF_Code match_kernel(const match_query *query, const char *device_type, const kernel_def **out,
                     TF_Status *status) {
  registry_lock_shared(query->entry->registry);
  TF_Code code = match_kernel_locked(query, device_type, out, status);
  registry_unlock(query->entry->registry);
  return code;
}
