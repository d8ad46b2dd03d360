/* What `opyard run` prints: its outputs, and where the time went. */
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

void run_print_output(const run_end *end, const TF_Tensor *value) {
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

void run_print_times(json_t *times, long runs) {
  const char *device, *op;
  json_t *ops, *totals;
  size_t count = 0;
  json_object_foreach(times, device, ops) count += json_object_size(ops);
  if (count == 0) return;
  time_row *rows = cli_require(calloc(count, sizeof *rows)), *row = rows;
  double all = 0;
  json_object_foreach(times, device, ops) {
    json_object_foreach(ops, op, totals) {
      *row = (time_row){op, cli_short_device(device), (double)total_of(totals, CALLS),
                        (double)total_of(totals, NANOSECONDS)};
      all += row++->nanoseconds;
    }
  }
  qsort(rows, count, sizeof *rows, compare_slowest_first);
  putchar('\n');
  cli_print(CLI_BOLD, "%10s %6s %7s  %-8s %s\n", "ms per run", "share", "calls", "device", "op");
  for (row = rows; row < rows + count; row++)
    cli_print(CLI_PLAIN, "%10.3f %5.1f%% %7.0f  %-8s %s\n", row->nanoseconds / 1e6 / (double)runs,
              all > 0 ? 100 * row->nanoseconds / all : 0, row->calls / (double)runs, row->device,
              row->op);
  free(rows);
}
