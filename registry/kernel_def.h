/* The definition of a kernel: what it fits, and its code. Immutable once it is registered. */
#ifndef OPYARD_REGISTRY_KERNEL_DEF_H
#define OPYARD_REGISTRY_KERNEL_DEF_H

#include "core/attr_set.h"
#include "core/table.h"
#include "opyard/plan.h"

typedef struct kernel_constraint {
  interned attr;
  attr_value allowed; /* a list */
  attr_kind kind;     /* of its items; ATTR_NONE if there are none, ATTR_LIST if they are mixed */
  dtype_set types;    /* the allowed types that a set can hold */
} kernel_constraint;

struct plan;

/* Writes the ops that another is made of: see registry/recipe.h. */
struct recipe;
struct opyard_recipe;
typedef void (*decomposition)(struct recipe *out);

/* The priority of a built-in decomposition, so that any of a user's is tried before it. */
enum { DECOMPOSITION_PRIORITY = INT32_MIN };

/* In a kernel that a target only declares, nothing but `decompose` can be called. */
typedef struct kernel_code {
  void *(*create)(TF_OpKernelConstruction *construction);
  void (*compute)(void *state, TF_OpKernelContext *context);
  void (*compute_async)(void *state, TF_OpKernelContext *context,
                        TF_AsyncOpKernelDoneCallback *done);
  void (*destroy)(void *state);
  opyard_direct_call direct; /* optional, for plans that know every shape */
  /* Optional, in the place of `direct`. Gives a direct call for these inputs and then outputs, of
   * which only constants have data, and its state for mem_free to end. Or it gives NULL and no
   * state, and the calls go to `compute`. */
  opyard_direct_call (*bind_direct)(const struct plan *resolved, const DLTensor *tensors,
                                    void **out_state);
  /* A built-in's table row, or a user's data. It is the state if there is no `create`. */
  const void *data;
  /* Optional. Opens the library that the code needs for these attributes, which lack defaults. A
   * check calls it as a run does, with no lock held. */
  TF_Code (*require)(const attr_set *attrs, TF_Status *status);
  decomposition decompose; /* NULL for a real kernel */
  /* For a user's decomposition: what `decompose` calls, with `data`. */
  void (*users_decompose)(void *arg, struct opyard_recipe *recipe);
  const struct engines *engines; /* of a built-in's device: see ops/engines.h */
  /* Does no floating-point arithmetic on the host, so the rounding mode need not be switched. */
  bool ignores_float_mode;
  /* Its op is stateful, but an instance holds none of that state, and so need not be kept. */
  bool is_disposable;
  /* A decomposition that serves only the types of device that have asked for those of opyard. */
  bool is_optional;
  /* Its outputs are allocated by the op's shape function, so what that says of them is certain.
   * `compute` does this, and then calls `users_compute` or `compute_async`. */
  bool uses_shape_fn;
  void (*users_compute)(void *state, TF_OpKernelContext *context);
} kernel_code;

/* Two sorts of kernel have the op OPYARD_ANY_OP, and say how a type of device treats the ops that
 * it has no kernel for. One of the kind "fallback" runs them. One of the kind "decomposition" has
 * no code, and asks for the optional decompositions. */
typedef struct kernel_def {
  char *op;
  opyard_kernel_kind kind;
  char *name;  /* NULL if unnamed */
  char *label; /* NULL if empty */
  interned device_type;
  int32_t priority;
  kernel_constraint *constraints;
  size_t constraint_count;
  interned *host_memory; /* names of arguments */
  size_t host_memory_count;
  intern_refs names; /* holds the device type, and the names of constraints and arguments */
  kernel_code code;
  const void *origin; /* an address in the code that defined it; NULL if built in or loaded */
  void (*release_data)(void *data); /* for a user's `code.data`; may be NULL */
  struct kernel_life *life;         /* NULL if it lasts as long as its registry */
} kernel_def;

/* What a private registry's kernel has, because it can be removed. */
typedef struct kernel_life {
  refcount refs;
  _Atomic bool is_removed;
  uint64_t id;
  kernel_def *kernel;
  struct kernel_life *next; /* once it is removed */
  UT_hash_handle hh;
} kernel_life;

