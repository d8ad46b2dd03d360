/* What `opyard run` prints: its outputs, what delegates compiled, and where the time went. */
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "cli/run/run.h"

/* In quotes, cut short, and with what is not text escaped. */
static bool print_string(const TF_TString *string) {
  enum { MOST_BYTES = 200, LONGEST_CHARACTER = 4 };
  const char *bytes = TF_StringGetDataPointer(string);
  size_t size = TF_StringGetSize(string), at = 0;
  (void)fputs(" \"", stdout);
  while (at < size && at < MOST_BYTES) {
    char character[LONGEST_CHARACTER + 1] = {0};
    memcpy(character, bytes + at, size - at < LONGEST_CHARACTER ? size - at : LONGEST_CHARACTER);
    size_t length = character[0] ? cli_character_length(character) : 0;
    character[length ? length : 1] = '\0';
    if (character[0] == '"' || character[0] == '\\') putchar('\\');
    cli_put_text(stdout, character[0] ? character : "\\x00");
    at += length ? length : 1;
  }
  return fputs(at < size ? "\"..." : "\"", stdout) >= 0;
}

/* Prints nothing, and is false, for the dtypes that C has no type for. */
static bool print_element(const TF_Tensor *tensor, int64_t i) {
  const void *data = TF_TensorData(tensor);
  switch (TF_TensorType(tensor)) {
    case TF_FLOAT: return printf(" %g", (double)((const float *)data)[i]);
    case TF_DOUBLE: return printf(" %g", ((const double *)data)[i]);
    case TF_INT32: return printf(" %" PRId32, ((const int32_t *)data)[i]);
    case TF_INT64: return printf(" %" PRId64, ((const int64_t *)data)[i]);
    case TF_UINT8:
    case TF_BOOL: return printf(" %d", ((const uint8_t *)data)[i]);
    case TF_STRING: return print_string((const TF_TString *)data + i);
    default: return false;
  }
}

static void print_output(const run_end *end, const TF_Tensor *value) {
  enum { MOST_SHOWN = 6 };
  char *description = run_describe(value);
  cli_print(CLI_BOLD, "%s", end->name);
  cli_print(CLI_PLAIN, ": %s%s%s", description, end->file ? " -> " : "",
            end->file ? end->file : "");
  free(description);
  int64_t shown = 0, count = end->file ? 0 : TF_TensorElementCount(value);
  while (shown < count && shown < MOST_SHOWN && print_element(value, shown)) shown++;
  cli_print(CLI_PLAIN, "%s\n", shown == MOST_SHOWN && shown < count ? " ..." : "");
}

/* `times` has, by device and then by op, an array of the calls and their nanoseconds. */

enum { CALLS, NANOSECONDS };

static json_t *member(json_t *object, const char *key, const char *format_if_new) {
  if (!json_object_get(object, key) &&
      json_object_set_new_nocheck(object, key, json_pack(format_if_new, 0, 0)) != 0)
    cli_fail_for_memory();
  return json_object_get(object, key);
}

static json_int_t total_of(const json_t *row, size_t column) {
  return json_integer_value(json_array_get(row, column));
}

void run_observe(void *times, const char *node, const char *op, const char *device,
                 uint64_t nanoseconds) {
  (void)node;
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  json_t *row = member(member(times, device, "{}"), op, "[ii]");
  json_integer_set(json_array_get(row, CALLS), total_of(row, CALLS) + 1);
  json_integer_set(json_array_get(row, NANOSECONDS),
                   total_of(row, NANOSECONDS) + (json_int_t)nanoseconds);
  pthread_mutex_unlock(&lock);
}

typedef struct time_row {
  const char *op, *device;
  double calls, nanoseconds;
} time_row;

static int compare_slowest_first(const void *a, const void *b) {
  double first = ((const time_row *)a)->nanoseconds, second = ((const time_row *)b)->nanoseconds;
  return (first < second) - (first > second);
}

/* For one run, with the slowest first and a zeroed row last. To free. */
static time_row *list_times(const run_result *result) {
  json_t *times = result->times;
  double runs = result->repeats ? (double)result->repeats : 1;
  const char *device, *op;
  json_t *ops, *totals;
  size_t count = 0;
  json_object_foreach(times, device, ops) count += json_object_size(ops);
  time_row *rows = cli_require(calloc(count + 1, sizeof *rows)), *row = rows;
  json_object_foreach(times, device, ops) {
    json_object_foreach(ops, op, totals) {
      *row++ = (time_row){op, device, (double)total_of(totals, CALLS) / runs,
                          (double)total_of(totals, NANOSECONDS) / runs};
    }
  }
  qsort(rows, count, sizeof *rows, compare_slowest_first);
  return rows;
}

static void print_times(const time_row *rows) {
  double all = 0;
  for (const time_row *row = rows; row->op; row++) all += row->nanoseconds;
  putchar('\n');
  cli_print(CLI_BOLD, "%10s %6s %7s  %-8s %s\n", "ms per run", "share", "calls", "device", "op");
  for (const time_row *row = rows; row->op; row++)
    cli_print(CLI_PLAIN, "%10.3f %5.1f%% %7.0f  %-8s %s\n", row->nanoseconds / 1e6,
              all > 0 ? 100 * row->nanoseconds / all : 0, row->calls, cli_short_device(row->device),
              row->op);
}

void run_print_text(const run_job *job, const run_result *result) {
  for (int i = 0; i < job->outputs.count; i++)
    print_output(&job->outputs.ends[i], job->outputs.values[i]);
  printf("Loading took %.1f ms, and the first run %.1f ms.\n", result->loading, result->first);
  if (result->repeats)
    printf("Over %ld more: median %.3f ms, fastest %.3f ms.\n", result->repeats, result->median,
           result->fastest);
  cli_print_partitions(result->delegated, CLI_PARTITIONS_COMPILED);
  time_row *rows = list_times(result);
  if (rows->op) print_times(rows);
  free(rows);
}

/* JSON */

static json_t *make_output(const run_end *end, const TF_Tensor *value) {
  json_t *dims = cli_require(json_array());
  for (int i = 0; i < TF_NumDims(value); i++) cli_json_append(dims, json_integer(TF_Dim(value, i)));
  return json_pack("{so ss? so so}", "name", cli_json_text(end->name), "dtype",
                   opyard_dtype_name(TF_TensorType(value)), "shape", dims, "file",
                   cli_json_text(end->file));
}

void run_print_json(const run_job *job, const run_result *result) {
  json_t *outputs = json_array(), *delegated = json_array(), *ops = json_array();
  for (int i = 0; i < job->outputs.count; i++)
    cli_json_append(outputs, make_output(&job->outputs.ends[i], job->outputs.values[i]));
  const opyard_partition *partition;
  for (size_t i = 0; (partition = opyard_partitions_at(result->delegated, i)); i++)
    cli_json_append(delegated, cli_partition_json(partition));
  time_row *rows = list_times(result);
  for (const time_row *row = rows; row->op; row++)
    cli_json_append(ops, json_pack("{so so sf sf}", "op", cli_json_text(row->op), "device",
                                   cli_json_text(row->device), "calls", row->calls, "ms",
                                   row->nanoseconds / 1e6));
  free(rows);
  cli_print_json(json_pack("{so sf sf sI so so so so}", "outputs", outputs, "loading_ms",
                           result->loading, "first_ms", result->first, "repeats",
                           (json_int_t)result->repeats, "median_ms",
                           result->repeats ? json_real(result->median) : json_null(), "fastest_ms",
                           result->repeats ? json_real(result->fastest) : json_null(), "delegated",
                           delegated, "ops", ops));
}
