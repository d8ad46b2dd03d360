/* A program is a function's body, or the part of a graph that a session fetches, ready to run: a
 * list of steps over the slots of a frame. It is immutable, and any number of threads can run it.
 */
#ifndef OPYARD_GRAPH_EXEC_PROGRAM_H
#define OPYARD_GRAPH_EXEC_PROGRAM_H

#include "graph/control.h"
#include "graph/passes/rewriter_config.h"
#include "opyard/opyard.h"
#include "runtime/plan/cache.h"

typedef struct slot {
  TF_Tensor tensor;
  bool is_spent; /* the step that is running may write over it */
} slot;

/* For kernel_run. */
static inline bool slot_is_spent(const TF_Tensor *input) { return ((const slot *)input)->is_spent; }

/* The index of a slot, and these flags. */
typedef uint32_t operand;
#define OPERAND_CONSTANT (UINT32_C(1) << 31) /* the slot is the program's, and not the frame's */
#define OPERAND_LAST (UINT32_C(1) << 30)     /* no later step reads it */
#define OPERAND_SPENT (UINT32_C(1) << 29)    /* nor does another operand of this step */
#define OPERAND_INDEX (OPERAND_SPENT - 1)

/* What a function's placement needs to know of a tensor that it is given. A packed argument comes
 * as its components. Compared as bytes. */
typedef struct argument_home {
  device *device; /* of a resource or a component; else NULL */
  size_t parts;   /* on the first component of a packed argument, how many there are; else 0 */
} argument_home;

/* How a function is called. */
typedef struct call_terms {
  const device_name *request; /* for its nodes that ask for nothing */
  argument_home *homes;
  uint32_t count;
  /* The caller has found that all the functions that this call reaches can run, and whether any of
   * their nodes may block. So they need not all be read again. */
  bool is_checked, may_block;
  /* NULL, or for each argument the value that it always has, unset if there is none. */
  const TF_Tensor *constants;
  bool is_loop_body; /* so those are only the first round's, unless it returns them unchanged */
  rewriter_config config;
} call_terms;

/* A call, a branch or a loop. A branch's first input is its condition, and is not passed on. */
typedef struct call_site {
  control_kind kind;
  bool is_case; /* a branch whose condition is the index of a function */
  /* It enters a program that graph/v1/raise.h has made, and is skipped if an input is dead. Such a
   * loop has no condition: it goes on while its first `variable_count` results are live. */
  bool is_part;
  uint32_t variable_count, function_count;
  attr_value *functions;
  _Atomic(const struct program *) *programs; /* each prepared when it is first needed */
  call_terms terms;
  TF_Tensor *constants; /* as in call_terms, but not for a loop's condition */
  TF_DataType *dtypes;  /* of what is passed, and then of the outputs */
  struct call_site *next;
} call_site;

typedef enum step_kind {
  STEP_NOTHING, /* only has a place in the order */
  STEP_KERNEL,
  STEP_COPY,
  STEP_SITE,
  STEP_VERIFY, /* fails if one of its inputs depends on an op that failed on a GPU */
  /* These take dead values, which are unset slots. */
  STEP_SWITCH, /* if no input is dead, moves the first to the output that the second chooses */
  STEP_MERGE,  /* moves its first live input to its output, and may give its index as a second */
  STEP_FETCH,  /* the same, but fails if there is none */
} step_kind;

typedef struct program_step {
  step_kind kind;
  uint32_t input_count, output_count;
  uint32_t first_operand; /* the inputs, and then the outputs */
  union {
    const plan *plan;
    device *memory; /* to copy to */
    call_site *site;
  };
  const char *node;     /* NULL for the one step of an eager call, branch or loop */
  const char *function; /* the one that the node is from, or NULL */
} program_step;

/* For a program with several steps that may wait for each other, as the members of a collective do.
 * The arrays are by step, except where they say otherwise. */
typedef struct program_schedule {
  bool *may_block;
  uint32_t *awaited;        /* how many steps must finish first */
  uint32_t *first_follower; /* the start of its followers, which end where the next step's start */
  uint32_t *followers;
  uint32_t *readers; /* by slot: how many operands read it */
} program_schedule;

/* What is certain of a value. */
typedef struct value_type {
  shape shape;
  TF_DataType dtype;
  bool is_constant; /* a parameter that is never passed */
} value_type;

/* For laying out a plan's memory. The parameters are the first values. The operands and results are
 * like the program's, but have the number of a value in the place of a slot, and no flag but
 * OPERAND_CONSTANT. */
typedef struct program_values {
  value_type *types;
  uint32_t count;
  operand *operands, *results;
} program_values;

typedef struct program {
  struct linker *linker; /* owns the program, and finds its callees */
  const char *function;  /* NULL for a graph */
  program_step *steps;
  operand *operands;
  slot *constants;
  uint32_t step_count, constant_count, slot_count;
  uint32_t parameter_count; /* they are the first slots */
  uint32_t result_count;
  bool writes_resources; /* and so may keep a tensor that it is given */
  operand *results;
  TF_DataType *parameter_dtypes;
  /* A result's `device` is where it is made, or NULL for anywhere. Its `home` is the same if the
   * body asked for that, and otherwise NULL. */
  plan_arg *result_args;
  const program_schedule *schedule; /* NULL if the steps run in order */
  const program_values *values;     /* NULL unless it was compiled for a plan */
  call_site *sites;
  cached_plan **plans; /* references */
  size_t plan_count, plan_capacity;
  struct compiled_partition **partitions; /* references */
  size_t partition_count, partition_capacity;
  struct program *next_part; /* the parts that it enters and owns, as a list */
  arena memory;
} program;

void program_delete(program *self);

/* Puts the node, and its function unless that is NULL, in front of a failure's message. */
COLD void program_name_node(TF_Status *status, const char *node, const char *function);

static inline const operand *program_operands(const program *self, const program_step *step) {
  return self->operands + step->first_operand;
}

/* What applies to one run, and to all that it calls. Zeroed for none of it. */
typedef struct run_options {
  TFE_CancellationManager *cancellation;
  uint64_t deadline; /* see runtime/async/deadline.h */
  opyard_timing_handler observer;
  void *observer_arg;
  bool keeps_float_mode; /* the kernels run in that of the calling thread */
} run_options;

/* For a kernel that runs a program. */
run_options run_options_of_kernel(const TF_OpKernelContext *context);

/* How deep calls can nest. Their frames are on the heap, and not on the thread's stack. */
enum { PROGRAM_MAX_DEPTH = 10000 };

/* The inputs have the parameters' dtypes, and may be in any memory. On success the outputs, unset
 * at first, are in `memories[i].memory` or, if that array is NULL, on the host.
 * Errors: TF_CANCELLED; TF_DEADLINE_EXCEEDED; TF_RESOURCE_EXHAUSTED for runaway recursion; those of
 * kernels, and of preparing a function. */
TF_Code program_run(const program *self, TF_Tensor *const *inputs, TF_Tensor *const *outputs,
                    const plan_arg *memories, const run_options *options, TF_Status *status);

#endif
