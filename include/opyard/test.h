/* Testing kernels, as `opyard test` does. docs/testing.md lists the checks.
 *
 *   register_my_kernels();
 *   if (opyard_test_kernels(NULL, status) != TF_OK) puts(TF_Message(status));
 *
 * <opyard/opyard.h> states the conventions. Only libopyard has this. */
#ifndef OPYARD_TEST_H
#define OPYARD_TEST_H

#include "opyard/opyard.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum opyard_test_outcome {
  OPYARD_TEST_PASSED,
  OPYARD_TEST_FAILED,
  OPYARD_TEST_UNTESTED, /* no call was found that it would run */
  OPYARD_TEST_SKIPPED,  /* there is no device that it serves */
} opyard_test_outcome;

typedef enum opyard_fault {
  OPYARD_FAULT_NONE,
  OPYARD_FAULT_REGISTRATION,   /* the audit finds that it cannot be used */
  OPYARD_FAULT_VALUES,         /* an output's elements are not the reference's */
  OPYARD_FAULT_SHAPE,          /* an output's shape is not the reference's */
  OPYARD_FAULT_SHAPE_FUNCTION, /* an output's shape is not the one that the op infers */
  OPYARD_FAULT_STATUS,         /* it fails a call that it should run, or the reverse */
  OPYARD_FAULT_INPUT_WRITE,    /* it writes to an input that it was not given to reuse */
  OPYARD_FAULT_OVERRUN,        /* it writes outside a tensor */
  OPYARD_FAULT_OVERREAD,       /* it reads outside an input */
  OPYARD_FAULT_UNSET,          /* it leaves an output or part of one unset, or reads unset bytes */
  OPYARD_FAULT_FORWARDING,     /* it goes wrong when an output reuses an input's memory */
  OPYARD_FAULT_LEAK,
  OPYARD_FAULT_HISTORY, /* its result depends on earlier calls, though its op is not stateful */
  OPYARD_FAULT_RACE,    /* it goes wrong on several threads at once */
  OPYARD_FAULT_CRASH,
  OPYARD_FAULT_EXIT,
  OPYARD_FAULT_HANG,
} opyard_fault;

/* "values", "input-write" and so on; NULL for none, and for a number that has no name. */
TF_CAPI_EXPORT const char *opyard_fault_name(opyard_fault fault);

/* Of one kernel on one type of device. A string that does not apply is empty. */
typedef struct opyard_test_result {
  size_t struct_size;
  opyard_test_outcome outcome;
  opyard_fault fault;
  const char *op;          /* empty for a failure that is no kernel's */
  const char *device_type; /* where it ran, which for a DEFAULT kernel is not its own */
  const char *kernel;      /* "'AddKernel' (GPU, T=float)" */
  const char *reference;   /* what its values were compared with */
  const char *message;     /* what is wrong, why it did not run, or what it refused */
  const char *call;        /* the smallest call that shows the fault, in several lines */
  int case_number;         /* the `only_case` that shows it again; 0 if it takes the whole test */
  int calls, refusals;     /* how many it ran rightly, and how many it refused */
  const char *timed_call;  /* the largest that it ran */
  double seconds, reference_seconds; /* for that call; 0 if unknown */
} opyard_test_result;

/* A call of an op, while it is being made. */
typedef struct opyard_test_call opyard_test_call;

/* Gives a call its attributes and inputs, where random ones will not do. It is called before each
 * call is made, and what it leaves out is drawn as usual: any attribute, or all of the inputs. For
 * a call to be repeatable, it must take all its chances from opyard_test_call_draw.
 *
 * A plug-in can export one for its own kernels, under the name opyard_test_supply. */
typedef void (*opyard_test_supplier)(void *arg, opyard_test_call *call);

