#include "attrs/signature.h"

#include "registry/spelling.h"

static bool shapes_an_argument(const op_arg *args, int count, interned attr) {
  for (const op_arg *arg = args; arg < args + count; arg++)
    if (arg->type_attr == attr || arg->number_attr == attr || arg->type_list_attr == attr)
      return true;
  return false;
}

static bool is_needed(const op_def *def, const op_attr *attr) {
  return shapes_an_argument(def->inputs, def->input_count, attr->name) ||
         shapes_an_argument(def->outputs, def->output_count, attr->name);
}

static const op_attr *find_misspelt(const op_def *def, const attr_set *attrs) {
  if (signature_declares_all(def, attrs)) return NULL;
  for (const op_attr *attr = def->attrs; attr < def->attrs + def->attr_count; attr++)
    if (spelling_misspelling_of(def, attrs, attr)) return attr;
  return NULL;
}

TF_Code signature_check_spelling(const op_def *def, const attr_set *attrs, TF_Status *status) {
  const op_attr *meant = find_misspelt(def, attrs);
  if (!meant) return TF_OK;
  return status_invalid(status, "%s has no attribute %s. The closest name is %s, which is not set",
                        def->name, QUOTED(spelling_misspelling_of(def, attrs, meant)),
                        QUOTED(meant->name));
}

const op_attr *signature_invalid_attr(const op_def *def, const attr_set *attrs) {
  const op_attr *first = NULL;
  for (const op_attr *attr = def->attrs; attr < def->attrs + def->attr_count; attr++) {
    const attr_value *value = attr_set_find(attrs, attr->name);
    if (value ? op_attr_check_value(attr, *value, NULL) == TF_OK
              : attr->default_value.kind != ATTR_NONE)
      continue;
    if (!value && is_needed(def, attr)) return attr;
    if (!first) first = attr;
  }
  return first ? first : find_misspelt(def, attrs);
}

static TF_Code refuse_missing(const op_def *def, const attr_set *attrs, const op_attr *attr,
                              TF_Status *status) {
  TF_Code code = is_needed(def, attr) ? TF_NOT_FOUND : TF_INVALID_ARGUMENT;
  status_format(status, code, "attribute %s (%s) is not set and has no default", QUOTED(attr->name),
                op_attr_type_name(attr));
  spelling_point_out_stray(status_text(status), def, attrs, attr->name);
  return code;
}

TF_Code signature_validate(const op_def *def, const attr_set *attrs, TF_Status *status) {
  const op_attr *attr = signature_invalid_attr(def, attrs);
  if (!attr) return TF_OK;
  const attr_value *value = attr_set_find(attrs, attr->name);
  if (!value && attr->default_value.kind != ATTR_NONE)
    return signature_check_spelling(def, attrs, status);
  TF_Code code =
      value ? op_attr_check_value(attr, *value, status) : refuse_missing(def, attrs, attr, status);
  status_prefix(status, "%s: ", def->name);
  return code;
}

static TF_Code add_defaults(const op_def *def, const attr_set *attrs, bool skips_misspelt,
                            attr_set *out, TF_Status *status) {
  attr_set_init(out);
  STATUS_RETURN_IF_ERROR(attr_set_merge(out, attrs, status));
  for (int i = 0; def && i < def->attr_count; i++) {
    const op_attr *attr = &def->attrs[i];
    if (attr->default_value.kind != ATTR_NONE &&
        !(skips_misspelt && spelling_misspelling_of(def, attrs, attr)))
      STATUS_RETURN_IF_ERROR(
          attr_set_add(out, attr->name, attr_retain(attr->default_value), status));
  }
  return TF_OK;
}

TF_Code signature_complete(const op_def *def, const attr_set *attrs, attr_set *out,
                           TF_Status *status) {
  return add_defaults(def, attrs, false, out, status);
}

TF_Code signature_complete_unchecked(const op_def *def, const attr_set *attrs, attr_set *out,
                                     TF_Status *status) {
  return add_defaults(def, attrs, def && !signature_declares_all(def, attrs), out, status);
}

