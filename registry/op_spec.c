#include "registry/op_spec.h"

#include <errno.h>
#include <stdlib.h>

#include "proto/text_format.h"
#include "proto/values.h"

/*   argument:  name ":" types | name ":" "Ref(" types ")"
 *   types:     [attribute "*"] (dtype | attribute)
 *   attribute: name ":" (kind | "list(" kind ")") [">=" integer] ["=" default]
 *   kind:      "int" | "float" | ... | family | "{" (dtype | family), ... "}" | "{" string, ... "}"
 *
 * The functions that read take a cursor, and leave it on the next thing that is not a space. */

typedef struct word {
  const char *bytes;
  size_t length;
} word;

static void skip_spaces(const char **at) {
  while (**at == ' ' || (**at >= '\t' && **at <= '\r')) ++*at;
}

static bool take(const char **at, const char *symbol) {
  size_t length = 0;
  for (; symbol[length]; length++)
    if ((*at)[length] != symbol[length]) return false;
  *at += length;
  skip_spaces(at);
  return true;
}

static word take_word(const char **at) {
  word taken = {*at, 0};
  while (text_is_word_byte(taken.bytes[taken.length])) taken.length++;
  *at += taken.length;
  skip_spaces(at);
  return taken;
}

/* Takes `name` and an opening parenthesis, or nothing. */
static bool take_opening(const char **at, const char *name) {
  const char *after = *at;
  if (!take(&after, name) || !take(&after, "(")) return false;
  *at = after;
  return true;
}

static TF_Code expected(const char *what, const char *at, TF_Status *status) {
  return status_invalid(status, "expected %s at %s", what, *at ? QUOTED(at) : "the end");
}

static TF_Code take_name(const char **at, bool allow_capitals, intern_refs *holder, interned *out,
                         TF_Status *status) {
  word name = take_word(at);
  bool valid = name.length > 0 && name.bytes[0] != '_' && name.bytes[0] > '9';
  for (size_t i = 0; !allow_capitals && i < name.length; i++)
    valid &= name.bytes[i] < 'A' || name.bytes[i] > 'Z';
  if (!valid)
    return expected(allow_capitals ? "a name that starts with a letter" : "a lower-case name",
                    name.bytes, status);
  if (!take(at, ":")) return expected("':'", *at, status);
  *out = intern_held(holder, name.bytes, name.length);
  return *out ? TF_OK : status_no_memory(status);
}

static dtype_set dtype_family(word name) {
  if (text_spells(name.bytes, name.length, "numbertype") ||
      text_spells(name.bytes, name.length, "numerictype"))
    return DTYPES_REAL | DTYPES_QUANTIZED | DTYPE_BIT(TF_COMPLEX64) | DTYPE_BIT(TF_COMPLEX128);
  if (text_spells(name.bytes, name.length, "realnumbertype") ||
      text_spells(name.bytes, name.length, "realnumberictype"))
    return DTYPES_REAL;
  return text_spells(name.bytes, name.length, "quantizedtype") ? DTYPES_QUANTIZED : 0;
}

/* Reads `length` bytes of protobuf text as the value of an attribute. */
static TF_Code parse_value(attr_kind kind, bool is_list, const char *bytes, size_t length,
                           attr_value *out, TF_Status *status) {
  static const char *const fields[] = {
      [ATTR_INT] = "i",    [ATTR_FLOAT] = "f",     [ATTR_BOOL] = "b",        [ATTR_TYPE] = "type",
      [ATTR_STRING] = "s", [ATTR_SHAPE] = "shape", [ATTR_TENSOR] = "tensor", [ATTR_FUNC] = "func",
  };
  text source = {0}, wire = {0};
  text_add(&source, is_list ? "list { " : "");
  text_add(&source, fields[kind]);
  text_add(&source, ": ");
  text_add_bytes(&source, bytes, length);
  text_add(&source, is_list ? "\n}" : "");
  TF_Code code = source.failed ? status_no_memory(status)
                               : proto_text_to_wire(&pb__attr_value__descriptor, source.data,
                                                    source.length, &wire, status);
  if (code == TF_OK) code = proto_decode_attr(wire.data, wire.length, out, status);
  if (code == TF_INVALID_ARGUMENT)
    status_prefix(status, "%s is no %s%s: read as the AttrValue %s, ", QUOTED_BYTES(bytes, length),
                  is_list ? "list of " : "", attr_kind_name(kind), QUOTED(source.data));
  text_destroy(&source);
  text_destroy(&wire);
  return code;
}

