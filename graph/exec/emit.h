/* From a compiler's graph to the steps of its program. */
#ifndef OPYARD_GRAPH_EXEC_EMIT_H
#define OPYARD_GRAPH_EXEC_EMIT_H

#include "graph/passes/compiler.h"

/* Fills in the program: a step for each node and each copy, and a slot for each value. */
TF_Code compiler_emit(compiler *self, bool needs_schedule);

/* Makes the program's values share slots, and free them early. */
TF_Code pass_release(compiler *self);

#endif
