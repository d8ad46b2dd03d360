#include "graph/control.h"

const control_op control_direct_call = {.kind = CONTROL_CALL};

/* Case has no kernel here, but the models that are checked against a target can have it. */
static const control_op control_ops[] = {
    {"PartitionedCall", CONTROL_CALL, {"f"}},
    {"StatefulPartitionedCall", CONTROL_CALL, {"f"}},
    {"If", CONTROL_BRANCH, {"then_branch", "else_branch"}},
    {"StatelessIf", CONTROL_BRANCH, {"then_branch", "else_branch"}},
    {"Case", CONTROL_BRANCH, {"branches"}},
    {"StatelessCase", CONTROL_BRANCH, {"branches"}},
    {"While", CONTROL_LOOP, {"body", "cond"}},
    {"StatelessWhile", CONTROL_LOOP, {"body", "cond"}},
};

const control_op *control_op_find(const char *name) {
  for (size_t i = 0; i < COUNT_OF(control_ops); i++)
    if (strcmp(control_ops[i].name, name) == 0) return &control_ops[i];
  return NULL;
}
