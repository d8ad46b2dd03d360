#include "attrs/inference.h"

#include "attrs/shape_inference.h"
#include "attrs/signature.h"
#include "registry/explain.h"

/* The length of the lists whose attribute is not set: what the other arguments leave over. */
static TF_Code open_length(const op_def *def, const attr_set *attrs, int given, int *out,
                           TF_Status *status) {
  interned open = NULL;
  int lists = 0, length;
  int64_t left = given;
  for (const op_arg *arg = def->inputs; arg < def->inputs + def->input_count; arg++) {
    interned name = op_arg_length_attr(arg);
    if (!name || attr_set_find(attrs, name)) {
      STATUS_RETURN_IF_ERROR(signature_count(def, attrs, arg, 1, &length, status));
      left -= length;
      continue;
    }
    if (open && open != name)
      return status_invalid(status, "%s has lists of lengths %s and %s; set one of them", def->name,
                            QUOTED(open), QUOTED(name));
    open = name;
    lists++;
  }
  *out = lists && left > 0 ? (int)(left / lists) : 0;
  if (left == (int64_t)*out * lists) return TF_OK;
  return status_invalid(status, "%s takes %s%lld input%s, but was given %d", def->name,
                        lists ? "lists and " : "", (long long)(given - left),
                        given - left == 1 ? "" : "s", given);
}

static TF_Code infer_from_arg(const op_def *def, const op_arg *arg, const TF_ShapeAndType *items,
                              int count, attr_set *attrs, TF_Status *status) {
  if (arg->number_attr)
    STATUS_RETURN_IF_ERROR(attr_set_add(attrs, arg->number_attr, attr_int(count), status));
  for (int i = 0; arg->type_attr && i < count; i++)
    if (items[i].dtype != DTYPE_NONE)
      return attr_set_add(attrs, arg->type_attr, attr_type(items[i].dtype), status);
  if (!arg->type_list_attr || attr_set_find(attrs, arg->type_list_attr)) return TF_OK;
  TF_DataType *dtypes = mem_zeroed((size_t)count, sizeof *dtypes);
  if (!dtypes) return status_no_memory(status);
  for (int i = 0; i < count; i++) dtypes[i] = items[i].dtype;
  TF_Code code = signature_infer_from_list(def, arg, dtypes, count, attrs, status);
  mem_free(dtypes);
  return code;
}

static TF_Code infer_from_inputs(const op_def *def, const TF_ShapeAndTypeList *inputs,
                                 attr_set *attrs, TF_Status *status) {
  if (inputs->num_items < 0 || (inputs->num_items > 0 && !inputs->items))
    return status_invalid(status, "the list of %d inputs is malformed", inputs->num_items);
  int open, next = 0;
  STATUS_RETURN_IF_ERROR(open_length(def, attrs, inputs->num_items, &open, status));
  for (const op_arg *arg = def->inputs; arg < def->inputs + def->input_count; arg++) {
    int count = open;
    if (!op_arg_length_attr(arg) || attr_set_find(attrs, op_arg_length_attr(arg)))
      STATUS_RETURN_IF_ERROR(signature_count(def, attrs, arg, 1, &count, status));
    STATUS_RETURN_IF_ERROR(
        infer_from_arg(def, arg, count ? inputs->items + next : NULL, count, attrs, status));
    next += count;
  }
  return TF_OK;
}

/* Gives each item of `list` its dtype, which it may have already. */
static TF_Code fill_dtypes(const op_def *def, const attr_set *attrs, const op_arg *args, int count,
                           TF_ShapeAndTypeList *list, TF_Status *status) {
  int next = 0, length;
  for (const op_arg *arg = args; arg < args + count; arg++) {
    STATUS_RETURN_IF_ERROR(signature_count(def, attrs, arg, 1, &length, status));
    for (int i = 0; i < length; i++, next++) {
      TF_DataType wanted = signature_dtype(def, attrs, arg, i), given = list->items[next].dtype;
      if (given != DTYPE_NONE && given != wanted)
        return status_invalid(status, "input %d of %s must be %s, but is %s", next, def->name,
                              dtype_name(wanted), dtype_name(given));
      list->items[next].dtype = wanted;
    }
  }
  return TF_OK;
}

TF_Code inference_attrs(const op_def *def, const TF_AttrBuilder *node,
                        const TF_ShapeAndTypeList *inputs, attr_set *out, TF_Status *status) {
  attr_set_init(out);
  STATUS_RETURN_IF_ERROR(builder_check_error(node, status));
  STATUS_RETURN_IF_ERROR(attr_set_merge(out, &node->attrs, status));
  if (inputs) STATUS_RETURN_IF_ERROR(infer_from_inputs(def, inputs, out, status));
  return signature_validate(def, out, status);
}

