#include "ops/checkpoint/arguments.h"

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

TF_Code slice_spec_parse(proto_reader spelling, slice_spec *out, TF_Status *status) {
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
    out->stated_size[i] = out->size[i];
    if (out->size[i] < 0) out->size[i] = out->whole.dims[i];
    fits = out->size[i] <= out->whole.dims[i] - out->start[i];
  }
  /* The code is TensorFlow's. */
  return fits ? TF_OK
              : status_set(status, TF_INTERNAL, "in %s, the slice does not fit the shape",
                           WIRE_QUOTED(spelling));
}

TF_Code checkpoint_check_inputs(const rule_inputs *inputs, int tensor_count, TF_Status *status) {
  static const char *const names[] = {"prefix", "tensor_names", "shape_and_slices"};
  if (!rule_is_in_kernel(inputs) || rule_value(inputs, INPUT_PREFIX)->count != 1)
    STATUS_RETURN_IF_ERROR(
        rule_rank(rule_shape(inputs, INPUT_PREFIX), 0, names[INPUT_PREFIX], status));
  for (int i = INPUT_NAMES; i <= INPUT_SLICES; i++) {
    STATUS_RETURN_IF_ERROR(rule_rank(rule_shape(inputs, i), 1, names[i], status));
    int64_t count = rule_dim(rule_shape(inputs, i), 0);
    if (count != SHAPE_UNKNOWN && count != tensor_count)
      return status_invalid(status, "%s has %lld elements, but dtypes has %d", names[i],
                            (long long)count, tensor_count);
  }
  return TF_OK;
}

TF_Code checkpoint_prefix_at(const TF_Tensor *strings, int64_t index, arena *memory,
                             const char **out, TF_Status *status) {
  proto_reader given = string_reader_at(strings, index);
  if (!(*out = arena_string(memory, wire_chars(given), wire_length(given))))
    return status_no_memory(status);
  if (strlen(*out) == wire_length(given)) return TF_OK;
  return status_invalid(status, "the prefix %s has a NUL byte", WIRE_QUOTED(given));
}
