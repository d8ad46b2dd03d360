#include "ops/image/boxes/suppress.h"

#include <math.h>

typedef struct selection {
  const suppression *job;
  heap_entry *waiting;
  int64_t waiting_count;
  box_set set;
  selected_box *selected;
  int32_t count;
} selection;

static float rounded(const suppression *job, float value) {
  return job->rounds_to_half ? half_to_float(half_from_float(value)) : value;
}

/* The greatest overlap that is within the threshold once it is rounded. */
static float unrounded_threshold(const suppression *job) {
  float threshold = job->overlap_threshold;
  if (!job->rounds_to_half) return threshold;
  float next = half_to_float((uint16_t)(half_from_float(fabsf(threshold)) + 1));
  float middle = (threshold + next) / 2;
  return rounded(job, middle) > threshold ? nextafterf(middle, 0) : middle;
}

static void select_box(selection *self, int32_t index, float score) {
  self->selected[self->count++] = (selected_box){index, score};
  if (!self->job->overlaps) box_set_add(&self->set, index, self->waiting, self->waiting_count);
}

static bool wants_more(const selection *self) {
  return self->count < self->job->limit && self->waiting_count > 0;
}

static bool exceeds_in_matrix(const selection *self, int32_t index) {
  const float *row = self->job->overlaps + (int64_t)index * self->job->boxes.count;
  for (int32_t i = self->count; i-- > 0;)
    if (row[self->selected[i].index] > self->job->overlap_threshold) return true;
  return false;
}

static void select_hard(selection *self) {
  const suppression *job = self->job;
  float threshold = unrounded_threshold(job);
  while (wants_more(self)) {
    int32_t index = heap_index_of(heap_pop(self->waiting, self->waiting_count--));
    bool overlaps = job->overlaps ? exceeds_in_matrix(self, index)
                                  : box_set_find(&self->set, index, 0, threshold, NULL) > 0;
    if (!overlaps) select_box(self, index, job->scores[index * job->score_stride]);
  }
}

/* What soft suppression knows of a box. */
typedef struct candidate {
  float score;
  int32_t compared; /* with so many of the selected boxes */
} candidate;

/* Multiplies a score by exp(-IoU^2 / (2 sigma)) for each overlap. The latest box comes first, as in
 * TensorFlow, since other roundings could put two close scores in another order. */
static float decay(const suppression *job, float score, const box_overlap *overlaps, int32_t count,
                   heap_entry *order) {
  float scale = rounded(job, -0.5F / job->sigma);
  for (int32_t i = 0; i < count; i++) order[i] = (heap_entry)overlaps[i].rank << 32 | (uint32_t)i;
  heap_make(order, count);
  for (; count > 0 && score > job->score_threshold; count--) {
    float iou = rounded(job, overlaps[(uint32_t)heap_pop(order, count)].iou);
    float exponent = rounded(job, rounded(job, scale * iou) * iou);
    score = rounded(job, score * rounded(job, expf(exponent)));
  }
  return score;
}

/* These are set aside whatever sigma is, since a plan may not know it. */
static size_t soft_bytes(const suppression *job) {
  return (size_t)job->boxes.count * sizeof(candidate) +
         (size_t)job->limit * (sizeof(box_overlap) + sizeof(heap_entry));
}

static void select_soft(selection *self, void *scratch) {
  const suppression *job = self->job;
  heap_entry *order = scratch;
  box_overlap *overlaps = (box_overlap *)(order + job->limit);
  candidate *candidates = (candidate *)(overlaps + job->limit);
  for (int32_t i = 0; i < job->boxes.count; i++)
    candidates[i] = (candidate){job->scores[i * job->score_stride], 0};
  while (wants_more(self)) {
    int32_t index = heap_index_of(self->waiting[0]);
    candidate old = candidates[index];
    int32_t found = box_set_find(&self->set, index, old.compared, 0, overlaps);
    float score = decay(job, old.score, overlaps, found, order);
    candidates[index] = (candidate){score, self->count};
    if (score != old.score && score > job->score_threshold) {
      heap_replace(self->waiting, self->waiting_count, 0, heap_entry_of(score, index));
      continue;
    }
    heap_pop(self->waiting, self->waiting_count--);
    if (score == old.score) select_box(self, index, score);
  }
}

size_t suppress_scratch_bytes(const suppression *job) {
  return (size_t)job->boxes.count * sizeof(heap_entry) + soft_bytes(job) +
         box_set_bytes(job->boxes.count, job->limit);
}

int32_t suppress_boxes(const suppression *job, selected_box *out, void *scratch) {
  selection self = {.job = job, .waiting = scratch, .selected = out};
  char *soft = (char *)(self.waiting + job->boxes.count);
  self.set = box_set_in(soft + soft_bytes(job), job->boxes, job->limit);
  for (int32_t i = 0; i < job->boxes.count; i++) {
    float score = job->scores[i * job->score_stride];
    self.waiting[self.waiting_count] = heap_entry_of(score, i);
    self.waiting_count += score > job->score_threshold;
  }
  heap_make(self.waiting, self.waiting_count);
  if (job->sigma > 0)
    select_soft(&self, soft);
  else
    select_hard(&self);
  return self.count;
}
