/* Reading a control group's quota, from made-up copies of /proc and /sys. */
#include "devices/cpu/cores.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/support/model_files.h"
#include "tests/support/testing.h"

#define TOP "sys/fs/cgroup/"

static const struct quota_row {
  const char *name;
  int cores;
  const char *groups;
  struct {
    const char *path, *text;
  } files[3];
} quota_rows[] = {
    {"no control groups", 0, NULL, {{0}}},
    {"no limit", 0, "0::/a\n", {{TOP "a/cpu.max", "max 100000\n"}}},
    {"two cores", 2, "0::/a\n", {{TOP "a/cpu.max", "200000 100000\n"}}},
    {"a part of a core counts as one", 3, "0::/\n", {{TOP "cpu.max", "125000 50000\n"}}},
    {"less than a core", 1, "0::/\n", {{TOP "cpu.max", "1000 100000\n"}}},
    {"a tighter limit further up",
     2,
     "0::/a/b/c\n",
     {{TOP "a/b/c/cpu.max", "800000 100000\n"}, {TOP "a/cpu.max", "200000 100000\n"}}},
    {"a container that sees its name from outside",
     4,
     "0::/docker/1f3e\n",
     {{TOP "cpu.max", "400000 100000\n"}}},
    {"version 1",
     3,
     "5:cpuset:/x\n4:cpuacct,cpu:/a\n0::/\n",
     {{TOP "cpu/a/cpu.cfs_quota_us", "300000\n"},
      {TOP "cpu/a/cpu.cfs_period_us", "100000\n"},
      {TOP "cpu/x/cpu.cfs_quota_us", "100000\n"}}},
    {"version 1 without a limit",
     0,
     "4:cpu:/\n",
     {{TOP "cpu/cpu.cfs_quota_us", "-1\n"}, {TOP "cpu/cpu.cfs_period_us", "100000\n"}}},
    {"files that make no sense", 0, "what\n0::/a", {{TOP "a/cpu.max", "7"}, {TOP "cpu.max", ""}}},
};

static void put(const char *root, const char *name, const char *text) {
  char path[256];
  snprintf(path, sizeof path, "%s/%s", root, name);
  for (char *slash = path; (slash = strchr(slash, '/')); *slash++ = '/') {
    *slash = '\0';
    mkdir(path, 0700);
  }
  files_write(path, text, strlen(text));
}

static void test_quota(void **state) {
  const struct quota_row *row = *state;
  if (row->groups) put(row->name, "proc/self/cgroup", row->groups);
  for (size_t i = 0; i < COUNT_OF(row->files) && row->files[i].path; i++)
    put(row->name, row->files[i].path, row->files[i].text);
  assert_int_equal(cores_quota(row->name), row->cores);
}

int main(void) {
  files_enter_scratch_folder();
  return test_run_rows(quota_rows, test_quota);
}
