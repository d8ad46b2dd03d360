/* Raising gives TensorFlow 1's branches and loops the form that If and While have in a program, so
 * that the passes need know nothing of them, and steps still run one after another.
 *
 * The nodes that graph/v1/structure.h has put side by side under one guard become a *part*: a
 * program of its own, which a step enters if the guard holds. A loop's frame becomes a part too,
 * which runs once for each round. Switch and Merge stay between the parts, as steps that only move
 * tensors. A dead value is a slot that is unset.
 *
 * This comes after a run's nodes have been sliced, so that it runs just what TensorFlow would: one
 * result of a loop needs neither the feeds nor the effects that only another does. */
#ifndef OPYARD_GRAPH_V1_RAISE_H
#define OPYARD_GRAPH_V1_RAISE_H

#include "graph/passes/compiler.h"

/* Does what compiler_finish does, for a graph that `has_v1_flow`. */
TF_Code v1_raise(compiler *flat, program **out);

#endif
