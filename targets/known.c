/* TensorFlow's op definitions, from the start of its target file. See registry/known.h. */
#include "registry/known.h"

#include "proto/wire.h"
#include "registry/def_proto.h"
#include "registry/target.h"
#include "targets/embed.h"

/* The ops come before the kernels, which are most of the file and are left out. The test
 * registry.known fails if a newer file outgrows this length or MOST_OPS. */
EMBED(known_ops, "tensorflow-cuda.target", ", 0, 320000");

enum { MOST_OPS = 2048, SLOT_COUNT = 4 * MOST_OPS };

/* The index is static, so that making it cannot fail, and its pages are untouched until then. */
static struct listed_op {
  uint32_t start; /* of its OpDef, in the data */
  uint16_t length;
  uint8_t name_offset; /* in the OpDef */
  uint8_t name_length;
} ops[MOST_OPS];
static _Atomic(known_op *) decoded[2][MOST_OPS]; /* without built-ins, and with */
static size_t op_count;
static uint16_t slots[SLOT_COUNT]; /* a hash table of 1 + an index into `ops`; 0 is empty */

static proto_reader name_of(const struct listed_op *op) {
  return wire_of(known_ops_start + op->start + op->name_offset, op->name_length);
}

static uint16_t *slot_for(proto_reader name) {
  for (size_t i = hash_bytes(wire_chars(name), wire_length(name));; i++) {
    uint16_t *slot = &slots[i % SLOT_COUNT];
    if (!*slot || wire_equal(name_of(&ops[*slot - 1]), name)) return slot;
  }
}

static void make_index(void) {
  proto_reader file = wire_of(known_ops_start, (size_t)(known_ops_end - known_ops_start));
  proto_reader list = wire_get(file, TARGET_FIELD_OPS), message, name;
  while (op_count < MOST_OPS && wire_next(&list, TARGET_FIELD_ITEM, &message)) {
    if (!wire_next(&(proto_reader){message.at, message.end}, WIRE_NAME, &name)) continue;
    struct listed_op *op = &ops[op_count];
    op->start = (uint32_t)(message.at - file.at);
    op->length = (uint16_t)wire_length(message);
    op->name_offset = (uint8_t)(name.at - message.at);
    op->name_length = (uint8_t)wire_length(name);
    *slot_for(name) = (uint16_t)++op_count;
  }
}

static void require_index(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_index);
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
  /* Most misses are functions, whose names, unlike ops', start as "main" or "__inference" do. */
  if (length < 2 || name[0] >= 'a' || (length > 2 && name[1] == '_' && name[2] >= 'a'))
    return TF_OK;
  require_index();
  uint16_t number = *slot_for(wire_of(name, length));
  if (!number) return TF_OK;
  _Atomic(known_op *) *place = &decoded[with_builtins][number - 1];
  if (!*place) STATUS_RETURN_IF_ERROR(decode(&ops[number - 1], with_builtins, place, status));
  *out = *place;
  return TF_OK;
}

bool known_op_name(size_t index, proto_reader *out) {
  require_index();
  if (index < op_count) *out = name_of(&ops[index]);
  return index < op_count;
}
