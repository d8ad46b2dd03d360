/* Reading tensors from a checkpoint. */
#include "model/checkpoint/checkpoint.h"
#include "ops/family.h"

enum { PREFIX, NAMES, SLICES };

static proto_reader string_at(const TF_Tensor *strings, int index) {
  const TF_TString *string = (const TF_TString *)tensor_data(strings) + index;
  return wire_of(TF_StringGetDataPointer(string), TF_StringGetSize(string));
}

/* A part of a tensor, written as the whole shape and then, for each dimension, either a start and a
 * length or "-" for all of it: "4 6 0,2:-" is the first two rows of a 4 by 6 matrix. */
typedef struct slice_spec {
  shape_buffer whole;
  int64_t start[SHAPE_MAX_RANK];
  int64_t size[SHAPE_MAX_RANK];
} slice_spec;

static bool take_number(proto_reader *in, int64_t *out) {
  const uint8_t *first = in->at;
  for (*out = 0; in->at < in->end && *in->at >= '0' && *in->at <= '9'; in->at++)
    if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, *in->at - '0', out))
      return false;
  return in->at > first;
}

/* The number of dimensions that are cut, or 0 if they are malformed. "-" gives a size of -1. */
static int take_extents(proto_reader in, slice_spec *out) {
  int rank = 0;
  do {
    out->start[rank] = 0;
    out->size[rank] = -1;
    if (!wire_take(&in, "-") && (!take_number(&in, &out->start[rank]) || !wire_take(&in, ",") ||
                                 !take_number(&in, &out->size[rank]) || out->size[rank] == 0))
      return 0;
  } while (++rank < SHAPE_MAX_RANK && wire_take(&in, ":"));
  return in.at == in.end ? rank : 0;
}

static TF_Code parse_slice(proto_reader spelling, slice_spec *out, TF_Status *status) {
  proto_reader rest = spelling;
  out->whole.rank = 0;
  for (proto_reader ahead = rest; out->whole.rank < SHAPE_MAX_RANK; rest = ahead) {
    if (!take_number(&ahead, &out->whole.dims[out->whole.rank]) || !wire_take(&ahead, " ")) break;
    out->whole.rank++;
  }
  int rank = take_extents(rest, out);
  if (rank == 0 || out->whole.rank == 0)
    return status_invalid(status, "%s is no shape followed by a slice, such as '4 6 0,2:-'",
                          WIRE_QUOTED(spelling));
  bool fits = rank == out->whole.rank;
  for (int i = 0; fits && i < rank; i++) {
    if (out->size[i] < 0) out->size[i] = out->whole.dims[i];
    fits = out->size[i] <= out->whole.dims[i] - out->start[i];
  }
  /* The code is TensorFlow's. */
  return fits ? TF_OK
              : status_set(status, TF_INTERNAL, "in %s, the slice does not fit the shape",
                           WIRE_QUOTED(spelling));
}

static TF_Code check_inputs(const rule_inputs *inputs, int output_count, TF_Status *status) {
  static const char *const names[] = {"prefix", "tensor_names", "shape_and_slices"};
  if (!rule_is_in_kernel(inputs) || rule_value(inputs, PREFIX)->count != 1)
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, PREFIX), 0, names[PREFIX], status));
  for (int i = NAMES; i <= SLICES; i++) {
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, i), 1, names[i], status));
    int64_t count = rule_dim(rule_shape(inputs, i), 0);
    if (count != SHAPE_UNKNOWN && count != output_count)
      return status_invalid(status, "%s has %lld elements, but dtypes has %d", names[i],
                            (long long)count, output_count);
  }
  return TF_OK;
}

static void infer_restore(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  if (check_inputs(&inputs, context->output_count, status) != TF_OK) return;
  const TF_Tensor *slices = rule_value(&inputs, SLICES);
  if (!slices || slices->dtype != TF_STRING || slices->count != context->output_count) return;
  for (int i = 0; i < context->output_count; i++) {
    slice_spec slice;
    if (wire_length(string_at(slices, i)) == 0) continue;
    if (parse_slice(string_at(slices, i), &slice, status) != TF_OK ||
        shape_inference_set_output(context, i, (shape){slice.whole.rank, slice.size}, status) !=
            TF_OK)
      return;
  }
}

static TF_Code restore_one(TF_OpKernelContext *context, checkpoint *file, int index,
                           arena *memory) {
  TF_Status *status = &context->status;
  checkpoint_entry entry;
  const sorted_row *row;
  STATUS_RETURN_IF_ERROR(
      checkpoint_find_row(file, string_at(context->inputs[NAMES], index), &row, status));
  STATUS_RETURN_IF_ERROR(checkpoint_decode(file, row, memory, &entry, status));
  slice_spec slice;
  proto_reader spelling = string_at(context->inputs[SLICES], index);
  bool is_sliced = wire_length(spelling) > 0;
  if (is_sliced) STATUS_RETURN_IF_ERROR(parse_slice(spelling, &slice, status));
  shape wanted = is_sliced ? shape_of(&slice.whole) : entry.layout.shape;
  TF_DataType dtype = context->plan->outputs[index].dtype;
  if (dtype != entry.layout.dtype || !shape_equal(wanted, entry.layout.shape))
    return checkpoint_refuse(&file->index_path, entry.name, status, TF_INVALID_ARGUMENT,
                             "it is %s%s there, but the model expects %s%s",
                             dtype_name(entry.layout.dtype), SHAPE_STRING(entry.layout.shape),
                             dtype_name(dtype), is_sliced ? SHAPE_STRING(wanted) : "");
  return checkpoint_read(file, &entry,
                         is_sliced ? &(checkpoint_region){slice.start, slice.size} : NULL,
                         context->outputs[index], status);
}

static void compute_restore(void *state UNUSED, TF_OpKernelContext *context) {
  TF_Status *status = &context->status;
  rule_inputs inputs = kernel_rule_inputs(context);
  if (check_inputs(&inputs, context->plan->output_count, status) != TF_OK) return;
  arena memory = {0};
  checkpoint *file = NULL;
  proto_reader given = string_at(context->inputs[PREFIX], 0);
  const char *prefix = arena_string(&memory, wire_chars(given), wire_length(given));
  TF_Code code;
  if (!prefix)
    code = status_no_memory(status);
  else if (strlen(prefix) < wire_length(given))
    code = status_invalid(status, "the prefix %s has a NUL byte", WIRE_QUOTED(given));
  else
    code = checkpoint_open(prefix, &file, status);
  /* Outside a session, a user could write to one result, and so change another. */
  if (code == TF_OK && context->plan->settings.is_of_session)
    code = checkpoint_share_equals(file, status);
  for (int i = 0; code == TF_OK && i < context->plan->output_count; i++)
    code = restore_one(context, file, i, &memory);
  checkpoint_close(file);
  arena_destroy(&memory);
}

static const builtin_op ops[] = {
    OP_WITH_TRAITS("RestoreV2", OP_CHANGES_NO_STATE, infer_restore,
                   KERNEL(.devices = ON_CPU, KERNEL_MOVES(compute_restore))),
};
OP_TABLE(checkpoint_restore_ops, ops);
