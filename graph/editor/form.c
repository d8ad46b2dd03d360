/* Ops with their attributes, decoded and validated once for all the operations that share them. */
#include "attrs/signature.h"
#include "graph/editor/editor.h"
#include "proto/text_wire.h"
#include "proto/values.h"
#include "registry/explain.h"

/* Outlines */

static void release_slab(void *data UNUSED, size_t size UNUSED, void *slab) {
  storage_release(slab);
}

static TF_Code allocate_weights(node_draft *draft, const tensor_layout *layout, TF_Tensor *out,
                                TF_Status *status) {
  storage *slab = draft->slab;
  size_t padded = (layout->bytes + MEM_ALIGNMENT - 1) / MEM_ALIGNMENT * MEM_ALIGNMENT;
  if (!slab || padded > slab->size - draft->slab_used) return tensor_init_host(out, layout, status);
  refcount_retain(&slab->refs);
  storage *part =
      storage_wrap((char *)slab->data + draft->slab_used, layout->bytes, release_slab, slab);
  draft->slab_used += padded;
  return part ? tensor_init(out, layout, part, status) : status_no_memory(status);
}

/* Leaves the weights NULL if `content` is not simply the elements that the hollow TensorProto asks
 * for: such a value stays serialized, and is judged when it is used. */
static TF_Code copy_weights(const text *hollow, proto_reader content, node_draft *draft,
                            TF_Status *status) {
  TF_Code code;
  arena scratch = {0};
  Pb__Tensor *message;
  int64_t dims[SHAPE_MAX_RANK];
  shape whole;
  tensor_layout layout;
  STATUS_TRY(proto_decode(&pb__tensor__descriptor, hollow->data, hollow->length, &scratch, &message,
                          status));
  if (proto_to_shape(message->tensor_shape, dims, &whole, NULL) != TF_OK ||
      tensor_layout_init(&layout, (TF_DataType)message->dtype, whole, NULL) != TF_OK ||
      dtype_is_boxed(layout.dtype) || layout.dtype == TF_BOOL ||
      layout.bytes != wire_length(content))
    goto done;
  TF_Tensor *weights = tensor_new(status);
  code = weights ? allocate_weights(draft, &layout, weights, status) : TF_RESOURCE_EXHAUSTED;
  if ((draft->weights = tensor_finish(weights, code)))
    memcpy(tensor_data(weights), content.at, layout.bytes);
done:
  arena_destroy(&scratch);
  return code;
}

static TF_Code outline_constant(text *outline, proto_reader entry, node_draft *draft,
                                bool *out_is_written, TF_Status *status) {
  TF_DeleteTensor(draft->weights); /* of an earlier entry with the same key */
  draft->weights = NULL;
  proto_reader tensor = wire_get(wire_get(entry, WIRE_VALUE), WIRE_ATTR_TENSOR);
  proto_reader content = wire_get(tensor, WIRE_TENSOR_CONTENT);
  if (wire_length(content) == 0) return TF_OK;
  bool is_skipped =
      draft->skips_weights && wire_length(content) > EDITOR_SMALL_TENSOR * sizeof(double[2]);
  text hollow = {0};
  wire_add_all_but(&hollow, tensor, WIRE_TENSOR_CONTENT);
  TF_Code code = hollow.failed ? status_no_memory(status) : TF_OK;
  if (code == TF_OK && !is_skipped) code = copy_weights(&hollow, content, draft, status);
  *out_is_written = draft->weights || is_skipped;
  if (*out_is_written) {
    size_t attr = text_wire_open(outline, WIRE_NODE_ATTR);
    text_wire_add_string(outline, WIRE_KEY, "value");
    size_t value = text_wire_open(outline, WIRE_VALUE);
    text_wire_add_field(outline, WIRE_ATTR_TENSOR, hollow.data, hollow.length);
    text_wire_close(outline, value);
    text_wire_close(outline, attr);
  }
  text_destroy(&hollow);
  return code;
}

TF_Code form_outline_attr(text *outline, proto_reader op, proto_reader entry, node_draft *draft,
                          TF_Status *status) {
  if (wire_spells(op, "Const") && wire_spells(wire_get(entry, WIRE_KEY), "value")) {
    bool is_written = false;
    STATUS_RETURN_IF_ERROR(outline_constant(outline, entry, draft, &is_written, status));
    if (is_written) return TF_OK;
  }
  text_wire_add_field(outline, WIRE_NODE_ATTR, entry.at, wire_length(entry));
  return TF_OK;
}

/* Forms */

TF_Code form_find_def(const TF_Graph *self, const char *op, const op_def **out, TF_Status *status) {
  const editor_function *function = library_find(self, wire_of_string(op));
  const op_entry *entry = function ? NULL : registry_find(self->registry, op);
  *out = function ? function->def : entry ? op_entry_def(entry) : NULL;
  if (*out) return TF_OK;
  return registry_refuse_op(self->registry, op, status);
}

