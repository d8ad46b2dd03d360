/* Finds the frames and guards of graph/v1/structure.h while it orders the nodes.
 *
 * This is Kahn's topological sort. A node gets its guard when all its sources have been ordered,
 * and then waits in that guard's queue. A loop is ready when all its Enters are, and is then
 * ordered whole. The nodes that are always live go first, so that a guard's turn comes as late as
 * it can. */
#include "graph/v1/structure.h"

/* An entry of the table that finds a frame by its name, which is unique within one function. */
typedef struct named_frame {
  struct frame_key {
    const graph_scope *scope;
    uint64_t name_hash; /* or the next free number */
  } key;
  v1_frame frame;
  UT_hash_handle hh;
} named_frame;

typedef struct node_state {
  uint32_t awaited;      /* how many of its edges come from nodes that are not yet ordered */
  uint32_t first_reader; /* in `readers`; they end where the next node's start */
  v1_frame *frame;       /* that an Enter leads into */
} node_state;

typedef struct finder {
  const graph *graph;
  const graph_needs *needs;
  v1_structure *out;
  v1_guards guards;
  named_frame *frames;
  node_state *nodes;
  graph_node **readers;
  TF_Status *status;
} finder;

/* Records which node an error is about. The user wrote no entry node, so its call is named. */
static TF_Code blame(const finder *self, const graph_node *node) {
  for (const graph_scope *scope = &self->graph->outermost; scope; scope = scope->next)
    if (scope->entry == node) node = scope->caller;
  self->out->culprit = node;
  return TF_INVALID_ARGUMENT;
}

#define REFUSE(self, node, ...) \
  (status_format((self)->status, TF_INVALID_ARGUMENT, __VA_ARGS__), blame(self, node))

/* Edges */

static bool is_needed(const finder *self, const graph_node *node) {
  return !self->needs || self->needs->nodes[node->id];
}

static bool is_computed(const finder *self, const graph_value *value) {
  return !self->needs || self->needs->values[graph_value_id(value)] == VALUE_COMPUTED;
}

/* An inlined call stands for its function's entry and results. */
static uint32_t edge_count(const graph_node *node) {
  return graph_inlined(node) ? 1 + (uint32_t)graph_output_count(node) : graph_edge_count(node);
}

/* The node that an edge waits for, or NULL. */
static graph_node *source_of(const finder *self, const graph_node *node, uint32_t edge) {
  const graph_scope *inlined = graph_inlined(node);
  if (inlined && edge == 0) return inlined->entry;
  if (!inlined && edge >= node->input_count)
    return is_needed(self, graph_source(node, edge)) ? graph_source(node, edge) : NULL;
  const graph_value *value = inlined ? inlined->results[edge - 1] : node->inputs[edge];
  bool goes_back =
      node->signature->v1 == V1_MERGE && value->node->signature->v1 == V1_NEXT_ITERATION;
  return is_computed(self, inlined ? &node->outputs[edge - 1] : value) &&
                 is_computed(self, value) && !goes_back
             ? value->node
             : NULL;
}

static v1_guard *guard_of(const finder *self, const graph_value *value) {
  return is_computed(self, value) ? self->out->value_guards[graph_value_id(value)]
                                  : &self->out->outermost.always;
}

static const graph_value *origin_of(const finder *self, const graph_value *value) {
  const graph_value *origin = self->out->origins[graph_value_id(value)];
  return origin && is_computed(self, value) ? origin : value;
}

static TF_Code find_frame(finder *self, const graph_node *enter, v1_frame **out) {
  const attr_value *name = attr_set_lookup(&enter->signature->attrs, "frame_name");
  if (name->kind != ATTR_STRING) return REFUSE(self, enter, "its frame_name is no string");
  struct frame_key key = {enter->scope, attr_hash(*name)};
  named_frame *found;
  for (;; key.name_hash++) {
    HASH_FIND(hh, self->frames, &key, sizeof key, found);
    if (!found || strcmp(found->frame.name, attr_bytes(*name)) == 0) break;
  }
  if (!found) {
    if (!(found = arena_alloc(&self->out->memory, sizeof *found)))
      return status_no_memory(self->status);
    *found =
        (named_frame){key, .frame = {.always.frame = &found->frame, .name = attr_bytes(*name)}};
    HASH_ADD(hh, self->frames, key, sizeof key, found);
    if (!TABLE_WAS_ADDED(found)) return status_no_memory(self->status);
  }
  *out = &found->frame;
  found->frame.enter_count++;
  return TF_OK;
}

