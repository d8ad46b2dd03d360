/* opyard_plan: a user's reference to a plan, with what it knows of the shapes.
 *
 * The plan is a context's, for one op. Or it only describes the arguments of a whole program, which
 * graph/plan/ runs. The same code checks the caller's tensors for both. */
#ifndef OPYARD_RUNTIME_PLAN_HELD_PLAN_H
#define OPYARD_RUNTIME_PLAN_HELD_PLAN_H

#include "opyard/plan.h"
#include "runtime/eager/context.h"

/* Reasons not to jump straight to the direct entry. TRACE_FLAG is one too. */
enum { HELD_PLAN_SWITCHES_FLOAT_MODE = 1 };

/* The two ways into a program. They get the plan's state, and the caller's scratch or NULL. */
typedef struct held_program {
  /* As a kernel's compute function, for a context with `buffers`. Those that are unset have an
   * unknown rank. */
  void (*compute)(void *state, TF_OpKernelContext *context, void *scratch);
  /* As a direct call, but the tensors may have a byte_offset. NULL if the program has none. */
  TF_Code (*call)(void *state, const DLTensor *inputs, const DLTensor *outputs, void *scratch,
                  TF_Status *status);
  size_t scratch_size;
} held_program;

struct opyard_plan {
  opyard_direct_call direct; /* NULL unless every shape is known, and the kernel has one for them */
  void *state;               /* for `direct`, and for a program */
  int input_count, output_count;
  _Atomic unsigned detours;
  uint8_t alignment_mask; /* one less than the size of the largest element */
  /* Its kernel holds no tensor of the caller's once it returns, so their storages need no count. */
  bool keeps_no_tensors;
  bool shares_state; /* with other calls, so it cannot run beside them on a caller's stream */
  const TFE_Context *context;
  uint64_t context_serial; /* 0 unless the kernel needs its context */
  cached_plan *cached;
  void *bound_state;    /* from kernel_code.bind_direct, or NULL */
  held_program program; /* zero for one op */
  TF_ShapeAndTypeList *inputs, *outputs;
  trace_watcher watcher;
  DLTensor patterns[]; /* of the inputs, then the outputs; they borrow the lists' dimensions */
};

TF_Code held_plan_check_flags(unsigned flags, unsigned known, TF_Status *status);

/* Whether a kernel may touch what other threads change: state, or a function that is compiled when
 * it first runs. */
bool held_plan_kernel_shares_state(const plan *resolved);

/* Takes over `cached`, whatever the outcome. The caller sets `inputs` and `outputs`, and then calls
 * held_plan_describe_arguments. NULL if memory ran out. */
opyard_plan *held_plan_new(TFE_Context *context, cached_plan *cached, unsigned flags,
                           TF_Status *status);
TF_Code held_plan_describe_arguments(opyard_plan *self, TF_Status *status);

/* TF_FAILED_PRECONDITION if it needs its context, and that has been deleted. */
static inline TF_Code held_plan_check_context(const opyard_plan *self, TF_Status *status) {
  if (LIKELY(!self->context_serial || self->context_serial == self->context->serial)) return TF_OK;
  return status_set(status, TF_FAILED_PRECONDITION,
                    "the plan of %s needs a context or a session that has been deleted",
                    self->cached->plan.def->name);
}

/* A tensor on bytes that are someone else's, whose storage is its own and is never released. */
typedef struct lent_tensor {
  TF_Tensor tensor;
  storage bytes;
} lent_tensor;

/* Gives host bytes to a tensor that has all but its storage. */
static inline TF_Tensor *lent_tensor_set(lent_tensor *self, void *data, size_t size) {
  self->bytes = (storage){.refs = 1, .borrowed = true, .expires = true, .data = data, .size = size};
  self->tensor.storage = &self->bytes;
  return &self->tensor;
}

#endif
