#include "nest.h"

#include <stdio.h>
#include <stdlib.h>

#include "operations.h"

int nest_find(const loop_nest *self, const opyard_graph_value *value) {
  for (int i = 0; i < self->operand_count; i++)
    if (self->operands[i].value == value) return i;
  for (int i = 0; i < self->node_count; i++)
    if (self->nodes[i] == value->maker) return self->operand_count + i;
  return -1;
}

static bool add_operand(loop_nest *self, operand added) {
  if (self->operand_count == MAX_OPERANDS) return false;
  self->operands[self->operand_count++] = added;
  return true;
}

/* Adds a value after all that it needs. False if the nest is full. */
static bool add_value(loop_nest *self, const opyard_partition *partition,
                      const opyard_graph_value *value, int depth) {
  if (nest_find(self, value) >= 0) return true;
  if (value->constant)
    return add_operand(self,
                       (operand){value, FROM_CONSTANT, 0, opyard_tensor_view(value->constant)});
  if (!value->maker) return add_operand(self, (operand){value, FROM_INPUT, .index = value->id});
  int output = value->output;
  if (output >= 0 && output != self->output)
    return add_operand(self, (operand){value, FROM_EARLIER_OUTPUT, .index = output});

  if (depth == MAX_NEST_NODES) return false;
  for (int i = 0; i < operation_arity(operation_of(value->maker->op)); i++)
    if (!add_value(self, partition, value->maker->inputs[i], depth + 1)) return false;
  if (self->node_count == MAX_NEST_NODES) return false;
  self->nodes[self->node_count++] = value->maker;
  return true;
}

loop_nest *nests_new(const opyard_partition *partition, TF_Status *status) {
  loop_nest *nests = calloc((size_t)partition->num_outputs + 1, sizeof *nests), *next = nests;
  if (!nests) {
    TF_SetStatus(status, TF_RESOURCE_EXHAUSTED, "out of memory");
    return NULL;
  }
  for (int i = 0; i < partition->num_nodes; i++) {
    const opyard_graph_value *result = partition->nodes[i]->outputs[0];
    if ((next->output = result->output) < 0) continue;
    snprintf(next->name, sizeof next->name, "output_%d", next->output);
    if (add_value(next++, partition, result, 0)) continue;
    char message[256];
    snprintf(message, sizeof message,
             "a loop nest can have %d nodes and read %d tensors, but %s needs more", MAX_NEST_NODES,
             MAX_OPERANDS, result->name);
    TF_SetStatus(status, TF_UNIMPLEMENTED, message);
    free(nests);
    return NULL;
  }
  return nests;
}