/* Counts each node's sources, lists its readers, and finds the Enters' frames. */
static TF_Code link_nodes(finder *self) {
  const node_list *nodes = &self->graph->nodes;
  node_state *states = self->nodes;
  for (size_t id = 0; id < nodes->count; id++) {
    const graph_node *node = nodes->items[id], *source;
    if (!is_needed(self, node)) continue;
    if (node->signature->v1 == V1_ENTER)
      STATUS_RETURN_IF_ERROR(find_frame(self, node, &states[id].frame));
    for (uint32_t i = 0; i < edge_count(node); i++) {
      if (!(source = source_of(self, node, i))) continue;
      if (source->signature->v1 == V1_NEXT_ITERATION)
        return REFUSE(self, node, "it depends on the NextIteration %s, which only a Merge can read",
                      QUOTED(source->name));
      states[id].awaited++;
      states[source->id].first_reader++;
    }
  }
  /* Each count becomes the end of its run of readers and, as they are filled in, its start. */
  for (size_t id = 0; id < nodes->count; id++)
    states[id + 1].first_reader += states[id].first_reader;
  self->readers =
      arena_alloc(&self->out->memory, states[nodes->count].first_reader * sizeof(void *));
  if (!self->readers) return status_no_memory(self->status);
  for (size_t id = nodes->count; id--;) {
    graph_node *node = nodes->items[id], *source;
    for (uint32_t i = 0; is_needed(self, node) && i < edge_count(node); i++)
      if ((source = source_of(self, node, i)))
        self->readers[--states[source->id].first_reader] = node;
  }
  return TF_OK;
}

/* Guards */

static void describe_frame(text *out, const v1_frame *frame) {
  text_format(out, frame->name ? "the loop %s" : "outside any loop%s",
              frame->name ? QUOTED(frame->name) : "");
}

static TF_Code refuse_frames(finder *self, const graph_node *node, const v1_frame *a,
                             const v1_frame *b) {
  text *message = status_begin(self->status, TF_INVALID_ARGUMENT);
  text_add(message, "it gets one value from ");
  describe_frame(message, a);
  text_add(message, " and another from ");
  describe_frame(message, b);
  text_add(message, ". Only Enter and Exit can take a value in and out, so none can be fed inside");
  return blame(self, node);
}

/* The guard that an edge brings, or NULL for one that only orders the nodes. */
static v1_guard *guard_of_edge(const finder *self, const graph_node *node, uint32_t edge) {
  if ((graph_inlined(node) && edge > 0) || (node->only_orders && edge >= node->position))
    return NULL;
  if (!graph_inlined(node) && edge < node->input_count)
    return source_of(self, node, edge) || !is_computed(self, node->inputs[edge])
               ? guard_of(self, node->inputs[edge])
               : NULL;
  const graph_node *source = source_of(self, node, edge);
  if (source) return self->out->node_guards[source->id];
  return graph_inlined(node) ? NULL : &self->out->outermost.always; /* a placeholder that is fed */
}

/* A Merge is live if one of its inputs is, whatever its control inputs are. */
static v1_guard *guard_of_merge(finder *self, const graph_node *merge, v1_frame *frame) {
  v1_guard *first = guard_of(self, merge->inputs[0]);
  int distinct = 0;
  bool has_one_fork = first->fork;
  for (uint32_t i = 0; i < merge->input_count; i++) {
    v1_guard *guard = guard_of(self, merge->inputs[i]);
    if (!guard->parent) return guard;
    has_one_fork &= guard->fork == first->fork;
    distinct += guard->counted_by != merge;
    guard->counted_by = merge;
  }
  if (has_one_fork && distinct == first->fork->count) return first->parent;
  return distinct == 1 ? first : v1_witnessed(&self->guards, frame, &merge->outputs[1]);
}

static TF_Code check_loop_head(finder *self, const graph_node *merge, int back_edge) {
  const graph_value *initial = merge->inputs[merge->input_count == 2 ? 1 - back_edge : back_edge];
  if (initial->node->signature->v1 != V1_ENTER)
    return REFUSE(self, merge, "a loop's Merge must have two inputs: an Enter and a NextIteration");
  if (!is_computed(self, initial) || !is_computed(self, merge->inputs[back_edge]))
    return REFUSE(self, merge, "one of its inputs is fed, but nothing can be fed inside a loop");
  if (self->needs && is_computed(self, &merge->outputs[1]))
    return REFUSE(self, merge, "the value_index of a loop's Merge cannot be read");
  return TF_OK;
}