static TF_Code take_allowed_strings(const char **at, op_attr *attr, TF_Status *status) {
  text list = {0};
  TF_Code code = TF_OK;
  do {
    const char *start = *at, *end = start + 1;
    if (*start != '\'' && *start != '"') STATUS_TRY(expected("a quoted string", start, status));
    while (*end && *end != *start) end += end[0] == '\\' && end[1] ? 2 : 1;
    if (!*end) STATUS_TRY(expected("a closing quote", end, status));
    text_add(&list, list.length ? ", " : "[");
    text_add_bytes(&list, start, (size_t)(end + 1 - start));
    *at = end + 1;
    skip_spaces(at);
  } while (take(at, ",") && **at != '}');
  text_add(&list, "]");
  attr->kind = ATTR_STRING;
  code = list.failed
             ? status_no_memory(status)
             : parse_value(ATTR_STRING, true, list.data, list.length, &attr->allowed, status);
done:
  text_destroy(&list);
  return code;
}

/* Reads one name or, with `several`, names between commas. Their order is kept. */
static TF_Code take_allowed_types(const char **at, bool several, op_attr *attr, TF_Status *status) {
  TF_DataType types[256];
  size_t count = 0;
  do {
    word name = take_word(at);
    TF_DataType dtype = dtype_from_name(name.bytes, name.length);
    if (dtype != DTYPE_NONE && !dtype_is_named(dtype)) dtype = DTYPE_NONE;
    dtype_set members = dtype != DTYPE_NONE ? DTYPE_BIT(dtype) : dtype_family(name);
    if (!members) return expected("a dtype such as float or int32", name.bytes, status);
    for (; members; members &= members - 1) {
      if (count == COUNT_OF(types))
        return status_invalid(status, "more than %zu types are listed", count);
      types[count++] = dtype_set_first(members);
    }
  } while (several && take(at, ",") && **at != '}');
  attr->kind = ATTR_TYPE;
  return attr_make_type_list(&attr->allowed, types, (int64_t)count, status);
}

static TF_Code take_kind(const char **at, op_attr *attr, TF_Status *status) {
  if (take(at, "{")) {
    bool quoted = **at == '\'' || **at == '"';
    STATUS_RETURN_IF_ERROR(quoted ? take_allowed_strings(at, attr, status)
                                  : take_allowed_types(at, true, attr, status));
    return take(at, "}") ? TF_OK : expected("',' or '}'", *at, status);
  }
  word name = take_word(at);
  if (op_attr_set_type(attr, name.bytes, name.length)) return TF_OK;
  *at = name.bytes;
  if (dtype_family(name)) return take_allowed_types(at, false, attr, status);
  return expected("string, int, float, bool, type, shape, tensor, func, list(...) or {...}", *at,
                  status);
}

static TF_Code take_minimum(const char **at, op_attr *attr, TF_Status *status) {
  char *end;
  errno = 0;
  attr->minimum = strtoll(*at, &end, 10);
  if (end == *at || errno) return expected("an integer", *at, status);
  attr->has_minimum = true;
  *at = end;
  skip_spaces(at);
  return TF_OK;
}

static TF_Code parse_attr(const char *at, intern_refs *holder, op_attr *attr, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(take_name(&at, true, holder, &attr->name, status));
  bool is_list = take_opening(&at, "list");
  STATUS_RETURN_IF_ERROR(take_kind(&at, attr, status));
  attr->is_list = is_list;
  if (is_list && !take(&at, ")")) return expected("')'", at, status);
  if (take(&at, ">=")) STATUS_RETURN_IF_ERROR(take_minimum(&at, attr, status));
  if (!take(&at, "=")) return *at ? expected("'>=', '=' or nothing more", at, status) : TF_OK;
  if (is_list && *at != '[') return expected("a list in brackets", at, status);
  return parse_value(attr->kind, is_list, at, strlen(at), &attr->default_value, status);
}

