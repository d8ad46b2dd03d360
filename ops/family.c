#include "ops/family.h"

#define TABLE(name) extern const builtin_table name;
#include "ops/tables.inc"
#undef TABLE

static const builtin_table *const tables[] = {
#define TABLE(name) &(name),
#include "ops/tables.inc"
#undef TABLE
};

static dtype_set defined_types(const op_def *def, const char *attr) {
  for (int i = 0; i < def->attr_count; i++)
    if (strcmp(def->attrs[i].name, attr) == 0) return op_attr_allowed_types(&def->attrs[i]);
  return 0;
}

/* Registers nothing if the device is left with none of the row's types. */
static TF_Code add_kernel(opyard_registry *registry, const op_def *def, const builtin_kernel *row,
                          const builtin_device *where, TF_Status *status) {
  kernel_def *kernel;
  TF_Code code = TF_OK;
  STATUS_RETURN_IF_ERROR(kernel_def_new(def->name, where->type, &kernel, status));
  kernel->code = row->code;
  kernel->code.engines = where->engines;
  for (size_t i = 0; i < COUNT_OF(row->constraints) && row->constraints[i].attr; i++) {
    dtype_set types = row->constraints[i].types & where->types;
    if (types == DTYPES_ALL) continue;
    if (!(types &= defined_types(def, row->constraints[i].attr))) goto done;
    STATUS_TRY(kernel_def_constrain_types(kernel, row->constraints[i].attr, types, status));
  }
  for (size_t i = 0; i < COUNT_OF(row->host_memory) && row->host_memory[i]; i++)
    STATUS_TRY(kernel_def_add_host_memory(kernel, row->host_memory[i], status));
  return registry_add_kernel(registry, kernel, status);
done:
  kernel_def_delete(kernel);
  return code;
}

static TF_Code add_kernels(opyard_registry *registry, const op_def *def, const builtin_op *op,
                           const builtin_device *where, TF_Status *status) {
  for (const builtin_kernel *const *row = op->kernels; *row; row++)
    if (((*row)->devices ? (*row)->devices : ~(unsigned)ON_DEFAULT) & where->bit)
      STATUS_RETURN_IF_ERROR(add_kernel(registry, def, *row, where, status));
  return TF_OK;
}

static TF_Code add_op(opyard_registry *registry, const builtin_op *op,
                      const builtin_device *devices, size_t count, TF_Status *status) {
  op_spec spec = op->def;
  op_def *def;
  spec.name = op->name;
  STATUS_RETURN_IF_ERROR(op_spec_parse(&spec, &def, status));
  STATUS_RETURN_IF_ERROR(registry_add_op(registry, def, status));
  if (!op->kernels) return TF_OK;
  for (size_t i = 0; i < count; i++)
    STATUS_RETURN_IF_ERROR(add_kernels(registry, def, op, &devices[i], status));
  builtin_device others = {ON_DEFAULT, "DEFAULT", devices[0].engines, DTYPES_ALL};
  return add_kernels(registry, def, op, &others, status);
}

TF_Code builtin_ops_add(opyard_registry *registry, const builtin_device *devices, size_t count,
                        TF_Status *status) {
  for (size_t t = 0; t < COUNT_OF(tables); t++)
    for (size_t i = 0; i < tables[t]->count; i++)
      STATUS_RETURN_IF_ERROR(add_op(registry, &tables[t]->ops[i], devices, count, status));
  return TF_OK;
}
