/* TensorFlow's op definitions, from the start of its target file. See registry/known.h. */
#include "registry/known.h"

#include <stdlib.h>

#include "proto/wire.h"
#include "registry/def_proto.h"
#include "targets/embed.h"

/* The ops come before the kernels, which are most of the file and are left out. */
EMBED(known_ops, "tensorflow-cuda.target", ", 0, " KNOWN_OPS_END);

/* cmake/KnownOps.cmake writes the rows, in the file's order, which is by name. */
#define KNOWN_OP(name, name_offset, start, length) name "\0"
static const char names[] =
#include <known_ops.inc>
    ;
#undef KNOWN_OP

#define KNOWN_OP(name, name_offset, start, length) {start, length, name_offset},
static const struct listed_op {
  uint32_t start; /* of its OpDef, in the data */
  uint16_t length;
  uint16_t name_offset;
} ops[] = {
#include <known_ops.inc>
};

static _Atomic(known_op *) decoded[2][COUNT_OF(ops)]; /* without built-ins, and with */

static int compare_name_to_op(const void *key, const void *op) {
  const proto_reader *name = key;
  const char *listed = names + ((const struct listed_op *)op)->name_offset;
  int order = strncmp(wire_chars(*name), listed, wire_length(*name));
  return order ? order : -(listed[wire_length(*name)] != '\0');
}

/* Outputs are of unknown rank until a shape function sets them. */
static void leave_shapes_unknown(TF_ShapeInferenceContext *context UNUSED,
                                 TF_Status *status UNUSED) {}

static COLD TF_Code decode(const struct listed_op *listed, bool with_builtins,
                           _Atomic(known_op *) *place, TF_Status *status) {
  TF_Code code;
  arena memory = {0};
  Pb__OpDef *message;
  known_op *op = mem_zeroed(1, sizeof *op), *none = NULL;
  if (!op) return status_no_memory(status);
  STATUS_TRY(proto_decode(&pb__op_def__descriptor, known_ops_start + listed->start, listed->length,
                          &memory, &message, status));
  STATUS_TRY(op_def_from_proto(message, &op->def, status));
  op->def->is_merely_known = true;
  op->def->shape_fn = leave_shapes_unknown;
  if (with_builtins) STATUS_TRY(builtin_op_implement(op, status));
  intern_refs_keep(&op->def->names);
  for (size_t i = 0; i < op->kernel_count; i++) intern_refs_keep(&op->kernels[i]->names);
  if (atomic_compare_exchange_strong(place, &none, op)) op = NULL;
done:
  for (size_t i = 0; op && i < op->kernel_count; i++) kernel_def_delete(op->kernels[i]);
  if (op) op_def_delete(op->def);
  mem_free(op);
  arena_destroy(&memory);
  return code;
}

TF_Code known_op_find(const char *name, size_t length, bool with_builtins, const known_op **out,
                      TF_Status *status) {
  *out = NULL;
  proto_reader key = wire_of(name, length);
  const struct listed_op *op = bsearch(&key, ops, COUNT_OF(ops), sizeof *ops, compare_name_to_op);
  if (!op) return TF_OK;
  _Atomic(known_op *) *place = &decoded[with_builtins][op - ops];
  if (!*place) STATUS_RETURN_IF_ERROR(decode(op, with_builtins, place, status));
  *out = *place;
  return TF_OK;
}

const char *known_op_name(size_t index) {
  return index < COUNT_OF(ops) ? names + ops[index].name_offset : NULL;
}