static TF_Code check_results(finder *self, const graph_node *call, const v1_frame *frame) {
  for (int i = 0; i < graph_output_count(call); i++) {
    if (!is_computed(self, &call->outputs[i])) continue;
    const v1_frame *own = guard_of(self, graph_inlined(call)->results[i])->frame;
    if (own != frame) return refuse_frames(self, call, frame, own);
  }
  return TF_OK;
}

/* Finds a node's guard. An Enter has that of its inputs until its loop starts. */
static TF_Code find_guard(finder *self, const graph_node *node, v1_guard **out) {
  v1_kind kind = node->signature->v1;
  int back_edge = v1_back_edge(node);
  if (back_edge >= 0) STATUS_RETURN_IF_ERROR(check_loop_head(self, node, back_edge));
  v1_guard *guard = NULL;
  for (uint32_t i = 0; i < edge_count(node); i++) {
    v1_guard *each = guard_of_edge(self, node, i);
    if (!each) continue;
    if (guard && guard->frame != each->frame)
      return refuse_frames(self, node, guard->frame, each->frame);
    if (kind == V1_MERGE || kind == V1_TRIGGER) each = &each->frame->always;
    guard = guard ? v1_both(&self->guards, guard, each, self->out->order.count) : each;
  }
  *out = guard ? guard : &self->out->outermost.always;
  if (kind == V1_MERGE && back_edge < 0) *out = guard_of_merge(self, node, (*out)->frame);
  if ((kind == V1_EXIT || kind == V1_NEXT_ITERATION) && !(*out)->frame->entry)
    return REFUSE(self, node, "it is in no loop: its input comes from no Enter, or is fed");
  return graph_inlined(node) ? check_results(self, node, (*out)->frame) : TF_OK;
}

static void describe_outputs(finder *self, const graph_node *node, v1_guard *guard) {
  v1_kind kind = node->signature->v1;
  const graph_scope *inlined = graph_inlined(node);
  int count = graph_output_count(node);
  self->out->node_guards[node->id] = guard;
  for (int i = 0; i < count; i++) {
    const graph_value *same = NULL;
    v1_guard *own = guard;
    if (kind == V1_SWITCH) {
      same = node->inputs[0];
      own = v1_branch(&self->guards, guard, origin_of(self, node->inputs[1]), count, i);
    } else if (inlined && is_computed(self, &node->outputs[i])) {
      same = inlined->results[i];
      own = v1_both(&self->guards, guard_of(self, same), guard, self->out->order.count);
    } else if (graph_has_trait(node, OP_FORWARDS_INPUTS) && (uint32_t)i < node->input_count) {
      same = node->inputs[i];
    }
    self->out->value_guards[node->first_value + (uint32_t)i] = own;
    self->out->origins[node->first_value + (uint32_t)i] = same ? origin_of(self, same) : NULL;
  }
}

/* Queues */

static void enqueue(finder *self, graph_node *node, v1_guard *guard) {
  v1_frame *frame = guard->frame;
  self->out->links[node->id] = NULL;
  *(guard->first_ready ? &self->out->links[guard->last_ready->id] : &guard->first_ready) = node;
  guard->last_ready = node;
  if (guard->is_queued || !guard->parent) return;
  guard->is_queued = true;
  guard->next_ready = NULL;
  *(frame->first_ready ? &frame->last_ready->next_ready : &frame->first_ready) = guard;
  frame->last_ready = guard;
}

static void push(finder *self, v1_list *list, graph_node *node) {
  self->out->links[node->id] = list->first;
  *list = (v1_list){node, list->count + 1};
}

/* The last Enter to be ready stands for its loop in the queue. */
static TF_Code make_enter_ready(finder *self, graph_node *enter, v1_guard *guard) {
  v1_frame *loop = self->nodes[enter->id].frame;
  if (loop->entry && loop->entry->frame != guard->frame)
    return refuse_frames(self, enter, loop->entry->frame, guard->frame);
  loop->entry =
      loop->entry ? v1_both(&self->guards, loop->entry, guard, self->out->order.count) : guard;
  if (loop->ready_enters.count + 1 == loop->enter_count)
    enqueue(self, enter, &guard->frame->always);
  else
    push(self, &loop->ready_enters, enter);
  return TF_OK;
}

static TF_Code make_ready(finder *self, graph_node *node) {
  v1_guard *guard = &self->out->outermost.always;
  v1_kind kind = node->signature->v1;
  STATUS_RETURN_IF_ERROR(find_guard(self, node, &guard));
  if (kind == V1_ENTER) return make_enter_ready(self, node, guard);
  describe_outputs(self, node, guard);
  enqueue(self, node, kind == V1_NONE ? guard : &guard->frame->always);
  return TF_OK;
}

