/* The lengths and the parts of strings: StringLength, StringStrip and Substr.
 *
 * With the unit UTF8_CHAR nothing is decoded. A character is a byte and the continuation bytes that
 * follow it, so invalid UTF-8 is no error. */
#include "ops/broadcast.h"
#include "ops/string/strings.h"

static bool continues_character(char byte) { return ((uint8_t)byte & 0xc0) == 0x80; }

static bool counts_bytes(const attr_value *unit) {
  return string_is(string_of_attr(*unit), "BYTE");
}

static void compute_length(void *unit, TF_OpKernelContext *context) {
  const TF_Tensor *input = context->inputs[0];
  TF_Tensor *output = kernel_allocate_output(context, 0, tensor_shape(input));
  bool in_bytes = counts_bytes(unit);
  for (int64_t i = 0; output && i < input->count; i++) {
    TF_StringView string = string_at(input, i);
    size_t length = string.len;
    for (size_t at = 0; !in_bytes && at < string.len; at++)
      length -= continues_character(string.data[at]);
    if (length > INT32_MAX) {
      status_format(&context->status, TF_INVALID_ARGUMENT,
                    "element %lld has length %zu, which does not fit int32", (long long)i, length);
      return;
    }
    ((int32_t *)tensor_data(output))[i] = (int32_t)length;
  }
}

static TF_Code strip(const void *state UNUSED, TF_StringView input, text *out,
                     TF_Status *status UNUSED) {
  string_append(out, string_stripped(input));
  return TF_OK;
}

static void compute_strip(void *state UNUSED, TF_OpKernelContext *context) {
  strings_map(context, 0, strip, NULL);
}

static TF_Code rule_substr(const rule_inputs *inputs, shape_buffer *out, TF_Status *status) {
  shape_buffer positions;
  shape_buffer_set(&positions, rule_shape(inputs, 1));
  STATUS_RETURN_IF_ERROR(
      rule_merge_shape(&positions, rule_shape(inputs, 2), "pos and len", status));
  shape result;
  STATUS_RETURN_IF_ERROR(
      broadcast_shapes(rule_shape(inputs, 0), shape_of(&positions), out->dims, &result, status));
  out->rank = result.rank;
  return TF_OK;
}

SHAPE_FUNCTION(infer_substr, rule_substr)

/* These move `*at` by `count` units, or to the string's end. They return whether it had so many. */

static bool move_forward(TF_StringView string, bool in_bytes, uint64_t count, size_t *at) {
  if (in_bytes) {
    bool fits = count <= string.len - *at;
    *at = fits ? *at + count : string.len;
    return fits;
  }
  for (; count > 0 && *at < string.len; count--) {
    do ++*at;
    while (*at < string.len && continues_character(string.data[*at]));
  }
  return count == 0;
}

static bool move_back(TF_StringView string, bool in_bytes, uint64_t count, size_t *at) {
  if (in_bytes) {
    bool fits = count <= *at;
    *at = fits ? *at - count : 0;
    return fits;
  }
  for (; count > 0 && *at > 0; count--) {
    do --*at;
    while (*at > 0 && continues_character(string.data[*at]));
  }
  return count == 0;
}

typedef struct cutting {
  TF_Tensor *const *inputs;
  bool in_bytes;
  broadcast_walk walk; /* of the strings, and of their positions and lengths */
  /* Where characters start, and then where the string ends: those of string i are from
   * bounds[first_bound[i]] on. Both are NULL unless each string is cut many times. */
  size_t *bounds, *first_bound;
} cutting;

/* Without this, cutting a string at each of its characters would take quadratic time. */
static TF_Code find_bounds(cutting *self, TF_Status *status) {
  const TF_Tensor *strings = self->inputs[0];
  size_t most = (size_t)strings->count, count = 0;
  for (int64_t i = 0; i < strings->count; i++) most += string_at(strings, i).len;
  self->bounds = mem_zeroed(most, sizeof(size_t));
  self->first_bound = mem_zeroed((size_t)strings->count + 1, sizeof(size_t));
  if (!self->bounds || !self->first_bound) return status_no_memory(status);
  for (int64_t i = 0; i < strings->count; i++) {
    TF_StringView string = string_at(strings, i);
    size_t at = 0;
    do self->bounds[count++] = at;
    while (move_forward(string, false, 1, &at));
    self->first_bound[i + 1] = count;
  }
  return TF_OK;
}

static TF_Code cut(const void *job, int64_t index, text *out, TF_Status *status) {
  const cutting *self = job;
  int64_t offsets[2] = {0};
  for (int i = 0; i < self->walk.rank; index /= self->walk.dims[i++].size)
    for (int operand = 0; operand < 2; operand++)
      offsets[operand] += index % self->walk.dims[i].size * self->walk.dims[i].strides[operand];
  TF_StringView string = string_at(self->inputs[0], offsets[0]);
  int64_t position = index_at(self->inputs[1], offsets[1]);
  size_t start = position < 0 ? string.len : 0;
  bool is_inside;
  if (self->bounds) {
    const size_t *first = &self->first_bound[offsets[0]];
    int64_t length = (int64_t)(first[1] - first[0]) - 1;
    is_inside = position >= -length && position <= length;
    if (is_inside)
      start = self->bounds[*first + (size_t)(position < 0 ? length + position : position)];
  } else {
    is_inside = position < 0 ? move_back(string, self->in_bytes, -(uint64_t)position, &start)
                             : move_forward(string, self->in_bytes, (uint64_t)position, &start);
  }
  if (!is_inside)
    return status_invalid(status, "pos is %lld, which lies outside %s", (long long)position,
                          QUOTED_STRING(string));
  /* A negative length becomes a huge one, and so takes the rest. */
  size_t end = start;
  move_forward(string, self->in_bytes, (uint64_t)index_at(self->inputs[2], offsets[1]), &end);
  string_append(out, (TF_StringView){string.data + start, end - start});
  return TF_OK;
}

static void compute_substr(void *unit, TF_OpKernelContext *context) {
  TF_Tensor *output = kernel_output_by_rule(context, rule_substr);
  if (!output) return;
  cutting job = {.inputs = context->inputs, .in_bytes = counts_bytes(unit)};
  broadcast_walk_init(&job.walk, tensor_shape(context->inputs[0]), tensor_shape(context->inputs[1]),
                      tensor_shape(output));
  bool needs_bounds = !job.in_bytes && output->count / 2 >= context->inputs[0]->count;
  if (!needs_bounds || find_bounds(&job, &context->status) == TF_OK)
    strings_fill(context, output, strings_work(context->inputs[0], !job.in_bytes), cut, &job);
  mem_free(job.bounds);
  mem_free(job.first_bound);
}

static const builtin_op ops[] = {
    OP("StringLength", rule_infer_unchanged,
       KERNEL(.devices = ON_CPU, KERNEL_MOVES_WITH(compute_length, "unit"))),
    OP("StringStrip", rule_infer_unchanged, KERNEL(.devices = ON_CPU, KERNEL_MOVES(compute_strip))),
    OP("Substr", infer_substr,
       KERNEL(.devices = ON_CPU, ANY_TYPE("T"), KERNEL_MOVES_WITH(compute_substr, "unit"))),
};

OP_TABLE(string_substring_ops, ops);
