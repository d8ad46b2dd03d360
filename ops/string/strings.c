#include "ops/string/strings.h"

#include "ops/host.h"

TF_Code string_set_text(TF_Tensor *tensor, int64_t index, text *value, TF_Status *status) {
  TF_Code code = value->failed ? status_no_memory(status)
                               : string_set(tensor, index,
                                            (TF_StringView){value->data, value->length}, status);
  text_clear(value);
  return code;
}

TF_StringView string_stripped(TF_StringView string) {
  while (string.len > 0 && string_is_space(string.data[string.len - 1])) string.len--;
  while (string.len > 0 && string_is_space(string.data[0])) string.data++, string.len--;
  return string;
}

int64_t strings_work(const TF_Tensor *strings, int ns_per_byte) {
  enum { SAMPLES = 4, WORK_PER_NS = 50, NS_PER_ELEMENT = 10 };
  size_t bytes = 0;
  for (int64_t i = 0; i < SAMPLES && strings->count > 0; i++)
    bytes += string_at(strings, strings->count * i / SAMPLES).len;
  return WORK_PER_NS * (NS_PER_ELEMENT + ns_per_byte * (int64_t)(bytes / SAMPLES));
}

typedef struct filling {
  TF_Tensor *output;
  string_maker make;
  const void *job;
  _Atomic int64_t first_failure; /* the output's count if there is none */
} filling;

static void fill_range(void *job, int64_t begin, int64_t end) {
  filling *self = job;
  text element = {0};
  int64_t i = begin;
  while (i < end && self->make(self->job, i, &element, NULL) == TF_OK &&
         string_set_text(self->output, i, &element, NULL) == TF_OK)
    i++;
  text_destroy(&element);
  int64_t first = self->first_failure;
  while (i < end && i < first && !atomic_compare_exchange_weak(&self->first_failure, &first, i))
    continue;
}

void strings_fill(TF_OpKernelContext *context, TF_Tensor *output, int64_t item_work,
                  string_maker make, const void *job) {
  if (!output || output->count == 0) return;
  filling self = {output, make, job, output->count};
  kernel_parallel_for(context, output->count, item_work, fill_range, &self);
  if (self.first_failure == output->count) return;
  text element = {0};
  if (make(job, self.first_failure, &element, &context->status) == TF_OK)
    status_no_memory(&context->status);
  else
    status_prefix(&context->status, "element %lld: ", (long long)self.first_failure);
  text_destroy(&element);
}

typedef struct mapping {
  const TF_Tensor *input;
  string_function function;
  const void *state;
} mapping;

static TF_Code map_element(const void *job, int64_t index, text *out, TF_Status *status) {
  const mapping *self = job;
  return self->function(self->state, string_at(self->input, index), out, status);
}

void strings_map(TF_OpKernelContext *context, int ns_per_byte, string_function function,
                 const void *state) {
  const TF_Tensor *input = context->inputs[0];
  strings_fill(context, kernel_allocate_output(context, 0, tensor_shape(input)),
               strings_work(input, ns_per_byte), map_element, &(mapping){input, function, state});
}

TF_Code strings_set_split(TF_Tensor *splits, int64_t index, int64_t value, TF_Status *status) {
  if (splits->dtype == TF_INT32 && value > INT32_MAX)
    return status_invalid(status, "the split %lld does not fit int32; make Tsplits int64",
                          (long long)value);
  index_set(splits, index, value);
  return TF_OK;
}
