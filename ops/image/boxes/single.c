/* Non-max suppression in one list of boxes. Each version adds inputs or outputs to the last. */
#include <float.h>

#include "ops/image/boxes/suppress.h"
#include "ops/image/image.h"

enum { NMS_BOXES, NMS_SCORES, NMS_LIMIT, NMS_OVERLAP_THRESHOLD, NMS_SCORE_THRESHOLD, NMS_SIGMA };

typedef struct nms_attrs {
  bool takes_matrix; /* of overlaps, instead of boxes */
  bool pads;
  float iou_threshold; /* of the first version, where it is no input */
} nms_attrs;

static TF_Code read_attrs(const op_def *def, int output_count, const attr_set *attrs,
                          nms_attrs *out, TF_Status *status) {
  *out = (nms_attrs){.takes_matrix = strcmp(def->name, "NonMaxSuppressionWithOverlaps") == 0};
  if (output_count > 1) return rule_attr_bool(attrs, "pad_to_max_output_size", &out->pads, status);
  if (strcmp(def->name, "NonMaxSuppression") != 0) return TF_OK;
  STATUS_RETURN_IF_ERROR(rule_attr_float(attrs, "iou_threshold", &out->iou_threshold, status));
  return suppress_check_iou(out->iou_threshold, status);
}

static TF_Code nms_rule(const nms_attrs *attrs, const rule_inputs *inputs, rule_int *limit,
                        TF_Status *status) {
  static const char *const scalars[] = {"the overlap's threshold", "score_threshold",
                                        "soft_nms_sigma"};
  shape boxes = rule_shape(inputs, NMS_BOXES);
  int64_t count = boxes.rank == 2 ? boxes.dims[0] : SHAPE_UNKNOWN;
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, NMS_SCORES, "scores", 1, &count, status));
  STATUS_RETURN_IF_ERROR(
      image_rule_input(inputs, NMS_BOXES, attrs->takes_matrix ? "overlaps" : "boxes", 2,
                       (int64_t[]){count, attrs->takes_matrix ? count : 4}, status));
  if (count > INT32_MAX)
    return status_invalid(status, "there are %lld boxes, but their indices must fit int32",
                          (long long)count);
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, NMS_LIMIT, 0, "max_output_size", limit, status));
  if (limit->value < 0)
    return status_invalid(status, "max_output_size is %lld, but must be 0 or more",
                          (long long)limit->value);
  for (int i = NMS_OVERLAP_THRESHOLD; i < inputs->count && i <= NMS_SIGMA; i++)
    STATUS_RETURN_IF_ERROR(
        rule_rank(rule_shape(inputs, i), 0, scalars[i - NMS_OVERLAP_THRESHOLD], status));
  return TF_OK;
}

/* The outputs are the indices, perhaps the scores, and if there are several, last their count. */
static void infer(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  nms_attrs attrs;
  rule_int limit;
  if (read_attrs(context->def, context->output_count, &context->attrs, &attrs, status) != TF_OK ||
      nms_rule(&attrs, &inputs, &limit, status) != TF_OK)
    return;
  int64_t length = attrs.pads && limit.known ? limit.value : SHAPE_UNKNOWN;
  if (rule_set_outputs(context, (shape){1, &length}, status) == TF_OK && context->output_count > 1)
    shape_inference_set_output(context, context->output_count - 1, (shape){0, NULL}, status);
}

static void *create(TF_OpKernelConstruction *construction) {
  nms_attrs *attrs = kernel_new_state(construction, sizeof *attrs);
  const plan *self = construction->plan;
  if (attrs)
    read_attrs(self->def, self->output_count, &construction->attrs, attrs, &construction->status);
  return attrs;
}

/* A scalar input, rounded to the type of the boxes. */
static float scalar_or(const TF_OpKernelContext *context, int index, float absent) {
  if (index >= context->plan->input_count) return absent;
  const TF_Tensor *input = context->inputs[index];
  float value = (float)image_load(input->dtype, tensor_data(input), 0);
  bool is_half = context->inputs[NMS_BOXES]->dtype == TF_HALF;
  return is_half ? half_to_float(half_from_float(value)) : value;
}

