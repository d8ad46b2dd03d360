#include "runtime/plan/traced.h"

#include "core/clock.h"
#include "runtime/kernel_api/kernel.h"

enum { MOST_INPUTS_SHOWN = 8 };

static void describe_inputs(text *out, const traced_run *run) {
  for (int i = 0; i < run->plan->input_count && i < MOST_INPUTS_SHOWN; i++) {
    if (i > 0) text_add(out, ", ");
    text_add(out, dtype_name(run->plan->inputs[i].dtype));
    shape_describe(out, run->input_shape(run->inputs, i));
  }
  if (run->plan->input_count > MOST_INPUTS_SHOWN) text_add(out, ", ...");
}

TF_Code traced_finish(const traced_run *run, TF_Code code, const TF_Status *status) {
  uint64_t end = clock_now();
  text inputs = {0};
  if (code == TF_OK) describe_inputs(&inputs, run);
  const char *failure = status ? TF_Message(status) : "failed";
  const trace_detail details[] = {
      {"node", run->node},
      {"device", run->plan->device->name.canonical},
      {"kernel", run->plan->kernel->name},
      {"inputs", inputs.length ? inputs.data : NULL},
      {"error", code == TF_OK ? NULL : failure},
  };
  trace_span(run->category, run->plan->def->name, run->start, end, details, COUNT_OF(details));
  text_destroy(&inputs);
  return code;
}

static shape shape_of_tensor(const void *inputs, int index) {
  return tensor_shape(((TF_Tensor *const *)inputs)[index]);
}

TF_Code traced_kernel_run(const char *category, const char *node, const plan *self,
                          TF_Tensor *const *inputs, TF_Tensor *const *outputs,
                          bool (*input_is_spent)(const TF_Tensor *),
                          TFE_CancellationManager *cancellation, TF_Status *status) {
  traced_run run = {category, node, self, clock_now(), shape_of_tensor, inputs};
  TF_Code code = kernel_run(self, inputs, outputs, input_is_spent, cancellation, status);
  return traced_finish(&run, code, status);
}
