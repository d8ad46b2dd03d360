/* Events go to the file through one fixed buffer. They form a JSON array, which the format lets
 * end early, so a process that crashes leaves a trace too. */
#include "core/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <utlist.h>

#include "core/clock.h"
#include "core/json.h"
#include "core/lock.h"
#include "core/log.h"
#include "core/status.h"

enum { FLUSH_BYTES = 64 << 10, DEFAULT_MAX_BYTES = 1 << 30, LONGEST_STRING = 512 };

atomic_bool trace_on;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static trace_watcher *watchers;
static unsigned last_number;
static struct trace_file {
  int descriptor;
  int error; /* the first errno */
  int process;
  uint64_t start, bytes_left, dropped;
  text pending;
  text_label path;
} file;

/* The last trace in which the thread has given its name, and its id there. */
static THREAD_LOCAL unsigned introduced_in;
static THREAD_LOCAL int thread_id;

static void switch_locked(bool on) {
  trace_on = on;
  for (trace_watcher *each = watchers; each; each = each->next) {
    if (on)
      *each->flags |= TRACE_FLAG;
    else
      *each->flags &= ~(unsigned)TRACE_FLAG;
  }
}

static void flush_locked(void) {
  if (file.pending.failed && !file.error) file.error = ENOMEM;
  for (size_t done = 0; !file.error && done < file.pending.length;) {
    ssize_t written = write(file.descriptor, file.pending.data + done, file.pending.length - done);
    if (written >= 0)
      done += (size_t)written;
    else if (errno != EINTR)
      file.error = errno;
  }
  text_clear(&file.pending);
}

static void close_locked(void) {
  switch_locked(false);
  if (close(file.descriptor) != 0 && !file.error) file.error = errno;
  text_destroy(&file.pending);
}

static void add_member(const char *key, const char *value) {
  text_add(&file.pending, "\"");
  text_add(&file.pending, key);
  text_add(&file.pending, "\":");
  json_add_string(&file.pending, value, LONGEST_STRING);
}

/* The format counts in microseconds. */
static void add_time(const char *key, uint64_t nanoseconds) {
  text_format(&file.pending, "\"%s\":%llu.%03u,", key, (unsigned long long)(nanoseconds / 1000),
              (unsigned)(nanoseconds % 1000));
}

static void begin_event(char phase, const char *name) {
  text_format(&file.pending, "{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,", phase, file.process,
              thread_id);
  add_member("name", name);
  text_add(&file.pending, ",");
}

static void end_event(const trace_detail *details, size_t count, const char *ending) {
  text_add(&file.pending, "\"args\":{");
  const char *separator = "";
  for (size_t i = 0; i < count; i++) {
    if (!details[i].value) continue;
    text_add(&file.pending, separator);
    add_member(details[i].key, details[i].value);
    separator = ",";
  }
  text_add(&file.pending, "}}");
  text_add(&file.pending, ending);
}

static void introduce_thread_locked(void) {
  if (introduced_in == last_number) return;
  introduced_in = last_number;
  thread_id = gettid();
  char name[16] = "";
  pthread_getname_np(pthread_self(), name, sizeof name);
  begin_event('M', "thread_name");
  end_event(&(trace_detail){"name", name}, 1, ",\n");
}

void trace_span(const char *category, const char *name, uint64_t start, uint64_t end,
                const trace_detail *details, size_t detail_count) {
  mutex_lock(&lock);
  bool belongs = trace_on && start >= file.start;
  if (belongs && file.bytes_left == 0) {
    file.dropped++;
  } else if (belongs) {
    size_t before = file.pending.length;
    introduce_thread_locked();
    begin_event('X', name);
    add_time("ts", start);
    add_time("dur", end - start);
    add_member("cat", category);
    text_add(&file.pending, ",");
    end_event(details, detail_count, ",\n");
    size_t added = file.pending.length - before;
    file.bytes_left -= added < file.bytes_left ? added : file.bytes_left;
    if (file.pending.length >= FLUSH_BYTES) flush_locked();
  }
  mutex_unlock(&lock);
}

static TF_Code report_error_locked(TF_Status *status) {
  if (!file.error) return TF_OK;
  return status_of_file_error(status, file.error, "cannot write the trace", file.path.string);
}

static TF_Code stop_locked(TF_Status *status) {
  if (!trace_on) return status_set(status, TF_FAILED_PRECONDITION, "no trace is being written");
  char dropped[24];
  (void)snprintf(dropped, sizeof dropped, "%llu", (unsigned long long)file.dropped);
  introduce_thread_locked();
  begin_event('i', file.dropped ? "end of trace, cut short at its size limit" : "end of trace");
  add_time("ts", clock_now());
  end_event(&(trace_detail){"dropped", dropped}, 1, "\n]\n");
  flush_locked();
  close_locked();
  return report_error_locked(status);
}

