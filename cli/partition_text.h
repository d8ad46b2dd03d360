/* Delegates' partitions, as `opyard check` and `opyard run` show them. */
#ifndef OPYARD_CLI_PARTITION_TEXT_H
#define OPYARD_CLI_PARTITION_TEXT_H

#include <opyard/partition.h>

#include "cli/cli.h"

typedef enum cli_partition_detail {
  CLI_PARTITIONS_BRIEF,    /* a line for each of the first few */
  CLI_PARTITIONS_VERBOSE,  /* all, with their values and nodes */
  CLI_PARTITIONS_COMPILED, /* they are a session's: the counts, and those that failed */
} cli_partition_detail;

/* A paragraph for each delegate. Nothing for an empty list. */
void cli_print_partitions(const opyard_partitions *list, cli_partition_detail detail);

json_t *cli_partition_json(const opyard_partition *partition);

#endif
