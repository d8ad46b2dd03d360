/* Makes each run of elementwise ops one kernel. */
#include "devices/cpu/fusion/chain.h"
#include "graph/run/passes.h"

TF_Code pass_chain(draft *self) {
  const kernel_code code = {.compute = chain_compute, .destroy = mem_free};
  for (size_t index = self->step_count; index--;) {
    chain_draft found;
    STATUS_RETURN_IF_ERROR(chain_gather(self, &self->steps[index], &found));
    if (found.chain.link_count < 2) continue;
    chain *state = mem_alloc(sizeof *state);
    if (state) *state = found.chain;
    STATUS_RETURN_IF_ERROR(chain_replace(self, NULL, &found, found.inputs,
                                         (uint32_t)found.chain.input_count, code, state));
  }
  return TF_OK;
}
