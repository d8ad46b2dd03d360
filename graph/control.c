#include "graph/control.h"

const control_op control_direct_call = {.kind = CONTROL_CALL};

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

v1_kind v1_kind_of(const char *op) {
  static const char *const names[] = {[V1_SWITCH] = "Switch",
                                      [V1_MERGE] = "Merge",
                                      [V1_ENTER] = "Enter",
                                      [V1_EXIT] = "Exit",
                                      [V1_NEXT_ITERATION] = "NextIteration",
                                      [V1_TRIGGER] = "ControlTrigger"};
  if (strcmp(op, "_SwitchN") == 0) return V1_SWITCH;
  if (strncmp(op, "Ref", strlen("Ref")) == 0) op += strlen("Ref");
  for (v1_kind kind = V1_SWITCH; kind <= V1_TRIGGER; kind++)
    if (strcmp(op, names[kind]) == 0) return kind;
  return V1_NONE;
}
