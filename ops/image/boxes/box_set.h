/* A growing set of boxes, which finds those that overlap a given one.
 *
 * A small set is searched from end to end, a block of boxes at a time. That would make selecting
 * most of many boxes quadratic. So a set that grows large sorts all the boxes that may yet be added
 * into blocks of neighbours, and builds a binary tree over the blocks. Each node has the bounds of
 * the members below it, and a search skips the nodes whose bounds its box does not touch. */
#ifndef OPYARD_OPS_IMAGE_BOXES_BOX_SET_H
#define OPYARD_OPS_IMAGE_BOXES_BOX_SET_H

#include "ops/image/boxes/heap.h"

/* Box i has any two opposite corners (y, x) at `corners + i * stride`. */
typedef struct box_array {
  const float *corners;
  int64_t stride;
  int32_t count;
} box_array;

typedef struct box_set {
  box_array boxes;
  int32_t count;
  struct box_block *blocks; /* of the members in the order of their adding */
  struct box_tree *tree;    /* NULL while the set is small */
  struct box_tree *room_for_tree;
} box_set;

/* The bytes that a set of at most `limit` of so many boxes needs. */
size_t box_set_bytes(int32_t box_count, int32_t limit);
/* An empty set in that much memory, which must be aligned for pointers. */
box_set box_set_in(void *memory, box_array boxes, int32_t limit);

/* Adds box `index`. Those that are added later must be among the `waiting` ones of every earlier
 * call. */
void box_set_add(box_set *self, int32_t index, const heap_entry *waiting, int64_t waiting_count);

/* A member's rank is the number of those that were added before it. */
typedef struct box_overlap {
  int32_t rank;
  float iou; /* the area of the intersection over that of the union */
} box_overlap;

/* Finds the members of rank `least_rank` or more whose IoU with box `index` is above `threshold`,
 * which is not negative. An IoU that is NaN is not. Returns how many it has put into `out`, in no
 * order. If `out` is NULL, it stops at the first. */
int32_t box_set_find(const box_set *self, int32_t index, int32_t least_rank, float threshold,
                     box_overlap *out);

#endif
