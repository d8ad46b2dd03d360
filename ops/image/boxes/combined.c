/* CombinedNonMaxSuppression suppresses within each class of each image, and then keeps an image's
 * best boxes of all classes. */
#include "ops/host.h"
#include "ops/image/boxes/suppress.h"
#include "ops/image/image.h"

enum { IN_BOXES, IN_SCORES, IN_CLASS_LIMIT, IN_LIMIT, IN_IOU_THRESHOLD, IN_SCORE_THRESHOLD };
enum { OUT_BOXES, OUT_SCORES, OUT_CLASSES, OUT_COUNTS, OUTPUTS };

static const int output_ranks[OUTPUTS] = {3, 2, 2, 1};

typedef struct combined_attrs {
  bool pads_per_class, clips;
} combined_attrs;

static TF_Code read_attrs(const attr_set *attrs, combined_attrs *out, TF_Status *status) {
  STATUS_RETURN_IF_ERROR(rule_attr_bool(attrs, "pad_per_class", &out->pads_per_class, status));
  return rule_attr_bool(attrs, "clip_boxes", &out->clips, status);
}

typedef struct combined_sizes {
  int64_t batch, boxes, classes;
  int64_t box_lists;   /* 1 if the classes share their boxes, or else one for each */
  int64_t class_limit; /* these two are the most boxes to keep, of a class and of an image */
  int64_t limit;
} combined_sizes;

static TF_Code read_limit(const rule_inputs *inputs, int index, const char *what, int64_t *out,
                          TF_Status *status) {
  rule_int limit;
  STATUS_RETURN_IF_ERROR(rule_read_int(inputs, index, 0, what, &limit, status));
  *out = limit.known ? limit.value : SHAPE_UNKNOWN;
  if (!limit.known || limit.value > 0) return TF_OK;
  return status_invalid(status, "%s is %lld, but must be 1 or more", what, (long long)limit.value);
}

static TF_Code combined_rule(const combined_attrs *attrs, const rule_inputs *inputs,
                             combined_sizes *out, TF_Status *status) {
  int64_t boxes[] = {SHAPE_UNKNOWN, SHAPE_UNKNOWN, SHAPE_UNKNOWN, 4}, pairs, padded;
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, IN_BOXES, "boxes", 4, boxes, status));
  int64_t scores[] = {boxes[0], boxes[1], boxes[2] == 1 ? SHAPE_UNKNOWN : boxes[2]};
  STATUS_RETURN_IF_ERROR(image_rule_input(inputs, IN_SCORES, "scores", 3, scores, status));
  *out = (combined_sizes){scores[0], scores[1], scores[2], .box_lists = boxes[2]};
  STATUS_RETURN_IF_ERROR(rule_multiply_dims(out->boxes, out->classes, &pairs, status));
  if (pairs > INT32_MAX)
    return status_invalid(status, "an image has %lld scores, but their indices must fit int32",
                          (long long)pairs);
  STATUS_RETURN_IF_ERROR(
      read_limit(inputs, IN_CLASS_LIMIT, "max_output_size_per_class", &out->class_limit, status));
  STATUS_RETURN_IF_ERROR(read_limit(inputs, IN_LIMIT, "max_total_size", &out->limit, status));
  STATUS_RETURN_IF_ERROR(
      rule_rank(rule_shape(inputs, IN_IOU_THRESHOLD), 0, "iou_threshold", status));
  STATUS_RETURN_IF_ERROR(
      rule_rank(rule_shape(inputs, IN_SCORE_THRESHOLD), 0, "score_threshold", status));
  if (!attrs->pads_per_class) return TF_OK;
  STATUS_RETURN_IF_ERROR(rule_multiply_dims(out->class_limit, out->classes, &padded, status));
  if (padded < out->limit) out->limit = padded; /* which is right if either is unknown, too */
  return TF_OK;
}

static void infer(TF_ShapeInferenceContext *context, TF_Status *status) {
  rule_inputs inputs = rule_inputs_of_inference(context);
  combined_attrs attrs;
  combined_sizes sizes;
  TF_Code code = read_attrs(&context->attrs, &attrs, status);
  if (code == TF_OK) code = combined_rule(&attrs, &inputs, &sizes, status);
  for (int i = 0; code == TF_OK && i < OUTPUTS; i++)
    code = shape_inference_set_output(
        context, i, (shape){output_ranks[i], (int64_t[]){sizes.batch, sizes.limit, 4}}, status);
}

typedef struct combining {
  const combined_attrs *attrs;
  combined_sizes sizes;
  TF_Tensor *const *outputs;
  suppression first; /* of the first class in the first image */
  /* For each class of each image: room for `first.limit` boxes, and how many there are. */
  selected_box *selected;
  int32_t *counts;
} combining;

static const float *corners_of(const combining *self, int64_t image, int64_t class) {
  const combined_sizes *sizes = &self->sizes;
  return self->first.boxes.corners +
         4 * (image * sizes->boxes * sizes->box_lists + class % sizes->box_lists);
}

