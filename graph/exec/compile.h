/* The way from a graph to a program. Its front half, up to the judge, is also all of a check:
 *
 *     inline calls -> place -> find what is needed -> judge -> slice -> passes -> emit
 *
 * Errors: TF_INVALID_ARGUMENT, or TF_NOT_FOUND if an op is unknown, with every node that cannot run
 * and why; those of creating kernels. */
#ifndef OPYARD_GRAPH_EXEC_COMPILE_H
#define OPYARD_GRAPH_EXEC_COMPILE_H

#include "graph/exec/linker.h"
#include "graph/needs.h"
#include "graph/place/flow.h"

/* Places a graph whose calls have been inlined on the linker's devices. Destroy `out_flow` whatever
 * the outcome. */
TF_Code place_for_linker(linker *owner, graph *of, graph_flow *out_flow, TF_Status *status);

/* How a part of a graph is run. The arrays are by feed. */
typedef struct run_terms {
  const shape *shapes;        /* the program may be given only these, which can be partly unknown */
  const TF_Tensor *constants; /* as in call_terms */
} run_terms;

/* A program for a part of such a graph. The feeds are its parameters, and the fetches its results.
 */
TF_Code compile_run(linker *owner, const graph *placed, const graph_ends *ends,
                    const run_terms *terms, program **out, TF_Status *status);

/* A program for a function, an ATTR_FUNC. Also fails as graph_import_function does. */
TF_Code compile_function(linker *owner, attr_value function, const call_terms *terms, program **out,
                         TF_Status *status);

/* Whether a function could run on other devices than a context's own. */
TF_Code check_function(attr_value function, function_source source, opyard_registry *registry,
                       const placer_options *machine, TF_Status *status);

/* A program of one step, for a call, a branch or a loop that is executed eagerly. `homes` has the
 * device of each input that is a resource. */
TF_Code compile_control_op(linker *owner, const plan *op, device *const *homes, program **out,
                           TF_Status *status);

#endif
