/* The timing loop and command line that every benchmark program shares.
 *
 *   PROGRAM SECONDS CASE...
 *
 * times each named case for about SECONDS and prints one "name<TAB>value" line per figure. */
#ifndef OPYARD_BENCH_HARNESS_H
#define OPYARD_BENCH_HARNESS_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Makes `calls` calls, at least one, and checks the last one's result. */
typedef void bench_loop(const void *data, long calls);

/* Its figure is nanoseconds per call, in the median batch. */
typedef struct bench_case {
  const char *name;
  bench_loop *loop;
  const void *data;
  void (*prepare)(const void *data); /* optional; not timed */
} bench_case;

typedef struct bench_program {
  const bench_case *cases; /* those that are asked for run in this order */
  size_t case_count;
  /* Optional. The file that defines this symbol is printed as "library". */
  const char *library_symbol;
  /* Optional. The case "startup" runs it in a new process, and prints the nanoseconds from that
   * process's start to its return, and the bytes resident at most as "peak_memory". */
  void (*first_result)(void);
} bench_program;

/* Goes in front of those two names, for a program that starts up in several ways. */
extern const char *bench_startup_prefix;

int bench_main(int argc, char **argv, const bench_program *program);

/* The same for a program of two cases. If both are asked for, their batches alternate, and it also
 * prints "FIRST/ratio": the median, over pairs of batches, of the first's time over the second's.
 */
int bench_main_in_turns(int argc, char **argv, const bench_program *program);

/* For a program that does its own timing. */
double bench_now_ns(void);
void bench_sort(double *values, size_t count);
void bench_print_figure(const char *name, double value);
void bench_print_library(const char *symbol);

/* Runs `loop` on this thread and on a second one at once; each makes `calls` calls. */
void bench_on_two_threads(bench_loop *loop, const void *data, long calls);

/* Ends the program with a message, so that nothing broken is timed. */
__attribute__((noreturn)) void bench_fail(const char *message);

static inline void bench_require(bool holds, const char *message) {
  if (!holds) bench_fail(message);
}

#ifdef __cplusplus
}
#endif

#endif
