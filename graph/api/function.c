/* TF_Function: a serialized FunctionDef. */
#include "core/buffer.h"
#include "graph/api/graph.h"
#include "proto/model.pb-c.h"
#include "proto/text_wire.h"

struct TF_Function {
  text wire;
  text name;
};

TF_Function *function_adopt(text *wire, TF_Status *status) {
  TF_Function *function = mem_zeroed(1, sizeof *function);
  if (!function || !text_reserve(wire, 0)) {
    text_destroy(wire);
  } else {
    function->wire = *wire;
    proto_reader name = function_def_name(function_def_of(function));
    text_add_bytes(&function->name, name.at, wire_length(name));
    if (!function->name.failed) return function;
  }
  TF_DeleteFunction(function);
  status_no_memory(status);
  return NULL;
}

TF_Function *TF_FunctionImportFunctionDef(const void *proto, size_t proto_len, TF_Status *status) {
  status_clear(status);
  if (api_check_message("the FunctionDef", proto, proto_len, status) != TF_OK) return NULL;
  if (proto_len &&
      proto_validate(&pb__function_def__descriptor, wire_of(proto, proto_len), status) != TF_OK) {
    status_prefix(status, "cannot read a serialized FunctionDef: ");
    return NULL;
  }
  text wire = {0};
  text_add_bytes(&wire, proto, proto_len);
  return function_adopt(&wire, status);
}

void TF_DeleteFunction(TF_Function *func) {
  if (!func) return;
  text_destroy(&func->wire);
  text_destroy(&func->name);
  mem_free(func);
}

proto_reader function_def_of(const TF_Function *function) { return wire_of_text(&function->wire); }

const char *TF_FunctionName(TF_Function *func) { return func ? text_string(&func->name) : ""; }

void TF_FunctionToFunctionDef(TF_Function *func, TF_Buffer *output_func_def, TF_Status *status) {
  if (status_require(func, "the function", status))
    buffer_fill(output_func_def, func->wire.data, func->wire.length, status);
}

void TF_FunctionSetAttrValueProto(TF_Function *func, const char *attr_name, const void *proto,
                                  size_t proto_len, TF_Status *status) {
  if (!status_require(func && attr_name, "the function or the name", status) ||
      api_check_message("the value", proto, proto_len, status) != TF_OK)
    return;
  text entry = {0}, updated = {0};
  size_t contents = text_wire_open(&entry, WIRE_FUNCTION_ATTR);
  text_wire_add_string(&entry, WIRE_KEY, attr_name);
  text_wire_add_field(&entry, WIRE_VALUE, proto, proto_len);
  text_wire_close(&entry, contents);

  proto_reader rest = function_def_of(func);
  const uint8_t *start = rest.at;
  for (proto_field field; proto_read_field(&rest, &field); start = rest.at)
    if (field.number != WIRE_FUNCTION_ATTR || !field.has_length ||
        !wire_spells(wire_get(field.bytes, WIRE_KEY), attr_name))
      text_add_bytes(&updated, start, (size_t)(rest.at - start));
  text_add_bytes(&updated, entry.data, entry.length);

  if (entry.failed || updated.failed) {
    status_no_memory(status);
  } else if (proto_validate(&pb__function_def__descriptor, wire_of_text(&entry), status) == TF_OK) {
    text old = func->wire;
    func->wire = updated;
    updated = old;
  }
  text_destroy(&entry);
  text_destroy(&updated);
}

void TF_FunctionGetAttrValueProto(TF_Function *func, const char *attr_name,
                                  TF_Buffer *output_attr_value, TF_Status *status) {
  if (!status_require(func && attr_name, "the function or the name", status)) return;
  proto_reader value = wire_lookup(function_def_of(func), WIRE_FUNCTION_ATTR, attr_name);
  if (value.at)
    buffer_fill(output_attr_value, value.at, wire_length(value), status);
  else
    status_format(status, TF_INVALID_ARGUMENT, "function %s has no attribute %s",
                  QUOTED(TF_FunctionName(func)), QUOTED(attr_name));
}
