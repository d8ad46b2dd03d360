/* Has each convolution or product with constant weights keep them in oneDNN's layout, instead of
 * rearranging them on every run. */
#include "devices/cpu/fusion/convolution.h"
#include "graph/run/passes.h"

TF_Code pass_pack(draft *self) {
  for (draft_step *step = self->steps; step < self->steps + self->step_count; step++) {
    if (layer_can_start(self, step)) STATUS_RETURN_IF_ERROR(layer_replace(self, step, NULL));
    layer_keep_weights(step);
  }
  return TF_OK;
}
