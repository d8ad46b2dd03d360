/* opyard check */
#include "cli/check/check.h"

#include <opyard/optimizer.h>
#include <stdlib.h>
#include <string.h>

#include "cli/check/mapped_model.h"
#include "cli/overwrite.h"

enum {
  OPTION_JSON = CLI_OPTION_PLUGIN + 1,
  OPTION_STRICT,
  OPTION_DOT,
  OPTION_TAGS,
  OPTION_LIST_OPS,
  OPTION_MISSING
};

/* How many missing kernels a short report shows, and how many any does. */
enum { FEW_KERNELS = 10, MOST_KERNELS = 1000 };

typedef struct check_options {
  cli_source source;
  const char *device, *signature, *tags, *dot;
  bool json, list_ops, missing, strict, verbose;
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
      {"missing-kernels", no_argument, NULL, OPTION_MISSING},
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
    if (option == OPTION_MISSING) options.missing = true;
    if (option == OPTION_DOT) options.dot = optarg ? optarg : take_file_name(argc, argv);
  }
  cli_require_operands(argc, argv, 1, argc, "the model");
  if (options.json && options.dot && cli_is_standard_output(options.dot))
    cli_fail_usage("--json and --dot cannot both write to standard output");
  if (options.list_ops && (options.json || options.dot))
    cli_fail_usage("--list-ops goes with neither --json nor --dot");
  int from_input = options.source.target && strcmp(options.source.target, "-") == 0;
  bool is_target_input = from_input;
  cli_declare_output(options.dot, CLI_PICTURE);
  for (int i = optind; i < argc; i++) {
    if (strcmp(argv[i], "-") == 0 && from_input++)
      cli_fail_usage(is_target_input
                         ? "the model and the target cannot both come from standard input"
                         : "only one model can come from standard input");
    cli_protect_model(argv[i]);
  }
  if (options.dot && argc - optind > 1) cli_fail_usage("--dot draws one model, and not several");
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

static bool is_of_type(const char *device, const char *type) {
  const char *own = device ? strstr(device, "/device:") : NULL;
  if (own) own += strlen("/device:");
  return own && strncmp(own, type, strlen(type)) == 0 && own[strlen(type)] == ':';
}

static void count(check_result *result) {
  const char *function = NULL, *device = NULL;
  bool is_counted = false;
  for (const opyard_report_node *node;
       (node = opyard_report_node_at(result->report, result->node_count)); result->node_count++) {
    result->refused_count += node->refusal != NULL;
    result->pinned_count += node->is_pinned;
    result->function_count += node->function != function;
    function = node->function;
    if (node->device != device) is_counted = is_of_type(device = node->device, result->device_type);
    result->served[node->served_by] += is_counted;
  }
  for (const opyard_report_finding *finding;
       (finding = opyard_report_finding_at(result->report, result->finding_count));
       result->finding_count++)
    if (finding->kind == OPYARD_FINDING_FALLBACK) result->fallback_count = finding->node_count;
  while (opyard_report_copy_at(result->report, result->copy_count)) result->copy_count++;
}

static void find_optimizers(check_result *result) {
  const char *const types[] = {result->device_type, "CPU"};
  for (int i = strcmp(result->device_type, "CPU") == 0; i < 2; i++) {
    const char *file = opyard_graph_optimizer_file(types[i]);
    if (file) result->optimizers[result->optimizer_count++] = (check_optimizer){types[i], file};
  }
}

static void write_picture(const check_result *result, const char *path) {
  cli_buffer buffer;
  check_write_dot(result, cli_buffer_start(&buffer));
  char *picture = cli_buffer_finish(&buffer);
  cli_write_file(path, picture, buffer.length);
  free(picture);
}

/* The models, while they are open. */
typedef struct model_list {
  opyard_model **models;
  char **bytes;
  size_t count;
} model_list;

static void close_models(model_list *self) {
  for (size_t i = 0; i < self->count; i++) opyard_model_delete(self->models[i]);
  mapped_model_close();
  for (size_t i = 0; i < self->count; i++) free(self->bytes[i]);
  free(self->models);
  free(self->bytes);
}

/* Opens one more model, and fills in the result's report and all that comes from it; or fails. */
static void check_model(const check_options *options, opyard_registry *registry, const char *path,
                        model_list *open, check_result *result) {
  size_t index = open->count++;
  opyard_model *model = index == 0 ? mapped_model_open(path, options->tags) : NULL;
  if (!model) model = cli_open_model(path, options->tags, &open->bytes[index]);
  open->models[index] = model;
  result->path = strcmp(path, "-") == 0 ? "standard input" : path;
  result->format = opyard_model_format(model);
  result->report = opyard_model_check(model, registry, result->device_type, options->signature,
                                      options->strict ? OPYARD_CHECK_STRICT : 0, cli_status());
  if (!result->report) {
    close_models(open);
    const char *quote = strcmp(path, "-") == 0 ? "" : "'";
    cli_fail("cannot use %s%s%s: %s", quote, result->path, quote, TF_Message(cli_status()));
  }
  count(result);
  find_optimizers(result);
  result->shipped = ask_shipped_targets(result);
}

