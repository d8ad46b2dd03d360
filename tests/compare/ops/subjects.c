#include "subjects.h"

#include <opyard/opyard.h>
#include <string.h>

static subject_table *tables;

void subject_table_add(subject_table *table) {
  subject_table **link = &tables;
  while (*link && strcmp((*link)->file, table->file) < 0) link = &(*link)->next;
  table->next = *link;
  *link = table;
}

const subject_table *subject_tables(void) { return tables; }

static bool names_index_type(const char *name) {
  static const char *const parts[] = {"idx",   "ndex",  "ndices", "shape", "Tsplits", "seed",
                                      "Tperm", "Taxis", "Tlen",   "Tdim",  "segment"};
  for (int i = 0; i < COUNT(parts); i++) {
    if (strstr(name, parts[i])) return true;
  }
  return false;
}

/* NULL if the op has none. */
static const char *find_type_attr(const opyard_op_def *def) {
  const char *name, *found = NULL;
  for (int i = 0; (name = opyard_op_def_part_name(def, OPYARD_PART_ATTR, i)); i++) {
    const char *kind = opyard_op_def_part_type(def, OPYARD_PART_ATTR, i);
    bool is_type = strcmp(kind, "type") == 0;
    if (strcmp(name, "T") == 0 && (is_type || strcmp(kind, "list(type)") == 0)) return name;
    if (is_type && !found && !names_index_type(name)) found = name;
  }
  return found;
}

static TF_DataType first_input_type(const opyard_op_def *def) {
  const char *name = opyard_op_def_part_type(def, OPYARD_PART_INPUT, 0);
  for (TF_DataType dtype = TF_FLOAT; name && dtype <= TF_UINT4; dtype++) {
    if (types[dtype].name && strcmp(types[dtype].name, name) == 0) return dtype;
  }
  return TF_FLOAT;
}

static bool has_kernel_on(const char *op, const char *device) {
  const char **devices = opyard_registry_device_types(NULL, op, NULL);
  bool found = false;
  for (const char **at = devices; at && *at; at++)
    found |= strcmp(*at, device) == 0 || strcmp(*at, "DEFAULT") == 0;
  opyard_free(devices);
  return found;
}

static uint64_t kernel_types(const char *op, const char *type_attr, const char *device) {
  if (!type_attr) return has_kernel_on(op, device) ? UINT64_MAX : 0;
  TF_DataType *dtypes = opyard_registry_dtypes(NULL, op, device, type_attr, NULL);
  if (!dtypes) fail("%s has no attribute %s that holds types", op, type_attr);
  uint64_t listed = 0;
  for (const TF_DataType *at = dtypes; *at; at++) listed |= TYPE(*at);
  opyard_free(dtypes);
  return listed;
}

subject_types subject_types_of(const subject *op) {
  const opyard_op_def *def = opyard_registry_op(NULL, op->op, NULL);
  const char *type_attr = op->type_attr ? op->type_attr : find_type_attr(def);
  uint64_t named = 0, standard = 0;
  for (TF_DataType dtype = TF_FLOAT; dtype <= TF_UINT4; dtype++) {
    if (types[dtype].name) named |= TYPE(dtype);
    if (types[dtype].standard) standard |= TYPE(dtype);
  }
  if (op->types || !type_attr) {
    uint64_t chosen = op->types ? op->types : TYPE(first_input_type(def));
    uint64_t on_gpu = kernel_types(op->op, op->type_attr, "GPU") & chosen;
    return (subject_types){chosen, chosen, on_gpu, chosen};
  }
  uint64_t on_cpu = kernel_types(op->op, type_attr, "CPU") & named;
  bool has_few = __builtin_popcountll(on_cpu) <= 4;
  return (subject_types){named, on_cpu, kernel_types(op->op, type_attr, "GPU") & named,
                         has_few ? standard | on_cpu : standard};
}
