#include "ops/parsing/wire.h"

#include "core/tstring.h"

enum {
  TAG_BYTES = EXAMPLE_TAG(1),
  TAG_FLOATS = EXAMPLE_TAG(2),
  TAG_INTEGERS = EXAMPLE_TAG(3),
  /* In a list. */
  TAG_RUN = EXAMPLE_TAG(1),
  TAG_ONE_FLOAT = 1 << 3 | PROTOBUF_C_WIRE_TYPE_32BIT,
  TAG_ONE_INTEGER = 1 << 3 | PROTOBUF_C_WIRE_TYPE_VARINT,
  LONGEST_VARINT = 10,
};

TF_DataType example_feature_type(proto_reader feature) {
  if (feature.at == feature.end) return DTYPE_NONE;
  uint8_t tag = *feature.at;
  return tag == TAG_BYTES      ? TF_STRING
         : tag == TAG_FLOATS   ? TF_FLOAT
         : tag == TAG_INTEGERS ? TF_INT64
                               : DTYPE_NONE;
}

static uint8_t tag_of_list(TF_DataType dtype) {
  return dtype == TF_STRING ? TAG_BYTES : dtype == TF_FLOAT ? TAG_FLOATS : TAG_INTEGERS;
}

/* Takes a list's next field: a string, or one or more numbers, which then read as if packed. */
static ALWAYS_INLINE bool take_run(proto_reader *list, TF_DataType dtype, proto_reader *out) {
  if (LIKELY(example_take(list, TAG_RUN, out))) return true;
  const uint8_t *start = list->at + 1, *end = start;
  if (dtype == TF_FLOAT && *list->at == TAG_ONE_FLOAT && list->end - start >= 4) {
    end += sizeof(float);
  } else if (dtype == TF_INT64 && *list->at == TAG_ONE_INTEGER) {
    while (end < list->end && *end >= 0x80) end++;
    if (end++ == list->end) return false;
  } else {
    return false;
  }
  *out = (proto_reader){start, end};
  list->at = end;
  return true;
}

/* -1 if one is too long or is cut off. */
static int64_t count_varints(proto_reader run) {
  int64_t count = 0, unfinished = 0;
  for (const uint8_t *at = run.at; at < run.end; at++) {
    int64_t goes_on = *at >> 7;
    count += 1 - goes_on;
    unfinished = (unfinished + 1) & -goes_on;
    if (UNLIKELY(unfinished == LONGEST_VARINT)) return -1;
  }
  return unfinished ? -1 : count;
}

int64_t example_count_values(proto_reader feature, TF_DataType dtype) {
  if (feature.at == feature.end) return 0;
  proto_reader list, run;
  if (!example_take(&feature, tag_of_list(dtype), &list) || feature.at != feature.end) return -1;
  int64_t total = 0;
  while (list.at < list.end) {
    if (!take_run(&list, dtype, &run)) return -1;
    int64_t count = 1, length = (int64_t)wire_length(run);
    if (dtype == TF_FLOAT) count = length % 4 ? -1 : length / 4;
    if (dtype == TF_INT64) count = count_varints(run);
    if (count < 0) return -1;
    total += count;
  }
  return total;
}

/* Returns the end of what it wrote. */
static uint64_t *read_varints(proto_reader run, uint64_t *out) {
  for (const uint8_t *at = run.at; at < run.end;) {
    uint64_t value = *at & 0x7f;
    for (int shift = 7; *at++ >= 0x80; shift += 7) value |= (uint64_t)(*at & 0x7f) << shift;
    *out++ = value;
  }
  return out;
}

bool example_read_values(proto_reader feature, TF_Tensor *output, int64_t at) {
  TF_DataType dtype = output->dtype;
  proto_reader list, run;
  if (!example_take(&feature, tag_of_list(dtype), &list)) return true;
  char *out = (char *)tensor_data(output) + at * dtype_size(dtype);
  while (list.at < list.end && take_run(&list, dtype, &run)) {
    size_t length = wire_length(run);
    if (dtype == TF_INT64) {
      out = (char *)read_varints(run, (uint64_t *)out);
    } else if (dtype == TF_STRING) {
      if (!tstring_assign((TF_TString *)out, wire_chars(run), length)) return false;
      out += sizeof(TF_TString);
    } else {
      if (length == sizeof(float))
        memcpy(out, run.at, sizeof(float));
      else
        memcpy(out, run.at, length);
      out += length;
    }
  }
  return true;
}
