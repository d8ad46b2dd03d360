/* The engines that take runs of elements that no strides describe. */
#include "devices/cpu/cpu.h"
#include "devices/cpu/move/planes.h"
#include "devices/cpu/threads.h"
#include "ops/array/gather.h"

/* See gather_view-> */
typedef struct gather_job {
  char *to;
  const char *from;
  rule_ints indices;
  bool boxed;
  int64_t tables_per_batch, choices, picks, run_bytes;
  atomic_bool failed; /* by a bad index, or for want of memory */
} gather_job;

/* What fetching from a place that cannot be predicted costs, as threads.h counts work. */
enum { GATHER_WORK_PER_RUN = 32 };

static ALWAYS_INLINE bool gather_runs(char *to, const char *table, rule_ints indices, int64_t first,
                                      int64_t count, int64_t choices, bool boxed, int64_t bytes) {
  for (int64_t i = 0; i < count; i++, to += bytes) {
    int64_t index = rule_int_at(&indices, first + i);
    if (UNLIKELY((uint64_t)index >= (uint64_t)choices)) return false;
    const char *from = table + index * bytes;
    if (boxed) {
      size_t strings = (size_t)bytes / sizeof(TF_TString);
      if (tensor_copy_elements(to, from, TF_STRING, strings, NULL) != TF_OK) return false;
    } else {
      plane_move(to, from, bytes);
    }
  }
  return true;
}

static void gather_some(void *state, int64_t begin, int64_t end) {
  gather_job *job = state;
  int64_t bytes = job->run_bytes, table = begin / job->picks, pick = begin % job->picks;
  for (; begin < end; table++, pick = 0) {
    int64_t count = job->picks - pick < end - begin ? job->picks - pick : end - begin;
    int64_t first = table / job->tables_per_batch * job->picks + pick;
    char *to = job->to + begin * bytes;
    const char *from = job->from + table * job->choices * bytes;
    if (!(job->boxed ? gather_runs(to, from, job->indices, first, count, job->choices, true, bytes)
                     : PLANE_FOR_SIZE(bytes, gather_runs, to, from, job->indices, first, count,
                                      job->choices, false))) {
      job->failed = true;
      return;
    }
    begin += count;
  }
}

static COLD void explain_gather_failure(const gather_job *job, TF_Status *status) {
  status_no_memory(status);
  for (int64_t i = 0; i < job->indices.count; i++) {
    int64_t index = rule_int_at(&job->indices, i);
    if (index >= 0 && index < job->choices) continue;
    status_format(status, TF_INVALID_ARGUMENT,
                  "element %lld of indices is %lld, but must be in [0, %lld)", (long long)i,
                  (long long)index, (long long)job->choices);
    return;
  }
}

void cpu_gather(TF_OpKernelContext *context, TF_Tensor *output, const TF_Tensor *params,
                const TF_Tensor *indices, const gather_view *view) {
  gather_job job = {
      .to = tensor_data(output),
      .from = tensor_data(params),
      .indices = {indices->count, true, indices->dtype, tensor_data(indices)},
      .boxed = dtype_is_boxed(params->dtype),
      .tables_per_batch = view->tables_per_batch,
      .choices = view->choices,
      .picks = view->picks,
      .run_bytes = view->run * (int64_t)dtype_size(params->dtype),
  };
  if (job.choices > 0)
    threads_for(context, view->tables * job.picks, 2 * job.run_bytes + GATHER_WORK_PER_RUN,
                gather_some, &job);
  if (job.choices == 0 || job.failed) explain_gather_failure(&job, &context->status);
}

typedef struct band_job {
  const TF_Tensor *input, *output; /* which may share their bytes */
  band_widths widths;
  int64_t rows, columns;
  atomic_bool failed;
} band_job;

static void keep_band(void *state, int64_t begin, int64_t end) {
  band_job *job = state;
  TF_DataType dtype = job->input->dtype;
  int64_t size = (int64_t)dtype_size(dtype), columns = job->columns, row = begin % job->rows;
  for (int64_t i = begin; i < end; i++, row = row + 1 < job->rows ? row + 1 : 0) {
    char *to = (char *)tensor_data(job->output) + i * columns * size;
    const char *from = (const char *)tensor_data(job->input) + i * columns * size;
    int64_t last = row + job->widths.upper < columns ? row + job->widths.upper + 1 : columns;
    int64_t first = row > job->widths.lower ? row - job->widths.lower : 0;
    if (first > last) first = last;
    /* Zero bytes are an empty string too, and strings are never reused in place. */
    memset(to, 0, (size_t)(first * size));
    memset(to + last * size, 0, (size_t)((columns - last) * size));
    if (to != from && tensor_copy_elements(to + first * size, from + first * size, dtype,
                                           (size_t)(last - first), NULL) != TF_OK)
      job->failed = true;
  }
}

void cpu_keep_band(TF_OpKernelContext *context, TF_Tensor *output, const TF_Tensor *input,
                   band_widths widths) {
  shape dims = tensor_shape(input);
  band_job job = {input, output, widths, rule_dim(dims, -2), rule_dim(dims, -1), false};
  threads_for(context, input->count / job.columns,
              2 * job.columns * (int64_t)dtype_size(input->dtype), keep_band, &job);
  if (job.failed) status_no_memory(&context->status);
}
