/* One function describes each struct, and either reads or writes it. */
#include "transfer.h"

#include <string.h>

typedef struct channel {
  FILE *stream;
  bool reads;
} channel;

static void transfer_bytes(channel c, void *bytes, size_t size) {
  if (size == 0) return;
  size_t done = c.reads ? fread(bytes, 1, size, c.stream) : fwrite(bytes, 1, size, c.stream);
  if (done != size) fail("a call or its outcome was cut short");
}

/* Writes `value` as a zigzag varint and returns it, or returns the one that it reads. */
static int64_t transfer_number(channel c, int64_t value) {
  uint64_t bits = c.reads ? 0 : (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
  for (int shift = 0; shift < 64; shift += 7) {
    uint8_t byte = (uint8_t)((bits >> shift & 127) | (bits >> shift > 127 ? 128 : 0));
    transfer_bytes(c, &byte, 1);
    bits |= (uint64_t)(byte & 127) << shift;
    if (byte < 128) break;
  }
  return (int64_t)(bits >> 1 ^ -(bits & 1));
}

#define TRANSFER(c, field) ((field) = (__typeof__(field))transfer_number(c, (int64_t)(field)))

static void transfer_text(channel c, text *string) {
  TRANSFER(c, string->size);
  if (c.reads) string->bytes = scratch(string->size + 1);
  transfer_bytes(c, string->bytes, string->size);
}

static void transfer_name(channel c, char *name, size_t capacity) {
  text string = {strlen(name), name};
  transfer_text(c, &string);
  if (c.reads) snprintf(name, capacity, "%s", string.bytes);
}

static void transfer_shape(channel c, shape *size) {
  TRANSFER(c, size->rank);
  for (int i = 0; i < size->rank; i++) TRANSFER(c, size->dims[i]);
}

static void transfer_array(channel c, array *values) {
  TRANSFER(c, values->dtype);
  transfer_shape(c, &values->shape);
  if (!transfer_number(c, values->data != NULL)) return;
  if (c.reads) values->data = scratch(array_bytes(values));
  if (values->dtype != TF_STRING) {
    transfer_bytes(c, values->data, array_bytes(values));
    return;
  }
  for (int64_t i = 0, count = shape_count(values->shape); i < count; i++)
    transfer_text(c, array_at(values, i));
}

static void transfer_attr(channel c, attr *value) {
  transfer_name(c, value->name, sizeof value->name);
  TRANSFER(c, value->kind);
  switch (value->kind) {
    case ATTR_INT:
    case ATTR_BOOL:
    case ATTR_TYPE: TRANSFER(c, value->number); break;
    case ATTR_FLOAT: transfer_bytes(c, &value->real, sizeof value->real); break;
    case ATTR_STRING: {
      text string = {c.reads ? 0 : strlen(value->string), (char *)value->string};
      transfer_text(c, &string);
      value->string = string.bytes;
      break;
    }
    case ATTR_INTS:
    case ATTR_SHAPE: transfer_shape(c, &value->list); break;
    case ATTR_SHAPES:
      TRANSFER(c, value->shape_count);
      if (c.reads) value->shapes = scratch((size_t)value->shape_count * sizeof(shape));
      for (int i = 0; i < value->shape_count; i++) transfer_shape(c, &value->shapes[i]);
      break;
    case ATTR_ARRAY:
    case ATTR_TYPES:
    case ATTR_TENSOR: transfer_array(c, &value->values);
  }
}

static void transfer_call(channel c, call *request) {
  TRANSFER(c, request->question);
  transfer_name(c, request->op, sizeof request->op);
  TRANSFER(c, request->attr_count);
  for (int i = 0; i < request->attr_count; i++) transfer_attr(c, &request->attrs[i]);
  TRANSFER(c, request->input_count);
  for (int i = 0; i < request->input_count; i++) transfer_array(c, &request->inputs[i]);
  TRANSFER(c, request->list_count);
  for (int i = 0; i < request->list_count; i++) {
    TRANSFER(c, request->lists[i].start);
    TRANSFER(c, request->lists[i].length);
  }
  TRANSFER(c, request->list_repeats);
  TRANSFER(c, request->threads);
  TRANSFER(c, request->gives_inputs);
}

static void transfer_outcome(channel c, outcome *result) {
  TRANSFER(c, result->code);
  TRANSFER(c, result->crashed);
  transfer_name(c, result->message, sizeof result->message);
  TRANSFER(c, result->output_count);
  for (int i = 0; i < result->output_count; i++) transfer_array(c, &result->outputs[i]);
}

static void transfer_case(channel c, recorded_case *recorded) {
  draft *d = &recorded->draft;
  TRANSFER(c, recorded->twin);
  transfer_call(c, &d->call);
  TRANSFER(c, d->dtype);
  TRANSFER(c, d->number);
  TRANSFER(c, d->size);
  TRANSFER(c, d->will_be_spoiled);
  for (int i = 0; i < d->call.input_count; i++) TRANSFER(c, d->roles[i]);
  if (transfer_number(c, d->terms != 0)) transfer_bytes(c, &d->terms, sizeof d->terms);
  for (answer **link = &recorded->answers; transfer_number(c, *link != NULL);
       link = &(*link)->next) {
    if (c.reads) *link = scratch(sizeof **link);
    transfer_bytes(c, &(*link)->question, sizeof(*link)->question);
    transfer_outcome(c, &(*link)->result);
  }
}

static bool is_at_end(FILE *stream) { return ungetc(getc(stream), stream) == EOF; }

void write_case(FILE *stream, const recorded_case *recorded) {
  recorded_case copy = *recorded;
  transfer_case((channel){stream, false}, &copy);
}

bool read_case(FILE *stream, recorded_case *out_recorded) {
  if (is_at_end(stream)) return false;
  *out_recorded = (recorded_case){0};
  transfer_case((channel){stream, true}, out_recorded);
  return true;
}

void write_call(FILE *stream, const call *request) {
  call copy = *request;
  transfer_call((channel){stream, false}, &copy);
  fflush(stream);
}

bool read_call(FILE *stream, call *out_request) {
  if (is_at_end(stream)) return false;
  *out_request = (call){0};
  transfer_call((channel){stream, true}, out_request);
  return true;
}

void write_outcome(FILE *stream, const outcome *result) {
  outcome copy = *result;
  transfer_outcome((channel){stream, false}, &copy);
  fflush(stream);
}

outcome read_outcome(FILE *stream) {
  outcome result = {0};
  transfer_outcome((channel){stream, true}, &result);
  return result;
}
