#include "tests/devices/gpu/plans/caller.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void gate_wait(gate *self) {
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  long long nanoseconds = end.tv_nsec + self->patience_ms * 1000000LL;
  end = (struct timespec){end.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
  int outcome;
  while ((outcome = sem_timedwait(&self->opened, &end)) != 0 && errno == EINTR) continue;
  self->gave_up = outcome != 0;
}

void caller_require(int error, const char *what) {
  if (!error) return;
  (void)fprintf(stderr, "the test's own %s failed with %d\n", what, error);
  abort();
}

void (*caller_find(const char *library, const char *name))(void) {
  void *opened = dlopen(library, RTLD_NOW), *symbol = opened ? dlsym(opened, name) : NULL;
  caller_require(!symbol, name);
  void (*function)(void);
  memcpy(&function, &symbol, sizeof function);
  return function;
}