static TF_Code new_unknown_list(const op_def *def, const attr_set *attrs, const op_arg *args,
                                int count, TF_ShapeAndTypeList **out, TF_Status *status) {
  int tensors;
  STATUS_RETURN_IF_ERROR(signature_count(def, attrs, args, count, &tensors, status));
  if (!(*out = TF_NewShapeAndTypeList(tensors))) return status_no_memory(status);
  for (int i = 0; i < tensors; i++) TF_ShapeAndTypeListSetUnknownShape(*out, i);
  return TF_OK;
}

static TF_Code copy_item(TF_ShapeAndTypeList *list, int index, const TF_ShapeAndType *item,
                         TF_Status *status) {
  list->items[index].dtype = item->dtype;
  if (item->num_dims < 0) return TF_OK;
  STATUS_RETURN_IF_ERROR(shape_check_partial((shape){item->num_dims, item->dims}, status));
  TF_ShapeAndTypeListSetShape(list, index, item->dims, item->num_dims);
  return list->items[index].num_dims == item->num_dims ? TF_OK : status_no_memory(status);
}

static TF_Code end_list(TF_ShapeAndTypeList **list, TF_Code code) {
  if (code == TF_OK) return TF_OK;
  TF_DeleteShapeAndTypeList(*list);
  *list = NULL;
  return code;
}

TF_Code inference_inputs(const op_def *def, const attr_set *attrs, const TF_ShapeAndTypeList *given,
                         TF_ShapeAndTypeList **out, TF_Status *status) {
  *out = NULL;
  TF_Code code = new_unknown_list(def, attrs, def->inputs, def->input_count, out, status);
  for (int i = 0; given && i < given->num_items && code == TF_OK; i++)
    code = copy_item(*out, i, &given->items[i], status);
  if (code == TF_OK) code = fill_dtypes(def, attrs, def->inputs, def->input_count, *out, status);
  return end_list(out, code);
}

static bool same_args(const op_arg *a, const op_arg *b, int count) {
  for (int i = 0; i < count; i++)
    if (a[i].name != b[i].name || op_arg_length_attr(&a[i]) != op_arg_length_attr(&b[i]))
      return false;
  return true;
}

/* A target has no code, so its op borrows the shape function of ours, if the two look alike. */
static const op_def *def_for_shapes(const op_def *def, const attr_set *attrs) {
  opyard_registry *own = def->shape_fn ? NULL : registry_or_default(NULL, NULL);
  const op_entry *entry = own ? registry_find(own, def->name) : NULL;
  const op_def *ours = entry ? op_entry_def(entry) : NULL;
  bool alike = ours && ours->input_count == def->input_count &&
               ours->output_count == def->output_count &&
               same_args(ours->inputs, def->inputs, def->input_count) &&
               same_args(ours->outputs, def->outputs, def->output_count);
  /* An attribute that only the target knows may change the shapes. */
  for (int i = 0; alike && i < def->attr_count; i++) {
    const op_attr *attr = &def->attrs[i];
    alike = op_def_find_attr(ours, attr->name) ||
            attr_equal(*op_def_attr_value(def, attrs, attr->name), attr->default_value);
  }
  return alike ? ours : def;
}

TF_Code inference_outputs(const op_def *def, const attr_set *attrs,
                          const TF_ShapeAndTypeList *inputs, const TF_Tensor *const *values,
                          TF_ShapeAndTypeList **out, TF_Status *status) {
  *out = NULL;
  const op_def *shaper = def_for_shapes(def, attrs);
  TF_Code code = shaper->shape_fn
                     ? shape_list_infer(shaper, attrs, inputs, values, out, status)
                     : new_unknown_list(def, attrs, def->outputs, def->output_count, out, status);
  if (code == TF_OK) code = fill_dtypes(def, attrs, def->outputs, def->output_count, *out, status);
  return end_list(out, code);
}

TF_ShapeAndTypeList *opyard_attr_builder_infer(TF_AttrBuilder *builder,
                                               const TF_ShapeAndTypeList *inputs,
                                               const TF_Tensor *const *input_values,
                                               TF_Status *status) {
  if (!status_require(builder && inputs, "the builder or the list of inputs", status) ||
      builder_check_error(builder, status) != TF_OK)
    return NULL;
  const op_entry *entry = registry_require_op(builder->registry, builder_op_name(builder), status);
  if (!entry) return NULL;
  const op_def *def = op_entry_def(entry);
  attr_set attrs;
  TF_ShapeAndTypeList *typed = NULL, *outputs = NULL;
  if (inference_attrs(def, builder, inputs, &attrs, status) == TF_OK &&
      inference_inputs(def, &attrs, inputs, &typed, status) == TF_OK)
    inference_outputs(def, &attrs, typed, input_values, &outputs, status);
  TF_DeleteShapeAndTypeList(typed);
  attr_set_destroy(&attrs);
  return outputs;
}