static TF_Code arg_length(const op_def *def, const attr_set *attrs, const op_arg *arg, int64_t *out,
                          TF_Status *status) {
  *out = 1;
  interned name = op_arg_length_attr(arg);
  if (!name) return TF_OK;
  const attr_value *value = op_def_attr_value(def, attrs, name);
  if (!value)
    return status_set(status, TF_NOT_FOUND,
                      "%s: the length of %s follows from attribute %s, which is not set", def->name,
                      QUOTED(arg->name), QUOTED(name));
  if (arg->number_attr)
    *out = value->kind == ATTR_INT ? value->bits : -1;
  else if (value->kind == ATTR_LIST)
    *out = (int64_t)attr_length(*value);
  else
    *out = value->kind == ATTR_NONE ? 0 : -1;
  if (*out >= 0) return TF_OK;
  status_format(status, TF_INVALID_ARGUMENT, "%s: %s cannot take its length from %s=", def->name,
                QUOTED(arg->name), name);
  attr_describe(status_text(status), *value);
  return TF_INVALID_ARGUMENT;
}

TF_Code signature_count(const op_def *def, const attr_set *attrs, const op_arg *args, int count,
                        int *out_tensors, TF_Status *status) {
  *out_tensors = 0;
  for (int i = 0; i < count; i++) {
    int64_t length;
    STATUS_RETURN_IF_ERROR(arg_length(def, attrs, &args[i], &length, status));
    if (length > SIGNATURE_MAX_TENSORS - *out_tensors)
      return status_invalid(
          status, "%s: %s has %lld tensors, but an op can have at most %d inputs or outputs",
          def->name, QUOTED(args[i].name), (long long)length, SIGNATURE_MAX_TENSORS);
    *out_tensors += (int)length;
  }
  return TF_OK;
}

TF_Code signature_check_types(const op_arg *args, int count, const attr_set *attrs,
                              TF_Status *status) {
  attr_value value;
  for (const op_arg *arg = args; arg < args + count; arg++) {
    if (arg->type_list_attr && arg->number_attr)
      return status_invalid(status, "argument %s has two lengths", QUOTED(arg->name));
    if (arg->type_attr)
      STATUS_RETURN_IF_ERROR(attr_set_get(attrs, arg->type_attr, ATTR_TYPE, false, &value, status));
    if (arg->type_list_attr)
      STATUS_RETURN_IF_ERROR(
          attr_set_get(attrs, arg->type_list_attr, ATTR_TYPE, true, &value, status));
  }
  return TF_OK;
}

TF_DataType signature_dtype(const op_def *def, const attr_set *attrs, const op_arg *arg,
                            int index) {
  if (arg->type_attr) return attr_as_type(*op_def_attr_value(def, attrs, arg->type_attr));
  if (!arg->type_list_attr) return arg->type;
  return attr_as_type(attr_items(*op_def_attr_value(def, attrs, arg->type_list_attr))[index]);
}

TF_Code signature_range(const op_def *def, const attr_set *attrs, const op_arg *args, int count,
                        const char *name, int *out_start, int *out_stop, TF_Status *status) {
  for (int i = 0; i < count; i++) {
    if (strcmp(args[i].name, name) != 0) continue;
    STATUS_RETURN_IF_ERROR(signature_count(def, attrs, args, i, out_start, status));
    return signature_count(def, attrs, args, i + 1, out_stop, status);
  }
  return status_invalid(status, "%s has no %s named %s", def->name,
                        args == def->inputs ? "input" : "output", QUOTED(name));
}

TF_Code signature_infer_from_list(const op_def *def, const op_arg *arg, const TF_DataType *dtypes,
                                  int count, attr_set *attrs, TF_Status *status) {
  interned length_attr = op_arg_length_attr(arg);
  if (!length_attr)
    return status_invalid(status, "input %s of %s is one tensor, not a list", QUOTED(arg->name),
                          def->name);
  if (count == 0 && op_def_find_attr(def, length_attr)->minimum > 0)
    return status_invalid(status, "input %s of %s cannot be an empty list", QUOTED(arg->name),
                          def->name);
  if (arg->type_list_attr) {
    attr_value types;
    STATUS_RETURN_IF_ERROR(attr_make_type_list(&types, dtypes, count, status));
    return attr_set_add_borrowed(attrs, arg->type_list_attr, types, status);
  }
  STATUS_RETURN_IF_ERROR(attr_set_add_borrowed(attrs, arg->number_attr, attr_int(count), status));
  return arg->type_attr && count > 0
             ? attr_set_add_borrowed(attrs, arg->type_attr, attr_type(dtypes[0]), status)
             : TF_OK;
}
