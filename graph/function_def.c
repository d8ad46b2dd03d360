#include "graph/function_def.h"

#include <stdlib.h>

#include "proto/model.pb-c.h"
#include "proto/text_wire.h"
#include "proto/values.h"
#include "registry/def_proto.h"

TF_Code function_def_signature(proto_reader function, op_def **out, TF_Status *status) {
  arena scratch = {0};
  Pb__OpDef *message;
  proto_reader wire = wire_get(function, WIRE_FUNCTION_SIGNATURE);
  TF_Code code =
      proto_decode(&pb__op_def__descriptor, wire.at, wire_length(wire), &scratch, &message, status);
  if (code == TF_OK) code = op_def_from_signature(message, out, status);
  arena_destroy(&scratch);
  return code;
}

TF_Code function_def_check_name(const char *name, opyard_registry *registry, TF_Status *status) {
  if (!name[0]) return status_invalid(status, "a function has no name");
  if (!op_entry_is_taken(registry_find(registry, name))) return TF_OK;
  return status_invalid(status, "a function cannot be named %s, since an op is", QUOTED(name));
}

/* Comparing. Writers order a map's entries as they like, so equal functions can differ as bytes. */

static int compare_results(const void *a, const void *b) {
  return strcmp((*(Pb__FunctionDef__Result *const *)a)->key,
                (*(Pb__FunctionDef__Result *const *)b)->key);
}

static void sort_results(Pb__FunctionDef__Result **results, size_t count) {
  if (count) qsort((void *)results, count, sizeof(void *), compare_results);
}

static TF_Code add_sorted_attrs(text *out, Pb__AttrEntry *const *entries, size_t count,
                                TF_Status *status) {
  attr_set attrs;
  attr_set_init(&attrs);
  TF_Code code = proto_to_attr_set(entries, count, &attrs, status);
  if (code == TF_OK) {
    arena scratch = {0};
    TF_Buffer *bytes = proto_finish(proto_from_func("", &attrs, &scratch), &scratch, status);
    if (bytes) text_wire_add_field(out, WIRE_NODE_ATTR, bytes->data, bytes->length);
    code = bytes ? TF_OK : TF_RESOURCE_EXHAUSTED;
    TF_DeleteBuffer(bytes);
  }
  attr_set_destroy(&attrs);
  return code;
}

/* Bytes that are equal for equal functions, whatever their debugging information. */
static TF_Code write_essence(text *out, proto_reader function, TF_Status *status) {
  TF_Code code;
  arena scratch = {0};
  Pb__FunctionDef *message;
  STATUS_TRY(proto_decode(&pb__function_def__descriptor, function.at, wire_length(function),
                          &scratch, &message, status));
  STATUS_TRY(add_sorted_attrs(out, message->attr, message->n_attr, status));
  for (size_t i = 0; i < message->n_node_def; i++) {
    Pb__NodeDef *node = message->node_def[i];
    STATUS_TRY(add_sorted_attrs(out, node->attr, node->n_attr, status));
    node->n_attr = node->base.n_unknown_fields = 0;
  }
  message->n_attr = message->base.n_unknown_fields = 0;
  sort_results(message->ret, message->n_ret);
  sort_results(message->control_ret, message->n_control_ret);
  TF_Buffer *rest = proto_finish(message, &scratch, status);
  if (rest) text_add_bytes(out, rest->data, rest->length);
  if (!rest || out->failed) code = status_no_memory(status);
  TF_DeleteBuffer(rest);
done:
  arena_destroy(&scratch);
  return code;
}

TF_Code function_def_check_same(proto_reader known, proto_reader other, TF_Status *status) {
  if (wire_equal(known, other)) return TF_OK;
  TF_Code code;
  text a = {0}, b = {0};
  STATUS_TRY(write_essence(&a, known, status));
  STATUS_TRY(write_essence(&b, other, status));
  if (!wire_equal(wire_of_text(&a), wire_of_text(&b)))
    code = status_invalid(status, "a different function is already named %s",
                          WIRE_QUOTED(function_def_name(known)));
done:
  text_destroy(&a);
  text_destroy(&b);
  return code;
}