static TF_Code release_readers(finder *self, const graph_node *node) {
  for (uint32_t i = self->nodes[node->id].first_reader; i < self->nodes[node->id + 1].first_reader;
       i++)
    if (--self->nodes[self->readers[i]->id].awaited == 0)
      STATUS_RETURN_IF_ERROR(make_ready(self, self->readers[i]));
  return TF_OK;
}

/* NULL if no node of the frame is ready. `*current` is the guard whose turn it is. */
static graph_node *dequeue(finder *self, v1_frame *frame, v1_guard **current) {
  if ((*current)->frame != frame || !(*current)->first_ready) *current = &frame->always;
  while (!(*current)->first_ready && frame->first_ready) {
    *current = frame->first_ready;
    (*current)->is_queued = false;
    frame->first_ready = (*current)->next_ready;
  }
  graph_node *node = (*current)->first_ready;
  if (node) (*current)->first_ready = self->out->links[node->id];
  return node;
}

/* Loops */

static TF_Code open_loop(finder *self, graph_node *last_enter, v1_frame *loop) {
  node_list *order = &self->out->order;
  if ((loop->depth = loop->entry->frame->depth + 1) > V1_MAX_LOOP_DEPTH)
    return REFUSE(self, last_enter, "its loop is nested more than %d deep", V1_MAX_LOOP_DEPTH);
  loop->first = order->count;
  push(self, &loop->ready_enters, last_enter);
  for (graph_node *enter = loop->ready_enters.first; enter; enter = self->out->links[enter->id]) {
    describe_outputs(self, enter, &loop->always);
    order->items[order->count++] = enter;
  }
  for (size_t i = 0; i < loop->enter_count; i++)
    STATUS_RETURN_IF_ERROR(release_readers(self, order->items[loop->first + i]));
  return TF_OK;
}

/* Gives the guard under which the loop goes on: NULL if it never does, and the frame's `always` if
 * its variables differ in that. */
static TF_Code find_continuation(finder *self, v1_frame *loop, v1_guard **out) {
  *out = NULL;
  for (const graph_node *merge = loop->merges.first; merge; merge = self->out->links[merge->id]) {
    const graph_node *next = merge->inputs[v1_back_edge(merge)]->node;
    v1_guard *guard = self->out->node_guards[next->id];
    if (!guard || guard->frame != loop)
      return REFUSE(self, merge, "its NextIteration %s is not in the same loop, %s",
                    QUOTED(next->name), QUOTED(loop->name));
    if (guard == &loop->always)
      return REFUSE(self, next, "it depends on no Switch, so the loop %s would never end",
                    QUOTED(loop->name));
    *out = !*out || *out == guard ? guard : &loop->always;
  }
  return TF_OK;
}

/* Whether `guard` holds in the last round of a loop, whenever that runs. */
static bool holds_at_end(const v1_guard *guard, const v1_guard *continuation) {
  if (!continuation) return !guard->parent;
  return guard->fork && guard->fork == continuation->fork && guard->fork->count == 2 &&
         guard != continuation && !guard->parent->parent;
}

static TF_Code close_loop(finder *self, v1_frame *loop) {
  v1_guard *continuation;
  loop->end = self->out->order.count;
  STATUS_RETURN_IF_ERROR(find_continuation(self, loop, &continuation));
  for (const graph_node *exit = loop->exits.first; exit; exit = self->out->links[exit->id]) {
    const v1_guard *inside = self->out->node_guards[exit->id];
    if (continuation && (inside == continuation || !inside->parent))
      return REFUSE(self, exit, "it would leave the loop %s in every round, and not only the last",
                    QUOTED(loop->name));
    describe_outputs(self, exit,
                     holds_at_end(inside, continuation)
                         ? loop->entry
                         : v1_witnessed(&self->guards, loop->entry->frame, exit->outputs));
    self->out->inner_guards[exit->id] = inside;
    STATUS_RETURN_IF_ERROR(release_readers(self, exit));
  }
  return TF_OK;
}

/* The whole */