TF_Code opyard_trace_stop(TF_Status *status) {
  status_clear(status);
  mutex_lock(&lock);
  TF_Code code = stop_locked(status);
  mutex_unlock(&lock);
  return code;
}

/* For the two calls that nobody is there to hear the outcome of. */
static void log_failure(TF_Status *outcome) {
  if (outcome->code != TF_OK) log_line(OPYARD_LOG_WARNING, "%s", TF_Message(outcome));
  status_destroy(outcome);
}

static void stop_at_exit(void) {
  TF_Status outcome = {0};
  if (trace_is_on()) opyard_trace_stop(&outcome);
  log_failure(&outcome);
}

/* The file, and what is pending for it, stay the parent's. */
static void after_fork_in_child(void) {
  if (trace_on) close_locked();
}

static void watch_process(void) {
  (void)atexit(stop_at_exit);
  pthread_atfork(NULL, NULL, after_fork_in_child);
}

/* A file is emptied only once this process has its lock, since a program passes OPYARD_TRACE on to
 * those that it starts. A pipe or a terminal is neither locked nor emptied. */
static TF_Code open_locked(const char *path, TF_Status *status) {
  struct stat info;
  file.descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  bool is_open = file.descriptor >= 0 && fstat(file.descriptor, &info) == 0;
  if (is_open && !S_ISREG(info.st_mode)) return TF_OK;
  bool is_taken =
      is_open && lockf(file.descriptor, F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN);
  if (is_open && !is_taken && ftruncate(file.descriptor, 0) == 0) return TF_OK;
  file.error = errno;
  if (file.descriptor >= 0) close(file.descriptor);
  return is_taken ? status_set(status, TF_ALREADY_EXISTS, "another process is tracing to %s",
                               file.path.string)
                  : report_error_locked(status);
}

static TF_Code start_locked(const char *path, uint64_t max_bytes, TF_Status *status) {
  if (trace_on)
    return status_set(status, TF_FAILED_PRECONDITION, "a trace is being written already, to %s",
                      file.path.string);
  file = (struct trace_file){.process = getpid(),
                             .start = clock_now(),
                             .bytes_left = max_bytes ? max_bytes : DEFAULT_MAX_BYTES,
                             .path = text_quote(path, strlen(path))};
  STATUS_RETURN_IF_ERROR(open_locked(path, status));
  last_number++;
  text_add(&file.pending, "[\n");
  switch_locked(true);
  return TF_OK;
}

TF_Code opyard_trace_start(const char *path, uint64_t max_bytes, TF_Status *status) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!status_require(path, "the path", status)) return TF_INVALID_ARGUMENT;
  pthread_once(&once, watch_process);
  mutex_lock(&lock);
  TF_Code code = start_locked(path, max_bytes, status);
  mutex_unlock(&lock);
  return code;
}

/* Whether the file holds anything but a trace. */
static bool holds_other_data(const char *path) {
  static const char trace_start[] = "[\n{\"ph\":";
  struct stat info;
  if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_size == 0) return false;
  char start[sizeof trace_start - 1];
  int existing = open(path, O_RDONLY | O_CLOEXEC);
  if (existing < 0) return true;
  ssize_t length = read(existing, start, sizeof start);
  close(existing);
  return length < 0 || memcmp(start, trace_start, (size_t)length) != 0;
}

static void start_beside(const char *taken, TF_Status *status) {
  text path = {0};
  text_format(&path, "%s.%d", taken, getpid());
  if (!path.failed && !holds_other_data(path.data)) opyard_trace_start(path.data, 0, status);
  text_destroy(&path);
}

/* A slip in the environment must not cost a file, such as the model that is about to be run. */
static void start_from_environment(void) {
  const char *path = secure_getenv("OPYARD_TRACE");
  TF_Status outcome = {0};
  if (!path || !path[0] || trace_is_on()) return;
  if (holds_other_data(path))
    status_format(&outcome, TF_ALREADY_EXISTS,
                  "OPYARD_TRACE will not replace %s, which is no trace", QUOTED(path));
  else if (opyard_trace_start(path, 0, &outcome) == TF_ALREADY_EXISTS)
    start_beside(path, &outcome);
  log_failure(&outcome);
}

void trace_watch(trace_watcher *self, _Atomic unsigned *flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, start_from_environment);
  self->flags = flags;
  mutex_lock(&lock);
  DL_APPEND(watchers, self);
  if (trace_on) *flags |= TRACE_FLAG;
  mutex_unlock(&lock);
}

void trace_unwatch(trace_watcher *self) {
  if (!self->flags) return;
  mutex_lock(&lock);
  DL_DELETE(watchers, self);
  mutex_unlock(&lock);
  self->flags = NULL;
}
