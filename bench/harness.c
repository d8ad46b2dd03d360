#include "harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Long enough to hide the clock, a thread's start and the check of a result. */
static const double batch_ns = 10e6;

const char *bench_startup_prefix = "";

void bench_fail(const char *message) {
  fprintf(stderr, "benchmark failed: %s\n", message);
  _exit(EXIT_FAILURE);
}

double bench_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

void bench_print_figure(const char *name, double value) {
  printf("%s\t%.3f\n", name, value);
  fflush(stdout);
}

static double time_batch(const bench_case *timed, long calls) {
  double start = bench_now_ns();
  timed->loop(timed->data, calls);
  return bench_now_ns() - start;
}

static int compare_times(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

void bench_sort(double *values, size_t count) {
  qsort(values, count, sizeof *values, compare_times);
}

static double median(double *values, size_t count) {
  bench_sort(values, count);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* Takes the faster of two tries, because one interruption would make every batch too short. */
static long calls_per_batch(const bench_case *timed) {
  for (long calls = 1;; calls *= 2) {
    double first = time_batch(timed, calls), second = time_batch(timed, calls);
    double elapsed = first < second ? first : second;
    if (elapsed >= batch_ns / 4) return 1 + (long)((double)calls * batch_ns / elapsed);
  }
}

static void measure_case(const bench_case *timed, double seconds) {
  if (timed->prepare) timed->prepare(timed->data);
  long calls = calls_per_batch(timed);
  size_t capacity = 1 + (size_t)(seconds * 1e9 / batch_ns), count = 0;
  double *times = malloc(capacity * sizeof *times);
  bench_require(times != NULL, "out of memory");
  double end = bench_now_ns() + seconds * 1e9;
  do {
    times[count++] = time_batch(timed, calls);
  } while (count < capacity && bench_now_ns() < end);
  bench_print_figure(timed->name, median(times, count) / (double)calls);
  free(times);
}

/* A slow spell of the machine hits both batches of a pair, and so leaves their ratio alone. */
static void measure_in_turns(const bench_case pair[2], double seconds) {
  long calls = 1;
  for (int i = 0; i < 2; i++) {
    if (pair[i].prepare) pair[i].prepare(pair[i].data);
    calls = calls_per_batch(&pair[i]);
  }
  size_t capacity = 1 + (size_t)(seconds * 1e9 / batch_ns), count = 0;
  double *ratios = malloc(3 * capacity * sizeof *ratios);
  bench_require(ratios != NULL, "out of memory");
  double *times[2] = {ratios + capacity, ratios + 2 * capacity};
  double end = bench_now_ns() + seconds * 1e9;
  do {
    for (int i = 0; i < 2; i++) times[i][count] = time_batch(&pair[i], calls);
    ratios[count] = times[0][count] / times[1][count];
  } while (++count < capacity && bench_now_ns() < end);
  for (int i = 0; i < 2; i++)
    bench_print_figure(pair[i].name, median(times[i], count) / (double)calls);
  char ratio_name[512];
  snprintf(ratio_name, sizeof ratio_name, "%s/ratio", pair[0].name);
  bench_print_figure(ratio_name, median(ratios, count));
  free(ratios);
}

/* Not getrusage(), whose figure starts at the parent's. */
static double peak_resident_bytes(void) {
  static const char key[] = "VmHWM:";
  FILE *file = fopen("/proc/self/status", "r");
  bench_require(file != NULL, "cannot read /proc/self/status");
  char line[256];
  double kib = 0;
  while (fgets(line, sizeof line, file)) {
    if (strncmp(line, key, strlen(key)) == 0) kib = strtod(line + strlen(key), NULL);
  }
  fclose(file);
  bench_require(kib > 0, "/proc/self/status has no VmHWM");
  return kib * 1024;
}

/* The new process gets the time of its start as an argument, and prints its own figures. */
static void measure_startup(char *program_path) {
  char flag[] = "--started-at", start[32];
  char *arguments[] = {program_path, flag, start, NULL};
  pid_t child = 0;
  int status = 0;
  snprintf(start, sizeof start, "%.0f", bench_now_ns());
  bench_require(posix_spawn(&child, program_path, NULL, NULL, arguments, environ) == 0,
                "cannot start a process");
  bench_require(waitpid(child, &status, 0) == child && status == 0, "the start-up case failed");
}

void bench_print_library(const char *symbol) {
  Dl_info info;
  bench_require(dladdr(dlsym(RTLD_DEFAULT, symbol), &info) != 0, "cannot locate the library");
  printf("library\t%s\n", info.dli_fname);
  fflush(stdout);
}

static bool is_named(int argc, char **argv, const char *name) {
  for (int i = 2; i < argc; i++) {
    if (strcmp(argv[i], name) == 0) return true;
  }
  return false;
}

static int print_usage(const char *path, const bench_program *program) {
  fprintf(stderr, "usage: %s SECONDS CASE...\ncases:", path);
  if (program->first_result) fputs(" startup", stderr);
  for (size_t i = 0; i < program->case_count; i++) fprintf(stderr, " %s", program->cases[i].name);
  fputc('\n', stderr);
  return 2;
}

static int run_program(int argc, char **argv, const bench_program *program, bool in_turns) {
  char startup[512], peak_memory[512];
  snprintf(startup, sizeof startup, "%sstartup", bench_startup_prefix);
  snprintf(peak_memory, sizeof peak_memory, "%speak_memory", bench_startup_prefix);
  if (argc == 3 && program->first_result && strcmp(argv[1], "--started-at") == 0) {
    program->first_result();
    bench_print_figure(startup, bench_now_ns() - strtod(argv[2], NULL));
    bench_print_figure(peak_memory, peak_resident_bytes());
    return 0;
  }
  double seconds = argc > 2 ? strtod(argv[1], NULL) : 0;
  if (!(seconds > 0 && seconds < 1e6)) return print_usage(argv[0], program);

  if (program->library_symbol) bench_print_library(program->library_symbol);
  int measured = 0;
  if (program->first_result && is_named(argc, argv, startup)) {
    measure_startup(argv[0]);
    measured++;
  }
  if (in_turns) {
    measure_in_turns(program->cases, seconds);
    measured += 2;
  }
  for (size_t i = 0; i < program->case_count && !in_turns; i++) {
    if (!is_named(argc, argv, program->cases[i].name)) continue;
    measure_case(&program->cases[i], seconds);
    measured++;
  }
  return measured == argc - 2 ? 0 : print_usage(argv[0], program);
}

int bench_main(int argc, char **argv, const bench_program *program) {
  return run_program(argc, argv, program, false);
}

int bench_main_in_turns(int argc, char **argv, const bench_program *program) {
  const bench_case *pair = program->cases;
  return run_program(argc, argv, program,
                     is_named(argc, argv, pair[0].name) && is_named(argc, argv, pair[1].name));
}

typedef struct thread_work {
  bench_loop *loop;
  const void *data;
  long calls;
} thread_work;

static void *run_thread_work(void *argument) {
  const thread_work *work = argument;
  work->loop(work->data, work->calls);
  return NULL;
}

void bench_on_two_threads(bench_loop *loop, const void *data, long calls) {
  thread_work work = {loop, data, calls};
  pthread_t other;
  bench_require(pthread_create(&other, NULL, run_thread_work, &work) == 0, "cannot start a thread");
  loop(data, calls);
  pthread_join(other, NULL);
}
