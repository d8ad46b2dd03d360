/* A session under a server's loads. Each caller sends its next request as soon as the last one is
 * answered.
 *
 *   bench_serving SECONDS MODEL/LOAD
 *
 * prints the nanoseconds per request of all callers together, and a request's 99th percentile as
 * MODEL/LOAD/p99. MODEL is "dense" or a frozen model, and LOAD is a number of callers, "processes"
 * (one for each core) or "busy" (one caller, beside a busy process for each core). */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "chosen_model.h"
#include "dense_network.h"

enum { MAX_CALLERS = 1024, MAX_REQUESTS = 1 << 22, WARM_UP_REQUESTS = 3 };

/* What all callers share, in whichever process they are. */
static struct tally {
  pthread_barrier_t ready;
  _Atomic long long start, end;
  atomic_size_t count;
  double latencies[MAX_REQUESTS];
} * tally;

static double seconds;
static runner model;
static example sample;

static void request(const runner *mine) {
  TF_Tensor *results[EXAMPLE_MAX_TENSORS];
  TF_SessionRun(mine->session, NULL, mine->feeds, sample.inputs.values, sample.inputs.count,
                mine->fetches, results, sample.outputs.count, NULL, 0, NULL, mine->status);
  if (TF_GetCode(mine->status) != TF_OK) bench_fail(TF_Message(mine->status));
  for (int i = 0; i < sample.outputs.count; i++) TF_DeleteTensor(results[i]);
}

static void *call(void *unused) {
  runner mine = model;
  mine.status = TF_NewStatus();
  chosen_model_run(&mine, &sample, WARM_UP_REQUESTS);
  pthread_barrier_wait(&tally->ready);
  double now = bench_now_ns();
  atomic_compare_exchange_strong(&tally->start, &(long long){0}, (long long)now);
  do {
    double sent = now;
    request(&mine);
    now = bench_now_ns();
    size_t index = tally->count++;
    bench_require(index < MAX_REQUESTS, "too many requests; ask for fewer seconds");
    tally->latencies[index] = now - sent;
  } while (now < (double)tally->start + seconds * 1e9);
  tally->end = (long long)bench_now_ns();
  pthread_barrier_wait(&tally->ready);
  chosen_model_run(&mine, &sample, 1);
  TF_DeleteStatus(mine.status);
  return unused;
}

static void serve(const char *path, int callers) {
  if (strcmp(strrchr(path, '/'), "/dense") == 0) {
    model = dense_network(&sample);
  } else {
    sample = chosen_model_example();
    model = runner_load_frozen(path, &sample);
  }
  pthread_t threads[MAX_CALLERS];
  for (int i = 1; i < callers; i++)
    bench_require(pthread_create(&threads[i], NULL, call, NULL) == 0, "cannot start a thread");
  call(NULL);
  for (int i = 1; i < callers; i++) pthread_join(threads[i], NULL);
}

/* True in the new process, which ends with this one at the latest. */
static bool fork_child(void) {
  pid_t child = fork();
  bench_require(child >= 0, "cannot start a process");
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL);
  return child == 0;
}

static void make_tally(int callers) {
  tally = mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  bench_require(tally != MAP_FAILED, "out of memory");
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&tally->ready, &shared, (unsigned)callers);
}

static void serve_in_processes(const char *path, int count) {
  make_tally(count);
  for (int i = 0; i < count; i++) {
    if (!fork_child()) continue;
    serve(path, 1);
    _exit(0);
  }
  for (int outcome; count--;) bench_require(wait(&outcome) > 0 && outcome == 0, "a process failed");
}

int main(int argc, char **argv) {
  const char *load = argc == 3 ? strchr(argv[2], '/') : NULL;
  bench_require(load++ != NULL, "usage: bench_serving SECONDS MODEL/LOAD");
  seconds = strtod(argv[1], NULL);
  const char *path = chosen_model_init(argc, argv);
  bench_print_library("TF_SessionRun");
  cpu_set_t cores;
  bench_require(sched_getaffinity(0, sizeof cores, &cores) == 0, "cannot count the cores");

  if (strcmp(load, "processes") == 0) {
    serve_in_processes(path, CPU_COUNT(&cores));
  } else {
    bool is_busy = strcmp(load, "busy") == 0;
    long callers = is_busy ? 1 : strtol(load, NULL, 10);
    bench_require(callers >= 1 && callers <= MAX_CALLERS, "unknown load");
    for (int i = 0; is_busy && i < CPU_COUNT(&cores); i++)
      if (fork_child())
        for (;;) continue;
    make_tally((int)callers);
    serve(path, (int)callers);
  }
  size_t count = tally->count;
  bench_print_figure(argv[2], (double)(tally->end - tally->start) / (double)count);
  bench_sort(tally->latencies, count);
  char name[512];
  snprintf(name, sizeof name, "%s/p99", argv[2]);
  bench_print_figure(name, tally->latencies[count * 99 / 100]);
  return 0;
}
