/* The report for people. */
#include <stdlib.h>
#include <string.h>

#include "cli/check/check.h"

enum { MOST_REFUSALS = 15, MOST_WARNINGS = 5, MOST_COPIES = 3, LONGEST_NAME = 200 };

static void print_node(const opyard_report_node *node) {
  cli_print(CLI_PLAIN, "%.*s%s", LONGEST_NAME, node->name,
            strlen(node->name) > LONGEST_NAME ? "..." : "");
  if (node->function) cli_print(CLI_DIM, " in %.*s", LONGEST_NAME, node->function);
}

static void print_pass(const check_result *result) {
  cli_style style = result->fallback_count || result->pinned_count ? CLI_YELLOW : CLI_GREEN;
  cli_print(style, "Every node can run on %s", result->device_type);
  if (result->fallback_count)
    cli_print(style, ", but %zu only through its fallback", result->fallback_count);
  if (result->pinned_count)
    cli_print(style, ", %s the graph pins %zu to %s", result->fallback_count ? "and" : "but",
              result->pinned_count,
              strcmp(result->device_type, "CPU") == 0 ? "another type of device" : "the CPU");
  cli_print(style, ".\n");
}

static void print_heading(const check_result *result) {
  cli_print(CLI_BOLD, "%s", result->path);
  cli_print(CLI_PLAIN, ": a %s", result->format);
  if (result->signature)
    cli_print(CLI_PLAIN, " whose signature %s needs", result->signature);
  else
    printf(strcmp(result->format, "SavedModel") == 0 ? " that needs" : " with");
  printf(" %zu node%s", result->node_count, cli_plural(result->node_count));
  if (result->function_count)
    printf(", counting %zu function%s", result->function_count, cli_plural(result->function_count));
  if (result->target) {
    putchar('\n');
    cli_print(CLI_PLAIN, "Target: %s (%s)\n\n", result->target, result->producer);
  } else {
    printf("\nTarget: opyard's own kernels, since there is no --target\n\n");
  }
  if (result->refused_count)
    cli_print(CLI_RED, "%zu of %zu node%s cannot run on %s.\n", result->refused_count,
              result->node_count, cli_plural(result->node_count), result->device_type);
  else
    print_pass(result);
}

static void print_finding(const check_result *result, size_t index) {
  const opyard_report_finding *finding = opyard_report_finding_at(result->report, index);
  putchar('\n');
  cli_print(finding->refuses ? CLI_RED : CLI_YELLOW, "%6zu  %s", finding->node_count,
            finding->refuses ? "" : "warning: ");
  cli_print(CLI_BOLD, "%s\n", finding->problem);
  char *fix = check_fix(result, index);
  if (fix) cli_print(CLI_PLAIN, "        fix: %s\n", fix);
  free(fix);
  size_t shown = result->verbose ? sizeof finding->examples / sizeof(void *) : 2;
  for (size_t i = 0; i < shown && finding->examples[i]; i++) {
    printf("        %s", i ? "     " : "at:  ");
    print_node(finding->examples[i]);
    if (i + 1 == shown && finding->node_count > shown)
      printf(", and %zu more", finding->node_count - shown);
    putchar('\n');
  }
}

static void print_findings(const check_result *result) {
  size_t shown[2] = {0}, left_out = 0;
  for (size_t i = 0; i < result->finding_count; i++) {
    bool refuses = opyard_report_finding_at(result->report, i)->refuses;
    if (result->verbose || shown[refuses]++ < (refuses ? MOST_REFUSALS : MOST_WARNINGS))
      print_finding(result, i);
    else
      left_out++;
  }
  if (left_out) printf("\nLeft out: %zu more, which --verbose and --json list.\n", left_out);
}

static void print_placement(const check_result *result) {
  size_t placed = 0;
  printf("\nPlacement:");
  const opyard_report_partition *partition;
  for (size_t i = 0; (partition = opyard_report_partition_at(result->report, i)); i++) {
    printf("%s %zu on %s", i ? "," : "", partition->node_count,
           cli_short_device(partition->device));
    placed += partition->node_count;
  }
  if (placed < result->node_count)
    printf("%s %zu nowhere", placed ? "," : "", result->node_count - placed);
  printf("; %zu %s between devices.\n", result->copy_count,
         result->copy_count == 1 ? "copy" : "copies");

  size_t shown = result->verbose ? result->copy_count : MOST_COPIES;
  for (size_t i = 0; i < shown && i < result->copy_count; i++) {
    const opyard_report_copy *copy = opyard_report_copy_at(result->report, i);
    const char *dtype = opyard_dtype_name(copy->dtype);
    printf("  %s -> %s  %s ", cli_short_device(copy->from), cli_short_device(copy->to),
           dtype ? dtype : "tensor");
    if (copy->output) printf("output %d of ", copy->output);
    print_node(opyard_report_node_at(result->report, copy->producer));
    if (i + 1 == shown && result->copy_count > shown)
      printf(", and %zu more", result->copy_count - shown);
    putchar('\n');
  }
}

char *check_means(const check_result *result) {
  const size_t *served = result->served;
  if (!served[OPYARD_KIND_DECOMPOSITION] && !served[OPYARD_KIND_FALLBACK]) return NULL;
  return cli_format("On %s: %zu by kernel, %zu by decomposition, %zu by fallback.",
                    result->device_type, served[OPYARD_KIND_KERNEL],
                    served[OPYARD_KIND_DECOMPOSITION], served[OPYARD_KIND_FALLBACK]);
}

static void print_nodes(const check_result *result) {
  printf("\nNodes, with ! for those that cannot run on %s:\n", result->device_type);
  for (size_t i = 0; i < result->node_count; i++) {
    const opyard_report_node *node = opyard_report_node_at(result->report, i);
    cli_print(CLI_PLAIN, "%c %-7s %-24s ", node->refusal ? '!' : ' ',
              node->device ? cli_short_device(node->device) : "nowhere", node->op);
    print_node(node);
    if (node->served_by != OPYARD_KIND_KERNEL)
      cli_print(CLI_DIM, " (by %s)", cli_kind_name(node->served_by));
    if (node->reason != OPYARD_REASON_PREFERRED) cli_print(CLI_DIM, ": %s", node->explanation);
    putchar('\n');
  }
}

static void print_delegated(const check_result *result) {
  cli_print_partitions(opyard_report_partitions(result->report),
                       result->verbose ? CLI_PARTITIONS_VERBOSE : CLI_PARTITIONS_BRIEF);
  const char *problem = opyard_report_partitions_problem(result->report);
  if (!problem) return;
  putchar('\n');
  cli_print(CLI_YELLOW, "Not all that delegates take can be shown: %s.\n", problem);
}

void check_print_text(const check_result *result) {
  print_heading(result);
  print_findings(result);
  print_placement(result);
  char *means = check_means(result);
  if (means) cli_print(CLI_PLAIN, "%s\n", means);
  free(means);
  for (size_t i = 0; i < result->optimizer_count; i++)
    cli_print(CLI_PLAIN,
              "%s rewrites graphs that use a %s. This is the graph that it is given; "
              "`opyard run` shows the ops that it makes of it.\n",
              result->optimizers[i].file, result->optimizers[i].device_type);
  print_delegated(result);
  if (result->verbose) print_nodes(result);
}
