#include "ops/image/boxes/box_set.h"

#include <math.h>
#include <string.h>

enum {
  BLOCK_BOXES = 16,
  /* Sorting a box into the tree takes about as long as comparing it with so many. */
  TREE_FROM = 512
};

typedef struct box {
  float top, left, bottom, right;
} box;

/* A place that is not in use has an empty box, which overlaps nothing. */
typedef struct box_block {
  float top[BLOCK_BOXES], left[BLOCK_BOXES], bottom[BLOCK_BOXES], right[BLOCK_BOXES];
  float area[BLOCK_BOXES];
  int32_t rank[BLOCK_BOXES];
  int32_t index[BLOCK_BOXES];
} box_block;

/* Node 1 is the root, the children of node i are 2i and 2i + 1, and the last nodes are blocks. */
typedef struct box_tree {
  int64_t first_leaf;
  box *bounds;
  box_block *leaves;
  int32_t *places; /* of each box, counted through the leaves */
} box_tree;

static ALWAYS_INLINE float lesser(float a, float b) { return a < b ? a : b; }
static ALWAYS_INLINE float greater(float a, float b) { return a > b ? a : b; }

/* A box with a NaN or an infinity has no area to compare, so it counts as empty. */
static box box_at(const box_array *boxes, int32_t index) {
  const float *c = boxes->corners + index * boxes->stride;
  if (!isfinite((c[2] - c[0]) * (c[3] - c[1]))) return (box){0};
  return (box){lesser(c[0], c[2]), lesser(c[1], c[3]), greater(c[0], c[2]), greater(c[1], c[3])};
}

static float area_of(box b) { return (b.bottom - b.top) * (b.right - b.left); }

static void block_put(box_block *blocks, int32_t place, box b, int32_t rank, int32_t index) {
  box_block *block = &blocks[place / BLOCK_BOXES];
  int i = place % BLOCK_BOXES;
  block->top[i] = b.top;
  block->left[i] = b.left;
  block->bottom[i] = b.bottom;
  block->right[i] = b.right;
  block->area[i] = area_of(b);
  block->rank[i] = rank;
  block->index[i] = index;
}

static void tree_add(box_tree *tree, box b, int32_t rank, int32_t index) {
  int32_t place = tree->places[index];
  block_put(tree->leaves, place, b, rank, index);
  if (area_of(b) == 0) return;
  for (int64_t node = tree->first_leaf + place / BLOCK_BOXES; node > 0; node /= 2) {
    box *bounds = &tree->bounds[node];
    *bounds = (box){lesser(bounds->top, b.top), lesser(bounds->left, b.left),
                    greater(bounds->bottom, b.bottom), greater(bounds->right, b.right)};
  }
}

static void sort_by_centre(const box_array *boxes, heap_entry *entries, int64_t count, bool by_x) {
  for (int64_t i = 0; i < count; i++) {
    int32_t index = heap_index_of(entries[i]);
    box b = box_at(boxes, index);
    entries[i] = heap_entry_of(by_x ? b.left + b.right : b.top + b.bottom, index);
  }
  heap_sort(entries, count);
}

static int32_t member_at(const box_set *self, int32_t rank) {
  return self->blocks[rank / BLOCK_BOXES].index[rank % BLOCK_BOXES];
}

static int64_t blocks_for(int64_t count) { return count / BLOCK_BOXES + 1; }

static int64_t leaves_for(int64_t count) {
  int64_t leaves = 1;
  while (leaves * BLOCK_BOXES < count) leaves *= 2;
  return leaves;
}

size_t box_set_bytes(int32_t box_count, int32_t limit) {
  size_t members = (size_t)blocks_for(limit) * sizeof(box_block);
  if (limit < TREE_FROM) return members;
  return members + sizeof(box_tree) + 2 * (size_t)leaves_for(box_count) * sizeof(box) +
         (size_t)blocks_for(box_count) * sizeof(box_block) +
         (size_t)box_count * (sizeof(heap_entry) + sizeof(int32_t));
}

box_set box_set_in(void *memory, box_array boxes, int32_t limit) {
  box_block *blocks = memory;
  return (box_set){boxes, .blocks = blocks, .room_for_tree = (void *)(blocks + blocks_for(limit))};
}

