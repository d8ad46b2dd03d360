#include "tests/support/process.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void test_in_child(void (*work)(void)) {
  (void)fflush(NULL);
  pid_t child = fork();
  if (child == 0) {
    alarm(120);
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    work();
    _exit(EXIT_SUCCESS);
  }
  int outcome = -1;
  assert_int_equal(waitpid(child, &outcome, 0), child);
  assert_int_equal(outcome, 0);
}

static void nothing(void) {}

void test_in_busy_child(void (*work)(void)) { test_in_child(TEST_HAS_SANITIZER ? nothing : work); }

int test_count_threads(const char *name, const char *states) {
  glob_t tasks;
  assert_int_equal(glob("/proc/self/task/*/stat", 0, NULL, &tasks), 0);
  int count = 0;
  for (size_t i = 0; i < tasks.gl_pathc; i++) {
    FILE *file = fopen(tasks.gl_pathv[i], "r");
    if (!file) continue; /* it has ended */
    char own_name[32], state;
    if (fscanf(file, "%*s (%31[^)]) %c", own_name, &state) == 2)
      count += strncmp(own_name, name, strlen(name)) == 0 && (!states || strchr(states, state));
    (void)fclose(file);
  }
  globfree(&tasks);
  return count;
}

bool test_comes_true(bool (*holds)(void)) {
  for (int tries = 0; tries < 60000 && !holds(); tries++) usleep(1000);
  return holds();
}
