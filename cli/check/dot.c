/* The picture. In a small model each node is a box. In a large one a box is a part: nodes on one
 * device that edges join, where a device's fallback counts as another. Parts made of the same ops
 * share a box, and so do the least of them. */
#include <stdlib.h>
#include <string.h>

#include "cli/check/check.h"

enum { MOST_SINGLE_NODES = 40, MOST_BOXES = 20, MOST_OPS = 3, LONGEST_TEXT = 48 };

#define NOT_DRAWN UINT32_MAX

typedef struct part {
  uint32_t first; /* node */
  uint32_t size, copies, count, decomposed;
  bool is_fallback;
  bool has_refusal, has_neighbour; /* on another device */
  uint64_t ops; /* a bit for each, by its hash; none where it does not matter which they are */
  const char *device;
} part;

typedef struct picture {
  const check_result *result;
  FILE *out;
  uint32_t *parents; /* by node: disjoint sets, in the end one for each box */
  part *boxes;
  size_t box_count;
  uint32_t *box_of; /* by node, or NOT_DRAWN */
  bool is_small;
} picture;

static const opyard_report_node *node_at(const picture *self, size_t index) {
  return opyard_report_node_at(self->result->report, index);
}

static bool is_fallback(const opyard_report_node *node) {
  return node->served_by == OPYARD_KIND_FALLBACK;
}

static void *zeroed(size_t count, size_t size) { return cli_require(calloc(count + 1, size)); }

static uint32_t root_of(const picture *self, uint32_t node) {
  for (; self->parents[node] != node; node = self->parents[node])
    self->parents[node] = self->parents[self->parents[node]];
  return node;
}

/* Finding the boxes */

/* Edges see through calls, so a call is drawn only if it reads or copies something itself. */
static void leave_out_calls(picture *self) {
  for (uint32_t i = 0; i < self->result->node_count; i++)
    if (node_at(self, i)->is_call && !node_at(self, i)->source_count) self->box_of[i] = NOT_DRAWN;
  for (size_t i = 0; i < self->result->copy_count; i++) {
    const opyard_report_copy *copy = opyard_report_copy_at(self->result->report, i);
    self->box_of[copy->producer] = self->box_of[copy->reader] = 0;
  }
}

static void join_neighbours(picture *self) {
  for (uint32_t i = 0; i < self->result->node_count; i++) {
    const opyard_report_node *node = node_at(self, i);
    for (uint32_t s = 0; s < node->source_count; s++) {
      const opyard_report_node *source = node_at(self, node->sources[s]);
      if (self->box_of[node->sources[s]] == NOT_DRAWN || source->device != node->device ||
          is_fallback(source) != is_fallback(node))
        continue;
      uint32_t a = root_of(self, i), b = root_of(self, node->sources[s]);
      self->parents[a > b ? a : b] = a > b ? b : a;
    }
  }
}

static uint64_t op_bit(const char *op) {
  uint32_t hash = 0;
  while (*op) hash = (hash + (unsigned char)*op++) * 0x9e3779b1U;
  return UINT64_C(1) << (hash >> 26);
}

