/* TFE_Context: devices, placement settings, plans and executors. */
#ifndef OPYARD_RUNTIME_EAGER_CONTEXT_H
#define OPYARD_RUNTIME_EAGER_CONTEXT_H

#include "core/trace.h"
#include "runtime/async/executor.h"
#include "runtime/plan/cache.h"

struct TFE_ContextOptions {
  plan_settings settings; /* its config is ATTR_NONE until one is set */
  bool is_host_only;      /* takes no device but CPU:0, and so opens and numbers none */
  bool async;
  TFE_ContextDevicePlacementPolicy policy;
};

/* Never changed once a context has it. */
typedef struct device_set {
  struct device_set
      *outgrown; /* the set that this one replaced; a thread may still be reading it */
  int count;
  device *items[];
} device_set;

/* Bits of `detours`. While none is set, TFE_Execute only finds a plan and runs it; any of them
 * sends it down the slow path. TRACE_FLAG is such a bit too. */
enum {
  DETOUR_EXECUTORS = 1,
  DETOUR_CUSTOM_DEVICES = 2,
  DETOUR_LOG = 4,
  DETOUR_CLUSTER = 8,
  DETOUR_KEPT_ERROR = 16, /* some thread may have one: see thread_settings.h */
};

/* A deleted context's memory is only ever reused for another context. So an op can see, by
 * `serial`, that its context is gone, and threads that make ops need not count references to it. */
struct TFE_Context {
  _Atomic uint64_t serial; /* 0 once deleted */
  _Atomic uint64_t epoch;  /* unique to this context with these devices and placement settings */
  _Atomic unsigned detours;
  opyard_registry *registry;
  executor *own_executor;
  _Atomic(device_set *) devices;
  _Atomic(struct custom_device *) custom_devices; /* newest first */
  _Atomic(struct callee_library *) functions;     /* NULL until one is added */
  _Atomic(struct remote_cluster *) cluster;       /* NULL until one is described */
  _Atomic bool soft_placement;
  bool places_pruned_graph; /* a run is not refused for the nodes that it does not need */
  TFE_ContextDevicePlacementPolicy policy;
  plan_settings settings;
  plan_cache plans;

  pthread_mutex_t lock;       /* for what follows, and for adding devices */
  struct held_executor *held; /* one for each thread that has chosen an async executor */
  struct composite_device *composites;
  trace_watcher watcher;
  TFE_Context *next_spare;
  TFE_Context *older; /* never changes */
};

/* The start of a list of every context's memory, whether it is in use or not. */
TFE_Context *context_newest(void);

/* NULL once the plan has outlived it. */
static inline TFE_Context *context_of_plan(const plan *self) {
  TFE_Context *context = self->settings.context;
  return context && context->settings.resources == self->settings.resources ? context : NULL;
}

/* The device for "", a full name, "/device:GPU:0" or "GPU:0"; else TF_INVALID_ARGUMENT. */
TF_Code context_find_device(const TFE_Context *context, const char *name, device **out,
                            TF_Status *status);

/* Keeps an executor alive, and among those that context_wait waits for, until it is dropped or the
 * context is deleted. False if memory ran out. */
bool context_hold_executor(TFE_Context *context, executor *chosen);
/* Does nothing if the context that had `serial` is gone. The tasks that the executor has by now
 * go on the backlog of the context's resources. */
void context_drop_executor(TFE_Context *context, uint64_t serial, executor *chosen);

/* Waits for all the context's executors, and gives the first of their errors. */
TF_Code context_wait(TFE_Context *context, bool clear_errors, TF_Status *status);
/* For deletion: adds the tasks of all its executors to that backlog. */
void context_complete_backlog(TFE_Context *context);
/* For deletion: waits for the executors, and lets them go. */
void context_end_executors(TFE_Context *context);

#endif
