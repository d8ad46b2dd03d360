/* Non-max suppression selects boxes in the order of their scores, but passes over any that overlaps
 * a selected one too much. Soft suppression lowers such a box's score instead, and tries it again
 * when its new turn comes. */
#ifndef OPYARD_OPS_IMAGE_BOXES_SUPPRESS_H
#define OPYARD_OPS_IMAGE_BOXES_SUPPRESS_H

#include "core/status.h"
#include "ops/image/boxes/box_set.h"

typedef struct suppression {
  box_array boxes;       /* only the count, if there are `overlaps` */
  const float *overlaps; /* NULL, or the matrix of the boxes' overlaps, in place of their IoU */
  const float *scores;
  int64_t score_stride;
  int32_t limit;           /* the most boxes to select */
  float overlap_threshold; /* a box with more is passed over */
  float score_threshold;   /* as is one with no more than this */
  float sigma;             /* above 0 for soft suppression, which ignores overlap_threshold */
  bool rounds_to_half;     /* overlaps and scores, at each step */
} suppression;

typedef struct selected_box {
  int32_t index;
  float score;
} selected_box;

/* The memory that suppress_boxes needs. */
size_t suppress_scratch_bytes(const suppression *job);

/* Returns how many boxes it has put into `out`. `scratch` is aligned for pointers. */
int32_t suppress_boxes(const suppression *job, selected_box *out, void *scratch);

static inline TF_Code suppress_check_iou(float threshold, TF_Status *status) {
  if (threshold >= 0 && threshold <= 1) return TF_OK;
  return status_invalid(status, "iou_threshold is %g, but must be in [0, 1]", (double)threshold);
}

#endif
