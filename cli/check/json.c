/* The report for programs. Lists are written item by item, since they can have millions. */
#include <stdlib.h>

#include "cli/check/check.h"

/* NULL for an index that has no item. */
typedef json_t *item_maker(const check_result *result, size_t index);

static void print_value(json_t *value) {
  char *text = json_dumps(cli_require(value), JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
  (void)fputs(cli_require(text), stdout);
  free(text);
  json_decref(value);
}

static void print_member(const char *key, json_t *value) {
  printf("  \"%s\": ", key);
  print_value(value);
  printf(",\n");
}

static void print_list(const check_result *result, const char *key, size_t count, item_maker *make,
                       const char *after) {
  printf("  \"%s\": [", key);
  bool is_empty = true;
  for (size_t i = 0; i < count; i++) {
    json_t *item = make(result, i);
    if (!item) continue;
    printf("%s\n    ", is_empty ? "" : ",");
    print_value(item);
    is_empty = false;
  }
  printf("%s]%s\n", is_empty ? "" : "\n  ", after);
}

/* Takes over `value`, and returns `object`. */
static json_t *with(json_t *object, const char *key, json_t *value) {
  if (json_object_set_new(object, key, value) != 0) cli_fail_for_memory();
  return object;
}

static json_t *json_count(size_t count) { return json_integer((json_int_t)count); }

static json_t *name_node(const opyard_report_node *node) {
  json_t *object = with(json_object(), "node", cli_json_text(node->name));
  with(object, "op", cli_json_text(node->op));
  return node->function ? with(object, "function", cli_json_text(node->function)) : object;
}

/* A list of missing ops would be repeated for each node, so a node's reason names only its own. */
static char *describe_refusal(const opyard_report_node *node) {
  const opyard_report_finding *refusal = node->refusal;
  if (refusal->missing_op_count < 2) return cli_format("%s", refusal->problem);
  return cli_format("%s %s", node->op,
                    refusal->kind == OPYARD_FINDING_UNKNOWN_OP ? "is not registered"
                                                               : "has no kernel for any device");
}

static json_t *make_refusal(const check_result *result, size_t index) {
  const opyard_report_node *node = opyard_report_node_at(result->report, index);
  if (!node->refusal) return NULL;
  const opyard_report_node *culprit = node->culprit;
  const char *fix = node->refusal->fix;
  char *problem = describe_refusal(culprit ? culprit : node);
  char *reason = culprit
                     ? cli_format("%s, because of node '%s' in '%s': %s.", node->refusal->problem,
                                  culprit->name, culprit->function, problem)
                     : cli_format("%s%s%s.", problem, fix ? ". " : "", fix ? fix : "");
  free(problem);
  json_t *object = with(name_node(node), "reason", cli_json_text(reason));
  free(reason);
  return object;
}

static json_t *make_finding(const check_result *result, size_t index, bool refuses) {
  static const char *const kinds[] = {
      [OPYARD_FINDING_UNKNOWN_OP] = "unknown_op",
      [OPYARD_FINDING_NO_KERNEL] = "no_kernel",
      [OPYARD_FINDING_INVALID_NODE] = "invalid_node",
      [OPYARD_FINDING_BODY] = "body",
      [OPYARD_FINDING_UNKNOWN_ATTR] = "unknown_attr",
      [OPYARD_FINDING_PLACEMENT] = "placement",
      [OPYARD_FINDING_FILE] = "file",
      [OPYARD_FINDING_FALLBACK] = "fallback",
  };
  const opyard_report_finding *finding = opyard_report_finding_at(result->report, index);
  if (finding->refuses != refuses) return NULL;
  json_t *examples = json_array();
  for (size_t i = 0; i < sizeof finding->examples / sizeof(void *) && finding->examples[i]; i++)
    cli_json_append(examples, name_node(finding->examples[i]));
  char *fix = check_fix(result, index);
  json_t *object = json_pack("{ss so so so so}", "kind", kinds[finding->kind], "problem",
                             cli_json_text(finding->problem), "fix", cli_json_text(fix), "nodes",
                             json_count(finding->node_count), "examples", examples);
  free(fix);
  return cli_require(object);
}

static json_t *make_cause(const check_result *result, size_t index) {
  return make_finding(result, index, true);
}

static json_t *make_warning(const check_result *result, size_t index) {
  return make_finding(result, index, false);
}

static json_t *make_partition(const check_result *result, size_t index) {
  const opyard_report_partition *partition = opyard_report_partition_at(result->report, index);
  return cli_require(json_pack("{ss so}", "device", partition->device, "nodes",
                               json_count(partition->node_count)));
}

static json_t *make_copy(const check_result *result, size_t index) {
  const opyard_report_copy *copy = opyard_report_copy_at(result->report, index);
  return cli_require(json_pack("{ss ss ss? so si so}", "from", copy->from, "to", copy->to, "dtype",
                               opyard_dtype_name(copy->dtype), "producer",
                               name_node(opyard_report_node_at(result->report, copy->producer)),
                               "output", copy->output, "reader",
                               name_node(opyard_report_node_at(result->report, copy->reader))));
}

static json_t *make_place(const check_result *result, size_t index) {
  static const char *const reasons[] = {
      [OPYARD_REASON_PREFERRED] = "preferred", [OPYARD_REASON_PASSED_OVER] = "passed_over",
      [OPYARD_REASON_FALLBACK] = "fallback",   [OPYARD_REASON_REQUESTED] = "requested",
      [OPYARD_REASON_TIED] = "tied",           [OPYARD_REASON_FOLLOWS] = "follows",
      [OPYARD_REASON_NOWHERE] = "nowhere",
  };
  const opyard_report_node *node = opyard_report_node_at(result->report, index);
  json_t *object = with(name_node(node), "device", cli_json_text(node->device));
  with(object, "served_by", cli_json_text(node->device ? cli_kind_name(node->served_by) : NULL));
  with(object, "reason", cli_json_text(reasons[node->reason]));
  return with(object, "explanation", cli_json_text(node->explanation));
}

static json_t *make_delegated(const check_result *result, size_t index) {
  return cli_partition_json(opyard_partitions_at(opyard_report_partitions(result->report), index));
}

static void print_delegated(const check_result *result) {
  size_t count = 0;
  while (opyard_partitions_at(opyard_report_partitions(result->report), count)) count++;
  print_list(result, "delegated", count, make_delegated, ",");
  const char *problem = opyard_report_partitions_problem(result->report);
  if (problem) print_member("delegated_problem", cli_json_text(problem));
}

static json_t *make_optimizer(const check_result *result, size_t index) {
  const check_optimizer *optimizer = &result->optimizers[index];
  json_t *object = with(json_object(), "device", cli_json_text(optimizer->device_type));
  return with(object, "plugin", cli_json_text(optimizer->file));
}

static json_t *make_missing(const check_result *result, size_t index) {
  return check_missing_json(result->missing, index);
}

static void print_missing(const check_result *result) {
  size_t count = 0;
  while (opyard_missing_kernels_at(result->missing, count)) count++;
  if (result->missing) print_list(result, "missing_kernels", count, make_missing, ",");
}

static void print_model(const check_result *result, bool is_alone) {
  size_t partition_count = 0;
  while (opyard_report_partition_at(result->report, partition_count)) partition_count++;
  json_t *served = cli_require(json_object());
  for (int kind = 0; kind < CLI_KIND_COUNT; kind++)
    with(served, cli_kind_name((opyard_kernel_kind)kind), json_count(result->served[kind]));
  printf("{\n");
  print_member("model", cli_json_text(result->path));
  print_member("format", cli_json_text(result->format));
  print_member("target", cli_json_text(result->target ? result->target : "opyard"));
  print_member("producer", cli_json_text(result->producer));
  print_member("device", cli_json_text(result->device_type));
  print_member("nodes", json_count(result->node_count));
  print_member("functions", json_count(result->function_count));
  print_member("pinned", json_count(result->pinned_count));
  print_member("served_by", served);
  print_list(result, "causes", result->finding_count, make_cause, ",");
  print_list(result, "warnings", result->finding_count, make_warning, ",");
  print_list(result, "partitions", partition_count, make_partition, ",");
  print_list(result, "copies", result->copy_count, make_copy, ",");
  print_list(result, "optimizers", result->optimizer_count, make_optimizer, ",");
  print_delegated(result);
  if (is_alone) print_missing(result);
  if (result->verbose) print_list(result, "placement", result->node_count, make_place, ",");
  print_list(result, "unplaceable", result->node_count, make_refusal, "");
  printf("}");
}

void check_print_json(const check_result *results, size_t count) {
  if (count > 1) {
    printf("{\n");
    print_missing(results);
    printf("  \"models\": [");
  }
  for (size_t i = 0; i < count; i++) {
    if (i) printf(", ");
    print_model(&results[i], count == 1);
  }
  puts(count > 1 ? "]\n}" : "");
}
