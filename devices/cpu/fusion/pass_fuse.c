/* Fuses the elementwise ops after a convolution or a product into it: a scale, a bias, a residual
 * sum, an activation. */
#include "devices/cpu/fusion/convolution.h"
#include "graph/run/passes.h"

/* Of the steps that only the chain reads, the latest that can start a layer; or NULL. */
static draft_step *find_head(const draft *self, const chain_draft *tail) {
  draft_step *head = NULL;
  for (int i = 0; i < tail->chain.input_count; i++) {
    const draft_value *input = &self->values[tail->inputs[i]];
    if (input->producer == DRAFT_NONE || input->readers != tail->reads[i]) continue;
    draft_step *maker = &self->steps[input->producer];
    if (!maker->is_awaited && layer_can_start(self, maker) &&
        maker->where.device == tail->steps[0]->where.device && (!head || maker > head))
      head = maker;
  }
  return head;
}

TF_Code pass_fuse(draft *self) {
  size_t first_head = 0;
  while (first_head < self->step_count && !layer_can_start(self, &self->steps[first_head]))
    first_head++;
  for (size_t index = self->step_count; index-- > first_head;) {
    chain_draft tail;
    STATUS_RETURN_IF_ERROR(chain_gather(self, &self->steps[index], &tail));
    draft_step *head = find_head(self, &tail);
    if (head) STATUS_RETURN_IF_ERROR(layer_replace(self, head, &tail));
  }
  return TF_OK;
}
