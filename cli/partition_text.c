#include "cli/partition_text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PARTITIONS = 8, MOST_OPS = 4, MOST_VALUES = 3 };

/* One partition */

/* "float[?,3]". An unknown rank has no brackets. */
static void print_type(const opyard_graph_value *value) {
  const char *dtype = opyard_dtype_name(value->dtype);
  printf("%s%s", dtype ? dtype : "tensor", value->rank >= 0 ? "[" : "");
  for (int i = 0; i < value->rank; i++) {
    if (i) putchar(',');
    if (value->dims[i] < 0)
      putchar('?');
    else
      printf("%" PRId64, value->dims[i]);
  }
  if (value->rank >= 0) putchar(']');
}

/* A check has variables among the inputs, of which a session makes constants. */
static void print_types(const opyard_graph_value *const *values, int count) {
  int shown = 0;
  putchar('(');
  for (int i = 0; i < count; i++) {
    if (values[i]->is_constant || shown++ >= MOST_VALUES) continue;
    if (shown > 1) printf(", ");
    print_type(values[i]);
  }
  if (shown > MOST_VALUES) printf(", +%d", shown - MOST_VALUES);
  putchar(')');
}

/* In the order of their first nodes. */
static void print_ops(const opyard_partition *partition) {
  json_t *counts = cli_require(json_object()), *count;
  for (int i = 0; i < partition->num_nodes; i++) {
    const char *op = partition->nodes[i]->op;
    cli_json_set(counts, op, json_integer(json_integer_value(json_object_get(counts, op)) + 1));
  }
  const char *op;
  int shown = 0;
  json_object_foreach(counts, op, count) {
    if (shown++ >= MOST_OPS) continue;
    cli_print(CLI_PLAIN, "%s%s", shown > 1 ? ", " : "", op);
    if (json_integer_value(count) > 1) printf(" (%lld)", (long long)json_integer_value(count));
  }
  if (shown > MOST_OPS) printf(", +%d", shown - MOST_OPS);
  json_decref(counts);
}

static void print_values(const char *role, const opyard_graph_value *const *values, int count) {
  for (int i = 0; i < count; i++) {
    cli_print(CLI_PLAIN, "    %-6s  %s  ", role, values[i]->name);
    print_type(values[i]);
    puts(values[i]->is_constant ? ", the same in every run" : "");
  }
}

static void print_partition(const opyard_partition *partition, cli_partition_detail detail) {
  cli_print(CLI_BOLD, "  %s", partition->name);
  printf(": %d node%s", partition->num_nodes, cli_plural((size_t)partition->num_nodes));
  if (partition->function) cli_print(CLI_DIM, " in %s", partition->function);
  printf(", ");
  print_types(partition->inputs, partition->num_inputs);
  printf(" -> ");
  print_types(partition->outputs, partition->num_outputs);
  printf(": ");
  print_ops(partition);
  putchar('\n');
  if (partition->failure) cli_print(CLI_YELLOW, "    failed: %s\n", partition->failure);
  if (detail != CLI_PARTITIONS_VERBOSE) return;
  print_values("input", partition->inputs, partition->num_inputs);
  for (int i = 0; i < partition->num_nodes; i++)
    cli_print(CLI_PLAIN, "    node    %s  %s\n", partition->nodes[i]->name,
              partition->nodes[i]->op);
  print_values("output", partition->outputs, partition->num_outputs);
}

/* Lists */

typedef struct tally {
  size_t partitions, nodes;
} tally;

static void print_tally(tally counted) {
  printf("%zu partition%s with %zu node%s", counted.partitions, cli_plural(counted.partitions),
         counted.nodes, cli_plural(counted.nodes));
}

static void print_delegate(const opyard_partitions *list, const char *name,
                           cli_partition_detail detail) {
  const opyard_partition *each;
  tally sound = {0}, failed = {0};
  for (size_t i = 0; (each = opyard_partitions_at(list, i)); i++) {
    if (strcmp(each->delegate, name) != 0) continue;
    tally *counted = each->failure ? &failed : &sound;
    counted->partitions++;
    counted->nodes += (size_t)each->num_nodes;
  }
  bool is_compiled = detail == CLI_PARTITIONS_COMPILED;
  putchar('\n');
  cli_print(CLI_PLAIN, "The delegate %s %s ", name, is_compiled ? "compiled" : "takes");
  print_tally(sound);
  if (failed.partitions) {
    printf(". It failed on ");
    print_tally(failed);
    printf(", which ran as usual");
  }
  puts(is_compiled && !failed.partitions ? "." : ":");
  size_t most = detail == CLI_PARTITIONS_VERBOSE ? SIZE_MAX : MOST_PARTITIONS, count = 0;
  for (size_t i = 0; (each = opyard_partitions_at(list, i)); i++)
    if (strcmp(each->delegate, name) == 0 && (!is_compiled || each->failure) && count++ < most)
      print_partition(each, detail);
  if (count > most)
    printf("  Left out: %zu more, which %s.\n", count - most,
           is_compiled ? "--json lists" : "--verbose and --json list");
}

void cli_print_partitions(const opyard_partitions *list, cli_partition_detail detail) {
  json_t *printed = cli_require(json_object());
  const opyard_partition *each;
  for (size_t i = 0; (each = opyard_partitions_at(list, i)); i++) {
    if (json_object_get(printed, each->delegate)) continue;
    cli_json_set(printed, each->delegate, json_true());
    print_delegate(list, each->delegate, detail);
  }
  json_decref(printed);
}

/* JSON */

static json_t *make_values(const opyard_graph_value *const *values, int count) {
  json_t *list = cli_require(json_array());
  for (int i = 0; i < count; i++) {
    const opyard_graph_value *value = values[i];
    json_t *dims = value->rank < 0 ? json_null() : json_array();
    for (int k = 0; k < value->rank; k++) cli_json_append(dims, json_integer(value->dims[k]));
    cli_json_append(list, json_pack("{so ss? so sb}", "name", cli_json_text(value->name), "dtype",
                                    opyard_dtype_name(value->dtype), "shape", dims, "constant",
                                    value->is_constant));
  }
  return list;
}

json_t *cli_partition_json(const opyard_partition *partition) {
  json_t *nodes = cli_require(json_array());
  for (int i = 0; i < partition->num_nodes; i++)
    cli_json_append(nodes, json_pack("{so so}", "node", cli_json_text(partition->nodes[i]->name),
                                     "op", cli_json_text(partition->nodes[i]->op)));
  return cli_require(json_pack(
      "{so so so so so so so so}", "name", cli_json_text(partition->name), "delegate",
      cli_json_text(partition->delegate), "device", cli_json_text(partition->device), "function",
      cli_json_text(partition->function), "failure", cli_json_text(partition->failure), "inputs",
      make_values(partition->inputs, partition->num_inputs), "outputs",
      make_values(partition->outputs, partition->num_outputs), "nodes", nodes));
}
