/* CTCGreedyDecoder, which takes the likeliest class at each time, and leaves out blanks. */
#include "ops/family.h"
#include "ops/host.h"
#include "ops/workspace.h"

enum { OUTPUT_INDICES, OUTPUT_VALUES, OUTPUT_SHAPE, OUTPUT_COSTS };

/* The logits are [times, batch, classes]. */
static TF_Code ctc_rule(const rule_inputs *inputs, int64_t blank, int64_t *out_batch,
                        TF_Status *status) {
  shape logits = rule_shape(inputs, 0), lengths = rule_shape(inputs, 1);
  bool for_kernel = rule_is_in_kernel(inputs);
  STATUS_RETURN_IF_ERROR(rule_rank(logits, 3, "the tensor of logits", status));
  if (for_kernel && rule_value(inputs, 0)->count == 0)
    return status_invalid(status, "the logits are %s, but must not be empty", SHAPE_STRING(logits));
  STATUS_RETURN_IF_ERROR(rule_rank(lengths, 1, "sequence_length", status));
  *out_batch = rule_dim(logits, 1);
  if (!rule_merge_dim(out_batch, rule_dim(lengths, 0)))
    return status_set(status, for_kernel ? TF_FAILED_PRECONDITION : TF_INVALID_ARGUMENT,
                      "sequence_length is %s, but the batch has %lld sequences",
                      SHAPE_STRING(lengths), (long long)*out_batch);
  for (int64_t i = 0; for_kernel && i < *out_batch; i++) {
    int32_t length = ((const int32_t *)tensor_data(rule_value(inputs, 1)))[i];
    if (length > logits.dims[0])
      return status_set(status, TF_FAILED_PRECONDITION,
                        "element %lld of sequence_length is %d, but there are %lld time steps",
                        (long long)i, length, (long long)logits.dims[0]);
  }
  int64_t classes = rule_dim(logits, 2);
  if (classes == SHAPE_UNKNOWN || (blank >= -classes && blank < classes)) return TF_OK;
  return status_invalid(status, "blank_index is %lld, but must be in [%lld, %lld)",
                        (long long)blank, (long long)-classes, (long long)classes);
}

static void infer_decoder(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  int64_t blank, batch;
  if (rule_attr_int(&context->attrs, "blank_index", &blank, status) != TF_OK ||
      ctc_rule(&inputs, blank, &batch, status) != TF_OK)
    return;
  const shape outputs[] = {[OUTPUT_INDICES] = {2, (int64_t[]){SHAPE_UNKNOWN, 2}},
                           [OUTPUT_VALUES] = {1, (int64_t[]){SHAPE_UNKNOWN}},
                           [OUTPUT_SHAPE] = {1, (int64_t[]){2}},
                           [OUTPUT_COSTS] = {2, (int64_t[]){batch, 1}}};
  for (int i = 0; i < context->output_count && status->code == TF_OK; i++)
    shape_inference_set_output(context, i, outputs[i], status);
}

typedef struct decoding {
  const TF_Tensor *logits;
  const int32_t *lengths;
  int64_t times, batch, classes, blank;
  bool merges;
  void *costs;
  int64_t *paths; /* for each sequence, its number of labels and then room for `times` of them */
} decoding;

static double logit_at(const TF_Tensor *logits, int64_t index) {
  if (logits->dtype == TF_FLOAT) return ((const float *)tensor_data(logits))[index];
  return ((const double *)tensor_data(logits))[index];
}

/* The first of equal ones wins. A NaN never does, but is passed on in `*cost`. */
static int64_t likeliest(const decoding *job, int64_t first, double *cost) {
  int64_t best = 0;
  double most = logit_at(job->logits, first);
  for (int64_t i = 1; i < job->classes; i++) {
    double next = logit_at(job->logits, first + i);
    if (next != next) *cost = next;
    if (!(next > most)) continue;
    most = next;
    best = i;
  }
  *cost -= most;
  return best;
}

