/* opyard check */
#include "cli/check/check.h"

#include <stdlib.h>
#include <string.h>

#include "cli/check/mapped_model.h"
#include "cli/overwrite.h"

enum {
  OPTION_JSON = CLI_OPTION_PLUGIN + 1,
  OPTION_STRICT,
  OPTION_DOT,
  OPTION_TAGS,
  OPTION_LIST_OPS
};

typedef struct check_options {
  cli_source source;
  const char *device, *signature, *tags, *dot;
  bool json, list_ops, strict, verbose;
} check_options;

/* The next word, unless it is an option or there is none. Then it is standard output. */
static const char *take_file_name(int argc, char **argv) {
  bool is_name = optind < argc && (argv[optind][0] != '-' || strcmp(argv[optind], "-") == 0);
  return is_name ? argv[optind++] : "-";
}

static check_options read_options(int argc, char **argv) {
  static const struct option table[] = {
      CLI_SOURCE_OPTIONS,
      {"device", required_argument, NULL, 'd'},
      {"signature", required_argument, NULL, 's'},
      {"tags", required_argument, NULL, OPTION_TAGS},
      {"strict", no_argument, NULL, OPTION_STRICT},
      {"json", no_argument, NULL, OPTION_JSON},
      {"dot", optional_argument, NULL, OPTION_DOT},
      {"list-ops", no_argument, NULL, OPTION_LIST_OPS},
      {"verbose", no_argument, NULL, 'v'},
      {0},
  };
  check_options options = {.device = "CPU"};
  for (int option; (option = cli_next_option(argc, argv, table)) != -1;) {
    cli_source_option(&options.source, option);
    if (option == 'd') options.device = optarg;
    if (option == 's') options.signature = optarg;
    if (option == 'v') options.verbose = true;
    if (option == OPTION_TAGS) options.tags = optarg;
    if (option == OPTION_STRICT) options.strict = true;
    if (option == OPTION_JSON) options.json = true;
    if (option == OPTION_LIST_OPS) options.list_ops = true;
    if (option == OPTION_DOT) options.dot = optarg ? optarg : take_file_name(argc, argv);
  }
  cli_require_operands(argc, argv, 1, 1, "the model");
  if (options.json && options.dot && cli_is_standard_output(options.dot))
    cli_fail_usage("--json and --dot cannot both write to standard output");
  if (options.list_ops && (options.json || options.dot))
    cli_fail_usage("--list-ops goes with neither --json nor --dot");
  if (options.source.target && !strcmp(options.source.target, "-") && !strcmp(argv[optind], "-"))
    cli_fail_usage("the model and the target cannot both come from standard input");
  cli_declare_output(options.dot, CLI_PICTURE);
  cli_protect_model(argv[optind]);
  return options;
}

/* For each finding about ops that opyard lacks, a bit for each shipped target that has the first.
 */
static unsigned *ask_shipped_targets(const check_result *result) {
  unsigned *shipped = cli_require(calloc(result->finding_count + 1, sizeof *shipped));
  const char *name;
  for (int index = 0; !result->target && (name = opyard_target_name(index)); index++) {
    opyard_registry *target = NULL;
    for (size_t i = 0; i < result->finding_count; i++) {
      const opyard_report_finding *finding = opyard_report_finding_at(result->report, i);
      const char *op = finding->examples[0]->op;
      if (finding->kind > OPYARD_FINDING_NO_KERNEL || cli_has_kernels(NULL, op)) continue;
      if (!target) target = cli_source_open(&(cli_source){.target = name});
      if (cli_has_kernels(target, op)) shipped[i] |= 1U << index;
    }
    opyard_registry_release(target);
  }
  return shipped;
}

char *check_fix(const check_result *result, size_t finding_index) {
  const opyard_report_finding *finding = opyard_report_finding_at(result->report, finding_index);
  const char *fix = finding->fix, *name, *ops = finding->missing_op_count > 1 ? "them" : "it";
  if (fix && !finding->missing_op_count) {
    bool is_guess = finding->kind == OPYARD_FINDING_UNKNOWN_OP && strstr(fix, "The closest") == fix;
    return cli_format("%s%s", fix, is_guess ? "; or load the library that defines it" : "");
  }
  char *advice = NULL;
  for (int index = 0; (name = opyard_target_name(index)); index++) {
    if (!(result->shipped[finding_index] >> index & 1)) continue;
    char *longer = advice ? cli_format("%s or --target %s", advice, name)
                          : cli_format("TensorFlow has %s: check with --target %s", ops, name);
    free(advice);
    advice = longer;
  }
  return advice || !fix ? advice : cli_format("%s", fix);
}

