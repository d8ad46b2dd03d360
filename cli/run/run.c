/* opyard run */
#include "cli/run/run.h"

#include <errno.h>
#include <opyard/delegate.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

#include "cli/overwrite.h"
#include "cli/run/npy.h"

enum { OPTION_TAGS = CLI_OPTION_PLUGIN + 1, OPTION_TEXT, OPTION_BYTES, OPTION_JSON };
enum { MOST_REPEATS = 1000000 };

/* The file of "NAME=FILE" or "FILE". The name is NULL, or to free. */
static const char *split_file(const char *argument, char **out_name) {
  const char *equals = access(argument, F_OK) == 0 ? NULL : strchr(argument, '=');
  if (equals == argument || (equals ? equals[1] : argument[0]) == '\0')
    cli_fail_usage("'%s' is not of the form NAME=FILE.npy", argument);
  *out_name = equals ? cli_format("%.*s", (int)(equals - argument), argument) : NULL;
  return equals ? equals + 1 : argument;
}

static void add_end(run_side *side, const char *argument) {
  char *name;
  const char *file = split_file(argument, &name);
  run_add_end(side, name, file);
}

/* "NAME=TEXT" or "TEXT". A name has no spaces. */
static void add_text(run_side *inputs, const char *argument) {
  size_t length = strcspn(argument, "= ");
  bool has_name = length > 0 && argument[length] == '=';
  const char *text = has_name ? argument + length + 1 : argument;
  run_add_string(inputs, has_name ? cli_format("%.*s", (int)length, argument) : NULL, text,
                 strlen(text));
}

/* Returns the file. */
static const char *add_bytes(run_side *inputs, const char *argument) {
  char *name;
  const char *path = split_file(argument, &name);
  bool is_piped = strcmp(path, "-") == 0;
  FILE *in = is_piped ? stdin : fopen(path, "rb");
  if (!in) cli_fail("cannot read '%s': %s", path, strerror(errno));
  size_t length;
  char *bytes = cli_read_all(in, is_piped ? "standard input" : path, INT32_MAX, &length);
  if (!is_piped) (void)fclose(in);
  run_add_string(inputs, name, bytes, length);
  free(bytes);
  return path;
}

/* A word that does not look like a file is a tensor to show. */
static void add_output(run_side *outputs, const char *argument) {
  const char *suffix = strrchr(argument, '.');
  bool has_file = strchr(argument, '=') || cli_is_standard_output(argument) ||
                  (suffix && strcasecmp(suffix, ".npy") == 0);
  if (has_file)
    add_end(outputs, argument);
  else
    run_add_end(outputs, cli_format("%s", argument), NULL);
}

static long read_number(const char *what, const char *digits, long least, long most) {
  char *end;
  long number = strtol(digits, &end, 10);
  if (end == digits || *end || number < least || number > most)
    cli_fail_usage("%s is a whole number from %ld to %ld, and not '%s'", what, least, most, digits);
  return number;
}

/* From "gpu", "GPU:1", "/gpu:1", "/device:GPU:1" or a local device's whole name. To free. */
static char *full_device_name(const char *typed) {
  enum { HIGHEST_INDEX = 1023 };
  const char *spelling = cli_short_device(typed);
  spelling += spelling[0] == '/';
  if (strncmp(spelling, "device:", strlen("device:")) == 0) spelling += strlen("device:");
  if (strchr(spelling, '/')) cli_fail_usage("'%s' is not a local device, such as GPU:1", typed);
  size_t length = strcspn(spelling, ":");
  long index = spelling[length]
                   ? read_number("a device's number", spelling + length + 1, 0, HIGHEST_INDEX)
                   : 0;
  char *type = cli_format("%.*s", (int)length, spelling);
  const char *known = cli_device_type(NULL, type);
  free(type);
  return cli_format("/device:%s:%ld", known, index);
}

/* `byte_files` ends with NULL. */
static void check_files(const run_job *job, const char *const *byte_files) {
  for (int i = 0; i < job->outputs.count; i++) {
    const char *file = job->outputs.ends[i].file;
    if (job->json && file && cli_is_standard_output(file))
      cli_fail_usage("--json and an output cannot both write to standard output");
    cli_declare_output(file, CLI_ARRAY);
  }
  cli_protect_model(job->path);
  int piped = strcmp(job->path, "-") == 0;
  for (; *byte_files; byte_files++) {
    cli_protect_input(*byte_files);
    piped += strcmp(*byte_files, "-") == 0;
  }
  for (int i = 0; i < job->inputs.count; i++) {
    const char *file = job->inputs.ends[i].file;
    cli_protect_input(file);
    piped += file && strcmp(file, "-") == 0;
  }
  if (piped > 1) cli_fail_usage("only one file can come from standard input");
}