static TF_Code serialize_attrs(const attr_set *attrs, TF_Buffer *out, TF_Status *status) {
  arena scratch = {0};
  Pb__NodeDef message = PB__NODE_DEF__INIT;
  message.n_attr = attrs->count;
  message.attr = proto_from_attr_set(attrs, &scratch);
  return proto_finish_into(&message, &scratch, out, status);
}

/* An attribute that holds a placeholder is checked when its function is called. */
static TF_Code validate(const node_form *form, arena *scratch, TF_Status *status) {
  op_def concrete = *form->def;
  concrete.attrs = arena_alloc(scratch, (size_t)concrete.attr_count * sizeof(op_attr));
  if (!concrete.attrs) return status_no_memory(status);
  concrete.attr_count = 0;
  for (int i = 0; i < form->def->attr_count; i++) {
    const attr_value *value = attr_set_find(&form->attrs, form->def->attrs[i].name);
    if (!value || value->kind != ATTR_PLACEHOLDER)
      concrete.attrs[concrete.attr_count++] = form->def->attrs[i];
  }
  return signature_validate(&concrete, &form->attrs, status);
}

static TF_Code list_types(const node_form *form, const op_arg *args, int count, arena *memory,
                          TF_DataType **out_types, int *out_count, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(signature_check_types(args, count, &form->attrs, status));
  STATUS_RETURN_IF_ERROR(signature_count(form->def, &form->attrs, args, count, out_count, status));
  TF_DataType *next = *out_types = arena_alloc(memory, (size_t)*out_count * sizeof *next);
  if (!next) return status_no_memory(status);
  for (const op_arg *arg = args; arg < args + count; arg++) {
    int length;
    STATUS_RETURN_IF_ERROR(signature_count(form->def, &form->attrs, arg, 1, &length, status));
    for (int i = 0; i < length; i++)
      *next++ = (TF_DataType)((unsigned)signature_dtype(form->def, &form->attrs, arg, i) +
                              (arg->is_ref ? DTYPE_REF_OFFSET : 0));
  }
  return TF_OK;
}

static TF_Code fill_form(TF_Graph *self, const text *outline, node_form *form, TF_Status *status) {
  TF_Code code;
  arena scratch = {0};
  attr_set given;
  attr_set_init(&given);
  Pb__NodeDef *message;
  STATUS_TRY(proto_decode(&pb__node_def__descriptor, outline->data, outline->length, &scratch,
                          &message, status));
  STATUS_TRY(form_find_def(self, message->op, &form->def, status));
  const op_def *def = form->def;
  form->is_function = library_find(self, wire_of_string(def->name)) != NULL;
  STATUS_TRY(proto_to_attr_set(message->attr, message->n_attr, &given, status));
  STATUS_TRY(signature_complete(def, &given, &form->attrs, status));
  STATUS_TRY(validate(form, &scratch, status));
  STATUS_TRY(list_types(form, def->inputs, def->input_count, &self->memory, &form->input_types,
                        &form->input_count, status));
  STATUS_TRY(list_types(form, def->outputs, def->output_count, &self->memory, &form->output_types,
                        &form->output_count, status));
  code = serialize_attrs(&form->attrs, &form->wire, status);
done:
  /* In a graph, only a missing op is TF_NOT_FOUND. */
  if (code == TF_NOT_FOUND && form->def) code = status_recode(status, TF_INVALID_ARGUMENT);
  attr_set_destroy(&given);
  arena_destroy(&scratch);
  return code;
}

TF_Code form_of_outline(TF_Graph *self, const text *outline, const node_form **out,
                        TF_Status *status) {
  if (outline->failed) return status_no_memory(status);
  node_form *form;
  HASH_FIND(hh, self->forms, outline->data, outline->length, form);
  if ((*out = form)) return TF_OK;

  form = arena_zeroed(&self->memory, 1, sizeof *form);
  const char *key = arena_string(&self->memory, outline->data, outline->length);
  if (!form || !key) return status_no_memory(status);
  attr_set_init(&form->attrs);
  HASH_ADD_KEYPTR(hh, self->forms, key, outline->length, form);
  if (!TABLE_WAS_ADDED(form)) return status_no_memory(status);
  *out = form;
  return fill_form(self, outline, form, status); /* editor_commit removes a half-made one */
}

TF_Code form_of_attrs(TF_Graph *self, const char *op, const attr_set *attrs, node_draft *draft,
                      TF_Status *status) {
  TF_Buffer wire = {0};
  STATUS_RETURN_IF_ERROR(serialize_attrs(attrs, &wire, status));
  TF_Code code;
  text outline = {0};
  text_wire_add_string(&outline, WIRE_NODE_OP, op);
  for (proto_reader rest = wire_of(wire.data, wire.length), entry;
       wire_next(&rest, WIRE_NODE_ATTR, &entry);)
    STATUS_TRY(form_outline_attr(&outline, wire_of_string(op), entry, draft, status));
  code = form_of_outline(self, &outline, &draft->form, status);
done:
  text_destroy(&outline);
  mem_free((void *)wire.data);
  return code;
}

void form_destroy(node_form *form) {
  attr_set_destroy(&form->attrs);
  mem_free((void *)form->wire.data);
}
