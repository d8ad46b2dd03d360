/* Reading tf.Example and tf.SequenceExample in place, from untrusted bytes.
 *
 *   Example          field 1: Features
 *   SequenceExample  field 1: Features, the context; field 2: FeatureLists
 *   Features         field 1: a map from names to Feature
 *   FeatureLists     field 1: a map from names to FeatureList
 *   FeatureList      field 1: a Feature for each step
 *   Feature          one of fields 1, 2 and 3: a list of bytes, of floats or of int64
 *   such a list      field 1: its values, which if they are numbers may be packed */
#ifndef OPYARD_OPS_PARSING_WIRE_H
#define OPYARD_OPS_PARSING_WIRE_H

#include "core/tensor.h"
#include "proto/wire.h"

/* The tag of a field that has a length and a number below 16, which is one byte. */
#define EXAMPLE_TAG(number) ((number) << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)

/* Takes the next field if it has this tag and is whole. */
static ALWAYS_INLINE bool example_take(proto_reader *in, uint8_t tag, proto_reader *out) {
  if (in->end - in->at < 2 || in->at[0] != tag) return false;
  const uint8_t *start = in->at + 2;
  uint64_t length = in->at[1];
  if (UNLIKELY(length >= 0x80)) {
    proto_reader rest = {in->at + 1, in->end};
    uint64_t long_length;
    if (!proto_read_varint(&rest, &long_length)) return false;
    start = rest.at;
    length = long_length;
  }
  if (length > (uint64_t)(in->end - start)) return false;
  *out = (proto_reader){start, start + length};
  in->at = out->end;
  return true;
}

/* Takes the next entry of a map, which must have its key and its value and nothing else. */
static ALWAYS_INLINE bool example_take_entry(proto_reader *map, proto_reader *key,
                                             proto_reader *value) {
  proto_reader entry;
  if (!example_take(map, EXAMPLE_TAG(1), &entry)) return false;
  bool has_both = example_take(&entry, EXAMPLE_TAG(WIRE_KEY), key)
                      ? example_take(&entry, EXAMPLE_TAG(WIRE_VALUE), value)
                      : example_take(&entry, EXAMPLE_TAG(WIRE_VALUE), value) &&
                            example_take(&entry, EXAMPLE_TAG(WIRE_KEY), key);
  return has_both && entry.at == entry.end;
}

/* The type of a Feature's list. DTYPE_NONE if it has no list, or something else instead. */
TF_DataType example_feature_type(proto_reader feature);

/* How many values of `dtype` a Feature has; 0 if it has no list. -1 if it is malformed or of
 * another type. */
int64_t example_count_values(proto_reader feature, TF_DataType dtype);

/* Writes the values of a Feature that has been counted. False if memory ran out. */
bool example_read_values(proto_reader feature, TF_Tensor *output, int64_t at);

#endif
