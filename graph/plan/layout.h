/* A layout says where each tensor of a program lies during a call, and how each step is run. With
 * it a program needs no allocation and no reference counts, as far as its shapes are known.
 *
 * A step is *fixed* if it is a kernel that keeps nothing, and whose outputs' shapes are known. Its
 * outputs go to buffers that are ready beforehand. The other steps are *open*: the interpreter runs
 * them as in a session, on tensors in slots.
 *
 * A host tensor that only fixed steps touch has an *address*, which is an offset from the scratch
 * buffer or from one of the caller's tensors. A reshape of it is no step at all. Any other tensor
 * is in its slot. So an open step, which might keep or pass on its input, never sees the scratch.
 */
#ifndef OPYARD_GRAPH_PLAN_LAYOUT_H
#define OPYARD_GRAPH_PLAN_LAYOUT_H

#include "graph/exec/program.h"

/* The bases of addresses. The parameters follow these, and then the results. */
enum { BASE_ZERO, BASE_SCRATCH, BASE_PARAMETERS };

typedef enum place_kind {
  PLACE_ADDRESS,
  PLACE_CONSTANT, /* it has an address too, if it is on the host */
  /* These are in a slot. A fixed step that makes one is given its bytes from: */
  PLACE_HEAP,
  PLACE_DEVICE_SCRATCH, /* `offset` into that */
  PLACE_RESULT,         /* the caller's buffer for result number `offset`, if there is one */
} place_kind;

/* What a value is like, if its shape is known. */
typedef struct value_form {
  DLTensor pattern;
  TF_Tensor tensor; /* all but its storage; the dimensions are in the layout's memory */
  size_t bytes;
  bool is_stand_in; /* for an output of unknown shape that nothing reads */
} value_form;

typedef struct place {
  uintptr_t offset;
  const value_form *form; /* NULL if its shape is not known */
  uint32_t base;
  operand where; /* its slot, or its constant */
  place_kind kind;
} place;

typedef enum action_kind {
  ACTION_DIRECT, /* a fixed step, through its kernel's direct call */
  ACTION_KERNEL, /* a fixed step of a kernel of opyard's own, whose temporaries are in the scratch
                  */
  ACTION_OTHER_KERNEL,
  ACTION_OPEN, /* `step_count` steps */
} action_kind;

typedef struct action {
  action_kind kind;
  uint32_t input_count, operand_count, step_count;
  const place *operands;
  opyard_direct_call direct;
  void *state; /* for `direct` */
  const program_step *step;
} action;

typedef struct program_layout {
  const program *code;
  action *actions;
  uint32_t action_count;
  uint32_t most_operands; /* of one fixed step */
  bool has_slots;         /* some tensor is in one */
  /* By parameter, and then by result. A result that has an address elsewhere is copied at the end.
   */
  place *ends;
  plan_arg *args;
  device *device;                  /* whose memory a caller's scratch buffer is */
  size_t host_bytes, device_bytes; /* of the tensors in the scratch */
  size_t temporary_bytes;          /* the most that one kernel takes */
  arena memory;
} program_layout;

/* For a program with `values`. `requested` is its device, or NULL for that of its kernels. Destroy
 * `self` whatever the outcome. Errors: TF_RESOURCE_EXHAUSTED. */
TF_Code layout_init(program_layout *self, const program *code, device *requested,
                    TF_Status *status);
void layout_destroy(program_layout *self);

/* rehearse.c. Sets `temporary_bytes`, by running each ACTION_KERNEL once on zeros. */
TF_Code layout_rehearse(program_layout *self, TF_Status *status);

#endif
