/* A plan is an op, resolved: a kernel instance, and the type and place of every argument.
 * It is immutable, and any number of threads can run it at once. */
#ifndef OPYARD_RUNTIME_PLAN_PLAN_H
#define OPYARD_RUNTIME_PLAN_PLAN_H

#include "runtime/placement/placer.h"

typedef struct plan_arg {
  TF_DataType dtype;
  bool on_host;   /* by the kernel's wish or the dtype's nature */
  device *home;   /* the backing device of a handle in this position */
  device *memory; /* device_memory(home) */
  device *device; /* of this output's handle: the plan's, unless a function returns a resource */
} plan_arg;

/* What a context's configuration tells its kernels. */
typedef struct plan_settings {
  attr_value config;    /* the serialized ConfigProto, as a string */
  int intra_op_threads; /* 0 for the default */
  bool is_of_session;   /* results reach its user only as copies, if their bytes are shared */
  struct resources *resources;
  struct TFE_Context *context; /* not counted: see context_of_plan */
  opyard_registry *registry;   /* has the op's definition; in options, NULL is the default one */
} plan_settings;

/* A copy of settings counts as a reference to each of their parts. */
void plan_settings_retain(const plan_settings *settings);
void plan_settings_release(const plan_settings *settings);

/* Attributes that give a graph's node a kernel of its own: its name, and its function's. */
#define PLAN_NODE_ATTR "_node"
#define PLAN_FUNCTION_ATTR "_function"

typedef struct plan {
  int input_count;
  int output_count;
  plan_arg *inputs;
  plan_arg *outputs; /* follows the inputs */
  kernel_code code;
  void *state;
  device *device;
  const op_def *def;
  const kernel_def *kernel;
  plan_settings settings;
  attr_set attrs;           /* as they were given, without defaults */
  bool saw_undeclared;      /* the kernel may have read one that its op lacks */
  const match_query *whole; /* the op that this one is a part of, or NULL */
  /* The op and its attributes, with defaults. Made when a user's kernel first asks for them. */
  _Atomic(struct TF_AttrBuilder *) node;
} plan;

/* What its kernel is told that it is called. */
static inline const char *plan_name(const plan *self) {
  const attr_value *node = attr_set_lookup(&self->attrs, PLAN_NODE_ATTR);
  return node && node->kind == ATTR_STRING ? attr_bytes(*node) : self->def->name;
}

/* Whether it runs on the host, and no code of a user's. A decomposition might have such a part. */
static inline bool plan_is_own_host_kernel(const plan *self) {
  return !self->kernel->origin && self->kernel->kind == OPYARD_KIND_KERNEL && !self->device->driver;
}

/* Works out the arguments alone, without creating the kernel: enough to predict copies. `*out_args`
 * holds the inputs and then the outputs, and is the caller's to mem_free. */
TF_Code plan_arguments(const op_def *def, const attr_set *attrs, placement where,
                       plan_arg **out_args, int *out_inputs, int *out_outputs, TF_Status *status);

/* Creates the kernel, so no lock may be held. After a failure there is nothing to destroy. */
TF_Code plan_init_part(plan *self, const op_def *def, const attr_set *attrs, placement where,
                       const plan_settings *settings, const match_query *whole, TF_Status *status);

static inline TF_Code plan_init(plan *self, const op_def *def, const attr_set *attrs,
                                placement where, const plan_settings *settings, TF_Status *status) {
  return plan_init_part(self, def, attrs, where, settings, NULL, status);
}

void plan_destroy(plan *self);

/* Calls the kernel's own function, with its driver entered if it needs that. An async kernel may
 * still be running afterwards. */
void plan_compute(void *state, TF_OpKernelContext *context);

#endif
