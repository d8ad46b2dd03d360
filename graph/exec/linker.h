/* A linker owns programs that call each other, and the functions that they were made from. It
 * prepares a function once for each set of attributes and devices that it is called with.
 *
 * Whatever could change a program outdates its whole linker, and the owner starts a new one.
 * Kernels with state outlast that, in the context's plan cache. Any thread may use a linker. */
#ifndef OPYARD_GRAPH_EXEC_LINKER_H
#define OPYARD_GRAPH_EXEC_LINKER_H

#include "graph/exec/constant_pool.h"
#include "graph/exec/program.h"
#include "graph/exec/variable_watch.h"
#include "graph/graph.h"
#include "runtime/eager/context.h"

typedef struct linker {
  refcount refs;
  TFE_Context *context;
  bool is_for_plan;    /* its programs are an opyard_plan's, and worth more preparation */
  bool has_one_memory; /* the context has only CPUs */
  uint64_t context_epoch, registry_revision, delegates_revision;
  _Atomic uint64_t removals; /* the library's count, when none of `functions` had been removed */
  variable_watch *watch;     /* a session's, which outlives the linker; else NULL */
  constant_pool constants;
  pthread_mutex_t lock; /* for what follows */
  struct linked_function *functions;
  struct linked_program *programs;
  struct linker *next; /* for its owner, in a list of those to release */
} linker;

/* It looks for functions in the context. NULL if memory ran out. */
linker *linker_new(TFE_Context *context, TF_Status *status);
void linker_release(linker *self);
bool linker_is_current(linker *self);

/* Makes `*current` a linker that is not outdated, and gives a new reference to it. `lock` guards
 * `*current`. NULL if memory ran out. */
linker *linker_renew(linker **current, pthread_mutex_t *lock, TFE_Context *context,
                     TF_Status *status);

/* The context's devices. */
placer_options linker_machine(const linker *self);

/* Adds a validated FunctionDef, which must outlive the linker. */
TF_Code linker_add_function(linker *self, proto_reader function, TF_Status *status);
/* Finds those, and the context's, for a graph that does not outlive the linker. */
function_source linker_functions(linker *self);

/* Programs by a key of the caller's, whose first byte is not 0. NULL if there is none. */
const program *linker_find(linker *self, const text *key);
/* Takes over `prepared`, whatever the outcome. If another thread was quicker, gives its program. */
TF_Code linker_keep(linker *self, const text *key, program *prepared, const program **out,
                    TF_Status *status);
size_t linker_program_count(linker *self);

/* The program for a function, an ATTR_FUNC.
 * Errors: those of compile_function. */
TF_Code linker_prepare(linker *self, attr_value function, const call_terms *terms,
                       const program **out, TF_Status *status);

/* The same for one of a site's functions, which must also have the site's types. */
TF_Code linker_bind(linker *self, const program_step *step, int role, const program **out,
                    TF_Status *status);

#endif
