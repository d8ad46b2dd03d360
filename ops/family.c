#include "ops/family.h"

#include "ops/elementwise/map.h"

#define TABLE(name) extern const builtin_table name;
#include "ops/tables.inc"
#undef TABLE

static const builtin_table *const tables[] = {
#define TABLE(name) &(name),
#include "ops/tables.inc"
#undef TABLE
};

/* Every program pays for this work at start-up, so what the rows repeat is made only once. */
typedef struct registration {
  opyard_registry *registry;
  op_spec_memo attrs;
  kernel_constraint constraints[61]; /* borrowed from registered kernels, by their types */
  struct defined {
    const attr_blob *allowed; /* definitions share these lists */
    dtype_set types;
  } defined[61];
} registration;

static kernel_constraint *slot_for(registration *self, dtype_set types) {
  return &self->constraints[types % COUNT_OF(self->constraints)];
}

static dtype_set defined_types(registration *self, const op_def *def, const char *name) {
  const op_attr *attr = def->attrs, *end = attr + def->attr_count;
  while (attr < end && (attr->name[0] != name[0] || strcmp(attr->name, name) != 0)) attr++;
  if (attr == end) return 0;
  if (attr->allowed.kind != ATTR_LIST) return DTYPES_ALL;
  struct defined *known = &self->defined[(uintptr_t)attr->allowed.blob % COUNT_OF(self->defined)];
  if (known->allowed != attr->allowed.blob)
    *known = (struct defined){attr->allowed.blob, op_attr_allowed_types(attr) & DTYPES_ALL};
  return known->types;
}

static TF_Code constrain(registration *self, kernel_def *kernel, const char *attr, dtype_set types,
                         TF_Status *status) {
  const kernel_constraint *earlier = slot_for(self, types);
  return earlier->types == types ? kernel_def_constrain_like(kernel, attr, earlier, status)
                                 : kernel_def_constrain_types(kernel, attr, types, status);
}

/* Registers nothing if the device is left with none of the row's types. */
static TF_Code add_kernel(registration *self, const op_def *def, const builtin_kernel *row,
                          const builtin_device *where, TF_Status *status) {
  kernel_def *kernel;
  TF_Code code = TF_OK;
  STATUS_RETURN_IF_ERROR(kernel_def_new(def->name, where->type, &kernel, status));
  kernel->code = row->code;
  kernel->code.engines = where->engines;
  if (row->code.decompose) kernel->priority = DECOMPOSITION_PRIORITY;
  kernel->code.ignores_float_mode |= !where->computes_on_host;
  for (size_t i = 0; i < COUNT_OF(row->constraints) && row->constraints[i].attr; i++) {
    dtype_set types = defined_types(self, def, row->constraints[i].attr);
    if (row->constraints[i].types != AS_DEFINED) types &= row->constraints[i].types & where->types;
    if (!types) goto done;
    STATUS_TRY(constrain(self, kernel, row->constraints[i].attr, types, status));
  }
  if (row->index_attr)
    STATUS_TRY(constrain(self, kernel, row->index_attr, defined_types(self, def, row->index_attr),
                         status));
  for (size_t i = 0; i < COUNT_OF(row->host_memory) && row->host_memory[i]; i++)
    STATUS_TRY(kernel_def_add_host_memory(kernel, row->host_memory[i], status));
  STATUS_RETURN_IF_ERROR(registry_add_kernel(self->registry, kernel, status));
  for (size_t i = 0; i < kernel->constraint_count; i++)
    *slot_for(self, kernel->constraints[i].types) = kernel->constraints[i];
  return TF_OK;
done:
  kernel_def_delete(kernel);
  return code;
}

/* The row as the device needs it. Only an elementwise one changes. */
static builtin_kernel complete(const builtin_kernel *row, const op_def *def,
                               const builtin_device *where) {
  if (!row->map) return *row;
  builtin_kernel whole = {.code = where->engines->map_kernel()};
  whole.code.data = row->map;
  whole.constraints[0].attr = def->inputs[0].type_attr;
  if (row->map->real.exists) whole.constraints[0].types |= DTYPES_FLOATING;
  if (row->map->integer.exists)
    whole.constraints[0].types |= (ENGINE_NUMBERS & DTYPES_INTEGER) | DTYPE_BIT(TF_BOOL);
  return whole;
}

static TF_Code add_kernels(registration *self, const op_def *def, const builtin_op *op,
                           const builtin_device *where, TF_Status *status) {
  for (const builtin_kernel *const *row = op->kernels; *row; row++) {
    if (!(((*row)->devices ? (*row)->devices : ~(unsigned)ON_DEFAULT) & where->bit)) continue;
    builtin_kernel whole = complete(*row, def, where);
    STATUS_RETURN_IF_ERROR(add_kernel(self, def, &whole, where, status));
  }
  return TF_OK;
}

/* For OP_COMPUTES_SHAPES. The op's first attribute of kind "type" is that of its data. */
static TF_Code add_shape_kernel(registration *self, const op_def *def, const builtin_op *op,
                                const builtin_device *where, TF_Status *status) {
  builtin_kernel row = complete(op->kernels[0], def, where);
  if (def->input_count + def->output_count > (int)COUNT_OF(row.host_memory))
    return status_set(status, TF_INTERNAL, "%s has too many arguments for a row", def->name);
  const op_attr *attr = def->attrs;
  while (attr->kind != ATTR_TYPE) attr++;
  row.constraints[0].attr = attr->name;
  row.constraints[0].types = DTYPE_BIT(TF_INT32);
  for (int i = 0; i < def->input_count; i++) row.host_memory[i] = def->inputs[i].name;
  for (int i = 0; i < def->output_count; i++)
    row.host_memory[def->input_count + i] = def->outputs[i].name;
  return add_kernel(self, def, &row, where, status);
}

static TF_Code add_op(registration *self, const builtin_op *op, const builtin_device *devices,
                      size_t count, TF_Status *status) {
  op_spec spec = op->def;
  op_def *def;
  spec.name = op->name;
  STATUS_RETURN_IF_ERROR(op_spec_parse_with(&spec, &self->attrs, &def, status));
  STATUS_RETURN_IF_ERROR(registry_add_op(self->registry, def, status));
  if (!op->kernels) return TF_OK;
  for (size_t i = 0; i < count; i++)
    STATUS_RETURN_IF_ERROR(add_kernels(self, def, op, &devices[i], status));
  builtin_device others = {ON_DEFAULT, "DEFAULT", devices[0].engines, DTYPES_ALL, true};
  STATUS_RETURN_IF_ERROR(add_kernels(self, def, op, &others, status));
  return def->traits & OP_COMPUTES_SHAPES ? add_shape_kernel(self, def, op, &others, status)
                                          : TF_OK;
}

TF_Code builtin_ops_add(opyard_registry *registry, const builtin_device *devices, size_t count,
                        TF_Status *status) {
  registration self = {.registry = registry};
  for (size_t t = 0; t < COUNT_OF(tables); t++)
    for (size_t i = 0; i < tables[t]->count; i++)
      STATUS_RETURN_IF_ERROR(add_op(&self, &tables[t]->ops[i], devices, count, status));
  return TF_OK;
}
