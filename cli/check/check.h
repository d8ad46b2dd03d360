/* The forms in which `opyard check` shows a report. */
#ifndef OPYARD_CLI_CHECK_CHECK_H
#define OPYARD_CLI_CHECK_CHECK_H

#include <opyard/graph.h>

#include "cli/kernel_text.h"
#include "cli/partition_text.h"

/* A plug-in that would rewrite the graph before it runs. */
typedef struct check_optimizer {
  const char *device_type, *file;
} check_optimizer;

typedef struct check_result {
  opyard_report *report;
  const char *path, *format, *signature; /* the last may be NULL */
  const char *target;                    /* NULL for opyard's own kernels */
  const char *producer, *device_type;
  /* By finding: the shipped targets that have its missing op, as a bit for each index. */
  unsigned *shipped;
  size_t node_count, refused_count, pinned_count, function_count, finding_count, copy_count;
  size_t fallback_count;                 /* of the nodes that pass only by the fallback */
  size_t served[CLI_KIND_COUNT];         /* the nodes on the type of device, by what serves them */
  const opyard_missing_kernels *missing; /* of all the models; NULL if they were not looked for */
  check_optimizer optimizers[2];         /* of the type of device and of the CPU */
  size_t optimizer_count;
  bool verbose;
} check_result;

void check_print_text(const check_result *result);
/* These two take the results of `count` models. */
void check_print_json(const check_result *results, size_t count);
void check_print_ops(const check_result *results, size_t count, opyard_registry *registry);
void check_write_dot(const check_result *result, FILE *out);

/* Nothing for a list that is empty or NULL. */
void check_print_missing(const opyard_missing_kernels *list, const char *device_type,
                         size_t most_shown);
/* NULL after the last. */
json_t *check_missing_json(const opyard_missing_kernels *list, size_t index);

/* A sentence with the counts of `served`. To free; NULL if kernels serve every node. */
char *check_means(const check_result *result);

/* A finding's fix, with the shipped targets that would help. To free; NULL if there is none. */
char *check_fix(const check_result *result, size_t finding_index);

#endif
