/* The forms in which `opyard check` shows a report. */
#ifndef OPYARD_CLI_CHECK_CHECK_H
#define OPYARD_CLI_CHECK_CHECK_H

#include "cli/cli.h"

typedef struct check_result {
  const opyard_report *report;
  const char *path, *format, *signature; /* the last may be NULL */
  const char *target;                    /* NULL for opyard's own kernels */
  const char *producer, *device_type;
  /* By finding: the shipped targets that have its missing op, as a bit for each index. */
  const unsigned *shipped;
  size_t node_count, refused_count, pinned_count, function_count, finding_count, copy_count;
  bool verbose;
} check_result;

void check_print_text(const check_result *result);
void check_print_json(const check_result *result);
void check_print_ops(const check_result *result, opyard_registry *registry);
void check_write_dot(const check_result *result, FILE *out);

/* A finding's fix, with the shipped targets that would help. To free; NULL if there is none. */
char *check_fix(const check_result *result, size_t finding_index);

#endif