/* The elements as floats: the tensor's own, or a copy in `room`. */
static const float *floats_of(const TF_Tensor *input, float *room) {
  if (input->dtype == TF_FLOAT) return tensor_data(input);
  const uint16_t *halves = tensor_data(input);
  for (int64_t i = 0; i < input->count; i++) room[i] = half_to_float(halves[i]);
  return room;
}

static void set_outputs(TF_OpKernelContext *context, const selected_box *selected, int64_t count,
                        int64_t length) {
  int last = context->plan->output_count - 1;
  for (int index = 0; index == 0 || index < last; index++) {
    TF_Tensor *output = kernel_allocate_output(context, index, (shape){1, &length});
    if (!output) return;
    if (count < length) memset(tensor_data(output), 0, tensor_bytes(output));
    for (int64_t i = 0; i < count; i++)
      image_store(output->dtype, tensor_data(output), i,
                  index == 0 ? (double)selected[i].index : selected[i].score);
  }
  if (last > 0) kernel_output_integers(context, last, (shape){0, NULL}, &count);
}

static TF_Code check_scalars(const nms_attrs *attrs, const suppression *job, TF_Status *status) {
  if (!(job->sigma >= 0))
    return status_invalid(status, "soft_nms_sigma is %g, but must be 0 or more",
                          (double)job->sigma);
  return attrs->takes_matrix ? TF_OK : suppress_check_iou(job->overlap_threshold, status);
}

static void compute(void *state, TF_OpKernelContext *context) {
  const nms_attrs *attrs = state;
  const TF_Tensor *boxes = context->inputs[NMS_BOXES], *scores = context->inputs[NMS_SCORES];
  rule_inputs inputs = kernel_rule_inputs(context);
  rule_int limit;
  if (nms_rule(attrs, &inputs, &limit, &context->status) != TF_OK) return;
  bool is_half = boxes->dtype == TF_HALF;
  suppression job = {
      .boxes = {.stride = 4, .count = (int32_t)scores->count},
      .score_stride = 1,
      .limit = (int32_t)image_clamp(limit.value, 0, scores->count),
      .overlap_threshold = scalar_or(context, NMS_OVERLAP_THRESHOLD, attrs->iou_threshold),
      .score_threshold = scalar_or(context, NMS_SCORE_THRESHOLD, is_half ? -65504 : -FLT_MAX),
      .sigma = scalar_or(context, NMS_SIGMA, 0),
      .rounds_to_half = is_half};
  if (check_scalars(attrs, &job, &context->status) != TF_OK) return;

  workspace space = {.context = context};
  selected_box *selected = workspace_take(&space, job.limit, sizeof *selected);
  void *scratch = workspace_take(&space, 1, suppress_scratch_bytes(&job));
  float *room = workspace_take(&space, is_half ? boxes->count + scores->count : 0, sizeof *room);
  if (selected && scratch && room) {
    job.scores = floats_of(scores, room);
    job.boxes.corners = floats_of(boxes, room + (is_half ? scores->count : 0));
    if (attrs->takes_matrix) job.overlaps = job.boxes.corners;
    int32_t count = suppress_boxes(&job, selected, scratch);
    set_outputs(context, selected, count, attrs->pads ? limit.value : count);
  }
  workspace_release(&space);
}

#define NMS_CODE .code = {.create = create, .compute = compute, .destroy = mem_free}

static const builtin_kernel for_floats = {.devices = ON_CPU, NMS_CODE};
static const builtin_kernel for_any_type = {.devices = ON_CPU, ANY_TYPE("T"), NMS_CODE};

static const builtin_op ops[] = {
    OP("NonMaxSuppression", infer, &for_floats),
    OP("NonMaxSuppressionV2", infer, &for_any_type),
    OP("NonMaxSuppressionV3", infer, &for_any_type),
    OP("NonMaxSuppressionV4", infer, &for_any_type),
    OP("NonMaxSuppressionV5", infer, &for_any_type),
    OP("NonMaxSuppressionWithOverlaps", infer, &for_floats),
};

OP_TABLE(image_suppression_ops, ops);
