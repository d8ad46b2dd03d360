#include "devices/cpu/workspace.h"

#include "devices/cpu/threads.h"

typedef struct conversion {
  TF_DataType dtype;
  uint16_t *halves;
  float *floats;
} conversion;

enum { CONVERSION_WORK = sizeof(uint16_t) + sizeof(float) };

static void widen(void *job, int64_t begin, int64_t end) {
  const conversion *self = job;
  halves_to_floats(self->dtype, self->halves + begin, self->floats + begin, end - begin);
}

static void narrow(void *job, int64_t begin, int64_t end) {
  const conversion *self = job;
  halves_from_floats(self->dtype, self->floats + begin, self->halves + begin, end - begin);
}

const void *workspace_read(workspace *self, const TF_Tensor *input) {
  if (!dtype_is_half(input->dtype)) return tensor_data(input);
  conversion job = {input->dtype, tensor_data(input),
                    workspace_take(self, input->count, sizeof(float))};
  if (job.floats) threads_for(self->context, input->count, CONVERSION_WORK, widen, &job);
  return job.floats;
}

void *workspace_result(workspace *self, TF_Tensor *output) {
  if (!dtype_is_half(output->dtype)) return tensor_data(output);
  return workspace_take(self, output->count, sizeof(float));
}

void workspace_write(const workspace *self, const void *result, TF_Tensor *output) {
  if (!dtype_is_half(output->dtype)) return;
  conversion job = {output->dtype, tensor_data(output), (float *)result};
  threads_for(self->context, output->count, CONVERSION_WORK, narrow, &job);
}