/* Cuts the boxes into upright strips, and each strip into about as many blocks. */
static void plant_tree(box_set *self, const heap_entry *waiting, int64_t waiting_count) {
  int64_t count = self->count + waiting_count, leaves = leaves_for(count), strip = BLOCK_BOXES;
  while (strip * strip < count * BLOCK_BOXES) strip *= 2;
  box_tree *tree = self->tree = self->room_for_tree;
  heap_entry *order = (heap_entry *)(tree + 1);
  tree->first_leaf = leaves;
  tree->bounds = (box *)(order + count);
  tree->leaves = (box_block *)(tree->bounds + 2 * leaves);
  tree->places = (int32_t *)(tree->leaves + blocks_for(count));
  memset(tree->leaves, 0, (size_t)blocks_for(count) * sizeof(box_block));
  memcpy(order + self->count, waiting, (size_t)waiting_count * sizeof *order);
  for (int32_t rank = 0; rank < self->count; rank++)
    order[rank] = heap_entry_of(0, member_at(self, rank));
  sort_by_centre(&self->boxes, order, count, true);
  for (int64_t i = 0; i < count; i += strip)
    sort_by_centre(&self->boxes, order + i, count - i < strip ? count - i : strip, false);
  for (int64_t i = 0; i < count; i++) tree->places[heap_index_of(order[i])] = (int32_t)i;
  for (int64_t node = 0; node < 2 * leaves; node++)
    tree->bounds[node] = (box){INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (int32_t rank = 0; rank < self->count; rank++)
    tree_add(tree, box_at(&self->boxes, member_at(self, rank)), rank, member_at(self, rank));
}

void box_set_add(box_set *self, int32_t index, const heap_entry *waiting, int64_t waiting_count) {
  if (self->count % BLOCK_BOXES == 0)
    memset(&self->blocks[self->count / BLOCK_BOXES], 0, sizeof(box_block));
  box b = box_at(&self->boxes, index);
  int32_t rank = self->count++;
  block_put(self->blocks, rank, b, rank, index);
  if (self->tree) tree_add(self->tree, b, rank, index);
  /* The tree takes time for every waiting box, which pays only after enough comparisons. */
  bool pays = self->count >= TREE_FROM &&
              (int64_t)self->count * self->count >= waiting_count * (TREE_FROM / 2);
  if (pays && !self->tree) plant_tree(self, waiting, waiting_count);
}

typedef struct search {
  box box;
  float threshold;
  int32_t least_rank, found;
  box_overlap *out;
} search;

static bool is_over(const search *self) { return self->found > 0 && !self->out; }

/* The first loop has no branch, so that it becomes vector code. */
static void search_block(search *self, const box_block *block) {
  box b = self->box;
  float area = area_of(b), threshold = self->threshold, ious[BLOCK_BOXES];
  int32_t any = 0;
  for (int i = 0; i < BLOCK_BOXES; i++) {
    float top = greater(b.top, block->top[i]), left = greater(b.left, block->left[i]);
    float bottom = greater(lesser(b.bottom, block->bottom[i]), top);
    float right = greater(lesser(b.right, block->right[i]), left);
    float shared = (bottom - top) * (right - left);
    ious[i] = shared / (area + block->area[i] - shared);
    any |= -(ious[i] > threshold);
  }
  for (int i = 0; any && i < BLOCK_BOXES && !is_over(self); i++) {
    if (!(ious[i] > threshold) || block->rank[i] < self->least_rank) continue;
    if (self->out) self->out[self->found] = (box_overlap){block->rank[i], ious[i]};
    self->found++;
  }
}

static void search_tree(search *self, const box_tree *tree, int64_t node) {
  box b = self->box, bounds = tree->bounds[node];
  if (is_over(self) || b.top >= bounds.bottom || b.bottom <= bounds.top || b.left >= bounds.right ||
      b.right <= bounds.left)
    return;
  if (node >= tree->first_leaf) {
    search_block(self, &tree->leaves[node - tree->first_leaf]);
  } else {
    search_tree(self, tree, 2 * node);
    search_tree(self, tree, 2 * node + 1);
  }
}

int32_t box_set_find(const box_set *self, int32_t index, int32_t least_rank, float threshold,
                     box_overlap *out) {
  search job = {box_at(&self->boxes, index), threshold, least_rank, 0, out};
  if (least_rank == self->count || area_of(job.box) == 0 || threshold >= 1) return 0;
  if (self->tree && self->count - least_rank > TREE_FROM / 4) {
    search_tree(&job, self->tree, 1);
  } else {
    /* Boxes that overlap tend to have like scores, so the latest come first. */
    for (int32_t i = (self->count - 1) / BLOCK_BOXES;
         i >= least_rank / BLOCK_BOXES && !is_over(&job); i--)
      search_block(&job, &self->blocks[i]);
  }
  return job.found;
}
