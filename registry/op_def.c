#include "registry/op_def.h"

#include "core/mem.h"

TF_Code op_def_new(const char *name, size_t inputs, size_t outputs, size_t attrs, op_def **out,
                   TF_Status *status) {
  *out = NULL;
  if (inputs > OP_MAX_PARTS || outputs > OP_MAX_PARTS || attrs > OP_MAX_PARTS)
    return status_invalid(
        status, "an op can have at most %d each of inputs, outputs and attributes", OP_MAX_PARTS);
  op_def *def = mem_zeroed(1, sizeof *def);
  if (!def) return status_no_memory(status);
  def->name = arena_string(&def->memory, name, strlen(name));
  def->inputs = arena_zeroed(&def->memory, inputs, sizeof *def->inputs);
  def->outputs = arena_zeroed(&def->memory, outputs, sizeof *def->outputs);
  def->attrs = arena_zeroed(&def->memory, attrs, sizeof *def->attrs);
  if (def->memory.failed) {
    op_def_delete(def);
    return status_no_memory(status);
  }
  def->input_count = (int)inputs;
  def->output_count = (int)outputs;
  def->attr_count = (int)attrs;
  *out = def;
  return TF_OK;
}

void op_def_delete(op_def *def) {
  if (!def) return;
  for (int i = 0; i < def->attr_count; i++) {
    attr_release(def->attrs[i].default_value);
    attr_release(def->attrs[i].allowed);
  }
  intern_refs_destroy(&def->names);
  arena_destroy(&def->memory);
  mem_free(def);
}

TF_Code op_def_deprecate(op_def *def, int version, const char *explanation, TF_Status *status) {
  def->deprecated_version = version;
  def->deprecation = arena_string(&def->memory, explanation, strlen(explanation));
  return def->deprecation ? TF_OK : status_no_memory(status);
}

static const struct {
  attr_kind kind;
  const char *names[2];
} attr_types[] = {
    {ATTR_TYPE, {"type", "list(type)"}},       {ATTR_INT, {"int", "list(int)"}},
    {ATTR_BOOL, {"bool", "list(bool)"}},       {ATTR_STRING, {"string", "list(string)"}},
    {ATTR_FLOAT, {"float", "list(float)"}},    {ATTR_SHAPE, {"shape", "list(shape)"}},
    {ATTR_TENSOR, {"tensor", "list(tensor)"}}, {ATTR_FUNC, {"func", "list(func)"}},
};

bool op_attr_set_type(op_attr *attr, const char *type, size_t length) {
  bool is_list = length > 0 && type[length - 1] == ')';
  for (size_t i = 0; i < COUNT_OF(attr_types); i++) {
    if (!text_spells(type, length, attr_types[i].names[is_list])) continue;
    attr->kind = attr_types[i].kind;
    attr->is_list = is_list;
    return true;
  }
  return false;
}

const char *op_attr_type_name(const op_attr *attr) {
  size_t i = 0;
  while (attr_types[i].kind != attr->kind) i++;
  return attr_types[i].names[attr->is_list];
}

dtype_set op_attr_allowed_types(const op_attr *attr) {
  dtype_set types = 0;
  if (attr->kind != ATTR_TYPE) return types;
  if (attr->allowed.kind != ATTR_LIST) {
    for (TF_DataType dtype = TF_FLOAT; dtype_is_named(dtype); dtype++) types |= DTYPE_BIT(dtype);
    return types;
  }
  for (size_t i = 0; i < attr_length(attr->allowed); i++) {
    attr_value item = attr_items(attr->allowed)[i];
    if (item.kind == ATTR_TYPE && (uint64_t)item.bits < 64 && dtype_is_named(attr_as_type(item)))
      types |= DTYPE_BIT(item.bits);
  }
  return types;
}

/* Starts an error about a value, for the caller to finish. */
static text *refuse(const op_attr *attr, attr_value value, TF_Status *status) {
  status_format(status, TF_INVALID_ARGUMENT, "attribute %s is ", QUOTED(attr->name));
  attr_describe(status_text(status), value);
  text_add(status_text(status), ", but must ");
  return status_text(status);
}

static TF_Code check_item(const op_attr *attr, attr_value value, attr_value item,
                          TF_Status *status) {
  if (attr->allowed.kind == ATTR_LIST && !attr_list_contains(attr->allowed, item)) {
    text *message = refuse(attr, value, status);
    text_add(message, attr->is_list ? "have only items in " : "be one of ");
    attr_describe(message, attr->allowed);
    return TF_INVALID_ARGUMENT;
  }
  if (item.kind == ATTR_TYPE && !dtype_is_named(attr_as_type(item))) {
    text_add(refuse(attr, value, status), "name real dtypes, not references");
    return TF_INVALID_ARGUMENT;
  }
  return TF_OK;
}

