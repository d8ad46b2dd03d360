/* Where the members of a collective wait for each other. The last to arrive combines their values.
 */
#ifndef OPYARD_RUNTIME_RESOURCE_RENDEZVOUS_H
#define OPYARD_RUNTIME_RESOURCE_RENDEZVOUS_H

#include "runtime/kernel_api/kernel.h"
#include "runtime/resource/resources.h"

/* How many failed meetings are remembered for members that have yet to arrive. */
enum { MEETING_MAX_FAILED = 256 };

/* What a member asks for. All must agree on it but the time-out, and on their values' layout. */
typedef struct meeting_terms {
  int32_t group_size, group_key, instance_key;
  const char *merge_op, *final_op;
  float timeout_seconds; /* none unless positive */
} meeting_terms;

/* Initializes `out` from the members' values, which are in the order of their devices. */
typedef TF_Code (*meeting_combiner)(void *state, TF_Tensor **values, int count, TF_Tensor *out,
                                    TF_Status *status);

/* Brings a value in host memory, waits, and initializes `out` with the result, in host memory too.
 *
 * A time-out (TF_DEADLINE_EXCEEDED) or a mismatch (TF_INVALID_ARGUMENT) fails every member, those
 * that arrive later too, until one of the same devices comes back to try again. Cancelling
 * (TF_CANCELLED) withdraws only the member that was cancelled. */
TF_Code meeting_attend(TF_OpKernelContext *context, const meeting_terms *terms, TF_Tensor *value,
                       meeting_combiner combine, void *state, TF_Tensor *out);

void meeting_forget_all(resources *owner);

#endif