typedef enum opyard_test_flag {
  /* Tests opyard's own kernels instead of those that the program and its plug-ins registered. */
  OPYARD_TEST_BUILT_IN = 1,
  /* Gives no NaN and no infinity as an input. */
  OPYARD_TEST_FINITE = 2,
  /* Starts no other process, which suits a debugger. A kernel that crashes or hangs then takes the
   * program with it, and a stray read is found only if it changes a result. */
  OPYARD_TEST_IN_PROCESS = 4,
} opyard_test_flag;

/* Zero or NULL is each member's default. */
typedef struct opyard_test_options {
  size_t struct_size; /* sizeof(opyard_test_options) */
  opyard_registry *registry;
  const char *device_type;        /* by default, every type that the machine has */
  const char *const *ops;         /* only these, up to a NULL; by default all */
  const char *const *skipped_ops; /* not these, up to a NULL */
  uint64_t seed;
  int cases;     /* for each dtype of a kernel; by default 100, or 10 for a built-in one */
  int only_case; /* from 1 */
  /* For one run of a kernel; by default 10, or 120 on a GPU, which may have to compile it first. */
  double timeout_seconds;
  unsigned flags;

  void *arg;
  /* Loads plug-ins, or registers kernels and devices, in each process that will run kernels. */
  void (*setup)(void *arg, TF_Status *status);
  opyard_test_supplier supply;
  /* Gets each result as it comes, on the calling thread. `result` is valid during the call. */
  void (*report)(void *arg, const opyard_test_result *result);
} opyard_test_options;

/* Tests kernels. `options` may be NULL.
 *
 * Kernels run in a child process, which is replaced after a failure, and whose standard output goes
 * to standard error. `setup` and `supply` run there too. A child has none of its parent's threads,
 * such as a device's, so start those in `setup`. A program that has threads besides this one and
 * opyard's, and gives no `setup`, is tested as with OPYARD_TEST_IN_PROCESS.
 *
 * TF_OK means that some kernel passed, that none failed, and that none is untested unless it is
 * built in. Errors: TF_FAILED_PRECONDITION otherwise, with the first such kernel in the message;
 * TF_INVALID_ARGUMENT for a bad option, an unknown op, an absent device, or an error of `setup`. */
TF_CAPI_EXPORT TF_Code opyard_test_kernels(const opyard_test_options *options, TF_Status *status);

/* What a supplier calls. An error makes the call invalid, and is reported if none is valid. */

/* The op, for opyard_attr_builder_op, and the attributes to read and to set. Those that hold a type
 * or that the kernel constrains are set already. Borrowed. */
TF_CAPI_EXPORT TF_AttrBuilder *opyard_test_call_node(opyard_test_call *call);

/* A number from `low` to `high`, which are both included. */
TF_CAPI_EXPORT int opyard_test_call_draw(opyard_test_call *call, int low, int high);

/* Fills in up to 16 dimensions, of a tensor that is empty, small or large as the case asks. */
TF_CAPI_EXPORT void opyard_test_call_draw_dims(opyard_test_call *call, int64_t *dims, int num_dims);

/* Adds the next input, in host memory and full of small random values, which the supplier may
 * change. For a resource, add the value of a variable. A call has up to 64 inputs, of up to 16
 * dimensions. Borrowed; NULL after an error. */
TF_CAPI_EXPORT TF_Tensor *opyard_test_call_add_input(opyard_test_call *call, TF_DataType dtype,
                                                     const int64_t *dims, int num_dims);

/* Adds what the next output must be, as zeros for the supplier to fill in. These outputs then take
 * the place of any other reference, and those that are left out are not compared. Borrowed. */
TF_CAPI_EXPORT TF_Tensor *opyard_test_call_add_output(opyard_test_call *call, TF_DataType dtype,
                                                      const int64_t *dims, int num_dims);

/* Lets each element be off by `absolute + relative * |expected|`, instead of the usual amount. */
TF_CAPI_EXPORT void opyard_test_call_set_tolerance(opyard_test_call *call, double relative,
                                                   double absolute);

#ifdef __cplusplus
}
#endif

#endif
