/* Control ops are calls, branches and loops: their inputs and outputs are their functions'. */
#ifndef OPYARD_GRAPH_CONTROL_H
#define OPYARD_GRAPH_CONTROL_H

#include "core/attr_set.h"

typedef enum control_kind { CONTROL_CALL, CONTROL_BRANCH, CONTROL_LOOP } control_kind;

/* The indexes of a control op's functions. */
enum { CONTROL_THEN = 0, CONTROL_ELSE = 1, CONTROL_BODY = 0, CONTROL_CONDITION = 1 };

typedef struct control_op {
  const char *name;
  control_kind kind;
  const char *functions[2]; /* the attributes that have them; the first gives the outputs */
} control_op;

/* For a node whose op is the name of a function. It has no `name` and no `functions`. */
extern const control_op control_direct_call;

/* NULL for any other op. */
const control_op *control_op_find(const char *name);

/* How many inputs it reads itself, before those that it passes on: a branch's condition. */
static inline uint32_t control_own_inputs(const control_op *op) {
  return op->kind == CONTROL_BRANCH;
}

/* The ops of TensorFlow 1's branches and loops: see graph/v1/structure.h. */
typedef enum v1_kind {
  V1_NONE,
  V1_SWITCH,
  V1_MERGE,
  V1_ENTER,
  V1_EXIT,
  V1_NEXT_ITERATION,
  V1_TRIGGER, /* is live even if what it waits for is dead */
} v1_kind;

v1_kind v1_kind_of(const char *op);

#endif
