/* Finds the partitions of a run for a report: with no context, and without compiling them. It
 * slices and simplifies the graph as the run would, and asks the same delegates. */
#ifndef OPYARD_GRAPH_PARTITION_PREVIEW_H
#define OPYARD_GRAPH_PARTITION_PREVIEW_H

#include "graph/partition/partition.h"

typedef struct preview {
  /* A placed graph in which every node that the run needs can run. */
  const graph *graph;
  const graph_ends *ends;
  /* With this, the nodes that no delegate takes form partitions too, by their devices, and the
   * values also have the shapes that the graph declares. */
  bool is_whole;

  opyard_partitions *partitions; /* gets them, in an order in which they can run */
  /* Optional. Says whether a partition, as yet without a name, is to be added. */
  TF_Code (*admit)(struct preview *self, const partition *found, bool *out_admitted,
                   TF_Status *status);
  /* Optional. Hears of each node of a partition that has just been added. It is a copy of the
   * graph's node, with the same `scope` and `position`. */
  void (*note_member)(struct preview *self, const graph_node *node, const partition *of);
  /* Optional. Gets a partition without nodes, whose `inputs` are the feeds and whose `outputs` are
   * the fetches, under the names that those have in the others. */
  partition **out_ends;
} preview;

/* `body` is the outermost scope or, with its own ends, one that is compiled by itself.
 * Errors: TF_UNIMPLEMENTED if the run needs TensorFlow 1's branches or loops or, with `is_whole`,
 * a user's kernel on references; those of a run for a constant that cannot be decoded. */
TF_Code preview_partitions(preview *self, const graph_scope *body, TF_Status *status);

#endif
