/* The signatures of a MetaGraphDef. */
#include "model/file.h"
#include "model/startup.h"
#include "proto/model.pb-c.h"

/* Counts the names and, unless `out` is NULL, stores them. Decoding has bounded the depth. */
static void collect(const Pb__TensorInfo *info, const char **out, size_t *count) {
  if (!info) return;
  const Pb__TensorInfo__Sparse *sparse = info->coo_sparse;
  const char *names[] = {info->name, sparse ? sparse->values_tensor_name : "",
                         sparse ? sparse->indices_tensor_name : "",
                         sparse ? sparse->dense_shape_tensor_name : ""};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    if (!names[i][0]) continue;
    if (out) out[*count] = names[i];
    ++*count;
  }
  for (size_t i = 0; info->composite_tensor && i < info->composite_tensor->n_components; i++)
    collect(info->composite_tensor->components[i], out, count);
}

static TF_Code refuse(const opyard_model *model, const char *signature, TF_Status *status) {
  enum { MOST_LISTED = 20 };
  text *message = status_begin(status, TF_NOT_FOUND);
  text_format(message, "there is no signature %s. The %s has ", QUOTED(signature),
              opyard_model_format(model));
  int count = 0;
  for (proto_reader rest = model->meta_graph, entry;
       count < MOST_LISTED && wire_next(&rest, WIRE_META_SIGNATURE, &entry);) {
    proto_reader name = wire_get(entry, WIRE_KEY);
    if (!wire_spells(name, STARTUP_INIT_SIGNATURE))
      text_format(message, "%s%s", count++ ? ", " : "", WIRE_QUOTED(name));
  }
  if (count == 0) text_add(message, "none");
  return TF_NOT_FOUND;
}

TF_Code model_find_signature(const opyard_model *model, const char *signature, proto_reader *out,
                             TF_Status *status) {
  *out = wire_lookup(model->meta_graph, WIRE_META_SIGNATURE, signature);
  return out->at ? TF_OK : refuse(model, signature, status);
}

/* NULL if memory ran out. */
static const char **list_tensors(Pb__SignatureDef__Tensor *const *side, size_t length,
                                 arena *memory) {
  size_t count = 0;
  for (size_t i = 0; i < length; i++) collect(side[i]->value, NULL, &count);
  const char **names = arena_zeroed(memory, count + 1, sizeof *names);
  count = 0;
  for (size_t i = 0; names && i < length; i++) collect(side[i]->value, names, &count);
  return names;
}

TF_Code model_signature_tensors(proto_reader signature, arena *memory, signature_tensors *out,
                                TF_Status *status) {
  Pb__SignatureDef *message;
  STATUS_RETURN_IF_ERROR(proto_decode(&pb__signature_def__descriptor, signature.at,
                                      wire_length(signature), memory, &message, status));
  *out = (signature_tensors){list_tensors(message->inputs, message->n_inputs, memory),
                             list_tensors(message->outputs, message->n_outputs, memory)};
  return out->inputs && out->outputs ? TF_OK : status_no_memory(status);
}