/* Returns how often to repeat the run. */
static long read_options(int argc, char **argv, run_job *job) {
  static const struct option table[] = {
      {"input", required_argument, NULL, 'i'},
      {"text", required_argument, NULL, OPTION_TEXT},
      {"bytes", required_argument, NULL, OPTION_BYTES},
      {"output", required_argument, NULL, 'o'},
      {"device", required_argument, NULL, 'd'},
      {"repeat", required_argument, NULL, 'r'},
      {"signature", required_argument, NULL, 's'},
      {"tags", required_argument, NULL, OPTION_TAGS},
      {"json", no_argument, NULL, OPTION_JSON},
      {"plugin", required_argument, NULL, CLI_OPTION_PLUGIN},
      {0},
  };
  cli_source source = {0};
  const char *device = "CPU";
  long repeats = 0;
  const char *byte_files[argc + 1];
  int byte_file_count = 0;
  for (int option; (option = cli_next_option(argc, argv, table)) != -1;) {
    cli_source_option(&source, option);
    if (option == 'i') add_end(&job->inputs, optarg);
    if (option == OPTION_TEXT) add_text(&job->inputs, optarg);
    if (option == OPTION_BYTES) byte_files[byte_file_count++] = add_bytes(&job->inputs, optarg);
    if (option == 'o') add_output(&job->outputs, optarg);
    if (option == 'd') device = optarg;
    if (option == 'r') repeats = read_number("--repeat", optarg, 0, MOST_REPEATS);
    if (option == 's') job->signature = optarg;
    if (option == OPTION_JSON) job->json = true;
    if (option == OPTION_TAGS) job->tags = optarg;
  }
  cli_require_operands(argc, argv, 1, 1, "the model");
  job->path = argv[optind];
  byte_files[byte_file_count] = NULL;
  check_files(job, byte_files);
  cli_source_open(&source);
  job->device = full_device_name(device);
  return repeats;
}

static void require_device(TF_Session *session, const char *wanted) {
  TF_DeviceList *list = TF_SessionListDevices(session, cli_status());
  cli_require_ok();
  const char *name = wanted + strlen("/device:");
  bool is_there = false;
  for (int i = 0; i < TF_DeviceListCount(list); i++)
    is_there |= strcmp(cli_short_device(TF_DeviceListName(list, i, NULL)), name) == 0;
  TF_DeleteDeviceList(list);
  if (is_there) return;
  cli_warn("this machine has no %s; `opyard devices` lists those that it has", name);
  exit(CLI_NO);
}

static TF_Session *open_session(const run_job *job) {
  /* ConfigProtos: allow_soft_placement, and the same with device_count {"GPU": 0}. */
  static const char soft[] = "\x38\x01", soft_without_gpus[] = "\x38\x01\x0a\x05\x0a\x03GPU";
  const char *config =
      strncmp(job->device, "/device:CPU:", strlen("/device:CPU:")) == 0 ? soft_without_gpus : soft;
  TF_SessionOptions *options = cli_require(TF_NewSessionOptions());
  TF_SetConfig(options, config, strlen(config), cli_status());
  cli_require_ok();
  TF_Session *session = TF_NewSession(job->graph, options, cli_status());
  TF_DeleteSessionOptions(options);
  cli_require_ok();
  require_device(session, job->device);
  return session;
}

/* A refusal has a line for each node. */
static _Noreturn void exit_with_error(const run_job *job, int exit_status) {
  char *message = cli_format("%s", TF_Message(cli_status())), *rest = message;
  cli_warn("cannot run '%s': %s", job->path, strsep(&rest, "\n"));
  while (rest) {
    cli_put_text(stderr, strsep(&rest, "\n"));
    (void)fputc('\n', stderr);
  }
  free(message);
  exit(exit_status);
}

/* Ends the model, since the graph has its own copy of the constants. */
static void start_up(run_job *job, TF_Session *session) {
  TF_Code code = opyard_model_run_startup(job->model, job->graph, session, cli_status());
  bool is_bad_file = code == TF_NOT_FOUND || code == TF_OUT_OF_RANGE || code == TF_DATA_LOSS ||
                     code == TF_PERMISSION_DENIED;
  if (code != TF_OK) exit_with_error(job, is_bad_file ? CLI_ERROR : CLI_NO);
  opyard_model_delete(job->model);
  free(job->piped_model);
  job->model = NULL;
  job->piped_model = NULL;
}

