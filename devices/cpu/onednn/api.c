#include "core/compiler.h"
#include "core/float_mode.h"

#if OPYARD_ONEDNN
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <stdatomic.h>

#include "devices/cpu/onednn/api.h"

#define SPELLED(number) #number
#define LIBRARY_NAME(major) "libdnnl.so." SPELLED(major)
#define LOAD(name) \
  if (!(onednn.name = (__typeof__(onednn.name))dlsym(library, "dnnl_" #name))) return;

onednn_api onednn;

/* The library is never closed: it has thread-local destructors. */
static void load(void) {
  void *library = dlopen(LIBRARY_NAME(DNNL_VERSION_MAJOR), RTLD_LAZY | RTLD_LOCAL);
  if (!library) return;
  ONEDNN_FUNCTIONS(LOAD)
  if (onednn.engine_create(&onednn.engine, dnnl_cpu, 0) != dnnl_success) onednn.engine = NULL;
}

bool onednn_open(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  return pthread_once(&once, load) == 0 && onednn.engine;
}

/* oneDNN starts its own parallel regions, which get the same threads as ours, and leaves their
 * mode alone. A thread that a kernel started has the right one from birth, but the host program may
 * have started them first. */

static THREAD_LOCAL float_mode outer_mode;
static THREAD_LOCAL bool has_outer_mode;

__attribute__((no_sanitize("thread"))) static bool enter_modes(int threads) {
  atomic_bool changed = false; /* for a reduction, Clang would define a global symbol */
#pragma omp parallel num_threads(threads)
  {
    outer_mode = float_mode_enter();
    has_outer_mode = outer_mode != float_mode_get();
    if (has_outer_mode) changed = true;
  }
  return changed;
}

static void leave_modes(int threads) {
#pragma omp parallel num_threads(threads)
  if (has_outer_mode) float_mode_set(outer_mode);
}

onednn_scope onednn_enter(int threads) {
  onednn_scope scope = {threads, omp_get_max_threads(), threads > 1 && enter_modes(threads)};
  omp_set_num_threads(threads);
  return scope;
}

void onednn_leave(onednn_scope scope) {
  omp_set_num_threads(scope.outer_threads);
  if (scope.changed_modes) leave_modes(scope.threads);
}

#endif
