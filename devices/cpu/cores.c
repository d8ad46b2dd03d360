#include "devices/cpu/cores.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/compiler.h"

bool cores_allowed(cpu_set_t *out) {
  cpu_set_t mains;
  if (sched_getaffinity(0, sizeof *out, out) != 0) return false;
  if (sched_getaffinity(getpid(), sizeof mains, &mains) == 0) CPU_OR(out, out, &mains);
  return true;
}

/* Control groups */

enum { PATH_BYTES = 1024 };

/* Reads up to two numbers from the start of a file. A word, such as "max", gives 0. */
static void read_numbers(const char *folder, const char *name, long long out[2]) {
  char path[PATH_BYTES + 32], line[64] = "", *rest;
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (file && !fgets(line, sizeof line, file)) *line = 0;
  if (file) fclose(file);
  out[0] = strtoll(line, &rest, 10);
  out[1] = strtoll(rest, NULL, 10);
}

static int own_quota(const char *folder, bool is_version_2) {
  long long quota[2], period[2];
  read_numbers(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
  if (quota[0] <= 0) return INT_MAX;
  if (is_version_2)
    period[0] = quota[1];
  else
    read_numbers(folder, "cpu.cfs_period_us", period);
  long long cores = period[0] > 0 ? (quota[0] - 1) / period[0] + 1 : INT_MAX;
  return cores < INT_MAX ? (int)cores : INT_MAX;
}

/* A container may see its group at the top of the mount, under a name from outside that leads
 * nowhere. Walking up finds it all the same. */
static int quota_from(const char *root, const char *group, bool is_version_2) {
  char folder[PATH_BYTES];
  int top = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, is_version_2 ? "" : "/cpu");
  if (top >= PATH_BYTES) return INT_MAX;
  snprintf(folder + top, sizeof folder - (size_t)top, "%s", group);
  for (int least = INT_MAX;;) {
    int quota = own_quota(folder, is_version_2);
    if (quota < least) least = quota;
    char *slash = strrchr(folder + top, '/');
    if (!slash) return least;
    *slash = 0;
  }
}

static bool lists_cpu(char *controllers) {
  for (const char *name; (name = strsep(&controllers, ","));)
    if (strcmp(name, "cpu") == 0) return true;
  return false;
}

int cores_quota(const char *root) {
  char line[PATH_BYTES];
  snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
  FILE *groups = fopen(line, "re");
  if (!groups) return 0;
  int least = INT_MAX;
  /* A line is "ID:CONTROLLERS:GROUP", and version 2's has no controllers. */
  while (fgets(line, sizeof line, groups)) {
    char *rest = line;
    (void)strsep(&rest, ":");
    char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    if (!group) continue;
    bool is_version_2 = !*controllers;
    int quota =
        is_version_2 || lists_cpu(controllers) ? quota_from(root, group, is_version_2) : INT_MAX;
    if (quota < least) least = quota;
  }
  fclose(groups);
  return least == INT_MAX ? 0 : least;
}

/* The count */

/* Read once, since that takes several files. */
static atomic_int known_quota = -1;

static THREAD_LOCAL int usable;
static THREAD_LOCAL uint64_t usable_until;

static COLD int count_usable(void) {
  cpu_set_t allowed;
  long cores = cores_allowed(&allowed) ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  int quota = known_quota;
  if (quota < 0) known_quota = quota = cores_quota("");
  return quota > 0 && quota < cores ? quota : cores > 1 ? (int)cores : 1;
}

int cores_usable(void) {
  enum { FRESH_NS = 100 * NS_PER_MS };
  uint64_t now = clock_coarse();
  if (now >= usable_until) {
    usable = count_usable();
    usable_until = now + FRESH_NS;
  }
  return usable;
}

void cores_forget(void) {
  known_quota = -1;
  usable_until = 0;
}
