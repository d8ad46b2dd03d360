/* A heap that gives indices in the order of their scores: the highest first, and of equal scores
 * the lowest index. An entry is one integer, so that comparing two takes one instruction. */
#ifndef OPYARD_OPS_IMAGE_BOXES_HEAP_H
#define OPYARD_OPS_IMAGE_BOXES_HEAP_H

#include "core/half.h"

typedef uint64_t heap_entry;

/* The two zeros are equal. A NaN goes to one end or the other. */
static inline heap_entry heap_entry_of(float score, int32_t index) {
  uint32_t bits = float_to_bits(score + 0.0F);
  bits ^= (0 - (bits >> 31)) | 0x80000000;
  return (heap_entry)bits << 32 | ~(uint32_t)index;
}

static inline int32_t heap_index_of(heap_entry entry) { return (int32_t) ~(uint32_t)entry; }

/* Puts `entry` into the part of a heap that is below `top`, in place of what `top` holds. The hole
 * goes to the bottom first, which needs no branch that is hard to predict. */
static inline void heap_replace(heap_entry *heap, int64_t count, int64_t top, heap_entry entry) {
  int64_t hole = top;
  for (int64_t child; (child = 2 * hole + 1) < count; hole = child) {
    child += child + 1 < count && heap[child + 1] > heap[child];
    heap[hole] = heap[child];
  }
  for (; hole > top && heap[(hole - 1) / 2] < entry; hole = (hole - 1) / 2)
    heap[hole] = heap[(hole - 1) / 2];
  heap[hole] = entry;
}

static inline void heap_make(heap_entry *heap, int64_t count) {
  for (int64_t i = count / 2; i-- > 0;) heap_replace(heap, count, i, heap[i]);
}

/* Removes the first entry of a heap that has `count`, and returns it. */
static inline heap_entry heap_pop(heap_entry *heap, int64_t count) {
  heap_entry first = heap[0];
  heap_replace(heap, count - 1, 0, heap[count - 1]);
  return first;
}

/* Leaves the entries in rising order. */
static inline void heap_sort(heap_entry *entries, int64_t count) {
  heap_make(entries, count);
  for (; count > 1; count--) entries[count - 1] = heap_pop(entries, count);
}

#endif