/* The attribute that `name` refers to. One that gives a length has the minimum 1 unless stated. */
static TF_Code find_attr(op_def *def, word name, const op_attr **out, TF_Status *status) {
  for (op_attr *attr = def->attrs; attr < def->attrs + def->attr_count; attr++) {
    if (!text_spells(name.bytes, name.length, attr->name)) continue;
    if ((attr->is_list || attr->kind == ATTR_INT) && !attr->has_minimum) {
      attr->has_minimum = true;
      attr->minimum = 1;
    }
    *out = attr;
    return TF_OK;
  }
  return expected("a dtype or one of the op's attributes", name.bytes, status);
}

static TF_Code parse_arg(const char *at, op_def *def, op_arg *arg, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(take_name(&at, false, &def->names, &arg->name, status));
  arg->is_ref = take_opening(&at, "Ref");
  const op_attr *attr = NULL;
  word type = take_word(&at);
  if (take(&at, "*")) {
    STATUS_RETURN_IF_ERROR(find_attr(def, type, &attr, status));
    arg->number_attr = attr->name;
    type = take_word(&at);
  }
  arg->type = dtype_from_name(type.bytes, type.length);
  if (arg->type == DTYPE_NONE) {
    STATUS_RETURN_IF_ERROR(find_attr(def, type, &attr, status));
    *(attr->is_list ? &arg->type_list_attr : &arg->type_attr) = attr->name;
  }
  if (arg->type == TF_RESOURCE) def->flags |= OP_STATEFUL;
  if (arg->is_ref && !take(&at, ")")) return expected("')'", at, status);
  return *at ? expected("nothing more", at, status) : TF_OK;
}

static size_t count_specs(const char *const *specs) {
  size_t count = 0;
  while (specs && specs[count]) count++;
  return count;
}

static TF_Code name_the_spec(TF_Code code, const char *role, const char *spec, TF_Status *status) {
  if (code != TF_OK) status_prefix(status, "%s %s: ", role, QUOTED(spec));
  return code;
}

static TF_Code parse_parts(const op_spec *spec, op_def *def, TF_Status *status) {
  for (int i = 0; spec->attrs && spec->attrs[i]; i++)
    STATUS_RETURN_IF_ERROR(
        name_the_spec(parse_attr(spec->attrs[i], &def->names, &def->attrs[i], status), "attribute",
                      spec->attrs[i], status));
  for (int i = 0; spec->inputs && spec->inputs[i]; i++)
    STATUS_RETURN_IF_ERROR(name_the_spec(parse_arg(spec->inputs[i], def, &def->inputs[i], status),
                                         "input", spec->inputs[i], status));
  for (int i = 0; spec->outputs && spec->outputs[i]; i++)
    STATUS_RETURN_IF_ERROR(name_the_spec(parse_arg(spec->outputs[i], def, &def->outputs[i], status),
                                         "output", spec->outputs[i], status));
  return TF_OK;
}

TF_Code op_spec_parse(const op_spec *spec, op_def **out, TF_Status *status) {
  TF_Code code;
  op_def *def = NULL;
  *out = NULL;
  STATUS_TRY(op_def_new(spec->name, count_specs(spec->inputs), count_specs(spec->outputs),
                        count_specs(spec->attrs), &def, status));
  def->flags = spec->flags;
  def->shape_fn = spec->shape_fn;
  if (spec->deprecation)
    STATUS_TRY(op_def_deprecate(def, spec->deprecated_version, spec->deprecation, status));
  STATUS_TRY(parse_parts(spec, def, status));
  STATUS_TRY(op_def_validate(def, status));
  *out = def;
  return TF_OK;
done:
  status_prefix(status, "op %s: ", QUOTED(spec->name));
  op_def_delete(def);
  return code;
}
