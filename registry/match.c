#include "registry/match.h"

#include "registry/explain.h"
#include "registry/recipe.h"
#include "registry/spelling.h"

match_query match_query_of(const op_entry *entry, const attr_set *attrs) {
  const attr_value *label = attr_set_find(attrs, entry->registry->label_attr);
  bool labelled = label && label->kind == ATTR_STRING && attr_length(*label) > 0;
  return (match_query){entry,
                       op_entry_def(entry),
                       attrs,
                       labelled ? attr_bytes(*label) : NULL,
                       labelled ? attr_length(*label) : 0,
                       .whole = NULL};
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

/* The commonest way for a constraint to hold. */
static ALWAYS_INLINE bool is_allowed_type(const match_query *query,
                                          const kernel_constraint *constraint) {
  const attr_value *value = attr_set_find(query->attrs, constraint->attr);
  return value && value->kind == ATTR_TYPE && constraint->kind == ATTR_TYPE &&
         (uint64_t)value->bits - 1 < 63 && dtype_set_has(constraint->types, attr_as_type(*value));
}

/* Whether the kernel's label and constraints fit. */
static ALWAYS_INLINE TF_Code test_kernel(const match_query *query, const kernel_def *kernel,
                                         bool *out_fits, TF_Status *status) {
  *out_fits = !(query->label || kernel->label) || match_label(query, kernel);
  for (size_t i = 0; *out_fits && i < kernel->constraint_count; i++) {
    if (LIKELY(is_allowed_type(query, &kernel->constraints[i]))) continue;
    constraint_verdict verdict = match_constraint(query, &kernel->constraints[i]);
    if (verdict > CONSTRAINT_FAILS)
      return refuse_constraint(query, kernel, &kernel->constraints[i], verdict, status);
    *out_fits = verdict == CONSTRAINT_HOLDS;
  }
  return TF_OK;
}

/* Real kernels */

static TF_Code best_of_type(const match_query *query, interned device_type, bool by_priority,
                            const kernel_def **out, TF_Status *status) {
  const kernel_def *best = NULL, *rival = NULL;
  for (size_t k = 0; k < query->entry->kernel_count; k++) {
    const kernel_def *kernel = query->entry->kernels[k];
    if (kernel->device_type != device_type || kernel->kind != OPYARD_KIND_KERNEL) continue;
    bool fits;
    STATUS_RETURN_IF_ERROR(test_kernel(query, kernel, &fits, status));
    if (!fits) continue;
    if (!best || (by_priority && kernel_def_rank(kernel) > kernel_def_rank(best))) {
      best = kernel;
      rival = NULL;
    } else if (!by_priority || kernel_def_rank(kernel) == kernel_def_rank(best)) {
      rival = kernel;
    }
  }
  if (rival) return refuse_tie(query, best, rival, status);
  const op_def *def = query->def;
  if (best && UNLIKELY(best->code.uses_shape_fn) && def &&
      (!def->shape_fn || def->is_merely_known || op_def_has_references(def)))
    return status_set(status, TF_INTERNAL, "%s: its kernel uses the shape function, but it has %s",
                      def->name, op_def_has_references(def) ? "references" : "none");
  *out = best;
  return TF_OK;
}

/* Decompositions */

enum { MOST_PARTS_TRIED = 100000 };

const kernel_def *match_any_op(opyard_registry *registry, const char *device_type,
                               opyard_kernel_kind kind) {
  const kernel_def *best = NULL;
  registry_lock_shared(registry);
  const op_entry *entry = registry_find_locked(registry, OPYARD_ANY_OP, strlen(OPYARD_ANY_OP));
  for (size_t k = 0; entry && k < entry->kernel_count; k++) {
    const kernel_def *kernel = entry->kernels[k];
    if (kernel->kind == kind && strcmp(kernel->device_type, device_type) == 0 &&
        (!best || kernel->life))
      best = kernel;
  }
  registry_unlock(registry);
  return best;
}

static bool is_meant_for(const opyard_registry *registry, const kernel_def *kernel,
                         const char *device_type) {
  if (kernel->kind != OPYARD_KIND_DECOMPOSITION) return false;
  return kernel->device_type == registry->any_device_type
             ? match_default_serves(device_type)
             : strcmp(kernel->device_type, device_type) == 0;
}

bool match_offers(opyard_registry *registry, const kernel_def *kernel, const char *device_type) {
  return is_meant_for(registry, kernel, device_type) &&
         (!kernel->code.is_optional ||
          match_any_op(registry, device_type, OPYARD_KIND_DECOMPOSITION));
}

/* Whether the op is being decomposed already, or the nesting is at its limit. */
static bool is_dead_end(const match_query *query) {
  int depth = 0;
  for (const match_query *whole = query->whole; whole; whole = whole->whole, depth++)
    if (whole->entry == query->entry && attr_set_equal(whole->attrs, query->attrs)) return true;
  return depth >= MATCH_MAX_DEPTH;
}

/* Finds the decomposition to try after the one whose place in the order is `*place`, and sets that
 * to its own. The order is by rank, then the type's own before DEFAULT ones, then by age. */
static const kernel_def *next_decomposition(const op_entry *entry, const char *device_type,
                                            int64_t *place) {
  const kernel_def *next = NULL;
  int64_t after = *place;
  registry_lock_shared(entry->registry);
  for (size_t k = 0; k < entry->kernel_count; k++) {
    const kernel_def *kernel = entry->kernels[k];
    if (!is_meant_for(entry->registry, kernel, device_type)) continue;
    bool is_default = kernel->device_type == entry->registry->any_device_type;
    int64_t own = (is_default - 2 * kernel_def_rank(kernel)) * (1 << 24) + (int64_t)k;
    if (own <= after || (next && own > *place)) continue;
    next = kernel;
    *place = own;
  }
  registry_unlock(entry->registry);
  return next;
}

TF_Code match_find_part(const match_query *whole, const kernel_def *of, const recipe_part *part,
                        const op_entry **out, TF_Status *status) {
  *out = NULL;
  opyard_registry *registry = whole->entry->registry;
  const op_entry *entry = registry_find(registry, part->op);
  const op_def *def = entry ? op_entry_def(entry) : NULL;
  if (!def) {
    bool lacks_memory = registry_refuse_op(registry, part->op, NULL) == TF_RESOURCE_EXHAUSTED;
    return lacks_memory ? status_no_memory(status) : TF_OK;
  }
  /* A built-in recipe means TensorFlow's op, and not a program's own of that name. */
  if (def->origin && !of->origin) return TF_OK;
  for (const op_attr *attr = def->attrs; attr < def->attrs + def->attr_count; attr++) {
    const attr_value *value = attr_set_find(&part->attrs, attr->name);
    if (value && op_attr_check_value(attr, *value, NULL) != TF_OK) return TF_OK;
  }
  *out = entry;
  return TF_OK;
}

TF_Code match_part(const match_query *whole, const kernel_def *of, const recipe_part *part,
                   const char *device_type, match_query *out_query, const kernel_def **out,
                   TF_Status *status) {
  *out = NULL;
  *out_query = (match_query){0};
  /* Anyone can write a target, and the search is exponential in its depth. */
  if (whole->entry->registry->producer && whole->parts_tried &&
      ++*whole->parts_tried > MOST_PARTS_TRIED)
    return status_invalid(status, "the target's decompositions lead to more than %d parts",
                          MOST_PARTS_TRIED);
  const op_entry *entry;
  STATUS_RETURN_IF_ERROR(match_find_part(whole, of, part, &entry, status));
  if (!entry) return TF_OK;
  *out_query = match_query_of(entry, &part->attrs);
  out_query->whole = whole;
  out_query->parts_tried = whole->parts_tried;
  STATUS_RETURN_IF_ERROR(match_kernel(out_query, device_type, out, status));
  if (*out && kernel_def_require(*out, &part->attrs, NULL) != TF_OK) *out = NULL;
  return TF_OK;
}

static TF_Code test_parts(const match_query *query, const kernel_def *kernel,
                          const char *device_type, bool *out_fits, TF_Status *status) {
  recipe parts;
  TF_Code code =
      recipe_write(&parts, &kernel->code, query->entry->registry, query->def, query->attrs, status);
  *out_fits = code == TF_OK && !parts.is_declined;
  for (int i = 0; *out_fits && i < parts.part_count; i++) {
    match_query part;
    const kernel_def *found;
    code = match_part(query, kernel, parts.parts[i], device_type, &part, &found, status);
    *out_fits = found != NULL;
  }
  recipe_destroy(&parts);
  return code;
}

static TF_Code match_decomposition(const match_query *query, const char *device_type,
                                   const kernel_def **out, TF_Status *status) {
  if (!query->def || is_dead_end(query)) return TF_OK;
  int64_t place = INT64_MIN;
  for (const kernel_def *kernel;
       (kernel = next_decomposition(query->entry, device_type, &place));) {
    if (!match_offers(query->entry->registry, kernel, device_type)) continue;
    bool fits;
    STATUS_RETURN_IF_ERROR(test_kernel(query, kernel, &fits, status));
    if (fits) STATUS_RETURN_IF_ERROR(test_parts(query, kernel, device_type, &fits, status));
    if (!fits) continue;
    *out = kernel;
    break;
  }
  return TF_OK;
}

/* Fallbacks */

/* A graph lowers an op on references to others, and so never hands one to a kernel. */
TF_Code match_fallback_takes(const match_query *query, bool *out, TF_Status *status) {
  const kernel_def *on_cpu;
  *out = false;
  if (!query->def || op_def_has_references(query->def)) return TF_OK;
  STATUS_RETURN_IF_ERROR(match_kernel(query, "CPU", &on_cpu, status));
  *out = on_cpu && kernel_def_require(on_cpu, query->attrs, NULL) == TF_OK;
  return TF_OK;
}

static TF_Code match_fallback(const match_query *query, const char *device_type,
                              const kernel_def **out, TF_Status *status) {
  const kernel_def *fallback =
      match_any_op(query->entry->registry, device_type, OPYARD_KIND_FALLBACK);
  bool takes = false;
  TF_Code code = fallback ? match_fallback_takes(query, &takes, status) : TF_OK;
  if (takes) *out = fallback;
  return code;
}

static NOINLINE TF_Code match_substitute(const match_query *query, const char *device_type,
                                         const kernel_def **out, TF_Status *status) {
  int parts_tried = 0;
  match_query counted = *query;
  if (!counted.parts_tried) counted.parts_tried = &parts_tried;
  /* These look at kernels without the lock, also for a caller that asks only whether one fits. */
  int pin = registry_pin(query->entry->registry);
  TF_Code code = match_decomposition(&counted, device_type, out, status);
  if (code == TF_OK && !*out && !query->whole)
    code = match_fallback(query, device_type, out, status);
  registry_unpin(query->entry->registry, pin);
  return code;
}

/* The name as the op's kernels have it, or NULL if none does. */
static ALWAYS_INLINE interned find_type(const op_entry *entry, const char *device_type) {
  for (size_t k = 0; k < entry->kernel_count; k++)
    if (text_short_equal(entry->kernels[k]->device_type, device_type))
      return entry->kernels[k]->device_type;
  return NULL;
}

static ALWAYS_INLINE TF_Code match_real_locked(const match_query *query, const char *device_type,
                                               const kernel_def **out, TF_Status *status) {
  *out = NULL;
  TF_Code code = best_of_type(query, find_type(query->entry, device_type), true, out, status);
  if (code != TF_OK || *out || !match_default_serves(device_type)) return code;
  return best_of_type(query, query->entry->registry->any_device_type, false, out, status);
}

TF_Code match_real_kernel(const match_query *query, const char *device_type, const kernel_def **out,
                          TF_Status *status) {
  registry_lock_shared(query->entry->registry);
  TF_Code code = match_real_locked(query, device_type, out, status);
  registry_unlock(query->entry->registry);
  return code;
}

bool match_may_substitute_locked(const op_entry *entry) {
  for (size_t k = 0; entry->is_decomposed && k < entry->kernel_count; k++)
    if (entry->kernels[k]->kind != OPYARD_KIND_KERNEL && !entry->kernels[k]->code.is_optional)
      return true;
  return registry_find_locked(entry->registry, OPYARD_ANY_OP, strlen(OPYARD_ANY_OP)) != NULL;
}

TF_Code match_kernel(const match_query *query, const char *device_type, const kernel_def **out,
                     TF_Status *status) {
  registry_lock_shared(query->entry->registry);
  TF_Code code = match_real_locked(query, device_type, out, status);
  bool goes_on = code == TF_OK && !*out && match_may_substitute_locked(query->entry);
  registry_unlock(query->entry->registry);
  return goes_on ? match_substitute(query, device_type, out, status) : code;
}