static void suppress_classes(void *job, int64_t begin, int64_t end, void *scratch) {
  const combining *self = job;
  for (int64_t i = begin; i < end; i++) {
    int64_t image = i / self->sizes.classes, class = i % self->sizes.classes;
    suppression one = self->first;
    one.boxes.corners = corners_of(self, image, class);
    one.scores += image * self->sizes.boxes * self->sizes.classes + class;
    self->counts[i] = suppress_boxes(&one, self->selected + i * one.limit, scratch);
  }
}

static void put_box(const combining *self, int64_t image, int64_t place, int64_t class,
                    selected_box box) {
  const float *from = corners_of(self, image, class) + box.index * self->first.boxes.stride;
  place += image * self->sizes.limit;
  float *to = (float *)tensor_data(self->outputs[OUT_BOXES]) + 4 * place;
  for (int i = 0; i < 4; i++)
    to[i] = !self->attrs->clips ? from[i] : from[i] < 0 ? 0 : from[i] > 1 ? 1 : from[i];
  ((float *)tensor_data(self->outputs[OUT_SCORES]))[place] = box.score;
  ((float *)tensor_data(self->outputs[OUT_CLASSES]))[place] = (float)class;
}

static void merge_images(void *job, int64_t begin, int64_t end, void *scratch) {
  const combining *self = job;
  int64_t classes = self->sizes.classes, room = self->first.limit;
  heap_entry *heap = scratch;
  for (int64_t image = begin; image < end; image++) {
    const selected_box *selected = self->selected + image * classes * room;
    int64_t count = 0, kept = 0;
    for (int64_t class = 0; class < classes; class ++)
      for (int64_t i = class * room; i < class * room + self->counts[image * classes + class]; i++)
        heap[count++] = heap_entry_of(selected[i].score, (int32_t)i);
    heap_make(heap, count);
    for (; count > 0 && kept < self->sizes.limit; kept++) {
      int32_t i = heap_index_of(heap_pop(heap, count--));
      put_box(self, image, kept, i / room, selected[i]);
    }
    ((int32_t *)tensor_data(self->outputs[OUT_COUNTS]))[image] = (int32_t)kept;
  }
}

static void combine(TF_OpKernelContext *context, combining *job) {
  int64_t lists = job->sizes.batch * job->sizes.classes, room = job->first.limit;
  int64_t image_room = job->sizes.classes * room;
  workspace space = {.context = context};
  job->selected = workspace_take(&space, lists * room, sizeof *job->selected);
  job->counts = workspace_take(&space, lists, sizeof *job->counts);
  if (job->selected && job->counts)
    kernel_parallel_for_with_scratch(context, lists, job->sizes.boxes * 200,
                                     suppress_scratch_bytes(&job->first), suppress_classes, job);
  if (context->status.code == TF_OK)
    kernel_parallel_for_with_scratch(context, job->sizes.batch, image_room * 100,
                                     (size_t)image_room * sizeof(heap_entry), merge_images, job);
  workspace_release(&space);
}

static void compute(void *state, TF_OpKernelContext *context) {
  TF_Tensor *const *tensors = context->inputs;
  rule_inputs inputs = kernel_rule_inputs(context);
  combined_sizes sizes;
  if (combined_rule(state, &inputs, &sizes, &context->status) != TF_OK) return;
  float iou_threshold = *(const float *)tensor_data(tensors[IN_IOU_THRESHOLD]);
  if (suppress_check_iou(iou_threshold, &context->status) != TF_OK) return;
  for (int i = 0; i < OUTPUTS; i++) {
    TF_Tensor *output = kernel_allocate_output(
        context, i, (shape){output_ranks[i], (int64_t[]){sizes.batch, sizes.limit, 4}});
    if (!output || !kernel_fill(context, output, NULL)) return;
  }
  if (tensors[IN_SCORES]->count == 0) return;
  int64_t class_limit = image_clamp(sizes.class_limit, 0, sizes.limit);
  suppression first = {
      .boxes = {tensor_data(tensors[IN_BOXES]), 4 * sizes.box_lists, (int32_t)sizes.boxes},
      .scores = tensor_data(tensors[IN_SCORES]),
      .score_stride = sizes.classes,
      .limit = (int32_t)image_clamp(class_limit, 0, sizes.boxes),
      .overlap_threshold = iou_threshold,
      .score_threshold = *(const float *)tensor_data(tensors[IN_SCORE_THRESHOLD])};
  combine(context, &(combining){state, sizes, context->outputs, .first = first});
}

CREATE_FUNCTION(create, combined_attrs, read_attrs)

static const builtin_op ops[] = {
    OP("CombinedNonMaxSuppression", infer,
       KERNEL(.devices = ON_CPU,
              .code = {.create = create, .compute = compute, .destroy = mem_free})),
};

OP_TABLE(image_combined_ops, ops);
