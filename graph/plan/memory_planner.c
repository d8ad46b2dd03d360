#include "graph/plan/memory_planner.h"

#include <stdint.h>
#include <string.h>

typedef struct memory_gap gap;

static size_t aligned(const memory_planner *self, size_t size) {
  return (size + self->alignment - 1) / self->alignment * self->alignment;
}

static size_t length_of(gap of) { return of.end - of.start; }

static void remove_gap(memory_planner *self, int index) {
  memmove(&self->gaps[index], &self->gaps[index + 1],
          (size_t)(--self->gap_count - index) * sizeof(gap));
}

/* The smallest of at least this size; -1 if there is none. */
static int find_gap(const memory_planner *self, size_t size) {
  int best = -1;
  for (int i = 0; i < self->gap_count; i++)
    if (length_of(self->gaps[i]) >= size &&
        (best < 0 || length_of(self->gaps[i]) < length_of(self->gaps[best])))
      best = i;
  return best;
}

size_t memory_planner_take(memory_planner *self, size_t size) {
  size = aligned(self, size);
  int index = find_gap(self, size), last = self->gap_count - 1;
  if (index < 0 && last >= 0 && self->gaps[last].end == self->size) index = last;
  size_t offset = index < 0 ? self->size : self->gaps[index].start;
  if ((self->overflowed |= size > PTRDIFF_MAX / 2 || offset > PTRDIFF_MAX / 2 - size)) return 0;
  if (offset + size > self->size) self->size = offset + size;
  if (index >= 0 && (self->gaps[index].start += size) >= self->gaps[index].end)
    remove_gap(self, index);
  return offset;
}

void memory_planner_give(memory_planner *self, size_t offset, size_t size) {
  if (self->overflowed) return;
  gap freed = {offset, offset + aligned(self, size)};
  int index = 0;
  while (index < self->gap_count && self->gaps[index].end < freed.start) index++;
  while (index < self->gap_count && self->gaps[index].start <= freed.end) {
    if (self->gaps[index].start < freed.start) freed.start = self->gaps[index].start;
    if (self->gaps[index].end > freed.end) freed.end = self->gaps[index].end;
    remove_gap(self, index);
  }
  memmove(&self->gaps[index + 1], &self->gaps[index],
          (size_t)(self->gap_count++ - index) * sizeof(gap));
  self->gaps[index] = freed;
  if (self->gap_count > MEMORY_PLANNER_GAPS) remove_gap(self, find_gap(self, 0));
}
