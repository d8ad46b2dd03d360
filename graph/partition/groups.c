/* The nodes are sorted anew from the results backward. All that is not wanted goes as soon as it
 * can, and only then is a group opened, which takes all the wanted nodes that can follow. */
#include "graph/partition/groups.h"

static bool is_free(const graph_node *node, const bool *are_free) {
  bool is = graph_only_orders(node) || node->signature->role == GRAPH_ARGUMENT;
  for (uint32_t i = 0; is && i < graph_edge_count(node); i++)
    is = are_free[graph_source(node, i)->id];
  return is;
}

TF_Code graph_groups_init(graph_groups *self, const compiler *of) {
  const node_list *nodes = &of->graph.nodes;
  *self = (graph_groups){of, .node_count = (uint32_t)nodes->count};
  self->order = arena_alloc(&self->memory, nodes->count * sizeof(void *));
  self->numbers = arena_zeroed(&self->memory, nodes->count, sizeof *self->numbers);
  bool *are_free = arena_zeroed(&self->memory, nodes->count, sizeof *are_free);
  if (self->memory.failed) return status_no_memory(of->status);
  for (size_t id = 0; id < nodes->count; id++)
    if ((are_free[id] = is_free(nodes->items[id], are_free)))
      self->order[self->free_count++] = nodes->items[id];
  for (size_t id = 0, next = self->free_count; id < nodes->count; id++)
    if (!are_free[id]) self->order[next++] = nodes->items[id];
  return TF_OK;
}

void graph_groups_destroy(graph_groups *self) { arena_destroy(&self->memory); }

uint32_t graph_groups_end(const graph_groups *self, uint32_t start) {
  uint32_t number = self->numbers[self->order[start]->id], end = start + 1;
  while (number && end < self->node_count && self->numbers[self->order[end]->id] == number) end++;
  return end;
}

/* A unit is a group or a single node, and is known by its first place in the earlier order. */

typedef enum unit_kind { UNIT_OTHER, UNIT_WANTED, UNIT_EITHER, UNIT_KIND_COUNT } unit_kind;

typedef struct sorter {
  graph_groups *groups;
  const bool *wanted;
  const device *device;
  uint32_t *units;     /* by node */
  uint32_t *followers; /* by unit: the edges that lead from it to units that have not gone yet */
  uint32_t *next;      /* by unit: the one below it in its stack */
  uint32_t ready[UNIT_KIND_COUNT]; /* stacks of the units without followers */
  graph_node **sorted;
  uint32_t left; /* the places of `sorted` that are still empty */
} sorter;

#define NO_UNIT UINT32_MAX

static bool is_wanted(const graph_groups *self, const bool *wanted, const graph_node *node) {
  return wanted[node->id] && !self->numbers[node->id] && !graph_only_orders(node);
}

static void make_ready(sorter *self, uint32_t unit) {
  const graph_node *node = self->groups->order[unit];
  unit_kind kind = UNIT_OTHER;
  if (!self->groups->numbers[node->id] && graph_only_orders(node)) kind = UNIT_EITHER;
  if (is_wanted(self->groups, self->wanted, node) && node->where.device == self->device)
    kind = UNIT_WANTED;
  self->next[unit] = self->ready[kind];
  self->ready[kind] = unit;
}

/* The unit at the other end of an edge, unless that is the node's own or a free one. */
static uint32_t source_of(const sorter *self, const graph_node *node, uint32_t edge) {
  uint32_t unit = self->units[graph_source(node, edge)->id];
  return unit == self->units[node->id] || unit < self->groups->free_count ? NO_UNIT : unit;
}

/* Puts a unit in front of those that have gone, and into the group `number` unless that is 0. */
static void take(sorter *self, uint32_t unit, uint32_t number) {
  graph_groups *groups = self->groups;
  for (uint32_t place = graph_groups_end(groups, unit); place-- > unit;) {
    graph_node *node = self->sorted[--self->left] = groups->order[place];
    if (number) groups->numbers[node->id] = number;
    for (uint32_t i = 0, source; i < graph_edge_count(node); i++)
      if ((source = source_of(self, node, i)) != NO_UNIT && --self->followers[source] == 0)
        make_ready(self, source);
  }
}

static void take_all(sorter *self, unit_kind kind, uint32_t number) {
  for (;;) {
    uint32_t *stack = &self->ready[self->ready[kind] != NO_UNIT ? kind : UNIT_EITHER];
    uint32_t unit = *stack;
    if (unit == NO_UNIT) return;
    *stack = self->next[unit];
    take(self, unit, number);
  }
}

static void count_followers(sorter *self) {
  const graph_groups *groups = self->groups;
  for (uint32_t unit = 0, place = 0; unit < groups->node_count; unit = place)
    for (uint32_t end = graph_groups_end(groups, unit); place < end; place++)
      self->units[groups->order[place]->id] = unit;
  memset(self->followers, 0, groups->node_count * sizeof *self->followers);
  for (uint32_t place = 0; place < groups->node_count; place++)
    for (uint32_t i = 0, source; i < graph_edge_count(groups->order[place]); i++)
      if ((source = source_of(self, groups->order[place], i)) != NO_UNIT) self->followers[source]++;
}

static void sort(sorter *self) {
  graph_groups *groups = self->groups;
  uint32_t results = groups->node_count - 1; /* which stay last */
  count_followers(self);
  for (int kind = 0; kind < UNIT_KIND_COUNT; kind++) self->ready[kind] = NO_UNIT;
  for (uint32_t unit = groups->free_count; unit < results; unit = graph_groups_end(groups, unit))
    if (!self->followers[unit]) make_ready(self, unit);
  self->left = groups->node_count;
  take(self, results, 0);
  for (take_all(self, UNIT_OTHER, 0); self->left > groups->free_count;
       take_all(self, UNIT_OTHER, 0))
    take_all(self, UNIT_WANTED, ++groups->group_count);
  memcpy((void *)(groups->order + self->left), (void *)(self->sorted + self->left),
         (groups->node_count - self->left) * sizeof(void *));
}

TF_Code graph_groups_form(graph_groups *self, const bool *wanted) {
  size_t count = self->node_count;
  arena memory = {0};
  sorter sorting = {self,
                    wanted,
                    .units = arena_alloc(&memory, count * sizeof(uint32_t)),
                    .followers = arena_alloc(&memory, count * sizeof(uint32_t)),
                    .next = arena_alloc(&memory, count * sizeof(uint32_t)),
                    .sorted = arena_alloc(&memory, count * sizeof(void *))};
  TF_Code code = memory.failed ? status_no_memory(self->compiler->status) : TF_OK;
  for (size_t id = 0; id < count && code == TF_OK; id++) {
    const graph_node *node = self->compiler->graph.nodes.items[id];
    if (!is_wanted(self, wanted, node)) continue;
    sorting.device = node->where.device;
    sort(&sorting);
  }
  arena_destroy(&memory);
  return code;
}