static void count(check_result *result) {
  const char *function = NULL;
  for (const opyard_report_node *node;
       (node = opyard_report_node_at(result->report, result->node_count)); result->node_count++) {
    result->refused_count += node->refusal != NULL;
    result->pinned_count += node->is_pinned;
    result->function_count += node->function != function;
    function = node->function;
  }
  while (opyard_report_finding_at(result->report, result->finding_count)) result->finding_count++;
  while (opyard_report_copy_at(result->report, result->copy_count)) result->copy_count++;
}

static void write_picture(const check_result *result, const char *path) {
  cli_buffer buffer;
  check_write_dot(result, cli_buffer_start(&buffer));
  char *picture = cli_buffer_finish(&buffer);
  cli_write_file(path, picture, buffer.length);
  free(picture);
}

/* Fills in the report and the format, or fails. The result is to be deleted. */
static opyard_report *check_model(const check_options *options, opyard_registry *registry,
                                  const char *path, check_result *result) {
  char *bytes = NULL;
  opyard_model *model = mapped_model_open(path, options->tags);
  if (!model) model = cli_open_model(path, options->tags, &bytes);
  opyard_report *report =
      opyard_model_check(model, registry, result->device_type, options->signature,
                         options->strict ? OPYARD_CHECK_STRICT : 0, cli_status());
  result->format = opyard_model_format(model);
  result->report = report;
  opyard_model_delete(model);
  mapped_model_close();
  free(bytes);
  const char *quote = strcmp(path, "-") == 0 ? "" : "'";
  if (!report)
    cli_fail("cannot use %s%s%s: %s", quote, result->path, quote, TF_Message(cli_status()));
  return report;
}

static int run(int argc, char **argv) {
  check_options options = read_options(argc, argv);
  const char *path = argv[optind];
  opyard_registry *registry = cli_source_open(&options.source);
  check_result result = {.path = strcmp(path, "-") == 0 ? "standard input" : path,
                         .signature = options.signature,
                         .target = registry ? options.source.target : NULL,
                         .producer = opyard_registry_producer(registry),
                         .device_type = cli_device_type(registry, options.device),
                         .verbose = options.verbose};
  opyard_report *report = check_model(&options, registry, path, &result);
  count(&result);
  unsigned *shipped = ask_shipped_targets(&result);
  result.shipped = shipped;

  if (options.dot) write_picture(&result, options.dot);
  if (options.json)
    check_print_json(&result);
  else if (options.list_ops)
    check_print_ops(&result, registry);
  else if (!options.dot || !cli_is_standard_output(options.dot))
    check_print_text(&result);
  free(shipped);
  opyard_report_delete(report);
  opyard_registry_release(registry);
  return result.refused_count ? CLI_NO : CLI_YES;
}

const cli_command cli_check = {
    "check",
    "tell whether every node of a model can run on a device",
    "usage: opyard check MODEL [--target TARGET] [--device TYPE] [OPTIONS]\n\n"
    "Tells which nodes of a model cannot run on a type of device, why, and what would work. Then\n"
    "places the whole graph on that device and the CPU, and counts the copies between them.\n"
    "MODEL is a SavedModel's folder; a GraphDef, MetaGraphDef or SavedModel in binary or text\n"
    "form; or - for standard input.\n\n" CLI_SOURCE_HELP
    "  -d, --device TYPE    CPU (default), GPU or a plug-in's type, in either case\n"
    "  -s, --signature NAME check only this signature, and not each of a SavedModel's\n"
    "      --tags TAG,...   choose among a SavedModel's graphs (default: the only one, or serve)\n"
    "      --strict         fail on warnings too, such as attributes that the target lacks\n"
    "      --json           print the whole result as JSON\n"
    "      --dot [FILE]     draw the partitions and copies for Graphviz (default: to stdout)\n"
    "      --list-ops       print only the ops that it needs, for the build option OPYARD_OPS\n"
    "  -v, --verbose        list every cause and copy, and every node with its device\n\n"
    "The exit status is 0 if every node can run on the device, 1 if some cannot, and 2 for bad\n"
    "usage or input. Limits: 2 GB, 10 million nodes, 50 million edges, 1,024 devices, and\n"
    "messages nested 100 deep.\n\n"
    "Examples:\n"
    "  opyard check saved_model/ --target tensorflow-cuda --device GPU -s serving_default\n"
    "  opyard check frozen.pb --target tensorflow-cpu --plugin ./libmy_ops.so --strict --json\n"
    "  opyard check graph.pbtxt -t tensorflow-cuda -d gpu --dot | dot -Tsvg > placement.svg\n",
    run,
};
