/* Prepares the functions of a plan's branches and loops when the plan is made. A session leaves
 * each until a run needs it, but a plan must not depend on what has been registered since. */
#include "graph/plan/program_plan.h"

/* Each set of constants that a function is called with gives another program, so their number can
 * grow quickly. What lies beyond these limits, or in a recursion, waits until a call needs it. */
enum { MOST_DEPTH = 32, MOST_PROGRAMS = 1024 };

typedef struct walk {
  const program *path[MOST_DEPTH];
  int depth, prepared;
  TF_Status *status;
} walk;

static bool is_recursion(const walk *self, attr_value function) {
  for (int i = 0; i < self->depth; i++)
    if (self->path[i]->function && strcmp(self->path[i]->function, attr_bytes(function)) == 0)
      return true;
  return false;
}

/* Gives the program to go on with, or NULL. A function that cannot be prepared fails only the calls
 * that come to it, as a branch that is never taken may be such a one. */
static TF_Code prepare(walk *self, const program_step *step, uint32_t role, const program **out) {
  const call_site *site = step->site;
  *out = site->is_part ? site->programs[role] : NULL;
  if (site->programs[role] || self->prepared == MOST_PROGRAMS ||
      is_recursion(self, site->functions[role]))
    return TF_OK;
  self->prepared++;
  TF_Status why = {0};
  TF_Code code = linker_bind(self->path[self->depth - 1]->linker, step, (int)role, out, &why);
  if (code == TF_RESOURCE_EXHAUSTED) return status_finish(&why, self->status);
  if (code != TF_OK) *out = NULL;
  status_destroy(&why);
  return TF_OK;
}

static TF_Code visit(walk *self, const program *code) {
  if (!code || !code->sites || self->depth == MOST_DEPTH) return TF_OK;
  self->path[self->depth++] = code;
  for (const program_step *step = code->steps; step < code->steps + code->step_count; step++) {
    for (uint32_t role = 0; step->kind == STEP_SITE && role < step->site->function_count; role++) {
      const program *body;
      STATUS_RETURN_IF_ERROR(prepare(self, step, role, &body));
      STATUS_RETURN_IF_ERROR(visit(self, body));
    }
  }
  self->depth--;
  return TF_OK;
}

TF_Code program_plan_prepare_bodies(const program *code, TF_Status *status) {
  return visit(&(walk){.status = status}, code);
}