static void list_parts(picture *self) {
  size_t node_count = self->result->node_count;
  part *parts = self->boxes = zeroed(node_count, sizeof *parts);
  for (uint32_t i = 0; i < node_count; i++) {
    const opyard_report_node *node = node_at(self, i);
    if (self->box_of[i] == NOT_DRAWN) continue;
    part *whole = &parts[root_of(self, i)];
    whole->first = root_of(self, i);
    whole->device = node->device;
    whole->count = 1;
    whole->size++;
    whole->is_fallback = is_fallback(node);
    whole->decomposed += node->served_by == OPYARD_KIND_DECOMPOSITION;
    whole->has_refusal |= node->refusal != NULL;
    whole->ops |= op_bit(node->op);
    for (uint32_t s = 0; s < node->source_count; s++)
      if (node_at(self, node->sources[s])->device != node->device)
        whole->has_neighbour = parts[root_of(self, node->sources[s])].has_neighbour = true;
  }
  for (size_t i = 0; i < self->result->copy_count; i++) {
    const opyard_report_copy *copy = opyard_report_copy_at(self->result->report, i);
    parts[root_of(self, copy->producer)].copies++;
    parts[root_of(self, copy->reader)].copies++;
  }
  for (part *next = parts; next < parts + node_count; next++) {
    if (!next->copies && !next->has_refusal && !next->has_neighbour) next->ops = 0;
    if (next->size) parts[self->box_count++] = *next;
  }
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int by_likeness(const void *left, const void *right) {
  const part *a = left, *b = right;
  int order = strcmp(a->device ? a->device : "", b->device ? b->device : "");
  if (!order) order = ORDER(a->is_fallback, b->is_fallback);
  return order ? order : a->ops != b->ops ? ORDER(a->ops, b->ops) : ORDER(a->first, b->first);
}

static int by_importance(const void *left, const void *right) {
  const part *a = left, *b = right;
  if (!a->copies != !b->copies) return a->copies ? -1 : 1;
  if (a->has_refusal != b->has_refusal) return a->has_refusal ? -1 : 1;
  return a->size != b->size ? ORDER(b->size, a->size) : ORDER(a->first, b->first);
}

/* Among the boxes from `start` on. */
static void merge_alike(picture *self, size_t start) {
  qsort(self->boxes + start, self->box_count - start, sizeof(part), by_likeness);
  part *kept = self->boxes + start;
  for (const part *next = kept + 1; next < self->boxes + self->box_count; next++) {
    if (next->device != kept->device || next->is_fallback != kept->is_fallback ||
        next->ops != kept->ops) {
      *++kept = *next;
      continue;
    }
    self->parents[next->first] = kept->first;
    kept->size += next->size;
    kept->copies += next->copies;
    kept->count += next->count;
    kept->decomposed += next->decomposed;
    kept->has_refusal |= next->has_refusal;
  }
  self->box_count = (size_t)(kept + 1 - self->boxes);
}

static void find_boxes(picture *self) {
  size_t node_count = self->result->node_count;
  self->parents = zeroed(node_count, sizeof *self->parents);
  for (uint32_t i = 0; i < node_count; i++) self->parents[i] = i;
  self->box_of = zeroed(node_count, sizeof *self->box_of);
  leave_out_calls(self);
  if (!self->is_small) join_neighbours(self);
  list_parts(self);
  if (!self->is_small && self->box_count) {
    merge_alike(self, 0);
    qsort(self->boxes, self->box_count, sizeof(part), by_importance);
    for (size_t i = MOST_BOXES; i < self->box_count; i++) self->boxes[i].ops = 0;
    if (self->box_count > MOST_BOXES) merge_alike(self, MOST_BOXES);
  }
  for (uint32_t box = 0; box < self->box_count; box++) self->box_of[self->boxes[box].first] = box;
  for (uint32_t i = 0; i < node_count; i++)
    if (self->box_of[i] != NOT_DRAWN) self->box_of[i] = self->box_of[root_of(self, i)];
}

/* Drawing */

/* Users' text inside a quoted label. A long name keeps its end, which is the telling part. */
static void put_text(FILE *out, const char *text) {
  if (strlen(text) > LONGEST_TEXT) {
    text += strlen(text) - LONGEST_TEXT;
    while ((*text & 0xc0) == 0x80) text++;
    (void)fputs("...", out);
  }
  cli_buffer buffer;
  cli_put_text(cli_buffer_start(&buffer), text);
  char *safe = cli_buffer_finish(&buffer);
  for (const char *at = safe; *at; at++) {
    if (*at == '"' || *at == '\\') (void)fputc('\\', out);
    (void)fputc(*at, out);
    if (*at == '&') (void)fputs("amp;", out);
  }
  free(safe);
}

typedef struct op_count {
  const char *op;
  uint32_t box, count;
  bool is_refused;
} op_count;

static int by_op(const void *left, const void *right) {
  const op_count *a = left, *b = right;
  if (a->box != b->box) return ORDER(a->box, b->box);
  if (a->is_refused != b->is_refused) return a->is_refused ? -1 : 1;
  return a->count != b->count ? ORDER(b->count, a->count) : strcmp(a->op, b->op);
}

/* Box after box: the ops that are refused, and then the others, each with the commonest first.
 * The list ends with a zeroed item. */
static op_count *count_ops(const picture *self) {
  size_t node_count = self->result->node_count, count = 0;
  op_count *ops = zeroed(node_count, sizeof *ops);
  for (size_t i = 0; i < node_count; i++)
    ops[i] =
        (op_count){node_at(self, i)->op, self->box_of[i], 1, node_at(self, i)->refusal != NULL};
  qsort(ops, node_count, sizeof *ops, by_op);
  for (size_t i = 0, stop; i < node_count; i = stop) {
    for (stop = i + 1; stop < node_count && by_op(&ops[i], &ops[stop]) == 0;) stop++;
    ops[count] = ops[i];
    ops[count++].count = (uint32_t)(stop - i);
  }
  qsort(ops, count, sizeof *ops, by_op);
  ops[count] = (op_count){0};
  return ops;
}

/* A line for the box's ops that are refused, or for the others. Returns the item after them. */
static const op_count *put_ops(const picture *self, const op_count *ops, uint32_t box,
                               bool refused) {
  int count = 0;
  for (; ops->op && ops->box == box && ops->is_refused == refused; ops++, count++) {
    if (count == 0 && refused)
      (void)fprintf(self->out, "\\ncannot run on %s:", self->result->device_type);
    if (count >= MOST_OPS) continue;
    (void)fputs(count ? ", " : refused ? " " : "\\n", self->out);
    put_text(self->out, ops->op);
    if (ops->count > 1) (void)fprintf(self->out, " (%u)", ops->count);
  }
  if (count > MOST_OPS) (void)fprintf(self->out, ", +%d", count - MOST_OPS);
  return ops;
}

static const char *fill_for(const part *box) {
  const char *device = box->device;
  if (box->is_fallback) return "#fdf0c8";
  return !device ? "#eeeeee" : strstr(device, "/device:CPU:") ? "#dbe9f6" : "#dff0d0";
}

static void draw_boxes(const picture *self) {
  op_count *all = count_ops(self);
  const op_count *ops = all;
  for (uint32_t index = 0; index < self->box_count; index++) {
    const part *box = &self->boxes[index];
    const opyard_report_node *first = node_at(self, box->first);
    (void)fprintf(self->out, "  n%u [fillcolor=\"%s\"%s, label=\"", index, fill_for(box),
                  box->has_refusal ? ", color=\"#c0392b\", penwidth=2" : "");
    put_text(self->out, box->device ? cli_short_device(box->device) : "no device");
    if (!self->is_small) (void)fprintf(self->out, ": %u node%s", box->size, cli_plural(box->size));
    if (box->count > 1) (void)fprintf(self->out, " in %u parts", box->count);
    if (box->is_fallback) (void)fputs(", by fallback", self->out);
    if (box->decomposed && box->decomposed < box->size)
      (void)fprintf(self->out, ", %u by decomposition", box->decomposed);
    else if (box->decomposed)
      (void)fputs(", by decomposition", self->out);
    ops = put_ops(self, put_ops(self, ops, index, true), index, false);
    (void)fputs(box->size > 1 ? "\\nsuch as " : "\\n", self->out);
    put_text(self->out, first->name);
    if (first->function) (void)fputs("\\nin ", self->out);
    if (first->function) put_text(self->out, first->function);
    (void)fputs("\"];\n", self->out);
  }
  free(all);
}

/* Only where each box is one node. */
static void draw_partitions(const picture *self) {
  const opyard_partitions *list = opyard_report_partitions(self->result->report);
  const opyard_partition *each;
  for (size_t i = 0; self->is_small && (each = opyard_partitions_at(list, i)); i++) {
    (void)fprintf(self->out, "  subgraph cluster_%zu { style=dashed; label=\"", i);
    put_text(self->out, each->name);
    (void)fputs("\";", self->out);
    for (size_t box = 0; box < self->box_count; box++)
      if (node_at(self, self->boxes[box].first)->partition == each)
        (void)fprintf(self->out, " n%zu;", box);
    (void)fputs(" }\n", self->out);
  }
}

static void draw_edges(const picture *self) {
  const check_result *result = self->result;
  size_t size = self->box_count;
  struct {
    uint32_t copies;
    bool is_joined;
  } *edges = zeroed(size * size, sizeof *edges);
  for (size_t i = 0; i < result->node_count; i++) {
    for (uint32_t s = 0; self->box_of[i] != NOT_DRAWN && s < node_at(self, i)->source_count; s++) {
      uint32_t from = self->box_of[node_at(self, i)->sources[s]], to = self->box_of[i];
      if (from != NOT_DRAWN && from != to) edges[from * size + to].is_joined = true;
    }
  }
  for (size_t i = 0; i < result->copy_count; i++) {
    const opyard_report_copy *copy = opyard_report_copy_at(result->report, i);
    edges[self->box_of[copy->producer] * size + self->box_of[copy->reader]].copies++;
  }
  for (size_t i = 0; i < size * size; i++) {
    if (!edges[i].is_joined && !edges[i].copies) continue;
    (void)fprintf(self->out, "  n%zu -> n%zu", i / size, i % size);
    if (edges[i].copies)
      (void)fprintf(self->out, " [color=\"#d35400\", penwidth=2, label=\" %u %s%s \"]",
                    edges[i].copies, edges[i].copies == 1 ? "copy" : "copies",
                    i / size == i % size ? " to or\\n from host memory" : "");
    (void)fputs(";\n", self->out);
  }
  free(edges);
}

void check_write_dot(const check_result *result, FILE *out) {
  picture self = {result, out, .is_small = result->node_count <= MOST_SINGLE_NODES};
  find_boxes(&self);
  (void)fputs(
      "digraph placement {\n"
      "  graph [fontname=Helvetica, labelloc=t, label=\"",
      out);
  put_text(out, result->path);
  (void)fprintf(out, ": %zu of %zu nodes cannot run on %s\\n", result->refused_count,
                result->node_count, result->device_type);
  char *means = check_means(result);
  if (means) (void)fprintf(out, "%s\\n", means);
  free(means);
  (void)fputs(
      "Orange edges copy between devices; grey ones need no copy.\\n \"];\n"
      "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", "
      "color=\"#777777\"];\n"
      "  edge [fontname=Helvetica, fontsize=11, color=\"#999999\"];\n",
      out);
  draw_boxes(&self);
  draw_partitions(&self);
  draw_edges(&self);
  (void)fputs("}\n", out);
  free(self.parents);
  free(self.boxes);
  free(self.box_of);
}