TF_Code op_attr_check_value(const op_attr *attr, attr_value value, TF_Status *status) {
  /* Early GraphDefs wrote an empty list as no value at all. */
  bool is_empty_list = attr->is_list && value.kind == ATTR_NONE;
  if (!is_empty_list && !attr_is(value, attr->kind, attr->is_list)) {
    text_format(refuse(attr, value, status), "be of type %s", op_attr_type_name(attr));
    return TF_INVALID_ARGUMENT;
  }
  size_t length = value.kind == ATTR_LIST ? attr_length(value) : 0;
  if (attr->has_minimum && (attr->is_list ? (int64_t)length : value.bits) < attr->minimum) {
    text_format(refuse(attr, value, status), "%s at least %lld",
                attr->is_list ? "have a length of" : "be", (long long)attr->minimum);
    return TF_INVALID_ARGUMENT;
  }
  if (!attr->is_list) return check_item(attr, value, value, status);
  for (size_t i = 0; i < length; i++)
    STATUS_RETURN_IF_ERROR(check_item(attr, value, attr_items(value)[i], status));
  return TF_OK;
}

/* CamelCase parts joined by '>', or printable ASCII that starts with an underscore. So messages can
 * show an op's name as it is. */
static bool is_op_name(const char *name) {
  if (name[0] == '_') {
    while (*name >= ' ' && *name <= '~') name++;
    return *name == '\0';
  }
  for (;; name++) {
    if (*name < 'A' || *name > 'Z') return false;
    while (text_is_word_byte(*name)) name++;
    if (*name != '>') return *name == '\0';
  }
}

static TF_Code validate_attr(const op_attr *attr, TF_Status *status) {
  if (dtype_from_name(attr->name, strlen(attr->name)) != DTYPE_NONE)
    return status_invalid(status, "attribute %s has the name of a dtype", QUOTED(attr->name));
  if (attr->has_minimum && !(attr->is_list ? attr->minimum >= 0 : attr->kind == ATTR_INT))
    return status_invalid(status,
                          "attribute %s cannot have the minimum %lld: only an int or a list's "
                          "length can have one, and a length is never negative",
                          QUOTED(attr->name), (long long)attr->minimum);
  if (attr->allowed.kind != ATTR_NONE && !attr_is(attr->allowed, attr->kind, true))
    return status_invalid(status, "the allowed values of attribute %s are not a list of %s",
                          QUOTED(attr->name), attr_kind_name(attr->kind));
  if (attr->default_value.kind == ATTR_NONE) return TF_OK;
  TF_Code code = op_attr_check_value(attr, attr->default_value, status);
  if (code != TF_OK) status_prefix(status, "the default of ");
  return code;
}

static TF_Code validate_reference(const op_def *def, const op_arg *arg, interned name,
                                  op_attr wanted, TF_Status *status) {
  if (!name) return TF_OK;
  const op_attr *attr = op_def_find_attr(def, name);
  if (!attr || attr->kind != wanted.kind || attr->is_list != wanted.is_list)
    return status_invalid(status, "argument %s needs an attribute %s of type %s", QUOTED(arg->name),
                          QUOTED(name), op_attr_type_name(&wanted));
  if (attr->kind == ATTR_INT && (!attr->has_minimum || attr->minimum < 0))
    return status_invalid(status,
                          "attribute %s is the length of %s, so its minimum must be 0 or more",
                          QUOTED(name), QUOTED(arg->name));
  return TF_OK;
}

static TF_Code validate_arg(const op_def *def, const op_arg *arg, TF_Status *status) {
  int type_sources =
      (arg->type != DTYPE_NONE) + (arg->type_attr != NULL) + (arg->type_list_attr != NULL);
  if (type_sources != 1 || (arg->number_attr && arg->type_list_attr))
    return status_invalid(status,
                          "argument %s must have one type, repeated or not, or one list of types",
                          QUOTED(arg->name));
  if (arg->type != DTYPE_NONE && !dtype_is_named(arg->type))
    return status_invalid(status,
                          "argument %s has dtype number %d; a reference is written Ref(type)",
                          QUOTED(arg->name), (int)arg->type);
  STATUS_RETURN_IF_ERROR(
      validate_reference(def, arg, arg->type_attr, (op_attr){.kind = ATTR_TYPE}, status));
  STATUS_RETURN_IF_ERROR(
      validate_reference(def, arg, arg->number_attr, (op_attr){.kind = ATTR_INT}, status));
  return validate_reference(def, arg, arg->type_list_attr,
                            (op_attr){.kind = ATTR_TYPE, .is_list = true}, status);
}

/* Attributes, inputs and outputs share one set of names. */
static interned part_name(const op_def *def, int index) {
  if (index < def->attr_count) return def->attrs[index].name;
  index -= def->attr_count;
  return index < def->input_count ? def->inputs[index].name
                                  : def->outputs[index - def->input_count].name;
}

TF_Code op_def_validate(const op_def *def, TF_Status *status) {
  if (!is_op_name(def->name))
    return status_invalid(
        status,
        "an op's name must start with a capital or '_', and go on with letters, digits and '_'");
  for (int i = 0; i < def->attr_count + def->input_count + def->output_count; i++)
    for (int earlier = 0; earlier < i; earlier++)
      if (part_name(def, i) == part_name(def, earlier))
        return status_invalid(status, "the name %s is used twice", QUOTED(part_name(def, i)));
  for (int i = 0; i < def->attr_count; i++)
    STATUS_RETURN_IF_ERROR(validate_attr(&def->attrs[i], status));
  for (int i = 0; i < def->input_count; i++)
    STATUS_RETURN_IF_ERROR(validate_arg(def, &def->inputs[i], status));
  for (int i = 0; i < def->output_count; i++)
    STATUS_RETURN_IF_ERROR(validate_arg(def, &def->outputs[i], status));
  return TF_OK;
}