/* An author can ask which kernels a device will need before there is any plug-in for it. */
static const char *choose_device_type(const check_options *options, opyard_registry *registry) {
  if (!options->missing) return cli_device_type(registry, options->device);
  const char *known = cli_find_device_type(registry, options->device);
  return known ? known : options->device;
}

/* Those who ask about a plug-in's device, or about a GPU with a plug-in, can write its kernels. */
static bool wants_missing_kernels(const check_options *options, const char *device_type) {
  if (options->list_ops || (options->dot && cli_is_standard_output(options->dot))) return false;
  if (options->missing) return true;
  return strcmp(device_type, "CPU") != 0 &&
         (strcmp(device_type, "GPU") != 0 || options->source.plugin_count);
}

static void print(const check_options *options, opyard_registry *registry,
                  const check_result *results, size_t count) {
  if (options->dot) write_picture(results, options->dot);
  if (options->json) {
    check_print_json(results, count);
  } else if (options->list_ops) {
    check_print_ops(results, count, registry);
  } else if (!options->dot || !cli_is_standard_output(options->dot)) {
    for (size_t i = 0; i < count; i++) {
      if (i) putchar('\n');
      check_print_text(&results[i]);
    }
    check_print_missing(results->missing, results->device_type,
                        options->verbose ? MOST_KERNELS : FEW_KERNELS);
  }
}

static int run(int argc, char **argv) {
  check_options options = read_options(argc, argv);
  char **paths = argv + optind;
  size_t count = (size_t)(argc - optind), refused_count = 0;
  opyard_registry *registry = cli_source_open(&options.source);
  check_result common = {.signature = options.signature,
                         .target = registry ? options.source.target : NULL,
                         .producer = opyard_registry_producer(registry),
                         .device_type = choose_device_type(&options, registry),
                         .verbose = options.verbose};
  check_result *results = cli_require(calloc(count, sizeof *results));
  model_list open = {cli_require(calloc(count, sizeof(void *))),
                     cli_require(calloc(count, sizeof(void *))), 0};
  for (size_t i = 0; i < count; i++) {
    results[i] = common;
    check_model(&options, registry, paths[i], &open, &results[i]);
  }
  opyard_missing_kernels *missing = NULL;
  if (wants_missing_kernels(&options, common.device_type)) {
    results->missing = missing = opyard_missing_kernels_new(
        (const opyard_model *const *)open.models, count, registry, common.device_type,
        options.signature, options.json || options.verbose ? MOST_KERNELS : FEW_KERNELS + 1,
        cli_status());
    cli_require_ok();
  }
  close_models(&open);

  print(&options, registry, results, count);
  for (size_t i = 0; i < count; i++) {
    refused_count += results[i].refused_count;
    free(results[i].shipped);
    opyard_report_delete(results[i].report);
  }
  opyard_missing_kernels_delete(missing);
  free(results);
  opyard_registry_release(registry);
  return refused_count ? CLI_NO : CLI_YES;
}

const cli_command cli_check = {
    "check",
    "tell whether every node of a model can run on a device",
    "usage: opyard check MODEL... [--target TARGET] [--device TYPE] [OPTIONS]\n\n"
    "Tells which nodes of a model cannot run on a type of device, why, and what would work. Then\n"
    "places the whole graph on that device and the CPU, and counts the copies between them.\n"
    "MODEL is a SavedModel's folder; a GraphDef, MetaGraphDef or SavedModel in binary or text\n"
    "form; or - for standard input. For a plug-in's device, it also lists the kernels to write\n"
    "next, by how many nodes of all the models each would move there. For a plug-in's delegate,\n"
    "it lists the partitions that this would compile.\n\n" CLI_SOURCE_HELP
    "  -d, --device TYPE    CPU (default), GPU or a plug-in's type, in either case\n"
    "  -s, --signature NAME check only this signature, and not each of a SavedModel's\n"
    "      --tags TAG,...   choose among a SavedModel's graphs (default: the only one, or serve)\n"
    "      --strict         fail on warnings too, such as nodes that have only the fallback\n"
    "      --json           print the whole result as JSON\n"
    "      --dot [FILE]     draw the partitions and copies for Graphviz (default: to stdout)\n"
    "      --list-ops       print only the ops that it needs, for the build option OPYARD_OPS\n"
    "      --missing-kernels\n"
    "                       list the kernels to write for any TYPE, even one that is yet to exist\n"
    "  -v, --verbose        list every cause, copy and partition, and every node with its "
    "device\n\n"
    "The exit status is 0 if every node can run on the device, 1 if some cannot, and 2 for bad\n"
    "usage or input. Limits: 2 GB, 10 million nodes, 50 million edges, 1,024 devices, and\n"
    "messages nested 100 deep.\n\n"
    "Examples:\n"
    "  opyard check saved_model/ --target tensorflow-cuda --device GPU -s serving_default\n"
    "  opyard check frozen.pb --target tensorflow-cpu --plugin ./libmy_ops.so --strict --json\n"
    "  opyard check bert/ resnet/ --plugin ./libnpu.so --device NPU\n"
    "  opyard check graph.pbtxt -t tensorflow-cuda -d gpu --dot | dot -Tsvg > placement.svg\n",
    run,
};