static double now_in_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Returns the milliseconds that it took. */
static double run_once(TF_Session *session, const run_job *job) {
  const run_side *inputs = &job->inputs, *outputs = &job->outputs;
  for (int i = 0; i < outputs->count; i++) TF_DeleteTensor(outputs->values[i]);
  double start = now_in_ms();
  TF_SessionRun(session, NULL, inputs->tensors, inputs->values, inputs->count, outputs->tensors,
                outputs->values, outputs->count, NULL, 0, NULL, cli_status());
  double end = now_in_ms();
  if (TF_GetCode(cli_status()) == TF_OK) return end - start;
  if (TF_GetCode(cli_status()) == TF_INVALID_ARGUMENT)
    run_explain_missing_input(job, TF_Message(cli_status()));
  exit_with_error(job, CLI_NO);
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void free_side(run_side *side) {
  for (int i = 0; i < side->count; i++) {
    free(side->ends[i].name);
    TF_DeleteTensor(side->values[i]);
  }
  free(side->ends);
  free(side->tensors);
  free((void *)side->values);
}

/* NumPy takes NULs at the end of a string for padding. */
static void require_savable(const run_end *end, const TF_Tensor *value) {
  if (!end->file || TF_TensorType(value) != TF_STRING) return;
  const TF_TString *strings = TF_TensorData(value);
  for (int64_t i = 0; i < TF_TensorElementCount(value); i++) {
    size_t length = TF_StringGetSize(&strings[i]);
    if (length && TF_StringGetDataPointer(&strings[i])[length - 1] == '\0')
      cli_fail("string %lld of '%s' ends with a NUL byte, which a .npy file cannot hold",
               (long long)i, end->name);
  }
}

/* Tells whether standard output is still free. */
static bool write_outputs(const run_side *outputs) {
  for (int i = 0; i < outputs->count; i++) require_savable(&outputs->ends[i], outputs->values[i]);
  bool is_free = true;
  for (int i = 0; i < outputs->count; i++) {
    if (!outputs->ends[i].file) continue;
    size_t length = 0;
    char *bytes = cli_require(npy_encode(outputs->values[i], &length));
    cli_write_file(outputs->ends[i].file, bytes, length);
    free(bytes);
    is_free &= !cli_is_standard_output(outputs->ends[i].file);
  }
  return is_free;
}

static int run(int argc, char **argv) {
  run_job job = {0};
  long repeats = read_options(argc, argv, &job);
  double start = now_in_ms();
  run_bind(&job);
  TF_Session *session = open_session(&job);
  start_up(&job, session);
  double loading = now_in_ms() - start;

  json_t *by_op = cli_require(json_object());
  opyard_session_set_timing_handler(session, run_observe, by_op);
  double first = run_once(session, &job),
         *times = cli_require(calloc((size_t)repeats + 1, sizeof *times));
  if (repeats) json_object_clear(by_op);
  for (long i = 0; i < repeats; i++) times[i] = run_once(session, &job);
  qsort(times, (size_t)repeats, sizeof *times, compare_times);

  run_result result = {loading,
                       first,
                       times[repeats / 2],
                       times[0],
                       repeats,
                       by_op,
                       opyard_session_delegated(session, cli_status())};
  cli_require_ok();
  if (write_outputs(&job.outputs)) (job.json ? run_print_json : run_print_text)(&job, &result);
  opyard_partitions_delete(result.delegated);
  free(times);
  json_decref(by_op);
  TF_DeleteSession(session, NULL);
  TF_DeleteGraph(job.graph);
  free_side(&job.inputs);
  free_side(&job.outputs);
  opyard_free((void *)job.ports);
  free(job.device);
  return CLI_YES;
}

const cli_command cli_run = {
    "run",
    "run a model on arrays from .npy files, and time its ops",
    "usage: opyard run MODEL [--input NAME=FILE.npy]... [--output NAME=FILE.npy]... [OPTIONS]\n\n"
    "Runs a model, writes its outputs, and prints the time that each op took. MODEL is a\n"
    "SavedModel's folder or a GraphDef. A NAME is one of the signature's, a node's, or\n"
    "NODE:INDEX, and can be left out if the model has only one input or output.\n\n"
    "  -i, --input NAME=FILE   feed an array that numpy.save wrote; - is standard input\n"
    "      --text NAME=TEXT    feed a string; repeat it for a batch\n"
    "      --bytes NAME=FILE   the same with all of a file as the string\n"
    "  -o, --output NAME=FILE  save a tensor; - is standard output; NAME alone shows it\n"
    "                          (default: show every output)\n"
    "  -d, --device DEVICE     CPU (default), GPU, GPU:1 or a plug-in's type; what has no kernel\n"
    "                          there runs elsewhere\n"
    "  -r, --repeat N          run N more times, and report those runs' times\n"
    "  -s, --signature NAME    a SavedModel's signature (default: serving_default)\n"
    "      --tags TAG,...      choose among a SavedModel's graphs (default: the only one, or "
    "serve)\n"
    "      --plugin LIB        add the ops, kernels, devices and delegates of a plug-in; may be\n"
    "                          repeated\n"
    "      --json              print the outputs' types, the times and the partitions as JSON\n\n"
    "The exit status is 0 if the model ran, 1 if it could not, and 2 for bad usage or input.\n\n"
    "Examples:\n"
    "  opyard run saved_model --input image=cat.npy --output scores=scores.npy\n"
    "  opyard run saved_model --text 'a fine film' --text 'a dull one'\n"
    "  opyard run frozen.pb -i image.npy --device gpu --repeat 100\n",
    run,
};
