/* A rendezvous is where the members of a collective op, one thread for each device, wait for each
 * other. They find it by their group key and instance key. The last to arrive combines all their
 * values, and every member leaves with the result. */
#ifndef OPYARD_RUNTIME_RESOURCE_RENDEZVOUS_H
#define OPYARD_RUNTIME_RESOURCE_RENDEZVOUS_H

#include "runtime/kernel_api/kernel.h"
#include "runtime/resource/resources.h"

/* How many failed rendezvous are remembered for members that have yet to arrive. */
enum { RENDEZVOUS_MAX_FAILED = 256 };

/* What a member asks for. The members must agree on all of it but the time-out, and on the dtype
 * and shape of their values. */
typedef struct rendezvous_params {
  int32_t group_size, group_key, instance_key;
  const char *merge_op, *final_op;
  float timeout_seconds; /* none unless positive */
} rendezvous_params;

/* Initializes `out` from the members' values, which are in the order of their devices. */
typedef TF_Code (*rendezvous_combiner)(void *state, TF_Tensor **values, int count, TF_Tensor *out,
                                       TF_Status *status);

/* Brings a value, waits, and initializes `out` with the result, which is in host memory.
 *
 * A time-out (TF_DEADLINE_EXCEEDED) or a mismatch (TF_INVALID_ARGUMENT) fails every member, those
 * that arrive later too, until one of the same devices comes back to try again. Cancelling
 * (TF_CANCELLED), or the deadline of its run or context, withdraws only that member. */
TF_Code rendezvous_join(TF_OpKernelContext *context, const rendezvous_params *params,
                        TF_Tensor *value, rendezvous_combiner combine, void *state, TF_Tensor *out);

/* For when the last reference to `owner` goes. */
void rendezvous_free_all(resources *owner);

#endif