enum { KERNEL_MAX_PARTS = 1024 };

TF_Code kernel_def_new(const char *op, const char *device_type, kernel_def **out,
                       TF_Status *status);
void kernel_def_delete(kernel_def *kernel);

/* Both accept NULL. Taking a reference needs another one, or a pin on the registry, or its lock.
 * Giving one back can run a user's function, so no lock may be held. */
static inline const kernel_def *kernel_def_retain(const kernel_def *kernel) {
  if (kernel && kernel->life) refcount_retain(&kernel->life->refs);
  return kernel;
}

static inline void kernel_def_release(const kernel_def *kernel) {
  if (kernel && kernel->life && refcount_release(&kernel->life->refs))
    kernel_def_delete(kernel->life->kernel);
}

static inline bool kernel_def_is_removed(const kernel_def *kernel) {
  return kernel->life && kernel->life->is_removed;
}

/* Fails if the kernel's code cannot run on this machine. */
TF_Code kernel_def_require(const kernel_def *kernel, const attr_set *attrs, TF_Status *status);

/* Orders the kernels of one type of device: by priority, and then a private registry's first. */
static inline int64_t kernel_def_rank(const kernel_def *kernel) {
  return 2 * (int64_t)kernel->priority + (kernel->life != NULL);
}

/* Whether it serves only those devices that turn out to have its parts, which no list of kernels
 * can say. The built-in decompositions that name a device type are known to have them there. */
static inline bool kernel_def_is_conditional(const kernel_def *kernel) {
  return kernel->kind == OPYARD_KIND_DECOMPOSITION &&
         (kernel->origin || kernel->priority != DECOMPOSITION_PRIORITY ||
          strcmp(kernel->device_type, "DEFAULT") == 0);
}

/* Whether running it calls a function that a user wrote. */
static inline bool kernel_def_has_users_code(const kernel_def *kernel) {
  return kernel->origin && kernel->kind != OPYARD_KIND_DECOMPOSITION;
}

/* Takes over `allowed`, a list, whatever the outcome. */
TF_Code kernel_def_constrain(kernel_def *kernel, const char *attr, attr_value allowed,
                             TF_Status *status);
TF_Code kernel_def_constrain_types(kernel_def *kernel, const char *attr, dtype_set types,
                                   TF_Status *status);
TF_Code kernel_def_add_host_memory(kernel_def *kernel, const char *arg, TF_Status *status);
TF_Code kernel_def_set_label(kernel_def *kernel, const char *label, TF_Status *status);

bool kernel_def_keeps_on_host(const kernel_def *kernel, interned arg);

/* Whether a tensor of that argument is in host memory: by the kernel's wish or the dtype's nature.
 */
static inline bool kernel_def_wants_host(const kernel_def *kernel, interned arg,
                                         TF_DataType dtype) {
  return dtype_is_boxed(dtype) || kernel_def_keeps_on_host(kernel, arg);
}

/* The types that pass every constraint of the kernel on `attr`; all bits if it has none. */
static inline dtype_set kernel_def_allowed_types(const kernel_def *kernel, interned attr) {
  dtype_set types = ~(dtype_set)0;
  for (size_t i = 0; i < kernel->constraint_count; i++)
    if (kernel->constraints[i].attr == attr) types &= kernel->constraints[i].types;
  return types;
}

/* Whether `value`, which is no list, passes every constraint of the kernel on `attr`. */
bool kernel_def_allows(const kernel_def *kernel, interned attr, attr_value value);
/* The kernel's first constraint on `attr`, or NULL. */
const kernel_constraint *kernel_def_constraint_on(const kernel_def *kernel, interned attr);

/* "T=float", "T in {float, double}" */
void kernel_constraint_describe(text *out, const kernel_constraint *constraint);
/* "'AddKernel' (GPU, T=float, priority 2)" */
void kernel_def_describe(text *out, const kernel_def *kernel);

#endif