static TF_Code order_nodes(finder *self) {
  v1_structure *out = self->out;
  v1_frame *frame = &out->outermost;
  for (v1_guard *current = &frame->always; !out->memory.failed;) {
    graph_node *node = dequeue(self, frame, &current);
    if (!node && !frame->entry) return TF_OK;
    if (!node) {
      STATUS_RETURN_IF_ERROR(close_loop(self, frame));
      frame = frame->entry->frame;
    } else if (node->signature->v1 == V1_ENTER) {
      STATUS_RETURN_IF_ERROR(open_loop(self, node, frame = self->nodes[node->id].frame));
    } else if ((out->order.items[out->order.count++] = node)->signature->v1 == V1_EXIT) {
      push(self, &frame->exits, node);
    } else {
      if (v1_back_edge(node) >= 0) push(self, &frame->merges, node);
      STATUS_RETURN_IF_ERROR(release_readers(self, node));
    }
  }
  return status_no_memory(self->status);
}

static TF_Code check_fetches(finder *self, graph_ends ends) {
  for (size_t i = 0; i < ends.fetch_count; i++) {
    const v1_frame *frame = guard_of(self, ends.fetches[i])->frame;
    if (frame->entry)
      return REFUSE(self, ends.fetches[i]->node,
                    "it is inside the loop %s, and only what an Exit gives can be fetched",
                    QUOTED(frame->name));
  }
  return TF_OK;
}

static TF_Code find_all(finder *self, const graph_ends *ends) {
  const graph *of = self->graph;
  STATUS_RETURN_IF_ERROR(link_nodes(self));
  size_t needed = 0;
  for (size_t id = 0; id < of->nodes.count; id++) {
    if (!is_needed(self, of->nodes.items[id])) continue;
    needed++;
    if (!self->nodes[id].awaited) STATUS_RETURN_IF_ERROR(make_ready(self, of->nodes.items[id]));
  }
  STATUS_RETURN_IF_ERROR(order_nodes(self));
  self->out->outermost.end = self->out->order.count;
  /* Only a loop that waits for itself can keep nodes from being ordered. */
  for (const named_frame *each = self->frames; each; each = each->hh.next)
    if (each->frame.ready_enters.first && !each->frame.end)
      return REFUSE(self, each->frame.ready_enters.first,
                    "another Enter of its loop, %s, depends on what the loop computes",
                    QUOTED(each->frame.name));
  if (self->out->order.count < needed)
    return status_set(self->status, TF_INTERNAL, "the nodes of a loop could not be ordered");
  for (const graph_scope *scope = of->outermost.next; self->needs && scope; scope = scope->next)
    if (scope->body == scope && self->needs->scopes[scope->index])
      STATUS_RETURN_IF_ERROR(check_fetches(self, graph_ends_of_scope(scope)));
  return check_fetches(self, *ends);
}

TF_Code v1_find_structure(const graph *of, const graph_needs *needs, const graph_ends *ends,
                          v1_structure *out, TF_Status *status) {
  *out = (v1_structure){.outermost.always.frame = &out->outermost};
  arena *memory = &out->memory;
  size_t count = of->nodes.count;
  out->order.items = arena_alloc(memory, count * sizeof(void *));
  out->links = arena_alloc(memory, count * sizeof(void *));
  out->node_guards = arena_zeroed(memory, count, sizeof(void *));
  out->inner_guards = arena_zeroed(memory, count, sizeof(void *));
  out->value_guards = arena_zeroed(memory, of->value_count, sizeof(void *));
  out->origins = arena_zeroed(memory, of->value_count, sizeof(void *));
  finder self = {of,
                 needs,
                 out,
                 .guards.memory = memory,
                 .nodes = arena_zeroed(memory, count + 1, sizeof(node_state)),
                 .status = status};
  TF_Code code = memory->failed ? TF_RESOURCE_EXHAUSTED : find_all(&self, ends);
  v1_guards_destroy(&self.guards);
  HASH_CLEAR(hh, self.frames);
  return memory->failed ? status_no_memory(status) : code;
}

void v1_structure_destroy(v1_structure *self) { arena_destroy(&self->memory); }

TF_Code v1_check_structure(const graph *of, const graph_needs *needs, const graph_ends *ends,
                           const graph_node **out_culprit, TF_Status *status) {
  *out_culprit = NULL;
  if (!of->has_v1_flow) return TF_OK;
  /* A node that is wrong in itself may lack inputs, and is refused as it is. */
  for (size_t id = 0; id < of->nodes.count; id++)
    if (needs->nodes[id] && graph_defect_of(of->nodes.items[id])) return TF_OK;
  v1_structure found;
  TF_Code code = v1_find_structure(of, needs, ends, &found, status);
  *out_culprit = found.culprit;
  v1_structure_destroy(&found);
  return code;
}
