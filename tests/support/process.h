/* For tests of what belongs to a whole process: its threads, its environment and its end. */
#ifndef OPYARD_TESTS_SUPPORT_PROCESS_H
#define OPYARD_TESTS_SUPPORT_PROCESS_H

#include <stdbool.h>

#include "tests/support/testing.h"

/* Runs `work` in the child of a fork, and asserts that the child ends with status 0, and within two
 * minutes. It may use assertions. If it returns, the child ends without running exit's handlers. */
void test_in_child(void (*work)(void));

/* The same for a process that has other threads. The sanitizers' own locks can be left held in its
 * child, and TSan cannot follow a thread that starts there. So with them the child does nothing,
 * and only the parent's side of the fork is tested. */
void test_in_busy_child(void (*work)(void));

/* How many threads of this process have a name that starts so, and are in one of `states`, which
 * are letters of /proc such as "S" for asleep. NULL stands for any state. */
int test_count_threads(const char *name, const char *states);

/* Gives other threads up to a minute to make `holds` true. */
bool test_comes_true(bool (*holds)(void));

#endif
