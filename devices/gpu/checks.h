/* Errors that only the GPU can see: a bad index, an integer division by zero, a negative power.
 *
 * The host does not wait for such an op. It gives the kernel a slot in a table on the device, where
 * the kernel can report a fault, and notes that check on the output's storage. Each later op passes
 * the checks of its inputs on to its outputs. When bytes are to leave the GPU or to change a
 * variable, storage_verify reads the table, and fails if one of their own checks has. So the error
 * reaches the results that depend on the op, and no others.
 *
 *   void *faults = gpu_check_begin(context, (gpu_complaint){.reason = "it is odd"}, &args.check);
 *   if (!faults) return;
 *   gpu_run(context, &halve, dtype, GPU_LAUNCH(groups, args, y, x, faults));
 *   gpu_check_end(context, output);
 *
 * A full table is read too, and then used again. So the host waits once in GPU_CHECK_SLOTS checks
 * at most, and a tensor's checks take the same room however many ops led to it. */
#ifndef OPYARD_DEVICES_GPU_CHECKS_H
#define OPYARD_DEVICES_GPU_CHECKS_H

#include <pthread.h>

#include "devices/gpu/kernels/arguments.h"
#include "runtime/kernel_api/kernel.h"

enum { GPU_CHECK_SLOTS = 1024 };

/* What to say if a check fails. */
typedef struct gpu_complaint {
  const char *reason;  /* lasts for good; NULL for an index that is out of range */
  int64_t index_limit; /* which that index had to be below */
} gpu_complaint;

/* A stream's state. The locks are taken in this order. */
typedef struct gpu_checker {
  pthread_mutex_t queue_lock; /* from gpu_check_begin to gpu_check_end */
  pthread_mutex_t read_lock;  /* while the table is read */
  struct check_table *table;  /* made by the first check */
  struct check_log *log;      /* of the checks that the table now holds */
} gpu_checker;

void gpu_checker_init(gpu_checker *self);

/* Starts a check, and returns the table for the kernel to report in. On failure it fails the op,
 * and returns NULL. Otherwise gpu_check_end must follow, whether or not the launch succeeds. */
void *gpu_check_begin(TF_OpKernelContext *context, gpu_complaint complaint, gpu_check *out_check);

/* Adds the check to those of the output that the kernel writes. */
void gpu_check_end(TF_OpKernelContext *context, TF_Tensor *output);

/* The `compute` of a GPU's device_driver: runs a kernel, and passes its inputs' checks on. */
void gpu_compute_with_checks(void *state, TF_OpKernelContext *context);

#endif
