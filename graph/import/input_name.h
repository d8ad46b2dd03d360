/* How a node names an input. In a graph that is "node" or "node:1". In a function it is "argument",
 * "node:output" or either with ":1" for one tensor of that list. "^node" is a control input. */
#ifndef OPYARD_GRAPH_IMPORT_INPUT_NAME_H
#define OPYARD_GRAPH_IMPORT_INPUT_NAME_H

#include "proto/wire.h"

enum { INPUT_NO_INDEX = -1 };

typedef struct input_name {
  proto_reader node;
  proto_reader output; /* its `at` is NULL if none is named */
  int32_t index;
  bool is_control;
} input_name;

/* Cuts ":123" off the end. */
static inline int32_t input_name_take_index(proto_reader *name) {
  enum { MOST_DIGITS = 9 };
  int32_t index = 0, unit = 1;
  const uint8_t *at = name->end;
  for (; at > name->at && name->end - at < MOST_DIGITS && at[-1] >= '0' && at[-1] <= '9';
       unit *= 10)
    index += (*--at - '0') * unit;
  if (at == name->end || at == name->at || at[-1] != ':') return INPUT_NO_INDEX;
  name->end = at - 1;
  return index;
}

static inline input_name input_name_parse(proto_reader input, bool is_in_function) {
  input_name name = {.node = input, .index = INPUT_NO_INDEX};
  if ((name.is_control = wire_take(&name.node, "^"))) return name;
  name.index = input_name_take_index(&name.node);
  const uint8_t *colon = is_in_function ? memrchr(name.node.at, ':', wire_length(name.node)) : NULL;
  if (colon) {
    name.output = (proto_reader){colon + 1, name.node.end};
    name.node.end = colon;
  }
  return name;
}

#endif