static void decode(void *data, int64_t begin, int64_t end) {
  const decoding *job = data;
  for (int64_t sequence = begin; sequence < end; sequence++) {
    int64_t *path = job->paths + sequence * (job->times + 1), count = 0, previous = -1;
    double cost = 0;
    for (int64_t time = 0; time < job->lengths[sequence]; time++) {
      int64_t label = likeliest(job, (time * job->batch + sequence) * job->classes, &cost);
      if (label != job->blank && !(job->merges && label == previous)) path[++count] = label;
      previous = label;
    }
    path[0] = count;
    if (job->logits->dtype == TF_FLOAT)
      ((float *)job->costs)[sequence] = (float)cost;
    else
      ((double *)job->costs)[sequence] = cost;
  }
}

/* The paths, as a sparse tensor. */
static void output_paths(TF_OpKernelContext *context, const decoding *job) {
  int64_t total = 0, longest = 0;
  for (int64_t sequence = 0; sequence < job->batch; sequence++) {
    int64_t count = job->paths[sequence * (job->times + 1)];
    total += count;
    if (count > longest) longest = count;
  }
  if (!kernel_allocate_output(context, OUTPUT_INDICES, (shape){2, (int64_t[]){total, 2}}) ||
      !kernel_allocate_output(context, OUTPUT_VALUES, (shape){1, &total}) ||
      !kernel_allocate_output(context, OUTPUT_SHAPE, (shape){1, &(int64_t){2}}))
    return;
  memcpy(tensor_data(context->outputs[OUTPUT_SHAPE]), (int64_t[]){job->batch, longest},
         sizeof(int64_t[2]));
  int64_t *indices = tensor_data(context->outputs[OUTPUT_INDICES]);
  int64_t *values = tensor_data(context->outputs[OUTPUT_VALUES]);
  for (int64_t sequence = 0; sequence < job->batch; sequence++) {
    const int64_t *path = job->paths + sequence * (job->times + 1);
    for (int64_t i = 0; i < path[0]; i++) {
      *indices++ = sequence;
      *indices++ = i;
      *values++ = path[i + 1];
    }
  }
}

/* The state is a decoding that has only the attributes. */
static void *create_decoder(TF_OpKernelConstruction *construction) {
  decoding *state = kernel_new_state(construction, sizeof *state);
  if (state)
    *state = (decoding){.blank = kernel_attr(construction, "blank_index").bits,
                        .merges = kernel_attr(construction, "merge_repeated").bits};
  return state;
}

static void compute_decoder(void *state, TF_OpKernelContext *context) {
  enum { LOGIT_WORK = 50 };
  rule_inputs inputs = kernel_rule_inputs(context);
  decoding job = *(const decoding *)state;
  job.logits = context->inputs[0];
  job.lengths = tensor_data(context->inputs[1]);
  if (ctc_rule(&inputs, job.blank, &job.batch, &context->status) != TF_OK ||
      !kernel_allocate_output(context, OUTPUT_COSTS, (shape){2, (int64_t[]){job.batch, 1}}))
    return;
  job.times = tensor_dims(job.logits)[0];
  job.classes = tensor_dims(job.logits)[2];
  if (job.blank < 0) job.blank += job.classes;
  job.costs = tensor_data(context->outputs[OUTPUT_COSTS]);
  workspace space = {.context = context};
  job.paths = workspace_take(&space, job.batch * (job.times + 1), sizeof *job.paths);
  if (!job.paths) return;
  kernel_parallel_for(context, job.batch, job.times * job.classes * LOGIT_WORK, decode, &job);
  output_paths(context, &job);
  workspace_release(&space);
}

static const builtin_op ops[] = {
    OP("CTCGreedyDecoder", infer_decoder,
       KERNEL(.devices = ON_CPU, TYPES("T", DTYPES_FLOATING),
              .code = {.create = create_decoder, .compute = compute_decoder, .destroy = mem_free})),
};

OP_TABLE(nn_ctc_ops, ops);
