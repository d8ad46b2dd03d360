/* What opyard_model_check gives. */
#ifndef OPYARD_MODEL_REPORT_H
#define OPYARD_MODEL_REPORT_H

#include "graph/place.h"
#include "opyard/model.h"

struct opyard_report {
  opyard_report_node *nodes;
  opyard_report_finding **findings;
  opyard_report_partition *partitions;
  opyard_report_copy *copies;
  size_t node_count, finding_count, partition_count, copy_count;
  arena memory;
  arena names; /* the graph's memory */
};

/* Fills in the findings, and the nodes' refusals. `indexes` lead from nodes to the report's. */
TF_Code report_judge(opyard_report *report, const graph *of, const graph_placement *placed,
                     const uint32_t *indexes, const char *device_type, bool strict,
                     TF_Status *status);

#endif
