#include "registry/recipe.h"

#include "core/half.h"
#include "proto/tensor.h"

TF_Code recipe_write(recipe *out, decomposition decompose, const op_def *def, const attr_set *attrs,
                     TF_Status *status) {
  out->part_count = out->output_count = 0;
  out->check = NULL;
  out->def = def;
  out->attrs = attrs;
  out->failure = (TF_Status){0};
  if (decompose) decompose(out);
  return out->failure.code == TF_OK ? TF_OK : status_finish(&out->failure, status);
}

void recipe_destroy(recipe *self) {
  while (self->part_count > 0) attr_set_destroy(&self->parts[--self->part_count].attrs);
  self->output_count = 0;
}

TF_Code recipe_of_kernel(recipe *out, const kernel_def *kernel, const op_def *def,
                         const attr_set *attrs, const shape *inputs, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(recipe_write(out, kernel->code.decompose, def, attrs, status));
  if (out->check && out->check(inputs, NULL) != TF_OK) recipe_destroy(out);
  return TF_OK;
}

TF_DataType recipe_type(const recipe *self, const char *attr) {
  const attr_value *value = op_def_attr_value(self->def, self->attrs, intern_existing(attr));
  bool is_set = value && value->kind == ATTR_TYPE && dtype_is_valid(attr_as_type(*value));
  return is_set ? attr_as_type(*value) : TF_FLOAT;
}

/* Returns whether the recipe can go on. */
static bool require(recipe *self, bool holds, const char *otherwise) {
  if (!holds && self->failure.code == TF_OK)
    status_format(&self->failure, TF_INTERNAL, "the decomposition of %s has %s", self->def->name,
                  otherwise);
  return self->failure.code == TF_OK;
}

recipe_value recipe_op(recipe *self, const char *op, TF_DataType type, const recipe_value *inputs,
                       int input_count) {
  if (!require(self, self->part_count < RECIPE_MAX_PARTS, "too many parts") ||
      !require(self, input_count <= RECIPE_MAX_OPERANDS, "a part with too many inputs"))
    return recipe_input(0);
  recipe_part *part = &self->parts[self->part_count++];
  part->op = op;
  attr_set_init(&part->attrs);
  part->input_count = input_count;
  for (int i = 0; i < input_count; i++) part->inputs[i] = inputs[i];
  if (type != DTYPE_NONE) recipe_set(self, "T", attr_type(type));
  return (recipe_value){self->part_count - 1, 0};
}

void recipe_set(recipe *self, const char *attr, attr_value value) {
  interned name = intern(attr);
  if (!name) status_no_memory(&self->failure);
  if (require(self, self->part_count > 0, "an attribute before its first part"))
    attr_set_add(&self->parts[self->part_count - 1].attrs, name, value, &self->failure);
  else
    attr_release(value);
}

static void store_number(void *element, TF_DataType type, double value) {
  if (dtype_is_half(type))
    *(uint16_t *)element = half_narrow(type, (float)value);
  else if (type == TF_FLOAT)
    *(float *)element = (float)value;
  else if (type == TF_DOUBLE)
    *(double *)element = value;
  else /* an integer's low bytes come first */
    memcpy(element, &(int64_t){(int64_t)value}, dtype_size(type));
}

recipe_value recipe_constant(recipe *self, TF_DataType type, shape dims, double value) {
  recipe_value result = recipe_op(self, "Const", DTYPE_NONE, NULL, 0);
  recipe_set(self, "dtype", attr_type(type));
  tensor_layout layout;
  TF_Tensor tensor;
  if (!require(self, dtype_set_has(DTYPES_REAL, type), "a constant that is no real number") ||
      tensor_layout_init(&layout, type, dims, &self->failure) != TF_OK ||
      tensor_init_host(&tensor, &layout, &self->failure) != TF_OK)
    return result;
  for (size_t at = 0; at < layout.bytes; at += dtype_size(type))
    store_number((char *)tensor_data(&tensor) + at, type, value);
  attr_value encoded;
  if (proto_tensor_to_attr(&tensor, &encoded, &self->failure) == TF_OK)
    recipe_set(self, "value", encoded);
  tensor_clear(&tensor);
  return result;
}

void recipe_output(recipe *self, recipe_value value) {
  if (require(self, self->output_count < RECIPE_MAX_OUTPUTS, "too many outputs"))
    self->outputs[self->output_count++] = value;
}
